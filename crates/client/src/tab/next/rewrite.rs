//! Turns a model's rewrite of a region into replacements, or refuses it.

use std::ops::Range;

use ibeam_workspace::{adds_syntax_error, placeholders};

use super::tokens::{Hunk, differences, hunks, shifted, starts};
use super::{Recent, Replacement, Source, applied};

/// How many more lines a rewrite may remove than it adds.
const MAX_LINES_LOST: usize = 3;
/// How many of the region's lines it may change.
const MAX_LINES_CHANGED: usize = 12;

/// Whole lines of the buffer.
pub(super) struct Region {
    pub place: Range<usize>,
    /// What the model was shown of them: as many lines, with LF endings and no secrets.
    pub shown: String,
    pub line_ending: &'static str,
}

pub(super) fn replacements(
    source: &Source,
    recent: &[Recent],
    region: &Region,
    reply: &str,
) -> Option<Vec<Replacement>> {
    let reply = with_ending_of(&region.shown, &reply.replace("\r\n", "\n"));
    let raw = &source.text[region.place.clone()];
    let skipped = raw.len() - raw.trim_start_matches('\u{feff}').len();
    let (raw, start) = (&raw[skipped..], region.place.start + skipped);
    let (shown_lines, raw_starts) = (lines(&region.shown), starts(&lines(raw)));
    let shown_starts = starts(&shown_lines);
    let in_raw = |offset| raw_starts.get(shown_starts.binary_search(&offset).ok()?).copied();
    let ends_file = region.place.end == source.text.len();

    let (mut found, mut removed, mut added) = (Vec::new(), 0, 0);
    for Hunk { old, new } in differences(&shown_lines, &lines(&reply)) {
        let is_last = old.end == region.shown.len();
        let place = in_raw(old.start)?..in_raw(old.end)?;
        let (old, new) = (&region.shown[old], &reply[new]);
        let is_same = |a: &str, b: &str| filled(a).eq(filled(b));
        // A model may run on into the lines that follow the region.
        if is_same(old, new) || (is_last && old.is_empty() && !ends_file) {
            continue;
        }
        // A stop string in the last line ends a reply there, as if it were whole.
        let is_cut = old.trim_end().starts_with(new.trim_end());
        let stopped_early = is_last && (is_cut || filled(new).count() < filled(old).count());
        let has_secret = placeholders(old).chain(placeholders(new)).next().is_some();
        if stopped_early || has_secret {
            return None;
        }
        (removed, added) = (removed + filled(old).count(), added + filled(new).count());
        let new = new.replace('\n', region.line_ending);
        let small = smallest(&raw[place.clone()], &new).into_iter();
        found.extend(
            small.map(|it| (shifted(&it.old, start + place.start), new[it.new].to_owned())),
        );
    }
    let is_modest = removed <= added + MAX_LINES_LOST && removed <= MAX_LINES_CHANGED;
    let is_good = is_modest
        && !found.is_empty()
        && !found.iter().any(|it| recent.iter().any(|change| undoes(source.text, it, change)))
        && !adds_syntax_error(source.name, source.text, &applied(source.text, &found));
    is_good.then_some(found)
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// The lines that aren't blank, without the blanks that end them.
fn filled(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

/// Models are loose about the blank lines around a reply.
fn with_ending_of(shown: &str, reply: &str) -> String {
    let ending = &shown[shown.trim_end_matches('\n').len()..];
    let opening = &shown[..shown.len() - shown.trim_start_matches('\n').len()];
    [opening, reply.trim_matches('\n'), ending].concat()
}

/// Changed words where lines correspond, and else one piece from the first difference to the last.
fn smallest(old: &str, new: &str) -> Vec<Hunk> {
    let mut hunks = hunks(old, new);
    let (old_lines, new_lines) = (lines(old).len(), lines(new).len());
    if (old_lines != new_lines || hunks.len() > 3 * old_lines)
        && let Some(last) = hunks.pop()
    {
        let first = hunks.first().unwrap_or(&last);
        return vec![Hunk {
            old: first.old.start..last.old.end,
            new: first.new.start..last.new.end,
        }];
    }
    hunks
}

/// Whether it takes back some of what the user did. Adding to that is no undoing.
fn undoes(text: &str, (place, new): &Replacement, change: &Recent) -> bool {
    hunks(&change.before, &change.after).iter().any(|hunk| {
        let (typed, was) =
            (shifted(&hunk.new, change.start), change.before[hunk.old.clone()].trim());
        let (old, now) = (&text[place.clone()], text[typed.clone()].trim());
        let touches = place.start <= typed.end && typed.start <= place.end;
        let restores = !was.is_empty() && new.contains(was) && !old.contains(was);
        let erases = !now.is_empty() && old.contains(now) && !new.contains(now);
        // What was deleted may come back at a slightly different place.
        let is_near = place.start <= change.start + change.after.len() && change.start <= place.end;
        (touches && erases) || (restores && (touches || (now.is_empty() && is_near)))
    })
}
