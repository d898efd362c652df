//! A worker's life: finds Temporal through the server, and takes jobs until it is told to stop.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use futures::FutureExt;
use ibeam_client::{Connection, ServerAddress};
use ibeam_host::activity::Activity;
use ibeam_host::home::Home;
use ibeam_protocol::background::LocateResponse;
use ibeam_runs::{Store, Unreachable};
use ibeam_shell::Support;
use ibeam_workflows::Place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::folder::sweep;
use crate::labour::{Labourer, Worker};

/// Longer than a server takes to restart, so that this costs a job nothing.
const PATIENCE: Duration = Duration::from_mins(2);
const LOCATE_EVERY: Duration = Duration::from_secs(5);

/// A run has nobody to ask, so it does not go without one.
pub fn check_sandbox(home: &Home) -> anyhow::Result<()> {
    if let Support::Missing { reason, next_step } = ibeam_shell::support(&home.worker()) {
        bail!("background runs need a sandbox, and this machine has none ({reason}); {next_step}");
    }
    Ok(())
}

/// `jobs` counts those under way. They are stopped with it, for another worker to take up.
pub async fn serve(
    home: &Home,
    server: ServerAddress,
    jobs: Activity,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    check_sandbox(home)?;
    let settings = home.settings()?.background;
    let connection = Connection::start(home, server.clone()).await?;
    let locator = Store::new(home, connection.clone(), LOCATE_EVERY)?;
    let store = Store::new(home, connection, PATIENCE)?;
    let worker = Arc::new(Worker::new(home, server, store, settings.clone(), jobs)?);
    let _watching = AbortOnDropHandle::new(tokio::spawn(worker.clone().watch_runs()));
    let _sweeping = AbortOnDropHandle::new(tokio::spawn(worker.clone().keep_sweeping()));

    let (stopped, labour) = (CancellationToken::new(), Arc::new(Labourer(worker.clone())));
    let mut working = pin!(async {
        while let Some(found) = stopped.run_until_cancelled(locate(&locator)).await {
            let found = found?;
            let LocateResponse { address, namespace, task_queue, .. } = found.clone();
            let ready = || tracing::info!("Waiting for runs of key {}", locator.key_id());
            let until = stopped.run_until_cancelled(moved(&locator, &found)).map(drop);
            let place = Place { address, namespace, task_queue };
            ibeam_workflows::work(&settings, place, labour.clone(), ready, until).await?;
        }
        anyhow::Ok(())
    });
    let result = tokio::select! {
        result = &mut working => result,
        () = stop => {
            stopped.cancel();
            working.await
        }
    };
    worker.release_all();
    sweep(home).await;
    result
}

async fn locate(store: &Store) -> anyhow::Result<LocateResponse> {
    loop {
        match store.locate().await {
            Err(error) if error.is::<Unreachable>() => tracing::warn!("{error:#}"),
            located => return located,
        }
    }
}

/// Completes when Temporal is somewhere else. Asking also keeps a local one running.
async fn moved(store: &Store, from: &LocateResponse) {
    loop {
        tokio::time::sleep(LOCATE_EVERY).await;
        if store.locate().await.is_ok_and(|found| found != *from) {
            return;
        }
    }
}
