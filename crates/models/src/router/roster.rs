//! The deployments as they are now configured, and what outlives a change to the settings.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use ibeam_host::settings::{self, Api, Role, Routing};
use parking_lot::Mutex;

use crate::balance::{Gauge, Member, Members};
use crate::deployment::{Deployment, implied};
use crate::discovery::Discovery;
use crate::engine::{Engine, Spec};
use crate::pool::Shared;
use crate::{Environment, Pool, Work, embed};

pub struct Roster {
    pub configured: Vec<Arc<Deployment>>,
    /// Present while no configured deployment serves the agent.
    pub discovery: Option<Arc<Discovery>>,
    /// Present while no configured deployment serves Tab.
    pub tab: Option<(Arc<Deployment>, Arc<Engine>)>,
    pub embedders: Vec<Arc<embed::Member>>,
    /// What has been learned of each embedding model.
    pub dimensions: HashMap<String, Arc<OnceLock<usize>>>,
    pub paces: HashMap<String, Arc<AtomicUsize>>,
    routing: Routing,
    /// By name, each with the settings that it was last used with.
    gauges: HashMap<String, (settings::Deployment, Arc<Mutex<Gauge>>)>,
    /// An engine stops when the last deployment or route that wants it has gone.
    engines: Vec<Weak<Engine>>,
    /// The pools that have been asked for by name under this version of the settings.
    named: HashMap<String, Vec<Pool>>,
    version: u64,
    environment: Arc<Environment>,
    shared: Arc<Shared>,
    engine_idle: Duration,
}

impl Roster {
    pub fn new(environment: Arc<Environment>, shared: Arc<Shared>, engine_idle: Duration) -> Self {
        let (configured, embedders, dimensions, paces, routing, gauges, engines, named) =
            Default::default();
        let mut roster = Self {
            configured,
            discovery: None,
            tab: None,
            embedders,
            dimensions,
            paces,
            routing,
            gauges,
            engines,
            named,
            version: 0,
            environment,
            shared,
            engine_idle,
        };
        roster.discovery = Some(roster.discover());
        roster.tab = Some(roster.default_tab());
        roster
    }

    pub fn configure(&mut self, deployments: Vec<settings::Deployment>) {
        if self.configured.iter().map(|deployment| &deployment.settings).eq(&deployments) {
            return;
        }
        self.forget_pools();
        let [serves_agent, serves_tab] = [Role::Agent, Role::Tab]
            .map(|role| deployments.iter().any(|settings| settings.roles.contains(&role)));
        // All are made before any is replaced, so that an engine can pass from one to another.
        let configured = deployments.into_iter().map(|settings| self.resolve(settings)).collect();
        let (discovery, tab) = (self.discovery.clone(), self.tab.clone());
        self.discovery = (!serves_agent).then(|| discovery.unwrap_or_else(|| self.discover()));
        self.tab = (!serves_tab).then(|| tab.unwrap_or_else(|| self.default_tab()));
        self.configured = configured;

        let embedding = self.configured.clone().into_iter().filter(|it| it.settings.embeds());
        let embedders = embedding.filter_map(|deployment| {
            let unchanged = self.embedders.iter().find(|old| old.settings == deployment.settings);
            unchanged.cloned().or_else(|| {
                let role = if deployment.settings.roles.contains(&Role::Embed) {
                    Role::Embed
                } else {
                    Role::EmbedEarlier
                };
                let pool = self.pool(std::slice::from_ref(&deployment), role, Work::Embedding)?;
                Some(Arc::new(embed::Member::new(&deployment, pool)))
            })
        });
        let embedders = embedders.collect();
        self.embedders = embedders;
    }

    pub fn set_routing(&mut self, routing: Routing) {
        if routing != self.routing {
            self.routing = routing;
            self.forget_pools();
        }
    }

    /// `None` if there are no deployments.
    pub fn pool(
        &mut self,
        deployments: &[Arc<Deployment>],
        role: Role,
        work: Work,
    ) -> Option<Pool> {
        let first = deployments.first()?;
        let list = deployments.iter().map(|deployment| self.member(deployment, first)).collect();
        let members = Arc::new(Members::new(list, role));
        let (preference, shared) = (self.routing.prefer, self.shared.clone());
        Some(Pool { members, work, preference, shared, payer: None })
    }

    /// `first` is the first of its pool.
    pub fn member(&mut self, deployment: &Arc<Deployment>, first: &Deployment) -> Member {
        let settings = &deployment.settings;
        // The engine's model is seldom a match for a server's, so the two don't share work unasked.
        let is_unlike = (settings.api == Api::Engine) != (first.settings.api == Api::Engine);
        let regions = settings.region.as_ref().zip(self.routing.region.as_ref());
        Member {
            is_standby: settings.standby.unwrap_or(is_unlike),
            is_far: regions.is_some_and(|(there, here)| there != here),
            gauge: self.gauge(settings),
            deployment: deployment.clone(),
        }
    }

    /// Fails with the version to pass to [`Self::remember`].
    pub fn remembered(&self, name: &str, work: Work) -> Result<Pool, u64> {
        let mut pools = self.named.get(name).into_iter().flatten();
        pools.find(|pool| pool.work == work).cloned().ok_or(self.version)
    }

    pub fn remember(&mut self, name: &str, pool: &Pool, version: u64) {
        // What is discovered can change with no change to the settings.
        let is_configured = |member: &Member| {
            let mut lasting = self.configured.iter().chain(self.tab.as_ref().map(|tab| &tab.0));
            lasting.any(|deployment| Arc::ptr_eq(deployment, &member.deployment))
        };
        if pool.members.list.iter().all(is_configured)
            && self.remembered(name, pool.work).err() == Some(version)
        {
            self.named.entry(name.to_owned()).or_default().push(pool.clone());
        }
    }

    pub fn engines(&self) -> Vec<Arc<Engine>> {
        self.engines.iter().filter_map(Weak::upgrade).collect()
    }

    fn forget_pools(&mut self) {
        self.named.clear();
        self.version += 1;
    }

    /// What was learned holds while the model and its address are the same. Any other change may
    /// have mended a fault, so it closes the circuit.
    fn gauge(&mut self, settings: &settings::Deployment) -> Arc<Mutex<Gauge>> {
        let fresh = || (settings.clone(), Arc::default());
        let (known, gauge) = self.gauges.entry(settings.name.clone()).or_insert_with(fresh);
        if (&known.base_url, &known.model) != (&settings.base_url, &settings.model) {
            *gauge = Arc::default();
        }
        if known != settings {
            *known = settings.clone();
            gauge.lock().breaker = Default::default();
        }
        gauge.clone()
    }

    fn resolve(&mut self, settings: settings::Deployment) -> Arc<Deployment> {
        if let Some(unchanged) = self.configured.iter().find(|old| old.settings == settings) {
            return unchanged.clone();
        }
        let reason = "set in config.toml".to_owned();
        Arc::new(if settings.api == Api::Engine {
            let spec = Spec {
                model: settings.model.clone(),
                context_tokens: settings.context_tokens,
                is_for_tab: settings
                    .roles
                    .iter()
                    .all(|it| matches!(it, Role::Tab | Role::NextEdit)),
            };
            Deployment::engine(settings, reason, self.engine(spec))
        } else {
            Deployment::server(settings, reason, &self.environment)
        })
    }

    fn discover(&mut self) -> Arc<Discovery> {
        let engine = self.engine(Spec::default());
        Arc::new(Discovery::new(&self.environment, engine))
    }

    /// Always the engine: Tab sends code at every keystroke, so it leaves the machine only if asked.
    fn default_tab(&mut self) -> (Arc<Deployment>, Arc<Engine>) {
        let engine = self.engine(Spec { is_for_tab: true, ..Spec::default() });
        let settings =
            settings::Deployment { roles: vec![Role::Tab], ..implied("tab-engine", Api::Engine) };
        let reason = "no deployment has the role \"tab\"".to_owned();
        (Arc::new(Deployment::engine(settings, reason, engine.clone())), engine)
    }

    /// Deployments that ask for the same engine share one process.
    fn engine(&mut self, spec: Spec) -> Arc<Engine> {
        self.engines.retain(|engine| engine.strong_count() > 0);
        self.engines().into_iter().find(|engine| engine.spec == spec).unwrap_or_else(|| {
            let engine = Arc::new(Engine::new(spec, self.environment.clone(), self.engine_idle));
            self.engines.push(Arc::downgrade(&engine));
            engine
        })
    }
}
