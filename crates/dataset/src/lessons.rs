//! The examples that one commit gives.

use ibeam_agent::Prompts;
use ibeam_edit::Edit;
use ibeam_protocol::agent::{Excerpt, MergeRequest, Reply, Setup, Start, Task, record};
use ibeam_protocol::chat::{Part, ToolCall, part};
use ibeam_protocol::tools::WRITE_SUCCEEDED;
use ibeam_workspace::{chunks, placeholders};
use serde_json::{Value, json};

use crate::change::{Change, Hunk, lines};
use crate::history::Commit;
use crate::{Example, Kind};

/// A subject line can't describe more than this.
const MAX_CALLS: usize = 4;
const FEWEST_WORDS: usize = 3;
const MAX_HUNK_LINES: usize = 30;
const HUNKS_PER_FILE: usize = 3;
const MIDDLE_LINES: usize = 8;
const PREFIX_BYTES: usize = 1500;
const SUFFIX_BYTES: usize = 600;
const ELISION: &str = "// ... existing code ...\n";

pub(crate) struct Teacher<'a> {
    prompts: &'a Prompts,
    setup: Setup,
}

impl<'a> Teacher<'a> {
    pub fn new(prompts: &'a Prompts) -> anyhow::Result<Self> {
        let start = Start { tools: ibeam_client::conversation::usual_tools(), ..Start::default() };
        Ok(Self { prompts, setup: prompts.setup(&start)? })
    }

    pub fn examples(&self, commit: &Commit<'_>) -> anyhow::Result<Vec<Example>> {
        let mut examples = Vec::from_iter(self.tool_calls(commit)?);
        for change in &commit.changes {
            let source = json!({ "commit": commit.id, "path": change.path });
            let hunks = change.hunks.iter().filter(|hunk| is_teachable(change, hunk));
            for hunk in hunks.take(HUNKS_PER_FILE) {
                // The same commit always gives the same examples.
                let seed = blake3::hash(format!("{source}{}", hunk.new.start).as_bytes());
                let [side, cut, ..] = seed.as_bytes().map(usize::from);
                examples.extend(self.merge(change, hunk, side % 2 == 0, source.clone())?);
                examples.extend(fill_in(change, hunk, cut, source.clone()));
            }
        }
        Ok(examples)
    }

    /// The subject is the task, and the chunks that it changes stand for the search results.
    fn tool_calls(&self, commit: &Commit<'_>) -> anyhow::Result<Option<Example>> {
        let Commit { id, subject, changes, is_whole } = commit;
        let hunks = || changes.iter().flat_map(|it| it.hunks.iter().map(move |hunk| (it, hunk)));
        let is_fit = *is_whole
            && subject.as_str().split_whitespace().count() >= FEWEST_WORDS
            && (1..=MAX_CALLS).contains(&hunks().count())
            && hunks().all(|(change, hunk)| is_teachable(change, hunk));
        let calls = is_fit.then(|| changes.iter().map(Change::calls).collect::<Option<Vec<_>>>());
        let Some(calls) = calls.flatten() else { return Ok(None) };
        let calls = calls.iter().flatten().zip(1..);
        let calls = Vec::from_iter(
            calls.map(|(it, n)| ToolCall { id: format!("call_{n}"), ..it.to_call() }),
        );

        let hits = changes.iter().flat_map(changed_chunks).collect();
        let task = Task { instruction: subject.to_string(), hits, ..Task::default() };
        let reply = |parts: Vec<Part>| record::Kind::Reply(Reply { parts, ..Reply::default() });
        let paths = Vec::from_iter(changes.iter().map(|it| it.path.as_str())).join(", ");
        let mut records = vec![
            record::Kind::Setup(self.setup.clone()),
            record::Kind::Prompt(self.prompts.prompt(task)?),
            reply(calls.iter().map(|call| part::Kind::Call(call.clone()).into()).collect()),
        ];
        records
            .extend(calls.iter().map(|call| record::Kind::Result(call.success(WRITE_SUCCEEDED))));
        records.push(reply(vec![part::Kind::Text(format!("Changed {paths}.")).into()]));
        let chat = ibeam_agent::whole_transcript(&records)?;
        Ok(Some(Example::chat(Kind::ToolCall, json!({ "commit": id }), &chat, 0)))
    }

    /// A sketch with unchanged lines on one side only, if that is one which goes to a model.
    fn merge(
        &self,
        change: &Change,
        hunk: &Hunk,
        is_anchored_above: bool,
        mut source: Value,
    ) -> anyhow::Result<Option<Example>> {
        let (text, new) = (change.old_text(), lines(change.new.as_str()));
        let (old, added) = (lines(text), &new[hunk.new.clone()]);
        let region = match is_anchored_above {
            true => [&old[hunk.old.start.saturating_sub(2)..hunk.old.start], added],
            false => [added, &old[hunk.old.end..old.len().min(hunk.old.end + 2)]],
        };
        let sketch = format!("{ELISION}{}\n{ELISION}", region.concat().concat().trim_end());
        let edit = Edit::parse(&sketch).ok().filter(|_| !added.is_empty() && !old.is_empty());
        let draft = edit.as_ref().and_then(|edit| {
            let file = edit.files().first()?;
            file.draft(text, file.merge(Some(text)).err()?).ok()
        });
        let Some([loose]) = draft.as_ref().map(|draft| draft.loose()) else { return Ok(None) };
        let around = old
            .get(loose.window.start..hunk.old.start)
            .zip(old.get(hunk.old.end..loose.window.end));
        let merged = around.map(|(above, below)| [above, added, below].concat().concat());
        let Some(merged) = merged.filter(|it| loose.check(it).is_ok()) else { return Ok(None) };
        let whole_lines = |lines: &[&str]| lines.iter().flat_map(|line| [line, "\n"]).collect();
        let (code, region) = (whole_lines(&loose.code), whole_lines(loose.region));
        let task = MergeRequest { path: change.path.clone(), code, region, ..Default::default() };
        let chat = self.prompts.answered_merge(&task, &merged)?;
        source["sketch"] = sketch.as_str().into();
        Ok(Some(Example::chat(Kind::Apply, source, &chat, chat.messages.len() - 1)))
    }
}

/// A model must not learn to write placeholders.
fn is_teachable(change: &Change, hunk: &Hunk) -> bool {
    let added = change.new.lines(hunk.new.start as u32 + 1, hunk.new.end as u32);
    hunk.old.len().max(hunk.new.len()) <= MAX_HUNK_LINES
        && placeholders(added.as_str()).next().is_none()
}

fn changed_chunks(change: &Change) -> Vec<Excerpt> {
    let Some(old) = &change.old else { return Vec::new() };
    let touched = chunks(&change.path, old).into_iter().filter(|chunk| {
        let (first, last) = (chunk.start_line as usize, chunk.end_line as usize);
        change.hunks.iter().any(|hunk| first <= hunk.old.end.max(1) && hunk.old.start <= last)
    });
    let excerpts = touched.map(|chunk| Excerpt {
        path: change.path.clone(),
        start_line: chunk.start_line,
        end_line: chunk.end_line,
        file_lines: old.line_count(),
        text: chunk.text.into_string(),
    });
    excerpts.collect()
}

/// The cursor is somewhere in the first line that was added.
fn fill_in(change: &Change, hunk: &Hunk, cut: usize, source: Value) -> Option<Example> {
    let (text, all) = (change.new.as_str(), lines(change.new.as_str()));
    let first = hunk.new.clone().find(|&line| !all[line].trim().is_empty())?;
    let offset_of = |line: usize| all[..line].iter().map(|it| it.len()).sum::<usize>();
    let indent = all[first].len() - all[first].trim_start().len();
    let start = text.floor_char_boundary(offset_of(first) + indent + cut % all[first].trim().len());
    let end = text[..offset_of(hunk.new.end.min(first + MIDDLE_LINES))].trim_end().len();
    let top =
        (0..=first).rev().take_while(|&line| start - offset_of(line) <= PREFIX_BYTES).last()?;
    let content = json!({
        "path": change.path,
        "prefix": text[offset_of(top)..start],
        "middle": text[start..end],
        "suffix": text[end..text.floor_char_boundary(end + SUFFIX_BYTES)],
    });
    Some(Example::new(Kind::Fim, source, content))
}
