//! The workspace's files as they are now.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ibeam_host::files::write_cached;
use ibeam_protocol::Id;
use ibeam_workspace::{Changes, Scanner, Tree, Workspace};
use parking_lot::Mutex;

use super::events::{FileEvents, Reader};
pub(super) use super::snapshot::Snapshot;
use super::state;

pub(super) struct Files {
    root: PathBuf,
    events: Arc<FileEvents>,
    scanning: Mutex<Scanning>,
    latest: Mutex<Option<Arc<Snapshot>>>,
    stat_cache: PathBuf,
    /// The snapshot at which [`Self::walk_aside`] last saved the stat cache. Held for a walk.
    saved_at: Mutex<Option<Id>>,
}

struct Scanning {
    scanner: Scanner,
    /// What has been taken in since a walk aside began, which that walk may have missed.
    since_walk: Option<Vec<Changes>>,
}

impl Files {
    pub(super) fn new(workspace: Workspace, events: Arc<FileEvents>, state: &Path) -> Self {
        let stat_cache = state.join(state::STAT_CACHE);
        let saved = std::fs::read(&stat_cache).unwrap_or_default();
        Self {
            root: workspace.root().to_owned(),
            events,
            scanning: Mutex::new(Scanning {
                scanner: Scanner::new(workspace, &saved),
                since_walk: None,
            }),
            latest: Mutex::default(),
            stat_cache,
            saved_at: Mutex::default(),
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
        let mut scanning = self.scanning.lock();
        let (changes, latest) = (self.events.drain(Reader::Index), self.latest());
        if let (Changes::Paths(paths), Some(latest)) = (&changes, &latest)
            && paths.is_empty()
        {
            return Ok(latest.clone());
        }
        if let Some(taken) = &mut scanning.since_walk {
            taken.push(changes.clone());
        }
        let snapshot = self.publish(self.apply(&mut scanning.scanner, &changes)?);
        if latest.is_none() {
            self.save(&scanning.scanner);
        }
        Ok(snapshot)
    }

    /// Looks at everything, in case an event was lost. It works on a copy and on one thread of its
    /// own, so that no search waits for it.
    pub(super) async fn walk_aside(self: &Arc<Self>) -> anyhow::Result<()> {
        let files = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut saved_at = files.saved_at.lock();
            let thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
            let mut copy = {
                let mut scanning = files.scanning.lock();
                scanning.since_walk = Some(Vec::new());
                scanning.scanner.clone()
            };
            let walked = thread.install(|| files.apply(&mut copy, &Changes::Everything));

            let mut scanning = files.scanning.lock();
            let missed = scanning.since_walk.take().unwrap_or_default();
            let tree = match missed.into_iter().reduce(Changes::and) {
                Some(missed) => walked.and_then(|_| files.apply(&mut copy, &missed))?,
                None => walked?,
            };
            let replaced = std::mem::replace(&mut scanning.scanner, copy.clone());
            let id = files.publish(tree).id();
            drop(scanning);
            drop(replaced);
            if saved_at.replace(id) != Some(id) {
                files.save(&copy);
            }
            Ok(())
        })
        .await?
    }

    fn apply(&self, scanner: &mut Scanner, changes: &Changes) -> anyhow::Result<Arc<Tree>> {
        let tree = scanner.scan(changes, &|folder| {
            ibeam_host::priority::give_way();
            self.events.watch(folder);
        });
        tree.inspect_err(|_| self.distrust_events())
    }

    /// Only with `scanning` locked.
    fn publish(&self, tree: Arc<Tree>) -> Arc<Snapshot> {
        let snapshot = Arc::new(Snapshot::after(self.latest().as_deref(), tree));
        self.latest.lock().insert(snapshot).clone()
    }

    fn save(&self, scanner: &Scanner) {
        // Without the cache, the next start is only slower.
        let _ = write_cached(&self.stat_cache, &scanner.save());
    }

    /// Makes the next look read these files again, whether or not an event names them.
    pub(super) fn recheck<'a>(&self, paths: impl IntoIterator<Item = &'a str>) {
        self.events.add(paths.into_iter().map(|path| self.root.join(path)));
    }

    /// Makes the next look a full walk.
    pub(super) fn distrust_events(&self) {
        self.events.distrust(Reader::Index);
    }

    pub(super) async fn changed(&self) {
        self.events.changed().await;
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.events.warning()
    }
}
