//! The benchmarks behind docs/performance.md.

mod flask;
mod speculation;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Which {
    /// Time to last token over 20 writes, against the model's own time
    #[default]
    Speculation,
    /// Questions and edits on Flask, with the real local model; needs pip
    Flask,
}

pub fn run(which: Which) -> anyhow::Result<()> {
    match which {
        Which::Speculation => speculation::run(),
        Which::Flask => flask::run(),
    }
}
