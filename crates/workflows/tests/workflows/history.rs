//! No history grows with the length of a run.

use ibeam_workflows::Job::{Conclude, Execute, Plan, ReadDecision};
use ibeam_workflows::Report::{Approved, Revise, Undecided};
use tokio_util::sync::CancellationToken;

use crate::support::{Act, Scene, Script, eventually, smoothly};

const MAX_EVENTS: usize = 130;

async fn check_short(scene: &Scene, continued: &[&str]) {
    let executions = scene.executions().await;
    for execution in &executions {
        let (kind, events) = (&execution.kind, execution.events.len());
        assert!(events <= MAX_EVENTS, "{kind} has {events} events");
    }
    for kind in continued {
        let count = executions.iter().filter(|it| it.kind.ends_with(kind)).count();
        assert!(count > 1, "{kind} never continued as new");
    }
}

#[tokio::test]
async fn many_revisions_and_parts_are_each_done_once() {
    let scene = Scene::new().await;
    let script = Script::new(|job, _| match job {
        ReadDecision { round: ..9 } => Act::Say(Revise),
        ReadDecision { .. } => Act::Say(Approved { parts: 16 }),
        _ => smoothly(job),
    });
    let jobs = scene.play(1, 0, script).await;
    let numbers = jobs.iter().filter_map(|job| match *job {
        Plan { round: number } | Execute { part: number, .. } => Some(number),
        _ => None,
    });
    assert_eq!(numbers.collect::<Vec<_>>(), (1..=9).chain(1..=16).collect::<Vec<_>>());
    check_short(&scene, &["Planning", "Attempt"]).await;
}

#[tokio::test]
async fn wakes_without_end_leave_a_run_that_can_be_approved() {
    let (scene, read) = (Scene::new().await, ReadDecision { round: 1 });
    let approved = CancellationToken::new();
    let decision = approved.clone();
    let script = Script::new(move |job, tries| match job {
        // As when a worker can't reach the server, though the user can.
        ReadDecision { .. } if tries == 1 => Act::Hold,
        ReadDecision { .. } if !decision.is_cancelled() => Act::Say(Undecided),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    script.reaches(read, 1).await;
    let has_read_often = async || {
        scene.wake().await;
        tokio::time::sleep(std::time::Duration::from_millis(80)).await;
        script.tries(read) > 12
    };
    eventually("many readings", has_read_often).await;
    approved.cancel();
    scene.wake().await;
    script.reaches(Conclude, 1).await;
    check_short(&scene, &["Approval"]).await;
}
