//! A worker's folders, and checkouts in them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use ibeam_environment::{BuildError, Environment, Site, remove_tree};
use ibeam_host::home::Home;
use ibeam_protocol::agent::{Excerpt, MergeRequest};
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::keys::RootKey;
use ibeam_shell::Limits;
use ibeam_tools::{
    Access, Answer, Change, Checkpoints, Grants, Preview, Question, Surroundings, Toolbox,
};
use ibeam_workspace::Workspace;
use serde_json::{Value, json};

pub const CURSOR: &str = ".cursor/environment.json";
/// Set for a test that its own twin has started. It names a folder.
const TWIN: &str = "TWIN_FOLDER";

pub type Files<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone)]
pub struct Worker {
    pub folder: PathBuf,
    pub repository: &'static str,
    pub credentials: BTreeMap<String, String>,
    pub limits: Limits,
    _temporary: Option<std::sync::Arc<tempfile::TempDir>>,
}

pub struct Checkout {
    pub root: PathBuf,
    pub told: RefCell<Vec<String>>,
    worker: Worker,
    workspace: Workspace,
}

/// Dropping it ends its processes, and then removes its checkout.
pub struct Built {
    pub environment: Environment,
    pub checkout: Checkout,
}

impl Worker {
    pub fn new() -> Self {
        let temporary = tempfile::Builder::new().prefix("worker é'").tempdir().unwrap();
        let this = Self::at(temporary.path());
        Self { _temporary: Some(temporary.into()), ..this }
    }

    pub fn at(folder: &Path) -> Self {
        Self {
            folder: folder.canonicalize().unwrap(),
            repository: "00",
            credentials: BTreeMap::new(),
            limits: Limits { memory_bytes: 4 << 30, processes: 500 },
            _temporary: None,
        }
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.join("worker/environments")
    }

    pub fn entries(&self) -> Vec<PathBuf> {
        let all = self.cache().join("v1").read_dir().into_iter().flatten();
        all.map(|it| it.unwrap().path()).filter(|it| it.join("record.json").exists()).collect()
    }

    pub fn check_out(&self, files: Files<'_>) -> Checkout {
        let runs = self.folder.join("worker/runs");
        fs::create_dir_all(&runs).unwrap();
        let root = tempfile::tempdir_in(runs).unwrap().keep().join("checkout");
        fs::create_dir(&root).unwrap();
        files.iter().for_each(|(path, text)| write(&root.join(path), text));
        git(&root, &["init", "-q"]);
        git(&root, &["add", "-Af"]);
        git(&root, &["commit", "-qm", "First", "--allow-empty"]);
        let key = RootKey::from_bytes([1; 32]);
        let workspace = Workspace::with_identity(&root, &key, Vec::new(), b"test");
        Checkout { root, told: RefCell::default(), worker: self.clone(), workspace }
    }

    #[track_caller]
    pub fn build(&self, files: Files<'_>) -> Built {
        let checkout = self.check_out(files);
        let environment = checkout.build(&|| false).map_err(|error| error.to_string()).unwrap();
        Built { environment, checkout }
    }

    /// With an `environment.json` that has this install.
    #[track_caller]
    pub fn install(&self, command: &str, files: Files<'_>) -> Built {
        self.build(&[files, &[(CURSOR, &json!({ "install": command }).to_string())]].concat())
    }

    /// The command lines of those that have any of its folders mounted, or name one.
    pub fn processes(&self) -> Vec<String> {
        let name = self.folder.file_name().unwrap().to_str().unwrap();
        let mark = name.rsplit('\'').next().unwrap();
        let read = |path: PathBuf| {
            String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
        };
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let all = all.map(|it| (read(it.join("cmdline")), read(it.join("mountinfo"))));
        let ours = all.filter(|(line, mounts)| line.contains(mark) || mounts.contains(mark));
        ours.map(|(line, _)| line.replace('\0', " ")).collect()
    }
}

impl Checkout {
    pub fn build(&self, is_cancelled: &dyn Fn() -> bool) -> Result<Environment, BuildError> {
        let site = Site {
            workspace: &self.workspace,
            home: &Home::at(self.worker.folder.clone()),
            state: &self.root.with_file_name("state"),
            scratch: &self.root.with_file_name("scratch"),
            cache: &self.worker.cache(),
            repository: self.worker.repository,
            credentials: &self.worker.credentials,
            limits: self.worker.limits,
        };
        Environment::build(&site, &|line| self.told.borrow_mut().push(line.into()), is_cancelled)
    }

    #[track_caller]
    pub fn refusal(&self) -> BuildError {
        self.build(&|| false).err().unwrap()
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        let removed = remove_tree(self.root.parent().unwrap());
        assert!(removed.is_ok() || std::thread::panicking(), "{removed:?}");
    }
}

impl Built {
    /// What a command prints, which must succeed.
    #[track_caller]
    pub fn output(&self, command: &str) -> String {
        let checked = self.environment.check(command, &|| false).unwrap();
        assert!(checked.passed, "{command}: {}", checked.output);
        checked.output.trim().to_owned()
    }

    /// The same, for one that must fail.
    #[track_caller]
    pub fn complaint(&self, command: &str) -> String {
        let checked = self.environment.check(command, &|| false).unwrap();
        assert!(!checked.passed, "{command}: {}", checked.output);
        checked.output
    }

    #[track_caller]
    pub fn passes_its_checks(&self) {
        assert!(!self.environment.checks.is_empty());
        self.environment.checks.iter().for_each(|command| _ = self.output(command));
    }

    pub fn write(&self, path: &str, text: &str) {
        write(&self.checkout.root.join(path), text);
    }

    /// What would go into the branch.
    pub fn changes(&self) -> String {
        git(&self.checkout.root, &["status", "--porcelain"])
    }

    pub fn notices(&self) -> String {
        self.environment.notices.join("\n")
    }

    /// The result that a model gets for this call.
    pub fn call(&self, name: &str, arguments: Value) -> String {
        let state = self.checkout.root.with_file_name("state");
        let toolbox = Toolbox::new(
            self.checkout.workspace.clone(),
            Checkpoints::new(&state),
            Access { read_only: false, yes: true, accepts_edits: false },
            Grants::new(&state.join("permissions.json")),
        );
        let call = ToolCall { id: "1".into(), name: name.into(), arguments: arguments.to_string() };
        toolbox.run_with(&call, &Nobody, |run, tool| self.environment.shell.run(run, tool)).text
    }

    pub fn agent(&self, command: &str) -> String {
        self.call("shell", json!({ "command": command }))
    }
}

struct Nobody;

impl Surroundings for Nobody {
    fn search(&self, _: &str) -> anyhow::Result<Vec<Excerpt>> {
        unreachable!()
    }
    fn search_docs(&self, _: &str) -> anyhow::Result<String> {
        unreachable!()
    }
    fn read_docs(&self, _: &str, _: Option<u32>, _: Option<u32>) -> anyhow::Result<String> {
        unreachable!()
    }
    fn files(&self) -> anyhow::Result<Vec<String>> {
        unreachable!()
    }
    fn show_diff(&self, _: Preview<'_>) {}
    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
    fn merge(&self, _: MergeRequest) -> anyhow::Result<String> {
        unreachable!()
    }
    fn journal(&self, _: &Change) -> anyhow::Result<()> {
        Ok(())
    }
}

pub fn write(path: &Path, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn git(root: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(root).env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.args(["-c", "user.name=A", "-c", "user.email=a@example.org"]);
    let output = git.args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

#[track_caller]
pub fn eventually(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// True from the first time that this command line is among the worker's processes.
pub fn once_running<'a>(worker: &'a Worker, line: &'a str) -> impl Fn() -> bool + 'a {
    let was_seen = Cell::new(false);
    move || {
        was_seen.set(was_seen.get() || worker.processes().iter().any(|it| it.starts_with(line)));
        was_seen.get()
    }
}

/// The present test again, in a process of its own that may have other variables or another user.
pub fn twin(program: &Path, folder: &Path) -> Command {
    let mut twin = Command::new(program);
    twin.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(TWIN, folder);
    twin
}

/// In a twin, the folder that it was given.
pub fn twins_folder() -> Option<PathBuf> {
    std::env::var_os(TWIN).map(PathBuf::from)
}

#[track_caller]
pub fn succeeds(twin: &mut Command) {
    let output = twin.output().unwrap();
    has(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "1 passed");
}

pub fn this_program() -> PathBuf {
    std::env::current_exe().unwrap()
}

/// `PATH`, with this folder first.
pub fn path_with(folder: &Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}
