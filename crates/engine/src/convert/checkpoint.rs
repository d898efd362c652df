//! Translates a Transformers checkpoint's configuration and tokenizer into GGUF metadata.
//!
//! What would convert without complaint and then answer wrongly is refused.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::gguf::Value;

const USE_GGUF: &str = "use a GGUF file of this model instead, as OWNER/REPO/FILE.gguf";

const NORMAL_TOKEN: i32 = 1;
const CONTROL_TOKEN: i32 = 3;
const ADDED_TOKEN: i32 = 4;
const UNUSED_TOKEN: i32 = 5;

pub(crate) struct Checkpoint {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub tokenizer_config: PathBuf,
    /// Absent when the tokenizer's configuration holds the template.
    pub chat_template: Option<PathBuf>,
    pub weights: Vec<PathBuf>,
}

pub(super) struct Metadata {
    pub entries: Entries,
    pub heads: Heads,
}

type Entries = Vec<(&'static str, Value)>;

#[derive(Clone, Copy)]
pub(super) struct Heads {
    pub query: usize,
    pub key_value: usize,
}

#[derive(Deserialize)]
struct Config {
    hidden_size: u32,
    intermediate_size: u32,
    max_position_embeddings: u32,
    num_hidden_layers: u32,
    num_attention_heads: NonZeroU32,
    num_key_value_heads: Option<NonZeroU32>,
    head_dim: Option<u32>,
    rms_norm_eps: f32,
    vocab_size: u32,
}

#[derive(Deserialize)]
struct Tokenizer {
    model: Bpe,
    added_tokens: Vec<AddedToken>,
    pre_tokenizer: Json,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, u32>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    special: bool,
}

impl Checkpoint {
    pub fn embeds_chat_template(&self) -> Result<bool> {
        Ok(read_json::<Json>(&self.tokenizer_config)?["chat_template"].is_string())
    }

    /// Fails for a model whose weights are not worth downloading.
    pub fn check(&self) -> Result<()> {
        self.metadata().map(drop)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let always = [&self.config, &self.tokenizer, &self.tokenizer_config];
        always.into_iter().chain(&self.chat_template).chain(&self.weights)
    }

    pub(super) fn metadata(&self) -> Result<Metadata> {
        let json: Json = read_json(&self.config)?;
        let kind = &json["model_type"];
        ensure!(kind == "llama", "only Llama models can be converted, not {kind}; {USE_GGUF}");
        let config: Config = read_json(&self.config)?;
        let query = config.num_attention_heads.get();
        let key_value = config.num_key_value_heads.map_or(query, NonZeroU32::get);
        let head_size = config.head_dim.unwrap_or(config.hidden_size / query);
        let mut entries = vec![
            ("general.architecture", Value::Text("llama".to_owned())),
            ("general.file_type", Value::U32(llama_cpp_sys_2::LLAMA_FTYPE_MOSTLY_Q8_0)),
            ("general.quantization_version", Value::U32(2)),
            ("llama.vocab_size", Value::U32(config.vocab_size)),
            ("llama.context_length", Value::U32(config.max_position_embeddings)),
            ("llama.embedding_length", Value::U32(config.hidden_size)),
            ("llama.feed_forward_length", Value::U32(config.intermediate_size)),
            ("llama.block_count", Value::U32(config.num_hidden_layers)),
            ("llama.attention.head_count", Value::U32(query)),
            ("llama.attention.head_count_kv", Value::U32(key_value)),
            ("llama.attention.key_length", Value::U32(head_size)),
            ("llama.attention.value_length", Value::U32(head_size)),
            ("llama.attention.layer_norm_rms_epsilon", Value::F32(config.rms_norm_eps)),
            ("llama.rope.dimension_count", Value::U32(head_size)),
            ("llama.rope.freq_base", Value::F32(rope_base(&json)?)),
        ];
        entries.extend(self.tokenizer_entries(config.vocab_size)?);
        let heads = Heads { query: query as usize, key_value: key_value as usize };
        Ok(Metadata { entries, heads })
    }

    fn tokenizer_entries(&self, vocab_size: u32) -> Result<Entries> {
        let tokenizer: Tokenizer = read_json(&self.tokenizer)?;
        let settings: Json = read_json(&self.tokenizer_config)?;
        let pre_tokenizer = pre_tokenizer_name(&tokenizer.pre_tokenizer)?;

        let mut tokens: Vec<_> = (0..vocab_size).map(|id| format!("[PAD{id}]")).collect();
        let mut kinds = vec![UNUSED_TOKEN; tokens.len()];
        let normal = tokenizer.model.vocab.into_iter().map(|(text, id)| (id, text, NORMAL_TOKEN));
        let added = tokenizer.added_tokens.into_iter().map(|token| {
            (token.id, token.content, if token.special { CONTROL_TOKEN } else { ADDED_TOKEN })
        });
        for (id, text, kind) in normal.chain(added) {
            ensure!(id < vocab_size, "tokenizer.json has more tokens than config.json allows");
            (tokens[id as usize], kinds[id as usize]) = (text, kind);
        }
        let id_of = |role: &str| {
            let text = settings[role].as_str().or(settings[role]["content"].as_str())?;
            Some(tokens.iter().position(|token| token == text)? as u32)
        };
        let eos = id_of("eos_token").context("tokenizer_config.json names no known eos_token")?;
        let bos = id_of("bos_token").unwrap_or(eos);

        let merges = tokenizer.model.merges.into_iter().map(|merge| match merge {
            Merge::Joined(pair) => pair,
            Merge::Pair(left, right) => format!("{left} {right}"),
        });
        let template = match &self.chat_template {
            Some(path) => read_text(path)?,
            None => settings["chat_template"].as_str().unwrap_or_default().to_owned(),
        };
        Ok(vec![
            ("tokenizer.ggml.model", Value::Text("gpt2".to_owned())),
            ("tokenizer.ggml.pre", Value::Text(pre_tokenizer.to_owned())),
            ("tokenizer.ggml.tokens", Value::Texts(tokens)),
            ("tokenizer.ggml.token_type", Value::I32s(kinds)),
            ("tokenizer.ggml.merges", Value::Texts(merges.collect())),
            ("tokenizer.ggml.bos_token_id", Value::U32(bos)),
            ("tokenizer.ggml.eos_token_id", Value::U32(eos)),
            ("tokenizer.ggml.add_bos_token", Value::Bool(settings["add_bos_token"] == true)),
            ("tokenizer.chat_template", Value::Text(template)),
        ])
    }
}

/// Transformers 5 moved these settings under `rope_parameters`.
fn rope_base(config: &Json) -> Result<f32> {
    let is_plain = |settings: &Json| settings.is_null() || settings["rope_type"] == "default";
    ensure!(
        is_plain(&config["rope_scaling"]) && is_plain(&config["rope_parameters"]),
        "a model with scaled positions (rope_scaling) cannot be converted; {USE_GGUF}"
    );
    let base = config["rope_parameters"]["rope_theta"].as_f64().or(config["rope_theta"].as_f64());
    Ok(base.unwrap_or(10_000.0) as f32)
}

/// llama.cpp knows each way of splitting text by a name.
fn pre_tokenizer_name(settings: &Json) -> Result<&'static str> {
    let is_gpt2 = |step: &Json| {
        step["type"] == "ByteLevel"
            && step["use_regex"] != false
            && step["add_prefix_space"] != true
    };
    let splits_digits = |step: &Json| step["type"] == "Digits" && step["individual_digits"] == true;
    match settings["pretokenizers"].as_array().map(Vec::as_slice) {
        None if is_gpt2(settings) => Ok("gpt-2"),
        Some([first, second]) if splits_digits(first) && is_gpt2(second) => Ok("smollm"),
        _ => bail!("only tokenizers like SmolLM's or GPT-2's can be converted; {USE_GGUF}"),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?)
        .with_context(|| format!("{} is not in the expected format", path.display()))
}

fn read_text(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
