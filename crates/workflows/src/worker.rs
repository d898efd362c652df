//! Takes workflows and jobs from Temporal.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{FusedFuture, try_join};
use ibeam_host::settings::Background;
use temporalio_client::{Client, RetryOptions};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::activities::{HEARTBEAT_INTERVAL, Jobs, long_queue};
use crate::{Labour, Place, Trouble, workflows};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// How long a workflow's task waits for the worker that had its last one, which may be lost.
const STICKY_WAIT: Duration = Duration::from_secs(1);
/// For telling Temporal that jobs were given back. It finds out anyway.
const FAREWELL_LIMIT: Duration = Duration::from_secs(3);
const QUICK_JOBS: usize = 8;
const WORKFLOW_TASKS: usize = 16;

/// Polls until `stop`, riding out Temporal's outages, and returns once every job has ended. `ready`
/// is called once it has connected. An error is a mistake that waiting would not mend.
pub async fn work(
    settings: &Background,
    place: Place,
    labour: Arc<dyn Labour>,
    ready: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    // The SDK's reports on a worker would tell Temporal the host's name.
    let options = RuntimeOptions::builder().heartbeat_interval(None).build();
    let runtime = Runtime::from_current_tokio(options.map_err(anyhow::Error::msg)?)?;
    let (mut stop, mut ready) = (pin!(stop.fuse()), Some(ready));
    while !stop.is_terminated() {
        let client = tokio::select! {
            client = keep_connecting(settings, &place) => client?,
            () = &mut stop => break,
        };
        let jobs = Jobs::new(labour.clone());
        let mut quick = options_for(&place.task_queue, &jobs, QUICK_JOBS);
        workflows::register(&mut quick)?;
        let long = options_for(&long_queue(&place.task_queue), &jobs, settings.jobs.get() as usize);
        let quick = Worker::new(&runtime, client.clone(), quick)?;
        let long = Worker::new(&runtime, client, long)?;
        if let Some(ready) = ready.take() {
            ready();
        }
        poll([quick, long], &jobs, stop.as_mut()).await;
    }
    Ok(())
}

async fn keep_connecting(settings: &Background, place: &Place) -> Result<Client, Trouble> {
    let mut has_warned = false;
    loop {
        // A job's report is worth repeating for as long as Temporal would wait for a heartbeat.
        let retries = RetryOptions::builder().max_interval(RECONNECT_PAUSE).max_retries(0).build();
        match place.connect(settings, retries).await {
            Err(Trouble::Unavailable(cause)) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("{cause}");
                }
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
            result => return result,
        }
    }
}

fn options_for(task_queue: &str, jobs: &Jobs, slots: usize) -> WorkerOptions {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let version = env!("CARGO_PKG_VERSION").to_owned();
    WorkerOptions::new(task_queue)
        .register_activities(jobs.clone())
        .tuner(tuner.build())
        // The fewest that can be: each poll that a frozen worker leaves open swallows a task.
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(2))
        .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
        .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
        .deployment_options(WorkerDeploymentOptions::from_build_id(version))
        .build()
}

/// Until `stop`, or until the SDK gives up. It rides out mere outages by itself.
async fn poll(mut workers: [Worker; 2], jobs: &Jobs, stop: Pin<&mut impl Future<Output = ()>>) {
    let shutdowns = workers.each_ref().map(Worker::shutdown_handle);
    let [quick, long] = &mut workers;
    let mut polling = Box::pin(try_join(quick.run(), long.run()).fuse());
    let has_failed = tokio::select! {
        result = &mut polling => result.inspect_err(|error| tracing::warn!(%error, "polling stopped")).is_err(),
        () = stop => false,
    };
    shutdowns.iter().for_each(|begin| begin());
    let patience = async {
        jobs.close().await;
        tokio::time::sleep(if has_failed { RECONNECT_PAUSE } else { FAREWELL_LIMIT }).await;
    };
    // A future that has ended is pending from then on, so after a failure this waits for `patience`.
    tokio::select! {
        _ = &mut polling => {}
        () = patience => {}
    }
    jobs.close().await;
}
