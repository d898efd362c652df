//! The command lines of `admin` and `token`, and the orders that they stand for.

use clap::{ArgAction, Args, Subcommand};
use ibeam_protocol::accounts::order::Kind;
use ibeam_protocol::accounts::{
    Allowed, ChangeAllowed, ChangeLimit, ChangeLimits, ChangeTeam, ChangeUser, CreateToken,
    DropKey, Listing, ReadAudit, UserName,
};
use ibeam_server::DEFAULT_TEAM;

use crate::arguments::not_blank;

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new token for a user, who is made if need be
    Create {
        #[arg(value_parser = not_blank)]
        name: String,
        /// Users of one team who hold the same key share an index
        #[arg(long, default_value = DEFAULT_TEAM)]
        team: String,
        /// Make the user an admin of the whole server
        #[arg(long)]
        admin: bool,
        /// Such as 90d, 12h or 30m [default: never]
        #[arg(long, value_name = "TIME", value_parser = seconds)]
        expires_in: Option<u32>,
    },
    /// List tokens by their ids
    List,
    /// Stop a token from working, or all of a user's
    Revoke {
        #[arg(required_unless_present = "user", conflicts_with = "user")]
        id: Option<String>,
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// The user's team
        #[arg(long, default_value = DEFAULT_TEAM)]
        team: String,
    },
}

#[derive(Subcommand)]
pub enum AdminCommand {
    /// Create, list or revoke tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// List users, with their limits and this month's usage
    Users,
    /// Change a user's role, or give them limits in place of their team's
    User {
        name: String,
        #[arg(long, default_value = DEFAULT_TEAM)]
        team: String,
        #[arg(long, action = ArgAction::Set)]
        admin: Option<bool>,
        #[command(flatten)]
        limits: LimitOptions,
    },
    /// List teams, with their rules
    Teams,
    /// Change a team's rules, or the limits of each of its users
    Team {
        name: String,
        /// A deployment or model that it may use; may be repeated. Or `any`, or `none`
        #[arg(long, value_name = "NAME")]
        model: Vec<String>,
        /// A URL or command line that it may use, likewise. End one in * to match what follows
        #[arg(long, value_name = "TARGET")]
        mcp_server: Vec<String>,
        /// Whether it may use --yes and background runs
        #[arg(long, action = ArgAction::Set)]
        unattended: Option<bool>,
        #[command(flatten)]
        limits: LimitOptions,
    },
    /// Show who did what, newest first
    Audit {
        #[arg(long)]
        team: Option<String>,
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// Such as 2026-12-31T09:00:00Z
        #[arg(long, value_name = "TIME", value_parser = moment)]
        before: Option<jiff::Timestamp>,
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        limit: u32,
    },
    /// Delete every index and background run that a team has stored with one key
    DropKey {
        key_id: String,
        #[arg(long, default_value = DEFAULT_TEAM)]
        team: String,
    },
}

#[derive(Args)]
pub struct LimitOptions {
    /// Requests to models, or `none`
    #[arg(long, value_name = "N", value_parser = limit)]
    requests_per_minute: Option<ChangeLimit>,
    /// At the deployments' prices, or `none`
    #[arg(long, value_name = "N", value_parser = limit)]
    dollars_per_month: Option<ChangeLimit>,
}

impl From<TokenCommand> for Kind {
    fn from(command: TokenCommand) -> Self {
        match command {
            TokenCommand::Create { name, team, admin, expires_in } => {
                Self::CreateToken(CreateToken {
                    user: Some(UserName { team, name }),
                    makes_admin: admin,
                    lifetime_seconds: expires_in,
                })
            }
            TokenCommand::List => Self::List(Listing::Tokens.into()),
            TokenCommand::Revoke { user: Some(name), team, .. } => {
                Self::RevokeUser(UserName { team, name })
            }
            TokenCommand::Revoke { id, .. } => Self::RevokeToken(id.unwrap_or_default()),
        }
    }
}

impl From<AdminCommand> for Kind {
    fn from(command: AdminCommand) -> Self {
        match command {
            AdminCommand::Token(command) => command.into(),
            AdminCommand::Users => Self::List(Listing::Users.into()),
            AdminCommand::User { name, team, admin, limits } => Self::ChangeUser(ChangeUser {
                user: Some(UserName { team, name }),
                is_admin: admin,
                limits: Some(limits.into()),
            }),
            AdminCommand::Teams => Self::List(Listing::Teams.into()),
            AdminCommand::Team { name, model, mcp_server, unattended, limits } => {
                Self::ChangeTeam(ChangeTeam {
                    name,
                    models: change_to(model),
                    mcp_servers: change_to(mcp_server),
                    forbids_unattended: unattended.map(|is_allowed| !is_allowed),
                    limits: Some(limits.into()),
                })
            }
            AdminCommand::Audit { team, user, before, limit } => Self::ReadAudit(ReadAudit {
                limit,
                team: team.unwrap_or_default(),
                user: user.unwrap_or_default(),
                before_ms: before.map(|time| time.as_millisecond()),
            }),
            AdminCommand::DropKey { key_id, team } => Self::DropKey(DropKey { team, key_id }),
        }
    }
}

impl From<LimitOptions> for ChangeLimits {
    fn from(LimitOptions { requests_per_minute, dollars_per_month }: LimitOptions) -> Self {
        Self { requests_per_minute, dollars_per_month }
    }
}

fn change_to(patterns: Vec<String>) -> Option<ChangeAllowed> {
    let to = match &patterns[..] {
        [] => return None,
        [word] if word == "any" => None,
        [word] if word == "none" => Some(Allowed::default()),
        _ => Some(Allowed { patterns }),
    };
    Some(ChangeAllowed { to })
}

fn limit(text: &str) -> Result<ChangeLimit, &'static str> {
    let to = (text != "none").then(|| text.parse()).transpose();
    Ok(ChangeLimit { to: to.map_err(|_| "give a number, or `none`")? })
}

fn seconds(text: &str) -> Result<u32, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let in_unit =
        |(unit, seconds)| text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(seconds);
    let seconds = units.into_iter().find_map(in_unit).filter(|seconds| *seconds > 0);
    seconds.ok_or("give a whole number above 0 and a unit, such as 90d, 12h, 30m or 45s")
}

fn moment(text: &str) -> Result<jiff::Timestamp, &'static str> {
    text.parse().or(Err("give a date, a time and a zone, such as 2026-12-31T09:00:00Z"))
}
