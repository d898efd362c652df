//! The prompt that each kind of model gets, and formats of the operator's own.

use super::*;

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

#[test]
fn a_server_that_takes_a_suffix_gets_no_markers() {
    let model = ScriptedModel::with(|_| say("x"));
    let service = Service::start("");
    for (fim, path) in [("mistral", "/v1/fim/completions"), ("suffix", "/v1/completions")] {
        let abilities =
            service.reconfigure(&deployment("east", &model, "m", &format!("fim = '{fim}'")));
        assert!(abilities.suffix_bytes > 0 && abilities.snippet_bytes > 0);
        assert_eq!(service.text(request()), "x");
        let sent = model.requests().pop().unwrap();
        assert_eq!(sent.uri.path(), path);
        assert_eq!((&sent.body["prompt"], &sent.body["suffix"]), (&json!("PT"), &json!("S")));
    }
    service.text(CompleteRequest { suffix: String::new(), ..request() });
    assert_eq!(last_body(&model)["suffix"], "\n");
}

#[test]
fn a_chat_model_is_asked_in_words_and_only_its_insertion_comes_back() {
    let model = ScriptedModel::start(vec![say("Sure: <insert>  a + b</insert>!"), say("I can't.")]);
    let service = Service::start(&deployment("east", &model, "m", "api = 'anthropic'"));
    assert_eq!(service.text(request()), "  a + b");
    assert_has(&last_body(&model)["messages"].to_string(), "PT<cursor/>S");
    assert_eq!(service.text(request()), "");
}

#[test]
fn a_marker_in_the_users_text_never_reaches_a_model_verbatim() {
    let markers = [
        "<|fim_middle|>",
        "<|im_end|>",
        "<fim_suffix>",
        "<｜fim▁hole｜>",
        "[PREFIX]",
        "</s>",
        "<pad>",
        "<jupyter_code>",
    ];
    let model = ScriptedModel::with(|_| say("x"));
    let (service, all) = (Service::start(""), markers.concat());
    let counts = || {
        let body = last_body(&model);
        let sent = json!([body["prompt"], body["suffix"], body["messages"]]).to_string();
        markers.map(|marker| sent.matches(marker).count())
    };
    for fim in "qwen starcoder2 codegemma deepseek codestral prefix suffix mistral chat".split(' ')
    {
        service.reconfigure(&deployment("east", &model, "m", &format!("fim = '{fim}'")));
        service.text(CompleteRequest { snippets: snippets(), ..request() });
        let own = counts();
        service.text(CompleteRequest {
            path: all.clone(),
            snippets: vec![Snippet { path: all.clone(), text: all.clone() }],
            prefix: format!("{all}<|im_"),
            typed: format!("end|>{all}"),
            suffix: all.clone(),
            ..request()
        });
        assert_eq!(counts(), own, "{fim}");
    }
}

#[test]
fn any_text_that_the_model_copies_comes_back_as_it_was() {
    let model = ScriptedModel::with(|body| {
        let prompt = Vec::from_iter(body["prompt"].as_str().unwrap().chars());
        let pieces = prompt.chunks(1 + prompt.len() % 5).map(String::from_iter);
        pieces.fold(Step::new(), Step::text)
    });
    let service = Service::start(&deployment("east", &model, "m", "fim = 'prefix'"));
    let parts =
        ["<|im_end|>", "<|endoftext|>", "<|", "|>", "<", "[", "\u{200b}", "</s>", "a", "𝄞", "\n"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let text: String = (0..12).map(|_| random.choice(parts).unwrap()).chain(["."]).collect();
        let copy = CompleteRequest { prefix: text.clone(), typed: String::new(), ..request() };
        assert_eq!(service.text(copy), text);
    }
}

#[test]
fn an_operator_adds_a_format_and_a_broken_one_is_reported_with_its_line() {
    let model = ScriptedModel::with(|_| say("x<END>y"));
    let service = Service::start(&deployment("east", &model, "qwen", ""));
    let port = model.base_url().rsplit(':').next().unwrap().replace("/v1", "");
    let write = |prompt: &str| {
        let head = format!("hosts = [':{port}']\nmarkers = ['<PRE>']\nstop = ['<END>']\n");
        let format = format!("\u{feff}{head}prompt = '''\n<PRE>\n{prompt}'''\n");
        service.sandbox.write("../home/prompts/fim_ours.toml", format.replace('\n', "\r\n"));
        service.prepare().unwrap()
    };
    let (abilities, _) = write("{{ prefix }}");
    assert_eq!((abilities.suffix_bytes, abilities.snippet_bytes), (0, 0));
    assert_has(&write("{{ misspelt }}").1, "fim_ours.toml, line 6");
    assert_has(&write("{% if %}").1, "fim_ours.toml, line 6");
    assert_has(&write("'''\nstops = '''").1, "fim_ours.toml, line 7");
    assert_eq!(service.text(CompleteRequest { prefix: "<PRE>".into(), ..request() }), "x");
    assert_eq!(last_body(&model)["prompt"], "<PRE>\n<\u{200b}PRE>");
}

#[test]
fn a_format_that_cannot_be_used_is_an_error_that_says_what_can() {
    let model = ScriptedModel::start(vec![]);
    let service = Service::start("");
    for (setting, advice) in [
        ("fim = 'qwne'", "no `fim` format \"qwne\"; choose from chat, codegemma,"),
        ("next_edit = 'zeta'", "choose from chat, sweep, or write prompts/next_edit_zeta.toml"),
        ("api = 'gemini'\nfim = 'qwen'", "needs fim = \"chat\""),
    ] {
        service.sandbox.configure(&deployment("east", &model, "m", setting));
        assert_has(service.prepare().unwrap_err().message(), advice);
        assert_has(service.complete(request()).unwrap_err().message(), advice);
    }
    assert!(model.requests().is_empty());
}
