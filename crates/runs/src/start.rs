//! Makes a run of a user's task.

use anyhow::{bail, ensure};
use ibeam_client::Project;

use crate::records::{Brief, Source};
use crate::store::random_name;
use crate::{Credentials, Run, Store, blocking, names, source, unix_millis};

pub const MAX_ATTEMPTS: u32 = 8;
pub const MAX_REPAIRS: u32 = 10;
const MAX_TASK_BYTES: usize = 1 << 20;

/// As in [`Brief`].
pub struct Order {
    pub task: String,
    pub attempts: u32,
    pub max_repairs: u32,
    pub needs_approval: bool,
    pub models: Vec<String>,
    pub checks: Vec<String>,
    pub credentials: Credentials,
}

impl Store {
    /// Stores all that the run needs, which [`Run::start`] then begins. `tell` is given a sentence
    /// for each thing that can't be carried. Nothing is stored until `is_possible` has agreed.
    pub async fn create_run(
        &self,
        project: &Project,
        order: Order,
        tell: impl Fn(&str),
        is_possible: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<(Run, Brief)> {
        let Order { task, attempts, max_repairs, needs_approval, models, checks, credentials } =
            order;
        ensure!(
            task.len() <= MAX_TASK_BYTES,
            "the task is over 1 MiB; put the long part in a file, and name that file"
        );
        self.check_models(&models).await?;
        let mut denials = project.grants().list()?;
        denials.retain(|grant| !grant.allows);
        let workspace = project.workspace().clone();
        let packed = blocking(move || source::pack(&workspace)).await?;
        is_possible.await?;
        let source::Packed { head, base, pack, author, ignore_files, notices } = packed;
        notices.iter().for_each(|notice| tell(notice));

        let run = self.run(&random_name()?);
        let pack = run.upload(names::WORK, pack).await?;
        run.create(names::CREDENTIALS, &credentials).await?;
        let brief = Brief {
            task,
            started_unix_millis: unix_millis(),
            workspace: project.root().display().to_string(),
            source: Source { identity: project.identity(), head, base, pack, author, ignore_files },
            attempts,
            max_repairs,
            needs_approval,
            models,
            checks,
            denials,
        };
        // Last, because with it the run exists.
        run.create(names::BRIEF, &brief).await?;
        Ok((run, brief))
    }

    /// Now, and not hours later when nobody is there to correct a name.
    async fn check_models(&self, wanted: &[String]) -> anyhow::Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let pool = self.connection().status().await?.models;
        let is_known =
            |name: &&String| pool.iter().any(|it| [&it.deployment, &it.model].contains(name));
        let Some(unknown) = wanted.iter().find(|name| !is_known(name)) else { return Ok(()) };
        let offered: String =
            pool.iter().map(|it| format!("\n  {} ({})", it.deployment, it.model)).collect();
        bail!("no deployment of the agent has the name or model {unknown:?}; use one of:{offered}")
    }
}
