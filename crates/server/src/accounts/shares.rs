//! Divides each deployment's configured limits among the replicas, by what they are using.
//!
//! Invariant: the shares never add up to more than the limit, since a replica takes only what no
//! other holds. Without the database each keeps the share that it has, so one that alone has lost it
//! is the exception: the others take it for gone.

use ibeam_models::{Measure, Router};
use ibeam_protocol::Id;
use ibeam_protocol::keys::random;
use sqlx::AnyPool;

use super::{database, now};

/// A replica that has been silent this long is taken for gone.
const SILENT_SECONDS: i64 = 10;
/// By then, what it sent has left the provider's minute.
const FORGOTTEN_SECONDS: i64 = 75;

const OTHERS: &str = "SELECT held, used, is_short, updated_at FROM shares \
    WHERE deployment = $1 AND measure = $2 AND replica <> $3";
const HOLD: &str =
    "INSERT INTO shares (deployment, measure, replica, held, used, is_short, updated_at)
    VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (deployment, measure, replica) DO UPDATE SET
    held = excluded.held, used = excluded.used, is_short = excluded.is_short,
    updated_at = excluded.updated_at";

pub(super) struct Shares {
    replica: String,
}

#[derive(Clone, Copy, Default)]
struct Holder {
    held: u64,
    used: u64,
    is_short: bool,
    is_gone: bool,
}

impl Shares {
    pub(super) fn new() -> std::io::Result<Self> {
        Ok(Self { replica: Id(random()?).to_string() })
    }

    /// So that its successor need not wait to hear that it has gone.
    pub(super) async fn release(&self, database: &AnyPool) -> sqlx::Result<()> {
        let release = sqlx::query("UPDATE shares SET updated_at = $1 WHERE replica = $2");
        let release = release.bind(now() - SILENT_SECONDS - 1).bind(self.replica.as_str());
        release.execute(database).await.map(drop)
    }

    pub(super) async fn divide(&self, database: &AnyPool, router: &Router) -> sqlx::Result<()> {
        let holdings = router.holdings();
        if holdings.is_empty() {
            return Ok(());
        }
        let (mut transaction, now) = (database::alone(database, 0).await?, now());
        let forget = sqlx::query("DELETE FROM shares WHERE updated_at < $1");
        forget.bind(now - FORGOTTEN_SECONDS).execute(&mut *transaction).await?;
        let mut shares = Vec::new();
        for holding in &holdings {
            let (name, measure) = (holding.deployment.as_str(), holding.measure.name());
            let others =
                sqlx::query_as(OTHERS).bind(name).bind(measure).bind(self.replica.as_str());
            let rows: Vec<(i64, i64, i64, i64)> = others.fetch_all(&mut *transaction).await?;
            let others =
                Vec::from_iter(rows.into_iter().map(|(held, used, is_short, updated_at)| {
                    let (held, used) = (held.unsigned_abs(), used.unsigned_abs());
                    let is_gone = now - updated_at > SILENT_SECONDS;
                    match holding.measure {
                        Measure::Places if is_gone => Holder { is_gone, ..Holder::default() },
                        _ if is_gone => Holder { held: used, used, is_short: false, is_gone },
                        _ => Holder { held, used, is_short: is_short != 0, is_gone },
                    }
                }));
            let share = share_of(holding.limit, holding.used, holding.is_short, &others);
            let hold = sqlx::query(HOLD).bind(name).bind(measure).bind(self.replica.as_str());
            let hold = hold.bind(share.max(holding.used) as i64).bind(holding.used as i64);
            hold.bind(i64::from(holding.is_short)).bind(now).execute(&mut *transaction).await?;
            shares.push(share);
        }
        transaction.commit().await?;
        holdings.iter().zip(shares).for_each(|(holding, share)| router.set_share(holding, share));
        Ok(())
    }
}

/// Each gets what it uses, and an equal part of what is free. When too little is free for that and
/// one is short, those that use the most give way, whether or not they are short themselves.
fn share_of(limit: u64, used: u64, is_short: bool, others: &[Holder]) -> u64 {
    let sum = |of: fn(&Holder) -> u64| others.iter().map(of).sum::<u64>();
    let present = 1 + sum(|it| (!it.is_gone).into());
    let free = limit.saturating_sub(used + sum(|it| it.used));
    let wanted = if free >= present {
        used + free / present
    } else if !is_short && others.iter().all(|it| !it.is_short) {
        used + free.min(1)
    } else {
        let demand = |used, is_short| if is_short { u64::MAX } else { used };
        let demands = others.iter().filter(|it| !it.is_gone).map(|it| demand(it.used, it.is_short));
        let divisible = limit.saturating_sub(sum(|it| if it.is_gone { it.used } else { 0 }));
        let level = fair_level(divisible, demands.chain([demand(used, is_short)]).collect());
        // What doesn't divide evenly is for anyone, once all have reached the level.
        let all_have_it = others.iter().all(|it| !it.is_short || it.used >= level);
        demand(used, is_short).min(level + u64::from(all_have_it))
    };
    wanted.min(limit.saturating_sub(sum(|it| it.held)))
}

/// The highest cap on every demand under which they fit in `total`.
fn fair_level(mut total: u64, mut demands: Vec<u64>) -> u64 {
    demands.sort_unstable();
    for (met, demand) in demands.iter().enumerate() {
        let each = total / (demands.len() - met) as u64;
        if *demand > each {
            return each;
        }
        total -= demand;
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replicas with these demands take turns in a random order. Returns what each then uses.
    fn settle(limit: u64, phases: &[[u64; 3]], random: &mut fastrand::Rng) -> [u64; 3] {
        let (mut shares, mut used, mut table) = ([0; 3], [0; 3], [Holder::default(); 3]);
        for demands in phases {
            for _ in 0..300 {
                let at = random.usize(..3);
                let others = [table[(at + 1) % 3], table[(at + 2) % 3]];
                let is_short = demands[at] > used[at];
                shares[at] = share_of(limit, used[at], is_short, &others);
                let held = shares[at].max(used[at]);
                table[at] = Holder { held, used: used[at], is_short, is_gone: false };
                used = std::array::from_fn(|it| demands[it].min(shares[it]));
                assert!(shares.iter().sum::<u64>() <= limit, "{shares:?} of {limit}");
            }
        }
        used
    }

    #[test]
    fn shares_never_pass_the_limit_and_follow_the_demand() {
        let mut random = fastrand::Rng::with_seed(9);
        for limit in (1..=12).chain([1000]) {
            assert_eq!(settle(limit, &[[0; 3], [0, 0, 1]], &mut random), [0, 0, 1]);
            let alone = settle(limit, &[[limit, 0, 0], [0, 0, limit]], &mut random);
            assert_eq!(alone, [0, 0, limit]);
            let together = settle(limit, &[[limit, 0, 0], [limit; 3]], &mut random);
            assert_eq!(together.iter().sum::<u64>(), limit);
            assert!(together.iter().all(|used| *used >= limit / 3), "{together:?}");
            let modest = settle(limit + 1, &[[limit + 1, 0, 0], [limit + 1, 1, 0]], &mut random);
            assert_eq!(modest, [limit, 1, 0]);
        }
    }
}
