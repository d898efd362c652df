//! What is sent along with a task, so that the model's first step can already be useful.

use std::time::Duration;

use anyhow::ensure;
use ibeam_protocol::agent::{Duty, Excerpt, Mode, Task};
use ibeam_protocol::watcher::SearchRequest;

use super::attachments::Attached;
use super::{Attachment, Session};
use crate::Event;
use crate::docs::Docs;
use crate::watcher::MAX_QUERY_BYTES;

/// The longest that a task, or one of its searches, waits for indexing.
const INDEX_PATIENCE: Duration = Duration::from_secs(1);
const HITS: u32 = 8;
const MAX_INSTRUCTION_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Instruction {
    pub text: String,
    /// Files that the user is looking at.
    pub open_files: Vec<String>,
    pub images: Vec<std::path::PathBuf>,
    pub attachments: Vec<Attachment>,
    pub mode: Mode,
    pub duty: Option<Duty>,
}

impl Session {
    pub(super) async fn task(
        &self,
        instruction: &Instruction,
        is_first: bool,
    ) -> anyhow::Result<Task> {
        ensure!(
            instruction.text.len() <= MAX_INSTRUCTION_BYTES,
            "the task is over 1 MiB; put the long part in a file, and name that file"
        );
        let policy = self.project.workspace.policy();
        let text = policy.clear_text(&instruction.text).into_string();
        if ibeam_workspace::placeholders(&text).any(|it| !instruction.text.contains(it)) {
            self.frontend.show(Event::Notice("A secret in your message is hidden from the model."));
        }

        let (session, own) = (self.clone(), instruction.clone());
        let attaching = tokio::task::spawn_blocking(move || session.attach(&own));
        let Attached { files: open_files, images, problems } = attaching.await??;
        // Ahead of the search, since a hook may refuse to let the task leave this machine.
        let paths: Vec<_> = open_files.iter().map(|file| file.path.clone()).collect();
        let rules = self.conventions.for_task(&instruction.text, &text, &paths, is_first).await?;

        // The model still has grep, so a broken index is no reason not to start.
        let (hits, hits_are_partial) = self.search(&text).await.unwrap_or_else(|error| {
            self.frontend.show(Event::Notice(&format!("Going on without search: {error:#}")));
            (Vec::new(), true)
        });
        let mut duty = instruction.duty.clone();
        if let Some(Duty { plan, part, feedback, environment, diff, checks, .. }) = &mut duty {
            for text in [plan, part, feedback, environment, diff, checks] {
                self.keeper.iter().for_each(|keeper| keeper.scrub(text));
                *text = policy.clear_text(text).into_string();
            }
        }
        let (instruction, mode) = (text, instruction.mode.into());
        Ok(Task {
            instruction,
            rules,
            open_files,
            hits,
            hits_are_partial,
            mode,
            images,
            problems,
            duty: duty.map(Box::new),
        })
    }

    /// Also says whether indexing was still under way.
    pub(super) async fn search(&self, query: &str) -> anyhow::Result<(Vec<Excerpt>, bool)> {
        let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
        let results =
            self.watcher.search(query, HITS, Some(INDEX_PATIENCE), &*self.frontend).await?;
        if results.partial {
            let notice = "Indexing goes on in the background; this search covers what is done.";
            self.frontend.show(Event::Notice(notice));
        }
        let mut hits: Vec<_> = results.hits.into_iter().filter_map(|hit| hit.excerpt).collect();
        if let Some(keeper) = &self.keeper {
            hits.iter_mut().for_each(|hit| keeper.scrub(&mut hit.text));
        }
        Ok((hits, results.partial))
    }

    pub(super) fn docs(&self) -> Docs {
        Docs::of(&self.project.home)
    }

    pub(super) async fn search_docs(&self, query: &str) -> anyhow::Result<String> {
        let request = SearchRequest {
            query: query[..query.floor_char_boundary(MAX_QUERY_BYTES)].to_owned(),
            limit: HITS,
            patience_millis: Some(INDEX_PATIENCE.as_millis() as u32),
            ..SearchRequest::default()
        };
        let server = self.connection.address().clone();
        Ok(self.docs().search(server, request, &*self.frontend).await?.listing())
    }
}
