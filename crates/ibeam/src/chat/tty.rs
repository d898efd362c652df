//! The terminal's modes, which are always put back, and its keys and signals.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::process::{Signal, kill_current_process_group};
use tokio::signal::unix::{SignalKind, signal};

use super::Chat;
use super::mailbox::Mailbox;

/// Bracketed paste, reports of focus, and keys such as Shift-Enter told apart.
const ENTER: &str = "\x1b[?2004h\x1b[?1004h\x1b[>1u";
/// The reverse, with line wrap and the cursor on, in case a frame was cut short.
const LEAVE: &str = "\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?2026l";

/// The key at which the terminal may be lent.
const LENDING_KEY: KeyEvent = KeyEvent::new(KeyCode::Char('g'), KeyModifiers::CONTROL);
/// How long after a program has ended we may yet hear of the signal that ended it.
const SIGNAL_DELAY: Duration = Duration::from_secs(1);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal is raw for as long as this lives.
pub struct Tty {
    /// When another program last gave it back.
    returned: Option<Instant>,
}

impl Tty {
    pub fn take(mailbox: &Mailbox) -> io::Result<Self> {
        forward_signals(mailbox)?;
        report_panics(mailbox.clone());
        enter()?;
        let mailbox = mailbox.clone();
        std::thread::spawn(move || {
            while let Ok(event) = crossterm::event::read() {
                let (at, (handling, handled)) = (Instant::now(), channel::<()>());
                let may_lend = event == Event::Key(LENDING_KEY);
                mailbox.post(move |chat| {
                    chat.input(event, at);
                    drop(handling);
                });
                if may_lend {
                    // Or this thread would take the other program's keys.
                    let _ = handled.recv();
                }
            }
            mailbox.post(Chat::hang_up);
        });
        Ok(Self { returned: None })
    }

    /// Lets `work` run a program in the terminal. Only for use while [`LENDING_KEY`] is handled.
    pub fn lend<T>(&mut self, work: impl FnOnce() -> T) -> io::Result<T> {
        leave();
        let outcome = work();
        self.returned = Some(Instant::now());
        enter().map(|()| outcome)
    }

    fn was_lent_at(&self, at: Instant) -> bool {
        self.returned.is_some_and(|returned| at < returned + SIGNAL_DELAY)
    }

    /// Does what Ctrl-Z does elsewhere, and returns when the shell brings ibeam back.
    pub fn suspend(&self) -> io::Result<()> {
        leave();
        kill_current_process_group(Signal::TSTP)?;
        enter()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        leave();
    }
}

pub fn write(text: &str) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(text.as_bytes()).and_then(|()| output.flush())
}

fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    write(ENTER)
}

fn leave() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // These fail only if the terminal has gone.
        let _ = (write(LEAVE), disable_raw_mode());
    }
}

fn forward_signals(mailbox: &Mailbox) -> io::Result<()> {
    let endings = [
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::interrupt(),
        SignalKind::quit(),
    ];
    for kind in endings {
        let (mut signals, mailbox) = (signal(kind)?, mailbox.clone());
        let is_from_key = [SignalKind::interrupt(), SignalKind::quit()].contains(&kind);
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                let at = Instant::now();
                mailbox.post(move |chat| {
                    // Ctrl-C in an editor is for the editor.
                    if !(is_from_key && chat.tty.was_lent_at(at)) {
                        chat.hang_up();
                    }
                });
            }
        });
    }
    Ok(())
}

/// A panic on this thread ends the conversation. One on another is shown in it.
fn report_panics(mailbox: Mailbox) {
    let (drawing, report) = (std::thread::current().id(), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() != drawing && IS_TAKEN.load(Ordering::SeqCst) {
            let message = format!("ibeam {panic}");
            return mailbox.post(move |chat| chat.feed.error(&message));
        }
        leave();
        report(panic);
    }));
}
