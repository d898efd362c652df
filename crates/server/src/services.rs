//! The gRPC services: thin layers between the wire and the crates that do the work.

mod accounts;
mod agent;
mod background;
mod index;
mod system;
mod tab;

use std::sync::Arc;

use ibeam_protocol::MAX_MESSAGE_BYTES;
use ibeam_protocol::accounts::accounts_server::AccountsServer;
use ibeam_protocol::agent::agent_server::AgentServer;
use ibeam_protocol::background::background_server::BackgroundServer;
use ibeam_protocol::index::index_server::IndexServer;
use ibeam_protocol::system::system_server::SystemServer;
use ibeam_protocol::tab::tab_server::TabServer;
use prost::Message;
use tonic::codec::CompressionEncoding::Zstd;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

pub use self::accounts::administer;
use crate::Server;
use crate::caller::Caller;
use crate::compartments::Freight;
use crate::configuration::Current;

type Reply<T> = Result<Response<T>, Status>;

pub(crate) fn routes(server: &Arc<Server>) -> axum::Router {
    let accounts = AccountsServer::from_arc(server.clone())
        .max_decoding_message_size(accounts::MAX_REQUEST_BYTES);
    let agent = AgentServer::from_arc(server.clone())
        .accept_compressed(Zstd)
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let background =
        BackgroundServer::from_arc(server.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let index = IndexServer::from_arc(server.clone())
        .accept_compressed(Zstd)
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    let tab = TabServer::from_arc(server.clone())
        .accept_compressed(Zstd)
        .max_decoding_message_size(tab::MAX_REQUEST_BYTES);
    Routes::new(agent)
        .add_service(tab)
        .add_service(accounts)
        .add_service(index)
        .add_service(background)
        .add_service(SystemServer::from_arc(server.clone()))
        .into_axum_router()
        .fallback(async || axum::http::StatusCode::NOT_FOUND)
}

impl Server {
    /// Takes in any change to the settings and prompts.
    pub(crate) fn reconfigure(&self) -> Current {
        let current = self.configuration.current();
        self.router.configure(current.settings.deployments().cloned().collect());
        self.router.set_routing(current.settings.routing.clone());
        current
    }
}

/// Also counts the request's size, now that it is unpacked.
fn caller<T: Message>(request: &Request<T>) -> Result<Caller, Status> {
    Freight::of(request).map(|it| it.reach(request.get_ref().encoded_len())).transpose()?;
    Caller::of(request)
}

fn team<T: Message>(request: &Request<T>) -> Result<String, Status> {
    Ok(caller(request)?.team().to_owned())
}
