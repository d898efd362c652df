//! What an admin can do. A change and its entry in the audit log are one transaction.

use ibeam_protocol::Id;
use ibeam_protocol::accounts::order::Kind;
use ibeam_protocol::accounts::{
    ChangeLimits, ChangeTeam, ChangeUser, CreateToken, Limits, Listing, Records, Rules, UserName,
};
use ibeam_protocol::keys::random;
use sqlx::AnyConnection;
use tonic::Status;

use super::database::{self, from_json, to_json};
use super::directory::ID_DIGITS;
use super::{Account, Accounts, audit, hash, now};

const MAX_NAME_BYTES: usize = 256;
const MAX_RULES_BYTES: usize = 64 << 10;

/// An action, and what it was done to.
type Done = (&'static str, String);

struct Refusal(Status);

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        Self(Status::aborted(format!("the server's database failed ({error}); try again")))
    }
}

fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal(Status::invalid_argument(cause))
}

impl Accounts {
    /// With no account, it is a command on the server's machine. A key's objects are for the
    /// caller to delete.
    pub(crate) async fn carry_out(
        &self,
        by: Option<&Account>,
        order: Kind,
    ) -> Result<Records, Status> {
        self.obey(by, order).await.map_err(|refusal| refusal.0)
    }

    async fn obey(&self, by: Option<&Account>, order: Kind) -> Result<Records, Refusal> {
        let mut records = Records::default();
        let change = match order {
            Kind::List(listing) => return self.list(listing).await,
            Kind::ReadAudit(wanted) => {
                return Ok(Records {
                    audit: audit::read(&self.database, wanted).await?,
                    ..records
                });
            }
            change => change,
        };
        let mut transaction = database::alone(&self.database, 1).await?;
        let connection = &mut *transaction;
        let (action, detail) = match change {
            Kind::CreateToken(order) => {
                create_token(connection, order, &mut records.secret).await?
            }
            Kind::RevokeToken(id) => revoke_token(connection, id).await?,
            Kind::RevokeUser(user) => revoke_user(connection, user).await?,
            Kind::ChangeUser(order) => change_user(connection, order).await?,
            Kind::ChangeTeam(order) => change_team(connection, order).await?,
            Kind::DropKey(order) => ("drop-key", format!("{} of {}", order.key_id, order.team)),
            Kind::List(_) | Kind::ReadAudit(_) => return Ok(records),
        };
        audit::insert(connection, &audit::entry(by, action, &detail)).await?;
        transaction.commit().await?;
        // It has been done, and this replica hears of it within a second in any case.
        let _ = self.compare().await;
        Ok(records)
    }

    async fn list(&self, listing: i32) -> Result<Records, Refusal> {
        self.compare().await?;
        let (directory, mut records) = (self.directory(), Records::default());
        match Listing::try_from(listing) {
            Ok(Listing::Users) => {
                records.users.extend(directory.users.values().map(|it| it.describe()))
            }
            Ok(Listing::Teams) => records.teams.extend(directory.teams.values().cloned()),
            Ok(Listing::Tokens) => records.tokens = directory.tokens(),
            _ => return Err(invalid("this server can't list that; upgrade it")),
        }
        Ok(records)
    }
}

/// A team's name is a folder in the object store.
pub(crate) fn check_team(team: &str) -> Result<(), Status> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    if (1..=64).contains(&team.len()) && team.bytes().all(is_plain) {
        return Ok(());
    }
    Err(Status::invalid_argument(format!(
        "{:?} can't name a team; use up to 64 lower-case letters, digits, - and _",
        format!("{team:.80}")
    )))
}

fn checked(user: Option<UserName>) -> Result<UserName, Refusal> {
    let user = user.unwrap_or_default();
    check_team(&user.team).map_err(Refusal)?;
    let name = &user.name;
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(invalid(format!(
            "give the user a name of up to {MAX_NAME_BYTES} bytes, on one line"
        )));
    }
    Ok(user)
}

async fn add_team(connection: &mut AnyConnection, team: &str) -> sqlx::Result<()> {
    let add = sqlx::query("INSERT INTO teams (name) VALUES ($1) ON CONFLICT DO NOTHING");
    add.bind(team).execute(connection).await.map(drop)
}

async fn create_token(
    connection: &mut AnyConnection,
    order: CreateToken,
    secret: &mut String,
) -> Result<Done, Refusal> {
    let UserName { team, name } = checked(order.user)?;
    let half = || random().map(Id).map_err(sqlx::Error::Io);
    *secret = format!("ibeam-token-{}{}", half()?, half()?);
    add_team(connection, &team).await?;
    let add = sqlx::query(
        "INSERT INTO users (team, name, is_admin) VALUES ($1, $2, $3) \
         ON CONFLICT (team, name) DO UPDATE SET is_admin = users.is_admin | excluded.is_admin",
    );
    let add = add.bind(team.as_str()).bind(name.as_str()).bind(i64::from(order.makes_admin));
    add.execute(&mut *connection).await?;
    let (hash, now) = (hash(secret).to_string(), now());
    let expires_at = order.lifetime_seconds.map_or(0, |seconds| now + i64::from(seconds));
    let add = sqlx::query(
        "INSERT INTO tokens (hash, team, user_name, created_at, expires_at) \
         VALUES ($1, $2, $3, $4, $5)",
    );
    let add = add.bind(hash.as_str()).bind(team.as_str()).bind(name.as_str());
    add.bind(now).bind(expires_at).execute(connection).await?;
    let role = if order.makes_admin { ", as an admin" } else { "" };
    Ok(("create-token", format!("{} for {name} of {team}{role}", &hash[..ID_DIGITS])))
}

async fn revoke_token(connection: &mut AnyConnection, id: String) -> Result<Done, Refusal> {
    let is_id = id.len() == ID_DIGITS && id.bytes().all(|it| it.is_ascii_hexdigit());
    let revoke =
        sqlx::query("UPDATE tokens SET revoked_at = $1 WHERE hash LIKE $2 AND revoked_at = 0");
    let revoke = revoke.bind(now()).bind(format!("{id}%"));
    if !is_id || revoke.execute(connection).await?.rows_affected() == 0 {
        // It may be the token itself, so it is not repeated.
        return Err(invalid(
            "no token with that id is left to revoke; `token list` shows their ids",
        ));
    }
    Ok(("revoke-token", id))
}

async fn revoke_user(connection: &mut AnyConnection, user: UserName) -> Result<Done, Refusal> {
    let user = checked(Some(user))?;
    find_user(connection, &user).await?;
    let revoke = sqlx::query(
        "UPDATE tokens SET revoked_at = $1 WHERE team = $2 AND user_name = $3 AND revoked_at = 0",
    );
    revoke
        .bind(now())
        .bind(user.team.as_str())
        .bind(user.name.as_str())
        .execute(connection)
        .await?;
    Ok(("revoke-user", format!("{} of {}", user.name, user.team)))
}

async fn find_user(
    connection: &mut AnyConnection,
    user: &UserName,
) -> Result<(bool, Limits), Refusal> {
    let UserName { team, name } = user;
    let find = sqlx::query_as("SELECT is_admin, limits FROM users WHERE team = $1 AND name = $2");
    let row: Option<(i64, String)> =
        find.bind(team.as_str()).bind(name.as_str()).fetch_optional(connection).await?;
    let (is_admin, limits) = row.ok_or_else(|| {
        invalid(format!("the team {team} has no user {name:?}; `ibeam admin users` lists them"))
    })?;
    Ok((is_admin != 0, from_json(&limits)?))
}

async fn change_user(connection: &mut AnyConnection, order: ChangeUser) -> Result<Done, Refusal> {
    let user = checked(order.user)?;
    let (was_admin, limits) = find_user(connection, &user).await?;
    let is_admin = order.is_admin.unwrap_or(was_admin);
    let limits = to_json(&changed(limits, order.limits)?)?;
    let set =
        sqlx::query("UPDATE users SET is_admin = $1, limits = $2 WHERE team = $3 AND name = $4");
    let set = set.bind(i64::from(is_admin)).bind(limits.as_str());
    set.bind(user.team.as_str()).bind(user.name.as_str()).execute(connection).await?;
    Ok(("change-user", format!("{} of {}: admin {is_admin}, {limits}", user.name, user.team)))
}

async fn change_team(connection: &mut AnyConnection, order: ChangeTeam) -> Result<Done, Refusal> {
    let name = order.name.as_str();
    check_team(name).map_err(Refusal)?;
    add_team(connection, name).await?;
    let find = sqlx::query_as("SELECT rules, limits FROM teams WHERE name = $1").bind(name);
    let (rules, limits): (String, String) = find.fetch_one(&mut *connection).await?;
    let old: Rules = from_json(&rules)?;
    let rules = to_json(&Rules {
        models: order.models.map_or(old.models, |change| change.to),
        mcp_servers: order.mcp_servers.map_or(old.mcp_servers, |change| change.to),
        forbids_unattended: order.forbids_unattended.unwrap_or(old.forbids_unattended),
    })?;
    if rules.len() > MAX_RULES_BYTES {
        return Err(invalid(format!(
            "a team's rules may have {MAX_RULES_BYTES} bytes; use * to shorten them"
        )));
    }
    let limits = to_json(&changed(from_json(&limits)?, order.limits)?)?;
    let set = sqlx::query("UPDATE teams SET rules = $1, limits = $2 WHERE name = $3");
    set.bind(rules.as_str()).bind(limits.as_str()).bind(name).execute(connection).await?;
    Ok(("change-team", format!("{name}: {rules}, {limits}")))
}

fn changed(old: Limits, changes: Option<ChangeLimits>) -> Result<Limits, Refusal> {
    let ChangeLimits { requests_per_minute, dollars_per_month } = changes.unwrap_or_default();
    let requests = requests_per_minute.map_or(old.requests_per_minute.map(f64::from), |it| it.to);
    let dollars = dollars_per_month.map_or(old.dollars_per_month, |change| change.to);
    if requests.is_some_and(|it| !(1.0..=1e9).contains(&it) || it.fract() != 0.0) {
        return Err(invalid("requests a minute must be a whole number, from 1 to a billion"));
    }
    if dollars.is_some_and(|it| !(0.0..=1e9).contains(&it)) {
        return Err(invalid("dollars a month must be from 0 to a billion"));
    }
    Ok(Limits { requests_per_minute: requests.map(|it| it as u32), dollars_per_month: dollars })
}
