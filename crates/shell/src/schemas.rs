//! The tools as they are described to a model.

use ibeam_protocol::chat::ToolSchema;
use serde_json::{Value, json};

pub fn offered() -> Vec<ToolSchema> {
    let typed = |kind: &str, description: &str| json!({ "type": kind, "description": description });
    let id = json!({ "type": "integer" });
    vec![
        schema(
            "shell",
            "Runs a bash command at the repository's root, with no input, and gives its output. \
             Each starts afresh. A sandbox lets it write only the repository and /tmp, with no \
             network but a loopback that commands share. To read or edit files, use the other tools.",
            json!({
                "command": { "type": "string" },
                "timeout_s": typed("number", "Default: 120, or none in the background"),
                "background": typed("boolean", "Leave it running, as for a server, and give its id"),
                "network": typed("boolean", "Ask for the machine's network in place of that loopback"),
                "unsandboxed": typed("boolean", "Ask to run it outside, once the sandbox has blocked it"),
            }),
            "command",
        ),
        schema(
            "shell_output",
            "Gives what a command that was left running has printed since you last looked.",
            json!({ "id": id, "wait_s": typed("number", "How long to wait for any. Default: 5") }),
            "id",
        ),
        schema("shell_stop", "Ends a command that was left running.", json!({ "id": id }), "id"),
    ]
}

fn schema(name: &str, description: &str, properties: Value, required: &str) -> ToolSchema {
    let parameters = json!({ "type": "object", "properties": properties, "required": [required] });
    ToolSchema {
        name: name.into(),
        description: description.into(),
        parameters: parameters.to_string(),
    }
}
