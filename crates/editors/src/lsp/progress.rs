//! Progress, for editors that show it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tower_lsp_server::Client;
use tower_lsp_server::ls_types::ProgressToken;

use super::folder::Editor;

/// The least time between two reports.
pub(super) const PACE: Duration = Duration::from_millis(100);

/// Shown until it is dropped. Nothing that is done with it waits for the editor.
pub(super) struct Bar(watch::Sender<Step>);

#[derive(Clone, Default)]
struct Step {
    message: String,
    percentage: u32,
}

impl Bar {
    pub fn begin(editor: &Editor, title: &'static str) -> Self {
        let (steps, shown) = watch::channel(Step::default());
        if editor.shows_progress {
            tokio::spawn(show(editor.client.clone(), title, shown));
        }
        Self(steps)
    }

    /// A `total` of zero is unknown.
    pub fn report(&self, message: &str, done: u64, total: u64) {
        let percentage = done.saturating_mul(100).checked_div(total).unwrap_or(0).min(100) as u32;
        self.0.send_replace(Step { message: message.to_owned(), percentage });
    }

    pub fn end(self, message: &str) {
        self.report(message, 1, 1);
    }
}

async fn show(client: Client, title: &'static str, mut steps: watch::Receiver<Step>) {
    static BARS: AtomicU32 = AtomicU32::new(0);
    let token = ProgressToken::String(format!("ibeam-{}", BARS.fetch_add(1, Ordering::Relaxed)));
    if client.create_work_done_progress(token.clone()).await.is_err() {
        return;
    }
    let bar = client.progress(token, title).with_percentage(0).begin().await;
    while steps.changed().await.is_ok() {
        let Step { message, percentage } = steps.borrow_and_update().clone();
        bar.report_with_message(message, percentage).await;
        tokio::time::sleep(PACE).await;
    }
    let last = steps.borrow().message.clone();
    bar.finish_with_message(last).await;
}
