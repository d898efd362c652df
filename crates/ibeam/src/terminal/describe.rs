//! Progress and time in words.

use std::time::Duration;

use indicatif::DecimalBytes;

pub fn describe_progress(label: &str, done: u64, total: u64, in_bytes: bool) -> String {
    match (total, in_bytes) {
        (0, _) => label.to_owned(),
        (_, true) => format!("{label}, {} of {}", DecimalBytes(done), DecimalBytes(total)),
        (_, false) => format!("{label}, {done} of {total}"),
    }
}

pub fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}
