//! A scripted model that goes by the request alone, so that it says the same to a retry, and to a
//! worker that has taken a job over. It reads OpenAI's dialect.

use serde_json::Value;

use crate::long_task::is_summary;
use crate::{ScriptedModel, Step};

const TASK_HEADING: &str = "\nThe task:\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    Plan,
    Execute,
    Review,
    Repair,
}

/// What one request of a background run asks for.
#[derive(Clone, Debug)]
pub struct Turn {
    pub duty: Duty,
    pub model: String,
    pub task: String,
    /// The whole message that gave the duty.
    pub prompt: String,
    /// The arguments of the calls since that message, less those that a summary has replaced.
    pub calls: Vec<Value>,
    pub results: Vec<String>,
    /// What else ibeam has said since that message.
    pub notes: Vec<String>,
    /// The names of those on offer.
    pub tools: Vec<String>,
}

impl Turn {
    pub fn of(request: &Value) -> Option<Self> {
        let messages = request["messages"].as_array()?;
        let given = messages
            .iter()
            .rposition(|it| it["role"] == "user" && said(it).contains(TASK_HEADING))?;
        let (prompt, since) = (said(&messages[given]), &messages[given + 1..]);
        let (briefing, task) = prompt.rsplit_once(TASK_HEADING)?;
        let duties = [
            ("You are planning", Duty::Plan),
            ("You are reviewing", Duty::Review),
            ("Your change was checked and reviewed", Duty::Repair),
            ("You are working in the background", Duty::Execute),
        ];
        let (_, duty) = duties.into_iter().find(|(words, _)| briefing.contains(words))?;
        let from = |role: &str| since.iter().filter(|it| it["role"] == role).map(said).collect();
        let calls = since.iter().flat_map(|message| functions(&message["tool_calls"], "arguments"));
        Some(Self {
            duty,
            model: request["model"].as_str()?.to_owned(),
            task: task.trim().to_owned(),
            calls: calls.map(|text| serde_json::from_str(&text).unwrap_or_default()).collect(),
            results: from("tool"),
            notes: from("user"),
            tools: functions(&request["tools"], "name"),
            prompt,
        })
    }

    /// What the prompt has between `<name>` and `</name>`, such as the plan, the diff or the checks.
    pub fn section(&self, name: &str) -> &str {
        let rest = self.prompt.split_once(&format!("<{name}>\n")).unwrap_or_default().1;
        rest.split_once(&format!("\n</{name}>")).unwrap_or_default().0
    }

    /// The first line of the part to carry out. It is empty if the plan has only one.
    pub fn part(&self) -> &str {
        let rest = self.prompt.split_once("only this one now:").unwrap_or_default().1;
        rest.trim_start().lines().next().unwrap_or_default()
    }

    /// The next of `steps`, which make one call each, and after them `last_words`.
    pub fn play(&self, steps: impl IntoIterator<Item = Step>, last_words: &str) -> Step {
        steps.into_iter().nth(self.calls.len()).unwrap_or_else(|| Step::new().text(last_words))
    }

    /// For duties that a script has no interest in: a short plan, and approval.
    pub fn as_usual(&self) -> Step {
        Step::new().text(match self.duty {
            Duty::Plan => "1. Do what the task says.",
            Duty::Review => "VERDICT: approve",
            Duty::Execute | Duty::Repair => "There was nothing to do.",
        })
    }
}

fn said(message: &Value) -> String {
    message["content"].as_str().unwrap_or_default().to_owned()
}

fn functions(list: &Value, field: &str) -> Vec<String> {
    let entries = list.as_array().into_iter().flatten();
    entries.filter_map(|entry| Some(entry["function"][field].as_str()?.to_owned())).collect()
}

impl ScriptedModel {
    pub fn for_runs(script: impl Fn(&Turn) -> Step + Send + Sync + 'static) -> Self {
        Self::with(move |request| match Turn::of(request) {
            _ if is_summary(request) => Step::new().text("The earlier steps went as planned."),
            Some(turn) => script(&turn),
            None => Step::http_error(400, "the request gives no duty".into()),
        })
    }

    /// Those of this task so far, in order of arrival.
    pub fn turns(&self, task: &str, duty: Duty) -> Vec<Turn> {
        let turns = self.requests().into_iter().filter_map(|request| Turn::of(&request.body));
        turns.filter(|turn| turn.task == task && turn.duty == duty).collect()
    }

    /// Settings that offer it as a model of this name.
    pub fn deployment(&self, name: &str) -> String {
        format!(
            "[[deployment]]\nname = \"{name}\"\napi = \"openai\"\nbase_url = \"{}\"\n\
             model = \"{name}\"\n",
            self.base_url()
        )
    }
}
