//! The calls that put snapshots into an index, keep them there and delete them.

use std::collections::HashSet;
use std::sync::Arc;

use ibeam_protocol::Id;
use ibeam_protocol::index::{
    ForgetRequest, ForgetResponse, Ids, LackingRequest, LeaseRequest, LeaseResponse, UploadRequest,
    UploadResponse,
};

use super::Indexes;
use crate::catalog::{Batch, Catalog};
use crate::format::manifest::{Entry, Manifest};
use crate::format::segment::{self, Segment};
use crate::repository::Repository;
use crate::{IndexError, collect, cpu, request};

impl Indexes {
    /// Those of the ids that the index lacks, in the order asked.
    pub async fn lacking(&self, team: &str, request: LackingRequest) -> Result<Ids, IndexError> {
        let ids = request.ids.unwrap_or_default();
        self.call(team, &request.key, |repository| lacking(repository, ids)).await
    }

    /// Commits the files and nodes that are new, all or none. Past a few at once, uploads wait.
    pub async fn upload(
        &self,
        team: &str,
        mut request: UploadRequest,
    ) -> Result<UploadResponse, IndexError> {
        let _place = self.uploads.acquire().await;
        let key = std::mem::take(&mut request.key);
        self.call(team, &key, |repository| upload(repository, request)).await
    }

    /// Keeps a snapshot for 30 days, in place of the holder's last one.
    pub async fn lease(
        &self,
        team: &str,
        request: LeaseRequest,
    ) -> Result<LeaseResponse, IndexError> {
        let (holder, snapshot) = (request::id(&request.holder)?, request::id(&request.snapshot)?);
        let now = self.clock.now();
        let renew = move |catalog: &Catalog, _: &Batch, manifest: &mut Manifest| {
            let is_there = catalog.has_node(snapshot);
            is_there.then(|| manifest.lease(holder, snapshot, now)).ok_or(IndexError::SnapshotGone)
        };
        let lease = |repository: Arc<Repository>| async move {
            repository.refresh().await?;
            repository.commit(Batch::default(), renew).await.map(|_| LeaseResponse {})
        };
        self.call(team, &request.key, lease).await
    }

    /// Commits an empty manifest, and deletes the segments and packs. Earlier manifests wait for
    /// collection, so that no writer can take one of their numbers.
    pub async fn forget(
        &self,
        team: &str,
        request: ForgetRequest,
    ) -> Result<ForgetResponse, IndexError> {
        let forget = |repository: Arc<Repository>| async move {
            // Listed first: whoever wrote one of these began before the new epoch, and cannot commit.
            let objects = collect::contents(&*self.store, repository.vault.path_of_root()).await;
            let objects = objects.map_err(IndexError::storage)?;
            repository.refresh().await?;
            let has_objects = !objects.is_empty();
            let clear = move |_: &Catalog, _: &Batch, manifest: &mut Manifest| {
                let is_due = has_objects || !manifest.is_empty();
                manifest.forget();
                Ok(is_due)
            };
            repository.commit(Batch::default(), clear).await?;
            collect::delete(&*self.store, objects).await.map_err(IndexError::storage)?;
            Ok(ForgetResponse {})
        };
        self.call(team, &request.key, forget).await
    }
}

async fn lacking(repository: Arc<Repository>, ids: Ids) -> Result<Ids, IndexError> {
    let (nodes, files) = (request::ids(&ids.nodes)?, request::ids(&ids.files)?);
    repository.refresh().await?;
    let noter = repository.clone();
    let answer = move |catalog: &Catalog| {
        let lacked = |ids: Vec<Id>, has: fn(&Catalog, Id) -> bool| {
            let (held, lacked): (Vec<_>, Vec<_>) =
                ids.into_iter().partition(|&id| has(catalog, id));
            noter.note_in_use(held);
            lacked.into_iter().map(Id::to_vec).collect()
        };
        Ids { nodes: lacked(nodes, Catalog::has_node), files: lacked(files, Catalog::has_file) }
    };
    Ok(repository.read(answer).await)
}

async fn upload(
    repository: Arc<Repository>,
    request: UploadRequest,
) -> Result<UploadResponse, IndexError> {
    repository.refresh().await?;
    let noter = repository.clone();
    let keep_new = move |catalog: &Catalog| {
        let mut files = request::each(request.files, request::file)?;
        let mut nodes = request::each(request.nodes, request::node)?;
        noter.note_in_use(files.iter().map(|file| file.id).filter(|&id| catalog.has_file(id)));
        noter.note_in_use(nodes.iter().map(|node| node.id).filter(|&id| catalog.has_node(id)));
        let (mut seen_files, mut seen_nodes) = (HashSet::new(), HashSet::new());
        files.retain(|file| !catalog.has_file(file.id) && seen_files.insert(file.id));
        nodes.retain(|node| !catalog.has_node(node.id) && seen_nodes.insert(node.id));
        // The commit checks again. Refusing here leaves no useless segment behind.
        catalog.check_references(seen_files, &nodes)?;
        Ok::<_, IndexError>((catalog.manifest().epoch, segment::divide(files, nodes)))
    };
    let (epoch, parts) = repository.read(keep_new).await?;

    let mut batch = Batch::default();
    for (files, nodes) in parts {
        let builder = repository.clone();
        let is_bulk = segment::is_bulk(&files);
        let build = move || Segment::build(&files, nodes, &builder.hasher);
        let segment = if is_bulk { cpu::run_aside(build).await } else { cpu::run(build).await };
        batch.segments.push(repository.vault.put(segment).await?);
    }
    let arrived = repository.clock.now();
    let add = move |catalog: &Catalog, batch: &Batch, manifest: &mut Manifest| {
        manifest.check_epoch(epoch)?;
        let segments = || batch.segments.iter().map(|segment| &segment.object);
        let files = segments().flat_map(|segment| &segment.files).map(|file| file.id);
        catalog.check_references(files, segments().flat_map(|segment| &segment.nodes))?;
        manifest.segments.extend(batch.names().map(|name| Entry { name, arrived }));
        Ok(!batch.segments.is_empty())
    };
    repository.commit(batch, add).await.map(|_| UploadResponse {})
}
