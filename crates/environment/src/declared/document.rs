//! A file of JSON with comments, whose mistakes are reported with their lines.

use anyhow::{anyhow, bail};
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

/// Settings that are not honoured, and what happens instead.
pub(super) type Unhonoured = (&'static [&'static str], &'static str);

pub(super) const NO_IMAGE: &str =
    "commands run in a sandbox, with the toolchains of the worker's machine";
pub(super) const NO_USER: &str = "commands run as the worker's user, with no privileges";

pub(super) struct Document<'a> {
    file: &'a str,
    text: &'a str,
    /// `None` for a file that has only comments.
    top: Option<Value<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(file: &'a str, text: &'a str) -> anyhow::Result<Self> {
        // Without commas, `["a" "b"]` could be meant as one word or as two.
        let options =
            jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &options).map_err(|error| {
            let (line, column) = (error.line_display(), error.column_display());
            anyhow!("{file}, line {line}, column {column}: {}; it must be JSON, which may have comments", error.kind())
        })?;
        let this = Self { file, text, top: parsed.value };
        match &this.top {
            Some(top) if top.as_object().is_none() => {
                Err(this.wrong(top, "the file", "an object, in { }"))
            }
            _ => Ok(this),
        }
    }

    /// `None` if it is missing or null.
    pub fn get(&self, name: &str) -> Option<&Value<'a>> {
        field(self.top.as_ref()?, name)
    }

    pub fn wrong(&self, value: &Value<'_>, what: &str, expected: &str) -> anyhow::Error {
        let line = self.text[..value.start()].matches('\n').count() + 1;
        anyhow!("{}, line {line}: {what} must be {expected}", self.file)
    }

    pub fn string(&self, value: &Value<'_>, what: &str) -> anyhow::Result<String> {
        match value.as_string_lit() {
            Some(string) if string.value.contains(['\0', '\u{fffd}']) => {
                bail!(self.wrong(value, what, "text without NUL, in a file that is saved as UTF-8"))
            }
            Some(string) => Ok(string.value.replace("\r\n", "\n")),
            None => bail!(self.wrong(value, what, "a string")),
        }
    }

    /// The same, or a number or a boolean as it was written.
    pub fn scalar(&self, value: &Value<'_>, what: &str) -> anyhow::Result<String> {
        match value {
            Value::NumberLit(number) => Ok(number.value.to_owned()),
            Value::BooleanLit(boolean) => Ok(boolean.value.to_string()),
            _ => self.string(value, what),
        }
    }

    /// The elements of a setting that may be left out.
    pub fn list(&self, name: &str) -> anyhow::Result<&[Value<'a>]> {
        match self.get(name) {
            None => Ok(&[]),
            Some(Value::Array(array)) => Ok(&array.elements),
            Some(other) => bail!(self.wrong(other, &format!("`{name}`"), "a list, in [ ]")),
        }
    }

    /// A sentence for each group of settings that is there and not honoured, and one for all that
    /// are not known at all.
    pub fn notices(&self, understood: &[&str], unhonoured: &[Unhonoured]) -> Vec<String> {
        let listed = |names: Vec<&str>| {
            (!names.is_empty()).then(|| format!("{}: `{}`", self.file, names.join("`, `")))
        };
        let groups = unhonoured.iter().filter_map(|(names, instead)| {
            let used =
                names.iter().copied().filter(|name| self.get(name).is_some_and(asks_something));
            Some(format!("{} can't be honoured: {instead}.", listed(used.collect())?))
        });
        let unknown = self.top.iter().flat_map(fields).map(|(name, _)| name).filter(|name| {
            !understood.contains(name) && !unhonoured.iter().any(|(names, _)| names.contains(name))
        });
        let unknown =
            listed(unknown.collect()).map(|names| format!("{names}: not known, and so ignored."));
        groups.chain(unknown).collect()
    }
}

/// In order. Anything but an object has none.
pub(super) fn fields<'v, 'a>(
    value: &'v Value<'a>,
) -> impl Iterator<Item = (&'v str, &'v Value<'a>)> {
    let properties = value.as_object().into_iter().flat_map(|object| &object.properties);
    properties.map(|property| (property.name.as_str(), &property.value))
}

/// The last of that name, as in JavaScript, unless it is null.
pub(super) fn field<'v, 'a>(value: &'v Value<'a>, name: &str) -> Option<&'v Value<'a>> {
    let (_, found) = fields(value).filter(|(known, _)| *known == name).last()?;
    found.as_null_keyword().is_none().then_some(found)
}

/// `None` for what isn't one of this machine's, such as `"db:5432"`.
pub(super) fn port(value: &Value<'_>) -> Option<u16> {
    match value {
        Value::NumberLit(number) => number.value.parse().ok(),
        Value::StringLit(string) => string.value.trim().parse().ok(),
        _ => port(field(value, "port")?),
    }
}

fn asks_something(value: &Value<'_>) -> bool {
    match value {
        Value::StringLit(string) => !string.value.is_empty(),
        Value::BooleanLit(boolean) => boolean.value,
        Value::Object(object) => !object.properties.is_empty(),
        Value::Array(array) => !array.elements.is_empty(),
        _ => true,
    }
}
