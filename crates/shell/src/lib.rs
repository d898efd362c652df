//! Runs the agent's commands in a sandbox. Internal to ibeam.
//!
//! Invariants: a model's command runs only once it is approved and inside a checkpoint; output
//! passes through the workspace's policy; and none of its processes outlives ibeam.

mod calls;
mod environment;
mod guard;
mod hints;
mod job;
mod limits;
mod outfit;
mod output;
mod process;
mod sandbox;
mod schemas;
mod stage;
mod task;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use anyhow::{bail, ensure};
use ibeam_host::home::Home;
use ibeam_protocol::chat::ToolSchema;
use ibeam_protocol::tools::{INTERRUPTED, Tool};
use ibeam_tools::{Run, Work};
use ibeam_workspace::Workspace;
use parking_lot::{Mutex, MutexGuard};

pub use self::environment::has_secret_name;
use self::guard::Suspect;
pub use self::job::Ending;
use self::job::Job;
pub use self::limits::{Limit, Limits};
pub use self::outfit::{Outfit, Source};
pub use self::sandbox::{Machine, Support, support};
pub use self::schemas::offered as tools;
use self::stage::{Place, Stage};
pub use self::task::Task;

/// How often a call that waits looks whether its run has ended.
const TICK: Duration = Duration::from_millis(5);

/// Lasts as long as the command that the user started. Dropping it ends whatever still runs.
pub struct Shell(Arc<Shared>);

struct Shared {
    workspace: Workspace,
    home: Home,
    state: PathBuf,
    preparation: OnceLock<std::thread::JoinHandle<()>>,
    stage: OnceLock<Mutex<Stage>>,
    jobs: Mutex<Jobs>,
    /// That there is no sandbox: the user, and the model.
    warned: Once,
    explained: Once,
    /// Only an outfitted shell stays so.
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Jobs {
    /// All that may have a process.
    live: Vec<Arc<Job>>,
    /// Those that the model has an id for.
    listed: BTreeMap<u32, (Arc<Job>, Place)>,
    /// Killed for a limit since the model last had a result.
    casualties: Vec<(Arc<Job>, Limit)>,
}

impl Shell {
    /// Starts nothing. `state` is the workspace's private folder.
    pub fn new(workspace: &Workspace, home: &Home, state: &Path) -> Self {
        Self(Arc::new(Shared {
            workspace: workspace.clone(),
            home: home.clone(),
            state: state.to_owned(),
            preparation: OnceLock::new(),
            stage: OnceLock::new(),
            jobs: Mutex::default(),
            warned: Once::new(),
            explained: Once::new(),
            is_closed: AtomicBool::new(false),
        }))
    }

    /// Called as each run that may change things begins. The same bytes every time.
    pub fn tools(&self) -> Vec<ToolSchema> {
        self.prepare();
        schemas::offered()
    }

    /// Has the sandbox made while the model thinks.
    fn prepare(&self) {
        let shared = self.0.clone();
        self.0.preparation.get_or_init(|| {
            std::thread::spawn(move || {
                let Shared { workspace, home, state, stage, .. } = &*shared;
                stage.get_or_init(|| Mutex::new(Stage::new(workspace, home, state)));
            })
        });
    }

    /// For `shell`, `shell_output` and `shell_stop`. Blocks.
    pub fn run(&self, run: &Run<'_>, tool: &Tool) -> anyhow::Result<String> {
        ensure!(
            !run.access().read_only,
            "this task can only read, so nothing was run; answer in words"
        );
        self.prepare();
        match tool {
            Tool::Shell(call) => self.0.shell(run, call),
            Tool::ShellOutput(call) => self.0.revisit(run, call.id, Some(call.wait_s)),
            Tool::ShellStop(call) => self.0.revisit(run, call.id, None),
            _ => bail!("that tool is not available here"),
        }
    }

    /// Runs any other tool, once the guard is rid of what commands that were left running did to it.
    pub fn around(&self, run: &Run<'_>, tool: &Tool, work: Work<'_>) -> anyhow::Result<String> {
        let Some(stage) = self.0.stage.get().filter(|stage| stage.lock().has_suspects()) else {
            return work();
        };
        let undone = stage.lock().check(Suspect::Either);
        undone.iter().for_each(|sentence| run.surroundings.notice(sentence));
        // This call's policy may have read those files already.
        ensure!(undone.is_empty(), "{} This call had no effect; make it again", undone.join(" "));
        let result = work();
        let written = tool.written_path().and_then(|path| run.policy.locate(path).ok());
        if result.is_ok() && written.is_some_and(|it| it.guard() != ibeam_workspace::Guard::None) {
            stage.lock().accept();
        }
        result
    }

    /// The id and command of each that was left running.
    pub fn running(&self) -> Vec<(u32, String)> {
        self.0.running()
    }

    /// Ends whatever still runs, and waits until it has gone.
    pub fn close(&self) {
        self.close_telling(tell_terminal);
    }

    /// The same. `tell` is given a sentence for each change to the guard that had to be undone.
    pub fn close_telling(&self, tell: impl Fn(&str)) {
        let Some(mut stage) = self.0.stage.get().map(Mutex::lock) else { return };
        let jobs = std::mem::take(&mut self.0.jobs.lock().live);
        jobs.iter().for_each(|job| job.release());
        jobs.iter().for_each(|job| job.stop());
        if stage.has_suspects() {
            stage.check(Suspect::Either).iter().for_each(|sentence| tell(sentence));
        }
        if stage.outfit.is_some() {
            self.0.is_closed.store(true, Ordering::Relaxed);
            stage.dismantle();
        }
    }
}

/// Undoes what the commands of sessions that were killed did to the guard, and says so.
pub fn settle(workspace: &Workspace, state: &Path) {
    guard::settle(workspace, state).iter().for_each(|sentence| tell_terminal(sentence));
}

fn tell_terminal(sentence: &str) {
    eprintln!("ibeam: {}", sentence.escape_debug());
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    /// Waits until it has been prepared.
    fn stage(&self, is_cancelled: &dyn Fn() -> bool) -> anyhow::Result<MutexGuard<'_, Stage>> {
        loop {
            let has_ended = self.preparation.get().is_some_and(|thread| thread.is_finished());
            let stage = self.stage.get().map(Mutex::lock);
            ensure!(!is_cancelled(), INTERRUPTED);
            match stage {
                Some(stage) => return Ok(stage),
                None if has_ended => bail!("the shell could not be prepared; tell the user"),
                None => std::thread::sleep(TICK / 10),
            }
        }
    }

    fn running(&self) -> Vec<(u32, String)> {
        let jobs = self.jobs.lock();
        let running = jobs.listed.iter().filter(|(_, (job, _))| !job.is_over());
        running.map(|(id, (job, _))| (*id, job.command.clone())).collect()
    }
}

impl Jobs {
    fn add(&mut self, job: &Arc<Job>) {
        self.live.retain(|job| !job.is_over());
        self.live.push(job.clone());
    }

    fn list(&mut self, job: &Arc<Job>, place: Place) -> u32 {
        let known = self.listed.iter().find(|(_, (listed, _))| Arc::ptr_eq(listed, job));
        let id = known.map_or(self.listed.len() as u32 + 1, |(id, _)| *id);
        self.listed.insert(id, (job.clone(), place));
        id
    }

    /// A sentence for each that was left running, but for the one that is being reported on.
    fn take_casualties(&mut self, reported: &Arc<Job>) -> Vec<String> {
        let casualties = std::mem::take(&mut self.casualties).into_iter();
        let sentences = casualties.filter(|(job, _)| !Arc::ptr_eq(job, reported));
        let sentences = sentences.filter_map(|(job, limit)| {
            let (id, _) = self.listed.iter().find(|(_, (listed, _))| Arc::ptr_eq(listed, &job))?;
            Some(format!(
                "Command {id} was killed, as this run's commands together passed {limit}."
            ))
        });
        sentences.collect()
    }
}
