//! Narrows search results down to the few lines that a task is about.
//!
//! Every line of the region is written out again, at a few tokens a second, and each is one more
//! that a small model may drop or garble.

use std::collections::BTreeSet;

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::words;

const MAX_LINES: usize = 20;
/// When the task is about one line inside a longer block, this much is kept on either side of it.
const LINES_AROUND: usize = 4;
/// Prose mentions everything, and is seldom what a task that doesn't name it is about.
const PROSE: f32 = 0.5;
/// Each excerpt counts this much less than the one that search ranked above it.
const EACH_LATER_EXCERPT: f32 = 0.75;
/// A block with less than this share of the best one's score only misleads the model.
const PLAUSIBLE: f32 = 0.4;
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

struct Block<'a> {
    path: &'a str,
    start_line: u32,
    lines: Vec<&'a str>,
    weight: f32,
}

/// The best block of each file, best first: those that share the most, and the rarest, words with
/// the task.
pub(super) fn regions(instruction: &str, excerpts: &[&Excerpt]) -> Vec<Region> {
    let weights = std::iter::successors(Some(1.0), |weight| Some(weight * EACH_LATER_EXCERPT));
    let blocks: Vec<_> = excerpts
        .iter()
        .zip(weights)
        .flat_map(|(excerpt, weight)| blocks(excerpt, weight))
        .collect();
    let in_blocks: Vec<_> = blocks
        .iter()
        .map(|block| {
            terms(&format!("{}\n{}", words::file_stem(block.path), block.lines.join("\n")))
        })
        .collect();
    let wanted = terms(instruction);
    let score = |found: &BTreeSet<String>| -> f32 {
        let rarity = |term| 1.0 / in_blocks.iter().filter(|it| it.contains(term)).count() as f32;
        wanted.intersection(found).map(|term| rarity(term).sqrt()).sum()
    };

    let mut scored = Vec::new();
    for (block, found) in blocks.iter().zip(&in_blocks) {
        let lines: Vec<_> = block.lines.iter().map(|line| score(&terms(line))).collect();
        let best =
            (0..lines.len()).rev().max_by(|&a, &b| lines[a].total_cmp(&lines[b])).unwrap_or(0);
        // Words count again where they name the file or the block, and where they stand together.
        let again = score(&terms(words::file_stem(block.path))) + lines[0] + lines[best];
        scored.push(((score(found) + again) * block.weight, block.around(best)));
    }
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let best = scored.first().map_or(0.0, |(score, _)| *score);
    scored.retain(|(score, _)| *score >= best * PLAUSIBLE);
    let mut paths = BTreeSet::new();
    scored
        .into_iter()
        .map(|(_, it)| it)
        .filter(|region| paths.insert(region.path.clone()))
        .collect()
}

impl Block<'_> {
    fn around(&self, line: usize) -> Region {
        let end = self.lines.len() - 1;
        let (first, last) = if line == 0 || end <= 2 * LINES_AROUND {
            (0, end.min(MAX_LINES - 1))
        } else {
            (line.saturating_sub(LINES_AROUND), end.min(line + LINES_AROUND))
        };
        Region {
            path: self.path.to_owned(),
            start_line: self.start_line.saturating_add(first as u32),
            end_line: self.start_line.saturating_add(last as u32),
            best_line: self.lines[line].trim().to_owned(),
        }
    }
}

/// Splits where a blank line is followed by one that is no more indented than the block's first,
/// so a definition stays whole. So does a code fence, and a lone line stays with what follows.
fn blocks(excerpt: &Excerpt, weight: f32) -> Vec<Block<'_>> {
    let weight = if words::is_prose_file(&excerpt.path) { weight * PROSE } else { weight };
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut blocks, mut blanks, mut in_fence) = (Vec::<Block>::new(), Vec::new(), false);
    for (line, number) in excerpt.text.lines().zip(excerpt.start_line..u32::MAX) {
        if line.trim().is_empty() {
            blanks.push(line);
            continue;
        }
        match blocks.last_mut() {
            Some(Block { lines, .. })
                if blanks.is_empty()
                    || in_fence
                    || lines.len() == 1
                    || indent(line) > indent(lines[0]) =>
            {
                lines.extend(blanks.iter().copied().chain([line]));
            }
            _ => blocks.push(Block {
                path: &excerpt.path,
                start_line: number,
                lines: vec![line],
                weight,
            }),
        }
        blanks.clear();
        in_fence ^= line.starts_with("```");
    }
    blocks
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
