//! Downloads from a mock that answers as the hub and its content network do.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::Response;
use futures::{StreamExt, stream};
use ibeam_host::hub::{Hub, HubError};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const REPO: &str = "acme/tiny";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CONTENT: &[u8] = b"the weights of a very small model";

#[derive(Default)]
struct Script {
    /// Where the hub sends clients for the bytes.
    redirect_to: Option<String>,
    status: Option<u16>,
    claimed_size: Option<u64>,
    claimed_etag: Option<&'static str>,
    /// Nothing beyond this offset is ever sent.
    stall_at: Option<usize>,
    ignore_ranges: bool,
    damage: bool,
    seen: Vec<Seen>,
}

#[derive(Clone)]
struct Seen {
    method: Method,
    path: String,
    offset: usize,
    has_token: bool,
}

struct Mock {
    url: String,
    script: Arc<Mutex<Script>>,
    cache: TempDir,
}

impl Mock {
    async fn start(script: Script) -> Self {
        let script = Arc::new(Mutex::new(script));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().fallback(answer).with_state(script.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, script, cache: TempDir::new().unwrap() }
    }

    fn hub(&self) -> Hub {
        Hub::new(&self.url, self.cache.path())
    }

    async fn fetch(&self) -> Result<PathBuf, HubError> {
        self.hub().fetch(REPO, "model.bin", |_, _| {}).await
    }

    fn seen(&self) -> Vec<Seen> {
        self.script.lock().unwrap().seen.clone()
    }

    fn download_offsets(&self) -> Vec<usize> {
        self.seen().iter().filter(|seen| seen.method == Method::GET).map(|s| s.offset).collect()
    }

    fn leave_partial(&self, bytes: &[u8]) {
        let blobs = self.cache.path().join("models--acme--tiny/blobs");
        std::fs::create_dir_all(&blobs).unwrap();
        std::fs::write(blobs.join(format!("{}.incomplete", etag())), bytes).unwrap();
    }
}

fn etag() -> String {
    hex::encode(Sha256::digest(CONTENT))
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let mut script = script.lock().unwrap();
    let offset = request.headers().get("range").map_or(0, |range| {
        range.to_str().unwrap().trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap()
    });
    script.seen.push(Seen {
        method: request.method().clone(),
        path: request.uri().path().to_owned(),
        offset,
        has_token: request.headers().contains_key("authorization"),
    });
    let etag = format!("\"{}\"", script.claimed_etag.map_or_else(etag, str::to_owned));
    let size = script.claimed_size.unwrap_or(CONTENT.len() as u64);
    let response = Response::builder().header("x-repo-commit", COMMIT);
    if let Some(status) = script.status {
        return response.status(status).body(Body::empty()).unwrap();
    }
    if let Some(location) = &script.redirect_to {
        let response = response.header("x-linked-etag", etag).header("x-linked-size", size);
        return response.status(302).header("location", location).body(Body::empty()).unwrap();
    }
    if request.method() == Method::HEAD {
        let response = response.header("etag", etag).header("content-length", size);
        return response.body(Body::empty()).unwrap();
    }
    let offset = if script.ignore_ranges { 0 } else { offset };
    let mut bytes = CONTENT[offset..script.stall_at.unwrap_or(CONTENT.len())].to_vec();
    if script.damage {
        bytes[0] ^= 1;
    }
    let body = match script.stall_at {
        Some(_) => Body::from_stream(
            stream::iter([Ok::<_, std::io::Error>(bytes)]).chain(stream::pending()),
        ),
        None => Body::from(bytes),
    };
    response.status(if offset > 0 { 206 } else { 200 }).body(body).unwrap()
}

#[tokio::test]
async fn a_download_lands_in_the_standard_layout_and_then_needs_no_network() {
    let mock = Mock::start(Script::default()).await;
    let (hub, file) = (mock.hub(), "onnx/my model.bin");
    assert_eq!(hub.cached(REPO, file), None);
    assert_eq!(hub.size(REPO, file).await.unwrap(), CONTENT.len() as u64);

    let mut last = None;
    let path = hub.fetch(REPO, file, |done, total| last = Some((done, total))).await.unwrap();
    assert_eq!(last, Some((CONTENT.len() as u64, CONTENT.len() as u64)));
    let root = mock.cache.path().join("models--acme--tiny");
    assert_eq!(path, root.join("snapshots").join(COMMIT).join(file));
    assert_eq!(path.read_link().unwrap(), PathBuf::from(format!("../../../blobs/{}", etag())));
    assert_eq!(std::fs::read_to_string(root.join("refs/main")).unwrap(), COMMIT);
    assert_eq!(std::fs::read(&path).unwrap(), CONTENT);

    let requests = mock.seen().len();
    assert_eq!(hub.fetch(REPO, file, |_, _| {}).await.unwrap(), path);
    assert_eq!(hub.size(REPO, file).await.unwrap(), CONTENT.len() as u64);
    assert_eq!(mock.seen().len(), requests);
}

#[tokio::test]
async fn later_files_come_from_the_cached_commit() {
    let mock = Mock::start(Script::default()).await;
    mock.fetch().await.unwrap();
    mock.hub().size(REPO, "config.json").await.unwrap();
    let path = mock.seen().pop().unwrap().path;
    assert_eq!(path, format!("/acme/tiny/resolve/{COMMIT}/config.json"));
}

#[tokio::test]
async fn the_token_does_not_follow_a_redirect() {
    let network = Mock::start(Script::default()).await;
    let redirect_to = Some(format!("{}/signed", network.url));
    let mock = Mock::start(Script { redirect_to, ..Script::default() }).await;
    let path = mock.hub().with_token("secret").fetch(REPO, "model.bin", |_, _| {}).await.unwrap();
    assert_eq!(std::fs::read(path).unwrap(), CONTENT);
    assert_eq!(mock.seen().iter().map(|seen| seen.has_token).collect::<Vec<_>>(), [true, true]);
    assert_eq!(network.seen().iter().map(|seen| seen.has_token).collect::<Vec<_>>(), [false]);
}

#[tokio::test]
async fn a_stalled_download_fails_and_later_resumes() {
    let mock = Mock::start(Script { stall_at: Some(10), ..Script::default() }).await;
    let impatient = mock.hub().with_stall_timeout(Duration::from_millis(500));
    let error = impatient.fetch(REPO, "model.bin", |_, _| {}).await.unwrap_err();
    assert!(matches!(error, HubError::Interrupted { .. }), "{error}");
    assert_eq!(mock.hub().cached(REPO, "model.bin"), None);

    mock.script.lock().unwrap().stall_at = None;
    assert_eq!(std::fs::read(mock.fetch().await.unwrap()).unwrap(), CONTENT);
    assert_eq!(mock.download_offsets().last(), Some(&10));
}

#[tokio::test]
async fn a_server_that_ignores_ranges_restarts_the_file() {
    let mock = Mock::start(Script { ignore_ranges: true, ..Script::default() }).await;
    mock.leave_partial(&CONTENT[..7]);
    assert_eq!(std::fs::read(mock.fetch().await.unwrap()).unwrap(), CONTENT);
}

#[tokio::test]
async fn a_damaged_download_is_discarded() {
    let mock = Mock::start(Script { damage: true, ..Script::default() }).await;
    assert!(matches!(mock.fetch().await, Err(HubError::Damaged { .. })));
    mock.script.lock().unwrap().damage = false;
    assert_eq!(std::fs::read(mock.fetch().await.unwrap()).unwrap(), CONTENT);
    assert_eq!(mock.download_offsets(), [0, 0]);
}

#[tokio::test]
async fn racing_fetches_download_once() {
    let mock = Mock::start(Script::default()).await;
    let (first, second) = tokio::join!(mock.fetch(), mock.fetch());
    assert_eq!(first.unwrap(), second.unwrap());
    assert_eq!(mock.download_offsets(), [0]);
}

#[tokio::test]
async fn a_file_larger_than_the_disk_is_refused_before_it_starts() {
    let mock = Mock::start(Script { claimed_size: Some(u64::MAX / 2), ..Script::default() }).await;
    assert!(matches!(mock.fetch().await, Err(HubError::DiskFull { .. })));
    assert!(mock.download_offsets().is_empty());
}

#[tokio::test]
async fn missing_models_differ_from_a_broken_hub() {
    for (status, missing) in [(401, true), (403, true), (404, true), (503, false)] {
        let mock = Mock::start(Script { status: Some(status), ..Script::default() }).await;
        let error = mock.fetch().await.unwrap_err();
        assert_eq!(matches!(error, HubError::NotFound { .. }), missing, "{error}");
        assert_eq!(error.is_out_of_reach(), !missing, "{error}");
    }
}

#[tokio::test]
async fn names_never_lead_out_of_the_cache() {
    let mock = Mock::start(Script { claimed_etag: Some("../escape"), ..Script::default() }).await;
    assert!(matches!(mock.fetch().await, Err(HubError::Unreachable { .. })));
    let hub = mock.hub();
    assert!(matches!(hub.size("../absent", "a").await, Err(HubError::BadSource { .. })));
    assert!(matches!(hub.size(REPO, "../a").await, Err(HubError::NotFound { .. })));
    assert_eq!(mock.cache.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_local_folder_stands_in_for_a_repository() {
    let mock = Mock::start(Script::default()).await;
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("model.bin"), CONTENT).unwrap();
    let (hub, source) = (mock.hub(), folder.path().to_str().unwrap());
    let path = hub.fetch(source, "model.bin", |_, _| {}).await.unwrap();
    assert_eq!(path, folder.path().join("model.bin"));
    assert!(matches!(hub.size(source, "other.bin").await, Err(HubError::NotFound { .. })));
    assert!(mock.seen().is_empty());
}
