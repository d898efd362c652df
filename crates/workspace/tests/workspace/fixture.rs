//! A workspace in a temporary folder, with room beside it for things that are outside.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use ibeam_protocol::keys::RootKey;
use ibeam_workspace::{Changes, Cleared, Scanner, Tree, Workspace};

pub struct Fixture {
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

pub fn key() -> RootKey {
    RootKey::from_bytes([7; 32])
}

pub fn workspace_at(root: &Path) -> Workspace {
    Workspace::with_identity(root, &key(), Vec::new(), b"test")
}

pub fn clear(text: &str) -> Cleared {
    workspace_at(&std::env::temp_dir()).policy().clear_text(text)
}

pub fn scan_all(scanner: &mut Scanner) -> Arc<Tree> {
    scanner.scan(&Changes::Everything, &|_| {}).unwrap()
}

impl Fixture {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("root");
        fs::create_dir(&root).unwrap();
        let fixture = Self { root, _folder: folder };
        files.iter().for_each(|(path, text)| fixture.write(path, text));
        fixture
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.with_parents(path), bytes).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.with_parents(path)).unwrap();
    }

    pub fn fifo(&self, path: &str) {
        assert!(Command::new("mkfifo").arg(self.with_parents(path)).status().unwrap().success());
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) {
        let output = Command::new("git")
            .current_dir(&self.root)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn committed(self) -> Self {
        for step in ["init", "add .", "commit --allow-empty -m first"] {
            self.git(step);
        }
        self
    }

    pub fn workspace(&self) -> Workspace {
        workspace_at(&self.root)
    }

    pub fn scan(&self) -> Arc<Tree> {
        scan_all(&mut Scanner::new(self.workspace(), &[]))
    }

    fn with_parents(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
