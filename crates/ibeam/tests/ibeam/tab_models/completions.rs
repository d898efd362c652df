//! A completion's way to the model and back.

use ibeam_testkit::Gate;

use super::*;

#[test]
fn a_reply_streams_and_dropping_the_call_cancels_it_at_the_model() {
    let (service, model) = Service::scripted(vec![say("first").wait(&Gate::new())]);
    let mut stream = service.begin(request()).unwrap();
    assert_eq!(service.runtime.block_on(stream.message()).unwrap().unwrap().text, "first");
    drop(stream);
    model.wait_until(|requests| requests[0].cancelled);
}

#[test]
fn each_format_lays_out_the_prompt_with_what_was_typed_last() {
    let model = ScriptedModel::with(|_| say("x"));
    let service = Service::start("");
    for (name, alone, with_snippets) in [
        (
            "Qwen/Qwen2.5-Coder-1.5B",
            "<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>T",
            "<|repo_name|>workspace\n<|file_sep|>b.py\nB\n<|file_sep|>a.py\n\
             <|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>T",
        ),
        (
            "bigcode/starcoder2-3b",
            "<fim_prefix>P<fim_suffix>S<fim_middle>T",
            "<repo_name>workspace<file_sep>b.py\nB\n<file_sep><fim_prefix>a.py\n\
             P<fim_suffix>S<fim_middle>T",
        ),
        (
            "codegemma-2b",
            "<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>T",
            "b.py\nB\n<|file_separator|>a.py\n<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>T",
        ),
        (
            "deepseek-coder-6.7b-base",
            "<\u{ff5c}fim\u{2581}begin\u{ff5c}>P<｜fim▁hole｜>S<｜fim▁end｜>T",
            "# b.py\nB\n\n# a.py\n<｜fim▁begin｜>P<｜fim▁hole｜>S<｜fim▁end｜>T",
        ),
        ("Codestral-22B", "[SUFFIX]S[PREFIX]PT", "[SUFFIX]S[PREFIX]# b.py\nB\n\n# a.py\nPT"),
        ("unheard-of", "PT", "# b.py\nB\n\n# a.py\nPT"),
    ] {
        let abilities = service.reconfigure(&deployment("east", &model, name, ""));
        assert_eq!(abilities.suffix_bytes > 0, alone.contains('S'), "{name}");
        assert_eq!(service.text(request()), "x");
        assert_eq!(last_body(&model)["prompt"], alone);
        service.text(CompleteRequest { snippets: snippets(), ..request() });
        let body = last_body(&model);
        assert_eq!(body["prompt"], with_snippets);
        assert_eq!((&body["max_tokens"], &body["suffix"]), (&json!(32), &Value::Null));
    }
}
