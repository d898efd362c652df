//! Which variable a name means at each place, read from the syntax tree alone.
//!
//! The grammars name their nodes much alike, so one set of rules serves them all. It knows nothing
//! of types, and so follows a member only through `self` or `this`.

use std::ops::Range;

use ibeam_workspace::SyntaxNode;

use super::kinds::{BLOCKS, CLASSES, FUNCTIONS, MEMBERS, OWN, PARAMETER_LISTS, VARIABLES};

const MAX_DEPTH: usize = 200;

/// How a language's variables come and go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// Assigning makes a variable of the whole function, in Python, Ruby and PHP.
    Assigning,
    JavaScript,
    Go,
    /// Each `let` makes a new variable.
    Rust,
    /// C and its relatives, whose methods see their class's members.
    Declaring,
}

impl Dialect {
    pub fn of(path: &str) -> Self {
        match path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "py" | "pyi" | "rb" | "rake" | "gemspec" | "php" => Self::Assigning,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "rs" => Self::Rust,
            _ => Self::Declaring,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Parameter,
    Local,
    /// A function or a type.
    Definition,
    Member,
}

#[derive(Clone, PartialEq)]
pub(super) struct Variable {
    pub scope: Range<usize>,
    /// Parts those that share a name and a scope.
    generation: usize,
}

pub(super) struct Declaration {
    pub kind: Kind,
    variable: Variable,
    /// Where the bare name means it.
    visible: Range<usize>,
}

/// A place where a name stands for a variable, or for a member of the enclosing class.
pub(super) struct Mention {
    pub place: Range<usize>,
    pub declares: Option<Declaration>,
    /// It names a field too, as in `{ count }`.
    pub is_shorthand: bool,
    /// Java keeps methods apart from variables.
    pub is_method: bool,
    member_of: Option<Variable>,
    /// The function in which `global` or `nonlocal` says that assigning makes no variable.
    frees: Option<Range<usize>>,
}

/// From the root down to a name, with the field of its parent that each node fills.
struct Lineage<'a> {
    nodes: Vec<(SyntaxNode<'a>, &'a str)>,
    dialect: Dialect,
}

impl Mention {
    /// `None` in a string or a comment, for a keyword's name, and for another object's member.
    pub fn at(root: SyntaxNode, text: &str, place: Range<usize>, dialect: Dialect) -> Option<Self> {
        let lineage = Lineage::of(root, &place, dialect)?;
        let [.., (parent, parent_field), (node, field)] = lineage.nodes[..] else { return None };
        let mut mention = Self {
            place: place.clone(),
            declares: None,
            is_shorthand: node.kind().starts_with("shorthand_")
                || parent.kind() == "shorthand_field_initializer",
            is_method: dialect == Dialect::Declaring
                && field == "name"
                && parent.kind().starts_with("method_")
                && root.kind() == "program",
            member_of: None,
            frees: None,
        };
        if node.byte_range() != place {
            let is_formatted = lineage.nodes.iter().any(|(node, _)| node.kind() == "token_tree")
                && node.kind() == "string_content"
                && text[..place.start].strip_suffix('{').is_some_and(|it| !it.ends_with('{'))
                && text[place.end..].starts_with(['}', ':']);
            return is_formatted.then_some(mention);
        }
        let is_variable = VARIABLES.contains(&node.kind());
        let is_label = match (parent.kind(), field) {
            ("keyword_argument" | "argument", "name") => true,
            ("macro_invocation", "macro") | ("element_value_pair", "key") => true,
            ("literal_element", _) => parent_field == "key",
            ("dotted_name" | "import_specifier", _) => field != "alias",
            ("token_tree", _) => node.next_sibling().is_some_and(|next| next.kind() == ":"),
            _ => false,
        };
        if is_label || !(is_variable || MEMBERS.contains(&node.kind())) {
            return None;
        }
        let is_access = |mark: &SyntaxNode| match mark.kind() {
            "->" => !is_variable,
            mark => matches!(mark, "." | "::" | "?." | "&." | "optional_chain"),
        };
        if let Some(mark) = node.prev_sibling().filter(is_access) {
            let receiver = &text[mark.prev_sibling()?.byte_range()];
            let class = lineage.class().filter(|_| OWN.contains(&receiver))?;
            let is_assigned = parent_field == "left" && dialect != Dialect::Rust;
            mention.declares = is_assigned.then(|| Declaration::member(class.clone(), 0..0));
            mention.member_of = Some(class);
            return Some(mention);
        }
        if matches!(parent.kind(), "global_statement" | "nonlocal_statement") {
            mention.frees = Some(lineage.scope(lineage.nodes.len() - 1, true).byte_range());
        }
        mention.declares = lineage.declaration(&text[place]);
        let is_member = mention.declares.as_ref().is_some_and(|it| it.kind == Kind::Member);
        (is_variable || is_member).then_some(mention)
    }
}

impl Declaration {
    fn member(variable: Variable, visible: Range<usize>) -> Self {
        Self { kind: Kind::Member, variable, visible }
    }
}

/// The variable that each of one name's mentions means, if the file declares it.
pub(super) fn resolve(mentions: &mut [Mention]) -> Vec<Option<Variable>> {
    let freed: Vec<_> = mentions.iter().filter_map(|it| it.frees.clone()).collect();
    for mention in &mut *mentions {
        mention.declares.take_if(|it| it.kind == Kind::Local && freed.contains(&it.variable.scope));
    }
    let declarations: Vec<_> = mentions.iter().filter_map(|it| it.declares.as_ref()).collect();
    let meaning = |mention: &Mention| {
        if let Some(declaration) = &mention.declares {
            return Some(declaration.variable.clone());
        }
        let candidates = declarations.iter().filter(|it| match &mention.member_of {
            Some(class) => it.variable == *class,
            None => it.visible.contains(&mention.place.start),
        });
        let nearest = candidates.min_by_key(|it| (it.variable.scope.len(), it.visible.len()));
        nearest.map(|it| it.variable.clone())
    };
    mentions.iter().map(meaning).collect()
}

impl<'a> Lineage<'a> {
    fn of(root: SyntaxNode<'a>, place: &Range<usize>, dialect: Dialect) -> Option<Self> {
        let (mut cursor, mut nodes) = (root.walk(), vec![(root, "")]);
        while !VARIABLES.contains(&cursor.node().kind())
            && cursor.goto_first_child_for_byte(place.start).is_some()
        {
            nodes.push((cursor.node(), cursor.field_name().unwrap_or_default()));
            if nodes.len() > MAX_DEPTH {
                return None;
            }
        }
        Some(Self { nodes, dialect })
    }

    fn class(&self) -> Option<Variable> {
        let (class, _) =
            self.nodes.iter().rev().find(|(node, _)| CLASSES.contains(&node.kind()))?;
        Some(Variable { scope: class.byte_range(), generation: 0 })
    }

    /// The nearest scope among the first `depth` nodes.
    fn scope(&self, depth: usize, by_function: bool) -> SyntaxNode<'a> {
        let scopes = if by_function { &FUNCTIONS[..] } else { &BLOCKS[..] };
        let is_scope = |kind| scopes.contains(&kind) || CLASSES.contains(&kind);
        let mut outwards = self.nodes[..depth].iter().rev().map(|(node, _)| *node);
        outwards.find(|node| is_scope(node.kind())).unwrap_or(self.nodes[0].0)
    }

    /// Climbs out of any pattern, to the node that declares the name. Returns that node's depth.
    fn declarer(&self) -> Option<(Kind, usize)> {
        for depth in (0..self.nodes.len() - 1).rev() {
            let (kind, field) = (self.nodes[depth].0.kind(), self.nodes[depth + 1].1);
            let found = match (kind, field) {
                ("pair_pattern", "value") => continue,
                (
                    _,
                    "type" | "value" | "right" | "key" | "condition" | "size" | "default_value",
                ) => {
                    return None;
                }
                _ if PARAMETER_LISTS.contains(&kind) => return Some((Kind::Parameter, depth)),
                (_, "parameter" | "parameters") | ("catch_formal_parameter", _) => {
                    return Some((Kind::Parameter, depth + usize::from(field != "name")));
                }
                (
                    "let_declaration" | "let_condition" | "for_expression" | "match_arm",
                    "pattern",
                )
                | ("short_var_declaration" | "range_clause" | "for_in_clause", "left")
                | ("for_statement" | "for_in_statement" | "foreach_statement", "left")
                | ("variable_declarator" | "var_spec" | "const_spec" | "resource", "name")
                | ("enhanced_for_statement" | "named_expression", "name")
                | ("declaration" | "for_range_loop", "declarator")
                | ("aliased_import" | "import_specifier", "alias")
                | ("as_pattern_target", _) => Kind::Local,
                ("assignment" | "assignment_expression", "left")
                    if self.dialect == Dialect::Assigning =>
                {
                    Kind::Local
                }
                ("as_pattern" | "constructor_declaration" | "type_pattern", _) => return None,
                ("function_declarator", "declarator") | ("field_definition", "property") => {
                    Kind::Definition
                }
                _ if ["pattern", "parameter", "declarator"].iter().any(|it| kind.contains(it)) => {
                    continue;
                }
                ("expression_list" | "left_assignment_list", _) => continue,
                ("class" | "method" | "module" | "type_spec", "name") => Kind::Definition,
                (_, "name")
                    if ["_definition", "_declaration", "_item"]
                        .iter()
                        .any(|it| kind.ends_with(it)) =>
                {
                    Kind::Definition
                }
                _ => return None,
            };
            return Some((found, depth));
        }
        None
    }

    fn declaration(&self, name: &str) -> Option<Declaration> {
        let (kind, depth) = self.declarer()?;
        let (declarer, dialect) = (self.nodes[depth].0, self.dialect);
        // In a Rust pattern, such a name is a constant or a variant.
        if dialect == Dialect::Rust && kind == Kind::Local && name.starts_with(char::is_uppercase) {
            return None;
        }
        let is_var = dialect == Dialect::JavaScript
            && declarer.parent().is_some_and(|it| it.kind() == "variable_declaration");
        let by_function = dialect == Dialect::Assigning || is_var;
        let scope = match kind {
            Kind::Parameter => {
                let mut outwards = self.nodes[..depth].iter().rev().map(|(node, _)| *node);
                outwards.find(|node| !node.kind().ends_with("declarator"))?
            }
            Kind::Definition => self.scope(depth, by_function),
            _ => self.scope(depth + 1, by_function),
        };
        let (whole, part) = (scope.byte_range(), |name| scope.child_by_field_name(name));
        let mut variable = Variable { scope: whole.clone(), generation: 0 };
        if CLASSES.contains(&scope.kind()) && kind != Kind::Parameter {
            let sees_members = dialect == Dialect::Declaring || scope.kind() == "class";
            let is_visible = sees_members && dialect != Dialect::JavaScript;
            return Some(Declaration::member(variable, if is_visible { whole } else { 0..0 }));
        }
        let visible = match (dialect, kind) {
            // A default value belongs to the scope outside.
            (Dialect::Assigning, _) if matches!(scope.kind(), "function_definition" | "lambda") => {
                part("body").map_or(whole, |body| body.byte_range())
            }
            (Dialect::Rust | Dialect::Go, Kind::Local) => {
                let value =
                    ["value", "right"].iter().find_map(|it| declarer.child_by_field_name(it));
                let value = value.filter(|_| declarer.kind() != "match_arm");
                let start = value.map_or(declarer.start_byte(), |value| value.end_byte());
                let is_rust = dialect == Dialect::Rust;
                variable.generation = if is_rust { start } else { 0 };
                start..part("consequence").filter(|_| is_rust).map_or(whole.end, |it| it.end_byte())
            }
            (Dialect::Declaring, Kind::Local) => declarer.start_byte()..whole.end,
            _ => whole,
        };
        Some(Declaration { kind, variable, visible })
    }
}
