//! Background processes that start on demand and serve their owner over a Unix socket.
//!
//! Each one keeps a locked record file for as long as it lives, so a crash leaves nothing that
//! looks alive, and no signal ever goes to a process id that has been reused. Starting is done
//! under a lock, so two commands at once get one process. `SIGTERM` ends a process at once, and
//! `SIGHUP` retires it: it takes no new callers, and exits when the present ones are done.

mod fingerprint;
mod registry;
mod serve;

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

pub use self::fingerprint::fingerprint;
pub use self::registry::{Running, running};
pub use self::serve::{Retirement, keep_panics_free_of_content, report_failure};
use crate::files::{create_private_folder, write_error};
use crate::home::{HOME_VARIABLE, Home};

const READY: &str = "ready\n";
const START_LIMIT: Duration = Duration::from_secs(60);
const STOP_LIMIT: Duration = Duration::from_secs(5);
const LOG_LIMIT_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Daemon {
    /// Holds the records, start locks and logs.
    pub folder: PathBuf,
    pub name: String,
    /// Covers all that the process depends on. One with another fingerprint is out of date.
    pub fingerprint: String,
}

impl Daemon {
    /// Connects if the process is running.
    pub async fn try_connect(&self) -> Option<UnixStream> {
        for process in running(&self.folder) {
            if process.name == self.name
                && process.fingerprint == self.fingerprint
                && let Ok(stream) = UnixStream::connect(&process.socket).await
            {
                return Some(stream);
            }
        }
        None
    }

    /// Connects, first running this program with `arguments` if need be.
    pub async fn connect(&self, home: &Home, arguments: &[OsString]) -> anyhow::Result<UnixStream> {
        self.connect_withholding(home, arguments, &[]).await
    }

    /// The same, but a new process does not inherit these variables.
    pub async fn connect_withholding(
        &self,
        home: &Home,
        arguments: &[OsString],
        variables: &[&String],
    ) -> anyhow::Result<UnixStream> {
        if let Some(stream) = self.try_connect().await {
            return Ok(stream);
        }
        let _starting = self.lock_start().await?;
        if let Some(stream) = self.try_connect().await {
            return Ok(stream);
        }
        self.start(home, arguments, variables).await?;
        self.try_connect().await.with_context(|| self.died())
    }

    /// Retires the processes of this name that are out of date.
    pub fn retire_outdated(&self) {
        for process in running(&self.folder) {
            if process.name == self.name && process.fingerprint != self.fingerprint {
                process.signal(Signal::HUP);
            }
        }
    }

    async fn lock_start(&self) -> anyhow::Result<File> {
        let path = self.folder.join(format!("{}.lock", self.name));
        let file = create_private_folder(&self.folder)
            .and_then(|()| File::create(&path))
            .map_err(|error| write_error(&path, &error))?;
        Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??)
    }

    async fn start(
        &self,
        home: &Home,
        arguments: &[OsString],
        withheld: &[&String],
    ) -> anyhow::Result<()> {
        let log = open_log(&self.log()).map_err(|error| write_error(&self.log(), &error))?;
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        for variable in withheld {
            command.env_remove(variable);
        }
        let mut child = command
            .args(arguments)
            .args(["--fingerprint", &self.fingerprint])
            .env(HOME_VARIABLE, home.as_variable())
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .context("cannot start ibeam in the background")?;
        let mut output = child.stdout.take().context("the new process has no output")?;
        let mut said = Vec::new();
        let listen = async {
            while said != READY.as_bytes() && output.read_buf(&mut said).await? > 0 {}
            std::io::Result::Ok(())
        };
        if tokio::time::timeout(START_LIMIT, listen).await.is_err() {
            child.kill().await?;
            bail!("a background process took too long to start; see {}", self.log().display());
        }
        match String::from_utf8_lossy(&said).as_ref() {
            READY => Ok(()),
            "" => bail!(self.died()),
            failure => bail!(failure.trim_end().to_owned()),
        }
    }

    fn log(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.name))
    }

    fn died(&self) -> String {
        format!("a background process exited as it started; see {}", self.log().display())
    }
}

fn open_log(path: &Path) -> std::io::Result<File> {
    let log = OpenOptions::new().create(true).append(true).open(path)?;
    if log.metadata()?.len() > LOG_LIMIT_BYTES {
        log.set_len(0)?;
    }
    Ok(log)
}

/// Ends every process recorded in `folder`, and returns how many there were.
pub async fn stop_all(folder: &Path) -> usize {
    stop_those(folder, |_| true).await
}

impl Daemon {
    /// Ends the processes of this name, and removes their lock and log.
    pub async fn discard(&self) {
        stop_those(&self.folder, |process| process.name == self.name).await;
        let _ = std::fs::remove_file(self.log().with_extension("lock"));
        let _ = std::fs::remove_file(self.log());
    }
}

async fn stop_those(folder: &Path, is_meant: impl Fn(&Running) -> bool) -> usize {
    let meant = || Vec::from_iter(running(folder).into_iter().filter(&is_meant));
    let count = meant().len();
    for signal in [Signal::TERM, Signal::KILL] {
        meant().iter().for_each(|process| process.signal(signal));
        let gone = async {
            while !meant().is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = tokio::time::timeout(STOP_LIMIT, gone).await;
    }
    count
}
