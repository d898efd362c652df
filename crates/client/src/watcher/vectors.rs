//! Fills in vectors behind the terms, most useful first.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use ibeam_protocol::index::{CoverageRequest, CoverageResponse, Digest, EmbedRequest};
use ibeam_workspace::{IndexedFile, Workspace, chunks};
use tonic::Code;

use super::Watcher;
use super::files::Snapshot;
use super::rank::usefulness;
use super::sync::digest_id;

const DIGESTS_PER_CALL: usize = 128;
/// What one watcher embeds unasked: some minutes of one core. `ibeam index --wait` does the rest.
const BACKGROUND_BUDGET: usize = 20_000;
const PAUSE_WHEN_DEFERRED: Duration = Duration::from_secs(3);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);
const ATTEMPTS: usize = 3;

enum Pace<'a> {
    /// Someone is waiting.
    Flat,
    Background {
        budget: &'a mut usize,
    },
}

pub(super) fn missing(coverage: &CoverageResponse) -> u64 {
    coverage.unembedded.iter().map(|file| file.chunks.len() as u64).sum()
}

impl Watcher {
    /// Syncs, then asks what the snapshot holds.
    pub(super) async fn coverage(&self) -> anyhow::Result<(Arc<Snapshot>, CoverageResponse)> {
        let mut synced = self.sync().await?;
        for _ in 0..ATTEMPTS {
            let snapshot = synced.snapshot.id().to_vec();
            let request = CoverageRequest { key: self.index_key(), snapshot };
            match self.connection.index().coverage(request).await {
                Ok(coverage) => return Ok((synced.snapshot, coverage.into_inner())),
                Err(gone) if gone.code() == Code::NotFound => {
                    synced = self.sync_and_verify().await?
                }
                Err(status) => return Err(self.connection.explain(&status)),
            }
        }
        bail!("files keep changing while they are indexed; add such files to .gitignore")
    }

    pub(super) async fn embed_everything(
        &self,
    ) -> anyhow::Result<(Arc<Snapshot>, CoverageResponse)> {
        let _hurried = self.hurried.begin();
        // Let a background batch finish, so that it is neither repeated nor left uncounted.
        drop(self.embedding.lock().await);
        for _ in 0..ATTEMPTS {
            let (snapshot, coverage) = self.coverage().await?;
            if coverage.unembedded.is_empty() {
                self.note("vectors", None);
                return Ok((snapshot, coverage));
            }
            self.embed(&snapshot, coverage, Pace::Flat).await?;
        }
        bail!("files keep changing while they are embedded; run this again when they have settled")
    }

    pub(super) async fn embed_in_background(self: Arc<Self>) {
        let mut budget = BACKGROUND_BUDGET;
        while budget > 0 {
            self.newly_synced.notified().await;
            let result = match self.coverage().await {
                Ok((snapshot, coverage)) => {
                    self.embed(&snapshot, coverage, Pace::Background { budget: &mut budget }).await
                }
                Err(error) => Err(error),
            };
            let has_failed = result.is_err();
            self.note("vectors", result.err());
            if has_failed {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    async fn embed(
        &self,
        snapshot: &Snapshot,
        coverage: CoverageResponse,
        mut pace: Pace<'_>,
    ) -> anyhow::Result<()> {
        let stage = self.begin("Embedding chunks", missing(&coverage));
        let mut wanted: Vec<_> = coverage
            .unembedded
            .into_iter()
            .filter_map(|it| Some((snapshot.copies(&it.file).first()?.clone(), it.chunks)))
            .collect();
        wanted.sort_by(|(a, _), (b, _)| usefulness(&a.path).total_cmp(&usefulness(&b.path)));

        let (mut digests, mut done) = (Vec::new(), 0);
        while !wanted.is_empty() || !digests.is_empty() {
            while digests.len() < DIGESTS_PER_CALL
                && let Some((file, positions)) = wanted.pop()
            {
                let workspace = self.workspace.clone();
                let read = move || digests_of(&workspace, &file, &positions);
                digests.extend(tokio::task::spawn_blocking(read).await?);
            }
            let batch: Vec<_> = digests.drain(..digests.len().min(DIGESTS_PER_CALL)).collect();
            done += batch.len() as u64;
            match &mut pace {
                Pace::Flat => drop(self.embed_batch(batch, false).await?),
                Pace::Background { budget } => {
                    if **budget == 0 || !self.embed_gently(&batch).await? {
                        break;
                    }
                    **budget = budget.saturating_sub(batch.len());
                }
            }
            stage.reached(done);
        }
        Ok(())
    }

    /// Rests as long as it works. Returns false if a waiting command has taken the job over.
    async fn embed_gently(&self, batch: &[Digest]) -> anyhow::Result<bool> {
        while !self.hurried.is_busy() {
            let began = Instant::now();
            let was_deferred = self.embed_batch(batch.to_vec(), true).await?;
            tokio::time::sleep(if was_deferred { PAUSE_WHEN_DEFERRED } else { began.elapsed() })
                .await;
            if !was_deferred {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether the server put some of it off.
    async fn embed_batch(&self, digests: Vec<Digest>, background: bool) -> anyhow::Result<bool> {
        let _counting = self.embedding.lock().await;
        let request = EmbedRequest { key: self.index_key(), digests, background };
        let answer = self.connection.index().embed(request).await;
        let answer = answer.map_err(|status| self.connection.explain(&status))?.into_inner();
        if answer.embedded > 0 {
            self.tally.update(|work| work.chunks_embedded += u64::from(answer.embedded));
        }
        Ok(answer.deferred)
    }
}

/// A file that has changed has none: its new version gets its turn after the next sync.
fn digests_of(workspace: &Workspace, file: &IndexedFile, positions: &[u32]) -> Vec<Digest> {
    let Some(source) = workspace.policy().read_indexed(file) else { return Vec::new() };
    let chunks = chunks(&file.path, source.text());
    let wanted = positions.iter().filter_map(|&position| chunks.get(position as usize));
    wanted
        .map(|chunk| Digest {
            id: digest_id(workspace, &chunk.digest).to_vec(),
            text: chunk.digest.as_str().to_owned(),
        })
        .collect()
}
