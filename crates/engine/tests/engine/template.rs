//! How tools reach the prompt, with templates of each kind.

use ibeam_engine::prompt::{Call, ChatTemplate, Message, Role, Tool};
use serde_json::json;

const PLAIN: &str = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}";

const WITH_TOOLS: &str = r#"{% for tool in tools %}
{{ tool | tojson }}
{% endfor %}
{% for m in messages[::-1] | reverse %}
  {% for call in m.tool_calls %}
<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
  {% else %}
[{{ m.role }}]{{ m.content.strip() }}
  {% endfor %}
{% endfor %}"#;

fn render(template: &str) -> String {
    let tool = Tool { name: "write".to_owned(), description: None, parameters: json!({}) };
    let call = Call { name: "write".to_owned(), arguments: json!({ "path": "<é>", "n": [1, 2] }) };
    let messages = [
        Message::new(Role::User, "Go."),
        Message { calls: vec![call], ..Message::new(Role::Assistant, "") },
        Message::new(Role::Tool, "one"),
        Message::new(Role::Tool, "two"),
    ];
    let template = ChatTemplate::new(template, "<s>", "</s>").unwrap();
    template.render(&messages, &[tool], &str::to_owned).unwrap()
}

#[test]
fn a_template_with_tools_gets_them_as_python_would_write_them() {
    let want = r#"{"type": "function", "function": {"name": "write", "parameters": {}}}
[user]Go.
<tool_call>{"name": "write", "arguments": {"path": "<é>", "n": [1, 2]}}
[tool]one
[tool]two
"#;
    assert_eq!(render(WITH_TOOLS), want);
}

#[test]
fn a_template_without_tools_gets_them_inside_messages() {
    let prompt = render(PLAIN);
    let (system, rest) = prompt.split_once("[user]").unwrap();
    assert!(system.starts_with("[system]"));
    assert!(system.contains(r#"{"name": "write", "parameters": {}}"#));
    let want = r#"Go.[assistant]<tool_call>
{"name": "write", "arguments": {"path": "<é>", "n": [1, 2]}}
</tool_call>[user]<tool_response>
one
</tool_response>
<tool_response>
two
</tool_response>"#;
    assert_eq!(rest, want);
}

#[test]
fn a_template_with_another_call_syntax_is_treated_as_having_none() {
    let prompt = render(&WITH_TOOLS.replace("<tool_call>", "<call>"));
    assert!(prompt.contains("<tool_call>") && !prompt.contains("<call>"), "{prompt}");
}
