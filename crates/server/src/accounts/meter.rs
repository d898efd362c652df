//! What each user has used, on all replicas together: the database's total, and what is still here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use ibeam_models::{Bar, Bill, ModelError};
use ibeam_protocol::accounts::{Limits, Usage};
use parking_lot::Mutex;
use sqlx::AnyPool;

use super::database::in_time;
use super::now;

/// Covers replicas' clocks, and the time that another's write takes to commit.
const OVERLAP_SECONDS: i64 = 30;
/// Whatever a provider claims, so that no sum overflows.
const MOST_TOKENS: u64 = 1 << 32;

/// In a minute. Many times what anyone types, and too few to crowd out others' events.
const MOST_REPORTED: usize = 5000;

const ADD: &str = "INSERT INTO usage (month, team, user_name, model_calls, input_tokens, \
        output_tokens, dollars, minute, requests, updated_at)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
    ON CONFLICT (month, team, user_name) DO UPDATE SET
        model_calls = usage.model_calls + excluded.model_calls,
        input_tokens = usage.input_tokens + excluded.input_tokens,
        output_tokens = usage.output_tokens + excluded.output_tokens,
        dollars = usage.dollars + excluded.dollars,
        requests = CASE WHEN usage.minute = excluded.minute THEN usage.requests + excluded.requests
            WHEN usage.minute > excluded.minute THEN usage.requests ELSE excluded.requests END,
        minute = CASE WHEN usage.minute > excluded.minute THEN usage.minute ELSE excluded.minute END,
        updated_at = excluded.updated_at";
const READ: &str = "SELECT team, user_name, model_calls, input_tokens, output_tokens, dollars, \
    minute, requests FROM usage WHERE month = $1 AND updated_at >= $2";

type Name = (String, String);
/// Of [`READ`].
type Row = (String, String, i64, i64, i64, f64, i64, i64);

#[derive(Default)]
pub(super) struct Meters {
    /// In order, so that replicas lock rows in the same one.
    all: Mutex<BTreeMap<Name, Arc<Meter>>>,
    read_at: AtomicI64,
}

pub(crate) struct Meter {
    /// Tells users apart within this process.
    pub(crate) number: u64,
    tally: Mutex<Tally>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    minute: i64,
    month: i64,
    stored: Counts,
    unsent: Counts,
    /// Events, in this minute and to this replica.
    reported: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    /// In this minute. The rest are for the month.
    requests: i64,
    model_calls: i64,
    input: i64,
    output: i64,
    dollars: f64,
}

impl Counts {
    fn plus(self, other: Self, times: i64) -> Self {
        Self {
            requests: self.requests + other.requests * times,
            model_calls: self.model_calls + other.model_calls * times,
            input: self.input + other.input * times,
            output: self.output + other.output * times,
            dollars: self.dollars + other.dollars * times as f64,
        }
    }
}

fn month_of(second: i64) -> i64 {
    let time = jiff::Timestamp::from_second(second).unwrap_or_default();
    time.strftime("%Y%m").to_string().parse().unwrap_or_default()
}

impl Tally {
    fn at(&mut self, second: i64) -> &mut Self {
        if self.minute != second / 60 {
            (self.minute, self.stored.requests, self.unsent.requests) = (second / 60, 0, 0);
            self.reported = 0;
            if std::mem::replace(&mut self.month, month_of(second)) != self.month {
                self.stored = Counts::default();
            }
        }
        self
    }

    fn total(&self) -> Counts {
        self.stored.plus(self.unsent, 1)
    }

    fn admit(&mut self, limits: &Limits, second: i64) -> Result<(), ModelError> {
        let total = self.at(second).total();
        if let Some(budget) = limits.dollars_per_month.filter(|budget| total.dollars >= *budget) {
            let budget = ibeam_protocol::money::dollars(budget);
            let cause =
                format!("you have spent this month's budget of {budget}; ask an admin to raise it");
            return Err(ModelError::Barred { bar: Bar::Budget, cause });
        }
        if let Some(most) = limits.requests_per_minute.filter(|it| total.requests >= (*it).into()) {
            let wait = (60 - second % 60).unsigned_abs();
            let cause =
                format!("you are at your limit of {most} requests a minute; try again in {wait} s");
            return Err(ModelError::Barred { bar: Bar::Rate(Duration::from_secs(wait)), cause });
        }
        self.unsent.requests += 1;
        Ok(())
    }
}

impl Meter {
    pub(crate) fn admit(&self, limits: &Limits) -> Result<(), ModelError> {
        self.tally.lock().admit(limits, now())
    }

    pub(crate) fn may_report(&self, events: usize) -> bool {
        let mut tally = self.tally.lock();
        tally.at(now()).reported += events;
        tally.reported <= MOST_REPORTED
    }

    pub(crate) fn charge(&self, bill: &Bill) {
        let [input, output] = [bill.usage.input_tokens, bill.usage.output_tokens]
            .map(|it| it.min(MOST_TOKENS) as i64);
        let more = Counts { requests: 0, model_calls: 1, input, output, dollars: bill.dollars };
        let unsent = &mut self.tally.lock().unsent;
        *unsent = unsent.plus(more, 1);
    }

    pub(super) fn usage(&self) -> Usage {
        let total = self.tally.lock().at(now()).total();
        Usage {
            model_calls: total.model_calls.unsigned_abs(),
            input_tokens: total.input.unsigned_abs(),
            output_tokens: total.output.unsigned_abs(),
            dollars: total.dollars,
        }
    }

    fn note_sent(&self, sent: &Tally) {
        let tally = &mut *self.tally.lock();
        let requests = if tally.minute == sent.minute { sent.unsent.requests } else { 0 };
        let sent = Counts { requests, ..sent.unsent };
        (tally.stored, tally.unsent) = (tally.stored.plus(sent, 1), tally.unsent.plus(sent, -1));
    }
}

impl Meters {
    pub(super) fn of(&self, name: Name) -> Arc<Meter> {
        let mut all = self.all.lock();
        let number = all.len() as u64;
        all.entry(name)
            .or_insert_with(|| Arc::new(Meter { number, tally: Mutex::default() }))
            .clone()
    }

    /// Never to be called twice at once.
    pub(super) async fn exchange(&self, database: &AnyPool) -> sqlx::Result<()> {
        let second = now();
        let due = Vec::from_iter(self.all.lock().iter().filter_map(|(name, meter)| {
            let tally = *meter.tally.lock().at(second);
            (tally.unsent != Counts::default()).then(|| (name.clone(), meter.clone(), tally))
        }));
        if !due.is_empty() {
            in_time(write(database, &due, second)).await?;
            due.iter().for_each(|(_, meter, sent)| meter.note_sent(sent));
        }

        let since = self.read_at.load(Ordering::Relaxed) - OVERLAP_SECONDS;
        let rows: Vec<Row> =
            in_time(sqlx::query_as(READ).bind(month_of(second)).bind(since).fetch_all(database))
                .await?;
        for (team, user, model_calls, input, output, dollars, minute, requests) in rows {
            let meter = self.of((team, user));
            let mut tally = meter.tally.lock();
            let requests = if tally.at(now()).minute == minute { requests } else { 0 };
            if tally.month == month_of(second) {
                tally.stored = Counts { requests, model_calls, input, output, dollars };
            }
        }
        self.read_at.store(second, Ordering::Relaxed);
        Ok(())
    }
}

async fn write(
    database: &AnyPool,
    due: &[(Name, Arc<Meter>, Tally)],
    now: i64,
) -> sqlx::Result<()> {
    let mut transaction = database.begin().await?;
    for ((team, user), _, Tally { minute, month, unsent, .. }) in due {
        let query = sqlx::query(ADD).bind(*month).bind(team.as_str()).bind(user.as_str());
        let query = query.bind(unsent.model_calls).bind(unsent.input).bind(unsent.output);
        let query = query.bind(unsent.dollars).bind(*minute).bind(unsent.requests).bind(now);
        query.execute(&mut *transaction).await?;
    }
    transaction.commit().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_ends_with_its_minute_and_a_budget_with_its_month() {
        let limits = Limits { requests_per_minute: Some(1), dollars_per_month: Some(5.0) };
        let (mut tally, new_year) = (Tally::default(), 1_798_761_600);
        let bar_at = |tally: &mut Tally, second| match tally.admit(&limits, second) {
            Err(ModelError::Barred { bar, .. }) => Some(bar),
            _ => None,
        };
        assert_eq!(bar_at(&mut tally, new_year - 100), None);
        assert_eq!(bar_at(&mut tally, new_year - 70), Some(Bar::Rate(Duration::from_secs(10))));
        assert_eq!(bar_at(&mut tally, new_year - 60), None);
        tally.stored.dollars = 5.0;
        assert_eq!(bar_at(&mut tally, new_year - 1), Some(Bar::Budget));
        assert_eq!(bar_at(&mut tally, new_year), None);
    }
}
