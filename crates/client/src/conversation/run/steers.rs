//! Messages for a run that is under way, from when they are taken until they are recorded.

use std::collections::VecDeque;

use ibeam_protocol::agent::Task;

use crate::Event;
use crate::conversation::executor::Executor;
use crate::conversation::{Instruction, Steering};

#[derive(Default)]
pub(super) struct Steers {
    /// Each with what the user typed, unless a hook gave it.
    sent: VecDeque<(Task, Option<Instruction>)>,
    /// Typed, but not fit to send, or still being made so.
    unsent: Vec<Instruction>,
    confirmed: usize,
}

impl Steers {
    pub(super) fn tasks(&self) -> Vec<Task> {
        self.sent.iter().map(|(task, _)| task.clone()).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.sent.len()
    }

    /// One that can't be sent, say for a missing image, doesn't end the run.
    pub(super) async fn add_typed(
        &mut self,
        typed: Instruction,
        executor: &Executor,
    ) -> Option<Task> {
        self.unsent.push(typed.clone());
        let mode = executor.narrow(typed.mode);
        match executor.session.task(&Instruction { mode, ..typed }, false).await {
            Ok(task) => {
                // The model is in the middle of its work, where more code would only distract it.
                let (hits, problems) = Default::default();
                let task = Task { hits, hits_are_partial: false, problems, ..task };
                self.sent.push_back((task.clone(), self.unsent.pop()));
                Some(task)
            }
            Err(error) => {
                let notice = format!("Your message was not sent: {error:#}");
                executor.session.frontend.show(Event::Notice(&notice));
                None
            }
        }
    }

    pub(super) fn add_follow_up(&mut self, task: Task) {
        self.sent.push_back((task, None));
    }

    /// The oldest has been recorded. Returns it, if the user typed it.
    pub(super) fn confirm(&mut self) -> Option<Instruction> {
        self.confirmed += 1;
        self.sent.pop_front()?.1
    }

    pub(super) fn confirmed(&self) -> usize {
        self.confirmed
    }

    /// Gives the user back what the model never got.
    pub(super) fn give_back(self, steering: &Steering) {
        let typed = self.sent.into_iter().filter_map(|(_, typed)| typed);
        steering.put_back(typed.chain(self.unsent));
    }
}
