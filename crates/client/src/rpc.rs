//! What calls to the server and to the watcher have in common.

use std::error::Error;
use std::ffi::OsString;

use hyper_util::rt::TokioIo;
use ibeam_host::daemon::Daemon;
use ibeam_host::home::Home;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

/// A channel that starts its process whenever it finds none running.
pub(crate) fn daemon_channel(home: &Home, daemon: &Daemon, arguments: Vec<OsString>) -> Channel {
    let target = (home.clone(), daemon.clone(), arguments);
    Endpoint::from_static("http://localhost").connect_with_connector_lazy(tower::service_fn(
        move |_| {
            let (home, daemon, arguments) = target.clone();
            async move {
                let stream = daemon.connect(&home, &arguments).await;
                stream.map(TokioIo::new).map_err(|error| StartFailure(format!("{error:#}")))
            }
        },
    ))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct StartFailure(String);

/// Whether the peer never answered, as opposed to answering with an error.
pub(crate) fn is_transport_failure(status: &Status) -> bool {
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
