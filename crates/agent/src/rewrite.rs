//! Has a model rewrite the text that a user selected, in one call.

use futures::StreamExt;
use ibeam_host::settings::{Profile, Role};
use ibeam_models::{ChatEvent, ChatRequest, Finish, Report};
use ibeam_protocol::agent::RewriteRequest;
use ibeam_protocol::agent::merge_message::Kind as Outgoing;
use serde_json::json;
use tokio::sync::mpsc;

use crate::fenced::Fenced;
use crate::{Agent, AgentError, PromptError, Prompts, wishes};

/// How much longer than the selection a reply may grow before it is taken to be running away.
const SPARE_BYTES: usize = 128 << 10;

impl Agent {
    /// Dropping the future cancels whatever the model is doing.
    pub async fn rewrite(
        &self,
        task: RewriteRequest,
        client: mpsc::Sender<Outgoing>,
    ) -> Result<(), AgentError> {
        let send = async |message| client.send(message).await.map_err(|_| AgentError::ClientGone);
        let (wished, report) = (task.wishes.clone().unwrap_or_default(), relay(&client));
        self.check_model(Role::Agent, &wished.model).await?;
        let route = self.router.route(Role::Agent, wishes::for_router(&wished), &report).await?;
        send(Outgoing::Model(route.choice())).await?;

        let (fenced, profile) = (Fenced::new(&task.path, &task.selection), route.profile());
        let mut events = route.chat(self.prompts.rewrite(&task, profile)?);
        let mut said = String::new();
        while said.len() <= task.selection.len() + SPARE_BYTES
            && let Some(event) = events.next().await
        {
            match event? {
                ChatEvent::Text(text) => said.push_str(&text),
                ChatEvent::Restarted => said.clear(),
                ChatEvent::Notice(notice) => send(Outgoing::Notice(notice)).await?,
                ChatEvent::Finished { reason: Finish::Stop, .. } => {
                    let text = match profile {
                        Profile::Small => fenced.body(&said),
                        // An empty fence deletes the selection, but silence must not.
                        Profile::Standard if said.trim().is_empty() => {
                            return Err(AgentError::NoReply);
                        }
                        Profile::Standard => fenced.found_in(&said),
                    };
                    return send(Outgoing::Merged(text)).await;
                }
                _ => {}
            }
        }
        Err(AgentError::UnfinishedRewrite)
    }
}

/// A client too slow for progress reports loses some, and doesn't hold up the download.
pub(crate) fn relay(client: &mpsc::Sender<Outgoing>) -> impl Fn(Report) + Send + Sync {
    |report| {
        let _ = client.try_send(match report {
            Report::Notice(notice) => Outgoing::Notice(notice),
            Report::Progress(progress) => Outgoing::Progress(progress),
        });
    }
}

impl Prompts {
    pub(crate) fn rewrite(
        &self,
        task: &RewriteRequest,
        profile: Profile,
    ) -> Result<ChatRequest, PromptError> {
        let fenced = Fenced::new(&task.path, &task.selection);
        let lines = format!("{}\n", task.selection.trim_end_matches('\n'));
        let mut variables = json!(task);
        (variables["open"], variables["close"]) = (json!(fenced.open), json!(fenced.close));
        (variables["lines"], variables["text"]) = (json!(lines), json!(lines));
        // The code around the selection only distracts a small model.
        let template = match profile {
            Profile::Standard => "rewrite.j2",
            Profile::Small if task.selection.is_empty() => "small_create.j2",
            Profile::Small => "small_rewrite.j2",
        };
        let mut request = ChatRequest {
            temperature: Some(0.0),
            prediction: Some(task.selection.clone()).filter(|it| !it.is_empty()),
            restartable: true,
            ..self.dialogue(template, variables)?
        };
        if profile == Profile::Small {
            fenced.constrain(&mut request);
        }
        Ok(request)
    }
}
