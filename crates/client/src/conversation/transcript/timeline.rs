//! Which of a transcript's entries still count, after its undos, rewinds and redos.
//!
//! It is kept up as entries are added, so that no question takes a pass over all of them.

use std::ops::Range;

use ibeam_protocol::agent::{Wishes, record};
use ibeam_protocol::tools::INTERRUPTED;

use super::Entry;

#[derive(Default)]
pub struct Timeline {
    /// One for each prompt that there has ever been.
    pub tasks: Vec<Task>,
    /// Those that can be redone, latest last. A new run empties it.
    pub undos: Vec<Undo>,
    pub wishes: Wishes,
    /// One for each rewind that stands.
    rewound: Vec<Rewound>,
    /// The position of each note that tells the model of an undo or a redo, and its task.
    notes: Vec<(usize, usize)>,
    last_redone: Option<usize>,
    began_millis: u64,
}

struct Rewound {
    positions: Range<usize>,
    /// Notes about earlier tasks, whose files a rewind leaves as the notes say.
    spared: Vec<usize>,
}

pub struct Task {
    /// That of its prompt.
    pub position: usize,
    /// When the run that made its latest change began, or when it was redone.
    pub unix_millis: u64,
    /// The positions of its edits and commands that have not been undone.
    pub changes: Vec<usize>,
    is_rewound: bool,
}

pub struct Undo {
    pub task: usize,
    pub unix_millis: u64,
    /// What each attempt did to files.
    pub records: Vec<String>,
    pub is_rewind: bool,
    /// The tasks that it has finished with, and the changes that they had.
    taken: Vec<(usize, Vec<usize>)>,
}

impl Timeline {
    /// Takes in the last of `entries`.
    pub(super) fn follow(&mut self, entries: &[Entry]) {
        let Some((entry, earlier)) = entries.split_last() else { return };
        let position = earlier.len();
        match entry {
            Entry::Began { unix_millis } => {
                self.began_millis = *unix_millis;
                self.undos.clear();
            }
            // It would take the place of whatever a redo brought back.
            Entry::Record(record::Kind::Compaction(_)) => self.undos.clear(),
            Entry::Wishes(wishes) => self.wishes = wishes.clone(),
            Entry::Record(record::Kind::Prompt(_)) => self.tasks.push(Task {
                position,
                unix_millis: self.began_millis,
                changes: Vec::new(),
                is_rewound: false,
            }),
            Entry::Record(record::Kind::Note(_)) => {
                // A run begins with no undos, so its own notes have no task.
                let task = match earlier.last() {
                    Some(Entry::Redone { .. }) => self.last_redone,
                    _ => self.undos.last().map(|undo| undo.task),
                };
                self.notes.extend(task.map(|task| (position, task)));
            }
            Entry::Change(_) | Entry::Command { .. } | Entry::LeftRunning(_) => {
                self.add_change(position)
            }
            Entry::Ran { record, changes, head, .. } => {
                let is_start = |it: &Entry| matches!(it, Entry::Command { record: begun, .. } if begun == record);
                self.drop_changes(entries, is_start);
                if *changes > 0 || head.is_some() {
                    self.add_change(position);
                }
            }
            // An edit that failed changed nothing. After an interruption, only the disk can tell.
            Entry::Record(record::Kind::Result(result))
                if result.is_error && result.text != INTERRUPTED =>
            {
                let is_edit = |it: &Entry| matches!(it, Entry::Change(edit) if edit.call_id == result.call_id);
                self.drop_changes(entries, is_edit);
            }
            Entry::Reverting { task, record, unix_millis } => {
                let mut undo = self.undos.pop_if(|undo| undo.is_attempt_at(*task));
                let records = undo.take().map_or_else(Vec::new, |undo| undo.records);
                self.undos.push(Undo {
                    task: *task,
                    unix_millis: *unix_millis,
                    records: [records, vec![record.clone()]].concat(),
                    is_rewind: false,
                    taken: Vec::new(),
                });
            }
            Entry::Undone { task } => self.take(*task..*task + 1, false),
            Entry::Rewound { task } => self.rewind(*task, position),
            Entry::Redone { unix_millis } => self.redo(*unix_millis),
            _ => {}
        }
    }

    /// Each with its number among all tasks.
    pub fn live_tasks(&self) -> impl DoubleEndedIterator<Item = (usize, &Task)> {
        self.tasks.iter().enumerate().filter(|(_, task)| !task.is_rewound)
    }

    pub(super) fn live_positions(&self, count: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..count).filter(|position| {
            let mut rewinds = self.rewound.iter();
            !rewinds.any(|it| it.positions.contains(position) && !it.spared.contains(position))
        })
    }

    pub(super) fn was_just_rewound(&self) -> bool {
        self.undos.iter().any(|undo| undo.is_rewind)
    }

    fn current_task(&mut self) -> Option<&mut Task> {
        self.tasks.iter_mut().rfind(|task| !task.is_rewound)
    }

    fn add_change(&mut self, position: usize) {
        let began = self.began_millis;
        if let Some(task) = self.current_task() {
            task.unix_millis = began;
            task.changes.push(position);
        }
    }

    /// Looks only among those made since the latest reply, whose calls they belong to.
    fn drop_changes(&mut self, entries: &[Entry], is_dropped: impl Fn(&Entry) -> bool) {
        let is_reply = |entry: &Entry| matches!(entry, Entry::Record(record::Kind::Reply(_)));
        let reply = entries.iter().rposition(is_reply).unwrap_or(0);
        if let Some(Task { changes, .. }) = self.current_task() {
            let first = changes.partition_point(|&position| position < reply);
            changes.extract_if(first.., |position| is_dropped(&entries[*position])).for_each(drop);
        }
    }

    fn take(&mut self, numbers: Range<usize>, is_rewind: bool) {
        let tasks = self.tasks.iter_mut().enumerate();
        let tasks = tasks.filter(|(number, task)| numbers.contains(number) && !task.is_rewound);
        let taken = tasks.map(|(number, task)| {
            task.is_rewound = is_rewind;
            (number, std::mem::take(&mut task.changes))
        });
        let taken = taken.collect();
        if let Some(undo) = self.undos.last_mut().filter(|undo| undo.is_attempt_at(numbers.start)) {
            (undo.taken, undo.is_rewind) = (taken, is_rewind);
        }
    }

    fn rewind(&mut self, number: usize, position: usize) {
        let Some(start) = self.tasks.get(number).map(|task| task.position) else { return };
        self.take(number..self.tasks.len(), true);
        // With no prompt left, the next one starts afresh, system prompt and all.
        let start = if self.live_tasks().next().is_some() { start } else { 0 };
        let spared = self.notes.iter().filter(|(_, task)| *task < number);
        let spared = spared.map(|(position, _)| *position).collect();
        self.rewound.push(Rewound { positions: start..position, spared });
    }

    fn redo(&mut self, unix_millis: u64) {
        let Some(undo) = self.undos.pop() else { return };
        self.last_redone = Some(undo.task);
        if undo.is_rewind {
            self.rewound.pop();
        }
        for (number, changes) in undo.taken {
            let task = &mut self.tasks[number];
            (task.changes, task.is_rewound, task.unix_millis) = (changes, false, unix_millis);
        }
    }
}

impl Undo {
    /// Whether it was aimed at this task, and stopped short at a conflict or a crash.
    pub fn is_attempt_at(&self, task: usize) -> bool {
        self.task == task && self.taken.is_empty()
    }
}
