pub mod output;
pub mod parse;

/// Ordered from least to most severe.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Debug,
    Info,
    Error,
}
