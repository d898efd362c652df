//! Tab's wait at each pause in replayed typing, with the real 135M model.
//!
//! `IBEAM_BENCH_SEED` picks other passages, `IBEAM_BENCH_PAUSES` more or fewer of them, and
//! `IBEAM_BENCH_VERBOSE` prints each suggestion.

pub mod cost;
mod editor;
mod peer;
pub mod quiet;
mod replay;
mod typist;

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_testkit::{Editor, Outcome, Sandbox};
use serde_json::Value;

use self::editor::Typing;
use self::peer::Peer;
use self::replay::{Score, replay};
use self::typist::Passage;
use super::local_models::{self, Server};
use super::{SMALLEST_MODEL, TINIEST_MODEL as MODEL, setting};
use crate::build::{self, engine, output_of};
use crate::corpus::{FLASK, python_files, unpack_linux};

const PAUSES: usize = 100;
const QUESTIONS: [&str; 4] = [
    "How is a request matched to a view function?",
    "Where are sessions signed?",
    "How does a blueprint register its routes?",
    "What happens when a view raises an exception?",
];

const MAX_P95: Duration = Duration::from_secs(1);
const MAX_OF_PEERS_MEDIAN: f64 = 0.5;
const MAX_GROWTH_WHILE_INDEXING: f64 = 1.5;
const MAX_P95_BESIDE_AGENT: Duration = Duration::from_secs(2);

pub fn beside_peer() -> anyhow::Result<()> {
    let (peer, (sandbox, passages)) = (local_models::build_peer()?, workspace_with_engine()?);
    let ours = replay(&mut Typing::new(Editor::ready(&sandbox)), &passages, || true)?;
    let [calls, tokens] = usage(&sandbox, "tab", ["requests", "input_tokens"])?;
    drop(sandbox);
    let context_tokens = (tokens / calls.max(1)) as usize;
    println!("{} keys, with {context_tokens} tokens of context\n\n{}", ours.keys, Score::HEADING);
    ours.print("ibeam", Some(calls));

    let weights = output_of(Command::new(engine()?).args(["fetch", "--model", MODEL]))?;
    let (runtime, mut peers) = (tokio::runtime::Runtime::new()?, Vec::new());
    for (name, at_every_key) in [("at every key", true), ("only at pauses", false)] {
        let server = runtime.block_on(Server::peer(&peer, weights.trim_end(), peer::OPTIONS))?;
        let mut peer = Peer::new(&runtime, &server, context_tokens, at_every_key);
        let score = replay(&mut peer, &passages, || true)?;
        score.print(&format!("llama-server, asked {name}"), Some(peer.calls));
        peers.push(score);
    }

    let best_median = peers.iter().map(|peer| peer.wait(50)).min().unwrap_or_default();
    let ratio = ours.wait(50).div_duration_f64(best_median);
    println!("\nThe median is {ratio:.2} of the peer's better one.");
    ensure!(ours.wait(95) < MAX_P95, "p95 is over {MAX_P95:?}");
    ensure!(ratio <= MAX_OF_PEERS_MEDIAN, "the median is over {MAX_OF_PEERS_MEDIAN} of the peer's");
    ensure!(peers.iter().all(|it| it.exact() <= ours.exact()), "the peer is right more often");
    Ok(())
}

/// With a new server, so that no replay finds the last one's prompts in the cache.
fn new_editor(sandbox: &Sandbox) -> Typing {
    sandbox.ibeam(&["stop"]).succeeded();
    Typing::new(Editor::ready(sandbox))
}

pub fn beside_agent() -> anyhow::Result<()> {
    let (sandbox, passages) = workspace_with_engine()?;
    println!("{}", Score::HEADING);
    replay(&mut new_editor(&sandbox), &passages, || true)?.print("Alone", None);

    let (mut typing, is_typing) = (new_editor(&sandbox), AtomicBool::new(true));
    sandbox.ibeam(&["ask", QUESTIONS[0]]).succeeded();
    let (beside_agent, answers) = std::thread::scope(|scope| {
        let agent = scope.spawn(|| {
            let questions = QUESTIONS.iter().cycle().skip(1);
            let asked = questions.map(|question| sandbox.ibeam(&["ask", question]).succeeded());
            asked.take_while(|_| is_typing.load(Ordering::Relaxed)).count()
        });
        let score = replay(&mut typing, &passages, || true);
        is_typing.store(false, Ordering::Relaxed);
        (score, agent.join())
    });
    let (beside_agent, answers) = (beside_agent?, answers.ok().context("the agent failed")?);
    beside_agent.print(&format!("While the 1.7B model gives {answers} answers"), None);
    ensure!(beside_agent.wait(95) < MAX_P95_BESIDE_AGENT, "the agent holds Tab up");
    ensure!(answers > 0, "Tab starved the agent");
    Ok(())
}

pub fn while_indexing() -> anyhow::Result<()> {
    let (sandbox, passages) = workspace_with_engine()?;
    println!("{}", Score::HEADING);
    let mut alone = replay(&mut new_editor(&sandbox), &passages, || true)?;

    sandbox.ibeam(&["stop"]).succeeded();
    sandbox.write("linux/README", "");
    unpack_linux(&sandbox.workspace().join("linux"), std::iter::empty())?;
    let began = Instant::now();
    let (mut typing, mut index) = (new_editor(&sandbox), sandbox.spawn(&["index", "--json"]));
    let indexing = replay(&mut typing, &passages, || matches!(index.try_wait(), Ok(None)))?;
    let (report, took) = (Outcome::of(index).succeeded().json(), began.elapsed());
    ensure!(!indexing.pauses.is_empty(), "indexing ended before the first pause");
    alone.pauses.truncate(indexing.pauses.len());
    indexing.print(&format!("While {} files are indexed, in {took:.0?}", report["files"]), None);
    alone.print("The same pauses, alone", None);

    let growth = indexing.wait(95).div_duration_f64(alone.wait(95));
    println!("\nIndexing makes p95 {growth:.2} times as long.");
    ensure!(growth <= MAX_GROWTH_WHILE_INDEXING, "indexing slows Tab by more than half");
    Ok(())
}

fn workspace_with_engine() -> anyhow::Result<(Sandbox, Vec<Passage>)> {
    engine()?;
    let deployment = |role: &str, model: &str| {
        format!(
            "[[deployment]]\nname = \"{role}\"\napi = \"engine\"\nmodel = \"{model}\"\n\
             roles = [\"{role}\"]\n"
        )
    };
    workspace(&(deployment("tab", MODEL) + &deployment("agent", SMALLEST_MODEL)))
}

/// Flask, indexed without the lines that will be typed, so that no search can give them away.
fn workspace(settings: &str) -> anyhow::Result<(Sandbox, Vec<Passage>)> {
    let sandbox = Sandbox::new(build::program()?);
    sandbox.configure(settings);
    FLASK.unpack_into(&sandbox.workspace())?;
    let files = python_files(&sandbox.workspace())?;
    let (seed, pauses) = (setting("IBEAM_BENCH_SEED", 1)?, setting("IBEAM_BENCH_PAUSES", PAUSES)?);
    let passages = typist::passages(files, seed as u64, pauses)?;
    passages.iter().for_each(|passage| sandbox.write(&passage.path, &passage.text));
    sandbox.ibeam(&["index", "--wait"]).succeeded();
    Ok((sandbox, passages))
}

/// The server's own counts for a deployment.
fn usage<const N: usize>(
    sandbox: &Sandbox,
    deployment: &str,
    fields: [&str; N],
) -> anyhow::Result<[u64; N]> {
    let models = sandbox.ibeam(&["models", "--json"]).succeeded().json();
    let mut all = models["deployments"].as_array().into_iter().flatten();
    let counts: &Value = all.find(|it| it["name"] == deployment).context("no such deployment")?;
    Ok(fields.map(|field| counts[field].as_u64().unwrap_or_default()))
}
