//! Keeps the way to the model open, and says how that is going.
//!
//! A failed call proves little: a private server exits when idle, and a model may refuse one prompt.
//! So the link looks for itself before it says that Tab is down. It makes no calls while all is
//! well and nobody types, which lets an idle server exit.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use ibeam_host::home::Home;
use ibeam_protocol::agent::Progress;
use ibeam_protocol::tab::prepare_message::Kind;
use ibeam_protocol::tab::{Abilities, CompleteRequest, PrepareRequest};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use super::Health;
use crate::{Connection, ServerAddress};

pub(super) const CONNECTING: &str = "Connecting";
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// How long a server may take to begin answering.
const GREETING_LIMIT: Duration = Duration::from_secs(10);
/// How long a model may go without writing. Reading a prompt on a processor can take this long.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// The server's settings may have named another model since.
const ABILITIES_LAST: Duration = Duration::from_secs(20);

/// The server allows so short a prefix only to a model that runs on a processor.
const SLOW_PREFIX_BYTES: u32 = 3000;

pub(super) struct Model {
    pub connection: Connection,
    pub abilities: Abilities,
    prepared: Instant,
}

impl Model {
    /// The server advises against calls that nobody waits for when they cost money.
    pub fn is_paid_for(&self) -> bool {
        !self.abilities.warms
    }

    /// Whether reading a whole prompt takes longer than anyone would wait for a suggestion.
    pub fn reads_slowly(&self) -> bool {
        self.abilities.warms && self.abilities.prefix_bytes <= SLOW_PREFIX_BYTES
    }
}

pub(super) struct Link {
    home: Home,
    pub server: ServerAddress,
    health: watch::Sender<Health>,
    /// Sent again at the end of every check.
    model: watch::Sender<Option<Arc<Model>>>,
    check: Notify,
    /// The server answered with a failure, so reaching it again shows nothing.
    doubts_model: AtomicBool,
}

impl Link {
    pub fn new(home: Home, server: ServerAddress) -> Self {
        Self {
            home,
            server,
            health: watch::Sender::new(starting(CONNECTING.to_owned(), 0, 0)),
            model: watch::Sender::default(),
            check: Notify::new(),
            doubts_model: AtomicBool::new(false),
        }
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// `None` unless Tab is ready. Being wanted brings the next attempt forward.
    pub fn model(&self) -> Option<Arc<Model>> {
        let model = self.model.borrow().clone();
        if model.as_ref().is_none_or(|model| model.prepared.elapsed() > ABILITIES_LAST) {
            self.check.notify_waiters();
        }
        model
    }

    /// `None` unless Tab is ready.
    pub fn connection(&self) -> Option<Connection> {
        self.model.borrow().as_ref().map(|model| model.connection.clone())
    }

    pub async fn ready(&self) -> Option<Arc<Model>> {
        self.model.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    /// What has taken the place of a model whose call failed, once that has been looked into.
    pub async fn successor(&self, failed: &Arc<Model>) -> Option<Arc<Model>> {
        let is_new = |now: &Option<_>| now.as_ref().is_none_or(|now| !Arc::ptr_eq(now, failed));
        self.model.subscribe().wait_for(is_new).await.ok()?.clone()
    }

    pub fn report(&self, failure: &Status) {
        if is_refusal(failure) {
            return;
        }
        self.doubts_model.fetch_or(!is_lost_connection(failure), Ordering::Relaxed);
        self.check.notify_one();
    }

    pub async fn maintain(self: Arc<Self>) {
        let (mut connection, mut retry) = (None, FIRST_RETRY);
        loop {
            match self.reach(&mut connection).await {
                Ok(model) => {
                    let choice = model.abilities.model.clone().unwrap_or_default();
                    let shared = self.server.shared_host().unwrap_or_default();
                    let remote_host =
                        if choice.remote_host.is_empty() { shared } else { &choice.remote_host };
                    let remote_host = remote_host.to_owned();
                    self.model.send_replace(Some(Arc::new(model)));
                    self.announce(Health::Ready { model: choice.model, remote_host });
                    retry = FIRST_RETRY;
                    self.check.notified().await;
                }
                Err(error) => {
                    self.announce(Health::Down { cause: format!("{error:#}") });
                    self.model.send_replace(None);
                    let soonest = retry / 8;
                    sleep(soonest).await;
                    let _ = timeout(retry - soonest, self.check.notified()).await;
                    retry = LAST_RETRY.min(retry * 2);
                }
            }
        }
    }

    async fn reach(&self, known: &mut Option<Connection>) -> anyhow::Result<Model> {
        let connection = match known {
            Some(connection) => {
                connection.revive(&self.home).await?;
                connection.clone()
            }
            None => known.insert(Connection::start(&self.home, self.server.clone()).await?).clone(),
        };
        let abilities = self.prepare(&connection).await?;
        if self.doubts_model.load(Ordering::Relaxed) {
            let tried = timeout(SILENCE_LIMIT, try_model(&connection)).await;
            tried.context("the model does not answer")?.map_err(|it| connection.explain(&it))?;
            self.doubts_model.store(false, Ordering::Relaxed);
        }
        Ok(Model { connection, abilities, prepared: Instant::now() })
    }

    async fn prepare(&self, connection: &Connection) -> anyhow::Result<Abilities> {
        let explain = |status| connection.explain(&status);
        let answer = timeout(GREETING_LIMIT, connection.tab().prepare(PrepareRequest {})).await;
        let answer = answer.context("ibeam's server does not answer")?;
        let mut messages = answer.map_err(explain)?.into_inner();
        while let Some(message) = messages.message().await.map_err(explain)? {
            let is_first_start = matches!(*self.health.borrow(), Health::Starting { .. });
            match message.kind {
                Some(Kind::Abilities(abilities)) => return Ok(abilities),
                Some(Kind::Notice(label)) if is_first_start => self.announce(starting(label, 0, 0)),
                Some(Kind::Progress(Progress { label, done, total })) if is_first_start => {
                    self.announce(starting(label, done, total));
                }
                _ => {}
            }
        }
        bail!("the server stopped before its model was ready")
    }

    /// One outage is one piece of news, whatever else goes wrong during it.
    fn announce(&self, news: Health) {
        self.health.send_if_modified(|health| {
            let is_known = *health == news
                || matches!((&*health, &news), (Health::Down { .. }, Health::Down { .. }));
            *health = news;
            !is_known
        });
    }
}

/// Whether the server never got the call, or went away during it.
pub(super) fn is_lost_connection(failure: &Status) -> bool {
    failure.source().is_some()
}

/// The server is well, but too busy for this call or without a model for it.
fn is_refusal(failure: &Status) -> bool {
    !is_lost_connection(failure)
        && matches!(failure.code(), Code::ResourceExhausted | Code::FailedPrecondition)
}

fn starting(label: String, done: u64, total: u64) -> Health {
    Health::Starting { label, done, total }
}

/// The smallest real request, which holds nothing of the user's.
async fn try_model(connection: &Connection) -> Result<(), Status> {
    let (path, prefix) = ("check.py".to_owned(), "import".to_owned());
    let request = CompleteRequest { path, prefix, max_tokens: 1, ..CompleteRequest::default() };
    let mut pieces = connection.tab().complete(request).await?.into_inner();
    while pieces.message().await?.is_some() {}
    Ok(())
}
