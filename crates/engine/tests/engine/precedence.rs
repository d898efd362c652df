//! Tab goes first, and the work that gave way loses nothing.

use std::fs::File;

use ibeam_host::engine::LOCK_VARIABLE;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Engine, MODEL, ask, complete, supervised, with};

const COUNT: &str = "1, 2, 3, 4, 5, 6, 7, 8,";

/// Without drafts, it takes a pass for each token.
fn slowly(request: &Value) -> Value {
    with(request, json!({ "speculate": false }))
}

fn text_of(stream: &[u8]) -> String {
    let stream = String::from_utf8_lossy(stream);
    let events = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    let choices = events.filter_map(|event| serde_json::from_str::<Value>(event).ok());
    let text = |chunk: Value| {
        let choice = &chunk["choices"][0];
        choice["text"].as_str().or(choice["delta"]["content"].as_str()).map(str::to_owned)
    };
    choices.filter_map(text).collect()
}

/// Sends Tab's request once `other` is being written, and checks that it ends first.
async fn check_overtakes(engine: &Engine, other: &Value) {
    let alone = engine.chat(other).await.text;
    let mut response = engine.post(&with(other, json!({ "stream": true }))).await;
    let mut stream = Vec::new();
    while text_of(&stream).is_empty() {
        stream.extend(response.chunk().await.unwrap().unwrap());
    }
    let rest = response.bytes();
    let (tab, mut rest) = (complete("import nump", 1), std::pin::pin!(rest));
    tokio::select! {
        reply = engine.chat(&tab) => assert!(reply.text.starts_with('y')),
        _ = &mut rest => panic!("Tab had to wait"),
    }
    stream.extend(rest.await.unwrap());
    assert_eq!(text_of(&stream), alone);
}

async fn sharing(folder: &TempDir) -> (Engine, File) {
    let lock = folder.path().join("engine.lock");
    let mut command = supervised(&["--model", MODEL, "--context-tokens", "1024"]);
    (Engine::of(command.env(LOCK_VARIABLE, &lock)).await, File::open(lock).unwrap())
}

#[tokio::test]
async fn tab_overtakes_work_done_ahead_and_the_agents_which_both_go_on() {
    let engine = Engine::start().await;
    let ahead = with(&complete(COUNT, 100), json!({ "priority": "ahead" }));
    check_overtakes(&engine, &slowly(&ahead)).await;
    let mut chat = ask("Count to 100.", 100);
    let prefill = json!({ "role": "assistant", "content": COUNT });
    chat["messages"].as_array_mut().unwrap().push(prefill);
    check_overtakes(&engine, &slowly(&chat)).await;
}

#[tokio::test]
async fn an_engine_holds_the_lock_just_while_it_serves_tab() {
    let folder = TempDir::new().unwrap();
    let (engine, lock) = sharing(&folder).await;
    let endless = with(&slowly(&complete(COUNT, 900)), json!({ "stream": true }));
    let mut response = engine.post(&endless).await;
    while text_of(&response.chunk().await.unwrap().unwrap()).is_empty() {}
    assert!(lock.try_lock().is_err());
    drop(response);
    tokio::task::spawn_blocking(move || lock.lock()).await.unwrap().unwrap();
}

#[tokio::test]
async fn other_work_pauses_for_another_engines_tab_but_is_never_starved() {
    let folder = TempDir::new().unwrap();
    let (engine, lock) = sharing(&folder).await;
    let free = engine.chat(&ask("Hello.", 1)).await.text;
    lock.lock_shared().unwrap();
    let began = std::time::Instant::now();
    assert_eq!(engine.chat(&ask("Hello.", 1)).await.text, free);
    // A busy machine can only make it longer.
    assert!(began.elapsed().as_secs() >= 1);
}
