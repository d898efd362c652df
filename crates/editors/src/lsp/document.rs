//! An open document, and the one place where the editor's positions become bytes, and back.

use std::ops::Range;
use std::path::PathBuf;

use tower_lsp_server::ls_types::{self as lsp, Position, PositionEncodingKind, Uri};

/// What a position's `character` counts.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Utf8,
    Utf16,
    Utf32,
}

impl Encoding {
    /// The first that the editor offers, which is the one that it prefers.
    pub fn choose(offered: &[PositionEncodingKind]) -> Self {
        let known =
            |kind| [Self::Utf8, Self::Utf16, Self::Utf32].into_iter().find(|it| it.is(kind));
        offered.iter().find_map(known).unwrap_or(Self::Utf16)
    }

    fn is(self, kind: &PositionEncodingKind) -> bool {
        self.kind() == *kind
    }

    pub fn kind(self) -> PositionEncodingKind {
        match self {
            Self::Utf8 => PositionEncodingKind::UTF8,
            Self::Utf16 => PositionEncodingKind::UTF16,
            Self::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    fn units(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }
}

/// `None` for what is not a file on this machine, such as `git:`.
pub(super) fn file_of(uri: &Uri) -> Option<PathBuf> {
    url::Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

pub(super) struct Document {
    pub uri: Uri,
    pub language: String,
    pub version: i32,
    /// Differs after every change, whatever the editor says of versions.
    pub revision: u64,
    /// Whether Tab has been given it.
    pub is_shared: bool,
    encoding: Encoding,
    text: String,
    /// Where each line after the first starts.
    line_starts: Vec<usize>,
}

impl Document {
    pub fn new(item: lsp::TextDocumentItem, encoding: Encoding, revision: u64) -> Self {
        let lsp::TextDocumentItem { uri, language_id: language, version, text } = item;
        let line_starts = line_starts(&text, 0..text.len()).collect();
        Self { uri, language, version, revision, is_shared: false, encoding, text, line_starts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.text.replace_range(range.clone(), text);
        // From one byte earlier, since a change may join or part a CR and an LF.
        let from = range.start.saturating_sub(1);
        let first = self.line_starts.partition_point(|&start| start <= from);
        let last = self.line_starts.partition_point(|&start| start <= range.end);
        for start in &mut self.line_starts[last..] {
            *start = *start - range.len() + text.len();
        }
        let found = line_starts(&self.text, from..range.start + text.len());
        self.line_starts.splice(first..last, found);
    }

    /// A position past the end of its line or of the text, or inside a character, moves back.
    pub fn offset(&self, position: Position) -> usize {
        let Some(start) = self.line_start(position.line as usize) else { return self.text.len() };
        let (mut offset, mut left) = (start, position.character as usize);
        for character in self.text[start..].chars().take_while(|it| !matches!(it, '\r' | '\n')) {
            let Some(fewer) = left.checked_sub(self.encoding.units(character)) else { break };
            (offset, left) = (offset + character.len_utf8(), fewer);
        }
        offset
    }

    /// A range that runs backwards is read forwards.
    pub fn offsets(&self, range: lsp::Range) -> Range<usize> {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..start.max(end)
    }

    pub fn range(&self, offsets: &Range<usize>) -> Option<lsp::Range> {
        Some(lsp::Range::new(self.position(offsets.start)?, self.position(offsets.end)?))
    }

    fn position(&self, offset: usize) -> Option<Position> {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let before = self.text.get(self.line_start(line)?..offset)?;
        let units: usize = before.chars().map(|it| self.encoding.units(it)).sum();
        Some(Position::new(line.try_into().ok()?, units.try_into().ok()?))
    }

    fn line_start(&self, line: usize) -> Option<usize> {
        line.checked_sub(1).map_or(Some(0), |index| self.line_starts.get(index).copied())
    }
}

/// The starts of the lines that follow the line ends in `range`: LF, CRLF, or CR alone.
fn line_starts(text: &str, range: Range<usize>) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends_line = move |&at: &usize| match bytes[at] {
        b'\r' => bytes.get(at + 1) != Some(&b'\n'),
        byte => byte == b'\n',
    };
    range.filter(ends_line).map(|at| at + 1)
}
