//! Events in the object store, as `events.v1/KIND/day=DATE/TIME-REPLICA.jsonl.zst`.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};

use super::facts::{Event, Fact, KINDS, RUN, Run};
use crate::accounts::Account;
use crate::objects::delete_below;

/// No team's name has a dot.
const FOLDER: &str = "events.v1";
const DAY: Duration = Duration::from_hours(24);
const BATCHES_READ: usize = 300;
const RUNS_READ: usize = 2000;
const PARALLEL_READS: usize = 16;

/// An event that is still in memory.
pub(super) type Pending = (i64, Arc<Account>, Fact);

fn day_of(time: Timestamp) -> String {
    time.strftime("day=%Y-%m-%d").to_string()
}

fn days_ago(days: u32) -> String {
    day_of(Timestamp::now().checked_sub(DAY * days).unwrap_or_default())
}

/// An object for each kind among them, with its number of events. Blocks.
pub(super) fn encode(
    events: &[Pending],
    replica: &str,
) -> io::Result<Vec<(Path, PutPayload, u64)>> {
    let (now, mut objects) = (Timestamp::now(), Vec::new());
    let name = format!("{:020}-{replica}.jsonl.zst", now.as_microsecond());
    for (number, kind) in KINDS.into_iter().enumerate() {
        let (mut lines, mut count) = (Vec::new(), 0);
        for (time_ms, account, what) in events.iter().filter(|it| it.2.kind() == number) {
            let event = Event { time_ms: *time_ms, team: &account.team, user: &account.name, what };
            serde_json::to_writer(&mut lines, &event)?;
            lines.push(b'\n');
            count += 1;
        }
        if !lines.is_empty() {
            let path = Path::from_iter([FOLDER, kind, &day_of(now), &name]);
            objects.push((path, zstd::bulk::compress(&lines, 1)?.into(), count));
        }
    }
    Ok(objects)
}

/// Those of every replica's latest batches, from today and yesterday. Newest first.
pub(super) async fn latest_runs(
    store: &dyn ObjectStore,
) -> object_store::Result<Vec<Event<String, Run>>> {
    let mut paths: Vec<Path> = Vec::new();
    for day in [days_ago(0), days_ago(1)] {
        if paths.len() < BATCHES_READ {
            let listing = store.list(Some(&Path::from_iter([FOLDER, RUN, &day])));
            paths.extend(listing.map_ok(|it| it.location).try_collect::<Vec<_>>().await?);
        }
    }
    paths.sort_by(|left, right| right.cmp(left));
    paths.truncate(BATCHES_READ);
    let read = |path: Path| async move { store.get(&path).await?.bytes().await };
    let batches: Vec<_> =
        stream::iter(paths).map(read).buffered(PARALLEL_READS).try_collect().await?;
    let decode = move || {
        let (mut runs, mut batches) = (Vec::<Event<String, Run>>::new(), batches.iter());
        while let Some(batch) = batches.next().filter(|_| runs.len() < RUNS_READ) {
            let lines = zstd::decode_all(&batch[..]).unwrap_or_default();
            runs.extend(
                serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok),
            );
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.time_ms));
        runs
    };
    Ok(tokio::task::spawn_blocking(decode).await.unwrap_or_default())
}

pub(super) async fn expire(
    store: &dyn ObjectStore,
    retention_days: u32,
) -> object_store::Result<()> {
    let oldest = days_ago(retention_days);
    for kind in KINDS {
        let days = store.list_with_delimiter(Some(&Path::from_iter([FOLDER, kind]))).await?;
        for day in days.common_prefixes {
            if day.filename().is_some_and(|name| name.starts_with("day=") && *name < *oldest) {
                delete_below(store, &day).await?;
            }
        }
    }
    Ok(())
}
