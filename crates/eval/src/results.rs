//! A folder of results. Its `samples.jsonl` has a header and then a line for each sample, and only grows.

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use ibeam_host::files::{create_private_folder, write_cached, write_error};
use ibeam_host::lock::Locked;
use serde::{Deserialize, Serialize};

use crate::Task;
use crate::attempt::Attempt;

const FILE: &str = "samples.jsonl";
const VERSION: u32 = 1;

/// What all of a folder's samples have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub model: Option<String>,
    pub temperature: Option<f32>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(flatten)]
    conditions: Conditions,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub task: String,
    pub fingerprint: String,
    /// From 1.
    pub number: u32,
    pub passed: bool,
    /// Why the agent stopped early. The check is run all the same.
    pub error: Option<String>,
    /// The first of `models`. The others merged, explored or took over from it.
    pub model: String,
    pub models: BTreeSet<String>,
    pub prompt_version: String,
    /// Of all its turns.
    pub ttlt_ms: u64,
    pub calls: u32,
    pub valid_calls: u32,
    pub edits: u32,
    pub failed_edits: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub dollars: f64,
}

pub struct Results {
    pub folder: PathBuf,
    pub conditions: Conditions,
    pub(crate) samples: Vec<Sample>,
    /// Absent if they are only read.
    file: Option<Locked>,
}

impl Results {
    /// Begins them, or carries on with those that are there.
    pub fn open(folder: &Path, conditions: Conditions) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        let file = create_private_folder(folder)
            .and_then(|()| OpenOptions::new().create(true).append(true).open(&path))
            .map_err(|error| write_error(&path, &error))?;
        let in_use = || format!("another evaluation is writing {}; let it end", folder.display());
        let file = Locked::if_free(file).ok().with_context(in_use)?;
        let bytes = std::fs::read(&path)?;
        // Until it has a sample, it is bound to nothing, not even a mistyped model.
        let (lines, length) =
            whole_lines(&bytes).fold((0, 0), |(n, sum), it| (n + 1, sum + it.len()));
        file.set_len(if lines > 1 { length as u64 } else { 0 })?;
        if lines <= 1 {
            append(&file, &path, &Header { version: VERSION, conditions: conditions.clone() })?;
        }
        let results = Self::read(folder)?;
        ensure!(
            results.conditions == conditions,
            "{} has results with another --model or --temperature: {}; give the same, or another --out",
            folder.display(),
            serde_json::json!(results.conditions)
        );
        Ok(Self { file: Some(file), ..results })
    }

    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        let bytes = std::fs::read(&path).with_context(|| {
            format!("cannot read {}; name the folder of an earlier `ibeam eval`", path.display())
        })?;
        let damaged = |line| format!("{}, line {line} is damaged; correct it", path.display());
        let mut lines = whole_lines(&bytes);
        let header: Header =
            serde_json::from_slice(lines.next().unwrap_or_default()).with_context(|| damaged(1))?;
        ensure!(header.version <= VERSION, "{} is from a newer ibeam; upgrade", path.display());
        let read = |(line, number)| serde_json::from_slice(line).with_context(|| damaged(number));
        let samples = lines.zip(2..).map(read).collect::<anyhow::Result<_>>()?;
        Ok(Self { folder: folder.to_owned(), conditions: header.conditions, samples, file: None })
    }

    /// Those of the task as it is now.
    pub(crate) fn of<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Sample> {
        self.samples.iter().filter(|it| it.task == task.name && it.fingerprint == task.fingerprint)
    }

    pub(crate) fn has(&self, task: &Task, number: u32) -> bool {
        self.of(task).any(|sample| sample.number == number)
    }

    pub(crate) fn add(&mut self, attempt: Attempt) -> anyhow::Result<&Sample> {
        let Attempt { sample, log, was_refused } = attempt;
        let has_answered = self.samples.iter().chain([&sample]).any(|it| it.output_tokens > 0);
        if let Some(error) = sample.error.as_ref().filter(|_| was_refused && !has_answered) {
            bail!("{error}");
        }
        let is_other = |it: &Sample| {
            let versions = [&it.prompt_version, &sample.prompt_version];
            versions[0] != versions[1] && versions.iter().all(|version| !version.is_empty())
        };
        ensure!(
            !self.samples.iter().any(is_other),
            "the prompts have changed since these results were begun; give another --out, and \
             name this one with --against"
        );
        if let Some(earlier) = self.samples.iter().find(|it| it.model != sample.model) {
            bail!(
                "these results are of {}, but now {} answers; give another --out, and pick one \
                 model with --model",
                earlier.model,
                sample.model
            );
        }
        let path = self.folder.join(log_name(&sample));
        write_cached(&path, log.as_bytes()).map_err(|error| write_error(&path, &error))?;
        let file = self.file.as_deref().context("these results are only read")?;
        append(file, &self.folder.join(FILE), &sample)?;
        Ok(self.samples.push_mut(sample))
    }
}

/// Within the folder of results.
pub(crate) fn log_name(sample: &Sample) -> String {
    format!("logs/{}.{}.txt", sample.task, sample.number)
}

fn append(mut file: &File, path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    let line = serde_json::to_string(value)? + "\n";
    file.write_all(line.as_bytes()).map_err(|error| write_error(path, &error))
}

/// A last line that a crash tore is left out.
fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"))
}
