//! The supervisor of ibeam's own Temporal, as a process of its own.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use ibeam_host::daemon::{running, stop_all};
use ibeam_host::home::Home;
use ibeam_testkit::{Outcome, tools};
use ibeam_workflows::{Control, Place, Progress, RunId, Trouble, local};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::eventually;

const HOME_VARIABLE: &str = "IBEAM_TEST_SUPERVISOR_HOME";

#[tokio::test]
#[ignore = "is the process that the tests below start, as ibeam starts its hidden subcommand"]
async fn supervisor() {
    let Some(home) = std::env::var_os(HOME_VARIABLE) else { return };
    local::serve(&Home::at(home.into()), local::FINGERPRINT.into()).await.unwrap();
}

/// Both a user's home folder and their `PATH`.
struct Machine(TempDir);

/// It is killed when this is dropped.
struct Supervisor(Child);

impl Machine {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("odd ?#% é").tempdir().unwrap())
    }

    fn home(&self) -> Home {
        Home::at(self.0.path().join("ibeam"))
    }

    fn spawn(&self) -> Child {
        std::fs::create_dir_all(self.home().server().join("run")).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "local::supervisor", "--ignored"]).env_clear();
        command.env(HOME_VARIABLE, self.0.path().join("ibeam"));
        command.env("PATH", self.0.path()).env("HOME", self.0.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    async fn supervise(&self) -> Supervisor {
        let supervisor = Supervisor(self.spawn());
        let records = self.home().server().join("run");
        eventually("the supervisor", async || running(&records).len() == 1).await;
        supervisor
    }
}

impl Supervisor {
    fn temporal(&self) -> Option<Pid> {
        let children = Command::new("pgrep").args(["-P", &self.0.id().to_string()]).output();
        Pid::from_raw(String::from_utf8(children.unwrap().stdout).unwrap().trim().parse().ok()?)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

async fn control(address: &str) -> Control {
    let (namespace, task_queue) = ("a-team".into(), "queue".into());
    Control::connect_locally(Place { address: address.into(), namespace, task_queue })
        .await
        .unwrap()
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn it_keeps_its_runs_and_its_port_through_crashes_and_is_never_orphaned() {
    let (machine, run) = (Machine::new(), RunId("0123456789ab".into()));
    let home = machine.home();
    std::os::unix::fs::symlink(tools::temporal(), machine.0.path().join("temporal")).unwrap();
    // As a first start that was cut short leaves it.
    for name in ["temporal.db", "unfinished"] {
        ibeam_host::files::write_private(&home.server().join("temporal").join(name), b"").unwrap();
    }
    let supervisor = machine.supervise().await;
    let address = local::address(&home).await.unwrap();
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    control(&address).await.start(&run, 1, 0).await.unwrap();

    let first = supervisor.temporal().unwrap();
    kill_process(first, Signal::KILL).unwrap();
    eventually("a new Temporal", async || supervisor.temporal().is_some_and(|it| it != first))
        .await;
    assert_eq!(local::address(&home).await.as_ref(), Ok(&address));
    assert_eq!(control(&address).await.progress(&run).await, Ok(Progress::Open));

    drop(supervisor);
    eventually("Temporal to die too", async || TcpStream::connect(&address).is_err()).await;

    let _squatter = TcpListener::bind(&address).unwrap();
    let _supervisor = machine.supervise().await;
    let moved = local::address(&home).await.unwrap();
    assert_ne!(moved, address);
    assert_eq!(control(&moved).await.progress(&run).await, Ok(Progress::Open));

    assert_eq!(stop_all(&home.server().join("run")).await, 1);
    assert!(TcpStream::connect(&moved).is_err());
}

#[tokio::test]
async fn a_missing_or_broken_program_is_explained() {
    let machine = Machine::new();
    let said = Outcome::of(machine.spawn()).stdout;
    assert!(said.contains("is not on PATH; get it with `brew install temporal`"), "{said}");

    let program = machine.0.path().join("temporal");
    std::fs::write(&program, "#!/bin/sh\necho 'unknown flag' >&2\nexit 2\n").unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let _supervisor = machine.supervise().await;
    let is_explained = async || {
        let answer = local::address(&machine.home()).await;
        matches!(answer, Err(Trouble::Unavailable(cause)) if cause.contains("said \"unknown flag\""))
    };
    eventually("the cause", is_explained).await;
}
