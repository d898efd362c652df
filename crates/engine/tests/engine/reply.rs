//! The parser gives the same parts wherever its input is cut.

use ibeam_engine::prompt::Call;
use ibeam_engine::reply::{Calls, Part, ReplyParser};
use serde_json::{Value, json};

fn parse<'a>(calls: Calls, pieces: impl IntoIterator<Item = &'a [u8]>) -> (String, Vec<Call>) {
    let mut parser = ReplyParser::new(vec!["END".to_owned(), "é!".to_owned()], calls);
    let mut parts: Vec<_> = pieces.into_iter().flat_map(|piece| parser.push(piece)).collect();
    parts.extend(parser.finish());
    let (mut text, mut calls) = (String::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(more) => text += &more,
            Part::Call(call) => calls.push(call),
        }
    }
    (text, calls)
}

#[track_caller]
fn check(calls: Calls, output: &[u8], text: &str, arguments: &[Value]) {
    let call = |value: &Value| Call { name: "f".to_owned(), arguments: value.clone() };
    let want = (text.to_owned(), arguments.iter().map(call).collect());
    for size in 1..=output.len() {
        assert_eq!(parse(calls, output.chunks(size)), want, "in pieces of {size}");
    }
}

#[test]
fn text_ends_before_a_stop_sequence() {
    check(Calls::Never, "🦀 ENé EENDless".as_bytes(), "🦀 ENé E", &[]);
    check(Calls::Possible, b"almost <tool EN", "almost <tool EN", &[]);
}

#[test]
fn only_whole_characters_come_out() {
    check(Calls::Never, b"a\xFFb\xF0\x9F\xA6", "a\u{FFFD}b", &[]);
}

#[test]
fn tags_and_stop_sequences_inside_arguments_are_data() {
    let output = br#"Sure.
<tool_call>{"name": "f", "arguments": {"s": "</tool_call> END <tool_call>"}}</tool_call>
<tool_call>
{"name": "f", "arguments": {}}
</tool_call>
"#;
    let arguments = [json!({ "s": "</tool_call> END <tool_call>" }), json!({})];
    check(Calls::Possible, output, "Sure.", &arguments);
}

#[test]
fn a_cut_call_is_dropped() {
    let output = br#"{"name":"f","arguments":{}}</tool_call><tool_call>{"name":"f","arguments":{"#;
    check(Calls::Opened, output, "", &[json!({})]);
}

#[test]
fn without_tools_a_tag_is_text() {
    check(Calls::Never, b"a <tool_call> ", "a <tool_call> ", &[]);
}

#[test]
fn random_output_parses_alike_however_it_is_cut() {
    let call = r#"{"name":"f","arguments":{}}"#;
    let words = ["<tool_call>", "</tool_call>", call, "<", " ", "\n", "EN", "D", "é", "!", "🦀"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let output: String = (0..12).map(|_| random.choice(words).unwrap()).collect();
        let cut = parse(Calls::Possible, output.as_bytes().chunks(random.usize(1..9)));
        assert_eq!(cut, parse(Calls::Possible, [output.as_bytes()]), "{output:?}");
    }
}
