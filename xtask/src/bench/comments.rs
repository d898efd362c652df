//! What vectors add to search: doc comments, taken out of real packages, as queries for their functions.

mod strip;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ibeam_testkit::Sandbox;
use serde_json::Value as Json;

use crate::build::{self, cargo, output_of};
use crate::corpus::Wheel;

const WHEELS: [Wheel; 2] =
    [Wheel { name: "click", version: "8.1.7" }, Wheel { name: "requests", version: "2.32.3" }];
/// At the versions in Cargo.lock.
const CRATES: [&str; 2] = ["similar", "url"];
const QUERIES_PER_PACKAGE: usize = 100;
const QUERY_WORDS: std::ops::RangeInclusive<usize> = 4..=30;
const SIGNALS: [&[&str]; 3] = [&["--only", "terms"], &["--only", "vectors"], &[]];

struct Query {
    text: String,
    path: String,
    line: u64,
}

pub fn run() -> anyhow::Result<()> {
    let program = build::program()?;
    let (unpacked, mut packages) = (tempfile::tempdir()?, Vec::new());
    for wheel in WHEELS {
        wheel.unpack_into(unpacked.path())?;
        packages.push((wheel.name, unpacked.path().join(wheel.name)));
    }
    let metadata = output_of(cargo().args(["metadata", "--locked", "--format-version=1"]))?;
    let metadata: Json = serde_json::from_str(&metadata)?;
    for name in CRATES {
        packages.push((name, source_of(&metadata, name).context("a crate is not in Cargo.lock")?));
    }

    println!("| Package | Queries | Terms | Vectors | Both |\n|---|--:|--:|--:|--:|");
    let (mut totals, mut count) = ([0.0; SIGNALS.len()], 0);
    for (name, source) in packages {
        let sandbox = Sandbox::new(&program);
        let queries = sample(copy_stripped(&source, Path::new(""), &sandbox)?);
        sandbox.ibeam(&["index", "--wait"]).succeeded();
        let sums = SIGNALS.map(|it| queries.iter().map(|query| score(&sandbox, query, it)).sum());
        print_row(name, queries.len(), sums);
        totals = std::array::from_fn(|it| totals[it] + sums[it]);
        count += queries.len();
    }
    print_row("All", count, totals);
    ensure!(totals[2] > totals[0], "the two together must beat terms alone");
    Ok(())
}

fn print_row(name: &str, queries: usize, sums: [f64; SIGNALS.len()]) {
    let [terms, vectors, both] = sums.map(|sum| sum / queries as f64);
    println!("| {name} | {queries} | {terms:.3} | {vectors:.3} | {both:.3} |");
}

fn source_of(metadata: &Json, name: &str) -> Option<PathBuf> {
    let package = metadata["packages"].as_array()?.iter().find(|it| it["name"] == name)?;
    Some(Path::new(package["manifest_path"].as_str()?).with_file_name("src"))
}

fn copy_stripped(root: &Path, folder: &Path, sandbox: &Sandbox) -> anyhow::Result<Vec<Query>> {
    let mut queries = Vec::new();
    for entry in root.join(folder).read_dir()? {
        let relative = folder.join(entry?.file_name());
        let strip = match relative.extension().and_then(|it| it.to_str()) {
            Some("py") => strip::python,
            Some("rs") => strip::rust,
            _ if root.join(&relative).is_dir() => {
                queries.extend(copy_stripped(root, &relative, sandbox)?);
                continue;
            }
            _ => continue,
        };
        let (code, documented) = strip(&std::fs::read_to_string(root.join(&relative))?)?;
        let path = relative.to_string_lossy();
        sandbox.write(&path, code);
        queries.extend(documented.into_iter().map(|it| {
            let sentence = it.text.split(". ").next().unwrap_or_default().trim();
            Query { text: sentence.to_owned(), path: path.to_string(), line: it.line as u64 }
        }));
    }
    Ok(queries)
}

/// Evenly through the alphabet, without those that are too short or fit two functions.
fn sample(mut queries: Vec<Query>) -> Vec<Query> {
    queries.retain(|query| QUERY_WORDS.contains(&query.text.split_whitespace().count()));
    let texts: Vec<_> = queries.iter().map(|query| query.text.clone()).collect();
    queries.retain(|query| texts.iter().filter(|text| **text == query.text).count() == 1);
    queries.sort_by(|left, right| left.text.cmp(&right.text));
    let step = queries.len().div_ceil(QUERIES_PER_PACKAGE).max(1);
    queries.into_iter().step_by(step).collect()
}

/// The reciprocal rank, in the first ten, of the chunk that holds the function's signature.
fn score(sandbox: &Sandbox, query: &Query, signals: &[&str]) -> f64 {
    let arguments = [&["search", "--json"], signals, &["--", &query.text]].concat();
    let hits = sandbox.ibeam(&arguments).succeeded().json();
    let is_right = |hit: &Json| {
        let line = |field: &str| hit[field].as_u64().unwrap_or_default();
        hit["path"] == query.path && (line("start_line")..=line("end_line")).contains(&query.line)
    };
    hits.as_array()
        .and_then(|hits| hits.iter().position(is_right))
        .map_or(0.0, |it| 1.0 / (it + 1) as f64)
}
