//! `search`.

use clap::{Args, ValueEnum, value_parser};
use ibeam_client::docs::Docs;
use ibeam_client::watcher::MAX_RESULTS;
use ibeam_protocol::index::Signals;
use ibeam_protocol::watcher::SearchRequest;
use serde_json::json;

use super::{Invocation, count};

const PREVIEW_LINES: usize = 6;

#[derive(Args)]
pub struct SearchOptions {
    #[arg(value_parser = crate::arguments::not_blank)]
    query: String,
    /// Search the documentation that `ibeam docs add` stored, and not the code
    #[arg(long)]
    docs: bool,
    /// How many results to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_RESULTS)))]
    limit: u32,
    /// Rank by words and names alone, or by meaning alone
    #[arg(long, value_enum)]
    only: Option<Only>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Only {
    Terms,
    Vectors,
}

impl Invocation {
    pub(super) async fn search(&self, options: SearchOptions) -> anyhow::Result<()> {
        let SearchOptions { query, docs, limit, only, json } = options;
        let signals = match only {
            None => Signals::Both,
            Some(Only::Terms) => Signals::Terms,
            Some(Only::Vectors) => Signals::Vectors,
        };
        let request =
            SearchRequest { query, limit, signals: signals.into(), patience_millis: None };
        if docs {
            self.search_docs(request, json).await
        } else {
            self.search_code(request, json).await
        }
    }

    async fn search_code(&self, request: SearchRequest, as_json: bool) -> anyhow::Result<()> {
        let (_, watcher) = self.connect(&self.project()?, false).await?;
        let results = watcher.search_with(request, &*self.terminal).await?;
        let hits = results.hits.iter().filter_map(|hit| Some((hit.excerpt.as_ref()?, hit.score)));
        if as_json {
            let hits = hits.map(|(hit, score)| {
                json!({
                    "path": hit.path,
                    "start_line": hit.start_line,
                    "end_line": hit.end_line,
                    "score": (f64::from(score) * 1e4).round() / 1e4,
                    "text": hit.text,
                })
            });
            self.terminal.print_json(&hits.collect());
        } else if results.hits.is_empty() {
            self.terminal
                .remark("No results. `ibeam index --json` lists the files that are skipped.");
        } else {
            for (hit, _) in hits {
                self.terminal
                    .print_heading(&format!("{}:{}-{}", hit.path, hit.start_line, hit.end_line));
                let lines = hit.text.lines().zip(hit.start_line..).take(PREVIEW_LINES);
                let lines: String =
                    lines.map(|(line, number)| format!("{number:>6}  {line}\n")).collect();
                self.terminal.print(&lines);
            }
        }
        self.mention_missing(results.vectors_missing);
        Ok(())
    }

    async fn search_docs(&self, request: SearchRequest, as_json: bool) -> anyhow::Result<()> {
        let results = Docs::of(&self.home).search(self.server()?, request, &*self.terminal).await?;
        if as_json {
            self.terminal.print_json(&json!(results.hits));
        } else if results.hits.is_empty() {
            self.terminal.remark("No results. `ibeam docs list` shows what was searched.");
        } else {
            for hit in &results.hits {
                // Only a file that was kept as it is has these lines.
                let place = if hit.lines_are_original() {
                    format!(":{}", hit.start_line)
                } else {
                    String::new()
                };
                self.terminal.print_heading(&format!("{}{place}", hit.link));
                let lines = hit.text.lines().filter(|line| !line.trim().is_empty());
                let lines = lines.take(PREVIEW_LINES).map(|line| format!("    {line}\n"));
                self.terminal.print(&lines.collect::<String>());
            }
        }
        self.mention_missing_in(results.vectors_missing, "docs refresh");
        Ok(())
    }

    pub(super) fn mention_missing(&self, vectors: u64) {
        self.mention_missing_in(vectors, "index");
    }

    pub(super) fn mention_missing_in(&self, vectors: u64, command: &str) {
        if vectors > 0 {
            self.terminal.remark(&format!(
                "Searchable by words alone, for want of vectors: {}. `ibeam {command} --wait` embeds what is missing.",
                count(vectors, "chunk")
            ));
        }
    }
}
