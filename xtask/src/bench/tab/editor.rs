//! `ibeam lsp`, driven as VS Code drives it: a request at every key, which cancels the one before.

use anyhow::{Context, ensure};
use ibeam_testkit::{Editor, Pending};

use super::replay::{Contender, PATIENCE};
use super::typist::{Key, Passage};

pub struct Typing {
    editor: Editor,
    path: String,
    asking: Option<Pending>,
}

impl Typing {
    pub fn new(editor: Editor) -> Self {
        Self { editor, path: String::new(), asking: None }
    }

    pub fn edit(&mut self, key: &Key) {
        self.cancel();
        let cursor = self.editor.cursor(&self.path);
        match key {
            Key::Type(text) => self.editor.replace(&self.path, cursor..cursor, text),
            Key::Backspace => self.editor.replace(&self.path, cursor - 1..cursor, ""),
        }
    }

    pub fn ask(&mut self) {
        self.asking = Some(self.editor.ask(&self.path));
    }

    fn cancel(&mut self) {
        self.asking.take().inspect(|&pending| self.editor.cancel(pending));
    }
}

impl Contender for Typing {
    fn open(&mut self, passage: &Passage) -> anyhow::Result<()> {
        self.path.clone_from(&passage.path);
        self.editor.open(&self.path, "python", &passage.text);
        self.editor.move_to(&self.path, passage.start);
        self.editor.focus(&self.path);
        Ok(())
    }

    fn press(&mut self, key: &Key, _is_last: bool) -> anyhow::Result<()> {
        self.edit(key);
        self.ask();
        Ok(())
    }

    fn suggestion(&mut self) -> anyhow::Result<String> {
        let pending = self.asking.context("nothing was asked")?;
        let reply = self.editor.wait_until(pending, pending.sent + PATIENCE);
        let suggestion = reply.and_then(|reply| self.editor.suggestion(&self.path, &reply));
        let Some((replaced, text)) = suggestion else { return Ok(String::new()) };
        let typed = &self.editor.text(&self.path)[replaced.start..self.editor.cursor(&self.path)];
        ensure!(text.starts_with(typed), "an editor would not show {text:?} after {typed:?}");
        Ok(text[typed.len()..].to_owned())
    }

    fn close(&mut self) -> anyhow::Result<()> {
        self.cancel();
        self.editor.close(&self.path);
        Ok(())
    }
}
