//! ibeam's own share of a completion, with a model that answers at once.

use std::time::Duration;

use anyhow::{Context, ensure};
use axum::body::Bytes;
use axum::serve::ListenerExt;
use futures::{StreamExt, TryStreamExt, stream};
use ibeam_protocol::tab::tab_client::TabClient;
use ibeam_protocol::tab::{CompleteRequest, Snippet};
use ibeam_testkit::{Editor, Sandbox, SharedServer};
use serde_json::json;
use tokio::net::TcpListener;
use tonic::transport::Channel;

use super::editor::Typing;
use super::replay::Contender;
use super::typist::Passage;
use crate::bench::percentile;
use crate::bench::process::processor_time;

/// Its first character is one that nobody types, so every key needs the model.
const PIECES: [&str; 4] = ["ünknown", "(first,", " second)", "\n"];
/// Lets work that follows a reply end, as it would between a person's keys.
const GAP: Duration = Duration::from_millis(20);
const CLIENTS: usize = 32;
const REQUESTS: usize = 40_000;
const WANTED_A_SECOND: f64 = 20_000.0;
const MAX_ADDED: Duration = Duration::from_millis(5);

pub fn run() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let port = runtime.block_on(instant_model())?;
    let (sandbox, passages) = super::workspace(&format!(
        "[[deployment]]\nname = \"instant\"\napi = \"openai\"\nmodel = \"instant\"\n\
         base_url = \"http://127.0.0.1:{port}/v1\"\nroles = [\"tab\"]\nfim = \"qwen\"\n"
    ))?;
    let waits = time_keys(&sandbox, &passages)?;
    let [calls] = super::usage(&sandbox, "instant", ["requests"])?;
    let (keys, [median, p95]) = (waits.len(), [50, 95].map(|it| percentile(waits.clone(), it)));
    println!("From a key to its suggestion: median {median:.2?}, p95 {p95:.2?}");
    println!("{keys} keys made {calls} calls");

    sandbox.ibeam(&["stop"]).succeeded();
    let server = sandbox.serve();
    let before = processor_time(server.pid())?;
    runtime.block_on(load(&server, &passages))?;
    let rate = REQUESTS as f64 / (processor_time(server.pid())? - before).as_secs_f64();
    let cores = WANTED_A_SECOND / rate;
    println!("One server core carries {rate:.0} a second, so {WANTED_A_SECOND} need {cores:.1}");
    ensure!(p95 < MAX_ADDED, "ibeam adds over {MAX_ADDED:?}");
    Ok(())
}

pub async fn instant_model() -> anyhow::Result<u16> {
    let event = |text, finish: Option<&str>| {
        let choice = json!({ "index": 0, "text": text, "finish_reason": finish });
        format!("data: {}\n\n", json!({ "choices": [choice] }))
    };
    let events = PIECES.map(|piece| event(piece, None)).concat() + &event("", Some("stop"));
    let reply = ([("content-type", "text/event-stream")], Bytes::from(events + "data: [DONE]\n\n"));
    let answer = axum::routing::post(async move |_request: Bytes| reply);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let routes = axum::Router::new().route("/v1/completions", answer);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(port)
}

/// The whole wait, with the editor's and the model's own small parts.
fn time_keys(sandbox: &Sandbox, passages: &[Passage]) -> anyhow::Result<Vec<Duration>> {
    let (mut typing, mut waits) = (Typing::new(Editor::ready(sandbox)), Vec::new());
    for passage in passages {
        typing.open(passage)?;
        for stroke in &passage.strokes {
            std::thread::sleep(GAP);
            let pressed = std::time::Instant::now();
            typing.press(&stroke.key, true)?;
            ensure!(!typing.suggestion()?.is_empty(), "a key in {} got nothing", passage.path);
            waits.push(pressed.elapsed());
        }
        typing.close()?;
    }
    Ok(waits)
}

/// Requests of about 6 kB, over one connection for each client.
async fn load(server: &SharedServer, passages: &[Passage]) -> anyhow::Result<()> {
    let requests: Vec<_> = passages.iter().map(request).collect();
    let client = async |number: usize| {
        let channel = Channel::from_shared(format!("http://{}", server.address))?.connect().await?;
        let mut client = TabClient::new(channel);
        for request in requests.iter().cycle().skip(number).take(REQUESTS / CLIENTS) {
            let mut request = tonic::Request::new(request.clone());
            let bearer = format!("Bearer {}", server.token).parse()?;
            request.metadata_mut().insert("authorization", bearer);
            let pieces = client.complete(request).await?.into_inner();
            let text: String = pieces.map_ok(|piece| piece.text).try_collect().await?;
            text.strip_prefix(PIECES[0]).context("the model's reply was lost")?;
        }
        anyhow::Ok(())
    };
    stream::iter(0..CLIENTS).map(client).buffer_unordered(CLIENTS).try_collect().await
}

fn request(Passage { path, text, start, .. }: &Passage) -> CompleteRequest {
    let part = |from: usize, to: usize| {
        text[text.floor_char_boundary(from)..text.floor_char_boundary(to)].to_owned()
    };
    CompleteRequest {
        path: path.clone(),
        language: "python".to_owned(),
        snippets: vec![Snippet { path: "related.py".to_owned(), text: part(0, 2000) }],
        prefix: part(start.saturating_sub(3000), *start),
        suffix: part(*start, start + 1000),
        max_tokens: 32,
        ..CompleteRequest::default()
    }
}
