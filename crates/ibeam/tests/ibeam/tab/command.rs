//! `ibeam complete`.

use ibeam_testkit::{Outcome, Sandbox, ScriptedModel, Step};
use serde_json::json;

use super::{FILE, Prompt, QWEN};
use crate::{assert_has, sandbox, say};

fn with_model(reply: Step) -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = (sandbox(), ScriptedModel::with(move |_| reply.clone()));
    sandbox.use_model(&model, "openai", QWEN);
    (sandbox, model)
}

fn complete(sandbox: &Sandbox, file: &str, line: &str, column: &str) -> Outcome {
    sandbox.ibeam(&["complete", file, "--line", line, "--column", column, "--json"])
}

#[test]
fn columns_count_characters_and_the_text_is_only_to_be_inserted() {
    let (sandbox, model) = with_model(say("a, b):\n    pass"));
    sandbox.write(FILE, b"\xef\xbb\xbfif \xf0\x9f\x98\x80()\r\n# \xf1\r\n");
    assert_eq!(complete(&sandbox, FILE, "1", "6").succeeded().json(), json!({ "text": "a, b" }));
    let [request] = &model.requests()[..] else { panic!("{:?}", model.requests()) };
    let prompt = Prompt::of(&request.body);
    assert_eq!((&*prompt.prefix, &*prompt.suffix), ("if 😀(", ")\n# \u{fffd}\n"));

    let plain = sandbox.ibeam(&["complete", FILE, "--line", "1", "--column", "6"]);
    assert_eq!(plain.succeeded().stdout, "a, b\n");
}

#[test]
fn an_indexed_workspace_gives_related_code() {
    let (sandbox, model) = with_model(say("url)"));
    sandbox.write(FILE, "page = fetch_with_retries(");
    sandbox.ibeam(&["index"]).succeeded();
    // A search does not wait long for a busy watcher.
    crate::eventually(|| {
        assert_eq!(complete(&sandbox, FILE, "1", "27").succeeded().json()["text"], "url)");
        Prompt::of(&model.requests().pop().unwrap().body).related.contains("attempts=3")
    });
}

#[test]
fn with_nothing_to_offer_or_in_a_hidden_file_the_text_is_empty() {
    let (sandbox, model) = with_model(say("\n"));
    sandbox.write(".env", "KEY=");
    let hidden = complete(&sandbox, ".env", "1", "5").succeeded();
    assert_eq!((hidden.json(), model.requests().len()), (json!({ "text": "" }), 0));
    assert_has(&hidden.stderr, "a known place for secrets");
    sandbox.write(FILE, "");
    assert_eq!(complete(&sandbox, FILE, "1", "1").succeeded().json(), json!({ "text": "" }));
}

#[test]
fn a_wrong_place_or_a_failing_model_is_an_error() {
    let (sandbox, _model) = with_model(Step::http_error(400, json!({ "error": "no such model" })));
    sandbox.write(FILE, "é = 1\r\n");
    sandbox.write("blob", "\0");
    complete(&sandbox, FILE, "3", "1").failed_with("no line 3; give one from 1 to 2");
    complete(&sandbox, FILE, "1", "7").failed_with("no column 7; give one from 1 to 6");
    complete(&sandbox, "gone.py", "1", "1").failed_with("gone.py does not exist");
    complete(&sandbox, "blob", "1", "1").failed_with("blob is not a text file");
    complete(&sandbox, "../home/config.toml", "1", "1").failed_with("outside the workspace");
    assert_eq!(complete(&sandbox, FILE, "0", "1").code, Some(2));
    complete(&sandbox, FILE, "1", "6").failed_with("no such model");
}
