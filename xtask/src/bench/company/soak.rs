//! Twenty minutes of every kind of call, on PostgreSQL and S3.

use std::time::{Duration, Instant};

use anyhow::ensure;
use ibeam_testkit::{Bucket, Postgres};

use super::{Prober, Site};
use crate::bench::median;
use crate::bench::process::megabytes;
use crate::build::output_of;
use crate::corpus::FLASK;

const QUARTER: Duration = Duration::from_mins(5);
/// From the second quarter to the last. The first is for warming up.
const MAX_GROWTH: f64 = 1.15;
const CHAT: &str = r#"{"model":"agent","stream":true,"messages":[{"role":"user","content":"Hi"}]}"#;

pub fn run() -> anyhow::Result<()> {
    let (postgres, bucket) = (Postgres::start(), Bucket::start());
    let mut site = Site::new(&format!(
        "[storage]\nurl = 's3://ibeam'\ndatabase = '{}'",
        postgres.url("ibeam")
    ))?;
    bucket.variables().into_iter().for_each(|(name, value)| site.host.set(name, value));
    let server = site.serve(&[]);
    let (client, token) = (site.client(&server, "ada", "default"), site.token("ada", "default"));
    FLASK.unpack_into(&client.workspace())?;
    let (prober, mut rounds, mut quarters) = (Prober::start(&site, &server), 0, Vec::new());

    println!("| Minutes | Memory, median | Open files, median |\n|---|--:|--:|");
    for quarter in 0..4 {
        let (began, mut memory, mut files) = (Instant::now(), Vec::new(), Vec::new());
        while began.elapsed() < QUARTER {
            rounds += 1;
            client.write("busy.py", format!("def round_{rounds}():\n    return {rounds}\n"));
            client.ibeam(&["index"]).succeeded();
            client.ibeam(&["ask", "where are routes registered?"]).succeeded();
            let mut curl = client.command_for("curl".as_ref());
            curl.args(["--silent", "--fail", "--oauth2-bearer", &token, "--data", CHAT]);
            output_of(curl.arg(format!("http://{}/v1/chat/completions", server.address)))?;
            if rounds % 30 == 0 {
                site.get(&server, "/")?;
            }
            std::thread::sleep(Duration::from_secs(1));
            memory.push(megabytes(server.pid(), "VmRSS")?);
            files.push(std::fs::read_dir(format!("/proc/{}/fd", server.pid()))?.count() as f64);
        }
        let [memory, files] = [memory, files].map(median);
        println!("| {} to {} | {memory:.1} MB | {files} |", quarter * 5, quarter * 5 + 5);
        quarters.push([memory, files]);
    }
    let tab = prober.stop();
    println!("\n{rounds} rounds of a sync, a question and a gateway request. {tab}");
    ensure!(tab.failures == 0, "Tab must keep answering");
    ensure!(
        (0..2).all(|it| quarters[3][it] <= quarters[1][it] * MAX_GROWTH),
        "both must stay flat"
    );
    Ok(())
}
