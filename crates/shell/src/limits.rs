//! Holds all of one shell's commands, together, to a budget of memory and processes.
//!
//! An ordinary user may have no cgroup. `RLIMIT_AS` counts addresses, of which node and JVMs reserve
//! gigabytes, and `RLIMIT_NPROC` doesn't bind root. So a thread looks at each command's own `/proc`.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::Shared;
use crate::job::Job;

const INTERVAL: Duration = Duration::from_millis(25);
/// With many processes a look takes long, so the next is put off to spare the processor.
const MAX_INTERVAL: Duration = Duration::from_millis(250);
const REST_PER_WORK: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub memory_bytes: u64,
    pub processes: u32,
}

/// One that was met.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Memory { bytes: u64 },
    Processes(u32),
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory { bytes } => write!(formatter, "the memory limit of {} MiB", bytes >> 20),
            Self::Processes(count) => write!(formatter, "the limit of {count} processes"),
        }
    }
}

/// Until the shell is closed.
pub(crate) fn enforce(shared: &Weak<Shared>, limits: Limits) {
    while let Some(shared) = shared.upgrade().filter(|it| !it.is_closed.load(Ordering::Relaxed)) {
        let (began, jobs) = (Instant::now(), shared.jobs.lock().live.clone());
        if let Some((job, limit)) = culprit(&jobs, limits) {
            shared.jobs.lock().casualties.push((job.clone(), limit));
            job.kill_for(limit);
            continue;
        }
        drop((shared, jobs));
        std::thread::sleep((began.elapsed() * REST_PER_WORK).clamp(INTERVAL, MAX_INTERVAL));
    }
}

/// The command that has the most of whatever there is too much of.
fn culprit(jobs: &[Arc<Job>], limits: Limits) -> Option<(&Arc<Job>, Limit)> {
    let running = jobs.iter().filter(|job| !job.is_over());
    let trees: Vec<_> = running.map(|job| (job, processes_of(job))).collect();
    let greatest = |limit: u64, measure: &dyn Fn(&Path) -> u64| {
        let total = |tree: &[PathBuf]| tree.iter().map(|process| measure(process)).sum::<u64>();
        let shares: Vec<_> = trees.iter().map(|(job, tree)| (*job, total(tree))).collect();
        let is_over = shares.iter().map(|(_, share)| share).sum::<u64>() > limit;
        shares.into_iter().filter(|_| is_over).max_by_key(|(_, share)| *share).map(|(job, _)| job)
    };
    if let Some(job) = greatest(limits.processes.into(), &|_| 1) {
        return Some((job, Limit::Processes(limits.processes)));
    }
    let resident = |process: &Path| {
        bytes_in(&process.join("status"), ["RssAnon:", "RssShmem:", "VmSwap:"]).unwrap_or(0)
    };
    // Slower, but counts only once what a process shares with those that it forked.
    let proportional = |process: &Path| {
        bytes_in(&process.join("smaps_rollup"), ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
            .unwrap_or_else(|| resident(process))
    };
    greatest(limits.memory_bytes, &resident)?;
    let job = greatest(limits.memory_bytes, &proportional)?;
    Some((job, Limit::Memory { bytes: limits.memory_bytes }))
}

/// Their folders, without that of ibeam's own script.
fn processes_of(job: &Job) -> Vec<PathBuf> {
    let entries = job.processes.iter().flat_map(fs::read_dir).flatten().flatten();
    let is_wanted = |name: &str| name.parse::<u32>().is_ok_and(|pid| pid > 1);
    entries
        .filter(|it| it.file_name().to_str().is_some_and(is_wanted))
        .map(|it| it.path())
        .collect()
}

fn bytes_in(file: &Path, labels: [&str; 3]) -> Option<u64> {
    let bytes = fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let kibibytes = |label: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(label))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    labels.into_iter().map(kibibytes).sum::<Option<u64>>().map(|total| total << 10)
}
