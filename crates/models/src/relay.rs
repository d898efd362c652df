//! Requests in OpenAI's own form, passed through the pool for the gateway.
//!
//! A deployment that speaks that form gets the request nearly as it came. For any other it is
//! translated, and a request that can't be goes only to those that need no translation.
//!
//! Invariant: nothing is returned before the first token, so until then any failure can be failed
//! over. A stream is read only as fast as it is polled, and dropping it cancels the request.

mod chunk;
mod error;
mod request;
mod translation;
mod verbatim;

use std::sync::Arc;

use async_stream::stream;
use bytes::Bytes;
use futures::stream::BoxStream;
use ibeam_host::settings::{self, Api, Preference};
use ibeam_protocol::agent::ModelChoice;
use ibeam_protocol::chat::Usage;

pub(crate) use self::chunk::Chunk;
pub use self::error::ApiError;
use self::request::Request;
use self::translation::Translation;
use crate::failure::Failure;
use crate::{Demand, Pool, Priority, Router, Turn, Work};

const DONE: &[u8] = b"data: [DONE]\n\n";
/// What may be held back while waiting for a token. A reply that sends more has begun.
const MAX_PRELUDE_BYTES: usize = 256 << 10;

/// What a caller may ask for besides what is in the request's body.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub priority: Priority,
    pub preference: Option<Preference>,
}

pub struct Answer {
    pub choice: ModelChoice,
    pub content: Content,
}

pub enum Content {
    Json(Bytes),
    /// Server-sent events, of which the last is `[DONE]` or an error.
    Events(BoxStream<'static, Bytes>),
}

pub async fn answer(
    router: &Router,
    work: Work,
    body: &[u8],
    terms: Terms,
) -> Result<Answer, ApiError> {
    let request = Request::parse(work, body)?;
    let (pool, translation) = able(router.pool_named(&request.model, work).await?, &request)?;
    let demand = Demand {
        priority: terms.priority,
        preference: terms.preference,
        input_tokens: request.estimated_tokens,
        output_tokens: request.max_tokens,
        whole: !request.streams,
        warm: None,
        prefix: request.prefix(),
        patience: None,
        is_ahead: false,
    };
    let (request, translation) = (&request, translation.as_ref());
    let translation_for = move |turn: &Turn| translation.filter(|_| needs_one(turn.settings()));

    if !request.streams {
        let attempt = |turn: Arc<Turn>| async move {
            check_fit(&turn, request).await?;
            match translation_for(&turn) {
                Some(translation) => Box::pin(translation.whole(&turn)).await,
                None => verbatim::whole(&turn, request).await,
            }
        };
        let ((json, usage), turn) = pool.begin(&demand, drop, attempt).await?;
        turn.finish(&usage);
        return Ok(Answer { choice: turn.choice(), content: Content::Json(json) });
    }

    let attempt = |turn: Arc<Turn>| async move {
        check_fit(&turn, request).await?;
        let mut source = match translation_for(&turn) {
            Some(translation) => Source::Translated(Box::pin(translation.events(&turn)).await?),
            None => Source::Verbatim(verbatim::Events::open(&turn, request).await?),
        };
        let mut held = Vec::new();
        loop {
            let progress = source.read(&mut held).await?;
            if progress != Progress::Waiting || held.len() > MAX_PRELUDE_BYTES {
                return Ok((source, held, progress));
            }
        }
    };
    let ((source, held, progress), turn) = pool.begin(&demand, drop, attempt).await?;
    let choice = turn.choice();
    Ok(Answer { choice, content: Content::Events(forward(source, held, progress, turn)) })
}

async fn check_fit(turn: &Turn, request: &Request<'_>) -> Result<(), Failure> {
    // A batch of texts to embed may be longer than the window, which is for each of them.
    let tokens = if request.work == Work::Chat { request.estimated_tokens } else { 0 };
    Box::pin(turn.deployment().check_fit(turn.transport(), tokens)).await
}

fn needs_one(deployment: &settings::Deployment) -> bool {
    !matches!(deployment.api, Api::Openai | Api::Engine)
}

/// The part of the pool that can take the request, and the translation that some of it needs.
fn able(pool: Pool, request: &Request<'_>) -> Result<(Pool, Option<Translation>), ApiError> {
    if request.work != Work::Chat || !pool.deployments().any(needs_one) {
        return Ok((pool, None));
    }
    match Translation::of(request) {
        Ok(translation) => Ok((pool, Some(translation))),
        Err(unfit) => Ok((pool.only(|deployment| !needs_one(deployment)).ok_or(unfit)?, None)),
    }
}

/// How far a streamed reply has come.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// No token has arrived.
    Waiting,
    Writing,
    Done(Usage),
}

enum Source {
    Verbatim(verbatim::Events),
    Translated(translation::Events),
}

impl Source {
    /// Appends the events that the next piece completes, up to any failure.
    async fn read(&mut self, events: &mut Vec<u8>) -> Result<Progress, Failure> {
        match self {
            Self::Verbatim(source) => source.read(events).await,
            Self::Translated(source) => source.read(events).await,
        }
    }

    fn is_thinking(&self) -> bool {
        matches!(self, Self::Translated(source) if source.is_thinking())
    }

    fn release(self) {
        match self {
            Self::Verbatim(source) => source.release(),
            Self::Translated(source) => source.release(),
        }
    }
}

fn forward(
    mut source: Source,
    mut events: Vec<u8>,
    progress: Progress,
    turn: Arc<Turn>,
) -> BoxStream<'static, Bytes> {
    let mut progress = Ok(progress);
    Box::pin(stream! {
        while let Ok(Progress::Waiting | Progress::Writing) = progress {
            if !events.is_empty() {
                yield std::mem::take(&mut events).into();
            }
            progress = turn.watch_unless(source.is_thinking(), source.read(&mut events)).await;
        }
        // Clients hang up on reading the last event, so the books are settled before it goes.
        match progress {
            Ok(Progress::Done(usage)) => {
                turn.finish(&usage);
                source.release();
                events.extend_from_slice(DONE);
            }
            Ok(_) => {}
            Err(failure) => {
                drop(source);
                add_event(&mut events, &ApiError::from(turn.fail(&failure)).json());
            }
        }
        drop(turn);
        yield events.into();
    })
}

fn add_event(events: &mut Vec<u8>, data: &str) {
    for line in data.trim().lines() {
        for part in ["data: ", line, "\n"] {
            events.extend_from_slice(part.as_bytes());
        }
    }
    events.push(b'\n');
}
