//! `models`: how each deployment and pool is doing.

mod import;

use clap::{Args, Subcommand};
use ibeam_client::Connection;
use ibeam_protocol::system::{Deployment, Pool};
use serde_json::{Map, Value, json};

use super::Invocation;

const UNKNOWN: &str = "-";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct ModelsOptions {
    #[command(subcommand)]
    command: Option<ModelsCommand>,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum ModelsCommand {
    /// Have the engine serve a model of your own
    Import(import::ImportOptions),
}

impl Invocation {
    pub(super) async fn models(&self, options: ModelsOptions) -> anyhow::Result<()> {
        if let Some(ModelsCommand::Import(options)) = &options.command {
            return self.import_model(options);
        }
        let now = Connection::start(&self.home, self.server()?).await?.models().await?;
        now.problems.iter().for_each(|problem| self.terminal.remark(problem));
        if options.json {
            self.terminal.print_json(&json!({
                "deployments": now.deployments.iter().map(deployment_json).collect::<Value>(),
                "pools": now.pools.iter().map(pool_json).collect::<Value>(),
            }));
            return Ok(());
        }
        let heading = [
            "DEPLOYMENT",
            "MODEL",
            "ROLES",
            "ZONE",
            "LOAD",
            "FIRST TOKEN",
            "TOKENS/S",
            "REQUESTS",
            "SPENT",
        ];
        self.print_table(heading, now.deployments.iter().map(deployment_row));
        self.terminal.print("");
        let heading = ["POOL", "LOAD", "DEMAND", "REFUSED", "WAITING"];
        self.print_table(heading, now.pools.iter().map(pool_row));
        for Deployment { name, zone, problem, .. } in &now.deployments {
            if let Some(problem) = problem {
                self.terminal.print(&format!("\n{name} is {zone}: {problem}"));
            }
        }
        if now.deployments.iter().all(|deployment| deployment.requests == 0) {
            self.terminal.remark(
                "No requests since the server started. `ibeam doctor` checks that each deployment answers.",
            );
        }
        Ok(())
    }

    pub(super) fn print_table<const N: usize>(
        &self,
        heading: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> = std::iter::once(heading.map(str::to_owned)).chain(rows).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
        });
        let mut lines = rows.iter().map(|row| {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            cells.collect::<String>().trim_end().to_owned()
        });
        lines.next().iter().for_each(|line| self.terminal.print_heading(line));
        lines.for_each(|line| self.terminal.print(&line));
    }
}

fn deployment_row(it: &Deployment) -> [String; 9] {
    [
        it.region.as_ref().map_or(it.name.clone(), |region| format!("{} ({region})", it.name)),
        it.model.clone(),
        it.roles.join(","),
        it.zone.clone(),
        load(it.in_flight, it.limit),
        it.first_token_micros.map_or(UNKNOWN.into(), |micros| format!("{} ms", micros / 1000)),
        it.tokens_per_second.map_or(UNKNOWN.into(), |rate| format!("{rate:.0}")),
        match it.failures {
            0 => it.requests.to_string(),
            failures => format!("{} ({failures} failed)", it.requests),
        },
        match it.dollars {
            ..=0.0 => UNKNOWN.into(),
            spent => ibeam_protocol::money::dollars(spent),
        },
    ]
}

fn pool_row(it: &Pool) -> [String; 5] {
    let queues = it.queues.iter().filter(|queue| queue.waiting > 0);
    let queues: Vec<_> = queues.map(|it| format!("{} {}", it.waiting, it.priority)).collect();
    [
        it.role.clone(),
        load(it.in_flight, it.capacity),
        format!("{:.1}", it.demand),
        it.refused.to_string(),
        if queues.is_empty() { "0".to_owned() } else { queues.join(", ") },
    ]
}

fn load(in_flight: u32, limit: Option<u32>) -> String {
    limit.map_or(in_flight.to_string(), |limit| format!("{in_flight} of {limit}"))
}

fn deployment_json(it: &Deployment) -> Value {
    json!({
        "name": it.name,
        "model": it.model,
        "roles": it.roles,
        "region": it.region,
        "remote_host": it.remote_host,
        "zone": it.zone,
        "problem": it.problem,
        "in_flight": it.in_flight,
        "limit": it.limit,
        "first_token_ms": it.first_token_micros.map(|micros| micros as f64 / 1000.0),
        "tokens_per_second": it.tokens_per_second,
        "requests": it.requests,
        "failures": it.failures,
        "input_tokens": it.input_tokens,
        "cached_tokens": it.cached_tokens,
        "output_tokens": it.output_tokens,
        "dollars": it.dollars,
    })
}

fn pool_json(it: &Pool) -> Value {
    let queued = it.queues.iter().map(|queue| (queue.priority.clone(), queue.waiting.into()));
    json!({
        "role": it.role,
        "in_flight": it.in_flight,
        "capacity": it.capacity,
        "demand": it.demand,
        "refused": it.refused,
        "queued": queued.collect::<Map<_, _>>(),
    })
}
