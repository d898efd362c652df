//! Pauses a forward pass for Tab, or ends it midway when its client has left or a more urgent job
//! has come. On a processor, a pass can take seconds.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::transmute;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ibeam_host::precedence::Precedence;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_sys_2::llama_context_params;

use super::queue::Queue;
use super::{Events, Priority, Role};

/// Knows whom one thread is working for, and who waits for it.
pub(super) struct Interrupt {
    pub queue: Queue,
    pub precedence: &'static Precedence,
    role: Role,
    work: Mutex<Work>,
}

#[derive(Default)]
struct Work {
    client: Option<(Events, Priority)>,
    /// What will be cached after this pass, if it reads a prompt for Tab.
    reading: Option<Vec<LlamaToken>>,
    paused: Duration,
}

impl Interrupt {
    pub fn new(role: Role, precedence: &'static Precedence) -> Self {
        Self { queue: Queue::default(), precedence, role, work: Mutex::default() }
    }

    pub fn watch(&self, client: Option<(Events, Priority)>) {
        *self.work() = Work { client, ..Work::default() };
    }

    /// The next keystroke's prompt nearly always begins as this one does. If each keystroke ended
    /// the pass in progress, a quick typist's prompt would never get read.
    pub fn protect<T>(&self, reading: &[LlamaToken], pass: impl FnOnce() -> T) -> T {
        self.work().reading = (self.role == Role::Tab).then(|| reading.to_vec());
        let result = pass();
        self.work().reading = None;
        result
    }

    /// How long the current job has slept for Tab's sake.
    pub fn paused(&self) -> Duration {
        self.work().paused
    }

    /// Whether the job should stop. It may first sleep for a while.
    pub fn is_due(&self) -> bool {
        let mut work = self.work();
        if self.role == Role::General {
            work.paused += self.precedence.give_way();
        }
        let Some((events, priority)) = &work.client else { return false };
        self.queue.peek(|next| {
            let is_displaced = next.is_some_and(|next| next.priority < *priority);
            let is_useful = |read: &Vec<_>| next.is_none_or(|next| next.tokens.starts_with(read));
            (events.is_closed() || is_displaced) && !work.reading.as_ref().is_some_and(is_useful)
        })
    }

    /// Has llama.cpp ask after each operation of a pass. The bindings offer no setter for this.
    pub fn install(&'static self, params: LlamaContextParams) -> LlamaContextParams {
        unsafe extern "C" fn is_due(interrupt: *mut c_void) -> bool {
            // SAFETY: it is the `&'static Interrupt` below, which is `Sync`.
            unsafe { &*interrupt.cast::<Interrupt>() }.is_due()
        }
        // SAFETY: the wrapper's only field is this struct, and `transmute` checks that their sizes
        // are equal, which leaves one possible layout.
        let mut raw = unsafe { transmute::<LlamaContextParams, llama_context_params>(params) };
        raw.abort_callback = Some(is_due);
        raw.abort_callback_data = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: as above.
        unsafe { transmute::<llama_context_params, LlamaContextParams>(raw) }
    }

    fn work(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
