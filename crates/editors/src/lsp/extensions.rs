//! What ibeam adds to the protocol. docs/lsp.md describes each of these.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::notification::Notification;
use tower_lsp_server::ls_types::{Range, TextEdit, Uri, VersionedTextDocumentIdentifier};

pub(super) const SNOOZE: &str = "ibeam.snooze";
pub(super) const INDEX: &str = "ibeam.index";

const DEFAULT_SNOOZE_MINUTES: f64 = 30.0;
const MAX_SNOOZE_MINUTES: f64 = 7.0 * 24.0 * 60.0;

pub(super) fn snooze_length(arguments: &[Value]) -> Result<Duration> {
    let minutes = arguments.first().map_or(Some(DEFAULT_SNOOZE_MINUTES), Value::as_f64);
    let minutes = minutes.filter(|minutes| (0.0..=MAX_SNOOZE_MINUTES).contains(minutes));
    minutes.map(|minutes| Duration::from_secs_f64(minutes * 60.0)).ok_or_else(|| {
        Error::invalid_params(format!("give {SNOOZE} minutes, from 0 to {MAX_SNOOZE_MINUTES}"))
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProposedEdit {
    pub text_document: VersionedTextDocumentIdentifier,
    pub edits: Vec<TextEdit>,
}

#[derive(Deserialize)]
pub(super) struct SearchParams {
    pub query: String,
    pub limit: Option<u32>,
}

#[derive(Serialize)]
pub(super) struct Found {
    pub uri: Uri,
    pub range: Range,
    pub path: String,
    pub score: f32,
    pub text: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Status {
    pub tab: TabStatus,
    pub index: IndexStatus,
}

impl Notification for Status {
    type Params = Self;
    const METHOD: &'static str = "ibeam/status";
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TabStatus {
    pub state: TabState,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote_host: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum TabState {
    Starting,
    Ready,
    Down,
    Snoozed,
    Off,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct IndexStatus {
    pub state: IndexState,
    pub message: String,
    pub files: u64,
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum IndexState {
    #[default]
    Indexing,
    Ready,
    Failed,
    NeedsConsent,
}
