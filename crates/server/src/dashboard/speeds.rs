//! How fast each deployment has been at each load, and each pool's times, as this replica saw them.

use std::collections::{BTreeMap, VecDeque};

use ibeam_models::Bill;
use parking_lot::Mutex;

const TIMES_KEPT: usize = 1000;
/// An average is of about this many of the latest replies.
const MEMORY: u32 = 50;
/// Higher loads keep this many leading bits, which bounds the number of points.
const LOAD_BITS: u32 = 5;

#[derive(Default)]
pub(crate) struct Speeds(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    curves: BTreeMap<String, BTreeMap<u32, AtLoad>>,
    /// To the last token, in microseconds, with any wait in the queue.
    times: BTreeMap<&'static str, VecDeque<u64>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct AtLoad {
    pub tokens_per_second: Average,
    pub first_token_ms: Average,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Average {
    pub count: u32,
    pub value: f64,
}

impl Average {
    fn add(&mut self, value: f64) {
        self.count = self.count.saturating_add(1);
        self.value += (value - self.value) / f64::from(self.count.min(MEMORY));
    }
}

impl Speeds {
    pub(crate) fn note(&self, bill: &Bill) {
        let Some(first_token) = bill.first_token.filter(|_| bill.outcome == "finished") else {
            return;
        };
        let Seen { curves, times } = &mut *self.0.lock();
        let times = times.entry(bill.role.name()).or_default();
        times.truncate(TIMES_KEPT - 1);
        times.push_front((bill.queued + bill.last_token).as_micros() as u64);

        let dropped_bits = (u32::BITS - bill.load.leading_zeros()).saturating_sub(LOAD_BITS);
        let curve = curves.entry(bill.deployment.clone()).or_default();
        let point = curve.entry(bill.load >> dropped_bits << dropped_bits).or_default();
        let mut writing = bill.last_token;
        if !bill.is_whole {
            point.first_token_ms.add(first_token.as_secs_f64() * 1000.0);
            writing = writing.saturating_sub(first_token);
        }
        if bill.usage.output_tokens > 1 && writing.as_millis() > 0 {
            point.tokens_per_second.add(bill.usage.output_tokens as f64 / writing.as_secs_f64());
        }
    }

    pub(super) fn curve(&self, deployment: &str) -> BTreeMap<u32, AtLoad> {
        self.0.lock().curves.get(deployment).cloned().unwrap_or_default()
    }

    pub(super) fn times(&self) -> Vec<(&'static str, Vec<u64>)> {
        self.0.lock().times.iter().map(|(role, times)| (*role, times.clone().into())).collect()
    }
}
