//! Turns a remote file into a blob, which appears only once it is whole and checked.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::HubError;
use super::cache::{Repository, create_parent};
use super::remote::{Remote, RemoteFile};

const LOCK_POLL: Duration = Duration::from_millis(200);
const WRITE_BUFFER: usize = 1 << 20;
const SHA256_DIGITS: usize = 64;

type Progress<'a> = &'a mut (dyn FnMut(u64, u64) + Send);

pub(super) async fn ensure_blob(
    repository: &Repository,
    remote: &Remote,
    file: &RemoteFile,
    progress: Progress<'_>,
) -> Result<(), HubError> {
    let blob = repository.blob(&file.etag);
    let partial = blob.with_extension("incomplete");
    let lock_file = repository.lock_file(&file.etag);
    let _lock = lock(&lock_file, || progress(length(&partial).min(file.size), file.size))
        .await
        .map_err(HubError::disk(&lock_file))?;
    if blob.is_file() {
        progress(file.size, file.size);
        return Ok(());
    }

    let folder = create_parent(&partial).map_err(HubError::disk(&partial))?;
    if free_bytes(folder).is_some_and(|free| free < file.size.saturating_sub(length(&partial))) {
        return Err(HubError::DiskFull { path: partial });
    }
    // A connection that broke after delivering something is worth another.
    loop {
        let before = length(&partial);
        match append_rest(remote, file, &partial, progress).await {
            Err(HubError::Interrupted { .. }) if length(&partial) > before => {}
            result => break result?,
        }
    }
    if let Some(cause) = find_damage(&partial, file).await.map_err(HubError::disk(&partial))? {
        fs::remove_file(&partial).map_err(HubError::disk(&partial))?;
        return Err(HubError::Damaged { file: remote.name(), cause });
    }
    fs::rename(&partial, &blob).map_err(HubError::disk(&blob))
}

/// Polls rather than blocks, so that the wait can be dropped and can show the holder's progress.
async fn lock(path: &Path, mut waiting: impl FnMut() + Send) -> io::Result<File> {
    create_parent(path)?;
    loop {
        let file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => waiting(),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
}

async fn append_rest(
    remote: &Remote,
    file: &RemoteFile,
    partial: &Path,
    progress: Progress<'_>,
) -> Result<(), HubError> {
    let disk = HubError::disk(partial);
    let output = tokio::fs::File::options().create(true).append(true).open(partial).await;
    let mut output = BufWriter::with_capacity(WRITE_BUFFER, output.map_err(&disk)?);
    let mut done = length(partial);
    if done >= file.size {
        return Ok(());
    }
    let mut response = remote.open(&file.commit, done).await?;
    if done > 0 && response.status() != StatusCode::PARTIAL_CONTENT {
        output.get_ref().set_len(0).await.map_err(&disk)?;
        done = 0;
    }
    progress(done, file.size);
    let mut outcome = Ok(());
    while done < file.size && outcome.is_ok() {
        match remote.read(&mut response).await {
            Ok(Some(chunk)) => {
                output.write_all(chunk.as_ref()).await.map_err(&disk)?;
                done += chunk.as_ref().len() as u64;
                progress(done.min(file.size), file.size);
            }
            Ok(None) => outcome = Err(remote.interrupted("the connection closed early")),
            Err(error) => outcome = Err(error),
        }
    }
    output.flush().await.map_err(&disk)?;
    output.get_ref().sync_all().await.map_err(&disk)?;
    outcome
}

async fn find_damage(partial: &Path, file: &RemoteFile) -> io::Result<Option<&'static str>> {
    if length(partial) != file.size {
        return Ok(Some("its size is wrong"));
    }
    if file.etag.len() != SHA256_DIGITS {
        return Ok(None);
    }
    let path = partial.to_owned();
    let digest = tokio::task::spawn_blocking(|| sha256(path)).await??;
    Ok((!digest.eq_ignore_ascii_case(&file.etag)).then_some("its SHA-256 is wrong"))
}

fn sha256(path: PathBuf) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut io::BufReader::with_capacity(WRITE_BUFFER, File::open(path)?), &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

/// Unknown on file systems that report no size at all.
fn free_bytes(folder: &Path) -> Option<u64> {
    let stats = rustix::fs::statvfs(folder).ok().filter(|stats| stats.f_blocks > 0)?;
    Some(stats.f_bavail.saturating_mul(stats.f_frsize))
}
