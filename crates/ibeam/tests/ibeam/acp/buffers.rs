use super::*;

const SAVED: &str = "one\ntwo\nthree\n";
const TYPED: &str = "typed\none\ntwo\nthree\n";

fn with_notes(steps: Vec<Step>) -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = scripted([steps, vec![say("Done.")]].concat());
    sandbox.write("notes.txt", SAVED);
    (sandbox, model)
}

fn type_in(editor: &mut Editor, text: &str) {
    editor.buffers.insert("notes.txt".into(), text.into());
}

#[test]
fn an_edit_to_an_unsaved_file_keeps_the_typing_and_can_be_undone() {
    for start in [Editor::standard, Editor::extended] {
        let grep = call("grep", json!({ "pattern": "^typed" }));
        let (sandbox, model) =
            with_notes(vec![read("notes.txt"), grep, replace("notes.txt", "two", "2")]);
        let mut editor = start(&sandbox);
        type_in(&mut editor, TYPED);
        let turn = editor.begin_prompt("Use a digit");
        editor.wait_for_question();
        type_in(&mut editor, &format!("{TYPED}meanwhile\n"));
        editor.choose("yes");
        editor.finish(turn).unwrap();

        assert_has(&tool_messages(&model, 2)[0], "typed");
        assert_eq!(tool_messages(&model, 2)[1], "notes.txt:1:typed");
        assert!(editor.buffers.is_empty());
        assert_eq!(sandbox.read("notes.txt").unwrap(), "typed\none\n2\nthree\nmeanwhile\n");

        type_in(&mut editor, "later\ntyped\none\n2\nthree\nmeanwhile\n");
        editor.prompt("/undo");
        assert!(editor.buffers.is_empty());
        assert_eq!(sandbox.read("notes.txt").unwrap(), format!("later\n{TYPED}meanwhile\n"));
    }
}

#[test]
fn keystrokes_that_race_the_write_are_merged_too() {
    let (sandbox, _model) = with_notes(vec![replace("notes.txt", "two", "2")]);
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    type_in(&mut editor, TYPED);
    editor.last_keystrokes = Some("fou");
    editor.prompt("Use a digit");
    assert_eq!(sandbox.read("notes.txt").unwrap(), "typed\none\n2\nthree\nfou");
    editor.prompt("/undo");
    assert_eq!(sandbox.read("notes.txt").unwrap(), format!("{TYPED}fou"));
}

#[test]
fn typing_on_the_same_line_wins_and_nothing_unsaved_is_deleted() {
    let delete = call("delete_file", json!({ "path": "notes.txt" }));
    let (sandbox, model) = with_notes(vec![replace("notes.txt", "two", "2"), delete]);
    let mut editor = Editor::extended(&sandbox);
    let turn = editor.begin_prompt("Use a digit");
    editor.wait_for_question();
    type_in(&mut editor, "one\ntwo and a half\nthree\n");
    editor.choices.push_back("yes");
    editor.choose("yes");
    assert_eq!(editor.finish(turn).unwrap()["_meta"]["ibeam"]["hasChanges"], false);
    assert_has(&tool_messages(&model, 2)[0], "changed by someone else meanwhile");
    assert_has(&tool_messages(&model, 2)[1], "has unsaved changes");
    assert_eq!((sandbox.read("notes.txt").unwrap(), editor.buffers.len()), (SAVED.to_owned(), 1));
}

#[test]
fn an_editor_that_has_yet_to_reload_is_not_taken_for_unsaved() {
    let gate = Gate::new();
    let second = replace("notes.txt", "three", "3").after(&gate);
    let (sandbox, _model) = with_notes(vec![replace("notes.txt", "two", "2"), second]);
    let mut editor = Editor::standard(&sandbox).accepting_edits();
    let turn = editor.begin_prompt("Use digits");
    editor.until(|_| sandbox.read("notes.txt").unwrap() != SAVED);
    type_in(&mut editor, SAVED);
    gate.open();
    editor.finish(turn).unwrap();
    assert_eq!(sandbox.read("notes.txt").unwrap(), "one\n2\n3\n");
}

#[test]
fn line_ends_a_bom_and_other_encodings_survive() {
    let steps = ["notes.txt", "saved.txt", "latin.txt"].map(|path| replace(path, "two", "2"));
    let (sandbox, _model) = with_notes(steps.into());
    let on_disk = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    sandbox.write("notes.txt", on_disk(SAVED));
    sandbox.write("saved.txt", on_disk(SAVED));
    sandbox.write("latin.txt", b"caf\xe9\ntwo\n");
    let mut editor = Editor::standard(&sandbox).accepting_edits();
    editor.on_save = on_disk;
    type_in(&mut editor, TYPED);
    editor.prompt("Use a digit");
    assert_eq!(editor.all("fs/write_text_file").len(), 1);
    assert_eq!(sandbox.read("notes.txt").unwrap(), on_disk("typed\none\n2\nthree\n"));
    assert_eq!(sandbox.read("saved.txt").unwrap(), on_disk("one\n2\nthree\n"));
    assert_eq!(std::fs::read(editor.path("latin.txt")).unwrap(), b"caf\xe9\n2\n");
    editor.prompt("/undo");
    assert_eq!(sandbox.read("notes.txt").unwrap(), on_disk(TYPED));
}

#[test]
fn an_edit_that_was_formatted_on_save_is_undone() {
    let (sandbox, _model) = with_notes(vec![replace("notes.txt", "two", "1+1")]);
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    editor.on_save = |text| text.replace('+', " + ");
    type_in(&mut editor, TYPED);
    editor.prompt("Use a sum");
    assert_has(&sandbox.read("notes.txt").unwrap(), "1 + 1");
    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("notes.txt").unwrap(), TYPED);
}

#[test]
fn a_folder_that_was_opened_through_a_link_keeps_the_editors_names() {
    let (sandbox, _model) = with_notes(vec![replace("notes.txt", "typed", "edited")]);
    let mut editor = Editor::extended(&sandbox);
    editor.cwd = sandbox.workspace().with_file_name("link");
    std::os::unix::fs::symlink(sandbox.workspace(), &editor.cwd).unwrap();
    let mut editor = editor.with_session(json!([])).accepting_edits();
    type_in(&mut editor, TYPED);
    editor.prompt("Edit it");
    assert_eq!(editor.calls()[0]["content"][0]["path"], editor.path("notes.txt"));
    assert_eq!(sandbox.read("notes.txt").unwrap(), format!("edited\n{SAVED}"));
}

#[test]
fn the_users_own_undo_of_an_edit_is_unsaved_text() {
    let steps = vec![replace("notes.txt", "two", "2"), say("Done."), read("notes.txt")];
    let (sandbox, model) = with_notes(steps);
    let mut editor = Editor::standard(&sandbox).accepting_edits();
    editor.prompt("Use a digit");
    type_in(&mut editor, SAVED);
    editor.prompt("Look again");
    assert_has(&tool_messages(&model, 3)[1], "two");
}

#[test]
fn an_edit_that_the_editor_could_not_save_is_reported_and_can_be_undone() {
    let (sandbox, model) = with_notes(vec![replace("notes.txt", "two", "2")]);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    editor.can_save = false;
    type_in(&mut editor, TYPED);
    editor.prompt("Use a digit");
    assert_has(&tool_messages(&model, 1)[0], "could not save notes.txt: the disk is full");
    editor.can_save = true;
    editor.prompt("/undo");
    assert_eq!((sandbox.read("notes.txt").unwrap(), editor.buffers.len()), (TYPED.to_owned(), 0));
}
