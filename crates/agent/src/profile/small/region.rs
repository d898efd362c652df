//! Narrows search results down to the few lines that a task is about.
//!
//! Every line of the region is written out again, at a few tokens a second, and each is one more
//! that a small model may drop or garble.

use std::collections::BTreeSet;

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::words;

const MAX_LINES: usize = 20;
/// Each excerpt counts this much less than the one that search ranked above it.
const EACH_LATER_EXCERPT: f32 = 0.8;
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
    let in_blocks: Vec<_> = blocks.iter().map(|block| terms(&block.lines.join("\n"))).collect();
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
        // Words count again on the line that names the block, and where they stand together.
        scored.push(((score(found) + lines[0] + lines[best]) * block.weight, block.around(best)));
    }
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let mut paths = BTreeSet::new();
    scored
        .into_iter()
        .map(|(_, it)| it)
        .filter(|region| paths.insert(region.path.clone()))
        .collect()
}

impl Block<'_> {
    fn around(&self, line: usize) -> Region {
        let first =
            line.saturating_sub(MAX_LINES / 2).min(self.lines.len().saturating_sub(MAX_LINES));
        let last = self.lines.len().min(first + MAX_LINES) - 1;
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

/// Words, and also whole names as they are spelt.
fn terms(text: &str) -> BTreeSet<String> {
    let is_telling = |word: &&str| {
        (word.len() > 2 || word.starts_with(|first: char| first.is_ascii_digit()))
            && !FILLER.contains(&word.to_lowercase().as_str())
    };
    let names = words::identifiers(text).filter(is_telling).map(|name| format!("={name}"));
    let parts = words::identifiers(text).flat_map(words::parts).filter(is_telling);
    names.chain(parts.map(|word| word.to_lowercase().trim_end_matches('s').to_owned())).collect()
}
