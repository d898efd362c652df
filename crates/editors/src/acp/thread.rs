//! One open session, and its turns.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use agent_client_protocol::v1::schema::{
    ConfigOptionUpdate, ContentBlock, CurrentModeUpdate, PromptResponse, SessionInfoUpdate,
    SessionUpdate, StopReason,
};
use anyhow::{anyhow, ensure};
use ibeam_client::conversation::summary::{Stock, title_of};
use ibeam_client::conversation::{ConversationId, Instruction, Session, Stopped, Transcript};
use ibeam_client::{Event, Frontend};
use ibeam_protocol::agent::Mode;
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::commands::Command;
use super::feed::Feed;
use super::options::Options;
use super::peer::meta;
use super::prompt;

/// How long a session waits to hear of the models, and for a turn that was told to stop.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Thread {
    pub id: ConversationId,
    pub session: Session,
    pub feed: Arc<Feed>,
    pub options: Mutex<Options>,
    /// That of every turn which has been asked for and not cancelled.
    cancellation: Mutex<CancellationToken>,
    /// Ends when the work that was queued last does.
    last_work: Mutex<Option<oneshot::Receiver<()>>>,
    turns: AtomicUsize,
}

impl Thread {
    pub fn new(id: ConversationId, session: Session, feed: Arc<Feed>) -> Self {
        let (options, cancellation, last_work, turns) = Default::default();
        Self { id, session, feed, options, cancellation, last_work, turns }
    }

    pub fn transcript(&self) -> anyhow::Result<Transcript> {
        self.session.project.conversation_or_new(&self.id)
    }

    /// Runs `work` on a thread, once all that was queued before has ended, since only one at a time
    /// may add to a conversation. Its place is taken at once.
    pub fn queue<T: Send + 'static, Work>(
        self: &Arc<Self>,
        work: Work,
    ) -> impl Future<Output = anyhow::Result<T>> + use<T, Work>
    where
        Work: FnOnce(&Self) -> anyhow::Result<T> + Send + 'static,
    {
        let (this, (ended, ending)) = (self.clone(), oneshot::channel());
        let earlier = self.last_work.lock().replace(ending);
        let working = tokio::task::spawn_blocking(move || {
            let _ended = ended;
            earlier.map(oneshot::Receiver::blocking_recv);
            work(&this)
        });
        async { working.await? }
    }

    pub fn is_in_turn(&self) -> bool {
        self.turns.load(Ordering::SeqCst) > 0
    }

    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancellation.lock()).cancel();
    }

    /// Ends its turn, and the processes that it started.
    pub async fn close(self: Arc<Self>) {
        self.cancel();
        let _ = tokio::time::timeout(PATIENCE, self.queue(|_| Ok(()))).await;
        self.session.close().await;
    }

    /// A server that can't be reached is reported by the first prompt.
    pub async fn learn_models(&self) {
        let models = async {
            self.session.wake().await?;
            self.session.connection.models().await
        };
        if let Ok(Ok(mut models)) = tokio::time::timeout(PATIENCE, models).await {
            models.deployments.retain(|it| it.roles.iter().any(|role| role == "agent"));
            self.options.lock().deployments = models.deployments;
        }
    }

    /// Takes on a stored conversation's choices, and shows where it stands.
    pub fn take_up(&self, transcript: &Transcript) {
        let Stock { meter, todos, mode } = transcript.stock();
        let mut options = self.options.lock();
        (options.wishes, options.is_read_only) = (transcript.wishes(), transcript.is_read_only());
        options.mode = if options.is_read_only { Mode::Ask } else { mode };
        self.feed.state.lock().meter = meter;
        self.feed.show_usage(meter);
        if !todos.is_empty() {
            self.feed.show(Event::Todos(&todos));
        }
    }

    /// Editors know the mode in two ways, so both are told.
    pub fn set_option(&self, option: &str, value: &str) -> anyhow::Result<()> {
        let mut options = self.options.lock();
        let earlier_mode = options.mode;
        options.set(option, value)?;
        if options.mode != earlier_mode {
            self.feed
                .send(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(options.mode_id())));
            self.feed
                .send(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(options.all())));
        }
        Ok(())
    }

    pub fn instruction(&self, blocks: Vec<ContentBlock>) -> anyhow::Result<Instruction> {
        prompt::instruction(blocks, self.options.lock().mode, &self.feed.names)
    }

    /// From the moment that this returns, the turn can be cancelled and steered.
    pub fn prompt(
        self: &Arc<Self>,
        blocks: Vec<ContentBlock>,
    ) -> anyhow::Result<impl Future<Output = anyhow::Result<PromptResponse>> + use<>> {
        // An editor may add the open file to a command too.
        let command = match blocks.first() {
            Some(ContentBlock::Text(first)) => Command::parse(&first.text)?,
            _ => None,
        };
        let (instruction, started) = (self.instruction(blocks)?, Instant::now());
        let (options, cancelled) = (self.options.lock().clone(), self.cancellation.lock().clone());
        if self.turns.fetch_add(1, Ordering::SeqCst) == 0 && command.is_none() {
            self.session.steering.open();
        }
        Ok(self.queue(move |this| {
            this.feed.begin_turn(&cancelled);
            let is_task = command.is_none();
            let outcome = match command {
                Some(command) => this.obey(command, &cancelled),
                None => this.run(instruction, options, started, &cancelled),
            };
            this.session.steering.take_back();
            this.feed.end_turn();
            this.turns.fetch_sub(1, Ordering::SeqCst);
            let reason = match outcome {
                _ if cancelled.is_cancelled() => StopReason::Cancelled,
                Ok(()) => StopReason::EndTurn,
                // Its way on is for the command line.
                Err(error) => {
                    return Err(error.downcast().map_or_else(|it| it, |it: Stopped| it.cause));
                }
            };
            let transcript = this.transcript()?;
            if is_task && reason == StopReason::EndTurn {
                this.session.note_reloads(&transcript);
            }
            let checkpoints = this.session.project.checkpoints_of(&transcript);
            let latest = checkpoints.last().filter(|_| is_task).map(|latest| {
                meta(json!({ "checkpoint": checkpoints.len(), "hasChanges": latest.has_changes }))
            });
            Ok(PromptResponse::new(reason).meta(latest))
        }))
    }

    fn run(
        &self,
        instruction: Instruction,
        Options { wishes, accepts_edits, .. }: Options,
        started: Instant,
        cancelled: &CancellationToken,
    ) -> anyhow::Result<()> {
        ensure!(!cancelled.is_cancelled());
        self.session.steering.open();
        self.agree_to_indexing()?;
        let mut session = self.session.clone();
        session.accepts_edits = accepts_edits;
        let transcript = self.transcript()?;
        if !transcript.has_task() {
            let title = SessionInfoUpdate::new().title(title_of(&instruction.text));
            self.feed.send(SessionUpdate::SessionInfoUpdate(title));
        }
        Handle::current().block_on(async {
            cancelled.run_until_cancelled(session.wake()).await.ok_or(anyhow!("interrupted"))??;
            session.run(transcript, Some(instruction), wishes, started, cancelled.cancelled()).await
        })?;
        Ok(())
    }

    fn agree_to_indexing(&self) -> anyhow::Result<()> {
        let project = &self.session.project;
        if let Some(text) = project.indexing_question() {
            ensure!(
                self.feed.ask(&Question { text, ..Question::default() }) == Answer::Yes,
                "this large folder was not indexed; open a project's own folder"
            );
        }
        project.allow_indexing()
    }

    fn obey(&self, command: Command, cancelled: &CancellationToken) -> anyhow::Result<()> {
        match command {
            Command::Revert { what, skip_conflicts } => {
                self.say_reverted(what, self.revert(what, skip_conflicts)?)
            }
            Command::ListPrompts => self.list_prompts()?,
            Command::Compact => {
                Handle::current().block_on(async {
                    self.session.wake().await?;
                    self.session.compact(self.transcript()?, cancelled.cancelled()).await
                })?;
                self.feed.say("The conversation is summarised.");
            }
        }
        Ok(())
    }
}
