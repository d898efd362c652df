//! Turns a conversation, or a text to complete, into the tokens that the model was trained to expect.
//!
//! Invariant: only a template or a marker can produce a control token. A request's text stays text.

mod completion;
mod hermes;
mod template;
mod tokenizer;

use serde_json::Value as Json;

pub(crate) use self::completion::{Document, Related, Segment};
pub use self::hermes::{CALL_CLOSE, CALL_OPEN};
pub use self::template::ChatTemplate;
pub(crate) use self::tokenizer::Tokenizer;

#[derive(Clone, Debug)]
pub struct Message {
    pub role: Role,
    pub content: String,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
pub struct Call {
    pub name: String,
    pub arguments: Json,
}

#[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
pub struct Tool {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default = "no_parameters")]
    pub parameters: Json,
}

fn no_parameters() -> Json {
    serde_json::json!({ "type": "object", "properties": {} })
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), calls: Vec::new() }
    }
}

/// JSON as Python writes it, with a space after each separator: the form that models were shown.
fn spaced_json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    use std::io::{Result, Write};

    struct Spaced;

    impl serde_json::ser::Formatter for Spaced {
        fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> Result<()> {
            out.write_all(if first { b"" } else { b", " })
        }

        fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> Result<()> {
            self.begin_array_value(out, first)
        }

        fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
            out.write_all(b": ")
        }
    }

    let mut bytes = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, Spaced))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
