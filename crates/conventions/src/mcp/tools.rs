//! A server's tools and their results, as a model sees them.

use base64::prelude::{BASE64_STANDARD, Engine};
use ibeam_protocol::tools::MCP_PREFIX;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::beginning;

/// What every provider accepts.
const MAX_NAME_BYTES: usize = 64;
const MAX_SERVER_NAME_BYTES: usize = 32;
const HASH_DIGITS: usize = 6;
const MAX_DESCRIPTION_BYTES: usize = 2048;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Listed {
    /// The server's own name for it.
    pub name: String,
    pub description: String,
    pub parameters: String,
    /// By the server's own account.
    pub only_reads: bool,
}

impl Listed {
    pub fn new(tool: &rmcp::model::Tool, clear: &dyn Fn(&str) -> String) -> Self {
        let mut schema = (*tool.input_schema).clone();
        // Providers refuse a whole request for one schema that lacks these.
        schema.insert("type".to_owned(), json!("object"));
        schema.entry("properties").or_insert(json!({}));
        schema.shift_remove("$schema");
        let mut schema = Value::Object(schema);
        clear_strings(&mut schema, clear);
        let description = clear(tool.description.as_deref().unwrap_or(&tool.name));
        Self {
            name: tool.name.to_string(),
            description: beginning(&description, MAX_DESCRIPTION_BYTES).to_owned(),
            parameters: schema.to_string(),
            only_reads: tool.annotations.as_ref().and_then(|it| it.read_only_hint) == Some(true),
        }
    }
}

fn clear_strings(value: &mut Value, clear: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = clear(text),
        Value::Array(items) => items.iter_mut().for_each(|it| clear_strings(it, clear)),
        Value::Object(fields) => fields.values_mut().for_each(|it| clear_strings(it, clear)),
        _ => {}
    }
}

fn plain(name: &str) -> String {
    name.chars().map(|it| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' }).collect()
}

pub(super) fn prefix(server: &str) -> String {
    format!("{MCP_PREFIX}{:.MAX_SERVER_NAME_BYTES$}__", plain(server))
}

/// A name that had to change ends in a hash, so that `a.b` and `a_b` stay apart.
pub(super) fn offered_name(server: &str, tool: &str) -> String {
    let name = prefix(server) + &plain(tool);
    if name.ends_with(tool) && name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let (kept, hash) = (MAX_NAME_BYTES - HASH_DIGITS - 1, blake3::hash(tool.as_bytes()).to_hex());
    format!("{name:.kept$}_{hash:.HASH_DIGITS$}")
}

pub(super) fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten().map(|block| {
        let part = block.get("resource").unwrap_or(block);
        let field = |name| part[name].as_str();
        let about: Vec<_> = ["uri", "name", "mimeType"].into_iter().filter_map(field).collect();
        let (kind, about) = (block["type"].as_str().unwrap_or_default(), about.join(", "));
        // Servers often send a text file's bytes as they would any other's.
        let blob = field("blob").and_then(|blob| BASE64_STANDARD.decode(blob).ok());
        let blob = blob.and_then(|it| String::from_utf8(it).ok()).filter(|it| !it.contains('\0'));
        match (kind, field("text").or(blob.as_deref())) {
            ("text", text) => text.unwrap_or_default().to_owned(),
            (_, Some(text)) => format!("[{about}]\n{text}"),
            ("resource_link", None) => format!("[A link: {about}]"),
            (_, None) => format!("[Left out, as it is not text: {about}]"),
        }
    });
    match (blocks.collect::<Vec<_>>().join("\n"), &result["structuredContent"]) {
        (text, _) if !text.trim().is_empty() => text,
        (_, Value::Null) => "The tool gave no output.".to_owned(),
        (_, structured) => structured.to_string(),
    }
}
