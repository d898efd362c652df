//! `status` and `stop`.

use ibeam_client::{Connection, ServerAddress};
use ibeam_host::daemon::running;

use super::{Invocation, count};
use crate::terminal::describe_model;

impl Invocation {
    /// Starts nothing.
    pub(super) async fn status(&self) -> anyhow::Result<()> {
        let row = |name: &str, value: &str| self.terminal.print(&format!("{name:<11}{value}"));
        let project = self.project()?;
        row("workspace", &project.root().display().to_string());
        row("settings", &self.home.settings_file().display().to_string());
        row("key id", &project.key_id().to_string());

        let server = self.server()?;
        match project.running_watcher(&server).await {
            None => row("watcher", "not running"),
            Some(watcher) => {
                let status = watcher.status().await?;
                let doing = status.progress.map(|now| {
                    format!("; {}, {} of {}", now.label.to_lowercase(), now.done, now.total)
                });
                row(
                    "watcher",
                    &format!("{}{}", count(status.files, "file"), doing.unwrap_or_default()),
                );
                status.warnings.iter().for_each(|warning| row("warning", warning));
            }
        }

        match &server {
            ServerAddress::Shared(login) => row("server", login.url.as_str()),
            ServerAddress::Private(daemon) => {
                let mut processes = running(&daemon.folder);
                processes.retain(|it| it.name == daemon.name);
                let ours = processes.iter().find(|it| it.fingerprint == daemon.fingerprint);
                let Some(process) = ours else {
                    let state = if processes.is_empty() { "not running" } else { "out of date" };
                    row("server", &format!("private, {state}; the next command starts it"));
                    return Ok(());
                };
                row("server", &format!("private, process {}", process.pid));
            }
        }
        let status = Connection::new(server.clone())?.status().await?;
        row("version", &status.version);
        status
            .models
            .iter()
            .for_each(|choice| row("model", &describe_model(choice, server.shared_host())));
        status.problems.iter().for_each(|problem| row("warning", problem));
        Ok(())
    }

    pub(super) async fn stop(&self) -> anyhow::Result<()> {
        self.terminal.print(&match ibeam_client::stop(&self.home).await {
            0 => "Nothing was running.".to_owned(),
            1 => "Stopped 1 background process.".to_owned(),
            stopped => format!("Stopped {stopped} background processes."),
        });
        ibeam_worker::sweep(&self.home).await;
        Ok(())
    }
}
