//! `GET /`: one page, drawn on the server, with no script. An admin sees every team, and others
//! their own.

mod figures;
mod speeds;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};
use tokio::time::timeout;

pub(crate) use self::speeds::Speeds;
use crate::Server;
use crate::caller::{Caller, Member};

/// After this, the page is shown without what the store has.
const STORE_PATIENCE: Duration = Duration::from_secs(10);
const WATERFALLS: usize = 12;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";

pub(crate) fn routes(server: &Arc<Server>) -> axum::Router {
    axum::Router::new().route("/", axum::routing::get(show)).with_state(server.clone())
}

async fn show(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, StatusCode> {
    let facts = server.facts_for(caller.member().ok_or(StatusCode::NOT_FOUND)?).await;
    let page = render(&facts).map_err(|error| {
        tracing::error!(%error, "the dashboard was not drawn");
        StatusCode::INTERNAL_SERVER_ERROR
    })?;
    Ok((
        [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")],
        Html(page),
    ))
}

impl Server {
    async fn facts_for(&self, Member { account, company, .. }: &Member) -> Value {
        let (troubles, directory) = (self.troubles(company), company.accounts.directory());
        let may_see = |team: &str| account.is_admin || team == account.team;
        let teams = directory.teams.keys().filter(|team| may_see(team)).cloned().collect();
        let (runs, stored) = tokio::join!(
            timeout(STORE_PATIENCE, company.events.latest_runs()),
            timeout(STORE_PATIENCE, survey::survey(&*self.store, teams)),
        );
        let runs = runs.ok().and_then(Result::ok).unwrap_or_default();
        let runs = Vec::from_iter(runs.iter().filter(|run| may_see(&run.team)));

        let finished =
            runs.iter().map(|it| &it.what).filter(|run| run.finished && !run.is_background);
        let times = finished.map(|run| run.ttlt_micros.saturating_sub(run.user_micros)).collect();
        let of_pools = company.speeds.times().into_iter();
        let of_pools = of_pools.filter_map(|(role, times)| {
            figures::percentiles(&format!("Model calls: {role}"), times)
        });
        let users = directory.users.values().filter(|user| {
            account.is_admin || (&user.team, &user.name) == (&account.team, &account.name)
        });
        let mut users = Vec::from_iter(users.map(|user| user.describe()));
        let spent = |user: &ibeam_protocol::accounts::User| user.usage.unwrap_or_default().dollars;
        users.sort_by(|left, right| spent(right).total_cmp(&spent(left)));
        let standings = self.router.standings().await.deployments;
        let deployments =
            standings.iter().map(|it| figures::deployment(it, &company.speeds.curve(&it.name)));
        json!({
            "viewer": account.describe(),
            "now_ms": jiff::Timestamp::now().as_millisecond(),
            "troubles": troubles,
            "lanes": company.compartments.fullness(),
            "deployments": deployments.collect::<Value>(),
            "percentiles": figures::percentiles("Agent runs", times).into_iter().chain(of_pools).collect::<Value>(),
            "waterfalls": runs.iter().copied().take(WATERFALLS).map(figures::waterfall).collect::<Value>(),
            "spent": users.iter().map(spent).fold(0.0, |sum, it| sum + it),
            "users": users,
            "stored": stored.ok().and_then(Result::ok),
        })
    }
}

fn render(facts: &Value) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("dollars", ibeam_protocol::money::dollars);
    templates.add_filter("fixed", |number: f64, digits: usize| format!("{number:.digits$}"));
    templates.add_filter("duration", |micros: f64| match micros {
        ..1e4 => format!("{:.1} ms", micros / 1e3),
        ..1e6 => format!("{:.0} ms", micros / 1e3),
        _ => format!("{:.1} s", micros / 1e6),
    });
    templates.add_filter("size", |bytes: f64| match bytes {
        ..1e6 => format!("{:.1} kB", bytes / 1e3),
        ..1e9 => format!("{:.1} MB", bytes / 1e6),
        _ => format!("{:.1} GB", bytes / 1e9),
    });
    templates.add_filter("time", |millis: i64| {
        let time = jiff::Timestamp::from_millisecond(millis).unwrap_or_default();
        time.strftime("%Y-%m-%d %H:%M:%S").to_string()
    });
    // Its name's ending has every value escaped.
    templates.add_template("page.html", include_str!("dashboard/page.html"))?;
    templates.add_template("page.css", include_str!("dashboard/page.css"))?;
    templates.get_template("page.html")?.render(minijinja::Value::from(Serde(facts)))
}
