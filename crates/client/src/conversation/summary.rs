//! Conversations as a person picks and rereads them.

use std::time::SystemTime;

use ibeam_protocol::agent::{Mode, record};
use ibeam_protocol::chat::part;
use ibeam_protocol::tools::{Todo, Tool};

use super::{Meter, Transcript};
use crate::Project;

const TITLE_CHARACTERS: usize = 100;

pub struct Summary {
    pub id: String,
    /// The start of its first prompt.
    pub title: String,
    pub updated: SystemTime,
    pub prompts: usize,
    pub is_finished: bool,
    /// Its id, prompts and replies, in lower case, to search.
    pub words: String,
}

/// Where a conversation stands, for a front end that takes it up.
#[derive(Default)]
pub struct Stock {
    pub meter: Meter,
    pub todos: Vec<Todo>,
    /// That of its latest prompt.
    pub mode: Mode,
}

impl Transcript {
    pub fn stock(&self) -> Stock {
        let mut stock = Stock::default();
        for record in self.records() {
            match record {
                record::Kind::Reply(it) => {
                    stock.meter.add(it.usage.unwrap_or_default(), it.dollars, it.window_tokens);
                    for call in it.calls() {
                        if let Ok(Tool::UpdateTodos(todos)) = Tool::parse(call) {
                            stock.todos = todos.items;
                        }
                    }
                }
                record::Kind::Prompt(it) => {
                    stock.mode = it.task.as_ref().map_or(stock.mode, |task| task.mode())
                }
                _ => {}
            }
        }
        stock
    }
}

/// Of a conversation that opens with this prompt.
pub fn title_of(prompt: &str) -> String {
    let line = prompt.trim_start().lines().next().unwrap_or_default();
    line.chars().take(TITLE_CHARACTERS).collect()
}

impl Project {
    /// Newest first. One that can't be read is listed with the reason as its title.
    pub fn conversations(&self) -> Vec<Summary> {
        let summaries = self.conversations_newest_first().into_iter().map(|(updated, path)| {
            let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let (title, words) = (String::new(), id.clone());
            let mut summary = Summary { id, title, updated, prompts: 0, is_finished: false, words };
            match Transcript::read(path) {
                Ok(transcript) => summary.fill(&transcript),
                Err(error) => summary.title = error.to_string(),
            }
            summary
        });
        summaries.filter(|summary| !summary.title.is_empty()).collect()
    }
}

impl Summary {
    fn fill(&mut self, transcript: &Transcript) {
        self.is_finished = transcript.is_finished();
        if !transcript.is_blank() && !transcript.has_task() {
            self.title = "(rewound to its start)".to_owned();
        }
        for record in transcript.records() {
            match record {
                record::Kind::Prompt(prompt) => {
                    let text = prompt.task.as_ref().map_or("", |task| &task.instruction);
                    if self.title.is_empty() {
                        self.title = title_of(text);
                    }
                    self.prompts += 1;
                    self.add_words(text);
                }
                record::Kind::Steer(steer) => {
                    steer.task.iter().for_each(|it| self.add_words(&it.instruction))
                }
                record::Kind::Reply(reply) => {
                    for part in &reply.parts {
                        if let Some(part::Kind::Text(text)) = &part.kind {
                            self.add_words(text);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn add_words(&mut self, text: &str) {
        self.words.extend(["\n", &text.to_lowercase()]);
    }
}
