//! Puts the agent's questions to the user.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    SessionUpdate, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use ibeam_tools::{Answer, Question};
use serde_json::json;
use tokio::runtime::Handle;

use super::calls::{Call, fenced};
use super::feed::{Feed, plain};
use super::peer::meta;

impl Feed {
    /// Blocks. Only an option that was offered counts as an answer.
    pub(super) fn request_permission(&self, question: &Question) -> Answer {
        let mut state = self.state.lock();
        let lapsed = state.questions.clone();
        if lapsed.is_cancelled() {
            return Answer::None;
        }
        // Trust belongs to no call, and a sub-agent's calls are not shown.
        let (id, mut content) = match state.calls.get(&question.call_id).map(Call::content) {
            Some(content) => (question.call_id.clone(), content),
            None => (self.begin_own_call(&mut state, &question.text), Vec::new()),
        };
        drop(state);
        if !self.peer.has_extensions() {
            let detail = question.detail.as_deref().map(fenced).unwrap_or_default();
            content.insert(0, format!("{}\n\n{detail}", plain(&question.text)).into());
        }
        let fields = ToolCallUpdateFields::new().status(ToolCallStatus::Pending).content(content);
        let choices = choices(question);
        let options = choices.iter().map(|(option, _)| option.clone()).collect();
        let call = ToolCallUpdate::new(id.clone(), fields);
        let request =
            RequestPermissionRequest::new(self.id.clone(), call, options).meta(meta(json!({
                "question": question.text,
                "detail": question.detail,
                "needsPerson": question.needs_person,
            })));

        // Dropping the request tells the editor that it has lapsed.
        let response = self.peer.connection.send_request(request).block_task();
        let response = Handle::current().block_on(lapsed.run_until_cancelled(response));
        let chosen = match response.and_then(Result::ok).map(|response| response.outcome) {
            Some(RequestPermissionOutcome::Selected(selected)) => {
                choices.into_iter().find(|(option, _)| option.option_id == selected.option_id)
            }
            _ => None,
        };
        let answer = chosen.map_or(Answer::None, |(_, answer)| answer);
        let is_granted = matches!(answer, Answer::Yes | Answer::Always);
        match self.state.lock().calls.get(&id) {
            Some(call) if is_granted => self.send(SessionUpdate::ToolCallUpdate(call.go_on())),
            Some(_) => {}
            None if is_granted => self.end_own_call(id, ToolCallStatus::Completed),
            None => self.end_own_call(id, ToolCallStatus::Failed),
        }
        answer
    }
}

fn choices(question: &Question) -> Vec<(PermissionOption, Answer)> {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};
    let lasting = |id: &'static str, word, kind| {
        let name = format!("{word} allow: {}", question.pattern.as_ref()?);
        Some(PermissionOption::new(id, name, kind))
    };
    let choices = [
        (Some(PermissionOption::new("yes", "Allow", AllowOnce)), Answer::Yes),
        (lasting("always", "Always", AllowAlways), Answer::Always),
        (Some(PermissionOption::new("no", "Refuse", RejectOnce)), Answer::No),
        (lasting("never", "Never", RejectAlways), Answer::Never),
    ];
    choices.into_iter().filter_map(|(option, answer)| Some((option?, answer))).collect()
}
