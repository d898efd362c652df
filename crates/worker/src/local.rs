//! The worker that `ibeam bg` starts when no cluster is named.

use std::time::Duration;

use ibeam_client::{SERVER_VARIABLE, ServerAddress, TOKEN_VARIABLE, root_key, workers_folder};
use ibeam_host::activity::Activity;
use ibeam_host::daemon::{Daemon, fingerprint};
use ibeam_host::home::Home;
use ibeam_runs::Credentials;

/// The hidden subcommand that runs it.
pub const COMMAND: &str = "local-worker";

const IDLE_LIMIT: Duration = Duration::from_mins(15);

/// Starts it, or replaces an outdated one, if need be.
pub async fn start(home: &Home, server: &ServerAddress) -> anyhow::Result<()> {
    let (settings, key_id) = (home.settings()?.background, root_key(home)?.id());
    let credentials = settings.credentials.iter().map(String::as_str);
    let variables = [SERVER_VARIABLE, TOKEN_VARIABLE].into_iter().chain(credentials);
    let facts = [server.fingerprint(), &format!("{settings:?}")];
    let daemon = daemon(home, &key_id.to_string(), fingerprint(variables, &facts)?);
    daemon.connect(home, &[COMMAND.into()]).await?;
    daemon.retire_outdated();
    Ok(())
}

pub async fn serve(home: &Home, server: ServerAddress, fingerprint: String) -> anyhow::Result<()> {
    // Ahead of the word that it has started, so that the command which waits can say what is wrong.
    crate::check_sandbox(home)?;
    Credentials::from_env(&home.settings()?.background.credentials)?;
    let jobs = Activity::default();
    let daemon = daemon(home, &root_key(home)?.id().to_string(), fingerprint);
    let service = daemon.serve(jobs.clone(), IDLE_LIMIT, async |listener, retirement| {
        // A command connects only to learn that it is here.
        tokio::spawn(async move { while listener.accept().await.is_ok() {} });
        let retired = async {
            retirement.await;
            jobs.idle_for(Duration::ZERO).await;
        };
        crate::serve(home, server, jobs.clone(), retired).await
    });
    service.await
}

fn daemon(home: &Home, key_id: &str, fingerprint: String) -> Daemon {
    Daemon { folder: workers_folder(home), name: format!("worker-{key_id}"), fingerprint }
}
