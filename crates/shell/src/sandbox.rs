//! The sandbox, in three layers of bubblewrap, so that each is built only as often as it changes.
//!
//! | Layer | Holds | Lasts |
//! |---|---|---|
//! | Base | The file system, `/tmp`, the home folder, caches and loopback | The session |
//! | View | Hidden files covered, guarded ones read-only | Until those change |
//! | Command | Its own processes, `/proc` and `/dev` | One command, and is started ahead of it |
//!
//! `nsenter` starts each layer inside the one before. Nothing of them is on disk.

mod bubblewrap;
mod git_settings;
mod layout;
mod machine;
mod places;
mod view;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Context;
use ibeam_workspace::Workspace;

use self::bubblewrap::{Arguments, Holder, Programs, SEAL, await_ready};
pub(crate) use self::git_settings::render as render_git_settings;
use self::layout::Layout;
pub use self::machine::Machine;
pub(crate) use self::machine::moves_home;
use self::view::View;
use crate::Outfit;
use crate::environment::Variables;
use crate::guard::Plan;
use crate::process::{Process, SANDBOXED_SCRIPT};

/// How long the layers get to go, once they have been told to.
const CLOSING: Duration = Duration::from_secs(5);
/// The state of such a socket, as `/proc/net/tcp` has it.
const LISTENING: &str = "0A";

/// What this system can do.
#[derive(Debug, PartialEq)]
pub enum Support {
    Full,
    /// Bubblewrap can't lay a private layer over a cache.
    ReadOnlyCaches,
    /// Nor keep a command from making namespaces, in which it could rename what is mounted here.
    Unsealed,
    Missing {
        reason: String,
        next_step: &'static str,
    },
}

/// Tries each thing that the sandbox needs of the system, but nothing that a workspace can affect.
pub fn support(root: &Path) -> Support {
    Programs::find(root).map_or_else(|missing| missing, |programs| programs.probe())
}

type Launch = (Command, mpsc::Sender<std::io::Result<Process>>);

pub(crate) struct Sandbox {
    programs: Programs,
    root: PathBuf,
    variables: Variables,
    /// See [`Support::Unsealed`].
    pub is_sealed: bool,
    /// Bubblewrap dies with the thread that started it, so one lasting thread starts them all.
    launcher: mpsc::Sender<Launch>,
    /// Waits for the next command, in the present view and without the network.
    spare: Option<Spare>,
    view: View,
    base: Holder,
}

enum Spare {
    Starting(mpsc::Receiver<std::io::Result<Process>>),
    Ready(Process),
}

impl Sandbox {
    /// `private` is what ibeam keeps to itself.
    pub fn open(
        workspace: &Workspace,
        private: &[PathBuf],
        mut variables: Variables,
        plan: Plan,
        outfit: Option<&Outfit>,
    ) -> anyhow::Result<Self> {
        let root = workspace.root().to_owned();
        let programs = Programs::find(&root).ok().context("bubblewrap is missing")?;
        let layout = Layout::new(&root, &plan.writable, private, &programs, outfit)?;
        let hold = |overlays| programs.hold(None, layout.arguments(overlays));
        let base = hold(true).or_else(|_| hold(false))?;
        layout.furnish(&base, &workspace.policy())?;
        variables.extend(layout.variables());
        variables.extend(View::variables());
        let view = View::new(&programs, &base, plan, &layout.user_git)?;

        let (launcher, launches) = mpsc::channel::<Launch>();
        std::thread::Builder::new().name("sandbox".into()).spawn(move || {
            for (mut command, started) in launches {
                let _ = started
                    .send(command.spawn().map(|child| Process { child, is_sandboxed: true }));
            }
        })?;
        let is_sealed = programs.can_seal();
        let mut this =
            Self { programs, root, variables, is_sealed, launcher, spare: None, view, base };
        this.spare = Some(Spare::Ready(this.launch(false).ready()?));
        Ok(this)
    }

    pub fn start(&mut self, plan: Plan, command: &str, network: bool) -> anyhow::Result<Process> {
        if plan != self.view.plan {
            self.spare = None;
            self.view.replace(&self.programs, &self.base, plan)?;
        }
        let spare = self.spare.take_if(|_| !network);
        let mut process = spare.unwrap_or_else(|| self.launch(network)).ready()?;
        self.view.take_opened();
        process.begin(command)?;
        if self.spare.is_none() {
            self.spare = Some(self.launch(false));
        }
        Ok(process)
    }

    /// The hidden files and folders that were opened since the last command began.
    pub fn take_opened(&mut self) -> Vec<PathBuf> {
        self.view.take_opened()
    }

    /// The TCP ports that are listened to on the shared loopback.
    pub fn ports(&self) -> BTreeSet<u16> {
        let tables = ["net/tcp", "net/tcp6"].map(|name| self.base.about().join(name));
        let tables: String = tables.iter().flat_map(std::fs::read_to_string).collect();
        let ports = tables.lines().filter_map(|row| {
            let mut fields = row.split_whitespace();
            let (address, state) = (fields.nth(1)?, fields.nth(1)?);
            u16::from_str_radix(address.rsplit_once(':')?.1, 16).ok().filter(|_| state == LISTENING)
        });
        ports.collect()
    }

    /// Unlike dropping it, this waits until its idle processes have gone.
    pub fn close(mut self) {
        drop(self.spare.take().map(Spare::ready));
        let roots = [&self.base, &self.view.holder].map(|holder| holder.about().join("root"));
        drop(self);
        let began = Instant::now();
        while roots.iter().any(|root| root.exists()) && began.elapsed() < CLOSING {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn launch(&self, network: bool) -> Spare {
        let mut arguments = Arguments::default();
        arguments.words(["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1"]);
        arguments.words([
            "--die-with-parent",
            "--bind",
            "/",
            "/",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]);
        // Root could otherwise change the kernel's settings, even without its capabilities.
        arguments.words(["--ro-bind", "/proc/sys", "/proc/sys"]);
        arguments.option("--chdir", [&self.root]);
        if self.is_sealed {
            arguments.words([SEAL]);
        }
        // Anyone can read arguments, so only what could make bubblewrap itself load code goes there.
        let (for_loader, others) = self.variables.iter().partition::<Vec<_>, _>(|(name, _)| {
            ["LD_", "GCONV_PATH"].iter().any(|start| name.to_string_lossy().starts_with(start))
        });
        for (name, value) in for_loader {
            arguments.option("--setenv", [name, value]);
        }
        let loopback = (!network).then_some(&self.base);
        let mut command = self.programs.command(loopback, Some(&self.view.holder), arguments);
        command.envs(others).args(["/bin/sh", "-c", SANDBOXED_SCRIPT]).arg(&self.programs.shell);
        let (started, spare) = mpsc::channel();
        let _ = self.launcher.send((command, started));
        Spare::Starting(spare)
    }
}

impl Spare {
    fn ready(self) -> anyhow::Result<Process> {
        match self {
            Self::Ready(process) => Ok(process),
            Self::Starting(started) => {
                let mut process = started.recv()?.context("cannot start nsenter")?;
                await_ready(&mut process.child)?;
                Ok(process)
            }
        }
    }
}
