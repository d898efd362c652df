//! Fetches a site's pages, and turns HTML into Markdown. Internal to ibeam.
//!
//! Invariants: no request leaves the origin that was given, every crawl is bounded, and text comes
//! back with no control characters. Nothing here touches the disk.

mod crawl;
mod destination;
mod fetch;
mod html;
mod markdown;
mod scope;
mod sitemap;
mod text;
mod visit;

use serde::{Deserialize, Serialize};

pub use self::crawl::{Crawled, crawl};
pub use self::destination::{Destination, is_plainly_local};
pub use self::fetch::{Validators, client_for};
pub use self::scope::{Scope, is_by_product};
pub use self::text::Format;
pub use self::visit::{Visit, visit};

/// Raise it when the same HTML would give other Markdown, so that a refresh fetches pages anew.
pub const CONVERTER_VERSION: u32 = 1;

pub const MAX_PAGE_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub pages: usize,
    /// Of all responses together, once unpacked.
    pub megabytes: u64,
    pub seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { pages: 2000, megabytes: 256, seconds: 600 }
    }
}

/// The limit that ended a crawl early.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Pages,
    Megabytes,
    Seconds,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Page {
    /// A URL, or a file's path.
    pub address: String,
    /// Empty if there is nothing to read, as in a page that is only a list of links.
    #[serde(skip)]
    pub markdown: String,
    /// The line of each heading, and the fragment that leads there, which may be empty.
    pub anchors: Vec<(u32, String)>,
    /// Kept so that a page that has not changed still leads on to others.
    pub links: Vec<String>,
    pub validators: Validators,
}
