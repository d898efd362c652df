//! A real Temporal and real workers, around labour that only follows a script.

use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use ibeam_host::settings::Background;
use ibeam_testkit::Temporal;
use ibeam_workflows::{Control, Job, Labour, Place, Progress, Report, RunId, Setback};
use parking_lot::Mutex;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, Url, WorkflowExecutionInfo,
};
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub const SECRET: &str = "the user's own words";

pub enum Act {
    Say(Report),
    SayAfter(CancellationToken, Report),
    Suffer(Setback),
    /// Until it is stopped.
    Hold,
    Panic,
}

/// Every job succeeds, and the plan is approved with one part.
pub fn smoothly(job: Job) -> Act {
    Act::Say(match job {
        Job::ReadDecision { .. } => Report::Approved { parts: 1 },
        _ => Report::Done,
    })
}

pub struct Script {
    /// It is also told which try of the job this is, from 1.
    act: Box<dyn Fn(Job, usize) -> Act + Send + Sync>,
    begun: Mutex<Vec<Job>>,
    stopped: Mutex<Vec<Job>>,
}

impl Script {
    pub fn new(act: impl Fn(Job, usize) -> Act + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { act: Box::new(act), begun: Mutex::default(), stopped: Mutex::default() })
    }

    pub fn begun(&self) -> Vec<Job> {
        self.begun.lock().clone()
    }

    pub fn stopped(&self) -> Vec<Job> {
        self.stopped.lock().clone()
    }

    pub fn tries(&self, job: Job) -> usize {
        self.begun.lock().iter().filter(|&&it| it == job).count()
    }

    pub async fn reaches(&self, job: Job, tries: usize) {
        eventually(&format!("try {tries} of {job:?}"), async || self.tries(job) >= tries).await;
    }

    pub async fn stops(&self, job: Job) {
        eventually(&format!("{job:?} to stop"), async || self.stopped().contains(&job)).await;
    }
}

impl Labour for Script {
    fn perform(
        &self,
        _: RunId,
        job: Job,
        _: u32,
        stop: CancellationToken,
    ) -> BoxFuture<'_, Result<Report, Setback>> {
        let work = async move {
            self.begun.lock().push(job);
            let (gate, report) = match (self.act)(job, self.tries(job)) {
                Act::Say(report) => return Ok(report),
                Act::Suffer(setback) => return Err(setback),
                Act::Panic => panic!("{SECRET}"),
                Act::SayAfter(gate, report) => (gate, report),
                Act::Hold => (CancellationToken::new(), Report::Done),
            };
            if stop.run_until_cancelled(gate.cancelled()).await.is_some() {
                return Ok(report);
            }
            self.stopped.lock().push(job);
            Err(Setback::Stopped)
        };
        work.boxed()
    }
}

pub async fn eventually(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !is_so().await {
        assert!(began.elapsed() < Duration::from_mins(2), "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Tests that run at the same time share one.
pub fn temporal() -> Arc<Temporal> {
    static SHARED: Mutex<Weak<Temporal>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock();
    let temporal = shared.upgrade().unwrap_or_else(|| Arc::new(Temporal::start()));
    *shared = Arc::downgrade(&temporal);
    temporal
}

/// With a task queue of its own.
pub fn place(address: impl ToString) -> Place {
    let task_queue = ibeam_workflows::task_queue("team", &format!("{:08x}", fastrand::u32(..)));
    Place { address: address.to_string(), namespace: "default".into(), task_queue }
}

/// One run, and what its workers are told.
pub struct Scene {
    pub control: Control,
    pub run: RunId,
    pub place: Place,
    pub settings: Background,
    _temporal: Option<Arc<Temporal>>,
}

/// One execution of a workflow: it has another for each time that it continued as new.
pub struct Execution {
    pub kind: String,
    pub events: Vec<HistoryEvent>,
}

impl Scene {
    pub async fn new() -> Self {
        let temporal = temporal();
        let scene = Self::at(place(temporal.address()), Background::default()).await;
        Self { _temporal: Some(temporal), ..scene }
    }

    pub async fn at(place: Place, settings: Background) -> Self {
        let control = Control::connect(&settings, place.clone()).await.unwrap();
        Self { control, run: RunId("0123456789ab".into()), place, settings, _temporal: None }
    }

    pub async fn start(&self, attempts: u32, max_repairs: u32) {
        self.control.start(&self.run, attempts, max_repairs).await.unwrap();
    }

    pub async fn wake(&self) {
        self.control.wake(&self.run).await.unwrap();
    }

    pub async fn closes(&self) {
        let is_closed = async || self.control.progress(&self.run).await == Ok(Progress::Closed);
        eventually("the run to close", is_closed).await;
    }

    /// Carries the whole run out, and returns the jobs in the order in which they began.
    pub async fn play(&self, attempts: u32, max_repairs: u32, script: Arc<Script>) -> Vec<Job> {
        let _worker = self.worker(&script);
        self.start(attempts, max_repairs).await;
        self.closes().await;
        script.begun()
    }

    pub fn id(&self, child: &str) -> String {
        format!("{}/{}{child}", self.place.task_queue, self.run.0)
    }

    /// Until the wait for a decision has its timer, with nothing else to do.
    pub async fn waits(&self) {
        let is_waiting = async || {
            let events = self.events(&self.id("/planning/approval"), None).await;
            let last = events.last().and_then(|event| event.attributes.as_ref());
            matches!(last, Some(Attributes::TimerStartedEventAttributes(_)))
        };
        eventually("the run to wait", is_waiting).await;
    }

    /// Of the run and all its descendants.
    pub async fn executions(&self) -> Vec<Execution> {
        let (mut pending, mut found) = (vec![(self.id(""), None)], Vec::new());
        while let Some((id, execution)) = pending.pop() {
            let (events, mut kind) = (self.events(&id, execution).await, String::new());
            for event in events.iter().rev() {
                match event.attributes.clone() {
                    Some(Attributes::WorkflowExecutionStartedEventAttributes(it)) => {
                        kind = it.workflow_type.unwrap().name;
                    }
                    Some(Attributes::ChildWorkflowExecutionStartedEventAttributes(it)) => {
                        let child = it.workflow_execution.unwrap();
                        pending.push((child.workflow_id, Some(child.run_id)));
                    }
                    Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(it)) => {
                        pending.push((id.clone(), Some(it.new_execution_run_id)));
                    }
                    _ => {}
                }
            }
            found.push(Execution { kind, events });
        }
        found
    }

    /// Empty if there is no such workflow.
    pub async fn events(&self, id: &str, execution: Option<String>) -> Vec<HistoryEvent> {
        let url = Url::parse(&format!("http://{}", self.place.address)).unwrap();
        let connection = Connection::connect(ConnectionOptions::new(url).build()).await.unwrap();
        let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
        let workflow = WorkflowExecutionInfo::builder().namespace("default").workflow_id(id);
        let handle = workflow.maybe_run_id(execution).build().bind_untyped(client);
        handle.fetch_history(Default::default()).into_events().await.unwrap_or_default()
    }

    pub fn worker(&self, script: &Arc<Script>) -> Worker {
        let (settings, place, labour) = (self.settings.clone(), self.place.clone(), script.clone());
        let stop = CancellationToken::new();
        let (freezes, mut freezing) = mpsc::unbounded_channel::<Receiver<()>>();
        let stopping = stop.clone().cancelled_owned();
        let life = move || async move {
            let suffer = async {
                while let Some(thaw) = freezing.recv().await {
                    let _ = thaw.recv();
                }
            };
            tokio::select! {
                result = ibeam_workflows::work(&settings, place, labour, || (), stopping) => result.unwrap(),
                () = suffer => {}
            }
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        let thread = std::thread::spawn(move || runtime().unwrap().block_on(life()));
        Worker { stop, freezes, thread }
    }
}

/// It has one thread, so it can freeze as a process does. Dropping it kills it: its sockets close,
/// and it says nothing to Temporal.
pub struct Worker {
    stop: CancellationToken,
    freezes: mpsc::UnboundedSender<Receiver<()>>,
    thread: JoinHandle<()>,
}

impl Worker {
    /// Until the result is dropped.
    pub fn freeze(&self) -> Sender<()> {
        let (thaw, frozen) = std::sync::mpsc::channel();
        self.freezes.send(frozen).unwrap();
        thaw
    }

    pub async fn stop(self) {
        self.stop.cancel();
        eventually("the worker to stop", async || self.thread.is_finished()).await;
        self.thread.join().unwrap();
    }
}
