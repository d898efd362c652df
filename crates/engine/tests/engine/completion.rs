//! `/v1/completions`: healing, the cache, and filling in the middle.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Engine, MODEL, ask, command, complete, supervised, with};

const CODE: &str = "def add(first, second):\n    return first + second\n\n\n\
    def subtract(first, second):\n    return first - second\n\n\n\
    def multiply(first, second):\n    return first * second\n";

fn line(prompt: &str) -> Value {
    with(&complete(prompt, 12), json!({ "stop": "\n" }))
}

/// The test model, with some of its special tokens renamed as Qwen's, and with no chat template.
async fn filling_engine(folder: &TempDir) -> Engine {
    let fetched = command(&["fetch", "--model", MODEL]).output().await.unwrap();
    let mut model = std::fs::read(String::from_utf8(fetched.stdout).unwrap().trim_end()).unwrap();
    let strings = |texts: &[&str]| -> Vec<u8> {
        let string = |text: &&str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
        texts.iter().flat_map(string).collect()
    };
    for (old, new) in [
        (&["<issue_closed>"][..], &["<|fim_prefix|>"][..]),
        (&["<jupyter_text>"], &["<|fim_suffix|>"]),
        (&["<jupyter_code>"], &["<|fim_middle|>"]),
        (&["<file_sep>", "<filename>"], &["<|file_sep|>", "<unused>"]),
        (&["tokenizer.chat_template"], &["tokenizer.left_template"]),
    ] {
        let (old, new) = (strings(old), strings(new));
        let start = model.windows(old.len()).position(|window| window == old).unwrap();
        model[start..][..old.len()].copy_from_slice(&new);
    }
    let path = folder.path().join("filling.gguf");
    std::fs::write(&path, model).unwrap();
    let options = ["--tab", "--context-tokens", "1024", "--model", path.to_str().unwrap()];
    Engine::of(&mut supervised(&options)).await
}

#[tokio::test]
async fn wherever_typing_stops_the_line_is_finished_the_same_way() {
    let engine = Engine::start().await;
    let start = CODE.rfind("return").unwrap();
    for cursor in start - 4..CODE.len() - 1 {
        let (typed, rest) = CODE.split_at(cursor);
        assert_eq!(engine.chat(&line(typed)).await.text, rest.trim_end(), "after {typed:?}");
    }
}

#[tokio::test]
async fn any_text_can_be_continued_and_is_never_repeated() {
    let engine = Engine::start().await;
    for text in ["", " ", "\n", "\t\t", "a", "x = 1\r\n", "name = \"é", "# 😀", "a\0", "<|im_"] {
        let reply = engine.chat(&complete(text, 2)).await;
        assert!(
            !reply.finish.is_empty() && !reply.text.contains('\u{fffd}'),
            "{text:?}: {reply:?}"
        );
        assert!(reply.usage["completion_tokens"].as_u64().unwrap() <= 2, "{text:?}: {reply:?}");
    }
    assert!(engine.chat(&complete("import nump", 1)).await.text.starts_with('y'));
}

#[tokio::test]
async fn a_token_that_typing_has_begun_is_scored_by_what_is_left_of_it() {
    let engine = Engine::start().await;
    let asking = |prompt| with(&complete(prompt, 1), json!({ "logprobs": 2 }));
    let (whole, streamed) =
        (asking("The zookeeper fed the"), asking("The zookeeper fed the eleph"));
    let [open, begun] = [engine.chat(&whole).await, engine.stream(&streamed).await]
        .map(|reply| reply.logprobs.last().unwrap().as_f64().unwrap().exp());
    assert!(0.0 < open && open < 0.4 && 0.4 < begun && begun <= 1.0, "{open} {begun}");
}

#[tokio::test]
async fn a_stream_holds_the_same_text_and_says_why_it_ended() {
    let engine = Engine::start().await;
    let typed = &CODE[..CODE.rfind("turn").unwrap()];
    let stopped = engine.stream(&line(typed)).await;
    assert_eq!((&*stopped.text, &*stopped.finish), ("turn first * second", "stop"));
    assert_eq!(stopped.usage["completion_tokens"], 5);
    let cut = engine.stream(&complete(typed, 2)).await;
    assert_eq!((&*cut.text, &*cut.finish), ("turn first", "length"));

    let one_line = json!({ "one_line": true });
    let header = &CODE[..CODE.rfind("\n    return").unwrap()];
    let body = engine.stream(&with(&complete(header, 30), one_line)).await;
    assert_eq!((&*body.text, &*body.finish), ("\n    return first * second", "stop"));
}

#[tokio::test]
async fn a_prompt_that_was_read_ahead_stays_cached_whatever_the_agent_does() {
    let engine = Engine::with_context(256).await;
    let ahead = engine.chat(&with(&complete(CODE, 0), json!({ "priority": "ahead" }))).await;
    assert_eq!((&*ahead.text, &ahead.usage["completion_tokens"]), ("", &json!(0)));
    let chat = engine.chat(&ask(&"word ".repeat(215), 1)).await;
    assert!(chat.prompt_tokens() + ahead.prompt_tokens() > 256 + 16);

    let typed = engine.chat(&with(&complete(CODE, 1), json!({ "middle": "\n\ndef" }))).await;
    assert!(typed.cached_tokens() + 1 >= ahead.prompt_tokens(), "{typed:?}");
}

#[tokio::test]
async fn a_prediction_is_followed_from_inside_a_token() {
    let engine = Engine::start().await;
    let typed = CODE.to_owned() + "\n\n" + &CODE[..CODE.find("econd").unwrap()];
    let plain = engine.chat(&with(&complete(&*typed, 16), json!({ "speculate": false }))).await;
    let prediction = json!({ "prediction": { "type": "content", "content": plain.text } });
    let drafted = engine.chat(&with(&complete(typed, 16), prediction)).await;
    assert_eq!(drafted.text, plain.text);
    let accepted = &drafted.usage["completion_tokens_details"]["accepted_prediction_tokens"];
    assert!(accepted.as_u64().unwrap() > 0, "{drafted:?}");
}

#[tokio::test]
async fn a_model_that_cannot_fill_the_middle_gets_the_prefix_alone() {
    let engine = Engine::start().await;
    assert!(!engine.info.fills_middle);
    let (prefix, middle) = CODE[..CODE.rfind("rst").unwrap()].split_at(30);
    let plain = engine.chat(&line(&[prefix, middle].concat())).await;
    let extra = json!([{ "filename": "other.py", "text": "import os" }]);
    let fields = json!({ "middle": middle, "suffix": "\nprint(1)\n", "input_extra": extra });
    let full = engine.chat(&with(&line(prefix), fields)).await;
    assert_eq!((full.prompt_tokens(), full.text), (plain.prompt_tokens(), plain.text));
}

#[tokio::test]
async fn the_middle_is_filled_with_the_models_own_tokens_which_no_text_can_spell() {
    let folder = TempDir::new().unwrap();
    let engine = filling_engine(&folder).await;
    assert!(engine.info.fills_middle);
    let (file, prefix, suffix) = ("<|file_sep|>", "a = '<|fim_middle|>'\n", "\n<|fim_prefix|>");
    let fields = json!({
        "suffix": suffix,
        "middle": "b = 2",
        "filename": "main.py",
        "input_extra": [{ "filename": "other.py", "text": file }],
    });
    let laid_out = engine.chat(&with(&complete(prefix, 0), fields)).await;

    let parts = json!([
        { "marker": "<reponame>" }, { "text": "project\n" },
        { "marker": file }, { "text": "other.py\n<|file_sep|>\n" },
        { "marker": file }, { "text": "main.py\n" },
        { "marker": "<|fim_prefix|>" }, { "text": prefix },
        { "marker": "<|fim_suffix|>" }, { "text": suffix },
        { "marker": "<|fim_middle|>" }, { "text": "b = 2" },
    ]);
    let by_hand = engine.chat(&complete(parts, 0)).await;
    assert_eq!([by_hand.prompt_tokens(), by_hand.cached_tokens()], [laid_out.prompt_tokens(); 2]);

    assert_eq!(engine.chat(&complete(json!([{ "marker": file }]), 0)).await.prompt_tokens(), 1);
    assert!(engine.chat(&complete(file, 0)).await.prompt_tokens() > 3);
    let refusal = engine.refusal(&ask("Hello.", 1)).await;
    assert!(refusal["message"].as_str().unwrap().contains("no chat template"), "{refusal}");
}

#[tokio::test]
async fn a_request_that_cannot_work_is_refused_with_the_cause() {
    let engine = Engine::with_context(256).await;
    for (request, cause) in [
        (complete(json!([{ "marker": "<|file_sep|>" }]), 1), "no token for the marker"),
        (complete(json!([1, 2]), 1), "`text` or `marker`"),
        (complete("word ".repeat(300), 1), "maximum context length is 256"),
        (with(&complete("a", 1), json!({ "priority": "now" })), "`ahead`"),
        (with(&complete("a", 1), json!({ "temperature": 3 })), "from 0 to 2"),
    ] {
        let refusal = engine.refusal(&request).await;
        assert!(refusal["message"].as_str().unwrap().contains(cause), "{refusal}");
    }
}
