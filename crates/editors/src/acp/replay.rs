//! Shows a stored conversation.

use ibeam_client::conversation::Transcript;
use ibeam_client::{Event, Frontend};
use ibeam_protocol::agent::record;
use ibeam_protocol::chat::part;

use super::feed::Feed;

impl Feed {
    pub(super) fn replay(&self, transcript: &Transcript) {
        let mut prompts = 1..;
        for record in transcript.records() {
            let said = record.task().map_or("", |task| &task.instruction);
            match record {
                record::Kind::Prompt(_) => self.user_said(said, prompts.next()),
                record::Kind::Steer(_) => self.user_said(said, None),
                record::Kind::Reply(reply) => {
                    reply.parts.iter().flat_map(|it| &it.kind).for_each(|it| self.replay_part(it));
                    self.end_reply();
                }
                record::Kind::Result(result) => self.show(Event::ToolFinished(result)),
                _ => {}
            }
        }
        self.end_turn();
    }

    fn replay_part(&self, part: &part::Kind) {
        match part {
            part::Kind::Text(text) => self.show(Event::Text(text)),
            part::Kind::Call(call) => {
                self.show(Event::ToolStarted(call));
                if let Some(shown) = self.state.lock().calls.get_mut(&call.id) {
                    shown.recall_diff(call, &self.names);
                }
            }
            part::Kind::Reasoning(_) => {}
        }
    }
}
