//! The scripted model's replies are checked by the adapters' tests; these cover the rest.

#![allow(clippy::unwrap_used)]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use ibeam_testkit::{ScriptedModel, Step, delay_proxy};
use serde_json::{Value, json};

fn address(model: &ScriptedModel) -> SocketAddr {
    model.base_url().trim_start_matches("http://").trim_end_matches("/v1").parse().unwrap()
}

fn post(address: SocketAddr, route: &str, messages: Value) -> String {
    let body = json!({"messages": messages}).to_string();
    let mut connection = TcpStream::connect(address).unwrap();
    let head = format!("host: test\r\nconnection: close\r\ncontent-length: {}", body.len());
    write!(connection, "POST /v1/{route} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_history_must_pair_calls_with_results() {
    let model = ScriptedModel::with(|_| Step::new());
    let user = json!({"role": "user", "content": "hi"});
    for (route, call, result) in [
        (
            "chat/completions",
            json!({"role": "assistant", "tool_calls": [{"id": "a"}]}),
            json!({"role": "tool", "tool_call_id": "a"}),
        ),
        (
            "messages",
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}),
        ),
    ] {
        assert!(post(address(&model), route, json!([call, result])).starts_with("HTTP/1.1 200"));
        for history in [json!([call]), json!([result]), json!([call, user, result])] {
            assert!(post(address(&model), route, history).starts_with("HTTP/1.1 400"));
        }
    }
}

#[test]
fn a_request_past_the_end_of_the_script_is_refused() {
    let model = ScriptedModel::start(vec![]);
    assert!(post(address(&model), "messages", json!([])).contains("the script has 0 steps"));
}

#[test]
fn the_proxy_carries_a_large_request_and_the_end_of_the_response() {
    let model = ScriptedModel::start(vec![Step::new().text("ok")]);
    let proxy = delay_proxy(address(&model), Duration::from_millis(5));
    let messages = json!([{"role": "user", "content": "x".repeat(3 << 20)}]);
    assert!(post(proxy.address(), "chat/completions", messages.clone()).contains("[DONE]"));
    model.wait_for_requests(1);
    let request = model.requests().remove(0);
    assert!(
        request.body["messages"] == messages && request.finished.is_some() && !request.cancelled
    );
}
