//! The jobs that wait for one thread: the most urgent first, and then in the order of arrival.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use serde::Deserialize;

use super::{Events, Job, Refusal, Role};

/// For each priority, so that work which can wait never crowds out work which can't.
const LENGTH: usize = 16;

/// The most urgent is the least.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Priority {
    /// Someone has stopped typing, and waits.
    Tab,
    /// Tab will probably want it soon.
    Ahead,
    #[default]
    Normal,
}

impl Priority {
    pub(super) fn role(self) -> Role {
        if self == Self::Normal { Role::General } else { Role::Tab }
    }
}

pub(super) struct Entry {
    pub job: Job,
    pub events: Events,
}

#[derive(Default)]
pub(super) struct Queue {
    waiting: Mutex<VecDeque<Entry>>,
    arrival: Condvar,
}

impl Queue {
    pub fn push(&self, entry: Entry) -> Result<(), Refusal> {
        let (mut waiting, priority) = (self.wanted(), entry.job.priority);
        if waiting.iter().filter(|other| other.job.priority == priority).count() >= LENGTH {
            return Err(Refusal::Busy);
        }
        let place = waiting.partition_point(|other| other.job.priority <= priority);
        waiting.insert(place, entry);
        self.arrival.notify_one();
        Ok(())
    }

    /// An interrupted job goes on before others of its priority.
    pub fn put_back(&self, entry: Entry) {
        let mut waiting = self.wanted();
        let place = waiting.partition_point(|other| other.job.priority < entry.job.priority);
        waiting.insert(place, entry);
    }

    pub fn pop(&self) -> Option<Entry> {
        self.wanted().pop_front()
    }

    pub fn wait(&self) -> Entry {
        loop {
            let mut waiting = self.wanted();
            match waiting.pop_front() {
                Some(entry) => return entry,
                None => drop(self.arrival.wait(waiting)),
            }
        }
    }

    /// Looks at the job that is next, if there is one.
    pub fn peek<T>(&self, look: impl FnOnce(Option<&Job>) -> T) -> T {
        look(self.wanted().front().map(|entry| &entry.job))
    }

    /// Forgets those whose clients have left.
    fn wanted(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.retain(|entry| !entry.events.is_closed());
        waiting
    }
}
