//! `bg status` and `bg list`.

use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt};
use ibeam_runs::records::Check;
use ibeam_runs::{State, Status, Store, branch_name};
use serde_json::{Value, json};

use crate::commands::Invocation;
use crate::commands::conversations::describe_age;

const PARALLEL_READS: usize = 8;
const TITLE_CHARS: usize = 60;

impl Invocation {
    pub(super) async fn show_run(&self, store: &Store, id: &str, json: bool) -> anyhow::Result<()> {
        let run = store.find(id).await?;
        let status = run.status().await?;
        if json {
            self.terminal.print_json(&to_json(&status));
        } else {
            self.describe_run(&status);
        }
        if status.state.needs_worker() {
            self.tend_or_warn(store, &run, &status).await;
        }
        Ok(())
    }

    fn describe_run(&self, status: &Status) {
        let (id, terminal) = (&status.id, &self.terminal);
        let row = |name: &str, value: &str| {
            terminal.print(&format!("{name:<9}{}", value.trim().replace('\n', "\n         ")));
        };
        row("run", id);
        row("state", &status.state.name().replace('_', " "));
        row("task", &status.brief.task);
        row("started", &format!("{}, in {}", age_of(status), status.brief.workspace));
        status.error().inspect(|cause| row("error", cause));
        if let Some(delivery) = status.delivery() {
            row("branch", &branch_name(id));
            terminal.print(&format!("\n{}", delivery.summary.trim_end()));
            return terminal.remark(&format!("\n`ibeam bg wait {id}` fetches the branch."));
        }
        status.prepared.iter().flat_map(|it| &it.notices).for_each(|notice| row("note", notice));
        if status.prepared.as_ref().is_some_and(|it| it.checks.is_empty()) {
            row("note", "No tests were found, so none will be run. `bg start --check` names one.");
        }
        if let Some(plan) = plan_of(status) {
            terminal.print_heading(&format!("\nPlan {}", status.round));
            terminal.print(plan);
        }
        if status.state == State::AwaitingApproval {
            terminal.remark(&format!(
                "\nNext: `ibeam bg approve {id}`, `ibeam bg revise {id} \"what to change\"` or \
                 `ibeam bg cancel {id}`."
            ));
        }
    }

    pub(super) async fn list_runs(
        &self,
        store: &Store,
        all: bool,
        json: bool,
    ) -> anyhow::Result<()> {
        let identity = if all { None } else { Some(self.project()?.identity()) };
        let reads =
            store.runs().await?.into_iter().map(|run| async move { run.status_if_any().await });
        let found: Vec<_> =
            futures::stream::iter(reads).buffered(PARALLEL_READS).try_collect().await?;
        let mut found: Vec<_> = found.into_iter().flatten().collect();
        found.retain(|it| identity.as_ref().is_none_or(|ours| *ours == it.brief.source.identity));
        found.sort_by_key(|it| std::cmp::Reverse(it.brief.started_unix_millis));
        if json {
            self.terminal.print_json(&found.iter().map(to_json).collect());
        } else if found.is_empty() {
            self.terminal.remark("There is no run yet; start one with `ibeam bg start TASK`.");
        }
        for status in found.iter().filter(|_| !json) {
            let line = status.brief.task.trim().lines().next().unwrap_or_default();
            let title: String = line.chars().take(TITLE_CHARS).collect();
            let (id, state) = (&status.id, status.state.name().replace('_', " "));
            self.terminal.print(&format!("{id}  {state:<17}  {title}  ({})", age_of(status)));
        }
        // Whatever brings one back brings all back.
        if let Some(status) = found.iter().find(|it| it.state.needs_worker()) {
            self.tend_or_warn(store, &store.run(&status.id), status).await;
        }
        Ok(())
    }
}

/// None while a plan that was sent back is being replaced.
fn plan_of(status: &Status) -> Option<&str> {
    status.plan.as_ref().filter(|_| status.state != State::Planning).map(|plan| plan.text.as_str())
}

fn age_of(status: &Status) -> String {
    describe_age(SystemTime::UNIX_EPOCH + Duration::from_millis(status.brief.started_unix_millis))
}

pub(super) fn timestamp(unix_millis: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(unix_millis as i64).unwrap_or_default()
}

fn to_json(status: &Status) -> Value {
    let checks = |checks: &[Check]| {
        Value::from_iter(
            checks.iter().map(|it| json!({ "command": it.command, "passed": it.passed })),
        )
    };
    let (delivery, prepared) = (status.delivery(), status.prepared.as_ref());
    let review = delivery.and_then(|it| it.review.as_ref());
    json!({
        "id": status.id,
        "state": status.state.name(),
        "plan": plan_of(status),
        "branch": delivery.map(|_| branch_name(&status.id)),
        "commit": delivery.map(|it| &it.commit),
        "task": status.brief.task,
        "started": format!("{:.0}", timestamp(status.brief.started_unix_millis)),
        "workspace": status.brief.workspace,
        "attempts": status.brief.attempts,
        "round": status.round,
        "summary": delivery.map(|it| &it.summary),
        "error": status.error(),
        "notices": prepared.map_or(&[][..], |it| &it.notices),
        "checks": checks(review.map_or(&[], |it| &it.checks)),
        "environment": prepared.map(|it| {
            json!({ "cached": it.was_cached, "ms": it.millis, "checks": checks(&it.checks) })
        }),
    })
}
