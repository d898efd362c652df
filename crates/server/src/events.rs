//! Content-free records of what a shared server did, written in batches to the object store.
//!
//! Invariant: recording never waits and never fails. What can't be kept is dropped, and counted.

mod archive;
mod facts;
mod witness;

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ibeam_protocol::Id;
use ibeam_protocol::accounts::Suggestion;
use ibeam_protocol::keys::random;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use self::archive::{Pending, Reach};
pub(crate) use self::facts::{Event, Fact, Run};
pub(crate) use self::witness::Witness;
use crate::accounts::Account;
use crate::configuration::Configuration;

const INTERVAL: Duration = Duration::from_secs(10);
/// This many are written without waiting for the interval.
const BATCH: usize = 50_000;
const READING_LASTS: Duration = Duration::from_secs(3);
const MOST_PENDING: usize = 4 * BATCH;
/// Compressed, while the store is down.
const MOST_UNWRITTEN_BYTES: usize = 64 << 20;

const LATEST_RUNS: Reach = Reach { days: 2, batches: 300, events: 2000 };
const LATEST_SUGGESTIONS: Reach = Reach { days: 30, batches: 20_000, events: 500_000 };

pub(crate) struct Events {
    store: Arc<dyn ObjectStore>,
    configuration: Arc<Configuration>,
    replica: String,
    pending: Mutex<Vec<Pending>>,
    has_batch: Notify,
    is_failing: AtomicBool,
    dropped: AtomicU64,
    latest_runs: tokio::sync::Mutex<Option<(Instant, Runs)>>,
}

type Runs = Arc<[Event<String, Run>]>;

/// Objects, oldest first, each with its number of events.
type Unwritten = VecDeque<(Path, PutPayload, u64)>;

impl Events {
    pub(crate) fn new(
        store: Arc<dyn ObjectStore>,
        configuration: Arc<Configuration>,
    ) -> std::io::Result<Self> {
        let replica = format!("{:.8}", Id(random()?).to_string());
        let (pending, has_batch, is_failing, dropped, latest_runs) = Default::default();
        Ok(Self {
            store,
            configuration,
            replica,
            pending,
            has_batch,
            is_failing,
            dropped,
            latest_runs,
        })
    }

    pub(crate) fn record(&self, account: &Arc<Account>, fact: Fact) {
        let event = (jiff::Timestamp::now().as_millisecond(), account.clone(), fact);
        let mut pending = self.pending.lock();
        if pending.len() >= MOST_PENDING {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        pending.push(event);
        if pending.len() == BATCH {
            self.has_batch.notify_one();
        }
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Those who ask at about the same time share one reading.
    pub(crate) async fn latest_runs(&self) -> object_store::Result<Runs> {
        let mut latest = self.latest_runs.lock().await;
        if let Some((_, runs)) = latest.as_ref().filter(|(at, _)| at.elapsed() < READING_LASTS) {
            return Ok(runs.clone());
        }
        let runs = Runs::from(archive::latest(&*self.store, facts::RUN, LATEST_RUNS).await?);
        Ok(latest.insert((Instant::now(), runs)).1.clone())
    }

    /// By team, oldest first.
    pub(crate) async fn latest_suggestions(
        &self,
    ) -> object_store::Result<HashMap<String, Vec<Suggestion>>> {
        let mut by_team = HashMap::<_, Vec<_>>::new();
        let events = archive::latest(&*self.store, facts::SUGGESTION, LATEST_SUGGESTIONS).await?;
        events.into_iter().rev().for_each(|it| by_team.entry(it.team).or_default().push(it.what));
        Ok(by_team)
    }

    /// Returns after a last batch, once `stop` has completed.
    pub(crate) async fn keep_writing(&self, stop: impl Future<Output = ()>) {
        let (mut stop, mut unwritten, mut is_last) =
            (std::pin::pin!(stop), Unwritten::new(), false);
        while !is_last {
            tokio::select! {
                () = &mut stop => is_last = true,
                _ = timeout(INTERVAL, self.has_batch.notified()) => {}
            }
            self.gather(&mut unwritten).await;
            self.write(&mut unwritten).await;
        }
    }

    async fn gather(&self, unwritten: &mut Unwritten) {
        let (events, replica) = (std::mem::take(&mut *self.pending.lock()), self.replica.clone());
        if events.is_empty() || !self.configuration.current().settings.events.record {
            return;
        }
        let count = events.len() as u64;
        match tokio::task::spawn_blocking(move || archive::encode(&events, &replica)).await {
            Ok(Ok(objects)) => unwritten.extend(objects),
            _ => drop(self.dropped.fetch_add(count, Ordering::Relaxed)),
        }
        let mut bytes: usize = unwritten.iter().map(|it| it.1.content_length()).sum();
        while let Some((_, oldest, count)) =
            unwritten.pop_front_if(|_| bytes > MOST_UNWRITTEN_BYTES)
        {
            bytes -= oldest.content_length();
            self.dropped.fetch_add(count, Ordering::Relaxed);
        }
    }

    async fn write(&self, unwritten: &mut Unwritten) {
        while let Some((path, payload, _)) = unwritten.front() {
            if !matches!(timeout(INTERVAL, self.store.put(path, payload.clone())).await, Ok(Ok(_)))
            {
                break;
            }
            unwritten.pop_front();
        }
        let is_failing = !unwritten.is_empty();
        if !self.is_failing.swap(is_failing, Ordering::Relaxed) && is_failing {
            tracing::warn!("events can't be written, and wait in memory");
        }
    }

    pub(crate) async fn keep_expiring(&self) -> Infallible {
        loop {
            let days = self.configuration.current().settings.events.retention_days.get();
            if let Err(error) = archive::expire(&*self.store, days).await {
                tracing::warn!(%error, "old events were not deleted");
            }
            sleep(Duration::from_hours(1)).await;
        }
    }
}
