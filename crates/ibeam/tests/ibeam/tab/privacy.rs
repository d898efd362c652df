//! The policy holds for buffers as it does for files.

use super::{Desk, FILE, QWEN, filler};
use crate::{assert_has, git, sandbox, say};

/// In halves, so that no scanner takes this file for a leak.
const TOKEN: [&str; 2] = ["ghp_Zq7Lm2Xv9Rt4Kp8Wn", "3Bc6Yd1Hf5Js0Ga7Ue2"];

#[track_caller]
fn assert_never_sent(desk: &Desk, parts: &[&str]) {
    for prompt in desk.prompts() {
        assert!(!parts.iter().any(|part| prompt.whole.contains(part)), "{}", prompt.whole);
    }
}

#[test]
fn hidden_ignored_and_outside_files_give_and_get_nothing() {
    let sandbox = sandbox();
    git(&sandbox, &["init", "-q"]);
    sandbox.write(".cursorignore", "private/\n");
    sandbox.write(".gitignore", "scratch.py\n");
    let outside = sandbox.home().join("notes.py");
    std::os::unix::fs::symlink("private/plan.py", sandbox.workspace().join("link.py")).unwrap();
    let mut desk = Desk::at(sandbox, QWEN, |_| say("1"));
    for path in [".env", "private/plan.py", "link.py", "scratch.py", outside.to_str().unwrap()] {
        desk.editor.open(path, "python", "classified = ");
        desk.editor.focus(path);
        desk.editor.type_keys(path, "x");
        assert_eq!(desk.editor.complete(path), None, "{path}");
    }
    desk.open("never_saved = ▮");
    assert_eq!(desk.suggestion(), "1");
    assert_never_sent(&desk, &["classified", "plan.py", "notes.py"]);

    desk.invoke_and_accept(".env");
    desk.invoke_and_accept("scratch.py");
    assert_eq!(
        [".env", "scratch.py"].map(|it| desk.editor.text(it)),
        ["classified = x", "classified = x1"]
    );
}

#[test]
fn a_file_that_is_hidden_while_open_is_not_sent_again() {
    let mut desk = Desk::new(|_| say("1"));
    desk.editor.open("plan.py", "python", "classified = ");
    desk.editor.type_keys("plan.py", "x");
    desk.open("x = ▮");
    desk.suggestion();
    assert_has(&desk.prompt_after("x = ").unwrap().related, "classified");

    desk.sandbox.write(".ibeamignore", "plan.py\n");
    desk.type_keys("y");
    assert_eq!(desk.suggestion(), "1");
    assert!(!desk.prompt_after("x = y").unwrap().whole.contains("classified"));
    assert_eq!(desk.editor.complete("plan.py"), None);
}

#[test]
fn a_secret_is_replaced_wherever_the_cursor_or_the_windows_edge_cuts_it() {
    let [first, second] = TOKEN;
    let mut desk = Desk::new(|_| say(""));
    desk.open(&format!("a = '{first}▮{second}'\n"));
    desk.suggestion();
    assert_has(&desk.wait_for_prompt(|it| !it.only_reads).prefix, "a = '<secret:");

    // With no line ends, the window begins and ends inside one copy or another.
    let copies = format!("{first}{second} ").repeat(200);
    for padding in ["", "1234567", "12345678901234567890"] {
        desk.open(&format!("{copies}{padding} ▮ {padding} {copies}"));
        desk.suggestion();
    }
    assert_never_sent(&desk, &[&first[4..9], &first[12..], &second[..6], &second[13..]]);
}

#[test]
fn a_secret_is_known_far_from_what_gives_it_away() {
    let key_line = |number| {
        format!("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us{number:04}\n")
    };
    let body: String = (0..100).map(key_line).collect();
    let label = "PRIVATE KEY-----";
    let mut desk = Desk::new(|_| say(""));
    desk.open(&format!("▮\n{}", filler(500)));
    desk.type_keys("password = 'hunter2!Xq9'\n");
    let end = desk.editor.text(FILE).len();
    let pasted = format!("-----BEGIN {label}\n{body}-----END {label}\nlogin('hunter2!Xq9', ");
    desk.editor.replace(FILE, end..end, &pasted);
    desk.suggestion();
    assert_has(&desk.prompt_after("', ").unwrap().prefix, "login('<secret:");
    assert_never_sent(&desk, &["hunter2", "BgkqhkiG9w0"]);
}

#[test]
fn a_deleted_secret_is_not_sent_as_a_recent_edit() {
    let token = TOKEN.concat();
    let mut desk = Desk::new(|_| say(""));
    desk.editor.open("other.py", "python", &format!("a = '{token}▮'\n"));
    desk.editor.type_keys("other.py", &"⌫".repeat(token.len()));
    desk.open("x = ▮");
    desk.suggestion();
    assert_has(&desk.prompt_after("x = ").unwrap().related, "-a = '<secret:");
    assert_never_sent(&desk, &TOKEN);
}

#[test]
fn what_an_edit_leaves_of_a_secret_is_replaced_too() {
    let [first, second] = TOKEN;
    let mut desk = Desk::new(|_| say(""));
    desk.open(&format!("a = '{first}▮{second}'\n"));
    for key in [" ", "⌫", "⌫", "⌫"] {
        desk.type_keys(key);
        desk.suggestion();
    }
    assert!(desk.prompt_after("> ").is_some());
    assert_never_sent(&desk, &[&first[4..9], &second[13..]]);
}

#[test]
fn a_placeholder_is_never_inserted() {
    let mut desk = Desk::new(|prompt| say(prompt.prefix.lines().next().unwrap_or_default()));
    desk.open(&format!("a = '{}'\n▮", TOKEN.concat()));
    assert_eq!(desk.suggestion(), "a = '");
}
