//! What each key does, and who gets it: a list, a question, the completions or the message.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ibeam_protocol::agent::Mode;

use super::approval::Pressed;
use super::{Chat, mentions};

const AGAIN_TO_LEAVE: &str = "Press Ctrl-C again to leave";

impl Chat {
    pub(super) fn input(&mut self, event: Event, at: Instant) {
        match event {
            _ if self.leaving_since.is_some() => {}
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.last_key = at;
                if !self.answer_key(key, at) {
                    self.disturb(at);
                    self.key(key);
                    self.complete();
                }
            }
            Event::Paste(text) => {
                self.disturb(at);
                self.paste(&text);
            }
            Event::FocusGained => self.has_focus = Some(true),
            Event::FocusLost => self.has_focus = Some(false),
            // Each frame measures the window.
            _ => {}
        }
    }

    pub(super) fn question_has_keys(&self, at: Instant) -> bool {
        let is_free = self.editor.is_empty() && self.picker.is_none();
        is_free && self.approvals.front().is_some_and(|approval| approval.is_ready(at))
    }

    pub(super) fn disturb(&mut self, at: Instant) {
        self.approvals.front_mut().into_iter().for_each(|approval| approval.disturb(at));
    }

    /// Whether the key was for a question.
    fn answer_key(&mut self, key: KeyEvent, at: Instant) -> bool {
        let has_keys = self.question_has_keys(at);
        let Some(approval) = self.approvals.front_mut().filter(|_| has_keys) else { return false };
        match approval.press(key) {
            Pressed::Moved => {}
            Pressed::Answered(answer) => {
                let lasting = self.approvals.pop_front().and_then(|it| it.answer(answer));
                lasting.iter().for_each(|text| self.feed.remark(text));
            }
            Pressed::Other(letter) => {
                let letter = letter.filter(|_| matches!(key.code, KeyCode::Char(_)));
                self.editor.insert(&String::from_iter(letter));
                return false;
            }
        }
        true
    }

    fn paste(&mut self, text: &str) {
        if let Some(picker) = &mut self.picker {
            return picker.type_in(text);
        }
        match mentions::pasted_image(text, self.session.project.root()) {
            Some(path) => {
                let is_joined =
                    self.editor.before_cursor().ends_with(|it: char| !it.is_whitespace());
                self.editor.insert(if is_joined { " " } else { "" });
                self.editor.insert(&mentions::mention(&path));
            }
            None => self.editor.paste(text),
        }
        self.complete();
    }

    fn key(&mut self, key: KeyEvent) {
        let (hint, showed_help) = (self.hint.take(), std::mem::take(&mut self.shows_help));
        let control = key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL);
        let key = match control {
            Some('p') => KeyCode::Up.into(),
            Some('n') => KeyCode::Down.into(),
            _ => key,
        };
        match control {
            Some('z') => return self.suspend(),
            Some('l') => return drop(self.surface.clear_screen()),
            _ if self.picker.is_some() => return self.picker_key(key),
            _ if self.completion_key(key) => return,
            _ => {}
        }
        let is_empty = self.editor.is_empty();
        match (key.code, control) {
            (_, Some('c')) => self.cancel(hint == Some(AGAIN_TO_LEAVE)),
            (_, Some('d')) if is_empty => self.leave(),
            (_, Some('g')) => self.compose(),
            (_, Some('j')) => self.editor.insert("\n"),
            (_, Some('o')) => self.feed.show_output(),
            (_, Some('r')) => self.pick_message(),
            (KeyCode::Esc, _) if !showed_help => self.interrupt(),
            (KeyCode::Char('?'), None) if is_empty => self.shows_help = !showed_help,
            (KeyCode::BackTab, _) => self.set_mode(match self.mode {
                Mode::Agent => Mode::Plan,
                Mode::Plan => Mode::Ask,
                Mode::Ask => Mode::Agent,
            }),
            (KeyCode::Enter, _) if !key.modifiers.is_empty() => self.editor.insert("\n"),
            (KeyCode::Enter, _) => self.enter(),

            (KeyCode::Up, _) => self.step(-1),
            (KeyCode::Down, _) => self.step(1),
            _ => self.editor.press(key),
        }
    }

    fn enter(&mut self) {
        let before = self.editor.before_cursor();
        if let Some(continued) = before.strip_suffix('\\') {
            return self.editor.replace_back_to(continued.len(), "\n");
        }
        let typed = self.editor.take();
        let message = typed.trim_start_matches('\n').trim_end();
        if message.is_empty() {
            return self.do_next();
        }
        self.submit(message);
    }

    pub(super) fn submit(&mut self, message: &str) {
        if !self.command(message) {
            self.send(message);
        }
        self.remember(message);
    }

    fn remember(&mut self, message: &str) {
        self.recall.add(message);
        let saved = self.session.project.remember_message(message);
        self.report(saved);
    }

    fn cancel(&mut self, is_repeated: bool) {
        if self.running.as_ref().is_some_and(|running| !running.is_stopping()) {
            self.interrupt();
        } else if !self.editor.is_empty() {
            // Up brings it back.
            self.recall.add(&self.editor.take());
        } else if is_repeated {
            self.leave();
        } else {
            self.hint = Some(AGAIN_TO_LEAVE);
        }
    }

    /// Through the message's rows, and then through earlier messages.
    fn step(&mut self, by: isize) {
        if self.editor.move_rows(by, self.editor_width()) {
            return;
        }
        let recalled =
            if by < 0 { self.recall.earlier(self.editor.message()) } else { self.recall.later() };
        if let Some(message) = recalled {
            self.editor.set(&message);
            // Or the completions would take the next arrow.
            self.complete();
            self.completion.dismiss();
        }
    }

    fn suspend(&mut self) {
        if self.put_away().and_then(|()| self.tty.suspend()).is_err() {
            self.hang_up();
        }
    }

    pub(super) fn set_mode(&mut self, mode: Mode) {
        if self.is_read_only && mode != Mode::Ask {
            self.hint = Some("This conversation can only read; /new starts another");
        } else {
            self.mode = mode;
            self.hint = self.running.as_ref().map(|_| match mode {
                Mode::Agent => "Agent mode starts with the next task",
                Mode::Plan => "Plan mode starts with your next message; Esc stops this run",
                Mode::Ask => "Ask mode starts with your next message; Esc stops this run",
            });
        }
    }
}
