//! The agent, over the Agent Client Protocol. `docs/acp.md` has the extensions' shapes.
//!
//! It only translates: what a conversation does is decided in `ibeam_client`.

mod agent;
mod calls;
mod commands;
mod editor;
mod extensions;
mod feed;
mod options;
mod peer;
mod permission;
mod prompt;
mod replay;
mod thread;

use std::sync::Arc;

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    ByteStreams, Client, UntypedMessage, on_receive_notification, on_receive_request,
};
use anyhow::Context;
use ibeam_client::ServerAddress;
use ibeam_host::home::Home;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use self::agent::Agent;

/// Serves on standard input and output, until the input ends.
pub async fn serve(home: Home, server: ServerAddress) -> anyhow::Result<()> {
    let agent = Arc::new(Agent::new(home, server));
    let (requests, notifications) = (agent.clone(), agent.clone());
    let serving = agent_client_protocol::Agent
        .v1()
        .on_receive_request(
            async move |request: UntypedMessage,
                        responder: Responder,
                        connection: ConnectionTo<Client>| {
                requests.take_request(request, responder, connection);
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |notification: UntypedMessage, _: ConnectionTo<Client>| {
                notifications.take_notification(notification);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(ByteStreams::new(
            tokio::io::stdout().compat_write(),
            tokio::io::stdin().compat(),
        ));
    // Editors end an agent with a signal as often as by closing its input.
    let mut terminated = signal(SignalKind::terminate())?;
    let mut hung_up = signal(SignalKind::hangup())?;
    let ending = tokio::select! {
        served = serving => served.context("the connection to the editor broke"),
        _ = terminated.recv() => Ok(()),
        _ = hung_up.recv() => Ok(()),
        _ = tokio::signal::ctrl_c() => Ok(()),
    };
    agent.close().await;
    ending
}
