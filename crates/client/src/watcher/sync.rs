//! Brings the server's index up to the workspace's snapshot, sending only what it lacks.

use std::collections::HashSet;
use std::sync::Arc;

use ibeam_protocol::Id;
use ibeam_protocol::index::{Chunk, File, Ids, LackingRequest, Node, UploadRequest};
use ibeam_workspace::{Cleared, Folder, IndexedFile, Workspace, chunks};
use prost::Message;
use rayon::prelude::*;
use tokio::sync::mpsc;
use tonic::Code;

use super::Watcher;
use super::files::Snapshot;

/// Each upload becomes one segment, and is searchable as soon as it is committed.
const UPLOAD_BYTES: usize = 4 << 20;
const FILES_CHUNKED_AT_ONCE: usize = 32;
const ATTEMPTS: usize = 3;

pub(super) struct Synced {
    pub(super) snapshot: Arc<Snapshot>,
    /// False if files kept changing under the sync, so the server has only part of the snapshot.
    pub(super) is_whole: bool,
}

/// What the server lacks.
#[derive(Default)]
struct Lacking {
    folders: HashSet<Id>,
    files: Vec<IndexedFile>,
}

impl Watcher {
    /// Costs no message if nothing has changed.
    pub(super) async fn sync(&self) -> anyhow::Result<Synced> {
        let mut synced = self.synced.lock().await;
        let mut attempts = 0;
        loop {
            let snapshot = {
                let _stage = self.files.latest().is_none().then(|| self.begin("Reading files", 0));
                self.files.now().await?
            };
            let mut is_whole = synced.as_ref().is_some_and(|known| known.id() == snapshot.id());
            if !is_whole {
                // Taken, so that a failure leaves no belief that may be wrong.
                let lacking = self.find_lacking(&snapshot, synced.take().as_deref()).await?;
                is_whole = self.upload(&snapshot, lacking).await?;
                self.newly_synced.notify_one();
            }
            attempts += 1;
            if is_whole || attempts == ATTEMPTS {
                *synced = is_whole.then(|| snapshot.clone());
                self.note("sync", None);
                return Ok(Synced { snapshot, is_whole });
            }
            self.files.distrust_events();
        }
    }

    /// Asks the server even if nothing has changed here, which costs one small message.
    pub(super) async fn sync_and_verify(&self) -> anyhow::Result<Synced> {
        self.synced.lock().await.take();
        self.sync().await
    }

    /// Descends from the root, a level a message. With a snapshot that the server is known to have,
    /// all that differs from it is asked about in one.
    async fn find_lacking(
        &self,
        snapshot: &Snapshot,
        known: Option<&Snapshot>,
    ) -> anyhow::Result<Lacking> {
        let root = snapshot.tree.root();
        let (mut folders, mut files) = (vec![root], Vec::new());
        if let Some(known) = known {
            let old: HashSet<_> =
                below(known.tree.root(), |_| true).iter().map(|it| it.id).collect();
            folders = below(root, |folder| !old.contains(&folder.id));
            files.extend(folders.iter().flat_map(|folder| folder.files()));
        }
        let (mut lacking, mut taken) = (Lacking::default(), HashSet::new());
        while !folders.is_empty() || !files.is_empty() {
            let ids = Ids {
                nodes: folders.iter().map(|folder| folder.id.to_vec()).collect(),
                files: files.iter().map(|file| file.id.to_vec()).collect(),
            };
            let request = LackingRequest { key: self.index_key(), ids: Some(ids) };
            let answer = self.connection.index().lacking(request).await;
            let answer = answer.map_err(|status| self.connection.explain(&status))?.into_inner();
            let absent: HashSet<_> =
                answer.nodes.iter().chain(&answer.files).map(Vec::as_slice).collect();

            let mut is_needed = |id: Id| absent.contains(id.0.as_slice()) && taken.insert(id);
            lacking.files.extend(files.drain(..).filter(|file| is_needed(file.id)).cloned());
            folders.retain(|folder| is_needed(folder.id));
            lacking.folders.extend(folders.iter().map(|folder| folder.id));
            if known.is_some() {
                break;
            }
            files.extend(folders.iter().flat_map(|folder| folder.files()));
            folders = folders.iter().flat_map(|folder| folder.folders()).collect();
        }
        Ok(lacking)
    }

    /// Returns whether the server now has the whole snapshot.
    async fn upload(&self, snapshot: &Snapshot, lacking: Lacking) -> anyhow::Result<bool> {
        let total = lacking.files.len();
        let stage = self.begin("Indexing files", total as u64);
        // One batch is chunked while another travels, and no more are held than that.
        let (sender, mut batches) = mpsc::channel(1);
        let workspace = self.workspace.clone();
        tokio::task::spawn_blocking(move || chunk_in_batches(&workspace, &lacking.files, &sender));

        let mut sent = 0;
        while let Some(Batch { files, is_last }) = batches.recv().await {
            let count = files.len();
            sent += count;
            let mut request = UploadRequest { key: self.index_key(), files, nodes: Vec::new() };
            // A node promises all that is below it, so nodes go last, and only if every file went.
            if is_last && sent == total {
                let folders = below(snapshot.tree.root(), |it| lacking.folders.contains(&it.id));
                request.nodes = folders.iter().rev().map(|folder| node(folder)).collect();
            }
            if count == 0 && request.nodes.is_empty() {
                continue;
            }
            match self.connection.index().upload(request).await {
                Err(status) if status.code() == Code::FailedPrecondition => return Ok(false),
                answer => answer.map_err(|status| self.connection.explain(&status))?,
            };
            self.tally.update(|work| work.files_sent += count as u64);
            stage.reached(sent as u64);
        }
        Ok(sent == total)
    }
}

/// The folders that pass `enter` and have only such folders above them, parents first.
fn below(root: &Arc<Folder>, enter: impl Fn(&Folder) -> bool) -> Vec<&Arc<Folder>> {
    let (mut found, mut waiting) = (Vec::new(), vec![root]);
    while let Some(folder) = waiting.pop() {
        if enter(folder) {
            found.push(folder);
            waiting.extend(folder.folders());
        }
    }
    found
}

fn node(folder: &Folder) -> Node {
    Node {
        id: folder.id.to_vec(),
        nodes: folder.folders().map(|child| child.id.to_vec()).collect(),
        files: folder.files().map(|file| file.id.to_vec()).collect(),
    }
}

struct Batch {
    files: Vec<File>,
    is_last: bool,
}

/// Leaves out a file that has changed since it was hashed.
fn chunk_in_batches(workspace: &Workspace, files: &[IndexedFile], sender: &mpsc::Sender<Batch>) {
    let policy = workspace.policy();
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for group in files.chunks(FILES_CHUNKED_AT_ONCE) {
        let chunked = group.par_iter().filter_map(|file| {
            let chunks = chunks(&file.path, policy.read_indexed(file)?.text());
            let chunks = chunks.into_iter().map(|chunk| Chunk {
                start_line: chunk.start_line,
                end_line: chunk.end_line,
                digest_id: digest_id(workspace, &chunk.digest).to_vec(),
                text: chunk.text.into_string(),
            });
            Some(File { id: file.id.to_vec(), chunks: chunks.collect() })
        });
        for file in chunked.collect::<Vec<_>>() {
            if bytes >= UPLOAD_BYTES {
                let full = Batch { files: std::mem::take(&mut batch), is_last: false };
                if sender.blocking_send(full).is_err() {
                    return;
                }
                bytes = 0;
            }
            bytes += file.encoded_len();
            batch.push(file);
        }
    }
    let _ = sender.blocking_send(Batch { files: batch, is_last: true });
}

pub(super) fn digest_id(workspace: &Workspace, digest: &Cleared) -> Id {
    workspace.keys().client.hash("digest", &[digest.as_str().as_bytes()])
}
