//! Which jobs a run asks for, and when.

use std::num::NonZeroU32;

use ibeam_workflows::Job::{Conclude, Execute, Plan, Prepare, ReadDecision, Repair, Review};
use ibeam_workflows::Report::{Approved, Done, Ended, Failed, NeedsRepair, Revise, Undecided};
use ibeam_workflows::{Job, Progress, RunId};
use tokio_util::sync::CancellationToken;

use crate::support::{Act, Scene, Script, eventually, smoothly, temporal};

fn of_attempt(jobs: &[Job], number: u32) -> Vec<Job> {
    let is_its = |job: &Job| match *job {
        Execute { attempt, .. } | Review { attempt, .. } | Repair { attempt, .. } => {
            attempt == number
        }
        _ => false,
    };
    jobs.iter().copied().filter(is_its).collect()
}

#[tokio::test]
async fn planning_goes_on_beside_preparing_and_attempts_wait_for_both() {
    let (scene, prepared) = (Scene::new().await, CancellationToken::new());
    let gate = prepared.clone();
    let script = Script::new(move |job, _| match job {
        Prepare => Act::SayAfter(gate.clone(), Done),
        ReadDecision { round: 1 } => Act::Say(Revise),
        ReadDecision { .. } => Act::Say(Approved { parts: 2 }),
        Execute { .. } if !gate.is_cancelled() => Act::Say(Failed),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 2).await;
    script.reaches(Prepare, 1).await;
    script.reaches(ReadDecision { round: 2 }, 1).await;
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    prepared.cancel();
    scene.closes().await;

    let mut jobs = script.begun();
    jobs.retain(|&job| job != Prepare);
    let planning = [1, 2].map(|round| [Plan { round }, ReadDecision { round }]).concat();
    let parts = [1, 2].map(|part| Execute { attempt: 1, part });
    assert_eq!(
        jobs,
        [&planning[..], &parts, &[Review { attempt: 1, round: 1 }, Conclude]].concat()
    );
}

#[tokio::test]
async fn attempts_run_at_once_and_each_ends_by_itself_within_its_repairs() {
    let (scene, third_began) = (Scene::new().await, CancellationToken::new());
    let script = Script::new(move |job, _| match job {
        Execute { attempt: 1, .. } => Act::SayAfter(third_began.clone(), Done),
        Execute { attempt: 3, .. } => {
            third_began.cancel();
            Act::Say(Failed)
        }
        Review { attempt: 1, .. } | Review { attempt: 2, round: 1 } => Act::Say(NeedsRepair),
        _ => smoothly(job),
    });
    let jobs = scene.play(3, 2, script).await;

    let repaired = |attempt, repairs| {
        let repair = move |round| [Repair { attempt, round }, Review { attempt, round: round + 1 }];
        let first = [Execute { attempt, part: 1 }, Review { attempt, round: 1 }];
        first.into_iter().chain((1..=repairs).flat_map(repair)).collect::<Vec<_>>()
    };
    assert_eq!(of_attempt(&jobs, 1), repaired(1, 2));
    assert_eq!(of_attempt(&jobs, 2), repaired(2, 1));
    assert_eq!(of_attempt(&jobs, 3), [Execute { attempt: 3, part: 1 }]);
    assert_eq!(jobs.iter().position(|&job| job == Conclude), Some(jobs.len() - 1));
}

#[tokio::test]
async fn a_failed_plan_concludes_the_run_and_stops_its_preparing() {
    let (scene, preparing) = (Scene::new().await, CancellationToken::new());
    let script = Script::new(move |job, _| match job {
        Prepare => {
            preparing.cancel();
            Act::Hold
        }
        Plan { .. } => Act::SayAfter(preparing.clone(), Failed),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    scene.closes().await;
    assert_eq!(script.begun()[2..], [Conclude]);
    script.stops(Prepare).await;
}

#[tokio::test]
async fn a_failure_to_prepare_concludes_a_run_that_waits_for_approval() {
    let (scene, gate) = (Scene::new().await, CancellationToken::new());
    let failing = gate.clone();
    let script = Script::new(move |job, _| match job {
        Prepare => Act::SayAfter(failing.clone(), Failed),
        ReadDecision { .. } => Act::Say(Undecided),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    scene.waits().await;
    gate.cancel();
    scene.closes().await;
    assert_eq!(script.begun()[3..], [Conclude]);
}

#[tokio::test]
async fn a_run_that_has_its_outcome_ends_at_once() {
    let (scene, holding) = (Scene::new().await, CancellationToken::new());
    let script = Script::new(move |job, _| match job {
        Execute { attempt: 1, .. } => {
            holding.cancel();
            Act::Hold
        }
        Execute { .. } => Act::SayAfter(holding.clone(), Ended),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(2, 0).await;
    scene.closes().await;
    script.stops(Execute { attempt: 1, part: 1 }).await;
    assert_eq!(script.tries(Conclude), 0);
}

#[tokio::test]
async fn a_run_waits_with_no_worker_and_another_carries_it_on() {
    let scene = Scene::new().await;
    assert_eq!(scene.control.workers().await, Ok(0));
    let worker = scene.worker(&Script::new(|job, _| match job {
        ReadDecision { .. } => Act::Say(Undecided),
        _ => smoothly(job),
    }));
    scene.start(1, 0).await;
    scene.waits().await;
    assert_eq!(scene.control.workers().await, Ok(1));
    worker.stop().await;
    assert_eq!(scene.control.progress(&scene.run).await, Ok(Progress::Open));

    for _ in 0..50 {
        scene.wake().await;
    }
    let events = scene.events(&scene.id("/planning/approval"), None).await;
    assert!(events.len() < 25, "wakes that nobody hears made {} events", events.len());

    let script = Script::new(|job, _| smoothly(job));
    let _worker = scene.worker(&script);
    scene.closes().await;
    assert_eq!(script.tries(Plan { round: 1 }), 0);
    assert_eq!((script.tries(ReadDecision { round: 1 }), script.tries(Conclude)), (1, 1));
}

#[tokio::test]
async fn a_wake_that_comes_during_a_reading_is_not_lost() {
    let (scene, gate) = (Scene::new().await, CancellationToken::new());
    let reading = gate.clone();
    let script = Script::new(move |job, tries| match job {
        ReadDecision { .. } if tries == 1 => Act::SayAfter(reading.clone(), Undecided),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    script.reaches(ReadDecision { round: 1 }, 1).await;
    scene.wake().await;
    gate.cancel();
    script.reaches(Conclude, 1).await;
}

#[tokio::test]
async fn cancelling_stops_the_jobs_and_no_call_starts_the_run_again() {
    let scene = Scene::new().await;
    scene.wake().await;
    scene.control.cancel(&scene.run).await.unwrap();
    assert_eq!(scene.control.progress(&scene.run).await, Ok(Progress::Unknown));

    let script = Script::new(|_, _| Act::Hold);
    let _worker = scene.worker(&script);
    tokio::join!(scene.start(1, 0), scene.start(1, 0));
    eventually("both jobs", async || script.begun().len() == 2).await;
    scene.control.cancel(&scene.run).await.unwrap();
    script.stops(Prepare).await;
    script.stops(Plan { round: 1 }).await;

    scene.start(1, 0).await;
    scene.wake().await;
    scene.control.cancel(&scene.run).await.unwrap();
    assert_eq!(scene.control.progress(&scene.run).await, Ok(Progress::Closed));
    assert_eq!(script.begun().len(), 2);
}

#[tokio::test]
async fn an_operator_can_end_one_attempt_or_the_whole_run() {
    let scene = Scene::new().await;
    let script = Script::new(|job, _| match job {
        Execute { .. } | Conclude => Act::Hold,
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    script.reaches(Execute { attempt: 1, part: 1 }, 1).await;
    temporal().cli(&["workflow", "terminate", "-w", &scene.id("/attempt-1")]).succeeded();
    script.reaches(Conclude, 1).await;
    temporal().cli(&["workflow", "cancel", "-w", &scene.id("")]).succeeded();
    scene.closes().await;
    script.stops(Execute { attempt: 1, part: 1 }).await;
    script.stops(Conclude).await;
}

#[tokio::test]
async fn a_full_worker_still_takes_quick_jobs() {
    let mut scene = Scene::new().await;
    scene.settings.jobs = NonZeroU32::new(2).unwrap();
    let script = Script::new(|job, tries| match job {
        ReadDecision { .. } if tries == 1 => Act::Say(Undecided),
        ReadDecision { .. } if tries == 3 => Act::Say(Failed),
        Execute { .. } => Act::Hold,
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    scene.start(1, 0).await;
    scene.waits().await;
    script.reaches(Prepare, 1).await;
    scene.control.start(&RunId("ba9876543210".into()), 3, 0).await.unwrap();
    let executing = || script.begun().iter().filter(|job| matches!(job, Execute { .. })).count();
    eventually("a full worker", async || executing() == 2).await;

    scene.wake().await;
    scene.closes().await;
    assert_eq!((script.tries(Conclude), executing()), (1, 2));
}
