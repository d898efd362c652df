use ibeam_index::IndexError;
use ibeam_protocol::index::index_server::Index;
use ibeam_protocol::index::{
    CoverageRequest, CoverageResponse, EmbedRequest, EmbedResponse, ForgetRequest, ForgetResponse,
    Ids, LackingRequest, LeaseRequest, LeaseResponse, SearchRequest, SearchResponse, UploadRequest,
    UploadResponse,
};
use tonic::{Code, Request, Response, Status};

use super::{Reply, team};
use crate::Server;

#[tonic::async_trait]
impl Index for Server {
    async fn lacking(&self, request: Request<LackingRequest>) -> Reply<Ids> {
        let team = team(&request)?;
        self.answer(self.indexes.lacking(&team, request.into_inner())).await
    }

    async fn upload(&self, request: Request<UploadRequest>) -> Reply<UploadResponse> {
        let team = team(&request)?;
        self.answer(self.indexes.upload(&team, request.into_inner())).await
    }

    async fn coverage(&self, request: Request<CoverageRequest>) -> Reply<CoverageResponse> {
        let team = team(&request)?;
        self.answer(self.indexes.coverage(&team, request.into_inner())).await
    }

    async fn embed(&self, request: Request<EmbedRequest>) -> Reply<EmbedResponse> {
        let (team, local) = (team(&request)?, self.local_conversations.clone());
        let typing = self.typing.clone();
        let give_way = move || local.is_busy() || typing.uses_this_machine();
        self.answer(self.indexes.embed(&team, request.into_inner(), give_way)).await
    }

    async fn search(&self, request: Request<SearchRequest>) -> Reply<SearchResponse> {
        let team = team(&request)?;
        self.answer(self.indexes.search(&team, request.into_inner())).await
    }

    async fn lease(&self, request: Request<LeaseRequest>) -> Reply<LeaseResponse> {
        let team = team(&request)?;
        self.answer(self.indexes.lease(&team, request.into_inner())).await
    }

    async fn forget(&self, request: Request<ForgetRequest>) -> Reply<ForgetResponse> {
        let team = team(&request)?;
        self.answer(self.indexes.forget(&team, request.into_inner())).await
    }
}

impl Server {
    async fn answer<T>(&self, work: impl Future<Output = Result<T, IndexError>>) -> Reply<T> {
        let _busy = self.calls.begin();
        work.await.map(Response::new).map_err(|error| {
            let code = match error {
                IndexError::Invalid(_) => Code::InvalidArgument,
                IndexError::SnapshotGone => Code::NotFound,
                IndexError::Dangling | IndexError::Forgotten => Code::FailedPrecondition,
                IndexError::Embedder(_)
                | IndexError::Panicked(_)
                | IndexError::Storage(_)
                | IndexError::UnknownFormat(_) => {
                    tracing::warn!(%error, "an index call failed");
                    Code::Aborted
                }
            };
            Status::new(code, error.to_string())
        })
    }
}
