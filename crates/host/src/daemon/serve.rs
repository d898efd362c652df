//! The background process's own side.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};

use super::{Daemon, READY, Running};
use crate::activity::Activity;
use crate::files::write_error;

const ORPHAN_CHECK: Duration = Duration::from_secs(5);

/// Completes when the service should take no more callers and finish with those it has.
pub type Retirement = BoxFuture<'static, ()>;

impl Daemon {
    /// Runs `service` until the process is stopped, retired or has been idle for `idle_limit`.
    pub async fn serve<F: Future<Output = anyhow::Result<()>>>(
        &self,
        activity: Activity,
        idle_limit: Duration,
        service: impl FnOnce(UnixListener, Retirement) -> F,
    ) -> anyhow::Result<()> {
        // Leave the terminal, so that neither Ctrl-C nor closing it reaches this process.
        let _ = rustix::process::setsid();
        let mut stop = signal(SignalKind::terminate())?;
        let mut retire = signal(SignalKind::hangup())?;

        // Not under the home, whose path may be longer than a socket's can be.
        let private = tempfile::Builder::new()
            .prefix("ibeam-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(|error| write_error(&std::env::temp_dir(), &error))?;
        let process = Running {
            name: self.name.clone(),
            pid: std::process::id(),
            fingerprint: self.fingerprint.clone(),
            socket: private.path().join("socket"),
        };
        let listener = UnixListener::bind(&process.socket)
            .context("cannot create a socket; set TMPDIR to a writable folder with a short path")?;
        let record = process.path(&self.folder);
        let lock = process.register(&self.folder).map_err(|error| write_error(&record, &error))?;
        // Only the process's end may release it, or `stop` would return while it still runs.
        std::mem::forget(lock);
        tell_starter(READY);

        let retirement = async move {
            // With its home or socket deleted, nobody could reach or stop it.
            let mut orphaned = pin!(async {
                while record.exists() && process.socket.exists() {
                    tokio::time::sleep(ORPHAN_CHECK).await;
                }
            });
            tokio::select! {
                _ = retire.recv() => {}
                () = activity.idle_for(idle_limit) => {}
                () = &mut orphaned => {}
            }
            process.remove_socket();
        };
        tokio::select! {
            result = service(listener, retirement.boxed()) => result,
            _ = stop.recv() => Ok(()),
        }
    }
}

/// Passes the reason for a failed start to the command that is waiting for it.
pub fn report_failure(error: &anyhow::Error) {
    tell_starter(&format!("{error:#}\n"));
}

/// Logs only where a panic happened, because its message can quote the text at hand.
pub fn keep_panics_free_of_content() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let _ = writeln!(std::io::stderr(), "panicked at {place}; please report this bug");
    }));
}

fn tell_starter(message: &str) {
    // The starter may have been interrupted, or long gone.
    let _ = std::io::stdout().write_all(message.as_bytes());
}
