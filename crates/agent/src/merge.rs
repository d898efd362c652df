//! Has a model merge one region of a sketch into the code that it concerns. The client checks it.

use futures::StreamExt;
use ibeam_host::settings::{Profile, Role};
use ibeam_models::{ChatEvent, ChatRequest, Finish};
use ibeam_protocol::agent::merge_message::Kind as Outgoing;
use ibeam_protocol::agent::{Cost, MergeRequest};
use tokio::sync::mpsc;

use crate::fenced::Fenced;
use crate::rewrite::relay;
use crate::{Agent, AgentError};

/// Room for words around the code. A token limit would cut a model's reasoning short too.
const SPARE_BYTES: usize = 4000;

impl Agent {
    /// Dropping the future cancels whatever the model is doing.
    pub async fn merge(
        &self,
        task: MergeRequest,
        client: mpsc::Sender<Outgoing>,
    ) -> Result<(), AgentError> {
        let send = async |message| client.send(message).await.map_err(|_| AgentError::ClientGone);
        let report = relay(&client);
        let wished = task.wishes.clone().unwrap_or_default();
        let route = self.side_route(Role::Apply, wished, &report).await?;
        let mut announced = route.choice();
        send(Outgoing::Model(announced.clone())).await?;

        let (fenced, prediction) = (Fenced::for_merge(&task), Some(task.code.clone()));
        let mut request = ChatRequest {
            temperature: Some(0.0),
            prediction,
            restartable: true,
            ..self.prompts.merge(&task)?
        };
        // Larger models need no prefill, and many hosted ones refuse it.
        let is_small = route.profile() == Profile::Small;
        if is_small {
            fenced.constrain(&mut request);
        }
        let longest = task.code.len() + task.region.len() + SPARE_BYTES;
        let (mut events, mut said) = (route.chat(request), String::new());
        while said.len() <= longest
            && let Some(event) = events.next().await
        {
            match event? {
                ChatEvent::Text(text) => {
                    said.push_str(&text);
                    if is_small && let Some(whole) = up_to_the_end(&fenced.body(&said), &task) {
                        return send(Outgoing::Merged(whole.to_owned())).await;
                    }
                }
                ChatEvent::Restarted => said.clear(),
                ChatEvent::Sent(choice) if choice.deployment != announced.deployment => {
                    announced = choice.clone();
                    send(Outgoing::Model(choice)).await?;
                }
                ChatEvent::Notice(notice) => send(Outgoing::Notice(notice)).await?,
                ChatEvent::Finished { reason, usage } => {
                    let cost = Cost { usage: Some(usage), dollars: route.cost(&usage) };
                    send(Outgoing::Cost(cost)).await?;
                    if reason != Finish::Stop {
                        break;
                    }
                    let merged = if is_small { fenced.body(&said) } else { fenced.found_in(&said) };
                    return send(Outgoing::Merged(merged)).await;
                }
                _ => {}
            }
        }
        Err(AgentError::UnfinishedMerge)
    }
}

/// The merge so far, if it has got past the region and on to the code's last two lines. A small
/// model would go on, to finish a function that the code stops in the middle of.
fn up_to_the_end<'a>(merged: &'a str, task: &MergeRequest) -> Option<&'a str> {
    let region_end = merged.find(&task.region)? + task.region.len();
    let (start, _) = task.code.trim_end().rmatch_indices('\n').nth(1)?;
    let ending = &task.code[start..];
    // Where the code has that ending twice, the first is not the end.
    if task.code.find(ending) != Some(start) {
        return None;
    }
    // The region's last newline may be the one that the ending opens with.
    let below = region_end.checked_sub(1)?;
    Some(&merged[..below + merged.get(below..)?.find(ending)? + ending.len()])
}
