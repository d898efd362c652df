//! `.cursor/environment.json`.

use jsonc_parser::ast::Value;

use super::Declared;
use super::document::{Document, NO_IMAGE, NO_USER, Unhonoured, field, port};
use crate::recipe::Command;

const UNDERSTOOD: &[&str] =
    &["$schema", "name", "install", "start", "terminals", "ports", "agentCanUpdateSnapshot"];

const UNHONOURED: &[Unhonoured] = &[
    (&["snapshot", "build", "image"], NO_IMAGE),
    (&["user"], NO_USER),
    (&["repositoryDependencies"], "a run has one repository, and no access to a git host"),
];

pub(super) fn read(document: &Document<'_>, mut declared: Declared) -> anyhow::Result<Declared> {
    let command = |name: &str| -> anyhow::Result<Option<String>> {
        let text = document.get(name).map(|value| document.string(value, &format!("`{name}`")));
        Ok(text.transpose()?.filter(|text| !text.trim().is_empty()))
    };
    declared.install.extend(command("install")?.map(|text| vec![Command::plain(&text)]));
    declared
        .start
        .extend(command("start")?.map(|text| vec![Command { name: "`start`".into(), text }]));

    let terminals = document.list("terminals")?.iter().flat_map(|item| match item {
        Value::Array(group) => &group.elements[..],
        _ => std::slice::from_ref(item),
    });
    for (index, terminal) in terminals.enumerate() {
        let wrong = || document.wrong(terminal, "a terminal", "an object with a `command`");
        let text = document.string(field(terminal, "command").ok_or_else(wrong)?, "`command`")?;
        let name =
            field(terminal, "name").map(|name| document.scalar(name, "`name`")).transpose()?;
        let name = format!("Terminal {}", name.unwrap_or_else(|| (index + 1).to_string()));
        declared.terminals.extend((!text.trim().is_empty()).then_some(Command { name, text }));
    }
    declared.ports.extend(document.list("ports")?.iter().filter_map(port));
    declared.aliases.push("/workspace".into());
    declared.notices = document.notices(UNDERSTOOD, UNHONOURED);
    Ok(declared)
}
