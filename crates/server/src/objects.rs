use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStore;
use object_store::path::Path;

/// Returns how many objects went. Another replica may be deleting the same ones.
pub(crate) async fn delete_below(
    store: &dyn ObjectStore,
    folder: &Path,
) -> object_store::Result<u64> {
    let paths = store.list(Some(folder)).map_ok(|object| object.location).boxed();
    let (mut results, mut count) = (store.delete_stream(paths), 0);
    while let Some(result) = results.next().await {
        match result {
            Ok(_) => count += 1,
            Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(count)
}
