//! All teams, users and tokens, as they were at one revision.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ibeam_protocol::accounts::{Limits, Rules, Team, Token, User};
use sqlx::AnyPool;

use super::database::{self, from_json};
use super::meter::{Meter, Meters};
use super::now;

/// A token's id is the start of its hash.
pub(super) const ID_DIGITS: usize = 12;

pub(crate) struct Directory {
    pub(super) revision: i64,
    pub(crate) teams: BTreeMap<String, Team>,
    /// By team and name.
    pub(crate) users: BTreeMap<(String, String), Arc<Account>>,
    tokens: HashMap<blake3::Hash, (Token, Arc<Account>)>,
}

pub(crate) struct Account {
    pub(crate) team: String,
    pub(crate) name: String,
    pub(crate) is_admin: bool,
    /// Their own, or else their team's.
    pub(crate) limits: Limits,
    pub(crate) rules: Rules,
    pub(crate) meter: Arc<Meter>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rejection {
    Absent,
    Unknown,
    Expired,
    Revoked,
    NoDatabase,
}

impl Rejection {
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::Absent => "this server needs a token",
            Self::Unknown => "the server does not know this token",
            Self::Expired => "this token has expired",
            Self::Revoked => "this token has been revoked",
            Self::NoDatabase => "the server can't reach its database",
        }
    }
}

impl Directory {
    pub(super) async fn load(database: &AnyPool, meters: &Meters) -> sqlx::Result<Self> {
        // First, so that a change made meanwhile is loaded again. The rest go from the leaves up.
        let revision = database::revision(database).await?;
        let token_rows: Vec<(String, String, String, i64, i64, i64)> = sqlx::query_as(
            "SELECT hash, team, user_name, created_at, expires_at, revoked_at FROM tokens",
        )
        .fetch_all(database)
        .await?;
        let user_rows: Vec<(String, String, i64, String)> =
            sqlx::query_as("SELECT team, name, is_admin, limits FROM users")
                .fetch_all(database)
                .await?;
        let team_rows: Vec<(String, String, String)> =
            sqlx::query_as("SELECT name, rules, limits FROM teams").fetch_all(database).await?;

        let mut teams = BTreeMap::new();
        for (name, rules, limits) in team_rows {
            let (rules, limits) = (Some(from_json(&rules)?), Some(from_json(&limits)?));
            teams.insert(name.clone(), Team { name, rules, limits });
        }
        let mut users = BTreeMap::new();
        for (team, name, is_admin, limits) in user_rows {
            let Team { rules, limits: usual, .. } = teams.get(&team).cloned().unwrap_or_default();
            let (own, usual) = (from_json::<Limits>(&limits)?, usual.unwrap_or_default());
            let limits = Limits {
                requests_per_minute: own.requests_per_minute.or(usual.requests_per_minute),
                dollars_per_month: own.dollars_per_month.or(usual.dollars_per_month),
            };
            let (key, rules) = ((team.clone(), name.clone()), rules.unwrap_or_default());
            let (meter, is_admin) = (meters.of(key.clone()), is_admin != 0);
            users.insert(key, Arc::new(Account { team, name, is_admin, limits, rules, meter }));
        }
        let tokens = token_rows.into_iter().filter_map(|row| {
            let (hash, team, user, created_at, expires_at, revoked_at) = row;
            let account = users.get(&(team.clone(), user.clone()))?.clone();
            let [expires_at, revoked_at] =
                [expires_at, revoked_at].map(|it| (it > 0).then_some(it));
            let id = hash.get(..ID_DIGITS)?.to_owned();
            let token = Token { id, team, user, created_at, expires_at, revoked_at };
            Some((hash.parse().ok()?, (token, account)))
        });
        Ok(Self { revision, tokens: tokens.collect(), teams, users })
    }

    pub(super) fn holder_of(&self, token: &blake3::Hash) -> Result<Arc<Account>, Rejection> {
        match self.tokens.get(token).ok_or(Rejection::Unknown)? {
            (Token { revoked_at: Some(_), .. }, _) => Err(Rejection::Revoked),
            (Token { expires_at: Some(end), .. }, _) if *end <= now() => Err(Rejection::Expired),
            (_, account) => Ok(account.clone()),
        }
    }

    pub(super) fn tokens(&self) -> Vec<Token> {
        let mut tokens = Vec::from_iter(self.tokens.values().map(|(token, _)| token.clone()));
        tokens.sort_by_cached_key(|it| (it.team.clone(), it.user.clone(), it.created_at));
        tokens
    }
}

impl Account {
    pub(crate) fn describe(&self) -> User {
        User {
            team: self.team.clone(),
            name: self.name.clone(),
            is_admin: self.is_admin,
            limits: Some(self.limits),
            usage: Some(self.meter.usage()),
        }
    }
}
