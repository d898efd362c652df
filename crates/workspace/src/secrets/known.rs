//! Remembers a file's secrets, so that a part of it can be cleared without reading the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::{Span, evident, find_with, repeats, searcher};

/// Enough for a secret that is not known yet, with the name that gives it away.
const LEAST_MARGIN: usize = 512;
/// Less than this is little more than a prefix that all tokens of its kind have.
const LEAST_REMAINS: usize = 12;

/// Every secret that a file has been seen to hold. Cheap to clone.
#[derive(Clone, Default)]
pub struct KnownSecrets {
    values: Arc<BTreeSet<String>>,
    searcher: Option<AhoCorasick>,
}

impl KnownSecrets {
    pub fn learn(&mut self, text: &str) {
        self.add(evident(text).map(|span| &text[span]));
    }

    /// Before an edit replaces `cut`: what it leaves of a secret may no longer look like one.
    pub fn learn_remains(&mut self, text: &str, cut: Span) {
        let known = self.searcher.iter().flat_map(|searcher| repeats(text, searcher));
        let broken = known.filter(|span| span.start < cut.end && cut.start < span.end);
        let remains = broken.flat_map(|span| [span.start..cut.start, cut.end..span.end]);
        let remains: Vec<_> = remains.filter(|span| span.len() >= LEAST_REMAINS).collect();
        self.add(remains.into_iter().map(|span| &text[span]));
    }

    fn add<'a>(&mut self, found: impl Iterator<Item = &'a str>) {
        let new: Vec<_> = found.filter(|value| !self.values.contains(*value)).collect();
        if !new.is_empty() {
            Arc::make_mut(&mut self.values).extend(new.into_iter().map(str::to_owned));
            self.searcher = searcher(&self.values.iter().map(String::as_str).collect());
        }
    }

    /// How far from a part of the file a secret that reaches into it may begin or end.
    pub fn margin(&self) -> usize {
        self.searcher.as_ref().map_or(0, AhoCorasick::max_pattern_len).max(LEAST_MARGIN)
    }

    pub(crate) fn find(&self, text: &str) -> Vec<Span> {
        find_with(text, self.searcher.as_ref())
    }
}
