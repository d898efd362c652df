//! Stops a template that would never end.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// In instructions, for one rendering. The built-in templates use a few thousand.
pub(crate) const FUEL: u64 = 200_000;

/// For the whole process, as a template may run out anywhere, even while it is first tried out.
static LATEST: Mutex<Option<(String, Instant)>> = Mutex::new(None);

pub(crate) fn note_runaway(template: &str) {
    *LATEST.lock() = Some((template.to_owned(), Instant::now()));
}

/// The template that was last stopped, and how long ago.
pub fn latest_runaway() -> Option<(String, Duration)> {
    LATEST.lock().as_ref().map(|(template, at)| (template.clone(), at.elapsed()))
}
