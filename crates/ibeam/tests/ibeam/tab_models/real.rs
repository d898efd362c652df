//! A tiny real model, on the engine and on llama-server. Both need `ibeam-engine`, which
//! `cargo test --workspace` builds beside `ibeam`.

use ibeam_testkit::LlamaServer;

use super::*;

const COUNTING: &str = "a1 = 1\na2 = 2\na3 = 3\na4 = 4\n";

fn counting(typed: &str) -> CompleteRequest {
    CompleteRequest { prefix: COUNTING.into(), typed: typed.into(), one_line: true, ..request() }
}

#[test]
fn the_engine_completes_for_tab_and_for_the_gateway() {
    let service = Service::start(
        "[[deployment]]\nname = 'local'\napi = 'engine'\nroles = ['tab']\ncontext_tokens = 2048\n\
         model = 'HuggingFaceTB/SmolLM2-135M-Instruct'",
    );
    let Abilities { suffix_bytes, snippet_bytes, warms, edits, .. } = service.prepare().unwrap().0;
    assert_eq!((suffix_bytes, snippet_bytes, warms, edits), (0, 0, true, false));
    assert_eq!(service.text(CompleteRequest { max_tokens: 0, ..counting("") }), "");
    assert_eq!(service.text(counting("a5 =")), " 5");
    let piece = service.complete(CompleteRequest { scored: true, ..counting("a5 =") }).unwrap();
    let five = piece.scores.iter().find(|score| score.start == 1).unwrap();
    assert!((-0.7..0.0).contains(&five.log_probability), "{piece:?}");

    // Too long for its window, as a prompt that was made for another deployment may be.
    let prefix = format!("{}{}\n{COUNTING}", "é 1 ".repeat(5000), " ".repeat(2200));
    service.text(CompleteRequest { prefix, max_tokens: 1, ..counting("a5 =") });

    let body = json!({"model": "tab", "prompt": format!("{COUNTING}a5 ="), "temperature": 0});
    assert_has(&service.http("POST /v1/completions", &body.to_string()), r#""text":" 5"#);
}

#[test]
fn llama_server_completes_and_finds_the_prompt_in_its_cache() {
    let engine = Path::new(PROGRAM).with_file_name("ibeam-engine");
    let llama = LlamaServer::start(&engine, &["--parallel", "1", "--threads", "1"]);
    let service = Service::start(&format!(
        "[[deployment]]\nname = 'llama'\napi = 'openai'\nroles = ['tab']\nmodel = 'smollm2'\n\
         base_url = '{}'",
        llama.base_url()
    ));
    assert_eq!(service.text(CompleteRequest { max_tokens: 0, ..counting("") }), "");
    let piece = service.complete(CompleteRequest { max_tokens: 2, ..counting("a5 =") }).unwrap();
    assert_eq!(piece, Piece { text: " 5".into(), cut_short: true, scores: Vec::new() });
    let page = service.metrics();
    let cached = page.lines().find(|line| line.starts_with("ibeam_deployment_cached_tokens_total"));
    let cached: f64 = cached.unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(cached >= 20.0, "{page}");
}
