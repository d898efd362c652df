//! Who did what. It holds names of users, teams and tokens, and never any content.

use ibeam_protocol::accounts::{AuditEntry, ReadAudit};
use parking_lot::Mutex;
use sqlx::{AnyConnection, AnyPool};

use super::database::in_time;
use super::{Account, now};

const KEPT_DAYS: i64 = 400;
const MOST_WAITING: usize = 100_000;
const MOST_WRITTEN: usize = 2000;
const MOST_READ: u32 = 100_000;

const READ: &str = "SELECT time_ms, team, user_name, action, detail FROM audit
    WHERE time_ms < $1 AND ($2 = '' OR team = $2) AND ($3 = '' OR user_name = $3)
    ORDER BY time_ms DESC LIMIT $4";

/// Entries that nobody should wait for.
#[derive(Default)]
pub(super) struct Audit(Mutex<Vec<AuditEntry>>);

impl Audit {
    pub(super) fn add(&self, entry: AuditEntry) {
        let mut waiting = self.0.lock();
        if waiting.len() < MOST_WAITING {
            waiting.push(entry);
        }
    }

    /// Never to be called twice at once.
    pub(super) async fn write(&self, database: &AnyPool) -> sqlx::Result<()> {
        let due = Vec::from_iter(self.0.lock().iter().take(MOST_WRITTEN).cloned());
        if due.is_empty() {
            return Ok(());
        }
        in_time(async {
            let mut transaction = database.begin().await?;
            for entry in &due {
                insert(&mut transaction, entry).await?;
            }
            transaction.commit().await
        })
        .await?;
        self.0.lock().drain(..due.len());
        Ok(())
    }
}

/// With no account, it was a command on the server's machine.
pub(super) fn entry(by: Option<&Account>, action: &str, detail: &str) -> AuditEntry {
    let (team, user) = by.map(|it| (it.team.clone(), it.name.clone())).unwrap_or_default();
    let time_ms = jiff::Timestamp::now().as_millisecond();
    AuditEntry { time_ms, team, user, action: action.to_owned(), detail: detail.to_owned() }
}

pub(super) async fn insert(connection: &mut AnyConnection, entry: &AuditEntry) -> sqlx::Result<()> {
    let AuditEntry { time_ms, team, user, action, detail } = entry;
    let query = sqlx::query(
        "INSERT INTO audit (time_ms, team, user_name, action, detail) VALUES ($1, $2, $3, $4, $5)",
    );
    let query = query.bind(*time_ms).bind(team.as_str()).bind(user.as_str());
    query.bind(action.as_str()).bind(detail.as_str()).execute(connection).await.map(drop)
}

pub(super) async fn read(database: &AnyPool, wanted: ReadAudit) -> sqlx::Result<Vec<AuditEntry>> {
    let query = sqlx::query_as(READ).bind(wanted.before_ms.unwrap_or(i64::MAX));
    let query = query.bind(wanted.team).bind(wanted.user);
    let rows: Vec<(i64, String, String, String, String)> =
        query.bind(i64::from(wanted.limit.min(MOST_READ))).fetch_all(database).await?;
    let entry =
        |(time_ms, team, user, action, detail)| AuditEntry { time_ms, team, user, action, detail };
    Ok(rows.into_iter().map(entry).collect())
}

pub(super) async fn prune(database: &AnyPool) -> sqlx::Result<()> {
    let oldest_ms = (now() - KEPT_DAYS * 86_400) * 1000;
    let query = sqlx::query("DELETE FROM audit WHERE time_ms < $1").bind(oldest_ms);
    query.execute(database).await.map(drop)
}
