//! Puts the evidence into words: for a pull request, and for the next agent.

use ibeam_runs::records::{Check, Prepared, Review, Verdict};

use super::conclude::merit;

const SUBJECT_CHARS: usize = 72;
const OUTPUT_LINES: usize = 40;

pub(super) struct Evidence<'a> {
    /// Of the work that is delivered, unless that broke off.
    pub review: Option<&'a Review>,
    pub reviews: &'a [Review],
    pub prepared: &'a Prepared,
    pub failures: &'a [String],
}

pub(super) fn subject_of(task: &str) -> String {
    let line = task.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(SUBJECT_CHARS) {
        Some((end, _)) => {
            format!("{}…", line[..end].rsplit_once(' ').map_or(&line[..end], |it| it.0))
        }
        None => line.to_owned(),
    }
}

pub(super) fn checks_for_model(checks: &[Check]) -> String {
    let describe = |check: &Check| match check.passed {
        true => format!("Passes: {}\n", check.command),
        false => format!("Fails: {}\n{}\n", check.command, check.output.trim_end()),
    };
    checks.iter().map(describe).collect()
}

impl Evidence<'_> {
    /// In Markdown. What a model says is quoted, so that it can't pass for what was measured.
    pub fn summary(&self, task: &str, account: &str) -> String {
        let notes = self.failures.iter().chain(&self.prepared.notices);
        let sections = [
            (format!("# {}", subject_of(task)), quoted(account)),
            ("## Checks".to_owned(), self.checks()),
            ("## Review".to_owned(), self.review.map(opinion).unwrap_or_default()),
            ("## Attempts".to_owned(), self.attempts()),
            (
                "## Notes".to_owned(),
                notes.map(|it| format!("- {}\n", it.replace('\n', "\n  "))).collect(),
            ),
        ];
        let shown =
            sections.iter().enumerate().filter(|(at, (_, body))| *at == 0 || !body.is_empty());
        let shown = shown.map(|(_, (heading, body))| format!("{heading}\n\n{}", body.trim_end()));
        Vec::from_iter(shown).join("\n\n") + "\n"
    }

    fn checks(&self) -> String {
        let Some(review) = self.review else {
            return "**This work broke off, and was neither checked nor reviewed.**".to_owned();
        };
        if review.checks.is_empty() {
            return "**None was run**: ibeam found no checks in this project. Name one with `--check`."
                .to_owned();
        }
        let describe = |check: &Check| {
            let before = self.prepared.checks.iter().find(|it| it.command == check.command);
            let how = match (check.passed, before.map(|it| it.passed)) {
                (true, Some(false)) => "passes, and failed before the change",
                (true, _) => "passes",
                (false, Some(false)) => "**fails**, as it did before the change",
                (false, _) => "**fails**",
            };
            let lines: Vec<_> = check.output.trim_end().lines().collect();
            let shown = if check.passed { 3 } else { OUTPUT_LINES };
            let output = lines[lines.len().saturating_sub(shown)..].join("\n");
            let (ticks, fence) = (ticks_for(&check.command, 1), ticks_for(&output, 3));
            let output =
                if output.is_empty() { output } else { format!("{fence}\n{output}\n{fence}\n\n") };
            let padding = if ticks.len() > 1 { " " } else { "" };
            let command = check.command.replace('\n', " ");
            let seconds = check.millis as f64 / 1000.0;
            format!("{ticks}{padding}{command}{padding}{ticks} {how} ({seconds:.1} s).\n\n{output}")
        };
        review.checks.iter().map(describe).collect()
    }

    fn attempts(&self) -> String {
        let mut best: Vec<_> = self.reviews.iter().collect();
        best.sort_by_key(|review| (review.attempt, std::cmp::Reverse(merit(review))));
        best.dedup_by_key(|review| review.attempt);
        if best.len() < 2 {
            return String::new();
        }
        let row = |review: &&Review| {
            let Review { attempt, author_model, round, changed_lines, checks, .. } = review;
            let mark = if self.review.is_some_and(|it| it.attempt == *attempt) {
                ", this one"
            } else {
                ""
            };
            let passed = checks.iter().filter(|check| check.passed).count();
            format!(
                "| {attempt}{mark} | {author_model} | {passed} of {} | {} | {} | {changed_lines} |\n",
                checks.len(),
                verdict_in_words(review.verdict),
                round - 1
            )
        };
        let heading =
            "| Attempt | Model | Checks passed | Its reviewer | Repairs | Lines changed |\n";
        format!("{heading}|---|---|--:|---|--:|--:|\n{}", String::from_iter(best.iter().map(row)))
    }
}

fn opinion(review: &Review) -> String {
    let Review { author_model, reviewer_model, verdict, text, .. } = review;
    let reviewer = match reviewer_model.as_str() {
        name if name == author_model || name.is_empty() => "A second agent".to_owned(),
        name => format!("An agent on {name}"),
    };
    format!(
        "Written by {author_model}. {reviewer} {}:\n\n{}",
        verdict_in_words(*verdict),
        quoted(text)
    )
}

fn verdict_in_words(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Approved => "approved",
        Verdict::ChangesRequested => "**still wants changes**",
        Verdict::Unclear => "gave no verdict",
    }
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}").trim_end().to_owned() + "\n").collect()
}

/// More backticks than any run of them in `text`.
fn ticks_for(text: &str, least: usize) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
