use super::shell;
use crate::*;

/// Three prompts, of which the first and the last change files, and six requests.
fn conversation() -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = scripted(vec![
        write("a", "alpha\n"),
        say("Made a."),
        read("a"),
        say("It is short."),
        shell("echo gamma >> a; rm README.md"),
        say("Changed a."),
        say("Fourth answer."),
        say("Fifth answer."),
    ]);
    sandbox.ibeam(&["run", "--yes", "first wish\nin two lines"]).succeeded();
    for prompt in ["second wish", "third wish"] {
        sandbox.ibeam(&["resume", "--yes", "-m", prompt]).succeeded();
    }
    (sandbox, model)
}

fn transcript(sandbox: &Sandbox) -> String {
    let files = files_below(&sandbox.home().join("client/workspaces")).into_iter();
    let mut transcripts = files.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    std::fs::read_to_string(transcripts.next().unwrap()).unwrap()
}

fn prompts(sandbox: &Sandbox) -> String {
    sandbox.ibeam(&["rewind"]).succeeded().stdout
}

#[test]
fn a_rewind_takes_files_and_conversation_back_together() {
    let (sandbox, model) = conversation();
    assert_eq!(prompts(&sandbox), "  1  first wish\n  2  second wish\n  3  third wish\n");
    let written = transcript(&sandbox);
    let rewind = sandbox.ibeam(&["rewind", "2"]).succeeded();
    assert_eq!(rewind.stdout, "Restored README.md\nRestored a\n");
    assert_eq!(sandbox.read("a").unwrap(), "alpha\n");
    assert!(transcript(&sandbox).starts_with(&written));

    sandbox.ibeam(&["resume", "-m", "fourth wish"]).succeeded();
    let (as_it_was, now) = (messages(&model, 2), messages(&model, 6));
    assert_eq!(now[..now.len() - 1], as_it_was[..as_it_was.len() - 1]);
    assert_eq!(prompts(&sandbox), "  1  first wish\n  2  fourth wish\n");
    sandbox.ibeam(&["redo"]).failed_with("nothing to redo");
    assert_eq!(sandbox.ibeam(&["undo"]).succeeded().stdout, "Removed a\n");
}

#[test]
fn rewinds_and_undos_are_redone_latest_first() {
    let (sandbox, model) = conversation();
    let listed = prompts(&sandbox);
    for arguments in [&["rewind", "3"][..], &["undo"], &["rewind", "1"]] {
        sandbox.ibeam(arguments).succeeded();
    }
    for text in [None, Some("alpha\n"), Some("alpha\ngamma\n")] {
        sandbox.ibeam(&["redo"]).succeeded();
        assert_eq!(sandbox.read("a").as_deref(), text);
    }
    assert_eq!(prompts(&sandbox), listed);
    sandbox.ibeam(&["resume", "-m", "fourth wish"]).succeeded();
    assert!(messages(&model, 6).starts_with(&messages(&model, 5)));
    assert_eq!(sandbox.ibeam(&["undo"]).succeeded().stdout, "Restored README.md\nRestored a\n");
}

#[test]
fn a_rewind_keeps_only_the_notes_about_earlier_tasks() {
    let undid = "The user undid your latest changes to a.";
    let put_back = "The user put back your changes to a.";
    for (verbs, text, notes) in [
        (&["undo", "undo"][..], None, &[undid][..]),
        (&["undo", "undo", "redo"], Some("alpha\n"), &[undid, put_back]),
    ] {
        let (sandbox, model) = conversation();
        verbs.iter().for_each(|verb| drop(sandbox.ibeam(&[verb]).succeeded()));
        for number in ["3", "2"] {
            sandbox.ibeam(&["rewind", number]).succeeded();
        }
        assert_eq!(sandbox.read("a").as_deref(), text);
        sandbox.ibeam(&["resume", "-m", "fourth wish"]).succeeded();
        let sent = json!(messages(&model, 6)[1..]).to_string();
        notes.iter().for_each(|note| assert_has(&sent, note));
        assert_eq!(sent.matches("The user ").count(), notes.len(), "{sent}");
    }
}

#[test]
fn after_a_rewind_to_the_start_the_conversation_begins_afresh() {
    let (sandbox, model) = conversation();
    sandbox.ibeam(&["rewind", "1"]).succeeded();
    assert_eq!(sandbox.read("a"), None);
    sandbox.ibeam(&["rewind"]).failed_with("no prompt to go back to");
    sandbox.ibeam(&["resume", "-m", "fourth wish"]).succeeded();
    let (first, now) = (messages(&model, 0), messages(&model, 6));
    assert_eq!((now.len(), &now[0]), (first.len(), &first[0]));
    assert!(!json!(now).to_string().contains("first wish"));
}

#[test]
fn a_conflict_keeps_the_conversation_until_it_is_skipped() {
    let (sandbox, _model) = conversation();
    for number in ["0", "4"] {
        sandbox.ibeam(&["rewind", number]).failed_with("choose one from 1 to 3");
    }
    sandbox.write("a", "alpha\nmine\n");
    sandbox.ibeam(&["rewind", "3"]).failed_with("a was changed or hidden since");
    assert_has(&prompts(&sandbox), "third wish");
    sandbox.ibeam(&["rewind", "3", "--skip-conflicts"]).succeeded();
    assert_eq!(prompts(&sandbox), "  1  first wish\n  2  second wish\n");
    assert_eq!(sandbox.read("a").unwrap(), "alpha\nmine\n");
    sandbox.ibeam(&["redo"]).succeeded();
    assert_eq!(sandbox.read("README.md"), None);
}

#[test]
fn redo_goes_forward_through_several_conversations() {
    let sandbox = sandbox();
    results_of(&sandbox, vec![replace("README.md", "small", "big")]);
    results_of(&sandbox, vec![replace("README.md", "big", "huge")]);
    let steps =
        [("undo", "big"), ("undo", "small"), ("redo", "big"), ("redo", "huge"), ("undo", "big")];
    for (verb, word) in steps {
        sandbox.ibeam(&[verb]).succeeded();
        assert_has(&sandbox.read("README.md").unwrap(), word);
    }
}

#[test]
fn a_conversation_in_the_first_format_can_still_be_undone() {
    let (sandbox, _model) = scripted(vec![replace("README.md", "small", "big"), say("Done.")]);
    sandbox.ibeam(&["run", "--yes", "do it"]).succeeded();
    let written = transcript(&sandbox);
    let older =
        written.replacen("\"version\":3", "\"version\":1", 1).replace("\"mode_after\":null,", "");
    assert!(older.len() < written.len());
    for path in files_below(&sandbox.home().join("client/workspaces")) {
        match std::fs::read_to_string(&path).unwrap_or_default() {
            text if text == written => std::fs::write(path, &older).unwrap(),
            text if text.contains("A big project") => std::fs::remove_file(path).unwrap(),
            _ => {}
        }
    }
    assert_eq!(sandbox.ibeam(&["undo"]).succeeded().stdout, "Restored README.md\n");
}
