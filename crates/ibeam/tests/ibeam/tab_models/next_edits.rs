//! Which model makes next edits, and what it is asked.

use ibeam_protocol::tab::{Change, NextEditRequest};
use tonic::Code;

use super::*;

fn next_edit(service: &Service, current: &str) -> Result<Piece, Status> {
    let change = Change { path: "a.py".into(), before: "f(a)\n".into(), after: "f(b)\n".into() };
    let request = service.signed(NextEditRequest {
        path: "a.py".into(),
        snippets: snippets(),
        changes: vec![change],
        original: "f(a)\na\n".into(),
        current: current.into(),
        ..NextEditRequest::default()
    });
    let reply = service.runtime.block_on(service.client.clone().next_edit(request))?;
    service.joined(reply.into_inner())
}

#[test]
fn a_pool_of_its_own_gets_sweeps_layout_and_no_completions() {
    let [tab, sweep] =
        ["x", "f(b)\nb\n</s>."].map(|reply| ScriptedModel::with(move |_| say(reply)));
    let editor =
        deployment("edits", &sweep, "accounts/us/sweep-next-edit", "roles = ['next-edit']");
    let service = Service::start(&(deployment("east", &tab, "qwen", "") + &editor));
    assert_eq!(next_edit(&service, "f(b)\na\n").unwrap().text, "f(b)\nb\n");
    let body = last_body(&sweep);
    assert_eq!(
        body["prompt"],
        "<|file_sep|>b.py\nB\n<|file_sep|>a.py.diff\noriginal:\nf(a)\nupdated:\nf(b)\n\
         <|file_sep|>original/a.py\nf(a)\na\n<|file_sep|>current/a.py\nf(b)\na\n\
         <|file_sep|>updated/a.py\n"
    );
    assert_eq!(body["prediction"]["content"], "f(b)\na\n");
    assert_eq!(next_edit(&service, "f(b)\na").unwrap().text, "f(b)\nb");
    assert_eq!((service.text(request()), tab.requests().len()), ("x".into(), 1));
}

#[test]
fn the_tab_pool_makes_them_only_if_it_can_at_no_cost_or_was_told_to() {
    let model = ScriptedModel::with(|_| say("x\n"));
    let service = Service::start("");
    let agent = deployment("agent", &model, "qwen", "roles = ['agent']");
    for (name, more, edits) in [
        ("qwen", "", true),
        ("qwen", "next_edit = 'off'", false),
        ("qwen", "price = { input = 1, output = 1 }", false),
        ("qwen", "price = { input = 1, output = 1 }\nnext_edit = 'sweep'", true),
        ("qwen", "fim = 'suffix'", false),
        ("smollm2", "", false),
        ("claude", "api = 'anthropic'", false),
    ] {
        let abilities = service.reconfigure(&(deployment("east", &model, name, more) + &agent));
        let before = model.requests().len();
        let outcome = next_edit(&service, "a\n").map(drop).map_err(|status| status.code());
        let wanted = if edits { Ok(()) } else { Err(Code::FailedPrecondition) };
        assert_eq!((abilities.edits, outcome), (edits, wanted), "{name} {more}");
        assert_eq!(model.requests().len() - before, usize::from(edits));
    }
}

#[test]
fn a_chat_model_rewrites_the_region_and_an_unusable_reply_is_marked() {
    let model = ScriptedModel::start(vec![
        say("<updated>\n  b <\u{200b}|im_end|></updated>"),
        say("No edit follows."),
        say("<updated>\n").text("and on ".repeat(1000)).wait(&ibeam_testkit::Gate::new()),
    ]);
    let service = Service::start(&deployment("edits", &model, "gpt-4.1", "roles = ['next-edit']"));
    let edit = || next_edit(&service, "  a <|im_end|>\n").unwrap();
    assert_eq!(edit(), Piece { text: "  b <|im_end|>\n".into(), ..Piece::default() });
    let body = last_body(&model);
    assert_has(body["messages"][1]["content"].as_str().unwrap(), "<after>\nf(b)\n</after>");
    assert_eq!(body["prediction"]["content"], "  a <|im_end|>\n");
    assert!(edit().cut_short && edit().cut_short);
}

#[test]
fn a_local_model_does_not_hide_that_next_edits_leave_the_machine() {
    let model = ScriptedModel::start(vec![]);
    let (service, local) = (Service::start(""), deployment("east", &model, "qwen", ""));
    let host = |settings: &str| service.reconfigure(settings).model.unwrap().remote_host;
    assert_eq!(host(&local), "");
    let remote = "[[deployment]]\nname = 'edits'\napi = 'openai'\nmodel = 'sweep'\n\
                  base_url = 'https://edits.invalid/v1'\nroles = ['next-edit']";
    assert_eq!(host(&(local + remote)), "edits.invalid");
}
