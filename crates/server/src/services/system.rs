//! What a server says about itself and its deployments.

use ibeam_host::settings::Role;
use ibeam_host::socket::slow_start_after_idle;
use ibeam_models::{PoolStanding, Priority, Standing};
use ibeam_protocol::system::system_server::System;
use ibeam_protocol::system::{
    Deployment, EmbedderRequest, EmbedderResponse, ModelsRequest, ModelsResponse, Pool,
    ProbeRequest, ProbeResponse, Queue, StatusRequest, StatusResponse,
};
use tonic::{Request, Response, Status};

use crate::Server;
use crate::caller::Caller;

#[tonic::async_trait]
impl System for Server {
    async fn embedder(
        &self,
        _: Request<EmbedderRequest>,
    ) -> Result<Response<EmbedderResponse>, Status> {
        Ok(Response::new(self.describe_embedder()))
    }

    async fn status(
        &self,
        request: Request<StatusRequest>,
    ) -> Result<Response<StatusResponse>, Status> {
        let problems = self.reconfigure().problems;
        let models = Caller::of(&request)?.router(&self.router).describe(Role::Agent).await;
        Ok(Response::new(StatusResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            models,
            standbys: self.router.standbys(Role::Agent).await,
            problems,
        }))
    }

    async fn models(&self, _: Request<ModelsRequest>) -> Result<Response<ModelsResponse>, Status> {
        let problems = self.reconfigure().problems;
        let standings = self.router.standings().await;
        Ok(Response::new(ModelsResponse {
            deployments: standings.deployments.into_iter().map(deployment).collect(),
            pools: standings.pools.into_iter().map(pool).collect(),
            problems,
        }))
    }

    async fn probe(&self, _: Request<ProbeRequest>) -> Result<Response<ProbeResponse>, Status> {
        let _busy = self.calls.begin();
        self.reconfigure();
        Ok(Response::new(ProbeResponse {
            deployments: self.router.probe().await,
            slow_start_after_idle: slow_start_after_idle(),
        }))
    }
}

fn deployment(standing: Standing) -> Deployment {
    let totals = standing.totals;
    Deployment {
        name: standing.name,
        model: standing.model,
        roles: standing.roles.iter().map(|role| role.name().to_owned()).collect(),
        region: standing.region,
        remote_host: standing.remote_host,
        zone: standing.zone.name().to_owned(),
        problem: standing.problem,
        in_flight: standing.in_flight,
        limit: standing.limit,
        first_token_micros: standing.first_token.map(|time| time.as_micros() as u64),
        tokens_per_second: standing.tokens_per_second,
        requests: totals.requests,
        failures: totals.failures,
        input_tokens: totals.input_tokens,
        cached_tokens: totals.cached_tokens,
        output_tokens: totals.output_tokens,
        dollars: totals.dollars,
    }
}

fn pool(standing: PoolStanding) -> Pool {
    let queue =
        |(priority, waiting): (Priority, u32)| Queue { priority: priority.name().into(), waiting };
    Pool {
        role: standing.role.name().to_owned(),
        in_flight: standing.in_flight,
        queues: Priority::ALL.into_iter().zip(standing.queued).map(queue).collect(),
        refused: standing.refused,
        capacity: standing.capacity,
        demand: standing.demand,
    }
}
