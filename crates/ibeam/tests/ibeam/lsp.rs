//! `ibeam lsp`.
