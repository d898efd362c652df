//! Whole runs are tested through the `ibeam` command.

use ibeam_runs::records::Verdict;
use ibeam_worker::replies::{parts_of, verdict_of};

fn numbered(steps: std::ops::RangeInclusive<u32>) -> String {
    Vec::from_iter(steps.map(|step| format!("{step}. Step"))).join("\n")
}

#[test]
fn a_short_plan_is_one_part() {
    let two_lists = format!("{}\nAssumed:\n{}", numbered(1..=7), numbered(1..=4));
    for plan in ["Just fix it.", "## Part 1: all\nDo it.", &numbered(1..=10), &two_lists] {
        assert_eq!(parts_of(plan), [plan]);
    }
}

#[test]
fn a_plan_is_divided_at_its_own_headings() {
    let plan =
        "Why.\r\n## Part 1: a\r\nOne.\r\n```\r\n## Part 9\r\n```\r\n**Part 2** b\r\nTwo.\r\n";
    assert_eq!(
        parts_of(plan),
        ["## Part 1: a\r\nOne.\r\n```\r\n## Part 9\r\n```", "**Part 2** b\r\nTwo."]
    );
}

#[test]
fn a_long_list_is_divided_into_a_bounded_number_of_parts() {
    assert_eq!(parts_of(&numbered(1..=11)), [numbered(1..=5), numbered(6..=10), numbered(11..=11)]);
    assert_eq!(parts_of(&numbered(1..=1000)).len(), 20);
}

#[test]
fn parts_leave_out_nothing_after_the_first_begins() {
    let lines = ["## Part 1: é", "# part 22", "3. ü", "12) x", "   4. inner", "```", "", "text"];
    let letters = |text: &str| text.replace(char::is_whitespace, "");
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let plan = (0..random.usize(..200)).map(|_| lines[random.usize(..lines.len())]);
        let plan = Vec::from_iter(plan).join("\n");
        let parts = parts_of(&plan);
        assert!((1..=20).contains(&parts.len()), "seed {seed}");
        assert!(letters(&plan).ends_with(&letters(&parts.concat())), "seed {seed}");
    }
}

#[test]
fn only_a_verdict_line_approves_or_asks_for_changes() {
    for (review, verdict) in [
        ("Fine.\nVERDICT: approve", Verdict::Approved),
        ("**Verdict:** Approved.\r\n\r\nThanks.", Verdict::Approved),
        (
            "VERDICT: approve\nWait, a.py:3 is wrong.\nVERDICT: changes needed",
            Verdict::ChangesRequested,
        ),
        ("### Verdict: request changes", Verdict::ChangesRequested),
        ("I can't give it a verdict: approve would be wrong.", Verdict::Unclear),
        ("VERDICT: not approved", Verdict::Unclear),
        ("Looks good to me.", Verdict::Unclear),
    ] {
        assert_eq!(verdict_of(review), verdict, "{review}");
    }
}
