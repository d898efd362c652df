//! A team's machines, each with a home of its own: Temporal, a shared server, a user and workers.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Child;

use parking_lot::Mutex;

use super::{Log, Worker};
use crate::network::lasting_address;
use crate::{Sandbox, Temporal};

pub struct Team {
    pub user: Sandbox,
    /// What all its workers have said.
    pub log: Log,
    pub server: Mutex<Server>,
    pub temporal: Mutex<Temporal>,
    program: PathBuf,
    server_folder: PathBuf,
    /// What lets a machine in.
    variables: [(&'static str, String); 3],
}

/// `ibeam serve`, at an address that outlasts its process.
pub struct Server {
    host: Sandbox,
    address: SocketAddr,
    process: Option<Child>,
}

impl Team {
    /// It has no worker yet. `settings` are the server's.
    pub fn start(program: impl Into<PathBuf>, settings: &str) -> Self {
        let (program, temporal) = (program.into(), Temporal::start());
        let (host, mut user) = (Sandbox::new(&program), Sandbox::new(&program));
        host.configure(&format!("{settings}\n[background]\ntemporal = \"{}\"", temporal.address()));
        let printed = |outcome: crate::Outcome| outcome.succeeded().stdout.trim().to_owned();
        let address = lasting_address();
        let variables = [
            ("IBEAM_SERVER", format!("http://{address}")),
            ("IBEAM_TOKEN", printed(host.ibeam(&["token", "create", "tester"]))),
            ("IBEAM_KEY", printed(user.ibeam(&["key", "export"]))),
        ];
        variables.iter().for_each(|(name, value)| user.set(name, value));
        let server_folder = host.home().join("server");
        let mut server = Server { host, address, process: None };
        server.restart();
        let (server, temporal) = (Mutex::new(server), Mutex::new(temporal));
        Self { user, log: Log::default(), server, temporal, program, server_folder, variables }
    }

    /// Another machine that has the server's address, a token and the user's key.
    pub fn machine(&self) -> Sandbox {
        let mut sandbox = Sandbox::new(&self.program);
        self.variables.iter().for_each(|(name, value)| sandbox.set(name, value));
        sandbox
    }

    pub fn worker(&self) -> Worker {
        Worker::start(self.machine(), &self.log)
    }

    /// It holds all that the server writes, and what it prints.
    pub fn server_folder(&self) -> &Path {
        &self.server_folder
    }

    /// The folder of a run's objects.
    pub fn objects(&self, id: &str) -> Option<PathBuf> {
        folder_of_run(&self.server_folder, id)
    }
}

fn folder_of_run(folder: &Path, id: &str) -> Option<PathBuf> {
    if folder.ends_with("runs") {
        return Some(folder.join(id)).filter(|run| run.exists());
    }
    folder.read_dir().ok()?.flatten().find_map(|entry| folder_of_run(&entry.path(), id))
}

impl Server {
    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Returns once it listens.
    pub fn restart(&mut self) {
        self.kill();
        let path = self.host.home().join("server/serve.log");
        let log = File::options().create(true).append(true).open(&path).expect("the server's log");
        let mut command = self.host.command(&["serve", "--listen", &self.address.to_string()]);
        let process = self.process.insert(command.stderr(log).spawn().expect("a server"));
        let output = BufReader::new(process.stdout.take().expect("the server's output"));
        let said = || std::fs::read_to_string(&path).unwrap_or_default();
        assert!(output.lines().next().is_some(), "the server ended at once: {}", said());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
