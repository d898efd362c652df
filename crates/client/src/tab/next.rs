//! The edit that follows from the user's latest changes.
//!
//! A repetition of the latest change is worked out here, and sends nothing anywhere. Only when there
//! is none is a model asked, and its reply is checked before it is proposed.

mod kinds;
mod rename;
mod rewrite;
mod scopes;
mod similar;
mod tokens;

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ibeam_protocol::tab::NextEditRequest;
use parking_lot::Mutex;

use self::rewrite::Region;
use self::tokens::hunks;
use super::Tab;
use super::buffer::{Snapshot, lines_around, slice};
use super::history::Change;
use super::link::SILENCE_LIMIT;

const MAX_FILE_BYTES: usize = 1 << 20;
/// The region that next-edit models are trained on.
const REGION_LINES: usize = 21;
const MAX_REGION_BYTES: usize = 4096;
const MAX_CHANGES_SENT: usize = 6;
const MAX_DISMISSED: usize = 64;
/// In these, that a word changed once says nothing of its other uses.
const PROSE: [&str; 8] =
    ["markdown", "plaintext", "text", "restructuredtext", "rst", "latex", "tex", "gitcommit"];

/// Applies to the buffer as it was when this was returned.
#[derive(Clone, Debug, PartialEq)]
pub struct NextEdit {
    pub path: PathBuf,
    /// In order, apart, and as small as reads well. They are accepted together.
    pub replacements: Vec<(Range<usize>, String)>,
}

type Replacement = (Range<usize>, String);

#[derive(Default)]
pub(super) struct NextEdits(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    /// Fingerprints of proposals.
    latest: Option<u64>,
    dismissed: VecDeque<u64>,
    /// The model's last answer, for which version and region. It is not asked twice.
    rewritten: Option<(u64, Range<usize>, Option<Proposal>)>,
}

#[derive(Clone)]
struct Proposal {
    replacements: Vec<Replacement>,
    fingerprint: u64,
}

/// A buffer's whole text.
struct Source<'a> {
    name: &'a str,
    language: &'a str,
    text: &'a str,
}

/// A change whose lines are still in the buffer as it left them.
struct Recent {
    start: usize,
    before: String,
    after: String,
}

impl Tab {
    /// Nothing if the buffer changes first.
    pub async fn next_edit(self: &Arc<Self>, path: &Path, cursor: usize) -> Option<NextEdit> {
        self.propose(path, cursor, true).await
    }

    /// As [`Self::next_edit`], but it never asks a model.
    pub async fn known_next_edit(self: &Arc<Self>, path: &Path, cursor: usize) -> Option<NextEdit> {
        self.propose(path, cursor, false).await
    }

    /// The user turned down the latest proposal, so it is not made again.
    pub fn dismiss_next_edit(&self) {
        let Memory { latest, dismissed, .. } = &mut *self.next_edits.0.lock();
        dismissed.extend(latest.take());
        dismissed.drain(..dismissed.len().saturating_sub(MAX_DISMISSED));
    }

    async fn propose(
        self: &Arc<Self>,
        path: &Path,
        cursor: usize,
        may_ask: bool,
    ) -> Option<NextEdit> {
        let changes = self.changes();
        let latest = changes.last()?.clone();
        let file = self.snapshot(path, false).filter(|it| it.text.byte_len() <= MAX_FILE_BYTES)?;
        let changes: Arc<[Change]> = changes.into_iter().filter(|it| it.path == path).collect();
        let file = Arc::new(file);
        let work = async {
            let own = changes.clone();
            if latest.path == path
                && let Some(repeated) = aside(&file, move |source| repetition(source, &own)).await
            {
                return Some(repeated);
            }
            let place = region_around(&file, cursor);
            let known = self.next_edits.0.lock().rewritten.clone();
            match known.filter(|(version, ..)| *version == file.version) {
                Some((_, region, answer)) if region == place || answer.is_some() => answer,
                _ if may_ask => self.rewrite(&file, place, changes, &latest).await,
                _ => None,
            }
        };
        let Proposal { replacements, fingerprint } = tokio::select! {
            biased;
            () = file.superseded() => return None,
            proposal = work => proposal?,
        };
        let mut memory = self.next_edits.0.lock();
        (!memory.dismissed.contains(&fingerprint)).then(|| {
            memory.latest = Some(fingerprint);
            NextEdit { path: path.to_owned(), replacements }
        })
    }

    async fn rewrite(
        self: &Arc<Self>,
        file: &Arc<Snapshot>,
        place: Range<usize>,
        changes: Arc<[Change]>,
        latest: &Change,
    ) -> Option<Proposal> {
        let model = self.link.model().filter(|model| model.abilities.edits)?;
        let mut sent = self.cleared_changes();
        sent.drain(..sent.len().saturating_sub(MAX_CHANGES_SENT));
        if sent.is_empty() || place.is_empty() || place.len() > MAX_REGION_BYTES {
            return None;
        }
        let shown = file.clear(place.clone());
        let request = NextEditRequest {
            path: file.name().to_owned(),
            language: file.language.clone(),
            snippets: self.snippets(file),
            changes: sent,
            original: before_change(file, &place, latest).unwrap_or_else(|| shown.clone()),
            current: shown.clone(),
        };
        let read = async {
            let mut pieces = model.connection.tab().next_edit(request).await?.into_inner();
            let mut reply = String::new();
            while let Some(piece) = pieces.message().await? {
                reply += &piece.text;
                if piece.cut_short || reply.len() > shown.len() + MAX_REGION_BYTES {
                    return Ok(None);
                }
            }
            Ok(Some(reply))
        };
        let reply = tokio::time::timeout(SILENCE_LIMIT, read).await.ok()?;
        let reply = reply.inspect_err(|failure| self.link.report(failure)).ok()?;

        let line_ending = file.line_ending(place.start);
        let region = Region { place: place.clone(), shown, line_ending };
        let proposal = aside(file, move |source| {
            let recent = still_there(source.text, &changes);
            let replacements = rewrite::replacements(source, &recent, &region, &reply?)?;
            let lines = replacements.iter().map(|(place, _)| line_at(source.text, place.start));
            let cause = (source.name, lines.collect::<Vec<_>>());
            Some(Proposal::new(source.text, cause, replacements))
        });
        let proposal = proposal.await;
        self.next_edits.0.lock().rewritten = Some((file.version, place, proposal.clone()));
        proposal
    }
}

impl Proposal {
    /// Two that have one cause, and put the same texts for the same, count as one.
    fn new(text: &str, cause: impl Hash, replacements: Vec<Replacement>) -> Self {
        let mut texts: Vec<_> =
            replacements.iter().map(|(old, new)| (&text[old.clone()], new)).collect();
        texts.dedup();
        let mut hasher = DefaultHasher::new();
        (cause, texts).hash(&mut hasher);
        Self { fingerprint: hasher.finish(), replacements }
    }
}

/// Parsing a file takes too long for a thread that keystrokes pass through.
async fn aside(
    file: &Arc<Snapshot>,
    work: impl FnOnce(&Source) -> Option<Proposal> + Send + 'static,
) -> Option<Proposal> {
    let file = file.clone();
    let work = move || {
        work(&Source { name: file.name(), language: &file.language, text: &file.text.to_string() })
    };
    tokio::task::spawn_blocking(work).await.ok()?
}

fn repetition(source: &Source, changes: &[Change]) -> Option<Proposal> {
    let is_code = !PROSE.contains(&source.language);
    let latest = changes.last().filter(|it| is_code && is_intact(source.text, it))?;
    let mut recent = still_there(source.text, changes);
    starting_points(source.text, changes).into_iter().find_map(|before| {
        recent.last_mut()?.before = before;
        let found = rename::follow(source, &recent).or_else(|| similar::follow(source, &recent));
        Some(Proposal::new(source.text, latest.id, found.filter(|it| !it.is_empty())?))
    })
}

/// What the latest change's lines have held, any of which other lines may still be like.
fn starting_points(text: &str, changes: &[Change]) -> Vec<String> {
    let Some((latest, earlier)) = changes.split_last() else { return Vec::new() };
    let mut points = vec![latest.before.clone()];
    // A pause, or a correction elsewhere in the line, parts what the user means as one change.
    for part in earlier.iter().rev() {
        if part.lines.start != latest.lines.start || points.last() != Some(&part.after) {
            break;
        }
        points.push(part.before.clone());
    }
    // The user had it repeated, and then went on with it.
    if let Some(copy) = earlier.last().filter(|it| it.id > latest.id && is_intact(text, it)) {
        let copied = hunks(&copy.before, &copy.after);
        let as_copied = hunks(&latest.before, &latest.after).into_iter().filter_map(|hunk| {
            let old = &latest.before[hunk.old.clone()];
            let same = copied.iter().find(|it| copy.before[it.old.clone()] == *old)?;
            Some((hunk.old, copy.after[same.new.clone()].to_owned()))
        });
        points.push(applied(&latest.before, &as_copied.collect::<Vec<_>>()));
    }
    points.dedup();
    points
}

fn is_intact(text: &str, change: &Change) -> bool {
    text.get(change.lines.clone()) == Some(&change.after)
}

fn still_there(text: &str, changes: &[Change]) -> Vec<Recent> {
    let recent = changes.iter().filter(|it| is_intact(text, it)).map(|it| Recent {
        start: it.lines.start,
        before: it.before.clone(),
        after: it.after.clone(),
    });
    recent.collect()
}

/// Centred on the cursor's line, as far as the file's ends allow.
fn region_around(file: &Snapshot, cursor: usize) -> Range<usize> {
    let text = &file.text;
    let line = text.line_of_byte(lines_around(text, cursor..cursor).start);
    let end = (line.saturating_sub(REGION_LINES / 2) + REGION_LINES).min(text.line_len());
    text.byte_of_line(end.saturating_sub(REGION_LINES))..text.byte_of_line(end)
}

/// The region as it was before `change`, cleared. `None` unless the change lies inside it.
fn before_change(file: &Snapshot, region: &Range<usize>, change: &Change) -> Option<String> {
    let lines = &change.lines;
    let is_inside =
        change.path == file.path && region.start <= lines.start && lines.end <= region.end;
    (is_inside && slice(&file.text, lines.clone()) == change.after).then(|| {
        file.clear(region.start..lines.start)
            + &file.clear_lines(&change.before)
            + &file.clear(lines.end..region.end)
    })
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default()
}

fn applied(text: &str, replacements: &[Replacement]) -> String {
    let mut result = text.to_owned();
    for (place, new) in replacements.iter().rev() {
        result.replace_range(place.clone(), new);
    }
    result
}
