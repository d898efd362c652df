//! Rebuilds a project's environment, and runs its checks. Internal to ibeam.
//!
//! Invariants: nothing of the project's runs outside the sandbox; an install works on a copy, so
//! the checkout gains only files that git is told to exclude; no command can change the cache; and
//! no text that leaves here holds a credential. Everything blocks.

mod cache;
mod checkout;
mod declared;
mod detect;
mod inputs;
mod install;
mod outfit;
mod project;
mod recipe;
mod restore;
mod running;
mod secrets;
mod services;
mod trees;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use ibeam_host::home::Home;
use ibeam_shell::{Ending, Limits, Machine, Shell, Support};
use ibeam_workspace::Workspace;

use self::cache::{Cache, Entry};
use self::checkout::Snapshot;
use self::declared::Declared;
use self::project::Project;
use self::recipe::Recipe;
pub use self::secrets::Secrets;
pub use self::trees::remove_tree;

const CHECK_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Site<'a> {
    /// A git checkout.
    pub workspace: &'a Workspace,
    pub home: &'a Home,
    /// The workspace's private folder.
    pub state: &'a Path,
    /// Private to this checkout and outside it. Remove it with [`remove_tree`].
    pub scratch: &'a Path,
    /// Shared by this home's workers, which may be several processes.
    pub cache: &'a Path,
    /// One repository's installs never serve another's.
    pub repository: &'a str,
    pub credentials: &'a BTreeMap<String, String>,
    /// For all of its commands together.
    pub limits: Limits,
}

pub struct Environment {
    /// Closing it ends the services, and is final.
    pub shell: Arc<Shell>,
    /// What the user should know, such as which settings were not honoured.
    pub notices: Vec<String>,
    /// Whether an earlier install was used.
    pub was_cached: bool,
    pub checks: Vec<String>,
    briefing: String,
    root: PathBuf,
    secrets: Secrets,
}

#[derive(Debug)]
pub struct Checked {
    pub passed: bool,
    pub output: String,
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("the environment was not built, as the run was cancelled")]
    Cancelled,
    #[error("the install failed at `{command}`:\n{output}")]
    Failed { command: String, output: String },
    /// The project's settings, or a credential's name.
    #[error("{0}")]
    Invalid(String),
    /// This machine's, so another try may succeed.
    #[error("{0:#}")]
    Fault(anyhow::Error),
}

impl From<anyhow::Error> for BuildError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fault(error)
    }
}

/// One build in progress.
struct Build<'a> {
    site: &'a Site<'a>,
    /// A folder of its own in the site's scratch.
    folder: PathBuf,
    machine: Machine,
    project: Project,
    recipe: Recipe,
    secrets: &'a Secrets,
    tell: &'a dyn Fn(&str),
    is_cancelled: &'a dyn Fn() -> bool,
}

/// What can't be honoured. Runs nothing of the project's, and fails for a malformed file.
pub fn preview(root: &Path) -> anyhow::Result<Vec<String>> {
    let Some(declared) = Declared::read(root, &BTreeMap::new())? else { return Ok(Vec::new()) };
    if checkout::is_ignored(root, &declared.file) {
        let file = declared.file;
        return Ok(vec![format!(
            "Git ignores {file}, so a run doesn't get it. Commit it to use it."
        )]);
    }
    Ok(declared.notices)
}

impl Environment {
    /// Installs or restores, and starts the services.
    pub fn build(
        site: &Site<'_>,
        tell: &dyn Fn(&str),
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Self, BuildError> {
        let secrets = Secrets::new(site.credentials);
        let tell = |text: &str| tell(&secrets.conceal(text));
        let built = Build::new(site, &secrets, &tell, is_cancelled).and_then(Build::finish);
        built.map_err(|error| match error {
            BuildError::Cancelled => BuildError::Cancelled,
            BuildError::Failed { command, output } => BuildError::Failed {
                command: secrets.conceal(&command),
                output: secrets.conceal(&output),
            },
            BuildError::Invalid(reason) => BuildError::Invalid(secrets.conceal(&reason)),
            BuildError::Fault(error) => {
                BuildError::Fault(match ibeam_shell::support(site.workspace.root()) {
                    Support::Missing { reason, next_step } => {
                        anyhow!("this machine has no sandbox ({reason}); {next_step}")
                    }
                    _ => anyhow!(secrets.conceal(&format!("{error:#}"))),
                })
            }
        })
    }

    /// Runs a command in the sandbox, without the network. What it leaves stays out of the branch.
    pub fn check(&self, command: &str, is_cancelled: &dyn Fn() -> bool) -> anyhow::Result<Checked> {
        self.shell.mend();
        let before = Snapshot::take(&self.root)?;
        // Many test runners otherwise wait for changes, and never end.
        let script = format!("export CI=${{CI:-true}}; {command}");
        let task = self.shell.launch(&script, false, Some(CHECK_LIMIT))?;
        let ending = running::wait(&task, is_cancelled);
        task.stop();
        let account = ending.map(|ending| running::account(&task, ending));
        let hidden = self.shell.explain_hidden(command, account.as_deref().unwrap_or_default());
        self.shell.mend();
        before.tidy()?;
        let mut output = account.ok_or_else(|| anyhow!("the check was cancelled"))?;
        let passed = ending == Some(Ending::Exited(0));
        output.extend(hidden.iter().filter(|_| !passed).map(|note| format!("\n[{note}]")));
        Ok(Checked { passed, output: self.secrets.conceal(&output) })
    }

    /// For the model: what is installed and running, and the credentials' names.
    pub fn briefing(&self) -> String {
        self.briefing.clone()
    }
}

impl<'a> Build<'a> {
    fn new(
        site: &'a Site<'a>,
        secrets: &'a Secrets,
        tell: &'a dyn Fn(&str),
        is_cancelled: &'a dyn Fn() -> bool,
    ) -> Result<Self, BuildError> {
        let invalid = |error: anyhow::Error| BuildError::Invalid(format!("{error:#}"));
        secrets::validate(site.credentials).map_err(invalid)?;
        let machine = Machine::read(site.workspace, site.home);
        let project = Project::read(site.workspace.root())?;
        let recipe = Recipe::read(&project, &machine, site.credentials).map_err(invalid)?;
        let folder = trees::new_folder(site.scratch, "environment-")?;
        Ok(Self { site, folder, machine, project, recipe, secrets, tell, is_cancelled })
    }

    fn finish(self) -> Result<Environment, BuildError> {
        let (entry, was_cached) = self.installed().map_err(|mut error| {
            // They often hold the cause, such as a credential or a program that is missing.
            if let BuildError::Failed { output, .. } = &mut error {
                output.extend(self.recipe.notices.iter().map(|notice| format!("\n[{notice}]")));
            }
            error
        })?;
        let mut notices = self.recipe.notices.clone();
        notices.extend(secrets::notices(self.site.credentials));
        notices.extend(entry.iter().flat_map(|it| it.record.notices.clone()));

        let shell = restore::open_shell(&self, entry.as_ref())?;
        let running = services::start(&self, &shell, &mut notices)?;
        let briefing = self.recipe.briefing(entry.as_ref(), &running, self.site.credentials);
        Ok(Environment {
            shell: Arc::new(shell),
            notices: notices.iter().map(|notice| self.secrets.conceal(notice)).collect(),
            was_cached,
            checks: self.recipe.checks,
            briefing: self.secrets.conceal(&briefing),
            root: self.project.root,
            secrets: self.secrets.clone(),
        })
    }

    /// `None` if there is nothing to install. Also says whether it came from the cache.
    fn installed(&self) -> Result<(Option<Entry>, bool), BuildError> {
        if self.recipe.install.is_empty() {
            return Ok((None, false));
        }
        let (cache, key) = (Cache::open(self.site.cache)?, inputs::key(self));
        let mut turn = None;
        loop {
            if let Some(entry) = cache.find(&key, &self.project) {
                (self.tell)("Using what was installed earlier");
                return Ok((Some(entry), true));
            } else if turn.is_some() {
                let draft = install::run(self)?;
                let entry = if draft.may_be_kept {
                    cache.keep(&key, &draft.folder)?
                } else {
                    Entry::open(&draft.folder)?
                };
                return Ok((Some(entry), false));
            }
            turn = Some(cache.take_turn(&key, self.tell, self.is_cancelled)?);
        }
    }
}
