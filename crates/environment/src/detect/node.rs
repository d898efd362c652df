//! A folder with a `package.json`.

use anyhow::anyhow;
use serde_json::Value;

use super::Part;
use crate::inputs::program;
use crate::project::Project;

/// Each manager, its lock file and its install. None insists on a lock file that is up to date,
/// since the work in hand may have added a dependency.
const MANAGERS: [(&str, &str, &str); 2] = [
    ("pnpm", "pnpm-lock.yaml", "pnpm install --no-frozen-lockfile --store-dir ~/.pnpm-store"),
    ("yarn", "yarn.lock", "yarn install"),
];
const NPM: (&str, &str) = ("npm", "npm install --include=dev --no-audit --no-fund");

/// With none of these, an install would do nothing.
#[rustfmt::skip]
const REASONS_TO_INSTALL: &[&str] = &[
    "/dependencies", "/devDependencies", "/optionalDependencies", "/peerDependencies", "/workspaces",
    "/scripts/preinstall", "/scripts/install", "/scripts/postinstall", "/scripts/prepare",
];

pub(super) fn detect(
    project: &Project,
    mut part: Part,
    notices: &mut Vec<String>,
) -> anyhow::Result<Part> {
    let file = part.folder.join("package.json");
    let manifest: Value = serde_json::from_str(&project.text(&file)?)
        .map_err(|error| anyhow!("{} is not valid JSON: {error}", file.display()))?;
    let has = |name: &str| project.has(part.folder.join(name));

    let named = manifest["packageManager"].as_str().and_then(|it| it.split('@').next());
    let wanted = MANAGERS.iter().find(|(name, lock, _)| named.map_or(has(lock), |it| it == *name));
    let (manager, install) = match wanted {
        Some((name, _, install)) if program(name).is_some() => (*name, *install),
        Some((name, ..)) => {
            notices.push(format!(
                "The worker's machine has no `{name}`, so npm installs instead, perhaps other versions."
            ));
            NPM
        }
        None => NPM,
    };
    let reasons = REASONS_TO_INSTALL.iter().filter_map(|pointer| manifest.pointer(pointer));
    let is_needed = reasons.into_iter().any(|it| !it.as_object().is_some_and(|it| it.is_empty()))
        || has("pnpm-workspace.yaml")
        || has("binding.gyp");
    part.install.extend(is_needed.then(|| install.to_owned()));

    // `npm init` writes a script that only fails.
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    let has_tests = !script.trim().is_empty() && !script.contains("no test specified");
    part.check = has_tests.then(|| format!("{manager} test"));
    if ["jest", "vitest", "c8", "nyc", "coverage"].iter().any(|tool| script.contains(tool))
        && !project.folders.contains(&part.folder.join("coverage"))
    {
        part.leaves("coverage");
    }
    Ok(part)
}
