//! A server's process, at an address that outlasts it.

use std::fs::File;
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub struct Service {
    pub address: SocketAddr,
    command: Command,
    /// The one after which none of its processes is left.
    ending: Signal,
    log: NamedTempFile,
    process: Option<Child>,
}

impl Service {
    /// Returns once it listens.
    pub fn start(address: SocketAddr, mut command: Command, ending: Signal) -> Self {
        let log = NamedTempFile::new().expect("a log file");
        let writer = || File::options().append(true).open(&log).expect("the log");
        command.stdin(Stdio::null()).stdout(writer()).stderr(writer());
        let mut service = Self { address, command, ending, log, process: None };
        service.restart();
        service
    }

    pub fn restart(&mut self) {
        self.kill();
        self.process = Some(self.command.spawn().expect("the server to start"));
        let address = self.address;
        self.wait_until(|| TcpStream::connect(address).is_ok());
    }

    pub fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) {
        let began = Instant::now();
        while !is_ready() {
            let ended = self.process.as_mut().and_then(|it| it.try_wait().expect("its status"));
            let is_hopeless = ended.is_some() || began.elapsed() > Duration::from_mins(2);
            assert!(!is_hopeless, "{:?} did not start: {}", self.command, self.said());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running server").id()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(process) = &self.process {
            let _ = kill_process(Pid::from_child(process), signal);
        }
    }

    /// Returns whether it ended well.
    pub fn wait(&mut self) -> bool {
        self.process.take().is_some_and(|mut it| it.wait().is_ok_and(|status| status.success()))
    }

    pub fn kill(&mut self) {
        self.signal(self.ending);
        self.signal(Signal::CONT);
        self.wait();
    }

    /// All that it has printed, since it first started.
    pub fn said(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}
