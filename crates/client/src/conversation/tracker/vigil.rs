//! Keeps a record open for as long as commands are left running.
//!
//! The update that closes one record opens the next, so each change is in exactly one: a call's, or
//! a vigil's. With nothing left running there is no vigil, and nothing here does any work.

use std::sync::Arc;

use ibeam_tools::{Change, HEARTBEAT, Running};
use tokio_util::task::AbortOnDropHandle;

use crate::Event;
use crate::conversation::Session;
use crate::conversation::executor::Executor;
use crate::conversation::transcript::{Entry, Stretch};

/// Dropping it ends its record, which the next update closes.
pub(in crate::conversation) struct Vigil {
    running: Arc<Running>,
    is_between_tasks: bool,
    heart: AbortOnDropHandle<()>,
}

impl Drop for Vigil {
    fn drop(&mut self) {
        // Another beat would blame the commands for what has happened since they ended.
        if !self.heart.is_finished() {
            self.running.end();
        }
    }
}

impl Session {
    /// For when the commands have been ended.
    pub(in crate::conversation) async fn end_vigil(&self) {
        if self.vigil.lock().take().is_some() {
            let session = self.clone();
            self.record_aside(move || session.update_checkpoints(None)).await;
        }
    }

    async fn record_aside(&self, work: impl FnOnce() -> anyhow::Result<()> + Send + 'static) {
        if let Ok(Err(error)) = tokio::task::spawn_blocking(work).await {
            let text = format!("What running commands change may not be recorded: {error:#}");
            self.frontend.show(Event::Notice(&text));
        }
    }
}

impl Executor {
    /// Whatever running commands have done so far comes before the edit.
    pub(in crate::conversation) fn journal(&self, change: &Change) -> anyhow::Result<()> {
        let vigil = self.session.vigil.lock().take();
        let next = vigil.map(|vigil| self.hand_over(|| drop(vigil))).transpose()?;
        let journalled = self.transcript.lock().append(Entry::Change(change.clone()));
        journalled.and(self.keep_vigil(next.flatten()))
    }

    /// For when the run has ended, and the user is likely to be editing again.
    pub(in crate::conversation) async fn watch_between_tasks(self: &Arc<Self>) {
        let vigil = self.session.vigil.lock().take_if(|vigil| !vigil.is_between_tasks);
        let Some(vigil) = vigil else { return };
        let executor = self.clone();
        let work = move || executor.keep_vigil(executor.hand_over(|| drop(vigil))?);
        self.session.record_aside(work).await;
    }

    /// For when a command that was to take over did not start. Its error is the one to report.
    pub(super) fn resume_vigil(&self) {
        if !self.session.shell.running().is_empty() {
            let _ = self.hand_over(|| ()).and_then(|next| self.keep_vigil(next));
        }
    }

    /// Closes the record that `end` ends. Gives the one that follows, if commands are running.
    pub(super) fn hand_over(&self, end: impl FnOnce()) -> anyhow::Result<Option<Running>> {
        let Session { shell, project, .. } = &self.session;
        // Before the update, which then finds all that a command did if it has just ended.
        let next = (!shell.running().is_empty()).then(|| project.checkpoints().begin());
        end();
        let next = next.transpose()?;
        self.session.update_checkpoints(next.as_ref().map(|next| &*next.name))?;
        Ok(next)
    }

    pub(super) fn keep_vigil(&self, running: Option<Running>) -> anyhow::Result<()> {
        let Some(running) = running.map(Arc::new) else { return Ok(()) };
        let (record, is_between_tasks) = (running.name.clone(), self.ended.is_cancelled());
        let (beating, shell) = (running.clone(), Arc::downgrade(&self.session.shell));
        let heart = AbortOnDropHandle::new(tokio::spawn(async move {
            while shell.upgrade().is_some_and(|shell| !shell.running().is_empty()) {
                beating.beat();
                tokio::time::sleep(HEARTBEAT).await;
            }
            beating.end();
        }));
        *self.session.vigil.lock() = Some(Vigil { running, is_between_tasks, heart });
        let stretch = Stretch { record, is_between_tasks, undone: 0 };
        self.transcript.lock().append(Entry::LeftRunning(stretch))
    }
}
