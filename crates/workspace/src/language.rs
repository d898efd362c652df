//! Which grammar a file is written in, by its extension.

use crate::{names, paths};

pub(crate) struct Language {
    /// Part of a file's id.
    pub name: &'static str,
    extensions: &'static [&'static str],
    pub grammar: Option<fn() -> tree_sitter::Language>,
}

const PLAIN: Language = Language { name: "plain", extensions: &[], grammar: None };

const fn parsed(
    name: &'static str,
    extensions: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
) -> Language {
    Language { name, extensions, grammar: Some(grammar) }
}

const MARKDOWN: &str = "markdown";
const PROSE: &str = "prose";

const LANGUAGES: &[Language] = &[
    parsed("c", &["c"], || tree_sitter_c::LANGUAGE.into()),
    parsed("c#", &["cs"], || tree_sitter_c_sharp::LANGUAGE.into()),
    // A header may be in either language, and this grammar reads nearly all of C.
    parsed("c++", &["h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "cu"], || {
        tree_sitter_cpp::LANGUAGE.into()
    }),
    parsed("go", &["go"], || tree_sitter_go::LANGUAGE.into()),
    parsed("java", &["java"], || tree_sitter_java::LANGUAGE.into()),
    parsed("javascript", &["js", "jsx", "mjs", "cjs"], || tree_sitter_javascript::LANGUAGE.into()),
    parsed(MARKDOWN, &["md", "markdown", "mdx", "mdc"], || tree_sitter_md::LANGUAGE.into()),
    parsed("php", &["php"], || tree_sitter_php::LANGUAGE_PHP.into()),
    Language { name: PROSE, extensions: &["rst", "txt", "adoc"], grammar: None },
    parsed("python", &["py", "pyi"], || tree_sitter_python::LANGUAGE.into()),
    parsed("ruby", &["rb", "rake", "gemspec"], || tree_sitter_ruby::LANGUAGE.into()),
    parsed("rust", &["rs"], || tree_sitter_rust::LANGUAGE.into()),
    parsed("tsx", &["tsx"], || tree_sitter_typescript::LANGUAGE_TSX.into()),
    parsed("typescript", &["ts", "mts", "cts"], || {
        tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()
    }),
];

/// Such as "python", or "plain" if the extension is not known.
pub fn language_of(path: &str) -> &'static str {
    Language::of(path).name
}

impl Language {
    pub fn of(path: &str) -> &'static Self {
        let extension = names::extension(paths::split(path).1).to_ascii_lowercase();
        let mut known = LANGUAGES.iter();
        known.find(|language| language.extensions.contains(&extension.as_str())).unwrap_or(&PLAIN)
    }

    pub fn is_prose(&self) -> bool {
        self.name == PROSE
    }

    pub fn is_markdown(&self) -> bool {
        self.name == MARKDOWN
    }
}
