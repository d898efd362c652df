//! A loaded model: everything about it that requests share and never change.

use std::num::NonZeroU32;

use anyhow::{Result, anyhow, bail};
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::token::LlamaToken;

use crate::generate::Role;
use crate::machine;
use crate::prompt::{ChatTemplate, Tokenizer};
use crate::report::Reporter;
use crate::source::ModelFile;

/// The cache for this many tokens takes about as much memory as the default model's weights.
const DEFAULT_CONTEXT_LIMIT: u32 = 16_384;
/// Room for a few of Tab's prompts, which are short so that they are read quickly.
const TAB_CONTEXT_LIMIT: u32 = 8192;

pub struct Model {
    pub name: String,
    pub context_tokens: u32,
    pub weights: LlamaModel,
    pub(crate) backend: LlamaBackend,
    /// Or why the model cannot chat, which Tab's need not.
    pub(crate) template: Result<ChatTemplate, String>,
    pub(crate) tokenizer: Tokenizer,
    pieces: Vec<Vec<u8>>,
    /// The tokens that stand for text, in the order of their bytes.
    alphabet: Vec<LlamaToken>,
}

impl Model {
    pub fn load(
        file: ModelFile,
        role: Role,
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
        let limit = if role == Role::Tab { TAB_CONTEXT_LIMIT } else { DEFAULT_CONTEXT_LIMIT };
        let wanted = context_tokens.map_or(limit.min(trained), NonZeroU32::get);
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
        let template = chat_template(&weights, &text_of(vocab.bos()), &text_of(vocab.eos()))
            .map_err(|cause| format!("{} {cause}", file.name));
        if let (Err(cause), Role::General) = (&template, role) {
            bail!("{cause}");
        }
        let mut alphabet: Vec<_> = vocab.tokens().filter(|&it| !vocab.is_control(it)).collect();
        alphabet.sort_unstable_by_key(|token| &pieces[token.0 as usize]);
        Ok(Self {
            name: file.name,
            context_tokens: wanted.min(trained),
            weights,
            backend,
            template,
            tokenizer,
            pieces,
            alphabet,
        })
    }

    pub(crate) fn context_for(&self, role: Role) -> u32 {
        match role {
            Role::General => self.context_tokens,
            Role::Tab => self.context_tokens.min(TAB_CONTEXT_LIMIT),
        }
    }

    /// False for recurrent models, whose state can only move forwards.
    pub(crate) fn can_rewind(&self) -> bool {
        !self.weights.is_recurrent() && !self.weights.is_hybrid()
    }

    pub fn fills_middle(&self) -> bool {
        let vocab = self.weights.vocab();
        [vocab.fim_pre(), vocab.fim_suf(), vocab.fim_mid()].iter().all(|token| token.0 >= 0)
    }

    /// The bytes that a token stands for, which needn't be whole characters.
    pub(crate) fn piece(&self, token: LlamaToken) -> &[u8] {
        &self.pieces[token.0 as usize]
    }

    /// Never a control token, whatever the text.
    pub(crate) fn text_tokens(&self, text: &str) -> Vec<LlamaToken> {
        match text {
            "" => Vec::new(),
            _ => self.weights.vocab().tokenize(text.as_bytes(), false, false),
        }
    }

    pub(crate) fn tokens_starting_with(&self, text: &[u8]) -> &[LlamaToken] {
        let rest = &self.alphabet[self.alphabet.partition_point(|&it| self.piece(it) < text)..];
        &rest[..rest.partition_point(|&token| self.piece(token).starts_with(text))]
    }
}

/// The error follows the model's name.
fn chat_template(weights: &LlamaModel, bos: &str, eos: &str) -> Result<ChatTemplate, String> {
    let source = weights.chat_template(None).map_err(
        |_| "has no chat template; choose an instruction-tuned model, or use this one only for Tab",
    )?;
    ChatTemplate::new(&source.as_c_str().to_string_lossy(), bos, eos).map_err(|error| {
        format!("has a chat template that cannot be used ({error:#}); choose another model")
    })
}
