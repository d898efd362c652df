//! The user's latest change to a line, made again on the nearest line like it.

use std::ops::Range;

use ibeam_workspace::adds_syntax_error;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::tokens::{Hunk, hunks, is_name, is_word_part, shifted, starts, tokens};
use super::{Recent, Replacement, Source, applied};

/// How many lines are searched, each way.
const REACH: usize = 100;
const MAX_LINE_BYTES: usize = 300;
const MAX_CHANGED_BYTES: usize = 80;
/// The share of the shorter line's tokens that must match. Two words that differ count for half.
const LIKENESS: f32 = 0.6;
/// Each costs two parses of the file.
const MAX_TRIES: usize = 3;

/// A line without its indentation and ending.
struct Line<'a> {
    text: &'a str,
    tokens: Vec<&'a str>,
    starts: Vec<usize>,
    /// What is compared: each token's depth in brackets, and its text unless it is a word.
    shape: Vec<(i32, &'a str)>,
}

/// What the user did to a line.
struct Pattern<'a> {
    before: Line<'a>,
    /// Tokens of that line, and what replaced them.
    edits: Vec<(Range<usize>, &'a str)>,
}

pub(super) fn follow(source: &Source, recent: &[Recent]) -> Option<Vec<Replacement>> {
    let (latest, earlier) = recent.split_last()?;
    let pattern = Pattern::of(latest)?;
    let mut others = earlier.iter().filter_map(Pattern::of);
    let is_habit =
        others.any(|it| it.texts() == pattern.texts() && it.subjects() != pattern.subjects());

    let (text, end) = (source.text, latest.start + latest.after.len());
    let below = text[end..]
        .split_inclusive('\n')
        .take(REACH)
        .scan(end, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
    let above = text[..latest.start].split_inclusive('\n').rev().take(REACH);
    let above = above.scan(latest.start, |start, line| {
        *start -= line.len();
        Some((*start, line))
    });
    // Lines on which the user has just made this change, or its reverse.
    let reverse: Vec<_> = pattern.texts().into_iter().map(|(old, new)| (new, old)).collect();
    let is_settled = |start: usize| {
        let there = earlier.iter().filter(|it| it.start == start).filter_map(Pattern::of);
        there.map(|it| it.texts()).any(|texts| texts == pattern.texts() || texts == reverse)
    };
    let repeat = |(start, line): (usize, &str)| {
        let start = start + line.len() - line.trim_start().len();
        let edits = pattern.repeat(&Line::new(line)?, is_habit)?.into_iter();
        Some(edits.map(|(range, new)| (shifted(&range, start), new)).collect::<Vec<_>>())
    };
    let found = below.chain(above).filter(|(start, _)| !is_settled(*start)).filter_map(repeat);
    found.take(MAX_TRIES).find(|it| !adds_syntax_error(source.name, text, &applied(text, it)))
}

impl<'a> Line<'a> {
    fn new(line: &'a str) -> Option<Self> {
        let text = line.trim();
        if text.is_empty() || text.len() > MAX_LINE_BYTES || text.contains('\n') {
            return None;
        }
        let (tokens, mut depth) = (tokens(text), 0);
        let shape = tokens.iter().map(|&token| {
            depth -= i32::from(is_closer(token));
            let shape = (depth, if token.starts_with(is_word_part) { "" } else { token });
            depth += i32::from(is_opener(token));
            shape
        });
        Some(Self { text, shape: shape.collect(), starts: starts(&tokens), tokens })
    }

    /// For each token, the one in `other` that plays its part: equal ones first, then like ones.
    fn align(&self, other: &Self) -> Vec<Option<usize>> {
        let mut partners = vec![None; self.tokens.len()];
        for step in capture_diff_slices(Algorithm::Myers, &self.placed(), &other.placed()) {
            let pairs = step.old_range().zip(step.new_range());
            let pairs = pairs.take_while(|&(mine, theirs)| {
                matches!(step, DiffOp::Equal { .. }) || self.shape[mine] == other.shape[theirs]
            });
            pairs.for_each(|(mine, theirs)| partners[mine] = Some(theirs));
        }
        partners
    }

    fn placed(&self) -> Vec<(i32, &'a str)> {
        self.shape.iter().zip(&self.tokens).map(|((depth, _), token)| (*depth, *token)).collect()
    }

    fn marks(&self) -> impl Iterator<Item = usize> {
        (0..self.tokens.len()).filter(|&at| !self.tokens[at].trim().is_empty())
    }
}

impl<'a> Pattern<'a> {
    fn of(change: &'a Recent) -> Option<Self> {
        let (before, after) = (Line::new(&change.before)?, Line::new(&change.after)?);
        let hunks = hunks(before.text, after.text);
        let changed: usize = hunks.iter().map(|it| it.old.len().max(it.new.len())).sum();
        let index = |offset| before.starts.binary_search(&offset).ok();
        let edits = hunks
            .into_iter()
            .map(|Hunk { old, new }| Some((index(old.start)?..index(old.end)?, &after.text[new])));
        let edits: Vec<_> = edits.collect::<Option<_>>()?;
        let pattern = Self { before, edits };
        let is_spacing = |(old, new): &(&str, &str)| old.trim() == new.trim();
        (changed <= MAX_CHANGED_BYTES && !pattern.texts().iter().all(is_spacing)).then_some(pattern)
    }

    fn texts(&self) -> Vec<(&'a str, &'a str)> {
        let Line { text, starts, .. } = &self.before;
        self.edits
            .iter()
            .map(|(old, new)| (&text[starts[old.start]..starts[old.end]], *new))
            .collect()
    }

    fn subjects(&self) -> Vec<&'a str> {
        let subjects = self.edits.iter().filter_map(|(old, _)| self.subject(old));
        subjects.map(|at| self.before.tokens[at]).collect()
    }

    /// A change is repeated only where a name that it concerns recurs. Once the user has made it
    /// for two names it is a habit, and needs only a line of the same shape.
    fn repeat(&self, line: &Line<'a>, is_habit: bool) -> Option<Vec<Replacement>> {
        let (before, partners) = (&self.before, self.before.align(line));
        let is_same =
            |at: usize| partners[at].is_some_and(|it| line.tokens[it] == before.tokens[at]);
        let worth = |at| if is_same(at) { 1.0 } else { partners[at].map_or(0.0, |_| 0.5) };
        let shorter = before.marks().count().min(line.marks().count());
        let is_alike = before.marks().map(worth).sum::<f32>() >= LIKENESS * shorter as f32;
        let is_named = self.edits.iter().any(|(old, _)| self.subject(old).is_some_and(is_same));
        if !is_alike || !(is_named || is_habit) {
            return None;
        }
        let mut replacements: Vec<Replacement> = Vec::new();
        for (old, new) in &self.edits {
            let place = match old.is_empty() {
                true => self.gap(old.start, new, line, &partners).map(|at| at..at)?,
                false => partners[old.start].map(|first| first..first + old.len())?,
            };
            let place = *line.starts.get(place.start)?..*line.starts.get(place.end)?;
            let is_in_order = replacements.last().is_none_or(|(last, _)| last.end < place.start);
            if !is_in_order || line.text[place.clone()] != before.tokens[old.clone()].concat() {
                return None;
            }
            replacements.push((place, (*new).to_owned()));
        }
        Some(replacements)
    }

    /// The name that a change concerns: one that it replaced, or the function whose arguments it
    /// added to, or else the nearest one.
    fn subject(&self, old: &Range<usize>) -> Option<usize> {
        let Line { tokens, shape, .. } = &self.before;
        let is_named = |at: &usize| is_name(tokens[*at]);
        let callee = || {
            let depth =
                shape.get(old.start).filter(|(_, mark)| is_closer(mark) && old.is_empty())?.0;
            let opener =
                (0..old.start).rfind(|&at| is_opener(tokens[at]) && shape[at].0 == depth)?;
            opener.checked_sub(1).filter(is_named)
        };
        let next = || Some(old.end).filter(|at| *at < tokens.len() && is_named(at));
        let nearest = || next().or_else(|| (0..old.start).rfind(is_named));
        old.clone().find(is_named).or_else(callee).or_else(nearest)
    }

    /// Where in `line` to put what was added before token `at`, unless it has that already.
    fn gap(&self, at: usize, new: &str, line: &Line, partners: &[Option<usize>]) -> Option<usize> {
        let tokens = &self.before.tokens;
        let after_left = || Some(partners[at - 1]? + 1);
        let place = match tokens.get(at) {
            None => line.tokens.len(),
            Some(_) if at == 0 => 0,
            Some(next) if is_closer(next) || is_name(next) => partners[at]?,
            Some(_) => after_left().or(partners[at])?,
        };
        let (left, right) = line.text.split_at(line.starts[place]);
        let name = super::tokens::tokens(new).into_iter().find(|it| is_name(it));
        let has_name = name.is_some_and(|it| line.tokens.contains(&it) && !tokens.contains(&it));
        let has_it =
            left.trim_end().ends_with(new.trim()) || right.trim_start().starts_with(new.trim());
        // A second closing bracket is as likely to be meant as the first.
        (!has_name && (!has_it || is_closer(new))).then_some(place)
    }
}

fn is_opener(token: &str) -> bool {
    matches!(token, "(" | "[" | "{")
}

fn is_closer(token: &str) -> bool {
    matches!(token, ")" | "]" | "}")
}
