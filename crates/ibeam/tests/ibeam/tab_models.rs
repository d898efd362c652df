//! What the server asks of a `tab` deployment, through the gRPC service of a real `ibeam serve`.

mod completions;
mod formats;
mod next_edits;
mod real;

use std::io::Write;
use std::net::TcpStream;

use ibeam_protocol::tab::prepare_message::Kind;
use ibeam_protocol::tab::tab_client::TabClient;
use ibeam_protocol::tab::{Abilities, CompleteRequest, Piece, PrepareRequest, Snippet};
use ibeam_testkit::SharedServer;
use tokio::runtime::Runtime;
use tonic::transport::Channel;
use tonic::{Request, Status, Streaming};

use crate::*;

struct Service {
    client: TabClient<Channel>,
    runtime: Runtime,
    server: SharedServer,
    sandbox: Sandbox,
}

/// `more` continues its table.
fn deployment(name: &str, server: &ScriptedModel, model: &str, more: &str) -> String {
    let url = server.base_url();
    let roles = if more.contains("roles") { "" } else { "roles = ['tab']" };
    let api = if more.contains("api") { "" } else { "api = 'openai'" };
    format!(
        "[[deployment]]\nname = '{name}'\nbase_url = '{url}'\nmodel = '{model}'\n{api}\n{roles}\n{more}\n"
    )
}

fn request() -> CompleteRequest {
    CompleteRequest {
        path: "a.py".into(),
        language: "python".into(),
        prefix: "P".into(),
        suffix: "S".into(),
        typed: "T".into(),
        max_tokens: 32,
        ..CompleteRequest::default()
    }
}

fn snippets() -> Vec<Snippet> {
    vec![Snippet { path: "b.py".into(), text: "B".into() }]
}

fn last_body(model: &ScriptedModel) -> Value {
    model.requests().pop().unwrap().body
}

impl Service {
    fn start(settings: &str) -> Self {
        let sandbox = Sandbox::new(PROGRAM);
        sandbox.configure(settings);
        let server = sandbox.serve();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let client = Channel::from_shared(format!("http://{}", server.address)).unwrap();
        let client = TabClient::new(runtime.block_on(client.connect()).unwrap());
        Self { client, runtime, server, sandbox }
    }

    /// With one deployment, of Qwen.
    fn scripted(steps: Vec<Step>) -> (Self, ScriptedModel) {
        let model = ScriptedModel::start(steps);
        (Self::start(&deployment("east", &model, "m", "fim = 'qwen'")), model)
    }

    fn signed<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let bearer = format!("Bearer {}", self.server.token).parse().unwrap();
        request.metadata_mut().insert("authorization", bearer);
        request
    }

    fn all<T>(&self, mut stream: Streaming<T>) -> Result<Vec<T>, Status> {
        std::iter::from_fn(|| self.runtime.block_on(stream.message()).transpose()).collect()
    }

    /// With the notices that came first.
    fn prepare(&self) -> Result<(Abilities, String), Status> {
        let mut client = self.client.clone();
        let stream = self.runtime.block_on(client.prepare(self.signed(PrepareRequest {})))?;
        let mut kinds = self.all(stream.into_inner())?.into_iter().map(|it| it.kind.unwrap());
        let Some(Kind::Abilities(abilities)) = kinds.next_back() else { panic!("no abilities") };
        Ok((abilities, kinds.map(|kind| format!("{kind:?}")).collect()))
    }

    fn reconfigure(&self, settings: &str) -> Abilities {
        self.sandbox.configure(settings);
        self.prepare().unwrap().0
    }

    fn begin(&self, request: CompleteRequest) -> Result<Streaming<Piece>, Status> {
        let mut client = self.client.clone();
        Ok(self.runtime.block_on(client.complete(self.signed(request)))?.into_inner())
    }

    fn joined(&self, stream: Streaming<Piece>) -> Result<Piece, Status> {
        let pieces = self.all(stream)?;
        let cut_short = pieces.last().is_some_and(|piece| piece.cut_short);
        let scores = pieces.iter().flat_map(|piece| piece.scores.clone()).collect();
        Ok(Piece { text: pieces.into_iter().map(|piece| piece.text).collect(), cut_short, scores })
    }

    fn complete(&self, request: CompleteRequest) -> Result<Piece, Status> {
        self.joined(self.begin(request)?)
    }

    /// The whole response.
    fn http(&self, route: &str, body: &str) -> String {
        let mut connection = TcpStream::connect(self.server.address).unwrap();
        let (token, length) = (&self.server.token, body.len());
        let headers = format!("Authorization: Bearer {token}\r\nContent-Length: {length}");
        write!(connection, "{route} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        std::io::read_to_string(connection).unwrap()
    }

    fn metrics(&self) -> String {
        self.http("GET /metrics", "")
    }

    #[track_caller]
    fn text(&self, request: CompleteRequest) -> String {
        self.complete(request).unwrap().text
    }
}
