//! One path's state before and after something happened to it.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::hash;
use crate::disk;

/// A larger file is not copied, so a change to it can't be undone.
pub const MAX_KEPT_BYTES: u64 = 64 << 20;

/// Stands in for the hash of bytes that were not copied.
const NOT_KEPT: &str = "not kept";
const KIND_BITS: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const LINK: u32 = 0o120_000;

/// An edit is journalled just before it is made. What a command did is recorded afterwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Empty unless a tool for files made it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call_id: String,
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
    pub path: PathBuf,
    /// Each a [`State::content`], or `None` where there is nothing.
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
    pub(crate) mode_before: Option<u32>,
    /// An edit gives none, since it keeps the mode.
    #[serde(default)]
    pub(crate) mode_after: Option<u32>,
    /// How many of the folders above the file an edit makes for it.
    pub(crate) new_folders: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct State {
    /// The hash of a file's bytes or of a link's target. Empty for a folder.
    pub content: String,
    /// As `stat` gives it, except that a regular file has no bits for its kind.
    pub mode: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    File,
    Folder,
    Link,
}

impl Change {
    pub(crate) fn between(path: &Path, before: Option<&State>, after: Option<&State>) -> Self {
        Self {
            call_id: String::new(),
            path: path.to_owned(),
            before: before.map(|it| it.content.clone()),
            after: after.map(|it| it.content.clone()),
            mode_before: before.map(|it| it.mode),
            mode_after: after.map(|it| it.mode),
            new_folders: 0,
        }
    }

    /// Whether the file now is as this edit would leave it.
    pub fn has_landed(&self, root: &Path) -> bool {
        disk::current(&root.join(&self.path))
            .is_ok_and(|now| now.as_deref().map(hash) == self.after)
    }

    /// Whether the bytes on both sides could be copied.
    pub fn is_kept(&self) -> bool {
        [self.old(), self.new_state()].iter().flatten().all(State::is_kept)
    }

    pub fn is_deletion(&self) -> bool {
        self.after.is_none()
    }

    pub(crate) fn folders_made(&self) -> impl Iterator<Item = Self> {
        let folder = State { content: String::new(), mode: FOLDER | 0o755 };
        let made = self.path.ancestors().skip(1).take(self.new_folders);
        made.map(move |path| Self::between(path, None, Some(&folder)))
    }

    pub(crate) fn old(&self) -> Option<State> {
        Some(State { content: self.before.clone()?, mode: self.mode_before.unwrap_or(0o644) })
    }

    pub(crate) fn new_state(&self) -> Option<State> {
        let mode = self.mode_after.or(self.mode_before).unwrap_or(0o644);
        Some(State { content: self.after.clone()?, mode })
    }
}

impl State {
    /// Also gives the bytes that were hashed, if there are any.
    pub fn read(path: &Path, about: &Metadata) -> io::Result<(Self, Option<Vec<u8>>)> {
        let (bytes, mode) = (read_kept(path, about)?, Self::mode_of(about));
        let state = match &bytes {
            Some(bytes) => Self { content: hash(bytes), mode },
            None if about.is_dir() => Self { content: String::new(), mode },
            None => {
                Self::not_kept(about.len(), nanoseconds(about.mtime(), about.mtime_nsec()), mode)
            }
        };
        Ok((state, bytes))
    }

    pub fn mode_of(about: &Metadata) -> u32 {
        match about.mode() & 0o7777 {
            _ if about.is_symlink() => LINK,
            permissions if about.is_dir() => FOLDER | permissions,
            permissions => permissions,
        }
    }

    pub fn not_kept(size: u64, modified_ns: i64, mode: u32) -> Self {
        Self { content: format!("{NOT_KEPT} {size} {modified_ns}"), mode }
    }

    pub fn is_kept(&self) -> bool {
        !self.content.starts_with(NOT_KEPT)
    }

    pub fn shape(&self) -> Shape {
        match self.mode & KIND_BITS {
            FOLDER => Shape::Folder,
            LINK => Shape::Link,
            _ => Shape::File,
        }
    }
}

/// A link's target, or the bytes of a regular file that is within the limit. Follows no link.
pub(super) fn read_kept(path: &Path, about: &Metadata) -> io::Result<Option<Vec<u8>>> {
    if about.is_symlink() {
        return Ok(Some(path.read_link()?.into_os_string().into_vec()));
    }
    if !about.is_file() || about.len() > MAX_KEPT_BYTES {
        return Ok(None);
    }
    // It may have become a link or a pipe since it was looked at.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(path)?;
    let mut bytes = Vec::with_capacity(about.len() as usize + 1);
    file.take(MAX_KEPT_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= MAX_KEPT_BYTES))
}

pub(super) fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest)
}

/// Text, unless the name is not UTF-8.
fn write_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => text.serialize(serializer),
        None => path.as_os_str().serialize(serializer),
    }
}

fn read_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Text(String),
        Bytes(OsString),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::Text(text) => text.into(),
        Written::Bytes(bytes) => bytes.into(),
    })
}
