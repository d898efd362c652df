//! What the samples add up to. `--json` prints this, so fields are only added.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use serde::Serialize;

use crate::results::log_name;
use crate::statistics::{difference_interval, mean, rate_interval};
use crate::{Results, Sample, Suite, Task};

#[derive(Serialize)]
pub struct Report {
    pub suite: String,
    #[serde(flatten)]
    pub summary: Summary,
    pub by_tag: BTreeMap<String, Rate>,
    pub by_task: Vec<Row>,
    pub against: Option<Comparison>,
}

#[derive(Serialize)]
pub struct Summary {
    pub models: BTreeSet<String>,
    pub prompt_version: String,
    pub temperature: Option<f32>,
    #[serde(flatten)]
    pub rate: Rate,
    /// The share of tasks that passed in every sample.
    pub pass_every_sample: f64,
    pub stopped_early: usize,
    pub calls: u32,
    pub valid_calls: u32,
    pub edits: u32,
    pub failed_edits: u32,
    pub ttlt_ms_median: u64,
    pub ttlt_ms_p95: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub dollars: f64,
}

#[derive(Serialize)]
pub struct Rate {
    pub tasks: usize,
    pub samples: usize,
    /// The mean of the tasks' own rates.
    pub pass_rate: f64,
    pub pass_rate_interval: [f64; 2],
}

#[derive(Serialize)]
pub struct Row {
    pub task: String,
    pub samples: Vec<Outcome>,
    /// How each of the other results' samples went.
    pub against: Vec<bool>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub passed: bool,
    pub ttlt_ms: u64,
    pub error: Option<String>,
    pub log: String,
}

/// The other results, on the tasks that both have.
#[derive(Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub summary: Summary,
    /// This pass rate less theirs.
    pub difference: f64,
    pub difference_interval: [f64; 2],
}

type Samples<'a> = Vec<&'a Sample>;

impl Report {
    pub fn new(suite: &Suite, results: &Results, against: Option<&Results>) -> Self {
        let tasks = Vec::from_iter(suite.tasks.iter().map(|task| &**task));
        let tagged = |tag: &String| {
            let tasks = tasks.iter().filter(|task| task.terms.tags.contains(tag));
            (tag.clone(), Rate::of(&Vec::from_iter(tasks.map(|it| results.of(it).collect()))))
        };
        let row = |task: &&Task| Row {
            task: task.name.clone(),
            samples: results.of(task).map(Outcome::of).collect(),
            against: against.iter().flat_map(|it| it.of(task)).map(|it| it.passed).collect(),
        };
        let tags = BTreeSet::from_iter(tasks.iter().flat_map(|task| &task.terms.tags));
        Self {
            suite: suite.name.clone(),
            summary: Summary::of(results, &tasks),
            by_tag: tags.into_iter().map(tagged).collect(),
            by_task: tasks.iter().map(row).collect(),
            against: against.map(|theirs| Comparison::of(results, theirs, &tasks)),
        }
    }

    /// Before any time is spent.
    pub fn check_comparable(suite: &Suite, against: &Results) -> anyhow::Result<()> {
        ensure!(
            suite.tasks.iter().any(|task| against.of(task).next().is_some()),
            "{} has no sample of these tasks as they now are; run it again first, with --out",
            against.folder.display()
        );
        Ok(())
    }
}

impl Comparison {
    fn of(ours: &Results, theirs: &Results, tasks: &[&Task]) -> Self {
        let shared = Vec::from_iter(tasks.iter().copied().filter(|it| theirs.of(it).count() > 0));
        let rate = |results: &Results, task| pass_rate(&Vec::from_iter(results.of(task)));
        let differences = Vec::from_iter(shared.iter().map(|it| rate(ours, it) - rate(theirs, it)));
        Self {
            summary: Summary::of(theirs, &shared),
            difference: mean(&differences),
            difference_interval: difference_interval(&differences),
        }
    }
}

impl Summary {
    fn of(results: &Results, tasks: &[&Task]) -> Self {
        let by_task: Vec<Samples<'_>> = tasks.iter().map(|it| results.of(it).collect()).collect();
        let all = || by_task.iter().flatten();
        let mut times = Vec::from_iter(all().map(|it| it.ttlt_ms));
        times.sort_unstable();
        let time = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or(0);
        let always = by_task.iter().map(|samples| pass_rate(samples).floor());
        Self {
            models: all().flat_map(|it| it.models.clone()).collect(),
            prompt_version: all().map(|it| it.prompt_version.clone()).max().unwrap_or_default(),
            temperature: results.conditions.temperature,
            rate: Rate::of(&by_task),
            pass_every_sample: mean(&Vec::from_iter(always)),
            stopped_early: all().filter(|it| it.error.is_some()).count(),
            calls: all().map(|it| it.calls).sum(),
            valid_calls: all().map(|it| it.valid_calls).sum(),
            edits: all().map(|it| it.edits).sum(),
            failed_edits: all().map(|it| it.failed_edits).sum(),
            ttlt_ms_median: time(50),
            ttlt_ms_p95: time(95),
            input_tokens: all().map(|it| it.input_tokens).sum(),
            output_tokens: all().map(|it| it.output_tokens).sum(),
            dollars: all().fold(0.0, |sum, it| sum + it.dollars),
        }
    }

    /// Each figure's name, and its value in words.
    pub fn lines(&self) -> [(&'static str, String); 11] {
        let Rate { tasks, samples, pass_rate, pass_rate_interval: [low, high] } = self.rate;
        let [pass_rate, low, high, always] =
            [pass_rate, low, high, self.pass_every_sample].map(|share| share * 100.0);
        let [median, p95] = [self.ttlt_ms_median, self.ttlt_ms_p95].map(|ms| ms as f64 / 1000.0);
        let temperature = self.temperature.map(|it| format!(", at temperature {it}"));
        let models = Vec::from_iter(self.models.clone()).join(", ");
        [
            ("Model", models + &temperature.unwrap_or_default()),
            ("Prompts", self.prompt_version.clone()),
            ("Samples", format!("{samples}, of {tasks} tasks")),
            ("Pass rate (95% interval)", format!("{pass_rate:.0}% ({low:.0} to {high:.0})")),
            ("Pass on every sample", format!("{always:.0}%")),
            ("Stopped early", format!("{} of {samples}", self.stopped_early)),
            ("Valid tool calls", format!("{} of {}", self.valid_calls, self.calls)),
            ("Failed edits", format!("{} of {}", self.failed_edits, self.edits)),
            ("Time to last token", format!("median {median:.1} s, p95 {p95:.1} s")),
            ("Tokens", format!("{} in, {} out", self.input_tokens, self.output_tokens)),
            ("Cost", ibeam_protocol::money::dollars(self.dollars)),
        ]
    }
}

impl Comparison {
    pub fn sentence(&self) -> String {
        let [low, high] = self.difference_interval.map(|end| end * 100.0);
        let reading = match () {
            () if low > 0.0 => "better",
            () if high < 0.0 => "worse",
            () => "which may be chance",
        };
        let (points, tasks) = (self.difference * 100.0, self.summary.rate.tasks);
        format!(
            "{points:+.0} points on the same {tasks} tasks ({low:+.0} to {high:+.0}), {reading}."
        )
    }
}

impl Rate {
    fn of(by_task: &[Samples<'_>]) -> Self {
        let rates = Vec::from_iter(by_task.iter().map(|samples| pass_rate(samples)));
        let samples = by_task.iter().map(Vec::len).sum();
        let pass_rate_interval = rate_interval(&rates, samples);
        Self { tasks: rates.len(), samples, pass_rate: mean(&rates), pass_rate_interval }
    }
}

impl Outcome {
    fn of(sample: &Sample) -> Self {
        let (error, log) = (sample.error.clone(), log_name(sample));
        Self { passed: sample.passed, ttlt_ms: sample.ttlt_ms, error, log }
    }
}

fn pass_rate(samples: &[&Sample]) -> f64 {
    mean(&Vec::from_iter(samples.iter().map(|it| f64::from(it.passed))))
}
