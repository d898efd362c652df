//! Turns a prompt's blocks into an instruction. Nothing is read here: the policy comes later.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use anyhow::{bail, ensure};
use ibeam_client::conversation::{Attachment, Instruction};
use ibeam_protocol::agent::Mode;
use percent_encoding::percent_decode_str;
use url::Url;

use super::peer::Names;

pub(super) fn instruction(
    blocks: Vec<ContentBlock>,
    mode: Mode,
    names: &Names,
) -> anyhow::Result<Instruction> {
    let mut instruction = Instruction { mode, ..Instruction::default() };
    for block in blocks {
        let (uri, text) = match block {
            ContentBlock::Text(block) => {
                instruction.text.push_str(&block.text);
                continue;
            }
            ContentBlock::Image(image) => {
                let path = image.uri.and_then(|uri| Source::of(&uri, names).path);
                instruction.attachments.push(Attachment::Image { path, base64: image.data });
                continue;
            }
            ContentBlock::ResourceLink(link) => (link.uri, None),
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(it) => (it.uri, Some(it.text)),
                EmbeddedResourceResource::BlobResourceContents(it)
                    if it.mime_type.as_ref().is_some_and(|it| it.starts_with("image/")) =>
                {
                    let path = Source::of(&it.uri, names).path;
                    instruction.attachments.push(Attachment::Image { path, base64: it.blob });
                    continue;
                }
                _ => bail!("only text and images can be attached; take the other file out"),
            },
            _ => bail!("a prompt may have only text, images and files; take the rest out"),
        };
        let Source { path, is_file, lines } = Source::of(&uri, names);
        match (path, text) {
            (Some(path), text) if is_file => {
                let range = lines.as_ref().map(|it| format!(":{}-{}", it.start(), it.end()));
                mention(&mut instruction.text, &format!("@{path}{}", range.unwrap_or_default()));
                instruction.attachments.push(Attachment::File { path, lines, text });
            }
            (path, text) => {
                mention(&mut instruction.text, &uri);
                let attachment = text.map(|text| Attachment::Text { name: uri, path, text });
                instruction.attachments.extend(attachment);
            }
        }
    }
    let is_empty = instruction.text.trim().is_empty() && instruction.attachments.is_empty();
    ensure!(!is_empty, "the prompt is empty; say what you would like done");
    Ok(instruction)
}

/// Some editors put a link where the user typed it, and others add it after text that names it.
fn mention(text: &mut String, name: &str) {
    if !text.contains(name) {
        let is_set_off =
            text.is_empty() || text.ends_with(|it: char| it.is_whitespace() || it == '(');
        text.extend([if is_set_off { "" } else { " " }, name]);
    }
}

/// What a URI stands for.
#[derive(Default)]
struct Source {
    /// Other schemes, such as `git:`, may name a file too.
    path: Option<String>,
    is_file: bool,
    lines: Option<RangeInclusive<u32>>,
}

impl Source {
    fn of(uri: &str, names: &Names) -> Self {
        let Ok(url) = Url::parse(uri) else {
            return Self {
                path: Some(names.for_model(Path::new(uri))),
                is_file: true,
                lines: None,
            };
        };
        let path = PathBuf::from(&*percent_decode_str(url.path()).decode_utf8_lossy());
        Self {
            path: Some(names.for_model(&path)),
            is_file: url.scheme() == "file",
            lines: url.fragment().and_then(lines_of),
        }
    }
}

/// `L10`, `L10-20`, `L10-L20` or `L10:20`.
fn lines_of(fragment: &str) -> Option<RangeInclusive<u32>> {
    let numbers = fragment.strip_prefix('L')?;
    let (start, end) = numbers.split_once([':', '-']).unwrap_or((numbers, numbers));
    let lines = start.parse().ok()?..=end.trim_start_matches('L').parse().ok()?;
    (!lines.is_empty()).then_some(lines)
}
