//! The KV cache, as a few remembered token sequences that share one pool of cells.
//!
//! Invariant: a slot's `tokens` are exactly what the cache holds for its sequence. Sequences share
//! the cells of a common prefix, so forking one costs no memory and no computation.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use llama_cpp_2::DecodeError;
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::token::LlamaToken;

use super::Role;
use super::interrupt::Interrupt;
use crate::model::Model;

/// The most tokens in one pass. On a processor longer ones gain little, and a GPU needs many.
const CPU_PASS_TOKENS: usize = 64;
const GPU_PASS_TOKENS: usize = 256;
const SLOTS: usize = 8;
/// What `llama_decode` returns when its callback has stopped it.
const ABORTED: i32 = 2;
/// Tab goes back to a prompt that it has left, so it forks a sequence rather than cut more from it.
const TAB_MAX_CUT: usize = 64;

/// The job's client has left, or a more urgent job has come. The sequence is as it was.
#[derive(Debug, thiserror::Error)]
#[error("the pass was interrupted")]
pub(super) struct Interrupted;

pub(super) struct Slots {
    context: LlamaContext<'static>,
    batch: LlamaBatch<'static>,
    pass_tokens: usize,
    interrupt: &'static Interrupt,
    slots: [Slot; SLOTS],
    current: usize,
    clock: u64,
    role: Role,
    can_rewind: bool,
}

#[derive(Default)]
struct Slot {
    tokens: Vec<LlamaToken>,
    last_used: u64,
}

impl Slots {
    pub fn new(
        model: &'static Model,
        threads: u16,
        role: Role,
        interrupt: &'static Interrupt,
    ) -> Result<Self> {
        let has_gpu = model.backend.supports_gpu_offload();
        let pass_tokens = if has_gpu { GPU_PASS_TOKENS } else { CPU_PASS_TOKENS };
        let tokens = model.context_for(role);
        let params = interrupt
            .install(LlamaContextParams::default())
            .with_n_ctx(NonZeroU32::new(tokens))
            .with_n_batch(pass_tokens as u32)
            .with_n_ubatch(pass_tokens as u32)
            .with_n_seq_max(SLOTS as u32)
            .with_kv_unified(true)
            .with_swa_full(true)
            .with_n_threads(threads.into())
            .with_n_threads_batch(threads.into());
        let context = model
            .weights
            .new_context(&model.backend, params)
            .with_context(|| format!("cannot make room for {tokens} tokens; lower the context"))?;
        Ok(Self {
            context,
            batch: LlamaBatch::new(pass_tokens, 1),
            pass_tokens,
            interrupt,
            slots: Default::default(),
            current: 0,
            clock: 0,
            role,
            can_rewind: model.can_rewind(),
        })
    }

    /// Holds the logits that follow the latest pass.
    pub fn context(&self) -> &LlamaContext<'static> {
        &self.context
    }

    /// Makes the longest known prefix of `reusable` the current sequence, and returns its length.
    pub fn resume(&mut self, reusable: &[LlamaToken]) -> Result<usize> {
        let (best, shared) = (0..SLOTS)
            .map(|slot| (slot, self.shared(slot, reusable)))
            .max_by_key(|&(slot, shared)| (shared, std::cmp::Reverse(self.len(slot))))
            .unwrap_or_default();

        let max_cut = if self.role == Role::Tab { shared.min(TAB_MAX_CUT) } else { shared };
        if shared > 0 && self.len(best) - shared <= max_cut {
            self.current = best;
            self.truncate(best, shared)?;
        } else {
            // Much of that slot is another prompt, which may come back.
            let others = (0..SLOTS).filter(|&slot| slot != best);
            self.current = others.min_by_key(|&slot| self.worth(slot)).unwrap_or_default();
            self.truncate(self.current, 0)?;
            if shared > 0 {
                let (from, to) = (best as i32, self.current as i32);
                self.context.kv_cache_seq_cp(from, to, None, Some(shared as u32))?;
                self.slots[self.current].tokens = reusable[..shared].to_vec();
            }
        }
        self.clock += 1;
        self.slots[self.current].last_used = self.clock;
        Ok(shared)
    }

    pub fn pass_tokens(&self) -> usize {
        self.pass_tokens
    }

    /// Reads the rest of `prompt`, which the current sequence begins, in one pass. So many of its
    /// last tokens get logits.
    pub fn read(&mut self, prompt: &[LlamaToken], with_logits: usize) -> Result<()> {
        ensure!(!self.interrupt.is_due(), Interrupted);
        let (interrupt, rest) = (self.interrupt, &prompt[self.len(self.current)..]);
        interrupt.protect(&prompt[..prompt.len() - with_logits], || self.pass(rest, with_logits))
    }

    /// Adds up to [`Self::pass_tokens`] tokens to the current sequence, each with its logits.
    pub fn extend(&mut self, tokens: &[LlamaToken]) -> Result<()> {
        // A GPU can't be stopped within a pass.
        ensure!(!self.interrupt.is_due(), Interrupted);
        self.pass(tokens, tokens.len())
    }

    /// Takes back all but so many of the current sequence's tokens.
    pub fn keep(&mut self, length: usize) -> Result<()> {
        if length < self.len(self.current) { self.truncate(self.current, length) } else { Ok(()) }
    }

    pub fn paused(&self) -> Duration {
        self.interrupt.paused()
    }

    fn pass(&mut self, tokens: &[LlamaToken], with_logits: usize) -> Result<()> {
        let start = self.len(self.current);
        self.batch.clear();
        for (offset, &token) in tokens.iter().enumerate() {
            let is_wanted = offset + with_logits >= tokens.len();
            self.batch.add(token, (start + offset) as i32, &[self.current as i32], is_wanted)?;
        }
        while let Err(error) = self.context.decode(&mut self.batch) {
            if error != DecodeError::NoKvCacheSlot || !self.evict()? {
                let is_aborted = error == DecodeError::Unknown(ABORTED);
                self.truncate(self.current, if is_aborted && self.can_rewind { start } else { 0 })?;
                ensure!(!is_aborted, Interrupted);
                return Err(error).context("llama.cpp could not run the model");
            }
        }
        self.slots[self.current].tokens.extend_from_slice(tokens);
        Ok(())
    }

    /// Shortens the stalest other sequence from its end, since beginnings are what recur.
    fn evict(&mut self) -> Result<bool> {
        let others = (0..SLOTS).filter(|&slot| slot != self.current && self.len(slot) > 0);
        let Some(slot) = others.min_by_key(|&slot| self.worth(slot)) else { return Ok(false) };
        let keep =
            if self.can_rewind { self.len(slot).saturating_sub(self.pass_tokens) } else { 0 };
        self.truncate(slot, keep)?;
        Ok(true)
    }

    fn truncate(&mut self, slot: usize, length: usize) -> Result<()> {
        self.context.kv_cache_seq_rm(slot as i32, Some(length as u32), None)?;
        self.slots[slot].tokens.truncate(length);
        Ok(())
    }

    fn shared(&self, slot: usize, prompt: &[LlamaToken]) -> usize {
        let tokens = &self.slots[slot].tokens;
        let common = tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        if self.can_rewind || common == tokens.len() { common } else { 0 }
    }

    /// Empty slots rank lowest, then those unused for longest.
    fn worth(&self, slot: usize) -> (bool, u64) {
        (self.len(slot) > 0, self.slots[slot].last_used)
    }

    fn len(&self, slot: usize) -> usize {
        self.slots[slot].tokens.len()
    }
}
