//! Merges small objects and rewrites wasteful ones, dropping what is no longer needed.
//!
//! A merge is an ordinary commit. It is built with no lock held, and given up if by then it would
//! drop something needed, or another replica has merged the same objects.

mod build;
mod plan;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ibeam_protocol::Id;
use parking_lot::Mutex;

use self::build::Merged;
use self::plan::Job;
use crate::catalog::{Batch, Catalog, Remains};
use crate::clock::HOUR;
use crate::format::manifest::{Entry, Manifest};
use crate::repository::Repository;
use crate::{IndexError, cpu};

/// Looking for waste reads all of a catalog, and what it finds has been there for a day.
const SURVEY_INTERVAL: u64 = HOUR;
/// A merge that fails can leave an object behind, so a failing store is not pressed.
const REST_AFTER_FAILURE: u64 = 10 * 60;
/// How long a sync may count on what it was told is there.
const IN_USE_FOR: u64 = HOUR;
/// So that one repository does not keep the others waiting.
const JOBS_AT_A_TIME: usize = 64;

/// What one replica remembers about a repository between merges.
#[derive(Default)]
pub struct Upkeep {
    in_use: Mutex<HashMap<Id, u64>>,
    next_survey: AtomicU64,
    resting_until: AtomicU64,
}

impl Repository {
    /// Keeps files and nodes from this replica's merges, for a while.
    pub fn note_in_use(&self, ids: impl IntoIterator<Item = Id>) {
        let until = self.clock.now() + IN_USE_FOR;
        self.upkeep.in_use.lock().extend(ids.into_iter().map(|id| (id, until)));
    }

    fn in_use(&self) -> Vec<Id> {
        let (now, mut in_use) = (self.clock.now(), self.upkeep.in_use.lock());
        in_use.retain(|_, until| *until > now);
        in_use.keys().copied().collect()
    }

    /// Does what is due, and touches the store only then. `tag` is this server's embedder.
    pub async fn merge(self: &Arc<Self>, tag: &str) -> Result<(), IndexError> {
        let now = self.clock.now();
        if !self.is_loaded() || now < self.upkeep.resting_until.load(Ordering::Relaxed) {
            return Ok(());
        }
        let result = self.work_off(tag, now).await;
        if result.is_err() {
            self.upkeep.resting_until.store(now + REST_AFTER_FAILURE, Ordering::Relaxed);
        }
        result
    }

    async fn work_off(self: &Arc<Self>, tag: &str, now: u64) -> Result<(), IndexError> {
        let surveys = now >= self.upkeep.next_survey.load(Ordering::Relaxed);
        if surveys {
            let tag = tag.to_owned();
            let retire = move |catalog: &Catalog, _: &Batch, manifest: &mut Manifest| {
                let outgrown = plan::outgrown_embedders(catalog, &tag, now);
                manifest.packs.retain(|tag, _| !outgrown.contains(tag));
                Ok(!outgrown.is_empty())
            };
            self.commit(Batch::default(), retire).await?;
        }
        for _ in 0..JOBS_AT_A_TIME {
            let repository = self.clone();
            let next = move |catalog: &Catalog| {
                let needed = || catalog.needed(&repository.in_use(), now);
                let job = plan::crowded(catalog)
                    .or_else(|| surveys.then(|| plan::wasteful(catalog, &needed()))?)?;
                Some((job.remains(catalog, &needed())?, job))
            };
            let Some((remains, job)) = self.read(next).await else {
                if surveys {
                    self.upkeep.next_survey.store(now + SURVEY_INTERVAL, Ordering::Relaxed);
                }
                break;
            };
            self.run(job, remains, now).await?;
        }
        Ok(())
    }

    async fn run(
        self: &Arc<Self>,
        job: Job,
        remains: Vec<Remains>,
        now: u64,
    ) -> Result<(), IndexError> {
        let kept: HashSet<_> = remains.iter().flat_map(build::contents).collect();
        let mut batch = Batch::default();
        match (cpu::run_aside(|| build::merge(remains)).await, job.tag.clone()) {
            (Some(Merged::Segment(it)), _) => batch.segments.push(self.vault.put(it).await?),
            (Some(Merged::Pack(it)), Some(tag)) => {
                batch.packs.push((tag, self.vault.put(it).await?))
            }
            _ => {}
        }
        let repository = self.clone();
        let replace = move |catalog: &Catalog, batch: &Batch, manifest: &mut Manifest| {
            let remains = job.remains(catalog, &catalog.needed(&repository.in_use(), now));
            let is_kept = |it: &Remains| build::contents(it).iter().all(|id| kept.contains(id));
            if !remains.is_some_and(|remains| remains.iter().all(is_kept)) {
                return Ok(false);
            }
            let inputs = manifest.entries().filter(|entry| job.inputs.contains(&entry.name));
            let arrived = inputs.map(|entry| entry.arrived).max().unwrap_or(now);
            let list = match &job.tag {
                Some(tag) => manifest.packs.entry(tag.clone()).or_default(),
                None => &mut manifest.segments,
            };
            list.extend(batch.names().map(|name| Entry { name, arrived }));
            manifest.retain(|name| !job.inputs.contains(&name));
            Ok(true)
        };
        self.commit(batch, replace).await.map(drop)
    }
}
