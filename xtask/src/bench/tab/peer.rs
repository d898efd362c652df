//! llama-server, asked as a plain editor plugin would: for the rest of the line, given the lines above.

use anyhow::Context;
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::replay::{Contender, PATIENCE};
use super::typist::{Key, Passage};
use crate::bench::local_models::Server;

/// It then keeps its cache even when the window has moved down a line.
pub const OPTIONS: &str = "--cache-reuse 32";
const REPLY_TOKENS: u32 = 32;

pub struct Peer<'a> {
    runtime: &'a Runtime,
    server: &'a Server,
    context_tokens: usize,
    /// Otherwise it asks only when a pause begins, which no editor can know.
    asks_at_every_key: bool,
    /// From the window's start to the cursor.
    prompt: String,
    /// Of the passage, counted once so that no request waits for it.
    window_lines: usize,
    asking: Option<JoinHandle<anyhow::Result<serde_json::Value>>>,
    pub calls: u64,
}

impl<'a> Peer<'a> {
    pub fn new(
        runtime: &'a Runtime,
        server: &'a Server,
        context_tokens: usize,
        asks_at_every_key: bool,
    ) -> Self {
        let (prompt, window_lines, asking, calls) = Default::default();
        Self {
            runtime,
            server,
            context_tokens,
            asks_at_every_key,
            prompt,
            window_lines,
            asking,
            calls,
        }
    }

    fn cancel(&mut self) {
        self.asking.take().inspect(JoinHandle::abort);
    }

    fn ask(&mut self, tokens: u32) {
        self.cancel();
        self.calls += 1;
        let request = json!({
            "prompt": last_lines(&self.prompt, self.window_lines),
            "n_predict": tokens, "stop": ["\n"], "temperature": 0, "cache_prompt": true,
        });
        self.asking = Some(self.runtime.spawn(self.server.post("completion", &request)));
    }

    fn tokens(&self, text: &str) -> anyhow::Result<usize> {
        let reply =
            self.runtime.block_on(self.server.post("tokenize", &json!({ "content": text })))?;
        Ok(reply["tokens"].as_array().context("llama-server gave no tokens")?.len())
    }
}

impl Contender for Peer<'_> {
    /// Like ibeam, it reads the file while the typist does.
    fn open(&mut self, passage: &Passage) -> anyhow::Result<()> {
        (self.prompt, self.window_lines) = (passage.text[..passage.start].to_owned(), 1);
        while self.window_lines <= self.prompt.lines().count()
            && self.tokens(last_lines(&self.prompt, self.window_lines + 1))? <= self.context_tokens
        {
            self.window_lines += 1;
        }
        self.ask(1);
        Ok(())
    }

    fn press(&mut self, key: &Key, is_last: bool) -> anyhow::Result<()> {
        match key {
            Key::Type(text) => self.prompt += text,
            Key::Backspace => drop(self.prompt.pop()),
        }
        if is_last || self.asks_at_every_key {
            self.ask(REPLY_TOKENS);
        }
        Ok(())
    }

    fn suggestion(&mut self) -> anyhow::Result<String> {
        let asking = self.asking.as_mut().context("nothing was asked")?;
        let reply = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, asking).await });
        let Ok(reply) = reply else { return Ok(String::new()) };
        Ok(reply??["content"].as_str().context("llama-server gave no text")?.to_owned())
    }

    fn close(&mut self) -> anyhow::Result<()> {
        self.cancel();
        Ok(())
    }
}

fn last_lines(text: &str, count: usize) -> &str {
    &text[text.rmatch_indices('\n').nth(count - 1).map_or(0, |(end, _)| end + 1)..]
}
