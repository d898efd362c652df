//! What it takes to try background runs: a model for them, a team's machines, and faults.

mod counter;
pub mod faults;
mod team;
mod turn;
mod user;
mod worker;

use std::time::{Duration, Instant};

pub use self::counter::Counter;
pub use self::team::{Server, Team};
pub use self::turn::{Duty, Turn};
pub use self::worker::{Log, Worker};

/// Returns whether `condition` came to hold in time.
pub fn within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    true
}
