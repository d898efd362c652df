//! Reads plans and reviews. Both may be plain text, so whatever is not found has a safe meaning.

use ibeam_runs::records::Verdict;

const MAX_PARTS: usize = 20;
/// A plan with no parts of its own is divided if it has more steps than this.
const MAX_STEPS: usize = 10;
const STEPS_IN_A_PART: usize = 5;

/// What each child workflow is to do: the plan's own parts, else a few steps each, else all of it.
pub fn parts_of(plan: &str) -> Vec<String> {
    let mut count = 0;
    // Only the first list: a second may be of assumptions or questions.
    let steps = starts_of(plan, |line| {
        let is_next = number_of(line) == Some(count + 1);
        count += usize::from(is_next);
        is_next
    });
    let headings = starts_of(plan, is_part_heading);
    let starts = match (headings.len(), steps.len()) {
        (2.., _) => headings,
        (_, count) if count > MAX_STEPS => steps.into_iter().step_by(STEPS_IN_A_PART).collect(),
        _ => return vec![plan.to_owned()],
    };
    let stride = starts.len().div_ceil(MAX_PARTS);
    let starts: Vec<_> = starts.into_iter().step_by(stride).chain([plan.len()]).collect();
    starts.windows(2).map(|part| plan[part[0]..part[1]].trim().to_owned()).collect()
}

/// Where the lines that are wanted begin, outside code fences.
fn starts_of(text: &str, mut is_wanted: impl FnMut(&str) -> bool) -> Vec<usize> {
    let (mut starts, mut start, mut is_fenced) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        is_fenced ^= line.trim_start().starts_with("```");
        if !is_fenced && is_wanted(line) {
            starts.push(start);
        }
        start += line.len();
    }
    starts
}

fn is_part_heading(line: &str) -> bool {
    let words = line.trim_start_matches(['#', '*', ' ']).to_lowercase();
    let number = words.strip_prefix("part ").unwrap_or_default();
    line.starts_with(['#', '*']) && number.starts_with(|it: char| it.is_ascii_digit())
}

fn number_of(line: &str) -> Option<usize> {
    line.split_once(' ')?.0.strip_suffix(['.', ')'])?.parse().ok()
}

/// Goes by the last line that gives one.
pub fn verdict_of(review: &str) -> Verdict {
    let said = review.lines().rev().find_map(|line| {
        let plain = line.replace(['*', '_', '`', '#', '"'], " ").to_lowercase();
        let rest = plain.trim().strip_prefix("verdict")?.trim_start().strip_prefix(':')?;
        Some(rest.trim().to_owned())
    });
    match said.unwrap_or_default() {
        said if said.starts_with("approve") => Verdict::Approved,
        said if ["change", "request", "reject", "needs"].iter().any(|it| said.starts_with(it)) => {
            Verdict::ChangesRequested
        }
        _ => Verdict::Unclear,
    }
}
