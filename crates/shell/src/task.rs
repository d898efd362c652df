//! A shell for a background run, and the commands that ibeam itself runs there.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ibeam_host::home::Home;
use ibeam_workspace::Workspace;
use parking_lot::Mutex;

use crate::guard::Suspect;
use crate::job::{Ending, Job};
use crate::stage::{Place, Stage};
use crate::{Outfit, Shell, limits};

/// It runs on when this is dropped, until its shell is closed.
pub struct Task {
    job: Arc<Job>,
    place: Place,
}

impl Shell {
    /// Has its sandbox at once, or fails. Nothing runs outside that, nor once it is closed.
    pub fn outfitted(
        workspace: &Workspace,
        home: &Home,
        state: &Path,
        outfit: Outfit,
    ) -> anyhow::Result<Self> {
        let (this, limits) = (Self::new(workspace, home, state), outfit.limits);
        let stage = Stage::outfitted(workspace, home, state, outfit)?;
        this.0.stage.get_or_init(|| Mutex::new(stage));
        let shared = Arc::downgrade(&this.0);
        let thread = std::thread::Builder::new().name("limits".into());
        thread.spawn(move || limits::enforce(&shared, limits))?;
        Ok(this)
    }

    /// Starts a command in the sandbox, with nobody asked and no checkpoint.
    pub fn launch(
        &self,
        command: &str,
        network: bool,
        limit: Option<Duration>,
    ) -> anyhow::Result<Task> {
        self.prepare();
        let place = Place::Sandbox { network };
        let (job, _) = self.0.start(command, place, limit, &|| false, &|_| ())?;
        Ok(Task { job, place })
    }

    /// Gives it an id, with which the model can read its output and stop it.
    pub fn hand_over(&self, task: &Task) -> u32 {
        self.0.jobs.lock().list(&task.job, task.place)
    }

    /// Undoes what tasks have done to the guard, and returns a sentence for each thing.
    pub fn mend(&self) -> Vec<String> {
        let stage = self.0.stage.get().map(Mutex::lock).filter(|stage| stage.has_suspects());
        stage.map(|mut stage| stage.check(Suspect::Command)).unwrap_or_default()
    }

    /// A sentence for each hidden file that was opened since the last task began, or that it names.
    pub fn explain_hidden(&self, command: &str, output: &str) -> Vec<String> {
        let stage = self.0.stage.get();
        stage.map(|stage| stage.lock().explain_hidden(command, output)).unwrap_or_default()
    }

    /// The TCP ports on which commands without the network are listening.
    pub fn ports(&self) -> BTreeSet<u16> {
        self.0.stage.get().map(|stage| stage.lock().ports()).unwrap_or_default()
    }
}

impl Task {
    /// `None` if the command itself is still running after this long.
    pub fn wait(&self, patience: Duration) -> Option<Ending> {
        let mut progress = self.job.progress.lock();
        self.job.changed.wait_while_for(&mut progress, |it| it.ending.is_none(), patience);
        progress.ending
    }

    /// Whether none of its processes is left.
    pub fn is_over(&self) -> bool {
        self.job.is_over()
    }

    /// The start and the end of what it has printed since the last call, without secrets.
    pub fn take_output(&self) -> String {
        self.job.progress.lock().unread.take()
    }

    /// Returns once all of its processes have gone.
    pub fn stop(&self) {
        self.job.stop();
    }
}
