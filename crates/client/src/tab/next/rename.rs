//! The other uses of a name that the user has changed.

use std::ops::Range;

use ibeam_workspace::{SyntaxNode, syntax_tree};

use super::scopes::{Dialect, Kind, Mention, Variable, resolve};
use super::tokens::{differences, is_name, places_of, shifted, tokens};
use super::{Recent, Replacement, Source};

const MAX_MENTIONS: usize = 2000;

/// One name in the place of another.
struct Swap<'a> {
    old: &'a str,
    new: &'a str,
    /// Where the new one is now.
    place: Range<usize>,
}

/// `None` if the latest change was to no variable's name. Otherwise there may be nothing to do,
/// and then other lines that look alike are no business of this change's either.
pub(super) fn follow(source: &Source, recent: &[Recent]) -> Option<Vec<Replacement>> {
    let latest = swaps(recent.last()?);
    if latest.is_empty() {
        return None;
    }
    let all: Vec<_> = recent.iter().flat_map(swaps).collect();
    let tree = syntax_tree(source.name, source.text);
    let mut found: Option<Vec<Replacement>> = None;
    for swap in &latest {
        let alike = all.iter().filter(|it| (it.old, it.new) == (swap.old, swap.new));
        let done: Vec<_> = alike.map(|it| it.place.clone()).collect();
        let uses = match &tree {
            Some(tree) => by_scope(tree.root_node(), source, swap, &done),
            None => done.iter().find_map(|first| by_indentation(source.text, swap, first, &done)),
        };
        if let Some(uses) = uses {
            found.get_or_insert_default().extend(uses);
        }
    }
    let mut found = found?;
    found.sort_by_key(|(place, _)| place.start);
    found.dedup_by_key(|(place, _)| place.start);
    Some(found)
}

/// More may follow the new name, such as a type.
fn swaps(change: &Recent) -> Vec<Swap<'_>> {
    let hunks = differences(&tokens(&change.before), &tokens(&change.after));
    let swaps = hunks.into_iter().filter_map(|hunk| {
        let (old, new) =
            (&change.before[hunk.old], *tokens(&change.after[hunk.new.clone()]).first()?);
        let place = shifted(&(0..new.len()), change.start + hunk.new.start);
        (is_name(old) && is_name(new) && old != new).then_some(Swap { old, new, place })
    });
    swaps.collect()
}

/// Reads the places that are `done` as if they still had the old name.
fn by_scope(
    root: SyntaxNode,
    source: &Source,
    swap: &Swap,
    done: &[Range<usize>],
) -> Option<Vec<Replacement>> {
    let (text, dialect) = (source.text, Dialect::of(source.name));
    let read = |place| Mention::at(root, text, place, dialect);
    let is_method = read(swap.place.clone())?.is_method;
    let meanings = |places: Vec<Range<usize>>| {
        (places.len() <= MAX_MENTIONS).then(|| {
            let mentions = places.into_iter().filter_map(read);
            let mut mentions: Vec<_> = mentions.filter(|it| it.is_method == is_method).collect();
            mentions.sort_by_key(|it| it.place.start);
            let variables = resolve(&mut mentions);
            mentions.into_iter().zip(variables).collect::<Vec<(Mention, Option<Variable>)>>()
        })
    };
    let old = meanings(places_of(swap.old, text).chain(done.iter().cloned()).collect())?;
    let new = meanings(places_of(swap.new, text).filter(|it| !done.contains(it)).collect())?;

    let variable = old.iter().find(|(it, _)| it.place == swap.place)?.1.as_ref();
    let Some(variable) = variable else {
        // The name may be one that an earlier change declared.
        let is_declared = |it: &Variable| it.scope.contains(&swap.place.start);
        return new.iter().filter_map(|(_, it)| it.as_ref()).any(is_declared).then(Vec::new);
    };
    let uses = old.iter().filter(|(_, it)| it.as_ref() == Some(variable)).map(|(it, _)| it);
    let uses: Vec<_> = uses.collect();
    let (first, kind) = uses.iter().find_map(|it| Some((&it.place, it.declares.as_ref()?.kind)))?;
    let is_rename = if done.contains(first) {
        !new.iter().any(|(it, means)| means.is_some() && variable.scope.contains(&it.place.start))
    } else if matches!(kind, Kind::Definition | Kind::Member) {
        // Calling something else renames nothing.
        return None;
    } else {
        // Begun at a use, with a name that means nothing yet. Assigning to it starts another variable.
        new.is_empty() && !uses.iter().any(|it| it.declares.is_some() && done.contains(&it.place))
    };
    let left = uses.into_iter().filter(|it| is_rename && !done.contains(&it.place));
    let renamed = left.map(|it| match it.is_shorthand {
        true => (it.place.clone(), format!("{}: {}", swap.old, swap.new)),
        false => (it.place.clone(), swap.new.to_owned()),
    });
    Some(renamed.collect())
}

/// For a language with no grammar. A name's `first` use is taken to declare it: for the lines below
/// that are indented further if there are any, and else for the rest of its block.
fn by_indentation(
    text: &str,
    swap: &Swap,
    first: &Range<usize>,
    done: &[Range<usize>],
) -> Option<Vec<Replacement>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_blank = |line: &&str| line.trim().is_empty();
    let start = text[..first.start].rfind('\n').map_or(0, |end| end + 1);
    let mut below = text[start..].split_inclusive('\n');
    let line = below.next()?;
    let opens = indent(below.clone().find(|it| !is_blank(it))?) > indent(line);
    let least = indent(line) + usize::from(opens);
    let is_inside = |line: &&str| is_blank(line) || indent(line) >= least;
    let length = line.len() + below.take_while(is_inside).map(str::len).sum::<usize>();
    let above = text[..start].split_inclusive('\n').rev();
    let above = above.take_while(|it| indent(line) > 0 && (is_blank(it) || indent(it) > 0));
    let above = start - above.map(str::len).sum::<usize>();
    let header = text[..above].trim_end().rfind('\n').map_or(0, |end| end + 1);
    let from = if indent(line) > 0 { header } else { start };

    let block = &text[from..start + length];
    let uses = |name| {
        let places = places_of(name, block).filter(|it| is_bare(&block[..it.start]));
        places.map(|it| shifted(&it, from)).collect::<Vec<_>>()
    };
    let (old, new) = (uses(swap.old), uses(swap.new));
    let is_declared = new.contains(&swap.place)
        && new.iter().all(|it| done.contains(it))
        && old.iter().chain(&new).all(|it| it.start >= first.start);
    // Lines that merely start alike, such as calls, declare nothing.
    let is_used =
        |place: &Range<usize>| !text[..place.start].trim_end_matches([' ', '\t']).ends_with('\n');
    (is_declared && old.iter().chain(new.iter().filter(|it| *it != first)).any(is_used))
        .then(|| old.into_iter().map(|place| (place, swap.new.to_owned())).collect())
}

/// Whether a name that follows this text is outside any string or comment, and is no member's.
fn is_bare(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_quoted = ['"', '\''].iter().any(|&quote| line.matches(quote).count() % 2 == 1);
    let is_comment = ["// ", "# ", "-- "].iter().any(|mark| line.contains(mark));
    !is_quoted && !is_comment && (!line.ends_with('.') || line.ends_with(".."))
}
