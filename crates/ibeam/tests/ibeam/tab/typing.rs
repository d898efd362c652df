//! Which keystrokes cost a request, and what becomes of requests as the user types on.

use ibeam_testkit::{Gate, Step};

use super::{Desk, FILE, Prompt, QWEN};
use crate::say;

/// Replies with the step whose text the prompt ends in, and otherwise with nothing.
fn replies<const N: usize>(steps: [(&'static str, Step); N]) -> impl Fn(&Prompt) -> Step {
    move |prompt| {
        let step = steps.iter().find(|(text, _)| prompt.continues(text));
        step.map_or_else(|| say(""), |(_, step)| step.clone())
    }
}

#[test]
fn typing_what_is_offered_needs_no_request_and_any_other_key_dismisses_it() {
    let mut desk = Desk::new(replies([("a = 1\n", say("return x"))]));
    desk.open("a = 1\n▮\n");
    assert_eq!(desk.suggestion(), "return x");
    for (key, rest) in [("r", "eturn x"), ("e", "turn x"), ("t", "urn x"), ("⌫", "turn x")] {
        desk.type_keys(key);
        assert_eq!(desk.suggestion(), rest);
    }
    desk.type_keys("q");
    assert_eq!(desk.suggestion(), "");
    desk.type_keys("⌫");
    assert_eq!(desk.suggestion(), "turn x");

    let asked = ["\nr", "\nre", "\nret", "\nreq"].map(|typed| desk.prompt_after(typed).is_some());
    assert_eq!(asked, [false, false, false, true]);
    assert_eq!(desk.prompts().iter().filter(|it| it.continues("a = 1\n")).count(), 1);
}

#[test]
fn typing_through_survives_an_editors_closers() {
    let mut desk = Desk::new(replies([("x = ", say("f(a, b) + 1"))]));
    desk.open("x = ▮\n");
    assert_eq!(desk.suggestion(), "f(a, b) + 1");
    desk.type_keys("f");
    desk.editor.replace(FILE, 5..5, "()");
    desk.editor.move_to(FILE, 6);
    assert!(desk.editor.accept(FILE));
    assert_eq!(desk.editor.text(FILE), "x = f(a, b) + 1\n");
    assert!(desk.prompt_after("f(").is_none());
}

#[test]
fn typing_the_start_of_a_block_leaves_the_rest_on_offer() {
    let mut desk = Desk::new(replies([(":\n    ", say("b()\n    c()\nd()"))]));
    desk.open("if a:\n    ▮\n");
    desk.invoke_and_accept(FILE);
    desk.type_keys(&"⌫".repeat("()\n    c()".len()));
    assert_eq!(desk.suggestion(), "()\n    c()");
}

#[test]
fn a_request_is_kept_while_typing_may_agree_with_it() {
    let gate = Gate::new();
    let mut desk = Desk::new(replies([("x = ", say("compute(y)").after(&gate))]));
    desk.open("x = ▮\n");
    let mut asking = desk.editor.ask(FILE);
    desk.wait_for_prompt(|it| it.continues("x = "));
    for key in ["c", "o", "m"] {
        desk.editor.cancel(asking);
        desk.type_keys(key);
        asking = desk.editor.ask(FILE);
    }
    gate.open();
    let reply = desk.editor.wait(asking);
    assert_eq!(desk.editor.suggestion(FILE, &reply).unwrap().1, "pute(y)");
    assert!(["= c", "= co", "= com"].iter().all(|typed| desk.prompt_after(typed).is_none()));
}

#[test]
fn a_kept_request_that_turns_out_wrong_is_cancelled_and_replaced() {
    let (gate, never) = (Gate::new(), Gate::new());
    let wrong = say("compute(").after(&gate).wait(&never);
    let mut desk = Desk::new(replies([("x = ", wrong), ("x = z", say("ip(a, b)"))]));
    desk.open("x = ▮\n");
    desk.editor.ask(FILE);
    desk.wait_for_prompt(|it| it.continues("x = "));
    desk.type_keys("z");
    gate.open();
    assert_eq!(desk.suggestion(), "ip(a, b)");
    desk.wait_for_cancellation("x = ");
}

#[test]
fn a_reply_is_dropped_and_cancelled_when_the_buffer_or_the_cursor_changes() {
    let never = Gate::new();
    let mut desk = Desk::new(move |_| say("late").after(&never));
    type Change = fn(&mut Desk);
    let changes: [(&str, Change); 4] = [
        ("deleted = ", |desk| desk.type_keys("⌫")),
        ("edited = ", |desk| desk.editor.replace(FILE, 0..1, "b")),
        ("moved = ", |desk| {
            desk.editor.move_to(FILE, 2);
            desk.editor.focus(FILE);
        }),
        ("closed = ", |desk| desk.editor.close(FILE)),
    ];
    for (line, change) in changes {
        desk.open(&format!("a = 1\n{line}▮\n"));
        let asking = desk.editor.ask(FILE);
        desk.wait_for_prompt(|it| it.continues(line));
        change(&mut desk);
        assert_eq!(desk.editor.wait(asking).result["items"][0], serde_json::Value::Null);
        desk.wait_for_cancellation(line);
    }
}

#[test]
fn the_next_suggestion_is_fetched_ahead() {
    let mut desk = Desk::new(replies([("x = ", say("1")), ("x = 1", say("\ny = 2"))]));
    desk.open("x = ▮\n");
    let (range, text) = desk.editor.complete(FILE).unwrap();
    desk.wait_for_prompt(|it| it.continues("x = 1"));
    desk.editor.replace(FILE, range, &text);
    assert_eq!(desk.suggestion(), "\ny = 2");
    assert_eq!(desk.prompts().iter().filter(|it| it.continues("x = 1")).count(), 1);
}

#[test]
fn a_slow_blocks_first_line_comes_at_once_and_the_rest_after_it_is_accepted() {
    let (gate, never) = (Gate::new(), Gate::new());
    let block = say("b()\n").wait(&gate).text("    c()\nd = ").wait(&never);
    let mut desk = Desk::new(replies([(":\n    ", block)]));
    desk.open("if a:\n    ▮\n");
    assert!(desk.editor.accept(FILE));
    assert_eq!(desk.editor.text(FILE), "if a:\n    b()\n");
    gate.open();
    assert_eq!(desk.suggestion(), "\n    c()");
    assert!(desk.prompt_after("b()").is_none());
    // The block has ended, though the model has not.
    desk.wait_for_cancellation(":\n    ");
}

#[test]
fn a_line_that_takes_too_long_is_offered_as_far_as_it_goes() {
    let gate = Gate::new();
    let mut desk = Desk::new(replies([("x = ", say("one + tw").wait(&gate).text("o"))]));
    desk.open("x = ▮\n");
    assert!(desk.editor.accept(FILE));
    assert_eq!(desk.editor.text(FILE), "x = one +\n");
    gate.open();
    assert_eq!(desk.suggestion(), " two");
}

#[test]
fn a_paid_model_is_spared_a_burst_of_keys_and_is_never_warmed() {
    let paid = format!("{QWEN}\nprice = {{input = 1, output = 1}}");
    let mut desk = Desk::at(crate::sandbox(), &paid, |_| say("()"));
    desk.open("x = ▮\n");
    desk.editor.focus(FILE);
    // Each backspace ends what came before, so only waiting can save a request.
    let name = "abcdefghijklmnopqrstuvwxyz";
    desk.type_keys(name);
    for _ in 1..name.len() {
        desk.type_keys("⌫");
        desk.editor.ask(FILE);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(desk.suggestion(), "()");
    let prompts = desk.prompts();
    assert!(
        prompts.len() < name.len() / 2 && !prompts.iter().any(|it| it.only_reads),
        "{prompts:?}"
    );
}
