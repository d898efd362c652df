//! The pages on disk. A set is written aside, and takes the old one's place in one rename.
//!
//! ```text
//! pages/.ibeamignore          keeps the records out of the index
//! pages/SET/PATH.md
//! pages/SET/.set.v1           a Set
//! pages/SET/.about.v1/HASH    an About for each page, named by the hash of PATH.md
//! work/SET, work/SET.lock
//! ```

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail};
use ibeam_crawler::{Limit, Limits, Page};
use ibeam_host::files::{create_private_folder, write_error, write_private};
use ibeam_host::lock::Locked;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use super::{Source, names};

const SET_FILE: &str = ".set.v1";
const ABOUT_FOLDER: &str = ".about.v1";

#[derive(Clone, Serialize, Deserialize)]
pub struct Set {
    #[serde(skip)]
    pub name: String,
    pub source: Source,
    pub limits: Limits,
    pub pages: usize,
    /// In seconds since 1970.
    pub fetched_at: u64,
    pub stopped_by: Option<Limit>,
    pub(super) converter: u32,
}

#[derive(Default)]
pub struct Changes {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
}

#[derive(Serialize, Deserialize)]
struct About {
    file: String,
    /// Pages are not synced to disk one by one, so a refresh checks them before it relies on them.
    hash: String,
    page: Page,
}

impl Set {
    pub(super) fn new(name: String, source: Source) -> Self {
        let limits = Limits::default();
        Self { name, source, limits, pages: 0, fetched_at: 0, stopped_by: None, converter: 0 }
    }
}

#[derive(Clone)]
pub(super) struct Store(PathBuf);

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn pages(&self) -> PathBuf {
        self.0.join("pages")
    }

    pub fn create(&self) -> anyhow::Result<()> {
        let path = self.pages().join(".ibeamignore");
        if path.exists() {
            return Ok(());
        }
        write_private(&path, b".*\n").map_err(|error| write_error(&path, &error))
    }

    pub fn names(&self) -> Vec<String> {
        let entries = self.pages().read_dir().into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| names::check_name(name).is_ok()).collect();
        names.sort();
        names
    }

    pub fn set(&self, name: &str) -> anyhow::Result<Set> {
        let set = read_json(&self.pages().join(name).join(SET_FILE)).with_context(|| {
            format!(
                "the record of {name} can't be read; `ibeam docs remove {name}`, and add it again"
            )
        })?;
        Ok(Set { name: name.to_owned(), ..set })
    }

    /// All but the text of the page at `path`, which begins with its set's name.
    pub fn page(&self, path: &str) -> Option<Page> {
        let (name, file) = path.split_once('/')?;
        let about = self.pages().join(name).join(ABOUT_FOLDER).join(hash(file));
        read_json::<About>(&about).map(|about| about.page)
    }

    pub fn claim(&self, name: &str) -> anyhow::Result<Claim> {
        self.create()?;
        let work = self.0.join("work");
        let path = work.join(format!("{name}.lock"));
        let lock = create_private_folder(&work).and_then(|()| File::create(&path));
        let lock = lock.map_err(|error| write_error(&path, &error))?;
        let lock = match Locked::if_free(lock) {
            Err(TryLockError::WouldBlock) => {
                bail!("another command is changing {name}; let it end")
            }
            other => other?,
        };
        let claim = Claim { live: self.pages().join(name), aside: work.join(name), _lock: lock };
        claim.clear_aside();
        Ok(claim)
    }
}

/// The sole right to change one set.
pub(super) struct Claim {
    live: PathBuf,
    aside: PathBuf,
    _lock: Locked,
}

impl Claim {
    /// The stored pages that are whole.
    pub fn pages(&self) -> Vec<Page> {
        let with_text = |About { file, hash: expected, page }| {
            let markdown = fs::read_to_string(self.live.join(file)).ok()?;
            (hash(&markdown) == expected).then_some(Page { markdown, ..page })
        };
        let mut pages: Vec<_> = self.records().filter_map(with_text).collect();
        pages.sort_by(|a, b| a.address.cmp(&b.address));
        pages
    }

    /// Of pages with the same text, the one with the shortest address is kept.
    pub fn replace(self, set: &mut Set, mut pages: Vec<Page>) -> anyhow::Result<Changes> {
        pages.sort_by_cached_key(|page| (page.address.len(), page.address.clone()));
        let mut old: HashMap<_, _> = self.records().map(|it| (it.page.address, it.hash)).collect();
        let (mut texts, mut files, mut changes) =
            (HashSet::new(), HashSet::new(), Changes::default());
        for page in pages {
            let text_hash = hash(&page.markdown);
            if !texts.insert(text_hash.clone()) {
                continue;
            }
            match old.remove(&page.address) {
                None => changes.added += 1,
                Some(earlier) => changes.changed += usize::from(earlier != text_hash),
            }
            let file = names::for_page(&set.source, &page.address, &mut files);
            write(&self.aside.join(&file), page.markdown.as_bytes())?;
            let record = self.aside.join(ABOUT_FOLDER).join(hash(&file));
            write(&record, &serde_json::to_vec(&About { file, hash: text_hash, page })?)?;
        }
        changes.removed = old.len();
        set.pages = files.len();
        set.fetched_at = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        write_private(&self.aside.join(SET_FILE), &serde_json::to_vec(set)?)
            .and_then(|()| self.swap())
            .map_err(|error| write_error(&self.live, &error))?;
        Ok(changes)
    }

    pub fn remove(self) -> anyhow::Result<()> {
        fs::rename(&self.live, &self.aside).map_err(|error| write_error(&self.live, &error))
    }

    fn swap(&self) -> io::Result<()> {
        if !self.live.exists() {
            return fs::rename(&self.aside, &self.live);
        }
        if renameat_with(CWD, &self.aside, CWD, &self.live, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
        // Not every file system can exchange.
        let old = self.aside.with_extension("old");
        fs::rename(&self.live, &old)?;
        fs::rename(&self.aside, &self.live).inspect_err(|_| _ = fs::rename(&old, &self.live))
    }

    fn records(&self) -> impl Iterator<Item = About> {
        let entries = self.live.join(ABOUT_FOLDER).read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| read_json(&entry.path()))
    }

    fn clear_aside(&self) {
        for folder in [&self.aside, &self.aside.with_extension("old")] {
            // Usually there is none.
            _ = fs::remove_dir_all(folder);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.clear_aside();
    }
}

fn hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), create_private_folder);
    folder.and_then(|()| fs::write(path, bytes)).map_err(|error| write_error(path, &error))
}
