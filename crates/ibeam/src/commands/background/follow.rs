//! `bg wait` and `bg logs`, which ride out outages.

use std::time::{Duration, Instant};

use anyhow::bail;
use ibeam_runs::{LogReader, Run, State, Status, Store, Unreachable, branch_name};
use serde_json::json;

use super::NO_WORKER;
use super::show::timestamp;
use crate::commands::Invocation;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const TEND_EVERY: Duration = Duration::from_secs(10);

/// What a command that stays with a run has done and said so far.
#[derive(Default)]
struct Vigil {
    tended: Option<Instant>,
    said: String,
}

impl Invocation {
    pub(super) async fn wait_for_run(&self, store: &Store, id: &str) -> anyhow::Result<()> {
        let (project, mut vigil) = (self.project()?, Vigil::default());
        let run = self.patiently(&mut vigil, async || store.find(id).await).await?;
        let status = loop {
            let status = self.look(store, &run, &mut vigil, true).await?;
            if status.outcome.is_some() {
                break status;
            }
        };
        let id = run.id();
        if let Some(delivery) = status.delivery() {
            let fetch = async || run.fetch(project.root(), &status.brief, delivery).await;
            self.patiently(&mut vigil, fetch).await?;
            self.terminal.print(delivery.summary.trim_end());
            self.terminal.remark(&format!("The work is on the branch {}.", branch_name(id)));
        }
        match status.error() {
            Some(cause) => {
                bail!("run {id} failed: {cause}\n`ibeam bg logs {id}` shows what it did.")
            }
            None if status.state == State::Cancelled => bail!("run {id} was cancelled"),
            None => Ok(()),
        }
    }

    pub(super) async fn show_log(
        &self,
        store: &Store,
        id: &str,
        follow: bool,
        json: bool,
    ) -> anyhow::Result<()> {
        let (run, mut reader, mut vigil) =
            (store.find(id).await?, LogReader::default(), Vigil::default());
        loop {
            let is_last =
                !follow || self.look(store, &run, &mut vigil, false).await?.outcome.is_some();
            let lines = match follow {
                true => self.patiently(&mut vigil, async || reader.more(&run).await).await?,
                false => reader.more(&run).await?,
            };
            for line in lines {
                let (time, source, text) = (timestamp(line.unix_millis), line.source, line.text);
                if json {
                    let time = format!("{time:.3}");
                    self.terminal
                        .print_json(&json!({ "time": time, "source": source, "text": text }));
                } else {
                    let text = text.replace('\n', &format!("\n{:35}", ""));
                    self.terminal.print(&format!("{time:.0}  {source:<12} {text}"));
                }
            }
            // Once nobody reads them, there is no point in going on.
            if is_last || self.terminal.has_output_failed() {
                return Ok(());
            }
        }
    }

    /// The run's status after a short pause. Now and then, it also sees that the run is not stuck.
    async fn look(
        &self,
        store: &Store,
        run: &Run,
        vigil: &mut Vigil,
        tells_state: bool,
    ) -> anyhow::Result<Status> {
        if vigil.tended.is_some() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let status = self.patiently(vigil, async || run.status().await).await?;
        let id = run.id();
        let is_due = vigil.tended.is_none_or(|it| it.elapsed() > TEND_EVERY);
        if is_due {
            vigil.tended = Some(Instant::now());
        }
        if is_due && status.state.needs_worker() {
            match self.tend(store, run, &status).await {
                Ok(true) => {}
                Ok(false) => self.say_once(vigil, NO_WORKER.to_owned()),
                Err(error) if error.is::<Unreachable>() => self.say_once(vigil, waiting(&error)),
                Err(error) => return Err(error),
            }
        } else if tells_state && status.state == State::AwaitingApproval {
            self.say_once(
                vigil,
                format!("Its plan is waiting for you: `ibeam bg status {id}` shows it."),
            );
        }
        Ok(status)
    }

    async fn patiently<T>(
        &self,
        vigil: &mut Vigil,
        mut call: impl AsyncFnMut() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        loop {
            match call().await {
                Err(error) if error.is::<Unreachable>() => self.say_once(vigil, waiting(&error)),
                answer => return answer,
            }
        }
    }

    fn say_once(&self, vigil: &mut Vigil, text: String) {
        if vigil.said != text {
            self.terminal.remark(&text);
            vigil.said = text;
        }
    }
}

fn waiting(error: &anyhow::Error) -> String {
    format!("Still trying: {error:#}")
}
