//! Types passages in real time, and times each pause.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::typist::{Key, Passage, Then};
use crate::bench::percentile;

/// From opening a file to the first key.
const READING: Duration = Duration::from_secs(3);
/// From a suggestion to the next key.
const THINKING: Duration = Duration::from_millis(300);
/// The typist goes on after this long. Silence counts as having taken as long.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Whatever is offering suggestions. Only `suggestion` may wait for the model.
pub trait Contender {
    fn open(&mut self, passage: &Passage) -> anyhow::Result<()>;
    fn press(&mut self, key: &Key, is_last: bool) -> anyhow::Result<()>;
    /// What would follow the cursor. It is empty if there is nothing within [`PATIENCE`].
    fn suggestion(&mut self) -> anyhow::Result<String>;
    fn close(&mut self) -> anyhow::Result<()>;
}

#[derive(Default)]
pub struct Score {
    pub keys: usize,
    pub pauses: Vec<Pause>,
}

#[derive(Clone, Copy)]
pub struct Pause {
    wait: Duration,
    is_silent: bool,
    is_exact: bool,
}

/// Ends early once `goes_on` is false at a pause.
pub fn replay(
    contender: &mut dyn Contender,
    passages: &[Passage],
    mut goes_on: impl FnMut() -> bool,
) -> anyhow::Result<Score> {
    let mut score = Score::default();
    for passage in passages {
        contender.open(passage)?;
        sleep(READING);
        for stroke in &passage.strokes {
            let pressed = Instant::now();
            contender.press(&stroke.key, matches!(stroke.then, Then::Pauses { .. }))?;
            score.keys += 1;
            match &stroke.then {
                Then::GoesOn(gap) => sleep(gap.saturating_sub(pressed.elapsed())),
                Then::Pauses { rest_of_line } => {
                    let suggestion = contender.suggestion()?;
                    let pause = Pause::new(pressed.elapsed(), &suggestion, rest_of_line);
                    if std::env::var_os("IBEAM_BENCH_VERBOSE").is_some() {
                        eprintln!("{:>8.1?} {suggestion:?} for {rest_of_line:?}", pause.wait);
                    }
                    if !goes_on() {
                        return Ok(score);
                    }
                    score.pauses.push(pause);
                    sleep(THINKING);
                }
            }
        }
        contender.close()?;
    }
    Ok(score)
}

impl Pause {
    fn new(wait: Duration, suggestion: &str, rest_of_line: &str) -> Self {
        let is_silent = suggestion.trim().is_empty();
        let is_exact = suggestion.lines().next().map(str::trim_end) == Some(rest_of_line);
        Self { wait: if is_silent { PATIENCE } else { wait }, is_silent, is_exact }
    }
}

impl Score {
    pub const HEADING: &str = "| | Pauses | Median | p95 | Silent | Exact | Calls a key |\n\
                               |---|--:|--:|--:|--:|--:|--:|";

    pub fn wait(&self, percent: usize) -> Duration {
        percentile(self.pauses.iter().map(|pause| pause.wait).collect(), percent)
    }

    pub fn exact(&self) -> usize {
        self.pauses.iter().filter(|pause| pause.is_exact).count()
    }

    pub fn print(&self, name: &str, calls: Option<u64>) {
        let silent = self.pauses.iter().filter(|pause| pause.is_silent).count();
        let [median, p95] = [50, 95].map(|percent| self.wait(percent).as_secs_f64() * 1000.0);
        let calls = calls.map(|calls| format!("{:.2}", calls as f64 / self.keys as f64));
        let (pauses, exact, calls) = (self.pauses.len(), self.exact(), calls.unwrap_or_default());
        println!(
            "| {name} | {pauses} | {median:.1} ms | {p95:.0} ms | {silent} | {exact} | {calls} |"
        );
    }
}
