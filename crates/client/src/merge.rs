//! Asks the server's `apply` pool to merge one region of a sketch, or the agent's to rewrite a
//! selection.

use anyhow::Context;
use ibeam_protocol::agent::merge_message::Kind as Incoming;
use ibeam_protocol::agent::{Cost, MergeMessage, MergeRequest, RewriteRequest};
use tonic::{Response, Status, Streaming};

use crate::{Connection, Event, Frontend};

impl Connection {
    /// The model's merge, unchecked. Dropping the future cancels the model's work.
    pub(crate) async fn merge(
        &self,
        request: MergeRequest,
        frontend: &dyn Frontend,
        spend: impl Fn(Cost),
    ) -> anyhow::Result<String> {
        self.text_of(self.agent().merge(request).await, frontend, spend).await
    }

    /// The same, for a selection.
    pub(crate) async fn rewrite(
        &self,
        request: RewriteRequest,
        frontend: &dyn Frontend,
    ) -> anyhow::Result<String> {
        self.text_of(self.agent().rewrite(request).await, frontend, drop).await
    }

    async fn text_of(
        &self,
        response: Result<Response<Streaming<MergeMessage>>, Status>,
        frontend: &dyn Frontend,
        spend: impl Fn(Cost),
    ) -> anyhow::Result<String> {
        let failed = |status| self.explain(&status);
        let mut incoming = response.map_err(failed)?.into_inner();
        loop {
            let message = incoming.message().await.map_err(failed)?;
            match message.context("the server gave neither a merge nor a reason")?.kind {
                Some(Incoming::Merged(code)) => return Ok(code),
                Some(Incoming::Cost(cost)) => spend(cost),
                Some(Incoming::Notice(notice)) => frontend.show(Event::Notice(&notice)),
                Some(Incoming::Progress(now)) => {
                    let (label, done, total) = (&now.label, now.done, now.total);
                    frontend.show(Event::Progress { label, done, total, in_bytes: true });
                }
                Some(Incoming::Model(choice)) => {
                    let server = self.address().shared_host();
                    frontend.show(Event::Model { choice: &choice, server });
                }
                // Something from a newer server.
                None => {}
            }
        }
    }
}
