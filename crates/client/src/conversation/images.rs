//! Images that the user sends with a task.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ibeam_protocol::chat::Image;

use super::Session;

/// Just under 5 MiB once encoded, which is the strictest vendor's limit.
const MAX_BYTES: u64 = 3_900_000;
const MAX_IMAGES: usize = 8;

impl Session {
    /// A relative path starts at the workspace's root. Screenshots are usually outside it.
    pub(super) fn images(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Image>> {
        ensure_few(paths.len())?;
        let load = |path: &PathBuf| {
            self.image(path).with_context(|| format!("cannot send the image {}", path.display()))
        };
        paths.iter().map(load).collect()
    }

    fn image(&self, path: &Path) -> anyhow::Result<Image> {
        let path = self.project.root().join(path).canonicalize()?;
        if let Ok(inside) = path.strip_prefix(self.project.root()) {
            self.project.workspace.policy().locate(&inside.to_string_lossy())?;
        }
        ensure!(path.is_file(), "it is not a file");
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        image_of(&bytes)
    }
}

pub(super) fn ensure_few(count: usize) -> anyhow::Result<()> {
    ensure!(count <= MAX_IMAGES, "a task takes {MAX_IMAGES} images at most; send fewer");
    Ok(())
}

pub(super) fn decode(base64: &str) -> anyhow::Result<Image> {
    let bytes = BASE64_STANDARD.decode(base64).context("it is not in base64");
    bytes.and_then(|bytes| image_of(&bytes)).context("cannot send the image")
}

fn image_of(bytes: &[u8]) -> anyhow::Result<Image> {
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over 3.9 MB; crop it or scale it down");
    let media_type = match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => bail!("models take only PNG, JPEG, GIF and WebP; convert it"),
    };
    Ok(Image { media_type: media_type.to_owned(), base64: BASE64_STANDARD.encode(bytes) })
}
