//! Messages, ids, keys and sealing: all that client and server share.
//!
//! The Rust items are internal to ibeam. The wire messages in `proto/` only ever grow.

mod id;
pub mod keys;
mod messages;
pub mod money;
pub mod seal;
mod timing;
pub mod tools;
pub mod words;

pub use id::{BadId, Id};

/// The largest gRPC message that either side accepts.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// In the metadata of a run's error, if it is an outage that the same request may outlast.
pub const MAY_PASS: &str = "ibeam-may-pass";
/// The same, of one that the agent brought about, as by looping or by filling its window.
pub const AGENTS_DOING: &str = "ibeam-agents-doing";

// Generated code finds other packages by their nesting, so it keeps its versioned modules.
#[allow(clippy::large_enum_variant)]
mod generated {
    pub mod accounts {
        pub mod v1 {
            tonic::include_proto!("ibeam.accounts.v1");
        }
    }
    pub mod agent {
        pub mod v1 {
            tonic::include_proto!("ibeam.agent.v1");
        }
    }
    pub mod background {
        pub mod v1 {
            tonic::include_proto!("ibeam.background.v1");
        }
    }
    pub mod chat {
        pub mod v1 {
            tonic::include_proto!("ibeam.chat.v1");
        }
    }
    pub mod index {
        pub mod v1 {
            tonic::include_proto!("ibeam.index.v1");
        }
    }
    pub mod system {
        pub mod v1 {
            tonic::include_proto!("ibeam.system.v1");
        }
    }
    pub mod tab {
        pub mod v1 {
            tonic::include_proto!("ibeam.tab.v1");
        }
    }
    pub mod watcher {
        pub mod v1 {
            tonic::include_proto!("ibeam.watcher.v1");
        }
    }
}

pub use generated::{
    accounts::v1 as accounts, agent::v1 as agent, background::v1 as background, chat::v1 as chat,
    index::v1 as index, system::v1 as system, tab::v1 as tab, watcher::v1 as watcher,
};
