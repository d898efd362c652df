//! What the user types while a run is going.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Instruction;

#[derive(Default)]
pub struct Steering {
    waiting: Mutex<VecDeque<Instruction>>,
    sent: Notify,
    /// Whether a run is sure to look for more. It changes only while `waiting` is locked.
    is_open: AtomicBool,
}

impl Steering {
    /// The model gets it at its next step, and `Event::Steered` says when. Its mode may narrow what
    /// the run can do, but not widen it.
    pub fn send(&self, instruction: Instruction) {
        self.waiting.lock().push_back(instruction);
        self.sent.notify_one();
    }

    /// Lets [`Self::offer`] succeed, for a run that is about to begin.
    pub fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    /// Sends it, unless the run has had its last look. Returns whether it did.
    pub fn offer(&self, instruction: Instruction) -> bool {
        let mut waiting = self.waiting.lock();
        let is_open = self.is_open.load(Ordering::Relaxed);
        waiting.extend(is_open.then_some(instruction));
        self.sent.notify_one();
        is_open
    }

    /// Those that a run ended without taking, in order.
    pub fn take_back(&self) -> Vec<Instruction> {
        let mut waiting = self.waiting.lock();
        self.is_open.store(false, Ordering::Relaxed);
        std::mem::take(&mut *waiting).into()
    }

    /// A run's last look. Returns whether nothing waits.
    pub(super) fn close_if_empty(&self) -> bool {
        let waiting = self.waiting.lock();
        self.is_open.fetch_and(!waiting.is_empty(), Ordering::Relaxed);
        waiting.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.lock().is_empty()
    }

    pub(super) fn take(&self) -> Option<Instruction> {
        self.waiting.lock().pop_front()
    }

    /// Nothing is lost if the future is dropped.
    pub(super) async fn next(&self) -> Instruction {
        loop {
            if let Some(instruction) = self.take() {
                return instruction;
            }
            self.sent.notified().await;
        }
    }

    pub(super) fn put_back(&self, earlier: impl DoubleEndedIterator<Item = Instruction>) {
        let mut waiting = self.waiting.lock();
        earlier.rev().for_each(|instruction| waiting.push_front(instruction));
    }
}
