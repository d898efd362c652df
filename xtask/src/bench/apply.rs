//! What a merge costs: in process as files grow, and as a command beside `git apply`.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_edit::{Edit, tidy};
use peak_alloc::PeakAlloc;

use super::median;

const HUNKS: usize = 5;
const RUNS: usize = 101;
const SIZES: [usize; 2] = [3_000, 30_000];
const MAX_MERGE: Duration = Duration::from_millis(1);
const MAX_GROWTH: f64 = 20.0;
const MAX_TIMES_GIT: f64 = 2.0;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

struct Case {
    before: String,
    after: String,
    /// Each form's name and text.
    edits: [(&'static str, String); 4],
}

pub fn run() -> anyhow::Result<()> {
    let program = crate::build::program()?;
    let mut is_met = true;
    println!("| Lines | Form | 3,000 lines | 30,000 lines | Growth | Peak heap | Growth |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for (kind, is_repetitive) in [("Distinct", false), ("Mostly identical", true)] {
        let [small, large] = SIZES.map(|lines| case(lines, is_repetitive));
        for (form, (name, _)) in small.edits.iter().enumerate() {
            let [short, long] = time_merges([&small, &large], form)?;
            let growth = long.div_duration_f64(short);
            let (less, more) = (peak_heap(&small, form)?, peak_heap(&large, form)?);
            let (megabytes, swelling) = (more / 1e6, more / less);
            print!("| {kind} | {name} | {short:.2?} | {long:.2?} | {growth:.1} ");
            println!("| {megabytes:.1} MB | {swelling:.1} |");
            is_met &= short < MAX_MERGE && growth.max(swelling) < MAX_GROWTH;
        }
    }
    let [ours, gits] = time_commands(&program, &case(SIZES[0], false))?;
    let ratio = ours.div_duration_f64(gits);
    println!(
        "\n`ibeam apply` takes {ours:.2?}, and `git apply` {gits:.2?}: {ratio:.2} times as long."
    );
    ensure!(is_met && ratio <= MAX_TIMES_GIT, "a target was missed");
    Ok(())
}

fn case(length: usize, is_repetitive: bool) -> Case {
    let changed: Vec<_> = (1..=HUNKS).map(|hunk| hunk * length / (HUNKS + 1)).collect();
    let line = |number: usize| match changed.iter().any(|at| at.abs_diff(number) <= 1) {
        false if is_repetitive => "    total += 1;\n".to_owned(),
        _ => format!("    let value_{number} = compute(input, {number});\n"),
    };
    let new = |number: usize| line(number).replace("compute", "estimate");
    let hunks = |write: &dyn Fn(usize, [String; 4]) -> String| -> String {
        changed
            .iter()
            .map(|&at| write(at, [line(at - 1), line(at), new(at), line(at + 1)]))
            .collect()
    };
    let marker = "// ... existing code ...\n";
    let sketch =
        hunks(&|_, [above, _, new, below]| format!("{marker}{above}{new}{below}")) + marker;
    let blocks = hunks(&|_, [_, old, new, _]| {
        format!("<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n")
    });
    let diff = hunks(&|at, [above, old, new, below]| {
        format!("@@ -{at},3 +{at},3 @@\n {above}-{old}+{new} {below}")
    });
    let patch = hunks(&|_, [above, old, new, below]| format!("@@\n {above}-{old}+{new} {below}"));
    Case {
        before: (0..length).map(line).collect(),
        after: (0..length)
            .map(|it| if changed.contains(&it) { new(it) } else { line(it) })
            .collect(),
        edits: [
            ("unified diff", format!("--- a/file.rs\n+++ b/file.rs\n{diff}")),
            ("sketch", sketch),
            ("SEARCH/REPLACE", blocks),
            ("patch", format!("*** Begin Patch\n*** Update File: file.rs\n{patch}*** End Patch\n")),
        ],
    }
}

/// From the file's bytes and the edit's text to the file's new bytes.
fn merge(case: &Case, form: usize) -> anyhow::Result<Vec<u8>> {
    let (text, edit) = (tidy(black_box(&case.before)), tidy(&case.edits[form].1));
    let merged = Edit::parse(&edit)?.files()[0].merge(Some(&text))?.context("deleted")?;
    Ok(merged.to_bytes(case.before.as_bytes(), str::to_owned)?)
}

/// In bytes.
fn peak_heap(case: &Case, form: usize) -> anyhow::Result<f64> {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    merge(case, form)?;
    Ok((HEAP.peak_usage() - before) as f64)
}

/// The sizes take turns. Alone, the small one would find its memory still mapped and cached, which
/// a real merge doesn't.
fn time_merges(cases: [&Case; 2], form: usize) -> anyhow::Result<[Duration; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (case, times) in cases.iter().zip(&mut times) {
            let began = Instant::now();
            let bytes = merge(case, form)?;
            times.push(began.elapsed());
            ensure!(bytes == case.after.as_bytes(), "a wrong merge");
        }
    }
    Ok(times.map(median))
}

/// The two take turns, so that both meet the same state of the machine.
fn time_commands(program: &Path, case: &Case) -> anyhow::Result<[Duration; 2]> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("file.rs");
    std::fs::write(folder.path().join("edit"), &case.edits[0].1)?;
    let mut commands = [Command::new(program), Command::new("git")];
    commands[0].args(["apply", "file.rs", "--edit", "edit", "--no-model"]);
    commands[1].args(["apply", "edit"]);
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            std::fs::write(&file, &case.before)?;
            let began = Instant::now();
            let status = command.current_dir(folder.path()).status()?;
            times.push(began.elapsed());
            ensure!(
                status.success() && std::fs::read_to_string(&file)? == case.after,
                "{command:?} failed"
            );
        }
    }
    Ok(times.map(median))
}
