//! The tools that only read. Each result is bounded, and says so when it was cut.

use std::borrow::Cow;

use anyhow::{Context, bail};
use globset::GlobBuilder;
use ibeam_protocol::tools::{list_hits, number_lines};
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use crate::{Buffers, Run};

const MAX_READ_LINES: u32 = 2000;
const MAX_READ_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 4 << 10;
const MAX_MATCH_BYTES: usize = 300;
const MAX_MATCHES: usize = 200;
const MAX_LISTED: usize = 500;
/// Files are searched in parallel a batch at a time, so that a common pattern stops early.
const GREP_BATCH: usize = 256;

impl Run<'_> {
    pub(crate) fn search_code(&self, query: &str) -> anyhow::Result<String> {
        let hits = self.surroundings.search(query)?;
        if hits.is_empty() {
            return Ok("No results. Try other words, or grep.".to_owned());
        }
        Ok(list_hits(&hits))
    }

    pub(crate) fn list_files(&self, glob: Option<&str>) -> anyhow::Result<String> {
        let paths = self.files_matching(glob)?;
        Ok(bounded_list(paths, MAX_LISTED, "No files match.", "narrow it with `glob`"))
    }

    pub(crate) fn grep(&self, pattern: &str, glob: Option<&str>) -> anyhow::Result<String> {
        let regex = RegexBuilder::new(pattern).build().context(
            "`pattern` is not a valid regular expression; escape what is meant literally",
        )?;
        let policy = self.policy;
        let unsaved = self.surroundings.buffers().map(Buffers::all_unsaved).transpose()?;
        let unsaved = unsaved.unwrap_or_default();
        let mut matches = Vec::new();
        for batch in self.files_matching(glob)?.chunks(GREP_BATCH) {
            matches.par_extend(batch.par_iter().flat_map_iter(|path| {
                // A file that has gone or been hidden since it was listed has no matches.
                let file = policy.locate(path).ok().filter(|file| !file.gitignored());
                let source = file.and_then(|file| match unsaved.get(file.absolute()) {
                    Some(bytes) => Some(policy.clear_bytes(&file, bytes.clone())),
                    None => policy.read(&file).ok(),
                });
                source.map_or(Vec::new(), |source| matches_in(path, source.text().as_str(), &regex))
            }));
            if matches.len() > MAX_MATCHES {
                break;
            }
        }
        Ok(bounded_list(matches, MAX_MATCHES, "No matches.", "narrow the pattern or add `glob`"))
    }

    pub(crate) fn read_file(
        &self,
        path: &str,
        start_line: Option<u32>,
        end_line: Option<u32>,
    ) -> anyhow::Result<String> {
        let file = self.policy.locate(path)?;
        let source = self.read(&file)?;
        let total = source.text().line_count();
        if total == 0 {
            return Ok("[The file is empty.]".to_owned());
        }
        let start = start_line.unwrap_or(1).max(1);
        let asked_end = end_line.unwrap_or(total).min(total);
        if start > asked_end {
            bail!("{path} has lines 1 to {total}; give `start_line` and `end_line` in that range");
        }

        let lines = source.text().lines(start, asked_end.min(start + MAX_READ_LINES - 1));
        let (mut shown, mut end) = (String::new(), start);
        for (line, number) in lines.as_str().lines().zip(start..) {
            shown.extend([&shorten(line, MAX_LINE_BYTES), "\n"]);
            end = number;
            if shown.len() >= MAX_READ_BYTES {
                break;
            }
        }
        if !shown.lines().any(|line| line.len() > MAX_LINE_BYTES) {
            self.toolbox.seen.note(file.path(), source.bytes(), start..=end);
        }
        let mut result = number_lines(&shown, start);
        if (start, end) != (1, total) {
            result += &format!("[Lines {start} to {end} of {total}.]");
        }
        Ok(result)
    }

    /// As in ignore files, a glob with no `/` matches at any depth, and a folder covers its files.
    fn files_matching(&self, glob: Option<&str>) -> anyhow::Result<Vec<String>> {
        let mut paths = self.surroundings.files()?;
        let glob = glob.unwrap_or_default().trim_start_matches("./").trim_end_matches('/');
        if !matches!(glob, "" | ".") {
            let anywhere = if glob.contains('/') { "" } else { "**/" };
            let matcher = GlobBuilder::new(&format!("{anywhere}{}", glob.trim_start_matches('/')))
                .literal_separator(true)
                .build()
                .context("`glob` is not valid; use a form such as src/**/*.py")?
                .compile_matcher();
            paths
                .retain(|path| std::path::Path::new(path).ancestors().any(|p| matcher.is_match(p)));
        }
        Ok(paths)
    }
}

fn matches_in(path: &str, text: &str, regex: &Regex) -> Vec<String> {
    text.lines()
        .zip(1..)
        .filter(|(line, _)| regex.is_match(line))
        .take(MAX_MATCHES + 1)
        .map(|(line, number)| format!("{path}:{number}:{}", shorten(line, MAX_MATCH_BYTES)))
        .collect()
}

fn shorten(line: &str, limit: usize) -> Cow<'_, str> {
    if line.len() <= limit {
        return line.into();
    }
    format!("{} [line cut]", &line[..line.floor_char_boundary(limit)]).into()
}

fn bounded_list(mut items: Vec<String>, limit: usize, if_empty: &str, advice: &str) -> String {
    if items.is_empty() {
        return if_empty.to_owned();
    }
    if items.len() > limit {
        items.truncate(limit);
        items.push(format!("[Only the first {limit} are shown; {advice}.]"));
    }
    items.join("\n")
}
