//! Runs a BERT-style sentence encoder on the processor. Every call here blocks.
//!
//! Queries, foreground work and background work each have their own threads, so none of them
//! queues behind another.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use rayon::prelude::*;
use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value};
use tokenizers::{Tokenizer, TruncationParams};

use crate::format::pack::Vector;

/// Says how a model's output becomes a vector. Changing that must change this.
pub const RECIPE: &str = "mean of 128 tokens";
const MAX_TOKENS: usize = 128;

/// One short text cannot keep more busy.
const QUERY_THREADS: usize = 4;

pub struct Encoder {
    model: Model,
    tokenizer: Tokenizer,
    query: Arc<ThreadPool>,
    foreground: Arc<ThreadPool>,
    background: Arc<ThreadPool>,
}

impl Encoder {
    pub fn load(model: &Path, tokenizer: &Path) -> anyhow::Result<Self> {
        let unusable =
            |file: &Path| format!("delete or replace {}, which does not load", file.display());
        let model = ModelOptions::with_all_ops()
            .prepack_weights(true)
            .load_file(model)
            .with_context(|| unusable(model))?;
        let mut tokenizer = Tokenizer::from_file(tokenizer)
            .map_err(anyhow::Error::from_boxed)
            .with_context(|| unusable(tokenizer))?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..Default::default() };
        tokenizer.with_padding(None);
        tokenizer.with_truncation(Some(truncation)).map_err(anyhow::Error::from_boxed)?;

        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let [query, foreground, background] = [cores.min(QUERY_THREADS), cores, 1]
            .map(|threads| Arc::new(ThreadPool::with_num_threads(threads)));
        #[cfg(target_os = "linux")]
        background.run(lower_thread_priority);
        Ok(Self { model, tokenizer, query, foreground, background })
    }

    pub fn query(&self, text: &str) -> anyhow::Result<Vector> {
        self.encode(text, &self.query)
    }

    /// Spreads the texts over the cores. Any that come up after `stop` is true get `None`.
    pub fn foreground(
        &self,
        texts: &[String],
        stop: impl Fn() -> bool + Sync,
    ) -> anyhow::Result<Vec<Option<Vector>>> {
        let encode =
            |text: &String| (!stop()).then(|| self.encode(text, &self.foreground)).transpose();
        self.foreground.run(|| texts.par_iter().map(encode).collect())
    }

    /// Takes the texts in turn, on one thread, until `stop` is true.
    pub fn background(
        &self,
        texts: &[String],
        stop: impl Fn() -> bool,
    ) -> anyhow::Result<Vec<Option<Vector>>> {
        let texts = texts.iter().take_while(|_| !stop());
        texts.map(|text| self.encode(text, &self.background).map(Some)).collect()
    }

    fn encode(&self, text: &str, threads: &Arc<ThreadPool>) -> anyhow::Result<Vector> {
        // The tokenizer's own message could quote the text.
        let encoding = threads
            .run(|| self.tokenizer.encode_fast(text, true))
            .map_err(|_| anyhow!("its tokenizer failed on a text"))?;
        let columns = [
            ("input_ids", encoding.get_ids()),
            ("attention_mask", encoding.get_attention_mask()),
            ("token_type_ids", encoding.get_type_ids()),
        ];
        let mut inputs = Vec::new();
        for (name, column) in columns {
            if let Some(node) = self.model.find_node(name) {
                let column: Vec<_> = column.iter().map(|value| value.cast_signed()).collect();
                inputs.push((node, Value::from_shape([1, column.len()], column)?.into()));
            }
        }
        let mut options = RunOptions::default();
        options.thread_pool = Some(threads.clone());
        let output = self.model.node_id("last_hidden_state")?;
        let [states] = self.model.run_n(inputs, [output], Some(options))?;
        let ([_, _, dimensions], states) = states.into_shape_vec::<f32, 3>()?;

        // Only the direction is kept, and the sum over tokens has the same one as their mean.
        let sum = |dimension| states.iter().skip(dimension).step_by(dimensions).sum();
        Ok(Vector::quantise(&(0..dimensions).map(sum).collect::<Vec<f32>>()))
    }
}

/// Linux gives each thread its own niceness. Elsewhere this call would slow the whole server.
#[cfg(target_os = "linux")]
fn lower_thread_priority() {
    if let Err(error) = rustix::process::nice(10) {
        tracing::warn!(%error, "background embedding runs at the usual priority");
    }
}
