//! Fills in vectors behind the terms, most useful first.

mod background;
mod queue;

use std::sync::Arc;

use anyhow::{anyhow, bail};
use futures::{StreamExt, stream};
use ibeam_protocol::index::{
    CoverageRequest, CoverageResponse, Digest, EmbedRequest, EmbedResponse,
};
use tonic::Code;

use self::queue::{Batch, Queue};
use super::Watcher;
use super::files::Snapshot;

const ATTEMPTS: usize = 3;
/// The server embeds one batch while it stores another. [`Queue`] counts on there being no more.
const CALLS_AT_ONCE: usize = 2;
/// One batch may be at fault. When this many in a row store nothing, the embedder is.
const FRUITLESS_CALLS: usize = 2;

/// How much to ask of the server's embedder.
#[derive(Clone, Copy)]
struct Capacity {
    /// Each call ends in a commit, so it should be a second's work or more.
    digests_per_call: usize,
    /// What one watcher embeds unasked, besides edits. `ibeam index --wait` does the rest.
    background_budget: usize,
}

/// The budget is some minutes of one core.
const LOCAL: Capacity = Capacity { digests_per_call: 256, background_budget: 20_000 };
const POOLED: Capacity = Capacity { digests_per_call: 1024, background_budget: 2_000_000 };

pub(super) fn missing(coverage: &CoverageResponse) -> u64 {
    coverage.vectors_missing
}

impl Watcher {
    /// Syncs, then asks for the snapshot's counts.
    pub(super) async fn coverage(&self) -> anyhow::Result<(Arc<Snapshot>, CoverageResponse)> {
        let counts = self.measure(true).await?;
        self.capacity().await?;
        Ok(counts)
    }

    async fn measure(
        &self,
        counts_only: bool,
    ) -> anyhow::Result<(Arc<Snapshot>, CoverageResponse)> {
        let mut synced = self.sync().await?;
        for _ in 0..ATTEMPTS {
            let snapshot = synced.snapshot.id().to_vec();
            let request = CoverageRequest { key: self.index_key(), snapshot, counts_only };
            let ask = |it| async move { self.connection.bulk_index().coverage(it).await };
            match self.connection.patiently(request, ask).await {
                Ok(coverage) => return Ok((synced.snapshot, coverage.into_inner())),
                Err(gone) if gone.code() == Code::NotFound => {
                    synced = self.sync_and_verify().await?
                }
                Err(status) => return Err(self.connection.explain(&status)),
            }
        }
        let busy = self.warnings.lock().get(super::upload::BUSY_FILE).cloned();
        bail!(busy.unwrap_or_else(|| "the server keeps losing the index; see its log".to_owned()))
    }

    /// Also notes, for `ibeam index` and `ibeam status` to show, who else sees the digests.
    async fn capacity(&self) -> anyhow::Result<Capacity> {
        let embedder = self.connection.embedder().await?;
        let notice = (!embedder.remote_hosts.is_empty()).then(|| {
            anyhow!(
                "{} at {} embeds this index, so it sees your queries and a digest of each chunk: \
                 its names, signature and opening words",
                embedder.model,
                embedder.remote_hosts.join(" and "),
            )
        });
        self.note("embedder", notice);
        Ok(if embedder.is_pooled { POOLED } else { LOCAL })
    }

    pub(super) async fn embed_everything(
        &self,
    ) -> anyhow::Result<(Arc<Snapshot>, CoverageResponse)> {
        let _hurried = self.hurried.begin();
        // A background batch finishes first, so that it is neither repeated nor left uncounted.
        let _alone = self.embedding.lock().await;
        let (mut failure, mut rounds) = (None::<anyhow::Error>, 0);
        loop {
            let (snapshot, coverage) = self.measure(false).await?;
            let (lacking, capacity) = (missing(&coverage), self.capacity().await?);
            if lacking == 0 {
                self.note("vectors", None);
                return Ok((snapshot, coverage));
            }
            if let Some(cause) = failure {
                let all = coverage.chunks;
                let state =
                    format!("the index is incomplete: {lacking} of {all} chunks lack vectors");
                return Err(cause.context(state));
            }
            if rounds == ATTEMPTS {
                bail!(
                    "files keep changing while they are embedded; run this again when they settle"
                );
            }
            let queue = Queue::of_gaps(&snapshot, coverage.unembedded);
            failure = self.embed_flat_out(queue, lacking, capacity).await.err();
            rounds += 1;
        }
    }

    /// Goes on past a batch that fails, and reports it at the end.
    async fn embed_flat_out(
        &self,
        queue: Queue,
        total: u64,
        capacity: Capacity,
    ) -> anyhow::Result<()> {
        let stage = self.begin("Embedding chunks", total);
        let batches = stream::unfold(queue, |mut queue| async move {
            let batch = queue.next(&self.workspace, capacity.digests_per_call).await;
            Some((batch.transpose()?, queue))
        });
        let calls = batches.boxed().map(|batch| async move {
            let Batch { digests, chunks } = batch?;
            anyhow::Ok((chunks, self.embed_whole_batch(digests).await))
        });
        let mut calls = calls.buffered(CALLS_AT_ONCE).boxed();
        let (mut result, mut done, mut fruitless) = (Ok(()), 0, 0);
        while fruitless < FRUITLESS_CALLS
            && let Some(call) = calls.next().await
        {
            let (chunks, (stored, outcome)) = call?;
            fruitless = if outcome.is_err() && stored == 0 { fruitless + 1 } else { 0 };
            result = result.and(outcome);
            done += chunks as u64;
            stage.reached(done);
        }
        result
    }

    /// The server stores the part that it could embed, and gives a cause once it can embed no more.
    /// Returns how many it stored.
    async fn embed_whole_batch(&self, digests: Vec<Digest>) -> (u32, anyhow::Result<()>) {
        let mut stored = 0;
        loop {
            match self.embed_batch(digests.clone(), false).await {
                Ok(answer) if answer.deferred && answer.embedded > 0 => stored += answer.embedded,
                Ok(answer) => return (stored + answer.embedded, Ok(())),
                Err(error) => return (stored, Err(error)),
            }
        }
    }

    async fn embed_batch(
        &self,
        digests: Vec<Digest>,
        background: bool,
    ) -> anyhow::Result<EmbedResponse> {
        let request = EmbedRequest { key: self.index_key(), digests, background };
        let embed = |it| async move { self.connection.bulk_index().embed(it).await };
        let answer = self.connection.patiently(request, embed).await;
        let answer = answer.map_err(|status| self.connection.explain(&status))?.into_inner();
        if answer.embedded > 0 {
            self.tally.update(|work| work.chunks_embedded += u64::from(answer.embedded));
        }
        Ok(answer)
    }
}
