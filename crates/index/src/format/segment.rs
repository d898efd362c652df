//! A segment holds some files' chunks and hashed terms, and some nodes of the Merkle tree.
//!
//! [`Segment::build`] is where text ends: nothing that it returns holds any.

use ibeam_protocol::Id;
use ibeam_protocol::keys::TermHasher;
use prost::Message;

use super::postings::{Postings, PostingsBuilder};
use super::{Format, join_ids, split_ids};
use crate::terms::Vocabulary;

/// A segment is closed once it has this much text. One file is never split.
const TEXT_BYTES: usize = 4 << 20;

pub struct SourceFile {
    pub id: Id,
    pub chunks: Vec<SourceChunk>,
}

pub struct SourceChunk {
    pub start_line: u32,
    pub end_line: u32,
    pub digest: Id,
    pub text: String,
    pub names: Vec<String>,
}

pub struct Segment {
    pub files: Vec<File>,
    /// Numbers chunks from 0, through all of `files`.
    pub postings: Postings,
    /// Children before their parents.
    pub nodes: Vec<Node>,
}

pub struct File {
    pub id: Id,
    pub chunks: Vec<Chunk>,
}

pub struct Chunk {
    pub start_line: u32,
    pub end_line: u32,
    /// In occurrences of terms.
    pub length: u32,
    pub digest: Id,
}

/// A folder.
pub struct Node {
    pub id: Id,
    pub nodes: Vec<Id>,
    pub files: Vec<Id>,
}

impl SourceFile {
    fn text_bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.text.len()).sum()
    }
}

/// Whether these are more than an edit that a search may be waiting for, in number or in size.
pub fn is_bulk(files: &[SourceFile]) -> bool {
    const FEW_FILES: usize = 32;
    const FEW_BYTES: usize = 2 << 20;
    files.len() > FEW_FILES || files.iter().map(SourceFile::text_bytes).sum::<usize>() > FEW_BYTES
}

/// Divides an upload into the contents of segments, with its nodes in the last.
pub fn divide(files: Vec<SourceFile>, nodes: Vec<Node>) -> Vec<(Vec<SourceFile>, Vec<Node>)> {
    let (mut parts, mut part, mut bytes) = (Vec::new(), Vec::new(), 0);
    for file in files {
        if bytes >= TEXT_BYTES {
            parts.push((std::mem::take(&mut part), Vec::new()));
            bytes = 0;
        }
        bytes += file.text_bytes();
        part.push(file);
    }
    if !part.is_empty() || !nodes.is_empty() {
        parts.push((part, nodes));
    }
    parts
}

impl Segment {
    pub fn build(sources: &[SourceFile], nodes: Vec<Node>, hasher: &TermHasher) -> Self {
        let mut vocabulary = Vocabulary::default();
        let mut postings = PostingsBuilder::default();
        let mut files = Vec::with_capacity(sources.len());
        for source in sources {
            let mut chunks = Vec::with_capacity(source.chunks.len());
            for &SourceChunk { start_line, end_line, digest, ref text, ref names } in &source.chunks
            {
                ibeam_host::priority::give_way();
                let mut occurrences = vocabulary.number(text);
                chunks.push(Chunk {
                    start_line,
                    end_line,
                    length: occurrences.len() as u32,
                    digest,
                });
                occurrences.extend(names.iter().flat_map(|name| vocabulary.number_name(name)));
                postings.add_chunk(occurrences);
            }
            files.push(File { id: source.id, chunks });
        }
        Self { files, postings: postings.finish(vocabulary.hashes(hasher)), nodes }
    }
}

#[derive(Message)]
struct Stored {
    #[prost(message, repeated, tag = "1")]
    files: Vec<StoredFile>,
    #[prost(message, required, tag = "2")]
    postings: Postings,
    #[prost(message, repeated, tag = "3")]
    nodes: Vec<StoredNode>,
}

/// Every field but `id` has one entry for each chunk.
#[derive(Message)]
struct StoredFile {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    #[prost(uint32, repeated, tag = "2")]
    start_lines: Vec<u32>,
    #[prost(uint32, repeated, tag = "3")]
    end_lines: Vec<u32>,
    #[prost(uint32, repeated, tag = "4")]
    lengths: Vec<u32>,
    #[prost(bytes = "vec", tag = "5")]
    digests: Vec<u8>,
}

#[derive(Message)]
struct StoredNode {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    nodes: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    files: Vec<u8>,
}

impl StoredFile {
    fn new(file: &File) -> Self {
        let column = |field: fn(&Chunk) -> u32| file.chunks.iter().map(field).collect();
        Self {
            id: file.id.to_vec(),
            start_lines: column(|chunk| chunk.start_line),
            end_lines: column(|chunk| chunk.end_line),
            lengths: column(|chunk| chunk.length),
            digests: join_ids(file.chunks.iter().map(|chunk| &chunk.digest)),
        }
    }

    fn read(&self) -> Option<File> {
        let chunks = split_ids(&self.digests)?.into_iter().enumerate().map(|(place, digest)| {
            Some(Chunk {
                start_line: *self.start_lines.get(place)?,
                end_line: *self.end_lines.get(place)?,
                length: *self.lengths.get(place)?,
                digest,
            })
        });
        Some(File {
            id: self.id.as_slice().try_into().ok()?,
            chunks: chunks.collect::<Option<_>>()?,
        })
    }
}

impl StoredNode {
    fn new(node: &Node) -> Self {
        Self { id: node.id.to_vec(), nodes: join_ids(&node.nodes), files: join_ids(&node.files) }
    }

    fn read(&self) -> Option<Node> {
        let id = self.id.as_slice().try_into().ok()?;
        Some(Node { id, nodes: split_ids(&self.nodes)?, files: split_ids(&self.files)? })
    }
}

impl Format for Segment {
    const FOLDER: &str = "segments";
    const VERSION: u16 = 1;

    fn encode(&self) -> Vec<u8> {
        let stored = Stored {
            files: self.files.iter().map(StoredFile::new).collect(),
            postings: self.postings.clone(),
            nodes: self.nodes.iter().map(StoredNode::new).collect(),
        };
        stored.encode_to_vec()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let stored = Stored::decode(bytes).ok()?;
        Some(Self {
            files: stored.files.iter().map(StoredFile::read).collect::<Option<_>>()?,
            postings: stored.postings.checked()?,
            nodes: stored.nodes.iter().map(StoredNode::read).collect::<Option<_>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_large_files_are_bulk_as_many_small_ones_are() {
        let files = |count: usize, bytes: usize| {
            let id = Id([0; _]);
            let chunk = |text| SourceChunk {
                start_line: 1,
                end_line: 1,
                digest: id,
                text,
                names: Vec::new(),
            };
            Vec::from_iter(
                (0..count).map(|_| SourceFile { id, chunks: vec![chunk("x".repeat(bytes))] }),
            )
        };
        assert!(!is_bulk(&files(1, 1 << 20)) && !is_bulk(&files(32, 10_000)));
        assert!(is_bulk(&files(4, 1 << 20)) && is_bulk(&files(33, 10)));
    }
}
