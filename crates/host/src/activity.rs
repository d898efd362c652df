//! Counts work in progress, so that a process can tell when it has been idle.

use std::time::Duration;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Activity(watch::Sender<usize>);

/// Counts as work until it is dropped.
pub struct Busy(Activity);

impl Activity {
    pub fn begin(&self) -> Busy {
        self.0.send_modify(|count| *count += 1);
        Busy(self.clone())
    }

    pub fn is_busy(&self) -> bool {
        *self.0.borrow() > 0
    }

    /// Returns once nothing has been in progress for `spell`.
    pub async fn idle_for(&self, spell: Duration) {
        let mut count = self.0.subscribe();
        loop {
            let _ = count.wait_for(|count| *count == 0).await;
            if tokio::time::timeout(spell, count.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
