//! Recognises definitions and comments by the naming that tree-sitter's grammars have in common.

use tree_sitter::Node;

const DEFINING_ENDINGS: &[&str] =
    &["_definition", "_declaration", "_item", "_specifier", "_spec", "_def", "_signature"];

const DEFINING_KINDS: &[&str] = &[
    "class",
    "module",
    "internal_module",
    "method",
    "singleton_method",
    "declaration",
    "variable_declarator",
    "assignment",
    "assignment_expression",
];

/// These may hold a definition without naming it themselves.
const WRAPPING_ENDINGS: &[&str] =
    &["export_statement", "expression_statement", "decorated_definition", "_declaration"];

/// How far to look through wrappers, or through C's declarators.
const MAX_NESTING: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    pub node: Node<'a>,
    pub name: Node<'a>,
}

impl<'a> Definition<'a> {
    pub fn body(&self) -> Option<Node<'a>> {
        self.node.child_by_field_name("body")
    }

    /// Whether it is a function or a type, and not just a value.
    pub fn is_major(&self) -> bool {
        self.body().is_some() || self.node.end_position().row > self.node.start_position().row
    }

    /// The methods and fields of a type. A function's variables don't count.
    pub fn members(&self) -> Vec<Self> {
        let is_function = ["function", "method", "constructor"]
            .iter()
            .any(|word| self.node.kind().contains(word));
        let Some(body) = self.body().filter(|_| !is_function) else { return Vec::new() };
        body.named_children(&mut body.walk()).filter_map(find).collect()
    }
}

/// The definition that `node` is, or wraps.
pub(super) fn find(mut node: Node) -> Option<Definition> {
    for _ in 0..MAX_NESTING {
        if let Some(name) = name(node) {
            return Some(Definition { node, name });
        }
        if !WRAPPING_ENDINGS.iter().any(|ending| node.kind().ends_with(ending)) {
            break;
        }
        node = node.named_children(&mut node.walk()).filter(|inner| !is_comment(*inner)).last()?;
    }
    None
}

/// The name that this very node defines.
pub(super) fn name<'a>(node: Node<'a>) -> Option<Node<'a>> {
    let kind = node.kind();
    let defines = DEFINING_KINDS.contains(&kind)
        || DEFINING_ENDINGS.iter().any(|ending| kind.ends_with(ending));
    if !defines || kind.starts_with("import") || kind.starts_with("using") {
        return None;
    }
    let mut fields = ["name", "declarator", "left", "property", "type"].into_iter();
    let outermost = fields.find_map(|field| node.child_by_field_name(field))?;
    let inner = |outer: &Node<'a>| {
        outer.child_by_field_name("declarator").or_else(|| outer.child_by_field_name("name"))
    };
    std::iter::successors(Some(outermost), inner).take(MAX_NESTING).last()
}

pub(super) fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

/// Whether it belongs to whatever comes directly after it.
pub(super) fn is_preamble(node: Node) -> bool {
    is_comment(node) || matches!(node.kind(), "decorator" | "attribute_item" | "attribute_list")
}

/// The string that a statement consists of, as a Python docstring does.
pub(super) fn docstring(statement: Node) -> Option<Node> {
    let first = match statement.kind() {
        "block" => statement.named_child(0)?,
        _ => statement,
    };
    let string = first.named_child(0).filter(|_| first.kind() == "expression_statement")?;
    (string.kind() == "string").then_some(string)
}
