//! Workers and Temporal that die, freeze or stop.

use std::time::{Duration, Instant};

use ibeam_host::settings::Background;
use ibeam_testkit::Temporal;
use ibeam_workflows::Job::{Conclude, Execute, Plan, Prepare};
use ibeam_workflows::{Job, Report, Setback, Trouble};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use tokio_util::sync::CancellationToken;

use crate::support::{Act, SECRET, Scene, Script, place, smoothly};

const WORK: Job = Execute { attempt: 1, part: 1 };

fn holding_the_work(job: Job, _: usize) -> Act {
    if job == WORK { Act::Hold } else { smoothly(job) }
}

/// Why the try before the last one failed, in Temporal's words.
async fn last_failure(scene: &Scene) -> String {
    let events = scene.events(&scene.id("/attempt-1/execute-1"), None).await;
    let failure = events.into_iter().find_map(|event| match event.attributes? {
        Attributes::ActivityTaskStartedEventAttributes(it) => it.last_failure,
        _ => None,
    });
    failure.unwrap().message
}

/// In one test, so that the two waits for a heartbeat pass together.
#[tokio::test]
async fn another_worker_claims_the_job_of_one_that_is_killed_or_frozen() {
    let lose = async |is_frozen: bool| {
        let scene = Scene::new().await;
        let first = Script::new(|job, tries| match job {
            WORK if tries < 4 => Act::Suffer(Setback::Stopped),
            _ => holding_the_work(job, tries),
        });
        let worker = scene.worker(&first);
        scene.start(1, 0).await;
        first.reaches(WORK, 4).await;
        let (frozen, lost) = (is_frozen.then(|| (worker.freeze(), worker)), Instant::now());
        let second = Script::new(|job, _| smoothly(job));
        let _worker = scene.worker(&second);
        second.reaches(WORK, 1).await;
        println!("claimed after {:.1?}; frozen: {is_frozen}", lost.elapsed());
        scene.closes().await;
        assert_eq!((second.begun()[0], second.tries(Conclude)), (WORK, 1));
        assert!(last_failure(&scene).await.contains("Heartbeat"));
        if let Some((thaw, _worker)) = frozen {
            drop(thaw);
            first.stops(WORK).await;
        }
    };
    let outlast_the_timeout = async {
        let (scene, done) = (Scene::new().await, CancellationToken::new());
        let gate = done.clone();
        let script = Script::new(move |job, _| match job {
            WORK => Act::SayAfter(gate.clone(), Report::Done),
            _ => smoothly(job),
        });
        let _worker = scene.worker(&script);
        scene.start(1, 0).await;
        script.reaches(WORK, 1).await;
        tokio::time::sleep(Duration::from_secs(17)).await;
        done.cancel();
        scene.closes().await;
        assert_eq!(script.tries(WORK), 1, "a live worker lost its job");
    };
    tokio::join!(lose(false), lose(true), outlast_the_timeout);
}

#[tokio::test]
async fn a_worker_that_stops_ends_its_jobs_and_gives_them_back() {
    let (scene, script) = (Scene::new().await, Script::new(holding_the_work));
    let worker = scene.worker(&script);
    scene.start(1, 0).await;
    script.reaches(WORK, 1).await;
    worker.stop().await;
    assert_eq!(script.stopped(), [WORK]);

    let _worker = scene.worker(&Script::new(|job, _| smoothly(job)));
    scene.closes().await;
    assert_eq!(last_failure(&scene).await, Setback::Stopped.to_string());
}

#[tokio::test]
async fn a_run_outlives_temporal_which_learns_nothing_from_a_panic() {
    let mut temporal = Temporal::start();
    let scene = Scene::at(place(temporal.address()), Background::default()).await;
    let back = CancellationToken::new();
    let gate = back.clone();
    let script = Script::new(move |job, tries| match job {
        Prepare if tries == 1 => Act::Panic,
        Plan { .. } if tries == 1 => Act::Suffer(Setback::Outage),
        WORK => Act::SayAfter(gate.clone(), Report::Done),
        _ => smoothly(job),
    });
    let _worker = scene.worker(&script);
    let idle = scene.worker(&script);
    scene.start(1, 0).await;
    script.reaches(WORK, 1).await;

    temporal.kill();
    let refused = scene.control.progress(&scene.run).await;
    assert!(matches!(refused, Err(Trouble::Unavailable(_))), "{refused:?}");
    idle.stop().await;
    temporal.restart();
    back.cancel();
    let restarted = Instant::now();
    scene.closes().await;
    println!("finished {:.1?} after Temporal was back", restarted.elapsed());
    assert_eq!([Prepare, Plan { round: 1 }, Conclude].map(|job| script.tries(job)), [2, 2, 1]);

    temporal.kill();
    let stored = String::from_utf8_lossy(&std::fs::read(temporal.database()).unwrap()).into_owned();
    assert!(stored.contains(&Setback::Fault.to_string()));
    for private in [SECRET, env!("CARGO_MANIFEST_DIR"), "support.rs"] {
        assert!(!stored.contains(private), "Temporal holds {private:?}");
    }
}

#[tokio::test]
async fn a_worker_waits_for_a_temporal_that_is_not_up_yet() {
    let mut temporal = Temporal::start();
    let scene = Scene::at(place(temporal.address()), Background::default()).await;
    scene.start(1, 0).await;
    temporal.kill();
    let script = Script::new(|job, _| smoothly(job));
    scene.worker(&script).stop().await;
    let _worker = scene.worker(&script);
    temporal.restart();
    script.reaches(Conclude, 1).await;
}
