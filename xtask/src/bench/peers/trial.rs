//! One agent, in a home and a checkout of its own, doing the task as often as it is asked.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_testkit::{Outcome, Request, Sandbox, ScriptedModel, Step};

use super::agents::Agent;
use super::median;
use super::task::{ACTIONS, Action};
use crate::build::output_of;
use crate::corpus::FLASK;

/// For background processes to take in that the files were put back.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Trial {
    agent: Agent,
    pub sandbox: Sandbox,
    model: ScriptedModel,
    next_step: Arc<AtomicUsize>,
    /// Milliseconds that each action's command takes when a shell runs it directly.
    own_times: Vec<f64>,
}

/// In milliseconds, less the model's time and the commands' own.
pub struct Times {
    pub to_first_request: f64,
    pub steps: Vec<f64>,
    pub whole: f64,
}

impl Trial {
    /// Flask gets `more_files` small ones beside it.
    pub fn new(agent: Agent, program: &Path, more_files: usize) -> anyhow::Result<Self> {
        let (sandbox, next_step) = (Sandbox::new(program), Arc::new(AtomicUsize::new(0)));
        let (root, counter) = (sandbox.workspace(), next_step.clone());
        FLASK.unpack_into(&root)?;
        for number in 0..more_files {
            let path = format!("vendor{}/part{}/unit{number}.py", number % 40, number / 40 % 100);
            sandbox.write(&path, format!("LIMIT = {number}\n"));
        }
        let commit = "git init -q && git add -A && \
                      git -c user.name=b -c user.email=b@example.invalid -c gc.auto=0 commit -qm Flask";
        shell(&root, commit)?;
        let model = ScriptedModel::with(move |_| {
            let number = counter.fetch_add(1, Ordering::Relaxed);
            let reply = ACTIONS.get(number).map(|&action| agent.reply(number, action, &root));
            reply.unwrap_or_else(|| Step::new().text("All done."))
        });
        agent.configure(&sandbox, &model.base_url())?;
        let own_time = |&action| {
            let Some(line) = agent.shell_line(action) else { return Ok(0.0) };
            let time = |_| {
                let began = Instant::now();
                // Some look for an edit that has not been made, and fail.
                shell(&sandbox.workspace(), &format!("{line}; true"))
                    .map(|_| millis(began.elapsed()))
            };
            (0..5).map(time).collect::<anyhow::Result<_>>().map(median)
        };
        let own_times = ACTIONS.iter().map(own_time).collect::<anyhow::Result<_>>()?;
        Ok(Self { agent, sandbox, model, next_step, own_times })
    }

    pub fn time(&self) -> anyhow::Result<Times> {
        self.run(|| {})
    }

    /// In megabytes: the largest of its processes, and all of them together.
    pub fn peak_memory(&self) -> anyhow::Result<(f64, f64)> {
        let (mut largest, mut together) = (0.0f64, 0.0f64);
        let mark = format!("IBEAM_HOME={}\0", self.sandbox.home().display());
        self.run(|| {
            let sizes = resident_megabytes(&mark);
            largest = sizes.iter().copied().fold(largest, f64::max);
            together = together.max(sizes.iter().sum());
        })?;
        Ok((largest, together))
    }

    /// Calls `meanwhile` every few milliseconds.
    fn run(&self, mut meanwhile: impl FnMut()) -> anyhow::Result<Times> {
        shell(&self.sandbox.workspace(), "git checkout -q -- src && rm -f signals.bak.py")?;
        std::thread::sleep(SETTLING);
        self.next_step.store(0, Ordering::Relaxed);
        let (earlier, mut command) =
            (self.model.requests().len(), self.agent.command(&self.sandbox));
        let began = Instant::now();
        let child = command.stdin(Stdio::null()).spawn()?;
        let ending = std::thread::spawn(|| (Outcome::of(child), Instant::now()));
        while !ending.is_finished() {
            meanwhile();
            std::thread::sleep(Duration::from_millis(10));
        }
        let (outcome, ended) = ending.join().ok().context("the agent was lost")?;
        let requests = self.model.requests().split_off(earlier);
        let name = self.agent.name();
        self.check(&requests)
            .with_context(|| format!("{name} did not do the task: {outcome:#?}"))?;
        ensure!(outcome.code == Some(0), "{name} failed: {outcome:#?}");

        let finished = |request: &Request| request.finished.unwrap_or(request.received);
        let gaps = requests.windows(2).map(|pair| millis(pair[1].received - finished(&pair[0])));
        let in_model: f64 = requests.iter().map(|it| millis(finished(it) - it.received)).sum();
        Ok(Times {
            to_first_request: millis(requests[0].received - began),
            steps: gaps.zip(&self.own_times).map(|(gap, own)| gap - own).collect(),
            whole: millis(ended - began) - in_model - self.own_times.iter().sum::<f64>(),
        })
    }

    /// A tool that fails is quick.
    fn check(&self, requests: &[Request]) -> anyhow::Result<()> {
        ensure!(requests.len() == ACTIONS.len() + 1, "it made {} requests", requests.len());
        for (action, request) in ACTIONS.iter().zip(&requests[1..]) {
            let history = request.body.get("input").unwrap_or(&request.body["messages"]);
            let is_result =
                |it: &&serde_json::Value| it["role"] == "tool" || !it["output"].is_null();
            let result = history.as_array().and_then(|all| all.iter().rfind(is_result));
            let (text, sign) = match *action {
                Action::Read { shows: sign, .. } | Action::Command { prints: sign, .. } => {
                    (result.map(ToString::to_string), sign)
                }
                Action::Edit { path, new, .. } => (self.sandbox.read(path), new),
            };
            ensure!(
                text.is_some_and(|text| text.contains(sign)),
                "no {sign:?} after {result:.600?}"
            );
        }
        Ok(())
    }
}

fn shell(folder: &Path, line: &str) -> anyhow::Result<String> {
    output_of(Command::new("bash").current_dir(folder).args(["-c", line]))
}

/// Of each process that has `mark` in its environment.
fn resident_megabytes(mark: &str) -> Vec<f64> {
    let size = |process: std::fs::DirEntry| {
        let environment = std::fs::read(process.path().join("environ")).ok()?;
        String::from_utf8_lossy(&environment).find(mark)?;
        crate::bench::process::megabytes(process.file_name().to_str()?.parse().ok()?, "VmRSS").ok()
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(size).collect()
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}
