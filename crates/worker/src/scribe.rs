//! Follows a conversation: keeps credentials from the model, and an author's steps in its journal.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use ibeam_client::conversation::Keeper;
use ibeam_protocol::agent::record;
use ibeam_protocol::chat::{ToolCall, ToolResult, part};
use ibeam_protocol::tools::{INTERRUPTED, Tool};
use ibeam_runs::names;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::desk::Desk;
use crate::jobs::Shift;
use crate::journal::{Ending, Journal, Step};
use crate::repository::Checkpoint;
use crate::setbacks::Failure;

/// Reads can be made again, so they are stored only this often, to spare the model's work.
const READS_EVERY: Duration = Duration::from_secs(5);
const MAX_CHECKPOINT_BYTES: u64 = 500 << 20;

pub(crate) struct Scribe {
    shift: Shift,
    desk: Arc<Desk>,
    /// Absent for an agent that only reads, and so can begin again.
    journal: Option<Mutex<Journal>>,
    notes: Mutex<Notes>,
    /// Why the job must stop.
    problem: Mutex<Option<anyhow::Error>>,
}

#[derive(Default)]
struct Notes {
    unstored: Vec<record::Kind>,
    /// The calls whose results were stored before the conversation had them.
    answered: HashSet<String>,
    /// What the model has said since its last call.
    words: String,
}

impl Scribe {
    pub fn new(shift: &Shift, desk: &Arc<Desk>, journal: Option<Journal>) -> Arc<Self> {
        let (shift, desk, journal) = (shift.clone(), desk.clone(), journal.map(Mutex::new));
        Arc::new(Self { shift, desk, journal, notes: Mutex::default(), problem: Mutex::default() })
    }

    pub fn take_problem(&self) -> Option<anyhow::Error> {
        self.problem.lock().take()
    }

    pub fn words(&self) -> String {
        self.notes.lock().words.trim().to_owned()
    }

    pub fn steps(&self) -> usize {
        self.journal.as_ref().map_or(0, |journal| journal.lock().len())
    }

    /// Only the worker that still holds a job may give it up. Blocks.
    pub fn prove_held(&self) -> anyhow::Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        Handle::current().block_on(journal.lock().add(self.shift.job, Step::default()))
    }

    /// Marks the job as done. Blocks.
    pub fn finish(&self) -> anyhow::Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        let mut journal = journal.lock();
        let ending = Some(Ending { words: self.words(), model: self.desk.narrator.model() });
        let checkpoint = self.checkpoint(&journal)?;
        self.store(&mut journal, Step { checkpoint, ending, ..Step::default() })
    }

    fn keep(
        &self,
        journal: &Mutex<Journal>,
        call: &ToolCall,
        run: &mut dyn FnMut() -> ToolResult,
    ) -> anyhow::Result<ToolResult> {
        let tool = Tool::parse(call).ok();
        if tool.as_ref().is_none_or(Tool::only_reads) {
            let mut journal = journal.lock();
            if journal.since_last_step() > READS_EVERY {
                self.store(&mut journal, Step::default())?;
            }
            drop(journal);
            return Ok(run());
        }
        let mut journal = journal.lock();
        if tool.as_ref().is_some_and(reaches_outside) {
            self.store(&mut journal, Step { intent: Some(call.id.clone()), ..Step::default() })?;
            Handle::current().block_on(journal.ensure_held())?;
        }
        self.shift.ensure_going()?;
        let result = run();
        // What was cut short is for the next worker to run again, or to report as interrupted.
        self.shift.ensure_going()?;
        let checkpoint = self.checkpoint(&journal)?;
        let records = vec![record::Kind::Result(result.clone())];
        self.store(&mut journal, Step { records, checkpoint, ..Step::default() })?;
        self.notes.lock().answered.insert(call.id.clone());
        Ok(result)
    }

    /// `None` if no file has changed.
    fn checkpoint(&self, journal: &Journal) -> anyhow::Result<Option<Checkpoint>> {
        let (tree, repository) = (self.desk.snapshot()?, &self.desk.repository);
        let before = journal.tree().unwrap_or(&repository.base_tree);
        if tree == before {
            return Ok(None);
        }
        let pack = repository.git.pack(&[&tree, &format!("^{before}")])?;
        ensure!(
            pack.metadata()?.len() <= MAX_CHECKPOINT_BYTES,
            Failure(format!(
                "one step made over {} MiB of files that git does not ignore; have git ignore what \
                 the project's commands make, and start the task again",
                MAX_CHECKPOINT_BYTES >> 20
            ))
        );
        let pack = Handle::current().block_on(self.shift.run().upload(names::WORK, pack))?;
        let checkpoint = Checkpoint { tree, pack };
        repository.note_imported(&checkpoint);
        Ok(Some(checkpoint))
    }

    /// What the conversation has gained goes in ahead of the step's own records.
    fn store(&self, journal: &mut Journal, mut step: Step) -> anyhow::Result<()> {
        self.shift.ensure_going()?;
        self.desk.ensure_intact()?;
        step.records.splice(..0, std::mem::take(&mut self.notes.lock().unstored));
        let added = Handle::current().block_on(journal.add(self.shift.job, step));
        // While the journal is still locked, so that no later step can follow a lost one.
        added.inspect_err(|_| self.shift.halt.cancel())
    }
}

fn reaches_outside(tool: &Tool) -> bool {
    match tool {
        Tool::Shell(shell) => [shell.network, shell.unsandboxed].contains(&Some(true)),
        Tool::Mcp(_) => true,
        _ => false,
    }
}

impl Keeper for Scribe {
    fn record(&self, record: &record::Kind) {
        let mut notes = self.notes.lock();
        match record {
            record::Kind::Result(result) if notes.answered.remove(&result.call_id) => return,
            record::Kind::Reply(reply) if reply.calls().next().is_some() => notes.words.clear(),
            record::Kind::Reply(reply) => {
                notes.words.extend(reply.parts.iter().filter_map(|part| match &part.kind {
                    Some(part::Kind::Text(text)) => Some(text.as_str()),
                    _ => None,
                }));
            }
            _ => {}
        }
        if self.journal.is_some() {
            notes.unstored.push(record.clone());
        }
    }

    fn around(&self, call: &ToolCall, run: &mut dyn FnMut() -> ToolResult) -> ToolResult {
        let Some(journal) = &self.journal else { return run() };
        self.keep(journal, call, run).unwrap_or_else(|problem| {
            self.problem.lock().get_or_insert(problem);
            self.shift.halt.cancel();
            call.failure(INTERRUPTED)
        })
    }

    fn scrub(&self, text: &mut String) {
        self.shift.assignment.credentials.scrub(text);
    }
}
