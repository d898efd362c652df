//! Finds what a command changed, so that it can be undone.

mod head;
mod vigil;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use ibeam_tools::{HEARTBEAT, Running, Work};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use self::head::HeadLog;
pub(super) use self::vigil::Vigil;
use super::Session;
use super::executor::Executor;
use super::transcript::Entry;
use super::undo::why_not_kept;
use crate::Event;

/// How often a command that waits for the first checkpoint looks whether its run has ended.
const LOOK_EVERY: Duration = Duration::from_millis(50);
const TELL_AFTER: Duration = Duration::from_secs(2);

impl Session {
    /// Has the watcher take its baseline while the model thinks. Returns at once.
    pub(super) fn prepare_checkpoints(&self) {
        let watcher = self.watcher.clone();
        // Whatever fails here is tried again, and reported, before the first command.
        tokio::spawn(async move { watcher.prepare_checkpoints().await });
    }

    /// Without the watcher, this process walks the workspace itself. Blocks.
    fn update_checkpoints(&self, beginning: Option<&str>) -> anyhow::Result<()> {
        let by_watcher = Handle::current().block_on(self.watcher.checkpoint(beginning));
        by_watcher.or_else(|_| self.project.baseline().update_by_walking(beginning))
    }
}

impl Executor {
    pub(super) fn checkpointed(&self, call_id: &str, work: Work<'_>) -> anyhow::Result<String> {
        let (project, began) = (&self.session.project, Instant::now());
        let running = self.begin(call_id).inspect_err(|_| self.resume_vigil())?;
        let head = HeadLog::mark(&project.workspace);
        let beating = running.clone();
        let heart = AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                beating.beat();
            }
        }));
        let spent = began.elapsed();
        let result = work();
        let began = Instant::now() - spent;
        drop(heart);
        // The record stays open, and the next update or undo closes it.
        if let Err(error) = self.end(&running, head.moved(), began) {
            self.notice(&format!("What that command changed is not recorded yet: {error:#}"));
        }
        result
    }

    fn begin(&self, call_id: &str) -> anyhow::Result<Arc<Running>> {
        let begin = || {
            let running = self.session.project.checkpoints().begin()?;
            self.session.vigil.lock().take();
            self.update_unless_halted(&running.name)?;
            anyhow::Ok(running)
        };
        let running = begin().context("nothing was run, since it could not have been undone")?;
        let entry = Entry::Command { call_id: call_id.to_owned(), record: running.name.clone() };
        self.toolbox.unless_halted(|| self.transcript.lock().append(entry))?;
        Ok(Arc::new(running))
    }

    /// `began` is as if the command had taken no time.
    fn end(
        &self,
        running: &Running,
        head: Option<(String, String)>,
        began: Instant,
    ) -> anyhow::Result<()> {
        let next = self.hand_over(|| running.end())?;
        let record = &running.name;
        let checkpoints = self.session.project.checkpoints();
        let changes =
            if checkpoints.has_record(record) { checkpoints.recorded(record)? } else { Vec::new() };
        let mut lost = changes.iter().filter(|change| !change.is_kept());
        if let Some(first) = lost.next() {
            let path = first.path.display();
            let others = Some(lost.count()).filter(|&count| count > 0);
            let others = others.map(|count| format!(" and {count} more")).unwrap_or_default();
            self.notice(&format!(
                "The change to {path}{others} can't be undone: {}.",
                why_not_kept()
            ));
        }
        let micros = began.elapsed().as_micros() as u64;
        let entry = Entry::Ran { record: record.to_owned(), changes: changes.len(), head, micros };
        self.transcript.lock().append(entry)?;
        self.keep_vigil(next)
    }

    /// The first one may take long, since it copies the workspace.
    fn update_unless_halted(&self, beginning: &str) -> anyhow::Result<()> {
        let by_watcher = Handle::current().block_on(async {
            let mut update = std::pin::pin!(self.session.watcher.checkpoint(Some(beginning)));
            let mut untold_since = Some(Instant::now());
            loop {
                if let Ok(result) = tokio::time::timeout(LOOK_EVERY, &mut update).await {
                    return anyhow::Ok(result);
                }
                self.toolbox.unless_halted(|| Ok(()))?;
                if untold_since.take_if(|since| since.elapsed() > TELL_AFTER).is_some() {
                    self.notice("Copying the workspace first, so that commands can be undone.");
                }
            }
        })?;
        by_watcher.or_else(|_| self.session.project.baseline().update_by_walking(Some(beginning)))
    }

    fn notice(&self, text: &str) {
        self.session.frontend.show(Event::Notice(text));
    }
}
