//! What a router does for a server with many users, or with several replicas.

use std::sync::Arc;

use ibeam_host::settings::Deployment as Settings;
use tokio::time::Instant;

use super::Router;
use crate::deployment::Deployment;
use crate::{Bar, Holding, Measure, ModelError, Payer, Pool};

impl Router {
    /// The same router, whose requests are this payer's.
    pub fn on_behalf_of(&self, payer: Arc<dyn Payer>) -> Self {
        Self { payer: Some(payer), ..self.clone() }
    }

    /// One for each limit in the settings. The share of one that has been lifted is forgotten.
    pub fn holdings(&self) -> Vec<Holding> {
        let (mut roster, now) = (self.roster.lock(), Instant::now());
        let mut holdings = Vec::new();
        for deployment in roster.configured.clone() {
            let (settings, member) =
                (&deployment.settings, roster.member(&deployment, &deployment));
            let mut gauge = member.gauge.lock();
            for lifted in Measure::ALL.into_iter().filter(|it| limit_of(settings, *it).is_none()) {
                gauge.allowance.shares[lifted as usize].most = None;
            }
            holdings.extend(Measure::ALL.into_iter().filter_map(|measure| {
                Some(Holding {
                    limit: limit_of(settings, measure)?,
                    deployment: settings.name.clone(),
                    measure,
                    used: match measure {
                        Measure::Places => gauge.in_flight().into(),
                        _ => gauge.allowance.used(measure, now),
                    },
                    is_short: gauge.allowance.shares[measure as usize].was_short.take(),
                })
            }));
        }
        holdings
    }

    /// Holds this replica to part of a limit.
    pub fn set_share(&self, holding: &Holding, share: u64) {
        let mut roster = self.roster.lock();
        let named = roster.configured.iter().find(|it| it.settings.name == holding.deployment);
        if let Some(deployment) = named.cloned() {
            let member = roster.member(&deployment, &deployment);
            member.gauge.lock().allowance.shares[holding.measure as usize].most =
                (share < holding.limit).then_some(share);
        }
    }

    pub(super) fn allows(&self, deployment: &Deployment) -> bool {
        let Settings { name, model, .. } = &deployment.settings;
        self.payer.as_ref().is_none_or(|it| it.allows(name, model.as_deref().unwrap_or(name)))
    }

    /// The part of the pool that the payer may use.
    pub(super) fn for_payer(&self, mut pool: Pool) -> Result<Pool, ModelError> {
        pool.payer.clone_from(&self.payer);
        let barred = pool.members.list.iter().filter(|it| !self.allows(&it.deployment));
        let barred: Vec<_> = barred.map(|it| it.deployment.settings.name.clone()).collect();
        if barred.is_empty() {
            return Ok(pool);
        }
        pool.only(|it| !barred.contains(&it.name)).ok_or_else(|| ModelError::Barred {
            bar: Bar::Rule,
            cause: format!(
                "your team's rules don't allow {}; `ibeam whoami` shows the models that they do",
                barred.join(" or ")
            ),
        })
    }
}

fn limit_of(settings: &Settings, measure: Measure) -> Option<u64> {
    match measure {
        Measure::Requests => settings.requests_per_minute.map(|limit| limit.get().into()),
        Measure::Tokens => settings.tokens_per_minute.map(|limit| limit.get()),
        Measure::Places => settings.max_concurrent.map(|limit| limit.get().into()),
    }
}
