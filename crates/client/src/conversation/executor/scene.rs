//! One call, and the surroundings that its tool is given.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use ibeam_protocol::agent::{Cost, Excerpt, MergeRequest, Mode, ToolOutcome, ToolTiming};
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::tools::{Explore, TODOS_NOTED, Tool, UpdateTodos};
use ibeam_tools::{Answer, Buffers, Change, Preview, Question, Run, Surroundings, Work};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::Executor;
use crate::Event;
use crate::conversation::Session;
use crate::conversation::run::sub_agent::SubAgent;

pub(super) struct Scene<'a> {
    executor: &'a Arc<Executor>,
    /// The one that made the call, unless the main agent did.
    sub_agent: Option<&'a SubAgent>,
    outcomes: &'a mpsc::UnboundedSender<ToolOutcome>,
    asking: Mutex<Duration>,
    merging: Mutex<Duration>,
    rules: Mutex<Vec<Excerpt>>,
}

impl<'a> Scene<'a> {
    pub(super) fn new(
        executor: &'a Arc<Executor>,
        sub_agent: Option<&'a SubAgent>,
        outcomes: &'a mpsc::UnboundedSender<ToolOutcome>,
    ) -> Self {
        let (asking, merging, rules) = Default::default();
        Self { executor, sub_agent, outcomes, asking, merging, rules }
    }

    pub(super) fn run(self, call: &ToolCall) -> ToolOutcome {
        let (began, Session { frontend, conventions, .. }) =
            (Instant::now(), &self.executor.session);
        match self.sub_agent {
            Some(sub_agent) => self.show_output(&sub_agent.call_id, &progress_line(call)),
            None => frontend.show(Event::ToolStarted(call)),
        }
        let toolbox = self.sub_agent.map_or(&self.executor.toolbox, |it| &it.toolbox);
        let mut name = String::new();
        let keeper = self.executor.session.keeper.as_ref();
        let mut run = || {
            let mut result = toolbox.run_with(call, &self, |run, tool| {
                name.clone_from(&call.name);
                self.check_allowed(run, tool)?;
                conventions.around(run, tool, Box::new(|| self.dispatch(run, tool)))
            });
            keeper.inspect(|keeper| keeper.scrub(&mut result.text));
            result
        };
        // A sub-agent's calls are no part of the conversation, and may have the same ids.
        let result = match keeper.filter(|_| self.sub_agent.is_none()) {
            Some(keeper) => keeper.around(call, &mut run),
            None => run(),
        };
        if self.sub_agent.is_none() {
            frontend.show(Event::ToolFinished(&result));
        }
        let (asking, merging) = (self.asking.into_inner(), self.merging.into_inner());
        let user_micros = asking.as_micros() as u64;
        let timing = ToolTiming {
            name,
            call_id: call.id.clone(),
            parent_call_id: self.sub_agent.map(|it| it.call_id.clone()).unwrap_or_default(),
            user_micros,
            is_error: result.is_error,
            ..ToolTiming::default()
        };
        self.executor.ledger.add_tool(began, timing);
        ToolOutcome {
            result: Some(result),
            tool_micros: began.elapsed().saturating_sub(asking + merging).as_micros() as u64,
            user_micros,
            apply_micros: merging.as_micros() as u64,
            rules: self.rules.into_inner(),
            ..ToolOutcome::default()
        }
    }

    /// Each tool holds to the access that its run began with. This is what they can't know of.
    fn check_allowed(&self, run: &Run<'_>, tool: &Tool) -> anyhow::Result<()> {
        let is_narrowed = self.executor.mode() != Mode::Agent && !run.access().read_only;
        match tool {
            Tool::Explore(_) | Tool::UpdateTodos(_) if self.sub_agent.is_some() => {
                bail!("a sub-agent has no sub-agents and no to-do list; do the work yourself")
            }
            _ if !tool.only_reads() && (is_narrowed || self.sub_agent.is_some()) => {
                bail!("this task can only read, so nothing was changed or run; answer in words")
            }
            _ => Ok(()),
        }
    }

    fn dispatch(&self, run: &Run<'_>, tool: &Tool) -> anyhow::Result<String> {
        let Session { shell, conventions, frontend, .. } = &self.executor.session;
        match tool {
            Tool::Shell(_) | Tool::ShellOutput(_) | Tool::ShellStop(_) => shell.run(run, tool),
            Tool::FetchUrl(_) | Tool::ReadGuide(_) | Tool::Mcp(_) => conventions.run(run, tool),
            Tool::Explore(Explore { task }) => {
                self.wait_for(self.executor.explore(run.call_id, task))
            }
            Tool::UpdateTodos(UpdateTodos { items }) => {
                frontend.show(Event::Todos(items));
                Ok(TODOS_NOTED.to_owned())
            }
            _ => shell.around(run, tool, Box::new(|| run.dispatch(tool))),
        }
    }

    /// Nothing can abort a tool's thread, so one that waits for a model is told when to give up.
    fn wait_for(
        &self,
        work: impl Future<Output = anyhow::Result<String>>,
    ) -> anyhow::Result<String> {
        let ended = Handle::current().block_on(self.executor.ended.run_until_cancelled(work));
        ended.context("the run was interrupted")?
    }
}

/// Such as `grep retry *.py`.
fn progress_line(call: &ToolCall) -> String {
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let subjects = ["query", "pattern", "path", "page", "glob", "url"];
    let subjects = subjects.iter().filter_map(|name| arguments[name].as_str());
    let words = [call.name.as_str()].into_iter().chain(subjects).flat_map(str::split_whitespace);
    Vec::from_iter(words).join(" ") + "\n"
}

impl Surroundings for Scene<'_> {
    fn search(&self, query: &str) -> anyhow::Result<Vec<Excerpt>> {
        Handle::current().block_on(self.executor.session.search(query)).map(|(hits, _)| hits)
    }

    fn search_docs(&self, query: &str) -> anyhow::Result<String> {
        Handle::current().block_on(self.executor.session.search_docs(query))
    }

    fn read_docs(
        &self,
        page: &str,
        start: Option<u32>,
        end: Option<u32>,
    ) -> anyhow::Result<String> {
        self.executor.session.docs().read(page, start, end)
    }

    fn files(&self) -> anyhow::Result<Vec<String>> {
        Handle::current().block_on(self.executor.session.watcher.files())
    }

    fn buffers(&self) -> Option<&Buffers> {
        self.executor.session.buffers.as_deref()
    }

    fn show_diff(&self, preview: Preview<'_>) {
        self.executor.session.frontend.show(Event::Diff(preview));
    }

    fn ask(&self, question: &Question) -> Answer {
        let began = Instant::now();
        self.executor.working.send_modify(|count| *count -= 1);
        let answer = self.executor.session.frontend.ask(question);
        self.executor.working.send_modify(|count| *count += 1);
        *self.asking.lock() += began.elapsed();
        answer
    }

    fn merge(&self, request: MergeRequest) -> anyhow::Result<String> {
        let (began, Session { connection, frontend, .. }) =
            (Instant::now(), &self.executor.session);
        // Scrubbed text could come back in the merge, and be written to the file.
        if let Some(keeper) = &self.executor.session.keeper {
            let mut code = request.code.clone();
            keeper.scrub(&mut code);
            if code != request.code {
                bail!(
                    "a credential is in those lines, so no model may merge them; use replace_text"
                );
            }
        }
        // On a model that takes one request at a time, a guess would keep the merge waiting.
        let _ = self.outcomes.send(ToolOutcome { needs_model: true, ..ToolOutcome::default() });
        let wishes = Some(self.executor.transcript.lock().wishes());
        let request = MergeRequest { wishes, ..request };
        let spend = |cost: Cost| {
            self.executor.ledger.add_merge(cost.dollars);
            frontend.show(cost.into());
        };
        let merged = self.wait_for(connection.merge(request, &**frontend, spend));
        *self.merging.lock() += began.elapsed();
        merged
    }

    fn journal(&self, change: &Change) -> anyhow::Result<()> {
        self.executor.journal(change)
    }

    fn checkpointed(&self, call_id: &str, work: Work<'_>) -> anyhow::Result<String> {
        self.executor.checkpointed(call_id, work)
    }

    fn show_output(&self, call_id: &str, text: &str) {
        self.executor.session.frontend.show(Event::ToolOutput { call_id, text });
    }

    fn notice(&self, text: &str) {
        self.executor.session.frontend.show(Event::Notice(text));
    }

    fn add_rules(&self, rules: Vec<Excerpt>) {
        self.rules.lock().extend(rules);
    }

    fn is_cancelled(&self) -> bool {
        self.executor.ended.is_cancelled()
    }
}
