//! What each dialect sends.

use ibeam_models::{ChatEvent, ChatRequest, Message};
use ibeam_protocol::chat::{Part, Reasoning, ToolSchema, part::Kind};
use ibeam_testkit::{ScriptedModel, Step};
use serde_json::{Value, json};

use crate::support::{APIS, KEY, Reply, ask, call, entry, refusal, route, say, scripted, sse};

fn full_request() -> ChatRequest {
    let parameters = r#"{"type":"object","properties":{}}"#.to_owned();
    ChatRequest {
        system: "Be brief.".into(),
        tools: vec![ToolSchema { name: "grep".into(), description: "Finds.".into(), parameters }],
        max_tokens: Some(500),
        temperature: Some(0.5),
        stop: vec!["END".into()],
        json_schema: Some(json!({"type": "string"})),
        prefill: Some("Well,".into()),
        ..say("hi")
    }
}

/// Adds a reply to the history, with a result for each of its calls.
fn carry_on(request: &mut ChatRequest, reply: Reply) {
    let parts = reply.events.into_iter().filter_map(|event| match event {
        ChatEvent::Text(text) => Some(Kind::Text(text)),
        ChatEvent::Reasoning(reasoning) => Some(Kind::Reasoning(reasoning)),
        ChatEvent::Call(call) => Some(Kind::Call(call)),
        _ => None,
    });
    request.messages.push(Message::Assistant(parts.map(Part::from).collect()));
    request.messages.extend(reply.calls.iter().map(|call| Message::ToolResult(call.success("ok"))));
}

/// The assistant's turn as it is sent back after `step`.
async fn round_trip(api: &str, step: Step) -> Value {
    let (model, route) = scripted(api, vec![step, Step::new()]).await;
    let mut request = say("hi");
    let reply = ask(&route, request.clone()).await;
    carry_on(&mut request, reply);
    assert_eq!(ask(&route, request).await.error, None);
    model.requests()[1].body["messages"][1].clone()
}

#[tokio::test]
async fn openai_request() {
    let model = ScriptedModel::start(vec![Step::new()]);
    let route = route(&(entry("east", "openai", &model.base_url()) + "output_tokens = 99")).await;
    ask(&route, full_request()).await;
    let sent = &model.requests()[0];
    assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
    let wanted = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true}, "store": false,
        "max_tokens": 99, "temperature": 0.5, "stop": ["END"],
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": {"type": "string"}}},
        "continue_final_message": true, "add_generation_prompt": false,
        "tools": [{"type": "function", "function": {
            "name": "grep", "description": "Finds.", "parameters": {"type": "object", "properties": {}},
        }}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "Well,"},
        ],
    });
    assert_eq!(sent.body, wanted);
}

#[tokio::test]
async fn anthropic_request_with_or_without_v1() {
    let model = ScriptedModel::with(|_| Step::new());
    let base = model.base_url();
    for base in [&base, &format!("{base}/"), base.trim_end_matches("/v1")] {
        let route = route(&entry("east", "anthropic", base)).await;
        assert_eq!(ask(&route, full_request()).await.error, None);
    }
    let sent = &model.requests()[0];
    assert_eq!(sent.headers["x-api-key"], KEY);
    assert_eq!(sent.headers["anthropic-version"], "2023-06-01");
    let cache = json!({"type": "ephemeral"});
    let wanted = json!({
        "model": "m", "stream": true, "max_tokens": 500, "stop_sequences": ["END"],
        "output_config": {"format": {"type": "json_schema", "schema": {"type": "string"}}},
        "tools": [{"name": "grep", "description": "Finds.", "input_schema": {"type": "object", "properties": {}}}],
        "system": [{"type": "text", "text": "Be brief.", "cache_control": cache}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "hi", "cache_control": cache}]},
            {"role": "assistant", "content": [{"type": "text", "text": "Well,"}]},
        ],
    });
    assert_eq!(sent.body, wanted);
}

#[tokio::test]
async fn an_untidy_history_from_another_vendor_is_made_valid() {
    let (odd, twin) = (call("fn.grep:0", "grep", "{oops"), call("fn_grep_0", "grep", "{}"));
    let foreign =
        Reasoning { origin: "openai/other".into(), block: r#"{"reasoning":"hm"}"#.into() };
    let parts = [Kind::Reasoning(foreign), Kind::Call(odd.clone()), Kind::Call(twin.clone())];
    let mut request = say("hi");
    request.messages.extend([
        Message::Assistant(vec![]),
        Message::User("again".into()),
        Message::Assistant(parts.map(Part::from).into()),
        Message::ToolResult(odd.failure("bad")),
        Message::ToolResult(twin.success("")),
        Message::User("note".into()),
    ]);
    let mut sent = Vec::new();
    for api in APIS {
        let (model, route) = scripted(api, vec![Step::new()]).await;
        assert_eq!(ask(&route, request.clone()).await.error, None);
        sent.push(model.requests()[0].body["messages"].clone());
    }

    let function = json!({"name": "grep", "arguments": "{}"});
    let openai = json!({"role": "assistant", "content": "", "tool_calls": [
        {"id": "fn.grep:0", "type": "function", "function": function},
        {"id": "fn_grep_0", "type": "function", "function": function},
    ]});
    assert_eq!(sent[0][2], openai);
    let last = |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let anthropic = json!([
        {"role": "user", "content": [{"type": "text", "text": "hi"}, last("again")]},
        {"role": "assistant", "content": [
            {"type": "tool_use", "id": "fn_grep_0", "name": "grep", "input": {}},
            {"type": "tool_use", "id": "fn_grep_0_1", "name": "grep", "input": {}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "fn_grep_0", "content": "bad", "is_error": true},
            {"type": "tool_result", "tool_use_id": "fn_grep_0_1"},
            last("note"),
        ]},
    ]);
    assert_eq!(sent[1], anthropic);
}

#[tokio::test]
async fn reasoning_goes_back_unchanged() {
    let thought = "Let me look for it first.";
    let step = Step::new().reasoning(thought).call("grep", json!({}));
    assert_eq!(round_trip("openai", step.clone()).await["reasoning_content"], thought);
    let block = json!({"type": "thinking", "thinking": thought, "signature": "signed"});
    assert_eq!(round_trip("anthropic", step).await["content"][0], block);
}

#[tokio::test]
async fn a_thought_signature_goes_back_on_its_own_call() {
    let extra = json!({"google": {"thought_signature": "c2ln"}});
    let function = json!({"name": "grep", "arguments": "{}"});
    let calls = json!([
        {"id": "a", "type": "function", "function": function, "extra_content": extra},
        {"id": "b", "type": "function", "function": function},
    ]);
    let chunk = json!({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]});
    let step = Step::raw("text/event-stream", sse(&[chunk]));
    assert_eq!(round_trip("openai", step).await["tool_calls"], calls);
}

#[tokio::test]
async fn each_request_starts_with_the_bytes_of_the_one_before() {
    for api in APIS {
        let step =
            Step::new().reasoning("hm").text("Looking.").call("grep", json!({"z": 1, "a": 2}));
        let (model, route) = scripted(api, vec![step; 5]).await;
        let mut request = ChatRequest { prefill: None, ..full_request() };
        for _ in 0..5 {
            let reply = ask(&route, request.clone()).await;
            carry_on(&mut request, reply);
        }
        // Breakpoints move, but are no part of what the provider compares.
        let breakpoint = r#","cache_control":{"type":"ephemeral"}"#;
        let sent: Vec<_> = model.requests().iter().map(|sent| sent.body.to_string()).collect();
        assert!(sent[4].matches(breakpoint).count() <= 4);
        for pair in sent.windows(2) {
            let (earlier, later) =
                (pair[0].replace(breakpoint, ""), pair[1].replace(breakpoint, ""));
            assert!(later.starts_with(earlier.strip_suffix("]}").unwrap()), "{api}: {later}");
        }
    }
}

#[tokio::test]
async fn a_field_that_the_server_rejects_is_changed_once_and_for_all() {
    let model = ScriptedModel::with(|body| {
        let complaint = if body.get("max_tokens").is_some() {
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        } else if body.get("store").is_some() {
            "Unknown name \"store\": Cannot find field."
        } else if body["reasoning_effort"] != "none" {
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        } else {
            return Step::new().text("ok");
        };
        refusal(400, json!({"message": complaint}))
    });
    let route = route(&entry("east", "openai", &model.base_url())).await;
    for requests_so_far in [4, 5] {
        assert_eq!(ask(&route, full_request()).await.text, "ok");
        assert_eq!(model.requests().len(), requests_so_far);
    }
    assert_eq!(model.requests()[4].body["max_completion_tokens"], 500);
}
