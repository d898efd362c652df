//! What the model does while nobody waits for it. The next keystroke ends it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ibeam_protocol::tab::CompleteRequest;
use tokio::time::sleep;

use super::buffer::Snapshot;
use super::frame::{Occasion, end_of_top};
use super::link::{Model, is_lost_connection};
use super::place::Place;
use super::shape::{Extent, Offer};
use super::{Tab, Task};

/// Longer than the gaps within a burst of typing, and shorter than it takes to read a suggestion.
const GLANCE: Duration = Duration::from_millis(250);
/// A further wait, before work that a keystroke would have to sit through.
const REST: Duration = Duration::from_millis(250);

impl Tab {
    /// Has the model read what it will be shown at this place, or else at the top of the file.
    pub(super) fn read_ahead(self: &Arc<Self>, path: &Path, cursor: Option<usize>) -> Task {
        let (tab, link, path) = (Arc::downgrade(self), self.link.clone(), path.to_owned());
        self.spawn(async move {
            if cursor.is_none() {
                // The editor may be about to say where it is.
                sleep(GLANCE).await;
            }
            let Some((model, tab)) = link.ready().await.zip(tab.upgrade()) else { return };
            if let Some(cursor) = cursor.or_else(|| Some(end_of_top(&model, &tab.rope(&path)?))) {
                tab.settle(model, path, cursor).await;
            }
        })
    }

    /// Asks what follows a suggestion that the user lingers over, and then reads ahead.
    pub(super) fn fetch_ahead(
        self: &Arc<Self>,
        snapshot: &Snapshot,
        place: &Place,
        offer: &Offer,
    ) -> Task {
        let (tab, path, version) = (self.clone(), snapshot.path.clone(), snapshot.version);
        let (place, offered) = (place.clone(), offer.text.clone());
        self.spawn(async move {
            sleep(GLANCE).await;
            tab.until_model_is_free().await;
            let Some(model) = tab.link.model() else { return };
            let snapshot = tab.snapshot(&path, false).filter(|it| it.version == version);
            let Some(snapshot) = snapshot else { return };
            let ends_line = !offered.is_empty() && place.rest().is_empty();
            if ends_line
                && !tab.state.lock().generations.looks_past(&snapshot, place.cursor, &offered)
            {
                let (request, _) =
                    tab.request(&model, &snapshot, place.cursor, &offered, Occasion::Keystroke);
                tab.generate(&model, &snapshot, &place, request, &offered);
            }
            sleep(REST).await;
            tab.settle(model, path, place.cursor).await;
        })
    }

    async fn until_model_is_free(&self) {
        let running = self.state.lock().generations.running();
        if let Some(mut reply) = running {
            let _ = reply.wait_for(|reply| reply.extent != Extent::Growing).await;
        }
    }

    /// Moves the anchor and renews related code if that is due, and has the model read the result.
    async fn settle(&self, model: Arc<Model>, path: PathBuf, cursor: usize) {
        let Some(snapshot) = self.snapshot(&path, false) else { return };
        self.fetch_related(&model, &snapshot, cursor).await;
        self.until_model_is_free().await;
        // The policy's word is not to be kept across a wait.
        let now = self.snapshot(&path, false).filter(|now| now.version == snapshot.version);
        let Some(snapshot) = now else { return };
        let (request, is_new) = self.request(&model, &snapshot, cursor, "", Occasion::Rest);
        if model.abilities.warms
            && is_new
            && !(request.prefix.is_empty() && request.suffix.is_empty())
        {
            let (request, link) = (CompleteRequest { ahead: true, ..request }, self.link.clone());
            self.state.lock().warming = Some(self.spawn(async move {
                match model.connection.tab().complete(request).await {
                    Ok(reading) => drop(reading.into_inner().trailers().await),
                    // The user is back, so this is the time to start a server that has exited.
                    Err(failure) if is_lost_connection(&failure) => link.report(&failure),
                    Err(_refused) => {}
                }
            }));
        }
    }
}
