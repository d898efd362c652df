//! A real Temporal, which stands for a team's cluster.

use std::fs::File;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::network::lasting_address;
use crate::{Outcome, tools};

pub struct Temporal {
    folder: TempDir,
    address: SocketAddr,
    process: Option<Child>,
}

impl Temporal {
    /// Returns once it answers. It has the namespace `default`.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut temporal = Self { folder, address: lasting_address(), process: None };
        temporal.restart();
        temporal
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The SQLite file that holds all that it knows.
    pub fn database(&self) -> PathBuf {
        self.folder.path().join("temporal.db")
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills it if it runs, and starts it again at the same address, on the same database.
    pub fn restart(&mut self) {
        self.kill();
        let log = self.folder.path().join("log");
        let mut command = self.command();
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        command.args(["--port", &self.address.port().to_string(), "--log-level", "error"]);
        command.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        command.arg("--db-filename").arg(self.database());
        command.stdout(Stdio::null()).stderr(File::create(&log).expect("Temporal's log"));
        self.process = Some(command.spawn().expect("Temporal to start"));
        let began = Instant::now();
        while !self.answers() {
            let ended = self.process.as_mut().and_then(|it| it.try_wait().expect("its status"));
            let said = || std::fs::read_to_string(&log).unwrap_or_default();
            assert!(ended.is_none(), "Temporal ended at once: {}", said());
            assert!(began.elapsed() < Duration::from_mins(2), "Temporal did not start: {}", said());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Runs a command of Temporal's own against it, such as `["workflow", "list", "-o", "json"]`.
    pub fn cli(&self, arguments: &[&str]) -> Outcome {
        let mut command = self.command();
        command.args(arguments).args(["--address", &self.address.to_string()]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Outcome::of(command.spawn().expect("Temporal's command to start"))
    }

    fn answers(&self) -> bool {
        let describe = ["operator", "namespace", "describe", "--namespace", "default"];
        TcpStream::connect(self.address).is_ok() && self.cli(&describe).code == Some(0)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(tools::temporal());
        command.env_clear().env("HOME", self.folder.path()).stdin(Stdio::null());
        command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command
    }
}

impl Drop for Temporal {
    fn drop(&mut self) {
        self.kill();
    }
}
