//! What a conversation has used so far.

use std::time::Duration;

use ibeam_protocol::chat::Usage;

#[derive(Clone, Copy, Default)]
pub struct Meter {
    input: u64,
    output: u64,
    dollars: f64,
    /// How much of the context window the latest reply filled.
    pub percent: Option<u64>,
}

impl Meter {
    pub fn add(&mut self, usage: Usage, dollars: f64, window_tokens: u32) {
        self.input = self.input.saturating_add(usage.input_tokens);
        self.output = self.output.saturating_add(usage.output_tokens);
        self.dollars += dollars;
        let filled = usage.input_tokens.saturating_add(usage.output_tokens).saturating_mul(100);
        self.percent = filled.checked_div(window_tokens.into()).or(self.percent);
    }

    /// Going back frees context, but refunds nothing.
    pub fn filled_as(self, other: Self) -> Self {
        Self { percent: other.percent, ..self }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
            dollars: self.dollars - earlier.dollars,
            percent: None,
        }
    }

    /// Those that are known, the most useful first.
    pub fn figures(&self) -> Vec<String> {
        let digits = if self.dollars < 0.1 { 4 } else { 2 };
        let tokens = format!("{} in, {} out", short(self.input), short(self.output));
        let figures = [
            self.percent.map(|percent| format!("{percent}% of context")),
            (self.dollars > 0.0).then(|| format!("${:.digits$}", self.dollars)),
            (self.input > 0 || self.output > 0).then_some(tokens),
        ];
        figures.into_iter().flatten().collect()
    }
}

fn short(tokens: u64) -> String {
    match tokens {
        0..1000 => tokens.to_string(),
        1000..1_000_000 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

pub fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}
