//! Tells the editor how Tab and the index are doing.

use ibeam_client::tab::Health;
use tokio::sync::watch::Receiver;
use tower_lsp_server::ls_types::MessageType;

use super::extensions::{IndexStatus, Status, TabState, TabStatus};
use super::folder::Editor;
use super::progress::{Bar, PACE};

/// Why the user gets no suggestions, though Tab may be well.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pause {
    Snoozed,
    Off,
}

pub(super) async fn report(
    editor: Editor,
    health_of_tab: impl Fn() -> Receiver<Health>,
    mut pause: Receiver<Option<Pause>>,
    mut index: Receiver<IndexStatus>,
) {
    let (mut sent, mut messages) = (None, Messages::default());
    loop {
        let paused = *pause.borrow_and_update();
        let mut health = (paused != Some(Pause::Off)).then(&health_of_tab);
        let now = health.as_mut().map(|health| health.borrow_and_update().clone());
        let tab = tab_status(now.as_ref(), paused);
        let status = Status { tab, index: index.borrow_and_update().clone() };
        messages.show_progress(&editor, now.as_ref());
        let is_counting = messages.loading.is_some() || status.index.total > 0;
        if !editor.shows_status {
            messages.tell(&editor, &status.tab).await;
        } else if sent.replace(status.clone()).as_ref() != Some(&status) {
            editor.client.send_notification::<Status>(status).await;
        }
        if is_counting {
            tokio::time::sleep(PACE).await;
        }
        tokio::select! {
            Some(()) = async { health.as_mut()?.changed().await.ok() } => {}
            Ok(()) = pause.changed() => {}
            Ok(()) = index.changed() => {}
            else => return,
        }
    }
}

#[derive(Default)]
struct Messages {
    loading: Option<Bar>,
    has_told_of_outage: bool,
    told_host: Option<String>,
}

impl Messages {
    /// Only for work of a known size, such as a download: every try to reconnect starts too.
    fn show_progress(&mut self, editor: &Editor, health: Option<&Health>) {
        match health {
            Some(Health::Starting { label, done, total })
                if *total > 0 || self.loading.is_some() =>
            {
                let bar = self.loading.get_or_insert_with(|| Bar::begin(editor, "Starting Tab"));
                bar.report(label, *done, *total);
            }
            _ => self.loading = None,
        }
    }

    /// For an editor that has no place for a status.
    async fn tell(&mut self, editor: &Editor, tab: &TabStatus) {
        match tab.state {
            TabState::Down if !std::mem::replace(&mut self.has_told_of_outage, true) => {
                let message =
                    format!("ibeam has no suggestions, and keeps trying: {}", tab.message);
                editor.client.show_message(MessageType::WARNING, message).await;
            }
            TabState::Ready => {
                let is_back = std::mem::take(&mut self.has_told_of_outage);
                let is_new_host = std::mem::replace(&mut self.told_host, tab.remote_host.clone())
                    != tab.remote_host;
                if is_back || is_new_host {
                    editor.client.log_message(MessageType::INFO, &tab.message).await;
                }
            }
            _ => {}
        }
    }
}

fn tab_status(health: Option<&Health>, pause: Option<Pause>) -> TabStatus {
    let plain = |state, message: &str| TabStatus {
        state,
        message: message.to_owned(),
        model: None,
        remote_host: None,
    };
    let Some(health) = health else { return plain(TabState::Off, "Tab is turned off") };
    match (pause, health) {
        (Some(_), _) => plain(TabState::Snoozed, "Tab is snoozed"),
        (None, Health::Down { cause }) => plain(TabState::Down, cause),
        (None, Health::Starting { label, total: 0, .. }) => plain(TabState::Starting, label),
        (None, Health::Starting { label, done, total }) => {
            plain(TabState::Starting, &format!("{label} ({}%)", done * 100 / total))
        }
        (None, Health::Ready { model, remote_host }) => {
            let remote_host = Some(remote_host.clone()).filter(|host| !host.is_empty());
            let message = match &remote_host {
                Some(host) => format!("Tab uses {model}, and sends code to {host}"),
                None => format!("Tab uses {model}"),
            };
            TabStatus { state: TabState::Ready, message, model: Some(model.clone()), remote_host }
        }
    }
}
