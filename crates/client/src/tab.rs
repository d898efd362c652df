//! Suggestions as the user types, for any editor.
//!
//! Paths are absolute. Offsets are bytes of the editor's own text, line endings and all, and lie on
//! character boundaries. Only the asynchronous methods wait for anything, and dropping one's future
//! is how an editor cancels it.
//!
//! Invariants: the work done for a keystroke does not grow with the file, and text leaves a buffer
//! only through a [`Snapshot`](buffer::Snapshot), which the policy must grant afresh.

mod ahead;
mod brackets;
mod buffer;
mod feedback;
mod frame;
mod generation;
mod history;
mod link;
mod next;
mod once;
mod place;
mod returns;
mod shape;
mod signals;
mod snippets;
mod suggest;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub use crop::Rope;
use ibeam_protocol::accounts;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::buffer::Buffer;
use self::feedback::Feedback;
use self::frame::Frame;
use self::generation::Generations;
use self::history::History;
use self::link::Link;
pub use self::next::NextEdit;
use self::next::NextEdits;
pub use self::once::complete_file;
use crate::{Project, ServerAddress};

type Task = AbortOnDropHandle<()>;

pub struct Tab {
    project: Project,
    link: Arc<Link>,
    state: Mutex<State>,
    /// Where the cursor was last seen.
    focus: watch::Sender<Option<(PathBuf, usize)>>,
    next_edits: NextEdits,
    runtime: Handle,
    _linking: Task,
}

#[derive(Default)]
struct State {
    buffers: HashMap<PathBuf, Buffer>,
    /// Counts openings and changes, of all buffers.
    clock: u64,
    history: History,
    /// What the model was last shown.
    frame: Option<Frame>,
    generations: Generations,
    /// What is done if the user stays idle.
    resting: Option<Task>,
    /// A request that only has the model read.
    warming: Option<Task>,
    feedback: Feedback,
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
        let link = Arc::new(Link::new(project.home.clone(), server));
        Arc::new(Self {
            project,
            state: Mutex::new(State { feedback: Feedback::start(&link), ..State::default() }),
            focus: watch::Sender::default(),
            next_edits: NextEdits::default(),
            runtime: Handle::current(),
            _linking: Task::new(tokio::spawn(link.clone().maintain())),
            link,
        })
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.link.health()
    }

    pub fn open(self: &Arc<Self>, path: &Path, language: &str, text: String) {
        self.hold(path, language, text);
        let mut state = self.state.lock();
        // Editors also open files in the background, which must not displace the one in use.
        if state.frame.is_none() && state.is_idle() {
            state.resting = Some(self.read_ahead(path, None));
        }
    }

    /// `replaced` may be the whole text.
    pub fn change(self: &Arc<Self>, path: &Path, replaced: Range<usize>, text: &str) {
        let state = &mut *self.state.lock();
        let version = state.tick();
        let Some(buffer) = state.buffers.get_mut(path) else { return };
        let old = buffer.text.clone();
        let Some(edit) = buffer.replace(replaced, text, version) else { return };
        state.feedback.note_change(path, &old, &buffer.text);
        state.history.record(path, &old, &buffer.text, &edit);
        state.generations.cancel_contradicted(path, &buffer.text);
        if let Some(frame) = &mut state.frame {
            frame.follow(path, &edit);
        }
        if self.focus.borrow().as_ref().is_none_or(|(focused, _)| focused == path) {
            state.resting = None;
        }
    }

    pub fn close(&self, path: &Path) {
        let mut state = self.state.lock();
        state.buffers.remove(path);
        state.history.forget(path);
        state.generations.forget(path);
        // Related code may have come from this buffer, whose unsaved text is now gone.
        state.frame.take_if(|frame| frame.shows(path));
    }

    /// What an open buffer holds now. This copies it, which [`Self::rope`] does not.
    pub fn text(&self, path: &Path) -> Option<Arc<str>> {
        Some(self.rope(path)?.to_string().into())
    }

    pub fn rope(&self, path: &Path) -> Option<Rope> {
        Some(self.state.lock().buffers.get(path)?.text.clone())
    }

    /// The cursor has come to rest here, so the model may read ahead of the first keystroke.
    pub fn look_at(self: &Arc<Self>, path: &Path, cursor: usize) {
        let has_moved = self.move_focus(path, cursor);
        let mut state = self.state.lock();
        if has_moved || state.is_idle() {
            state.resting = Some(self.read_ahead(path, Some(cursor)));
        }
    }

    /// Nothing if the buffer changes or the cursor moves first, or if Tab is not [`Health::Ready`].
    /// `invoked` means that the user asked for it.
    pub async fn complete(
        self: &Arc<Self>,
        path: &Path,
        cursor: usize,
        invoked: bool,
    ) -> Option<Suggestion> {
        let asked = Instant::now();
        let (offer, place) = self.suggest(path, cursor, invoked).await.ok()??;
        let suggestion = Suggestion {
            replaces: place.cursor..place.cursor + offer.replaced,
            text: offer.text.replace('\n', place.line_ending),
        };
        let (model, signals) = (self.link.model(), signals::of(&place, &offer));
        let state = &mut *self.state.lock();
        let facts = accounts::Suggestion {
            language: state.buffers.get(path)?.language.clone(),
            was_invoked: invoked,
            waited_ms: asked.elapsed().as_millis() as u32,
            signals: Some(signals),
            ..accounts::Suggestion::default()
        };
        let filter = model.as_ref().and_then(|model| model.abilities.filter.as_ref());
        state.feedback.offer(path, &suggestion, facts, filter).then_some(suggestion)
    }

    fn hold(&self, path: &Path, language: &str, text: String) {
        self.close(path);
        let buffer = Buffer::new(language, text);
        let mut state = self.state.lock();
        buffer.version.send_replace(state.tick());
        state.buffers.insert(path.to_owned(), buffer);
    }

    /// Cancels what is being written for any other place, and says whether this one is new.
    fn move_focus(&self, path: &Path, cursor: usize) -> bool {
        let now = Some((path.to_owned(), cursor));
        let has_moved =
            self.focus.send_if_modified(|focus| std::mem::replace(focus, now.clone()) != now);
        let state = &mut *self.state.lock();
        let buffer = state.buffers.get_mut(path);
        state.generations.cancel_elsewhere(path, buffer.as_ref().map(|it| &it.text), cursor);
        if let Some(buffer) = buffer {
            buffer.caret = cursor;
        }
        has_moved
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task::new(self.runtime.spawn(work))
    }
}

impl State {
    fn is_idle(&self) -> bool {
        self.resting.as_ref().is_none_or(Task::is_finished)
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}
