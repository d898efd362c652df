//! ibeam's own Temporal, for a home that names no cluster.
//!
//! A background process supervises it, and tells whoever connects to its socket where it listens.
//! Servers come and go around it.

mod process;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use ibeam_host::activity::Activity;
use ibeam_host::daemon::Daemon;
use ibeam_host::home::Home;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::sync::watch;

use self::process::Temporal;
use crate::Trouble;

/// The hidden subcommand that runs [`serve`], and the name of its record.
pub const COMMAND: &str = "temporal";
/// The version of what is said on the socket. No upgrade or setting outdates the supervisor, since
/// a database can have only one.
pub const FINGERPRINT: &str = "1";

const IDLE_LIMIT: Duration = Duration::from_mins(15);
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
const RESTART_PAUSE: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);

/// Its address, or why it has none.
type Answer = Result<String, Trouble>;

/// `temporal` on `PATH`, or else where Temporal's own installer puts it.
pub fn program() -> anyhow::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let installed = std::env::home_dir().map(|home| home.join(".temporalio/bin"));
    let folders = std::env::split_paths(&path).chain(installed).filter(|it| it.is_absolute());
    folders.map(|folder| folder.join("temporal")).find(|file| is_program(file)).context(
        "background runs need the program `temporal`, which is not on PATH; get it with `brew \
         install temporal`, with `micromamba install -c conda-forge temporalio-cli` or from \
         https://docs.temporal.io/cli, or name a cluster as `temporal` under [background]",
    )
}

fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

fn daemon(home: &Home, fingerprint: String) -> Daemon {
    Daemon { folder: home.server().join("run"), name: COMMAND.to_owned(), fingerprint }
}

/// Where it listens, once it answers. This starts it if need be, and counts as use.
pub async fn address(home: &Home) -> Answer {
    let (home, daemon) = (home.clone(), daemon(home, FINGERPRINT.to_owned()));
    let unavailable = |cause: String| {
        Trouble::Unavailable(format!("ibeam's own Temporal is not running: {cause}"))
    };
    let ask = async move {
        if daemon.try_connect().await.is_none() {
            program().map_err(|error| Trouble::Refused(error.to_string()))?;
        }
        let stream = daemon.connect(&home, &[COMMAND.into()]).await;
        let (mut stream, mut said) =
            (stream.map_err(|error| unavailable(format!("{error:#}")))?, Vec::new());
        let _ = stream.read_to_end(&mut said).await;
        serde_json::from_slice::<Answer>(&said)
            .map_err(|_| unavailable("it has just stopped; try again".into()))?
    };
    // A task of its own, so that a caller who gives up doesn't abandon a start halfway.
    let answer = tokio::spawn(tokio::time::timeout(ANSWER_LIMIT, ask)).await;
    let answer = answer.ok().and_then(Result::ok);
    answer.unwrap_or_else(|| Err(unavailable("it is slow to start; try again".into())))
}

/// Supervises Temporal until it is stopped or idle. Call it on a thread that lives as long as the
/// process, because Temporal dies with the thread that started it.
pub async fn serve(home: &Home, fingerprint: String) -> anyhow::Result<()> {
    let mut temporal = Temporal::claim(program()?, home.server().join("temporal")).await?;
    let (calls, answer) = (Activity::default(), watch::Sender::new(None));
    let daemon = daemon(home, fingerprint);
    let serving = daemon.serve(calls.clone(), IDLE_LIMIT, |listener, retirement| async {
        tokio::select! {
            result = answer_callers(listener, &answer, &calls) => result,
            () = keep_running(&mut temporal, &answer) => Ok(()),
            () = retirement => Ok(()),
        }
    });
    let result = serving.await;
    temporal.kill().await;
    result
}

async fn keep_running(temporal: &mut Temporal, answer: &watch::Sender<Option<Answer>>) {
    loop {
        let pause = match temporal.start().await {
            Ok(address) => {
                answer.send_replace(Some(Ok(address)));
                temporal.ended().await;
                answer.send_replace(None);
                tracing::warn!("Temporal has died, and is started again");
                RESTART_PAUSE
            }
            Err(error) => {
                let cause = format!("ibeam's own Temporal did not start: {error:#}");
                answer.send_replace(Some(Err(Trouble::Unavailable(cause))));
                PAUSE_AFTER_FAILURE
            }
        };
        tokio::time::sleep(pause).await;
    }
}

async fn answer_callers(
    listener: UnixListener,
    answer: &watch::Sender<Option<Answer>>,
    calls: &Activity,
) -> anyhow::Result<()> {
    loop {
        let (mut stream, _) = listener.accept().await?;
        let (mut answer, busy) = (answer.subscribe(), calls.begin());
        tokio::spawn(async move {
            let _busy = busy;
            let said = serde_json::to_vec(&*answer.wait_for(Option::is_some).await?)?;
            anyhow::Ok(stream.write_all(&said).await?)
        });
    }
}
