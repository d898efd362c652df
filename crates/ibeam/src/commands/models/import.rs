//! `models import`: makes a model on disk a deployment of the engine.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use clap::Args;
use ibeam_host::files::{create_private_folder, write_error};
use ibeam_host::settings::Settings;

use crate::commands::Invocation;

const GGUF_MAGIC: [u8; 4] = *b"GGUF";

#[derive(Args)]
pub struct ImportOptions {
    /// A folder of safetensors, as training/ writes, or a .gguf file
    path: PathBuf,
    /// The deployment's name [default: that of the folder or file]
    #[arg(long, value_parser = plain_name)]
    name: Option<String>,
    /// What it is used for
    #[arg(long, value_delimiter = ',', default_value = "agent", value_parser = ["agent", "apply", "tab"])]
    roles: Vec<String>,
}

impl Invocation {
    pub(super) fn import_model(&self, options: &ImportOptions) -> anyhow::Result<()> {
        let source = self.folder.join(&options.path);
        let source = source.canonicalize().with_context(|| {
            format!(
                "cannot find {}; name a folder of safetensors, or a .gguf file",
                source.display()
            )
        })?;
        let own_name = source.file_name().unwrap_or_default().to_string_lossy();
        let name = options.name.as_deref().unwrap_or(own_name.trim_end_matches(".gguf"));
        plain_name(name).map_err(|rule| anyhow::anyhow!("give it a --name, and {rule}"))?;
        let (settings, file) = (self.home.settings()?, self.home.settings_file());
        ensure!(
            settings.deployments().all(|it| it.name != name),
            "{} already has a deployment {name:?}; remove it, or give another --name",
            file.display()
        );

        // Not under `server/`, since weights can give away the code that they were trained on.
        let weights = self.home.models().join(format!("{name}.gguf"));
        ensure!(
            !weights.exists(),
            "{} exists; delete it, or give another --name",
            weights.display()
        );
        let is_served = |role: &&str| {
            settings.deployments().flat_map(|it| &it.roles).any(|it| it.name() == *role)
        };
        let (served, vacant): (Vec<_>, Vec<_>) =
            options.roles.iter().map(String::as_str).partition(is_served);
        let is_standby = !served.is_empty();
        let model = weights.to_str().context("ibeam's folder must have a name in UTF-8")?;
        let table = format!(
            "\n[[deployment]]\nname = \"{name}\"\napi = \"engine\"\nmodel = {}\nroles = {}\n\
             profile = \"standard\"\nstandby = {is_standby}\n",
            serde_json::json!(model),
            serde_json::json!(options.roles),
        );
        let before = fs::read_to_string(&file).unwrap_or_default();
        Settings::parse(&(before + &table), &file.to_string_lossy())
            .with_context(|| format!("nothing was imported, as this can't be added:{table}"))?;

        self.store_weights(&source, &weights)?;
        let appended = create_private_folder(file.parent().unwrap_or(&file)).and_then(|()| {
            fs::OpenOptions::new()
                .create(true)
                .append(true)
                .open(&file)?
                .write_all(table.as_bytes())
        });
        appended.map_err(|error| write_error(&file, &error))?;
        let mut said = format!("Added {name} to {}.", file.display());
        if !vacant.is_empty() {
            said += &format!(" It now serves: {}.", vacant.join(", "));
        }
        if is_standby {
            said += &format!(
                " It is in reserve for: {}. Pick it with --model {name}.",
                served.join(", ")
            );
        }
        self.terminal.print(&said);
        Ok(())
    }

    fn store_weights(&self, source: &Path, weights: &Path) -> anyhow::Result<()> {
        let folder = self.home.models();
        let failed = |error| write_error(weights, &error);
        let scratch = create_private_folder(&folder).and_then(|()| tempfile::tempdir_in(&folder));
        let scratch = scratch.map_err(failed)?;
        let staged = if source.is_dir() {
            convert(source, scratch.path())?
        } else {
            let mut magic = [0; 4];
            let read =
                fs::File::open(source).and_then(|mut it| io::Read::read_exact(&mut it, &mut magic));
            ensure!(
                read.is_ok() && magic == GGUF_MAGIC,
                "{} is no GGUF file; for safetensors, name their folder",
                source.display()
            );
            let copy = scratch.path().join("copy");
            fs::copy(source, &copy).map_err(failed)?;
            copy
        };
        fs::rename(staged, weights).map_err(failed)
    }
}

/// Into `scratch`, so that no copy is left in the hub's cache.
fn convert(source: &Path, scratch: &Path) -> anyhow::Result<PathBuf> {
    let engine = ibeam_host::engine::program()
        .context("this needs the program ibeam-engine; install it beside ibeam")?;
    let mut fetch = Command::new(engine);
    fetch.args(["fetch", "--model"]).arg(source).env("HF_HUB_CACHE", scratch);
    let output = fetch.stderr(Stdio::inherit()).output().context("cannot run ibeam-engine")?;
    ensure!(output.status.success(), "nothing was imported");
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}

fn plain_name(name: &str) -> Result<String, &'static str> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    let fits = (1..=64).contains(&name.len()) && name.chars().all(is_plain);
    fits.then(|| name.to_owned()).ok_or("use up to 64 letters, digits, dots, - and _")
}
