//! Chunks files on every core while earlier ones travel.
//!
//! Invariant: what is held at once is bounded, however many files there are and however slow the
//! server is: a window of chunked files, and a few requests.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use ibeam_host::priority::{give_way, lower_this_thread};
use ibeam_protocol::index::{Chunk, File, Node, UploadRequest};
use ibeam_workspace::{Cleared, Folder, IndexedFile, Policy, Workspace, chunks_with_pauses};
use prost::Message;
use tokio::sync::oneshot;
use tonic::Code;

use super::sync::digest_id;
use super::{Watcher, memory};

/// Each upload becomes one segment, and is searchable as soon as it is committed.
const UPLOAD_BYTES: usize = 4 << 20;
/// Enough to keep every core busy behind one slow file. A file is at most 1 MiB.
const FILES_CHUNKED_AHEAD: usize = 256;
/// More than this is bulk work, and not an edit that a search is waiting for.
const FEW_FILES: usize = 32;
/// The server spends less on a file than chunking does, so it keeps up with fewer cores.
const CORES_PER_UPLOAD: usize = 2;
const UPLOADS_AT_ONCE: std::ops::RangeInclusive<usize> = 2..=8;

/// The warning that names a file which kept a snapshot from being whole.
pub(super) const BUSY_FILE: &str = "busy file";

/// What the server lacks.
#[derive(Default)]
pub(super) struct Lacking<'a> {
    pub(super) files: Vec<IndexedFile>,
    /// Children before their parents.
    pub(super) folders: Vec<&'a Arc<Folder>>,
}

#[derive(Default)]
struct Batch {
    files: Vec<File>,
    nodes: Vec<Node>,
    bytes: usize,
}

impl Watcher {
    /// Returns whether the server now has all of it.
    pub(super) async fn upload(&self, lacking: Lacking<'_>) -> anyhow::Result<bool> {
        let total = lacking.files.len();
        let stage = (total > 0).then(|| self.begin("Indexing files", total as u64));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let chunked = chunk_all(&self.workspace, lacking.files, cores.min(total).max(1))?;

        // The last files stay behind, so that a small change is one message with its nodes.
        let (mut last, mut changed) = (Batch::default(), Vec::new());
        let full_batches = chunked.try_filter_map(|(path, file)| {
            let full = last.take_if_full();
            match file {
                Some(file) => last.add_file(file),
                None => changed.push(path),
            }
            std::future::ready(Ok(full))
        });
        let at_once =
            (cores / CORES_PER_UPLOAD).clamp(*UPLOADS_AT_ONCE.start(), *UPLOADS_AT_ONCE.end());
        let mut sent = 0;
        let mut uploads =
            full_batches.map_ok(|batch| self.send(batch)).try_buffer_unordered(at_once).boxed();
        while let Some(accepted) = uploads.try_next().await? {
            let Some(count) = accepted else { return Ok(false) };
            sent += count;
            stage.iter().for_each(|stage| stage.reached(sent));
        }
        drop(uploads);
        let busy = |path| {
            anyhow!(
                "{path} changed while it was being indexed; if it always does, add it to .gitignore"
            )
        };
        self.note(BUSY_FILE, changed.first().map(busy));
        self.files.recheck(changed.iter().map(String::as_str));

        // A node promises all that is below it, so nodes go last, and only if every file went.
        for folder in lacking.folders.iter().filter(|_| changed.is_empty()) {
            if let Some(full) = last.take_if_full()
                && self.send(full).await?.is_none()
            {
                return Ok(false);
            }
            last.add_node(folder);
        }
        let is_accepted = last.bytes == 0 || self.send(last).await?.is_some();
        if sent > 0 {
            memory::release();
        }
        Ok(is_accepted && changed.is_empty())
    }

    /// How many files went. `None` if the server has lost something that they stand on.
    async fn send(&self, Batch { files, nodes, .. }: Batch) -> anyhow::Result<Option<u64>> {
        let count = files.len() as u64;
        let request = UploadRequest { key: self.index_key(), files, nodes };
        let upload = |it| async move { self.connection.bulk_index().upload(it).await };
        match self.connection.patiently(request, upload).await {
            Err(status) if status.code() == Code::FailedPrecondition => return Ok(None),
            answer => answer.map_err(|status| self.connection.explain(&status))?,
        };
        self.tally.update(|work| work.files_sent += count);
        Ok(Some(count))
    }
}

impl Batch {
    fn add_file(&mut self, file: File) {
        self.bytes += file.encoded_len();
        self.files.push(file);
    }

    fn add_node(&mut self, folder: &Folder) {
        let node = Node {
            id: folder.id.to_vec(),
            nodes: folder.folders().map(|child| child.id.to_vec()).collect(),
            files: folder.files().map(|file| file.id.to_vec()).collect(),
        };
        self.bytes += node.encoded_len();
        self.nodes.push(node);
    }

    fn take_if_full(&mut self) -> Option<Self> {
        (self.bytes >= UPLOAD_BYTES).then(|| std::mem::take(self))
    }
}

/// Each path in order, with its chunks unless the file has changed since it was hashed. The threads
/// are its own, so that a scan never queues behind it.
fn chunk_all(
    workspace: &Workspace,
    files: Vec<IndexedFile>,
    threads: usize,
) -> anyhow::Result<impl Stream<Item = anyhow::Result<(String, Option<File>)>> + use<>> {
    let mut pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let mut pause: fn() = || ();
    if files.len() > FEW_FILES {
        pause = give_way;
        pool = pool.start_handler(|_| lower_this_thread());
    }
    let pool = pool.build()?;
    let shared = Arc::new((workspace.clone(), workspace.policy()));
    let started = stream::iter(files).map(move |file| {
        let (shared, (sender, receiver)) = (shared.clone(), oneshot::channel());
        pool.spawn_fifo(move || {
            if sender.is_closed() {
                return;
            }
            give_way();
            let (workspace, policy) = &*shared;
            let chunked = catch_unwind(AssertUnwindSafe(|| chunk(workspace, policy, &file, pause)));
            let chunked = chunked.ok().with_context(|| {
                format!(
                    "cannot cut {} into chunks; please report this bug, and meanwhile list the \
                     file in .cursorindexingignore",
                    file.path
                )
            });
            let _ = sender.send(chunked.map(|chunked| (file.path, chunked)));
        });
        async { receiver.await? }
    });
    Ok(started.buffered(FILES_CHUNKED_AHEAD))
}

fn chunk(workspace: &Workspace, policy: &Policy, file: &IndexedFile, pause: fn()) -> Option<File> {
    let chunks = chunks_with_pauses(&file.path, policy.read_indexed(file)?.text(), pause);
    let chunks = chunks.into_iter().map(|chunk| Chunk {
        start_line: chunk.start_line,
        end_line: chunk.end_line,
        digest_id: digest_id(workspace, &chunk.digest).to_vec(),
        text: chunk.text.into_string(),
        names: chunk.names.into_iter().map(Cleared::into_string).collect(),
    });
    Some(File { id: file.id.to_vec(), chunks: chunks.collect() })
}
