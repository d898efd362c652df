//! This replica's part of a limit that holds for all replicas together.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// These two count the last minute.
    Requests,
    Tokens,
    Places,
}

/// How this replica stands with one of a deployment's configured limits.
#[derive(Clone, Debug)]
pub struct Holding {
    pub deployment: String,
    pub measure: Measure,
    pub limit: u64,
    pub used: u64,
    /// Whether its share has held a request back since it was last asked.
    pub is_short: bool,
}

#[derive(Default)]
pub struct Share {
    /// `None` while it has the whole limit.
    pub most: Option<u64>,
    pub was_short: Cell<bool>,
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Requests, Self::Tokens, Self::Places];

    pub fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Tokens => "tokens",
            Self::Places => "places",
        }
    }
}

impl Share {
    pub fn is_spent(&self, used: impl FnOnce() -> u64) -> bool {
        let is_spent = self.most.is_some_and(|most| used() >= most);
        self.was_short.set(self.was_short.get() || is_spent);
        is_spent
    }
}
