//! Background runs' objects, which the server keeps but can't open.
//!
//! They are under `TEAM/KEY-ID/runs/RUN/`, beside that key's indexes. No repository's id is `runs`,
//! so the index's collection passes them by.

mod address;
mod retention;

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use tonic::Status;

pub(crate) use self::address::{Key, Run};

/// The two objects whose names the server knows. A run is there from one, and over from the other.
pub(crate) const BRIEF: &str = "brief";
pub(crate) const OUTCOME: &str = "outcome";

const MAX_OBJECT_BYTES: usize = 32 << 20;

pub(crate) struct Runs {
    store: Arc<dyn ObjectStore>,
    /// Where the store is, unless it is a bucket.
    folder: Option<PathBuf>,
}

impl Runs {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, folder: Option<PathBuf>) -> Self {
        Self { store, folder }
    }

    /// Returns whether these bytes now have that name.
    pub(crate) async fn create(
        &self,
        run: &Run,
        name: &str,
        sealed: Vec<u8>,
    ) -> Result<bool, Status> {
        let path = run.object(name)?;
        if sealed.len() > MAX_OBJECT_BYTES {
            return Err(Status::invalid_argument(format!(
                "{name} has {} bytes, and an object may have {MAX_OBJECT_BYTES}; nothing was \
                 stored, so send it in parts",
                sealed.len()
            )));
        }
        let payload = PutPayload::from(sealed);
        match self.store.put_opts(&path, payload.clone(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(error @ object_store::Error::AlreadyExists { .. }) => {
                match self.get(&path).await? {
                    Some(stored) => Ok(stored.iter().eq(payload.iter().flatten())),
                    None if self.on_disk(&path).is_some_and(|it| it.is_dir()) => Err(clash()),
                    // A bucket says the same while a rival's write is under way, and that may yet fail.
                    None => Err(failure(error)),
                }
            }
            Err(error) => Err(failure(error)),
        }
    }

    pub(crate) async fn read(&self, run: &Run, name: &str) -> Result<Option<Vec<u8>>, Status> {
        self.get(&run.object(name)?).await
    }

    pub(crate) async fn list(
        &self,
        run: &Run,
        folder: &str,
        after: &str,
    ) -> Result<Vec<String>, Status> {
        let folder = run.folder(folder)?;
        let objects = if after.is_empty() {
            self.level(&folder).await?.objects
        } else {
            let offset = folder.clone().join(address::part(after)?);
            let later = self.store.list_with_offset(Some(&folder), &offset);
            later.try_collect().await.map_err(failure)?
        };
        let depth = folder.parts().count() + 1;
        let paths = objects.iter().map(|it| &it.location).filter(|it| it.parts().count() == depth);
        Ok(sorted_names(paths))
    }

    /// Those that are being stored or removed are among them, and have no brief.
    pub(crate) async fn ids(&self, key: &Key) -> Result<Vec<String>, Status> {
        let mut ids = sorted_names(&self.level(&key.runs()).await?.common_prefixes);
        ids.retain(|id| address::is_run_id(id));
        Ok(ids)
    }

    pub(crate) async fn remove(&self, run: &Run, folder: &str) -> Result<(), Status> {
        let path = run.folder(folder)?;
        // First, so that a removal that is cut short leaves no run, only what `expire` sweeps up.
        if folder.is_empty() {
            ignore_absence(self.store.delete(&run.object(BRIEF)?).await)?;
        }
        if let (Some(folder), Some(runs)) = (self.on_disk(&path), self.on_disk(&run.key.runs())) {
            let removal = tokio::task::spawn_blocking(move || remove_folder(&folder, &runs));
            return removal.await.map_err(failure)?.map_err(failure);
        }
        let paths = self.everything_in(&path).await?.into_iter().map(|it| Ok(it.location));
        let mut deletions = self.store.delete_stream(futures::stream::iter(paths).boxed());
        while let Some(deletion) = deletions.next().await {
            ignore_absence(deletion.map(drop))?;
        }
        Ok(())
    }

    async fn get(&self, path: &Path) -> Result<Option<Vec<u8>>, Status> {
        let bytes = async { self.store.get(path).await?.bytes().await };
        Ok(ignore_absence(bytes.await)?.map(Vec::from))
    }

    async fn level(&self, folder: &Path) -> Result<ListResult, Status> {
        self.store.list_with_delimiter(Some(folder)).await.map_err(failure)
    }

    async fn everything_in(&self, folder: &Path) -> Result<Vec<ObjectMeta>, Status> {
        self.store.list(Some(folder)).try_collect().await.map_err(failure)
    }

    fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(path.as_ref()))
    }
}

/// The store itself would leave empty folders, and the half-written files of a crash.
fn remove_folder(folder: &std::path::Path, runs: &std::path::Path) -> io::Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    for parent in folder.ancestors().skip(1).take_while(|it| it.starts_with(runs)) {
        // This fails unless it is empty.
        let _ = std::fs::remove_dir(parent);
    }
    Ok(())
}

fn sorted_names<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<String> {
    let mut names: Vec<_> =
        paths.into_iter().filter_map(Path::filename).map(String::from).collect();
    names.sort_unstable();
    names
}

fn ignore_absence<T>(result: object_store::Result<T>) -> Result<Option<T>, Status> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(failure(error)),
    }
}

fn clash() -> Status {
    address::malformed("one name is used for both an object and a folder")
}

fn failure(error: impl Error + 'static) -> Status {
    let mut causes =
        std::iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
    let is_clash = |error: &io::Error| error.kind() == ErrorKind::NotADirectory;
    if causes.any(|cause| cause.downcast_ref().is_some_and(is_clash)) {
        return clash();
    }
    Status::unavailable(format!(
        "the server's storage failed: {error}; runs go on once it works, so check that the \
         server's disk is not full and that its storage can be reached"
    ))
}
