//! The user's own set-up, as other tools left it: rules, skills, hooks and MCP servers. Internal to
//! ibeam.
//!
//! Invariants: nothing that a repository names is run, reached or read from outside it until the
//! user trusts it; all text for a model passes through the policy; a bad file spoils only itself;
//! and the project's tree is never walked.

mod fetch;
mod front_matter;
mod guides;
mod hooks;
mod loaded;
mod mcp;
mod places;
mod process;
mod report;
mod rules;
mod skills;
mod text;
mod trust;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use ibeam_host::home::Home;
use ibeam_protocol::accounts::Allowed;
use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::chat::ToolSchema;
use ibeam_protocol::tools::Tool;
use ibeam_tools::{Answer, Question, Run, Work};
use ibeam_workspace::Workspace;
use parking_lot::Mutex;

pub use self::fetch::schema as fetch_tool;
use self::hooks::{Call, Hooks};
use self::loaded::Loaded;
use self::mcp::{Definition, Logins, Servers, Shared};
use self::places::Places;
pub use self::places::Problem;
use self::process::Groups;
pub use self::report::{Item, Report};
pub use self::trust::Standing;
use self::trust::Trust;

const CANCELLATION_CHECK: Duration = Duration::from_millis(20);

/// Whoever is at the terminal or editor. `ask` blocks.
pub trait User: Send + Sync {
    fn notice(&self, text: &str);
    fn ask(&self, question: &Question) -> Answer;
}

/// Lasts as long as the command that the user started, and so do its MCP servers.
pub struct Conventions {
    workspace: Workspace,
    home: Home,
    trust: Trust,
    warnings: Warnings,
    groups: Groups,
    servers: Servers,
    editors_servers: Mutex<Vec<(String, serde_json::Value)>>,
    web: fetch::Web,
    runs_programs: bool,
    current: Mutex<Option<Arc<Current>>>,
}

/// The latest run's.
struct Current {
    loaded: Loaded,
    conversation: String,
}

/// Gives each once.
#[derive(Clone)]
struct Warnings {
    user: Arc<dyn User>,
    given: Arc<Mutex<HashSet<String>>>,
}

impl Warnings {
    fn give(&self, text: String) {
        if self.given.lock().insert(text.clone()) {
            self.user.notice(&text);
        }
    }

    fn give_for(&self, places: &Places) {
        let problems = places.take_problems().into_iter().filter(|problem| !problem.is_minor);
        problems.for_each(|it| self.give(format!("{}: {}.", it.source, it.message)));
    }
}

impl Conventions {
    /// Starts nothing. `state` is the workspace's private folder.
    pub fn new(workspace: &Workspace, home: &Home, state: &Path, user: Arc<dyn User>) -> Self {
        let groups = Groups::default();
        let shared = Shared {
            memory: state.join("mcp-tools"),
            logins: Logins(home.client().join("logins")),
            groups: groups.clone(),
            policy: Arc::new(workspace.policy()),
        };
        Self {
            workspace: workspace.clone(),
            home: home.clone(),
            trust: Trust(state.join("trust.json")),
            warnings: Warnings { user, given: Arc::default() },
            groups,
            servers: Servers::new(shared),
            editors_servers: Mutex::default(),
            web: fetch::Web::default(),
            runs_programs: true,
            current: Mutex::default(),
        }
    }

    /// With no hooks or MCP servers, for a run in which nothing may act outside the sandbox.
    pub fn without_programs(self) -> Self {
        Self { runs_programs: false, ..self }
    }

    fn places(&self) -> Places {
        Places::new(&self.workspace, &self.home)
    }

    fn load(&self) -> Loaded {
        let mut loaded = Loaded::new(self.places(), &self.trust);
        loaded.all_servers.extend(mcp::of_editor(&loaded.places, &self.editors_servers.lock()));
        if !self.runs_programs {
            (loaded.all_hooks, loaded.all_servers, loaded.requests) = Default::default();
        }
        loaded
    }

    /// MCP servers that the user's editor names, each in the form that `.mcp.json` has. They
    /// outrank those in files, from the next run on.
    pub fn set_editors_servers(&self, servers: Vec<(String, serde_json::Value)>) {
        *self.editors_servers.lock() = servers;
    }

    fn current(&self) -> Arc<Current> {
        let load = || Arc::new(Current { loaded: self.load(), conversation: String::new() });
        self.current.lock().get_or_insert_with(load).clone()
    }

    fn hooks<'a>(&'a self, Current { loaded, conversation }: &'a Current) -> Hooks<'a> {
        Hooks { loaded, conversation, groups: &self.groups, user: &*self.warnings.user }
    }

    pub fn names_servers(&self) -> bool {
        !self.load().all_servers.is_empty()
    }

    /// Called as each run begins, before any other call. The same bytes for the same set-up.
    pub async fn tools(
        &self,
        conversation: &str,
        read_only: bool,
        allowed_servers: Option<&Allowed>,
    ) -> Vec<ToolSchema> {
        let mut loaded = self.settle_trust(self.load()).await;
        let is_barred = |it: &mut Definition| {
            !it.target().is_empty() && allowed_servers.is_some_and(|all| !all.has(&it.target()))
        };
        for Definition { name, .. } in loaded.all_servers.extract_if(.., is_barred) {
            self.warnings.give(format!(
                "Your team's rules don't allow the MCP server \"{name}\", so it is off. \
                 `ibeam whoami` shows those that they do."
            ));
        }
        self.warnings.give_for(&loaded.places);
        let current = Arc::new(Current { loaded, conversation: conversation.to_owned() });
        *self.current.lock() = Some(current.clone());
        let loaded = &current.loaded;
        let of_servers = self.servers.offer(&loaded.servers(), read_only, &self.warnings).await;
        [fetch::schema()].into_iter().chain(loaded.guide_tool()).chain(of_servers).collect()
    }

    /// Asks a person, if one is there and has not answered for these very settings.
    async fn settle_trust(&self, mut loaded: Loaded) -> Loaded {
        if let Standing::Untrusted | Standing::Changed = loaded.standing {
            let text = match loaded.standing {
                Standing::Changed => {
                    "This repository's set-up has changed. Trust it to do this, outside the sandbox?"
                }
                _ => "Trust this repository to do this, outside the sandbox?",
            };
            let requests: Vec<_> = loaded.requests.iter().map(|it| it.shown.as_str()).collect();
            let (text, detail) = (text.to_owned(), Some(requests.join("\n")));
            let question = Question { text, detail, needs_person: true, ..Question::default() };
            let user = self.warnings.user.clone();
            let answer = tokio::task::spawn_blocking(move || user.ask(&question)).await;
            if let Some(answer) = answer.ok().filter(|answer| *answer != Answer::None) {
                let is_trusted = matches!(answer, Answer::Yes | Answer::Always);
                if let Err(error) = self.trust.record(&loaded.requests, is_trusted) {
                    self.warnings.give(format!("{error:#}"));
                }
                loaded = self.load();
            }
        }
        let state = match loaded.standing {
            Standing::Trusted | Standing::NotNeeded => return loaded,
            Standing::Changed => "has changed since you trusted it",
            Standing::Untrusted | Standing::Declined => "is not trusted",
        };
        self.warnings.give(format!(
            "This repository's set-up {state}, so its hooks, MCP servers and private imports are \
             off. `ibeam setup` shows them, and `ibeam trust` turns them on."
        ));
        loaded
    }

    /// The rules that go with a task, whose secrets have been removed. Fails if a hook refuses what
    /// the user `typed`.
    pub async fn for_task(
        &self,
        typed: &str,
        task: &str,
        open_files: &[String],
        is_first: bool,
    ) -> anyhow::Result<Vec<Excerpt>> {
        let current = self.current();
        let from_hooks = self.hooks(&current).before_task(typed, open_files, is_first).await?;
        let rules = current.loaded.guidance_for_task(task, open_files, is_first)?;
        self.warnings.give_for(&current.loaded.places);
        Ok([rules, from_hooks].concat())
    }

    /// The same for an edit of a selection, which has rules and hooks but begins no conversation.
    pub async fn for_selection(
        &self,
        typed: &str,
        task: &str,
        path: String,
    ) -> anyhow::Result<Vec<Excerpt>> {
        let (current, paths) = (self.current(), [path]);
        let from_hooks = self.hooks(&current).before_task(typed, &paths, false).await?;
        Ok([current.loaded.guidance_for_task(task, &paths, true)?, from_hooks].concat())
    }

    /// Whether a hook may refuse or follow a write, whose success then can't be guessed.
    pub fn watches_writes(&self) -> bool {
        self.hooks(&self.current()).watch_writes()
    }

    /// Runs a tool between its hooks, and adds the rules for what it touches. Blocks.
    pub fn around(&self, run: &Run<'_>, tool: &Tool, work: Work<'_>) -> anyhow::Result<String> {
        let current = self.current();
        let named = hooks::paths_of(tool);
        let files: Vec<_> = named.iter().filter_map(|path| run.policy.locate(path).ok()).collect();
        let paths: Vec<_> = files.iter().map(|file| file.path().to_owned()).collect();
        run.surroundings.add_rules(current.loaded.guidance_for(&paths));
        self.warnings.give_for(&current.loaded.places);
        let hooks = self.hooks(&current);
        if !hooks.watch_tools() {
            return work();
        }
        let target = if let Tool::Mcp(call) = tool { self.servers.target(call) } else { None };
        hooks.around(run, &Call::all(tool, files, target), work)
    }

    /// For `fetch_url`, `read_guide` and MCP servers' tools. Blocks, on a thread of the runtime.
    pub fn run(&self, run: &Run<'_>, tool: &Tool) -> anyhow::Result<String> {
        match tool {
            Tool::FetchUrl(request) => self.web.fetch(run, request),
            Tool::ReadGuide(request) => self.current().loaded.read_guide(request),
            Tool::Mcp(call) => self.servers.call(run, call),
            _ => bail!("that tool is not available here"),
        }
    }

    /// A task that a `stop` hook gives next, after this many such follow-ups.
    pub async fn follow_up(&self, finished: bool, earlier: u32) -> Option<String> {
        let current = self.current.lock().clone()?;
        self.hooks(&current).follow_up(finished, earlier).await
    }

    /// The name and description of each skill, which a task may start with as `/name`.
    pub fn skills(&self) -> Vec<(String, String)> {
        skills::load(&self.places()).into_iter().map(|it| (it.name, it.description)).collect()
    }

    /// Ends its MCP servers, and any hook that is still running.
    pub async fn close(&self) {
        let current = self.current.lock().take();
        if let Some(current) = current {
            self.hooks(&current).at_end().await;
        }
        self.servers.close().await;
        self.groups.kill_all();
    }

    /// Starts nothing.
    pub fn report(&self) -> Report {
        self.load().report()
    }

    /// Trusts what the repository asks for now, and gives that in words.
    pub fn trust(&self) -> anyhow::Result<Vec<String>> {
        let requests = self.load().requests;
        self.trust.record(&requests, true)?;
        Ok(requests.into_iter().map(|request| request.shown).collect())
    }

    pub fn revoke_trust(&self) -> anyhow::Result<()> {
        self.trust.record(&self.load().requests, false)
    }

    /// Starts each server that may run, and gives its name with its tools' names or its failure.
    pub async fn check_servers(&self) -> Vec<(String, anyhow::Result<Vec<String>>)> {
        self.servers.check(&self.load().servers()).await
    }

    /// `visit` is given the page on which the user agrees. The browser comes back to `port`.
    pub async fn log_in(
        &self,
        server: &str,
        port: Option<u16>,
        visit: impl FnOnce(&str),
    ) -> anyhow::Result<()> {
        let server = self.server(server)?;
        let login = self.servers.log_in(&server, port, visit).await;
        login.with_context(|| format!("cannot log in to {}", server.name))?;
        // This also learns its tools, for the next run.
        self.servers.check(&[&server]).await.into_iter().try_for_each(|(_, tools)| tools.map(drop))
    }

    /// Whether there was a login.
    pub fn log_out(&self, server: &str) -> anyhow::Result<bool> {
        self.servers
            .log_out(&self.server(server)?)
            .with_context(|| format!("cannot log out of {server}"))
    }

    fn server(&self, name: &str) -> anyhow::Result<Definition> {
        let loaded = self.load();
        match loaded.servers().into_iter().find(|server| server.name == name) {
            Some(server) if !server.is_enabled() => {
                bail!("{name} is turned off in {}; turn it on", server.source)
            }
            Some(server) => Ok(server.clone()),
            None if loaded.all_servers.iter().any(|server| server.name == name) => {
                bail!(
                    "{name} is this repository's, which is not trusted; see `ibeam setup`, then run `ibeam trust`"
                )
            }
            None => bail!("there is no MCP server {name}; `ibeam setup` lists them"),
        }
    }
}

/// Blocks a tool's thread on `work`, which is dropped if the run ends first.
fn until_cancelled<T>(run: &Run<'_>, work: impl Future<Output = T>) -> anyhow::Result<T> {
    let cancelled = async {
        while !run.surroundings.is_cancelled() {
            tokio::time::sleep(CANCELLATION_CHECK).await;
        }
    };
    tokio::runtime::Handle::current().block_on(async {
        tokio::select! {
            biased;
            () = cancelled => bail!("the run was interrupted"),
            outcome = work => Ok(outcome),
        }
    })
}
