//! Whom a request is for, on a server that several people share.

use std::time::Duration;

use ibeam_host::settings::Role;
use ibeam_protocol::chat::Usage;

use crate::{ModelError, Priority};

/// No method may block.
pub trait Payer: Send + Sync {
    /// The same for all of one user's requests. In a queue, users take turns.
    fn id(&self) -> u64;
    fn allows(&self, deployment: &str, model: &str) -> bool;
    /// Counts one request, or refuses it with [`ModelError::Barred`].
    fn admit(&self) -> Result<(), ModelError>;
    fn charge(&self, bill: Bill);
}

/// Why a payer gets no model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bar {
    /// For this long.
    Rate(Duration),
    Budget,
    Rule,
}

/// One attempt that has ended.
pub struct Bill {
    pub deployment: String,
    pub role: Role,
    pub priority: Priority,
    /// "finished", "failed" or "cancelled". Only the first has more than an estimate of its input.
    pub outcome: &'static str,
    pub usage: Usage,
    pub dollars: f64,
    /// How many requests the deployment had as this one left, this one included.
    pub load: u32,
    pub queued: Duration,
    /// These two are from when it left.
    pub first_token: Option<Duration>,
    pub last_token: Duration,
    /// Whether its reply came all at once.
    pub is_whole: bool,
}
