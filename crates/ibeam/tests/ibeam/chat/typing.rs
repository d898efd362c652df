use super::{DONE, PNG, last_message, open};
use crate::{assert_has, files_below, say, scripted};

#[test]
fn pasted_and_typed_lines_make_one_message_which_is_recalled_later() {
    let (sandbox, model) = scripted(vec![say("Noted.")]);
    let secret = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
    let tmux = open(&sandbox, "ibeam");
    tmux.paste(&format!("one\n\ttwo {secret}\n"));
    tmux.send("three\\");
    tmux.type_in("four");
    tmux.press(&["C-j", "é", "Enter"]);
    let message = last_message(&model, 0);
    assert_has(&message, r"one\n\ttwo ");
    assert_has(&message, r"\nthree\nfour\né");
    tmux.wait_for(DONE);

    let tmux = open(&sandbox, "ibeam");
    tmux.press(&["Up"]);
    tmux.wait_for("┃ three\n┃ four\n┃ é\n");
    let saved = files_below(&sandbox.home()).into_iter().find(|it| it.ends_with("typed.jsonl"));
    assert!(!std::fs::read_to_string(saved.unwrap()).unwrap().contains(&secret));
}

#[test]
fn a_completed_file_and_a_dropped_image_go_with_the_message() {
    let (sandbox, model) = scripted(vec![say("Seen.")]);
    sandbox.write("notes/odd name.lock", "UNINDEXED TEXT\n");
    let image = sandbox.workspace().with_file_name("a shot.png");
    std::fs::write(&image, PNG).unwrap();
    let tmux = open(&sandbox, "ibeam");
    tmux.type_in("see @odnm");
    tmux.wait_for("❯ notes/odd name.lock");
    tmux.press(&["Tab"]);
    tmux.paste(&format!("'{}'", image.display()));
    tmux.press(&["Enter"]);
    let message = last_message(&model, 0);
    assert_has(&message, "UNINDEXED TEXT");
    assert_has(&message, "data:image/png;base64,");
}

#[test]
fn a_message_that_could_not_be_sent_comes_back() {
    let (sandbox, model) = scripted(vec![]);
    sandbox.write(".env", "KEY=1\n");
    let tmux = open(&sandbox, "ibeam");
    tmux.send("/nonsense here");
    assert_has(&tmux.wait_for("no command /nonsense"), "┃ /nonsense here\n");
    tmux.press(&["C-c"]);
    tmux.send("read @.env please");
    tmux.wait_until(|screen| {
        screen.contains("› read @.env") && screen.contains("┃ read @.env please")
    });
    assert!(model.requests().is_empty());
    tmux.press(&["C-c", "?"]);
    tmux.wait_for("Shift-Tab");
}

#[test]
fn the_users_editor_gets_the_message_and_every_key() {
    let (sandbox, model) = scripted(vec![say("Noted.")]);
    sandbox.write(
        "../edit",
        r#"echo "$1 $(cat "$2")"; read -r more; printf '\r\n%s\r\n' "$more" >>"$2""#,
    );
    let tmux = open(&sandbox, "VISUAL='sh ../edit Editing' ibeam");
    tmux.type_in("draft");
    tmux.press(&["C-g"]);
    tmux.wait_for("Editing draft\n");
    tmux.press(&["C-c"]);
    assert_has(&tmux.wait_for("┃ draft\n"), "(SIGINT), so the message is");

    tmux.press(&["2", "C-g"]);
    tmux.wait_for("Editing draft2\n");
    tmux.send("and more");
    tmux.wait_for("┃ draft2\n┃ and more\n");
    assert!(model.requests().is_empty());
    tmux.press(&["!", "Enter"]);
    assert_has(&last_message(&model, 0), r"draft2\nand more!");
}

#[test]
fn a_message_on_the_command_line_opens_the_conversation() {
    let (sandbox, model) = scripted(vec![say("First."), say("Second.")]);
    let tmux = open(&sandbox, "ibeam 'fix the bug' --yes");
    assert_has(&tmux.wait_for(DONE), "› fix the bug\n");
    let tmux = open(&sandbox, "ibeam --continue");
    tmux.wait_for("› fix the bug\n\nFirst.");
    tmux.send("more");
    assert_has(&last_message(&model, 1), "more");
}
