//! `complete`.

use super::Invocation;

#[derive(clap::Args)]
pub struct CompleteOptions {}

impl Invocation {
    pub(super) async fn complete(&self, _options: CompleteOptions) -> anyhow::Result<()> {
        anyhow::bail!("completion is not built yet")
    }
}
