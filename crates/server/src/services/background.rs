//! Background runs. The calls for objects never touch Temporal.

use ibeam_protocol::background::background_server::Background;
use ibeam_protocol::background::{
    CancelRequest, CancelResponse, CreateRequest, CreateResponse, DescribeRequest,
    DescribeResponse, ListRequest, ListResponse, ListRunsRequest, ListRunsResponse, LocateRequest,
    LocateResponse, ReadRequest, ReadResponse, RemoveRequest, RemoveResponse, StartRequest,
    StartResponse, WakeRequest, WakeResponse, WorkflowState,
};
use ibeam_workflows::{Control, MAX_ATTEMPTS, Progress, RunId};
use tonic::{Request, Response, Status};

use super::{Reply, team};
use crate::Server;
use crate::caller::Caller;
use crate::runs::{BRIEF, Key, OUTCOME, Run};
use crate::temporal::status;

const MAX_REPAIRS: u32 = 100;

#[tonic::async_trait]
impl Background for Server {
    async fn create(&self, request: Request<CreateRequest>) -> Reply<CreateResponse> {
        let (_busy, team) = (self.calls.begin(), team(&request)?);
        // A run exists from its brief on, and would then wait for a start that is refused.
        if request.get_ref().name == BRIEF {
            let caller = Caller::of(&request)?;
            caller.check_unattended().inspect_err(|_| caller.note("start-run", "refused"))?;
        }
        let CreateRequest { run, name, sealed } = request.into_inner();
        let is_ours = self.runs.create(&Run::new(team, run)?, &name, sealed).await?;
        Ok(Response::new(CreateResponse { is_taken: !is_ours }))
    }

    async fn read(&self, request: Request<ReadRequest>) -> Reply<ReadResponse> {
        let (_busy, team) = (self.calls.begin(), team(&request)?);
        let ReadRequest { run, name } = request.into_inner();
        let sealed = self.runs.read(&Run::new(team, run)?, &name).await?;
        Ok(Response::new(ReadResponse { sealed }))
    }

    async fn list(&self, request: Request<ListRequest>) -> Reply<ListResponse> {
        let (_busy, team) = (self.calls.begin(), team(&request)?);
        let ListRequest { run, folder, after } = request.into_inner();
        let names = self.runs.list(&Run::new(team, run)?, &folder, &after).await?;
        Ok(Response::new(ListResponse { names }))
    }

    async fn remove(&self, request: Request<RemoveRequest>) -> Reply<RemoveResponse> {
        let (_busy, team) = (self.calls.begin(), team(&request)?);
        let RemoveRequest { run, folder } = request.into_inner();
        self.runs.remove(&Run::new(team, run)?, &folder).await?;
        Ok(Response::new(RemoveResponse {}))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let _busy = self.calls.begin();
        let key = Key::new(team(&request)?, request.into_inner().key_id)?;
        Ok(Response::new(ListRunsResponse { ids: self.runs.ids(&key).await? }))
    }

    async fn start(&self, request: Request<StartRequest>) -> Reply<StartResponse> {
        let (_busy, team) = (self.calls.begin(), team(&request)?);
        let StartRequest { run, attempts, max_repairs } = request.into_inner();
        let run = Run::new(team, run)?;
        if !(1..=MAX_ATTEMPTS).contains(&attempts) || max_repairs > MAX_REPAIRS {
            return Err(Status::invalid_argument(format!(
                "the run was not started; ask for 1 to {MAX_ATTEMPTS} attempts, and at most \
                 {MAX_REPAIRS} repairs"
            )));
        }
        let objects = self.runs.list(&run, "", "").await?;
        let has = |name: &str| objects.iter().any(|it| it == name);
        if !has(BRIEF) {
            let cause = format!("the server has no run {}; start the task again", run.id);
            return Err(Status::not_found(cause));
        }
        // Temporal forgets a run that has ended, and would then start it again.
        if !has(OUTCOME) {
            let (control, id) = self.control(run).await?;
            control.start(&id, attempts, max_repairs).await.map_err(status)?;
        }
        Ok(Response::new(StartResponse {}))
    }

    async fn wake(&self, request: Request<WakeRequest>) -> Reply<WakeResponse> {
        let _busy = self.calls.begin();
        let (control, id) =
            self.control(Run::new(team(&request)?, request.into_inner().run)?).await?;
        control.wake(&id).await.map_err(status)?;
        Ok(Response::new(WakeResponse {}))
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Reply<CancelResponse> {
        let _busy = self.calls.begin();
        let (control, id) =
            self.control(Run::new(team(&request)?, request.into_inner().run)?).await?;
        control.cancel(&id).await.map_err(status)?;
        Ok(Response::new(CancelResponse {}))
    }

    async fn describe(&self, request: Request<DescribeRequest>) -> Reply<DescribeResponse> {
        let _busy = self.calls.begin();
        let (control, id) =
            self.control(Run::new(team(&request)?, request.into_inner().run)?).await?;
        let (progress, workers) =
            tokio::try_join!(control.progress(&id), control.workers()).map_err(status)?;
        let workflow = match progress {
            Progress::Unknown => WorkflowState::Unspecified,
            Progress::Open => WorkflowState::Open,
            Progress::Closed => WorkflowState::Closed,
        };
        Ok(Response::new(DescribeResponse { workflow: workflow.into(), workers }))
    }

    async fn locate(&self, request: Request<LocateRequest>) -> Reply<LocateResponse> {
        let _busy = self.calls.begin();
        let key = Key::new(team(&request)?, request.into_inner().key_id)?;
        let settings = self.configuration.current().settings.background;
        let is_local = settings.temporal.is_none();
        let (place, _) = self.temporal.reach(settings, &key).await.map_err(status)?;
        let (address, namespace, task_queue) = (place.address, place.namespace, place.task_queue);
        Ok(Response::new(LocateResponse { address, namespace, task_queue, is_local }))
    }
}

impl Server {
    async fn control(&self, run: Run) -> Result<(Control, RunId), Status> {
        let settings = self.configuration.current().settings.background;
        let (_, control) = self.temporal.reach(settings, &run.key).await.map_err(status)?;
        Ok((control, RunId(run.id)))
    }
}
