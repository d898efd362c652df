//! `temporal server start-dev`, and the folder that it keeps its state in.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use ibeam_host::files::{create_private_folder, write_error, write_private};
use ibeam_host::settings::Background;
use temporalio_client::RetryOptions;
use tokio::process::{Child, Command};

use crate::Place;

const DATABASE: &str = "temporal.db";
const PORT: &str = "port.v1";
/// There while the database is being made. Temporal can't finish one that it left half made.
const UNFINISHED: &str = "unfinished";
const LOG: &str = "temporal.log";

/// Below those that the kernel hands out, so that nothing takes it by chance between two starts.
const PORTS: Range<u16> = 20_000..30_000;
const START_LIMIT: Duration = Duration::from_mins(2);
const CLAIM_LIMIT: Duration = Duration::from_secs(5);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
const DYNAMIC_CONFIG: [&str; 3] = [
    "frontend.enableServerVersionCheck=false",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
];

pub(super) struct Temporal {
    program: PathBuf,
    folder: PathBuf,
    /// Temporal shares it, so the database stays locked until both of us have gone.
    lock: File,
    child: Option<Child>,
}

impl Temporal {
    /// Waits a little for an earlier one that is on its way out.
    pub(super) async fn claim(program: PathBuf, folder: PathBuf) -> anyhow::Result<Self> {
        let path = folder.join("lock");
        let lock = create_private_folder(&folder)
            .and_then(|()| File::create(&path))
            .map_err(|error| write_error(&path, &error))?;
        let began = Instant::now();
        while lock.try_lock().is_err() {
            ensure!(
                began.elapsed() < CLAIM_LIMIT,
                "another process is using {}; try again, or run `ibeam stop`",
                folder.display()
            );
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
        Ok(Self { program, folder, lock, child: None })
    }

    /// Returns its address once it answers.
    pub(super) async fn start(&mut self) -> anyhow::Result<String> {
        self.kill().await;
        self.clear_unfinished_database()?;
        let port = self.port()?;
        let child = self.command(port)?.spawn();
        let child = child.with_context(|| format!("cannot run {}", self.program.display()))?;
        let (child, address) = (self.child.insert(child), format!("127.0.0.1:{port}"));
        let log = self.folder.join(LOG);
        tokio::select! {
            () = answering(&address) => {}
            _ = tokio::time::sleep(START_LIMIT) => bail!("it took too long; see {}", log.display()),
            status = child.wait() => {
                let said = fs::read_to_string(&log).unwrap_or_default();
                let last = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
                bail!("it ended with {} and said {last:?}; see {}", status?, log.display());
            }
        }
        let unfinished = self.folder.join(UNFINISHED);
        if unfinished.exists() {
            fs::remove_file(&unfinished).map_err(|error| write_error(&unfinished, &error))?;
        }
        Ok(address)
    }

    pub(super) async fn ended(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.wait().await;
        }
    }

    /// Its database is made to survive this, and a polite stop waits for workers' polls.
    pub(super) async fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().await;
        }
    }

    fn clear_unfinished_database(&self) -> anyhow::Result<()> {
        let unfinished = self.folder.join(UNFINISHED);
        if unfinished.exists() || !self.folder.join(DATABASE).exists() {
            write_private(&unfinished, &[]).map_err(|error| write_error(&unfinished, &error))?;
            for suffix in ["", "-journal", "-wal", "-shm"] {
                let _ = fs::remove_file(self.folder.join(format!("{DATABASE}{suffix}")));
            }
        }
        Ok(())
    }

    /// The last one if it is free, so that workers find Temporal where they left it.
    fn port(&self) -> anyhow::Result<u16> {
        let path = self.folder.join(PORT);
        let last = fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok());
        let others = std::iter::repeat_with(|| fastrand::u16(PORTS)).take(100);
        let is_free =
            |port: &u16| *port != 0 && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
        let port = last.into_iter().chain(others).find(is_free);
        let port = port.context("no port on 127.0.0.1 can be listened on")?;
        if last != Some(port) {
            write_private(&path, port.to_string().as_bytes())
                .map_err(|error| write_error(&path, &error))?;
        }
        Ok(port)
    }

    fn command(&self, port: u16) -> anyhow::Result<Command> {
        let log = self.folder.join(LOG);
        let log = File::create(&log).map_err(|error| write_error(&log, &error))?;
        let mut command = Command::new(&self.program);
        command
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"])
            .args(["--port", &port.to_string()])
            // Relative, because it becomes part of a URL, where some characters of a path can't be.
            .args(["--db-filename", DATABASE])
            // Its log would grow without end. What stops it is still printed.
            .args(["--log-level", "never"])
            .args(DYNAMIC_CONFIG.iter().flat_map(|value| ["--dynamic-config-value", value]))
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1")
            .current_dir(&self.folder)
            .stdin(self.lock.try_clone()?)
            .stdout(Stdio::null())
            .stderr(log)
            .kill_on_drop(true);
        #[cfg(target_os = "linux")]
        die_with_us(&mut command);
        Ok(command)
    }
}

async fn answering(address: &str) {
    let settings = Background::default();
    let (address, namespace) = (address.to_owned(), settings.namespace.clone());
    let place = Place { address, namespace, task_queue: String::new() };
    while place.connect(&settings, RetryOptions::no_retries()).await.is_err() {
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_us(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let us = getpid();
    let tie = move || -> std::io::Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // We may have died before that took effect.
        if getppid() == Some(us) { Ok(()) } else { Err(std::io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(tie) };
}
