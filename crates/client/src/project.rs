//! A workspace as one command sees it: its files, its saved state, its watcher and its server.

mod checkpoints;
mod forget;
mod identity;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ibeam_host::daemon::{Daemon, fingerprint};
use ibeam_host::files::{write_cached, write_error, write_private};
use ibeam_host::home::Home;
use ibeam_protocol::Id;
use ibeam_tools::Grants;
use ibeam_workspace::{Explanation, Workspace};

use crate::key::root_key;
use crate::watcher::{WatcherHandle, state};
use crate::{Connection, ServerAddress, rpc};

/// The hidden subcommand that runs a watcher.
pub const WATCHER_COMMAND: &str = "watcher";

/// Outside git, a folder with more files than this is indexed only once the user has agreed.
const LARGE_FOLDER_FILES: usize = 20_000;

pub(crate) fn watchers_folder(home: &Home) -> PathBuf {
    home.client().join("run")
}

#[derive(Clone)]
pub struct Project {
    pub(crate) home: Home,
    pub(crate) workspace: Workspace,
    name: String,
    key_id: Id,
}

impl Project {
    /// Opens the workspace that encloses `folder`. Starts nothing.
    pub fn open(home: &Home, folder: &Path) -> anyhow::Result<Self> {
        Self::at(home, Workspace::find_root(folder)?)
    }

    /// Opens exactly this folder, even inside a git work tree. Its links must be resolved.
    pub fn at(home: &Home, root: PathBuf) -> anyhow::Result<Self> {
        let name = name_of(&root);
        let key = root_key(home)?;
        let identity = identity::of(home, &root);
        let workspace = Workspace::with_identity(&root, &key, home.private_paths(), &identity);
        // Before anything is read: a command may have left a rule that uncovers hidden files.
        ibeam_shell::settle(&workspace, &state_folder(home, &name));
        Ok(Self { home: home.clone(), workspace, name, key_id: key.id() })
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// Opens a new checkout of the repository that has this [`Self::identity`], to share its index.
    pub fn of_repository(home: &Home, root: PathBuf, identity: &[u8]) -> anyhow::Result<Self> {
        identity::assign(home, &root, identity)?;
        // Such checkouts come and go, so they share one lease and don't each leave one behind.
        let holder = state_folder(home, &name_of(&root)).join(state::HOLDER);
        write_private(&holder, b"checkout").map_err(|error| write_error(&holder, &error))?;
        Self::at(home, root)
    }

    /// Ends the watcher of the workspace at `root`, and deletes all that this home keeps about it.
    pub async fn discard(home: &Home, root: &Path) {
        let name = name_of(root);
        watcher_named(home, &name, String::new()).discard().await;
        let _ = tokio::fs::remove_dir_all(state_folder(home, &name)).await;
    }

    pub fn identity(&self) -> Vec<u8> {
        identity::of(&self.home, self.root())
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn key_id(&self) -> Id {
        self.key_id
    }

    /// Why a path is in the index or out of it. Starts nothing.
    pub fn explain(&self, path: &Path) -> Explanation {
        self.workspace.explain(path)
    }

    /// The question to put before this folder is first indexed, if it needs one.
    pub fn indexing_question(&self) -> Option<String> {
        let is_settled = self.workspace.is_git() || self.consent_file().exists();
        (!is_settled && self.workspace.exceeds(LARGE_FOLDER_FILES)).then(|| {
            let root = self.root().display();
            format!(
                "{root} is not a git repository and has over {LARGE_FOLDER_FILES} files. Index it?"
            )
        })
    }

    pub fn allow_indexing(&self) -> anyhow::Result<()> {
        let path = self.consent_file();
        if path.exists() {
            return Ok(());
        }
        write_cached(&path, b"").map_err(|error| write_error(&path, &error))
    }

    /// Reaches the server and the watcher, starting them or replacing outdated ones as needed.
    pub async fn connect(
        &self,
        server: ServerAddress,
    ) -> anyhow::Result<(Connection, WatcherHandle)> {
        let connection = self.connect_to_server(server.clone()).await?;
        let watcher = self.watcher_for(&server)?;
        watcher.retire_outdated();
        Ok((connection, self.handle(&watcher, &server)))
    }

    pub(crate) async fn connect_to_server(
        &self,
        server: ServerAddress,
    ) -> anyhow::Result<Connection> {
        Connection::start(&self.home, server).await
    }

    pub async fn running_watcher(&self, server: &ServerAddress) -> Option<WatcherHandle> {
        let watcher = self.watcher_for(server).ok()?;
        watcher.try_connect().await.map(|_| self.handle(&watcher, server))
    }

    fn watcher_for(&self, server: &ServerAddress) -> anyhow::Result<Daemon> {
        let index = self.workspace.keys().index.location();
        let fingerprint =
            fingerprint([], &[server.fingerprint(), &index]).context("cannot start the watcher")?;
        Ok(self.watcher(fingerprint))
    }

    pub(crate) fn watcher(&self, fingerprint: String) -> Daemon {
        watcher_named(&self.home, &self.name, fingerprint)
    }

    fn handle(&self, watcher: &Daemon, server: &ServerAddress) -> WatcherHandle {
        let arguments = vec![
            "-C".into(),
            self.root().into(),
            WATCHER_COMMAND.into(),
            "--server".into(),
            server.fingerprint().into(),
        ];
        WatcherHandle::new(rpc::daemon_channel(watcher, Some((self.home.clone(), arguments))))
    }

    /// The workspace's private folder.
    pub fn state(&self) -> PathBuf {
        state_folder(&self.home, &self.name)
    }

    pub fn grants(&self) -> Grants {
        Grants::new(&self.state().join("permissions.json"))
    }

    fn consent_file(&self) -> PathBuf {
        self.state().join(state::CONSENT)
    }
}

/// Names a workspace among the home's others.
fn name_of(root: &Path) -> String {
    Id::from(blake3::hash(root.as_os_str().as_bytes())).to_string()
}

fn watcher_named(home: &Home, name: &str, fingerprint: String) -> Daemon {
    Daemon { folder: watchers_folder(home), name: format!("watcher-{name}"), fingerprint }
}

fn states_folder(home: &Home) -> PathBuf {
    home.client().join("workspaces")
}

fn state_folder(home: &Home, name: &str) -> PathBuf {
    states_folder(home).join(name)
}
