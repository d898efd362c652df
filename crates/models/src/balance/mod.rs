//! Gives each request a place on a deployment: at once, after a wait, or not at all.
//!
//! Invariant: whoever holds a gauge's lock takes no other. No I/O happens here.

mod allowance;
mod breaker;
mod choice;
mod curve;
mod fading;
mod gauge;
mod place;
mod queue;
mod reason;
mod reserve;
mod share;
mod slots;
mod speed;
mod turns;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ibeam_host::settings::Role;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

pub use self::allowance::Amount;
pub use self::choice::{Claim, Mark};
pub use self::gauge::Gauge;
pub use self::place::Place;
use self::queue::{Grant, LONGEST_LIMIT, Outlook, Queue, Rank, take_place};
pub use self::queue::{Refusal, Unserved};
pub use self::reason::Reason;
pub use self::share::{Holding, Measure};
use crate::deployment::Deployment;

/// Limits end and circuits close by the clock, so those who wait look again this often at least.
const LONGEST_NAP: Duration = Duration::from_millis(250);

/// Who goes first when requests have to wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    Tab,
    #[default]
    Interactive,
    Background,
    Indexing,
}

impl Priority {
    pub const ALL: [Self; 4] = [Self::Tab, Self::Interactive, Self::Background, Self::Indexing];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tab => "tab",
            Self::Interactive => "interactive",
            Self::Background => "background",
            Self::Indexing => "indexing",
        }
    }
}

#[derive(Clone)]
pub struct Member {
    pub deployment: Arc<Deployment>,
    /// Shared by every pool that the deployment is in.
    pub gauge: Arc<Mutex<Gauge>>,
    pub is_standby: bool,
    pub is_far: bool,
}

impl Member {
    pub fn is_unusable(&self) -> bool {
        self.deployment.server_target().is_err()
    }

    /// Whether a request sent to it now stands a chance.
    pub fn is_up(&self) -> bool {
        !self.is_unusable() && !self.gauge.lock().breaker.is_open()
    }
}

pub struct Members {
    /// Never empty, and in the order written.
    pub list: Vec<Member>,
    /// The role under which its queue is reported.
    pub role: Role,
    /// The same for pools of the same deployments, whose requests then wait in one line.
    line: u64,
}

impl Members {
    pub fn new(list: Vec<Member>, role: Role) -> Self {
        let mut hasher = std::hash::DefaultHasher::new();
        list.iter().for_each(|member| std::ptr::hash(Arc::as_ptr(&member.gauge), &mut hasher));
        Self { list, role, line: std::hash::Hasher::finish(&hasher) }
    }
}

#[derive(Default)]
pub struct Balancer {
    queue: Mutex<Queue>,
    numbers: AtomicU64,
}

impl Balancer {
    /// A request's age among the others.
    pub fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    /// With no `patience`, the request waits as long as suits its priority. Dropping the call gives
    /// up its position.
    pub async fn place(
        self: &Arc<Self>,
        claim: &Claim,
        number: u64,
        patience: Option<Duration>,
    ) -> Result<Place, Refusal> {
        let now = Instant::now();
        let (rank, granted, patience) = {
            let mut queue = self.queue.lock();
            if queue.len() == 0
                && let Ok(grant) = take_place(claim, now)
            {
                return Ok(Place::new(self, claim, grant));
            }
            let (rank, mut granted) = queue.join(number, claim.clone(), now);
            queue.serve(now);
            if let Ok(grant) = granted.try_recv() {
                return Ok(Place::new(self, claim, grant));
            }
            (rank, granted, queue.patience(claim, rank, patience, now))
        };
        let mut waiting = Waiting { balancer: self, claim, rank, granted };
        let grant = waiting.until(now + patience?).await?;
        Ok(Place::new(self, claim, grant))
    }

    pub fn count_unserved(&self, role: Role, was_refused: bool) {
        let mut queue = self.queue.lock();
        let unserved = queue.unserved.entry(role).or_default();
        unserved.refused += u64::from(was_refused);
        unserved.rate.add(1.0, Instant::now());
    }

    /// How many wait at each priority, and those that got no reply.
    pub fn backlog(&self, role: Role) -> ([u32; 4], Unserved) {
        let queue = self.queue.lock();
        (queue.queued(role), queue.unserved.get(&role).copied().unwrap_or_default())
    }

    /// Returns how many still wait.
    fn serve(&self) -> usize {
        let mut queue = self.queue.lock();
        queue.serve(Instant::now());
        queue.len()
    }
}

struct Waiting<'a> {
    balancer: &'a Arc<Balancer>,
    claim: &'a Claim,
    rank: Rank,
    granted: oneshot::Receiver<Grant>,
}

impl Waiting<'_> {
    async fn until(&mut self, deadline: Instant) -> Result<Grant, Refusal> {
        let mut waiting = self.balancer.queue.lock().len();
        loop {
            let now = Instant::now();
            let Outlook { opening, seconds, .. } = Outlook::of(self.claim, now);
            if now >= deadline || opening > LONGEST_LIMIT {
                let retry_after = if opening.is_zero() { seconds } else { opening };
                return Err(Refusal { retry_after, is_rate_limit: !opening.is_zero() });
            }
            // One look serves the whole queue, so the longer it is, the less often each one looks.
            let rarely = Duration::from_millis(waiting as u64 * 2);
            let nap = if opening.is_zero() { LONGEST_NAP } else { opening.min(LONGEST_NAP) };
            let wake = deadline.min(now + nap.max(rarely));
            if let Ok(Ok(grant)) = timeout_at(wake, &mut self.granted).await {
                return Ok(grant);
            }
            waiting = self.balancer.serve();
            if let Ok(grant) = self.granted.try_recv() {
                return Ok(grant);
            }
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.balancer.queue.lock().leave(self.rank);
        if let Ok(grant) = self.granted.try_recv() {
            drop(Place::new(self.balancer, self.claim, grant));
        }
    }
}
