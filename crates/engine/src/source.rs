//! Turns a model's name into a GGUF file on this machine.
//!
//! A model that is already here needs no network, and a download's size is told before it starts.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ibeam_host::hub::{Hub, HubError};
use indicatif::DecimalBytes;
use serde::Deserialize;

use crate::convert::{self, Checkpoint, read_json};
use crate::generate::Role;
use crate::report::Reporter;

/// The model to use when none is named.
struct Preset {
    repository: &'static str,
    file: &'static str,
    /// For hubs that lack it.
    fallback: &'static str,
    warning: &'static str,
}

/// Apache-2.0, trained to call tools, and answers without a long spell of thinking first.
const GENERAL: Preset = Preset {
    repository: "unsloth/Qwen3-4B-Instruct-2507-GGUF",
    file: "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
    fallback: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    warning: "It manages only small edits; for more, use a hosted model or a larger local one.",
};

/// Apache-2.0, trained to fill in the middle, and small enough for a processor to keep up with
/// typing. Its 1.5B sibling guesses better, but takes three times as long.
const TAB: Preset = Preset {
    repository: "ggml-org/Qwen2.5-Coder-0.5B-Q8_0-GGUF",
    file: "qwen2.5-coder-0.5b-q8_0.gguf",
    fallback: "HuggingFaceTB/SmolLM2-135M-Instruct",
    warning: "It sees only the text before the cursor; for better suggestions, give a code model \
              the role \"tab\".",
};

const SINGLE_WEIGHTS: &str = "model.safetensors";
const WEIGHTS_INDEX: &str = "model.safetensors.index.json";

pub struct ModelFile {
    /// What the user called it.
    pub name: String,
    pub path: PathBuf,
}

pub async fn obtain(
    hub: &Hub,
    model: Option<&str>,
    role: Role,
    reporter: &Reporter,
) -> Result<ModelFile> {
    let name = match model {
        Some(model) => model.to_owned(),
        None => {
            choose_default(hub, if role == Role::Tab { TAB } else { GENERAL }, reporter).await?
        }
    };
    let path = if Path::new(&name).is_file() {
        PathBuf::from(&name)
    } else if name.ends_with(".gguf") && !Path::new(&name).is_dir() {
        fetch_gguf(hub, &name, reporter).await?
    } else {
        let checkpoint = fetch_checkpoint(hub, &name, reporter).await?;
        convert::to_gguf(&checkpoint, &name, hub.cache_dir(), reporter)?
    };
    Ok(ModelFile { name, path })
}

async fn choose_default(hub: &Hub, preset: Preset, reporter: &Reporter) -> Result<String> {
    let Preset { repository, file, fallback, warning } = preset;
    let reason = match hub.size(repository, file).await {
        Ok(_) => return Ok(format!("{repository}/{file}")),
        Err(HubError::NotFound { .. }) => "This model hub lacks",
        Err(error) if error.is_out_of_reach() && hub.cached(fallback, SINGLE_WEIGHTS).is_some() => {
            "The model hub cannot be reached for"
        }
        Err(error) => return Err(error.into()),
    };
    reporter.notice(format!(
        "{reason} the default model, {repository}, so {fallback} is used instead. {warning}"
    ));
    Ok(fallback.to_owned())
}

async fn fetch_gguf(hub: &Hub, name: &str, reporter: &Reporter) -> Result<PathBuf> {
    let (repository, file) = match name.splitn(3, '/').collect::<Vec<_>>()[..] {
        [owner, repository, file] if !matches!(owner, "" | "." | ".." | "~") => {
            (format!("{owner}/{repository}"), file)
        }
        _ => bail!("there is no file {name}; give an existing path, or OWNER/REPO/FILE.gguf"),
    };
    announce_download(hub, &repository, [file], reporter).await?;
    Ok(hub.fetch(&repository, file, reporter.progress(format!("Downloading {file}"))).await?)
}

async fn fetch_checkpoint(hub: &Hub, source: &str, reporter: &Reporter) -> Result<Checkpoint> {
    let small = |file| hub.fetch(source, file, |_, _| {});
    let mut checkpoint = Checkpoint {
        config: small("config.json").await?,
        tokenizer: small("tokenizer.json").await?,
        tokenizer_config: small("tokenizer_config.json").await?,
        chat_template: None,
        weights: Vec::new(),
    };
    if !checkpoint.embeds_chat_template()? {
        let file = small("chat_template.jinja").await;
        checkpoint.chat_template =
            Some(file.context("this model has no chat template; use an instruction-tuned one")?);
    }
    let files = weight_files(hub, source).await?;
    if files.iter().any(|file| hub.cached(source, file).is_none()) {
        checkpoint.check()?;
        announce_download(hub, source, files.iter().map(String::as_str), reporter).await?;
    }
    for file in &files {
        let progress = reporter.progress(format!("Downloading {source}/{file}"));
        checkpoint.weights.push(hub.fetch(source, file, progress).await?);
    }
    Ok(checkpoint)
}

async fn weight_files(hub: &Hub, source: &str) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }

    if hub.cached(source, WEIGHTS_INDEX).is_none() {
        match hub.size(source, SINGLE_WEIGHTS).await {
            Ok(_) => return Ok([SINGLE_WEIGHTS.to_owned()].into()),
            Err(HubError::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let index = hub.fetch(source, WEIGHTS_INDEX, |_, _| {}).await;
    let index: Index = read_json(&index.context("this model has no safetensors weights")?)?;
    Ok(index.weight_map.into_values().collect())
}

async fn announce_download(
    hub: &Hub,
    source: &str,
    files: impl IntoIterator<Item = &str>,
    reporter: &Reporter,
) -> Result<()> {
    let mut bytes = 0_u64;
    for file in files.into_iter().filter(|file| hub.cached(source, file).is_none()) {
        bytes = bytes.saturating_add(hub.size(source, file).await?);
    }
    if bytes > 0 {
        let (size, folder) = (DecimalBytes(bytes), hub.cache_dir().display());
        reporter.notice(format!("Downloading {source} ({size}) to {folder}. This happens once."));
    }
    Ok(())
}
