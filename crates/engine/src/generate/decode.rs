//! The decode loop.

use anyhow::{Result, ensure};

use super::slots::{BATCH_TOKENS, Slots};
use super::{Event, Events, Job, Outcome};
use crate::model::Model;

/// Sends the reply's parts to `events`. Gives no outcome if the client left first.
pub(super) fn run(
    model: &Model,
    slots: &mut Slots,
    job: Job,
    events: &Events,
) -> Result<Option<Outcome>> {
    let Job { prompt, mut sampler, mut parser, max_tokens } = job;
    let send = |part| drop(events.send(Event::Part(part)));

    let cached_tokens = slots.resume(&prompt)?;
    for batch in prompt[cached_tokens..].chunks(BATCH_TOKENS) {
        if events.is_closed() {
            return Ok(None);
        }
        slots.extend(batch)?;
    }

    let vocab = model.weights.vocab();
    let mut completion_tokens = 0;
    let hit_limit = loop {
        let (token, bytes) = sampler.next(slots.context())?;
        completion_tokens += 1;
        if vocab.is_eog(token) {
            // The grammar admits a little that no parser does, such as half a surrogate pair.
            ensure!(!parser.is_in_call(), "the model wrote a call that is not valid JSON; retry");
            break false;
        }
        parser.push(bytes).into_iter().for_each(send);
        if parser.is_stopped() {
            break false;
        }
        if completion_tokens >= max_tokens {
            break true;
        }
        if events.is_closed() {
            return Ok(None);
        }
        slots.extend(&[token])?;
    };
    parser.finish().into_iter().for_each(send);
    Ok(Some(Outcome { hit_limit, prompt_tokens: prompt.len(), cached_tokens, completion_tokens }))
}
