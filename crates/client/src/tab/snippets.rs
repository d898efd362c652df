//! Code from elsewhere that may bear on what is being typed.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::index::Signals;
use ibeam_protocol::tab::Snippet;
use ibeam_protocol::watcher::SearchRequest;
use ibeam_protocol::words;
use ibeam_tools::{Answer, Question};
use ibeam_workspace::Policy;
use similar::{ChangeTag, TextDiff};
use tokio::time::timeout;

use super::Tab;
use super::buffer::{Snapshot, boundary, end_within, locate, start_within};
use super::link::Model;
use crate::{Event, Frontend};

const MAX_OTHER_BUFFERS: usize = 3;
const MAX_EDITS: usize = 4;
const MAX_HITS: u32 = 6;
/// Less than this of a file tells a model nothing.
const LEAST_BYTES: usize = 80;
/// The names in this much text before the cursor are what is searched for.
const QUERY_BYTES: usize = 600;
const QUERY_NAMES: usize = 24;
/// Results serve until the cursor is this far from where they were sought.
const RESULTS_REACH: usize = 300;
const SYNC_PATIENCE_MILLIS: u32 = 100;
const SEARCH_LIMIT: Duration = Duration::from_secs(2);

/// What the index has on the code at one place.
pub(super) struct Related {
    /// `None` if the index was not whole, so it is worth asking again.
    sought_at: Option<usize>,
    hits: Vec<Excerpt>,
}

/// A snippet, and the file whose standing decides whether it may still be sent.
#[derive(Clone, PartialEq)]
pub(super) struct Sourced {
    pub source: PathBuf,
    snippet: Snippet,
}

impl Sourced {
    fn new(source: PathBuf, path: String, text: String) -> Self {
        Self { source, snippet: Snippet { path, text } }
    }

    pub fn still_allowed(snippets: &[Self], policy: &Policy) -> Vec<Snippet> {
        let is_allowed = |it: &&Self| locate(policy, &it.source).is_ok_and(|it| !it.gitignored());
        snippets.iter().filter(is_allowed).map(|it| it.snippet.clone()).collect()
    }
}

impl Tab {
    /// What the model is being shown along with this buffer.
    pub(super) fn snippets(&self, snapshot: &Snapshot) -> Vec<Snippet> {
        let frame = self.state.lock().frame.clone().filter(|frame| frame.is_of(&snapshot.path));
        frame.map_or_else(Vec::new, |it| Sourced::still_allowed(&it.snippets, &snapshot.policy))
    }

    /// From what is at hand, the most lasting first. `shown` ends at the cursor.
    pub(super) fn gather_snippets(
        &self,
        model: &Model,
        snapshot: &Snapshot,
        shown: Range<usize>,
    ) -> Vec<Sourced> {
        let budget = model.abilities.snippet_bytes as usize;
        if budget < LEAST_BYTES {
            return Vec::new();
        }
        let size =
            |snippets: &[Sourced]| snippets.iter().map(|it| it.snippet.text.len()).sum::<usize>();
        let cursor = shown.end;
        let shown = shown.start..cursor + model.abilities.suffix_bytes as usize;
        let edits = within(budget / 4, self.edits(snapshot, &shown, cursor));
        let buffers = within(budget / 2, self.other_buffers(snapshot, budget / 2));
        let room = budget - size(&edits) - size(&buffers);
        let mut hits = self.hits(snapshot, &shown, room / 2);
        hits.retain(|hit| !buffers.iter().any(|it| it.snippet.text.contains(&hit.snippet.text)));
        // Within each kind, the best goes nearest to the cursor.
        [within(room, hits), buffers, edits]
            .into_iter()
            .flat_map(|it| it.into_iter().rev())
            .collect()
    }

    /// As diffs, the latest first. The one being typed would change the prompt at each keystroke.
    fn edits(&self, snapshot: &Snapshot, shown: &Range<usize>, cursor: usize) -> Vec<Sourced> {
        let diffs = self.changes().into_iter().rev().filter_map(|change| {
            let is_own = change.path == snapshot.path;
            if is_own && (change.lines.start..=change.lines.end).contains(&cursor) {
                return None;
            }
            let file = self.snapshot_under(&snapshot.policy, &change.path, false)?;
            let (before, after) =
                (file.clear_lines(&change.before), file.clear_lines(&change.after));
            if is_own && shown.contains(&change.lines.start) && before.trim().is_empty() {
                return None;
            }
            let name = format!("{}.diff", file.name());
            Some(Sourced::new(change.path, name, diff(&before, &after)))
        });
        diffs.take(MAX_EDITS).collect()
    }

    /// Around where the user last was in each, the latest first.
    fn other_buffers(&self, snapshot: &Snapshot, budget: usize) -> Vec<Sourced> {
        let mut others: Vec<_> = (self.state.lock().buffers.iter())
            .filter(|(path, buffer)| **path != snapshot.path && !buffer.text.is_empty())
            .map(|(path, buffer)| (Reverse(*buffer.version.borrow()), path.clone(), buffer.caret))
            .collect();
        others.sort_unstable();
        let allowed = others.into_iter().filter_map(|(_, path, caret)| {
            Some((self.snapshot_under(&snapshot.policy, &path, false)?, caret))
        });
        let others: Vec<_> = allowed.take(MAX_OTHER_BUFFERS).collect();
        let share = budget / others.len().max(1);
        let excerpts = others.into_iter().map(|(other, caret)| {
            let end = end_within(&other.text, boundary(&other.text, caret), share / 3);
            let start = start_within(&other.text, end, share);
            let text = other.clear(start..end_within(&other.text, start, share));
            Sourced::new(other.path.clone(), other.name().to_owned(), lines_within(share, &text))
        });
        excerpts.collect()
    }

    /// The best first. The index knows only what is saved, so an open file's lines are its buffer's.
    fn hits(&self, snapshot: &Snapshot, shown: &Range<usize>, longest: usize) -> Vec<Sourced> {
        let (related, open): (_, Vec<_>) = {
            let buffers = &self.state.lock().buffers;
            let related = buffers.get(&snapshot.path).and_then(|it| it.related.clone());
            (related, buffers.keys().cloned().collect())
        };
        let hits = related.iter().flat_map(|related| &related.hits).filter_map(|hit| {
            let mut named = open.iter().filter(|path| path.ends_with(&hit.path));
            let buffer = named.find_map(|path| {
                self.snapshot_under(&snapshot.policy, path, false)
                    .filter(|it| it.name() == hit.path)
            });
            let Some(buffer) = buffer else {
                let source = self.project.root().join(&hit.path);
                return Some(Sourced::new(
                    source,
                    hit.path.clone(),
                    lines_within(longest, &hit.text),
                ));
            };
            let offset =
                |line: u32| buffer.text.byte_of_line(buffer.text.line_len().min(line as usize));
            let (start, end) = (offset(hit.start_line.saturating_sub(1)), offset(hit.end_line));
            let is_shown = buffer.path == snapshot.path && start < shown.end && shown.start < end;
            let text = buffer.clear(start..end.min(end_within(&buffer.text, start, longest)));
            (!is_shown).then(|| Sourced::new(buffer.path, hit.path.clone(), text))
        });
        hits.collect()
    }

    /// Searches for the names near the cursor, if the workspace is being indexed. Nobody waits.
    pub(super) async fn fetch_related(&self, model: &Model, snapshot: &Snapshot, cursor: usize) {
        let known = self.state.lock().buffers.get(&snapshot.path).and_then(|it| it.related.clone());
        let sought_at = known.and_then(|related| related.sought_at);
        if model.abilities.snippet_bytes == 0
            || sought_at.is_some_and(|at| at.abs_diff(cursor) < RESULTS_REACH)
        {
            return;
        }
        let start = cursor.saturating_sub(QUERY_BYTES);
        let nearby = snapshot.clear(start..cursor.max(start + QUERY_BYTES / 2));
        let request = SearchRequest {
            query: query(&nearby),
            limit: MAX_HITS,
            patience_millis: Some(SYNC_PATIENCE_MILLIS),
            // Names find definitions, and a vector would take a core from the model.
            signals: Signals::Terms.into(),
        };
        let Some(watcher) = self.project.running_watcher(&self.link.server).await else { return };
        let Ok(Ok(results)) = timeout(SEARCH_LIMIT, watcher.search_with(request, &Unseen)).await
        else {
            return;
        };
        let hits = results.hits.into_iter().filter_map(|hit| hit.excerpt).collect();
        let related = Related { sought_at: (!results.partial).then_some(cursor), hits };
        if let Some(buffer) = self.state.lock().buffers.get_mut(&snapshot.path) {
            buffer.related = Some(Arc::new(related));
        }
    }
}

/// The last different names in the text.
fn query(text: &str) -> String {
    let names: Vec<_> = words::identifiers(text).filter(|name| name.len() > 2).collect();
    let mut seen = HashSet::new();
    let latest = names.into_iter().rev().filter(|name| seen.insert(*name));
    latest.take(QUERY_NAMES).collect::<Vec<_>>().join(" ")
}

fn diff(before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    let changed = diff.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal);
    changed.map(|line| format!("{}{line}", line.tag())).collect()
}

/// Those that are not blank and fit, in order.
fn within(mut budget: usize, mut snippets: Vec<Sourced>) -> Vec<Sourced> {
    snippets.retain(|Sourced { snippet, .. }| {
        let left = budget.checked_sub(snippet.text.len());
        let left = left.filter(|_| !snippet.text.trim().is_empty());
        budget = left.unwrap_or(budget);
        left.is_some()
    });
    snippets
}

fn lines_within(bytes: usize, text: &str) -> String {
    let fitting = &text[..text.floor_char_boundary(bytes)];
    let whole_lines = fitting.rfind('\n').map_or(0, |at| at + 1);
    text[..if text.len() <= bytes { text.len() } else { whole_lines }].to_owned()
}

/// For a search that the user did not ask for.
struct Unseen;

impl Frontend for Unseen {
    fn show(&self, _: Event<'_>) {}

    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
}
