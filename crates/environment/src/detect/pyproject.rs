//! What `pyproject.toml`, and the lock files beside it, ask pip to install.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::anyhow;
use toml::{Table, Value};

pub(super) struct Pyproject(Value);

impl Pyproject {
    pub fn parse(file: &Path, text: &str) -> anyhow::Result<Self> {
        let table = text.parse::<Table>().map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            anyhow!("{}, line {line}, is not valid TOML: {}", file.display(), error.message())
        })?;
        Ok(Self(Value::Table(table)))
    }

    fn at(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.0, |value, key| value.get(key))
    }

    /// Many hold only the settings of tools.
    pub fn is_package(&self) -> bool {
        let refusals = [["tool", "uv", "package"], ["tool", "poetry", "package-mode"]];
        let is_refused = refusals.iter().any(|keys| self.at(keys) == Some(&Value::Boolean(false)));
        let signs: [&[&str]; 3] = [&["project"], &["build-system"], &["tool", "poetry"]];
        !is_refused && signs.iter().any(|keys| self.at(keys).is_some())
    }

    /// Poetry names itself in applications too.
    pub fn is_surely_package(&self) -> bool {
        let builder = self.at(&["build-system", "build-backend"]).and_then(Value::as_str);
        let is_poetry = builder.is_some_and(|name| name.starts_with("poetry"));
        self.is_package() && self.at(&["build-system"]).is_some() && !is_poetry
    }

    pub fn has_extra(&self, name: &str) -> bool {
        self.at(&["project", "optional-dependencies", name]).is_some()
            || self.at(&["tool", "poetry", "extras", name]).is_some()
    }

    /// Those of the project itself, with these extras.
    pub fn dependencies(&self, extras: &[&str]) -> Vec<String> {
        let extras = extras.iter().map(|name| self.at(&["project", "optional-dependencies", name]));
        let lists = [self.at(&["project", "dependencies"])].into_iter().chain(extras);
        lists
            .flat_map(strings)
            .chain(of_poetry(self.at(&["tool", "poetry", "dependencies"])))
            .collect()
    }

    /// Spelled out, since only a recent pip knows of groups.
    pub fn group(&self, name: &str) -> Vec<String> {
        let (mut packages, mut names, mut done) = (Vec::new(), vec![name], 0);
        while let Some(name) = names.get(done) {
            let group = self.at(&["dependency-groups", name]);
            packages.extend(strings(group));
            let items = group.and_then(Value::as_array).into_iter().flatten();
            for included in items.filter_map(|item| item.get("include-group")?.as_str()) {
                names.extend((!names.contains(&included)).then_some(included));
            }
            done += 1;
        }
        packages.extend(of_poetry(self.at(&["tool", "poetry", "group", name, "dependencies"])));
        if name == "dev" {
            packages.extend(of_poetry(self.at(&["tool", "poetry", "dev-dependencies"])));
            packages.extend(strings(self.at(&["tool", "uv", "dev-dependencies"])));
        }
        packages
    }
}

fn strings(list: Option<&Value>) -> Vec<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Those that come from an index, as pip spells them.
fn of_poetry(table: Option<&Value>) -> Vec<String> {
    let packages = table.and_then(Value::as_table).into_iter().flatten();
    let packages = packages.filter(|(name, _)| *name != "python").flat_map(|(name, about)| {
        let alternatives = about.as_array().map_or(std::slice::from_ref(about), Vec::as_slice);
        alternatives.iter().filter_map(move |about| requirement_of_poetry(name, about))
    });
    packages.collect()
}

fn requirement_of_poetry(name: &str, about: &Value) -> Option<String> {
    let text = |key: &str| about.get(key).and_then(Value::as_str);
    let is_optional = about.get("optional") == Some(&Value::Boolean(true));
    let version = about.as_str().or(text("version")).filter(|_| !is_optional)?;
    let extras = strings(about.get("extras")).join(",");
    let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };

    let mut markers = Vec::from_iter(text("markers").map(|markers| format!("({markers})")));
    markers.extend(text("platform").map(|platform| format!("sys_platform == '{platform}'")));
    let pythons = range_of_poetry(text("python").unwrap_or_default().trim());
    markers.extend(pythons.split(',').filter_map(|bound| {
        let (sign, version) = bound.split_at(bound.find(|it: char| it.is_ascii_digit())?);
        Some(format!("python_version {} '{}'", sign.trim(), version.trim()))
    }));
    let markers =
        if markers.is_empty() { String::new() } else { format!("; {}", markers.join(" and ")) };
    Some(format!("{name}{extras}{}{markers}", range_of_poetry(version.trim())))
}

fn range_of_poetry(range: &str) -> String {
    let version = range.trim_start_matches(['^', '~', ' ']);
    let numbers: Vec<u64> = version.split('.').map_while(|part| part.parse().ok()).collect();
    let last = numbers.len().saturating_sub(1);
    let fixed = match range.chars().next() {
        _ if range.contains('|') => return String::new(),
        Some('^') if !numbers.is_empty() => numbers.iter().position(|it| *it > 0).unwrap_or(last),
        Some('~') if !numbers.is_empty() => last.min(1),
        Some('0'..='9') => return format!("=={range}"),
        Some('<' | '>' | '=' | '!' | '~') => return range.to_owned(),
        _ => return String::new(),
    };
    let prefix: Vec<_> = numbers[..=fixed].iter().map(u64::to_string).collect();
    format!(">={version},=={}.*", prefix.join("."))
}

/// The versions in uv's or Poetry's lock file, as constraints for pip.
pub(super) fn pins(lock: &str) -> String {
    let lock = lock.parse::<Table>().unwrap_or_default();
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for package in lock.get("package").and_then(Value::as_array).into_iter().flatten() {
        let text = |key: &str| package.get(key).and_then(Value::as_str);
        let is_published = package.get("source").is_none_or(|it| it.get("registry").is_some());
        if let (Some(name), Some(version), true) = (text("name"), text("version"), is_published) {
            versions.entry(name).or_default().push(version);
        }
    }
    // One with several has one for each Python or system, among which pip chooses by itself.
    let certain = versions.iter().filter(|(_, versions)| versions.len() == 1);
    certain.map(|(name, versions)| format!("{name}=={}\n", versions[0])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_spelled_out_even_if_they_include_each_other() {
        let text = r#"
            [dependency-groups]
            test = ["a>1", { include-group = "lint" }]
            lint = ["b", { include-group = "test" }]
            [tool.poetry.group.test.dependencies]
            c = "^1.2"
            d = { version = "^0.2.3", extras = ["x"] }
            e = "~1.2.3"
            f = "~=1.2"
            g = "1.0"
            h = "*"
            i = { path = "../i" }
            j = { version = "*", optional = true }
            k = [{ version = "1", platform = "win32" }, { version = "2", python = "<3.11" }]
        "#;
        assert_eq!(
            Pyproject::parse(Path::new("pyproject.toml"), text).unwrap().group("test").join(" "),
            "a>1 b c>=1.2,==1.* d[x]>=0.2.3,==0.2.* e>=1.2.3,==1.2.* f~=1.2 g==1.0 h \
             k==1; sys_platform == 'win32' k==2; python_version < '3.11'"
        );
    }

    #[test]
    fn only_published_packages_with_one_version_are_pinned() {
        let lock = r#"package = [
            { name = "own", version = "1", source = { editable = "." } },
            { name = "one", version = "2", source = { registry = "https://example.org" } },
            { name = "two", version = "3" }, { name = "two", version = "4" },
        ]"#;
        assert_eq!(pins(lock), "one==2\n");
    }
}
