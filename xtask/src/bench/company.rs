//! A shared server under a company's load, and its troubles.

mod prober;
pub mod soak;
pub mod stuck;
pub mod teammate;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use ibeam_testkit::{Outcome, Sandbox, ScriptedModel, Service, Step, lasting_address};
use rustix::process::Signal;
use tokio::runtime::Runtime;

use self::prober::Prober;
use crate::build::{self, output_of};
use crate::corpus::FLASK;

const CLIENTS: usize = 200;

/// A server's home, with models that answer at once.
struct Site {
    program: PathBuf,
    host: Sandbox,
    runtime: Runtime,
    _models: [ScriptedModel; 2],
}

impl Site {
    /// `more` ends its settings.
    fn new(more: &str) -> anyhow::Result<Self> {
        let (program, runtime) = (build::program()?, Runtime::new()?);
        let tab =
            format!("http://127.0.0.1:{}/v1", runtime.block_on(super::tab::cost::instant_model())?);
        let agent = ScriptedModel::with(|_| Step::new().text("It is in app.py."));
        let embedder =
            ScriptedModel::with(|body| Step::embeddings(body, |text| vec![text.len() as f32, 1.0]));
        let pools = [
            ("tab", tab, "fim = 'qwen'"),
            ("agent", agent.base_url(), ""),
            ("embed", embedder.base_url(), ""),
        ];
        let pools = pools.map(|(role, url, more)| {
            format!("[[deployment]]\nname = '{role}s'\napi = 'openai'\nmodel = '{role}-1'\nbase_url = '{url}'\nroles = ['{role}']\n{more}\n")
        });
        let host = Sandbox::new(&program);
        host.configure(&(pools.concat() + more));
        Ok(Self { program, host, runtime, _models: [agent, embedder] })
    }

    fn serve(&self, options: &[&str]) -> Service {
        let address = lasting_address();
        let mut command = self.host.command(&["serve", "--listen", &address.to_string()]);
        command.args(options);
        Service::start(address, command, Signal::KILL)
    }

    fn token(&self, name: &str, team: &str) -> String {
        self.host
            .ibeam(&["token", "create", name, "--team", team])
            .succeeded()
            .stdout
            .trim()
            .to_owned()
    }

    fn client(&self, server: &Service, name: &str, team: &str) -> Sandbox {
        let mut client = Sandbox::new(&self.program);
        client.connect(server.address, &self.token(name, team));
        client
    }

    fn get(&self, server: &Service, path: &str) -> anyhow::Result<String> {
        let (url, token) =
            (format!("http://{}{path}", server.address), self.token("reader", "default"));
        output_of(Command::new("curl").args([
            "--silent",
            "--fail",
            "--oauth2-bearer",
            &token,
            &url,
        ]))
    }
}

/// Every client is a real one, with a user, a key and so an index of its own.
pub fn after_loss() -> anyhow::Result<()> {
    let (site, source) = (Site::new("")?, tempfile::tempdir()?);
    FLASK.unpack_into(source.path())?;
    let mut server = site.serve(&[]);
    let mut clients = Vec::new();
    for number in 0..CLIENTS {
        let client = site.client(&server, &format!("user{number}"), "default");
        let mut copy = Command::new("cp");
        output_of(
            copy.arg("-R")
                .args(["src", "tests"].map(|it| source.path().join(it)))
                .arg(client.workspace()),
        )?;
        client.ibeam(&["index", "--wait"]).succeeded();
        client.ibeam(&["stop"]).succeeded();
        clients.push(client);
    }
    server.kill();
    std::fs::remove_dir_all(site.host.home().join("server/objects"))?;
    server.restart();

    let (prober, began) = (Prober::start(&site, &server), Instant::now());
    let syncing = Vec::from_iter(clients.iter().map(|client| client.spawn(&["index", "--json"])));
    let outcomes = Vec::from_iter(syncing.into_iter().map(Outcome::of));
    let (took, tab) = (began.elapsed(), prober.stop());
    let is_whole = |it: &&Outcome| it.code == Some(0) && it.json()["files_sent"].as_u64() > Some(0);
    let (finished, failed): (Vec<_>, Vec<_>) = outcomes.iter().partition(is_whole);
    let metrics = site.get(&server, "/metrics")?;
    let shed =
        metrics.lines().find_map(|line| line.strip_prefix("ibeam_lane_shed_total{lane=\"sync\"} "));
    let shed: f64 = shed.context("the server counts no shed calls")?.parse()?;
    let peak = super::process::megabytes(server.pid(), "VmHWM")?;
    println!(
        "{} of {CLIENTS} clients finished, in {took:.1?}. {shed} calls were shed.",
        finished.len()
    );
    println!(
        "Each has {} files. The server's memory peaked at {peak:.0} MB.",
        finished.first().context("none did")?.json()["files"]
    );
    println!("Meanwhile, {tab}");
    ensure!(failed.is_empty(), "a client failed: {:?}", failed.first());
    ensure!(shed > 0.0, "the server shed nothing, so this load shows too little");
    ensure!(tab.failures == 0, "Tab must keep answering");
    Ok(())
}
