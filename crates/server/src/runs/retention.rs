//! Deletes runs that have had their time. It goes by objects' names and ages, and needs no key.

use std::time::{Duration, SystemTime};

use object_store::ObjectMeta;
use object_store::path::Path;
use tonic::Status;

use super::{BRIEF, Key, OUTCOME, Run, Runs, sorted_names};

const DAY: Duration = Duration::from_hours(24);
/// A run that nothing has touched for this long is waiting for someone who will not come.
const ABANDONED_DAYS: u32 = 180;
/// Source, checkpoints and credentials. Whoever ends a run deletes them, unless they crash first.
const WORK: &str = "work";

impl Runs {
    /// One run's failure does not stop the others' turn.
    pub(crate) async fn expire(&self, retention_days: u32) -> Result<(), Status> {
        let mut result = Ok(());
        for team in self.folders_in(&Path::default()).await? {
            result = result.and(self.expire_team(team, retention_days).await);
        }
        result
    }

    async fn expire_team(&self, team: String, retention_days: u32) -> Result<(), Status> {
        let (ids, mut result) = (self.folders_in(&Path::from(team.as_str())).await?, Ok(()));
        // Only what has names of ibeam's own making, in case the bucket holds anything else.
        for key in ids.into_iter().filter_map(|id| Key::new(team.clone(), id).ok()) {
            for id in self.ids(&key).await? {
                let run = Run { key: key.clone(), id };
                result = result.and(self.expire_run(&run, retention_days).await);
            }
        }
        result
    }

    async fn expire_run(&self, run: &Run, retention_days: u32) -> Result<(), Status> {
        let top = self.level(&run.top()).await?;
        let find = |name| top.objects.iter().find(|it| it.location.filename() == Some(name));
        let is_over = match (find(BRIEF), find(OUTCOME)) {
            // Its start or removal was cut short, or a worker wrote to it after it had gone.
            (None, _) => self.is_untouched(run, 1).await?,
            (Some(_), Some(outcome)) => is_older(written(outcome), retention_days),
            (Some(brief), None) => {
                let days = retention_days.max(ABANDONED_DAYS);
                is_older(written(brief), days) && self.is_untouched(run, days).await?
            }
        };
        if is_over {
            return self.remove(run, "").await;
        }
        let has_work = top.common_prefixes.iter().any(|it| it.filename() == Some(WORK));
        if has_work && find(OUTCOME).is_some() {
            return self.remove(run, WORK).await;
        }
        Ok(())
    }

    async fn is_untouched(&self, run: &Run, days: u32) -> Result<bool, Status> {
        let newest = self.everything_in(&run.top()).await?.iter().map(written).max();
        // A folder whose first object is still being written lists nothing.
        let made = || self.on_disk(&run.top())?.metadata().and_then(|it| it.modified()).ok();
        Ok(newest.or_else(made).is_some_and(|time| is_older(time, days)))
    }

    async fn folders_in(&self, folder: &Path) -> Result<Vec<String>, Status> {
        Ok(sorted_names(&self.level(folder).await?.common_prefixes))
    }
}

fn written(object: &ObjectMeta) -> SystemTime {
    object.last_modified.into()
}

fn is_older(time: SystemTime, days: u32) -> bool {
    time.elapsed().is_ok_and(|age| age >= DAY * days)
}
