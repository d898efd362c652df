//! `bg` and `worker`: background runs.

mod follow;
mod show;

use std::time::Duration;

use anyhow::ensure;
use clap::{Args, Subcommand, value_parser};
use ibeam_client::Connection;
use ibeam_host::activity::Activity;
use ibeam_runs::records::Decision;
use ibeam_runs::{Credentials, MAX_ATTEMPTS, MAX_REPAIRS, Order, Run, Status, Store};

use super::{Invocation, interruption, start_log};
use crate::arguments::not_blank;

/// Long enough for a server or Temporal to start again.
const PATIENCE: Duration = Duration::from_secs(10);
const SLEEP_WARNING: &str = "It runs on this machine, so work pauses while the machine sleeps.";
const NO_WORKER: &str = "No worker with this key is asking for runs. Start `ibeam worker` on a \
    machine that has the key, in IBEAM_KEY.";

#[derive(Subcommand)]
pub enum BackgroundCommand {
    /// Hand a task over, and print its run's id
    Start(StartOptions),
    /// Show how a run stands, with its plan or its summary
    Status {
        id: String,
        #[arg(long)]
        json: bool,
    },
    /// List this repository's runs, newest first
    List {
        /// List other repositories' too
        #[arg(long)]
        all: bool,
        #[arg(long)]
        json: bool,
    },
    /// Show what a run's agents and commands have done
    Logs {
        id: String,
        /// Go on until the run ends
        #[arg(short, long)]
        follow: bool,
        #[arg(long)]
        json: bool,
    },
    /// Let a run carry out its plan
    Approve {
        id: String,
        /// Refuse unless the plan is still this one
        #[arg(long, value_name = "N")]
        round: Option<u32>,
    },
    /// Have a run plan again
    Revise {
        id: String,
        /// What the plan should do differently
        #[arg(value_parser = not_blank)]
        feedback: String,
    },
    /// Stop a run, and delete its checkouts
    Cancel { id: String },
    /// Wait for a run to end, and fetch its branch into this repository
    Wait { id: String },
    /// Delete all that the server keeps of a run that has ended
    Remove { id: String },
}

#[derive(Args)]
pub struct StartOptions {
    #[arg(value_parser = not_blank)]
    task: String,
    /// Carry out the first plan without waiting for approval
    #[arg(short, long)]
    yes: bool,
    /// Make this many attempts at once, and deliver the best
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=MAX_ATTEMPTS as i64))]
    attempts: u32,
    /// How often an attempt may go back to mend what its checks or its reviewer found
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(..=MAX_REPAIRS as i64))]
    repairs: u32,
    /// Use only this model; repeat it to give attempts several in turn
    #[arg(long = "model", value_name = "NAME", value_parser = not_blank)]
    models: Vec<String>,
    /// Judge the work by this command, in place of the checks that ibeam finds; may be repeated
    #[arg(long = "check", value_name = "COMMAND", value_parser = not_blank)]
    checks: Vec<String>,
    /// Give the run's commands this variable of yours, and keep it from the model; may be repeated
    #[arg(long = "credential", value_name = "NAME", value_parser = variable_name)]
    credentials: Vec<String>,
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    let is_name =
        !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_name.then(|| text.to_owned()).ok_or("give only a variable's name, and export its value")
}

impl Invocation {
    pub(super) async fn background(&self, command: BackgroundCommand) -> anyhow::Result<()> {
        let store =
            Store::new(&self.home, Connection::start(&self.home, self.server()?).await?, PATIENCE)?;
        match command {
            BackgroundCommand::Start(options) => self.start_run(&store, options).await,
            BackgroundCommand::Status { id, json } => self.show_run(&store, &id, json).await,
            BackgroundCommand::List { all, json } => self.list_runs(&store, all, json).await,
            BackgroundCommand::Logs { id, follow, json } => {
                self.show_log(&store, &id, follow, json).await
            }
            BackgroundCommand::Approve { id, round } => {
                self.decide(&store, &id, round, Decision::Approve).await
            }
            BackgroundCommand::Revise { id, feedback } => {
                self.decide(&store, &id, None, Decision::Revise { feedback }).await
            }
            BackgroundCommand::Cancel { id } => {
                store.find(&id).await?.cancel().await?;
                // There may be no worker left to do it.
                ibeam_worker::sweep(&self.home).await;
                self.terminal.remark("Cancelled.");
                Ok(())
            }
            BackgroundCommand::Wait { id } => self.wait_for_run(&store, &id).await,
            BackgroundCommand::Remove { id } => store.find(&id).await?.remove().await,
        }
    }

    async fn start_run(&self, store: &Store, options: StartOptions) -> anyhow::Result<()> {
        let StartOptions { task, yes, attempts, repairs, models, checks, credentials: names } =
            options;
        let (project, credentials) = (self.project()?, Credentials::from_env(&names)?);
        let unhonoured = ibeam_environment::preview(project.root())?;
        let order = Order {
            task,
            attempts,
            max_repairs: repairs,
            needs_approval: !yes,
            models,
            checks,
            credentials,
        };
        let mut is_local = false;
        let finding_worker = async {
            is_local = self.ensure_worker(store, &names).await?;
            Ok(())
        };
        let tell = |notice: &str| self.terminal.remark(notice);
        let (run, brief) = store.create_run(&project, order, tell, finding_worker).await?;
        unhonoured.iter().for_each(|notice| tell(notice));

        let id = run.id();
        self.terminal.print(id);
        match run.start(&brief).await {
            Err(error) => self.warn_of_delay(id, &error),
            Ok(()) if is_local => tell(SLEEP_WARNING),
            Ok(()) => self.tend_or_warn(store, &run, &run.status().await?).await,
        }
        tell(&match yes {
            true => format!("`ibeam bg wait {id}` fetches its branch when it ends."),
            false => format!("`ibeam bg status {id}` shows its plan, for you to approve."),
        });
        Ok(())
    }

    async fn decide(
        &self,
        store: &Store,
        id: &str,
        round: Option<u32>,
        decision: Decision,
    ) -> anyhow::Result<()> {
        let run = store.find(id).await?;
        let (id, mut status) = (run.id(), run.status().await?);
        ensure!(
            round.is_none_or(|round| round == status.round),
            "run {id} is at plan {} now; read that one with `ibeam bg status {id}`",
            status.round
        );
        run.decide(&status, &decision).await?;
        self.terminal.remark(&match decision {
            Decision::Approve => format!("Approved. `ibeam bg wait {id}` fetches its branch."),
            Decision::Revise { .. } => format!("`ibeam bg status {id}` will show the new plan."),
        });
        status.decision = Some(decision);
        self.tend_or_warn(store, &run, &status).await;
        Ok(())
    }

    /// Starts a local Temporal and worker, unless a cluster is named. Returns whether they are local.
    async fn ensure_worker(&self, store: &Store, credentials: &[String]) -> anyhow::Result<bool> {
        let is_private = store.connection().address().shared_host().is_none();
        if is_private && self.home.settings()?.background.temporal.is_none() {
            // From here, since the server may have started before `temporal` was on the PATH.
            ibeam_workflows::local::address(&self.home).await?;
        }
        let is_local = store.locate().await?.is_local && store.connection().address().is_here();
        if is_local {
            ibeam_worker::local::start(&self.home, store.connection().address(), credentials)
                .await?;
        }
        Ok(is_local)
    }

    /// Gets an unfinished run going again, as it needs after a restart of this machine. Returns
    /// whether a worker is there for it.
    async fn tend(&self, store: &Store, run: &Run, status: &Status) -> anyhow::Result<bool> {
        let is_local = self.ensure_worker(store, &[]).await?;
        Ok(run.tend(status).await? > 0 || is_local)
    }

    /// What the user asked for is stored, so it is no failure that it has yet to take effect.
    async fn tend_or_warn(&self, store: &Store, run: &Run, status: &Status) {
        match self.tend(store, run, status).await {
            Ok(true) => {}
            Ok(false) => self.terminal.remark(NO_WORKER),
            Err(error) => self.warn_of_delay(run.id(), &error),
        }
    }

    fn warn_of_delay(&self, id: &str, error: &anyhow::Error) {
        self.terminal.remark(&format!(
            "The run is stored, but held up: {error:#}\n`ibeam bg wait {id}` keeps trying."
        ));
    }

    pub(super) async fn worker(&self, is_supervised: bool) -> anyhow::Result<()> {
        start_log();
        if is_supervised {
            return ibeam_worker::local::serve(&self.home, self.server()?).await;
        }
        ibeam_worker::serve(&self.home, self.server()?, Activity::default(), interruption()?).await
    }
}
