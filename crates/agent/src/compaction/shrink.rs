//! The ways in which a history gets shorter.
//!
//! Invariant: a call and its result are both kept or both dropped.

use std::borrow::Cow;
use std::collections::HashSet;

use ibeam_protocol::agent::{Mode, Prompt, Reply, Task, record};
use ibeam_protocol::chat::part;
use ibeam_protocol::tools::Tool;

use super::History;
use super::window::message_size;
use crate::history::{drop_reasoning, has_rule, latest_reply, latest_setup, rules_in};
use crate::{PromptError, Prompts};

/// What is left of an old result.
const TRIMMED_BYTES: usize = 240;
/// Enough for the list of files that opens the diff which a reviewer is given.
const DIFF_BYTES: usize = 4000;
const TRIMMED: &str = "old output was removed here to make room";
const CUT: &str =
    "cut here to fit the context window; ask for less at a time, such as a range of lines";

/// Where the last steps begin that together fit in `bytes`. The very last is always among them.
pub(super) fn recent(history: &[record::Kind], bytes: usize) -> usize {
    let (mut start, mut total) = (None, 0);
    for (position, record) in history.iter().enumerate().rev() {
        total += message_size(record);
        if total > bytes && start.is_some() {
            break;
        }
        if matches!(record, record::Kind::Reply(_) | record::Kind::Prompt(_)) {
            start = Some(position);
        }
    }
    start.unwrap_or(history.len())
}

/// Before `recent`, results keep only their ends, and tasks lose the code that came with them.
/// Every record stays in its place.
pub(super) fn trimmed(
    history: &[record::Kind],
    recent: usize,
    prompts: &Prompts,
) -> Result<History, PromptError> {
    // A sub-agent's answer is already a summary, and a guide is instructions.
    let calls = history[..recent].iter().flat_map(record::Kind::calls);
    let spared = calls.filter(|call| matches!(call.name.as_str(), "explore" | "read_guide"));
    let spared: HashSet<_> = spared.map(|call| &call.id).collect();
    let mut trimmed = history.to_vec();
    for record in &mut trimmed[..recent] {
        match record {
            record::Kind::Result(result) if !spared.contains(&result.call_id) => {
                result.text = clip(&result.text, TRIMMED_BYTES, TRIMMED).into_owned();
            }
            record::Kind::Prompt(prompt) | record::Kind::Steer(prompt) => strip(prompt, prompts)?,
            _ => {}
        }
    }
    Ok(trimmed)
}

/// Cuts the largest results, and then the code that came with a task, until all fit in `bytes`.
pub(super) fn cut_to(
    records: &mut [record::Kind],
    bytes: usize,
    prompts: &Prompts,
) -> Result<(), PromptError> {
    let mut results = Vec::new();
    for record in records {
        match record {
            record::Kind::Result(result) => results.push(&mut result.text),
            record::Kind::Prompt(prompt) | record::Kind::Steer(prompt)
                if prompt.text.len() > bytes =>
            {
                strip(prompt, prompts)?;
            }
            _ => {}
        }
    }
    // Each gets an equal share, and what a short one leaves goes to the longer ones.
    results.sort_by_key(|text| text.len());
    let (mut left, count) = (bytes, results.len());
    for (done, text) in results.into_iter().enumerate() {
        *text = clip(text, (left / (count - done)).max(TRIMMED_BYTES), CUT).into_owned();
        left = left.saturating_sub(text.len());
    }
    Ok(())
}

/// Puts `summary` in place of the first `covers` records. The set-up, the rules, the user's words
/// and the to-do list stay as they were.
pub(super) fn summarised(
    history: &[record::Kind],
    covers: usize,
    summary: &str,
    room: usize,
    prompts: &Prompts,
) -> Result<History, PromptError> {
    let (older, recent) = history.split_at(covers);
    let mut kept = Vec::from_iter(latest_setup(older).cloned().map(record::Kind::Setup));
    let mut instructions = kept_instructions(history, covers, room / 6);
    instructions.extend(latest_plan(history, room / 4).into_iter().flatten());
    let latest_task = history.iter().rposition(|it| matches!(it, record::Kind::Prompt(_)));
    for (position, record) in older.iter().enumerate() {
        let mut record = if instructions.contains(&position) {
            record.clone()
        } else {
            let mut rules = rules_in(record).to_vec();
            rules.retain(|rule| !history[position + 1..].iter().any(|it| has_rule(it, &rule.path)));
            if rules.is_empty() {
                continue;
            }
            record::Kind::Rules(prompts.rules(rules)?)
        };
        if let record::Kind::Prompt(prompt) | record::Kind::Steer(prompt) = &mut record {
            strip(prompt, prompts)?;
            if let Some(task) = prompt.task.as_mut().filter(|_| Some(position) < latest_task) {
                task.images.clear();
            }
        }
        kept.push(record);
    }
    if latest_todos(recent).is_none() {
        kept.extend(latest_todos(older).into_iter().flatten());
    }
    kept.push(record::Kind::Note(prompts.compacted(summary)?));
    kept.extend_from_slice(recent);
    Ok(kept)
}

/// The positions of the user's messages that stay: the latest task and the latest word on it, and
/// within `bytes` the first task and then the newest. Any others live on in the summary.
fn kept_instructions(history: &[record::Kind], covers: usize, bytes: usize) -> HashSet<usize> {
    let length = |at: usize| Some((at, history[at].task()?.instruction.len()));
    let all: Vec<_> = (0..covers).filter_map(length).collect();
    let latest_task = history.iter().rposition(|it| matches!(it, record::Kind::Prompt(_)));
    let latest_word = history.iter().rposition(|it| it.task().is_some());
    let mut kept: HashSet<_> = latest_task.into_iter().chain(latest_word).collect();
    let mut left = bytes;
    for &(position, length) in all.first().into_iter().chain(all.iter().rev()) {
        let cost = length + TRIMMED_BYTES / 4;
        if cost <= left && kept.insert(position) {
            left -= cost;
        }
    }
    kept
}

/// The positions of the last request for a plan and of the plan, if that fits in `bytes`. The task
/// that follows one may say no more than "carry it out".
fn latest_plan(history: &[record::Kind], bytes: usize) -> Option<[usize; 2]> {
    let asked =
        history.iter().rposition(|it| it.task().is_some_and(|it| it.mode() == Mode::Plan))?;
    let is_answer =
        |it: &record::Kind| matches!(it, record::Kind::Reply(_)) && it.calls().next().is_none();
    let plan = asked
        + history[asked..]
            .iter()
            .take_while(|it| it.task().is_none_or(|it| it.mode() == Mode::Plan))
            .position(is_answer)?;
    let asking = history[asked].task()?.instruction.len();
    (asking + message_size(&history[plan]) <= bytes).then_some([asked, plan])
}

/// The call that set the to-do list last, and its result.
fn latest_todos(history: &[record::Kind]) -> Option<[record::Kind; 2]> {
    history.iter().enumerate().rev().find_map(|(position, record)| {
        let record::Kind::Result(result) = record else { return None };
        let (_, reply) = latest_reply(&history[..position]).filter(|_| !result.is_error)?;
        let call = reply.calls().find(|call| call.id == result.call_id)?;
        matches!(Tool::parse(call), Ok(Tool::UpdateTodos(_))).then(|| {
            let parts = vec![part::Kind::Call(call.clone()).into()];
            let (deployment, window_tokens) = (reply.deployment.clone(), reply.window_tokens);
            let reply = Reply { parts, deployment, window_tokens, ..Reply::default() };
            [record::Kind::Reply(reply), record.clone()]
        })
    })
}

/// Drops what was true only of the history as it was: reasoning, which providers bind to all that
/// came before it, and counts of tokens.
pub(super) fn renewed(mut history: History) -> History {
    for record in &mut history {
        if let record::Kind::Reply(reply) = record {
            drop_reasoning(&mut reply.parts);
            reply.usage = None;
        }
    }
    history
}

/// Renders a task again without its search results and open files, or the bulk of its diff.
fn strip(prompt: &mut Prompt, prompts: &Prompts) -> Result<(), PromptError> {
    let has_code = |task: &mut Task| {
        let has_diff = task.duty.as_ref().is_some_and(|duty| duty.diff.len() > DIFF_BYTES);
        has_diff || !task.hits.is_empty() || !task.open_files.is_empty()
    };
    if let Some(mut task) = prompt.task.take_if(has_code) {
        if let Some(duty) = &mut task.duty {
            duty.diff = clip(&duty.diff, DIFF_BYTES, TRIMMED).into_owned();
        }
        let (hits, open_files) = Default::default();
        *prompt = prompts.prompt(Task { hits, open_files, hits_are_partial: false, ..task })?;
    }
    Ok(())
}

/// Keeps the start and the end, which is where a command says how it went, in at most `bytes`.
pub(super) fn clip<'a>(text: &'a str, bytes: usize, remark: &str) -> Cow<'a, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let gap = format!("\n[{remark}]\n");
    let kept = bytes.saturating_sub(gap.len());
    let head = &text[..text.floor_char_boundary(kept / 3 * 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - kept / 3)..];
    // Half a line could be taken for a whole one, unless it is all that there is room for.
    let head = head.rsplit_once('\n').filter(|it| it.0.len() > it.1.len()).map_or(head, |it| it.0);
    let tail = tail.split_once('\n').filter(|it| it.1.len() > it.0.len()).map_or(tail, |it| it.1);
    [head, &gap, tail].concat().into()
}
