//! Tab, as an editor and `ibeam complete` get it. `▮` is the cursor.

mod command;
mod context;
mod outages;
mod privacy;
mod properties;
mod shapes;
mod typing;

use std::sync::Arc;

use ibeam_testkit::{Editor, Sandbox, ScriptedModel, Step};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::say;

const QWEN: &str = "roles = ['tab']\nfim = 'qwen'";
/// Gets what a model on a processor gets.
const SLOW_QWEN: &str = "roles = ['tab']\nfim = 'qwen'\nprofile = 'small'";
const FILE: &str = "main.py";

/// The parts of a prompt in Qwen's format.
#[derive(Clone, Debug, Default)]
struct Prompt {
    whole: String,
    related: String,
    prefix: String,
    suffix: String,
    typed: String,
    only_reads: bool,
}

impl Prompt {
    fn of(body: &Value) -> Self {
        let whole = body["prompt"].as_str().unwrap();
        let (related, rest) = whole.split_once("<|fim_prefix|>").unwrap();
        let (prefix, rest) = rest.split_once("<|fim_suffix|>").unwrap();
        let (suffix, typed) = rest.split_once("<|fim_middle|>").unwrap();
        let [whole, related, prefix, suffix, typed] =
            [whole, related, prefix, suffix, typed].map(str::to_owned);
        Self { whole, related, prefix, suffix, typed, only_reads: body["max_tokens"] == 1 }
    }

    fn continues(&self, text: &str) -> bool {
        !self.only_reads && format!("{}{}", self.prefix, self.typed).ends_with(text)
    }
}

/// An editor, and a model that follows a script.
struct Desk {
    editor: Editor,
    model: ScriptedModel,
    sandbox: Sandbox,
}

impl Desk {
    fn new(script: impl Fn(&Prompt) -> Step + Send + Sync + 'static) -> Self {
        Self::at(crate::sandbox(), QWEN, script)
    }

    fn at(
        sandbox: Sandbox,
        deployment: &str,
        script: impl Fn(&Prompt) -> Step + Send + Sync + 'static,
    ) -> Self {
        let model = ScriptedModel::with(move |body| script(&Prompt::of(body)));
        sandbox.use_model(&model, "openai", deployment);
        Self { editor: Editor::ready(&sandbox), model, sandbox }
    }

    /// The model says whatever was last put in the returned cell.
    fn dictating() -> (Self, Arc<Mutex<Step>>) {
        let reply = Arc::new(Mutex::new(say("")));
        let dictated = reply.clone();
        (Self::new(move |_| dictated.lock().clone()), reply)
    }

    fn open(&mut self, text: &str) {
        self.editor.open(FILE, "python", text);
    }

    fn type_keys(&mut self, keys: &str) {
        self.editor.type_keys(FILE, keys);
    }

    /// What a keystroke brings. Empty if nothing.
    fn suggestion(&mut self) -> String {
        self.editor.complete(FILE).unwrap_or_default().1
    }

    /// Asks in so many words, which waits for the whole suggestion, and takes it.
    fn invoke_and_accept(&mut self, path: &str) {
        let mut params = self.editor.at_cursor(path);
        params["context"] = json!({ "triggerKind": 1 });
        let pending = self.editor.send("textDocument/inlineCompletion", params);
        if let Some((range, text)) = self.editor.suggestion(path, &self.editor.wait(pending)) {
            self.editor.replace(path, range, &text);
        }
    }

    fn prompts(&self) -> Vec<Prompt> {
        self.model.requests().iter().map(|request| Prompt::of(&request.body)).collect()
    }

    /// The latest request for what follows this text.
    fn prompt_after(&self, text: &str) -> Option<Prompt> {
        self.prompts().into_iter().rfind(|prompt| prompt.continues(text))
    }

    #[track_caller]
    fn wait_for_prompt(&self, is_wanted: impl Fn(&Prompt) -> bool) -> Prompt {
        self.model
            .wait_until(|requests| requests.iter().any(|it| is_wanted(&Prompt::of(&it.body))));
        self.prompts().into_iter().find(is_wanted).unwrap()
    }

    #[track_caller]
    fn wait_for_cancellation(&self, after: &str) {
        self.model.wait_until(|requests| {
            requests.iter().any(|it| it.cancelled && Prompt::of(&it.body).continues(after))
        });
    }
}

/// Different lines, of about 30 bytes each.
fn filler(lines: usize) -> String {
    (0..lines).map(|number| format!("value_{number:05} = compute({number:05})\n")).collect()
}
