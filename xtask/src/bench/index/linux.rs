//! Indexing, search and freshness on Linux's source. `IBEAM_BENCH_FOLDERS=mm,net` takes only those.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use ibeam_testkit::Sandbox;
use serde_json::Value;

use super::{files_below, median, parse, program, search, threads, timed};
use crate::bench::process::megabytes;
use crate::corpus::unpack_linux;

/// ibeam skips larger files, so the yardstick does too.
const MAX_FILE_BYTES: u64 = 1 << 20;
const SYMBOLS: [&str; 3] = ["try_to_wake_up", "shrink_page_list", "tcp_slow_start"];
const QUESTIONS: [&str; 5] = [
    "where is the next task to run picked",
    "choose a process to kill when out of memory",
    "tcp congestion window after an idle period",
    "write dirty pages back to disk",
    "free a device structure and return an error",
];
const RUNS: usize = 5;

const PARSE_RATIO_TARGET: f64 = 3.0;
const MEMORY_TARGET_BYTES: u64 = 2_000_000_000;
const SEARCH_RATIO_TARGET: f64 = 10.0;
const EDIT_TARGET: Duration = Duration::from_secs(1);

pub fn run() -> anyhow::Result<()> {
    let (sandbox, threads) = (Sandbox::new(program()?), threads());
    let folders = std::env::var("IBEAM_BENCH_FOLDERS").unwrap_or_default();
    unpack_linux(&sandbox.workspace(), folders.split_terminator(','))?;
    let mut sources = files_below(&sandbox.workspace())?;
    sources.retain(|file| {
        file.extension().is_some_and(|extension| extension == "c" || extension == "h")
            && file.metadata().is_ok_and(|found| found.len() <= MAX_FILE_BYTES)
    });
    sources.sort();
    let row = |name: &str, value: String| println!("| {name} | {value} |");
    println!("| Linux 6.1, {threads} threads | |\n|---|--:|");

    // Both yardsticks go first, while nothing of ibeam's competes with them.
    let (parsed, parsing) = timed(|| parse::all(&sources, threads));
    parsed?;
    row(&format!("tree-sitter alone, on {} C files", sources.len()), format!("{parsing:.1?}"));
    let grep = time_ripgrep(&sandbox)?;
    row("`rg` for a symbol, median", format!("{grep:.1?}"));

    let index = || sandbox.ibeam(&["index", "--json"]).succeeded().json();
    let ((report, _), indexing) = timed(|| (index(), search(&sandbox, SYMBOLS[0])));
    let parse_ratio = indexing.div_duration_f64(parsing);
    let size = format!("{} files in {} chunks", report["files"], report["chunks"]);
    row(
        &format!("Searchable, {size}"),
        format!("{indexing:.1?}, {parse_ratio:.2} times the parse"),
    );

    let searches = time_searches(&sandbox)?;
    let slowest = searches.iter().max().copied().unwrap_or_default();
    let searching = median(searches);
    let search_ratio = grep.div_duration_f64(searching);
    row(
        "`ibeam search`, median",
        format!("{searching:.1?}, {search_ratio:.1} times faster than `rg`"),
    );
    row("`ibeam search`, slowest query's median", format!("{slowest:.1?}"));

    let edited = sources.iter().step_by(sources.len().div_ceil(RUNS)).enumerate();
    let edits = edited.map(|(number, file)| time_edit(&sandbox, file, number));
    let edits = edits.collect::<anyhow::Result<Vec<_>>>()?;
    let (count, slowest_edit) = (edits.len(), edits.iter().max().copied().unwrap_or_default());
    row("A saved edit is found", format!("{:.0?}, at worst {slowest_edit:.0?}", median(edits)));
    let report = index();
    row(&format!("Files sent for {count} edits"), report["files_sent"].to_string());
    row("Chunks still without a vector", report["vectors_missing"].to_string());

    let mut peak = 0;
    for (name, folder) in [("Watcher", "client/run"), ("Server", "server/run")] {
        let [highest, now] = memory(&sandbox.home().join(folder))?;
        let [peak_mb, now_mb] = [highest, now].map(|bytes| bytes / 1_000_000);
        row(
            &format!("{name}'s memory"),
            format!("{peak_mb} MB at its peak, {now_mb} MB at the end"),
        );
        peak += highest;
    }

    ensure!(parse_ratio <= PARSE_RATIO_TARGET, "indexing must take at most 3 times the parse");
    ensure!(peak < MEMORY_TARGET_BYTES, "the two peaks must add up to less than 2 GB");
    ensure!(search_ratio >= SEARCH_RATIO_TARGET, "a search must be 10 times faster than rg");
    ensure!(slowest_edit <= EDIT_TARGET, "an edit must be found within a second");
    ensure!(report["files_sent"] == count, "one edited file must send one file");
    Ok(())
}

fn time_ripgrep(sandbox: &Sandbox) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for symbol in SYMBOLS.repeat(RUNS) {
        let mut command = sandbox.command_for(Path::new("rg"));
        let (output, took) = timed(|| command.args(["--line-number", symbol, "."]).output());
        let code = output.context("cannot run rg; install ripgrep")?.status.code();
        ensure!(matches!(code, Some(0 | 1)), "rg failed");
        times.push(took);
    }
    Ok(median(times))
}

/// Each query's median, as a whole command.
fn time_searches(sandbox: &Sandbox) -> anyhow::Result<Vec<Duration>> {
    let time = |query: &&str| {
        let (hits, took) = timed(|| search(sandbox, query));
        ensure!(!hits.is_empty(), "nothing was found for {query:?}");
        Ok(took)
    };
    let queries = SYMBOLS.iter().chain(&QUESTIONS);
    queries
        .map(|query| (0..RUNS).map(|_| time(query)).collect::<Result<_, _>>().map(median))
        .collect()
}

fn time_edit(sandbox: &Sandbox, file: &Path, number: usize) -> anyhow::Result<Duration> {
    let name = format!("quokka_wombat_{number}");
    let mut file = std::fs::File::options().append(true).open(file)?;
    writeln!(file, "\nstatic int {name}(void)\n{{\n\treturn {number};\n}}")?;
    let (hits, took) = timed(|| search(sandbox, &name));
    ensure!(hits.iter().any(|hit| hit["text"].to_string().contains(&name)), "{name} was not found");
    Ok(took)
}

/// The highest and the present resident bytes of the process that is recorded in `folder`.
fn memory(folder: &Path) -> anyhow::Result<[u64; 2]> {
    let mut records = files_below(folder)?.into_iter();
    let record = records.find(|path| path.extension().is_some_and(|extension| extension == "v1"));
    let record: Value = serde_json::from_slice(&std::fs::read(record.context("nothing runs")?)?)?;
    let pid = serde_json::from_value(record["pid"].clone())?;
    let bytes = |field| anyhow::Ok((megabytes(pid, field)? * 1e6) as u64);
    Ok([bytes("VmHWM")?, bytes("VmRSS")?])
}
