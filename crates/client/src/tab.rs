//! Suggestions as the user types, for any editor.
//!
//! Paths are absolute. Offsets are bytes of the editor's own text, line endings and all, and lie on
//! character boundaries. Only the asynchronous methods wait for anything, and dropping one's future
//! is how an editor cancels it.
#![allow(dead_code, unused_variables)]

mod next;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

pub use self::next::NextEdit;
use crate::{Project, ServerAddress};

pub struct Tab {
    project: Project,
    health: watch::Sender<Health>,
}

/// Text to put in place of `replaces`, which holds the cursor and stays on its line.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub replaces: Range<usize>,
    /// In the buffer's own line endings.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// Connecting, downloading or loading. A `total` of zero is unknown.
    Starting { label: String, done: u64, total: u64 },
    /// `remote_host` is sent code, unless it is empty.
    Ready { model: String, remote_host: String },
    /// It keeps trying by itself.
    Down { cause: String },
}

impl Tab {
    /// Returns at once, and reaches the server and its model in the background.
    pub fn start(project: Project, server: ServerAddress) -> Arc<Self> {
        let cause = "completion is not built yet".to_owned();
        Arc::new(Self { project, health: watch::Sender::new(Health::Down { cause }) })
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    pub fn open(self: &Arc<Self>, path: &Path, language: &str, text: String) {}

    /// `replaced` may be the whole text.
    pub fn change(self: &Arc<Self>, path: &Path, replaced: Range<usize>, text: &str) {}

    pub fn close(&self, path: &Path) {}

    /// What an open buffer holds now.
    pub fn text(&self, path: &Path) -> Option<Arc<str>> {
        None
    }

    /// The cursor has come to rest here, so the model may read ahead of the first keystroke.
    pub fn look_at(self: &Arc<Self>, path: &Path, cursor: usize) {}

    /// Nothing if the buffer changes first, or if Tab is not [`Health::Ready`]. `invoked` means that
    /// the user asked for it.
    pub async fn complete(
        self: &Arc<Self>,
        path: &Path,
        cursor: usize,
        invoked: bool,
    ) -> Option<Suggestion> {
        None
    }
}
