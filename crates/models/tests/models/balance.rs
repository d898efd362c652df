//! Choosing, queueing and failing over, in virtual time. Nothing is sent: the test plays each attempt.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::future::join_all;
use http::HeaderMap;
use ibeam_host::settings::Preference;
use ibeam_models::{
    Demand, Failure, Kind, ModelError, Pool, Priority, Router, Standing, Turn, Work, Zone,
};
use ibeam_protocol::chat::Usage;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::support::{assert_says, entry, router};

const SECOND: Duration = Duration::from_secs(1);

/// Each deployment is a name, and the rest of its table.
async fn pool(deployments: &[(&str, &str)]) -> (Router, Pool) {
    let table =
        |&(name, more): &(&str, &str)| entry(name, "openai", "http://x.invalid") + more + "\n";
    let router = router(&deployments.iter().map(table).collect::<String>());
    let pool = router.pool_named("agent", Work::Chat).await.unwrap();
    (router, pool)
}

fn demand() -> Demand {
    Demand { input_tokens: 1000, output_tokens: Some(100), ..Demand::default() }
}

/// A reply that begins at once, and lasts until it is dropped.
async fn hold(pool: &Pool, demand: Demand) -> Result<Arc<Turn>, ModelError> {
    Ok(pool.begin(&demand, drop, async |_| Ok(())).await?.1)
}

/// A whole request, which takes so many seconds or fails. Returns the deployment that served it.
async fn serve(pool: &Pool, demand: Demand, play: impl Fn(&str) -> Result<f64, Kind>) -> String {
    let attempt = async |turn: Arc<Turn>| {
        let seconds = play(&turn.settings().name).map_err(|kind| Failure::new(kind, "played"))?;
        sleep(Duration::from_secs_f64(seconds)).await;
        Ok(())
    };
    let Ok(((), turn)) = pool.begin(&demand, drop, attempt).await else {
        return "nobody".into();
    };
    turn.finish(&Usage { input_tokens: 1000, output_tokens: 100, ..Usage::default() });
    turn.settings().name.clone()
}

async fn standing(router: &Router) -> Standing {
    router.standings().await.deployments.remove(0)
}

fn count(names: &[String], name: &str) -> usize {
    names.iter().filter(|it| *it == name).count()
}

#[tokio::test(start_paused = true)]
async fn the_faster_one_is_preferred_until_it_is_no_longer_faster() {
    let (_, pool) = pool(&[("a", ""), ("b", "")]).await;
    for fast in ["b", "a"] {
        let mut served = Vec::new();
        for _ in 0..100 {
            served.push(
                serve(&pool, demand(), |name| Ok(if name == fast { 0.5 } else { 1.5 })).await,
            );
        }
        assert!(count(&served[20..], fast) >= 76, "{served:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn price_counts_as_the_preference_says() {
    let (_, pool) = pool(&[
        ("dear", "price = { input = 50, output = 50 }"),
        ("fair", "price = { input = 1, output = 1 }"),
        ("free", ""),
    ])
    .await;
    let play = |name: &str| {
        Ok(if name == "dear" {
            0.2
        } else if name == "fair" {
            0.5
        } else {
            1.5
        })
    };
    for (preference, wanted) in
        [(Preference::Speed, "dear"), (Preference::Balanced, "fair"), (Preference::Cost, "free")]
    {
        let mut served = Vec::new();
        for _ in 0..10 {
            served.push(
                serve(&pool, Demand { preference: Some(preference), ..demand() }, play).await,
            );
        }
        assert_eq!(count(&served[5..], wanted), 5, "{served:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_cheap_one_fills_before_the_dear_one_is_used_and_the_reason_says_so() {
    let (_, pool) =
        pool(&[("dear", "price = { input = 5, output = 5 }"), ("own", "max_concurrent = 2")]).await;
    let cheaply = || hold(&pool, Demand { preference: Some(Preference::Cost), ..demand() });
    let turns = [cheaply().await, cheaply().await, cheaply().await].map(Result::unwrap);
    let choices = turns.each_ref().map(|turn| turn.choice());
    assert_eq!(choices.each_ref().map(|it| it.deployment.as_str()), ["own", "own", "dear"]);
    assert_says(&choices[1].reason, &["the cheapest", "1 of 2 in use", "\"dear\" would take $"]);
    assert_says(&choices[2].reason, &["\"own\" is full"]);
}

#[tokio::test(start_paused = true)]
async fn a_prompt_goes_where_its_start_is_cached() {
    let (_, pool) = pool(&[("a", ""), ("b", ""), ("c", "")]).await;
    let round = || {
        join_all(
            (0..6).map(|id| serve(&pool, Demand { prefix: Some(id), ..demand() }, |_| Ok(0.5))),
        )
    };
    let first = round().await;
    assert!(["a", "b", "c"].iter().all(|name| count(&first, name) > 0), "{first:?}");
    for _ in 0..5 {
        assert_eq!(round().await, first);
    }
}

#[tokio::test(start_paused = true)]
async fn a_configured_limit_holds_in_every_minute_and_is_used_up() {
    for limit in ["requests_per_minute = 10", "tokens_per_minute = 11000"] {
        let (_, pool) = pool(&[("a", limit)]).await;
        let (start, sent) = (Instant::now(), Mutex::new(Vec::new()));
        let play = |_: &str| {
            sent.lock().push(start.elapsed().as_secs());
            Ok(0.1)
        };
        for _ in 0..30 {
            assert_eq!(
                serve(&pool, Demand { priority: Priority::Background, ..demand() }, play).await,
                "a"
            );
        }
        let sent = sent.into_inner();
        assert!(sent.windows(11).all(|it| it[10] - it[0] >= 60) && sent[29] < 130, "{sent:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_announced_limit_is_obeyed_before_any_refusal() {
    let reset = (jiff::Timestamp::now() + Duration::from_secs(45)).to_string();
    for announced in [
        [("x-ratelimit-remaining-requests", "1"), ("x-ratelimit-reset-requests", "45s")],
        [("x-ratelimit-remaining-tokens", "1500"), ("x-ratelimit-reset-tokens", "0m45s")],
        [
            ("anthropic-ratelimit-input-tokens-remaining", "1500"),
            ("anthropic-ratelimit-input-tokens-reset", &reset),
        ],
    ] {
        let (router, pool) = pool(&[("a", "")]).await;
        let headers: HeaderMap = announced
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        hold(&pool, demand()).await.unwrap().note_limits(&headers);
        assert_eq!(serve(&pool, demand(), |_| Ok(0.0)).await, "a");
        let refusal = hold(&pool, demand()).await.err().unwrap();
        assert_says(&refusal, &["rate limit"]);
        assert_eq!(standing(&router).await.zone, Zone::Limited);
        sleep(refusal.retry_after().unwrap()).await;
        assert!(timeout(SECOND, hold(&pool, demand())).await.unwrap().is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn the_queue_serves_by_priority_then_age_and_forgets_those_who_leave() {
    use Priority::*;
    let (router, pool) = pool(&[("a", "max_concurrent = 1")]).await;
    let (holder, order) = (hold(&pool, demand()).await.unwrap(), Mutex::new(Vec::new()));
    assert!(timeout(SECOND, hold(&pool, demand())).await.is_err());
    let priorities = [Indexing, Interactive, Background, Interactive, Tab];
    let waiters = join_all(priorities.into_iter().enumerate().map(async |(index, priority)| {
        let _turn = hold(&pool, Demand { priority, ..demand() }).await.unwrap();
        order.lock().push(index);
    }));
    tokio::join!(waiters, async {
        sleep(SECOND / 2).await;
        assert_eq!(router.standings().await.pools[0].queued, [1, 2, 1, 1]);
        drop(holder);
    });
    assert_eq!((order.into_inner(), standing(&router).await.in_flight), (vec![4, 1, 3, 2, 0], 0));
}

fn tab() -> Demand {
    Demand { priority: Priority::Tab, ..demand() }
}

/// As many places as are given at once.
async fn fill(pool: &Pool, demand: Demand) -> Vec<Arc<Turn>> {
    let at_once = || timeout(SECOND / 100, hold(pool, demand.clone()));
    join_all((0..20).map(|_| at_once())).await.into_iter().flatten().flatten().collect()
}

#[tokio::test(start_paused = true)]
async fn a_slot_is_kept_for_tab_only_while_tab_is_in_use() {
    for (slots, shared) in [(4, 3), (2, 1), (1, 1)] {
        let (_, pool) = pool(&[("a", &format!("max_concurrent = {slots}"))]).await;
        let agents = fill(&pool, demand()).await;
        assert_eq!(agents.len(), slots);
        assert!(hold(&pool, tab()).await.is_err());
        drop(agents);
        let agents = fill(&pool, demand()).await;
        assert_eq!((agents.len(), fill(&pool, tab()).await.len()), (shared, slots - shared));
        drop(agents);
        sleep(61 * SECOND).await;
        assert_eq!(fill(&pool, demand()).await.len(), slots);
    }
}

#[tokio::test(start_paused = true)]
async fn the_reserve_grows_with_tabs_load_up_to_half() {
    let (_, pool) = pool(&[("a", "max_concurrent = 8")]).await;
    for _ in 0..60 {
        let _typists = fill(&pool, tab()).await;
        sleep(SECOND).await;
    }
    assert_eq!(fill(&pool, demand()).await.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn work_done_ahead_never_waits_takes_the_last_slot_or_wakes_a_standby() {
    let (router, pool) = pool(&[("a", "max_concurrent = 4"), ("spare", "standby = true")]).await;
    let ahead = Demand { is_ahead: true, ..tab() };
    let (held, began) = (fill(&pool, ahead.clone()).await, Instant::now());
    assert_eq!(held.len(), 3);
    assert!(matches!(hold(&pool, ahead).await, Err(ModelError::Busy { .. })));
    assert_eq!(hold(&pool, tab()).await.unwrap().settings().name, "a");
    assert_eq!((began.elapsed(), router.standings().await.pools[0].refused), (Duration::ZERO, 0));
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_bounded() {
    let (_, pool) = pool(&[("a", "max_concurrent = 1")]).await;
    let _holder = hold(&pool, demand()).await.unwrap();
    let huge = Demand { input_tokens: 1_000_000, priority: Priority::Background, ..demand() };
    let outcomes = join_all((0..100).map(|_| timeout(SECOND, hold(&pool, huge.clone())))).await;
    let refused = outcomes.iter().filter(|it| matches!(it, Ok(Err(ModelError::Busy { .. }))));
    assert_eq!(refused.count(), 36);
}

#[tokio::test(start_paused = true)]
async fn a_circuit_opens_is_tried_ever_less_often_and_closes() {
    let (router, pool) = pool(&[("main", ""), ("spare", "standby = true")]).await;
    let (start, failures) = (Instant::now(), AtomicU32::new(0));
    let play = |name: &str| {
        if name == "main" && start.elapsed() < 120 * SECOND {
            failures.fetch_add(1, Ordering::Relaxed);
            return Err(Kind::Unreachable);
        }
        Ok(0.5)
    };
    while start.elapsed() < 119 * SECOND {
        assert_eq!(serve(&pool, demand(), play).await, "spare");
    }
    assert!((6..=10).contains(&failures.load(Ordering::Relaxed)), "{failures:?}");
    assert_eq!(standing(&router).await.zone, Zone::Down);
    sleep(61 * SECOND).await;
    assert_eq!(serve(&pool, demand(), play).await, "main");
    assert_eq!(standing(&router).await.zone, Zone::Underloaded);
}

#[tokio::test(start_paused = true)]
async fn retries_cannot_multiply_an_overload() {
    let (router, pool) = pool(&[("a", "")]).await;
    let served =
        join_all((0..1000).map(|_| serve(&pool, demand(), |_| Err(Kind::Unavailable)))).await;
    assert_eq!(count(&served, "nobody"), 1000);
    let attempts = standing(&router).await.totals.requests;
    assert!((1050..1300).contains(&attempts), "{attempts}");
}

#[tokio::test(start_paused = true)]
async fn a_late_attempt_gets_a_rival_and_the_loser_is_cancelled() {
    let (router, pool) = pool(&[("main", ""), ("spare", "standby = true")]).await;
    for _ in 0..20 {
        assert_eq!(serve(&pool, demand(), |_| Ok(0.3)).await, "main");
    }
    let start = Instant::now();
    assert_eq!(
        serve(&pool, demand(), |name| Ok(if name == "main" { 1e6 } else { 0.3 })).await,
        "spare"
    );
    assert!(start.elapsed() < 3 * SECOND);
    assert_eq!(standing(&router).await.in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_never_fills_gets_no_limit_even_on_a_bad_day() {
    let (router, pool) = pool(&[("a", "")]).await;
    let (start, random) = (Instant::now(), Mutex::new(fastrand::Rng::with_seed(1)));
    let play = |_: &str| {
        let day = if start.elapsed() > 100 * SECOND { 4.0 } else { 1.0 };
        Ok(day * (0.4 + random.lock().f64().powi(4)))
    };
    let waits = join_all((0..4000).map(async |index| {
        sleep(SECOND * index / 20).await;
        let arrived = Instant::now();
        assert_eq!(serve(&pool, demand(), play).await, "a");
        arrived.elapsed()
    }));
    let longest = waits.await.into_iter().max().unwrap();
    assert!(longest < 8 * SECOND, "{longest:?}");
    assert_eq!(standing(&router).await.limit, None);
}

#[tokio::test(start_paused = true)]
async fn a_rival_that_rejects_the_request_is_asked_once() {
    let (router, pool) = pool(&[("main", ""), ("spare", "standby = true")]).await;
    let play = |name: &str| if name == "main" { Ok(100.0) } else { Err(Kind::Rejected) };
    assert_eq!(serve(&pool, demand(), play).await, "main");
    assert_eq!(router.standings().await.deployments[1].totals.requests, 1);
}

#[tokio::test(start_paused = true)]
async fn one_that_is_merely_slow_comes_to_be_waited_for() {
    let (_, pool) = pool(&[("main", ""), ("spare", "standby = true")]).await;
    let mut served = Vec::new();
    for _ in 0..12 {
        served
            .push(serve(&pool, demand(), |name| Ok(if name == "main" { 40.0 } else { 1.0 })).await);
    }
    assert_eq!(count(&served[2..], "main"), 10, "{served:?}");
}

#[tokio::test(start_paused = true)]
async fn lateness_never_sends_code_from_this_machine_to_a_remote_standby() {
    let tables = entry("here", "openai", "http://127.0.0.1:1")
        + &entry("cloud", "openai", "http://x.invalid");
    let router = router(&(tables + "standby = true"));
    let pool = router.pool_named("agent", Work::Chat).await.unwrap();
    assert_eq!(
        serve(&pool, demand(), |name| Ok(if name == "here" { 600.0 } else { 1.0 })).await,
        "here"
    );
}

#[tokio::test(start_paused = true)]
async fn a_stall_setting_holds_with_nowhere_else_to_go_and_the_input_counts_as_spent() {
    let (router, pool) = pool(&[("a", "stall_seconds = 3")]).await;
    assert!(timeout(SECOND, serve(&pool, demand(), |_| Ok(4.0))).await.is_err());
    assert_eq!(standing(&router).await.totals.input_tokens, 1000);
    assert_eq!(serve(&pool, demand(), |_| Ok(4.0)).await, "nobody");
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_what_a_steady_rate_limit_cannot() {
    let (_, pool) =
        pool(&[("main", "requests_per_minute = 60"), ("spare", "standby = true")]).await;
    let served = join_all((0..600).map(async |index| {
        // The first minute spreads the limit's use evenly, so that it is always about to end.
        sleep(if index < 60 { SECOND * index } else { SECOND * (index + 60) / 2 }).await;
        let arrived = Instant::now();
        let name = serve(&pool, demand(), |_| Ok(0.1)).await;
        assert!(
            name != "nobody" && arrived.elapsed() < 6 * SECOND,
            "{name} {:?}",
            arrived.elapsed()
        );
        name
    }));
    assert!(count(&served.await, "main") > 290);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_complete_text_still_chats() {
    let (router, _) = pool(&[("a", "")]).await;
    let pool = router.pool_named("agent", Work::Completion).await.unwrap();
    assert_eq!(serve(&pool, demand(), |_| Err(Kind::UnknownModel)).await, "nobody");
    assert_eq!(standing(&router).await.zone, Zone::Underloaded);
}

/// Users who each ask, read and pause, on a server whose times vary up to `spread` times either way.
async fn limit_learned_from_users(
    slots: usize,
    users: usize,
    (reading, writing, spread): (f64, f64, f64),
    seed: u64,
) -> Option<u32> {
    let (router, pool) = pool(&[("a", "")]).await;
    let (server, random) =
        (tokio::sync::Semaphore::new(slots), Mutex::new(fastrand::Rng::with_seed(seed)));
    let about = |seconds: f64| {
        sleep(SECOND.mul_f64(seconds * spread.powf(2.0 * random.lock().f64() - 1.0)))
    };
    let user = async |_| {
        for _ in 0..60 / users + 5 {
            about(1.0).await;
            let attempt = async |_| {
                let slot = server.acquire().await.unwrap();
                about(reading).await;
                Ok(slot)
            };
            let demand = Demand { priority: Priority::Background, ..demand() };
            let (_slot, turn) = pool.begin(&demand, drop, attempt).await.unwrap();
            about(writing).await;
            turn.finish(&Usage::default());
        }
    };
    join_all((0..users).map(user)).await;
    standing(&router).await.limit
}

#[tokio::test(start_paused = true)]
async fn a_small_server_that_is_full_from_the_start_is_understood_however_noisy() {
    let mut report = Vec::new();
    // In the last two, the first waits can pass for the usual time of a slow server.
    for times in [(0.5, 1.0, 1.2), (0.5, 1.0, 3.0), (3.0, 0.3, 1.2), (3.0, 0.3, 1.02)] {
        for (slots, users, wanted) in [
            (1, 3, Some(1)),
            (1, 8, Some(1)),
            (2, 6, Some(2)),
            (4, 16, Some(4)),
            (99, 2, None),
            (99, 3, None),
            (99, 12, None),
        ] {
            let mut right = 0;
            for seed in 0..10 {
                right +=
                    u32::from(limit_learned_from_users(slots, users, times, seed).await == wanted);
            }
            report.push((times, slots, users, right));
        }
    }
    assert!(report.iter().all(|it| it.3 >= 8), "right, of ten: {report:?}");
}
