//! Shown a function that the task is not about, a small model writes the one that it is about in its
//! place. Taken as a rewrite, that would delete working code.

use ibeam_protocol::agent::Task;
use ibeam_protocol::words::identifiers;

use super::blocks::indent;

#[rustfmt::skip]
pub(super) const STATEMENTS: [&str; 12] = [
    "if", "elif", "else", "for", "while", "with", "return", "await", "assert", "raise", "throw", "yield",
];

/// What should stand in place of `old`, given what the model wrote.
pub(super) fn settle(task: &Task, path: &str, old: &str, new: &str) -> String {
    let has = |text: &str, name: &str| identifiers(text).any(|it| it == name);
    let (Some(shown), Some(written)) = (function_in(old), function_in(new)) else {
        return new.to_owned();
    };
    if has(new, shown) || has(&task.instruction, shown) || !has(&task.instruction, written) {
        return new.to_owned();
    }
    let excerpts = task.hits.iter().chain(&task.open_files).filter(|it| it.path == path);
    let texts = Vec::from_iter(excerpts.map(|it| it.text.as_str()));
    let exists = texts.iter().any(|text| has(text, written));
    let is_whole = texts.iter().find_map(|text| text.split_once(old)).is_some_and(|(_, below)| {
        let next = below.lines().find(|line| !line.trim().is_empty());
        next.is_none_or(|line| indent(line) <= indent(old))
    });
    if is_whole && !exists { format!("{old}\n\n{new}") } else { old.to_owned() }
}

/// The name of the one that `text` begins with, in languages that put a word before it.
fn function_in(text: &str) -> Option<&str> {
    let opening = text.lines().find(|line| line.trim_start().starts_with(char::is_alphabetic))?;
    let head = opening.split_once('(')?.0.split('<').next()?;
    let words = Vec::from_iter(identifiers(head));
    let is_definition =
        words.len() > 1 && !head.contains(['=', '.']) && !STATEMENTS.contains(&words[0]);
    words.last().copied().filter(|_| is_definition)
}

#[cfg(test)]
mod tests {
    use ibeam_protocol::agent::Excerpt;

    use super::*;

    const AREA: &str = "def area(r):\n    s = r * r\n    return 3 * s";
    const VOLUME: &str = "def volume(r):\n    return 4 * r**3";

    fn settled(instruction: &str, file: &str, old: &str) -> String {
        let hits = vec![Excerpt { path: "a.py".into(), text: file.into(), ..Excerpt::default() }];
        settle(
            &Task { instruction: instruction.into(), hits, ..Task::default() },
            "a.py",
            old,
            VOLUME,
        )
    }

    #[test]
    fn another_function_never_takes_the_place_of_one_that_the_task_leaves_alone() {
        assert_eq!(settled("Add volume", AREA, AREA), format!("{AREA}\n\n{VOLUME}"));
        assert_eq!(settled("Fix volume", &format!("{AREA}\n\n{VOLUME}"), AREA), AREA);
        let half = "def area(r):\n    s = r * r";
        assert_eq!(settled("Add volume", AREA, half), half);
        assert_eq!(settled("Turn area into volume", AREA, AREA), VOLUME);
    }
}
