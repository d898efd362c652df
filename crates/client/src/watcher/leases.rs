//! Tells the server which snapshot to keep for each branch that this workspace has been on.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use ibeam_host::files::{read_cached, write_cached};
use ibeam_protocol::Id;
use ibeam_protocol::index::LeaseRequest;
use ibeam_protocol::keys::random;
use ibeam_workspace::Workspace;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tonic::{Code, Status};

use super::Watcher;

pub(super) struct Leases {
    workspace: Workspace,
    /// Random, because two machines may have a workspace at the same path.
    workspace_id: Vec<u8>,
    wanted: Mutex<Wanted>,
    more_wanted: Notify,
}

#[derive(Default)]
struct Wanted {
    /// A snapshot for each holder.
    unsent: HashMap<Id, Id>,
    latest: Option<(Id, Id)>,
}

impl Leases {
    pub(super) fn new(workspace: Workspace, id_file: &Path) -> std::io::Result<Self> {
        let workspace_id = match read_cached(id_file) {
            Some(saved) => saved,
            None => {
                let id = random::<16>()?;
                // Without the copy, this watcher's leases just run out instead of being replaced.
                let _ = write_cached(id_file, &id);
                id.into()
            }
        };
        Ok(Self { workspace, workspace_id, wanted: Mutex::default(), more_wanted: Notify::new() })
    }

    /// Has the snapshot leased for the present branch, unless that was the last thing asked for.
    pub(super) fn want(&self, snapshot: Id) {
        let holder = self.holder();
        let mut wanted = self.wanted.lock();
        if wanted.latest.replace((holder, snapshot)) != Some((holder, snapshot)) {
            wanted.unsent.insert(holder, snapshot);
            self.more_wanted.notify_one();
        }
    }

    /// Makes the next [`Self::want`] reach the server.
    pub(super) fn renew(&self) {
        self.wanted.lock().latest = None;
    }

    fn holder(&self) -> Id {
        let parts = [self.workspace_id.as_slice(), &self.workspace.branch()];
        self.workspace.keys().client.hash("lease holder", &parts)
    }
}

impl Watcher {
    /// A lease that fails is asked for again at the next comparison.
    pub(super) async fn keep_leases(self: Arc<Self>) {
        loop {
            self.leases.more_wanted.notified().await;
            let unsent = std::mem::take(&mut self.leases.wanted.lock().unsent);
            for (holder, snapshot) in unsent {
                self.note("lease", self.lease_or_resync(holder, snapshot).await.err());
            }
        }
    }

    async fn lease_or_resync(&self, holder: Id, snapshot: Id) -> anyhow::Result<()> {
        let mut answer = self.lease(holder, snapshot).await;
        if answer.as_ref().is_err_and(|status| status.code() == Code::NotFound) {
            let synced = self.sync_and_verify().await?;
            // The sync has asked for a lease on any other snapshot itself.
            let is_back = synced.is_whole && synced.snapshot.id() == snapshot;
            answer = if is_back { self.lease(holder, snapshot).await } else { Ok(()) };
        }
        answer.map_err(|status| self.connection.explain(&status))
    }

    async fn lease(&self, holder: Id, snapshot: Id) -> Result<(), Status> {
        let (holder, snapshot) = (holder.to_vec(), snapshot.to_vec());
        let request = LeaseRequest { key: self.index_key(), holder, snapshot };
        let lease = |it| async move { self.connection.index().lease(it).await };
        self.connection.patiently(request, lease).await.map(drop)
    }
}
