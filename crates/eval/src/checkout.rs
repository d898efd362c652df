//! One sample's copy of a task's repository, and the sandboxes on it. All of this blocks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use ibeam_client::Project;
use ibeam_runs::Git;
use ibeam_shell::{Ending, Limits, Outfit, Shell, Source};
use ibeam_tools::{ActionKind, Grant};
use ibeam_worker::{CHECKOUT, Folder};

use crate::{Harness, Task};

const CHECK_PLACE: &str = "/run/check";
const LIMITS: Limits = Limits { memory_bytes: 8 << 30, processes: 1024 };
const TICK: Duration = Duration::from_millis(20);

/// A sweep deletes it once it has been dropped.
pub(crate) struct Checkout {
    pub project: Project,
    harness: Harness,
    task: Arc<Task>,
    _folder: Folder,
}

pub(crate) struct Checked {
    pub passed: bool,
    pub output: String,
}

impl Checkout {
    pub fn new(harness: &Harness, task: &Arc<Task>) -> anyhow::Result<Self> {
        Self::make(harness, task).with_context(|| format!("cannot set up the task {}", task.name))
    }

    fn make(harness: &Harness, task: &Arc<Task>) -> anyhow::Result<Self> {
        let folder = Folder::new(&harness.home, "eval")?;
        let root = folder.path.join(CHECKOUT);
        std::fs::create_dir(&root)?;
        task.furnish(&root)?;
        let git = Git::plain(&root).as_author("ibeam <ibeam@localhost>");
        git.text(&["init", "--quiet", "--initial-branch=main"])?;
        git.text(&["add", "--all"])?;
        git.text(&["commit", "--quiet", "--allow-empty", "--message=Start"])?;
        // A task's samples share one index.
        let identity = format!("eval {}", task.fingerprint);
        let project = Project::of_repository(&harness.home, root, identity.as_bytes())?;
        // The answer may be on the web.
        for kind in [ActionKind::Network, ActionKind::Fetch] {
            project.grants().add(Grant { allows: false, kind, pattern: "*".to_owned() })?;
        }
        let this = Self { project, harness: harness.clone(), task: task.clone(), _folder: folder };
        if let Some(setup) = &task.terms.setup {
            let Checked { passed, output } = this.run(&this.agents_shell()?, setup, true)?;
            ensure!(passed, "its `setup` failed:\n{output}");
        }
        Ok(this)
    }

    pub fn agents_shell(&self) -> anyhow::Result<Shell> {
        self.shell(Vec::new(), &[])
    }

    /// In a sandbox of its own, so that nothing but the files carries over from the agent's.
    pub fn check(&self) -> anyhow::Result<Checked> {
        let place = self.task.check_folder().map(|it| (CHECK_PLACE.into(), Source::ReadOnly(it)));
        let shell = self.shell(Vec::from_iter(place), &[("CHECK", CHECK_PLACE), ("CI", "true")])?;
        let mut checked = self.run(&shell, &self.task.terms.check, false)?;
        checked.passed &= checked.output.trim_end().ends_with(self.task.terms.expect.trim_end());
        Ok(checked)
    }

    fn shell(
        &self,
        places: Vec<(std::path::PathBuf, Source)>,
        variables: &[(&str, &str)],
    ) -> anyhow::Result<Shell> {
        // Python takes a file that was changed within the second, and kept its size, for unchanged.
        let variables = variables.iter().chain(&[("PYTHONDONTWRITEBYTECODE", "1")]);
        let outfit = Outfit {
            places,
            variables: variables.map(|&(name, value)| (name.into(), value.into())).collect(),
            replacements: Vec::new(),
            private: self.task.secret_places(),
            installed: Vec::new(),
            limits: LIMITS,
            lease: None,
        };
        Shell::outfitted(
            self.project.workspace(),
            &self.harness.home,
            &self.project.state(),
            outfit,
        )
    }

    fn run(&self, shell: &Shell, command: &str, network: bool) -> anyhow::Result<Checked> {
        let limit = Duration::from_secs(self.task.terms.timeout_s.get().into());
        let running = shell.launch(command, network, Some(limit))?;
        let ending = loop {
            self.harness.ensure_going()?;
            if let Some(ending) = running.wait(TICK) {
                break ending;
            }
        };
        running.stop();
        let mut output = running.take_output();
        if let Ending::TimedOut(_) = ending {
            output += &format!("\n[It was killed after {} s.]", limit.as_secs());
        }
        Ok(Checked { passed: ending == Ending::Exited(0), output })
    }
}
