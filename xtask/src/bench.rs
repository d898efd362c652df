//! The benchmarks behind docs/performance.md.

mod apply;
mod background;
mod checkpoints;
mod comments;
mod company;
mod decoding;
mod faults;
mod flask;
mod gateway;
mod index;
mod isolation;
mod local_models;
mod long;
mod peers;
mod process;
mod routing;
mod speculation;
mod tab;
mod transport;
mod tuning;
mod vectors;

use anyhow::Context;

const SMALLEST_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const TINIEST_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Which {
    /// Time to last token over 20 writes, against the model's own time
    #[default]
    Speculation,
    /// Questions and edits on Flask, with the real local model; needs pip
    Flask,
    /// What a merge costs, in process and beside `git apply`
    Apply,
    /// The engine's rewrites with a prediction, beside llama-server's; needs pip
    Decoding,
    /// Doc comments as queries, by terms, by vectors and by both; needs pip
    Comments,
    /// Time until SymPy is searchable, beside semble, and until 100,000 lines have vectors; needs pip
    Index,
    /// Indexing, search and edits on Linux 6.1, beside tree-sitter and rg; needs Debian 12's apt
    Linux,
    /// A scan of a million vectors, beside a plain read of memory
    Vectors,
    /// The router on simulated deployments, beside an oracle, and its learner on llama-server
    Routing,
    /// The gateway's throughput and memory, beside nginx and LiteLLM; needs wrk, nginx and pip
    Gateway,
    /// Large requests after an idle spell, beside an untuned socket; needs root and iproute2
    Transport,
    /// A task of reads, edits and commands, beside Codex CLI and opencode; needs npm and pip
    Peers,
    /// 500 steps in a window of 16,000 tokens
    Long,
    /// A command's checkpoint in a small tree and in one of 80,000 files, beside a shadow git repository
    Checkpoints,
    /// Replayed typing with the real 135M model, beside llama-server; needs pip
    Tab,
    /// The same typing while the agent uses the engine; needs pip
    TabAgent,
    /// The same typing while Linux is indexed; needs pip and Debian 12's apt
    TabIndexing,
    /// What ibeam adds to an instant model, and the completions that one server core carries
    TabCost,
    /// Background runs that mend a real package, and Temporal's histories over 1,000 steps; needs pip
    Background,
    /// One such run with the real local model; needs pip
    BackgroundLocal,
    /// 200 background runs, while workers, the server, Temporal and the model keep failing
    Faults,
    /// A teammate's first index of SymPy, beside a walk and a hash; needs pip
    Teammate,
    /// 200 clients sync at once, after the server has lost its index; needs pip
    IndexLoss,
    /// Tab beside a runaway template, and beside an index job that spins
    Stuck,
    /// A shared server's memory and open files over 20 minutes; needs pip
    Soak,
    /// A filter learned from simulated typing with the real 135M model, on other packages; needs pip
    TabFilter,
    /// The 135M model before and after an hour's tuning; needs pip and micromamba
    Tuning,
}

pub fn run(which: Which) -> anyhow::Result<()> {
    // These time code that runs in this process, so this program must be optimised too.
    let is_trial_run = std::env::var_os("IBEAM_BENCH_PROGRAM").is_some();
    if cfg!(debug_assertions)
        && !is_trial_run
        && matches!(
            which,
            Which::Apply
                | Which::Linux
                | Which::Peers
                | Which::Routing
                | Which::TabCost
                | Which::Transport
        )
    {
        let mut again = crate::build::cargo();
        again.args(["run", "--quiet", "--release", "--package", "xtask", "--"]);
        let status = again.args(std::env::args_os().skip(1)).status()?;
        anyhow::ensure!(status.success(), "the benchmark failed");
        return Ok(());
    }
    match which {
        Which::Speculation => speculation::run(),
        Which::Apply => apply::run(),
        Which::Comments => comments::run(),
        Which::Decoding => decoding::run(),
        Which::Index => index::run(),
        Which::Linux => index::linux::run(),
        Which::Vectors => vectors::run(),
        Which::Flask => flask::run(),
        Which::Routing => routing::run(),
        Which::Gateway => gateway::run(),
        Which::Transport => transport::run(),
        Which::Peers => peers::run(),
        Which::Long => long::run(),
        Which::Checkpoints => checkpoints::run(),
        Which::Tab => tab::beside_peer(),
        Which::TabAgent => tab::beside_agent(),
        Which::TabIndexing => tab::while_indexing(),
        Which::TabCost => tab::cost::run(),
        Which::Background => background::run(),
        Which::BackgroundLocal => background::with_local_model(),
        Which::Faults => faults::run(),
        Which::Teammate => company::teammate::run(),
        Which::IndexLoss => company::after_loss(),
        Which::Stuck => company::stuck::run(),
        Which::Soak => company::soak::run(),
        Which::TabFilter => tab::quiet::run(),
        Which::Tuning => tuning::run(),
    }
}

fn setting(variable: &str, default: usize) -> anyhow::Result<usize> {
    let value = std::env::var(variable).map_or(Ok(default), |text| text.parse());
    value.with_context(|| format!("{variable} must be a number"))
}

fn median<T: Copy + PartialOrd>(values: Vec<T>) -> T {
    percentile(values, 50)
}

fn percentile<T: Copy + PartialOrd>(mut values: Vec<T>, percent: usize) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    values[values.len() * percent / 100]
}
