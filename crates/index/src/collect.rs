//! Deletes the objects and manifests that have not been needed for a day. It needs no key.
//!
//! The day covers writers whose objects no manifest names yet, and readers of a manifest that has
//! just been succeeded. The newest manifest is never deleted, so its number is never used again.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::IndexError;
use crate::clock::DAY;
use crate::format::manifest::Manifest;
use crate::format::pack::Pack;
use crate::format::segment::Segment;
use crate::format::{Format, inventory};

const GRACE: u64 = DAY;
/// Team, key and repository.
const DEPTH: usize = 3;

/// One repository's failure does not stop the others' collection.
pub async fn everywhere(store: &dyn ObjectStore, now: u64) -> Result<(), IndexError> {
    let (mut pending, mut result) = (vec![Path::default()], Ok(()));
    while let Some(folder) = pending.pop() {
        let step = match folder.parts().count() {
            DEPTH => collect(store, &folder, now).await,
            _ => (store.list_with_delimiter(Some(&folder)).await)
                .map(|listing| pending.extend(listing.common_prefixes.into_iter().filter(is_ours))),
        };
        result = result.and(step);
    }
    result.map_err(IndexError::storage)
}

/// Whether it has only ids below its team, in case the bucket holds anything else.
fn is_ours(folder: &Path) -> bool {
    folder.parts().skip(1).all(|id| is_hex(id.as_ref(), 32))
}

fn is_hex(name: &str, digits: usize) -> bool {
    name.len() == digits && name.bytes().all(|it| it.is_ascii_hexdigit())
}

async fn collect(store: &dyn ObjectStore, root: &Path, now: u64) -> object_store::Result<()> {
    let is_old = |it: &ObjectMeta| it.last_modified.timestamp() + GRACE as i64 <= now as i64;
    let mut manifests = list(store, root, Manifest::FOLDER, 20).await?;
    manifests.sort_by(|left, right| left.location.cmp(&right.location));
    // The manifest that was the newest a day ago.
    let base = manifests.iter().take_while(|it| is_old(it)).count().saturating_sub(1);

    let mut named = HashSet::new();
    for (manifest, is_newest) in [(manifests.get(base), false), (manifests.last(), true)] {
        let Some(ObjectMeta { location, .. }) = manifest else { continue };
        let object = store.get(location).await?.bytes().await?;
        match inventory::names(&object, location.as_ref()) {
            Some(names) => named.extend(names.iter().map(ToString::to_string)),
            None if is_newest => {
                tracing::warn!(object = %location, "nothing is collected until this manifest is succeeded");
                return Ok(());
            }
            None => {}
        }
    }
    let mut garbage = contents(store, root).await?;
    garbage.retain(|it| is_old(it) && it.location.filename().is_some_and(|it| !named.contains(it)));
    garbage.extend(manifests.drain(..base));
    delete(store, garbage).await
}

/// A repository's segments and packs.
pub async fn contents(
    store: &dyn ObjectStore,
    root: &Path,
) -> object_store::Result<Vec<ObjectMeta>> {
    let mut objects = list(store, root, Segment::FOLDER, 32).await?;
    objects.extend(list(store, root, Pack::FOLDER, 32).await?);
    Ok(objects)
}

/// Only objects with names of ibeam's own making.
async fn list(
    store: &dyn ObjectStore,
    root: &Path,
    folder: &str,
    digits: usize,
) -> object_store::Result<Vec<ObjectMeta>> {
    let mut objects: Vec<_> = store.list(Some(&root.clone().join(folder))).try_collect().await?;
    objects.retain(|it| it.location.filename().is_some_and(|name| is_hex(name, digits)));
    Ok(objects)
}

/// Another replica may be deleting the same ones.
pub async fn delete(store: &dyn ObjectStore, objects: Vec<ObjectMeta>) -> object_store::Result<()> {
    let paths: Vec<_> = objects.into_iter().map(|object| Ok(object.location)).collect();
    let mut results = store.delete_stream(stream::iter(paths).boxed());
    while let Some(result) = results.next().await {
        match result {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
