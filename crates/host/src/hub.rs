//! Model files, kept in the standard Hugging Face hub cache and shared with other programs.
//!
//! A *source* is a repository such as `owner/name`, or a local folder. A path that [`Hub`] returns
//! holds the whole file. A cached file needs no network and is never refreshed. A download that
//! fails or is dropped resumes next time, and two processes never download the same file twice.

mod cache;
mod download;
mod error;
mod remote;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::cache::Repository;
pub use self::error::HubError;
use self::remote::{Access, Remote, RemoteFile};

/// The variables that [`Hub::from_env`] reads.
pub const ENVIRONMENT: &[&str] = &[
    "HF_ENDPOINT",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "HF_HUB_ETAG_TIMEOUT",
    "HF_HUB_OFFLINE",
    "HF_TOKEN",
    "XDG_CACHE_HOME",
];

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Has no `Debug`, since it holds a token.
#[derive(Clone)]
pub struct Hub {
    access: Access,
    cache_dir: PathBuf,
    offline: bool,
}

impl Hub {
    /// Reads [`ENVIRONMENT`], with the meanings that Python's `huggingface_hub` gives it.
    pub fn from_env() -> Result<Self, HubError> {
        let home = || {
            let cache = || folder("XDG_CACHE_HOME").or(dirs::home_dir().map(|d| d.join(".cache")));
            folder("HF_HOME").or_else(|| Some(cache()?.join("huggingface")))
        };
        let cache_dir = folder("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
        let mut hub = Self::new(endpoint, cache_dir.ok_or(HubError::NoCacheFolder)?);
        hub.access.token = variable("HF_TOKEN");
        hub.access.lookup_timeout = timeout("HF_HUB_ETAG_TIMEOUT")?;
        hub.access.stall_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT")?;
        hub.offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true"));
        Ok(hub)
    }

    pub fn new(endpoint: impl AsRef<str>, cache_dir: impl Into<PathBuf>) -> Self {
        let access = Access {
            endpoint: endpoint.as_ref().to_owned(),
            token: None,
            lookup_timeout: DEFAULT_TIMEOUT,
            stall_timeout: DEFAULT_TIMEOUT,
        };
        Self { access, cache_dir: cache_dir.into(), offline: false }
    }

    /// The token goes to the endpoint alone, never to a host that it redirects to.
    pub fn with_token(mut self, token: impl Into<String>) -> Self {
        self.access.token = Some(token.into());
        self
    }

    /// How long a download may deliver nothing before it counts as failed.
    pub fn with_stall_timeout(mut self, timeout: Duration) -> Self {
        self.access.stall_timeout = timeout;
        self
    }

    pub fn cache_dir(&self) -> &Path {
        &self.cache_dir
    }

    /// The file, if it is on this machine already.
    pub fn cached(&self, source: &str, file: &str) -> Option<PathBuf> {
        let path = if Path::new(source).is_dir() {
            Path::new(source).join(file)
        } else {
            let repository = self.repository(source, file).ok()?;
            repository.snapshot_file(&repository.commit()?, file)
        };
        path.is_file().then_some(path)
    }

    /// The file's size in bytes, without downloading it.
    pub async fn size(&self, source: &str, file: &str) -> Result<u64, HubError> {
        if let Some(path) = self.cached(source, file) {
            return Ok(path.metadata().map_err(HubError::disk(&path))?.len());
        }
        let (_, _, found) = self.look_up(source, file).await?;
        Ok(found.size)
    }

    /// The file's path, after downloading it if need be. `progress` gets the bytes done and the
    /// total, and is not called for a cached file.
    pub async fn fetch(
        &self,
        source: &str,
        file: &str,
        mut progress: impl FnMut(u64, u64) + Send,
    ) -> Result<PathBuf, HubError> {
        if let Some(path) = self.cached(source, file) {
            return Ok(path);
        }
        let (repository, remote, found) = self.look_up(source, file).await?;
        download::ensure_blob(&repository, &remote, &found, &mut progress).await?;
        repository.publish(&found.commit, file, &found.etag)
    }

    async fn look_up(
        &self,
        source: &str,
        file: &str,
    ) -> Result<(Repository, Remote, RemoteFile), HubError> {
        if Path::new(source).is_dir() {
            return Err(HubError::not_found(source, file, "the folder has no such file"));
        }
        let repository = self.repository(source, file)?;
        if self.offline {
            return Err(HubError::Offline { file: format!("{source}/{file}") });
        }
        let remote = Remote::new(&self.access, source, file)?;
        // Staying on the cached commit keeps a model's files in step with one another.
        let pinned = match repository.commit() {
            Some(commit) => Some(remote.describe(&commit).await),
            None => None,
        };
        let found = match pinned {
            None | Some(Err(HubError::NotFound { .. })) => remote.describe("main").await,
            Some(found) => found,
        }?;
        Ok((repository, remote, found))
    }

    fn repository(&self, source: &str, file: &str) -> Result<Repository, HubError> {
        let is_step = |part: &str| !matches!(part, "" | "." | "..");
        let is_name = |part: &str| {
            is_step(part) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if source.split('/').count() > 2 || !source.split('/').all(is_name) {
            return Err(HubError::BadSource { name: source.to_owned() });
        }
        if !file.split('/').all(is_step) {
            return Err(HubError::not_found(source, file, "that is no path inside a repository"));
        }
        Ok(Repository::new(&self.cache_dir, source))
    }
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn folder(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(dirs::home_dir()?.join(rest)),
        Err(_) => std::path::absolute(path).ok(),
    }
}

fn timeout(name: &'static str) -> Result<Duration, HubError> {
    let Some(value) = variable(name) else { return Ok(DEFAULT_TIMEOUT) };
    let seconds = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or(HubError::BadVariable { name, expected: "a number of seconds" })
}
