//! `undo` and `trace`, which need no server.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use ibeam_protocol::agent::Span;
use ibeam_tools::Undone;
use serde_json::json;

use super::{Invocation, count};

const BAR_COLUMNS: f64 = 30.0;

impl Invocation {
    pub(super) fn undo(&self, skip_conflicts: bool) -> anyhow::Result<()> {
        let report = self
            .project()?
            .undo(skip_conflicts)?
            .context("there is nothing to undo in this workspace")?;
        self.terminal
            .remark(&format!("Undoing: {}", report.instruction.lines().next().unwrap_or("")));
        let mut problems = Vec::new();
        for (path, outcome) in report.files {
            match outcome {
                Undone::Restored => self.terminal.print(&format!("Restored {path}")),
                Undone::Removed => self.terminal.print(&format!("Removed {path}")),
                Undone::Untouched => self.terminal.print(&format!("Already as before: {path}")),
                Undone::Conflict { earlier } => {
                    let earlier =
                        earlier.map(|it| format!("; its earlier text is in {}", it.display()));
                    let earlier = earlier.unwrap_or_default();
                    problems.push(format!(
                        "{path} was changed or hidden since, and is left alone{earlier}"
                    ));
                }
                Undone::Failed(error) => {
                    problems.push(format!("{path} was not restored: {error:#}"))
                }
            }
        }
        ensure!(
            problems.is_empty() || skip_conflicts,
            "{}\n`ibeam undo` tries this task again, and `ibeam undo --skip-conflicts` moves past it.",
            problems.join("\n")
        );
        problems.iter().for_each(|problem| self.terminal.remark(problem));
        Ok(())
    }

    pub(super) fn trace(&self, id: Option<&str>, as_json: bool) -> anyhow::Result<()> {
        let transcript = self.project()?.conversation(id)?;
        let trace = transcript.latest_trace().context("that run is still going, or was killed")?;
        let millis = |micros: u64| micros as f64 / 1000.0;
        if as_json {
            let spans = trace.spans.iter().map(|span| {
                let kind = span.kind().label().replace(' ', "_");
                json!({ "kind": kind, "step": span.step, "ms": millis(span.micros), "speculated": span.speculated })
            });
            self.terminal.print_json(&json!({
                "conversation": transcript.id(),
                "finished": trace.finished,
                "ttlt_ms": millis(trace.ttlt_micros),
                "spans": spans.collect::<Vec<_>>(),
            }));
            return Ok(());
        }

        let steps = |keep: fn(&&Span) -> bool| {
            trace.spans.iter().filter(keep).map(|span| span.step).collect::<BTreeSet<_>>().len()
                as u64
        };
        self.terminal.print(&format!(
            "Conversation {}: {}, {} speculated{}",
            transcript.id(),
            count(steps(|span| span.step > 0), "step"),
            steps(|span| span.speculated),
            if trace.finished { "" } else { ", unfinished" },
        ));
        let mut totals = BTreeMap::new();
        trace.spans.iter().for_each(|span| *totals.entry(span.kind()).or_insert(0) += span.micros);
        for (kind, micros) in totals {
            let share = micros as f64 / trace.ttlt_micros.max(1) as f64;
            let bar = "█".repeat((share.min(1.0) * BAR_COLUMNS).round() as usize);
            let (label, time, percent) = (kind.label(), millis(micros), share * 100.0);
            self.terminal
                .print(format!("  {label:<12}{time:>11.1} ms {percent:>4.0}%  {bar}").trim_end());
        }
        self.terminal.print(&format!(
            "  {:<12}{:>11.1} ms",
            "last token",
            millis(trace.ttlt_micros)
        ));
        Ok(())
    }
}
