//! Turns text into keyed hashes of its terms.
//!
//! `parseHeaders` and `parse_headers` both give the stems of `parse`, `headers` and
//! `parseheaders`. Segments store only the hashes, so any change to how a chunk's terms are made,
//! the stemmer included, needs a new segment version. Stop words affect queries alone.

use std::collections::HashMap;

use ibeam_protocol::keys::TermHasher;
use ibeam_protocol::words;
use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "does", "for", "from", "how",
    "i", "in", "is", "it", "its", "me", "of", "on", "or", "that", "the", "this", "to", "was", "we",
    "what", "when", "where", "which", "who", "why", "with",
];

/// An identifier's parts in lower case, then the whole of it if it has several.
fn words_of(identifier: &str) -> Vec<String> {
    let mut words: Vec<_> = words::parts(identifier).map(str::to_lowercase).collect();
    if words.len() > 1 {
        words.push(words.concat());
    }
    words
}

/// The distinct terms of a query. Stop words count only when it has nothing else.
pub fn of_query(query: &str, hasher: &TermHasher) -> Vec<u64> {
    let (stop_words, others): (Vec<_>, Vec<_>) = words::identifiers(query)
        .flat_map(words_of)
        .partition(|word| STOP_WORDS.contains(&word.as_str()));
    let mut vocabulary = Vocabulary::new();
    for word in if others.is_empty() { stop_words } else { others } {
        vocabulary.number_word(word);
    }
    let mut hashes = vocabulary.hashes(hasher);
    hashes.sort_unstable();
    hashes
}

/// Numbers the terms of many texts from 0. Code repeats itself, so each distinct identifier is
/// split once, each word stemmed once and each term hashed once.
pub struct Vocabulary<'text> {
    stemmer: Stemmer,
    identifiers: HashMap<&'text str, Box<[u32]>>,
    words: HashMap<String, u32>,
    terms: HashMap<String, u32>,
}

impl<'text> Vocabulary<'text> {
    pub fn new() -> Self {
        Self {
            stemmer: Stemmer::create(Algorithm::English),
            identifiers: HashMap::new(),
            words: HashMap::new(),
            terms: HashMap::new(),
        }
    }

    /// The number of each occurrence of a term in `text`.
    pub fn number(&mut self, text: &'text str) -> Vec<u32> {
        let mut occurrences = Vec::new();
        for identifier in words::identifiers(text) {
            if let Some(numbers) = self.identifiers.get(identifier) {
                occurrences.extend_from_slice(numbers);
            } else {
                let words = words_of(identifier).into_iter();
                let numbers: Box<[u32]> = words.map(|word| self.number_word(word)).collect();
                occurrences.extend_from_slice(&numbers);
                self.identifiers.insert(identifier, numbers);
            }
        }
        occurrences
    }

    fn number_word(&mut self, word: String) -> u32 {
        *self.words.entry(word).or_insert_with_key(|word| {
            let next = self.terms.len() as u32;
            *self.terms.entry(self.stemmer.stem(word).into_owned()).or_insert(next)
        })
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Each term's hash, at its number.
    pub fn hashes(&self, hasher: &TermHasher) -> Vec<u64> {
        let mut hashes = vec![0; self.len()];
        for (term, &number) in &self.terms {
            hashes[number as usize] = hasher.hash(term);
        }
        hashes
    }
}
