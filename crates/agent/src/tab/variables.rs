//! What a format's templates are given: variables and filters.

use ibeam_protocol::tab::{Change, CompleteRequest, NextEditRequest, Snippet};
use minijinja::{Value, context};

pub trait Variables {
    fn variables(&self) -> Value;
}

impl Variables for CompleteRequest {
    fn variables(&self) -> Value {
        context! {
            path => self.path.as_str(),
            language => self.language.as_str(),
            snippets => list(&self.snippets),
            prefix => self.prefix.as_str(),
            suffix => self.suffix.as_str(),
            typed => self.typed.as_str(),
        }
    }
}

impl Variables for NextEditRequest {
    fn variables(&self) -> Value {
        context! {
            path => self.path.as_str(),
            language => self.language.as_str(),
            snippets => list(&self.snippets),
            changes => list(&self.changes),
            original => self.original.as_str(),
            current => self.current.as_str(),
        }
    }
}

impl Variables for Snippet {
    fn variables(&self) -> Value {
        context! { path => self.path.as_str(), text => self.text.as_str() }
    }
}

impl Variables for Change {
    fn variables(&self) -> Value {
        let Self { path, before, after } = self;
        context! { path => path.as_str(), before => before.as_str(), after => after.as_str() }
    }
}

fn list(items: &[impl Variables]) -> Value {
    items.iter().map(Variables::variables).collect()
}

/// With its last line ended.
pub fn whole_lines(text: &str) -> String {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    [text, end].concat()
}

pub fn comment(line: &str, language: &str) -> String {
    match language {
        "python" | "ruby" | "perl" | "r" | "julia" | "elixir" | "shellscript" | "sh" | "bash"
        | "zsh" | "powershell" | "yaml" | "toml" | "dockerfile" | "makefile" | "make" | "cmake"
        | "nix" => format!("# {line}"),
        "lua" | "sql" | "haskell" | "elm" => format!("-- {line}"),
        "clojure" | "lisp" | "scheme" => format!(";; {line}"),
        "erlang" | "latex" | "tex" => format!("% {line}"),
        "html" | "xml" | "markdown" | "vue" | "svelte" => format!("<!-- {line} -->"),
        "css" => format!("/* {line} */"),
        _ => format!("// {line}"),
    }
}
