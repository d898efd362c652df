//! What is left of a model's reply once it has been fitted to the cursor.

use super::{Desk, FILE};
use crate::say;

/// Each case is a file, the model's reply, and the file once the suggestion is accepted.
#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let (mut desk, reply) = Desk::dictating();
    let wrong = cases.iter().filter_map(|&(file, written, want)| {
        *reply.lock() = say(written);
        desk.open(file);
        desk.invoke_and_accept(FILE);
        let got = desk.editor.text(FILE).to_owned();
        desk.editor.close(FILE);
        (got != want).then(|| format!("{file:?} and {written:?} gave {got:?}, not {want:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_closer_that_is_there_already_is_not_doubled() {
    check(&[
        ("f(▮)", "a, b)", "f(a, b)"),
        ("f(▮)", "a, b", "f(a, b)"),
        ("f(▮)", ")", "f()"),
        ("f(g(▮))\n", "a))\nnext()", "f(g(a))\n"),
        ("f(▮);", "a);", "f(a);"),
        ("x[▮] = 1", "0] = 2", "x[0] = 1"),
        ("print(\"▮\")", "hello\")", "print(\"hello\")"),
        ("print('▮')", "hello')", "print('hello')"),
        ("\"\"\"▮\"\"\"", "Adds.\"\"\"", "\"\"\"Adds.\"\"\""),
        ("f(\n    a▮\n)\n", ", b)", "f(\n    a, b\n)\n"),
        ("fn f<'a>(x: &'a ▮) {", "str) {", "fn f<'a>(x: &'a str) {"),
    ]);
}

#[test]
fn a_closer_that_is_needed_is_kept() {
    check(&[
        ("f(▮)", "g(a)", "f(g(a))"),
        ("f(▮)", "g(a))", "f(g(a))"),
        ("f(▮", "a, b)", "f(a, b)"),
        ("f(g(▮)", "a))", "f(g(a))"),
        ("f(▮)", "\":)\"", "f(\":)\")"),
        ("print(\"▮\")", "smile :)", "print(\"smile :)\")"),
        ("f(\n    g(a▮\n)\n", "),", "f(\n    g(a),\n)\n"),
        ("fn f() {\n    g(S { a▮\n}\n", " });", "fn f() {\n    g(S { a });\n}\n"),
    ]);
}

#[test]
fn a_line_goes_on_past_the_closers_that_an_editor_added() {
    check(&[
        ("if f(▮)\n", "a):", "if f(a):\n"),
        ("f(g(▮))", "a), b)", "f(g(a), b)"),
        ("d[\"▮\"]", "key\"] = 1", "d[\"key\"] = 1"),
    ]);
}

#[test]
fn what_follows_on_the_line_is_not_written_again() {
    check(&[
        ("x = ▮ + 1", "y + 1", "x = y + 1"),
        ("x = ▮ + 1", "y + 1  # why", "x = y + 1"),
        ("if ▮:", "ready:", "if ready:"),
        ("f(▮, c)", "a, c)", "f(a, c)"),
        ("f(▮, c)", "a, b)", "f(a, b, c)"),
        ("▮name = 1", "self.name = 1", "self.name = 1"),
        ("pri▮nt(x)", "nt(x)", "print(x)"),
        ("▮x = 1", "\ny = 2", "x = 1"),
    ]);
}

#[test]
fn lines_that_are_below_the_cursor_are_trimmed() {
    let file = "def f():\n    ▮\n    y = 2\n    return y\n";
    check(&[
        (
            file,
            "x = 1\n    y = 2\n    return y\n",
            "def f():\n    x = 1\n    y = 2\n    return y\n",
        ),
        (
            file,
            "w = 0\n    x = 1\n    y = 2",
            "def f():\n    w = 0\n    x = 1\n    y = 2\n    return y\n",
        ),
        (file, "y = 2\n    return y\n", "def f():\n    \n    y = 2\n    return y\n"),
        ("a = 1▮\nb = 2\n", "\nb = 2\n", "a = 1\nb = 2\n"),
        ("a = 1\n▮\n\nb = 2\n", "b = 2\n", "a = 1\n\n\nb = 2\n"),
    ]);
}

#[test]
fn only_a_block_that_has_just_been_opened_is_filled() {
    check(&[
        ("x = ▮\n", "1\ny = 2\n", "x = 1\n"),
        ("x = 1▮\n", "\ny = 2\nz = 3\n", "x = 1\ny = 2\n"),
        ("if a:▮\n", "\n    b()\n\n    c()\nd()\n", "if a:\n    b()\n\n    c()\n"),
        ("if a:\n\t▮", "if b:\n\t\tc()\n\td()\ne()", "if a:\n\tif b:\n\t\tc()\n\td()"),
        (
            "if a {\n  ▮\n}\n",
            "if b {\n    c();\n  }\n}\nd();",
            "if a {\n  if b {\n    c();\n  }\n}\n",
        ),
        ("if a {▮\n", "\n  b();\n}\nc();", "if a {\n  b();\n}\n"),
        ("f(▮\n", "a)\n    b()\n", "f(a)\n"),
        ("# Note:\n▮", "a = 1\n  b = 2", "# Note:\na = 1"),
        ("if a:\r\n    ▮\r\n", "b()\n    c()\n", "if a:\r\n    b()\r\n    c()\r\n"),
    ]);
}

#[test]
fn blanks_loops_and_junk_are_dropped() {
    check(&[
        ("x = ▮", "", "x = "),
        ("x = ▮", "  \n \n", "x = "),
        ("x = ▮", "1   ", "x = 1"),
        ("x = ▮", "1\u{1b}[2J", "x = 1"),
        ("x = ▮", &"very ".repeat(30), "x = "),
        ("if a:\n    ▮", &format!("b()\n{}", "    again()\n".repeat(9)), "if a:\n    b()"),
        ("x = ▮", "[0, 0, 0, 0, 0, 0, 0, 0]", "x = [0, 0, 0, 0, 0, 0, 0, 0]"),
        ("# ▮", &"-".repeat(70), &format!("# {}", "-".repeat(70))),
    ]);
}

#[test]
fn a_reply_that_the_token_limit_cut_ends_at_a_whole_word_or_line() {
    let (mut desk, reply) = Desk::dictating();
    for (file, written, want) in
        [("x = ▮", "first + sec", "x = first +"), ("if a:\n ▮", "b()\n c(d, ", "if a:\n b()")]
    {
        *reply.lock() = say(written).cut_by_limit();
        desk.open(file);
        desk.invoke_and_accept(FILE);
        assert_eq!(desk.editor.text(FILE), want);
        desk.editor.close(FILE);
    }
}
