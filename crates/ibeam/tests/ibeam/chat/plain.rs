//! Where nothing can be drawn.

use super::{PNG, last_message, shell};
use crate::{assert_has, replace, say, scripted, write};

#[test]
fn a_piped_task_is_run_and_an_empty_one_is_wrong_usage() {
    let (sandbox, model) = scripted(vec![say("**Plain**."), say("More.")]);
    assert_eq!(sandbox.answering(&[], "one\ntwo\n").succeeded().stdout, "**Plain**.\n");
    assert_has(&last_message(&model, 0), r"one\ntwo");
    let usage = sandbox.answering(&["--json"], "go").succeeded().events("usage");
    assert!(usage[0]["input_tokens"].as_u64().unwrap() > 0);
    for arguments in [&[][..], &["--yes", "run", "go"]] {
        assert_eq!(sandbox.ibeam(arguments).code, Some(2));
    }
}

#[test]
fn json_escapes_every_control() {
    let text = "a\u{9b}2J\u{7f}\u{202e}";
    let (sandbox, _model) = scripted(vec![say(text)]);
    let run = sandbox.ibeam(&["run", "--json", "go"]).succeeded();
    assert!(run.stdout.is_ascii() && !run.stdout.contains('\u{7f}'));
    assert_eq!(
        String::from_iter(run.events("text").iter().flat_map(|it| it["text"].as_str())),
        text
    );
}

#[test]
fn a_dumb_terminal_or_piped_output_gets_a_conversation_in_lines() {
    // A pipe's reader that wrote to the terminal would race the prompts there.
    for (command, file) in [("TERM=dumb ibeam", None), ("ibeam | cat > ../said", Some("../said"))] {
        let (sandbox, model) = scripted(vec![say("**One**."), say("Two.")]);
        let tmux = shell(&sandbox);
        tmux.send(&format!("set -o pipefail; {command}; echo status $?"));
        let said = |screen: &str| match file {
            Some(file) => sandbox.read(file).unwrap_or_default(),
            None => screen.to_owned(),
        };
        let is_prompting = |screen: &str| screen.trim_end().ends_with("\n>");
        tmux.wait_until(is_prompting);
        for (message, reply) in [("first", "**One**.\n"), ("second", "Two.\n")] {
            tmux.send(message);
            tmux.wait_until(|screen| said(screen).contains(reply) && is_prompting(screen));
        }
        tmux.press(&["C-d"]);
        tmux.wait_for("status 0");
        assert_has(&model.requests()[1].body.to_string(), "first");
    }
}

#[test]
fn run_takes_always_and_never_for_answers() {
    let steps = ["a/1", "a/2", "b/1", "b/2"].map(|path| write(path, "x\n"));
    let (sandbox, _model) = scripted([&steps[..], &[say("End.")]].concat());
    let run = sandbox.answering(&["run", "go"], "always\nnever\ny\n").succeeded();
    assert_has(&run.stderr, "[y/N] (or always, never: edit a/**)");
    assert_eq!(
        ["a/1", "a/2", "b/1", "b/2"].map(|it| sandbox.read(it).is_some()),
        [true, true, false, false]
    );
}

#[test]
fn run_sends_an_image_and_can_only_plan() {
    let (sandbox, model) = scripted(vec![replace("README.md", "small", "big"), say("A plan.")]);
    sandbox.write("shot.png", PNG);
    sandbox.ibeam(&["run", "--yes", "--plan", "--image", "shot.png", "go"]).succeeded();
    assert_has(&last_message(&model, 0), "data:image/png;base64,");
    assert_has(&sandbox.read("README.md").unwrap(), "small");
}

#[test]
fn conversations_are_listed_newest_first_and_searched() {
    let (sandbox, _model) = scripted(vec![say("A Zebra."), say("A horse.")]);
    for task in ["first\nof two lines", "second"] {
        sandbox.ibeam(&["ask", task]).succeeded();
    }
    let titles = |arguments: &[&str]| {
        let found =
            sandbox.ibeam(&[&["conversations", "--json"], arguments].concat()).succeeded().json();
        Vec::from_iter(found.as_array().unwrap().iter().map(|it| it["title"].clone()))
    };
    assert_eq!(titles(&[]), ["second", "first"]);
    assert_eq!(titles(&["zebra LINES"]), ["first"]);
    assert!(titles(&["zebra", "horse"]).is_empty());
    assert_has(&sandbox.ibeam(&["conversations"]).succeeded().stdout, "  first  (");
}

#[test]
fn bash_completes_commands_and_their_options() {
    let (sandbox, _model) = scripted(vec![]);
    let tmux = shell(&sandbox);
    tmux.send("source <(ibeam completions bash)");
    tmux.type_in("ibeam resu\t--ima\t");
    tmux.wait_for("ibeam resume --image");
    assert!(!sandbox.ibeam(&["completions", "zsh"]).succeeded().stdout.contains("private-server"));
}

#[test]
fn piped_text_follows_a_message_and_a_mistyped_command_is_no_message() {
    let (sandbox, model) = scripted(vec![say("A typo."), say("Mended.")]);
    sandbox.answering(&["explain this"], "error 7\n").succeeded();
    assert_has(&last_message(&model, 0), r"explain this\n\nerror 7");
    assert_eq!(sandbox.ibeam(&["-c", "mend it"]).succeeded().stdout, "Mended.\n");
    assert_has(&model.requests()[1].body.to_string(), "A typo.");
    for arguments in [&["serach"][..], &["serach", "two words"], &["docs", "a b"], &["-c", "undo"]]
    {
        assert_eq!(sandbox.ibeam(arguments).code, Some(2), "{arguments:?}");
    }
    assert_has(&sandbox.ibeam(&["serach"]).stderr, "'search'");
}
