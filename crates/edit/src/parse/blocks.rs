//! SEARCH/REPLACE blocks. Each is looked for in the text as the one before left it.

use super::{Edit, Step, is_fence};
use crate::EditError;
use crate::hunk::Hunk;

pub(super) fn opens(line: &str) -> bool {
    is_rule(line, '<', "SEARCH")
}

fn is_rule(line: &str, character: char, word: &str) -> bool {
    let rest = line.trim_start_matches(character);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim() == word
}

pub(super) fn read<'a>(lines: &[&'a str], edit: &mut Edit<'a>) -> Result<(), EditError> {
    let (mut position, mut path) = (0, None);
    while let Some(open) = (position..lines.len()).find(|&it| opens(lines[it])) {
        let malformed = |cause| EditError::Malformed { line: open + 1, cause };
        let close = (open + 1..lines.len())
            .take_while(|&it| !opens(lines[it]))
            .find(|&it| is_rule(lines[it], '>', "REPLACE"))
            .ok_or(malformed(
                "this block has no >>>>>>> REPLACE line, so it may have been cut off",
            ))?;
        // A heading's underline may look like the divider, but is seldom as long as the other rules.
        let width = lines[open].len() - lines[open].trim_start_matches('<').len();
        let mut dividers: Vec<_> =
            (open..close).filter(|&it| is_rule(lines[it], '=', "")).collect();
        if dividers.len() > 1 {
            dividers.retain(|&it| lines[it].trim_end().len() == width);
        }
        let [divider] = dividers[..] else {
            return Err(malformed("this block needs exactly one ======= line; use a diff instead"));
        };

        path = named_path(&lines[position..open]).or(path);
        let (old, new) = (&lines[open + 1..divider], &lines[divider + 1..close]);
        edit.file(path.clone()).steps.push(match old {
            [] => Step::Create(new.to_vec()),
            _ => Step::Hunks(vec![Hunk::replacing(old, new)]),
        });
        position = close + 1;
    }
    match (position..lines.len()).find(|&it| is_rule(lines[it], '>', "REPLACE")) {
        Some(stray) => {
            Err(EditError::Malformed { line: stray + 1, cause: "this block has no start" })
        }
        None => Ok(()),
    }
}

/// The line above a block, inside its fence or outside, if that reads as a path and not as prose.
fn named_path(above: &[&str]) -> Option<String> {
    let line = above.iter().rfind(|line| !line.trim().is_empty() && !is_fence(line))?;
    let path = line.trim().trim_matches(['`', '*', '#', ':', ' ']);
    let has_extension =
        path.rsplit_once('.').is_some_and(|(_, it)| !it.is_empty() && !it.contains(' '));
    let is_word = !path.contains(' ') && !line.trim_end().ends_with([':', '.']);
    (!path.is_empty() && (has_extension || is_word)).then(|| path.to_owned())
}
