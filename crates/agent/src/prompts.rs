//! The prompt templates: built in, and each replaceable by an operator's own.

use std::collections::BTreeMap;
use std::error::Error;

use ibeam_host::settings::Profile;
use ibeam_models::{ChatRequest, Message};
use ibeam_protocol::agent::{
    Duty, DutyKind, Excerpt, MergeRequest, Mode, Prompt, Purpose, RewriteRequest, Rules, Setup,
    Start, Task,
};
use ibeam_protocol::chat::part;
use ibeam_protocol::tools::number_lines;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::fenced::Fenced;
use crate::fuel::{self, FUEL};
use crate::schemas;
use crate::tab::Formats;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../prompts/", $name)))),*] };
}

const BUILT_IN: [(&str, &str); 14] = built_in!(
    "system.j2",
    "task.j2",
    "duty.j2",
    "rules.j2",
    "summary.j2",
    "compacted.j2",
    "apply.j2",
    "rewrite.j2",
    "small_choose.j2",
    "small_rewrite.j2",
    "small_append.j2",
    "small_create.j2",
    "small_answer.j2",
    "small_review.j2"
);

const FORMATS: [(&str, &str); 11] = built_in!(
    "fim_chat.toml",
    "fim_codegemma.toml",
    "fim_codestral.toml",
    "fim_deepseek.toml",
    "fim_mistral.toml",
    "fim_prefix.toml",
    "fim_qwen.toml",
    "fim_starcoder2.toml",
    "fim_suffix.toml",
    "next_edit_chat.toml",
    "next_edit_sweep.toml"
);

/// Says where the mistake is, and quotes nothing that was being rendered.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the prompt template {name}, line {line}: {cause}; correct it, or delete it to use the built-in one"
)]
pub struct PromptError {
    pub(crate) name: String,
    pub(crate) line: usize,
    pub(crate) cause: String,
}

impl From<minijinja::Error> for PromptError {
    fn from(error: minijinja::Error) -> Self {
        let name = error.name().unwrap_or_default();
        // An include wraps the error of the template that it names.
        let mut causes = std::iter::successors(Some(&error), |&it| it.source()?.downcast_ref());
        let is_runaway = causes.any(|it| it.kind() == minijinja::ErrorKind::OutOfFuel);
        if is_runaway {
            fuel::note_runaway(name);
        }
        let cause =
            if is_runaway { Some("it ran too long, and was stopped") } else { error.detail() };
        Self {
            name: name.to_owned(),
            line: error.line().unwrap_or(1),
            cause: cause.map_or_else(|| error.kind().to_string(), str::to_owned),
        }
    }
}

pub struct Prompts {
    templates: Environment<'static>,
    version: String,
    pub(crate) formats: Formats,
}

impl Prompts {
    /// Each template's file name and built-in text.
    pub fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
        BUILT_IN.into_iter().chain(FORMATS)
    }

    /// Whether an operator's file of this name replaces a template, or adds a format.
    pub fn takes(file: &str) -> bool {
        BUILT_IN.iter().any(|&(name, _)| name == file) || Formats::takes(file)
    }

    /// `own` has the operator's texts, by their files' names.
    pub fn new(own: &BTreeMap<String, String>) -> Result<Self, PromptError> {
        let own = own.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let plain = |text: &str| text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut sources = BTreeMap::new();
        sources.extend(Self::built_in().map(|(name, text)| (name, text.to_owned())));
        sources.extend(own.map(|(name, text)| (name, plain(text))));
        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        templates.set_fuel(Some(FUEL));
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.add_filter("numbered", number_lines);
        templates.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
        let mut version = blake3::Hasher::new();
        for (name, _) in BUILT_IN {
            let source = sources.remove(name).unwrap_or_default();
            version.update(source.as_bytes());
            templates.add_template_owned(name, source)?;
        }
        let version = version.finalize().to_hex()[..12].to_owned();
        let prompts = Self { templates, version, formats: Formats::new(&sources)? };
        prompts.try_out()?;
        Ok(prompts)
    }

    /// A misspelt variable shows only when rendered, and should not wait for a user's task.
    fn try_out(&self) -> Result<(), PromptError> {
        let one = vec![Excerpt { start_line: 1, ..Excerpt::default() }];
        let task =
            Task { rules: one.clone(), open_files: one.clone(), hits: one, ..Task::default() };
        for (read_only, purpose) in
            [(false, Purpose::Step), (true, Purpose::Step), (true, Purpose::SubAgent)]
        {
            self.setup(&Start { read_only, purpose: purpose.into(), ..Start::default() })?;
        }
        self.rules(task.rules.clone())?;
        self.summary("earlier", "log", 1)?;
        self.compacted("summary")?;
        self.merge(&MergeRequest::default())?;
        self.rewrite(&RewriteRequest::default(), Profile::Standard)?;
        for kind in [DutyKind::Plan, DutyKind::Execute, DutyKind::Review, DutyKind::Repair] {
            let duty = Some(Box::new(Duty { kind: kind.into(), ..Duty::default() }));
            self.prompt(Task { duty, ..task.clone() })?;
        }
        [Mode::Agent, Mode::Ask, Mode::Plan]
            .into_iter()
            .try_for_each(|mode| self.prompt(Task { mode: mode.into(), ..task.clone() }).map(drop))
    }

    pub(crate) fn version(&self) -> &str {
        &self.version
    }

    pub fn setup(&self, start: &Start) -> Result<Setup, PromptError> {
        let offered =
            [schemas::offered(start.read_only, &start.docs), start.tools.clone()].concat();
        let variables = serde_json::json!({
            "read_only": start.read_only,
            "sub_agent": start.purpose() == Purpose::SubAgent,
            "tools": Vec::from_iter(offered.iter().map(|tool| &tool.name)),
        });
        Ok(Setup {
            system_prompt: self.render("system.j2", Value::from(Serde(&variables)))?,
            tools: offered,
            prompt_version: self.version.clone(),
        })
    }

    pub fn prompt(&self, task: Task) -> Result<Prompt, PromptError> {
        let mut variables = serde_json::json!(task);
        variables["mode"] = serde_json::json!(task.mode());
        if let Some(duty) = &task.duty {
            variables["duty"]["kind"] = serde_json::json!(duty.kind());
        }
        let text = self.render("task.j2", Value::from(Serde(&variables)))?;
        Ok(Prompt { task: Some(task), text })
    }

    pub(crate) fn rules(&self, files: Vec<Excerpt>) -> Result<Rules, PromptError> {
        let text = self.render("rules.j2", context! { rules => Value::from(Serde(&files)) })?;
        Ok(Rules { files, text })
    }

    /// Asks for one summary of `earlier`, which is itself a summary or empty, and of `log`.
    pub(crate) fn summary(
        &self,
        earlier: &str,
        log: &str,
        words: usize,
    ) -> Result<ChatRequest, PromptError> {
        let variables = serde_json::json!({ "earlier": earlier, "log": log, "words": words });
        self.dialogue("summary.j2", variables)
    }

    /// What the agent is told in place of the steps that were summarised.
    pub(crate) fn compacted(&self, summary: &str) -> Result<String, PromptError> {
        self.render("compacted.j2", context! { summary })
    }

    pub(crate) fn merge(&self, task: &MergeRequest) -> Result<ChatRequest, PromptError> {
        let MergeRequest { path, code, region, .. } = task;
        let Fenced { open, close, .. } = Fenced::for_merge(task);
        let variables = serde_json::json!({
            "path": path, "code": code, "region": region, "open": open, "close": close,
        });
        self.dialogue("apply.j2", variables)
    }

    /// A merge's prompt, and then the reply that it calls for.
    pub fn answered_merge(
        &self,
        task: &MergeRequest,
        merged: &str,
    ) -> Result<ChatRequest, PromptError> {
        let (mut chat, Fenced { open, close, .. }) = (self.merge(task)?, Fenced::for_merge(task));
        let reply = format!("{open}\n{}\n{close}", merged.trim_end_matches('\n'));
        chat.messages.push(Message::Assistant(vec![part::Kind::Text(reply).into()]));
        Ok(chat)
    }

    /// Renders a template of several turns, each opened by `system`, `user` or `assistant`.
    pub(crate) fn dialogue(
        &self,
        name: &str,
        mut variables: serde_json::Value,
    ) -> Result<ChatRequest, PromptError> {
        // No text can hold its own hash, so nothing that a user wrote can open a turn.
        let divider = blake3::hash(variables.to_string().as_bytes()).to_hex();
        for role in ["system", "user", "assistant"] {
            variables[role] = format!("{divider}{role}:").into();
        }
        let mut request = ChatRequest::default();
        for turn in self.render(name, Value::from(Serde(&variables)))?.split(divider.as_str()) {
            let Some((role, text)) = turn.split_once(':') else { continue };
            let text = text.trim().to_owned();
            match role {
                "system" => request.system = text,
                "user" => request.messages.push(Message::User(text)),
                "assistant" => {
                    request.messages.push(Message::Assistant(vec![part::Kind::Text(text).into()]));
                }
                _ => {}
            }
        }
        Ok(request)
    }

    fn render(&self, name: &str, variables: Value) -> Result<String, PromptError> {
        Ok(self.templates.get_template(name)?.render(variables)?)
    }
}
