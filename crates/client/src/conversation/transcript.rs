//! One conversation's append-only file: what the model saw and said, and the journal of writes.
//!
//! It is JSON Lines, after a header with the format's version. A reply is recorded before its
//! writes begin, each change or command before it is made, and each result after. So whenever a
//! run is cut off, it can be told what every call did, and none is ever run twice.

mod recent;
mod timeline;

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use ibeam_host::files::{create_private_folder, write_error};
use ibeam_host::lock::Locked;
use ibeam_protocol::agent::{ModelCall, Prompt, Record, Reply, Span, ToolTiming, Wishes, record};
use ibeam_protocol::chat::{ToolCall, ToolResult};
use ibeam_protocol::tools::{INTERRUPTED, WRITE_SUCCEEDED};
use ibeam_tools::Change;
use serde::{Deserialize, Serialize};

pub(super) use self::timeline::Timeline;

const VERSION: u32 = 3;
const PARTLY_MADE: &str = "The run was interrupted, and only some of these files were changed.";
const MAY_HAVE_RUN: &str = "The run was interrupted after this call began, so it may have run, \
    wholly or in part. Its output was lost. Check what it did before you repeat it.";
const LOST: &str = "The result of this call was lost. Check what it did before you repeat it.";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    read_only: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// A command took the conversation up.
    Began {
        unix_millis: u64,
    },
    /// What the user asks of the router from here on.
    Wishes(Wishes),
    Record(record::Kind),
    Change(Change),
    /// A program that may change any file is about to start. `record` will list what it changed.
    Command {
        call_id: String,
        record: String,
    },
    /// That program has ended.
    Ran {
        record: String,
        changes: usize,
        /// The commits that git's HEAD went from and to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        head: Option<(String, String)>,
        /// What its checkpoint cost, before and after it together.
        #[serde(default)]
        micros: u64,
    },
    /// Commands are left running. `record` will list what changes until the next edit or command.
    LeftRunning(Stretch),
    Ended(Trace),
    /// An undo or a rewind to this task is about to make the changes in `record`.
    Reverting {
        task: usize,
        record: String,
        unix_millis: u64,
    },
    /// The changes made for this task, counting from 0, were reverted.
    Undone {
        task: usize,
    },
    /// So were those of all later tasks, and none of them is part of the conversation now.
    Rewound {
        task: usize,
    },
    /// The latest undo or rewind that still stood was taken back.
    Redone {
        unix_millis: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub record: String,
    /// If so, a change is as likely to be the user's.
    pub is_between_tasks: bool,
    /// How many of the record's changes an undo has already dealt with.
    pub undone: usize,
}

/// Where one run's time went. It holds no content.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Whether the model had its last word.
    pub finished: bool,
    /// From the command's start to its last token. The spans add up to this.
    pub ttlt_micros: u64,
    pub spans: Vec<Span>,
    /// In the order in which they were made.
    #[serde(default)]
    pub model_calls: Vec<ModelCall>,
    /// In the order in which they ended.
    #[serde(default)]
    pub tool_calls: Vec<ToolTiming>,
}

pub struct Transcript {
    path: PathBuf,
    header: Header,
    /// All of them, even those that were rewound.
    pub(super) entries: Vec<Entry>,
    pub(super) timeline: Timeline,
    /// How much of the file is whole lines.
    length: u64,
    /// Open and locked once this process may append.
    file: Option<Locked>,
}

impl Transcript {
    /// Does not wait for the disk, so a power cut may leave the file empty.
    pub(super) fn create(path: PathBuf, read_only: bool) -> anyhow::Result<Self> {
        let header = Header { version: VERSION, read_only };
        let line = serde_json::to_string(&header)? + "\n";
        let created = create_private_folder(path.parent().unwrap_or(&path)).and_then(|()| {
            let mut file =
                OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
            file.write_all(line.as_bytes())
        });
        created.map_err(|error| write_error(&path, &error))?;
        Ok(Self::blank(path, header, line.len()))
    }

    fn blank(path: PathBuf, header: Header, length: usize) -> Self {
        let (entries, timeline) = Default::default();
        Self { path, header, entries, timeline, length: length as u64, file: None }
    }

    pub(super) fn read(path: PathBuf) -> anyhow::Result<Self> {
        if let Some(mut transcript) = recent::take(&path) {
            transcript.take_in(&read_from(&path, transcript.length)?)?;
            return Ok(transcript);
        }
        let bytes = read_from(&path, 0)?;
        if bytes.is_empty() {
            return Ok(Self::blank(path, Header::default(), 0));
        }
        let first = whole_lines(&bytes).next().unwrap_or_default();
        let header: Header = serde_json::from_slice(first).with_context(|| damaged(&path, 1))?;
        ensure!(header.version <= VERSION, "{} is from a newer ibeam; upgrade", path.display());
        let mut transcript = Self::blank(path, header, first.len());
        transcript.take_in(&bytes[first.len()..])?;
        Ok(transcript)
    }

    fn take_in(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        for line in whole_lines(bytes) {
            let entry = serde_json::from_slice(line);
            self.push(entry.with_context(|| damaged(&self.path, self.entries.len() + 2))?, line);
        }
        Ok(())
    }

    fn push(&mut self, entry: Entry, line: &[u8]) {
        self.length += line.len() as u64;
        self.entries.push(entry);
        self.timeline.follow(&self.entries);
    }

    /// Takes the conversation over for writing, and answers the calls that a crash left open.
    pub(super) fn claim(self, root: &Path) -> anyhow::Result<Self> {
        let mut claimed = self.lock()?;
        claimed.settle(root)?;
        Ok(claimed)
    }

    pub(super) fn filled(self, records: Vec<record::Kind>) -> anyhow::Result<Self> {
        let mut filled = self.lock()?;
        records.into_iter().try_for_each(|record| filled.append(Entry::Record(record)))?;
        filled.file = None;
        Ok(filled)
    }

    /// Takes the conversation over, and leaves open calls as they are.
    pub(super) fn lock(mut self) -> anyhow::Result<Self> {
        ensure!(self.length > 0, damaged(&self.path, 1));
        let file = OpenOptions::new().append(true).open(&self.path);
        let file = file.map_err(|error| write_error(&self.path, &error))?;
        let file = match Locked::if_free(file) {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "conversation {} is running in another command; let that end first",
                    self.id()
                )
            }
            locked => locked?,
        };
        // Another command may have added to it since it was read.
        let added = read_from(&self.path, self.length)?;
        self.take_in(&added)?;
        if added.last().is_some_and(|&byte| byte != b'\n') {
            file.set_len(self.length)?;
        }
        self.file = Some(file);
        Ok(self)
    }

    pub fn id(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_read_only(&self) -> bool {
        self.header.read_only
    }

    /// Whether it has a prompt that was not rewound.
    pub fn has_task(&self) -> bool {
        self.timeline.live_tasks().next().is_some()
    }

    /// Whether it never had a prompt.
    pub fn is_blank(&self) -> bool {
        self.timeline.tasks.is_empty()
    }

    /// Those that were not rewound, oldest first. A rewind numbers them from 1.
    pub fn prompts(&self) -> impl Iterator<Item = &Prompt> {
        self.timeline.live_tasks().filter_map(|(_, task)| self.prompt_at(task.position))
    }

    pub(super) fn prompt_at(&self, position: usize) -> Option<&Prompt> {
        match self.entries.get(position)? {
            Entry::Record(record::Kind::Prompt(prompt)) => Some(prompt),
            _ => None,
        }
    }

    /// Whether the latest prompt has led to changes that can be undone.
    pub fn has_changes(&self) -> bool {
        self.timeline.live_tasks().next_back().is_some_and(|(_, task)| !task.changes.is_empty())
    }

    /// Whether its latest run came to its end, or was rewound.
    pub fn is_finished(&self) -> bool {
        self.timeline.was_just_rewound() || self.latest_trace().is_some_and(|trace| trace.finished)
    }

    /// `None` if the latest run is still going, or was killed.
    pub fn latest_trace(&self) -> Option<&Trace> {
        let since_began =
            self.entries.rsplit(|entry| matches!(entry, Entry::Began { .. })).next()?;
        since_began.iter().find_map(|entry| match entry {
            Entry::Ended(trace) => Some(trace),
            _ => None,
        })
    }

    /// Those that the user gave last. They hold for the whole conversation.
    pub fn wishes(&self) -> Wishes {
        self.timeline.wishes.clone()
    }

    pub(super) fn set_wishes(&mut self, wishes: Wishes) -> anyhow::Result<()> {
        if wishes == self.wishes() { Ok(()) } else { self.append(Entry::Wishes(wishes)) }
    }

    pub(super) fn begin(&mut self) -> anyhow::Result<()> {
        self.append(Entry::Began { unix_millis: unix_millis() })
    }

    /// Only a change is synced to disk: nothing else is needed to get a user's bytes back.
    pub(super) fn append(&mut self, entry: Entry) -> anyhow::Result<()> {
        let mut file = self.file.as_deref().context("the conversation is not open for writing")?;
        let line = serde_json::to_string(&entry)? + "\n";
        let is_change = matches!(entry, Entry::Change(_));
        let written = file.write_all(line.as_bytes());
        if let Err(error) = written.and_then(|()| if is_change { file.sync_data() } else { Ok(()) })
        {
            let _ = file.set_len(self.length);
            return Err(write_error(&self.path, &error));
        }
        self.push(entry, line.as_bytes());
        Ok(())
    }

    /// Gives each open call its result: success if its change is on disk, a warning if it started a
    /// program, else that it did nothing.
    pub(super) fn settle(&mut self, root: &Path) -> anyhow::Result<()> {
        let Some((reply, since)) = self.last_reply() else { return Ok(()) };
        let open = reply.calls().filter(|call| result_in(since, &call.id).is_none());
        let results: Vec<_> = open
            .map(|call| {
                let changes = since.iter().filter_map(|entry| match entry {
                    Entry::Change(change) if change.call_id == call.id => Some(change),
                    _ => None,
                });
                let (landed, missed): (Vec<_>, Vec<_>) =
                    changes.partition(|it| it.has_landed(root));
                let has_begun = since.iter().any(
                    |entry| matches!(entry, Entry::Command { call_id, .. } if *call_id == call.id),
                );
                match (landed.is_empty(), missed.is_empty()) {
                    (true, true) if has_begun => call.failure(MAY_HAVE_RUN),
                    (true, _) => call.failure(INTERRUPTED),
                    (false, true) => call.success(WRITE_SUCCEEDED),
                    // Not an error, since undo passes over the changes of a call that failed.
                    (false, false) => call.success(PARTLY_MADE),
                }
            })
            .collect();
        results.into_iter().try_for_each(|it| self.append(Entry::Record(record::Kind::Result(it))))
    }

    /// Those of the last reply that have no result.
    pub(super) fn open_calls(&self) -> Vec<ToolCall> {
        let Some((reply, since)) = self.last_reply() else { return Vec::new() };
        reply.calls().filter(|call| result_in(since, &call.id).is_none()).cloned().collect()
    }

    /// With the entries that follow it.
    fn last_reply(&self) -> Option<(&Reply, &[Entry])> {
        self.entries.iter().enumerate().rev().find_map(|(position, entry)| match entry {
            Entry::Record(record::Kind::Reply(reply)) => {
                Some((reply, &self.entries[position + 1..]))
            }
            _ => None,
        })
    }

    /// What the model has seen. Results follow their reply in the order of its calls, as the server
    /// had them, whichever finished first. Providers refuse a call or a result that stands alone,
    /// so whatever has happened to the file, each call gets one result and there are no others.
    pub(super) fn history(&self) -> Vec<Record> {
        let mut history = Vec::new();
        for position in self.timeline.live_positions(self.entries.len()) {
            let Entry::Record(record) = &self.entries[position] else { continue };
            if !matches!(record, record::Kind::Result(_)) {
                history.push(record.clone().into());
            }
            if let record::Kind::Reply(reply) = record {
                history.extend(reply.calls().map(|call| {
                    let result = result_in(&self.entries[position..], &call.id).cloned();
                    record::Kind::Result(result.unwrap_or_else(|| call.failure(LOST))).into()
                }));
            }
        }
        history
    }

    /// Those that were not rewound, in the order in which they were written.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &record::Kind> {
        let positions = self.timeline.live_positions(self.entries.len());
        positions.filter_map(|position| match &self.entries[position] {
            Entry::Record(record) => Some(record),
            _ => None,
        })
    }
}

fn result_in<'a>(entries: &'a [Entry], call_id: &str) -> Option<&'a ToolResult> {
    entries.iter().find_map(|entry| match entry {
        Entry::Record(record::Kind::Result(result)) if result.call_id == call_id => Some(result),
        _ => None,
    })
}

pub(super) fn unix_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

fn read_from(path: &Path, start: u64) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)
    });
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// A last line that a crash tore is left out.
fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes)
        .map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..=end])
}

fn damaged(path: &Path, line: usize) -> String {
    format!("{}, line {line} is damaged; move the file away", path.display())
}
