//! A run's log, which many jobs write at once, each in batches named by their time.

use std::collections::HashSet;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt};

use crate::records::LogLine;
use crate::store::random_name;
use crate::{Run, names};

/// How far behind the newest batch another may arrive, through an outage or a slow clock.
const LATENESS_MILLIS: u64 = 300_000;
const DIGITS: usize = 13;
const PARALLEL_READS: usize = 16;

pub fn unix_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Run {
    pub async fn add_to_log(&self, lines: &[LogLine]) -> anyhow::Result<()> {
        let name = format!("{}/{:0DIGITS$}-{}", names::LOG, unix_millis(), random_name()?);
        self.create(&name, &lines).await.map(drop)
    }
}

#[derive(Default)]
pub struct LogReader {
    seen: HashSet<String>,
    newest: u64,
}

impl LogReader {
    /// The lines that it has not given yet, oldest first.
    pub async fn more(&mut self, run: &Run) -> anyhow::Result<Vec<LogLine>> {
        let after = format!("{:0DIGITS$}", self.newest.saturating_sub(LATENESS_MILLIS));
        let mut batches = run.list_after(names::LOG, &after).await?;
        batches.retain(|name| !self.seen.contains(name));
        let reads = batches.iter().map(|name| async move {
            run.get::<Vec<LogLine>>(&format!("{}/{name}", names::LOG)).await
        });
        let mut lines = futures::stream::iter(reads).buffered(PARALLEL_READS).try_concat().await?;
        lines.sort_by_key(|line| line.unix_millis);
        let times = batches.iter().filter_map(|name| name.get(..DIGITS)?.parse().ok());
        self.newest = times.fold(self.newest, u64::max);
        self.seen.extend(batches);
        Ok(lines)
    }
}
