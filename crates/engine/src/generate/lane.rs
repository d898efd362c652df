//! One thread's work: the jobs of one queue, one at a time, with a cache of their own.

use anyhow::Result;
use ibeam_host::precedence::Precedence;

use super::interrupt::Interrupt;
use super::pacing::Costs;
use super::queue::{Entry, Queue};
use super::slots::{Interrupted, Slots};
use super::{Event, decode};
use crate::model::Model;

/// Whom a queue and its cache are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    General,
    Tab,
}

pub(super) struct Lane {
    model: &'static Model,
    threads: u16,
    role: Role,
    interrupt: &'static Interrupt,
    slots: Option<Slots>,
    costs: Costs,
}

impl Lane {
    pub fn new(
        model: &'static Model,
        threads: u16,
        role: Role,
        precedence: &'static Precedence,
    ) -> Self {
        let interrupt = Box::leak(Box::new(Interrupt::new(role, precedence)));
        Self { model, threads, role, interrupt, slots: None, costs: Costs::default() }
    }

    pub fn queue(&self) -> &'static Queue {
        &self.interrupt.queue
    }

    pub fn make_cache(&mut self) -> Result<(&mut Slots, &mut Costs)> {
        let slots = match self.slots.take() {
            Some(slots) => slots,
            None => Slots::new(self.model, self.threads, self.role, self.interrupt)?,
        };
        Ok((self.slots.insert(slots), &mut self.costs))
    }

    pub fn work(mut self) {
        loop {
            let mut next = Some(self.queue().wait());
            let _claim = (self.role == Role::Tab).then(|| self.interrupt.precedence.claim());
            while let Some(entry) = next {
                self.run(entry);
                next = self.queue().pop();
            }
        }
    }

    fn run(&mut self, mut entry: Entry) {
        let (model, Entry { job, events }) = (self.model, &mut entry);
        self.interrupt.watch(Some((events.clone(), job.priority)));
        let result = self
            .make_cache()
            .and_then(|(slots, costs)| decode::run(model, slots, costs, job, events));
        self.interrupt.watch(None);
        let last = match result {
            Ok(()) => Event::Done(job.outcome),
            Err(error) if error.is::<Interrupted>() => return self.queue().put_back(entry),
            Err(error) => Event::Failed(format!("{error:#}")),
        };
        let _ = events.send(last);
    }
}
