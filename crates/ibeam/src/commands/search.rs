//! `index` and `search`.

use serde_json::json;

use super::{Invocation, count};

const PREVIEW_LINES: usize = 6;

impl Invocation {
    pub(super) async fn index(&self, wait: bool, as_json: bool) -> anyhow::Result<()> {
        let (_, watcher) = self.connect(&self.project()?, true).await?;
        let report = watcher.index(wait, &*self.terminal).await?;
        report.warnings.iter().for_each(|warning| self.terminal.remark(warning));
        if as_json {
            let skipped =
                report.skipped.iter().map(|it| json!({ "path": it.path, "reason": it.reason }));
            self.terminal.print_json(&json!({
                "files": report.files,
                "chunks": report.chunks,
                "files_sent": report.files_sent,
                "chunks_embedded": report.chunks_embedded,
                "vectors_missing": report.vectors_missing,
                "skipped": skipped.collect::<Vec<_>>(),
            }));
            return Ok(());
        }
        self.terminal.print(&format!(
            "{} in {}; {} sent, {} embedded, {} skipped.",
            count(report.files, "file"),
            count(report.chunks, "chunk"),
            count(report.files_sent, "file"),
            count(report.chunks_embedded, "chunk"),
            report.skipped.len(),
        ));
        self.mention_missing(report.vectors_missing);
        Ok(())
    }

    pub(super) async fn search(
        &self,
        query: &str,
        limit: u32,
        as_json: bool,
    ) -> anyhow::Result<()> {
        let (_, watcher) = self.connect(&self.project()?, false).await?;
        let results = watcher.search(query, limit, None, &*self.terminal).await?;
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

    fn mention_missing(&self, vectors: u64) {
        if vectors > 0 {
            self.terminal.remark(&format!(
                "Still to be embedded, and so found by words alone: {}. `ibeam index --wait` finishes that.",
                count(vectors, "chunk")
            ));
        }
    }
}
