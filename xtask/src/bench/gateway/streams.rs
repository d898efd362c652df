//! The gateway's memory with thousands of streams open, and with readers that can't keep up.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::body::{Body, Bytes};
use axum::routing::post;
use futures::{StreamExt, TryStreamExt, stream};
use ibeam_testkit::{Sandbox, SharedServer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{MODEL, gateway};
use crate::bench::process::megabytes;

const STREAMS: usize = 5000;
const MOST_MB: f64 = 500.0;
const OPENING_AT_ONCE: usize = 32;
/// An agent's usual request. None of it needs to stay in memory once its reply has begun.
const PROMPT_BYTES: usize = 30_000;
const TOKEN_INTERVAL: Duration = Duration::from_secs(1);
const SLOW_READERS: usize = 20;
const SLOW_READ: (usize, Duration) = (1000, Duration::from_millis(100));
/// Long enough for every buffer on the way to fill.
const SETTLING: Duration = Duration::from_secs(4);
const WATCHING: Duration = Duration::from_secs(8);
const MOST_GROWTH_MB: f64 = 1.0;

/// Returns the targets that were missed.
pub async fn measure(program: &Path) -> anyhow::Result<Vec<String>> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let mut misses = Vec::new();

    let sandbox = Sandbox::new(program);
    let server = gateway(&sandbox, endless_backend(1, TOKEN_INTERVAL).await?);
    let idle = megabytes(server.pid(), "VmRSS")?;
    let mut readers = Readers::open(&server, STREAMS, (4096, Duration::ZERO)).await?;
    readers.keep_reading(WATCHING).await?;
    let peak = megabytes(server.pid(), "VmHWM")?;
    println!("\n{STREAMS} open streams: {peak:.0} MB at the peak, from {idle:.0} MB when idle");
    if peak >= MOST_MB {
        misses.push(format!("{STREAMS} streams must fit in {MOST_MB} MB"));
    }
    drop((readers, server));

    let server = gateway(&sandbox, endless_backend(200, Duration::ZERO).await?);
    let mut readers = Readers::open(&server, SLOW_READERS, SLOW_READ).await?;
    readers.keep_reading(SETTLING).await?;
    let before = megabytes(server.pid(), "VmRSS")?;
    readers.keep_reading(WATCHING).await?;
    let after = megabytes(server.pid(), "VmRSS")?;
    drop(readers);
    // What a gateway that read ahead would have had to hold.
    let mut eager = Readers::open(&server, 1, (1 << 20, Duration::ZERO)).await?;
    let offered = eager.keep_reading(Duration::from_secs(1)).await?;
    println!(
        "{SLOW_READERS} slow readers of a model that can send {offered:.0} MB a second: \
         {before:.1} MB, and {after:.1} MB after {WATCHING:?} more"
    );
    ensure!(offered > MOST_GROWTH_MB, "the backend was too slow to show any growth");
    if after - before >= MOST_GROWTH_MB {
        misses.push(format!("slow readers must add under {MOST_GROWTH_MB} MB"));
    }
    Ok(misses)
}

/// Streams this many tokens at a time, with a pause between, for as long as it is read.
async fn endless_backend(tokens: usize, pause: Duration) -> anyhow::Result<u16> {
    let chunk = json!({
        "id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL,
        "choices": [{"index": 0, "delta": {"content": " token"}, "finish_reason": null}],
    });
    let events = Bytes::from(format!("data: {chunk}\n\n").repeat(tokens));
    let reply = move |_request: Bytes| async move {
        let later = stream::repeat(events.clone()).then(move |events| async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            events
        });
        let events = stream::iter([events]).chain(later).map(Ok::<_, Infallible>);
        ([("content-type", "text/event-stream")], Body::from_stream(events))
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    let routes = axum::Router::new().route("/v1/chat/completions", post(reply));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(port)
}

/// Each has its own connection. They hang up when this is dropped.
struct Readers {
    tasks: JoinSet<anyhow::Result<Infallible>>,
    bytes: Arc<AtomicU64>,
}

impl Readers {
    /// Each takes up to so many bytes, and then pauses.
    async fn open(
        server: &SharedServer,
        count: usize,
        (bite, pause): (usize, Duration),
    ) -> anyhow::Result<Self> {
        let messages = json!([{"role": "user", "content": "word ".repeat(PROMPT_BYTES / 5)}]);
        let body = json!({"model": MODEL, "stream": true, "messages": messages}).to_string();
        let request = format!(
            "POST /v1/chat/completions HTTP/1.1\r\nHost: ibeam\r\nAuthorization: Bearer {}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            server.token,
            body.len()
        );
        let open = async |_| {
            let mut connection = TcpStream::connect(server.address).await?;
            connection.write_all(request.as_bytes()).await?;
            let mut status = [0; 12];
            connection.read_exact(&mut status).await?;
            ensure!(&status == b"HTTP/1.1 200", "{}", String::from_utf8_lossy(&status));
            Ok(connection)
        };
        let mut readers = Self { tasks: JoinSet::new(), bytes: Arc::default() };
        let mut opening = stream::iter(0..count).map(open).buffer_unordered(OPENING_AT_ONCE);
        while let Some(connection) = opening.try_next().await.context("a stream was refused")? {
            readers.tasks.spawn(read(connection, bite, pause, readers.bytes.clone()));
        }
        Ok(readers)
    }

    /// Returns the megabytes read meanwhile, or fails if any stream stops.
    async fn keep_reading(&mut self, spell: Duration) -> anyhow::Result<f64> {
        self.bytes.store(0, Ordering::Relaxed);
        if let Ok(Some(ended)) = timeout(spell, self.tasks.join_next()).await {
            match ended?? {}
        }
        Ok(self.bytes.load(Ordering::Relaxed) as f64 / 1e6)
    }
}

async fn read(
    mut connection: TcpStream,
    bite: usize,
    pause: Duration,
    bytes: Arc<AtomicU64>,
) -> anyhow::Result<Infallible> {
    let mut buffer = vec![0; bite];
    loop {
        let next = timeout(5 * TOKEN_INTERVAL, connection.read(&mut buffer));
        let length = next.await.context("a stream fell silent")??;
        ensure!(length > 0, "a stream was closed");
        bytes.fetch_add(length as u64, Ordering::Relaxed);
        if !pause.is_zero() {
            sleep(pause).await;
        }
    }
}
