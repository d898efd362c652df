//! Files of any length, as objects of bounded size.

use std::fs::File;
use std::io::{Seek, SeekFrom};

use anyhow::Context;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Run;
use crate::records::Blob;
use crate::store::random_name;

const PART_BYTES: u64 = 4 << 20;

impl Run {
    /// Stores all of `file`, somewhere below `folder`.
    pub async fn upload(&self, folder: &str, mut file: File) -> anyhow::Result<Blob> {
        file.seek(SeekFrom::Start(0))?;
        let mut file = tokio::fs::File::from_std(file);
        let mut blob = Blob { folder: format!("{folder}/blobs/{}", random_name()?), parts: 0 };
        loop {
            let mut part = Vec::new();
            if (&mut file).take(PART_BYTES).read_to_end(&mut part).await? == 0 {
                return Ok(blob);
            }
            self.create_bytes(&format!("{}/{}", blob.folder, blob.parts), &part).await?;
            blob.parts += 1;
        }
    }

    /// Into a file with no name, ready to be read.
    pub async fn download(&self, blob: &Blob) -> anyhow::Result<File> {
        let mut file = tokio::fs::File::from_std(tempfile::tempfile()?);
        for part in 0..blob.parts {
            let name = format!("{}/{part}", blob.folder);
            file.write_all(&self.read_bytes(&name).await?.with_context(|| self.lacks(&name))?)
                .await?;
        }
        file.flush().await?;
        let mut file = file.into_std().await;
        file.seek(SeekFrom::Start(0))?;
        Ok(file)
    }
}
