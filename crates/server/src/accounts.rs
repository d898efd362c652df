//! Users, teams and tokens, with what they have used. Only tokens' hashes are stored.
//!
//! Invariant: a known token never waits for the database. Each replica holds all accounts in memory,
//! and compares them with the database every second.

mod audit;
mod database;
mod directory;
mod meter;
mod orders;
mod shares;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use ibeam_host::home::Home;
use ibeam_models::Router;
use parking_lot::{Mutex, RwLock};
use sqlx::AnyPool;

use self::audit::Audit;
pub(crate) use self::directory::{Account, Directory, Rejection};
use self::meter::Meters;
pub(crate) use self::orders::check_team;
use self::shares::Shares;

pub const DEFAULT_TEAM: &str = "default";

const INTERVAL: Duration = Duration::from_secs(1);
/// Without the database, revocations go unheard. So after this long, no token is believed.
const LONGEST_OUTAGE: Duration = Duration::from_hours(1);

pub(crate) struct Accounts {
    database: AnyPool,
    directory: RwLock<Arc<Directory>>,
    /// When the latest comparison that succeeded began. Held during one.
    comparing: tokio::sync::Mutex<Instant>,
    unreachable_since: Mutex<Option<Instant>>,
    meters: Meters,
    audit: Audit,
    shares: Shares,
}

impl Accounts {
    pub(crate) async fn open(home: &Home) -> anyhow::Result<Self> {
        let (database, meters) = (database::open(home).await?, Meters::default());
        let directory = Directory::load(&database, &meters).await;
        let directory = Arc::new(directory.context("cannot read the accounts")?).into();
        meters.exchange(&database).await.context("cannot read the accounts' usage")?;
        let (comparing, unreachable_since) = (Instant::now().into(), Mutex::default());
        let (audit, shares) = (Audit::default(), Shares::new()?);
        Ok(Self { database, directory, comparing, unreachable_since, meters, audit, shares })
    }

    pub(crate) fn directory(&self) -> Arc<Directory> {
        self.directory.read().clone()
    }

    pub(crate) fn unreachable_for(&self) -> Option<Duration> {
        self.unreachable_since.lock().map(|since| since.elapsed())
    }

    /// As this replica last heard.
    pub(crate) fn holder_of(&self, token: &blake3::Hash) -> Result<Arc<Account>, Rejection> {
        match (self.directory.read().holder_of(token), self.unreachable_for()) {
            (Err(Rejection::Unknown), Some(_)) => Err(Rejection::NoDatabase),
            (Ok(_), Some(outage)) if outage > LONGEST_OUTAGE => Err(Rejection::NoDatabase),
            (holder, _) => holder,
        }
    }

    /// Also finds a token that was made a moment ago.
    pub(crate) async fn identify(&self, token: &blake3::Hash) -> Result<Arc<Account>, Rejection> {
        match self.holder_of(token) {
            Err(Rejection::Unknown) => self.compare().await.map_err(|_| Rejection::NoDatabase)?,
            holder => return holder,
        }
        self.holder_of(token)
    }

    /// Callers that come together share one query.
    async fn compare(&self) -> sqlx::Result<()> {
        let asked = Instant::now();
        database::in_time(async {
            let mut compared = self.comparing.lock().await;
            let began = Instant::now();
            if *compared < asked {
                if database::revision(&self.database).await? != self.directory().revision {
                    let directory = Directory::load(&self.database, &self.meters).await?;
                    *self.directory.write() = Arc::new(directory);
                }
                *compared = began;
            }
            Ok(())
        })
        .await
    }

    /// Takes in what other replicas have done, and tells them what this one has.
    pub(crate) async fn exchange(&self, router: &Router) {
        let compared = self.compare().await;
        {
            let mut since = self.unreachable_since.lock();
            match &compared {
                Ok(()) => *since = None,
                Err(error) if since.is_none() => {
                    tracing::error!(%error, "cannot reach the database");
                    *since = Some(Instant::now());
                }
                Err(_) => {}
            }
        }
        if compared.is_ok() {
            let shared = database::in_time(self.shares.divide(&self.database, router)).await;
            let metered = self.meters.exchange(&self.database).await;
            if let Err(error) = shared.and(metered).and(self.audit.write(&self.database).await) {
                tracing::warn!(%error, "limits, usage or the audit log will be written later");
            }
        }
    }

    /// Returns after a last exchange, once `stop` has completed. None is ever cut short.
    pub(crate) async fn keep_exchanging(&self, router: &Router, stop: impl Future<Output = ()>) {
        let mut stop = std::pin::pin!(stop);
        while tokio::time::timeout(INTERVAL, &mut stop).await.is_err() {
            self.exchange(router).await;
        }
        self.exchange(router).await;
        // Otherwise they lapse.
        let _ = self.shares.release(&self.database).await;
    }

    /// Joins the audit log within a second, or when the database is back.
    pub(crate) fn note(&self, by: &Account, action: &str, detail: &str) {
        self.audit.add(audit::entry(Some(by), action, detail));
    }

    pub(crate) async fn keep_pruning(&self) -> Infallible {
        loop {
            if let Err(error) = audit::prune(&self.database).await {
                tracing::warn!(%error, "old entries of the audit log were not deleted");
            }
            tokio::time::sleep(Duration::from_hours(24)).await;
        }
    }
}

pub(crate) fn hash(token: &str) -> blake3::Hash {
    blake3::hash(token.as_bytes())
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
