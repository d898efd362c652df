//! A real PostgreSQL, and a real S3 service.

use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::network::lasting_address;
use crate::tools::conda_with;
use crate::{Outcome, Service};

const S3_KEY: &str = "tester";

pub struct Postgres {
    pub service: Service,
    _folder: TempDir,
}

/// SeaweedFS, with the bucket `ibeam`.
pub struct Bucket {
    pub service: Service,
    folder: TempDir,
}

fn postgres_program(name: &str) -> PathBuf {
    conda_with("postgresql=18.6").join("bin").join(name)
}

/// PostgreSQL refuses to run as root.
fn unprivileged(name: &str) -> Command {
    if !rustix::process::geteuid().is_root() {
        return Command::new(postgres_program(name));
    }
    let mut command = Command::new("unshare");
    command.args(["--map-user=65534", "--map-group=65534"]).arg(postgres_program(name));
    command
}

fn run(command: &mut Command, input: &str) -> Outcome {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the command to start");
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    Outcome::of(child)
}

impl Postgres {
    pub fn start() -> Self {
        let (folder, address) = (tempfile::tempdir().expect("a folder"), lasting_address());
        let data = folder.path().join("data");
        let options =
            ["--username=ibeam", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8"];
        run(unprivileged("initdb").args(options).arg(&data), "").succeeded();
        let mut command = unprivileged("postgres");
        command.arg("-D").arg(data).args(["-h", "127.0.0.1", "-k", "", "-F"]);
        command.args(["-p", &address.port().to_string()]);
        let mut this =
            Self { service: Service::start(address, command, Signal::QUIT), _folder: folder };
        let url = this.url("postgres");
        this.service.wait_until(|| client("psql", &url, "CREATE DATABASE ibeam").code == Some(0));
        this
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://ibeam@{}/{database}", self.service.address)
    }

    /// Runs one of its programs, such as `psql` or `pg_dump`.
    pub fn client(&self, program: &str, database: &str, input: &str) -> Outcome {
        client(program, &self.url(database), input)
    }
}

fn client(program: &str, url: &str, input: &str) -> Outcome {
    run(Command::new(postgres_program(program)).arg(url), input)
}

impl Bucket {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        // It also listens 10,000 above each of its ports.
        let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port + 10_000)).is_ok();
        let mut addresses = std::iter::repeat_with(lasting_address).filter(|it| is_free(it.port()));
        let [master, volume, filer, s3] = [(); 4].map(|()| addresses.next().expect("an address"));
        let credentials = [json!({ "accessKey": S3_KEY, "secretKey": S3_KEY })];
        let identity = json!({ "name": S3_KEY, "credentials": credentials, "actions": ["Admin"] });
        let identities = json!({ "identities": [identity] }).to_string();
        std::fs::write(folder.path().join("s3.json"), identities).expect("its identities");

        let mut command = Command::new(conda_with("seaweedfs=4.18").join("bin/weed"));
        command
            .current_dir(&folder)
            .env_clear()
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path());
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]);
        command.args(["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32"]);
        command.args(["-s3.port.iceberg=0", "-s3.config=s3.json"]);
        for (name, address) in
            [("master", master), ("volume", volume), ("filer", filer), ("s3", s3)]
        {
            command.arg(format!("-{name}.port={}", address.port()));
        }
        let mut service = Service::start(s3, command, Signal::KILL);
        let put = |path: &str, content: &str| {
            let mut curl = Command::new("curl");
            curl.args([
                "--fail",
                "--silent",
                "--request",
                "PUT",
                "--aws-sigv4",
                "aws:amz:us-east-1:s3",
            ]);
            curl.args(["--user", &format!("{S3_KEY}:{S3_KEY}"), "--max-time", "20"]);
            curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
            curl.args(["--data-binary", content]);
            run(curl.arg(format!("http://{s3}/{path}")), "").code == Some(0)
        };
        service.wait_until(|| put("ibeam", ""));
        service.wait_until(|| put("ibeam/ready", "yes"));
        Self { service, folder }
    }

    pub fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT", format!("http://{}", self.service.address)),
            ("AWS_ALLOW_HTTP", "true".to_owned()),
            ("AWS_ACCESS_KEY_ID", S3_KEY.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", S3_KEY.to_owned()),
        ]
    }

    /// It holds all that the service has stored.
    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }
}
