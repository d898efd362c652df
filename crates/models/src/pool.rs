//! The deployments that can take a request, and how one of them comes to answer it.

mod budget;
mod prefixes;
mod tries;

use std::sync::Arc;
use std::time::Duration;

use ibeam_host::settings::{self, Preference};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::budget::Budget;
use self::prefixes::Prefixes;
pub(crate) use self::tries::{Tries, failover_notice};
use crate::balance::{Balancer, Claim, Mark, Members, Place, Priority, Refusal};
use crate::failure::Failure;
use crate::target::Endpoint;
use crate::transport::{Transport, is_this_machine};
use crate::{ChatEvent, ModelError, Payer, Report, Route, Turn, Wishes};

#[derive(Clone)]
pub struct Pool {
    pub(crate) members: Arc<Members>,
    pub(crate) work: Work,
    /// For requests that state none.
    pub(crate) preference: Preference,
    pub(crate) shared: Arc<Shared>,
    pub(crate) payer: Option<Arc<dyn Payer>>,
}

/// What all of a router's pools have in common.
pub(crate) struct Shared {
    pub transport: Transport,
    pub balancer: Arc<Balancer>,
    budget: Mutex<Budget>,
    prefixes: Mutex<Prefixes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Chat,
    Completion,
    Embedding,
}

/// What the router needs to know of a request.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    pub priority: Priority,
    pub preference: Option<Preference>,
    pub input_tokens: usize,
    /// At most.
    pub output_tokens: Option<u32>,
    /// Whether an attempt returns only when its reply is complete.
    pub whole: bool,
    /// The deployment that was sent the start of this input, and how many tokens of it.
    pub warm: Option<(String, usize)>,
    /// For callers that keep no state: a hash of the input's start, by which the router finds `warm`.
    pub prefix: Option<u64>,
    /// How long it may queue. Absent: as suits its priority, and not at all if that won't do.
    pub patience: Option<Duration>,
    /// Nobody waits for it yet, so it never queues, and takes no place that another may soon need.
    pub is_ahead: bool,
}

impl Work {
    pub(crate) fn endpoint(self) -> Endpoint {
        match self {
            Self::Chat => Endpoint::Chat,
            Self::Completion => Endpoint::Completions,
            Self::Embedding => Endpoint::Embeddings,
        }
    }
}

impl Shared {
    pub fn new(transport: Transport) -> Self {
        let (balancer, budget, prefixes) = Default::default();
        Self { transport, balancer, budget, prefixes }
    }
}

impl Pool {
    /// Queues, chooses, retries, hedges and fails over until an attempt returns `Ok`, which counts
    /// as its first token. `news` gets `Sent`, `Failed` and `Notice`. Dropping the call cancels
    /// every attempt.
    pub async fn begin<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        demand: &Demand,
        news: impl Fn(ChatEvent),
        attempt: impl Fn(Arc<Turn>) -> F,
    ) -> Result<(T, Arc<Turn>), ModelError> {
        let (answer, turn) = Tries::new(self, demand).next_answer(&news, &attempt).await?;
        if let Some(prefix) = demand.prefix.filter(|_| self.members.list.len() > 1) {
            self.shared.prefixes.lock().note(prefix, &turn.settings().name, demand.input_tokens);
        }
        Ok((answer, turn))
    }

    pub fn deployments(&self) -> impl Iterator<Item = &settings::Deployment> {
        self.members.list.iter().map(|member| &member.deployment.settings)
    }

    /// Those of its deployments that are not on this machine.
    pub fn remote_hosts(&self) -> impl Iterator<Item = String> {
        let hosts = self.members.list.iter().map(|it| it.deployment.choice().remote_host);
        hosts.filter(|host| !host.is_empty())
    }

    /// Starts the engine if that is the choice; the start goes on even if this call is dropped.
    pub async fn route(
        self,
        wishes: Wishes<'_>,
        report: &(dyn Fn(Report) + Send + Sync),
    ) -> Result<Route, ModelError> {
        Route::open(self, wishes, report).await
    }

    /// `None` if no deployment is left.
    pub fn only(&self, keep: impl Fn(&settings::Deployment) -> bool) -> Option<Self> {
        let kept = self.members.list.iter().filter(|member| keep(&member.deployment.settings));
        let list: Vec<_> = kept.cloned().collect();
        list.first()?;
        Some(Self { members: Arc::new(Members::new(list, self.members.role)), ..self.clone() })
    }

    /// Only the queue and the limits, for a caller that has its own way of trying again.
    pub(crate) async fn place(&self, demand: &Demand) -> Result<Place, ModelError> {
        let (balancer, claim) = (&self.shared.balancer, self.claim(demand));
        let place = balancer.place(&claim, balancer.next_number(), demand.patience).await;
        place.map_err(|refusal| self.refuse(&claim, &refusal))
    }

    pub(crate) fn claim(&self, demand: &Demand) -> Claim {
        let by_prefix = || self.shared.prefixes.lock().find(demand.prefix?);
        let warm = demand.warm.clone().or_else(by_prefix).and_then(|(name, tokens)| {
            Some((self.deployments().position(|it| it.name == name)?, tokens as f64))
        });
        let is_too_small = |settings: &settings::Deployment| {
            let window = settings.context_tokens.filter(|_| self.work != Work::Embedding);
            window.is_some_and(|window| demand.input_tokens > window.get() as usize)
        };
        // If it fits nowhere, it is for a deployment to say so.
        let fits = !self.deployments().all(is_too_small);
        let mark =
            |settings| Mark { is_ruled_out: fits && is_too_small(settings), ..Mark::default() };
        Claim {
            members: self.members.clone(),
            marks: self.deployments().map(mark).collect(),
            priority: demand.priority,
            preference: demand.preference.unwrap_or(self.preference),
            input: demand.input_tokens as f64,
            most_output: match self.work {
                Work::Embedding => 0.0,
                _ => demand.output_tokens.map_or(f64::INFINITY, f64::from),
            },
            whole: demand.whole,
            warm,
            is_hedge: false,
            is_ahead: demand.is_ahead,
            arrived: Instant::now(),
            payer: self.payer.clone(),
        }
    }

    fn refuse(&self, claim: &Claim, refusal: &Refusal) -> ModelError {
        // Nobody was turned away, so it is no reason to scale up.
        if !claim.is_ahead {
            self.shared.balancer.count_unserved(self.members.role, true);
        }
        ModelError::Busy {
            deployments: self.deployments().map(|settings| settings.name.clone()).collect(),
            is_rate_limit: refusal.is_rate_limit,
            retry_after: Duration::from_secs(refusal.retry_after.as_secs() + 1),
        }
    }
}

/// Whether a deployment's model runs on this machine.
pub fn is_local(deployment: &settings::Deployment) -> bool {
    let host = deployment.base_url.as_ref().and_then(url::Url::host_str);
    deployment.api == settings::Api::Engine || host.is_some_and(is_this_machine)
}
