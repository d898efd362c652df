//! What the user of background runs does, in a sandbox.

use std::path::Path;

use serde_json::Value;

use crate::{Outcome, Sandbox, tools};

impl Sandbox {
    /// What it prints.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.command_for(Path::new("git"));
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        Outcome::of(git.args(arguments).spawn().expect("git to start")).succeeded().stdout
    }

    /// Makes a repository if there is none.
    pub fn commit_all(&self) {
        self.git(&["init", "--quiet"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", "first"]);
    }

    /// Puts `temporal` on its `PATH`.
    pub fn install_temporal(&mut self) {
        let folder = self.home().with_file_name("temporal");
        std::fs::create_dir(&folder).expect("a folder for Temporal");
        std::os::unix::fs::symlink(tools::temporal(), folder.join("temporal")).expect("a link");
        let path = std::env::var("PATH").unwrap_or_default();
        self.set("PATH", format!("{}:{path}", folder.display()));
    }

    /// Returns the run's id.
    #[track_caller]
    pub fn start_run(&self, arguments: &[&str]) -> String {
        self.ibeam(&[&["bg", "start"], arguments].concat()).succeeded().stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn run_status(&self, id: &str) -> Value {
        self.ibeam(&["bg", "status", id, "--json"]).succeeded().json()
    }

    /// A file on a run's branch, which must have been fetched.
    #[track_caller]
    pub fn delivered(&self, id: &str, path: &str) -> String {
        self.git(&["show", &format!("ibeam/{id}:{path}")])
    }

    /// How many folders its workers have for runs.
    pub fn checkouts(&self) -> usize {
        std::fs::read_dir(self.home().join("worker/runs")).into_iter().flatten().count()
    }
}
