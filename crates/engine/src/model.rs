//! A loaded model: everything about it that requests share and never change.

use std::num::NonZeroU32;

use anyhow::{Context, Result, anyhow};
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::token::LlamaToken;

use crate::machine;
use crate::prompt::{ChatTemplate, Tokenizer};
use crate::report::Reporter;
use crate::source::ModelFile;

/// The cache for this many tokens takes about as much memory as the default model's weights.
const DEFAULT_CONTEXT_LIMIT: u32 = 16_384;

pub struct Model {
    pub name: String,
    pub context_tokens: u32,
    pub weights: LlamaModel,
    pub(crate) backend: LlamaBackend,
    pub(crate) template: ChatTemplate,
    pub(crate) tokenizer: Tokenizer,
    pieces: Vec<Vec<u8>>,
}

impl Model {
    pub fn load(
        file: ModelFile,
        context_tokens: Option<NonZeroU32>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut backend = LlamaBackend::init()?;
        // Some of llama.cpp's messages quote tokens.
        backend.void_logs();
        if cfg!(target_arch = "x86_64") && !machine::has_avx2_kernels() {
            reporter.notice(
                "This build of the engine lacks AVX2 kernels, so it is slow. Build it again with \
                 RUSTFLAGS='-C target-cpu=x86-64-v3'."
                    .to_owned(),
            );
        }
        let params = LlamaModelParams::default();
        let weights = LlamaModel::load_from_file(&backend, &file.path, &params).map_err(|_| {
            anyhow!(
                "cannot load {}: it is damaged, too large for this machine's memory, or not a \
                 GGUF model that this version supports; get it again, or choose another model",
                file.path.display()
            )
        })?;

        let trained = weights.n_ctx_train();
        let wanted = context_tokens.map_or(DEFAULT_CONTEXT_LIMIT.min(trained), NonZeroU32::get);
        if wanted > trained {
            reporter.notice(format!("{} allows a context of only {trained} tokens.", file.name));
        }

        let vocab = weights.vocab();
        let pieces: Vec<_> = weights.tokens(true).map(|(_, piece)| piece).collect();
        let text_of = |token: LlamaToken| {
            let piece = usize::try_from(token.0).ok().and_then(|index| pieces.get(index));
            String::from_utf8_lossy(piece.map_or(&[], Vec::as_slice)).into_owned()
        };
        let controls = vocab.tokens().filter(|&token| vocab.is_control(token));
        let tokenizer = Tokenizer::new(controls.map(|token| (text_of(token), token)))?;
        let source = weights.chat_template(None).map_err(|_| {
            anyhow!("{} has no chat template; choose an instruction-tuned model", file.name)
        })?;
        let template =
            ChatTemplate::new(source.to_str()?, &text_of(vocab.bos()), &text_of(vocab.eos()))
                .context("cannot use this model's chat template; choose another model")?;
        let context_tokens = wanted.min(trained);
        Ok(Self { name: file.name, context_tokens, weights, backend, template, tokenizer, pieces })
    }

    pub fn fills_middle(&self) -> bool {
        let vocab = self.weights.vocab();
        [vocab.fim_pre(), vocab.fim_suf(), vocab.fim_mid()].iter().all(|token| token.0 >= 0)
    }

    /// The bytes that a token stands for, which needn't be whole characters.
    pub(crate) fn piece(&self, token: LlamaToken) -> &[u8] {
        &self.pieces[token.0 as usize]
    }
}
