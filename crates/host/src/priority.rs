//! Lets bulk work give the processor to whatever a person is waiting for, such as a local model.
//!
//! Linux first shares the processor among sessions, where `sched_autogroup_enabled` is set, and
//! then among each one's threads. So there is a way to step back at each level. Other systems have
//! neither. Even a small share stalls a model's threads, which wait for each other, so work that
//! has stepped back also pauses while Tab is served.

use std::cell::Cell;
use std::io::ErrorKind;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{getpid, getsid};

use crate::engine::lock_beside;
use crate::home::Home;
use crate::precedence::Precedence;

/// About a tenth of a usual thread's share: little to miss, and enough to finish beside a build.
const NICENESS: i32 = 10;
/// The kernel takes one change to any session's priority in this long.
const CHANGE_INTERVAL: Duration = Duration::from_millis(100);

static TAB: OnceLock<&Precedence> = OnceLock::new();
static HAS_STEPPED_BACK: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_LOWERED: Cell<bool> = const { Cell::new(false) };
}

/// Has [`give_way`] heed this home's engines. A home that has never had a server has none.
pub fn heed_tab(home: &Home) {
    if let Ok(precedence) = Precedence::new(Some(&lock_beside(&home.engine_log()))) {
        TAB.get_or_init(|| precedence);
    }
}

/// Sleeps while Tab is served, if this thread or process has stepped back.
pub fn give_way() {
    if let Some(tab) = TAB.get()
        && (IS_LOWERED.get() || HAS_STEPPED_BACK.load(Ordering::Relaxed))
    {
        tab.give_way();
    }
}

/// For good, so the thread must be one that does nothing else.
pub fn lower_this_thread() {
    IS_LOWERED.set(true);
    // A refusal costs only some speed.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(NICENESS);
}

/// If `work` takes longer than `grace`, this whole process steps back until it ends. That holds only
/// for a process with a session of its own, and one such work at a time.
pub async fn stepping_back<T>(grace: Duration, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(result) = tokio::time::timeout(grace, &mut work).await {
        return result;
    }
    let (_working, ended) = std::sync::mpsc::channel::<()>();
    if getsid(None) == Ok(getpid()) {
        std::thread::spawn(move || {
            HAS_STEPPED_BACK.store(true, Ordering::Relaxed);
            set_session_niceness(NICENESS);
            let _ = ended.recv();
            HAS_STEPPED_BACK.store(false, Ordering::Relaxed);
            set_session_niceness(0);
        });
    }
    work.await
}

fn set_session_niceness(niceness: i32) {
    let write = || std::fs::write("/proc/self/autogroup", niceness.to_string());
    while write().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
        std::thread::sleep(CHANGE_INTERVAL);
    }
}
