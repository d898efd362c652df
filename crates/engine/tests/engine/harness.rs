//! Runs the real binary, on a real model that is downloaded on first use.

use std::process::Stdio;

use ibeam_host::engine::{API_KEY_VARIABLE, EngineEvent, EngineInfo};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const KEY: &str = "test-key";

pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ibeam-engine"));
    command.args(args).env(API_KEY_VARIABLE, KEY).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Tests run side by side, so each engine gets one thread.
pub fn supervised(args: &[&str]) -> Command {
    command(&[&["serve", "--supervised", "--threads", "1"], args].concat())
}

/// The events up to and including `Ready` or `Failed`.
pub async fn startup(child: &mut Child) -> Vec<EngineEvent> {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    let mut events = Vec::new();
    while !matches!(events.last(), Some(EngineEvent::Ready(_) | EngineEvent::Failed { .. })) {
        events.push(serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap());
    }
    events
}

pub struct Engine {
    pub child: Child,
    pub info: EngineInfo,
    pub client: Client,
}

impl Engine {
    pub async fn start() -> Self {
        Self::with_context(1024).await
    }

    pub async fn with_context(tokens: u32) -> Self {
        Self::with_options(&["--context-tokens", &tokens.to_string()]).await
    }

    pub async fn with_options(options: &[&str]) -> Self {
        Self::of(&mut supervised(&[&["--model", MODEL], options].concat())).await
    }

    pub async fn of(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let info = match startup(&mut child).await.pop() {
            Some(EngineEvent::Ready(info)) => info,
            other => panic!("the engine did not start: {other:?}"),
        };
        Self { child, info, client: Client::builder().no_proxy().build().unwrap() }
    }

    /// A request with a `prompt` is for a completion, and any other for a chat.
    pub async fn post(&self, request: &Value) -> Response {
        let route = if request["prompt"].is_null() { "chat/completions" } else { "completions" };
        let url = format!("{}/{route}", self.info.base_url);
        self.client.post(url).bearer_auth(KEY).body(request.to_string()).send().await.unwrap()
    }

    pub async fn chat(&self, request: &Value) -> Reply {
        let body = json_of(self.post(request).await).await;
        assert!(body["error"].is_null(), "{body}");
        let choice = &body["choices"][0];
        let mut reply = Reply { usage: body["usage"].clone(), ..Reply::default() };
        reply.add(choice, "message");
        reply
    }

    pub async fn stream(&self, request: &Value) -> Reply {
        let streamed = json!({ "stream": true, "stream_options": { "include_usage": true } });
        let body = self.post(&with(request, streamed)).await.text().await.unwrap();
        let mut events: Vec<_> = body.lines().filter_map(|l| l.strip_prefix("data: ")).collect();
        assert_eq!(events.pop(), Some("[DONE]"), "{body}");
        let mut reply = Reply::default();
        for event in events {
            let chunk: Value = serde_json::from_str(event).unwrap();
            reply.add(&chunk["choices"][0], "delta");
            reply.usage = chunk["usage"].clone();
        }
        reply
    }

    /// The `error` of a request that must get a 400.
    pub async fn refusal(&self, request: &Value) -> Value {
        let response = self.post(request).await;
        assert_eq!(response.status(), 400, "{request}");
        json_of(response).await["error"].take()
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<(String, Value)>,
    pub finish: String,
    pub usage: Value,
    pub logprobs: Vec<Value>,
}

impl Reply {
    fn add(&mut self, choice: &Value, key: &str) {
        let message = &choice[key];
        self.logprobs.extend(choice["logprobs"]["content"].as_array().cloned().unwrap_or_default());
        let legacy = choice["logprobs"]["token_logprobs"].as_array();
        self.logprobs.extend(legacy.cloned().unwrap_or_default());
        self.text += message["content"].as_str().or(choice["text"].as_str()).unwrap_or_default();
        self.finish += choice["finish_reason"].as_str().unwrap_or_default();
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let field = |name: &str| call["function"][name].as_str().unwrap();
            let arguments = serde_json::from_str(field("arguments")).unwrap();
            self.calls.push((field("name").to_owned(), arguments));
        }
    }

    pub fn prompt_tokens(&self) -> u64 {
        self.usage["prompt_tokens"].as_u64().unwrap()
    }

    pub fn cached_tokens(&self) -> u64 {
        self.usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap()
    }
}

pub async fn json_of(response: Response) -> Value {
    serde_json::from_str(&response.text().await.unwrap()).unwrap()
}

pub fn ask(question: &str, max_tokens: u32) -> Value {
    json!({ "messages": [{ "role": "user", "content": question }], "max_tokens": max_tokens })
}

pub fn complete(prompt: impl Into<Value>, max_tokens: u32) -> Value {
    json!({ "prompt": prompt.into(), "max_tokens": max_tokens, "priority": "tab" })
}

pub fn with(request: &Value, fields: Value) -> Value {
    let mut request = request.clone();
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    request
}
