//! Why a file is not read, or not indexed.

use ibeam_protocol::tools::NO_SUCH_FILE;

/// Why a path is refused. The reader is usually a model that is about to try something else.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Withheld {
    #[error("{path} is outside the workspace; use a path inside it, relative to its root")]
    Outside { path: String },
    #[error("{path} is withheld: {reason}. Carry on without it, or ask the user")]
    Hidden { path: String, reason: SkipReason },
    #[error("{path} {NO_SUCH_FILE}")]
    Missing { path: String },
    #[error("{path} is a folder; name a file, or use list_files to see what is in it")]
    Folder { path: String },
    #[error("{path} is not a regular file, so it can't be read or written; carry on without it")]
    NotAFile { path: String },
    #[error("{path} is binary (it has a NUL byte), so it can't be shown; carry on without it")]
    Binary { path: String },
    #[error("{path} is over 16 MiB, too large to read; ask the user for the part that you need")]
    TooLarge { path: String },
    #[error("{path} can't be opened: {cause}; check the path, or ask the user")]
    Unreadable { path: String, cause: String },
    #[error("the path is empty or has a NUL in it; name a file, relative to the workspace's root")]
    BadPath,
}

/// Why a file or folder is left out of the index.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error("hidden by {0}")]
    Hidden(String),
    #[error("ignored by {0}")]
    Gitignored(String),
    #[error("left out by {0}")]
    Unindexed(String),
    #[error("{0} can't be read as UTF-8 text, so it covers everything until it is repaired")]
    BrokenIgnoreFile(String),
    #[error("a known place for secrets")]
    Secret,
    #[error("version control's own data")]
    VersionControl,
    #[error("ibeam's own data or settings")]
    Private,
    #[error("dependencies or a tool's cache")]
    Dependencies,
    #[error("generated")]
    Generated,
    #[error("data, a log or a backup")]
    Data,
    #[error("minified")]
    Minified,
    #[error("larger than 1 MiB")]
    Oversized,
    #[error("binary")]
    Binary,
    #[error("a symbolic link")]
    Link,
    #[error("not a regular file")]
    NotAFile,
    #[error("its name is not UTF-8")]
    NameNotUtf8,
    #[error("nested too deeply")]
    TooDeep,
    #[error("unreadable: {0}")]
    Unreadable(std::io::ErrorKind),
}
