use std::future::ready;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use ibeam_agent::{Agent, AgentError};
use ibeam_protocol::agent::merge_message::Kind as Merging;
use ibeam_protocol::agent::server_message::Kind as Outgoing;
use ibeam_protocol::agent::{
    ClientMessage, MergeMessage, MergeRequest, ModelChoice, Purpose, RewriteRequest, ServerMessage,
    agent_server, client_message,
};
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status, Streaming};

use super::caller;
use crate::Server;
use crate::caller::Caller;
use crate::compartments::Freight;
use crate::configuration::Current;
use crate::events::Witness;

const OUTGOING_MESSAGES: usize = 256;

#[tonic::async_trait]
impl agent_server::Agent for Server {
    type ConverseStream = BoxStream<'static, Result<ServerMessage, Status>>;
    type MergeStream = BoxStream<'static, Result<MergeMessage, Status>>;
    type RewriteStream = Self::MergeStream;

    async fn converse(
        &self,
        request: Request<Streaming<ClientMessage>>,
    ) -> Result<Response<Self::ConverseStream>, Status> {
        let (busy, caller) = (self.calls.begin(), Caller::of(&request)?);
        let (freight, mut unpacked) = (Freight::of(&request), 0);
        let mut incoming = request.into_inner().map(move |message| {
            unpacked += message.as_ref().map_or(0, Message::encoded_len);
            freight.iter().try_for_each(|it| it.reach(unpacked)).and(message)
        });
        let first = incoming.try_next().await?.and_then(|message| message.kind);
        let Some(client_message::Kind::Start(start)) = first else {
            return Err(Status::invalid_argument("a conversation must begin with Start"));
        };
        if start.is_unattended {
            caller.check_unattended()?;
        }
        let is_background = start.wishes.as_ref().is_some_and(|wishes| wishes.is_background);
        let member = caller.member().filter(|_| start.purpose() == Purpose::Step);
        let witness = member.map(|it| Arc::new(Witness::new(it.clone(), is_background)));
        let listener = witness.clone();
        let incoming = incoming
            .take_while(|message| ready(message.is_ok()))
            .filter_map(|message| ready(message.ok().and_then(|message| message.kind)))
            .inspect(move |message| listener.iter().for_each(|it| it.hear(message)));

        let (agent, problems) = self.agent(&caller);
        let events = owned_by_stream(|client| async move {
            let _busy = busy;
            agent.converse(start, incoming.boxed(), client).await
        });
        let mut note_model = self.local_model_watch();
        let notices = stream::iter(problems).map(|problem| Ok(Outgoing::Notice(problem)));
        let messages = notices.chain(events).map_ok(move |kind| {
            if let Outgoing::Model(choice) = &kind {
                note_model(choice);
            }
            witness.iter().for_each(|it| it.see(&kind));
            ServerMessage { kind: Some(kind) }
        });
        Ok(Response::new(messages.boxed()))
    }

    async fn merge(
        &self,
        request: Request<MergeRequest>,
    ) -> Result<Response<Self::MergeStream>, Status> {
        let (caller, request) = (caller(&request)?, request.into_inner());
        Ok(self
            .one_call(&caller, |agent, client| async move { agent.merge(request, client).await }))
    }

    async fn rewrite(
        &self,
        request: Request<RewriteRequest>,
    ) -> Result<Response<Self::RewriteStream>, Status> {
        let (caller, request) = (caller(&request)?, request.into_inner());
        Ok(self
            .one_call(&caller, |agent, client| async move { agent.rewrite(request, client).await }))
    }
}

impl Server {
    /// The stream of some work that takes a single call to a model.
    fn one_call<Work: Future<Output = Result<(), AgentError>> + Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce(Agent, mpsc::Sender<Merging>) -> Work,
    ) -> Response<BoxStream<'static, Result<MergeMessage, Status>>> {
        let (busy, (agent, problems)) = (self.calls.begin(), self.agent(caller));
        let events = owned_by_stream(|client| {
            let work = work(agent, client);
            async move {
                let _busy = busy;
                work.await
            }
        });
        let mut note_model = self.local_model_watch();
        let notices = stream::iter(problems).map(|problem| Ok(Merging::Notice(problem)));
        let messages = notices.chain(events).map_ok(move |kind| {
            if let Merging::Model(choice) = &kind {
                note_model(choice);
            }
            MergeMessage { kind: Some(kind) }
        });
        Response::new(messages.boxed())
    }

    /// An agent with the settings as they are now, and whatever is wrong with those.
    fn agent(&self, caller: &Caller) -> (Agent, Vec<String>) {
        let Current { settings, prompts, problems } = self.reconfigure();
        let router = Arc::new(caller.router(&self.router));
        (Agent { router, prompts, settings: settings.agent.clone() }, problems)
    }

    /// While the model that it was last told of is on this machine, it has embedding give way.
    fn local_model_watch(&self) -> impl FnMut(&ModelChoice) + use<> {
        let (local_conversations, mut local) = (self.local_conversations.clone(), None);
        move |choice| {
            if choice.remote_host.is_empty() {
                local.get_or_insert_with(|| local_conversations.begin());
            } else {
                local.take();
            }
        }
    }
}

/// What `work` sends, and then its error. A client that goes away drops the stream, which cancels
/// the work, down to the provider.
pub(super) fn owned_by_stream<Message: Send + 'static, Work>(
    work: impl FnOnce(mpsc::Sender<Message>) -> Work,
) -> BoxStream<'static, Result<Message, Status>>
where
    Work: Future<Output = Result<(), AgentError>> + Send + 'static,
{
    let (sender, receiver) = mpsc::channel(OUTGOING_MESSAGES);
    let running = AbortOnDropHandle::new(tokio::spawn(work(sender)));
    let failure = running.into_stream().filter_map(|ending| {
        ready(match ending {
            Ok(Ok(())) => None,
            Ok(Err(error @ AgentError::NoSuchModel { .. })) => {
                Some(Err(Status::not_found(error.to_string())))
            }
            Ok(Err(error)) => {
                let mut status = Status::aborted(error.to_string());
                if matches!(&error, AgentError::Model(error) if error.may_pass()) {
                    status.metadata_mut().insert(ibeam_protocol::MAY_PASS, 1.into());
                } else if error.is_agents_doing() {
                    status.metadata_mut().insert(ibeam_protocol::AGENTS_DOING, 1.into());
                }
                Some(Err(status))
            }
            Err(_) => Some(Err(Status::internal("the run crashed; see the server's log"))),
        })
    });
    ReceiverStream::new(receiver).map(Ok).chain(failure).boxed()
}
