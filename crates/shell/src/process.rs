//! A command's tree of processes, under a small shell script that answers for all of them.
//!
//! The tree's output comes on standard output. On standard error the script reports, in one line,
//! the command's exit status, followed by ` more` if it has left processes behind.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::environment::{Variables, trusted_program};

/// Runs as process 1 of its namespace, so its end is everyone's. Its inner shell prints a dot once
/// it is ready, and takes the command from standard input.
pub(crate) const SANDBOXED_SCRIPT: &str = r#"exec 3>&2 2>/dev/null
(exec "$0" -c 'printf .; eval "$(cat)" </dev/null' "${0##*/}" 2>&1 3>&-)
status=$?
kill -0 -1 && sleep 0.05
kill -0 -1 || { echo $status >&3; exit; }
echo $status more >&3
while kill -0 -1; do sleep 0.25; done"#;

/// Leaves a guard behind, which ends the process group, and whatever left it but still has the
/// variable, as soon as standard input closes. That happens however ibeam ends.
const UNSANDBOXED_SCRIPT: &str = r#"exec 3>&2 2>/dev/null 4<&0
mark=$2
marked() { grep -lzx "IBEAM_COMMAND=$mark" /proc/[0-9]*/environ | cut -d/ -f3; }
any_left() {
  [ -d /proc/self ] && { [ -n "$(marked)" ]; return; }
  for pid in $(pgrep -g $$); do [ $pid = $$ ] || [ $pid = $! ] || return 0; done
  return 1
}
{
  trap '' TERM
  read -r _ <&4
  for _ in 1 2 3 4 5; do kill -KILL $(marked) || break; done
  kill -KILL 0
} >/dev/null &
trap : TERM
(IBEAM_COMMAND=$mark exec "$0" -c "$1" "${0##*/}" </dev/null 2>&1 3>&- 4<&-)
status=$?
any_left && sleep 0.05 && any_left || { echo $status >&3; exit; }
echo $status more >&3
while any_left; do sleep 1; done
kill -KILL 0"#;

/// Dropping it ends the whole tree.
pub(crate) struct Process {
    pub child: Child,
    pub is_sandboxed: bool,
}

impl Process {
    pub fn unsandboxed(command: &str, root: &Path, variables: &Variables) -> anyhow::Result<Self> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let mark = format!("{}-{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let shell = trusted_program("bash", root).unwrap_or_else(|| "/bin/sh".into());
        let mut script = Command::new("/bin/sh");
        script.args(["-c", UNSANDBOXED_SCRIPT]).arg(shell).args([command, &mark]);
        script.current_dir(root).env_clear().envs(variables);
        leave_terminal(&mut script);
        let child = piped(&mut script).spawn().context("cannot start /bin/sh")?;
        Ok(Self { child, is_sandboxed: false })
    }

    /// Gives a waiting sandbox its command.
    pub fn begin(&mut self, command: &str) -> anyhow::Result<()> {
        let mut input = self.child.stdin.take().context("the sandbox has been used")?;
        input.write_all(command.as_bytes()).context("the sandbox ended early; try again")
    }

    /// Lets programs such as git remove their lock files.
    pub fn ask_to_end(&self) {
        if let Some(script) = self.script() {
            let _ = kill_process_group(script, Signal::TERM);
        }
    }

    /// Standard error closes once all have gone.
    pub fn kill(&mut self) {
        if self.is_sandboxed {
            match self.script() {
                Some(script) => _ = kill_process(script, Signal::KILL),
                None => _ = self.child.kill(),
            }
        }
        self.child.stdin = None;
    }

    /// The sandbox's own `/proc`, which lists this tree and nothing else.
    pub fn processes(&self) -> Option<PathBuf> {
        let script = self.script().filter(|_| self.is_sandboxed)?;
        Some(format!("/proc/{}/root/proc", script.as_raw_nonzero()).into())
    }

    fn script(&self) -> Option<Pid> {
        if !self.is_sandboxed {
            return Some(Pid::from_child(&self.child));
        }
        let children = format!("/proc/{0}/task/{0}/children", self.child.id());
        Pid::from_raw(std::fs::read_to_string(children).ok()?.trim().parse().ok()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn piped(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
}

/// Without a terminal, programs such as `ssh` and `sudo` fail instead of waiting for a password.
#[allow(unsafe_code)]
fn leave_terminal(command: &mut Command) {
    // SAFETY: it makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}
