//! Accounts as rows of a table.

use ibeam_protocol::accounts::{Allowed, AuditEntry, Team, Token, User};
use ibeam_protocol::money::dollars;

pub const USERS: [&str; 8] = [
    "TEAM",
    "USER",
    "ROLE",
    "REQUESTS/MIN",
    "MODEL CALLS",
    "TOKENS IN",
    "TOKENS OUT",
    "THIS MONTH",
];
pub const TEAMS: [&str; 6] =
    ["TEAM", "REQUESTS/MIN", "DOLLARS/MONTH", "UNATTENDED", "MODELS", "MCP SERVERS"];
pub const TOKENS: [&str; 5] = ["ID", "TEAM", "USER", "CREATED", "STATE"];
pub const AUDIT: [&str; 5] = ["TIME", "TEAM", "USER", "ACTION", "DETAIL"];

pub fn user(it: &User) -> [String; 8] {
    let usage = it.usage.unwrap_or_default();
    [
        it.team.clone(),
        it.name.clone(),
        if it.is_admin { "admin" } else { "member" }.to_owned(),
        limit(it.limits.unwrap_or_default().requests_per_minute),
        usage.model_calls.to_string(),
        usage.input_tokens.to_string(),
        usage.output_tokens.to_string(),
        spending(it),
    ]
}

pub fn team(it: &Team) -> [String; 6] {
    let (limits, rules) = (it.limits.unwrap_or_default(), it.rules.clone().unwrap_or_default());
    [
        it.name.clone(),
        limit(limits.requests_per_minute),
        limit(limits.dollars_per_month),
        if rules.forbids_unattended { "forbidden" } else { "allowed" }.to_owned(),
        allowed(&rules.models),
        allowed(&rules.mcp_servers),
    ]
}

pub fn token(it: &Token) -> [String; 5] {
    let state = match (it.revoked_at, it.expires_at) {
        (Some(at), _) => format!("revoked {}", time(at)),
        (_, Some(at)) if at <= jiff::Timestamp::now().as_second() => {
            format!("expired {}", time(at))
        }
        (_, Some(at)) => format!("expires {}", time(at)),
        _ => "never expires".to_owned(),
    };
    [it.id.clone(), it.team.clone(), it.user.clone(), time(it.created_at), state]
}

pub fn entry(it: &AuditEntry) -> [String; 5] {
    let user = if it.team.is_empty() { "(on the server)" } else { &it.user };
    [
        time(it.time_ms / 1000),
        it.team.clone(),
        user.to_owned(),
        it.action.clone(),
        it.detail.clone(),
    ]
}

pub fn spending(it: &User) -> String {
    let budget = it.limits.unwrap_or_default().dollars_per_month;
    let budget = budget.map(|budget| format!(" of {}", dollars(budget))).unwrap_or_default();
    dollars(it.usage.unwrap_or_default().dollars) + &budget
}

pub fn limit(most: Option<impl ToString>) -> String {
    most.map_or("no limit".to_owned(), |most| most.to_string())
}

pub fn allowed(it: &Option<Allowed>) -> String {
    match it {
        None => "any".to_owned(),
        Some(Allowed { patterns }) if patterns.is_empty() => "none".to_owned(),
        Some(Allowed { patterns }) => patterns.join(", "),
    }
}

fn time(second: i64) -> String {
    jiff::Timestamp::from_second(second).unwrap_or_default().to_string()
}
