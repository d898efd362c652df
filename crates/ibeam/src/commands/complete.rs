//! `complete`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ibeam_client::tab::complete_file;
use serde_json::json;

use super::Invocation;

#[derive(clap::Args)]
pub struct CompleteOptions {
    file: PathBuf,
    /// The cursor's line, from 1
    #[arg(long, value_name = "L")]
    line: NonZeroUsize,
    /// The character that the cursor is in front of, from 1
    #[arg(long, value_name = "C")]
    column: NonZeroUsize,
    /// Print the suggestion as JSON
    #[arg(long)]
    json: bool,
}

impl Invocation {
    pub(super) async fn complete(&self, options: CompleteOptions) -> anyhow::Result<()> {
        let project = self.project()?;
        let path = std::path::absolute(self.spelt(&options.file)?)?;
        let place = (options.line.get(), options.column.get());
        let text = complete_file(project, self.server()?, &path, place, &*self.terminal).await?;
        if options.json {
            self.terminal.print_json(&json!({ "text": text }));
        } else if !text.is_empty() {
            self.terminal.print(&text.replace("\r\n", "\n"));
        }
        Ok(())
    }
}
