//! The worker that `ibeam bg` starts when no cluster is named.

use std::env::current_exe;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context;
use ibeam_client::{ServerAddress, root_key, workers_folder};
use ibeam_host::activity::Activity;
use ibeam_host::daemon::{Daemon, fingerprint};
use ibeam_host::files::{write_error, write_private};
use ibeam_host::home::Home;
use ibeam_runs::Credentials;
use ibeam_shell::has_secret_name;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// The hidden subcommand that runs it.
pub const COMMAND: &str = "local-worker";

const IDLE_LIMIT: Duration = Duration::from_mins(15);
const RESTART_PAUSE: Duration = Duration::from_secs(2);

/// Starts it, or replaces an outdated one, if need be. `one_runs` are credentials that other runs'
/// commands must not inherit, from this worker or a later one.
pub async fn start(home: &Home, server: &ServerAddress, one_runs: &[String]) -> anyhow::Result<()> {
    let one_runs = with_earlier_names(home, one_runs)?;
    let (settings, key_id) = (home.settings()?.background, root_key(home)?.id());
    let credentials = settings.credentials.iter().map(String::as_str);
    let facts = [server.fingerprint(), &format!("{settings:?}")];
    let daemon = daemon(home, &key_id.to_string(), fingerprint(credentials, &facts)?);
    // No command inherits one with a secret's name, and the server may need it.
    let is_exposed =
        |name: &&String| !has_secret_name(name) && !settings.credentials.contains(name);
    let withheld: Vec<_> = one_runs.iter().filter(is_exposed).collect();
    daemon.connect_withholding(home, &[COMMAND.into()], &withheld).await?;
    daemon.retire_outdated();
    Ok(())
}

/// Each is remembered as an empty file.
fn with_earlier_names(home: &Home, names: &[String]) -> anyhow::Result<Vec<String>> {
    let folder = home.client().join("credential-names");
    for path in names.iter().map(|name| folder.join(name)) {
        write_private(&path, b"").map_err(|error| write_error(&path, &error))?;
    }
    let files = folder.read_dir().into_iter().flatten().flatten();
    Ok(files.filter_map(|file| file.file_name().into_string().ok()).collect())
}

/// Keeps `ibeam worker --supervised` running, until that ends of its own accord.
pub async fn supervise(home: &Home, fingerprint: String) -> anyhow::Result<()> {
    // Ahead of the word that it has started, so that the command which waits can say what is wrong.
    crate::check_sandbox(home)?;
    Credentials::from_env(&home.settings()?.background.credentials)?;
    let (daemon, program) =
        (daemon(home, &root_key(home)?.id().to_string(), fingerprint), current_exe()?);
    // It is for the worker to say when it is idle.
    let activity = Activity::default();
    let _busy = activity.begin();
    let service = daemon.serve(activity, IDLE_LIMIT, async |listener, mut retirement| {
        // A command connects only to learn that it is here.
        tokio::spawn(async move { while listener.accept().await.is_ok() {} });
        loop {
            let mut command = Command::new(&program);
            command.args(["worker", "--supervised"]).stdin(Stdio::piped()).stdout(Stdio::null());
            let mut worker = command.kill_on_drop(true).spawn()?;
            let mut input = worker.stdin.take().context("the worker has no input")?;
            tokio::select! {
                status = worker.wait() => match status? {
                    status if status.success() => return Ok(()),
                    status => tracing::warn!("the worker has died ({status}), and is started again"),
                },
                () = &mut retirement => {
                    input.write_all(b"\n").await?;
                    return Ok(worker.wait().await.map(drop)?);
                }
            }
            tokio::time::sleep(RESTART_PAUSE).await;
        }
    });
    service.await
}

/// A worker that stops when it is idle, when its input closes, or between jobs after a byte of input.
pub async fn serve(home: &Home, server: ServerAddress) -> anyhow::Result<()> {
    let jobs = Activity::default();
    let stop = async {
        let (mut input, mut byte) = (tokio::io::stdin(), [0]);
        for spell in [IDLE_LIMIT, Duration::ZERO] {
            tokio::select! {
                () = jobs.idle_for(spell) => return,
                read = input.read(&mut byte) => if !matches!(read, Ok(1)) { return },
            }
        }
    };
    crate::serve(home, server, jobs.clone(), stop).await
}

fn daemon(home: &Home, key_id: &str, fingerprint: String) -> Daemon {
    Daemon { folder: workers_folder(home), name: format!("worker-{key_id}"), fingerprint }
}
