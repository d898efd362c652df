//! A teammate's first index of a repository that the server already has.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::ensure;

use super::Site;
use crate::bench::median;
use crate::build::output_of;
use crate::corpus::SYMPY;

const RUNS: usize = 9;
const MAX_RATIO: f64 = 2.0;

pub fn run() -> anyhow::Result<()> {
    let site = Site::new("")?;
    let server = site.serve(&[]);
    let first = site.client(&server, "first", "default");
    SYMPY.unpack_into(&first.workspace())?;
    first.commit_all();
    first.ibeam(&["index", "--wait"]).succeeded();
    first.write("secret_plan.py", "def quince_medlar(): pass\n");
    first.ibeam(&["index", "--wait"]).succeeded();
    first.ibeam(&["stop"]).succeeded();
    let key = first.ibeam(&["key", "export"]).succeeded().stdout;

    let mut times: [Vec<_>; 3] = Default::default();
    for number in 0..RUNS {
        let mut teammate = site.client(&server, &format!("teammate{number}"), "default");
        teammate.set("IBEAM_KEY", key.trim());
        teammate.git(&["clone", "--quiet", &first.workspace().to_string_lossy(), "."]);
        output_of(Command::new("sync").arg("--file-system").arg(teammate.workspace()))?;

        let began = Instant::now();
        walk_and_hash(&teammate.workspace())?;
        times[0].push(began.elapsed());
        let (began, mut git) = (Instant::now(), teammate.command_for(Path::new("sh")));
        output_of(
            git.args(["-c", "git ls-files -co --exclude-standard | git hash-object --stdin-paths"]),
        )?;
        times[1].push(began.elapsed());
        let began = Instant::now();
        let report = teammate.ibeam(&["index", "--wait", "--json"]).succeeded().json();
        times[2].push(began.elapsed());

        ensure!(
            report["files_sent"] == 0 && report["chunks_embedded"] == 0,
            "work was repeated: {report}"
        );
        let hits = teammate.ibeam(&["search", "quince_medlar"]).stdout;
        ensure!(
            !hits.contains("secret_plan") && !hits.contains("quince"),
            "a hit from another's file"
        );
    }
    let [plain, git, ours] = times.map(median);
    println!("| SymPy {}, median of {RUNS} | Time | ibeam over it |\n|---|--:|--:|", SYMPY.version);
    println!("| `ibeam index --wait`, in a new home | {ours:.0?} | |");
    println!(
        "| A walk and BLAKE3, in one thread of this process | {plain:.0?} | {:.2} |",
        ours.div_duration_f64(plain)
    );
    println!(
        "| `git ls-files` into `git hash-object` | {git:.0?} | {:.2} |",
        ours.div_duration_f64(git)
    );
    ensure!(
        ours.div_duration_f64(plain.min(git)) <= MAX_RATIO,
        "it must take at most twice the faster"
    );
    Ok(())
}

fn walk_and_hash(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            std::hint::black_box(blake3::hash(&std::fs::read(entry.path())?));
        } else if entry.file_name() != ".git" {
            walk_and_hash(&entry.path())?;
        }
    }
    Ok(())
}
