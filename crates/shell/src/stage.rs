//! The guard and the sandbox together, as commands come and go.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use ibeam_host::home::Home;
use ibeam_workspace::Workspace;

use crate::environment::Environment;
use crate::guard::{Guard, Journal, Suspect};
use crate::job::Job;
use crate::process::Process;
use crate::sandbox::{Sandbox, Support, support};
use crate::{Outfit, hints};

/// No more hidden files than this are named in one result.
const MAX_NAMED: usize = 5;

/// Where a command runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Sandbox {
        network: bool,
    },
    /// Outside the sandbox, with a person's leave to do anything.
    Outside,
    /// On a system that has no sandbox, perhaps with nobody's leave but `--yes`.
    Bare,
}

pub(crate) struct Stage {
    workspace: Workspace,
    private: Vec<PathBuf>,
    pub environment: Environment,
    guard: Guard,
    state: PathBuf,
    journal: Option<Journal>,
    sandbox: Option<Sandbox>,
    pub outfit: Option<Outfit>,
    /// Why this system has no sandbox, if it has none.
    pub lack: Option<String>,
    /// The commands that may have touched the guard since it was last checked.
    suspects: Vec<Arc<Job>>,
    /// The hidden files that the model has been told of.
    told: HashSet<PathBuf>,
}

impl Stage {
    pub fn new(workspace: &Workspace, home: &Home, state: &Path) -> Self {
        let mut this = Self::unopened(workspace, home, state);
        // A failure that the workspace caused must not count as the system having no sandbox.
        if this.sandbox().is_err()
            && let Support::Missing { reason, .. } = support(workspace.root())
        {
            this.lack = Some(reason);
        }
        this
    }

    pub fn outfitted(
        workspace: &Workspace,
        home: &Home,
        state: &Path,
        outfit: Outfit,
    ) -> anyhow::Result<Self> {
        let mut this = Self::unopened(workspace, home, state);
        this.private.extend(outfit.private.iter().cloned());
        this.environment.take_on(&outfit);
        this.guard.installed.clone_from(&outfit.installed);
        this.outfit = Some(outfit);
        this.sandbox().context("cannot make a sandbox")?;
        Ok(this)
    }

    fn unopened(workspace: &Workspace, home: &Home, state: &Path) -> Self {
        Self {
            workspace: workspace.clone(),
            private: home.private_paths(),
            environment: Environment::of_process(home, &workspace.policy()),
            guard: Guard::new(workspace, state),
            state: state.to_owned(),
            journal: Journal::open(state).ok(),
            sandbox: None,
            outfit: None,
            lack: None,
            suspects: Vec::new(),
            told: HashSet::new(),
        }
    }

    /// Ends its idle processes. No command may start afterwards.
    pub fn dismantle(&mut self) {
        self.sandbox.take().into_iter().for_each(Sandbox::close);
        self.journal = None;
        self.guard.stop_watching(&self.workspace);
        self.outfit.iter_mut().for_each(|outfit| outfit.lease = None);
    }

    pub fn ports(&self) -> BTreeSet<u16> {
        self.sandbox.as_ref().map(Sandbox::ports).unwrap_or_default()
    }

    fn sandbox(&mut self) -> anyhow::Result<&mut Sandbox> {
        let sandbox = self.sandbox.take().map(Ok).unwrap_or_else(|| {
            let variables = self.environment.sandboxed.clone();
            let (plan, outfit) = (self.guard.plan(), self.outfit.as_ref());
            Sandbox::open(&self.workspace, &self.private, variables, plan, outfit)
        })?;
        Ok(self.sandbox.insert(sandbox))
    }

    /// The guard must just have been checked.
    pub fn start(&mut self, command: &str, place: Place) -> anyhow::Result<Process> {
        if place != Place::Outside {
            self.record().with_context(|| {
                let folder = self.state.display();
                format!("the command was not run, as {folder} cannot be written; tell the user")
            })?;
        }
        self.launch(command, place).inspect_err(|_| self.update_journal())
    }

    fn record(&mut self) -> std::io::Result<()> {
        let journal = self.journal.take().map_or_else(|| Journal::open(&self.state), Ok)?;
        self.journal.insert(journal).record(&self.guard)
    }

    /// Should this fail, the older entry stands, which at worst sets too much aside.
    fn update_journal(&mut self) {
        if let Some(journal) = &mut self.journal {
            let _ = if self.suspects.is_empty() {
                journal.clear()
            } else {
                journal.record(&self.guard)
            };
        }
    }

    fn launch(&mut self, command: &str, place: Place) -> anyhow::Result<Process> {
        let Place::Sandbox { network } = place else {
            if place == Place::Bare {
                self.guard.keep_contents();
            }
            return Process::unsandboxed(
                command,
                self.workspace.root(),
                &self.environment.unsandboxed,
            );
        };
        if self.sandbox.as_ref().is_some_and(|sandbox| !sandbox.is_sealed) {
            self.guard.keep_contents();
        }
        let plan = self.guard.plan();
        let script = self.outfit.as_ref().map(|outfit| outfit.script_for(command));
        let command = script.as_deref().unwrap_or(command);
        self.sandbox().and_then(|sandbox| sandbox.start(plan, command, network)).context(
            "the command was not run, because its sandbox could not be made (try once more, then \
             tell the user, or ask with unsandboxed: true)",
        )
    }

    pub fn suspect(&mut self, job: &Arc<Job>) {
        self.suspects.push(job.clone());
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// Returns a sentence for each thing that had to be undone.
    pub fn check(&mut self, suspect: Suspect) -> Vec<String> {
        if self.suspects.is_empty() {
            self.accept();
            return Vec::new();
        }
        // First, since one that ends during the check may have made a change that it missed.
        self.suspects.retain(|job| !job.is_over());
        let undone = self.guard.restore(suspect);
        self.update_journal();
        undone
    }

    /// After something that a person approved.
    pub fn accept(&mut self) {
        self.guard.accept();
        self.update_journal();
    }

    /// Why the hidden files that a command met are not what they seem.
    pub fn explain_hidden(&mut self, command: &str, output: &str) -> Vec<String> {
        let opened = self.sandbox.as_mut().map(Sandbox::take_opened).unwrap_or_default();
        let opened: HashSet<_> = opened.into_iter().collect();
        let root = self.workspace.root();
        let met = self.guard.hidden().filter_map(|hidden| {
            let path = hidden.path.strip_prefix(root).ok()?;
            let is_news = opened.contains(&hidden.path) || hints::names_path(output, path);
            let is_met = hints::names_path(command, path) || is_news && !self.told.contains(path);
            is_met.then(|| (path.to_owned(), &hidden.reason))
        });
        let met: Vec<_> = met.take(MAX_NAMED).collect();
        let notes = met.iter().map(|(path, reason)| {
            format!(
                "{} is withheld: {reason}. Commands see only a blank stand-in. Carry on without \
                 it, or ask the user.",
                path.display()
            )
        });
        let notes = notes.collect();
        self.told.extend(met.into_iter().map(|(path, _)| path));
        self.told
            .extend(opened.iter().filter_map(|it| Some(it.strip_prefix(root).ok()?.to_owned())));
        notes
    }
}
