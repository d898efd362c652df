//! What a conversation has used so far.

use ibeam_protocol::chat::Usage;

#[derive(Clone, Copy, Default)]
pub struct Meter {
    pub input: u64,
    pub output: u64,
    pub dollars: f64,
    /// The tokens that the latest reply filled, and those of the context window.
    pub context: Option<(u64, u64)>,
}

impl Meter {
    pub fn add(&mut self, usage: Usage, dollars: f64, window_tokens: u32) {
        self.input = self.input.saturating_add(usage.input_tokens);
        self.output = self.output.saturating_add(usage.output_tokens);
        self.dollars += dollars;
        if window_tokens > 0 {
            let filled = usage.input_tokens.saturating_add(usage.output_tokens);
            self.context = Some((filled, window_tokens.into()));
        }
    }

    pub fn percent(&self) -> Option<u64> {
        self.context.and_then(|(filled, window)| filled.saturating_mul(100).checked_div(window))
    }

    /// Going back frees context, but refunds nothing.
    pub fn filled_as(self, other: Self) -> Self {
        Self { context: other.context, ..self }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
            dollars: self.dollars - earlier.dollars,
            context: None,
        }
    }

    /// Those that are known, the most useful first.
    pub fn figures(&self) -> Vec<String> {
        let tokens = format!("{} in, {} out", short(self.input), short(self.output));
        let figures = [
            self.percent().map(|percent| format!("{percent}% of context")),
            (self.dollars > 0.0).then(|| ibeam_protocol::money::dollars(self.dollars)),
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
