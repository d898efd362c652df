//! Why a model file could not be had, and what to do about it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    /// The hub answered 401, 403 or 404, or a local folder lacks the file.
    #[error("cannot get {file} from {repository}: {cause}")]
    NotFound { repository: String, file: String, cause: String },
    #[error(
        "cannot reach the model hub at {endpoint}: {cause}; check the network and HF_ENDPOINT, or \
         name a local folder that holds the model"
    )]
    Unreachable { endpoint: String, cause: String },
    #[error("{file} is not in the cache, and HF_HUB_OFFLINE forbids downloading it; unset that")]
    Offline { file: String },
    #[error("the download of {file} failed: {cause}; try again, and it resumes where it stopped")]
    Interrupted { file: String, cause: String },
    #[error("the download of {file} was damaged ({cause}) and has been discarded; try again")]
    Damaged { file: String, cause: &'static str },
    #[error(
        "the disk is too full to write {}; free some space, or set HF_HOME to a folder on another \
         disk, and try again",
        path.display()
    )]
    DiskFull { path: PathBuf },
    #[error("cannot use {}: {cause}; set HF_HOME to a folder that you can write to", path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error("`{name}` is neither an existing folder nor a hub repository such as `owner/name`")]
    BadSource { name: String },
    #[error("{name} must be {expected}; correct it or unset it")]
    BadVariable { name: &'static str, expected: &'static str },
    #[error("there is no home folder to keep models in; set HF_HOME")]
    NoCacheFolder,
}

impl HubError {
    /// Whether the hub could not be asked at all, so that only cached files are available.
    pub fn is_out_of_reach(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Offline { .. })
    }

    /// For `map_err` on anything that touches `path` in the cache.
    pub fn disk(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                Self::DiskFull { path: path.to_owned() }
            }
            _ => Self::Disk { path: path.to_owned(), cause },
        }
    }

    pub(super) fn not_found(repository: &str, file: &str, cause: impl Into<String>) -> Self {
        let (repository, file) = (repository.to_owned(), file.to_owned());
        Self::NotFound { repository, file, cause: cause.into() }
    }
}
