//! One engine process, from its start until it has been reaped.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use ibeam_host::engine::{API_KEY_VARIABLE, EngineEvent, EngineInfo, LOCK_VARIABLE, lock_beside};
use ibeam_protocol::agent::Progress;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Spec;
use crate::Environment;
use crate::discovery::VENDORS;

/// How long the engine gets to exit once its input has closed.
const GRACE: Duration = Duration::from_secs(2);
const MAX_LOG_BYTES: u64 = 4 << 20;

#[derive(Clone, Default)]
pub struct Status {
    /// All of them so far, for callers that join late.
    pub notices: Vec<String>,
    pub progress: Option<Progress>,
    pub phase: Phase,
}

#[derive(Clone, Default)]
pub enum Phase {
    #[default]
    Starting,
    Ready(EngineInfo),
    /// It never became ready.
    Failed(String),
    /// It exited by itself after it was ready.
    Died {
        cause: String,
        at: Instant,
    },
    /// We stopped it.
    Stopped,
}

pub struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
    /// Keeps this machine's other users from calling the engine.
    pub key: String,
}

impl Process {
    pub fn spawn(program: &Path, spec: &Spec, environment: &Environment) -> io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        let key = hex::encode(key);
        let log = open_log(&environment.engine_log)
            .inspect_err(|error| tracing::warn!(%error, "the engine runs without its log"));

        let mut command = Command::new(program);
        command.args(["serve", "--supervised"]);
        if let Some(model) = &spec.model {
            command.args(["--model", model]);
        }
        if let Some(tokens) = spec.context_tokens {
            command.args(["--context-tokens", &tokens.to_string()]);
        }
        command.args(spec.is_for_tab.then_some("--tab"));
        command.envs(&environment.variables).env(API_KEY_VARIABLE, &key);
        // Where there can be no log there can be no lock either, and the engine still runs.
        if log.is_ok() {
            command.env(LOCK_VARIABLE, lock_beside(&environment.engine_log));
        }
        for vendor in VENDORS {
            command.env_remove(vendor.key_variable);
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.map_or_else(|_| Stdio::null(), Stdio::from))
            .kill_on_drop(true)
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { child, output, key })
    }

    /// Publishes what the engine says, until it exits, `stop` is cancelled or `idle` completes.
    /// Idleness counts only once it is ready, so that a long download is never cut short.
    pub async fn supervise(
        mut self,
        status: watch::Sender<Status>,
        stop: CancellationToken,
        idle: impl Future<Output = ()>,
    ) {
        let mut phases = status.subscribe();
        let ready_then_idle = async {
            drop(phases.wait_for(|status| matches!(status.phase, Phase::Ready(_))).await);
            idle.await;
        };
        let by_itself = tokio::select! {
            () = relay(&mut self.output, &status) => true,
            () = ready_then_idle => false,
            () = stop.cancelled() => false,
        };
        if !by_itself {
            status.send_modify(|status| status.phase = Phase::Stopped);
        }
        let cause = self.reap().await;
        tracing::info!(by_itself, cause, "the engine has gone");
        status.send_modify(|status| match status.phase {
            Phase::Starting => status.phase = Phase::Failed(format!("{cause} before it was ready")),
            Phase::Ready(_) => status.phase = Phase::Died { cause, at: Instant::now() },
            _ => {}
        });
    }

    /// Returns a clause that says how it ended.
    async fn reap(mut self) -> String {
        // Waiting closes the engine's input, which is its signal to exit.
        match timeout(GRACE, self.child.wait()).await {
            Ok(Ok(status)) => format!("it ended ({status})"),
            Ok(Err(_)) | Err(_) => {
                let _ = self.child.kill().await;
                "it had to be killed".to_owned()
            }
        }
    }
}

/// Returns when the engine closes its output.
async fn relay(output: &mut BufReader<ChildStdout>, status: &watch::Sender<Status>) {
    let mut lines = output.split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        // Native libraries print lines of their own.
        let Ok(event) = serde_json::from_slice(&line) else { continue };
        status.send_modify(|status| match event {
            EngineEvent::Notice { message } => status.notices.push(message),
            EngineEvent::Progress { label, done, total } => {
                status.progress = Some(Progress { label, done, total });
            }
            EngineEvent::Ready(info) => status.phase = Phase::Ready(info),
            EngineEvent::Failed { message } => status.phase = Phase::Failed(message),
        });
    }
}

/// Appends, so that a crash's last words survive the restart.
fn open_log(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let log = File::options().create(true).append(true).open(path)?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    Ok(log)
}
