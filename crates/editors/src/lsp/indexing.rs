//! Indexes the folder, follows the watcher's work, and searches.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::ensure;
use ibeam_client::watcher::MAX_RESULTS;
use ibeam_client::{Event, Frontend, Project, ServerAddress};
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tower_lsp_server::ls_types::{MessageType, Position, Range, Uri};

use super::extensions::{Found, INDEX, IndexState, IndexStatus, SearchParams};
use super::folder::{Editor, Folder};
use super::progress::Bar;

const TITLE: &str = "Indexing";
const DEFAULT_RESULTS: u32 = 20;
/// The longest that a search waits for indexing.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Index {
    project: Project,
    server: ServerAddress,
    /// The folder that the editor named, as it spelled it.
    named: Option<PathBuf>,
    editor: Editor,
    status: watch::Sender<IndexStatus>,
    has_consent: AtomicBool,
    asked: Notify,
}

impl Index {
    pub fn new(
        project: Project,
        server: ServerAddress,
        named: Option<PathBuf>,
        editor: Editor,
    ) -> Arc<Self> {
        let status = IndexStatus { message: "Starting".into(), ..IndexStatus::default() };
        let status = watch::Sender::new(status);
        let (has_consent, asked) = (AtomicBool::new(false), Notify::new());
        Arc::new(Self { project, server, named, editor, status, has_consent, asked })
    }

    pub fn status(&self) -> watch::Receiver<IndexStatus> {
        self.status.subscribe()
    }

    /// The user asks for indexing, which is also consent to it.
    pub fn ask_again(&self) {
        self.has_consent.store(true, Ordering::Relaxed);
        self.asked.notify_one();
    }

    pub async fn keep_up(self: Arc<Self>) {
        if let Some(question) = self.question().await {
            self.set(IndexState::NeedsConsent, &question, 0, 0);
            self.log(MessageType::INFO, format!("{question} Run the command {INDEX} to do so."));
            self.asked.notified().await;
        }
        let mut retry = None;
        loop {
            // A retry stays out of sight until it gets somewhere.
            let run = Run { index: &self, bar: Mutex::default() };
            if retry.is_none() {
                run.show(Event::Progress { label: "Starting", done: 0, total: 0, in_bytes: false });
            }
            let outcome = self.sync(&run).await;
            if let Err(error) = &outcome {
                self.set(IndexState::Failed, &format!("{error:#}"), 0, 0);
                if retry.is_none() {
                    self.log(MessageType::WARNING, format!("Indexing failed: {error:#}"));
                }
            }
            // A retry may find the work done, and the editor last heard of a failure.
            let recovery = || outcome.is_ok().then(|| Bar::begin(&self.editor, TITLE));
            if let Some(bar) = run.bar.into_inner().or_else(recovery) {
                // Not what the watcher is still doing, since a bar's last words stay on show.
                let status = self.status.borrow().clone();
                bar.end(&if outcome.is_ok() { counted(status.files) } else { status.message });
            }
            retry = outcome.err().map(|_| retry.map_or(FIRST_RETRY, |it| LAST_RETRY.min(it * 2)));
            let wait = async {
                match retry {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => self.follow().await,
                }
            };
            tokio::select! {
                () = wait => {}
                () = self.asked.notified() => retry = None,
            }
        }
    }

    /// What the user must agree to first. An editor that names no folder may be anywhere.
    async fn question(&self) -> Option<String> {
        let (project, root) = (self.project.clone(), self.project.root());
        if self.named.is_none() && !root.join(".git").exists() {
            return Some(format!("{} is not a git repository. Index it?", root.display()));
        }
        tokio::task::spawn_blocking(move || project.indexing_question()).await.ok()?
    }

    async fn sync(&self, run: &Run<'_>) -> anyhow::Result<()> {
        self.project.allow_indexing()?;
        let (_, watcher) = self.project.connect(self.server.clone()).await?;
        // A search syncs first. Unlike `index`, it leaves the counts that `ibeam index` reports.
        watcher.search("main", 1, None, run).await?;
        self.set_ready(watcher.status().await?);
        Ok(())
    }

    /// The watcher goes on by itself, with vectors and with changes. This never starts one.
    async fn follow(&self) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if let Some(watcher) = self.project.running_watcher(&self.server).await
                && let Ok(status) = watcher.status().await
                // A new watcher has counted nothing until it is asked for something.
                && status.files > 0
            {
                self.set_ready(status);
            }
        }
    }

    fn set_ready(&self, watcher: ibeam_protocol::watcher::StatusResponse) {
        let (files, progress) = (watcher.files, watcher.progress.unwrap_or_default());
        let parts = [counted(files), progress.label].into_iter().chain(watcher.warnings);
        let message = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ");
        let (state, done, total) = (IndexState::Ready, progress.done, progress.total);
        self.status.send_replace(IndexStatus { state, message, files, done, total });
    }

    fn set(&self, state: IndexState, message: &str, done: u64, total: u64) {
        let message = message.to_owned();
        self.status.send_modify(|it| *it = IndexStatus { state, message, done, total, ..*it });
    }

    fn log(&self, level: MessageType, message: String) {
        let client = self.editor.client.clone();
        tokio::spawn(async move { client.log_message(level, message).await });
    }

    /// Through the editor's own name for the folder, or it would open a second copy of the file.
    fn uri(&self, path: &str) -> Option<Uri> {
        let real = self.project.root().join(path);
        let respell =
            |named: &Path| Some(named.join(real.strip_prefix(named.canonicalize().ok()?).ok()?));
        Uri::from_file_path(self.named.as_deref().and_then(respell).unwrap_or(real))
    }
}

fn counted(files: u64) -> String {
    format!("{files} file{} indexed", if files == 1 { "" } else { "s" })
}

impl Folder {
    pub async fn search(&self, params: SearchParams) -> anyhow::Result<Vec<Found>> {
        let (index, limit) = (&self.index, params.limit.unwrap_or(DEFAULT_RESULTS));
        ensure!((1..=MAX_RESULTS).contains(&limit), "`limit` must be from 1 to {MAX_RESULTS}");
        ensure!(
            index.has_consent.load(Ordering::Relaxed) || index.question().await.is_none(),
            "this folder is not indexed yet; run the command {INDEX} to agree to that"
        );
        let (_, watcher) = index.project.connect(index.server.clone()).await?;
        let results = watcher.search(&params.query, limit, Some(PATIENCE), &Unseen).await?;
        let found = results.hits.into_iter().filter_map(|hit| {
            let excerpt = hit.excerpt?;
            let start = Position::new(excerpt.start_line.saturating_sub(1), 0);
            Some(Found {
                uri: index.uri(&excerpt.path)?,
                range: Range::new(start, Position::new(excerpt.end_line, 0)),
                path: excerpt.path,
                score: hit.score,
                text: excerpt.text,
            })
        });
        Ok(found.collect())
    }
}

/// One attempt at indexing.
struct Run<'a> {
    index: &'a Index,
    bar: Mutex<Option<Bar>>,
}

impl Frontend for Run<'_> {
    fn show(&self, event: Event<'_>) {
        match event {
            Event::Progress { label, done, total, .. } => {
                self.index.set(IndexState::Indexing, label, done, total);
                let mut bar = self.bar.lock();
                let bar = bar.get_or_insert_with(|| Bar::begin(&self.index.editor, TITLE));
                bar.report(label, done, total);
            }
            Event::Notice(notice) => self.index.log(MessageType::WARNING, notice.to_owned()),
            _ => {}
        }
    }

    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
}

struct Unseen;

impl Frontend for Unseen {
    fn show(&self, _: Event<'_>) {}

    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
}
