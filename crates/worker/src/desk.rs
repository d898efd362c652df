//! Where one agent works: a checkout of its own, with its sandbox. Dropping it ends its processes.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::ensure;
use ibeam_client::Project;
use ibeam_client::conversation::Session;
use ibeam_environment::{BuildError, Environment, Site};
use ibeam_runs::records::Check;
use ibeam_runs::{Git, blocking};
use ibeam_shell::Limits;
use ibeam_workspace::Withheld;

use crate::folder::{CHECKOUT, Folder};
use crate::jobs::Shift;
use crate::log::Narrator;
use crate::repository::Repository;

const SNAPSHOT_TRIES: usize = 8;

pub(crate) struct Desk {
    pub narrator: Arc<Narrator>,
    pub repository: Arc<Repository>,
    session: Session,
    environment: OnceLock<Environment>,
    git: Git,
    folder: Folder,
}

impl Desk {
    /// With the files that the run began with, and nothing installed.
    pub async fn open(shift: &Shift) -> anyhow::Result<Arc<Self>> {
        let (home, assignment) = (shift.worker.home.clone(), shift.assignment.clone());
        let repository = assignment.repository(&home).await?;
        let (folder, source) = (Folder::new(&home, assignment.run.id())?, repository.clone());
        let (folder, git, project) = blocking(move || {
            let root = folder.path.join(CHECKOUT);
            let git = source.check_out(&root, &folder.path.join("index"))?;
            let project = Project::of_repository(&home, root, &source.source.identity)?;
            let mut denials = assignment.brief.denials.iter().cloned();
            denials.try_for_each(|denial| project.grants().add(denial))?;
            Ok((folder, git, project))
        })
        .await?;
        let narrator = Arc::new(shift.narrator());
        let connected = project.connect(shift.worker.server.clone()).await?;
        let conventions = Arc::new(project.conventions(narrator.clone()).without_programs());
        let mut session = Session::new(project, connected, narrator.clone(), true);
        session.conventions = conventions;
        let environment = OnceLock::new();
        Ok(Arc::new(Self { narrator, repository, session, environment, git, folder }))
    }

    pub fn session(&self) -> Session {
        let mut session = self.session.clone();
        if let Some(environment) = self.environment.get() {
            session.shell = environment.shell.clone();
        }
        session
    }

    pub fn environment(&self) -> Option<&Environment> {
        self.environment.get()
    }

    /// Installs what the files as they now are need, and starts their services. The error may be a
    /// [`BuildError`].
    pub async fn furnish(self: &Arc<Self>, shift: &Shift) -> anyhow::Result<()> {
        let (desk, shift) = (self.clone(), shift.clone());
        blocking(move || {
            let (project, worker) = (&desk.session.project, &shift.worker);
            let scratch = desk.folder.path.join("scratch");
            std::fs::create_dir(&scratch)?;
            let site = Site {
                workspace: project.workspace(),
                home: &worker.home,
                state: &project.state(),
                scratch: &scratch,
                cache: &worker.home.worker().join("environments"),
                repository: &project.workspace().keys().client.hash("environment", &[]).to_string(),
                credentials: &shift.assignment.credentials.0,
                limits: Limits {
                    memory_bytes: u64::from(worker.settings.max_memory_mb.get()) << 20,
                    processes: worker.settings.max_processes.get(),
                },
            };
            let tell = |text: &str| desk.narrator.say(text);
            let built: Result<_, BuildError> =
                Environment::build(&site, &tell, &|| shift.halt.is_cancelled());
            // A command that failed for want of its files says nothing about the project.
            desk.ensure_intact()?;
            let _ = desk.environment.set(built?);
            Ok(())
        })
        .await
    }

    /// With no environment, there are none to run.
    pub async fn check(
        self: &Arc<Self>,
        shift: &Shift,
        commands: Vec<String>,
    ) -> anyhow::Result<Vec<Check>> {
        let (desk, shift) = (self.clone(), shift.clone());
        blocking(move || {
            let Some(environment) = desk.environment() else { return Ok(Vec::new()) };
            let run = |command: String| {
                let began = std::time::Instant::now();
                let checked = environment.check(&command, &|| shift.halt.is_cancelled());
                // First, since a check that was stopped is no fault.
                shift.ensure_going()?;
                let mut checked = checked?;
                desk.ensure_intact()?;
                shift.assignment.credentials.scrub(&mut checked.output);
                let word = if checked.passed { "passes" } else { "fails" };
                desk.narrator.say(&format!("The check {word}: {command}"));
                let millis = began.elapsed().as_millis() as u64;
                Ok(Check { command, passed: checked.passed, output: checked.output, millis })
            };
            commands.into_iter().map(run).collect()
        })
        .await
    }

    /// The tree of its files, less ignored and hidden ones and inner repositories. Blocks.
    pub fn snapshot(&self) -> anyhow::Result<String> {
        self.forget_newly_ignored()?;
        let policy = self.session.project.workspace().policy();
        let untracked = self.git.bytes(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let mut wanted = b".\0".to_vec();
        for path in untracked.split(|&byte| byte == 0) {
            let name = String::from_utf8_lossy(path);
            if name.ends_with('/') || matches!(policy.locate(&name), Err(Withheld::Hidden { .. })) {
                wanted.extend([b":(exclude,literal)", path, b"\0"].concat());
            }
        }
        let add = || {
            self.git.given(&wanted, &["add", "-A", "--pathspec-from-file=-", "--pathspec-file-nul"])
        };
        // Git fails if a running command deletes a file just as it is read.
        (1..SNAPSHOT_TRIES).fold(add(), |added, _| added.or_else(|_| add()))?;
        let tree = self.git.text(&["write-tree"])?;
        self.ensure_intact()?;
        Ok(tree)
    }

    /// An earlier checkpoint took them in, though to the agent's git they were never tracked.
    fn forget_newly_ignored(&self) -> anyhow::Result<()> {
        let ignored = self.git.bytes(&["ls-files", "-z", "-c", "-i", "--exclude-standard"])?;
        if ignored.is_empty() {
            return Ok(());
        }
        let base = &self.repository.base_tree;
        let added = self.git.bytes(&[
            "diff-index",
            "-z",
            "--cached",
            "--name-only",
            "--diff-filter=A",
            base,
        ])?;
        let added: HashSet<_> = added.split_inclusive(|&byte| byte == 0).collect();
        let both = ignored.split_inclusive(|&byte| byte == 0).filter(|path| added.contains(path));
        let paths = Vec::from_iter(both).concat();
        self.git.given(&paths, &["update-index", "--force-remove", "-z", "--stdin"]).map(drop)
    }

    /// Makes its files those of `tree`, which the repository must have. Ignored ones stay.
    pub async fn reset_to(self: &Arc<Self>, tree: &str) -> anyhow::Result<()> {
        let (desk, tree) = (self.clone(), tree.to_owned());
        blocking(move || {
            if desk.snapshot()? != tree {
                desk.git.text(&["read-tree", "--reset", "-u", &tree])?;
            }
            Ok(())
        })
        .await
    }

    /// Commits its files in its own clone, so that they stand as a fresh clone of the branch would.
    pub async fn commit_files(&self) -> anyhow::Result<()> {
        let own = Git::plain(self.session.project.root()).as_author(&self.repository.source.author);
        blocking(move || {
            own.text(&["add", "--all"])?;
            own.text(&["commit", "--quiet", "--allow-empty", "-m", "The change under review"])
                .map(drop)
        })
        .await
    }

    /// So that a wiped disk is never taken for the agent's own work.
    pub fn ensure_intact(&self) -> anyhow::Result<()> {
        let marks: [PathBuf; 2] = [CHECKOUT, "index"].map(|name| self.folder.path.join(name));
        let is_intact = marks[0].join(".git").exists() && marks[1].exists();
        ensure!(is_intact, "the worker's checkout was deleted");
        Ok(())
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        // A tool's thread may still hold the shell.
        self.session().shell.close_telling(|text| self.narrator.say(text));
    }
}
