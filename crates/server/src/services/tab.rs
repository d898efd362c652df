use std::pin::pin;

use async_stream::stream;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use ibeam_agent::{AgentError, Tab};
use ibeam_host::settings::Role;
use ibeam_models::{Bar, ModelError, Report, Router};
use ibeam_protocol::tab::prepare_message::Kind as Preparing;
use ibeam_protocol::tab::{
    Abilities, CompleteRequest, NextEditRequest, Piece, PrepareMessage, PrepareRequest, tab_server,
};
use tonic::{Request, Response, Status};

use super::agent::owned_by_stream;
use crate::Server;
use crate::caller::Caller;
use crate::configuration::Current;
use crate::typing::Call;

/// Many times any model's budget.
pub(super) const MAX_REQUEST_BYTES: usize = 256 << 10;

type Pieces = BoxStream<'static, Result<Piece, Status>>;

#[tonic::async_trait]
impl tab_server::Tab for Server {
    type PrepareStream = BoxStream<'static, Result<PrepareMessage, Status>>;
    type CompleteStream = Pieces;
    type NextEditStream = Pieces;

    async fn prepare(
        &self,
        request: Request<PrepareRequest>,
    ) -> Result<Response<Self::PrepareStream>, Status> {
        let (busy, caller) = (self.calls.begin(), Caller::of(&request)?);
        let (router, Current { prompts, problems, .. }) =
            (caller.router(&self.router), self.reconfigure());
        let member = caller.member().filter(|_| self.configuration.filters_tab());
        let filter = member.and_then(|it| it.company.filters.of(caller.team()));
        let tab = Tab::for_completions(&router, prompts).await.map_err(|it| status(&it))?;
        let editor = self.editor(&router).await.ok();
        let messages = owned_by_stream(|client| async move {
            let _busy = busy;
            // A client too slow for progress reports loses some, and doesn't hold up the download.
            let report = |report| {
                let _ = client.try_send(match report {
                    Report::Notice(notice) => Preparing::Notice(notice),
                    Report::Progress(progress) => Preparing::Progress(progress),
                });
            };
            problems.into_iter().map(Report::Notice).for_each(report);
            let abilities =
                Preparing::Abilities(Abilities { filter, ..tab.prepare(editor, &report).await? });
            client.send(abilities).await.map_err(|_| AgentError::ClientGone)
        });
        Ok(Response::new(messages.map_ok(|kind| PrepareMessage { kind: Some(kind) }).boxed()))
    }

    async fn complete(
        &self,
        request: Request<CompleteRequest>,
    ) -> Result<Response<Pieces>, Status> {
        let (router, request) = (Caller::of(&request)?.router(&self.router), request.into_inner());
        let kind = match request {
            CompleteRequest { max_tokens: 0, .. } => "warm",
            CompleteRequest { ahead: true, .. } => "ahead",
            _ => "completion",
        };
        let call = self.typing.begin(kind, &self.calls);
        self.keep_up_with_settings();
        let tab = Tab::for_completions(&router, self.configuration.prompts()).await;
        counted(call, tab, |tab| tab.complete(request))
    }

    async fn next_edit(
        &self,
        request: Request<NextEditRequest>,
    ) -> Result<Response<Pieces>, Status> {
        let call = self.typing.begin("next_edit", &self.calls);
        self.keep_up_with_settings();
        let editor = self.editor(&Caller::of(&request)?.router(&self.router)).await;
        counted(call, editor, |tab| tab.next_edit(request.into_inner()).into_stream())
    }
}

impl Server {
    async fn editor(&self, router: &Router) -> Result<Tab, AgentError> {
        let has_own_pool = self.configuration.has_deployment_for(Role::NextEdit);
        Tab::for_next_edits(router, self.configuration.prompts(), has_own_pool).await
    }
}

/// A client that goes away drops the stream, which cancels the work, down to the model.
fn counted<Reply: Stream<Item = Result<Piece, AgentError>> + Send + 'static>(
    mut call: Call,
    tab: Result<Tab, AgentError>,
    ask: impl FnOnce(Tab) -> Reply,
) -> Result<Response<Pieces>, Status> {
    let tab = tab.map_err(|error| fail(&mut call, &error))?;
    if tab.is_local() {
        call.note_local_model();
    }
    let reply = ask(tab);
    Ok(Response::new(Box::pin(stream! {
        let (mut call, mut reply) = (call, pin!(reply));
        while let Some(piece) = reply.next().await {
            match piece {
                Ok(piece) => {
                    call.note_piece();
                    yield Ok(piece);
                }
                Err(error) => {
                    yield Err(fail(&mut call, &error));
                    return;
                }
            }
        }
        call.outcome = "finished";
    })))
}

fn fail(call: &mut Call, error: &AgentError) -> Status {
    let status = status(error);
    call.outcome =
        if status.code() == tonic::Code::ResourceExhausted { "refused" } else { "failed" };
    status
}

fn status(error: &AgentError) -> Status {
    match error {
        AgentError::Model(
            ModelError::Busy { .. } | ModelError::Barred { bar: Bar::Rate(_), .. },
        ) => Status::resource_exhausted(error.to_string()),
        AgentError::NoNextEdit => Status::failed_precondition(error.to_string()),
        _ => Status::aborted(error.to_string()),
    }
}
