//! One conversation's way to a model. It stays with the deployment that has its cache, while it can.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_stream::stream;
use futures::stream::BoxStream;
use ibeam_host::engine::EngineInfo;
use ibeam_host::settings::{Api, Deployment, Preference, Profile};
use ibeam_protocol::agent::ModelChoice;
use ibeam_protocol::chat::Usage;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::balance::{Priority, Reason};
use crate::failure::Failure;
use crate::pool::{Tries, failover_notice};
use crate::reply::Reply;
use crate::{ChatEvent, ChatRequest, Demand, ModelError, Pool, Report, Totals, Turn};

/// A task that is half done is better kept waiting than refused.
const PATIENCE: Duration = Duration::from_mins(10);

/// What a user may ask of the router.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wishes<'a> {
    /// A deployment's name or its model. No other is then used.
    pub model: Option<&'a str>,
    /// Absent: as the settings say.
    pub preference: Option<Preference>,
    pub priority: Priority,
    /// The deployment that answered this conversation last.
    pub warm: Option<&'a str>,
    /// In place of each request's own.
    pub temperature: Option<f32>,
}

#[derive(Clone)]
pub struct Route {
    pool: Pool,
    /// What all of its requests have in common.
    demand: Demand,
    profile: Profile,
    window: Option<u32>,
    temperature: Option<f32>,
    engine: Option<EngineInfo>,
    /// The deployment that answered last, and how many tokens it then had, unless it broke off.
    latest: Arc<Mutex<(ModelChoice, Option<usize>)>>,
}

impl Route {
    /// Settles on the best deployment that can be made ready.
    pub(crate) async fn open(
        pool: Pool,
        wishes: Wishes<'_>,
        report: &(dyn Fn(Report) + Send + Sync),
    ) -> Result<Self, ModelError> {
        let Wishes { priority, preference, warm, temperature, .. } = wishes;
        let patience = (priority != Priority::Tab).then_some(PATIENCE);
        let demand = Demand { priority, preference, patience, ..Demand::default() };
        // Its size is not known yet, so prices are compared on a prompt of a usual one.
        let (input_tokens, warm) = (2000, warm.map(|name| (name.to_owned(), 1000)));
        let claim = pool.claim(&Demand { input_tokens, warm, ..demand.clone() });
        let sights = claim.look(Instant::now());
        let mut order = claim.ranking(&sights);
        // Those that can't work fail at once, and the user should hear of them.
        order.sort_by_key(|&index| !pool.members.list[index].is_unusable());

        let mut last_error = None;
        for index in order {
            let deployment = &pool.members.list[index].deployment;
            if let Some(error) = &last_error {
                report(Report::Notice(failover_notice(error, deployment)));
            }
            match deployment.prepare(report).await {
                Ok(ready) => {
                    pool.shared.transport.warm(ready.target.uri());
                    let mut choice = deployment.choice();
                    let reason = Reason::new(&claim, sights, index).words(&pool.members);
                    choice.reason = reason.unwrap_or(choice.reason);
                    let latest = Arc::new(Mutex::new((choice, Some(0))));
                    // Larger models refuse the small profile's prefills.
                    let is_small = |it: &Deployment| {
                        it.profile == Some(Profile::Small) || it.api == Api::Engine
                    };
                    let alike = pool.only(is_small).filter(|_| ready.profile == Profile::Small);
                    let pool = alike.unwrap_or(pool);
                    return Ok(Self {
                        profile: ready.profile,
                        window: ready.window,
                        temperature,
                        engine: ready.engine().cloned(),
                        pool,
                        demand,
                        latest,
                    });
                }
                Err(error) => last_error = Some(error),
            }
        }
        Err(last_error
            .unwrap_or(ModelError::NoDeployment { role: pool.members.role.name().into() }))
    }

    /// The deployment that answered last, or before that the one that is likely to, and why.
    pub fn choice(&self) -> ModelChoice {
        self.latest.lock().0.clone()
    }

    /// That of the first choice, since a conversation's prompts cannot change shape midway.
    pub fn profile(&self) -> Profile {
        self.profile
    }

    /// That of the deployment which answered last, in tokens, if it is known.
    pub fn window(&self) -> Option<u32> {
        self.latest_settings().and_then(|it| it.context_tokens).map(|it| it.get()).or(self.window)
    }

    /// What the first choice said of itself, if it is the engine.
    pub fn engine(&self) -> Option<&EngineInfo> {
        self.engine.as_ref()
    }

    /// In dollars, at the price of the deployment which answered last.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let mut totals = Totals::default();
        totals.add(usage, self.latest_settings().map(|it| it.price).unwrap_or_default());
        totals.dollars
    }

    /// Those of [`Self::choice`].
    pub fn latest_settings(&self) -> Option<&Deployment> {
        let name = self.choice().deployment;
        self.pool.deployments().find(|it| it.name == name)
    }

    /// Ends with `Finished` or an error. Nothing is sent until the stream is polled, and dropping
    /// it cancels the request upstream.
    pub fn chat(&self, request: ChatRequest) -> BoxStream<'static, Result<ChatEvent, ModelError>> {
        let temperature = self.temperature.or(request.temperature);
        let (this, request) = (self.clone(), Arc::new(ChatRequest { temperature, ..request }));
        Box::pin(stream! {
            let demand = this.demand_of(&request);
            let mut tries = Tries::new(&this.pool, &demand);
            let (sender, mut heard) = mpsc::unbounded_channel();
            let news = move |event| drop(sender.send(event));
            let attempt = |turn| first_events(turn, request.clone());
            loop {
                let answer = {
                    let mut answer = pin!(tries.next_answer(&news, &attempt));
                    loop {
                        tokio::select! {
                            biased;
                            Some(event) = heard.recv() => yield Ok(event),
                            answer = &mut answer => break answer,
                        }
                    }
                };
                while let Ok(event) = heard.try_recv() {
                    yield Ok(event);
                }
                let ((mut reply, mut events), turn) = match answer {
                    Ok(answer) => answer,
                    Err(error) => {
                        yield Err(error);
                        return;
                    }
                };
                *this.latest.lock() = (turn.choice(), Some(demand.input_tokens));

                let failure = loop {
                    if let Some(ChatEvent::Finished { usage, .. }) = events.last() {
                        turn.finish(usage);
                        reply.release();
                        drop(turn);
                        for event in events {
                            yield Ok(event);
                        }
                        return;
                    }
                    for event in events {
                        yield Ok(event);
                    }
                    match turn.watch_unless(reply.is_thinking(), reply.read()).await {
                        Ok(more) => events = more,
                        Err(failure) => break failure,
                    }
                };

                let recovered = if request.restartable {
                    tries.recover(&turn, &failure, &news)
                } else {
                    news(turn.failure_event(&failure));
                    Err(turn.fail(&failure))
                };
                drop((reply, turn));
                this.latest.lock().1 = None;
                while let Ok(event) = heard.try_recv() {
                    yield Ok(event);
                }
                let is_over = recovered.is_err();
                yield recovered.map(|()| ChatEvent::Restarted);
                if is_over {
                    return;
                }
            }
        })
    }

    fn demand_of(&self, request: &ChatRequest) -> Demand {
        let (choice, tokens) = &*self.latest.lock();
        Demand {
            input_tokens: request.estimated_tokens(),
            output_tokens: request.max_tokens,
            warm: tokens.map(|tokens| (choice.deployment.clone(), tokens)),
            ..self.demand.clone()
        }
    }
}

/// One attempt, as far as its first token.
async fn first_events(
    turn: Arc<Turn>,
    request: Arc<ChatRequest>,
) -> Result<(Reply, Vec<ChatEvent>), Failure> {
    turn.deployment().check_fit(turn.transport(), request.estimated_tokens()).await?;
    let mut reply = Reply::open(turn.target(), turn.transport(), &request).await?;
    turn.note_limits(&reply.headers);
    loop {
        let events = reply.read().await?;
        if !events.is_empty() {
            return Ok((reply, events));
        }
    }
}
