//! Next edits that a model proposes.

use std::sync::{Arc, Mutex};

use ibeam_testkit::{Gate, Request};

use super::*;

const POINT: &str = "class Point:\n    def __init__(self, x, y«→, z»):\n        self.x = x\n        \
    self.y = y\n\n    def size(self):\n        a = self.x\n        b = self.y\n        c = a * a\n        \
    d = b * b\n        return c + d\n";

type Reply = fn(&str) -> Step;
type Rewrite = Box<dyn Fn(&str) -> Step + Send>;

/// A model that answers with what `rewrite` makes of the region.
struct Rewriter {
    editor: Editor,
    rewrite: Arc<Mutex<Rewrite>>,
    model: ScriptedModel,
    sandbox: Sandbox,
}

impl Rewriter {
    fn start() -> Self {
        let rewrite = Arc::new(Mutex::new(Box::new(say) as Rewrite));
        let script = rewrite.clone();
        let (sandbox, model) = tab_model("next_edit = 'sweep'", move |prompt| {
            section(prompt, "current/").map_or_else(Step::new, |it| script.lock().unwrap()(it))
        });
        Self { editor: Editor::ready(&sandbox), rewrite, model, sandbox }
    }

    fn replies(&self, rewrite: impl Fn(&str) -> Step + Send + 'static) {
        *self.rewrite.lock().unwrap() = Box::new(rewrite);
    }

    fn replaces(&self, old: &'static str, new: &'static str) {
        self.replies(move |region| say(&region.replace(old, new)));
    }

    fn prompts(&self) -> Vec<String> {
        let requests = self.model.requests().into_iter().filter(is_rewrite);
        requests.map(|it| it.body["prompt"].as_str().unwrap().to_owned()).collect()
    }
}

fn is_rewrite(request: &Request) -> bool {
    request.body["prompt"].as_str().is_some_and(|it| section(it, "current/").is_some())
}

fn section<'a>(prompt: &'a str, name: &str) -> Option<&'a str> {
    Some(prompt.split("<|file_sep|>").find(|it| it.starts_with(name))?.split_once('\n')?.1)
}

#[test]
fn a_rewrite_becomes_small_edits_and_leads_on_to_the_next() {
    let mut it = Rewriter::start();
    for (opening, ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let asked = it.prompts().len();
        change(&mut it.editor, "a.py", &format!("{opening}{}", POINT.replace('\n', ending)));
        it.replaces("self.y = y\n", "self.y = y\n        self.z = z\n");
        let first = proposal(&mut it.editor, "a.py").unwrap();
        assert_eq!(first[0]["newText"], format!("        self.z = z{ending}"));
        assert_eq!(proposal(&mut it.editor, "a.py").as_ref(), Some(&first));
        assert_eq!(it.prompts().len(), asked + 1);
        let prompt = &it.prompts()[asked];
        assert_has(section(prompt, "original/a.py").unwrap(), "(self, x, y):\n");
        assert_has(section(prompt, "current/a.py").unwrap(), "(self, x, y, z):\n");
        assert_has(section(prompt, "a.py.diff").unwrap(), "(self, x, y, z):\n");
        it.editor.apply("a.py", &first);

        it.replies(|region| {
            say(&region.replace("c + d", "c + d + self.z").replace("Point", "Spot"))
        });
        let second = proposal(&mut it.editor, "a.py").unwrap();
        assert_eq!([&second[0]["newText"], &second[1]["newText"]], ["Spot", " + self.z"]);
        it.editor.apply("a.py", &second);
        let wanted = POINT.replace("«→, z»", ", z").replace("= y\n", "= y\n        self.z = z\n");
        let wanted = wanted.replace("c + d", "c + d + self.z").replace("Point", "Spot");
        assert_eq!(it.editor.text("a.py"), format!("{opening}{}", wanted.replace('\n', ending)));
    }
}

#[test]
fn the_region_is_21_lines_and_what_runs_past_it_is_dropped() {
    let mut it = Rewriter::start();
    let lines =
        |range: std::ops::Range<u32>| range.map(|n| format!("v{n} = {n}\n")).collect::<String>();
    change(&mut it.editor, "a.py", &format!("{}«→import os»\n{}", lines(0..50), lines(50..99)));
    it.replies(|region| say(&(region.replace("= 55", "= os.sep") + "v60 = 60\nv61 = 61\n")));
    let edits = proposal(&mut it.editor, "a.py").unwrap();
    assert_eq!(edits.as_array().unwrap().len(), 1);
    assert_eq!(edits[0]["range"]["start"], json!({ "line": 56, "character": 6 }));
    let region = format!("{}import os\n{}", lines(40..50), lines(50..60));
    assert_eq!(section(&it.prompts()[0], "current/").unwrap().trim_end(), region.trim_end());
}

#[test]
fn bad_rewrites_are_refused() {
    let mut it = Rewriter::start();
    let bad: [(&str, Reply); 10] = [
        ("the same", say),
        ("empty", |_| Step::new()),
        ("only blanks", |it| say(&it.replace("= x\n", "= x  \n\n"))),
        ("undone", |it| say(&it.replace(", z", "").replace("c + d", "d + c"))),
        ("cut short", |it| say(&it.replace("= x", "= z")).cut_by_limit()),
        ("stopped early", |it| say(&it.replace("        return c + d\n", ""))),
        ("deleted", |it| {
            say(&[&it[..it.find("        a =").unwrap()], "        return c + d\n"].concat())
        }),
        ("stopped in the last line", |it| say(&it.replace(" + d\n", ""))),
        ("broken", |it| say(&it.replace("a * a", "a * (a"))),
        ("a placeholder", |it| say(&it.replace("a * a", "'<secret:0123456789ab>'"))),
    ];
    for (count, (name, rewrite)) in bad.into_iter().enumerate() {
        change(&mut it.editor, "a.py", POINT);
        it.replies(rewrite);
        assert_eq!(proposal(&mut it.editor, "a.py"), None, "{name}");
        assert_eq!(it.prompts().len(), count + 1, "{name}");
    }
    change(&mut it.editor, "a.py", "import os\n«import sys\n→»x = 1\n");
    it.replaces("import os\n", "import os\nimport sys\n");
    assert_eq!(proposal(&mut it.editor, "a.py"), None, "a deleted line came back");

    change(&mut it.editor, "a.py", POINT);
    it.replaces("a * a", "a * z");
    assert!(proposal(&mut it.editor, "a.py").is_some());
    it.editor.notify("ibeam/dismissNextEdit", json!({}));
    it.editor.type_keys("a.py", "=0");
    assert_eq!(proposal(&mut it.editor, "a.py"), None, "it was dismissed");
}

#[test]
fn secrets_and_hidden_files_stay_here() {
    let mut it = Rewriter::start();
    let secret = ["ghp_", "aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5"].concat();
    it.sandbox.write(".ibeamignore", "private.py\n");
    change(&mut it.editor, "private.py", "def f(«n→confidential»):\n    return n\n");
    assert_eq!(proposal(&mut it.editor, "private.py"), None);

    let text = format!("key = login('{secret}'«→, 1»)\nother = 0\n");
    change(&mut it.editor, "a.py", &text);
    it.replaces("key =", "token =");
    assert_eq!(proposal(&mut it.editor, "a.py"), None);
    change(&mut it.editor, "a.py", &text);
    it.replaces("other = 0", "other = key");
    assert_eq!(
        accept(&mut it.editor, "a.py"),
        Some(format!("key = login('{secret}', 1)\nother = key\n"))
    );

    assert_has(&it.prompts()[1], "<secret:");
    let sent: String = it.model.requests().iter().map(|it| it.body.to_string()).collect();
    assert!(!sent.contains(&secret) && !sent.contains("confidential") && !sent.contains("private"));
}

#[test]
fn a_code_action_asks_the_model_only_if_invoked_and_does_not_wait_long() {
    let (mut it, never) = (Rewriter::start(), Gate::new());
    it.replies(move |_| say("class").wait(&never));
    change(&mut it.editor, "a.py", POINT);
    let at = it.editor.at_cursor("a.py");
    let range = json!({ "start": at["position"], "end": at["position"] });
    for trigger in [json!(null), json!(2), json!(1)] {
        assert_eq!(it.prompts().len(), 0);
        let context = json!({ "diagnostics": [], "triggerKind": trigger });
        let params =
            json!({ "textDocument": at["textDocument"], "range": range, "context": context });
        assert_eq!(it.editor.request("textDocument/codeAction", params), json!([]));
    }
}

#[test]
fn typing_cancels_a_rewrite_at_the_model() {
    let (mut it, never) = (Rewriter::start(), Gate::new());
    it.replies(move |_| say("class").wait(&never));
    change(&mut it.editor, "a.py", POINT);
    let pending = it.editor.send("ibeam/nextEdit", it.editor.at_cursor("a.py"));
    it.model.wait_until(|all| all.iter().any(is_rewrite));
    it.editor.type_keys("a.py", "=");
    assert_eq!(it.editor.wait(pending).result, json!(null));
    it.model.wait_until(|all| all.iter().any(|it| is_rewrite(it) && it.cancelled));
}
