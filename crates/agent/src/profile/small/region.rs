//! Narrows search results down to the few lines that a task is about.
//!
//! Every line of the region is written out again, at a few tokens a second, and each is one more
//! that a small model may drop or garble.

use std::collections::BTreeSet;

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::words::{self, Mentions, is_separator};

use super::blocks::{Block, DOCSTRING, blocks, commentary, indent, opens_body};
use super::rewritten::STATEMENTS;

const MAX_LINES: usize = 20;
/// Code this short is not cut: shown part of it, a small model makes up the rest.
const SHORT_LINES: usize = 12;
/// When the task is about one line inside a longer block, this much is kept on either side of it.
const LINES_AROUND: usize = 4;
/// Each excerpt counts this much less than the one that search ranked above it.
const EACH_LATER_EXCERPT: f32 = 0.75;
/// A block with less than this share of the best one's score only misleads the model.
const PLAUSIBLE: f32 = 0.4;
/// Comments repeat the words of the code that they are about, and of much else.
const COMMENTARY: f32 = 0.3;
/// A name that the task spells as code says more than a word does.
const SYMBOL: f32 = 3.0;
/// A task that names a function is more often about it than about its callers.
const DEFINITION: f32 = 2.0;
const FILLER: [&str; 24] = [
    "the", "and", "for", "from", "that", "this", "with", "when", "add", "make", "change", "new",
    "set", "its", "into", "instead", "should", "also", "use", "say", "says", "file", "line",
    "function",
];

pub(super) struct Region {
    pub(super) path: String,
    pub(super) start_line: u32,
    pub(super) end_line: u32,
    pub(super) best_line: String,
}

/// The plausible blocks, best first: those that share the most, and the rarest, words with
/// the task.
pub(super) fn regions(instruction: &str, excerpts: &[&Excerpt]) -> Vec<Region> {
    let weights = std::iter::successors(Some(1.0), |weight| Some(weight * EACH_LATER_EXCERPT));
    let blocks: Vec<_> = excerpts
        .iter()
        .zip(weights)
        .flat_map(|(excerpt, weight)| blocks(excerpt, weight))
        .collect();
    let in_blocks: Vec<_> = blocks.iter().map(|block| terms(&block.lines.join("\n"))).collect();
    let rarity = |term: &String| {
        (in_blocks.iter().filter(|found| found.contains(term)).count().max(1) as f32).sqrt().recip()
    };
    // A file's name says nothing of where in it to look.
    let is_path = |token: &str| {
        let mentions = token.contains(['/', '.']).then(|| Mentions::new(token));
        mentions.is_some_and(|mentions| excerpts.iter().any(|it| mentions.names(&it.path)))
    };
    let instruction = String::from_iter(instruction.split_inclusive(is_separator).map(|piece| {
        let token = piece.trim_end_matches(is_separator);
        if is_path(token) { &piece[token.len()..] } else { piece }
    }));
    let symbols = symbols(&instruction);
    let is_symbol = |term: &str| term.strip_prefix('=').is_some_and(|name| symbols.contains(name));
    let wanted = Wanted {
        terms: terms(&instruction)
            .into_iter()
            .map(|term| (rarity(&term) * if is_symbol(&term) { SYMBOL } else { 1.0 }, term))
            .collect(),
        symbols,
        commentary: if ["comment", "doc"].iter().any(|it| instruction.contains(it)) {
            1.0
        } else {
            COMMENTARY
        },
    };

    let mut scored: Vec<_> = blocks.iter().map(|block| wanted.judge(block)).collect();
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let best = scored.first().map_or(0.0, |(score, _)| *score);
    scored.retain(|(score, _)| *score >= best * PLAUSIBLE);
    scored.into_iter().map(|(_, region)| region).collect()
}

/// What a task is about.
struct Wanted {
    /// Each after its worth.
    terms: Vec<(f32, String)>,
    symbols: BTreeSet<String>,
    /// What a comment counts for, beside code.
    commentary: f32,
}

impl Wanted {
    fn judge(&self, block: &Block<'_>) -> (f32, Region) {
        let weights: Vec<_> =
            commentary(block).map(|is| if is { self.commentary } else { 1.0 }).collect();
        let found: Vec<_> = block.lines.iter().map(|line| terms(line)).collect();
        let lines = 0..block.lines.len();
        let of_line = |line: usize, except: &BTreeSet<String>| {
            let subject = words::identifiers(block.lines[line]).next().unwrap_or_default();
            // A line that sets a name is more about it than one that uses it.
            weights[line]
                * (self.worth(&(&found[line] - except))
                    + self.worth(&(&terms(subject) - except)) / 2.0)
        };
        let nothing = BTreeSet::new();
        let opening = weights.iter().position(|&weight| weight == 1.0).unwrap_or(0);
        let anywhere = self.terms.iter().map(|(worth, term)| {
            let places = lines.clone().filter(|&line| found[line].contains(term));
            worth * places.map(|line| weights[line]).fold(0.0, f32::max)
        });
        // Words count again where they name the file or the block, and where they stand together.
        let together = lines.clone().map(|line| of_line(line, &nothing)).fold(0.0, f32::max);
        let named = self.worth(&terms(words::file_stem(block.path))) + of_line(opening, &nothing);

        // "In f, use x" is about the line with x, of the block that f opens.
        let opens_body =
            block.lines.get(opening + 1).is_some_and(|next| opens_body(block.lines[opening], next));
        let settled = if opens_body { &found[opening] } else { &nothing };
        let inner = lines
            .clone()
            .filter(|&line| weights[line] == 1.0)
            .map(|line| (of_line(line, settled), line));
        let best = inner.rev().max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score > 0.0);
        let best = best.map_or(opening, |(_, line)| line);
        let preview =
            if of_line(best, &nothing) >= of_line(opening, &nothing) { best } else { opening };
        let region = block.around(best, best == opening && opens_body, preview);
        let standing =
            if opens_body && self.is_defined_by(block.lines[opening]) { DEFINITION } else { 1.0 };
        ((anywhere.sum::<f32>() + together + named) * standing * block.weight, region)
    }

    fn is_defined_by(&self, opening: &str) -> bool {
        let head = opening.split(['(', '<', ':', '=', '{']).next().unwrap_or_default();
        let head = Vec::from_iter(words::identifiers(head));
        head.last().is_some_and(|name| self.symbols.contains(name.trim_matches('_')))
            && !STATEMENTS.contains(&head[0])
    }

    fn worth(&self, found: &BTreeSet<String>) -> f32 {
        self.terms.iter().filter(|(_, term)| found.contains(term)).map(|(worth, _)| worth).sum()
    }
}

impl Block<'_> {
    /// All of a short block, or of a definition that the task names, if it fits; else the line's paragraph.
    fn around(&self, line: usize, is_definition: bool, preview: usize) -> Region {
        let end = self.lines.len() - 1;
        // Half a docstring invites the model to finish it.
        let is_filled = |&line: &usize| {
            !self.lines[line].trim().is_empty() && !self.lines[line].contains(DOCSTRING)
        };
        let is_short = end < SHORT_LINES && !self.lines.iter().any(|it| it.contains(DOCSTRING));
        let (first, last) = if is_short && !words::is_prose_file(self.path) {
            (0, end)
        } else if is_definition && end < line + MAX_LINES {
            (line, end)
        } else {
            let above = (0..line).rev().take_while(is_filled).take(LINES_AROUND).count();
            let below = (line + 1..=end).take_while(is_filled).take(LINES_AROUND).count();
            // So does an `if` without its body.
            let is_whole = |&last: &usize| {
                self.lines.get(last + 1).is_none_or(|next| indent(next) <= indent(self.lines[last]))
            };
            (line - above, (line..=line + below).rev().find(is_whole).unwrap_or(line + below))
        };
        Region {
            path: self.path.to_owned(),
            start_line: self.start_line.saturating_add(first as u32),
            end_line: self.start_line.saturating_add(last as u32),
            best_line: self.lines[preview].trim().to_owned(),
        }
    }
}

/// The names that are spelt as code: of several words, in backticks, or called.
fn symbols(text: &str) -> BTreeSet<String> {
    let joined = words::identifiers(text).filter(|name| words::parts(name).nth(1).is_some());
    let quoted = text.split('`').skip(1).step_by(2).flat_map(words::identifiers);
    let called = text.split_inclusive('(').filter_map(|piece| {
        let before = piece.strip_suffix('(')?;
        words::identifiers(before).last().filter(|name| before.ends_with(name))
    });
    joined.chain(quoted).chain(called).map(|name| name.trim_matches('_').to_owned()).collect()
}

/// Words, whole names as they are spelt, and numbers such as `30` or `2.1.0`.
fn terms(text: &str) -> BTreeSet<String> {
    let is_telling =
        |word: &&str| word.len() > 2 && !FILLER.contains(&word.to_lowercase().as_str());
    let names = words::identifiers(text)
        .filter(is_telling)
        .map(|name| format!("={}", name.trim_matches('_')));
    let parts = words::identifiers(text).flat_map(words::parts).filter(is_telling);
    let numbers = text.split(|character: char| !character.is_ascii_digit() && character != '.');
    let numbers = numbers.map(|number| number.trim_matches('.')).filter(|number| number.len() > 1);
    let plain = parts.chain(numbers).map(|it| it.to_lowercase().trim_end_matches('s').to_owned());
    names.chain(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn likeliest(instruction: &str, text: &str) -> (u32, u32) {
        let (path, text) = ("lib/queue.py".into(), text.into());
        let excerpt = Excerpt { path, start_line: 1, text, ..Excerpt::default() };
        let region = regions(instruction, &[&excerpt]).remove(0);
        (region.start_line, region.end_line)
    }

    #[test]
    fn a_region_ends_neither_within_a_short_block_nor_in_a_condition_without_its_body() {
        let text = "def f():\n    retry_limit = 3\n    a()\n    b()\n    if c:\n        if d:\n            e()";
        assert_eq!(likeliest("raise retry_limit to 5", text), (1, 7));
        let long = text.to_owned() + &"\n    g()".repeat(SHORT_LINES);
        assert_eq!(likeliest("raise retry_limit to 5", &long), (1, 4));
    }

    #[test]
    fn a_named_function_comes_before_its_caller() {
        let text = "def drain(jobs, worker):\n    worker.run(jobs, backoff(jobs))\n\n\
                    def backoff(count):\n    return count";
        for name in ["`backoff`", "backoff()"] {
            assert_eq!(likeliest(&format!("With many jobs, {name} stalls"), text), (4, 5));
        }
    }

    #[test]
    fn a_lone_line_is_no_part_of_the_function_after_it() {
        let text = "import time\n\ndef backoff(count):\n    return count";
        assert_eq!(likeliest("Double `backoff`", text), (3, 4));
        assert_eq!(likeliest("Double LIMIT", "LIMIT = 10\n\nMAX_LIMIT = 100"), (1, 3));
    }

    #[test]
    fn the_files_own_name_picks_no_place_in_it() {
        let text = "import lib.queue\nimport os\n\ndef f():\n    return 90";
        assert_eq!(likeliest("In lib/queue.py, lower 90 to 60", text), (4, 5));
        let text = "def put_job():\n    pass\n\ndef take_job():\n    pass";
        assert_eq!(likeliest("Fix lib/queue.py:take_job", text), (4, 5));
    }
}
