//! Tells a shared server what became of suggestions, in counts and times and no text, and holds
//! back those that it has learned are seldom taken.
//!
//! Editors don't all say when one is taken, so that is read from the next change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ibeam_acceptance::EXPLORED_ONE_IN;
use ibeam_protocol::accounts::{self, Fate, Filter, ReportRequest};
use tokio::sync::mpsc;

use super::link::Link;
use super::{Rope, Suggestion};

const BATCH: usize = 256;
const GATHERING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Feedback {
    /// Absent with a private server.
    fates: Option<mpsc::Sender<accounts::Suggestion>>,
    latest: Option<Offered>,
    followed: u32,
    contradicted: u32,
}

struct Offered {
    path: PathBuf,
    suggestion: Suggestion,
    at: Instant,
    facts: accounts::Suggestion,
    is_shown: bool,
}

impl Feedback {
    /// Its task ends when it is dropped.
    pub fn start(link: &Arc<Link>) -> Self {
        if link.server.shared_host().is_none() {
            return Self::default();
        }
        let ((fates, mut waiting), link) = (mpsc::channel(BATCH), link.clone());
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                tokio::time::sleep(GATHERING).await;
                let rest = std::iter::from_fn(|| waiting.try_recv().ok());
                let suggestions = [first].into_iter().chain(rest).collect();
                if let Some(connection) = link.connection() {
                    connection.report(ReportRequest { suggestions, reverted_edits: 0 });
                }
            }
        });
        Self { fates: Some(fates), ..Self::default() }
    }

    /// Returns whether to show it. `facts` lacks what is counted here.
    pub fn offer(
        &mut self,
        path: &Path,
        suggestion: &Suggestion,
        mut facts: accounts::Suggestion,
        filter: Option<&Filter>,
    ) -> bool {
        let same =
            self.latest.as_ref().filter(|it| it.path == path && it.suggestion == *suggestion);
        match same.map(|it| it.is_shown) {
            _ if self.fates.is_none() => return true,
            Some(is_shown) if is_shown || !facts.was_invoked => return is_shown,
            Some(_) => self.latest = None,
            None => self.settle(Fate::Dismissed, 0),
        }
        facts.characters = suggestion.text.chars().count() as u32;
        facts.lines = suggestion.text.lines().count() as u32;
        let signals = facts.signals.get_or_insert_default();
        (signals.followed, signals.contradicted) = (self.followed, self.contradicted);
        let passes = filter.is_none_or(|filter| ibeam_acceptance::shows(filter, &facts));
        facts.one_in = if passes { 1 } else { EXPLORED_ONE_IN };
        let is_shown = fastrand::u32(0..facts.one_in) == 0;
        let (path, suggestion) = (path.to_owned(), suggestion.clone());
        self.latest = Some(Offered { path, suggestion, at: Instant::now(), facts, is_shown });
        is_shown
    }

    pub fn note_change(&mut self, path: &Path, old: &Rope, new: &Rope) {
        let Some(Offered { suggestion, .. }) = self.latest.as_ref().filter(|it| it.path == path)
        else {
            return;
        };
        let (Suggestion { replaces, text }, growth) =
            (suggestion, new.byte_len() as isize - old.byte_len() as isize);
        let is_inside = replaces.start <= new.byte_len() && new.is_char_boundary(replaces.start);
        let after = is_inside.then(|| new.byte_slice(replaces.start..));
        let pairs = after.iter().flat_map(|it| it.chars()).zip(text.chars());
        let same: String = pairs.take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        let is_whole = same == *text && growth == text.len() as isize - replaces.len() as isize;
        let taken = match is_whole {
            true => text.chars().count(),
            false => same.get(..growth.max(0) as usize).map_or(0, |it| it.chars().count()),
        };
        match taken {
            0 => self.settle(Fate::Dismissed, 0),
            1 => self.settle(Fate::Typed, 0),
            _ => self.settle(if is_whole { Fate::Accepted } else { Fate::PartlyAccepted }, taken),
        }
    }

    fn settle(&mut self, fate: Fate, accepted: usize) {
        let Some(Offered { at, facts, is_shown, .. }) = self.latest.take() else { return };
        (self.followed, self.contradicted) = match fate {
            Fate::Dismissed => (0, self.contradicted.saturating_add(1)),
            _ => (self.followed.saturating_add(1), 0),
        };
        if let Some(fates) = self.fates.as_ref().filter(|_| is_shown) {
            let _ = fates.try_send(accounts::Suggestion {
                fate: fate.into(),
                accepted_characters: accepted as u32,
                shown_ms: at.elapsed().as_millis() as u32,
                ..facts
            });
        }
    }
}
