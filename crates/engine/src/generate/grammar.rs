//! Compiles JSON schemas into llama.cpp grammars.

use llama_cpp_2::sampling::LlamaSampler;
use serde_json::{Map, Value as Json, json};

use super::Refusal;
use crate::machine::without_stderr;
use crate::model::Model;
use crate::prompt::{CALL_CLOSE, CALL_OPEN, Tool};

/// One value that fits `schema`, with no whitespace to spend tokens on.
pub(super) fn json(model: &Model, schema: &Json) -> Result<LlamaSampler, Refusal> {
    compile(model, schema, r#""""#, "ibeam-start ::= root")
}

/// Everything that follows the first call's opening tag.
pub(super) fn calls(model: &Model, tools: &[Tool], several: bool) -> Result<LlamaSampler, Refusal> {
    let more =
        if several { format!(r#"(ibeam-gap "{CALL_OPEN}" ibeam-call)*"#) } else { "".into() };
    let rules = format!(
        r#"ibeam-start ::= ibeam-call {more} ibeam-gap
ibeam-call ::= ibeam-gap root ibeam-gap "{CALL_CLOSE}"
ibeam-gap ::= [ \n]{{0,2}}"#
    );
    // Templates show calls with a space after each separator, so models write them that way.
    compile(model, &call_schema(tools), r#"" "?"#, &rules)
}

fn call_schema(tools: &[Tool]) -> Json {
    let mut definitions = Map::new();
    let mut choices = Vec::new();
    for (index, tool) in tools.iter().enumerate() {
        let key = format!("tool{index}");
        let location = format!("#/$defs/{key}");
        let mut parameters = tool.parameters.clone();
        move_references(&mut parameters, &location);
        definitions.insert(key, parameters);
        choices.push(json!({
            "type": "object",
            "properties": { "name": { "const": tool.name }, "arguments": { "$ref": location } },
            "required": ["name", "arguments"],
        }));
    }
    json!({ "anyOf": choices, "$defs": definitions })
}

/// A schema's references start from its own root, which is now at `location`.
fn move_references(schema: &mut Json, location: &str) {
    match schema {
        Json::Array(items) => items.iter_mut().for_each(|item| move_references(item, location)),
        Json::Object(fields) => {
            if let Some(Json::String(reference)) = fields.get_mut("$ref")
                && let Some(rest) = reference.strip_prefix('#')
            {
                *reference = format!("{location}{rest}");
            }
            fields.values_mut().for_each(|field| move_references(field, location));
        }
        _ => {}
    }
}

/// llama.cpp calls the schema's rule `root` and its whitespace `space`. `rules` builds on the first
/// to define `ibeam-start`.
fn compile(
    model: &Model,
    schema: &Json,
    space: &str,
    rules: &str,
) -> Result<LlamaSampler, Refusal> {
    let compiled = without_stderr(|| {
        let generated = llama_cpp_2::json_schema_to_grammar(&schema.to_string()).ok()?;
        let kept: Vec<_> =
            generated.lines().filter(|rule| !rule.starts_with("space ::=")).collect();
        let grammar = format!("{}\nspace ::= {space}\n{rules}\n", kept.join("\n"));
        LlamaSampler::grammar(&model.weights, &grammar, "ibeam-start").ok()
    });
    let cause = match compiled {
        Ok(Some(grammar)) => return Ok(grammar),
        Ok(None) => "check its types, references, patterns and length limits".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Refusal::Invalid(format!("a JSON schema in the request cannot be enforced: {cause}")))
}
