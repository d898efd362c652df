//! Tells a shared server what became of suggestions: counts and times, and no text.
//!
//! Editors don't all say when one is taken, so that is read from the next change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ibeam_protocol::accounts::{self, Fate, ReportRequest};
use tokio::sync::mpsc;

use super::link::Link;
use super::{Rope, Suggestion};

const BATCH: usize = 256;
const GATHERING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Feedback {
    /// Absent with a private server.
    fates: Option<mpsc::Sender<accounts::Suggestion>>,
    shown: Option<Shown>,
}

struct Shown {
    path: PathBuf,
    suggestion: Suggestion,
    at: Instant,
    facts: accounts::Suggestion,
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
        Self { fates: Some(fates), shown: None }
    }

    /// `facts` lacks what is counted here.
    pub fn show(&mut self, path: &Path, suggestion: &Suggestion, facts: accounts::Suggestion) {
        let is_same = |it: &Shown| it.path == path && it.suggestion == *suggestion;
        if self.fates.is_some() && !self.shown.as_ref().is_some_and(is_same) {
            self.settle(Fate::Dismissed, 0);
            let (path, suggestion) = (path.to_owned(), suggestion.clone());
            self.shown = Some(Shown { path, suggestion, at: Instant::now(), facts });
        }
    }

    pub fn note_change(&mut self, path: &Path, old: &Rope, new: &Rope) {
        let Some(Shown { suggestion, .. }) = self.shown.as_ref().filter(|it| it.path == path)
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
        if let (Some(Shown { suggestion, at, facts, .. }), Some(fates)) =
            (self.shown.take(), &self.fates)
        {
            let _ = fates.try_send(accounts::Suggestion {
                fate: fate.into(),
                characters: suggestion.text.chars().count() as u32,
                lines: suggestion.text.lines().count() as u32,
                accepted_characters: accepted as u32,
                shown_ms: at.elapsed().as_millis() as u32,
                ..facts
            });
        }
    }
}
