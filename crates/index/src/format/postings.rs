//! Which chunks of a segment hold each term, and how often.
//!
//! Lists stay encoded in memory: for each chunk, a varint of its distance from the one before
//! (the first counts from 0), then a varint of the term's count.

use prost::Message;
use prost::encoding::{decode_varint, encode_varint};

#[derive(Clone, Message)]
pub struct Postings {
    /// Keyed hashes, in ascending order.
    #[prost(fixed64, repeated, tag = "1")]
    terms: Vec<u64>,
    /// Where each term's list ends in `lists`.
    #[prost(uint32, repeated, tag = "2")]
    ends: Vec<u32>,
    #[prost(bytes = "vec", tag = "3")]
    lists: Vec<u8>,
}

pub struct Posting {
    pub chunk: usize,
    pub count: u32,
}

impl Postings {
    pub fn of(&self, term: u64) -> impl Iterator<Item = Posting> {
        let mut list = self.terms.binary_search(&term).map_or(&[][..], |place| self.list(place));
        let mut chunk = 0_usize;
        std::iter::from_fn(move || {
            if list.is_empty() {
                return None;
            }
            chunk = chunk.checked_add(decode_varint(&mut list).ok()? as usize)?;
            Some(Posting { chunk, count: decode_varint(&mut list).ok()? as u32 })
        })
    }

    fn list(&self, place: usize) -> &[u8] {
        let start = place.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.lists[start as usize..self.ends[place] as usize]
    }

    pub fn is_well_formed(&self) -> bool {
        self.terms.len() == self.ends.len()
            && self.terms.is_sorted()
            && self.ends.is_sorted()
            && self.ends.last().map_or(0, |&end| end as usize) == self.lists.len()
    }
}

/// Collects postings under a vocabulary's term numbers, one chunk after another.
#[derive(Default)]
pub struct PostingsBuilder {
    lists: Vec<List>,
    chunks: u64,
}

#[derive(Default)]
struct List {
    bytes: Vec<u8>,
    last_chunk: u64,
}

impl PostingsBuilder {
    pub fn add_chunk(&mut self, mut occurrences: Vec<u32>) {
        occurrences.sort_unstable();
        let terms = occurrences.last().map_or(0, |&highest| highest as usize + 1);
        self.lists.resize_with(terms.max(self.lists.len()), List::default);
        for run in occurrences.chunk_by(PartialEq::eq) {
            let list = &mut self.lists[run[0] as usize];
            encode_varint(self.chunks - list.last_chunk, &mut list.bytes);
            encode_varint(run.len() as u64, &mut list.bytes);
            list.last_chunk = self.chunks;
        }
        self.chunks += 1;
    }

    /// `hashes` has each term's hash at its number.
    pub fn finish(self, hashes: Vec<u64>) -> Postings {
        let mut lists: Vec<_> = hashes.into_iter().zip(self.lists).collect();
        lists.sort_unstable_by_key(|(hash, _)| *hash);
        let mut postings = Postings::default();
        for (hash, list) in lists {
            postings.terms.push(hash);
            postings.lists.extend(list.bytes);
            postings.ends.push(postings.lists.len() as u32);
        }
        postings
    }
}
