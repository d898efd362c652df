//! Lets bulk work give the processor to whatever a person is waiting for, such as a local model.
//!
//! Linux first shares the processor among sessions, where `sched_autogroup_enabled` is set, and
//! then among each one's threads. So there is a way to step back at each level. Other systems have
//! neither, and there these do nothing.

use std::io::ErrorKind;
use std::time::Duration;

use rustix::process::{getpid, getsid};

/// About a tenth of a usual thread's share: little to miss, and enough to finish beside a build.
const NICENESS: i32 = 10;
/// The kernel takes one change to any session's priority in this long.
const CHANGE_INTERVAL: Duration = Duration::from_millis(100);

/// For good, so the thread must be one that does nothing else.
pub fn lower_this_thread() {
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
            set_session_niceness(NICENESS);
            let _ = ended.recv();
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
