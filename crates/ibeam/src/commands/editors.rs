//! `mcp`, `lsp` and `acp`.

use std::io::IsTerminal;

use ibeam_workspace::Workspace;

use super::Invocation;

impl Invocation {
    pub(super) async fn mcp(&self) -> anyhow::Result<()> {
        self.say_if_started_by_hand("MCP");
        let root = Workspace::find_root(&self.folder)?;
        ibeam_editors::mcp::serve(self.home.clone(), root, self.server()?).await
    }

    pub(super) async fn lsp(&self) -> anyhow::Result<()> {
        self.say_if_started_by_hand("LSP");
        ibeam_editors::lsp::serve(self.home.clone(), self.folder.clone(), self.server()?).await
    }

    pub(super) async fn acp(&self) -> anyhow::Result<()> {
        self.say_if_started_by_hand("ACP");
        ibeam_editors::acp::serve(self.home.clone(), self.server()?).await
    }

    fn say_if_started_by_hand(&self, protocol: &str) {
        if std::io::stdin().is_terminal() {
            self.terminal.remark(&format!(
                "Waiting for an {protocol} client, which normally starts this. Ctrl-D ends it."
            ));
        }
    }
}
