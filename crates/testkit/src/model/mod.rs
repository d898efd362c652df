//! A model server that streams scripted replies and records what it was asked.

mod dialect;
mod history;
mod step;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, DefaultBodyLimit};
use axum::http::{HeaderMap, Uri, header};
use axum::response::Response;
use axum::routing::{MethodRouter, post};
use axum::serve::ListenerExt;
use futures::Stream;
use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use dialect::{Dialect, Writer};
use step::{Action, Ending, Head};
pub use step::{Gate, Step};

const PATIENCE: Duration = Duration::from_secs(60);

/// The last three are the shapes of Gemini's, Vertex AI's and Azure's addresses.
const ROUTES: [&str; 9] = [
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/messages",
    "/v1/completions",
    "/v1/fim/completions",
    "/v1/embeddings",
    "/v1/models/{method}",
    "/v1/projects/{*rest}",
    "/openai/{*rest}",
];

/// Answers in the dialect that a request's path implies: OpenAI's two, Anthropic's or Gemini's. Like
/// them, it rejects a history whose calls and results don't pair, or that has another's reasoning.
/// A request to `/v1/completions` has a `prompt`, and gets its step's text as a completion.
/// A request to `/v1/embeddings`, which has an `input`, wants [`Step::embeddings`].
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Arc<Shared>,
    stop: Gate,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The path and any query.
    pub uri: Uri,
    pub body: Value,
    pub headers: HeaderMap,
    /// The same for requests that shared a connection.
    pub peer: SocketAddr,
    pub received: Instant,
    /// When the last of the response was sent.
    pub finished: Option<Instant>,
    /// Whether the client hung up before that.
    pub cancelled: bool,
}

/// Chooses a step, given the request's position from 0 and its body.
type Script = Box<dyn Fn(usize, &Value) -> Step + Send + Sync>;

struct Shared {
    script: Script,
    requests: Mutex<Vec<Request>>,
    changed: Condvar,
}

impl ScriptedModel {
    /// The nth request gets the nth step, and any beyond the last get a 400.
    pub fn start(steps: Vec<Step>) -> Self {
        Self::serve(Box::new(move |index, _| {
            steps.get(index).cloned().unwrap_or_else(|| {
                let (length, number) = (steps.len(), index + 1);
                bad_request(&format!("the script has {length} steps, and this is request {number}"))
            })
        }))
    }

    /// Chooses each step from the request's body.
    pub fn with(script: impl Fn(&Value) -> Step + Send + Sync + 'static) -> Self {
        Self::serve(Box::new(move |_, body| script(body)))
    }

    fn serve(script: Script) -> Self {
        let shared =
            Arc::new(Shared { script, requests: Mutex::default(), changed: Condvar::new() });
        let app = ROUTES
            .iter()
            .fold(axum::Router::new(), |app, route| app.route(route, handler(shared.clone())))
            .layer(DefaultBodyLimit::disable());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("the listener's address");
        let model = Self { address, shared, stop: Gate::new() };
        let stop = model.stop.clone();
        std::thread::spawn(move || run(listener, app, stop).expect("the scripted model's server"));
        model
    }

    /// Ends in `/v1`.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }

    /// Blocks until `count` requests have arrived. Panics after a minute.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        self.wait_until(|requests| requests.len() >= count);
    }

    /// Blocks until the requests satisfy `condition`. Panics after a minute.
    #[track_caller]
    pub fn wait_until(&self, condition: impl Fn(&[Request]) -> bool) {
        let mut requests = self.shared.requests.lock();
        self.shared.changed.wait_while_for(&mut requests, |seen| !condition(seen), PATIENCE);
        assert!(condition(&requests), "gave up waiting, with {} requests seen", requests.len());
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.stop.open();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(listener: TcpListener, app: axum::Router, stop: Gate) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|connection| {
        let _ = connection.set_nodelay(true);
    });
    let service = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::select! {
        result = axum::serve(listener, service).into_future() => result,
        () = stop.opened() => Ok(()),
    }
}

fn handler(shared: Arc<Shared>) -> MethodRouter {
    post(
        move |ConnectInfo(peer): ConnectInfo<SocketAddr>,
              uri: Uri,
              headers: HeaderMap,
              bytes: Bytes| async move {
            let dialect = Dialect::of_path(uri.path());
            let received = Instant::now();
            let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
            let request = Request {
                uri,
                body: body.clone(),
                headers,
                peer,
                received,
                finished: None,
                cancelled: false,
            };
            let entry = Entry::add(&shared, request);
            let step = match history::check(dialect, &body) {
                Ok(()) => (shared.script)(entry.index, &body),
                Err(mistake) => bad_request(&mistake),
            };
            let writer = Writer::new(dialect, entry.index + 1, bytes.len());
            respond(step, writer, entry)
        },
    )
}

fn bad_request(message: &str) -> Step {
    Step::http_error(400, json!({"error": {"type": "invalid_request_error", "message": message}}))
}

fn respond(step: Step, writer: Writer, entry: Entry) -> Response {
    let events = Head { status: 200, content_type: "text/event-stream".to_owned() };
    let Head { status, content_type } = step.verbatim.clone().unwrap_or(events);
    let mut response =
        Response::builder().status(status).header(header::CONTENT_TYPE, content_type);
    for (name, value) in &step.headers {
        response = response.header(name, value);
    }
    response.body(Body::from_stream(play(step, writer, entry))).expect("a valid status and headers")
}

fn play(step: Step, mut writer: Writer, entry: Entry) -> impl Stream<Item = io::Result<Bytes>> {
    async_stream::stream! {
        let in_dialect = step.verbatim.is_none();
        if in_dialect {
            yield Ok(writer.start().into());
        }
        for action in step.actions {
            let mut events = Vec::new();
            match action {
                Action::Text(text) => events = writer.text(&text),
                Action::Reasoning(text) => events = writer.reasoning(&text),
                Action::Call { name, arguments } => events = writer.call(&name, &arguments),
                Action::Bytes(bytes) => yield Ok(bytes.into()),
                Action::Pause(duration) => tokio::time::sleep(duration).await,
                Action::Wait(gate) => gate.opened().await,
            }
            for event in events {
                yield Ok(event.into());
            }
        }
        entry.update(|request| request.finished = Some(Instant::now()));
        if step.ending == Ending::DropConnection {
            // Lets the server flush what came before, which an error would discard.
            tokio::task::yield_now().await;
            yield Err(io::ErrorKind::ConnectionAborted.into());
        } else if in_dialect {
            yield Ok(writer.end(step.ending == Ending::CutByLimit).into());
        }
    }
}

/// A request's place in the record. Dropped with the response, which reveals a cancellation.
struct Entry {
    shared: Arc<Shared>,
    index: usize,
}

impl Entry {
    fn add(shared: &Arc<Shared>, request: Request) -> Self {
        let mut requests = shared.requests.lock();
        requests.push(request);
        shared.changed.notify_all();
        Self { shared: shared.clone(), index: requests.len() - 1 }
    }

    fn update(&self, change: impl FnOnce(&mut Request)) {
        change(&mut self.shared.requests.lock()[self.index]);
        self.shared.changed.notify_all();
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.update(|request| request.cancelled = request.finished.is_none());
    }
}
