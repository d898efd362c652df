//! A shared server in this process, and its clients.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ibeam_host::home::Home;
use ibeam_protocol::accounts::{CreateToken, Order, UserName, order};
use ibeam_protocol::background::background_client::BackgroundClient;
use ibeam_protocol::background::{
    CreateRequest, ListRequest, ListRunsRequest, ReadRequest, RemoveRequest, Run,
};
use ibeam_server::{Part, Server, Serving};
use tempfile::TempDir;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

pub const KEY: &str = "000102030405060708090a0b0c0d0e0f";
pub const RUN: &str = "0123456789ab";

pub struct Host {
    pub server: Arc<Server>,
    pub home: Home,
    address: SocketAddr,
    _folder: TempDir,
}

#[derive(Clone)]
pub struct Token(String);

pub struct Member(BackgroundClient<InterceptedService<Channel, Token>>);

impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {}", self.0).parse().unwrap());
        Ok(request)
    }
}

impl Host {
    pub async fn start(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().to_owned());
        std::fs::write(home.settings_file(), settings).unwrap();
        let server = Server::open(&home).unwrap();
        let serving = Serving {
            address: ([127, 0, 0, 1], 0).into(),
            tls: None,
            is_behind_tls_proxy: false,
            parts: Part::ALL.into(),
            deadline: Duration::from_mins(2),
            drain: Duration::ZERO,
        };
        let (bound, address) = tokio::sync::oneshot::channel();
        tokio::spawn(server.clone().serve_shared(
            serving,
            |address| bound.send(address).unwrap(),
            std::future::pending(),
        ));
        Self { server, home, address: address.await.unwrap(), _folder: folder }
    }

    pub fn configure(&self, settings: &str) {
        std::fs::write(self.home.settings_file(), settings).unwrap();
    }

    pub async fn member(&self, team: &str) -> Member {
        let user = Some(UserName { team: team.into(), name: "tester".into() });
        let kind = Some(order::Kind::CreateToken(CreateToken { user, ..CreateToken::default() }));
        let token =
            Token(ibeam_server::administer(&self.home, Order { kind }).await.unwrap().secret);
        let channel = Channel::from_shared(format!("http://{}", self.address)).unwrap();
        Member(BackgroundClient::with_interceptor(channel.connect_lazy(), token))
    }

    /// Where the runs of the team `red` are on disk.
    pub fn runs(&self) -> PathBuf {
        self.home.server().join("objects/red").join(KEY).join("runs")
    }
}

pub fn run(id: &str) -> Option<Run> {
    Some(Run { key_id: KEY.into(), id: id.into() })
}

#[track_caller]
pub fn check_error<T>(answer: Result<T, Status>, code: Code, cause: &str) {
    let status = answer.map(drop).unwrap_err();
    assert!(status.code() == code && status.message().contains(cause), "no {cause:?}: {status:?}");
}

impl Member {
    pub fn client(&self) -> BackgroundClient<InterceptedService<Channel, Token>> {
        self.0.clone()
    }

    /// Returns whether the name was taken.
    pub async fn create(&self, id: &str, name: &str, sealed: &[u8]) -> Result<bool, Status> {
        let request = CreateRequest { run: run(id), name: name.into(), sealed: sealed.into() };
        Ok(self.client().create(request).await?.into_inner().is_taken)
    }

    pub async fn fill(&self, id: &str, names: &[&str]) {
        for name in names {
            assert!(!self.create(id, name, name.as_bytes()).await.unwrap());
        }
    }

    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Status> {
        let request = ReadRequest { run: run(RUN), name: name.into() };
        Ok(self.client().read(request).await?.into_inner().sealed)
    }

    pub async fn list(&self, folder: &str, after: &str) -> Result<Vec<String>, Status> {
        let request = ListRequest { run: run(RUN), folder: folder.into(), after: after.into() };
        Ok(self.client().list(request).await?.into_inner().names)
    }

    pub async fn remove(&self, folder: &str) -> Result<(), Status> {
        self.client().remove(RemoveRequest { run: run(RUN), folder: folder.into() }).await.map(drop)
    }

    pub async fn ids(&self) -> Vec<String> {
        let request = ListRunsRequest { key_id: KEY.into() };
        self.client().list_runs(request).await.unwrap().into_inner().ids
    }
}
