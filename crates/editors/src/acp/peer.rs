//! The editor at the other end, and what it can do.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{ClientCapabilities, Meta};
use agent_client_protocol::{Client, UntypedMessage};
use serde_json::Value;

const EXTENSION: &str = "ibeam";

#[derive(Clone)]
pub(super) struct Peer {
    pub connection: ConnectionTo<Client>,
    pub can: ClientCapabilities,
}

impl Peer {
    pub fn has_extensions(&self) -> bool {
        self.can.meta.as_ref().is_some_and(|meta| meta.contains_key(EXTENSION))
    }

    pub fn shows_notices(&self) -> bool {
        self.can.session.as_ref().is_some_and(|session| session.notices.is_some())
    }

    /// Sends an extension's notification, if it is understood.
    pub fn extend(&self, method: &str, parameters: Value) {
        if self.has_extensions() {
            // If the editor has gone, this process is about to end.
            let _ = UntypedMessage::new(method, parameters)
                .and_then(|message| self.connection.send_notification(message));
        }
    }
}

pub(super) fn meta(value: Value) -> Meta {
    Meta::from_iter([(EXTENSION.to_owned(), value)])
}

/// An editor knows a file only by the name that it opened it by, which may pass through a link.
#[derive(Clone)]
pub(super) struct Names {
    root: PathBuf,
    cwd: PathBuf,
    resolved_cwd: PathBuf,
}

impl Names {
    pub fn new(root: &Path, cwd: &Path) -> Self {
        Self { root: root.to_owned(), cwd: cwd.to_owned(), resolved_cwd: resolved(cwd) }
    }

    /// The editor's name for a path that is resolved, or relative to the workspace.
    pub fn of(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.root.join(path);
        let below = path.strip_prefix(&self.resolved_cwd);
        below.map_or(path.clone(), |below| self.cwd.join(below).components().collect())
    }

    /// As the model names it: relative to the workspace, if it is inside.
    pub fn for_model(&self, path: &Path) -> String {
        let below = path.strip_prefix(&self.cwd).map(|below| self.resolved_cwd.join(below));
        let path = below.unwrap_or_else(|_| path.to_owned());
        path.strip_prefix(&self.root).unwrap_or(&path).to_string_lossy().into_owned()
    }
}

pub(super) fn resolved(path: &Path) -> PathBuf {
    ibeam_workspace::follow_links(path, |_, _| {}).unwrap_or_else(|_| path.to_owned())
}
