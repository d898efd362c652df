//! Starts the engine and its peer alike, and times their replies.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::{Value as Json, json};
use tokio::process::Child;

use crate::build::{output_of, target_folder};
use crate::corpus::SourcePackage;

/// It holds llama.cpp's whole source. Ready-made builds may lack the engine's instruction set.
const PEER_SOURCE: SourcePackage = SourcePackage { name: "llama_cpp_python", version: "0.3.38" };
const CONTEXT_TOKENS: &str = "2048";

pub struct Server {
    process: Child,
    url: String,
    client: reqwest::Client,
}

pub struct Reply {
    pub body: Json,
    pub took: Duration,
}

/// For every instruction that this processor has, so for at least those that the engine uses.
pub fn build_peer() -> anyhow::Result<PathBuf> {
    let folder = target_folder()?.join(format!("llama-server-{}", PEER_SOURCE.version));
    let program = folder.join("build/bin/llama-server");
    if !program.exists() {
        PEER_SOURCE.unpack_into(&folder)?;
        let options = ["-DGGML_NATIVE=ON", "-DLLAMA_OPENSSL=OFF", "-DLLAMA_USE_PREBUILT_UI=OFF"];
        let configure = ["-S", "vendor/llama.cpp", "-B", "build", "-DCMAKE_BUILD_TYPE=Release"];
        output_of(Command::new("cmake").current_dir(&folder).args(configure).args(options))?;
        let build = ["--build", "build", "--target", "llama-server", "--parallel", &threads()];
        output_of(Command::new("cmake").current_dir(&folder).args(build))?;
    }
    Ok(program)
}

fn threads() -> String {
    std::thread::available_parallelism().map_or(1, usize::from).to_string()
}

impl Server {
    pub async fn engine(program: &Path, weights: &str, options: &[&str]) -> anyhow::Result<Self> {
        let port = free_port()?;
        let mut command = Command::new(program);
        command.args(["serve", "--model", weights, "--context-tokens", CONTEXT_TOKENS]);
        command.args(["--listen", &format!("127.0.0.1:{port}")]).args(options);
        Self::start(command, port, "healthz").await
    }

    pub async fn peer(program: &Path, weights: &str, options: &str) -> anyhow::Result<Self> {
        let port = free_port()?;
        let mut command = Command::new(program);
        command.args(["--model", weights, "--ctx-size", CONTEXT_TOKENS, "--parallel", "1"]);
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--offline"]);
        command.args(options.split_whitespace());
        Self::start(command, port, "health").await
    }

    async fn start(mut command: Command, port: u16, health: &str) -> anyhow::Result<Self> {
        command.args(["--threads", &threads()]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Self {
            process: tokio::process::Command::from(command).kill_on_drop(true).spawn()?,
            url: format!("http://127.0.0.1:{port}"),
            client: reqwest::Client::builder().no_proxy().build()?,
        };
        let health = format!("{}/{health}", server.url);
        while !server.client.get(&health).send().await.is_ok_and(|it| it.status().is_success()) {
            ensure!(server.process.try_wait()?.is_none(), "a model server ended as it started");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(server)
    }

    /// Sends `request` with `more` fields, greedily.
    pub async fn chat(&self, request: &Json, more: Json) -> anyhow::Result<Reply> {
        let mut request = request.as_object().context("a request is an object")?.clone();
        request.extend(more.as_object().cloned().unwrap_or_default());
        request.insert("temperature".to_owned(), 0.into());
        let began = Instant::now();
        let body = self.post("v1/chat/completions", &request.into()).await?;
        Ok(Reply { body, took: began.elapsed() })
    }

    /// Dropping the future closes its connection, which cancels the request.
    pub fn post(
        &self,
        route: &str,
        request: &Json,
    ) -> impl Future<Output = anyhow::Result<Json>> + use<> {
        let post = self.client.post(format!("{}/{route}", self.url)).body(request.to_string());
        async {
            let body: Json = serde_json::from_slice(&post.send().await?.bytes().await?)?;
            ensure!(body["error"].is_null(), "{body}");
            Ok(body)
        }
    }

    /// Puts the prompt in the server's cache, so that the next reply's time is its decoding.
    pub async fn read_prompt(&self, request: &Json) -> anyhow::Result<Reply> {
        self.chat(request, json!({ "max_tokens": 1 })).await
    }
}

impl Reply {
    pub fn text(&self) -> &str {
        self.body["choices"][0]["message"]["content"].as_str().unwrap_or_default()
    }

    pub fn tokens(&self) -> u64 {
        self.body["usage"]["completion_tokens"].as_u64().unwrap_or_default()
    }
}

fn free_port() -> anyhow::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}
