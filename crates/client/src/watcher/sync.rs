//! Brings the server's index up to the workspace's snapshot, sending only what it lacks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use ibeam_host::priority::stepping_back;
use ibeam_protocol::Id;
use ibeam_protocol::index::{Ids, LackingRequest};
use ibeam_workspace::{Cleared, Difference, Folder, IndexedFile, Workspace};

use super::Watcher;
use super::files::Snapshot;
use super::upload::Lacking;

/// Of each kind. This many take 2 MB.
const IDS_PER_QUESTION: usize = 100_000;
const ATTEMPTS: usize = 3;
/// A longer one must not slow Tab's model.
const QUICK_SYNC: Duration = Duration::from_millis(250);

pub(super) struct Synced {
    pub(super) snapshot: Arc<Snapshot>,
    /// False if files kept changing under the sync, so the server has only part of the snapshot.
    pub(super) is_whole: bool,
}

impl Watcher {
    /// Costs no message if nothing has changed.
    pub(super) async fn sync(&self) -> anyhow::Result<Synced> {
        let mut synced = self.synced.lock().await;
        stepping_back(QUICK_SYNC, self.catch_up(&mut synced)).await
    }

    async fn catch_up(&self, synced: &mut Option<Arc<Snapshot>>) -> anyhow::Result<Synced> {
        let mut attempts = 0;
        loop {
            let snapshot = {
                let _stage = self.files.latest().is_none().then(|| self.begin("Reading files", 0));
                self.files.now().await?
            };
            let mut is_whole = synced.as_ref().is_some_and(|known| known.id() == snapshot.id());
            if !is_whole {
                // Taken, so that a failure leaves no belief that may be wrong.
                let known = synced.take();
                is_whole =
                    self.upload(self.find_lacking(&snapshot, known.as_deref()).await?).await?;
                self.newly_synced.notify_one();
            }
            if is_whole {
                self.leases.want(snapshot.id());
            }
            attempts += 1;
            if is_whole || attempts == ATTEMPTS {
                *synced = is_whole.then(|| snapshot.clone());
                self.note("sync", None);
                return Ok(Synced { snapshot, is_whole });
            }
        }
    }

    /// Asks the server even if nothing has changed here, which costs one small message.
    pub(super) async fn sync_and_verify(&self) -> anyhow::Result<Synced> {
        self.synced.lock().await.take();
        self.sync().await
    }

    /// Descends from the root, a level a message. With a snapshot that the server is known to have,
    /// all that differs from it is asked about in one.
    async fn find_lacking<'a>(
        &self,
        snapshot: &'a Snapshot,
        known: Option<&'a Snapshot>,
    ) -> anyhow::Result<Lacking<'a>> {
        let root = snapshot.tree.root();
        let (mut folders, mut files) = (vec![root], Vec::new());
        if let Some(known) = known {
            Difference { folders, added: files, .. } = snapshot.tree.since(Some(&known.tree));
        }
        let (mut lacking, mut lacked_folders) = (Lacking::default(), HashSet::new());
        let mut lacked_files = HashSet::new();
        while !folders.is_empty() || !files.is_empty() {
            let absent = self.absent_among(&folders, &files).await?;
            files.retain(|file| absent.contains(&file.id) && lacked_files.insert(file.id));
            lacking.files.extend(files.drain(..).cloned());
            folders
                .retain(|folder| absent.contains(&folder.id) && lacked_folders.insert(folder.id));
            if known.is_some() {
                break;
            }
            files.extend(folders.iter().flat_map(|folder| folder.files()));
            folders = folders.iter().flat_map(|folder| folder.folders()).collect();
        }
        list_children_first(root, &mut lacked_folders, &mut lacking.folders);
        Ok(lacking)
    }

    async fn absent_among(
        &self,
        folders: &[&Arc<Folder>],
        files: &[&IndexedFile],
    ) -> anyhow::Result<HashSet<Id>> {
        let mut absent = HashSet::new();
        for start in (0..folders.len().max(files.len())).step_by(IDS_PER_QUESTION) {
            let (folders, files) = (folders.iter().skip(start), files.iter().skip(start));
            let ids = Ids {
                nodes: folders.take(IDS_PER_QUESTION).map(|folder| folder.id.to_vec()).collect(),
                files: files.take(IDS_PER_QUESTION).map(|file| file.id.to_vec()).collect(),
            };
            let request = LackingRequest { key: self.index_key(), ids: Some(ids) };
            let ask = |it| async move { self.connection.bulk_index().lacking(it).await };
            let answer = self.connection.patiently(request, ask).await;
            let answer = answer.map_err(|status| self.connection.explain(&status))?.into_inner();
            let ids = answer.nodes.iter().chain(&answer.files);
            absent.extend(ids.filter_map(|id| Id::try_from(id.as_slice()).ok()));
        }
        Ok(absent)
    }
}

/// Lists each of the `wanted` folders once, though equal ones may be in several places.
fn list_children_first<'a>(
    folder: &'a Arc<Folder>,
    wanted: &mut HashSet<Id>,
    list: &mut Vec<&'a Arc<Folder>>,
) {
    if wanted.remove(&folder.id) {
        folder.folders().for_each(|child| list_children_first(child, wanted, list));
        list.push(folder);
    }
}

pub(super) fn digest_id(workspace: &Workspace, digest: &Cleared) -> Id {
    workspace.keys().client.hash("digest", &[digest.as_str().as_bytes()])
}
