//! What the server asks of Temporal. Every call can be repeated, and none waits long.

use std::time::{Duration, Instant, SystemTime};

use ibeam_host::settings::Background;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request};
use temporalio_client::{
    Client, RegisterNamespaceOptions, RetryOptions, WorkflowExecutionDescription,
    WorkflowExecutionStatus, WorkflowIdReusePolicy, WorkflowSignalOptions, WorkflowStartOptions,
    WorkflowTerminateOptions,
};
use temporalio_common::UntypedWorkflow;
use temporalio_common::protos::temporal::api::enums::v1::{
    PendingWorkflowTaskState, TaskQueueType,
};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;

use crate::workflows::{ApprovalWorkflow, Order, RunWorkflow, approval_id};
use crate::{Place, RunId, Trouble};

/// A worker renews its poll every minute.
const LATELY: Duration = Duration::from_secs(75);
/// Until all of Temporal knows of a new namespace.
const NAMESPACE_DELAY: Duration = Duration::from_secs(15);
const LOCAL_RETENTION: Duration = Duration::from_hours(24);

/// For the runs of one key. Clones share a connection.
#[derive(Clone)]
pub struct Control {
    client: Client,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// It never started, or Temporal has forgotten it.
    Unknown,
    Open,
    Closed,
}

/// Callers repeat a call themselves, and should soon hear that Temporal is down.
fn few_retries() -> RetryOptions {
    RetryOptions::builder().max_retries(3).build()
}

impl Control {
    pub async fn connect(settings: &Background, place: Place) -> Result<Self, Trouble> {
        Ok(Self { client: place.connect(settings, few_retries()).await?, place })
    }

    /// For ibeam's own Temporal, where it makes the namespace if need be.
    pub async fn connect_locally(place: Place) -> Result<Self, Trouble> {
        let connect = async {
            let mut client = place.dial(&Background::default(), few_retries()).await?;
            let is_new = !place.has_namespace(&client).await?;
            if is_new {
                let namespace = RegisterNamespaceOptions::builder()
                    .namespace(&place.namespace)
                    .description("ibeam")
                    .workflow_execution_retention_period(LOCAL_RETENTION);
                let made = client.register_namespace(Request::new(namespace.build().into())).await;
                if let Some(status) = made.err().filter(|it| it.code() != Code::AlreadyExists) {
                    return Err(place.explain(&status));
                }
            }
            Ok((client, is_new))
        };
        let (client, is_new) = place.in_time(connect).await?;
        let (this, began) = (Self { client, place }, Instant::now());
        while is_new && began.elapsed() < NAMESPACE_DELAY && this.workers().await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(this)
    }

    /// Does nothing if Temporal knows the run, even as one that has ended.
    pub async fn start(&self, run: &RunId, attempts: u32, max_repairs: u32) -> Result<(), Trouble> {
        let order = Order { run: run.clone(), attempts, max_repairs };
        let options = WorkflowStartOptions::new(&self.place.task_queue, self.id(run))
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
            .build();
        let start = async {
            match self.client.start_workflow(RunWorkflow::run, order, options).await {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                Err(WorkflowStartError::Rpc(status)) => Err(self.place.explain(&status)),
                Err(error) => Err(self.place.unreachable(&error.to_string())),
            }
        };
        self.place.in_time(start).await
    }

    /// Has the run read its decision again, if it is waiting for one.
    pub async fn wake(&self, run: &RunId) -> Result<(), Trouble> {
        let id = approval_id(&self.id(run));
        let wake = async {
            let Some(approval) = self.look_up(&id).await? else { return Ok(()) };
            // With no worker, nothing could shorten the history. So wakes that wait for the same
            // task share an id, and Temporal records only the first.
            let task = approval.raw().pending_workflow_task.as_ref();
            let task = task.filter(|task| task.state() == PendingWorkflowTaskState::Scheduled);
            let request_id = task.and_then(|task| task.scheduled_time).map(|time| time.to_string());
            let options = WorkflowSignalOptions::builder().maybe_request_id(request_id).build();
            let handle = self.client.get_workflow_handle::<ApprovalWorkflow>(&id);
            self.found(handle.signal(ApprovalWorkflow::wake, (), options).await).map(drop)
        };
        self.place.in_time(wake).await
    }

    /// Terminates the run's workflows. Unlike Temporal's own cancelling, that needs no worker.
    pub async fn cancel(&self, run: &RunId) -> Result<(), Trouble> {
        let handle = self.client.get_workflow_handle::<UntypedWorkflow>(self.id(run));
        let options = WorkflowTerminateOptions::builder().reason("cancelled").build();
        self.place.in_time(async { self.found(handle.terminate(options).await).map(drop) }).await
    }

    pub async fn progress(&self, run: &RunId) -> Result<Progress, Trouble> {
        let workflow = self.place.in_time(self.look_up(&self.id(run))).await?;
        Ok(match workflow.map(|it| it.status()) {
            None => Progress::Unknown,
            Some(
                WorkflowExecutionStatus::Completed
                | WorkflowExecutionStatus::Failed
                | WorkflowExecutionStatus::Canceled
                | WorkflowExecutionStatus::Terminated
                | WorkflowExecutionStatus::TimedOut,
            ) => Progress::Closed,
            Some(_) => Progress::Open,
        })
    }

    /// How many have lately asked for this key's work.
    pub async fn workers(&self) -> Result<u32, Trouble> {
        let name = self.place.task_queue.clone();
        let request = Request::new(DescribeTaskQueueRequest {
            namespace: self.place.namespace.clone(),
            task_queue: Some(TaskQueue { name, ..Default::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        });
        let describe = async {
            let queue = self.client.clone().describe_task_queue(request).await;
            queue.map_err(|status| self.place.explain(&status))
        };
        let pollers = self.place.in_time(describe).await?.into_inner().pollers;
        let seen = pollers.iter().filter_map(|it| SystemTime::try_from(it.last_access_time?).ok());
        Ok(seen.filter(|time| time.elapsed().unwrap_or_default() < LATELY).count() as u32)
    }

    /// Teams may share a namespace, so a run's id alone would let one reach another's run.
    fn id(&self, run: &RunId) -> String {
        format!("{}/{}", self.place.task_queue, run.0)
    }

    async fn look_up(&self, id: &str) -> Result<Option<WorkflowExecutionDescription>, Trouble> {
        let handle = self.client.get_workflow_handle::<UntypedWorkflow>(id);
        self.found(handle.describe(Default::default()).await)
    }

    /// To anything but a description, a workflow that has closed is not found either.
    fn found<T>(&self, answer: Result<T, WorkflowInteractionError>) -> Result<Option<T>, Trouble> {
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(WorkflowInteractionError::Rpc(status)) => Err(self.place.explain(&status)),
            Err(error) => Err(self.place.unreachable(&error.to_string())),
        }
    }
}
