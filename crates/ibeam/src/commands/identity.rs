//! A user's token and key: `login`, `logout`, `whoami` and `key`.

use std::io::IsTerminal;

use anyhow::{Context, ensure};
use clap::Subcommand;
use ibeam_client::{Connection, KEY_VARIABLE, Login, SERVER_VARIABLE, ServerAddress};
use ibeam_host::home::variable;
use ibeam_protocol::keys::RootKey;
use serde_json::json;

use super::Invocation;
use super::admin::show::{allowed, limit, spending};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print the key, for `ibeam key import` or IBEAM_KEY on another machine
    Export,
    /// Use the key that is typed or piped in, such as a teammate's
    Import,
    /// Make a new key, and use it from now on
    Replace,
}

impl Invocation {
    pub(super) async fn login(&self, server: &str) -> anyhow::Result<()> {
        let url = Login::parse_url(server, "the server")?;
        let login = Login::new(url.clone(), Some(self.read_secret("token")?));
        let identity = Connection::new(ServerAddress::Shared(login.clone()))?.identify().await?;
        login.save(&self.home)?;
        let user = identity.user.unwrap_or_default();
        self.terminal
            .print(&format!("Logged in to {url} as {} of the team {}.", user.name, user.team));
        self.warn_if_set(SERVER_VARIABLE);
        Ok(())
    }

    pub(super) async fn logout(&self) -> anyhow::Result<()> {
        let was_in = Login::forget(&self.home)?;
        if was_in {
            // Watchers would go on sending changes with the token.
            ibeam_client::stop(&self.home).await;
        }
        self.terminal.print(match was_in {
            true => "Logged out. The token itself works until an admin revokes it.",
            false => "You were not logged in.",
        });
        self.warn_if_set(SERVER_VARIABLE);
        Ok(())
    }

    pub(super) async fn whoami(&self, as_json: bool) -> anyhow::Result<()> {
        let server = self.server()?;
        let host = server
            .shared_host()
            .context("you use a private server; `ibeam login URL` names a shared one")?;
        let identity = Connection::new(server.clone())?.identify().await?;
        if as_json {
            self.terminal.print_json(&json!(identity));
            return Ok(());
        }
        let (user, rules) = (identity.user.unwrap_or_default(), identity.rules.unwrap_or_default());
        let (usage, limits) = (user.usage.unwrap_or_default(), user.limits.unwrap_or_default());
        let role = if user.is_admin { ", an admin" } else { "" };
        for (name, value) in [
            ("server", host.to_owned()),
            ("user", format!("{} of the team {}{role}", user.name, user.team)),
            ("this month", format!("{}, in {} model calls", spending(&user), usage.model_calls)),
            ("requests a minute", limit(limits.requests_per_minute)),
            ("models", allowed(&rules.models)),
            ("MCP servers", allowed(&rules.mcp_servers)),
            ("--yes", if rules.forbids_unattended { "forbidden" } else { "allowed" }.to_owned()),
        ] {
            self.terminal.print(&format!("{name:<19}{value}"));
        }
        Ok(())
    }

    pub(super) fn key(&self, command: KeyCommand) -> anyhow::Result<()> {
        let key = match command {
            KeyCommand::Export => {
                self.terminal.print(&ibeam_client::root_key(&self.home)?.export());
                return Ok(());
            }
            KeyCommand::Import => self.read_secret("key")?.parse()?,
            KeyCommand::Replace => RootKey::generate()?,
        };
        let kept = ibeam_client::replace_key(&self.home, &key)?;
        self.terminal.print(&format!("Your key now has the id {}.", key.id()));
        if let Some(path) = kept {
            self.terminal.remark(&format!(
                "Your earlier key is kept in {}. Background runs that it began still need it.",
                path.display()
            ));
        }
        self.warn_if_set(KEY_VARIABLE);
        Ok(())
    }

    /// Never from an argument, which other users and the shell's history could read.
    fn read_secret(&self, what: &str) -> anyhow::Result<String> {
        let text = match std::io::stdin().is_terminal() {
            true => {
                let terminal = console::Term::stderr();
                terminal.write_str(&format!("Paste the {what}, which won't be shown: "))?;
                terminal.read_secure_line()
            }
            false => std::io::stdin().lines().next().unwrap_or(Ok(String::new())),
        };
        let text = text.with_context(|| format!("cannot read the {what}"))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        ensure!(!text.is_empty(), "no {what} was given; paste it, or pipe it in");
        Ok(text.to_owned())
    }

    fn warn_if_set(&self, name: &str) {
        if variable(name).is_some() {
            self.terminal.remark(&format!("{name} is set, and comes first. Unset it."));
        }
    }
}
