//! One polite, bounded request. Redirects are reported and never followed here.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Context;
use reqwest::header::{self, HeaderName};
use reqwest::{Client, ClientBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use url::{Host, Url};

use crate::Scope;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

pub(crate) enum Fetched {
    Body {
        bytes: Vec<u8>,
        content_type: String,
        validators: Validators,
    },
    Unchanged,
    Moved(Url),
    /// Of a type that the caller has no use for, so not downloaded.
    Unwanted,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("it is over {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("{0}")]
    Broken(String),
}

impl Failure {
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Status(StatusCode::NOT_FOUND | StatusCode::GONE))
    }

    pub fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => {
                status.is_server_error() || matches!(status.as_u16(), 408 | 429)
            }
            Self::TooLarge(_) => false,
            Self::Broken(_) => true,
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Broken(anyhow::Error::from(error).root_cause().to_string())
    }
}

pub(crate) struct Fetcher {
    client: Client,
    /// The least time from one request's start to the next's.
    pub delay: Duration,
    /// When the last request began, or when the server said to come back.
    turn: Mutex<Instant>,
    received: AtomicU64,
}

/// A proxy could not reach this machine's own ports, so those go round it.
pub fn client_for(url: &Url) -> ClientBuilder {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let builder = Client::builder()
        .user_agent(concat!("ibeam/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback { builder.no_proxy() } else { builder }
}

impl Fetcher {
    pub fn new(site: &Url) -> anyhow::Result<Self> {
        Self::with(client_for(site))
    }

    pub fn with(builder: ClientBuilder) -> anyhow::Result<Self> {
        let builder = builder.redirect(reqwest::redirect::Policy::none()).timeout(REQUEST_TIMEOUT);
        Ok(Self {
            client: builder.build().context("cannot set up HTTP")?,
            delay: Duration::ZERO,
            turn: Mutex::new(Instant::now()),
            received: AtomicU64::new(0),
        })
    }

    pub fn received_bytes(&self) -> u64 {
        self.received.load(Ordering::Relaxed)
    }

    /// A file such as `robots.txt`, wherever in the origin it has moved. `None` if it left that.
    pub async fn file(
        &self,
        scope: &Scope,
        mut url: Url,
        limit: usize,
    ) -> Result<Option<Vec<u8>>, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            if !scope.is_same_origin(&url) {
                break;
            }
            match self.get(&url, &Validators::default(), limit, &|_| true).await? {
                Fetched::Body { bytes, .. } => return Ok(Some(bytes)),
                Fetched::Moved(target) => url = target,
                Fetched::Unchanged | Fetched::Unwanted => break,
            }
        }
        Ok(None)
    }

    /// `wants` is given the content type.
    pub async fn get(
        &self,
        url: &Url,
        known: &Validators,
        limit: usize,
        wants: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Fetched, Failure> {
        for retry in 0..ATTEMPTS - 1 {
            match self.attempt(url, known, limit, wants).await {
                Err(failure) if failure.may_pass() => sleep(FIRST_RETRY * 2_u32.pow(retry)).await,
                outcome => return outcome,
            }
        }
        self.attempt(url, known, limit, wants).await
    }

    async fn attempt(
        &self,
        url: &Url,
        known: &Validators,
        limit: usize,
        wants: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Fetched, Failure> {
        let mut request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "gzip");
        for (name, value) in [
            (header::IF_NONE_MATCH, &known.etag),
            (header::IF_MODIFIED_SINCE, &known.last_modified),
        ] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        self.wait_for_turn().await;
        let response = request.send().await?;
        let header =
            |name: HeaderName| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let status = response.status();
        if status == StatusCode::NOT_MODIFIED {
            return Ok(Fetched::Unchanged);
        }
        if status.is_redirection() {
            let target = header(header::LOCATION).and_then(|target| url.join(&target).ok());
            return target.map(Fetched::Moved).ok_or(Failure::Status(status));
        }
        if !status.is_success() {
            if let Some(seconds) = header(header::RETRY_AFTER).and_then(|it| it.parse().ok()) {
                let until = Instant::now() + Duration::from_secs(seconds).min(MAX_RETRY_AFTER);
                *self.turn.lock().await = until;
            }
            return Err(Failure::Status(status));
        }
        let content_type = header(header::CONTENT_TYPE).unwrap_or_default();
        if !wants(&content_type) {
            return Ok(Fetched::Unwanted);
        }
        let validators =
            Validators { etag: header(header::ETAG), last_modified: header(header::LAST_MODIFIED) };
        Ok(Fetched::Body { bytes: self.body(response, limit).await?, content_type, validators })
    }

    async fn wait_for_turn(&self) {
        let mut turn = self.turn.lock().await;
        sleep_until(*turn + self.delay).await;
        *turn = Instant::now();
    }

    /// Unpacks by the bytes and not by a header, since a sitemap may be a `.gz` file.
    async fn body(&self, mut response: Response, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while bytes.len() <= limit
            && let Some(piece) = response.chunk().await?
        {
            bytes.extend_from_slice(&piece);
        }
        if bytes.len() <= limit && bytes.starts_with(&GZIP_MAGIC) {
            let packed = std::mem::take(&mut bytes);
            let mut reader = flate2::read::GzDecoder::new(&*packed).take(limit as u64 + 1);
            reader.read_to_end(&mut bytes).map_err(|error| Failure::Broken(error.to_string()))?;
        }
        self.received.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        if bytes.len() > limit { Err(Failure::TooLarge(limit)) } else { Ok(bytes) }
    }
}
