//! Splits code, paths and queries into words, the same way on client and server.
//!
//! Stored terms are hashes of these words, so a change here needs a new segment format version.

/// Runs of letters, digits and underscores.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|identifier| !identifier.is_empty())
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
