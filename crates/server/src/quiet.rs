//! Learns, from each team's own events, when Tab should stay quiet.
//!
//! Filters are `filters.v1/TEAM/NUMBER.json`. Each is created once, so replicas need no lock.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::TryStreamExt;
use ibeam_acceptance::{Verdict, can_judge, challenge};
use ibeam_protocol::accounts::{Filter, Suggestion};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use parking_lot::Mutex;

use crate::Server;
use crate::company::Company;

/// No team's name has a dot.
const FOLDER: &str = "filters.v1";
const INTERVAL: Duration = Duration::from_hours(1);

/// By team. One that can't be checked any more is left out, lest it hide too much for ever.
#[derive(Default)]
pub(crate) struct Filters(Mutex<HashMap<String, Filter>>);

impl Filters {
    pub(crate) fn of(&self, team: &str) -> Option<Filter> {
        self.0.lock().get(team).cloned()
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
        let (store, mut filters) = (&*self.store, HashMap::new());
        let numbers = latest_numbers(store).await?;
        for (team, events) in company.events.latest_suggestions().await? {
            if !can_judge(&events) {
                continue;
            }
            let number = numbers.get(&team).copied().unwrap_or(0);
            let mut filter =
                if number == 0 { Filter::default() } else { read(store, &team, number).await? };
            if succeed(store, (&team, number + 1), filter.clone(), events).await? {
                filter = read(store, &team, number + 1).await?;
            }
            filters.insert(team, filter);
        }
        *company.filters.0.lock() = filters;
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
