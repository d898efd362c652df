//! A key's runs, as sealed objects behind the server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use ibeam_client::{Connection, Transport, is_transport_failure, root_key};
use ibeam_host::home::Home;
use ibeam_protocol::background::background_client::BackgroundClient;
use ibeam_protocol::background::{
    self as wire, CreateRequest, ListRequest, ListRunsRequest, LocateRequest, LocateResponse,
    ReadRequest, RemoveRequest,
};
use ibeam_protocol::keys::random;
use ibeam_protocol::seal::Sealer;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::{Response, Status};

use crate::names;

const VERSION: u16 = 1;
const ID_DIGITS: usize = 12;
const CALL_LIMIT: Duration = Duration::from_secs(90);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The server, its store or Temporal is down, as opposed to refusing.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Unreachable(anyhow::Error);

#[derive(Clone)]
pub struct Store {
    home: Home,
    connection: Connection,
    sealer: Arc<Sealer>,
    key_id: String,
    patience: Duration,
}

#[derive(Clone)]
pub struct Run {
    pub(crate) store: Store,
    id: String,
}

pub fn random_name() -> anyhow::Result<String> {
    Ok(format!("{:0ID_DIGITS$x}", u64::from_le_bytes(random()?) >> (64 - 4 * ID_DIGITS)))
}

impl Store {
    /// Each call is repeated through an outage, for as long as `patience`.
    pub fn new(home: &Home, connection: Connection, patience: Duration) -> anyhow::Result<Self> {
        let key = root_key(home)?;
        let (sealer, key_id) = (Arc::new(key.run_sealer()), key.id().to_string());
        Ok(Self { home: home.clone(), connection, sealer, key_id, patience })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    /// Looks nothing up.
    pub fn run(&self, id: &str) -> Run {
        Run { store: self.clone(), id: id.to_owned() }
    }

    pub async fn runs(&self) -> anyhow::Result<Vec<Run>> {
        let request = ListRunsRequest { key_id: self.key_id.clone() };
        let listed =
            self.call(request, |mut it, request| async move { it.list_runs(request).await });
        Ok(listed.await?.ids.iter().map(|id| self.run(id)).collect())
    }

    /// The run that a user names, by its id or the start of that.
    pub async fn find(&self, given: &str) -> anyhow::Result<Run> {
        let mut runs = self.runs().await?;
        runs.retain(|run| !given.is_empty() && run.id.starts_with(given));
        ensure!(runs.len() < 2, "several runs' ids begin with {given:?}; give more of it");
        runs.pop().with_context(|| no_such_run(given))
    }

    /// Also starts the server's own Temporal, and keeps it from going idle.
    pub async fn locate(&self) -> anyhow::Result<LocateResponse> {
        let request = LocateRequest { key_id: self.key_id.clone() };
        self.call(request, |mut it, request| async move { it.locate(request).await }).await
    }

    /// Every call of the service can be repeated safely.
    pub(crate) async fn call<Request: Clone, Answer, Call>(
        &self,
        request: Request,
        call: impl Fn(BackgroundClient<Transport>, Request) -> Call,
    ) -> anyhow::Result<Answer>
    where
        Call: Future<Output = Result<Response<Answer>, Status>>,
    {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let answer = call(self.connection.background(), request.clone());
            let status = match tokio::time::timeout(CALL_LIMIT, answer).await {
                Ok(Ok(answer)) => return Ok(answer.into_inner()),
                Ok(Err(status)) => status,
                Err(_) => Status::unavailable("the server did not answer in time; try again"),
            };
            if !is_transport_failure(&status) {
                return Err(self.connection.explain(&status));
            }
            if began.elapsed() > self.patience {
                // With no source, the server itself has said what it can't reach.
                bail!(Unreachable(match std::error::Error::source(&status) {
                    Some(_) => self.connection.explain(&status),
                    None => anyhow::anyhow!("{}", status.message()),
                }));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            // If it can't be started, the next try says so.
            let _ = self.connection.revive(&self.home).await;
        }
    }
}

pub(crate) fn no_such_run(id: &str) -> String {
    format!("there is no run {id:?} for this key and server; `ibeam bg list --all` shows them")
}

impl Run {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn wire(&self) -> Option<wire::Run> {
        Some(wire::Run { key_id: self.store.key_id.clone(), id: self.id.clone() })
    }

    /// Returns whether it was this call that made the object, and not another before it.
    pub async fn create(&self, name: &str, value: &impl Serialize) -> anyhow::Result<bool> {
        let packed = zstd::encode_all(serde_json::to_vec(value)?.as_slice(), 1)?;
        self.create_bytes(name, &packed).await
    }

    pub async fn read<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<Option<T>> {
        let Some(packed) = self.read_bytes(name).await? else { return Ok(None) };
        serde_json::from_slice(&zstd::decode_all(packed.as_slice())?).map(Some).with_context(|| {
            format!("{name} of run {} is from a newer ibeam; upgrade this one", self.id)
        })
    }

    /// For an object that must be there.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<T> {
        self.read(name).await?.with_context(|| self.lacks(name))
    }

    pub(crate) fn lacks(&self, name: &str) -> String {
        format!("the server's store has lost {name} of run {}; start the task again", self.id)
    }

    pub(crate) async fn create_bytes(&self, name: &str, bytes: &[u8]) -> anyhow::Result<bool> {
        let sealed = self.store.sealer.seal(&self.bound(name), VERSION, bytes)?;
        let request = CreateRequest { run: self.wire(), name: name.to_owned(), sealed };
        let answer =
            self.store.call(request, |mut it, request| async move { it.create(request).await });
        Ok(!answer.await?.is_taken)
    }

    pub(crate) async fn read_bytes(&self, name: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let request = ReadRequest { run: self.wire(), name: name.to_owned() };
        let answer =
            self.store.call(request, |mut it, request| async move { it.read(request).await });
        let Some(sealed) = answer.await?.sealed else { return Ok(None) };
        let opened = self.store.sealer.open(&self.bound(name), VERSION, &sealed);
        opened.map(Some).with_context(|| format!("cannot open {name} of run {}", self.id))
    }

    /// So that one run's approval can't be passed off as another's.
    fn bound(&self, name: &str) -> String {
        format!("{}/{name}", self.id)
    }

    pub async fn list(&self, folder: &str) -> anyhow::Result<Vec<String>> {
        self.list_after(folder, "").await
    }

    pub(crate) async fn list_after(
        &self,
        folder: &str,
        after: &str,
    ) -> anyhow::Result<Vec<String>> {
        let request =
            ListRequest { run: self.wire(), folder: folder.to_owned(), after: after.to_owned() };
        let answer =
            self.store.call(request, |mut it, request| async move { it.list(request).await });
        Ok(answer.await?.names)
    }

    pub(crate) async fn remove_folder(&self, folder: &str) -> anyhow::Result<()> {
        let request = RemoveRequest { run: self.wire(), folder: folder.to_owned() };
        let answer =
            self.store.call(request, |mut it, request| async move { it.remove(request).await });
        answer.await.map(drop)
    }

    /// Whether it has its outcome, or has been removed.
    pub async fn has_ended(&self) -> anyhow::Result<bool> {
        let top = self.list("").await?;
        let has = |name: &str| top.iter().any(|it| it == name);
        Ok(has(names::OUTCOME) || !has(names::BRIEF))
    }
}
