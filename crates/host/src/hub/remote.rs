//! The hub's HTTP interface for one file.
//!
//! Redirects are followed by hand: the token must not travel with them, and the hub describes a
//! large file in the headers of the redirect itself.

use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, ETAG, LOCATION, RANGE};
use reqwest::{Client, Method, Response, StatusCode};
use tokio::time::timeout;
use url::Url;

use super::HubError;
use super::cache::is_hash;

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct Access {
    pub endpoint: String,
    pub token: Option<String>,
    pub lookup_timeout: Duration,
    pub stall_timeout: Duration,
}

pub(super) struct RemoteFile {
    pub commit: String,
    /// The SHA-256 of a large file, or git's id of a small one.
    pub etag: String,
    pub size: u64,
}

pub(super) struct Remote {
    client: Client,
    access: Access,
    endpoint: Url,
    repository: String,
    file: String,
}

impl Remote {
    pub fn new(access: &Access, repository: &str, file: &str) -> Result<Self, HubError> {
        let endpoint = Url::parse(&access.endpoint)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or(HubError::BadVariable { name: "HF_ENDPOINT", expected: "an http(s) URL" })?;
        let client = Client::builder()
            .user_agent(concat!("ibeam/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
            .map_err(|error| unreachable(&endpoint, root_cause(error)))?;
        let (repository, file) = (repository.to_owned(), file.to_owned());
        Ok(Self { client, access: access.clone(), endpoint, repository, file })
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.repository, self.file)
    }

    pub async fn describe(&self, revision: &str) -> Result<RemoteFile, HubError> {
        let unreachable = |cause: String| unreachable(&self.endpoint, cause);
        let mut url = self.url(revision);
        let (mut commit, mut etag) = (None, None);
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(Method::HEAD, &url, 0, self.access.lookup_timeout).await;
            let response = response.map_err(unreachable)?;
            self.check_status(response.status(), unreachable)?;
            commit = commit.or_else(|| header(&response, "x-repo-commit"));
            etag = etag.or_else(|| header(&response, "x-linked-etag"));
            let linked_size = header(&response, "x-linked-size");
            if let (None, Some(next)) = (&linked_size, redirection(&response)) {
                url = next;
                continue;
            }
            let etag = etag.or_else(|| header(&response, ETAG.as_str()));
            let size = linked_size.or_else(|| header(&response, CONTENT_LENGTH.as_str()));
            return RemoteFile::parse(commit, etag, size).ok_or_else(|| {
                unreachable("its answer lacks the file's commit, etag or size".to_owned())
            });
        }
        Err(unreachable("it redirects without end".to_owned()))
    }

    /// Asks for the bytes from `offset` on. A server may send the whole file instead.
    pub async fn open(&self, commit: &str, offset: u64) -> Result<Response, HubError> {
        let interrupted = |cause: String| self.interrupted(cause);
        let mut url = self.url(commit);
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, offset, self.access.stall_timeout).await;
            let response = response.map_err(interrupted)?;
            self.check_status(response.status(), interrupted)?;
            match redirection(&response) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(self.interrupted("the hub redirects without end"))
    }

    pub async fn read(
        &self,
        response: &mut Response,
    ) -> Result<Option<impl AsRef<[u8]> + Send + use<>>, HubError> {
        within(self.access.stall_timeout, response.chunk()).await.map_err(|c| self.interrupted(c))
    }

    pub fn interrupted(&self, cause: impl Into<String>) -> HubError {
        HubError::Interrupted { file: self.name(), cause: cause.into() }
    }

    fn url(&self, revision: &str) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(self.repository.split('/'));
            path.extend(["resolve", revision]).extend(self.file.split('/'));
        }
        url
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        offset: u64,
        limit: Duration,
    ) -> Result<Response, String> {
        // A compressed answer would report another size.
        let mut request =
            self.client.request(method, url.clone()).header("accept-encoding", "identity");
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        if let Some(token) = &self.access.token
            && url.origin() == self.endpoint.origin()
        {
            request = request.bearer_auth(token);
        }
        within(limit, request.send()).await
    }

    fn check_status(
        &self,
        status: StatusCode,
        other_failure: impl Fn(String) -> HubError,
    ) -> Result<(), HubError> {
        match status.as_u16() {
            200..=399 => Ok(()),
            401 | 403 | 404 => {
                let cause = format!(
                    "the hub answered {status}; check the name, and set HF_TOKEN if the model is \
                     private or gated"
                );
                Err(HubError::not_found(&self.repository, &self.file, cause))
            }
            _ => Err(other_failure(format!("the hub answered {status}"))),
        }
    }
}

impl RemoteFile {
    fn parse(commit: Option<String>, etag: Option<String>, size: Option<String>) -> Option<Self> {
        let etag = etag?.trim_start_matches("W/").trim_matches('"').to_owned();
        let file = Self { commit: commit?, etag, size: size?.parse().ok()? };
        (is_hash(&file.commit) && is_hash(&file.etag)).then_some(file)
    }
}

fn unreachable(endpoint: &Url, cause: String) -> HubError {
    // The origin leaves out any password in the URL.
    HubError::Unreachable { endpoint: endpoint.origin().ascii_serialization(), cause }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn redirection(response: &Response) -> Option<Url> {
    let location = header(response, LOCATION.as_str())?;
    response.status().is_redirection().then(|| response.url().join(&location).ok())?
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, String> {
    match timeout(limit, step).await {
        Ok(result) => result.map_err(root_cause),
        Err(_) => Err(format!("nothing arrived for {limit:?}")),
    }
}

/// The outer layers say only that a request failed, and quote its signed URL.
fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}
