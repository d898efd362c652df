//! Runs bubblewrap, alone or inside namespaces that an earlier one made.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, bail};

use super::Support;
use crate::environment::trusted_program;
use crate::process::piped;

/// Keeps a command from making namespaces of its own.
pub(super) const SEAL: &str = "--disable-userns";

#[derive(Default)]
pub(super) struct Arguments(Vec<OsString>);

impl Arguments {
    pub fn words<const N: usize>(&mut self, words: [&str; N]) {
        self.0.extend(words.map(Into::into));
    }

    pub fn option(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.0.push(name.into());
        self.0.extend(values.into_iter().map(|value| value.as_ref().to_owned()));
    }
}

pub(super) struct Programs {
    pub bubblewrap: PathBuf,
    nsenter: PathBuf,
    pub shell: PathBuf,
}

/// An idle process that keeps namespaces alive. It ends when its input closes, so with ibeam.
pub(super) struct Holder {
    bubblewrap: Child,
    pid: u32,
}

impl Programs {
    pub fn find(root: &Path) -> Result<Self, Support> {
        let missing = |reason: String, next_step| Support::Missing { reason, next_step };
        if !cfg!(target_os = "linux") {
            return Err(missing("only Linux has one".into(), "run ibeam in Linux to have one"));
        }
        let find = |name: &str, next_step| {
            trusted_program(name, root)
                .ok_or_else(|| missing(format!("{name} is not on PATH"), next_step))
        };
        Ok(Self {
            bubblewrap: find("bwrap", "install the package bubblewrap")?,
            nsenter: find("nsenter", "install the package util-linux")?,
            shell: trusted_program("bash", root).unwrap_or_else(|| "/bin/sh".into()),
        })
    }

    pub fn can_seal(&self) -> bool {
        let help = Command::new(&self.bubblewrap).arg("--help").env_clear().output();
        !help.is_ok_and(|help| {
            help.status.success() && !String::from_utf8_lossy(&help.stdout).contains(SEAL)
        })
    }

    pub fn probe(&self) -> Support {
        let attempt = |more: &[&str]| {
            let mut arguments = Arguments::default();
            arguments.words(["--unshare-net", "--dev-bind", "/", "/"]);
            arguments.0.extend(more.iter().map(Into::into));
            let base = self.hold(None, arguments)?;
            let mut arguments = Arguments::default();
            arguments.words(["--unshare-pid", "--bind", "/", "/", "--proc", "/proc"]);
            self.hold(Some(&base), arguments).map(drop)
        };
        if attempt(&["--overlay-src", "/usr/bin", "--tmp-overlay", "/tmp"]).is_ok() {
            return Support::Full;
        }
        attempt(&[]).map_or_else(
            |error| Support::Missing {
                reason: error.root_cause().to_string(),
                next_step: "let bubblewrap make user namespaces, as docs/shell.md describes",
            },
            |()| if self.can_seal() { Support::ReadOnlyCaches } else { Support::Unsealed },
        )
    }

    /// Bubblewrap with these arguments, on one holder's network and in another's file system. It
    /// inherits no variables.
    pub fn command(
        &self,
        network: Option<&Holder>,
        files: Option<&Holder>,
        arguments: Arguments,
    ) -> Command {
        let mut line = Vec::<OsString>::new();
        for (holder, namespace) in [(network, "--net"), (files, "--mount")] {
            if let Some(holder) = holder {
                line.push(self.nsenter.clone().into());
                let target = format!("--target={}", holder.pid);
                line.extend(
                    [&target, "--user", namespace, "--preserve-credentials"].map(Into::into),
                );
            }
        }
        line.push(self.bubblewrap.clone().into());
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).args(["--unshare-user", "--new-session", "--cap-drop", "ALL"]);
        // Its own group keeps the terminal's Ctrl-C from it.
        piped(command.args(arguments.0).env_clear().process_group(0));
        command
    }

    pub fn hold(&self, inside: Option<&Holder>, arguments: Arguments) -> anyhow::Result<Holder> {
        let mut command = self.command(None, inside, arguments);
        command.args(["--chdir", "/", "/bin/sh", "-c", "printf .%10d $$; read -r _"]);
        let bubblewrap = command.spawn().context("cannot start bubblewrap")?;
        let mut holder = Holder { bubblewrap, pid: 0 };
        await_ready(&mut holder.bubblewrap)?;
        let mut digits = [0; 10];
        holder.bubblewrap.stdout.take().context("no output")?.read_exact(&mut digits)?;
        holder.pid = std::str::from_utf8(&digits)?.trim().parse()?;
        Ok(holder)
    }
}

impl Holder {
    /// Its folder in `/proc`.
    pub fn about(&self) -> PathBuf {
        format!("/proc/{}", self.pid).into()
    }

    /// How ibeam reaches an absolute path in its file system.
    pub fn reach(&self, path: &Path) -> PathBuf {
        self.about().join("root").join(path.strip_prefix("/").unwrap_or(path))
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        // Killed, so as not to wait while the kernel takes the mounts down.
        let _ = self.bubblewrap.kill();
        let _ = self.bubblewrap.wait();
    }
}

/// Waits for the first byte of output, which says that bubblewrap has done its part.
pub(super) fn await_ready(child: &mut Child) -> anyhow::Result<()> {
    if child.stdout.as_mut().is_some_and(|output| output.read_exact(&mut [0]).is_ok()) {
        return Ok(());
    }
    let mut complaint = Vec::new();
    child.stderr.take().map(|mut errors| errors.read_to_end(&mut complaint));
    bail!("{}", String::from_utf8_lossy(&complaint).trim())
}
