//! Accepts connections, and speaks HTTP/1.1 or HTTP/2 on each.
//!
//! This is hyper's server and not tonic's, which can't bound what a slow reader pins in memory.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use ibeam_host::socket::{self, Io};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::tls::Tls;

/// A batch job opens all its connections at once. The kernel lowers this to its own limit.
const BACKLOG: u32 = 4096;
/// Longer than clients and proxies keep an idle connection, so that it is they who close it.
const IDLE_LIMIT: Duration = Duration::from_mins(11);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const HTTP1_BUFFER_BYTES: usize = 64 << 10;
const HTTP2_SEND_BUFFER_BYTES: usize = 32 << 10;

pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    raise_open_file_limit();
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// After `retirement`, returns once the calls in progress have ended. Dropping it ends them.
pub(crate) async fn serve(
    mut listener: impl Listener,
    tls: Option<Tls>,
    routes: axum::Router,
    retirement: impl Future<Output = ()>,
) {
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .max_buf_size(HTTP1_BUFFER_BYTES);
    http.http2()
        .timer(TokioTimer::new())
        .initial_stream_window_size(socket::REQUEST_WINDOW)
        .initial_connection_window_size(socket::CONNECTION_WINDOW)
        .max_concurrent_streams(None)
        .max_send_buf_size(HTTP2_SEND_BUFFER_BYTES)
        .keep_alive_interval(socket::PING_INTERVAL)
        .keep_alive_timeout(socket::PING_PATIENCE);
    // Settles each route's service now, which axum would otherwise do for every request.
    let service = TowerToHyperService::new(routes.with_state(()));
    let (connections, mut retirement) = (GracefulShutdown::new(), pin!(retirement));
    let dropped = CancellationToken::new();
    let _on_drop = dropped.drop_guard_ref();
    loop {
        let (io, _) = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut retirement => break,
        };
        let (http, service, watcher) = (http.clone(), service.clone(), connections.watcher());
        let acceptor = tls.as_ref().map(Tls::acceptor);
        tokio::spawn(dropped.child_token().run_until_cancelled_owned(async move {
            let io: Box<dyn Io> = match acceptor {
                Some(it) => Box::new(timeout(HANDSHAKE_LIMIT, it.accept(io)).await.ok()?.ok()?),
                None => Box::new(io),
            };
            watcher.watch(http.serve_connection(TokioIo::new(io), service).into_owned()).await.ok()
        }));
    }
    drop(listener);
    connections.shutdown().await;
}

/// Each stream takes two sockets, and the usual limit of 1,024 exists only for `select`'s sake.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // macOS reports no maximum, yet refuses to lift the limit altogether.
    let current = maximum.or(Some(10_240));
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, maximum }) {
        tracing::warn!(%error, "the limit on open files was not raised");
    }
}
