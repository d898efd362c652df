//! Replies from the model, finished or still arriving, each tied to the place that it continues.
//!
//! A reply outlives the keystroke that asked for it. It serves every later one for as long as what
//! has been typed since agrees with it, and is cancelled at the model as soon as that does not.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crop::Rope;
use ibeam_protocol::tab::{CompleteRequest, Score};
use tokio::sync::watch;
use tokio::time::timeout;
use tonic::Status;

use super::brackets::CLOSERS;
use super::buffer::{Snapshot, boundary, slice};
use super::link::{Model, SILENCE_LIMIT};
use super::place::Place;
use super::returns::Returns;
use super::shape::{Block, Extent, Readiness, shape};
use super::{Tab, Task};

const MAX_KEPT: usize = 16;
const LINE_TOKENS: u32 = 48;
const BLOCK_TOKENS: u32 = 192;
/// How much text on each side identifies a place.
const LANDMARK_BYTES: usize = 256;
/// No reply is this long, unless the server ignores the limit on tokens.
const MAX_REPLY_BYTES: usize = 4096;

#[derive(Clone)]
pub(super) struct Reply {
    /// All that is expected to follow the origin, with LF line endings.
    pub text: String,
    /// Counted from the start of `text`.
    pub scores: Vec<Score>,
    pub extent: Extent,
    pub failure: Option<Status>,
}

/// A place in a buffer that can be recognised again after typing there.
struct Origin {
    path: PathBuf,
    offset: usize,
    before: String,
    /// What follows, less the closers at the cursor, which editors add and type over.
    after: String,
    after_bytes: usize,
}

impl Origin {
    fn new(snapshot: &Snapshot, offset: usize) -> Self {
        let text = &snapshot.text;
        let following = slice(text, offset..offset + LANDMARK_BYTES);
        let after = following.trim_start_matches(CLOSERS);
        Self {
            path: snapshot.path.clone(),
            offset,
            before: slice(text, offset.saturating_sub(LANDMARK_BYTES)..offset),
            after: after.to_owned(),
            after_bytes: text.byte_len() - offset - (following.len() - after.len()),
        }
    }

    /// What now stands here, closers included. `None` if the text around has changed.
    fn filling(&self, path: &Path, text: &Rope) -> Option<String> {
        let end = text.byte_len().checked_sub(self.after_bytes)?;
        if path != self.path || !(self.offset..self.offset + MAX_REPLY_BYTES).contains(&end) {
            return None;
        }
        let start = self.offset - self.before.len();
        let now =
            (boundary(text, start) == start).then(|| slice(text, start..end + self.after.len()))?;
        Some(now.strip_prefix(&self.before)?.strip_suffix(&self.after)?.to_owned())
    }

    /// What has been typed here, if that has brought the cursor to where it is.
    fn typed(&self, path: &Path, text: &Rope, cursor: usize) -> Option<String> {
        let filling = self.filling(path, text)?;
        let (typed, closers) = filling.split_at_checked(cursor.checked_sub(self.offset)?)?;
        closers.chars().all(|it| CLOSERS.contains(&it)).then(|| typed.replace("\r\n", "\n"))
    }
}

struct Generation {
    origin: Origin,
    handle: Following,
    _request: Task,
}

/// A view of one generation from where the cursor is now.
#[derive(Clone)]
pub(super) struct Following {
    pub id: u64,
    /// Since the origin.
    pub typed: String,
    /// How much of the reply was assumed to be typed, and not written by the model.
    pub assumed: usize,
    pub block: Option<usize>,
    /// Closes if the generation is cancelled.
    pub reply: watch::Receiver<Reply>,
}

impl Generation {
    fn is_running(&self) -> bool {
        self.handle.reply.borrow().extent == Extent::Growing
    }

    fn may_agree(&self, typed: &str) -> bool {
        let text = &self.handle.reply.borrow().text;
        text.starts_with(typed) || typed.starts_with(text)
    }
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Generations {
    kept: Vec<Generation>,
    count: u64,
}

impl Generations {
    /// The latest one, not yet `tried`, that has or may get something for this place.
    pub fn find(&self, snapshot: &Snapshot, cursor: usize, tried: &[u64]) -> Option<Following> {
        self.kept.iter().rev().filter(|it| !tried.contains(&it.handle.id)).find_map(|it| {
            let typed = it.origin.typed(&snapshot.path, &snapshot.text, cursor)?;
            let has_failed = it.handle.reply.borrow().failure.is_some();
            let serves = typed.len() >= it.handle.assumed && it.may_agree(&typed) && !has_failed;
            serves.then(|| Following { typed, ..it.handle.clone() })
        })
    }

    /// Whether the model has been asked already what follows once `offered` is accepted.
    pub fn looks_past(&self, snapshot: &Snapshot, cursor: usize, offered: &str) -> bool {
        self.kept.iter().any(|it| {
            it.origin.typed(&snapshot.path, &snapshot.text, cursor).is_some_and(|typed| {
                let (accepted, reply) = (typed + offered, it.handle.reply.borrow());
                reply.text.strip_prefix(&accepted).is_some_and(|more| {
                    accepted.len() == it.handle.assumed
                        || (it.handle.block.is_some() && !more.trim().is_empty())
                })
            })
        })
    }

    pub fn running(&self) -> Option<watch::Receiver<Reply>> {
        self.kept.iter().find(|it| it.is_running()).map(|it| it.handle.reply.clone())
    }

    pub fn cancel_contradicted(&mut self, path: &Path, text: &Rope) {
        self.cancel_unless(|it| {
            it.origin.path != path
                || it.origin.filling(path, text).is_some_and(|filling| {
                    it.may_agree(&filling.trim_end_matches(CLOSERS).replace("\r\n", "\n"))
                })
        });
    }

    pub fn cancel_elsewhere(&mut self, path: &Path, text: Option<&Rope>, cursor: usize) {
        self.cancel_unless(|it| {
            let typed = text.and_then(|text| it.origin.typed(path, text, cursor));
            typed.is_some_and(|typed| it.may_agree(&typed))
        });
    }

    pub fn forget(&mut self, path: &Path) {
        self.kept.retain(|it| it.origin.path != path);
    }

    /// Finished replies are kept regardless, since a backspace may return to them.
    fn cancel_unless(&mut self, is_wanted: impl Fn(&Generation) -> bool) {
        self.kept.retain(|it| !it.is_running() || is_wanted(it));
    }
}

impl Tab {
    /// Asks what follows `assumed` at this place, instead of whatever the model is writing now.
    /// Nobody is waiting for a request that assumes something.
    pub(super) fn generate(
        &self,
        model: &Arc<Model>,
        snapshot: &Snapshot,
        place: &Place,
        mut request: CompleteRequest,
        assumed: &str,
    ) -> Following {
        let origin = Origin::new(snapshot, place.cursor);
        let place = place.after_typing(assumed);
        let block = place.opened_block();
        request.max_tokens = if block.is_some() { BLOCK_TOKENS } else { LINE_TOKENS };
        (request.one_line, request.ahead) = (block.is_none(), !assumed.is_empty());
        // Only a shared server learns from them.
        request.scored = self.link.server.shared_host().is_some();

        let (text, scores) = (assumed.to_owned(), Vec::new());
        let reply = Reply { text, scores, extent: Extent::Growing, failure: None };
        let (sender, reply) = watch::channel(reply);
        let mut state = self.state.lock();
        state.warming = None;
        let generations = &mut state.generations;
        generations.cancel_unless(|_| false);
        generations.count += 1;
        let (id, assumed) = (generations.count, assumed.len());
        let handle = Following { id, typed: String::new(), assumed, block, reply };

        let (model, link) = (model.clone(), self.link.clone());
        let request = self.spawn(async move {
            let is_awaited = !request.ahead;
            let ending = receive(&model, request, &place, block, &sender).await;
            if let Some(failure) = ending.as_ref().err().filter(|_| is_awaited) {
                link.report(failure);
            }
            sender.send_modify(|reply| match ending {
                Ok(extent) => reply.extent = extent,
                Err(failure) => (reply.extent, reply.failure) = (Extent::CutShort, Some(failure)),
            });
        });
        generations.kept.push(Generation { origin, handle: handle.clone(), _request: request });
        generations.kept.drain(..generations.kept.len().saturating_sub(MAX_KEPT));
        handle
    }
}

/// Passes the reply on as it arrives, and hangs up as soon as the suggestion's end is known.
async fn receive(
    model: &Model,
    request: CompleteRequest,
    place: &Place,
    block: Option<usize>,
    reply: &watch::Sender<Reply>,
) -> Result<Extent, Status> {
    let silent = |_| Status::deadline_exceeded("the model does not answer");
    let answer = timeout(SILENCE_LIMIT, model.connection.tab().complete(request)).await;
    let mut pieces = answer.map_err(silent)??.into_inner();
    let block = block.map(|header| Block { header, is_begun: false });
    let (assumed, mut written) = (reply.borrow().text.len(), String::new());
    let mut returns = Returns::default();
    while let Some(piece) = timeout(SILENCE_LIMIT, pieces.message()).await.map_err(silent)?? {
        written.push_str(&returns.drop_from(&piece.text));
        let is_cut_short = piece.cut_short || written.len() > MAX_REPLY_BYTES;
        written.truncate(written.floor_char_boundary(MAX_REPLY_BYTES));
        let (offer, readiness) = shape(place, block, &written, Extent::Growing);
        let is_settled = readiness == Readiness::Settled;
        if let Some(end) = written.rfind('\n').filter(|&end| is_settled && end >= offer.text.len())
        {
            // What was begun of a later line must not pass for a whole one.
            written.truncate(end + 1);
        }
        reply.send_modify(|reply| {
            reply.text.replace_range(assumed.., &written);
            let moved = |it: &Score| Score {
                start: returns.without(it.start).saturating_add(assumed as u32),
                ..*it
            };
            reply.scores.extend(piece.scores.iter().map(moved));
        });
        if is_settled || is_cut_short {
            return Ok(if is_settled { Extent::Whole } else { Extent::CutShort });
        }
    }
    Ok(Extent::Whole)
}
