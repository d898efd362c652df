//! Pairs up the brackets and quotes of one line, in any language, finished or not.

/// What an editor puts after the cursor when its partner is typed.
pub(super) const CLOSERS: [char; 6] = [')', ']', '}', '"', '\'', '`'];

/// A pair, of which the line may have only one half.
pub(super) struct Pair {
    pub closer: char,
    pub opened: Option<usize>,
    pub closed: Option<usize>,
}

impl Pair {
    /// Where it closes, if it is open at this offset and closes later.
    pub fn closed_after(&self, offset: usize) -> Option<usize> {
        self.closed.filter(|&closed| closed >= offset && self.opened.is_none_or(|it| it < offset))
    }
}

/// Those that close are in the order in which they do.
pub(super) fn pairs(line: &str) -> Vec<Pair> {
    let (mut pairs, mut open) = (Vec::new(), Vec::<Pair>::new());
    let mut characters = line.char_indices();
    while let Some((at, character)) = characters.next() {
        let quote = open.last().map(|pair| pair.closer).filter(|closer| is_quote(*closer));
        let closer = match character {
            '\\' => {
                characters.next();
                continue;
            }
            _ if quote.is_some_and(|quote| quote != character) => continue,
            _ if quote.is_some() => None,
            '(' => Some(')'),
            '[' => Some(']'),
            '{' => Some('}'),
            '"' | '`' => Some(character),
            '\'' if opens_string(&line[..at], &line[at + 1..]) => Some(character),
            ')' | ']' | '}' => None,
            _ => continue,
        };
        if let Some(closer) = closer {
            open.push(Pair { closer, opened: Some(at), closed: None });
        } else {
            let partner = open.iter().rposition(|pair| pair.closer == character);
            let opened = partner.and_then(|index| open.remove(index).opened);
            pairs.push(Pair { closer: character, opened, closed: Some(at) });
        }
    }
    pairs.extend(open);
    pairs
}

fn is_quote(character: char) -> bool {
    matches!(character, '"' | '\'' | '`')
}

/// As opposed to being an apostrophe or a lifetime.
fn opens_string(before: &str, after: &str) -> bool {
    let word = &before[before.trim_end_matches(char::is_alphanumeric).len()..];
    let is_prefix = word.len() <= 2 && word.chars().all(|letter| "bfruBFRU".contains(letter));
    is_prefix && !before.ends_with(['&', '<']) && after.contains('\'')
}
