//! An edit that the user hands over and that needs the care that the agent's edits get: one to
//! several files, or one for a model to place.

use anyhow::{Context, bail, ensure};
use ibeam_edit::Draft;
use ibeam_protocol::agent::{Excerpt, MergeRequest};
use ibeam_protocol::tools::Tool;
use ibeam_tools::{Access, Answer, Change, NamedFile, Preview, Question, Surroundings, Toolbox};

use crate::{Event, Frontend, Project, ServerAddress};

impl Project {
    /// Confines and approves each file on its own, then changes all of them or none.
    pub fn apply(
        &self,
        file: &str,
        edit: &str,
        yes: bool,
        frontend: &dyn Frontend,
    ) -> anyhow::Result<()> {
        let call = Tool::EditFile { path: file.to_owned(), edit: edit.to_owned() }.to_call();
        let surroundings = NoConversation { project: self, frontend, server: None };
        let result = self.toolbox(yes).run(&call, &surroundings);
        ensure!(!result.is_error, result.text.replace(ibeam_tools::NO_RETRY, ""));
        Ok(())
    }

    /// The file's new bytes, once a model has placed what `draft` lacks. It blocks, and starts the
    /// server only for text that may be sent.
    pub fn complete(
        &self,
        file: &NamedFile,
        draft: Draft<'_>,
        server: ServerAddress,
        yes: bool,
        frontend: &dyn Frontend,
    ) -> anyhow::Result<Vec<u8>> {
        let surroundings = NoConversation { project: self, frontend, server: Some(server) };
        file.complete(draft, &self.toolbox(yes), &surroundings)
    }

    fn toolbox(&self, yes: bool) -> Toolbox {
        Toolbox::new(
            self.workspace.clone(),
            self.checkpoints(),
            Access { read_only: false, yes, accepts_edits: false },
            self.grants(),
        )
    }
}

struct NoConversation<'a> {
    project: &'a Project,
    frontend: &'a dyn Frontend,
    server: Option<ServerAddress>,
}

impl Surroundings for NoConversation<'_> {
    fn search(&self, _: &str) -> anyhow::Result<Vec<Excerpt>> {
        bail!("an edit can't search")
    }

    fn search_docs(&self, _: &str) -> anyhow::Result<String> {
        bail!("an edit can't search")
    }

    fn read_docs(&self, _: &str, _: Option<u32>, _: Option<u32>) -> anyhow::Result<String> {
        bail!("an edit can't read documentation")
    }

    fn files(&self) -> anyhow::Result<Vec<String>> {
        bail!("an edit can't list files")
    }

    fn show_diff(&self, preview: Preview<'_>) {
        self.frontend.show(Event::Diff(preview));
    }

    fn ask(&self, question: &Question) -> Answer {
        self.frontend.ask(question)
    }

    fn merge(&self, request: MergeRequest) -> anyhow::Result<String> {
        let server = self.server.clone().context("an edit to several files can't use a model")?;
        tokio::runtime::Runtime::new()?.block_on(async {
            self.project.connect_to_server(server).await?.merge(request, self.frontend, drop).await
        })
    }

    fn journal(&self, _: &Change) -> anyhow::Result<()> {
        Ok(())
    }
}
