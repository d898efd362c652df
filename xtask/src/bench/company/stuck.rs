//! Tab beside a runaway prompt template, and beside an index job that spins for ever.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::{Prober, Site};
use crate::bench::process::processor_time;
use crate::build::{checkout, output_of};

const SPELL: Duration = Duration::from_secs(20);
const MAX_GROWTH: f64 = 2.0;
const RUNAWAY: &str = "{% if instruction == 'spin' %}{% for a in range(9999) %}{% for b in range(9999) %}\
    {% for c in range(9999) %}{% endfor %}{% endfor %}{% endfor %}{% endif %}{{ instruction }}";

pub fn run() -> anyhow::Result<()> {
    let mut site = Site::new("")?;
    let (library, prompts) =
        (site.host.workspace().join("spin.so"), site.host.home().join("prompts"));
    let source = checkout().join("xtask/src/bench/company/spin.c");
    output_of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&library).arg(source))?;
    site.host.set("LD_PRELOAD", library.to_string_lossy());
    std::fs::create_dir(&prompts)?;
    std::fs::write(prompts.join("task.j2"), RUNAWAY)?;
    let server = site.serve(&["--deadline-seconds", "2"]);
    let probe = |each_second: &dyn Fn()| {
        let (prober, began) = (Prober::start(&site, &server), Instant::now());
        while began.elapsed() < SPELL {
            each_second();
            std::thread::sleep(Duration::from_secs(1));
        }
        prober.stop()
    };

    let asker = site.client(&server, "asker", "default");
    let normal = probe(&|| drop(asker.ibeam(&["ask", "where?"]).succeeded()));
    println!("With a question each second, {normal}");
    let runaway = probe(&|| drop(asker.ibeam(&["ask", "spin"]).failed_with("ran too long")));
    println!("With each running away, {runaway}");

    let victim = site.client(&server, "victim", "spinning");
    victim.write("a.py", "def first(): pass\n");
    victim.ibeam(&["index"]).failed_with("no answer after");
    victim.ibeam(&["stop"]).succeeded();
    let (before, began) = (processor_time(server.pid())?, Instant::now());
    let spinning = probe(&|| drop(asker.ibeam(&["ask", "where?"]).succeeded()));
    let cores = (processor_time(server.pid())? - before).div_duration_f64(began.elapsed());
    println!("With the index spinning, and the server using {cores:.1} cores, {spinning}");

    let health = site.get(&server, "/healthz")?;
    let growths = [&runaway, &spinning].map(|it| it.p95().div_duration_f64(normal.p95()));
    println!("p95 is {:.2} and {:.2} times the first.\n\n{health}", growths[0], growths[1]);
    ensure!(cores > 0.8, "nothing was spinning");
    ensure!(
        health.contains("index: ") && health.contains("prompts: "),
        "health must give both causes"
    );
    ensure!(runaway.failures + spinning.failures == 0, "Tab must keep answering");
    ensure!(growths.iter().all(|it| *it <= MAX_GROWTH), "Tab's p95 must stay within twice normal");
    Ok(())
}
