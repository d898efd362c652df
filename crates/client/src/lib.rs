//! The user's side of ibeam: connection, watcher, search and conversations. Internal to ibeam.
//!
//! It knows nothing of terminals or editors: those implement [`Frontend`].

mod apply;
mod connection;
pub mod conversation;
pub mod docs;
mod frontend;
mod key;
mod login;
mod merge;
mod project;
mod rpc;
pub mod tab;
pub mod watcher;

pub use connection::{
    Connection, PRIVATE_SERVER_COMMAND, ServerAddress, Transport, private_server,
};
pub use frontend::{Event, Frontend};
pub use key::{KEY_VARIABLE, replace_key, root_key};
pub use login::{Login, SERVER_VARIABLE, TOKEN_VARIABLE};
pub use project::{Project, WATCHER_COMMAND};
pub use rpc::is_transport_failure;

use std::path::PathBuf;

use ibeam_host::daemon::stop_all;
use ibeam_host::home::Home;

/// Where the local worker of background runs is recorded.
pub fn workers_folder(home: &Home) -> PathBuf {
    home.worker().join("run")
}

/// Stops every background process of this home, and returns how many there were.
pub async fn stop(home: &Home) -> usize {
    // In this order, because each might start the next again.
    stop_all(&workers_folder(home)).await
        + stop_all(&project::watchers_folder(home)).await
        + stop_all(&connection::servers_folder(home)).await
}
