//! Lets the next run check the guard, should ibeam be killed while a command runs.
//!
//! Each session holds a lock on one file, which is empty unless a command is yet to be checked.
//! Then its last whole line says how the guard was. A witness process adds a line as ibeam dies,
//! which dates the file, and so parts what commands made from what the user has made since.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use ibeam_host::lock::Locked;
use ibeam_workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::{Accepted, Guard, Suspect};

const FOLDER: &str = "commands";
/// Names the version of the format.
const EXTENSION: &str = "v1";
const WITNESS: &str = r#"read -r _; [ -s "$0" ] && printf '\nended\n' >> "$0""#;
const ENDED: &[u8] = b"\nended\n";
/// Commands die with ibeam, but not in the same instant.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Journal {
    path: PathBuf,
    file: Locked,
    witness: Child,
    last: Option<Entry>,
}

/// Not as paths, which JSON takes only if they are UTF-8.
#[derive(PartialEq, Serialize, Deserialize)]
struct Entry {
    names: Vec<OsString>,
    links: Vec<(OsString, OsString)>,
    present: Vec<OsString>,
    unreadable: Vec<OsString>,
    repositories: Vec<OsString>,
}

/// When a session that was killed had commands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Lifetime {
    began: SystemTime,
    ended: SystemTime,
}

impl Lifetime {
    /// Goes by the two times of a file that no command can set.
    pub(super) fn is_before(self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| {
            let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
            let is_its_own =
                found.created().is_ok_and(|made| (self.began..=self.ended).contains(&made));
            SystemTime::UNIX_EPOCH + changed > self.ended && !is_its_own
        })
    }
}

impl Journal {
    pub fn open(state: &Path) -> io::Result<Self> {
        let folder = state.join(FOLDER);
        ibeam_host::files::create_private_folder(&folder)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let draft = folder.join(format!("{}-{now}", std::process::id()));
        let file = File::options().append(true).create_new(true).open(&draft)?;
        // Locked before it has its name, or another run could take it for abandoned.
        let file = Locked::wait_for(file)?;
        let path = draft.with_extension(EXTENSION);
        fs::rename(&draft, &path)?;
        let mut witness = Command::new("/bin/sh");
        witness.args(["-c", WITNESS]).arg(std::path::absolute(&path)?);
        witness.env_clear().current_dir("/").process_group(0);
        witness.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { path, file, witness: witness.spawn()?, last: None })
    }

    pub fn record(&mut self, guard: &Guard) -> io::Result<()> {
        let Accepted { names, links, present, unreadable, .. } = &guard.accepted;
        let [names, present, unreadable, repositories] =
            [names, present, unreadable, &guard.repositories.users]
                .map(|paths| paths.iter().map(OsString::from).collect());
        let links = links.iter().map(|(link, target)| (link.into(), target.into())).collect();
        let entry = Entry { names, links, present, unreadable, repositories };
        if self.last.as_ref() != Some(&entry) {
            (&*self.file).write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes())?;
            self.last = Some(entry);
        }
        Ok(())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.last.take().map_or(Ok(()), |_| self.file.set_len(0))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.witness.wait();
        if self.last.is_none() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Undoes what the commands of sessions that were killed did to the guard, and returns a sentence
/// for each thing. `state` is the workspace's private folder. With no such session, it only lists that.
pub fn settle(workspace: &Workspace, state: &Path) -> Vec<String> {
    let paths = state.join(FOLDER).read_dir().into_iter().flatten().flatten().map(|it| it.path());
    let mut report = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)) {
        let Some(file) = File::open(&path).ok().and_then(|it| Locked::if_free(it).ok()) else {
            continue;
        };
        if let Some((entry, lifetime)) = read(&path, &file) {
            let mut guard = Guard::new(workspace, state);
            let [names, present, unreadable, users] =
                [entry.names, entry.present, entry.unreadable, entry.repositories]
                    .map(|paths| paths.into_iter().map(PathBuf::from).collect());
            let links = entry.links.into_iter().map(|(link, to)| (link.into(), to.into()));
            let links = links.collect();
            guard.accepted = Accepted { names, links, present, unreadable, contents: None };
            guard.repositories.users = users;
            report.extend(guard.restore(Suspect::Killed(lifetime)));
        }
        let _ = fs::remove_file(&path);
    }
    report
}

fn read(path: &Path, file: &File) -> Option<(Entry, Lifetime)> {
    let (bytes, found) = (fs::read(path).ok()?, file.metadata().ok()?);
    let mut lines = bytes.rsplit(|&byte| byte == b'\n');
    let entry = lines.find_map(|line| serde_json::from_slice(line).ok())?;
    // If the witness died too, as in a power cut, a command may have run until now.
    let ended = found.modified().ok().filter(|_| bytes.ends_with(ENDED));
    let ended = ended.unwrap_or_else(SystemTime::now) + GRACE;
    Some((entry, Lifetime { began: found.created().unwrap_or(SystemTime::UNIX_EPOCH), ended }))
}
