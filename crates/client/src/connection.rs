//! The way to the server: a shared one if one is named, else this home's own.

mod shared;

use std::path::PathBuf;

use anyhow::Context;
use ibeam_host::daemon::{Daemon, fingerprint, running};
use ibeam_host::home::Home;
use ibeam_host::socket::Path;
use ibeam_protocol::MAX_MESSAGE_BYTES;
use ibeam_protocol::agent::agent_client::AgentClient;
use ibeam_protocol::background::background_client::BackgroundClient;
use ibeam_protocol::index::index_client::IndexClient;
use ibeam_protocol::system::system_client::SystemClient;
use ibeam_protocol::system::{
    EmbedderRequest, EmbedderResponse, ModelsRequest, ModelsResponse, ProbeRequest, ProbeResponse,
    StatusRequest, StatusResponse,
};
use ibeam_protocol::tab::tab_client::TabClient;
use tonic::codec::CompressionEncoding::Zstd;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::login::{Login, SERVER_VARIABLE, SHARED, is_loopback};
use crate::rpc::{self, Remote};

/// The hidden subcommand that runs the private server.
pub const PRIVATE_SERVER_COMMAND: &str = "private-server";

const SERVER_NAME: &str = "server";

pub(crate) fn servers_folder(home: &Home) -> PathBuf {
    home.server().join("run")
}

pub fn private_server(home: &Home, fingerprint: String) -> Daemon {
    Daemon { folder: servers_folder(home), name: SERVER_NAME.to_owned(), fingerprint }
}

#[derive(Clone)]
pub enum ServerAddress {
    Private(Daemon),
    Shared(Login),
}

impl ServerAddress {
    /// `variables` are those that a private server depends on.
    pub fn from_env(home: &Home, variables: &[&str]) -> anyhow::Result<Self> {
        if let Some(login) = Login::find(home)? {
            return Ok(Self::Shared(login));
        }
        let fingerprint = match home.settings() {
            Ok(settings) => {
                let keys = settings.deployments().flat_map(|it| it.variables());
                let keys = keys.chain(settings.background.api_key_env.as_deref());
                let fixed_at_start = format!("{:?}{:?}", settings.storage, settings.index);
                fingerprint(variables.iter().copied().chain(keys), &[&fixed_at_start])?
            }
            // A running server still has the last good settings, and reports the mistake itself.
            Err(mistake) => {
                let mut processes = running(&servers_folder(home)).into_iter();
                processes.rfind(|it| it.name == SERVER_NAME).ok_or(mistake)?.fingerprint
            }
        };
        Ok(Self::Private(private_server(home, fingerprint)))
    }

    /// The address that a command with this [`Self::fingerprint`] and environment uses.
    pub(crate) fn inherited(home: &Home, fingerprint: String) -> anyhow::Result<Self> {
        if !fingerprint.starts_with(SHARED) {
            return Ok(Self::Private(private_server(home, fingerprint)));
        }
        let login = Login::find(home)?.filter(|login| login.fingerprint == fingerprint);
        login
            .map(Self::Shared)
            .context("your login has changed; start ibeam, or your editor, again")
    }

    pub fn fingerprint(&self) -> &str {
        match self {
            Self::Private(daemon) => &daemon.fingerprint,
            Self::Shared(login) => &login.fingerprint,
        }
    }

    /// Whether its loopback is this machine's, unless it is reached by a tunnel.
    pub fn is_here(&self) -> bool {
        match self {
            Self::Shared(login) => is_loopback(&login.url),
            Self::Private(_) => true,
        }
    }

    /// Even a loopback address may be a tunnel to another machine.
    pub fn shared_host(&self) -> Option<&str> {
        match self {
            Self::Shared(login) => Some(login.url.authority()),
            Self::Private(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct Token(Option<AsciiMetadataValue>);

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(bearer) = &self.0 {
            request.metadata_mut().insert("authorization", bearer.clone());
        }
        Ok(request)
    }
}

pub type Transport = InterceptedService<Channel, Token>;

/// Two HTTP/2 connections, each made at its first call and again whenever it has been lost. A call
/// never starts a server, or a watcher with an outdated environment could bring an outdated one back.
#[derive(Clone)]
pub struct Connection {
    address: ServerAddress,
    transport: Transport,
    /// For sync, so that nothing which a person waits for queues behind it in a socket's buffer.
    bulk: Transport,
    remote: Option<Remote>,
}

impl Connection {
    pub fn new(address: ServerAddress) -> anyhow::Result<Self> {
        let (channels, token, remote) = match &address {
            ServerAddress::Private(daemon) => {
                ([(); 2].map(|()| rpc::daemon_channel(daemon, None)), Token(None), None)
            }
            ServerAddress::Shared(login) => {
                let remote = Remote::new(&login.url)?;
                ([(); 2].map(|()| remote.channel()), Token(login.bearer()?), Some(remote))
            }
        };
        let [transport, bulk] = channels.map(|it| InterceptedService::new(it, token.clone()));
        Ok(Self { address, transport, bulk, remote })
    }

    /// First starts a private server, or replaces an outdated one, if need be.
    pub async fn start(home: &Home, address: ServerAddress) -> anyhow::Result<Self> {
        if let ServerAddress::Private(daemon) = &address {
            daemon.connect(home, &[PRIVATE_SERVER_COMMAND.into()]).await?;
            daemon.retire_outdated();
        }
        Self::new(address)
    }

    /// Starts a private server again if it has gone, and replaces none: another may be newer.
    pub async fn revive(&self, home: &Home) -> anyhow::Result<()> {
        if let ServerAddress::Private(daemon) = &self.address {
            daemon.connect(home, &[PRIVATE_SERVER_COMMAND.into()]).await?;
        }
        Ok(())
    }

    pub fn address(&self) -> &ServerAddress {
        &self.address
    }

    pub async fn status(&self) -> anyhow::Result<StatusResponse> {
        let answer = SystemClient::new(self.transport.clone()).status(StatusRequest {}).await;
        Ok(answer.map_err(|status| self.explain(&status))?.into_inner())
    }

    pub async fn embedder(&self) -> anyhow::Result<EmbedderResponse> {
        let answer = SystemClient::new(self.transport.clone()).embedder(EmbedderRequest {}).await;
        Ok(answer.map_err(|status| self.explain(&status))?.into_inner())
    }

    pub async fn models(&self) -> anyhow::Result<ModelsResponse> {
        let answer = SystemClient::new(self.transport.clone()).models(ModelsRequest {}).await;
        Ok(answer.map_err(|status| self.explain(&status))?.into_inner())
    }

    /// Has the server check its deployments.
    pub async fn probe(&self) -> anyhow::Result<ProbeResponse> {
        let answer = SystemClient::new(self.transport.clone()).probe(ProbeRequest {}).await;
        Ok(answer.map_err(|status| self.explain(&status))?.into_inner())
    }

    /// What the latest connection to a shared server found.
    pub fn path(&self) -> Option<Path> {
        self.remote.as_ref()?.path()
    }

    /// What a client sends is mostly code, which shrinks to a quarter. What comes back is single
    /// tokens and hashes, which don't, and on a Unix socket there is no time to save.
    pub(crate) fn agent(&self) -> AgentClient<Transport> {
        let client =
            AgentClient::new(self.transport.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        if self.remote.is_some() { client.send_compressed(Zstd) } else { client }
    }

    pub(crate) fn tab(&self) -> TabClient<Transport> {
        let client = TabClient::new(self.transport.clone());
        if self.remote.is_some() { client.send_compressed(Zstd) } else { client }
    }

    /// For calls that carry files or their hashes.
    pub(crate) fn bulk_index(&self) -> IndexClient<Transport> {
        let client =
            IndexClient::new(self.bulk.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        if self.remote.is_some() { client.send_compressed(Zstd) } else { client }
    }

    pub(crate) fn index(&self) -> IndexClient<Transport> {
        IndexClient::new(self.transport.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// What it carries is sealed, and so would not shrink.
    pub fn background(&self) -> BackgroundClient<Transport> {
        BackgroundClient::new(self.bulk.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn explain(&self, status: &Status) -> anyhow::Error {
        match &self.address {
            ServerAddress::Private(_) => {
                rpc::explain(status, "ibeam's server", "the next command starts it again")
            }
            ServerAddress::Shared(Login { url, .. }) => {
                let advice = format!(
                    "check that it is running, and check {SERVER_VARIABLE} or your `ibeam login`"
                );
                rpc::explain(status, &format!("the server at {url}"), &advice)
            }
        }
    }
}
