//! A completion's way to the model and back.

use ibeam_testkit::Gate;
use tonic::Code;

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
fn a_reply_ends_at_a_stop_or_its_line_though_the_model_goes_on() {
    for (pieces, one_line, wanted) in [
        (&["a <", "|file_", "sep|>b"][..], false, "a "),
        (&["a <", "| b\nc<|fim_pad|>"], false, "a <| b\nc"),
        (&["\n ", " a", "\nb"], true, "\n  a"),
    ] {
        let step = pieces.iter().copied().fold(Step::new(), Step::text);
        let (service, model) = Service::scripted(vec![step.wait(&Gate::new())]);
        let piece = service.complete(CompleteRequest { one_line, ..request() }).unwrap();
        assert_eq!(piece, Piece { text: wanted.into(), ..Piece::default() });
        model.wait_until(|requests| requests[0].cancelled);
        assert_has(&last_body(&model)["stop"].to_string(), "<|fim_middle|>");
    }
}

#[test]
fn a_reply_says_whether_it_was_cut_short_and_may_be_empty() {
    let (service, _model) = Service::scripted(vec![say("a <").cut_by_limit(), Step::new()]);
    assert_eq!(
        service.complete(request()).unwrap(),
        Piece { text: "a <".into(), cut_short: true, scores: Vec::new() }
    );
    assert_eq!(service.complete(request()).unwrap(), Piece::default());
}

#[test]
fn a_server_that_refuses_the_stops_is_asked_without_them_from_then_on() {
    let model = ScriptedModel::with(|body| match body["stop"] {
        Value::Null => say("a<|fim_pad|>b"),
        _ => Step::http_error(400, json!({"error": {"message": "'stop' takes at most 4"}})),
    });
    let service = Service::start(&deployment("east", &model, "qwen", ""));
    assert_eq!([(); 2].map(|()| service.text(request())), ["a", "a"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn failover_renders_the_prompt_again_but_never_follows_output() {
    let east = ScriptedModel::with(|body| match body["max_tokens"].as_u64() {
        Some(1) => say("half").drop_connection(),
        _ => Step::http_error(500, json!({"error": {"message": "on fire"}})),
    });
    let west = ScriptedModel::with(|_| say("x"));
    let standby = deployment("west", &west, "codestral", "standby = true\nstall_seconds = 600");
    let first = deployment("east", &east, "qwen", "stall_seconds = 600");
    let service = Service::start(&(first + &standby));
    let broken = service.complete(CompleteRequest { max_tokens: 1, ..request() }).unwrap_err();
    assert_has(broken.message(), "broke off");
    assert!(west.requests().is_empty());
    assert_eq!(service.text(request()), "x");
    assert_eq!(last_body(&west)["prompt"], "[SUFFIX]S[PREFIX]PT");
}

#[test]
fn a_failing_model_is_not_mistaken_for_a_busy_one() {
    let model = ScriptedModel::with(|_| Step::http_error(500, json!({"error": "on fire"})));
    let service = Service::start(&deployment("east", &model, "qwen", ""));
    for ahead in [true, false] {
        let status = service.complete(CompleteRequest { ahead, ..request() }).unwrap_err();
        assert_eq!(status.code(), Code::Aborted);
        assert_has(status.message(), "on fire");
    }
}

#[test]
fn under_load_a_request_that_nobody_waits_for_is_refused_first() {
    let model = ScriptedModel::with(|_| say("x").wait(&Gate::new()));
    let service = Service::start(&deployment("east", &model, "qwen", "max_concurrent = 2"));
    let _first = service.begin(request()).unwrap();
    model.wait_for_requests(1);
    let refusal = service.complete(CompleteRequest { ahead: true, ..request() }).unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    let _second = service.begin(request()).unwrap();
    model.wait_for_requests(2);
}

#[test]
fn typing_in_a_file_stays_with_the_deployment_that_has_its_prompt() {
    let models = ["east", "west"].map(|name| (name, ScriptedModel::with(move |_| say(name))));
    let tables = models.each_ref().map(|(name, model)| deployment(name, model, "qwen", ""));
    let service = Service::start(&tables.concat());
    let ask = |path: &str, typed: usize| {
        let (path, prefix, typed) = (path.into(), "x = 1\n".repeat(200), "y".repeat(typed));
        service.text(CompleteRequest { path, prefix, typed, ..request() })
    };
    // Another file tries the deployment that is not measured yet.
    assert_eq!([ask("a.py", 0), ask("a.py", 1), ask("b.py", 0)], ["east", "east", "west"]);
}

#[test]
fn abilities_suit_the_model_and_nothing_is_spent_on_warming() {
    let model = ScriptedModel::with(|_| say("x"));
    let service = Service::start("");
    let with = |more| service.reconfigure(&deployment("east", &model, "qwen", more));
    let bytes = |it: &Abilities| it.prefix_bytes + it.suffix_bytes + it.snippet_bytes;
    let warm = || service.complete(CompleteRequest { max_tokens: 0, ..request() }).unwrap();

    assert!((3000..4000).contains(&bytes(&with("profile = 'small'"))));
    assert!((1000..2000).contains(&bytes(&with("context_tokens = 1024"))));
    let free = with("");
    assert!(free.warms && bytes(&free) > 4000 && free.model.unwrap().deployment == "east");
    assert_eq!((warm(), &last_body(&model)["max_tokens"]), (Piece::default(), &json!(1)));
    assert!(!with("price = { input = 1, output = 1 }").warms);
    assert_eq!((warm(), model.requests().len()), (Piece::default(), 1));
}

#[test]
fn a_request_past_the_limit_reaches_no_model() {
    let (service, model) = Service::scripted(vec![]);
    let huge = CompleteRequest { prefix: "x".repeat(256 << 10), ..request() };
    assert_has(service.complete(huge).unwrap_err().message(), "262144");
    assert!(model.requests().is_empty());
}

#[test]
fn metrics_count_requests_and_neither_they_nor_the_disk_hold_any_text() {
    let echo = Step::http_error(400, json!({"error": "cannot read zanzibar"}));
    let (service, _model) = Service::scripted(vec![say("zanzibar"), echo]);
    let secret = CompleteRequest { path: "zanzibar".into(), typed: "zanzibar".into(), ..request() };
    service.text(secret.clone());
    assert_has(service.complete(secret).unwrap_err().message(), "check its `model` and `fim`");

    let page = service.metrics();
    for sample in [
        r#"ibeam_tab_requests_total{kind="completion",outcome="finished"} 1"#,
        r#"ibeam_tab_first_text_seconds_count{kind="completion"} 1"#,
        r#"ibeam_deployment_output_tokens_total{deployment="east"} 1"#,
    ] {
        assert_has(&page, sample);
    }
    eventually(|| service.metrics().contains(r#"outcome="failed"} 1"#));
    let stored = files_below(&service.sandbox.home()).into_iter().flat_map(std::fs::read);
    let written = stored.chain([page.into_bytes()]).flatten().collect::<Vec<_>>();
    assert!(!String::from_utf8_lossy(&written).contains("zanzibar"));
}

#[test]
fn background_embedding_gives_way_while_a_model_on_this_machine_completes() {
    let tab = ScriptedModel::with(|_| say("x").wait(&Gate::new()));
    let embedder = ScriptedModel::with(|body| Step::embeddings(body, |_| vec![1.0, 0.0]));
    let embed = deployment("vectors", &embedder, "e", "roles = ['embed']");
    let mut service = Service::start(&(deployment("east", &tab, "qwen", "") + &embed));
    service.sandbox.connect(service.server.address, &service.server.token);
    service.sandbox.write("new.py", "def zebra():\n    pass\n");
    let missing = || {
        service.sandbox.ibeam(&["index", "--json"]).succeeded().json()["vectors_missing"].clone()
    };

    let typing = service.begin(request()).unwrap();
    // Long enough for the file to have been embedded, had it not been put off.
    for _ in 0..10 {
        assert_eq!(missing(), 1);
        std::thread::sleep(Duration::from_millis(100));
    }
    drop(typing);
    eventually(|| missing() == 0);
}
