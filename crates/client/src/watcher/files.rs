//! The workspace's files as they are now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ibeam_host::files::write_private;
use ibeam_protocol::Id;
use ibeam_workspace::{Changes, IndexedFile, Scanner, Tree, Workspace};
use parking_lot::Mutex;

use super::events::FileEvents;

pub(super) struct Snapshot {
    pub(super) tree: Arc<Tree>,
    by_id: OnceLock<HashMap<Id, Vec<IndexedFile>>>,
}

impl Snapshot {
    pub(super) fn id(&self) -> Id {
        self.tree.root().id
    }

    /// The files with this content, of which there may be several.
    pub(super) fn copies(&self, id: &[u8]) -> &[IndexedFile] {
        let by_id = self.by_id.get_or_init(|| {
            let mut by_id = HashMap::<Id, Vec<IndexedFile>>::new();
            self.tree.files().for_each(|file| by_id.entry(file.id).or_default().push(file.clone()));
            by_id
        });
        Id::try_from(id).ok().and_then(|id| by_id.get(&id)).map_or(&[], Vec::as_slice)
    }
}

pub(super) struct Files {
    events: FileEvents,
    scanner: Mutex<Scanner>,
    latest: Mutex<Option<Arc<Snapshot>>>,
    stat_cache: PathBuf,
}

impl Files {
    pub(super) fn new(workspace: Workspace, state: &Path) -> Self {
        let stat_cache = state.join("stat-cache");
        let saved = std::fs::read(&stat_cache).unwrap_or_default();
        Self {
            events: FileEvents::new(workspace.root(), &state.join("markers")),
            scanner: Mutex::new(Scanner::new(workspace, &saved)),
            latest: Mutex::default(),
            stat_cache,
        }
    }

    /// Reflects every change made before this call.
    pub(super) async fn now(self: &Arc<Self>) -> anyhow::Result<Arc<Snapshot>> {
        let files = self.clone();
        tokio::task::spawn_blocking(move || files.scan()).await?
    }

    /// The result of the last scan, without waiting for one that is under way.
    pub(super) fn latest(&self) -> Option<Arc<Snapshot>> {
        self.latest.lock().clone()
    }

    fn scan(&self) -> anyhow::Result<Arc<Snapshot>> {
        let mut scanner = self.scanner.lock();
        let changes = self.events.drain();
        if let Changes::Paths(paths) = &changes
            && let Some(latest) = self.latest().filter(|_| paths.is_empty())
        {
            return Ok(latest);
        }
        let tree = scanner
            .scan(&changes, &|folder| self.events.watch(folder))
            .inspect_err(|_| self.events.distrust())?;
        let snapshot = Arc::new(Snapshot { tree, by_id: OnceLock::new() });
        let previous = self.latest.lock().replace(snapshot.clone());
        // Saving costs as much as a walk, so only a walk that found something new does it.
        if matches!(changes, Changes::Everything)
            && previous.is_none_or(|it| it.id() != snapshot.id())
        {
            // Without the cache, the next start is only slower.
            let _ = write_private(&self.stat_cache, &scanner.save());
        }
        Ok(snapshot)
    }

    /// Makes the next look a full walk.
    pub(super) fn distrust_events(&self) {
        self.events.distrust();
    }

    pub(super) async fn changed(&self) {
        self.events.changed().await;
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.events.warning()
    }
}
