//! Renders a model's own Jinja chat template, as Transformers would.

use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Kwargs, Object, Serde};
use minijinja::{Environment, Error, ErrorKind, Value, context};
use serde_json::{Value as Json, json};

use super::{CALL_OPEN, Call, Message, Role, Tool, hermes, no_parameters, spaced_json};

const NAME: &str = "chat";

/// Rewrites each string that came from the request.
type Escape<'a> = &'a dyn Fn(&str) -> String;

pub struct ChatTemplate {
    environment: Environment<'static>,
    renders_tools: bool,
}

impl ChatTemplate {
    pub fn new(source: &str, bos_token: &str, eos_token: &str) -> Result<Self, Error> {
        let mut environment = Environment::new();
        // Debug output would quote the conversation.
        environment.set_debug(false);
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_global("bos_token", bos_token.to_owned());
        environment.add_global("eos_token", eos_token.to_owned());
        environment.add_function("raise_exception", |message: String| -> Result<Value, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        // The built-in filter escapes `<` and `'` for HTML.
        environment.add_filter("tojson", |value: &Value, _: Kwargs| {
            spaced_json(value).map_err(not_serializable)
        });
        environment.add_template_owned(NAME, source.to_owned())?;
        let mut template = Self { environment, renders_tools: false };
        template.renders_tools = template.speaks_hermes();
        Ok(template)
    }

    /// The conversation, up to where the assistant's next reply begins.
    pub fn render(
        &self,
        messages: &[Message],
        tools: &[Tool],
        escape: Escape<'_>,
    ) -> Result<String, Error> {
        if self.renders_tools {
            self.render_as_given(messages, tools, escape)
        } else {
            let plain = hermes::inline(messages, tools).map_err(not_serializable)?;
            self.render_as_given(&plain, &[], escape)
        }
    }

    /// A template with another syntax for calls is not given tools either: the grammar would then
    /// contradict the prompt.
    fn speaks_hermes(&self) -> bool {
        let tool =
            Tool { name: "offered".to_owned(), description: None, parameters: no_parameters() };
        let calls = vec![Call { name: "called".to_owned(), arguments: json!({}) }];
        let messages = [
            Message::new(Role::User, "?"),
            Message { calls, ..Message::new(Role::Assistant, "") },
            Message::new(Role::Tool, "returned"),
        ];
        self.render_as_given(&messages, &[tool], &str::to_owned).is_ok_and(|mut text| {
            text.retain(|c| !c.is_whitespace());
            let call = format!(r#"{CALL_OPEN}{{"name":"called""#);
            ["offered", &call, "returned"].iter().all(|part| text.contains(part))
        })
    }

    fn render_as_given(
        &self,
        messages: &[Message],
        tools: &[Tool],
        escape: Escape<'_>,
    ) -> Result<String, Error> {
        let messages: Json = messages.iter().map(message_json).collect();
        let tools = match tools {
            [] => Value::UNDEFINED,
            _ => to_value(&tools.iter().map(function_json).collect(), escape),
        };
        self.environment.get_template(NAME)?.render(context! {
            messages => to_value(&messages, escape),
            tools => tools,
            add_generation_prompt => true,
            // On a processor, thinking would take minutes.
            enable_thinking => false,
        })
    }
}

fn message_json(message: &Message) -> Json {
    let mut json = json!({ "role": message.role, "content": message.content });
    if !message.calls.is_empty() {
        json["tool_calls"] = message.calls.iter().map(function_json).collect();
    }
    json
}

fn function_json(function: &impl serde::Serialize) -> Json {
    json!({ "type": "function", "function": function })
}

fn to_value(json: &Json, escape: Escape<'_>) -> Value {
    match json {
        Json::String(text) => Value::from(escape(text)),
        Json::Array(items) => items.iter().map(|item| to_value(item, escape)).collect(),
        Json::Object(fields) => {
            let field = |(key, value): (&String, _)| (escape(key).into(), to_value(value, escape));
            Value::from_object(OrderedMap(fields.iter().map(field).collect()))
        }
        scalar => Value::from(Serde(scalar)),
    }
}

/// minijinja's maps sort their keys. A past call must read as the model wrote it, both to teach
/// the order that the grammar demands and to match the cached prefix.
#[derive(Debug)]
struct OrderedMap(Vec<(Value, Value)>);

impl Object for OrderedMap {
    fn get_value(self: &Arc<Self>, wanted: &Value) -> Option<Value> {
        self.0.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.iter().map(|(key, _)| key.clone()).collect())
    }
}

fn not_serializable(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::InvalidOperation, "cannot write a value as JSON").with_source(error)
}
