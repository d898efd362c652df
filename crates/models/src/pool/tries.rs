//! One request's attempts: retries, failover, and a second attempt beside one that is late.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::Either;
use futures::stream::FuturesUnordered;
use ibeam_host::settings::Api;
use ibeam_protocol::agent::ModelChoice;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Demand, Pool};
use crate::balance::{Claim, Member, Place, Priority};
use crate::deployment::Deployment;
use crate::failure::{Failure, Kind};
use crate::{Bar, ChatEvent, ModelError, Turn};

const MOST_AT_ONCE: usize = 3;
/// A longer wait for a place is explained to the user.
const QUIET_WAIT: Duration = Duration::from_secs(2);

pub struct Tries<'a> {
    pool: &'a Pool,
    claim: Claim,
    number: u64,
    patience: Option<Duration>,
    /// The last failure and its member, until the next attempt has been announced.
    setback: Option<(usize, ModelError)>,
    /// What Tab is told if it can't wait for a retry, since a refusal would hide the cause.
    fault: Option<ModelError>,
}

/// How an attempt went wrong.
enum Setback {
    Unready(ModelError),
    Failed(Arc<Turn>, Failure),
}

impl<'a> Tries<'a> {
    pub fn new(pool: &'a Pool, demand: &Demand) -> Self {
        pool.shared.budget.lock().earn();
        let (claim, number) = (pool.claim(demand), pool.shared.balancer.next_number());
        Self { pool, claim, number, patience: demand.patience, setback: None, fault: None }
    }

    /// See [`Pool::begin`].
    pub async fn next_answer<T, F: Future<Output = Result<T, Failure>>>(
        &mut self,
        news: &impl Fn(ChatEvent),
        attempt: &impl Fn(Arc<Turn>) -> F,
    ) -> Result<(T, Arc<Turn>), ModelError> {
        let (mut running, mut places) = (FuturesUnordered::new(), Vec::<Arc<Place>>::new());
        loop {
            let next = if places.is_empty() {
                Either::Right(self.wait_for_place(news).await?)
            } else {
                tokio::select! {
                    biased;
                    Some(ended) = running.next() => Either::Left(ended),
                    place = self.hedge(&places, news) => Either::Right(place),
                }
            };
            match next {
                Either::Left((index, Ok(answer))) => {
                    let earlier = places.iter().take_while(|it| it.index() != index);
                    earlier.for_each(|place| place.beaten());
                    return Ok(answer);
                }
                Either::Left((index, Err(setback))) => {
                    places.retain(|place| place.index() != index);
                    let recovered = match setback {
                        Setback::Failed(turn, failure) => self.recover(&turn, &failure, news),
                        Setback::Unready(error) => self.rule_out(index, error),
                    };
                    self.claim.marks[index].is_ruled_out |= recovered.is_err();
                    if places.is_empty() {
                        recovered?;
                    }
                }
                Either::Right(place) => {
                    let (index, place) = (place.index(), Arc::new(place));
                    self.claim.marks[index].attempts += 1;
                    places.push(place.clone());
                    let attempts = self.claim.marks[index].attempts;
                    let outcome = try_once(self.pool, place, attempts, news, attempt);
                    running.push(async move { (index, outcome.await) });
                }
            }
        }
    }

    /// Takes in a failed attempt, and returns its error if there is nothing more to try.
    pub fn recover(
        &mut self,
        turn: &Turn,
        failure: &Failure,
        news: &impl Fn(ChatEvent),
    ) -> Result<(), ModelError> {
        let (index, error) = (turn.place.index(), turn.fail(failure));
        news(turn.failure_event(failure));
        self.claim.warm.take_if(|&mut (warm, _)| warm == index && failure.retry_after().is_none());
        if failure.kind == Kind::Overflow {
            self.rule_out_no_larger(index);
            return self.rule_out(index, error);
        }
        if !error.allows_failover() && !failure.may_pass() {
            return Err(error);
        }
        let members = self.claim.members.list.iter().zip(&self.claim.marks);
        let mut others =
            members.enumerate().filter(|&(at, (_, mark))| at != index && !mark.is_ruled_out);
        let has_fresh =
            others.clone().any(|(_, (member, mark))| mark.attempts == 0 && member.is_up());
        let is_alone = others.next().is_none();
        // Going elsewhere adds nothing to this deployment's load, and nor does waiting as told.
        let is_affordable = || {
            has_fresh || failure.retry_after().is_some() || self.pool.shared.budget.lock().spend()
        };
        let Some(delay) =
            failure.delay(self.claim.marks[index].attempts).filter(|_| is_affordable())
        else {
            return if error.allows_failover() { self.rule_out(index, error) } else { Err(error) };
        };
        self.claim.marks[index].rests_until = Some(Instant::now() + delay);
        if is_alone {
            let (name, detail) = (&turn.settings().name, turn.target().detail(failure));
            let seconds = delay.as_secs_f32();
            news(ChatEvent::Notice(format!(
                "deployment \"{name}\" failed ({detail}); retrying in {seconds:.1} s"
            )));
        }
        let is_fault = self.claim.priority == Priority::Tab && failure.status != Some(429);
        self.fault = is_fault.then(|| error.clone());
        self.setback = (!is_alone).then_some((index, error));
        Ok(())
    }

    fn rule_out(&mut self, index: usize, error: ModelError) -> Result<(), ModelError> {
        self.claim.marks[index].is_ruled_out = true;
        let members = self.claim.members.list.iter().zip(&self.claim.marks);
        if members.into_iter().all(|(member, mark)| mark.is_ruled_out || member.is_unusable()) {
            if error.allows_failover() {
                self.pool.shared.balancer.count_unserved(self.claim.members.role, false);
            }
            return Err(error);
        }
        self.setback = Some((index, error));
        Ok(())
    }

    /// After an overflow, only a deployment that may have a larger window is worth a try.
    fn rule_out_no_larger(&mut self, index: usize) {
        let failed = &self.pool.members.list[index].deployment.settings;
        for (other, mark) in self.pool.deployments().zip(&mut self.claim.marks) {
            mark.is_ruled_out |= match (other.context_tokens, failed.context_tokens) {
                (Some(other), Some(failed)) => other <= failed,
                (None, None) => other.model == failed.model || other.api == Api::Engine,
                _ => other.api == Api::Engine,
            };
        }
    }

    /// A conversation waits for its user's rate limit to end. Other requests are refused.
    async fn admit(&self, news: &impl Fn(ChatEvent)) -> Result<(), ModelError> {
        let Some(payer) = &self.claim.payer else { return Ok(()) };
        loop {
            match payer.admit() {
                Err(ModelError::Barred { bar: Bar::Rate(wait), .. }) if self.patience.is_some() => {
                    let seconds = wait.as_secs();
                    news(ChatEvent::Notice(format!(
                        "waiting {seconds} s: you are at your rate limit"
                    )));
                    sleep(wait).await;
                }
                admitted => return admitted,
            }
        }
    }

    async fn wait_for_place(&mut self, news: &impl Fn(ChatEvent)) -> Result<Place, ModelError> {
        let is_first = self.claim.marks.iter().all(|mark| mark.attempts == 0);
        if is_first {
            self.admit(news).await?;
        }
        let mut wait =
            pin!(self.pool.shared.balancer.place(&self.claim, self.number, self.patience));
        let place = match timeout(QUIET_WAIT, &mut wait).await {
            Ok(place) => place,
            Err(_) => {
                if is_first || self.setback.is_some() {
                    let notice = "waiting in the queue: the model is full or at its rate limit";
                    news(ChatEvent::Notice(notice.to_owned()));
                }
                wait.await
            }
        };
        let place = place.map_err(|refusal| {
            self.fault.take().unwrap_or_else(|| self.pool.refuse(&self.claim, &refusal))
        })?;
        if let Some((index, error)) = self.setback.take() {
            news(ChatEvent::Notice(if index == place.index() {
                format!("retrying, because {}", error.cause())
            } else {
                failover_notice(&error, &place.member().deployment)
            }));
        }
        Ok(place)
    }

    /// Completes once the attempts that are running are late, and another deployment has room.
    async fn hedge(&self, running: &[Arc<Place>], news: &impl Fn(ChatEvent)) -> Place {
        // The engine runs on the user's own processor, where slow is not stalled.
        let is_engine = |member: &Member| member.deployment.settings.api == Api::Engine;
        let latest = running.last().filter(|place| !is_engine(place.member()));
        let most = MOST_AT_ONCE.min(self.claim.marks.len());
        let Some(latest) = latest.filter(|_| running.len() < most && !self.claim.is_ahead) else {
            return std::future::pending().await;
        };
        sleep_until(latest.hedge_at()).await;
        let mut claim = Claim { is_hedge: true, ..self.claim.clone() };
        running.iter().for_each(|place| claim.marks[place.index()].is_ruled_out = true);
        // Lateness alone is no reason to settle for a lesser model, or to send code off the machine.
        let is_remote = |member: &Member| !member.deployment.choice().remote_host.is_empty();
        let stays_here = !is_remote(latest.member());
        for (member, mark) in self.claim.members.list.iter().zip(&mut claim.marks) {
            mark.is_ruled_out |=
                member.is_standby && (is_engine(member) || (stays_here && is_remote(member)));
        }
        let shared = &self.pool.shared;
        loop {
            let mut members = claim.members.list.iter().zip(&claim.marks);
            if members.any(|(member, mark)| !mark.is_ruled_out && member.is_up())
                && (!latest.member().is_up() || shared.budget.lock().spend())
                && let Ok(place) =
                    shared.balancer.place(&claim, self.number, Some(Duration::from_mins(1))).await
            {
                news(ChatEvent::Notice(hedge_notice(&latest.member().deployment, &place)));
                return place;
            }
            sleep(Duration::from_secs(1)).await;
        }
    }
}

async fn try_once<T, F: Future<Output = Result<T, Failure>>>(
    pool: &Pool,
    place: Arc<Place>,
    attempts: u32,
    news: &impl Fn(ChatEvent),
    attempt: &impl Fn(Arc<Turn>) -> F,
) -> Result<(T, Arc<Turn>), Setback> {
    let turn =
        Arc::new(Turn::prepare(pool, place, attempts, news).await.map_err(Setback::Unready)?);
    news(ChatEvent::Sent(turn.choice()));
    // In a larger pool, this silence brings in another deployment instead.
    let outcome = match turn.place.stall_setting().filter(|_| pool.members.list.len() == 1) {
        Some(limit) => {
            let outcome = timeout(limit, Box::pin(attempt(turn.clone()))).await;
            outcome.unwrap_or_else(|_| Err(Failure::stalled(limit)))
        }
        None => attempt(turn.clone()).await,
    };
    match outcome {
        Ok(answer) => {
            turn.place.answered();
            Ok((answer, turn))
        }
        Err(failure) => Err(Setback::Failed(turn, failure)),
    }
}

pub fn failover_notice(error: &ModelError, next: &Deployment) -> String {
    format!("switching to {}, because {}", whereabouts(next), error.cause())
}

fn hedge_notice(late: &Deployment, next: &Place) -> String {
    let name = &late.settings.name;
    format!("also asking {}, because \"{name}\" is late", whereabouts(&next.member().deployment))
}

fn whereabouts(deployment: &Deployment) -> String {
    let ModelChoice { deployment, remote_host, .. } = deployment.choice();
    if remote_host.is_empty() {
        format!("deployment \"{deployment}\" on the server's machine")
    } else {
        format!("deployment \"{deployment}\" at {remote_host}")
    }
}
