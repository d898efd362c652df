//! Reads the MCP servers in Cursor's, Claude Code's and Codex's files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::variables::Variables;
use crate::places::{Dialect, Origin, Places, read_settings};
use crate::trust::{Fingerprint, scripts_named};

const DEFAULT_START_WAIT: Duration = Duration::from_secs(10);
const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// A server as its file has it. Nothing is taken from the environment until it is launched.
#[derive(Clone)]
pub(crate) struct Definition {
    pub name: String,
    pub origin: Origin,
    pub source: String,
    /// All that it would run or reach, for a person to judge.
    pub shown: String,
    pub fingerprint: Fingerprint,
    pub start_wait: Duration,
    pub call_timeout: Duration,
    entry: Entry,
    variables: Variables,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    #[serde(rename = "envFile")]
    env_file: Option<String>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(alias = "http_headers")]
    headers: BTreeMap<String, String>,
    env_http_headers: BTreeMap<String, String>,
    bearer_token_env_var: Option<String>,
    auth: Value,
    oauth: Value,
    enabled: Option<bool>,
    disabled: bool,
    enabled_tools: Option<Vec<String>>,
    disabled_tools: Vec<String>,
    startup_timeout_sec: Option<f64>,
    tool_timeout_sec: Option<f64>,
}

pub(super) enum Launch {
    Program(Program),
    Remote(Remote),
}

pub(super) struct Program {
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub folder: PathBuf,
}

pub(super) struct Remote {
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub is_old_sse: bool,
    /// These three are for an OAuth client that was registered beforehand.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: Option<u16>,
    pub scopes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    #[serde(rename = "mcpServers", alias = "mcp_servers")]
    servers: Map<String, Value>,
    /// Claude Code keeps these apart from the servers: the user's that are off, and `.mcp.json`'s.
    #[serde(rename = "disabledMcpServers")]
    off: Vec<String>,
    #[serde(rename = "disabledMcpjsonServers")]
    shared_off: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaudeState {
    #[serde(rename = "mcpServers")]
    servers: Map<String, Value>,
    projects: HashMap<PathBuf, File>,
}

impl File {
    fn without(mut self, names: &[String]) -> Self {
        let named = self.servers.iter_mut().filter(|(name, _)| names.contains(name));
        named.for_each(|(_, server)| *server = json!({ "disabled": true }));
        self
    }
}

/// Those that outrank others come later.
pub(crate) fn load(places: &Places) -> Vec<Definition> {
    let mut files = Vec::new();
    for (origin, path) in places.both(".codex/config.toml") {
        let file = places.settings(&path).and_then(|text| {
            places.or_report(
                &path,
                toml::from_str::<File>(&text).map_err(|error| {
                    // Its own account quotes the line, which may hold a key.
                    let before =
                        text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
                    anyhow!(
                        "{} on line {}; correct it",
                        error.message(),
                        before.split('\n').count()
                    )
                }),
            )
        });
        files.push((Dialect::Codex, origin, path, file));
    }
    let (mut for_this_project, mut off) = (None, Vec::new());
    if let Some(path) = places.of_user(".claude.json")
        && let Some(text) = places.settings(&path)
        // It can run to megabytes, and has no comments, so it gets the quicker parser.
        && let Some(ClaudeState { servers, mut projects }) =
            places.or_report(&path, serde_json::from_str(&text).map_err(Into::into))
    {
        let mut here = projects.remove(&places.root).unwrap_or_default();
        // The user set these up for this very project.
        for server in here.servers.values_mut().filter_map(Value::as_object_mut) {
            server.entry("cwd").or_insert(json!("."));
        }
        off = [&here.off[..], &here.shared_off].concat();
        let everywhere = File { servers, ..File::default() }.without(&off);
        files.push((Dialect::Claude, Origin::User, path.clone(), Some(everywhere)));
        for_this_project = Some((Dialect::Claude, Origin::User, path, Some(here.without(&off))));
    }
    let path = places.root.join(".mcp.json");
    if let Some(shared) = places.json::<File>(&path) {
        let local = places.json::<File>(&places.root.join(".claude/settings.local.json"));
        off.extend(local.unwrap_or_default().shared_off);
        files.push((Dialect::Claude, Origin::Project, path, Some(shared.without(&off))));
    }
    for (origin, path) in places.both(".cursor/mcp.json") {
        let file = places.json(&path);
        files.push((Dialect::Cursor, origin, path, file));
    }
    files.sort_by_key(|(_, origin, ..)| *origin == Origin::Project);

    let mut definitions = Vec::new();
    for (dialect, origin, path, file) in files.into_iter().chain(for_this_project) {
        for (name, json) in file.unwrap_or_default().servers {
            let definition = Definition::new(places, (dialect, origin, &path), &name, &json);
            let definition = definition.with_context(|| format!("the server {name} is not used"));
            definitions.extend(places.or_report(&path, definition));
        }
    }
    definitions
}

/// Those that the user's editor hands over, which it has already expanded.
pub(crate) fn of_editor(places: &Places, servers: &[(String, Value)]) -> Vec<Definition> {
    let source = Path::new("the editor's settings");
    let definitions = servers.iter().filter_map(|(name, json)| {
        let definition =
            Definition::new(places, (Dialect::Codex, Origin::User, source), name, json);
        places
            .or_report(source, definition.with_context(|| format!("the server {name} is not used")))
    });
    definitions.collect()
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Definition {
    /// Its URL or its command line, as written.
    pub fn target(&self) -> String {
        let words = self.entry.url.iter().chain(&self.entry.command).cloned();
        Vec::from_iter(words.chain(self.entry.args.iter().map(text_of))).join(" ")
    }

    fn new(
        places: &Places,
        (dialect, origin, path): (Dialect, Origin, &Path),
        name: &str,
        json: &Value,
    ) -> anyhow::Result<Self> {
        let entry: Entry = serde_path_to_error::deserialize(json)?;
        let seconds = |given: Option<f64>, default| {
            let duration = given.map_or(Ok(default), Duration::try_from_secs_f64);
            duration.ok().context("its time limits must be numbers of seconds")
        };
        let variables = Variables { dialect, root: places.root.clone(), user: places.user.clone() };
        let expanded = |text: &str| variables.expand(text).unwrap_or_else(|_| text.to_owned());
        let words = entry.command.iter().cloned().chain(entry.args.iter().map(text_of));
        let folder = places.root.join(entry.cwd.as_deref().map(expanded).unwrap_or_default());
        let scripts = words.flat_map(|word| scripts_named(&places.root, &folder, &expanded(&word)));
        let env_file = entry.env_file.as_deref().map(|file| places.root.join(expanded(file)));
        let files = scripts.chain(env_file).filter(|_| origin == Origin::Project).collect();
        Ok(Self {
            name: name.to_owned(),
            origin,
            source: places.show(path),
            shown: entry.describe()?,
            fingerprint: Fingerprint::new(format!("{name} {json}"), files),
            start_wait: seconds(entry.startup_timeout_sec, DEFAULT_START_WAIT)?,
            call_timeout: seconds(entry.tool_timeout_sec, DEFAULT_CALL_TIMEOUT)?,
            entry,
            variables,
        })
    }

    pub fn is_enabled(&self) -> bool {
        self.entry.is_enabled()
    }

    pub(super) fn offers(&self, tool: &str) -> bool {
        let has = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.entry.enabled_tools.as_ref().is_none_or(has) && !has(&self.entry.disabled_tools)
    }

    pub(super) fn root(&self) -> &Path {
        &self.variables.root
    }

    pub(super) fn launch(&self) -> anyhow::Result<Launch> {
        match (&self.entry.command, &self.entry.url) {
            (Some(command), _) => self.program(command).map(Launch::Program),
            (_, url) => self.remote(url.as_deref().unwrap_or_default()).map(Launch::Remote),
        }
    }

    fn program(&self, command: &str) -> anyhow::Result<Program> {
        let (entry, expand) = (&self.entry, |text: &str| self.variables.expand(text));
        let mut variables = Vec::new();
        if let Some(file) = &entry.env_file {
            let text =
                read_settings(&self.root().join(expand(file)?)).with_context(|| file.clone())?;
            let text =
                text.with_context(|| format!("its envFile {file} does not exist; create it"))?;
            for pair in dotenvy::from_read_iter(text.as_bytes()) {
                variables.push(pair.ok().with_context(|| {
                    format!("{file} has a line that is not NAME=value; correct it")
                })?);
            }
        }
        for (name, value) in &entry.env {
            variables.push((name.clone(), expand(&text_of(value))?));
        }
        let mut arguments =
            entry.args.iter().map(|it| expand(&text_of(it))).collect::<anyhow::Result<Vec<_>>>()?;
        let mut command = expand(command)?;
        // Cursor takes a whole command line there.
        if !self.root().join(&command).exists()
            && let Some([first, rest @ ..]) = shlex::split(&command).as_deref()
        {
            arguments.splice(..0, rest.iter().cloned());
            command = first.clone();
        }
        let folder = match (&entry.cwd, self.origin) {
            (Some(folder), _) => self.root().join(expand(folder)?),
            (None, Origin::Project) => self.root().to_owned(),
            // `npx` and `python -m` look in the current folder first, and a clone could fill that.
            (None, Origin::User) => self.variables.user.clone().unwrap_or_else(|| "/".into()),
        };
        Ok(Program { command, arguments, variables, folder })
    }

    fn remote(&self, url: &str) -> anyhow::Result<Remote> {
        let (entry, expand) = (&self.entry, |text: &str| self.variables.expand(text));
        let parsed =
            Url::parse(&expand(url)?).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let mut headers = Vec::new();
        for (name, value) in &entry.headers {
            headers.push((name.clone(), expand(value)?));
        }
        let from_variables = entry.env_http_headers.iter();
        headers.extend(
            from_variables.filter_map(|(name, it)| Some((name.clone(), std::env::var(it).ok()?))),
        );
        if let Some(name) = &entry.bearer_token_env_var {
            let token =
                std::env::var(name).ok().with_context(|| format!("{name} is not set; set it"))?;
            headers.push(("Authorization".to_owned(), format!("Bearer {token}")));
        }
        let client = |cursor, claude| {
            entry.auth[cursor].as_str().or(entry.oauth[claude].as_str()).map(expand).transpose()
        };
        Ok(Remote {
            url: parsed.context("its url is not an http or https address; correct it")?,
            headers,
            is_old_sse: entry.kind.as_deref() == Some("sse"),
            client_id: client("CLIENT_ID", "clientId")?,
            client_secret: client("CLIENT_SECRET", "clientSecret")?,
            callback_port: entry.oauth["callbackPort"].as_u64().and_then(|it| it.try_into().ok()),
            scopes: entry.auth["scopes"].as_array().into_iter().flatten().map(text_of).collect(),
        })
    }
}

impl Entry {
    fn is_enabled(&self) -> bool {
        self.enabled != Some(false) && !self.disabled
    }

    fn describe(&self) -> anyhow::Result<String> {
        let (mut words, mut more) = (Vec::new(), Vec::new());
        match (&self.command, &self.url) {
            _ if !self.is_enabled() => return Ok("is turned off".to_owned()),
            (Some(command), url) => {
                ensure!(!command.trim().is_empty(), "its `command` is empty");
                ensure!(url.is_none(), "it has both a `command` and a `url`; remove one");
                let quoted =
                    |word: String| if word.contains(' ') { format!("'{word}'") } else { word };
                words.extend(["runs".to_owned(), command.clone()]);
                words.extend(self.args.iter().map(text_of).map(quoted));
                more.extend(self.env.iter().map(|(name, it)| format!("{name}={}", text_of(it))));
                more.extend(self.env_file.iter().map(|file| format!("the variables in {file}")));
                more.extend(self.cwd.iter().map(|folder| format!("the folder {folder}")));
            }
            (None, Some(url)) => {
                words.push(format!("connects to {url}"));
                more.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}")));
                more.extend(
                    self.env_http_headers.iter().map(|(name, it)| format!("{name}: ${it}")),
                );
                more.extend(
                    self.bearer_token_env_var.iter().map(|it| format!("the token in ${it}")),
                );
                more.extend(
                    [&self.auth, &self.oauth]
                        .into_iter()
                        .filter(|it| !it.is_null())
                        .map(|it| format!("OAuth {it}")),
                );
            }
            (None, None) => bail!("it needs a `command` or a `url`"),
        }
        let with = if more.is_empty() { "" } else { ", with " };
        Ok(format!("{}{with}{}", words.join(" "), more.join(", ")))
    }
}
