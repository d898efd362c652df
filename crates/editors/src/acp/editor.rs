//! Reads and saves the editor's buffers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use agent_client_protocol::v1::schema::{ReadTextFileRequest, SessionId, WriteTextFileRequest};
use agent_client_protocol::{Error, JsonRpcRequest, UntypedMessage};
use anyhow::{Context, ensure};
use ibeam_tools::Editor;
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Handle;

use super::peer::{Names, Peer, meta, resolved};

/// Saving may run a formatter.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Files {
    pub peer: Peer,
    pub session: SessionId,
    pub names: Names,
}

#[derive(Deserialize)]
struct UnsavedFiles {
    paths: Vec<PathBuf>,
}

impl Files {
    /// The inner error is the editor's answer.
    fn ask<R: JsonRpcRequest>(&self, request: R) -> anyhow::Result<Result<R::Response, Error>> {
        let answer = self.peer.connection.send_request(request).block_task();
        let answer =
            Handle::current().block_on(async { tokio::time::timeout(PATIENCE, answer).await });
        ensure!(!self.peer.connection.is_incoming_closed(), "the editor has gone");
        answer.ok().context("the editor did not answer")
    }
}

impl Editor for Files {
    fn unsaved_files(&self) -> anyhow::Result<Option<Vec<PathBuf>>> {
        if !self.peer.has_extensions() {
            return Ok(None);
        }
        let request =
            UntypedMessage::new("_ibeam/unsavedFiles", json!({ "sessionId": self.session }))?;
        let listed = self.ask(request)?.ok().and_then(|it| UnsavedFiles::deserialize(it).ok());
        Ok(listed.map(|listed| listed.paths.iter().map(|path| resolved(path)).collect()))
    }

    fn text(&self, path: &Path) -> anyhow::Result<Option<String>> {
        let request = ReadTextFileRequest::new(self.session.clone(), self.names.of(path));
        Ok(self.ask(request)?.ok().map(|response| response.content))
    }

    fn save(&self, path: &Path, text: &str, expected: &str) -> anyhow::Result<()> {
        ensure!(
            self.peer.can.fs.write_text_file,
            "it has unsaved changes, which only the user can save"
        );
        let request = WriteTextFileRequest::new(self.session.clone(), self.names.of(path), text);
        let expected = self.peer.has_extensions().then(|| meta(json!({ "expected": expected })));
        self.ask(request.meta(expected))?.map(drop).map_err(|error| anyhow::anyhow!(error.message))
    }
}
