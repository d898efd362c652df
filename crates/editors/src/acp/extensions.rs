//! The requests whose names start with `_ibeam/`.

use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::v1::schema::ContentBlock;
use agent_client_protocol::{Error, RequestCancellation};
use anyhow::{Context, ensure};
use ibeam_client::conversation::describe::describe_model;
use ibeam_client::conversation::{ANY_MODEL, Diagnostic, Selection};
use ibeam_client::{Event, Frontend};
use ibeam_protocol::accounts::ReportRequest;
use ibeam_protocol::agent::Wishes;
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::agent::{Agent, Reply, aside, later, now, parse};
use super::commands::Revert;
use super::peer::{Names, resolved};
use super::thread::Thread;

#[derive(Deserialize)]
struct Folder {
    cwd: PathBuf,
}

#[derive(Deserialize)]
struct Edit {
    cwd: PathBuf,
    path: Option<String>,
    before: String,
    selection: String,
    after: String,
    instruction: String,
    model: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InSession {
    session_id: String,
    checkpoint: Option<usize>,
    #[serde(default)]
    skip_conflicts: bool,
}

#[derive(Deserialize)]
struct Steer {
    prompt: Vec<ContentBlock>,
}

#[derive(Deserialize)]
struct Rejected {
    path: String,
    #[serde(default)]
    text: String,
}

#[derive(Deserialize)]
pub(super) struct FileDiagnostics {
    path: PathBuf,
    diagnostics: Vec<Reported>,
}

#[derive(Deserialize)]
struct Reported {
    line: u32,
    severity: String,
    message: String,
    source: Option<String>,
}

impl Agent {
    pub(super) fn dispatch_extension(
        self: &Arc<Self>,
        method: &str,
        parameters: Value,
        cancellation: RequestCancellation,
    ) -> anyhow::Result<Reply> {
        let in_session = || {
            let about = InSession::deserialize(&parameters).context("the parameters are wrong")?;
            anyhow::Ok((self.thread(&about.session_id)?, about))
        };
        Ok(match method {
            "_ibeam/files" => later(self.clone().files(parse(parameters)?)),
            "_ibeam/edit" => {
                let editing = self.clone().edit(parse(parameters)?);
                later(async move {
                    tokio::select! {
                        edited = editing => edited,
                        () = cancellation.cancelled() => Err(Error::request_cancelled().into()),
                    }
                })
            }
            "_ibeam/steer" => {
                let ((thread, _), Steer { prompt }) = (in_session()?, parse(parameters)?);
                now(
                    json!({ "accepted": thread.session.steering.offer(thread.instruction(prompt)?) }),
                )
            }
            "_ibeam/checkpoints" => {
                let (thread, _) = in_session()?;
                aside(move || thread.checkpoints())
            }
            "_ibeam/changes" => {
                let (thread, about) = in_session()?;
                aside(move || thread.changes(about.checkpoint))
            }
            "_ibeam/rejected" => {
                let ((thread, _), Rejected { path, text }) = (in_session()?, parse(parameters)?);
                let reverted = ReportRequest { reverted_edits: 1, ..ReportRequest::default() };
                thread.session.connection.report(reverted);
                let noting = thread.queue(move |it| {
                    it.session
                        .project
                        .note_rejection(it.transcript()?, &path, &text)
                        .map(|()| json!({}))
                });
                // It is noted when the turn ends, which the editor need not wait for.
                if thread.is_in_turn() { now(json!({})) } else { later(noting) }
            }
            "_ibeam/undo" | "_ibeam/redo" | "_ibeam/rewind" => {
                let (thread, InSession { checkpoint, skip_conflicts, .. }) = in_session()?;
                ensure!(!thread.is_in_turn(), "the agent is working; stop it first");
                let what = match method {
                    "_ibeam/undo" => Revert::Undo,
                    "_ibeam/redo" => Revert::Redo,
                    _ => Revert::Rewind(checkpoint.context("`checkpoint` is missing")?),
                };
                later(thread.queue(move |thread| thread.report(what, skip_conflicts)))
            }
            _ => return Err(Error::method_not_found().data(json!(method)).into()),
        })
    }

    pub(super) fn note_diagnostics(&self, FileDiagnostics { path, diagnostics }: FileDiagnostics) {
        let diagnostics = diagnostics.into_iter().filter_map(|it| {
            let source = it.source.map(|source| format!(" ({source})")).unwrap_or_default();
            let (line, is_error, message) = (it.line, it.severity == "error", it.message + &source);
            (is_error || it.severity == "warning").then_some(Diagnostic { line, is_error, message })
        });
        self.diagnostics.set(resolved(&path), diagnostics.collect());
    }

    async fn files(self: Arc<Self>, Folder { cwd }: Folder) -> anyhow::Result<Value> {
        let project = self.project(&cwd)?;
        let mut files = Vec::new();
        // The list is the index's, which a very large folder gets only once the user has agreed.
        if project.indexing_question().is_none() {
            files = project.connect(self.server.clone()).await?.1.files().await?;
        }
        Ok(json!({ "root": Names::new(project.root(), &cwd).of(project.root()), "files": files }))
    }

    async fn edit(self: Arc<Self>, edit: Edit) -> anyhow::Result<Value> {
        let Edit { cwd, path, before, selection: selected, after, instruction, model } = edit;
        let selection = Selection { path, before, selected, after };
        let model = model.filter(|model| model != ANY_MODEL).unwrap_or_default();
        let (wishes, witness) =
            (Wishes { model, ..Wishes::default() }, Arc::new(Witness::default()));
        let (project, server) = (self.project(&cwd)?, self.server.clone());
        let text =
            project.rewrite(server, (&selection, &instruction), wishes, witness.clone()).await?;
        Ok(json!({ "text": text, "model": *witness.0.lock() }))
    }
}

/// Notes which model edited a selection.
#[derive(Default)]
struct Witness(Mutex<String>);

impl Frontend for Witness {
    fn show(&self, event: Event<'_>) {
        if let Event::Model { choice, server } = event {
            *self.0.lock() = describe_model(choice, server);
        }
    }

    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
}

impl Thread {
    fn checkpoints(&self) -> anyhow::Result<Value> {
        let transcript = self.transcript()?;
        let checkpoints = self.session.project.checkpoints_of(&transcript).into_iter().zip(1..);
        let checkpoints = checkpoints.map(|(it, number)| {
            json!({ "number": number, "prompt": it.prompt, "hasChanges": it.has_changes })
        });
        Ok(json!({ "checkpoints": Vec::from_iter(checkpoints), "canRedo": transcript.can_redo() }))
    }

    fn changes(&self, checkpoint: Option<usize>) -> anyhow::Result<Value> {
        let transcript = self.transcript()?;
        let number = checkpoint.unwrap_or_else(|| transcript.prompts().count());
        let changes = match (checkpoint, number) {
            (None, 0) => Default::default(),
            _ => self.session.project.changes_of(&transcript, number)?,
        };
        let files = changes.files.iter().map(
            |it| json!({ "path": self.name_of(&it.path), "before": it.before, "after": it.after }),
        );
        let others = Vec::from_iter(changes.others.iter().map(|path| self.name_of(path)));
        Ok(json!({ "checkpoint": number, "files": Vec::from_iter(files), "others": others }))
    }

    fn report(&self, what: Revert, skip_conflicts: bool) -> anyhow::Result<Value> {
        let Some(report) = self.revert(what, skip_conflicts)? else { return Ok(Value::Null) };
        let changed = report.files.iter().filter(|(_, outcome)| outcome.is_reverted());
        Ok(json!({
            "done": report.is_done,
            "heading": report.heading(),
            "prompt": report.instruction,
            "lines": report.lines(),
            "problems": report.problems(),
            "remark": report.remark(),
            "files": Vec::from_iter(changed.map(|(path, _)| self.name_of(path))),
        }))
    }

    /// A command may make a file whose name is not UTF-8, which JSON can't hold.
    fn name_of(&self, path: &std::path::Path) -> String {
        self.feed.names.of(path).to_string_lossy().into_owned()
    }
}
