//! The agent, over the Agent Client Protocol.

use ibeam_client::ServerAddress;
use ibeam_host::home::Home;

/// Serves on standard input and output, until the input ends.
pub async fn serve(_home: Home, _server: ServerAddress) -> anyhow::Result<()> {
    anyhow::bail!("ACP is not built yet")
}
