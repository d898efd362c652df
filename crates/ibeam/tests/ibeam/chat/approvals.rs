use ibeam_testkit::{Gate, Tmux};

use super::{DONE, open};
use crate::{assert_has, eventually, replace, say, scripted, write};

const TAKES_KEYS: &str = "❯ y  Yes";

fn answer(tmux: &Tmux, question: &str, keys: &[&str]) {
    tmux.wait_for(&format!("{question}\n{TAKES_KEYS}"));
    tmux.press(keys);
}

#[test]
fn always_lasts_until_it_is_revoked() {
    let steps =
        [replace("src/net.py", "attempts=3", "attempts=5"), write("src/b.py", "b\n"), say("Both.")];
    let (sandbox, _model) =
        scripted([&steps[..], &[write("src/c.py", "c\n"), say("Refused.")]].concat());
    let tmux = open(&sandbox, "ibeam");
    tmux.send("go");
    let screen = tmux.wait_for("Always allow: edit src/**");
    assert_has(
        &screen,
        "Edit src/net.py  +1 -1\n  1 - def fetch_with_retries(url, attempts=3):\n  1 + def",
    );
    answer(&tmux, "src/net.py?", &["a", "Enter"]);
    tmux.wait_for(DONE);
    assert_eq!(sandbox.read("src/b.py").unwrap(), "b\n");

    tmux.send("/permissions");
    tmux.wait_for("❯ allow edit src/**");
    tmux.press(&["Enter"]);
    tmux.send("again");
    answer(&tmux, "src/c.py?", &["n", "Enter"]);
    tmux.wait_for("Refused.");
    assert_eq!(sandbox.read("src/c.py"), None);
}

#[test]
fn a_message_that_is_being_typed_never_answers_a_question() {
    let gate = Gate::new();
    let (sandbox, _model) = scripted(vec![write("a.txt", "a\n").after(&gate)]);
    let tmux = open(&sandbox, "ibeam");
    tmux.send("go");
    tmux.type_in("wh");
    tmux.wait_for("┃ wh");
    gate.open();
    tmux.wait_for("a.txt?");
    tmux.press(&["y", "Enter", "y", "a", "Enter"]);
    tmux.wait_for(TAKES_KEYS);
    // Nor does one that starts with an answer's letter.
    tmux.type_in("you");
    tmux.wait_for("┃ you");
    tmux.press(&["C-c"]);
    assert_has(&tmux.wait_for("Interrupted."), "┃ why\n┃ ya\n┃ you");
    assert_eq!(sandbox.read("a.txt"), None);
}

#[test]
fn a_terminal_that_is_out_of_sight_is_told_of_a_question() {
    let (sandbox, _model) = scripted(vec![write("a.txt", "a\n")]);
    let tmux = open(&sandbox, "ibeam");
    tmux.type_in("\x1b[O");
    assert_eq!(tmux.variable("window_bell_flag"), "0");
    tmux.send("go");
    eventually(|| tmux.variable("window_bell_flag") == "1");
    tmux.wait_for("a.txt?");
}

#[test]
fn a_question_that_was_interrupted_may_be_asked_again() {
    let (sandbox, model) = scripted(vec![write("a", "a\n"), write("a", "a\n"), say("Made.")]);
    let tmux = open(&sandbox, "ibeam");
    tmux.send("go");
    answer(&tmux, "Create a?", &["Escape"]);
    assert!(!tmux.wait_for("Enter carries on").contains("nobody is there"));
    assert_eq!(sandbox.read("a"), None);
    tmux.press(&["Enter"]);
    answer(&tmux, "Create a?", &["Enter"]);
    tmux.wait_for("Made.");
    let [told] = &crate::tool_messages(&model, 1)[..] else { panic!("not one result") };
    assert!(told.contains("interrupted") && !told.contains("do not try"), "{told}");
}
