//! A request's place on a deployment, through which the router learns how the request goes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use ibeam_protocol::agent::ModelChoice;
use ibeam_protocol::chat::Usage;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::gauge::Ticket;
use super::queue::Grant;
use super::{Balancer, Claim, Member, Members, Priority, Reason};
use crate::failure::Failure;
use crate::{Bill, Payer, Totals};

/// A reply that has begun is looked at after each silence of this length.
const GLANCE: Duration = Duration::from_secs(5);
/// When this many replies, and all that there are, are silent together, it is not for thought.
const CHORUS: u32 = 3;
const CHORUS_SILENCE: Duration = Duration::from_secs(15);
const LONE_SILENCE: Duration = Duration::from_secs(120);

/// Dropping it frees the place.
pub struct Place {
    balancer: Arc<Balancer>,
    members: Arc<Members>,
    reason: Reason,
    record: Mutex<Record>,
    payer: Option<Arc<dyn Payer>>,
    priority: Priority,
    arrived: Instant,
    is_whole: bool,
}

struct Record {
    ticket: Ticket,
    /// When the reply's reader last got something, and how long it has stayed away in all.
    last_read: Instant,
    held_up: Duration,
    /// Whether its input has probably been charged for, and no usage has been reported.
    is_billable: bool,
    /// The rest is for its payer's bill. This is when it left, and the load then.
    departed: Option<(Instant, u32)>,
    first_token: Option<Instant>,
    usage: Option<Usage>,
    has_failed: bool,
}

impl Place {
    pub(super) fn new(balancer: &Arc<Balancer>, claim: &Claim, grant: Grant) -> Self {
        let Grant { ticket, reason } = grant;
        let record = Mutex::new(Record {
            ticket,
            last_read: Instant::now(),
            held_up: Duration::ZERO,
            is_billable: false,
            departed: None,
            first_token: None,
            usage: None,
            has_failed: false,
        });
        Self {
            balancer: balancer.clone(),
            members: claim.members.clone(),
            reason,
            record,
            payer: claim.payer.clone(),
            priority: claim.priority,
            arrived: claim.arrived,
            is_whole: claim.whole,
        }
    }

    pub fn index(&self) -> usize {
        self.reason.chosen
    }

    pub fn member(&self) -> &Member {
        &self.members.list[self.index()]
    }

    pub fn choice(&self) -> ModelChoice {
        let mut choice = self.member().deployment.choice();
        choice.reason = self.reason.words(&self.members).unwrap_or(choice.reason);
        choice
    }

    /// When another deployment is asked too, if it is still unanswered.
    pub fn hedge_at(&self) -> Instant {
        self.record.lock().ticket.hedge_at(self.stall_setting())
    }

    /// Its request leaves now.
    pub fn begin(&self) {
        let mut record = self.record.lock();
        record.ticket.restart_clock(Instant::now());
        record.is_billable = true;
        record.departed = Some((Instant::now(), self.member().gauge.lock().in_flight()));
    }

    pub fn note_limits(&self, headers: &HeaderMap) {
        let record = self.record.lock();
        self.member().gauge.lock().announced(&record.ticket, headers, Instant::now());
    }

    pub fn answered(&self) {
        let (mut record, now) = (self.record.lock(), Instant::now());
        (record.last_read, record.first_token) = (now, Some(now));
        self.member().gauge.lock().answered(&mut record.ticket, now);
    }

    pub fn finished(&self, usage: &Usage) {
        let (mut record, now) = (self.record.lock(), Instant::now());
        (record.is_billable, record.usage) = (false, Some(*usage));
        let held_up = record.held_up + (now - record.last_read);
        let price = self.member().deployment.settings.price;
        self.member().gauge.lock().finished(&record.ticket, usage, price, held_up, now);
    }

    pub fn failed(&self, failure: &Failure) {
        let mut record = self.record.lock();
        record.has_failed = true;
        record.is_billable &= record.ticket.is_answered();
        self.member().gauge.lock().failed(&record.ticket, failure, Instant::now());
    }

    pub fn beaten(&self) {
        let record = self.record.lock();
        self.member().gauge.lock().beaten(&record.ticket, Instant::now());
    }

    /// Waits for more of a reply that has begun, unless its deployment stalls.
    pub async fn watch<T>(
        &self,
        read: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let (began, mut read, mut silence) = (Instant::now(), pin!(read), None);
        let glance = self.stall_setting().map_or(GLANCE, |setting| setting.min(GLANCE));
        let outcome = loop {
            if let Ok(outcome) = timeout(glance, &mut read).await {
                break outcome;
            }
            silence.get_or_insert_with(|| Silence::begin(self.member()));
            if self.bearable_silence().is_some_and(|bearable| began.elapsed() >= bearable) {
                break Err(Failure::stalled(Duration::from_secs(began.elapsed().as_secs())));
            }
        };
        let mut record = self.record.lock();
        let away = began - std::mem::replace(&mut record.last_read, Instant::now());
        record.held_up += away;
        outcome
    }

    /// Models think in silence, so it takes evidence, and somewhere else to go, to give up early.
    fn bearable_silence(&self) -> Option<Duration> {
        let mut others = self.members.list.iter().enumerate().filter(|&(at, _)| at != self.index());
        if self.stall_setting().is_some() || !others.any(|(_, other)| other.is_up()) {
            return self.stall_setting();
        }
        let gauge = self.member().gauge.lock();
        Some(match gauge.silent {
            silent if silent < gauge.streaming => LONE_SILENCE,
            _ if gauge.breaker.is_cut_off() => GLANCE,
            CHORUS.. => CHORUS_SILENCE,
            _ => LONE_SILENCE,
        })
    }

    /// `None` if it never left.
    fn bill(&self) -> Option<Bill> {
        let (record, settings) = (self.record.lock(), &self.member().deployment.settings);
        let (departed, load) = record.departed?;
        let estimate = record.is_billable.then(|| record.ticket.estimated_usage());
        let (usage, mut totals) =
            (record.usage.or(estimate).unwrap_or_default(), Totals::default());
        totals.add(&usage, settings.price);
        Some(Bill {
            deployment: settings.name.clone(),
            role: self.members.role,
            priority: self.priority,
            outcome: match record.usage {
                Some(_) => "finished",
                None if record.has_failed => "failed",
                None => "cancelled",
            },
            usage,
            dollars: totals.dollars,
            load,
            queued: departed - self.arrived,
            first_token: record.first_token.map(|at| at - departed),
            last_token: departed.elapsed(),
            is_whole: self.is_whole,
        })
    }

    pub fn stall_setting(&self) -> Option<Duration> {
        let seconds = self.member().deployment.settings.stall_seconds?;
        Some(Duration::from_secs(seconds.get().into()))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(payer) = &self.payer {
            self.bill().into_iter().for_each(|bill| payer.charge(bill));
        }
        let (member, record) = (&self.members.list[self.reason.chosen], self.record.get_mut());
        let mut gauge = member.gauge.lock();
        if record.is_billable {
            gauge.totals.add(&record.ticket.estimated_usage(), member.deployment.settings.price);
        }
        gauge.end(&record.ticket, Instant::now());
        drop(gauge);
        self.balancer.serve();
    }
}

/// Counts a reply as silent while it lasts.
struct Silence<'a>(&'a Member);

impl<'a> Silence<'a> {
    fn begin(member: &'a Member) -> Self {
        member.gauge.lock().silent += 1;
        Self(member)
    }
}

impl Drop for Silence<'_> {
    fn drop(&mut self) {
        self.0.gauge.lock().silent -= 1;
    }
}
