//! Histories that earlier versions made must replay, or an upgrade would strand their runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ibeam_workflows::Job::{Execute, Prepare, ReadDecision, Review};
use ibeam_workflows::Report::{self, Approved, Failed, NeedsRepair, Revise, Undecided};
use serde_json::Value;
use temporalio_client::WorkflowHistory;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflow_replayer::{
    WorkflowReplayError, WorkflowReplayFailure, WorkflowReplayer, WorkflowReplayerOptions,
};
use temporalio_sdk::{WorkflowContext, WorkflowResult};
use tokio_util::sync::CancellationToken;

use crate::support::{Act, Execution, Scene, Script, eventually, smoothly};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/histories")
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn history(file: &Path) -> WorkflowHistory {
    WorkflowHistory::from_json(&std::fs::read(file).unwrap()).unwrap()
}

#[tokio::test]
async fn every_recorded_history_replays() {
    let (replayer, mut kinds) = (ibeam_workflows::replayer().unwrap(), BTreeSet::new());
    for file in entries(folder()).flat_map(entries) {
        let replayed = replayer.replay_workflow(history(&file)).await;
        assert!(replayed.is_ok(), "{} would be stranded: {replayed:?}", file.display());
        let name = file.file_stem().unwrap().to_str().unwrap();
        kinds.insert(name.split('-').next().unwrap().to_owned());
    }
    let kinds = kinds.into_iter().collect::<Vec<_>>().join(" ");
    assert_eq!(kinds, "approval attempt execute plan planning prepare repair review run");
}

/// Waits before it reads the decision, and not after.
#[workflow]
#[derive(Default)]
pub struct ChangedWorkflow;

#[workflow_methods]
impl ChangedWorkflow {
    #[run(name = "ibeam.v1.Approval")]
    pub async fn run(context: &mut WorkflowContext<Self>, _read: Value) -> WorkflowResult<Report> {
        context.timer(std::time::Duration::from_secs(60)).await;
        Ok(Undecided)
    }
}

#[tokio::test]
async fn a_changed_workflow_does_not_replay() {
    let options = WorkflowReplayerOptions::new().register_workflow::<ChangedWorkflow>().unwrap();
    let replayer = WorkflowReplayer::new(options.build()).unwrap();
    let waiting = history(&folder().join("1/approval-waiting.json"));
    let error = replayer.replay_workflow(waiting).await.unwrap_err();
    assert!(
        matches!(error, WorkflowReplayError::Replay(WorkflowReplayFailure::Nondeterminism { .. })),
        "{error:?}"
    );
}

#[tokio::test]
#[ignore = "records a new set of histories, to be committed"]
async fn record() {
    std::fs::create_dir_all(folder()).unwrap();
    let set = folder().join((entries(folder()).count() + 1).to_string());
    std::fs::create_dir(&set).unwrap();
    // Takes the first execution of each workflow that is named.
    let keep = async |scene: &Scene, names: &[&str]| {
        let executions = scene.executions().await;
        for name in names {
            let kind = format!(".{}", name.split('-').next().unwrap());
            let execution = executions.iter().find(|it| it.kind.to_lowercase().ends_with(&kind));
            let text = to_text(execution.unwrap()).await;
            std::fs::write(set.join(format!("{name}.json")), text).unwrap();
        }
    };

    let scene = Scene::new().await;
    let script = Script::new(|job, tries| match job {
        ReadDecision { round: 1 } if tries == 1 => Act::Say(Undecided),
        ReadDecision { round: 1 } => Act::Say(Revise),
        ReadDecision { .. } => Act::Say(Approved { parts: 2 }),
        Review { attempt: 1, .. } => Act::Say(NeedsRepair),
        Execute { attempt: 2, .. } => Act::Say(Failed),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(3, 1).await;
    scene.waits().await;
    keep(&scene, &["run-waiting", "planning-waiting", "approval-waiting"]).await;
    scene.wake().await;
    scene.closes().await;
    keep(&scene, &["run-three-attempts", "planning-revised", "attempt-repaired"]).await;
    keep(&scene, &["approval-woken", "prepare", "plan", "execute", "review", "repair"]).await;

    let (scene, gate) = (Scene::new().await, CancellationToken::new());
    let failing = gate.clone();
    let script = Script::new(move |job, _| match job {
        Prepare => Act::SayAfter(failing.clone(), Failed),
        ReadDecision { .. } => Act::Say(Undecided),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    let has_continued = async || {
        scene.waits().await;
        scene.wake().await;
        script.tries(ReadDecision { round: 1 }) > 12
    };
    eventually("many readings", has_continued).await;
    gate.cancel();
    scene.closes().await;
    keep(&scene, &["run-unprepared", "approval-continued"]).await;

    let scene = Scene::new().await;
    let script = Script::new(|job, _| match job {
        ReadDecision { round: ..7 } => Act::Say(Revise),
        ReadDecision { .. } => Act::Say(Approved { parts: 12 }),
        _ => smoothly(job),
    });
    scene.play(1, 0, script).await;
    keep(&scene, &["planning-continued", "attempt-continued"]).await;
}

/// An event a line.
async fn to_text(execution: &Execution) -> String {
    let history = WorkflowHistory::from(History { events: execution.events.clone() });
    let history: Value = serde_json::from_slice(&history.to_json().await.unwrap()).unwrap();
    let lines: Vec<_> =
        history["events"].as_array().unwrap().iter().map(Value::to_string).collect();
    format!("{{\"events\":[\n{}\n]}}\n", lines.join(",\n"))
}
