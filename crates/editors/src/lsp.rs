//! The language server: Tab, next edits and the index's progress.

use std::path::PathBuf;

use ibeam_client::ServerAddress;
use ibeam_host::home::Home;

/// Serves until the input ends. `folder` is the workspace if the editor names none.
pub async fn serve(_home: Home, _folder: PathBuf, _server: ServerAddress) -> anyhow::Result<()> {
    anyhow::bail!("the language server is not built yet")
}
