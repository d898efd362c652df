//! What the model is shown, and that it stays the same from one keystroke to the next.

use super::{Desk, FILE, QWEN, SLOW_QWEN, filler};
use crate::{assert_has, sandbox, say};

#[test]
fn prefix_and_suffix_split_exactly_at_the_cursor() {
    let mut desk = Desk::new(|_| say("é"));
    desk.open("\u{feff}# 😀 𝔘\r\nx = '😀' + ▮ + '𝔘'\r\ny = 2\r\n");
    assert!(desk.editor.accept(FILE));
    let prompt = desk.prompt_after("' + ").unwrap();
    assert_eq!((&*prompt.prefix, &*prompt.suffix), ("# 😀 𝔘\nx = '😀' + ", " + '𝔘'\ny = 2\n"));
    assert_eq!(desk.editor.text(FILE), "\u{feff}# 😀 𝔘\r\nx = '😀' + é + '𝔘'\r\ny = 2\r\n");
}

#[test]
fn a_models_own_markers_in_a_file_stay_text() {
    let mut desk = Desk::new(|_| say("1"));
    desk.editor.open("other.py", "python", "c = '<|fim_suffix|>'\n");
    desk.open("a = '<|fim_middle|>'\nx = ▮\nb = '<|im_end|>'\n");
    assert_eq!(desk.suggestion(), "1");
    let prompt = desk.prompt_after("x = ").unwrap().whole;
    let counts =
        ["<|fim_middle|>", "<|fim_suffix|>", "<|im_end|>"].map(|it| prompt.matches(it).count());
    assert_eq!(counts, [1, 1, 0]);
    assert_eq!(
        ["fim_middle", "fim_suffix", "im_end"].map(|it| prompt.matches(it).count()),
        [2, 2, 1]
    );
}

#[test]
fn unsaved_buffers_and_recent_edits_are_shown() {
    let mut desk = Desk::new(|_| say("1"));
    desk.editor.open("src/net.py", "python", "def fetch▮(url):\n    pass\n");
    desk.editor.type_keys("src/net.py", "⌫⌫⌫⌫⌫downlaod⌫⌫⌫oad");
    desk.open("x = ▮\n");
    desk.suggestion();
    let related = desk.prompt_after("x = ").unwrap().related;
    assert_has(&related, "src/net.py\ndef download(url):\n    pass\n");
    assert_has(
        &related,
        "src/net.py.diff\n-def fetch(url):\n+def download(url):\n<|file_sep|>main.py",
    );

    desk.editor.close("src/net.py");
    desk.type_keys("y");
    desk.suggestion();
    assert!(!desk.prompt_after("x = y").unwrap().whole.contains("download"));
}

#[test]
fn related_code_is_fetched_and_read_before_the_first_keystroke() {
    let mut desk = Desk::new(|_| say("url)"));
    desk.editor.wait_for_status("index", "ready");
    desk.open("page = fetch_with_retries(▮\n");
    // The watcher may still be busy with something else.
    crate::eventually(|| {
        desk.editor.focus(FILE);
        desk.prompts().iter().any(|it| it.only_reads && it.related.contains("attempts=3"))
    });
    desk.type_keys("u");
    desk.suggestion();
    assert_has(
        &desk.prompt_after("(u").unwrap().related,
        "def fetch_with_retries(url, attempts=3)",
    );
}

#[test]
fn a_slow_models_prompt_changes_only_at_its_end() {
    let mut desk = Desk::at(sandbox(), SLOW_QWEN, |_| say("?"));
    desk.editor.open("other.py", "python", "def helper():\n    pass\n");
    desk.open(&format!("{}total = ▮\n{}", filler(500), filler(500)));
    desk.editor.focus(FILE);
    let read = desk.wait_for_prompt(|it| it.only_reads && it.typed == "total = ");
    assert_has(&read.related, "def helper");
    assert!(read.prefix.starts_with("value_") && (1000..=2200).contains(&read.prefix.len()));
    assert!(read.suffix.ends_with(")\n") && read.suffix.len() <= 500);

    let mut typed = String::new();
    for key in ["a", "b", "\n", "c", "d"] {
        desk.type_keys(key);
        typed.push_str(key);
        assert_eq!(desk.suggestion(), "?");
        assert_eq!(desk.prompt_after(&typed).unwrap().whole, format!("{}{typed}", read.whole));
    }
}

#[test]
fn after_a_jump_a_slow_model_reads_little_until_the_user_rests() {
    let mut desk = Desk::at(sandbox(), SLOW_QWEN, |_| say(""));
    desk.open(&format!("{}total = ▮\n", filler(500)));
    desk.suggestion();
    let hurried = desk.prompt_after("total = ").unwrap();
    let rested = desk.wait_for_prompt(|it| it.only_reads && it.typed == "total = ");
    assert!(rested.prefix.len() > 2 * hurried.prefix.len() && hurried.prefix.len() > 300);
}

#[test]
fn the_anchor_holds_for_many_lines_and_the_prompt_stays_within_bounds() {
    let mut desk = Desk::at(sandbox(), QWEN, |_| say(""));
    desk.open(&filler(2000));
    let mut anchors = Vec::new();
    for number in 0..120 {
        let (cursor, line) =
            (desk.editor.cursor(FILE), format!("\nline_{number} = something + else_{number}"));
        desk.editor.replace(FILE, cursor..cursor, &line);
        desk.suggestion();
        let prefix = desk.prompt_after(&line).unwrap().prefix;
        assert!((2000..=4000).contains(&prefix.len()), "{}", prefix.len());
        anchors.push(prefix[..12].to_owned());
    }
    anchors.dedup();
    assert!((2..=6).contains(&anchors.len()), "{anchors:?}");
}

#[test]
fn one_enormous_line_gives_a_bounded_prompt() {
    let mut desk = Desk::new(|_| say("ok"));
    desk.open(&format!("{0}f(▮){0}", "é😀+1;".repeat(200_000)));
    desk.type_keys("a");
    assert_eq!(desk.suggestion(), "ok");
    assert!((2000..6000).contains(&desk.prompt_after("f(a").unwrap().whole.len()));
}
