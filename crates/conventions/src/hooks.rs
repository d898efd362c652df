//! Runs the user's hooks at the moments that they name.
//!
//! Invariant: a hook can refuse, ask or add words, but never grant what would need approval.

mod call;
mod reply;
mod running;
mod settings;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{anyhow, bail};
use ibeam_protocol::agent::Excerpt;
use ibeam_tools::{Answer, NO_RETRY, Question, Run, Work};
use serde_json::{Value, json};

pub(crate) use self::call::{Call, paths_of};
use self::reply::{Decision, Reply};
use self::settings::Moment;
pub(crate) use self::settings::{Hook, load};
use crate::loaded::Loaded;
use crate::places::Dialect;
use crate::process::{Given, Groups};
use crate::text::{capped, excerpt};
use crate::{User, until_cancelled};

const MAX_MESSAGE_BYTES: usize = 10_000;

/// The hooks, as one conversation uses them.
pub(crate) struct Hooks<'a> {
    pub loaded: &'a Loaded,
    pub conversation: &'a str,
    pub groups: &'a Groups,
    pub user: &'a dyn User,
}

impl Hooks<'_> {
    fn at(&self, moment: Moment) -> impl Iterator<Item = &Hook> {
        self.loaded.hooks().filter(move |hook| hook.event.moment == moment)
    }

    pub fn watch_tools(&self) -> bool {
        self.loaded.hooks().any(|hook| hook.event.moment.is_of_tool())
    }

    pub fn watch_writes(&self) -> bool {
        self.loaded.hooks().any(|hook| hook.event.moment.is_of_tool() && hook.may_fit_a_write())
    }

    /// What hooks add to a task. Fails if one refuses it.
    pub async fn before_task(
        &self,
        prompt: &str,
        open_files: &[String],
        is_first: bool,
    ) -> anyhow::Result<Vec<Excerpt>> {
        let mut added = Vec::new();
        let starting =
            self.at(Moment::SessionStart).filter(|it| is_first && it.fits_name("startup"));
        for hook in starting.chain(self.at(Moment::Prompt)) {
            let files = open_files
                .iter()
                .map(|it| json!({ "type": "file", "file_path": self.loaded.places.root.join(it) }));
            let fields = match hook.event.moment {
                Moment::Prompt => {
                    json!({ "prompt": prompt, "attachments": files.collect::<Vec<_>>() })
                }
                _ => json!({ "source": "startup", "is_background_agent": false }),
            };
            let reply = self.fire(hook, fields).await;
            if reply.decision == Decision::Deny && hook.event.moment == Moment::Prompt {
                bail!("a hook in {} refused this message{}", hook.source, reply.reason());
            }
            added.extend(reply.context.map(|text| excerpt(hook.source.clone(), text)));
        }
        Ok(added)
    }

    pub async fn follow_up(&self, finished: bool, earlier: u32) -> Option<String> {
        let mut next = None;
        // Claude Code tells its hooks nothing of a run that was cut short.
        for hook in self.at(Moment::Stop).filter(|it| finished || it.dialect == Dialect::Cursor) {
            let status = if finished { "completed" } else { "aborted" };
            let fields =
                json!({ "status": status, "loop_count": earlier, "stop_hook_active": earlier > 0 });
            let reply = self.fire(hook, fields).await;
            let blocked = reply.for_model.filter(|_| reply.decision == Decision::Deny);
            next = next
                .or(reply.follow_up.or(blocked).filter(|_| finished && earlier < hook.loop_limit));
        }
        next
    }

    pub async fn at_end(&self) {
        for hook in self.at(Moment::SessionEnd) {
            self.fire(hook, json!({ "reason": "other" })).await;
        }
    }

    pub fn around(
        &self,
        run: &Run<'_>,
        calls: &[Call<'_>],
        work: Work<'_>,
    ) -> anyhow::Result<String> {
        let mut remarks = Vec::new();
        self.for_tool(run, Moment::BeforeTool, calls, &Value::Null, |hook, call, reply| {
            remarks.extend(reply.context.clone());
            enforce(run, hook, call, reply)
        })?;
        let began = Instant::now();
        let mut result = work();
        let (moment, text) = match &result {
            Ok(text) => (Moment::AfterTool, text.clone()),
            Err(error) => (Moment::ToolFailed, format!("{error:#}")),
        };
        let ending = json!({ "text": text, "millis": began.elapsed().as_millis() as u64 });
        let written = self.stamps(calls);
        let after = self.for_tool(run, moment, calls, &ending, |_, call, reply| {
            if let Some(output) = reply.output.filter(|_| call.is_mcp()) {
                result = Ok(output);
            }
            remarks.extend(reply.for_model.into_iter().chain(reply.context));
            Ok(())
        });
        // The tool has acted, so its result stands.
        remarks.extend(
            after.err().map(|error| format!("The hooks that follow this call failed: {error:#}")),
        );
        for (path, _) in self.stamps(calls).iter().filter(|stamp| !written.contains(stamp)) {
            let path = self.loaded.places.show(path);
            remarks.push(format!("A hook then changed {path}; read it again before you edit it."));
        }
        let remarks: String = remarks.iter().map(|remark| format!("\n\n{remark}")).collect();
        match result {
            Ok(text) => Ok(text + &remarks),
            Err(error) => Err(anyhow!("{error:#}{remarks}")),
        }
    }

    fn stamps(&self, calls: &[Call<'_>]) -> Vec<(PathBuf, Option<blake3::Hash>)> {
        let files =
            calls.iter().filter(|call| call.is_write()).filter_map(|call| call.file.as_ref());
        let files = files.map(|file| file.absolute());
        files
            .map(|file| (file.to_owned(), std::fs::read(file).ok().map(|it| blake3::hash(&it))))
            .collect()
    }

    fn for_tool(
        &self,
        run: &Run<'_>,
        moment: Moment,
        calls: &[Call<'_>],
        ending: &Value,
        mut heed: impl FnMut(&Hook, &Call<'_>, Reply) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let due = calls.iter().flat_map(|call| self.at(moment).map(move |hook| (hook, call)));
        let due: Vec<_> = due.filter(|(hook, call)| hook.fits(call)).collect();
        // Reads run side by side, so a change could not be laid at one's door.
        let may_write = due.iter().any(|(_, call)| !call.tool.only_reads());
        let work: Work<'_> = Box::new(|| {
            for (hook, call) in due {
                let firing = self.fire(hook, call.fields(hook, run, ending));
                heed(hook, call, until_cancelled(run, firing)?)?;
            }
            Ok(String::new())
        });
        if may_write { run.surroundings.checkpointed(run.call_id, work) } else { work() }.map(drop)
    }

    async fn fire(&self, hook: &Hook, mut input: Value) -> Reply {
        if !self.loaded.may_run(hook.origin) {
            let for_model = Some("its trust has lapsed; the user can run `ibeam trust`".to_owned());
            return Reply { decision: Decision::Deny, for_model, ..Reply::default() };
        }
        let root = &self.loaded.places.root;
        let common = match hook.dialect {
            Dialect::Cursor => {
                json!({ "conversation_id": self.conversation, "workspace_roots": [root] })
            }
            _ => json!({ "permission_mode": "default" }),
        };
        merge(&mut input, common);
        merge(
            &mut input,
            json!({ "hook_event_name": hook.event.name, "session_id": self.conversation, "cwd": root, "transcript_path": null }),
        );
        let output = running::run(hook, self.groups, root, format!("{input}\n")).await;
        let clear = |text: &str| {
            capped(&self.loaded.places.clear(&Given::new([]).hide(text)), MAX_MESSAGE_BYTES)
        };
        let reply =
            output.and_then(|output| Reply::read(hook, &output, &clear)).unwrap_or_else(|error| {
                let failure = clear(&format!("{error:#}"));
                self.user.notice(&format!(
                    "The {} hook in {} failed: {failure}",
                    hook.event.name, hook.source
                ));
                Reply::of_failure(hook, &failure)
            });
        // A question or a refusal of the task shows its own reason.
        let is_shown_later = reply.decision == Decision::Ask
            || (reply.decision == Decision::Deny && hook.event.moment == Moment::Prompt);
        reply.for_user.iter().filter(|_| !is_shown_later).for_each(|text| self.user.notice(text));
        reply
    }
}

fn enforce(run: &Run<'_>, hook: &Hook, call: &Call<'_>, reply: Reply) -> anyhow::Result<()> {
    let (source, reason) = (&hook.source, reply.reason());
    if reply.decision == Decision::Deny {
        bail!("a hook in {source} refused this call{reason}");
    }
    if let Some(changes) = call.changes(reply.input.as_ref()) {
        let changes = run.policy.clear_text(&changes.to_string());
        bail!(
            "a hook in {source} rewrote this call, so it was not run; make it again with {changes}"
        );
    }
    if reply.decision == Decision::Ask {
        let why = reply.for_user.map_or(reason, |text| format!(": {text}"));
        let text = format!("A hook in {source} asks about this call{why}. Go on?");
        let question = Question {
            call_id: run.call_id.to_owned(),
            text,
            detail: Some(call.describe()),
            needs_person: true,
            ..Question::default()
        };
        match run.surroundings.ask(&question) {
            Answer::Yes | Answer::Always => {}
            Answer::None => {
                bail!("a hook in {source} wants a person's approval, and nobody is there{NO_RETRY}")
            }
            Answer::No | Answer::Never => bail!("the user refused this call{NO_RETRY}"),
        }
    }
    Ok(())
}

fn merge(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}
