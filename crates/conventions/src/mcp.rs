//! The user's MCP servers, and calls to their tools.
//!
//! Each server's tools are remembered, so a run waits only for one that it has never met.

mod connection;
mod login;
mod old_sse;
mod server;
mod settings;
mod tools;
mod variables;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use futures::future::join_all;
use ibeam_protocol::chat::ToolSchema;
use ibeam_protocol::tools::McpCall;
use ibeam_tools::{Action, ActionKind, Run};
use ibeam_workspace::Policy;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

pub(crate) use self::login::Logins;
use self::server::Server;
pub(crate) use self::settings::{Definition, load, of_editor};
use self::settings::{Launch, Remote};
use self::tools::{offered_name, prefix};
use crate::process::Groups;
use crate::{Warnings, until_cancelled};

/// OpenAI takes 128 tools, and ibeam has its own.
const MAX_TOOLS: usize = 100;

/// What every server uses.
#[derive(Clone)]
pub(crate) struct Shared {
    /// The folder for their lists of tools.
    pub memory: PathBuf,
    pub logins: Logins,
    pub groups: Groups,
    pub policy: Arc<Policy>,
}

pub(crate) struct Servers {
    shared: Shared,
    current: Mutex<Vec<Arc<Server>>>,
    starts: Mutex<Vec<AbortHandle>>,
}

/// A tool by its server's name and its own.
pub(crate) struct Target {
    pub server: String,
    pub tool: String,
}

impl Servers {
    pub fn new(shared: Shared) -> Self {
        Self { shared, current: Mutex::default(), starts: Mutex::default() }
    }

    /// Keeps those whose settings are unchanged. The rest end as they are dropped.
    fn adopt(&self, definitions: &[&Definition]) -> Vec<Arc<Server>> {
        let mut current = self.current.lock();
        let servers = definitions.iter().filter(|it| it.is_enabled()).map(|&definition| {
            let same = current
                .iter()
                .find(|it| it.definition.fingerprint.digest == definition.fingerprint.digest);
            same.cloned()
                .unwrap_or_else(|| Arc::new(Server::new(definition.clone(), self.shared.clone())))
        });
        *current = servers.collect();
        current.clone()
    }

    /// Starts them all, side by side, and gives the tools that are known in time.
    pub async fn offer(
        &self,
        definitions: &[&Definition],
        read_only: bool,
        warnings: &Warnings,
    ) -> Vec<ToolSchema> {
        let servers = self.adopt(definitions);
        self.starts.lock().retain(|start| !start.is_finished());
        join_all(servers.iter().map(|server| self.start(server, warnings))).await;

        let (mut schemas, mut names) = (Vec::new(), HashSet::new());
        for server in &servers {
            let own_name = &server.definition.name;
            for tool in
                server.tools().into_iter().flatten().filter(|it| it.only_reads || !read_only)
            {
                let name = offered_name(own_name, &tool.name);
                if schemas.len() == MAX_TOOLS {
                    warnings.give(format!("Only {MAX_TOOLS} MCP tools are offered, so some of {own_name}'s are not; turn a server off."));
                } else if names.insert(name.clone()) {
                    schemas.push(ToolSchema {
                        name,
                        description: tool.description,
                        parameters: tool.parameters,
                    });
                } else {
                    warnings.give(format!(
                        "Two MCP tools would be called {name}; rename the server {own_name}."
                    ));
                }
            }
        }
        schemas
    }

    async fn start(&self, server: &Arc<Server>, warnings: &Warnings) {
        let (starting, later) = (server.clone(), warnings.clone());
        let start = tokio::spawn(async move {
            if let Err(error) = starting.ready().await {
                later.give(format!("Going on, though {error:#}"));
            }
        });
        self.starts.lock().push(start.abort_handle());
        let Definition { name, start_wait, .. } = &server.definition;
        if server.tools().is_none() && tokio::time::timeout(*start_wait, start).await.is_err() {
            server.remember_as_slow();
            warnings.give(format!(
                "Going on without the MCP server {name}, which is slow to start; `ibeam setup check` waits for it."
            ));
        }
    }

    /// Waits for each, and gives its name with its tools' names or its failure.
    pub async fn check(
        &self,
        definitions: &[&Definition],
    ) -> Vec<(String, anyhow::Result<Vec<String>>)> {
        let servers = self.adopt(definitions);
        let checks = servers.iter().map(async |server| {
            let name = &server.definition.name;
            let names =
                || server.tools().iter().flatten().map(|it| offered_name(name, &it.name)).collect();
            (name.clone(), server.ready().await.map(|_| names()))
        });
        join_all(checks).await
    }

    fn find(&self, offered: &str) -> Option<(Arc<Server>, tools::Listed)> {
        let current = self.current.lock();
        current.iter().filter(|it| offered.starts_with(&prefix(&it.definition.name))).find_map(
            |server| {
                let mut tools = server.tools()?.into_iter();
                let tool =
                    tools.find(|it| offered_name(&server.definition.name, &it.name) == offered)?;
                Some((server.clone(), tool))
            },
        )
    }

    pub fn target(&self, call: &McpCall) -> Option<Target> {
        self.find(&call.name).map(|(server, tool)| Target {
            server: server.definition.name.clone(),
            tool: tool.name,
        })
    }

    pub fn call(
        &self,
        run: &Run<'_>,
        McpCall { name, arguments }: &McpCall,
    ) -> anyhow::Result<String> {
        let (server, tool) = self
            .find(name)
            .with_context(|| format!("{name} is not available; carry on without it"))?;
        let object = arguments.as_object().context("its arguments must be a JSON object")?;
        ensure!(
            tool.only_reads || !run.access().read_only,
            "this task can only read, and {name} may change things; answer in words"
        );
        run.approve(Action {
            kind: ActionKind::Mcp,
            subject: name,
            question: format!("Call {} on the MCP server {}?", tool.name, server.definition.name),
            detail: Some(format!("{arguments:#}")),
            needs_person: false,
        })?;
        let work = Box::new(|| until_cancelled(run, server.call(&tool.name, object.clone()))?);
        if tool.only_reads { work() } else { run.surroundings.checkpointed(run.call_id, work) }
    }

    pub async fn log_in(
        &self,
        definition: &Definition,
        port: Option<u16>,
        visit: impl FnOnce(&str),
    ) -> anyhow::Result<()> {
        self.shared.logins.log_in(&remote(definition)?, port, visit).await
    }

    pub fn log_out(&self, definition: &Definition) -> anyhow::Result<bool> {
        self.shared.logins.forget(&remote(definition)?)
    }

    pub async fn close(&self) {
        self.starts.lock().drain(..).for_each(|start| start.abort());
        let servers = std::mem::take(&mut *self.current.lock());
        join_all(servers.iter().map(|server| server.close())).await;
    }
}

fn remote(definition: &Definition) -> anyhow::Result<Remote> {
    match definition.launch()? {
        Launch::Remote(remote) => Ok(remote),
        Launch::Program(_) => {
            bail!("it is a program on this machine, and only servers with a `url` have logins")
        }
    }
}
