//! Which chunks of a segment hold each term, and how often.
//!
//! Lists stay encoded in memory: for each chunk, a varint of twice its distance from the one before
//! (the first counts from 0). If the term is there more than once, that is odd, and a varint of
//! the count follows.

use prost::Message;
use prost::encoding::{decode_varint, encode_varint};
use std::ops::Range;
use std::sync::Arc;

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
    /// `numbers` are those that the caller knows the segment's chunks by.
    pub fn of(&self, term: u64, numbers: Range<usize>) -> impl Iterator<Item = Posting> {
        let list = self.find(term).map_or(&[][..], |place| self.list(place));
        Reader { list, chunk: numbers.start, end: numbers.end }
    }

    /// Hashes are spread evenly, so a guess lands near. A plain binary search would miss the cache at
    /// nearly every step, for each term in each of hundreds of segments.
    fn find(&self, term: u64) -> Option<usize> {
        let count = self.terms.len();
        let mut guess = ((u128::from(term) * count as u128) >> u64::BITS) as usize;
        let off_by =
            ((i128::from(term) - i128::from(*self.terms.get(guess)?)) * count as i128) >> u64::BITS;
        guess = guess.saturating_add_signed(off_by as isize).min(count - 1);
        let mut reach = 8;
        loop {
            let (start, end) = (guess.saturating_sub(reach), count.min(guess + reach));
            if (start == 0 || self.terms[start] <= term) && (end == count || term < self.terms[end])
            {
                return Some(start + self.terms[start..end].binary_search(&term).ok()?);
            }
            reach *= 4;
        }
    }

    /// Each input has a new number for every chunk that is kept. They ascend through all inputs.
    pub fn merge(inputs: &[(Arc<Self>, Vec<Option<u64>>)]) -> Self {
        let mut places = Vec::new();
        for (input, (postings, _)) in inputs.iter().enumerate() {
            places
                .extend(postings.terms.iter().zip(0..).map(|(&term, place)| (term, input, place)));
        }
        places.sort_unstable();
        let lists = places.chunk_by(|left, right| left.0 == right.0).map(|same| {
            ibeam_host::priority::give_way();
            let mut list = List::default();
            for &(_, input, place) in same {
                let (postings, numbers) = &inputs[input];
                for posting in (Reader { list: postings.list(place), chunk: 0, end: numbers.len() })
                {
                    if let Some(chunk) = numbers[posting.chunk] {
                        list.push(chunk, posting.count.into());
                    }
                }
            }
            (same[0].0, list)
        });
        Self::of_lists(lists.filter(|(_, list)| !list.bytes.is_empty()).collect())
    }

    /// These are most of a catalog's memory, so they get no room to spare.
    fn of_lists(lists: Vec<(u64, List)>) -> Self {
        let mut postings = Self {
            terms: Vec::with_capacity(lists.len()),
            ends: Vec::with_capacity(lists.len()),
            lists: Vec::with_capacity(lists.iter().map(|(_, list)| list.bytes.len()).sum()),
        };
        for (term, list) in lists {
            postings.terms.push(term);
            postings.lists.extend(list.bytes);
            postings.ends.push(postings.lists.len() as u32);
        }
        postings
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.terms) + size_of_val(&*self.ends) + self.lists.len()
    }

    fn list(&self, place: usize) -> &[u8] {
        let start = place.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.lists[start as usize..self.ends[place] as usize]
    }

    /// Checks what was decoded, and gives back the room that decoding left over.
    pub fn checked(mut self) -> Option<Self> {
        self.terms.shrink_to_fit();
        self.ends.shrink_to_fit();
        let is_well_formed = self.terms.len() == self.ends.len()
            && self.terms.is_sorted()
            && self.ends.is_sorted()
            && self.ends.last().map_or(0, |&end| end as usize) == self.lists.len();
        is_well_formed.then_some(self)
    }
}

struct Reader<'a> {
    list: &'a [u8],
    chunk: usize,
    end: usize,
}

impl Reader<'_> {
    #[inline]
    fn varint(&mut self) -> Option<u64> {
        match self.list {
            [] => None,
            [byte @ ..0x80, rest @ ..] => {
                self.list = rest;
                Some(u64::from(*byte))
            }
            _ => decode_varint(&mut self.list).ok(),
        }
    }
}

impl Iterator for Reader<'_> {
    type Item = Posting;

    #[inline]
    fn next(&mut self) -> Option<Posting> {
        let step = self.varint()?;
        self.chunk = self.chunk.saturating_add((step >> 1) as usize);
        let count = if step & 1 == 1 { self.varint()? as u32 } else { 1 };
        (self.chunk < self.end).then_some(Posting { chunk: self.chunk, count })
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

impl List {
    fn push(&mut self, chunk: u64, count: u64) {
        encode_varint((chunk - self.last_chunk) << 1 | u64::from(count > 1), &mut self.bytes);
        if count > 1 {
            encode_varint(count, &mut self.bytes);
        }
        self.last_chunk = chunk;
    }
}

impl PostingsBuilder {
    pub fn add_chunk(&mut self, mut occurrences: Vec<u32>) {
        occurrences.sort_unstable();
        let terms = occurrences.last().map_or(0, |&highest| highest as usize + 1);
        self.lists.resize_with(terms.max(self.lists.len()), List::default);
        for run in occurrences.chunk_by(PartialEq::eq) {
            self.lists[run[0] as usize].push(self.chunks, run.len() as u64);
        }
        self.chunks += 1;
    }

    /// `hashes` has each term's hash at its number.
    pub fn finish(self, hashes: Vec<u64>) -> Postings {
        let mut lists: Vec<_> = hashes.into_iter().zip(self.lists).collect();
        lists.sort_unstable_by_key(|(hash, _)| *hash);
        Postings::of_lists(lists)
    }
}
