//! An edit to several files that the user hands over, with the care that the agent's edits get.

use anyhow::{bail, ensure};
use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::tools::Tool;
use ibeam_tools::{Access, Answer, Change, Question, Surroundings, Toolbox};

use crate::{Event, Frontend, Project};

impl Project {
    /// Confines and approves each file on its own, then changes all of them or none.
    pub fn apply(
        &self,
        file: &str,
        edit: &str,
        yes: bool,
        frontend: &dyn Frontend,
    ) -> anyhow::Result<()> {
        let access = Access { read_only: false, yes };
        let toolbox = Toolbox::new(self.workspace.clone(), self.checkpoints(), access);
        let call = Tool::EditFile { path: file.to_owned(), edit: edit.to_owned() }.to_call();
        let result = toolbox.run(&call, &NoConversation(frontend));
        ensure!(!result.is_error, result.text);
        Ok(())
    }
}

struct NoConversation<'a>(&'a dyn Frontend);

impl Surroundings for NoConversation<'_> {
    fn search(&self, _: &str) -> anyhow::Result<Vec<Excerpt>> {
        bail!("an edit can't search")
    }

    fn files(&self) -> anyhow::Result<Vec<String>> {
        bail!("an edit can't list files")
    }

    fn show_diff(&self, path: &str, diff: &str) {
        self.0.show(Event::Diff { path, diff });
    }

    fn ask(&self, question: &Question) -> Answer {
        self.0.ask(question)
    }

    fn journal(&self, _: &Change) -> anyhow::Result<()> {
        Ok(())
    }
}
