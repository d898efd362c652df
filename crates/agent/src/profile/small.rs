//! The profile for models too small to drive tools.
//!
//! Given the standard prompt, such a model undoes its own edits and never stops. So it is asked one
//! plain thing at a time, and what it says is turned into the calls that a larger model would make:
//! it picks a file, which is read; it rewrites that region, which is replaced; and the run ends.

mod blocks;
mod candidates;
mod duties;
mod progress;
mod region;
mod rewritten;

use std::collections::HashSet;

use async_stream::try_stream;
use futures::{StreamExt, stream};
use ibeam_models::{ChatEvent, ChatRequest, Finish, Route};
use ibeam_protocol::agent::{DutyKind, Excerpt, Mode, Task, record};
use ibeam_protocol::chat::Usage;
use ibeam_protocol::tools::{NO_SUCH_FILE, Tool, numbered_lines};
use serde_json::json;

use self::candidates::{Candidate, candidates, is_appending};
use self::progress::{Progress, progress};
use super::Events;
use crate::fenced::Fenced;
use crate::{AgentError, Prompts};

/// Every byte is read at a few dozen tokens a second, and more of them distract a small model.
const ANSWER_CONTEXT_BYTES: usize = 3000;
const ANSWER_EXCERPTS: usize = 3;
const ANSWER_TOKENS: u32 = 100;
const ADDITION_TOKENS: u32 = 300;
/// SmolLM2-1.7B goes more by a file's place in the list than by its text, so the list is short.
const FILES_OFFERED: usize = 2;
const REGIONS_TRIED: usize = 3;
const CHOICE_TOKENS: u32 = 128;

pub(super) fn next_reply(
    route: &Route,
    prompts: &Prompts,
    history: &[record::Kind],
    read_only: bool,
) -> Result<Events, AgentError> {
    let Progress { task, last_call, tried, written } =
        progress(history).ok_or(AgentError::NoTask)?;
    let model = SmallModel { route, prompts, task: &task, tried, written };
    let duty = |kind| task.duty.as_ref().filter(|duty| duty.kind() == kind);
    if let Some(duty) = duty(DutyKind::Review) {
        return model.review(&duty.diff);
    }
    match last_call {
        // Starting the model has given the index time, and this profile has no other way to look.
        None if task.hits_are_partial => {
            let search = Tool::SearchCode { query: task.instruction.clone() };
            Ok(reply(ChatEvent::Call(search.to_call())))
        }
        Some((Tool::SearchCode { .. }, failure)) => Err(AgentError::NoSearch(failure.text.clone())),
        _ if duty(DutyKind::Plan).is_some() => model.plan(),
        _ if read_only || task.mode() != Mode::Agent => model.answer(),
        Some((Tool::ReadFile { path, .. }, read)) if !read.is_error => {
            let region: String =
                numbered_lines(&read.text).map(|(_, line)| format!("{line}\n")).collect();
            if is_appending(&task.instruction, &path) && !region.trim().is_empty() {
                model.append(path, region)
            } else {
                model.rewrite(path, region)
            }
        }
        Some((Tool::ReadFile { path, .. }, read)) if read.text.ends_with(NO_SUCH_FILE) => {
            model.rewrite(path, String::new())
        }
        Some((tool, result)) => Ok(say(match tool.written_path() {
            Some(path) if !result.is_error => format!("Changed {path}."),
            _ => "Nothing was changed.".to_owned(),
        })),
        None => model.choose(),
    }
}

struct SmallModel<'a> {
    route: &'a Route,
    prompts: &'a Prompts,
    task: &'a Task,
    tried: Vec<Tool>,
    written: Option<Excerpt>,
}

impl SmallModel<'_> {
    /// The likeliest place in each of the files that the model may pick from.
    fn offered(&self) -> Result<Vec<Candidate>, AgentError> {
        let (mut files, mut paths) = (candidates(self.task, self.written.as_ref()), HashSet::new());
        files.retain(|file| paths.len() < FILES_OFFERED && paths.insert(file.path.clone()));
        if files.is_empty() { Err(beyond("No file matches the task")) } else { Ok(files) }
    }

    fn choose(&self) -> Result<Events, AgentError> {
        let files = self.offered()?;
        let listed = files.iter().map(|it| json!({ "path": it.path, "preview": it.preview }));
        let choices = files.iter().map(|file| json!({ "path": file.path }));
        let mut request =
            self.request("small_choose.j2", json!({ "files": Vec::from_iter(listed) }))?;
        request.max_tokens = Some(CHOICE_TOKENS);
        request.json_schema = Some(json!({ "type": "object", "enum": Vec::from_iter(choices) }));
        Ok(self.ask(request, Shown::Nothing, move |said, _| {
            let choice: serde_json::Value = serde_json::from_str(said).unwrap_or_default();
            let file = files.into_iter().find(|file| choice["path"] == file.path.as_str());
            let file = file.ok_or_else(|| beyond("The model named none of the files offered"))?;
            Ok(ChatEvent::Call(file.read().to_call()))
        }))
    }

    /// Asked to rewrite prose with something added, a small model only copies it.
    fn append(&self, path: String, ending: String) -> Result<Events, AgentError> {
        let mut request = self.request("small_append.j2", json!({ "path": path }))?;
        request.max_tokens = Some(ADDITION_TOKENS);
        Ok(self.ask(request, Shown::After(String::new()), move |said, finish| {
            refuse_unfinished(finish)?;
            let old = ending.trim_end_matches('\n').to_owned();
            let new = format!("{old}\n\n{}", said.trim());
            Ok(ChatEvent::Call(Tool::ReplaceText { path, old, new }.to_call()))
        }))
    }

    /// An empty region is a file that is new or empty.
    fn rewrite(&self, path: String, region: String) -> Result<Events, AgentError> {
        let fenced = Fenced::new(&path, &region);
        let template = if region.is_empty() { "small_create.j2" } else { "small_rewrite.j2" };
        let variables =
            json!({ "path": path, "text": region, "open": fenced.open, "close": fenced.close });
        let mut request = self.request(template, variables)?;
        fenced.constrain(&mut request);
        // A region that comes back unchanged was most likely the wrong one.
        let mut others =
            candidates(self.task, self.written.as_ref()).into_iter().map(Candidate::read);
        let next =
            others.find(|read| self.tried.len() < REGIONS_TRIED && !self.tried.contains(read));
        let task = self.task.clone();
        Ok(self.ask(request, Shown::After(fenced.opening_text()), move |said, finish| {
            refuse_unfinished(finish)?;
            let old = region.trim_end_matches('\n');
            let new =
                rewritten::settle(&task, &path, old, fenced.body(said).trim_end_matches('\n'));
            let tool = if old == new {
                next.ok_or_else(|| beyond("The model found nothing to change"))?
            } else if region.is_empty() {
                Tool::WriteFile { path, content: format!("{new}\n") }
            } else {
                Tool::ReplaceText { path, old: old.to_owned(), new }
            };
            Ok(ChatEvent::Call(tool.to_call()))
        }))
    }

    /// A small model makes line numbers up, so the citations are those of what it was shown.
    fn answer(&self) -> Result<Events, AgentError> {
        let mut bytes = 0;
        let excerpts = self.task.open_files.iter().chain(&self.task.hits).filter(|excerpt| {
            let fits = bytes + excerpt.text.len() <= ANSWER_CONTEXT_BYTES;
            bytes += if fits { excerpt.text.len() } else { 0 };
            fits
        });
        let hits: Vec<_> = excerpts.take(ANSWER_EXCERPTS).collect();
        if hits.is_empty() {
            return Ok(say("No code matches that question. Try words that the code uses.".into()));
        }
        let sources: String =
            hits.iter().map(|hit| format!("\n- {}:{}", hit.path, hit.start_line)).collect();
        let mut request = self.request("small_answer.j2", json!({ "hits": hits }))?;
        request.max_tokens = Some(ANSWER_TOKENS);
        // Left to start by itself it wanders off, and past one paragraph it repeats itself.
        let lead = format!("In {}:{}, the", hits[0].path, hits[0].start_line);
        request.prefill = Some(lead.clone());
        request.stop = vec!["\n".to_owned()];
        Ok(self.ask(request, Shown::After(lead), move |_, finish| {
            let trailing_off = if matches!(finish, Finish::Length) { "…" } else { "" };
            Ok(ChatEvent::Text(format!("{trailing_off}\n\nSources:{sources}")))
        }))
    }

    fn request(
        &self,
        template: &str,
        mut variables: serde_json::Value,
    ) -> Result<ChatRequest, AgentError> {
        variables["instruction"] = self.task.instruction.as_str().into();
        Ok(ChatRequest { temperature: Some(0.0), ..self.prompts.dialogue(template, variables)? })
    }

    /// Sends `request`, and ends the reply with what `conclude` makes of all that the model said.
    fn ask(
        &self,
        request: ChatRequest,
        shown: Shown,
        conclude: impl FnOnce(&str, Finish) -> Result<ChatEvent, AgentError> + Send + 'static,
    ) -> Events {
        let mut events = self.route.chat(ChatRequest { restartable: true, ..request });
        Box::pin(try_stream! {
            let mut said = String::new();
            while let Some(event) = events.next().await {
                match event? {
                    ChatEvent::Text(text) => {
                        let is_first = said.is_empty();
                        said.push_str(&text);
                        if let Shown::After(lead) = &shown && !said.is_empty() {
                            yield ChatEvent::Text(if is_first { lead.clone() + &text } else { text });
                        }
                    }
                    ChatEvent::Restarted => {
                        said.clear();
                        yield ChatEvent::Restarted;
                    }
                    ChatEvent::Finished { reason, usage } => {
                        yield conclude(&said, reason)?;
                        yield ChatEvent::Finished { reason: Finish::Stop, usage };
                        break;
                    }
                    ChatEvent::Call(_) => {}
                    other => yield other,
                }
            }
        })
    }
}

/// What the user sees of the model's own words.
enum Shown {
    Nothing,
    /// All of them, after this text that was put in its mouth.
    After(String),
}

/// A reply that needs no model.
fn say(text: String) -> Events {
    reply(ChatEvent::Text(text))
}

fn reply(only: ChatEvent) -> Events {
    let end = ChatEvent::Finished { reason: Finish::Stop, usage: Usage::default() };
    stream::iter([Ok(only), Ok(end)]).boxed()
}

fn refuse_unfinished(finish: Finish) -> Result<(), AgentError> {
    match finish {
        Finish::Length => Err(beyond("The model's text never ended, so it was not written")),
        Finish::Stop => Ok(()),
    }
}

fn beyond(cause: &str) -> AgentError {
    AgentError::BeyondSmallModel(cause.to_owned())
}
