//! The interactive conversation.
//!
//! One thread owns all that is here and draws it. Keys, signals and a run's events reach it through
//! the [`Mailbox`].

mod activity;
mod approval;
mod completion;
mod composing;
mod diff;
mod editor;
mod feed;
mod highlight;
mod keys;
mod line;
mod mailbox;
mod markdown;
mod mentions;
mod menu;
mod pickers;
mod recall;
mod reverting;
mod running;
mod slash;
mod surface;
mod tty;
mod view;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_client::conversation::{Instruction, Meter, Session, Transcript};
use ibeam_client::watcher::WatcherHandle;
use ibeam_client::{Connection, Project};
use ibeam_protocol::agent::{Mode, ModelChoice, Wishes};

use self::approval::Approval;
use self::completion::Completion;
use self::editor::Editor;
use self::feed::Feed;
use self::line::{Line, Style};
use self::mailbox::{Letter, Mailbox};
use self::pickers::Picker;
use self::recall::Recall;
use self::running::{Next, Running};
use self::surface::{Frame, Surface};
use self::tty::Tty;

pub const CARRY_ON: &str = "Carry on.";

/// The least time between frames, and the most while something moves.
const FRAME: Duration = Duration::from_millis(16);
const TICK: Duration = Duration::from_millis(100);
/// How long a run that was told to stop may keep ibeam from leaving.
const GRACE: Duration = Duration::from_secs(5);
/// Whoever pressed a key this recently needs no notification.
const ATTENTION: Duration = Duration::from_secs(3);

pub struct Opening {
    /// `None` for a new conversation.
    pub transcript: Option<Transcript>,
    /// The mode to start in, files for the first message, and that message if it is known.
    pub first: Instruction,
    pub wishes: Wishes,
    pub yes: bool,
}

struct Chat {
    session: Session,
    mailbox: Mailbox,
    tty: Tty,
    surface: Surface,
    feed: Feed,

    /// `None` until a new one has its first message.
    conversation: Option<String>,
    is_read_only: bool,
    mode: Mode,
    wishes: Wishes,
    first: Instruction,
    model: ModelChoice,
    meter: Meter,
    running: Option<Running>,
    next: Next,
    approvals: VecDeque<Approval>,

    editor: Editor,
    recall: Recall,
    completion: Completion,
    picker: Option<Picker>,
    shows_help: bool,
    /// Takes the footer's place until the next key.
    hint: Option<&'static str>,
    last_key: Instant,
    /// `None` if the terminal has not said.
    has_focus: Option<bool>,
    leaving_since: Option<Instant>,
    was_signalled: bool,
}

/// Returns the id of the conversation that was open at the end, if any.
pub async fn open(
    project: Project,
    connected: (Connection, WatcherHandle),
    opening: Opening,
) -> anyhow::Result<Option<String>> {
    let (mailbox, letters) = Mailbox::new();
    let session = Session::new(project, connected, Arc::new(mailbox.clone()), opening.yes);
    let ending = tokio::task::block_in_place(|| {
        catch_unwind(AssertUnwindSafe(|| {
            Chat::new(session.clone(), mailbox, opening)?.serve(letters)
        }))
    });
    session.close().await;
    ending.unwrap_or_else(|panic| resume_unwind(panic))
}

impl Chat {
    fn new(session: Session, mailbox: Mailbox, opening: Opening) -> anyhow::Result<Self> {
        let mut chat = Self {
            tty: Tty::take(&mailbox).context("cannot take over the terminal")?,
            surface: Surface::new(),
            feed: Feed::default(),
            conversation: None,
            is_read_only: false,
            mode: opening.first.mode,
            wishes: Wishes::default(),
            first: opening.first,
            model: ModelChoice::default(),
            meter: Meter::default(),
            running: None,
            next: Next::Nothing,
            approvals: VecDeque::new(),
            editor: Editor::default(),
            recall: Recall::new(session.project.typed_messages()),
            completion: Completion::default(),
            picker: None,
            shows_help: false,
            hint: None,
            last_key: Instant::now(),
            has_focus: None,
            leaving_since: None,
            was_signalled: false,
            session,
            mailbox,
        };
        chat.feed.width = chat.surface.width();
        chat.greet();
        opening.transcript.iter().for_each(|transcript| chat.take_up(transcript));
        chat.wishes = opening.wishes;
        chat.warm_up();
        if !chat.first.text.is_empty() {
            let message = std::mem::take(&mut chat.first.text);
            chat.submit(&message);
        } else if chat.next == Next::CarryOn {
            chat.do_next();
        }
        Ok(chat)
    }

    fn greet(&mut self) {
        let root = self.session.project.root();
        let in_home = std::env::home_dir().and_then(|home| root.strip_prefix(home).ok());
        let place = in_home.map_or(root.display().to_string(), |it| format!("~/{}", it.display()));
        let about = format!(" {}  {place}", env!("CARGO_PKG_VERSION"));
        self.feed.add([Line::new(Style::BOLD, "ibeam").with(Style::DIM, &about)]);
    }

    /// While the user types, indexing begins, and they are told where their code would go.
    fn warm_up(&self) {
        let Session { watcher, connection, .. } = self.session.clone();
        // A run reports whatever is wrong with either.
        tokio::spawn(async move { watcher.status().await });
        self.fetch(
            async move { Ok(connection.status().await.unwrap_or_default()) },
            |chat, status| {
                if let ([only], None) = (&status.models[..], &chat.running) {
                    chat.announce(only.clone());
                }
                Ok(())
            },
        );
    }

    fn serve(mut self, letters: Receiver<Letter>) -> anyhow::Result<Option<String>> {
        while self.leaving_since.is_none_or(|at| self.running.is_some() && at.elapsed() < GRACE) {
            if self.draw().is_err() {
                self.hang_up();
            }
            let next_frame = Instant::now() + FRAME;
            let mut letter = match self.running {
                Some(_) => letters.recv_timeout(TICK).ok(),
                None => letters.recv().ok(),
            };
            while let Some(work) = letter {
                work(&mut self);
                let left = next_frame.checked_duration_since(Instant::now());
                letter = match left {
                    Some(left) => letters.recv_timeout(left).ok(),
                    None if next_frame.elapsed() < TICK => letters.try_recv().ok(),
                    None => None,
                };
            }
        }
        self.feed.end_run();
        let _ = self.put_away();
        ensure!(!self.was_signalled, "stopped by a signal; `ibeam resume` carries on");
        Ok(self.conversation)
    }

    fn draw(&mut self) -> std::io::Result<()> {
        self.surface.measure();
        self.feed.width = self.surface.width();
        if let Some(approval) = self.approvals.front_mut() {
            let room = self.surface.height().saturating_sub(view::ROWS_BESIDE_A_QUESTION);
            let overflow = approval.take_overflow(self.surface.width(), room);
            self.feed.insert(overflow);
        }
        let finished = self.feed.take_finished();
        self.surface.draw(finished, self.frame())?;
        self.approvals.front_mut().into_iter().for_each(Approval::drawn);
        Ok(())
    }

    /// Leaves the conversation on the screen, and the cursor below it.
    fn put_away(&mut self) -> std::io::Result<()> {
        self.surface.draw(self.feed.take_finished(), Frame::default())
    }

    fn leave(&mut self) {
        self.leaving_since.get_or_insert_with(Instant::now);
        self.interrupt();
    }

    fn hang_up(&mut self) {
        self.was_signalled = true;
        self.leave();
    }

    /// The text is never a model's.
    fn notify(&self, text: &'static str) {
        if !self.has_focus.unwrap_or_else(|| self.last_key.elapsed() < ATTENTION) {
            // The next frame finds out if the terminal has gone.
            let _ = tty::write(&format!("\x1b]9;ibeam {text}\x1b\\\x07"));
        }
    }

    fn report(&mut self, outcome: anyhow::Result<()>) {
        if let Err(error) = outcome {
            self.feed.error(&format!("{error:#}"));
        }
    }

    /// Does slow work away from this thread, and then hands its result over.
    fn fetch<T: Send + 'static>(
        &self,
        work: impl Future<Output = anyhow::Result<T>> + Send + 'static,
        then: impl FnOnce(&mut Self, T) -> anyhow::Result<()> + Send + 'static,
    ) {
        let mailbox = self.mailbox.clone();
        tokio::spawn(async move {
            let fetched = work.await;
            mailbox.post(|chat| {
                let outcome = fetched.and_then(|value| then(chat, value));
                chat.report(outcome);
            });
        });
    }
}
