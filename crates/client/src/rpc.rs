//! What calls to the server and to the watcher have in common.

use std::error::Error;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::Uri;
use hyper_util::rt::TokioIo;
use ibeam_host::daemon::Daemon;
use ibeam_host::home::{Home, variable};
use ibeam_host::socket::{self, Dialer, Io, Path};
use parking_lot::Mutex;
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tower::BoxError;
use url::Url;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

/// With a `start`, which is a home and arguments, it starts its process whenever it finds none.
pub(crate) fn daemon_channel(daemon: &Daemon, start: Option<(Home, Vec<OsString>)>) -> Channel {
    let target = (daemon.clone(), start);
    let connect = move |_| {
        let (daemon, start) = target.clone();
        async move {
            let stream = match start {
                Some((home, arguments)) => daemon.connect(&home, &arguments).await,
                None => {
                    daemon.try_connect().await.context("ibeam's server has stopped; run this again")
                }
            };
            stream.map(TokioIo::new).map_err(|error| StartFailure(format!("{error:#}")))
        }
    };
    Endpoint::from_static("http://localhost")
        .connect_with_connector_lazy(tower::service_fn(connect))
}

/// A shared server, reached over TCP.
#[derive(Clone)]
pub(crate) struct Remote {
    uri: Uri,
    dialer: Dialer,
    path: Arc<Mutex<Option<Path>>>,
}

impl Remote {
    pub(crate) fn new(url: &Url) -> anyhow::Result<Self> {
        let dialer = Dialer::new(variable).without_proxy();
        Ok(Self { uri: url.as_str().parse()?, dialer, path: Arc::default() })
    }

    /// A connection of its own, made at the first call.
    pub(crate) fn channel(&self) -> Channel {
        let remote = self.clone();
        // TLS is the dialer's job, so tonic must not see `https` here.
        Endpoint::from_static("http://localhost")
            .origin(self.uri.clone())
            .initial_stream_window_size(socket::REQUEST_WINDOW)
            .initial_connection_window_size(socket::CONNECTION_WINDOW)
            .http2_keep_alive_interval(socket::PING_INTERVAL)
            .keep_alive_timeout(socket::PING_PATIENCE)
            .keep_alive_while_idle(true)
            .connect_with_connector_lazy(tower::service_fn(move |_| remote.clone().connect()))
    }

    pub(crate) fn path(&self) -> Option<Path> {
        self.path.lock().clone()
    }

    async fn connect(self) -> Result<TokioIo<Box<dyn Io>>, BoxError> {
        let link = timeout(CONNECT_LIMIT, self.dialer.dial(&self.uri)).await;
        let link = link.map_err(|_| "connecting timed out")??;
        if link.path.is_encrypted && !link.path.is_http2 {
            return Err("it does not offer HTTP/2, which any proxy in front of it must".into());
        }
        *self.path.lock() = Some(link.path.clone());
        Ok(TokioIo::new(link.for_http2()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct StartFailure(String);

/// Whether the peer never answered, as opposed to answering with an error.
pub fn is_transport_failure(status: &Status) -> bool {
    status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::Unknown)
}

/// Words for a failed call. `peer` and `advice` are for when the connection is what failed.
pub(crate) fn explain(status: &Status, peer: &str, advice: &str) -> anyhow::Error {
    let causes = || std::iter::successors(status.source(), |&cause| cause.source());
    if let Some(failure) = causes().find_map(|cause| cause.downcast_ref::<StartFailure>()) {
        anyhow::anyhow!("{failure}")
    } else if is_transport_failure(status) {
        let cause = causes().last().map_or(status.message().to_owned(), ToString::to_string);
        anyhow::anyhow!("the connection to {peer} failed ({cause}); {advice}")
    } else if status.code() == Code::Unimplemented {
        anyhow::anyhow!(
            "{peer} does not know this call, so it is an older ibeam or another program; \
             upgrade it, or check its address"
        )
    } else {
        anyhow::anyhow!("{}", status.message())
    }
}
