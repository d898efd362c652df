//! Keeps the results of installs, for all of one home's workers.
//!
//! Invariants: an entry appears whole, by one rename, and never changes. Whoever uses one holds a
//! shared lock on its record, and only those that nobody holds are removed. Locks die with their
//! processes, so `kill -9` leaves nothing to repair.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use ibeam_host::files::{create_private_folder, write_error};
use serde::{Deserialize, Serialize};

use crate::inputs::Sources;
use crate::project::{Project, name_of};
use crate::running::TICK;
use crate::{BuildError, trees};

/// Of an entry's layout and record, and of how installs are run.
pub(crate) const VERSION: &str = "v1";
pub(crate) const RECORD: &str = "record.json";
pub(crate) const HOME: &str = "home";
pub(crate) const PRODUCTS: &str = "project";

const MAX_BYTES: u64 = 20 << 30;
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 3600);
/// Anything else that is this old was left by a process that has gone.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
const BEAT: Duration = Duration::from_secs(1);
/// Whoever has the turn is taken for frozen after so long without a beat.
const SILENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub products: Vec<Product>,
    pub read: Sources,
    pub bytes: u64,
    pub notices: Vec<String>,
}

/// A file or folder that an install added to the project.
#[derive(Serialize, Deserialize)]
pub(crate) struct Product {
    pub path: OsString,
    pub files: u64,
}

impl Product {
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }
}

impl Record {
    pub fn products(&self) -> impl Iterator<Item = &Path> {
        self.products.iter().map(Product::path)
    }
}

pub(crate) struct Entry {
    folder: PathBuf,
    pub record: Record,
    pub lease: File,
}

impl Entry {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let lease = File::open(folder.join(RECORD))?;
        lease.try_lock_shared()?;
        // It may have been removed just before the lock was taken.
        folder.metadata()?;
        let record = serde_json::from_reader(BufReader::new(&lease))?;
        Ok(Self { folder: folder.to_owned(), record, lease })
    }

    pub fn home(&self) -> PathBuf {
        self.folder.join(HOME)
    }

    pub fn product(&self, path: &Path) -> PathBuf {
        self.folder.join(PRODUCTS).join(path)
    }

    fn serves(&self, project: &Project) -> bool {
        let has_place = |path: &Path| {
            !project.has(path)
                && !project.folders.contains(path)
                && project.top_of_new(path) == path
        };
        let is_there = |path: &Path| self.product(path).symlink_metadata().is_ok();
        // The Python that made a virtual environment may since have been removed.
        let python = self.home().join(".venv/bin/python3").read_link();
        self.home().is_dir()
            && self.record.products().all(|path| has_place(path) && is_there(path))
            && python.ok().is_none_or(|python| python.is_relative() || python.exists())
            && self.record.read.match_those_of(project)
    }

    fn last_used(&self) -> SystemTime {
        self.lease.metadata().and_then(|it| it.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

pub(crate) struct Cache {
    folder: PathBuf,
}

/// Until it is dropped, others wait rather than make the same install.
pub(crate) struct Turn {
    _heart: Option<mpsc::Sender<()>>,
}

impl Cache {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let folder = folder.join(VERSION);
        let real = create_private_folder(&folder).and_then(|()| folder.canonicalize());
        Ok(Self { folder: real.map_err(|error| write_error(&folder, &error))? })
    }

    /// One key may have several, made from different sources.
    pub fn find(&self, key: &str, project: &Project) -> Option<Entry> {
        let named = self.contents().filter(|path| name_of(path).starts_with(key));
        let entry = named.flat_map(|path| Entry::open(&path)).find(|it| it.serves(project))?;
        let _ = entry.lease.set_modified(SystemTime::now());
        Some(entry)
    }

    pub fn take_turn(
        &self,
        key: &str,
        tell: &dyn Fn(&str),
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Turn, BuildError> {
        let path = self.folder.join(format!("turn-{key}"));
        let file = File::options().create(true).append(true).open(&path);
        let file = file.map_err(|error| write_error(&path, &error))?;
        let (mut beat, mut heard_at) = (None, Instant::now());
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if beat.is_none() {
                tell("Waiting for another run that is making the same install");
            }
            let latest = Some(file.metadata().and_then(|it| it.modified()).ok());
            if is_cancelled() {
                return Err(BuildError::Cancelled);
            } else if latest != beat {
                (beat, heard_at) = (latest, Instant::now());
            } else if heard_at.elapsed() > SILENCE {
                return Ok(Turn { _heart: None });
            }
            std::thread::sleep(TICK);
        }
        let (heart, stopped) = mpsc::channel();
        let beating = std::thread::Builder::new().name("install".into()).spawn(move || {
            loop {
                let _ = file.set_modified(SystemTime::now());
                if stopped.recv_timeout(BEAT) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        beating.context("cannot start a thread")?;
        Ok(Turn { _heart: Some(heart) })
    }

    /// Takes a finished install's folder.
    pub fn keep(&self, key: &str, draft: &Path) -> anyhow::Result<Entry> {
        let arrival = trees::new_folder(&self.folder, "new-")?;
        let (arrived, kept) =
            (arrival.join("entry"), self.folder.join(name_of(&arrival).replacen("new", key, 1)));
        fs::rename(draft, &arrived)
            .or_else(|error| match error.kind() {
                ErrorKind::CrossesDevices => trees::copy_tree(draft, &arrived),
                _ => Err(error),
            })
            .and_then(|()| sync_file_system(&arrived))
            .map_err(|error| write_error(&arrival, &error))?;
        // Held first, so that no sweep can take it.
        let entry = Entry { folder: kept, ..Entry::open(&arrived)? };
        fs::rename(&arrived, &entry.folder).map_err(|error| write_error(&entry.folder, &error))?;
        let _ = fs::remove_dir(arrival);
        self.sweep();
        Ok(entry)
    }

    /// Removes what is too old, and then what has gone unused for longest, until the rest fits.
    fn sweep(&self) {
        let age = |time: SystemTime| time.elapsed().unwrap_or_default();
        let mut entries = Vec::new();
        for path in self.contents() {
            let changed = path.symlink_metadata().and_then(|it| it.modified());
            if name_of(&path).starts_with("old-") {
                let _ = trees::remove_tree(&path);
            } else if let Ok(entry) = Entry::open(&path) {
                entries.push((age(entry.last_used()), entry.record.bytes, path));
            } else if changed.is_ok_and(|time| age(time) > ABANDONED) {
                self.discard(&path);
            }
        }
        entries.sort();
        let mut total = 0;
        for (idle, bytes, path) in entries {
            total += bytes;
            if idle > MAX_IDLE || total > MAX_BYTES {
                self.discard(&path);
            }
        }
    }

    /// Unless it is in use. It loses its name first, so that nobody finds half of it.
    fn discard(&self, path: &Path) {
        let record = File::open(path.join(RECORD));
        let old = self.folder.join(format!("old-{}", name_of(path)));
        if !record.as_ref().is_ok_and(|it| it.try_lock().is_err()) && fs::rename(path, &old).is_ok()
        {
            let _ = trees::remove_tree(&old);
        }
    }

    fn contents(&self) -> impl Iterator<Item = PathBuf> {
        self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

/// Or a power cut could leave an entry that looks whole, and has empty files.
fn sync_file_system(path: &Path) -> io::Result<()> {
    let folder = File::open(path)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&folder)?;
    folder.sync_all()
}
