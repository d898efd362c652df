use std::future::ready;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use ibeam_agent::{Agent, Limits};
use ibeam_protocol::agent::server_message::Kind as Outgoing;
use ibeam_protocol::agent::{ClientMessage, ServerMessage, agent_server, client_message};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status, Streaming};

use crate::Server;

const OUTGOING_MESSAGES: usize = 256;

#[tonic::async_trait]
impl agent_server::Agent for Server {
    type ConverseStream = BoxStream<'static, Result<ServerMessage, Status>>;

    async fn converse(
        &self,
        request: Request<Streaming<ClientMessage>>,
    ) -> Result<Response<Self::ConverseStream>, Status> {
        let busy = self.calls.begin();
        let mut incoming = request.into_inner();
        let first = incoming.message().await?.and_then(|message| message.kind);
        let Some(client_message::Kind::Start(start)) = first else {
            return Err(Status::invalid_argument("a conversation must begin with Start"));
        };
        let outcomes =
            incoming.take_while(|message| ready(message.is_ok())).filter_map(|message| {
                ready(match message.ok().and_then(|message| message.kind) {
                    Some(client_message::Kind::Outcome(outcome)) => Some(outcome),
                    _ => None,
                })
            });

        let current = self.reconfigure();
        let settings = &current.settings.agent;
        let limits = Limits { speculate: settings.speculate, max_steps: settings.max_steps.get() };
        let agent = Agent { router: self.router.clone(), prompts: current.prompts, limits };
        let (sender, receiver) = mpsc::channel(OUTGOING_MESSAGES);
        // The response owns the run, so a client that goes away cancels it, down to the provider.
        let run = AbortOnDropHandle::new(tokio::spawn(async move {
            let _busy = busy;
            agent.converse(start, outcomes.boxed(), sender).await
        }));

        let (local_conversations, mut local) = (self.local_conversations.clone(), None);
        let messages = stream::iter(current.problems.into_iter().map(Outgoing::Notice))
            .chain(ReceiverStream::new(receiver))
            .map(move |kind| {
                if matches!(&kind, Outgoing::Model(choice) if choice.remote_host.is_empty()) {
                    local.get_or_insert_with(|| local_conversations.begin());
                }
                Ok(ServerMessage { kind: Some(kind) })
            });
        let failure = run.into_stream().filter_map(|ending| {
            ready(match ending {
                Ok(Ok(())) => None,
                Ok(Err(error)) => Some(Err(Status::aborted(error.to_string()))),
                Err(_) => Some(Err(Status::internal("the run crashed; see the server's log"))),
            })
        });
        Ok(Response::new(messages.chain(failure).boxed()))
    }
}
