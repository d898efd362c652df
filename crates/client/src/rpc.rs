//! What calls to the server and to the watcher have in common.

use std::error::Error;
use std::ffi::OsString;

use anyhow::Context;
use hyper_util::rt::TokioIo;
use ibeam_host::daemon::Daemon;
use ibeam_host::home::Home;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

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

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct StartFailure(String);

/// Whether the peer never answered, as opposed to answering with an error.
fn is_transport_failure(status: &Status) -> bool {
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
    } else {
        anyhow::anyhow!("{}", status.message())
    }
}
