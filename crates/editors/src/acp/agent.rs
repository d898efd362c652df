//! Takes the editor's messages, and keeps its sessions.
//!
//! A message has its effect before the next is looked at, so that a cancellation or a steer never
//! overtakes its prompt. Only the waiting is done aside.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, HttpHeader, Implementation,
    InitializeRequest, InitializeResponse, ListSessionsRequest, ListSessionsResponse,
    McpCapabilities, McpServer, PromptCapabilities, PromptRequest, SessionCapabilities,
    SessionCloseCapabilities, SessionId, SessionInfo, SessionListCapabilities,
    SessionResumeCapabilities, SetSessionConfigOptionRequest, SetSessionConfigOptionResponse,
    SetSessionModeRequest,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error, ErrorCode, RequestCancellation, UntypedMessage};
use anyhow::{Context, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use ibeam_client::conversation::{ConversationId, Diagnostics, Session};
use ibeam_client::{Project, ServerAddress};
use ibeam_host::home::Home;
use ibeam_tools::Buffers;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::editor::Files;
use super::feed::Feed;
use super::options::MODE;
use super::peer::{Names, Peer, meta};
use super::thread::Thread;

pub(super) type Reply = BoxFuture<'static, anyhow::Result<Value>>;

pub(super) struct Agent {
    pub home: Home,
    pub server: ServerAddress,
    pub diagnostics: Arc<Diagnostics>,
    peer: OnceLock<Peer>,
    threads: Mutex<HashMap<String, Arc<Thread>>>,
}

/// What `session/new`, `session/load` and `session/resume` have in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    session_id: Option<String>,
    cwd: PathBuf,
    #[serde(default)]
    mcp_servers: Vec<McpServer>,
}

impl Agent {
    pub fn new(home: Home, server: ServerAddress) -> Self {
        let (diagnostics, peer, threads) = Default::default();
        Self { home, server, diagnostics, peer, threads }
    }

    pub fn take_request(
        self: &Arc<Self>,
        request: UntypedMessage,
        responder: Responder,
        connection: ConnectionTo<Client>,
    ) {
        let (method, parameters) = request.into_parts();
        let reply = match method.as_str() {
            "initialize" => self.initialize(parameters, connection),
            _ => self.dispatch(&method, parameters, responder.cancellation()),
        };
        let this = self.clone();
        tokio::spawn(async move {
            let result = async {
                reply
                    .map_err(|it| failure(ErrorCode::INVALID_PARAMS, it))?
                    .await
                    .map_err(|it| failure(ErrorCode::INTERNAL_ERROR, it))
            }
            .await;
            let opened =
                result.as_ref().ok().and_then(|it| this.thread(it["sessionId"].as_str()?).ok());
            // If the editor has gone, this process is about to end.
            let _ = responder.respond_with_result(result);
            // An editor drops an update for a session that it has not heard of.
            opened.iter().for_each(|thread| thread.offer_commands());
        });
    }

    /// One that is not understood can't be answered, so it is dropped.
    pub fn take_notification(&self, notification: UntypedMessage) {
        let (method, parameters) = notification.into_parts();
        let _ = match method.as_str() {
            "session/cancel" => parse(parameters)
                .and_then(|it: CancelNotification| self.thread(&it.session_id.0))
                .map(|thread| thread.cancel()),
            "_ibeam/diagnostics" => parse(parameters).map(|it| self.note_diagnostics(it)),
            _ => Ok(()),
        };
    }

    pub async fn close(&self) {
        let threads = std::mem::take(&mut *self.threads.lock());
        join_all(threads.into_values().map(Thread::close)).await;
    }

    fn dispatch(
        self: &Arc<Self>,
        method: &str,
        parameters: Value,
        cancellation: RequestCancellation,
    ) -> anyhow::Result<Reply> {
        self.peer()?;
        Ok(match method {
            "session/new" => {
                later(self.clone().open(Opening { session_id: None, ..parse(parameters)? }, false))
            }
            "session/load" | "session/resume" => {
                let opening: Opening = parse(parameters)?;
                ensure!(opening.session_id.is_some(), "`sessionId` is missing");
                later(self.clone().open(opening, method == "session/load"))
            }
            "session/list" => {
                let (this, request) = (self.clone(), parse(parameters)?);
                aside(move || this.list(request))
            }
            "session/close" => {
                let CloseSessionRequest { session_id, .. } = parse(parameters)?;
                let thread = self.thread(&session_id.0)?;
                self.threads.lock().remove(thread.id.as_str());
                later(thread.close().map(|()| Ok(json!({}))))
            }
            "session/set_mode" => {
                let SetSessionModeRequest { session_id, mode_id, .. } = parse(parameters)?;
                self.thread(&session_id.0)?.set_option(MODE, &mode_id.0)?;
                now(json!({}))
            }
            "session/set_config_option" => {
                let SetSessionConfigOptionRequest { session_id, config_id, value, .. } =
                    parse(parameters)?;
                let thread = self.thread(&session_id.0)?;
                thread.set_option(&config_id.0, value.as_value_id().map_or("", |it| &it.0))?;
                now(SetSessionConfigOptionResponse::new(thread.options.lock().all()))
            }
            "session/prompt" => {
                let PromptRequest { session_id, prompt, .. } = parse(parameters)?;
                let thread = self.thread(&session_id.0)?;
                let turn = thread.prompt(prompt)?;
                later(async move {
                    let mut turn = std::pin::pin!(turn);
                    tokio::select! {
                        response = &mut turn => return response,
                        () = cancellation.cancelled() => thread.cancel(),
                    }
                    turn.await
                })
            }
            _ => self.dispatch_extension(method, parameters, cancellation)?,
        })
    }

    fn initialize(
        &self,
        parameters: Value,
        connection: ConnectionTo<Client>,
    ) -> anyhow::Result<Reply> {
        let InitializeRequest { client_capabilities: can, .. } = parse(parameters)?;
        self.peer.get_or_init(|| Peer { connection, can });
        let sessions = SessionCapabilities::new()
            .list(SessionListCapabilities::new())
            .resume(SessionResumeCapabilities::new())
            .close(SessionCloseCapabilities::new());
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
            .session_capabilities(sessions)
            .meta(meta(json!({ "version": 1 })));
        Ok(now(InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(Implementation::new("ibeam", env!("CARGO_PKG_VERSION")))))
    }

    pub fn peer(&self) -> anyhow::Result<&Peer> {
        Ok(self
            .peer
            .get()
            .ok_or(Error::new(ErrorCode::INVALID_REQUEST, "send `initialize` first"))?)
    }

    pub fn thread(&self, id: &str) -> anyhow::Result<Arc<Thread>> {
        let thread = self.threads.lock().get(id).cloned();
        thread
            .with_context(|| format!("the session {id:?} is not open; load it, or start a new one"))
    }

    pub fn project(&self, cwd: &Path) -> anyhow::Result<Project> {
        ensure!(
            cwd.is_absolute() && cwd.is_dir(),
            "`cwd` must be a folder's absolute path, and {} is not",
            cwd.display()
        );
        Project::open(&self.home, cwd)
    }

    async fn open(self: Arc<Self>, opening: Opening, replays: bool) -> anyhow::Result<Value> {
        let is_new = opening.session_id.is_none();
        let thread = match opening.session_id.as_ref().and_then(|id| self.thread(id).ok()) {
            Some(thread) => thread,
            None => self.begin(&opening).await?,
        };
        let servers = opening.mcp_servers.into_iter().filter_map(entry_of).collect();
        thread.session.conventions.set_editors_servers(servers);
        thread.learn_models().await;
        if !is_new {
            ensure!(
                !thread.is_in_turn(),
                "that session is in the middle of a turn; cancel it first"
            );
            let taking_up = thread.queue(move |thread| {
                let transcript = thread.transcript()?;
                if replays {
                    thread.feed.replay(&transcript);
                }
                thread.take_up(&transcript);
                Ok(())
            });
            taking_up.await?;
        }
        let options = thread.options.lock();
        Ok(
            json!({ "sessionId": thread.id.as_str(), "modes": options.modes(), "configOptions": options.all() }),
        )
    }

    async fn begin(
        &self,
        Opening { session_id, cwd, .. }: &Opening,
    ) -> anyhow::Result<Arc<Thread>> {
        let project = self.project(cwd)?;
        let id = match session_id {
            Some(id) => project.conversation_id(id).ok_or_else(|| {
                let missing = format!("this workspace has no conversation {id:?}; start a new one");
                Error::new(ErrorCode::RESOURCE_NOT_FOUND, missing)
            })?,
            None => ConversationId::new()?,
        };
        let (peer, names) = (self.peer()?.clone(), Names::new(project.root(), cwd));
        let session_id = SessionId::new(id.as_str());
        let feed = Arc::new(Feed::new(peer.clone(), session_id.clone(), names.clone()));
        let connected = project.connect(self.server.clone()).await?;
        let mut session = Session::new(project, connected, feed.clone(), false);
        session.diagnostics = self.diagnostics.clone();
        if peer.can.fs.read_text_file {
            session.buffers =
                Some(Arc::new(Buffers::new(Files { peer, session: session_id, names })));
        }
        // Indexing begins while the user types. A prompt reports whatever is wrong with it.
        let Session { project, watcher, .. } = session.clone();
        tokio::spawn(async move {
            if project.indexing_question().is_none() && project.allow_indexing().is_ok() {
                let _ = watcher.status().await;
            }
        });
        let thread = Arc::new(Thread::new(id, session, feed));
        let mut threads = self.threads.lock();
        Ok(threads.entry(thread.id.as_str().to_owned()).or_insert(thread).clone())
    }

    fn list(&self, request: ListSessionsRequest) -> anyhow::Result<ListSessionsResponse> {
        let cwd = request.cwd.map_or_else(std::env::current_dir, Ok)?;
        let sessions = self.project(&cwd)?.conversations().into_iter().map(|it| {
            let updated = jiff::Timestamp::try_from(it.updated).ok().map(|it| it.to_string());
            SessionInfo::new(it.id, &cwd).title(it.title).updated_at(updated)
        });
        Ok(ListSessionsResponse::new(sessions.collect()))
    }
}

/// In the form that `.mcp.json` has.
fn entry_of(server: McpServer) -> Option<(String, Value)> {
    let remote = |kind, url, headers: Vec<HttpHeader>| {
        let headers = Map::from_iter(headers.into_iter().map(|it| (it.name, it.value.into())));
        json!({ "type": kind, "url": url, "headers": headers })
    };
    Some(match server {
        McpServer::Http(it) => (it.name, remote("http", it.url, it.headers)),
        McpServer::Sse(it) => (it.name, remote("sse", it.url, it.headers)),
        McpServer::Stdio(it) => {
            let env = Map::from_iter(it.env.into_iter().map(|it| (it.name, it.value.into())));
            (it.name, json!({ "command": it.command, "args": it.args, "env": env }))
        }
        _ => return None,
    })
}

fn failure(code: ErrorCode, error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::new(code, format!("{error:#}")))
}

pub(super) fn parse<T: DeserializeOwned>(parameters: Value) -> anyhow::Result<T> {
    serde_json::from_value(parameters).context("the parameters are wrong")
}

pub(super) fn now(result: impl Serialize + Send + 'static) -> Reply {
    later(async { Ok(result) })
}

pub(super) fn later<T: Serialize>(
    result: impl Future<Output = anyhow::Result<T>> + Send + 'static,
) -> Reply {
    async { Ok(serde_json::to_value(result.await?)?) }.boxed()
}

/// For work that blocks.
pub(super) fn aside<T: Serialize + Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Reply {
    later(async { tokio::task::spawn_blocking(work).await? })
}
