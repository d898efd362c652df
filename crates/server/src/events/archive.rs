//! Events in the object store, as `events.v1/KIND/day=DATE/TIME-REPLICA.jsonl.zst`.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use serde::de::DeserializeOwned;

use super::facts::{Event, Fact, KINDS};
use crate::accounts::Account;
use crate::objects::delete_below;

/// No team's name has a dot.
const FOLDER: &str = "events.v1";
const DAY: Duration = Duration::from_hours(24);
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

/// How far back to read. It ends at whichever of these comes first.
pub(super) struct Reach {
    pub days: u32,
    pub batches: usize,
    pub events: usize,
}

/// Those of every replica's latest batches. Newest first.
pub(super) async fn latest<What: DeserializeOwned + Send + 'static>(
    store: &dyn ObjectStore,
    kind: &str,
    reach: Reach,
) -> object_store::Result<Vec<Event<String, What>>> {
    let mut paths: Vec<Path> = Vec::new();
    for day in (0..reach.days).map(days_ago) {
        if paths.len() < reach.batches {
            let listing = store.list(Some(&Path::from_iter([FOLDER, kind, &day])));
            paths.extend(listing.map_ok(|it| it.location).try_collect::<Vec<_>>().await?);
        }
    }
    paths.sort_by(|left, right| right.cmp(left));
    paths.truncate(reach.batches);
    let read = |path: Path| async move {
        let batch = store.get(&path).await?.bytes().await?;
        let decoded = tokio::task::spawn_blocking(move || {
            let lines = zstd::decode_all(&batch[..]).unwrap_or_default();
            let events = serde_json::Deserializer::from_slice(&lines).into_iter();
            Vec::<Event<String, What>>::from_iter(events.map_while(Result::ok))
        });
        Ok::<_, object_store::Error>(decoded.await.unwrap_or_default())
    };
    let (mut batches, mut events) =
        (stream::iter(paths).map(read).buffered(PARALLEL_READS), vec![]);
    while events.len() < reach.events
        && let Some(batch) = batches.try_next().await?
    {
        events.extend(batch.into_iter().rev());
    }
    events.sort_by_key(|event| std::cmp::Reverse(event.time_ms));
    Ok(events)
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
