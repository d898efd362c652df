//! Learns, from each team's own events, when Tab should stay quiet.
//!
//! Filters are `filters.v1/TEAM/NUMBER.json`. Each is created once, so replicas need no lock.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::TryStreamExt;
use ibeam_acceptance::{Verdict, challenge};
use ibeam_protocol::accounts::{Filter, Suggestion};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use parking_lot::Mutex;

use crate::Server;
use crate::company::Company;

/// No team's name has a dot.
const FOLDER: &str = "filters.v1";
const INTERVAL: Duration = Duration::from_hours(1);

/// By team.
#[derive(Default)]
pub(crate) struct Filters(Mutex<HashMap<String, Filter>>);

impl Filters {
    pub(crate) fn of(&self, team: &str) -> Option<Filter> {
        self.0.lock().get(team).cloned()
    }

    fn set(&self, team: &str, filter: Filter) {
        self.0.lock().insert(team.to_owned(), filter);
    }
}

impl Server {
    pub(crate) async fn keep_learning(&self, company: &Company) -> Infallible {
        loop {
            if self.configuration.filters_tab()
                && let Err(error) = self.learn(company).await
            {
                tracing::warn!(%error, "Tab's filters were not brought up to date");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn learn(&self, company: &Company) -> anyhow::Result<()> {
        let (store, filters) = (&*self.store, &company.filters);
        let mut numbers = HashMap::new();
        // First, since reading the events may take minutes.
        for (team, number) in latest_numbers(store).await? {
            filters.set(&team, read(store, &team, number).await?);
            numbers.insert(team, number);
        }
        for (team, events) in company.events.latest_suggestions().await? {
            let next = numbers.get(&team).map_or(1, |number| number + 1);
            let current = filters.of(&team).unwrap_or_default();
            if succeed(store, (&team, next), current, events).await? {
                filters.set(&team, read(store, &team, next).await?);
            }
        }
        Ok(())
    }
}

/// Whether there now is a filter of that number. Another replica may have made it.
async fn succeed(
    store: &dyn ObjectStore,
    (team, number): (&str, u64),
    current: Filter,
    events: Vec<Suggestion>,
) -> anyhow::Result<bool> {
    let verdict = tokio::task::spawn_blocking(move || challenge(&current, &events)).await?;
    let Some(verdict) = verdict else { return Ok(false) };
    let json = serde_json::to_vec(&verdict)?.into();
    match store.put_opts(&path_of(team, number), json, PutMode::Create.into()).await {
        Ok(_) => tracing::info!(team, number, record = ?verdict.record, "Tab has a new filter"),
        Err(object_store::Error::AlreadyExists { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(true)
}

fn path_of(team: &str, number: u64) -> Path {
    Path::from_iter([FOLDER, team, &format!("{number}.json")])
}

async fn latest_numbers(store: &dyn ObjectStore) -> object_store::Result<HashMap<String, u64>> {
    let (mut listing, mut latest) = (store.list(Some(&FOLDER.into())), HashMap::new());
    while let Some(object) = listing.try_next().await? {
        let parts = Vec::from_iter(object.location.as_ref().split(['/', '.']).skip(2));
        if let [team, number, "json"] = parts[..]
            && let Ok(number) = number.parse()
        {
            let known = latest.entry(team.to_owned()).or_default();
            *known = u64::max(*known, number);
        }
    }
    Ok(latest)
}

async fn read(store: &dyn ObjectStore, team: &str, number: u64) -> anyhow::Result<Filter> {
    let json = store.get(&path_of(team, number)).await?.bytes().await?;
    Ok(serde_json::from_slice::<Verdict>(&json)?.filter)
}
