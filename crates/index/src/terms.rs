//! Turns text into keyed hashes of its terms.
//!
//! `parseHeaders` and `parse_headers` both give the stems of `parse`, `headers` and `parseheaders`.
//! A chunk that defines the name also gets terms that say so, set apart by a sign. Segments store
//! only the hashes, so any change to how a chunk's terms are made, the stemmer included, needs a new
//! segment version. Stop words affect queries alone.

use std::collections::BTreeSet;

use ibeam_protocol::keys::TermHasher;
use ibeam_protocol::words;

/// Seeded, like the usual hasher, and several times quicker on short words.
type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

const NAME_WORD_SIGN: char = ':';
const WHOLE_NAME_SIGN: char = '=';
const TERMS_PER_PAUSE: u32 = 1024;

/// An identifier's parts in lower case, then the whole of it if it has several.
fn words_of(identifier: &str) -> Vec<String> {
    let mut words: Vec<_> = words::searchable_parts(identifier).map(str::to_lowercase).collect();
    if words.len() > 1 {
        words.push(words.concat());
    }
    words
}

/// A name of one word keeps its case, which is all that tells a type from a variable.
fn whole_name(name: &str) -> String {
    match words_of(name).as_slice() {
        [_, .., whole] => format!("{WHOLE_NAME_SIGN}{whole}"),
        _ => format!("{WHOLE_NAME_SIGN}{name}"),
    }
}

pub struct QueryTerms {
    pub words: Vec<Word>,
    /// The names that the query may be spelling out.
    pub names: Vec<u64>,
    /// Whether it is nothing but one identifier.
    pub is_one_name: bool,
}

pub struct Word {
    pub in_text: u64,
    pub in_name: u64,
}

impl QueryTerms {
    pub fn new(query: &str, hasher: &TermHasher) -> Self {
        let identifiers: Vec<_> = words::identifiers(query).collect();
        let is_one_name = identifiers.len() == 1;
        let is_compound = |identifier: &&&str| words::parts(identifier).nth(1).is_some();
        let plain = words::of_query(query);

        let compounds = identifiers.iter().filter(is_compound).filter_map(|it| words_of(it).pop());
        let stems: BTreeSet<_> =
            plain.iter().cloned().chain(compounds).map(|it| words::stem(&it)).collect();
        let words = stems.iter().map(|stem| Word {
            in_text: hasher.hash(stem),
            in_name: hasher.hash(&format!("{NAME_WORD_SIGN}{stem}")),
        });

        let spelt = identifiers.iter().filter(|it| is_one_name || is_compound(it));
        let mut names: BTreeSet<_> = spelt.map(|name| whole_name(name)).collect();
        if !is_one_name {
            names
                .extend(plain.windows(2).map(|pair| format!("{WHOLE_NAME_SIGN}{}", pair.concat())));
        }
        let names = names.iter().map(|name| hasher.hash(name)).collect();
        Self { words: words.collect(), names, is_one_name }
    }
}

/// Numbers the terms of many texts from 0. Code repeats itself, so each distinct identifier is
/// split once, each word stemmed once and each term hashed once.
#[derive(Default)]
pub struct Vocabulary<'text> {
    /// Where each one's terms are in `spellings`.
    identifiers: HashMap<&'text str, (u32, u32)>,
    spellings: Vec<u32>,
    words: HashMap<String, u32>,
    terms: HashMap<String, u32>,
}

impl<'text> Vocabulary<'text> {
    /// The number of each occurrence of a term in `text`.
    pub fn number(&mut self, text: &'text str) -> Vec<u32> {
        let mut occurrences = Vec::with_capacity(text.len() / 4);
        for identifier in words::identifiers(text) {
            let (start, end) = match self.identifiers.get(identifier) {
                Some(&known) => known,
                None => self.spell(identifier),
            };
            occurrences.extend_from_slice(&self.spellings[start as usize..end as usize]);
        }
        occurrences
    }

    /// The numbers of the terms that say that a chunk defines `name`.
    pub fn number_name(&mut self, name: &str) -> Vec<u32> {
        let parts = words_of(name).into_iter().map(|word| words::stem(&word));
        let terms = parts.map(|stem| format!("{NAME_WORD_SIGN}{stem}")).chain([whole_name(name)]);
        terms.map(|term| number_term(&mut self.terms, term)).collect()
    }

    fn spell(&mut self, identifier: &'text str) -> (u32, u32) {
        let start = self.spellings.len() as u32;
        for word in words_of(identifier) {
            let new = |word: &String| number_term(&mut self.terms, words::stem(word));
            self.spellings.push(*self.words.entry(word).or_insert_with_key(new));
        }
        *self.identifiers.entry(identifier).or_insert((start, self.spellings.len() as u32))
    }

    /// Each term's hash, at its number.
    pub fn hashes(&self, hasher: &TermHasher) -> Vec<u64> {
        let mut hashes = vec![0; self.terms.len()];
        for (term, &number) in &self.terms {
            if number.is_multiple_of(TERMS_PER_PAUSE) {
                ibeam_host::priority::give_way();
            }
            hashes[number as usize] = hasher.hash(term);
        }
        hashes
    }
}

fn number_term(terms: &mut HashMap<String, u32>, term: String) -> u32 {
    let next = terms.len() as u32;
    *terms.entry(term).or_insert(next)
}
