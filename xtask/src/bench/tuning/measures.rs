//! What a model can do: call a tool unaided, merge a sketch, and carry a task out.

use std::path::Path;

use anyhow::Context;
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::tools::Tool;
use ibeam_testkit::Sandbox;
use serde_json::{Value, json};

use crate::bench::local_models::Server;

pub const SAMPLES: usize = 3;
const TEMPERATURE: f64 = 0.3;

/// Makes a request of an example's.
pub type Prompt<'a> = &'a dyn Fn(&Value) -> Value;

pub fn share(right: usize, all: usize) -> String {
    format!("{:.0}% ({right} of {all})", 100.0 * right as f64 / all as f64)
}

/// The replies that don't open with a call that ibeam would run. No grammar helps.
pub async fn invalid_calls(
    engine: &Server,
    examples: &[&Value],
    prompt: Prompt<'_>,
) -> anyhow::Result<Vec<String>> {
    let mut invalid = Vec::new();
    for (example, seed) in examples.iter().flat_map(|it| (0..SAMPLES).map(move |seed| (it, seed))) {
        let mut request = prompt(example);
        request["tool_choice"] = "none".into();
        (request["temperature"], request["seed"]) = (TEMPERATURE.into(), seed.into());
        request["max_tokens"] = 300.into();
        let reply = engine.post("v1/chat/completions", &request).await?;
        let text = reply["choices"][0]["message"]["content"].as_str().unwrap_or_default();
        invalid.extend(first_call(text).is_none().then(|| text.to_owned()));
    }
    Ok(invalid)
}

fn first_call(text: &str) -> Option<Tool> {
    let (call, _) = text.split_once("<tool_call>")?.1.split_once("</tool_call>")?;
    let call: Value = serde_json::from_str(call).ok()?;
    let (name, arguments) = (call["name"].as_str()?.to_owned(), call["arguments"].to_string());
    Tool::parse(&ToolCall { id: String::new(), name, arguments }).ok()
}

/// With only the tool that is needed, and after these examples of its use.
pub fn coached(example: &Value, shown: &[&Value]) -> Value {
    let tools = example["tools"].as_array().into_iter().flatten();
    let tools =
        Value::from_iter(tools.filter(|it| it["function"]["name"] == "replace_text").cloned());
    let system = json!({ "role": "system", "content": "You edit code. Reply with one tool call." });
    let mut messages = vec![system];
    for shown in shown {
        let mut reply = shown["messages"][2].clone();
        for call in reply["tool_calls"].as_array_mut().into_iter().flatten() {
            call["function"]["arguments"] = call["function"]["arguments"].to_string().into();
        }
        messages.extend([shown["messages"][1].clone(), reply]);
    }
    messages.push(example["messages"][1].clone());
    json!({ "messages": messages, "tools": tools })
}

pub fn as_served(example: &Value) -> Value {
    json!({ "messages": [example["messages"][0], example["messages"][1]], "tools": example["tools"] })
}

/// Through `ibeam apply`, which is greedy. Each case is a file, a sketch and the right result.
pub fn exact_merges(sandbox: &Sandbox, cases: &[[&str; 3]]) -> String {
    let is_exact = |[before, sketch, after]: &&[&str; 3]| {
        sandbox.write("case.py", before);
        let merged = sandbox.answering(&["apply", "case.py", "--edit", "-", "--stdout"], sketch);
        merged.stdout == *after
    };
    share(cases.iter().filter(is_exact).count(), cases.len())
}

pub fn evaluate(sandbox: &Sandbox, suite: &Path, more: &[&str]) -> anyhow::Result<Value> {
    let (samples, temperature) = (SAMPLES.to_string(), TEMPERATURE.to_string());
    let suite = suite.to_str().context("the suite's path is not text")?;
    let options = ["--json", "--jobs", "2", "--samples", &samples, "--temperature", &temperature];
    Ok(sandbox.ibeam(&[&["eval", suite], &options[..], more].concat()).succeeded().json())
}

pub fn pass_rate(of: &Value) -> String {
    let [rate, low, high] =
        [&of["pass_rate"], &of["pass_rate_interval"][0], &of["pass_rate_interval"][1]]
            .map(|share| share.as_f64().unwrap_or_default() * 100.0);
    format!("{rate:.0}% ({low:.0} to {high:.0}), of {} tasks", of["tasks"])
}
