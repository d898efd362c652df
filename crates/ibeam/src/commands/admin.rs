//! Servers, tokens, keys and prompt templates.

use std::net::SocketAddr;

use ibeam_host::files::{write_error, write_private};
use ibeam_server::{Accounts, Prompts, Server};

use super::{Invocation, interruption, start_log};

impl Invocation {
    pub(super) async fn serve(&self, address: SocketAddr) -> anyhow::Result<()> {
        start_log();
        let (server, accounts) = (Server::open(&self.home)?, Accounts::open(&self.home).await?);
        let listening = |address| self.terminal.print(&format!("Listening on http://{address}"));
        server.serve_shared(address, accounts, listening, interruption()?).await
    }

    pub(super) async fn private_server(&self, fingerprint: String) -> anyhow::Result<()> {
        let daemon = ibeam_client::private_server(&self.home, fingerprint);
        Server::open(&self.home)?.serve_privately(&daemon).await
    }

    pub(super) async fn create_token(&self, user: &str, team: &str) -> anyhow::Result<()> {
        self.terminal.print(&Accounts::open(&self.home).await?.create_token(user, team).await?);
        Ok(())
    }

    pub(super) fn export_key(&self) -> anyhow::Result<()> {
        self.terminal.print(&ibeam_client::root_key(&self.home)?.export());
        Ok(())
    }

    pub(super) fn copy_prompts(&self) -> anyhow::Result<()> {
        for (name, text) in Prompts::built_in() {
            let path = self.home.prompts().join(name);
            if !path.exists() {
                write_private(&path, text.as_bytes())
                    .map_err(|error| write_error(&path, &error))?;
            }
            self.terminal.print(&path.display().to_string());
        }
        Ok(())
    }
}
