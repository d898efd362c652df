//! The protocols by which editors and other agents use ibeam. Internal to ibeam.
//!
//! Invariant: standard output carries the protocol alone.

pub mod acp;
pub mod lsp;
pub mod mcp;
