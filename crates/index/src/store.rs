//! Opens the object store that the settings name.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use url::Url;

/// A folder (`default_folder`, or a `file://` URL), or `s3://bucket/prefix` as configured by the
/// `AWS_*` variables. A bucket is not contacted until it is used.
pub fn open_store(
    url: Option<&Url>,
    default_folder: &Path,
) -> anyhow::Result<Arc<dyn ObjectStore>> {
    let Some(url) = url else { return folder(default_folder) };
    match url.scheme() {
        "file" => folder(&url.to_file_path().map_err(|()| {
            anyhow!("the storage URL names no local folder; write it as file:///absolute/path")
        })?),
        "s3" => bucket(url),
        other => bail!(
            "storage URLs that start with `{other}:` are not supported; \
             use s3://bucket/prefix or file:///absolute/path"
        ),
    }
}

/// The folder that [`open_store`] uses, unless the store is a bucket.
pub fn store_folder(url: Option<&Url>, default_folder: &Path) -> Option<PathBuf> {
    match url {
        None => Some(default_folder.to_owned()),
        Some(url) if url.scheme() == "file" => url.to_file_path().ok(),
        Some(_) => None,
    }
}

fn folder(path: &Path) -> anyhow::Result<Arc<dyn ObjectStore>> {
    let advice = || {
        format!(
            "cannot keep the index in {}; make it a writable folder on a disk with free space, \
             or set another `url` under [storage]",
            path.display()
        )
    };
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(advice)?;
    // Without fsync, a power cut could keep a manifest and lose the segments that it names.
    Ok(Arc::new(LocalFileSystem::new_with_prefix(path).with_context(advice)?.with_fsync(true)))
}

fn bucket(url: &Url) -> anyhow::Result<Arc<dyn ObjectStore>> {
    let name = url.host_str().filter(|name| !name.is_empty());
    let name = name.context("the storage URL names no bucket; write it as s3://bucket/prefix")?;
    let prefix = object_store::path::Path::from_url_path(url.path())
        .context("the storage URL's prefix is not valid; write it as s3://bucket/prefix")?;
    let bucket = AmazonS3Builder::from_env()
        .with_bucket_name(name)
        .build()
        .with_context(|| format!("cannot use the bucket `{name}`; check the AWS_* variables"))?;
    Ok(Arc::new(PrefixStore::new(bucket, prefix)))
}
