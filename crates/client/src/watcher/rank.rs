//! Reranks the server's matches with what only the client knows: paths and text.

use std::collections::{HashMap, HashSet};

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::watcher::Hit;
use ibeam_protocol::words::{self, Mentions, file_stem, is_prose_file, is_side_file};
use ibeam_workspace::IndexedFile;

const MAX_PATH_MATCHES: usize = 20;

// Added to a match's score, which runs from 0 to 1.
const FILE_NAMED: f32 = 1.0;
const NAME_MATCHES: f32 = 0.4;
const FOLDER_MATCHES: f32 = 0.1;
const DEFINES_SYMBOL: f32 = 0.6;
const DEFINES_WORDS: f32 = 0.3;
const HAS_QUOTATION: f32 = 0.6;

// A score is multiplied by these.
const TEST_OR_EXAMPLE: f32 = 0.5;
const PROSE: f32 = 0.7;
const EACH_FOLDER_DEEPER: f32 = 0.98;
const EACH_LATER_HIT_IN_A_FILE: f32 = 0.7;

const DEFINING_WORDS: [&str; 13] = [
    "fn",
    "def",
    "func",
    "function",
    "class",
    "struct",
    "enum",
    "trait",
    "interface",
    "type",
    "module",
    "const",
    "macro_rules",
];

/// How likely a file is to be what someone wants, from its path alone.
pub(super) fn usefulness(path: &str) -> f32 {
    let kind = match (is_side_file(path), is_prose_file(path)) {
        (true, _) => TEST_OR_EXAMPLE,
        (false, true) => PROSE,
        (false, false) => 1.0,
    };
    kind * EACH_FOLDER_DEEPER.powi(path.matches('/').count() as i32)
}

pub(super) struct Query {
    words: HashSet<String>,
    mentions: Mentions,
    /// Its identifiers that don't read as plain words.
    symbols: HashSet<String>,
    /// What it has between quotation marks or backticks.
    quotations: Vec<String>,
}

impl Query {
    pub(super) fn new(text: &str) -> Self {
        let is_alone = words::identifiers(text).nth(1).is_none();
        let symbols = words::identifiers(text).filter(|it| {
            is_alone || it.contains('_') || it.chars().skip(1).any(char::is_uppercase)
        });
        let quotations =
            ['"', '`'].into_iter().flat_map(|mark| text.split(mark).skip(1).step_by(2));
        Self {
            words: words_of(text).filter(|word| word.len() > 2).map(singular).collect(),
            mentions: Mentions::new(text),
            symbols: symbols.map(str::to_owned).collect(),
            quotations: quotations.filter(|it| it.len() > 2).map(str::to_owned).collect(),
        }
    }

    /// The files whose paths fit best, for the server to include whatever their text says.
    pub(super) fn best_named<'a>(
        &self,
        files: impl Iterator<Item = &'a IndexedFile>,
    ) -> impl Iterator<Item = &'a IndexedFile> {
        let mut named: Vec<_> = files
            .map(|file| (self.path_score(&file.path), file))
            .filter(|(score, _)| *score > FOLDER_MATCHES)
            .map(|(score, file)| (score * usefulness(&file.path), file))
            .collect();
        named.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        named.into_iter().take(MAX_PATH_MATCHES).map(|(_, file)| file)
    }

    pub(super) fn rerank(&self, mut hits: Vec<Hit>, limit: usize) -> Vec<Hit> {
        let best_first = |a: &Hit, b: &Hit| b.score.total_cmp(&a.score);
        for hit in &mut hits {
            let Some(Excerpt { path, text, .. }) = &hit.excerpt else { continue };
            let prior =
                if self.mentions.names(path) { usefulness(path).sqrt() } else { usefulness(path) };
            hit.score = (hit.score + self.path_score(path) + self.text_score(text)) * prior;
        }
        hits.sort_by(best_first);
        let mut weights = HashMap::new();
        for hit in &mut hits {
            let path = hit.excerpt.as_ref().map(|excerpt| excerpt.path.clone());
            let weight = weights.entry(path).or_insert(1.0);
            hit.score *= *weight;
            *weight *= EACH_LATER_HIT_IN_A_FILE;
        }
        hits.sort_by(best_first);
        hits.truncate(limit);
        hits
    }

    fn path_score(&self, path: &str) -> f32 {
        let (stem, parent) = (file_stem(path), path.rsplit('/').nth(1).unwrap_or_default());
        let named = if self.mentions.names(path) { FILE_NAMED } else { 0.0 };
        named + NAME_MATCHES * self.share_of(stem) + FOLDER_MATCHES * self.share_of(parent)
    }

    fn text_score(&self, text: &str) -> f32 {
        let defined = text.lines().filter_map(defined_name).map(|name| {
            if self.symbols.contains(name) {
                DEFINES_SYMBOL
            } else {
                DEFINES_WORDS * self.share_of(name).powi(2)
            }
        });
        let is_quoted = self.quotations.iter().any(|quotation| text.contains(quotation));
        let sets_symbol = text.lines().filter_map(set_name).any(|name| self.symbols.contains(name));
        defined.fold(if sets_symbol { DEFINES_SYMBOL } else { 0.0 }, f32::max)
            + if is_quoted { HAS_QUOTATION } else { 0.0 }
    }

    /// The share of a name's words that the query has.
    fn share_of(&self, name: &str) -> f32 {
        let shared = words_of(name).filter(|word| self.words.contains(&singular(word))).count();
        shared as f32 / words_of(name).count().max(1) as f32
    }
}

/// The name that a line gives a value to at any depth, as in `name = 1` or `"name": 1`.
fn set_name(line: &str) -> Option<&str> {
    let line = line.trim_start();
    line.split_once(" = ").or(line.split_once(": ")).map(|(name, _)| name.trim_matches(['"', '\'']))
}

/// The name that a line defines, as in `pub async fn name` or `NAME = 1` at the margin.
fn defined_name(line: &str) -> Option<&str> {
    let mut identifiers = words::identifiers(line).take(5);
    let first = identifiers.next()?;
    if line.strip_prefix(first).is_some_and(|rest| rest.starts_with(" = ")) {
        return Some(first);
    }
    let mut previous = first;
    let is_code = line.trim_start().starts_with(first);
    identifiers.find(|it| is_code && DEFINING_WORDS.contains(&std::mem::replace(&mut previous, it)))
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    words::identifiers(text).flat_map(words::parts)
}

fn singular(word: &str) -> String {
    let word = word.to_lowercase();
    match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word.trim_end_matches('s').to_owned(),
    }
}
