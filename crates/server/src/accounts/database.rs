//! SQLite or PostgreSQL. Every statement runs unchanged on both.

use std::time::Duration;

use anyhow::Context;
use ibeam_host::files::{create_private_folder, write_error};
use ibeam_host::home::Home;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, SqlSafeStr, Transaction};
use url::Url;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const WORK_LIMIT: Duration = Duration::from_secs(20);

/// One that has been released is never changed.
const MIGRATIONS: [(&str, &str); 2] = [
    ("tokens", include_str!("../../migrations/0001_tokens.sql")),
    ("accounts", include_str!("../../migrations/0002_accounts.sql")),
];

pub(super) async fn open(home: &Home) -> anyhow::Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let url = match home.settings()?.storage.database {
        Some(url) => url.into(),
        None => default_database(home)?,
    };
    let pool = AnyPoolOptions::new().acquire_timeout(CONNECT_LIMIT).connect(&url).await;
    let pool = pool.context("cannot open the database; check `database` under [storage]")?;
    let migrations = MIGRATIONS.into_iter().zip(1..).map(|((name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    // Migrations only add, so an older replica can start again in the middle of an upgrade.
    migrator.set_ignore_missing(true);
    migrator.run(&pool).await.context("cannot bring the database up to date")?;
    Ok(pool)
}

fn default_database(home: &Home) -> anyhow::Result<String> {
    let folder = home.server();
    create_private_folder(&folder).map_err(|error| write_error(&folder, &error))?;
    // Going through a URL escapes characters such as `?` in the path.
    let file = Url::from_file_path(folder.join("accounts.sqlite"))
        .ok()
        .context("ibeam's home must be an absolute path")?;
    Ok(format!("sqlite://{}?mode=rwc", file.path()))
}

/// A database that has gone silent would otherwise be waited for without end.
pub(super) async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(WORK_LIMIT, work).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
}

pub(super) async fn revision(database: &AnyPool) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT number FROM revision").fetch_one(database).await
}

/// A transaction that no other like it runs beside. It adds `step` to the revision.
pub(super) async fn alone(
    database: &AnyPool,
    step: i64,
) -> sqlx::Result<Transaction<'static, Any>> {
    let mut transaction = database.begin().await?;
    // Or a replica that froze here would hold up all the others.
    if transaction.backend_name() == "PostgreSQL" {
        let limit = "SET LOCAL idle_in_transaction_session_timeout = 5000";
        sqlx::query(limit).execute(&mut *transaction).await?;
    }
    let update = sqlx::query("UPDATE revision SET number = number + $1").bind(step);
    update.execute(&mut *transaction).await?;
    Ok(transaction)
}

pub(super) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> sqlx::Result<T> {
    serde_json::from_str(text).map_err(|error| sqlx::Error::Decode(error.into()))
}

pub(super) fn to_json(value: &impl serde::Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}
