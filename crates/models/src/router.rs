//! Holds the deployments, and finds the pool for a role or a model.

mod roster;
mod sharing;

use std::sync::Arc;

use futures::future::join_all;
use ibeam_host::settings::{self, Api, Role};
use ibeam_protocol::agent::ModelChoice;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::roster::Roster;
use crate::deployment::Deployment;
use crate::embed::Context;
use crate::pool::Shared;
use crate::transport::Transport;
use crate::{
    EmbeddingPool, Environment, Limits, ModelError, Payer, Pool, PoolStanding, Report, Route,
    Standing, Standings, Wishes, Work,
};

#[derive(Clone)]
pub struct Router {
    environment: Arc<Environment>,
    limits: Limits,
    shared: Arc<Shared>,
    roster: Arc<Mutex<Roster>>,
    payer: Option<Arc<dyn Payer>>,
}

impl Router {
    /// Touches neither the network nor the disk.
    pub fn new(environment: Environment) -> anyhow::Result<Self> {
        Ok(Self::with_limits(environment, Limits::default()))
    }

    pub fn with_limits(environment: Environment, limits: Limits) -> Self {
        let shared = Arc::new(Shared::new(Transport::new(&environment, limits)));
        let environment = Arc::new(environment);
        let roster = Roster::new(environment.clone(), shared.clone(), limits.engine_idle);
        Self { environment, limits, shared, roster: Arc::new(roster.into()), payer: None }
    }

    /// Replaces the deployments. Whatever is unchanged keeps its connections and its engine, and
    /// routes that are in use carry on as they were.
    pub fn configure(&self, deployments: Vec<settings::Deployment>) {
        self.roster.lock().configure(deployments);
    }

    pub fn set_routing(&self, routing: settings::Routing) {
        self.roster.lock().set_routing(routing);
    }

    /// The role's pool, in the order written. Starts nothing.
    pub async fn describe(&self, role: Role) -> Vec<ModelChoice> {
        let serving = self.serving(role).await;
        serving.iter().filter(|it| self.allows(it)).map(|it| it.choice()).collect()
    }

    /// The names of the role's deployments that are kept in reserve.
    pub async fn standbys(&self, role: Role) -> Vec<String> {
        let deployments = self.serving(role).await;
        let pool = self.roster.lock().pool(&deployments, role, Work::Chat);
        let members = pool.iter().flat_map(|pool| &pool.members.list);
        members.filter(|it| it.is_standby).map(|it| it.deployment.settings.name.clone()).collect()
    }

    /// Starts the engine if that is the choice; the start goes on even if this call is dropped.
    pub async fn route(
        &self,
        role: Role,
        wishes: Wishes<'_>,
        report: &(dyn Fn(Report) + Send + Sync),
    ) -> Result<Route, ModelError> {
        let mut deployments = self.serving(role).await;
        if let Some(name) = wishes.model {
            let known = deployments.iter().map(|it| it.settings.name.clone()).collect();
            deployments.retain(|it| it.answers_to(name));
            if deployments.is_empty() {
                return Err(ModelError::NoSuchModel { name: name.into(), work: Work::Chat, known });
            }
        }
        let pool = self.roster.lock().pool(&deployments, role, Work::Chat);
        let pool = pool.ok_or_else(|| ModelError::NoDeployment { role: role.name().into() })?;
        Route::open(self.for_payer(pool)?, wishes, report).await
    }

    /// `name` is a role, or else a deployment's name or model.
    pub async fn pool_named(&self, name: &str, work: Work) -> Result<Pool, ModelError> {
        let version = match self.roster.lock().remembered(name, work) {
            Ok(pool) => return self.for_payer(pool),
            Err(version) => version,
        };
        let role = Role::ALL.into_iter().find(|role| role.name() == name);
        let mut deployments = match role {
            Some(role) => self.serving(role).await,
            None => self.named(name, work).await?,
        };
        deployments.retain(|deployment| can_do(&deployment.settings, work));
        let own_role = deployments.first().and_then(|first| first.settings.roles.first().copied());
        // A role that borrows the agent's deployments waits in the agent's queue.
        let role =
            role.filter(|role| deployments.iter().any(|it| it.settings.roles.contains(role)));
        let pool =
            self.roster.lock().pool(&deployments, role.or(own_role).unwrap_or(Role::Agent), work);
        let Some(pool) = pool else { return Err(self.no_such_model(name, work).await) };
        self.roster.lock().remember(name, &pool, version);
        self.for_payer(pool)
    }

    /// The names that [`Self::pool_named`] takes, less Tab's default until it has been used.
    pub async fn model_names(&self) -> Vec<String> {
        self.names(|_| true).await
    }

    /// Asks no provider anything.
    pub async fn standings(&self) -> Standings {
        let (all, now) = (self.deployments().await, Instant::now());
        let mut roster = self.roster.lock();
        let deployments = all.iter().map(|it| Standing::of(&roster.member(it, it), now)).collect();
        let pools = Role::ALL.into_iter().filter_map(|role| {
            let serving = all.iter().filter(|it| it.settings.roles.contains(&role));
            let pool = roster.pool(&serving.cloned().collect::<Vec<_>>(), role, Work::Chat)?;
            Some(PoolStanding::of(&pool.members, &self.shared.balancer, now))
        });
        Standings { deployments, pools: pools.collect() }
    }

    /// The deployments that embed with `model`, which may be none.
    pub fn embedding_pool(&self, model: &str) -> EmbeddingPool {
        let roster = &mut *self.roster.lock();
        let members =
            roster.embedders.iter().filter(|it| it.settings.model.as_deref() == Some(model));
        EmbeddingPool {
            model: model.to_owned(),
            members: members.cloned().collect(),
            context: Context {
                transport: self.transport().clone(),
                patience: self.limits.embedding,
                dimensions: roster.dimensions.entry(model.to_owned()).or_default().clone(),
            },
            query_patience: self.limits.query_embedding,
            pace: roster.paces.entry(model.to_owned()).or_default().clone(),
        }
    }

    /// Stops every engine for good, and waits until they have gone.
    pub async fn shutdown(&self) {
        let engines = self.roster.lock().engines();
        join_all(engines.iter().map(|engine| engine.shutdown())).await;
    }

    /// Those in the settings, and the one that was found if none of them serves the agent. Tab's
    /// default is among them once Tab has been used.
    pub(crate) async fn deployments(&self) -> Vec<Arc<Deployment>> {
        let (mut deployments, discovery, tab) = {
            let roster = self.roster.lock();
            (roster.configured.clone(), roster.discovery.clone(), roster.tab.clone())
        };
        if let Some(discovery) = discovery {
            deployments.push(discovery.find(self.environment(), self.transport()).await);
        }
        deployments.extend(tab.filter(|(_, engine)| engine.has_been_started()).map(|tab| tab.0));
        deployments
    }

    pub(crate) fn transport(&self) -> &Transport {
        &self.shared.transport
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.environment
    }

    async fn serving(&self, role: Role) -> Vec<Arc<Deployment>> {
        let mut own = self.roster.lock().configured.clone();
        own.retain(|deployment| deployment.settings.roles.contains(&role));
        if own.is_empty() && matches!(role, Role::Agent | Role::Apply | Role::Summary) {
            own = self.deployments().await;
            own.retain(|deployment| deployment.settings.roles.contains(&Role::Agent));
        }
        if own.is_empty() && role == Role::Tab {
            own.extend(self.roster.lock().tab.clone().map(|tab| tab.0));
        }
        own
    }

    /// Never empty. A model's name stands for all its deployments, even if one has it as its own.
    async fn named(&self, name: &str, work: Work) -> Result<Vec<Arc<Deployment>>, ModelError> {
        let mut deployments = self.deployments().await;
        deployments.retain(|it| it.answers_to(name) && can_do(&it.settings, work));
        match deployments.is_empty() {
            true => Err(self.no_such_model(name, work).await),
            false => Ok(deployments),
        }
    }

    async fn no_such_model(&self, name: &str, work: Work) -> ModelError {
        let known = self.names(|settings| can_do(settings, work)).await;
        ModelError::NoSuchModel { name: name.chars().take(100).collect(), work, known }
    }

    async fn names(&self, keep: impl Fn(&settings::Deployment) -> bool) -> Vec<String> {
        let (mut names, mut all) = (Vec::new(), self.deployments().await);
        all.retain(|it| self.allows(it));
        let is_listed = |deployment: &Arc<Deployment>| {
            keep(&deployment.settings) && all.iter().any(|it| it.settings == deployment.settings)
        };
        for role in Role::ALL.into_iter().filter(|&role| role != Role::EmbedEarlier) {
            if self.serving(role).await.iter().any(is_listed) {
                names.push(role.name().to_owned());
            }
        }
        for deployment in all.iter().filter(|it| keep(&it.settings)) {
            let ModelChoice { deployment, model, .. } = deployment.choice();
            for name in [model, deployment] {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }
}

fn can_do(settings: &settings::Deployment, work: Work) -> bool {
    let writes =
        settings.roles.iter().any(|role| !matches!(role, Role::Embed | Role::EmbedEarlier));
    match work {
        Work::Chat => writes,
        Work::Completion => writes && matches!(settings.api, Api::Openai | Api::Engine),
        Work::Embedding => settings.embeds(),
    }
}
