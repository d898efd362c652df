//! Tells the model when the sandbox is the likely cause of what it saw, and what it can do.

use std::path::Path;

/// How programs say that there is no network, in lower case.
#[rustfmt::skip]
const OFFLINE: &[&str] = &[
    "could not resolve", "couldn't resolve", "name resolution", "name or service not known",
    "network is unreachable", "eai_again", "enotfound", "enetunreach", "dns error", "dial tcp",
    "connection refused", "econnrefused", "couldn't connect", "could not connect", "failed to connect",
];

const PROTECTED: &[&str] = &["read-only file system", "device or resource busy", "erofs", "ebusy"];

pub(crate) fn of_sandbox(
    command: &str,
    output: &str,
    has_network: bool,
    is_outfitted: bool,
    withheld: &[String],
) -> Vec<String> {
    let lower = output.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    let mut hints = Vec::new();
    if !has_network && says(OFFLINE) {
        hints.push(
            "The sandbox has no network, and reaches only servers that your commands started. If \
             the command needs more, run it again with network: true."
                .to_owned(),
        );
    }
    if says(PROTECTED) && is_outfitted {
        hints.push(
            "The sandbox refuses changes outside the workspace, the home folder and /tmp, and to \
             git's settings and hooks, ignore files and hidden files. A large installed folder, \
             such as node_modules, can be emptied but not removed."
                .to_owned(),
        );
    } else if says(PROTECTED) {
        hints.push(
            "The sandbox refuses changes outside the workspace and /tmp, and to git's settings and \
             hooks, ignore files, hook and MCP settings, and hidden files, whose folders can't be \
             moved either. If the task needs that, run it again with unsandboxed: true, which a \
             person must approve."
                .to_owned(),
        );
    }
    if !is_outfitted && (command.contains("~/") || names(command, "$HOME")) {
        hints
            .push("The sandbox's home folder is a temporary one, with only toolchains.".to_owned());
    }
    for name in withheld.iter().filter(|name| names(command, name) || names(output, name)) {
        hints.push(format!("The variable {name} may hold a secret, so the sandbox lacks it."));
    }
    hints
}

/// Whether `text` has this path in it, or a path below it.
pub(crate) fn names_path(text: &str, path: &Path) -> bool {
    path.to_str().is_some_and(|path| names(text, path))
}

fn names(text: &str, name: &str) -> bool {
    let continues = |next: char| next.is_alphanumeric() || matches!(next, '_' | '-' | '.');
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(continues) && !text[start + name.len()..].starts_with(continues)
    })
}
