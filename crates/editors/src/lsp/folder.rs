//! A workspace folder as one editor has it: the open documents, and which of them Tab may see.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ibeam_client::Project;
use ibeam_client::tab::Tab;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tower_lsp_server::Client;
use tower_lsp_server::ls_types::{
    DidChangeTextDocumentParams, InitializeParams, TextDocumentItem, Uri,
};

use super::Server;
use super::document::{Document, Encoding, file_of};
use super::indexing::Index;
use super::settings::Settings;
use super::status::{self, Pause};

/// The editor, and what it said that it can do.
#[derive(Clone)]
pub(super) struct Editor {
    pub client: Client,
    pub encoding: Encoding,
    pub shows_progress: bool,
    pub shows_status: bool,
    pub checks_versions: bool,
    /// Neovim splits a completion at LF, and would keep each CR as text.
    pub wants_lf: bool,
}

pub(super) struct Folder {
    pub editor: Editor,
    /// Starting it may download and load a model, so that waits until it is turned on.
    pub tab: LazyLock<Arc<Tab>, Box<dyn FnOnce() -> Arc<Tab> + Send>>,
    pub index: Arc<Index>,
    pub state: Mutex<State>,
    root: PathBuf,
    pause: watch::Sender<Option<Pause>>,
}

#[derive(Default)]
pub(super) struct State {
    pub documents: HashMap<PathBuf, Document>,
    pub settings: Settings,
    revisions: u64,
    /// Ends the snooze.
    alarm: Option<AbortOnDropHandle<()>>,
}

impl Folder {
    pub async fn open(server: &Server, params: &InitializeParams) -> anyhow::Result<Arc<Self>> {
        let folders = params.workspace_folders.iter().flatten().map(|folder| &folder.uri);
        #[allow(deprecated)]
        let named = folders.chain(&params.root_uri).find_map(file_of);
        let (home, folder) =
            (server.home.clone(), named.clone().unwrap_or(server.fallback.clone()));
        // The first opening of a repository walks its whole history.
        let project = tokio::task::spawn_blocking(move || Project::open(&home, &folder)).await??;

        let can = &params.capabilities;
        let encodings = can.general.as_ref().and_then(|it| it.position_encodings.as_deref());
        let edits = can.workspace.as_ref().and_then(|it| it.workspace_edit.as_ref());
        let options = params.initialization_options.as_ref();
        let editor = Editor {
            client: server.client.clone(),
            encoding: Encoding::choose(encodings.unwrap_or_default()),
            shows_progress: can.window.as_ref().and_then(|it| it.work_done_progress) == Some(true),
            shows_status: options.is_some_and(|options| options["ibeam"]["status"] == true),
            wants_lf: params.client_info.as_ref().is_some_and(|it| it.name == "Neovim"),
            checks_versions: edits.and_then(|it| it.document_changes) == Some(true),
        };
        let address = server.server.clone();
        Ok(Arc::new(Self {
            root: project.root().to_owned(),
            index: Index::new(project.clone(), address.clone(), named, editor.clone()),
            tab: LazyLock::new(Box::new(move || Tab::start(project, address))),
            editor,
            state: Mutex::default(),
            pause: watch::Sender::default(),
        }))
    }

    pub fn start_reporting(self: &Arc<Self>) {
        let (folder, pause) = (self.clone(), self.pause.subscribe());
        let health = move || folder.tab.health();
        tokio::spawn(status::report(self.editor.clone(), health, pause, self.index.status()));
        tokio::spawn(self.index.clone().keep_up());
    }

    pub fn open_document(self: &Arc<Self>, item: TextDocumentItem) {
        let Some(path) = self.path_of(&item.uri) else { return };
        self.close_document(&item.uri);
        let mut state = self.state.lock();
        state.revisions += 1;
        let document = Document::new(item, self.editor.encoding, state.revisions);
        state.documents.insert(path, document);
        self.share(&mut state);
    }

    pub fn change_document(self: &Arc<Self>, params: DidChangeTextDocumentParams) {
        let Some(path) = self.path_of(&params.text_document.uri) else { return };
        let State { documents, revisions, .. } = &mut *self.state.lock();
        let Some(document) = documents.get_mut(&path) else { return };
        *revisions += 1;
        (document.version, document.revision) = (params.text_document.version, *revisions);
        for change in params.content_changes {
            let whole = 0..document.text().len();
            let replaced = change.range.map_or(whole, |range| document.offsets(range));
            document.replace(replaced.clone(), &change.text);
            if document.is_shared {
                self.tab.change(&path, replaced, &change.text);
            }
        }
    }

    pub fn close_document(self: &Arc<Self>, uri: &Uri) {
        let Some(path) = self.path_of(uri) else { return };
        if self.state.lock().documents.remove(&path).is_some_and(|it| it.is_shared) {
            self.tab.close(&path);
        }
    }

    /// Some editors send every server's settings, or none, so those without `ibeam` change nothing.
    pub fn configure(&self, all: &Value) -> serde_json::Result<()> {
        if all["ibeam"].is_null() {
            return Ok(());
        }
        let settings = Settings::deserialize(&all["ibeam"])?;
        let mut state = self.state.lock();
        state.settings = settings;
        self.share(&mut state);
        Ok(())
    }

    pub fn snooze(self: &Arc<Self>, length: Duration) {
        let folder = self.clone();
        let wake = async move {
            tokio::time::sleep(length).await;
            folder.snooze(Duration::ZERO);
        };
        let mut state = self.state.lock();
        state.alarm = (!length.is_zero()).then(|| AbortOnDropHandle::new(tokio::spawn(wake)));
        self.share(&mut state);
    }

    /// Tab sends what it holds to the model, as context for other files too. So where it is turned
    /// off, it holds nothing.
    fn share(&self, state: &mut State) {
        let is_snoozed = state.alarm.is_some();
        for (path, document) in &mut state.documents {
            let is_wanted = !is_snoozed && state.settings.tab.covers(&document.language);
            match (std::mem::replace(&mut document.is_shared, is_wanted), is_wanted) {
                (false, true) => self.tab.open(path, &document.language, document.text().into()),
                (true, false) => self.tab.close(path),
                _ => {}
            }
        }
        let pause = match state.settings.tab.enabled {
            true => is_snoozed.then_some(Pause::Snoozed),
            false => Some(Pause::Off),
        };
        self.pause.send_if_modified(|now| std::mem::replace(now, pause) != pause);
    }

    /// A buffer that was never saved counts as a file of its name, so the policy covers it too.
    pub fn path_of(&self, uri: &Uri) -> Option<PathBuf> {
        match uri.scheme().as_str() {
            "untitled" => Some(self.root.join(uri.to_file_path()?)),
            _ => file_of(uri),
        }
    }

    /// `None` unless Tab has the document.
    pub fn read<T>(&self, path: &Path, read: impl FnOnce(&Document) -> Option<T>) -> Option<T> {
        self.state.lock().documents.get(path).filter(|it| it.is_shared).and_then(read)
    }
}
