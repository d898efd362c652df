//! `ibeam acp`, through the official SDK's client.

mod buffers;
mod context;
mod editor;
mod review;
mod selection;
mod sessions;
mod turns;

use ibeam_testkit::Gate;

use self::editor::Editor;
use crate::*;

const KEY: &str = concat!("ghp_", "R8mK2vQ9xL4nB7cT1wY6zP3dF5hJ0sA2eG9u");

fn shell(command: &str) -> Step {
    call("shell", json!({ "command": command }))
}

/// The text of a request's messages, but for the system prompt.
fn sent(model: &ScriptedModel, request: usize) -> String {
    let messages = messages(model, request).into_iter().skip(1);
    messages.map(|it| it["content"].as_str().map_or(it.to_string(), str::to_owned) + "\n").collect()
}

#[track_caller]
fn assert_never_sent(model: &ScriptedModel, part: &str) {
    for request in model.requests() {
        assert!(!request.body.to_string().contains(part), "{part:?} in {}", request.body);
    }
}
