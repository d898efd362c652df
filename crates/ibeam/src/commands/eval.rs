//! `eval`.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use clap::{Args, value_parser};
use ibeam_eval::{CancellationToken, Conditions, Harness, Report, Results, Sample, Suite};
use ibeam_host::files::{write_error, write_private};
use ibeam_shell::Support;
use serde_json::json;

use super::{Invocation, count, interruption};
use crate::arguments::not_blank;

#[derive(Args)]
pub struct EvalOptions {
    /// A folder of tasks, or one task
    suite: PathBuf,
    /// How many times to run each task
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..=1000))]
    samples: u32,
    /// Run only the tasks with this name or tag; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Use only the deployments with this name or model
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    model: Option<String>,
    /// Sample at this temperature [default: as in any run]
    #[arg(long, value_name = "T", value_parser = temperature)]
    temperature: Option<f32>,
    /// How many samples to run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=64))]
    jobs: u8,
    /// Keep the results here, and carry on from those that are [default: a new folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Compare with the results in this folder
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// Use no model: test that each check fails untouched, and passes on its solution
    #[arg(long, conflicts_with_all = ["samples", "model", "temperature", "out", "against"])]
    verify: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Invocation {
    pub(super) async fn eval(&self, options: EvalOptions) -> anyhow::Result<()> {
        let suite = Suite::load(&self.folder.join(&options.suite), &options.only)?;
        if let Support::Missing { reason, .. } = ibeam_shell::support(&self.folder) {
            anyhow::bail!(
                "tasks run only in a sandbox, and {reason}; `ibeam doctor` says what to do"
            );
        }
        let (stop, interrupted) = (CancellationToken::new(), interruption()?);
        let guard = stop.clone().drop_guard();
        tokio::spawn(async move {
            interrupted.await;
            drop(guard);
        });
        let (home, frontend) = (self.home.clone(), self.terminal.clone());
        let harness = Harness { home, server: self.server()?, frontend, stop };
        match options.verify {
            true => self.verify(&harness, &suite, options.json).await,
            false => self.score(&harness, &suite, options).await,
        }
    }

    async fn score(
        &self,
        harness: &Harness,
        suite: &Suite,
        options: EvalOptions,
    ) -> anyhow::Result<()> {
        let against = options.against.map(|it| Results::read(&self.folder.join(it))).transpose()?;
        against.iter().try_for_each(|against| Report::check_comparable(suite, against))?;
        let folder = std::path::absolute(match options.out {
            Some(out) => self.folder.join(out),
            None => {
                let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f").to_string();
                self.home.client().join("evals").join(format!("{}-{now}", suite.name))
            }
        })?;
        let conditions = Conditions { model: options.model, temperature: options.temperature };
        let mut results = Results::open(&folder, conditions)?;
        self.terminal.remark(&format!("Results go to {}", folder.display()));
        let tell = |sample: &Sample, left| {
            let Sample { task, number, passed, ttlt_ms, .. } = sample;
            let (verdict, seconds) = (if *passed { "pass" } else { "FAIL" }, *ttlt_ms as f64 / 1e3);
            self.terminal
                .remark(&format!("{verdict}  {task} #{number}, {seconds:.1} s; {left} to go"));
        };
        let plan = (options.samples, options.jobs.into());
        harness.run(suite, plan, &mut results, tell).await.map_err(|error| {
            anyhow!(
                "{error:#}\nFinished samples are saved. Carry on with --out {}",
                folder.display()
            )
        })?;

        let report = Report::new(suite, &results, against.as_ref());
        let (page, mut json) = (folder.join("report.html"), json!(report));
        let files =
            [(&page, ibeam_eval::page(&report)?), (&folder.join("report.json"), json.to_string())];
        for (path, text) in files {
            write_private(path, text.as_bytes()).map_err(|error| write_error(path, &error))?;
        }
        json["folder"] = folder.to_string_lossy().into();
        if options.json {
            self.terminal.print_json(&json)
        } else {
            self.print_report(&report)
        }
        self.terminal.remark(&format!("Plots and logs: {}", page.display()));
        Ok(())
    }

    fn print_report(&self, report: &Report) {
        let heading = if report.against.is_some() { "AGAINST" } else { "" };
        let share = |passes: Vec<bool>| match passes.len() {
            0 => String::new(),
            all => format!("{} of {all}", passes.iter().filter(|passed| **passed).count()),
        };
        let rows = report.by_task.iter().map(|row| {
            let passes = row.samples.iter().map(|it| it.passed).collect();
            [row.task.clone(), share(passes), share(row.against.clone())]
        });
        self.print_table(["TASK", "PASSED", heading], rows);
        self.terminal.print("");
        let mut theirs = report.against.iter().flat_map(|it| it.summary.lines());
        let rows = report.summary.lines().into_iter().map(|(name, ours)| {
            [name.to_owned(), ours, theirs.next().map(|it| it.1).unwrap_or_default()]
        });
        self.print_table(["SUITE", &report.suite, heading], rows);
        if let Some(against) = &report.against {
            self.terminal.print(&format!("\n{}", against.sentence()));
        }
    }

    async fn verify(&self, harness: &Harness, suite: &Suite, as_json: bool) -> anyhow::Result<()> {
        let mut faults = Vec::new();
        for task in &suite.tasks {
            let fault = harness.verify(task).await?;
            if !as_json {
                self.terminal.print(&format!(
                    "{}: {}",
                    task.name,
                    fault.as_deref().unwrap_or("ok")
                ));
            }
            faults.extend(fault.map(|fault| json!({ "task": task.name, "fault": fault })));
        }
        if as_json {
            self.terminal.print_json(&json!({ "tasks": suite.tasks.len(), "faults": faults }));
        }
        ensure!(faults.is_empty(), "{} must be corrected", count(faults.len() as u64, "task"));
        Ok(())
    }
}

fn temperature(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|it| (0.0..=2.0).contains(it)).ok_or("give a number from 0 to 2")
}
