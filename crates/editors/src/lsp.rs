//! The language server: Tab, next edits and the index's progress.
//!
//! Invariant: changes take effect in order, and before any later request. The library starts
//! handlers in the order of their messages, so none may wait for anything before it has applied its
//! change or read its position.

mod document;
mod extensions;
mod folder;
mod indexing;
mod input;
mod progress;
mod settings;
mod status;
mod suggestions;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use ibeam_client::ServerAddress;
use ibeam_host::home::Home;
use serde_json::Value;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::{
    CodeActionParams, CodeActionProviderCapability, CodeActionResponse,
    DidChangeConfigurationParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, ExecuteCommandOptions, ExecuteCommandParams, InitializeParams,
    InitializeResult, InitializedParams, InlineCompletionList, InlineCompletionParams, MessageType,
    OneOf, ServerCapabilities, ServerInfo, TextDocumentPositionParams, TextDocumentSyncKind,
    TextDocumentSyncOptions,
};
use tower_lsp_server::{Client, LanguageServer, LspService};

use self::extensions::{Found, INDEX, ProposedEdit, SNOOZE, SearchParams};
use self::folder::Folder;

/// Serves until the input ends. `folder` is the workspace if the editor names none.
pub async fn serve(home: Home, folder: PathBuf, server: ServerAddress) -> anyhow::Result<()> {
    let new = |client| Server { client, home, fallback: folder, server, folder: OnceLock::new() };
    let (service, socket) = LspService::build(new)
        .custom_method("textDocument/inlineCompletion", Server::inline_completion)
        .custom_method("ibeam/nextEdit", Server::next_edit)
        .custom_method("ibeam/dismissNextEdit", Server::dismiss_next_edit)
        .custom_method("ibeam/didFocus", Server::did_focus)
        .custom_method("ibeam/search", Server::search)
        .finish();
    let (input, ended) = input::mended();
    // By default four requests that wait for a model would hold up every change and cancellation.
    let transport = tower_lsp_server::Server::new(input, tokio::io::stdout(), socket)
        .concurrency_level(usize::MAX);
    tokio::select! {
        () = transport.serve(service) => Ok(()),
        result = ended => result,
    }
}

struct Server {
    client: Client,
    home: Home,
    fallback: PathBuf,
    server: ServerAddress,
    /// The library lets no other message through until `initialize` has set it.
    folder: OnceLock<Arc<Folder>>,
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let folder = Folder::open(self, &params).await.map_err(failure)?;
        let sync = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            ..Default::default()
        };
        let capabilities = ServerCapabilities {
            position_encoding: Some(folder.editor.encoding.kind()),
            text_document_sync: Some(sync.into()),
            inline_completion_provider: Some(OneOf::Left(true)),
            code_action_provider: Some(CodeActionProviderCapability::Simple(true)),
            execute_command_provider: Some(ExecuteCommandOptions {
                commands: vec![SNOOZE.into(), INDEX.into()],
                ..Default::default()
            }),
            ..Default::default()
        };
        if let Some(options) = &params.initialization_options {
            self.configure(&folder, options);
        }
        self.folder.get_or_init(|| folder);
        let version = Some(env!("CARGO_PKG_VERSION").into());
        let server_info = Some(ServerInfo { name: "ibeam".into(), version });
        Ok(InitializeResult { capabilities, server_info, offset_encoding: None })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.with(Folder::start_reporting);
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.with(|folder| folder.open_document(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.with(|folder| folder.change_document(params));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.with(|folder| folder.close_document(&params.text_document.uri));
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.with(|folder| self.configure(folder, &params.settings));
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        Ok(Some(self.folder()?.next_edit_action(params).await.into_iter().collect()))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let folder = self.folder()?;
        match params.command.as_str() {
            SNOOZE => folder.snooze(extensions::snooze_length(&params.arguments)?),
            INDEX => folder.index.ask_again(),
            other => return Err(Error::invalid_params(format!("there is no command {other}"))),
        }
        Ok(None)
    }
}

impl Server {
    async fn inline_completion(
        &self,
        params: InlineCompletionParams,
    ) -> Result<InlineCompletionList> {
        let items = self.folder()?.complete(params).await.into_iter().collect();
        Ok(InlineCompletionList { items })
    }

    async fn next_edit(&self, at: TextDocumentPositionParams) -> Result<Option<ProposedEdit>> {
        Ok(self.folder()?.next_edit(&at).await)
    }

    async fn dismiss_next_edit(&self, _: Value) {
        self.with(|folder| folder.tab.dismiss_next_edit());
    }

    async fn did_focus(&self, at: TextDocumentPositionParams) {
        self.with(|folder| folder.look_at(&at));
    }

    async fn search(&self, params: SearchParams) -> Result<Vec<Found>> {
        self.folder()?.search(params).await.map_err(failure)
    }

    fn folder(&self) -> Result<&Arc<Folder>> {
        self.folder.get().ok_or_else(Error::invalid_request)
    }

    fn with(&self, act: impl FnOnce(&Arc<Folder>)) {
        if let Some(folder) = self.folder.get() {
            act(folder);
        }
    }

    fn configure(&self, folder: &Folder, all: &Value) {
        if let Err(error) = folder.configure(all) {
            let message = format!("ibeam's settings were left as they were: {error}");
            let client = self.client.clone();
            tokio::spawn(async move { client.show_message(MessageType::WARNING, message).await });
        }
    }
}

fn failure(error: anyhow::Error) -> Error {
    /// The protocol's `RequestFailed`.
    const FAILED: i64 = -32803;
    Error { code: FAILED.into(), message: format!("{error:#}").into(), data: None }
}
