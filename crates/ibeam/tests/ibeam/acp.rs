//! `ibeam acp`.
