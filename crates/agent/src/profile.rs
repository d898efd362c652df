//! How a transcript becomes a model's next reply. The loop is the same for every profile.

mod small;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use ibeam_host::settings::Profile;
use ibeam_models::{ChatEvent, ChatRequest, Message, Route};
use ibeam_protocol::agent::record;

use crate::history::drop_reasoning;
use crate::{AgentError, Prompts};

pub(crate) type Events = BoxStream<'static, Result<ChatEvent, AgentError>>;

pub(crate) fn next_reply(
    route: &Route,
    prompts: &Prompts,
    history: &[record::Kind],
    read_only: bool,
) -> Result<Events, AgentError> {
    match route.profile() {
        Profile::Standard => Ok(route.chat(whole_transcript(history)?).err_into().boxed()),
        Profile::Small => small::next_reply(route, prompts, history, read_only),
    }
}

/// Each request extends the one before, so that providers' caches hit.
pub fn whole_transcript(history: &[record::Kind]) -> Result<ChatRequest, AgentError> {
    let mut request = ChatRequest { restartable: true, ..ChatRequest::default() };
    for record in history.iter().cloned() {
        let message = match record {
            record::Kind::Setup(setup) => {
                (request.system, request.tools) = (setup.system_prompt, setup.tools);
                // Providers bind reasoning to all that came before it, and that has now changed.
                for message in &mut request.messages {
                    if let Message::Assistant(parts) = message {
                        drop_reasoning(parts);
                    }
                }
                continue;
            }
            record::Kind::Reply(reply) if reply.parts.is_empty() => continue,
            record::Kind::Reply(reply) => Message::Assistant(reply.parts),
            record::Kind::Prompt(prompt) | record::Kind::Steer(prompt) => {
                let images = prompt.task.into_iter().flat_map(|task| task.images);
                request.messages.extend(images.map(Message::Image));
                Message::User(prompt.text)
            }
            record::Kind::Result(result) => Message::ToolResult(result),
            record::Kind::Note(note) => Message::User(note),
            record::Kind::Rules(rules) => Message::User(rules.text),
            record::Kind::Compaction(_) => continue,
        };
        request.messages.push(message);
    }
    if request.messages.is_empty() { Err(AgentError::NoTask) } else { Ok(request) }
}
