//! Where each of a run's objects is. The server sees these names, so they hold no content.

pub const BRIEF: &str = "brief";
pub const PREPARED: &str = "prepared";
/// The server counts a run's retention from this one.
pub const OUTCOME: &str = "outcome";
pub const CREDENTIALS: &str = "work/credentials";

pub const PLANS: &str = "plans";
/// Marks only, which say by their names how far each attempt has come.
pub const STAGES: &str = "stages";
pub const REVIEWS: &str = "reviews";
pub const LOG: &str = "log";
pub const RESULT: &str = "result";
/// The source, steps and checkpoints. All of it goes when the run ends.
pub const WORK: &str = "work";

pub fn plan(round: u32) -> String {
    format!("{PLANS}/{round}")
}

pub fn decision(round: u32) -> String {
    format!("decisions/{round}")
}

pub fn review(attempt: u32, round: u32) -> String {
    format!("{REVIEWS}/{attempt}-{round}")
}

/// The folder of an attempt's journal.
pub fn steps(attempt: u32) -> String {
    format!("{WORK}/steps/{attempt}")
}

/// In the order in which they follow each other within a round.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Review = 1,
    Repair = 2,
    GivenUp = 3,
}

pub fn stage(attempt: u32, round: u32, stage: Stage) -> String {
    format!("{STAGES}/{attempt}-{round:03}-{}", stage as u8)
}

/// Whether some attempts are under review and the rest have given up, given the stages' names in
/// order.
pub(crate) fn are_reviewing(stages: &[String], attempts: u32) -> bool {
    let is_at = |attempt: u32, stage: Stage| {
        let latest = stages.iter().rfind(|name| name.starts_with(&format!("{attempt}-")));
        latest.is_some_and(|name| name.ends_with(&format!("-{}", stage as u8)))
    };
    (1..=attempts).any(|it| is_at(it, Stage::Review))
        && (1..=attempts).all(|it| is_at(it, Stage::Review) || is_at(it, Stage::GivenUp))
}
