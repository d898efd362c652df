//! Waits for a command, and says how it went.

use std::time::Duration;

use ibeam_shell::{Ending, Task};

/// How often something that waits looks whether its run was cancelled.
pub(crate) const TICK: Duration = Duration::from_millis(20);

/// `None` once the run is cancelled.
pub(crate) fn wait(task: &Task, is_cancelled: &dyn Fn() -> bool) -> Option<Ending> {
    loop {
        let ending = task.wait(TICK);
        if is_cancelled() {
            return None;
        } else if ending.is_some() {
            return ending;
        }
    }
}

/// Its output, and then in brackets why it failed.
pub(crate) fn account(task: &Task, ending: Ending) -> String {
    let output = task.take_output();
    let reason = match ending {
        Ending::Exited(0) => return output,
        Ending::Exited(status) => format!("Exit status {status}."),
        Ending::Stopped => "It was stopped.".to_owned(),
        Ending::TimedOut(limit) => {
            format!("It ran past its limit of {} minutes, and was killed.", limit.as_secs() / 60)
        }
        Ending::Exceeded(limit) => {
            format!("It was killed, as this run's commands together passed {limit}.")
        }
    };
    format!("{}\n[{reason}]", output.trim_end()).trim_start_matches('\n').to_owned()
}

/// The last lines of an account, as one line of a notice.
pub(crate) fn gist(account: &str) -> String {
    let lines: Vec<_> = account.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let gist = lines[lines.len().saturating_sub(4)..].join(" ");
    gist[gist.ceil_char_boundary(gist.len().saturating_sub(400))..].to_owned()
}
