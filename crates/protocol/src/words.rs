//! Splits code, paths and queries into words, the same way on client and server.
//!
//! Stored terms are hashes of these words, so a change in how they are split needs a new segment
//! format version.

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "does", "for", "from", "how",
    "i", "in", "is", "it", "its", "me", "of", "on", "or", "that", "the", "this", "to", "was", "we",
    "what", "when", "where", "which", "who", "why", "with",
];

/// Words that never mean anything but a file.
const ONLY_FILES: [&str; 4] = ["README", "CHANGELOG", "Makefile", "Dockerfile"];

/// In order and in lower case. Stop words count only when it has nothing else.
pub fn of_query(query: &str) -> Vec<String> {
    let all = identifiers(query).flat_map(searchable_parts).map(str::to_lowercase);
    let (stop_words, others): (Vec<_>, Vec<_>) =
        all.partition(|word| STOP_WORDS.contains(&word.as_str()));
    if others.is_empty() { stop_words } else { others }
}

/// Of a word in lower case.
pub fn stem(word: &str) -> String {
    // Most distinct words in code are numbers or end in one, and have no ending to lose.
    match word.ends_with(|last: char| last.is_ascii_alphabetic()) {
        true => Stemmer::create(Algorithm::English).stem(word).into_owned(),
        false => word.to_owned(),
    }
}

/// Runs of letters, digits and underscores.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|identifier| !identifier.is_empty())
}

pub fn is_identifier(text: &str) -> bool {
    identifiers(text).next() == Some(text)
}

/// The words of one identifier: `parseHTTPHeader_v2` gives `parse`, `HTTP`, `Header` and `v2`.
pub fn parts(identifier: &str) -> impl Iterator<Item = &str> {
    identifier.split('_').flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let (word, tail) = rest.split_at(first_word_len(rest));
            rest = tail;
            (!word.is_empty()).then_some(word)
        })
    })
}

/// Its [`parts`], with Chinese and Japanese, which show no word breaks, as each pair of characters.
pub fn searchable_parts(identifier: &str) -> impl Iterator<Item = &str> {
    let is_unspaced = |it: char| matches!(it, '\u{3040}'..='\u{9fff}' | '\u{f900}'..='\u{faff}');
    parts(identifier).flat_map(move |mut rest| {
        std::iter::from_fn(move || {
            let first = rest.chars().next()?;
            let run = rest.find(|it| is_unspaced(it) != is_unspaced(first)).unwrap_or(rest.len());
            let pair = rest[..run].char_indices().nth(2).filter(|_| is_unspaced(first));
            let (end, next) = pair.map_or((run, run), |(third, _)| (third, first.len_utf8()));
            let word = &rest[..end];
            rest = &rest[next..];
            Some(word)
        })
    })
}

fn first_word_len(text: &str) -> usize {
    let mut characters = text.char_indices().peekable();
    let mut previous = None::<char>;
    while let Some((offset, character)) = characters.next() {
        let lower_follows = characters.peek().is_some_and(|(_, next)| next.is_lowercase());
        if character.is_uppercase()
            && previous.is_some_and(|previous| !previous.is_uppercase() || lower_follows)
        {
            return offset;
        }
        previous = Some(character);
    }
    text.len()
}

/// The tokens of a sentence that may name files, such as `src/app.py`, `README` or `Makefile`.
pub struct Mentions {
    text: String,
    tokens: Vec<String>,
}

pub fn is_separator(character: char) -> bool {
    character.is_whitespace() || "`'\"(),:;?!@".contains(character)
}

impl Mentions {
    pub fn new(text: &str) -> Self {
        let tokens = text
            .split(is_separator)
            .map(|token| token.trim_end_matches('.'))
            .filter(|token| !token.is_empty());
        Self { text: text.to_owned(), tokens: tokens.map(str::to_owned).collect() }
    }

    pub fn names(&self, path: &str) -> bool {
        let stem = file_stem(path);
        let is_shouted = stem.len() > 3 && !stem.contains(char::is_lowercase);
        // No token holds `my notes/a.md`.
        let endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]).chain([path]);
        let mut odd = endings.filter(|ending| ending.contains(is_separator));
        let begins = |at| at == 0 || self.text[..at].ends_with(|it| is_separator(it) || it == '/');
        odd.any(|ending| self.text.match_indices(ending).any(|(at, _)| begins(at)))
            || self.tokens.iter().any(|token| {
                // In a sentence, `configure` and `security` are words, whatever files there are.
                let is_word = self.tokens.len() > 1 && token.chars().all(char::is_lowercase);
                let above = path.strip_suffix(token.trim_start_matches("./")).filter(|_| !is_word);
                above.is_some_and(|above| above.is_empty() || above.ends_with('/'))
                    || (is_shouted && token == stem)
                    || (ONLY_FILES.contains(&stem) && token.eq_ignore_ascii_case(stem))
            })
    }
}

/// A file's name up to its first dot, not counting one that it starts with.
pub fn file_stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').find(|part| !part.is_empty()).unwrap_or(name)
}

pub fn is_prose_file(path: &str) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension);
    matches!(extension, Some("md" | "mdx" | "rst" | "txt" | "adoc")) || path.ends_with("README")
}

/// Whether a path is that of a test, an example or vendored code.
pub fn is_side_file(path: &str) -> bool {
    const SIDE_WORDS: [&str; 12] = [
        "test", "tests", "testdata", "spec", "fixtures", "example", "examples", "sample",
        "samples", "bench", "benches", "vendor",
    ];
    identifiers(path)
        .flat_map(parts)
        .any(|word| SIDE_WORDS.iter().any(|it| it.eq_ignore_ascii_case(word)))
}
