//! Supervision, with `engine.sh` in the engine's place.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ibeam_host::settings::{Profile, Role};
use ibeam_models::{Limits, ModelError, Report, Route, Router, Wishes};
use ibeam_testkit::{Gate, ScriptedModel, Step};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use tempfile::TempDir;

use crate::support::{agent_route, ask, assert_says, deployments, environment, eventually, say};

const ENGINE: &str = "[[deployment]]\nname = 'local'\napi = 'engine'\n";

struct Rig {
    router: Router,
    model: ScriptedModel,
    folder: TempDir,
}

struct Start {
    pid: Pid,
    key: String,
    arguments: String,
}

impl Start {
    fn is_alive(&self) -> bool {
        test_kill_process(self.pid).is_ok()
    }
}

impl Rig {
    fn new() -> Self {
        Self::with(Step::new().text("ok"), Limits::default())
    }

    fn with(step: Step, limits: Limits) -> Self {
        let model = ScriptedModel::with(move |_| step.clone());
        let folder = TempDir::new().unwrap();
        let path = folder.path().to_str().unwrap();
        let mut environment = environment(&[("FOLDER", path), ("BASE_URL", &model.base_url())]);
        environment.engine_log = folder.path().join("logs/engine.log");
        environment.engine_program =
            Some(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/engine.sh").into());
        Self { router: Router::with_limits(environment, limits), model, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn starts(&self) -> Vec<Start> {
        let start = |line: &str| {
            let [pid, key, arguments] = *line.splitn(3, ' ').collect::<Vec<_>>() else { panic!() };
            let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
            Start { pid, key: key.into(), arguments: arguments.into() }
        };
        fs::read_to_string(self.path("starts")).unwrap_or_default().lines().map(start).collect()
    }

    async fn route(&self, reports: &Mutex<Vec<Report>>) -> Route {
        self.router
            .route(Role::Agent, Wishes::default(), &|news| reports.lock().push(news))
            .await
            .unwrap()
    }

    async fn kill_latest(&self) {
        let start = self.starts().pop().unwrap();
        kill_process(start.pid, Signal::KILL).unwrap();
        eventually(|| !start.is_alive()).await;
    }
}

#[tokio::test]
async fn it_starts_on_demand_and_gives_its_notices_once() {
    let rig = Rig::new();
    assert_eq!(rig.router.describe(Role::Agent).await[0].deployment, "engine");
    assert!(rig.starts().is_empty());

    let (first, second) = (Mutex::default(), Mutex::default());
    let route = rig.route(&first).await;
    rig.route(&second).await;
    assert_eq!(first.lock()[0], Report::Notice("only small edits".into()));
    assert!(matches!(first.lock()[1], Report::Progress(_)));
    assert_eq!(*second.lock(), []);
    assert_eq!((&*route.choice().model, route.profile()), ("tiny", Profile::Small));

    let reply = ask(&route, say("hi")).await;
    assert_eq!((&*reply.text, reply.notices.len()), ("ok", 0));
    let [start] = &rig.starts()[..] else { panic!("not one start") };
    assert_eq!(start.arguments, "serve --supervised");
    assert_eq!(rig.model.requests()[0].headers["authorization"], format!("Bearer {}", start.key));
    assert_eq!(fs::read_to_string(rig.path("logs/engine.log")).unwrap(), "loading weights\n");
}

#[tokio::test]
async fn tab_gets_an_engine_of_its_own_which_is_listed_once_it_has_been_used() {
    let rig = Rig::new();
    let hosted = "[[deployment]]\nname = 'far'\nmodel = 'm'\nbase_url = 'https://far.example/v1'\n";
    let hosted = format!("{hosted}api = 'openai'\n");
    rig.router.configure(deployments(&hosted));
    let listed = async || {
        let standings = rig.router.standings().await.deployments;
        let names: Vec<_> = standings.into_iter().map(|it| it.name).collect();
        (names, rig.router.model_names().await.contains(&"tab".to_owned()))
    };
    let choice = rig.router.describe(Role::Tab).await.remove(0);
    assert_eq!((&*choice.deployment, &*choice.remote_host), ("tab-engine", ""));
    assert_eq!(listed().await, (vec!["far".to_owned()], false));
    assert!(rig.starts().is_empty());

    rig.router.route(Role::Tab, Wishes::default(), &|_| {}).await.unwrap();
    assert_eq!(rig.starts()[0].arguments, "serve --supervised --tab");
    assert_eq!(listed().await, (vec!["far".to_owned(), "tab-engine".to_owned()], true));

    rig.router.configure(deployments(&format!("{hosted}roles = ['agent', 'tab']")));
    assert_eq!(listed().await, (vec!["far".to_owned()], true));
    eventually(|| !rig.starts()[0].is_alive()).await;
}

#[tokio::test]
async fn it_is_sent_a_prediction_even_with_a_limit() {
    let rig = Rig::new();
    let mut request = say("hi");
    (request.prediction, request.max_tokens) = (Some("old".into()), Some(1));
    ask(&agent_route(&rig.router).await.unwrap(), request).await;
    assert_eq!(rig.model.requests()[0].body["prediction"]["content"], "old");
}

#[tokio::test]
async fn a_start_outlives_its_caller_and_is_shared_with_later_ones() {
    let rig = Rig::new();
    fs::write(rig.path("hold"), "").unwrap();
    let [quitter, second, third] = [(); 3].map(|()| Mutex::default());
    tokio::select! {
        _ = rig.route(&quitter) => panic!("the engine was held"),
        () = eventually(|| quitter.lock().len() == 2) => {}
    }
    tokio::join!(rig.route(&second), rig.route(&third), async {
        eventually(|| second.lock().len() == 2 && third.lock().len() == 2).await;
        fs::remove_file(rig.path("hold")).unwrap();
    });
    assert_eq!(second.lock()[..2], quitter.lock()[..]);
    assert_eq!(rig.starts().len(), 1);
}

#[tokio::test]
async fn a_failed_start_gives_its_cause_and_the_next_call_tries_afresh() {
    let rig = Rig::new();
    let failed = "{\"event\":\"failed\",\"message\":\"the download broke off\"}\n";
    for (last_words, wanted) in [(failed, "the download broke off"), ("", "exit status: 3")] {
        fs::write(rig.path("fail"), last_words).unwrap();
        assert_says(agent_route(&rig.router).await.err().unwrap(), &[wanted, "engine.log"]);
    }
    fs::remove_file(rig.path("fail")).unwrap();
    assert!(agent_route(&rig.router).await.is_ok());
}

#[tokio::test]
async fn it_is_restarted_after_dying_but_not_for_ever() {
    let rig = Rig::new();
    let route = agent_route(&rig.router).await.unwrap();
    for _ in 0..2 {
        rig.kill_latest().await;
        let reply = ask(&route, say("hi")).await;
        assert_eq!(reply.text, "ok");
        assert_says(&reply.notices[0], &["restarting the engine", "SIGKILL"]);
    }
    rig.kill_latest().await;
    for _ in 0..2 {
        assert_says(ask(&route, say("hi")).await.error.unwrap(), &["died 3 times", "engine.log"]);
    }
    let starts = rig.starts();
    assert_eq!(starts.len(), 3);
    assert_ne!(starts[0].key, starts[1].key);
}

#[tokio::test]
async fn it_stops_when_idle_but_never_during_a_request() {
    let (gate, engine_idle) = (Gate::new(), Duration::from_millis(20));
    let rig =
        Rig::with(Step::new().wait(&gate).text("ok"), Limits { engine_idle, ..Limits::default() });
    let route = agent_route(&rig.router).await.unwrap();
    eventually(|| !rig.starts()[0].is_alive()).await;

    let (reply, ()) = tokio::join!(ask(&route, say("hi")), async {
        eventually(|| rig.model.requests().len() == 1).await;
        tokio::time::sleep(engine_idle * 5).await;
        assert!(rig.starts()[1].is_alive());
        gate.open();
    });
    assert_eq!(reply.text, "ok");
    eventually(|| !rig.starts()[1].is_alive()).await;
}

#[tokio::test]
async fn new_settings_keep_an_engine_that_is_still_wanted_and_stop_one_that_is_not() {
    let rig = Rig::new();
    agent_route(&rig.router).await.unwrap();
    rig.router.configure(deployments(&format!("{ENGINE}profile = 'standard'")));
    assert_eq!(agent_route(&rig.router).await.unwrap().profile(), Profile::Standard);
    assert_eq!(rig.starts().len(), 1);

    rig.router.configure(deployments(&format!("{ENGINE}model = 'a/b'\ncontext_tokens = 99")));
    agent_route(&rig.router).await.unwrap();
    assert_eq!(rig.starts()[1].arguments, "serve --supervised --model a/b --context-tokens 99");
    eventually(|| !rig.starts()[0].is_alive()).await;
}

#[tokio::test]
async fn shutdown_ends_even_an_engine_that_ignores_its_input() {
    let rig = Rig::new();
    fs::write(rig.path("deaf"), "").unwrap();
    let route = agent_route(&rig.router).await.unwrap();
    rig.router.shutdown().await;
    assert!(!rig.starts()[0].is_alive());
    assert!(matches!(ask(&route, say("hi")).await.error, Some(ModelError::EngineFailed { .. })));
}
