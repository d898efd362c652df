//! Starting, guarding and ending the process, and where its model comes from.

use std::path::Path;

use axum::Router;
use axum::http::{Method, StatusCode};
use axum::response::IntoResponse;
use ibeam_host::engine::EngineEvent;
use ibeam_host::hub::Hub;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use crate::harness::{Engine, KEY, MODEL, ask, command, json_of, startup, supervised, with};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Points `command` at a mock hub and a cache of its own.
async fn isolate(command: &mut Command, cache: &TempDir, hub: Router) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    command.env("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
    command.env("HF_HUB_CACHE", cache.path()).env_remove("HF_HUB_OFFLINE").env_remove("HF_TOKEN");
    tokio::spawn(axum::serve(listener, hub).into_future());
}

fn hub_answering(status: StatusCode) -> Router {
    Router::new().fallback(async move || status)
}

/// The notices of a start that must fail, and then its last message.
async fn failed_start(args: &[&str], hub: Router) -> (String, String) {
    let (mut command, cache) = (supervised(args), TempDir::new().unwrap());
    isolate(&mut command, &cache, hub).await;
    let mut child = command.spawn().unwrap();
    let mut events = startup(&mut child).await;
    let _open = child.stdin.take();
    assert_eq!(child.wait().await.unwrap().code(), Some(1));
    let Some(EngineEvent::Failed { message }) = events.pop() else { panic!("{events:?}") };
    (format!("{events:?}"), message)
}

async fn link_model_into(folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        let path = Hub::from_env().unwrap().fetch(MODEL, file, |_, _| {}).await.unwrap();
        std::os::unix::fs::symlink(path, folder.join(file)).unwrap();
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_build_has_avx2_kernels() {
    assert!(ibeam_engine::machine::has_avx2_kernels());
}

#[tokio::test]
async fn only_the_health_check_is_open() {
    let engine = Engine::start().await;
    let get = |path: &str| engine.client.get(engine.info.base_url.replace("/v1", path));
    assert_eq!(get("/healthz").send().await.unwrap().status(), 200);
    for path in ["/v1/models", "/v1/chat/completions", "/other"] {
        assert_eq!(get(path).send().await.unwrap().status(), 401);
        assert_eq!(get(path).bearer_auth("wrong").send().await.unwrap().status(), 401);
    }
    let models = json_of(get("/v1/models").bearer_auth(KEY).send().await.unwrap()).await;
    assert_eq!(models["data"][0]["id"], MODEL);
    assert_eq!((engine.info.context_tokens, engine.info.parameters / 1_000_000), (1024, 134));
}

#[tokio::test]
async fn it_prints_nothing_of_requests_and_exits_when_its_input_closes() {
    let engine = Engine::start().await;
    engine.chat(&ask("Say something private.", 4)).await;
    // llama.cpp prints a grammar that it cannot parse.
    let schema = json!({ "type": "string", "pattern": "^private[a-z]{900000}$" });
    let format = json!({ "type": "json_schema", "json_schema": { "schema": schema } });
    engine.refusal(&with(&ask("Hello.", 4), json!({ "response_format": format }))).await;

    let output = engine.child.wait_with_output().await.unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "");
}

#[tokio::test]
async fn it_listens_on_loopback_only() {
    let (mut command, cache) =
        (command(&["serve", "--listen", "0.0.0.0:0"]), TempDir::new().unwrap());
    isolate(&mut command, &cache, hub_answering(StatusCode::NOT_FOUND)).await;
    let output = command.output().await.unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("loopback only"));
}

#[tokio::test]
async fn a_hub_that_lacks_the_default_leads_to_the_fallback() {
    let (notices, failure) = failed_start(&[], hub_answering(StatusCode::FORBIDDEN)).await;
    assert!(notices.contains("only small edits"), "{notices}");
    assert!(failure.contains("from HuggingFaceTB/SmolLM2-1.7B-Instruct"), "{failure}");
}

#[tokio::test]
async fn tab_has_a_default_and_a_fallback_of_its_own() {
    let (notices, failure) = failed_start(&["--tab"], hub_answering(StatusCode::FORBIDDEN)).await;
    assert!(notices.contains("Qwen2.5-Coder-0.5B"), "{notices}");
    assert!(failure.contains(&format!("from {MODEL}")), "{failure}");
}

#[tokio::test]
async fn a_broken_hub_leads_to_the_fallback_only_if_that_is_cached() {
    let (notices, failure) = failed_start(&[], hub_answering(StatusCode::BAD_GATEWAY)).await;
    assert_eq!(notices, "[]");
    assert!(failure.contains("cannot reach the model hub"), "{failure}");

    let (mut fetch, cache) = (command(&["fetch"]), TempDir::new().unwrap());
    let repository = cache.path().join("models--HuggingFaceTB--SmolLM2-1.7B-Instruct");
    link_model_into(&repository.join("snapshots").join(COMMIT)).await;
    std::fs::create_dir(repository.join("refs")).unwrap();
    std::fs::write(repository.join("refs/main"), COMMIT).unwrap();
    isolate(&mut fetch, &cache, hub_answering(StatusCode::BAD_GATEWAY)).await;

    let [first, again] = [fetch.output().await.unwrap(), fetch.output().await.unwrap()];
    let notices = String::from_utf8_lossy(&first.stderr);
    assert!(notices.contains("only small edits") && notices.contains("Converting"), "{notices}");
    assert!(!String::from_utf8_lossy(&again.stderr).contains("Converting"));
    assert_eq!(first.stdout, again.stdout);

    let path = String::from_utf8(first.stdout).unwrap();
    let mut child = supervised(&["--model", path.trim_end()]).spawn().unwrap();
    assert!(matches!(&startup(&mut child).await[..], [EngineEvent::Ready(_)]));
}

#[tokio::test]
async fn a_download_is_announced_with_its_size_and_its_failure_explained() {
    let hub = Router::new().fallback(async |method: Method| {
        let headers = [("x-repo-commit", COMMIT), ("etag", COMMIT), ("x-linked-size", "25000000")];
        match method {
            Method::HEAD => headers.into_response(),
            _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    });
    let (notices, failure) = failed_start(&[], hub).await;
    assert!(notices.contains("Qwen3-4B-Instruct-2507-GGUF (25.00 MB)"), "{notices}");
    assert!(failure.contains("failed: the hub answered 500"), "{failure}");
}

#[tokio::test]
async fn an_unusable_local_model_is_named_with_the_reason() {
    let folder = TempDir::new().unwrap();
    let failure = async |path: &Path| {
        let args = ["--model", path.to_str().unwrap()];
        failed_start(&args, hub_answering(StatusCode::NOT_FOUND)).await.1
    };
    let gguf = folder.path().join("model.gguf");
    assert!(failure(&gguf).await.contains("there is no file"));
    std::fs::write(&gguf, "GGUF, but cut short").unwrap();
    assert!(failure(&gguf).await.contains("damaged"));

    link_model_into(folder.path()).await;
    std::fs::remove_file(folder.path().join("config.json")).unwrap();
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "bert"}"#).unwrap();
    assert!(failure(folder.path()).await.contains("only Llama models"));
}
