//! What the grammars call the nodes that scopes are made of.

pub(super) const VARIABLES: [&str; 8] = [
    "constant",
    "identifier",
    "implicit_parameter",
    "shorthand_field_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
    "type_identifier",
    "variable_name",
];
pub(super) const MEMBERS: [&str; 3] = ["field_identifier", "name", "property_identifier"];
/// How a method names its own object or class.
pub(super) const OWN: [&str; 5] = ["self", "Self", "cls", "this", "$this"];

pub(super) const PARAMETER_LISTS: [&str; 9] = [
    "block_parameters",
    "catch_declaration",
    "closure_parameters",
    "formal_parameters",
    "inferred_parameters",
    "lambda_parameters",
    "method_parameters",
    "parameter_list",
    "parameters",
];

pub(super) const CLASSES: [&str; 10] = [
    "abstract_class_declaration",
    "class",
    "class_declaration",
    "class_definition",
    "class_specifier",
    "impl_item",
    "interface_declaration",
    "record_declaration",
    "struct_declaration",
    "trait_item",
];

pub(super) const FUNCTIONS: [&str; 15] = [
    "anonymous_function",
    "arrow_function",
    "dictionary_comprehension",
    "function_declaration",
    "function_definition",
    "function_expression",
    "generator_expression",
    "generator_function_declaration",
    "lambda",
    "list_comprehension",
    "method",
    "method_declaration",
    "method_definition",
    "set_comprehension",
    "singleton_method",
];

pub(super) const BLOCKS: [&str; 17] = [
    "block",
    "compound_statement",
    "constructor_body",
    "enhanced_for_statement",
    "expression_case",
    "for_expression",
    "for_in_statement",
    "for_range_loop",
    "for_statement",
    "foreach_statement",
    "if_expression",
    "if_statement",
    "match_arm",
    "mod_item",
    "statement_block",
    "try_with_resources_statement",
    "while_expression",
];
