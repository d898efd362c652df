use fastrand::Rng;
use similar::TextDiff;

use crate::merged;

/// Few and awkward, so that texts repeat themselves and look like an edit's own syntax.
const LINES: [&str; 12] =
    ["a", "a", "  a", "a  ", "b", "", "\t", "-- x", "++ y", "@@ é", "```", "*** Begin Patch"];

fn text(random: &mut Rng, lines: &[&str]) -> String {
    let lines: Vec<_> = (0..random.usize(..14)).map(|_| *random.choice(lines).unwrap()).collect();
    lines.join("\n") + random.choice(["\n", "\n", ""]).unwrap()
}

#[test]
fn a_diff_between_any_two_texts_merges_back_exactly() {
    let mut random = Rng::with_seed(4);
    for _ in 0..5000 {
        let (old, new) = (text(&mut random, &LINES), text(&mut random, &LINES));
        let diff = TextDiff::from_lines(&old, &new);
        let diff =
            diff.unified_diff().context_radius(random.usize(1..4)).header("a/f", "b/f").to_string();
        if old != new {
            assert_eq!(merged(old.as_bytes(), &diff), Ok(new.into_bytes()), "{old:?} with {diff}");
        }
    }
}

#[test]
fn no_edit_panics_or_changes_bytes_outside_its_hunks() {
    let syntax = [
        "@@",
        "@@ -3,1 +3,1 @@",
        "@@ -0 +0",
        "@@ a",
        "-a",
        "+é",
        " b",
        "a",
        "b",
        "  a",
        "",
        "// ...",
        "```",
        "--- a/f",
        "+++ b/f",
        "\\ x",
        "<<<<<<< SEARCH",
        "=======",
        ">>>>>>> REPLACE",
        "*** End Patch",
        "*** Begin Patch\n*** Update File: f",
    ];
    let (above, below) =
        (b"\xef\xbb\xbftop \xf1\r\ntop\n".as_slice(), b"end\r\nend \xe9".as_slice());
    let (mut random, mut applied) = (Rng::with_seed(5), 0);
    for _ in 0..30_000 {
        let middle = text(&mut random, &["a", "b", "  a", "c\r", ""]);
        let file = [above, middle.as_bytes(), b"\n", below].concat();
        let edit = text(&mut random, &syntax);
        if let Ok(bytes) = merged(&file, &edit) {
            applied += 1;
            assert!(
                bytes.starts_with(above) && bytes.trim_ascii_end().ends_with(below),
                "{edit:?}"
            );
        }
    }
    assert!(applied > 300, "only {applied} edits applied");
}

#[test]
fn identical_lines_keep_their_own_endings() {
    assert_eq!(merged(b"a\r\na\na\r\n", "@@ -2,1 +1,0 @@\n-a\n").unwrap(), b"a\r\na\r\n");
}
