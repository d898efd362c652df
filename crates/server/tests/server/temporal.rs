//! The calls that reach Temporal.

use ibeam_protocol::background::WorkflowState::{self, Closed, Open, Unspecified};
use ibeam_protocol::background::{
    CancelRequest, DescribeRequest, LocateRequest, LocateResponse, StartRequest, WakeRequest,
};
use ibeam_testkit::Temporal;
use tonic::Code::{FailedPrecondition, InvalidArgument, NotFound, Unavailable};
use tonic::Status;

use crate::support::{Host, KEY, Member, RUN, check_error, run};

impl Member {
    async fn start(&self, id: &str, attempts: u32) -> Result<(), Status> {
        self.client().start(StartRequest { run: run(id), attempts, max_repairs: 1 }).await.map(drop)
    }

    async fn state(&self, id: &str) -> Result<WorkflowState, Status> {
        Ok(self.client().describe(DescribeRequest { run: run(id) }).await?.get_ref().workflow())
    }

    async fn locate(&self) -> Result<LocateResponse, Status> {
        Ok(self.client().locate(LocateRequest { key_id: KEY.into() }).await?.into_inner())
    }
}

#[tokio::test]
async fn each_team_controls_its_own_runs_where_the_settings_now_say() {
    let mut temporal = Temporal::start();
    let host = Host::start("[background]\ntls = true").await;
    let (red, blue) = (host.member("red").await, host.member("blue").await);
    check_error(red.locate().await, FailedPrecondition, "names no cluster");

    let cluster = format!("[background]\ntemporal = \"{}\"\n", temporal.address());
    host.configure(&cluster);
    let place = red.locate().await.unwrap();
    assert_eq!((place.address, place.is_local), (temporal.address().to_string(), false));
    assert_ne!(place.task_queue, blue.locate().await.unwrap().task_queue);

    check_error(red.start(RUN, 1).await, NotFound, "no run");
    red.fill(RUN, &["brief"]).await;
    for attempts in [0, 17] {
        check_error(red.start(RUN, attempts).await, InvalidArgument, "1 to 16 attempts");
    }
    assert_eq!(red.state(RUN).await.unwrap(), Unspecified);
    red.start(RUN, 2).await.unwrap();
    red.client().wake(WakeRequest { run: run(RUN) }).await.unwrap();
    blue.client().cancel(CancelRequest { run: run(RUN) }).await.unwrap();
    assert_eq!(blue.state(RUN).await.unwrap(), Unspecified);
    assert_eq!(red.state(RUN).await.unwrap(), Open);
    red.client().cancel(CancelRequest { run: run(RUN) }).await.unwrap();
    assert_eq!(red.state(RUN).await.unwrap(), Closed);

    let ended = "ba9876543210";
    red.fill(ended, &["brief", "outcome"]).await;
    red.start(ended, 1).await.unwrap();
    assert_eq!(red.state(ended).await.unwrap(), Unspecified);

    host.configure(&format!("{cluster}namespaces = {{ blue = \"blues\" }}"));
    check_error(blue.locate().await, FailedPrecondition, "no namespace \"blues\"");
    assert_eq!(red.locate().await.unwrap().namespace, "default");
    temporal.cli(&["operator", "namespace", "create", "--namespace", "blues"]).succeeded();
    assert_eq!(blue.locate().await.unwrap().namespace, "blues");

    temporal.kill();
    check_error(red.state(RUN).await, Unavailable, "cannot reach Temporal");
    assert_eq!(red.list("", "").await.unwrap(), ["brief"]);
    assert!(!host.home.server().join("run").exists());
}
