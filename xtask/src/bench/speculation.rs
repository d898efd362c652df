//! How much longer than the model a user waits, when the server is far away.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_testkit::{Outcome, Sandbox, ScriptedModel, Step, delay_proxy};
use serde_json::{Value, json};

const WRITES: usize = 20;
const MODEL_STEP: Duration = Duration::from_millis(300);
/// 80 ms as the round trip, and 80 ms each way.
const ROUND_TRIPS_MS: [u64; 2] = [80, 160];
const RUNS: usize = 5;
const TARGET: f64 = 1.05;

struct Timing {
    waited: Duration,
    model: Duration,
}

impl Timing {
    fn ratio(&self) -> f64 {
        self.waited.div_duration_f64(self.model)
    }
}

pub fn run() -> anyhow::Result<()> {
    let program = crate::build::program()?;
    println!(
        "| Round trip | `speculate` | To last token | Model's own time | Ratio | Worst of {RUNS} |"
    );
    println!("|--:|---|--:|--:|--:|--:|");
    let mut is_met = true;
    for round_trip in ROUND_TRIPS_MS {
        for speculate in [true, false] {
            let one_way = Duration::from_millis(round_trip / 2);
            let runs = (0..RUNS).map(|_| measure(&program, one_way, speculate));
            let mut runs = runs.collect::<anyhow::Result<Vec<_>>>()?;
            runs.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
            let (median, worst) = (&runs[RUNS / 2], runs[RUNS - 1].ratio());
            println!(
                "| {round_trip} ms | {speculate} | {} ms | {} ms | {:.3} | {worst:.3} |",
                median.waited.as_millis(),
                median.model.as_millis(),
                median.ratio(),
            );
            is_met &= !speculate || median.ratio() <= TARGET;
        }
    }
    ensure!(is_met, "with speculation, the ratio must be at most {TARGET}");
    Ok(())
}

fn measure(program: &Path, one_way: Duration, speculate: bool) -> anyhow::Result<Timing> {
    let path = |number| format!("src/part{number}.py");
    let writes = (0..WRITES).map(|number| {
        let edit = json!({ "path": path(number), "old": "False", "new": "True" });
        Step::new().pause(MODEL_STEP).call("replace_text", edit)
    });
    let model =
        ScriptedModel::start(writes.chain([Step::new().pause(MODEL_STEP).text("END")]).collect());
    let (host, mut client) = (Sandbox::new(program), Sandbox::new(program));
    host.use_model(&model, "openai", &format!("[agent]\nspeculate = {speculate}"));
    let server = host.serve();
    let link = delay_proxy(server.address, one_way);
    client.connect(link.address(), &server.token);
    (0..WRITES).for_each(|number| client.write(&path(number), format!("PART_{number} = False\n")));

    let mut run = client.spawn(&["run", "--yes", "--json", "turn every part on"]);
    let lines = run.stdout.take().into_iter().flat_map(|output| BufReader::new(output).lines());
    let events = lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
    let texts = events.filter(|event| event["type"] == "text");
    let last_token = texts.fold(None, |_, _| Some(Instant::now()));
    Outcome::of(run).succeeded();
    let is_on = |number| client.read(&path(number)) == Some(format!("PART_{number} = True\n"));
    ensure!((0..WRITES).all(is_on), "a write was not made");

    let requests = model.requests();
    ensure!(requests.len() == WRITES + 1, "the model was called {} times", requests.len());
    let own_times = requests.iter().map(|request| Some(request.finished? - request.received));
    Ok(Timing {
        waited: last_token.context("no text arrived")? - requests[0].received,
        model: own_times.sum::<Option<Duration>>().context("a request never finished")?,
    })
}
