//! Runs a BERT-style sentence encoder on the processor. Every call here blocks.
//!
//! Queries, foreground work and background work each have their own threads, so none of them
//! queues behind another.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use rayon::prelude::*;
use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use tokenizers::{Tokenizer, TruncationParams};

use super::files::Files;
use super::pooling::Pooling;
use crate::format::pack::Vector;

/// Part of what the tag of a local model stands for.
const MAX_TOKENS: usize = 128;
/// What exporters call the tokens' final states.
const OUTPUTS: [&str; 2] = ["last_hidden_state", "token_embeddings"];

/// One short text cannot keep more busy.
const QUERY_THREADS: usize = 4;

pub struct Encoder {
    model: Model,
    output: NodeId,
    tokenizer: Tokenizer,
    pooling: Pooling,
    query: Arc<ThreadPool>,
    foreground: Arc<ThreadPool>,
    background: Arc<ThreadPool>,
}

impl Encoder {
    pub fn load(files: &Files) -> anyhow::Result<Self> {
        let unusable =
            |file: &Path| format!("delete or replace {}, which does not load", file.display());
        let (model, output) = load_model(&files.model).with_context(|| unusable(&files.model))?;
        let tokenizer = load_tokenizer(&files.tokenizer)
            .map_err(anyhow::Error::from_boxed)
            .with_context(|| unusable(&files.tokenizer))?;
        let read_pooling = |file: &Path| Pooling::parse(&std::fs::read(file)?);
        let pooling = match &files.pooling {
            Some(file) => read_pooling(file).with_context(|| unusable(file))?,
            None => Pooling::default(),
        };

        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let [query, foreground, background] = [cores.min(QUERY_THREADS), cores, 1]
            .map(|threads| Arc::new(ThreadPool::with_num_threads(threads)));
        background.run(ibeam_host::priority::lower_this_thread);
        Ok(Self { model, output, tokenizer, pooling, query, foreground, background })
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
        let mut options = RunOptions::default();
        options.thread_pool = Some(threads.clone());
        threads.run(|| self.encode_here(text, options))
    }

    fn encode_here(&self, text: &str, options: RunOptions) -> anyhow::Result<Vector> {
        // The tokenizer's own message could quote the text.
        let encoding = self.tokenizer.encode_fast(text, true);
        let encoding = encoding.map_err(|_| anyhow!("its tokenizer failed on a text"))?;
        let positions: Vec<_> = (0..).take(encoding.len()).collect();
        let columns = [
            ("input_ids", encoding.get_ids()),
            ("attention_mask", encoding.get_attention_mask()),
            ("token_type_ids", encoding.get_type_ids()),
            ("position_ids", &positions),
        ];
        let mut inputs = Vec::new();
        for (name, column) in columns {
            if let Some(node) = self.model.find_node(name) {
                let column: Vec<_> = column.iter().map(|value| value.cast_signed()).collect();
                inputs.push((node, Value::from_shape([1, column.len()], column)?.into()));
            }
        }
        let [states] = self.model.run_n(inputs, [self.output], Some(options))?;
        let ([_, _, dimensions], states) = states.into_shape_vec::<f32, 3>()?;
        ensure!(!states.is_empty(), "it gave nothing for a text; choose another model");
        let vector = self.pooling.apply(&states, dimensions);
        ensure!(
            vector.iter().all(|value| value.is_finite()),
            "it gave values that are not numbers; choose another model"
        );
        Ok(Vector::quantise(&vector))
    }
}

fn load_model(file: &Path) -> anyhow::Result<(Model, NodeId)> {
    let model = ModelOptions::with_all_ops().prepack_weights(true).load_file(file)?;
    let output = OUTPUTS.iter().find_map(|name| model.find_node(name));
    let output = output.with_context(|| format!("it has no output {}", OUTPUTS.join(" or ")))?;
    Ok((model, output))
}

fn load_tokenizer(file: &Path) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(file)?;
    let truncation = TruncationParams { max_length: MAX_TOKENS, ..Default::default() };
    tokenizer.with_padding(None).with_truncation(Some(truncation))?;
    Ok(tokenizer)
}
