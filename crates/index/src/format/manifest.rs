//! A manifest names every object of one state of an index.

use std::collections::BTreeMap;

use ibeam_protocol::Id;
use prost::Message;

use super::{Format, join_ids, split_ids};

#[derive(Clone, Default)]
pub struct Manifest {
    /// A node refers only to what is in its own segment or an earlier one.
    pub segments: Vec<Id>,
    /// By the tag of the embedder that made them.
    pub packs: BTreeMap<String, Vec<Id>>,
}

#[derive(Message)]
struct Stored {
    #[prost(bytes = "vec", tag = "1")]
    segments: Vec<u8>,
    #[prost(btree_map = "string, bytes", tag = "2")]
    packs: BTreeMap<String, Vec<u8>>,
}

impl Manifest {
    pub fn packs_of(&self, embedder: &str) -> &[Id] {
        self.packs.get(embedder).map_or(&[], Vec::as_slice)
    }
}

impl Format for Manifest {
    const FOLDER: &str = "manifests";
    const VERSION: u16 = 1;

    fn encode(&self) -> Vec<u8> {
        let packs = self.packs.iter().map(|(tag, names)| (tag.clone(), join_ids(names)));
        Stored { segments: join_ids(&self.segments), packs: packs.collect() }.encode_to_vec()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let stored = Stored::decode(bytes).ok()?;
        let packs = stored.packs.into_iter().map(|(tag, names)| Some((tag, split_ids(&names)?)));
        Some(Self { segments: split_ids(&stored.segments)?, packs: packs.collect::<Option<_>>()? })
    }
}
