//! Tells the supervising server, or else a person, how starting up is going.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use ibeam_host::engine::EngineEvent;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct Reporter {
    supervised: bool,
}

impl Reporter {
    pub fn new(supervised: bool) -> Self {
        Self { supervised }
    }

    pub fn send(&self, event: &EngineEvent) {
        // With nobody left to read, there is nobody to tell that writing failed.
        let _ = if self.supervised { write_json(event) } else { write_sentence(event) };
    }

    pub fn notice(&self, message: String) {
        self.send(&EngineEvent::Notice { message });
    }

    /// A callback for the bytes done and their total, which may be called at any rate.
    pub fn progress(&self, label: String) -> impl FnMut(u64, u64) + Send + use<> {
        let reporter = *self;
        let bar = (!self.supervised).then(|| progress_bar(&label));
        let mut next_report = Instant::now();
        move |done, total| {
            if let Some(bar) = &bar {
                bar.set_length(total);
                bar.set_position(done);
            } else if done == total || Instant::now() >= next_report {
                next_report = Instant::now() + PROGRESS_INTERVAL;
                reporter.send(&EngineEvent::Progress { label: label.clone(), done, total });
            }
        }
    }
}

fn progress_bar(label: &str) -> ProgressBar {
    let layout = "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
    let style = ProgressStyle::with_template(layout).unwrap_or(ProgressStyle::default_bar());
    ProgressBar::no_length()
        .with_style(style)
        .with_message(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

fn write_json(event: &EngineEvent) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(event)?)
}

fn write_sentence(event: &EngineEvent) -> io::Result<()> {
    match event {
        EngineEvent::Notice { message } => writeln!(io::stderr(), "{message}"),
        EngineEvent::Failed { message } => writeln!(io::stderr(), "error: {message}"),
        EngineEvent::Ready(info) => writeln!(
            io::stderr(),
            "Serving {} at {}, with a context of {} tokens.",
            info.model,
            info.base_url,
            info.context_tokens
        ),
        EngineEvent::Progress { .. } => Ok(()),
    }
}
