//! Starting, steering and stopping runs.

use std::collections::HashSet;
use std::pin::Pin;
use std::time::Instant;

use anyhow::anyhow;
use ibeam_client::conversation::summary::Stock;
use ibeam_client::conversation::{Instruction, Meter, Session, Stopped, Transcript};
use ibeam_protocol::agent::{Mode, ModelChoice};
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::tools::TodoStatus;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::approval::Approval;
use super::{CARRY_ON, Chat, mentions};
use crate::terminal::{clock, describe_model};

const CARRY_OUT: &str = "Carry out the plan.";

type Interrupt = Pin<Box<dyn Future<Output = ()>>>;

pub struct Running {
    pub started: Instant,
    /// As it began. A message can narrow it, but a key does not.
    pub mode: Mode,
    /// Messages that the model has yet to get.
    pub queued: Vec<String>,
    /// `None` once it has been told to stop.
    stop: Option<oneshot::Sender<()>>,
    /// Its message, until the conversation is known to hold it.
    unsent: Option<String>,
    /// For when it succeeds, and for when it doesn't.
    next: [Next; 2],
    meter_before: Meter,
    /// Sub-agents and searches would give the same ones again.
    notices: HashSet<String>,
}

/// What Enter does with nothing typed.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Nothing,
    CarryOn,
    CarryOutPlan,
}

impl Running {
    pub fn is_stopping(&self) -> bool {
        self.stop.is_none()
    }
}

impl Chat {
    /// Shows a stored conversation, and makes it the open one.
    pub(super) fn take_up(&mut self, transcript: &Transcript) {
        self.feed.replay(&transcript.records().collect::<Vec<_>>());
        self.wishes = transcript.wishes();
        self.take_stock(transcript);
    }

    /// Sets what follows from a conversation's records.
    pub(super) fn take_stock(&mut self, transcript: &Transcript) {
        self.forget_conversation();
        let Stock { meter, todos, mode } = transcript.stock();
        (self.meter, self.feed.todos) = (meter, todos);
        self.conversation = Some(transcript.id());
        self.is_read_only = transcript.is_read_only();
        if self.is_read_only {
            self.mode = Mode::Ask;
        } else if mode != Mode::Agent {
            self.mode = mode;
        }
        self.next = match transcript.is_finished() {
            false if transcript.has_task() => Next::CarryOn,
            true if mode == Mode::Plan => Next::CarryOutPlan,
            _ => Next::Nothing,
        };
    }

    pub(super) fn forget_conversation(&mut self) {
        (self.conversation, self.is_read_only, self.next) = (None, false, Next::Nothing);
        (self.meter, self.feed.todos) = Default::default();
    }

    pub(super) fn send(&mut self, text: &str) {
        let mut instruction = mentions::instruction(text, self.mode, self.session.project.root());
        instruction.open_files.append(&mut self.first.open_files);
        instruction.images.append(&mut self.first.images);
        match &mut self.running {
            Some(running) => {
                running.queued.push(text.to_owned());
                self.session.steering.send(instruction);
            }
            None => self.start(Some(instruction)),
        }
    }

    pub(super) fn do_next(&mut self) {
        match self.next {
            _ if self.running.is_some() => {}
            Next::Nothing => {}
            Next::CarryOn if self.mode == Mode::Agent => self.start(None),
            // Without a message, the run would have the rights that it had before.
            Next::CarryOn => self.send(CARRY_ON),
            Next::CarryOutPlan => {
                self.mode = Mode::Agent;
                self.send(CARRY_OUT);
            }
        }
    }

    pub(super) fn start(&mut self, instruction: Option<Instruction>) {
        let unsent = instruction.as_ref().map(|it| it.text.clone());
        unsent.iter().for_each(|text| self.feed.prompt(text));
        if self.feed.todos.iter().all(|todo| todo.status == TodoStatus::Done) {
            self.feed.todos.clear();
        }
        let mode = instruction.as_ref().map_or(self.mode, |it| it.mode);
        let next = if mode == Mode::Plan { Next::CarryOutPlan } else { Next::Nothing };
        let (wishes, started) = (self.wishes.clone(), Instant::now());
        self.launch(unsent, [next, Next::CarryOn], async move |session, transcript, stopped| {
            session.run(transcript, instruction, wishes, started, stopped).await.map(drop)
        });
    }

    pub(super) fn compact(&mut self, _: &str) -> anyhow::Result<()> {
        self.idle_conversation()?;
        self.launch(None, [self.next; 2], async |session, transcript, stopped| {
            session.compact(transcript, stopped).await
        });
        // It is known again with the next reply.
        self.meter.context = None;
        self.feed.progress = Some("Summarising".to_owned());
        Ok(())
    }

    fn launch(
        &mut self,
        unsent: Option<String>,
        next: [Next; 2],
        work: impl AsyncFnOnce(Session, Transcript, Interrupt) -> anyhow::Result<()> + Send + 'static,
    ) {
        let (stop, stopped) = oneshot::channel();
        let (started, queued, meter_before) = (Instant::now(), Vec::new(), self.meter);
        self.running = Some(Running {
            started,
            mode: self.mode,
            queued,
            stop: Some(stop),
            unsent,
            next,
            meter_before,
            notices: HashSet::new(),
        });

        let (session, mailbox) = (self.session.clone(), self.mailbox.clone());
        let id = self.conversation.clone();
        let run = tokio::task::spawn_blocking(move || {
            let transcript = match id {
                Some(id) => session.project.conversation(Some(&id))?,
                None => session.project.new_conversation(false)?,
            };
            let id = transcript.id();
            mailbox.post(|chat| chat.conversation = Some(id));
            let stopped = Box::pin(async { drop(stopped.await) });
            Handle::current().block_on(async {
                session.wake().await?;
                work(session, transcript, stopped).await
            })
        });
        let ending = async { Ok(run.await.unwrap_or_else(|_| Err(anyhow!("the run broke down")))) };
        self.fetch(ending, |chat, ending| {
            chat.run_ended(ending);
            Ok(())
        });
    }

    pub(super) fn interrupt(&mut self) {
        if let Some(running) = &mut self.running {
            running.stop = None;
        }
    }

    /// What is being typed is kept, after it.
    pub(super) fn refill(&mut self, text: &str) {
        if !text.is_empty() {
            let typed = self.editor.take();
            self.editor.set([text, &typed].join("\n").trim_end());
        }
    }

    pub(super) fn steered(&mut self, text: &str) {
        if let Some(running) = &mut self.running
            && let Some(index) = running.queued.iter().position(|it| it == text)
        {
            running.queued.drain(..=index);
        }
        self.feed.prompt(text);
    }

    pub(super) fn notice(&mut self, text: &str) {
        if self.running.as_mut().is_none_or(|running| running.notices.insert(text.to_owned())) {
            self.feed.notice(text);
        }
    }

    pub(super) fn model_chosen(&mut self, choice: ModelChoice) {
        self.running.iter_mut().for_each(|running| running.unsent = None);
        self.announce(choice);
    }

    pub(super) fn announce(&mut self, choice: ModelChoice) {
        if (&choice.model, &choice.remote_host) != (&self.model.model, &self.model.remote_host) {
            let server = self.session.connection.address().shared_host();
            self.feed.remark(&format!("Using {}", describe_model(&choice, server)));
        }
        self.model = choice;
    }

    pub(super) fn tool_started(&mut self, call: &ToolCall) {
        if self.running.is_some() {
            self.feed.tool_started(call);
        }
    }

    pub(super) fn ask(&mut self, approval: Approval) {
        if self.running.as_ref().is_some_and(|running| !running.is_stopping()) {
            self.approvals.push_back(approval);
            (self.picker, self.shows_help) = (None, false);
            self.notify("needs your answer");
        }
    }

    fn run_ended(&mut self, ending: anyhow::Result<()>) {
        let Some(run) = self.running.take() else { return };
        self.approvals.clear();
        self.feed.end_run();
        if ending.is_ok() && !run.is_stopping() {
            let mut late = self.session.steering.take_back().into_iter();
            if let Some(first) = late.next() {
                self.start(Some(first));
                return late.for_each(|instruction| self.send(&instruction.text));
            }
        }
        let untaken = self.session.steering.take_back().into_iter().map(|it| it.text);
        self.refill(&untaken.collect::<Vec<_>>().join("\n"));
        match ending {
            Ok(()) => {
                let todos = self.feed.todo_lines(false);
                self.feed.add(todos);
                let mut figures = self.meter.since(run.meter_before).figures();
                figures.push(format!("Done in {}", clock(run.started.elapsed())));
                figures.reverse();
                self.feed.remark(&figures.join(" · "));
                self.next = run.next[0];
                return self.notify("has finished");
            }
            Err(_) if run.is_stopping() => self.feed.notice("Interrupted."),
            Err(error) => {
                // Its way on is for the command line.
                let cause = error.downcast_ref::<Stopped>().map_or(&error, |it| &it.cause);
                self.feed.error(&format!("{cause:#}"));
                self.notify("has stopped");
            }
        }
        match run.unsent {
            Some(text) => self.refill(&text),
            None => self.next = run.next[1],
        }
    }
}
