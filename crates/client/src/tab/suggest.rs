//! From a keystroke to a suggestion: which reply to wait for, and for how long.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use tonic::Status;

use super::Tab;
use super::buffer::Snapshot;
use super::frame::Occasion;
use super::generation::Following;
use super::link::{Model, is_lost_connection};
use super::place::Place;
use super::shape::{Block, Extent, Offer, Readiness, shape};
use super::signals::confidence;

/// After this, the words so far of a long line are worth more than a longer wait.
const LINE_WAIT: Duration = Duration::from_millis(800);
/// However long the model took to begin, it gets this long to finish the line.
const WRITING_WAIT: Duration = Duration::from_millis(250);
/// A block is waited for only while its lines come this fast, which on a processor they don't.
const NEXT_LINE_WAIT: Duration = Duration::from_millis(80);
const BLOCK_WAIT: Duration = Duration::from_millis(400);
/// Keystrokes closer together than this are a burst, during which nobody reads a suggestion.
const BURST_PACE: Duration = Duration::from_millis(140);

enum Outcome {
    /// It may be empty.
    Offer(Offer),
    /// The reply says nothing about this place.
    Useless,
    Failed(Status),
}

impl Tab {
    pub(super) async fn suggest(
        self: &Arc<Self>,
        path: &Path,
        cursor: usize,
        invoked: bool,
    ) -> anyhow::Result<Option<(Offer, Place)>> {
        self.move_focus(path, cursor);
        let Some(snapshot) = self.snapshot(path, invoked) else { return Ok(None) };
        let Some(model) = self.link.model() else { return Ok(None) };
        self.state.lock().resting = None;
        let place = Place::new(&snapshot, cursor);
        let mut focus = self.focus.subscribe();
        let moved =
            focus.wait_for(|now| now.as_ref().is_none_or(|it| (&*it.0, it.1) != (path, cursor)));
        let offer = tokio::select! {
            biased;
            () = snapshot.superseded() => return Ok(None),
            () = async { drop(moved.await) } => return Ok(None),
            offer = self.offer(model, &snapshot, &place, invoked) => offer?,
        };
        self.state.lock().resting = Some(self.fetch_ahead(&snapshot, &place, &offer));
        Ok((!offer.text.is_empty()).then_some((offer, place)))
    }

    async fn offer(
        &self,
        mut model: Arc<Model>,
        snapshot: &Snapshot,
        place: &Place,
        invoked: bool,
    ) -> anyhow::Result<Offer> {
        // Someone who asked would rather wait for all of it.
        let began = (!invoked).then(Instant::now);
        let mut tried = Vec::new();
        let find =
            |tried: &[u64]| self.state.lock().generations.find(snapshot, place.cursor, tried);
        while let Some(earlier) = find(&tried) {
            tried.push(earlier.id);
            if let Outcome::Offer(offer) = follow(earlier, place, began).await {
                return Ok(offer);
            }
        }
        if model.is_paid_for() && !invoked {
            self.sit_out_burst(&snapshot.path).await;
        }

        let occasion = if invoked { Occasion::Asked } else { Occasion::Keystroke };
        let mut may_retry = true;
        loop {
            let (request, _) = self.request(&model, snapshot, place.cursor, "", occasion);
            let failure =
                match follow(self.generate(&model, snapshot, place, request, ""), place, began)
                    .await
                {
                    Outcome::Offer(offer) => return Ok(offer),
                    Outcome::Useless => return Ok(Offer::default()),
                    Outcome::Failed(failure) => failure,
                };
            // A private server that had exited is being started again.
            let retries = is_lost_connection(&failure) && std::mem::take(&mut may_retry);
            let successor = if retries { self.link.successor(&model).await } else { None };
            model = successor.ok_or_else(|| model.connection.explain(&failure))?;
        }
    }

    /// In a burst, waits a little longer than the next keystroke is likely to take.
    async fn sit_out_burst(&self, path: &Path) {
        let pace = self.state.lock().buffers.get(path).map(|buffer| buffer.pace);
        if let Some(pace) = pace.filter(|pace| *pace < BURST_PACE) {
            sleep((pace * 3 / 2).clamp(BURST_PACE / 2, BURST_PACE)).await;
        }
    }
}

/// Waits until a reply has enough for this place. With no `began`, only all of it is enough.
async fn follow(mut following: Following, place: &Place, began: Option<Instant>) -> Outcome {
    let Following { ref typed, assumed, block, .. } = following;
    let (mut first_words, mut first_line, mut last_line) = (None, None, (0, Instant::now()));
    loop {
        let reply = following.reply.borrow_and_update().clone();
        if let Some(failure) = reply.failure {
            return Outcome::Failed(failure);
        }
        let (mut offer, readiness) = match reply.text.strip_prefix(typed) {
            Some(ahead) => {
                let is_begun = typed.len() > assumed && ahead.trim().contains('\n');
                shape(place, block.map(|header| Block { header, is_begun }), ahead, reply.extent)
            }
            None if reply.extent == Extent::Growing && typed.starts_with(&reply.text) => {
                (Offer::default(), Readiness::Words)
            }
            None => return Outcome::Useless,
        };
        offer.confidence = confidence(&offer.text, typed.len(), &reply.scores);

        let now = Instant::now();
        let deadline = match readiness {
            // Having typed all that was written is no reason to think that nothing follows.
            Readiness::Settled if offer.text.is_empty() && typed.len() > assumed => {
                return Outcome::Useless;
            }
            Readiness::Settled => return Outcome::Offer(offer),
            _ if offer.text.is_empty() => None,
            Readiness::Words => began.map(|began| {
                (began + LINE_WAIT).max(*first_words.get_or_insert(now) + WRITING_WAIT)
            }),
            Readiness::Lines => began.map(|_| {
                if offer.text.len() != last_line.0 {
                    last_line = (offer.text.len(), now);
                }
                (last_line.1 + NEXT_LINE_WAIT).min(*first_line.get_or_insert(now) + BLOCK_WAIT)
            }),
        };
        let more = following.reply.changed();
        let more = match deadline {
            Some(deadline) => timeout_at(deadline, more).await,
            None => Ok(more.await),
        };
        match more {
            Ok(Ok(())) => {}
            Ok(Err(_cancelled)) => return Outcome::Useless,
            Err(_late) => return Outcome::Offer(offer),
        }
    }
}
