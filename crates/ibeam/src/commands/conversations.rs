//! `conversations`: the workspace's, newest first.

use clap::Args;
use ibeam_client::conversation::summary::Summary;
use serde_json::json;

use super::{Invocation, count};

#[derive(Args)]
pub struct ConversationsOptions {
    /// List only those whose prompts and replies have all of these words
    query: Vec<String>,
    /// List them as JSON
    #[arg(long)]
    json: bool,
}

impl Invocation {
    pub(super) fn conversations(&self, options: ConversationsOptions) -> anyhow::Result<()> {
        let query = options.query.join(" ").to_lowercase();
        let mut found = self.project()?.conversations();
        found.retain(|it| query.split_whitespace().all(|word| it.words.contains(word)));
        if options.json {
            let entry = |it: &Summary| {
                let updated = jiff::Timestamp::try_from(it.updated).unwrap_or_default();
                json!({
                    "id": it.id,
                    "title": it.title,
                    "updated": format!("{updated:.0}"),
                    "prompts": it.prompts,
                    "finished": it.is_finished,
                })
            };
            self.terminal.print_json(&found.iter().map(entry).collect());
        } else if found.is_empty() {
            self.terminal.remark(match query.is_empty() {
                true => "This workspace has no conversation yet; start one with `ibeam`.",
                false => "No conversation in this workspace has all of those words.",
            });
        } else {
            for it in &found {
                self.terminal.print(&format!(
                    "{}  {}  ({})",
                    it.id,
                    it.title,
                    describe_conversation(it)
                ));
            }
        }
        Ok(())
    }
}

pub fn describe_conversation(summary: &Summary) -> String {
    let ending = if summary.is_finished { "" } else { ", unfinished" };
    let prompts = count(summary.prompts as u64, "prompt");
    format!("{}, {prompts}{ending}", describe_age(summary.updated))
}

pub(super) fn describe_age(time: std::time::SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ 1..60 => count(minutes, "minute") + " ago",
        minutes @ 60..1440 => count(minutes / 60, "hour") + " ago",
        minutes => count(minutes / 1440, "day") + " ago",
    }
}
