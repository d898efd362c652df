//! The code index: sealed segments in an object store, embedding and ranking.
//!
//! It sees text only while turning it into keyed hashes and vectors, and never sees a path. All
//! that it stores is sealed with a key that it holds in memory alone. `docs/storage.md` describes
//! the stored objects. The Rust items are internal to ibeam.

mod bits;
mod cache;
mod catalog;
mod clock;
mod collect;
mod cpu;
pub mod embed;
mod error;
mod format;
mod indexes;
pub mod limits;
mod merge;
mod rank;
mod repository;
mod request;
mod scan;
mod store;
mod terms;
mod vault;
mod view;

pub use cache::Capacity;
pub use clock::Clock;
pub use embed::Embedder;
pub use error::IndexError;
pub use indexes::Indexes;
pub use store::{open_store, store_folder};

/// The scan of vectors by itself, for its tests and its benchmark.
pub mod vectors {
    pub use crate::format::pack::{Pack, Vector};
    pub use crate::scan::nearest;
}
