//! The watcher: one background process for each workspace.
//!
//! It owns the file watch, the Merkle tree, sync and search, so that commands and editors share
//! them. It takes in pending file events before it answers, so an answer is never older than its
//! question.

mod checkpoints;
mod events;
mod files;
mod handle;
mod leases;
mod memory;
mod rank;
mod search;
mod service;
mod snapshot;
pub(crate) mod state;
mod sync;
mod tally;
mod upload;
mod vectors;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ibeam_host::activity::Activity;
use ibeam_protocol::watcher::Progress;
use ibeam_protocol::watcher::watcher_server::WatcherServer;
use ibeam_workspace::Workspace;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_stream::wrappers::UnixListenerStream;

use self::checkpoints::Keeper;
use self::events::FileEvents;
use self::files::{Files, Snapshot};
pub use self::handle::WatcherHandle;
use self::leases::Leases;
pub use self::search::{MAX_QUERY_BYTES, MAX_RESULTS};
use self::tally::Tally;
use crate::{Connection, Project, ServerAddress};

const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
/// Catches whatever the file watch missed, and an index that the server has lost.
const COMPARE_EVERY: Duration = Duration::from_secs(3 * 60);
/// Lets a burst of events, such as a checkout's, become one sync.
const SETTLE: Duration = Duration::from_millis(200);

struct Watcher {
    workspace: Workspace,
    connection: Connection,
    files: Arc<Files>,
    keeper: Arc<Keeper>,
    /// The snapshot that the server is believed to have. Held for the length of a sync.
    synced: tokio::sync::Mutex<Option<Arc<Snapshot>>>,
    /// Held while a batch is embedded and counted.
    embedding: tokio::sync::Mutex<()>,
    /// Commands that are waiting for vectors.
    hurried: Activity,
    newly_synced: Notify,
    progress: watch::Sender<Option<Progress>>,
    /// The latest failure of each kind of background work.
    warnings: Mutex<BTreeMap<&'static str, String>>,
    /// Whether a command has been told that files can't be watched.
    has_warned: AtomicBool,
    leases: Leases,
    path_index: Arc<Mutex<rank::PathIndex>>,
    tally: Tally,
    calls: Activity,
}

/// Runs the watcher in this process, with the fingerprints that its starter worked out.
pub async fn serve(project: Project, fingerprint: String, server: String) -> anyhow::Result<()> {
    let server = ServerAddress::inherited(&project.home, server)?;
    ibeam_host::priority::heed_tab(&project.home);
    let events =
        Arc::new(FileEvents::new(&project.workspace, &project.state().join(state::MARKERS)));
    let watcher = Arc::new(Watcher {
        workspace: project.workspace.clone(),
        connection: Connection::new(server)?,
        files: Arc::new(Files::new(project.workspace.clone(), events.clone(), &project.state())),
        keeper: Arc::new(Keeper::new(&project, events)),
        synced: Default::default(),
        embedding: Default::default(),
        hurried: Activity::default(),
        newly_synced: Notify::new(),
        progress: watch::Sender::default(),
        warnings: Mutex::default(),
        has_warned: AtomicBool::new(false),
        leases: Leases::new(project.workspace.clone(), &project.state().join(state::HOLDER))?,
        path_index: Arc::default(),
        tally: Tally::load(project.state().join(state::TALLY)),
        calls: Activity::default(),
    });
    let service = WatcherServer::new(service::Service(watcher.clone()));
    let calls = watcher.calls.clone();
    project
        .watcher(fingerprint)
        .serve(calls, IDLE_LIMIT, async |listener, retirement| {
            tokio::spawn(watcher.clone().keep_in_sync());
            tokio::spawn(watcher.clone().keep_comparing());
            tokio::spawn(watcher.clone().keep_leases());
            tokio::spawn(watcher.clone().embed_in_background());
            let incoming = UnixListenerStream::new(listener);
            let server = tonic::transport::Server::builder();
            Ok(server.serve_with_incoming_shutdown(service, incoming, retirement).await?)
        })
        .await
}

impl Watcher {
    /// The command that started this process asks for the first sync.
    async fn keep_in_sync(self: Arc<Self>) {
        loop {
            self.files.changed().await;
            tokio::time::sleep(SETTLE).await;
            self.note("sync", self.sync().await.err());
        }
    }

    async fn keep_comparing(self: Arc<Self>) {
        loop {
            tokio::time::sleep(COMPARE_EVERY).await;
            self.note("checkpoints", self.keeper.aside(|keeper| keeper.compare()).await.err());
            self.note("sync", self.compare().await.err());
        }
    }

    /// Syncs, trusting neither the file events nor what the server had before.
    async fn compare(&self) -> anyhow::Result<()> {
        if self.files.latest().is_some() {
            self.files.walk_aside().await?;
        }
        self.leases.renew();
        self.sync_and_verify().await?;
        memory::release();
        Ok(())
    }

    fn note(&self, work: &'static str, failure: Option<anyhow::Error>) {
        match failure {
            Some(error) => self.warnings.lock().insert(work, format!("{error:#}")),
            None => self.warnings.lock().remove(work),
        };
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.warnings.lock().values().cloned().collect();
        // A server that is down fails every kind of work alike.
        warnings.dedup();
        warnings
    }

    /// Reports progress until the returned value is dropped.
    fn begin(&self, label: &'static str, total: u64) -> Stage<'_> {
        let stage = Stage { progress: &self.progress, label, total };
        stage.reached(0);
        stage
    }

    fn index_key(&self) -> Vec<u8> {
        self.workspace.keys().index.to_wire()
    }
}

struct Stage<'a> {
    progress: &'a watch::Sender<Option<Progress>>,
    label: &'static str,
    total: u64,
}

impl Stage<'_> {
    fn reached(&self, done: u64) {
        self.progress.send_replace(Some(Progress {
            label: self.label.into(),
            done,
            total: self.total,
        }));
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.progress.send_if_modified(|now| now.take_if(|now| now.label == self.label).is_some());
    }
}
