//! The `ibeam-engine` command.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod kernels;

use std::io::Write;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Parser, Subcommand};
use ibeam_engine::generate::{Role, Worker};
use ibeam_engine::model::Model;
use ibeam_engine::report::Reporter;
use ibeam_engine::source::ModelFile;
use ibeam_engine::{api, machine, source};
use ibeam_host::engine::{API_KEY_VARIABLE, EngineEvent, EngineInfo, LOCK_VARIABLE, PROGRAM};
use ibeam_host::hub::Hub;
use tokio::net::TcpListener;

/// Serves a local model over the OpenAI-compatible API.
#[derive(Parser)]
#[command(name = PROGRAM, version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a model, after downloading it if need be
    Serve(Serve),
    /// Download and convert a model, and print the path of its GGUF file
    Fetch(Choice),
}

#[derive(Args)]
struct Choice {
    /// A hub repository of safetensors, OWNER/REPO/FILE.gguf, or a local .gguf file or folder
    #[arg(long)]
    model: Option<String>,
    /// The model is for completing code: it needs no chat template, and has another default
    #[arg(long)]
    tab: bool,
}

impl Choice {
    fn role(&self) -> Role {
        if self.tab { Role::Tab } else { Role::General }
    }

    async fn obtain(&self, reporter: &Reporter) -> Result<ModelFile> {
        source::obtain(&Hub::from_env()?, self.model.as_deref(), self.role(), reporter).await
    }
}

#[derive(Args)]
struct Serve {
    #[command(flatten)]
    choice: Choice,
    /// A loopback address; port 0 takes any free port
    #[arg(long, default_value = "127.0.0.1:0", value_parser = loopback_address)]
    listen: SocketAddr,
    /// The most that a prompt and its reply may hold [default: the model's limit, up to 16384, or
    /// 8192 with --tab]
    #[arg(long, value_name = "N")]
    context_tokens: Option<NonZeroU32>,
    /// [default: the physical cores available]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// Use only llama.cpp's own kernels, which are slower
    #[arg(long)]
    stock_kernels: bool,
    /// Print events as JSON lines, and exit when standard input closes
    #[arg(long)]
    supervised: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    ibeam_host::daemon::keep_panics_free_of_content();
    let command = Cli::parse().command;
    #[cfg(target_os = "linux")]
    machine::limit_spinning();
    let reporter = Reporter::new(matches!(command, Command::Serve(Serve { supervised: true, .. })));
    let result = match command {
        Command::Serve(options) => serve(options, &reporter).await,
        Command::Fetch(choice) => fetch(choice, &reporter).await,
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    reporter.send(&EngineEvent::Failed { message: format!("{error:#}") });
    ExitCode::FAILURE
}

async fn fetch(choice: Choice, reporter: &Reporter) -> Result<()> {
    machine::check_processor()?;
    let file = choice.obtain(reporter).await?;
    Ok(writeln!(std::io::stdout(), "{}", file.path.display())?)
}

async fn serve(options: Serve, reporter: &Reporter) -> Result<()> {
    machine::check_processor()?;
    let key = std::env::var(API_KEY_VARIABLE).ok().filter(|key| !key.is_empty());
    if options.supervised {
        ensure!(key.is_some(), "--supervised needs a bearer token; set {API_KEY_VARIABLE}");
        machine::exit_when_stdin_closes();
    }
    let listener = TcpListener::bind(options.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --listen", options.listen))?;

    let (file, role) = (options.choice.obtain(reporter).await?, options.choice.role());
    // The model is shared by every thread until the process ends.
    let model = &*Box::leak(Box::new(Model::load(file, role, options.context_tokens, reporter)?));
    let threads = options.threads.map_or_else(machine::physical_cores, NonZeroU16::get);
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    if !options.stock_kernels {
        kernels::take_over();
    }
    let lock = std::env::var_os(LOCK_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let (worker, worker_ended) = Worker::start(model, threads, role, lock.as_deref())?;

    reporter.send(&EngineEvent::Ready(EngineInfo {
        base_url: format!("http://{}/v1", listener.local_addr()?),
        model: model.name.clone(),
        context_tokens: model.context_tokens,
        parameters: model.weights.n_params(),
        fills_middle: model.fills_middle(),
    }));
    tokio::select! {
        result = api::serve(listener, model, worker, key) => Ok(result?),
        () = worker_ended => bail!("the thread that runs the model crashed; start the engine again"),
    }
}

fn loopback_address(text: &str) -> Result<SocketAddr> {
    let address: SocketAddr = text.parse().context("expected an address such as 127.0.0.1:8080")?;
    ensure!(address.ip().is_loopback(), "the engine has no TLS, so it listens on loopback only");
    Ok(address)
}
