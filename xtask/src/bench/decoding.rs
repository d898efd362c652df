//! How fast the engine rewrites files with a prediction, beside `llama-server`'s n-gram speculation.

mod agreement;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::ensure;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::agreement::Agreement;
use super::SMALLEST_MODEL;
use super::local_models::{self, Reply, Server};
use crate::build::{self, output_of};
use crate::corpus::FLASK;

const MIN_TIMES_PEER: f64 = 1.4;
const MAX_USELESS_COST: f64 = 1.1;
const UNRELATED_TOKENS: u32 = 96;
/// Enough to time the peer's plain decoding, whose text isn't needed.
const PEER_PLAIN_TOKENS: u32 = 24;
const PEER_METHODS: [&str; 2] = [
    "--spec-type ngram-mod",
    "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 16",
];

const PLAIN: &str = "engine, plain";
const PREDICTED: &str = "engine, the old file as prediction";
const CEILING: &str = "engine, its own reply as prediction";
const UNRELATED_PLAIN: &str = "unrelated reply, plain";
const UNRELATED_PREDICTED: &str = "unrelated reply, a useless prediction";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    rewrite: Vec<Rewrite>,
    unrelated: Vec<Unrelated>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rewrite {
    file: String,
    instruction: String,
    old: String,
    new: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unrelated {
    prompt: String,
    prediction_file: String,
}

/// Every server runs throughout and they take turns, so that all meet the same machine.
struct Bench {
    engine: Server,
    stock_engine: Server,
    plain_peer: Server,
    peers: Vec<(&'static str, Server)>,
    /// Each method's tokens and time, in the order first seen.
    totals: Vec<(&'static str, u64, Duration)>,
    is_faithful: bool,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> anyhow::Result<()> {
    let suite: Suite = toml::from_str(include_str!("decoding.toml"))?;
    let (engine, peer) = (build::engine()?, local_models::build_peer()?);
    let weights = output_of(Command::new(&engine).args(["fetch", "--model", SMALLEST_MODEL]))?;
    let (weights, flask) = (weights.trim_end(), tempfile::tempdir()?);
    FLASK.unpack_into(flask.path())?;

    let mut bench = Bench {
        engine: Server::engine(&engine, weights, &[]).await?,
        stock_engine: Server::engine(&engine, weights, &["--stock-kernels"]).await?,
        plain_peer: Server::peer(&peer, weights, "").await?,
        peers: Vec::new(),
        totals: Vec::new(),
        is_faithful: true,
    };
    for method in PEER_METHODS {
        bench.peers.push((method, Server::peer(&peer, weights, method).await?));
    }
    for case in &suite.rewrite {
        bench.rewrite(case, flask.path()).await?;
    }
    for case in &suite.unrelated {
        bench.unrelated(case, flask.path()).await?;
    }
    bench.cancel(flask.path()).await?;
    bench.report()
}

impl Bench {
    async fn rewrite(&mut self, case: &Rewrite, root: &Path) -> anyhow::Result<()> {
        let before = std::fs::read_to_string(root.join(&case.file))?;
        let after = before.replace(&case.old, &case.new);
        ensure!(after != before, "{} lacks {:?}", case.file, case.old);
        // Without its first line written for it, this model returns only the part that it changed.
        let (first_line, rest) = before.split_at(before.find('\n').unwrap_or(0));
        let task = format!("```\n{before}```\nEdit this: {}", case.instruction);
        let request = json!({ "stop": ["```"], "max_tokens": 800, "messages": [
            { "role": "system", "content": "You edit code. Make the change that is asked for, and copy every other line exactly." },
            { "role": "user", "content": task },
            { "role": "assistant", "content": format!("```\n{first_line}") },
        ]});
        println!("## {}", case.file);

        let mut reading = vec![self.engine.read_prompt(&request).await?.took];
        let plain = self.plain(PLAIN, &request).await?;
        let is_right = solid_lines(&format!("{first_line}{}", plain.text())) == solid_lines(&after);
        println!("The rewrite is {}.", if is_right { "right" } else { "wrong" });
        self.drafted(PREDICTED, &request, rest, &plain).await?;
        self.drafted("engine, drafts from the prompt alone", &request, "", &plain).await?;
        self.drafted(CEILING, &request, plain.text(), &plain).await?;

        reading.push(self.stock_engine.read_prompt(&request).await?.took);
        let prediction = json!({ "prediction": { "type": "content", "content": rest } });
        let reply = self.stock_engine.chat(&request, prediction).await?;
        self.record("engine with --stock-kernels, the old file as prediction", &reply, "");

        for position in 0..self.peers.len() {
            let (method, peer) = &self.peers[position];
            reading.push(peer.read_prompt(&request).await?.took);
            let reply = peer.chat(&request, json!({})).await?;
            let is_same = reply.text().trim_end().ends_with(plain.text().trim());
            self.record(method, &reply, if is_same { "the same text" } else { "another text" });
        }
        let tokens = &plain.body["usage"]["prompt_tokens"];
        println!("Reading {tokens} tokens took the two engines and the peers {reading:.1?}.");
        Ok(())
    }

    async fn unrelated(&mut self, case: &Unrelated, root: &Path) -> anyhow::Result<()> {
        let messages = json!([{ "role": "user", "content": case.prompt }]);
        let request = json!({ "messages": messages, "max_tokens": UNRELATED_TOKENS });
        let prediction = std::fs::read_to_string(root.join(&case.prediction_file))?;
        println!("## {}", case.prompt);
        self.engine.read_prompt(&request).await?;
        let plain = self.plain(UNRELATED_PLAIN, &request).await?;
        // Twice each, in mirrored order, since the difference is near the machine's own drift.
        self.drafted(UNRELATED_PREDICTED, &request, &prediction, &plain).await?;
        self.drafted(UNRELATED_PREDICTED, &request, &prediction, &plain).await?;
        self.plain(UNRELATED_PLAIN, &request).await?;

        self.plain_peer.read_prompt(&request).await?;
        let short = json!({ "max_tokens": PEER_PLAIN_TOKENS });
        let reply = self.plain_peer.chat(&request, short).await?;
        self.record("unrelated reply, llama-server, plain", &reply, "");
        Ok(())
    }

    /// Leaves while a long prompt is being read, and sees how long the next request has to wait.
    async fn cancel(&self, root: &Path) -> anyhow::Result<()> {
        let ask = |text: &str| json!({ "messages": [{ "role": "user", "content": text }] });
        let long = ask(&std::fs::read_to_string(root.join("src/flask/logging.py"))?);
        self.engine.read_prompt(&ask("Hello")).await?;
        let alone = self.engine.read_prompt(&ask("Hello")).await?.took;
        let mut longest = Duration::ZERO;
        for milliseconds in [100, 300, 500, 700, 900] {
            let patience = Duration::from_millis(milliseconds);
            let _ = tokio::time::timeout(patience, self.engine.chat(&long, json!({}))).await;
            longest = longest.max(self.engine.read_prompt(&ask("Hello")).await?.took);
        }
        println!("\nOne token takes {alone:.0?}, and at most {longest:.0?} after a cancellation.");
        Ok(())
    }

    async fn plain(&mut self, method: &'static str, request: &Json) -> anyhow::Result<Reply> {
        let more = json!({ "speculate": false, "logprobs": true, "top_logprobs": 5 });
        let reply = self.engine.chat(request, more).await?;
        ensure!(reply.body["choices"][0]["logprobs"].is_object(), "the engine sent no logprobs");
        self.record(method, &reply, "");
        Ok(reply)
    }

    async fn drafted(
        &mut self,
        method: &'static str,
        request: &Json,
        prediction: &str,
        plain: &Reply,
    ) -> anyhow::Result<()> {
        let prediction = json!({ "type": "content", "content": prediction });
        let more = json!({ "prediction": prediction, "logprobs": true, "top_logprobs": 5 });
        let reply = self.engine.chat(request, more).await?;
        let agreement = Agreement::between(plain, &reply);
        self.is_faithful &= agreement.is_sound();
        let guesses = &reply.body["usage"]["completion_tokens_details"];
        let (right, wrong) =
            (&guesses["accepted_prediction_tokens"], &guesses["rejected_prediction_tokens"]);
        self.record(method, &reply, &format!("{right} accepted, {wrong} rejected; {agreement}"));
        Ok(())
    }

    fn record(&mut self, method: &'static str, reply: &Reply, remark: &str) {
        println!("- {method}: {} tokens in {:.1?}. {remark}", reply.tokens(), reply.took);
        match self.totals.iter_mut().find(|total| total.0 == method) {
            Some(total) => *total = (method, total.1 + reply.tokens(), total.2 + reply.took),
            None => self.totals.push((method, reply.tokens(), reply.took)),
        }
    }

    fn speed(&self, method: &str) -> f64 {
        let total = self.totals.iter().find(|total| total.0 == method);
        total.map_or(f64::NAN, |(_, tokens, took)| *tokens as f64 / took.as_secs_f64())
    }

    fn report(&self) -> anyhow::Result<()> {
        println!("\n| Method | Tokens a second | Times plain |\n|---|--:|--:|");
        for (method, ..) in &self.totals {
            let speed = self.speed(method);
            println!("| {method} | {speed:.1} | {:.2} |", speed / self.speed(PLAIN));
        }
        let best_peer = PEER_METHODS.map(|it| self.speed(it)).into_iter().fold(0.0, f64::max);
        let lead = self.speed(PREDICTED) / best_peer;
        let cost = self.speed(UNRELATED_PLAIN) / self.speed(UNRELATED_PREDICTED);
        println!("\nThe engine is {lead:.2} times as fast as the peer's best.");
        println!("With a useless prediction, a token takes {cost:.2} times as long.");
        ensure!(self.is_faithful, "drafting changed a reply, and not at a near tie");
        ensure!(lead >= MIN_TIMES_PEER && cost <= MAX_USELESS_COST, "a target was missed");
        Ok(())
    }
}

fn solid_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.trim().is_empty()).collect()
}
