//! The decode loop.
//!
//! Each pass reads the latest token and a draft of those that may follow. Every token of the reply
//! is still the sampler's own choice: a right guess only means that its logits are already there.

use std::time::Instant;

use anyhow::{Result, ensure};
use llama_cpp_2::token::LlamaToken;

use super::draft::{Drafter, Guess};
use super::healing::Healing;
use super::pacing::{Costs, Odds};
use super::slots::Slots;
use super::{Event, Events, Job, Scores};
use crate::model::Model;

/// Sends the reply's parts to `events`. A job that was interrupted goes on when it is run again.
pub(super) fn run(
    model: &'static Model,
    slots: &mut Slots,
    costs: &mut Costs,
    job: &mut Job,
    events: &Events,
) -> Result<()> {
    let mut position = read(slots, job)?;
    if job.max_tokens == 0 {
        job.outcome.hit_limit = true;
        return Ok(());
    }
    // The prompt's last token has been read, and the model often chooses it again.
    let mut known = None;
    if let Some(healing) = job.healing.take() {
        let earliest = healing.earliest();
        let position_after = |kept: usize| position + (kept - earliest) as i32;
        let logits = |kept| slots.context().get_logits_ith(position_after(kept));
        let boundary = healing.choose(&job.tokens, logits);
        position = position_after(boundary.kept);
        known = job.tokens.get(boundary.kept).copied();
        job.tokens.truncate(boundary.kept);
        job.sampler.begin_with(boundary.owed);
    }
    write(model, slots, costs, job, events, position, known)?;
    job.parser.finish().into_iter().for_each(|part| drop(events.send(Event::Part(part))));
    Ok(())
}

/// Reads what the cache lacks, and returns the position of the first logits in the last pass.
fn read(slots: &mut Slots, job: &mut Job) -> Result<i32> {
    let length = job.tokens.len();
    // Logits are not kept, so the tokens that they follow are read again.
    let with_logits = match job.max_tokens {
        0 => 0,
        _ => length + 1 - job.healing.as_ref().map_or(length, Healing::earliest),
    };
    let mut done = slots.resume(&job.tokens[..length - with_logits])?;
    if !std::mem::replace(&mut job.has_begun, true) {
        job.outcome.cached_tokens = done;
    }
    while length - done > slots.pass_tokens() {
        done = (done + slots.pass_tokens()).min(length - with_logits);
        slots.read(&job.tokens[..done], 0)?;
    }
    if done < length {
        slots.read(&job.tokens, with_logits)?;
    }
    Ok((length - done - with_logits) as i32)
}

fn write(
    model: &'static Model,
    slots: &mut Slots,
    costs: &mut Costs,
    job: &mut Job,
    events: &Events,
    mut position: i32,
    mut known: Option<LlamaToken>,
) -> Result<()> {
    let Job { tokens, sampler, parser, max_tokens, prediction, scores, outcome, .. } = job;
    let prediction = prediction.clone().filter(|_| model.can_rewind());
    let mut drafter = prediction.map(|it| Drafter::new(model, tokens, sampler.owed(), it));
    let mut odds = Odds::default();
    // The guesses of the last pass that are still to be judged.
    let mut unjudged = Vec::<Guess>::new().into_iter();
    loop {
        let begun = sampler.owed().to_vec();
        let (token, bytes) = sampler.next(slots.context(), position)?;
        // A token that the prompt already had adds nothing to the reply.
        let is_known = known.take() == Some(token);
        outcome.completion_tokens += usize::from(!(is_known && bytes.is_empty()));
        if let Some(count) = *scores {
            let logits = slots.context().get_logits_ith(position);
            let _ = events.send(Event::Scores(Scores::new(model, logits, &begun, token, count)));
        }
        if sampler.is_end(token) {
            // The grammar admits a little that no parser does, such as half a surrogate pair.
            ensure!(!parser.is_in_call(), "the model wrote a call that is not valid JSON; retry");
            break;
        }
        parser.push(bytes).into_iter().for_each(|part| drop(events.send(Event::Part(part))));
        outcome.hit_limit = !parser.is_stopped() && outcome.completion_tokens >= *max_tokens;
        if parser.is_stopped() || outcome.hit_limit {
            break;
        }
        tokens.push(token);
        drafter.iter_mut().for_each(|drafter| drafter.advance(token));

        let left = unjudged.len();
        let is_guessed = unjudged.next().is_some_and(|(guess, matched)| {
            odds.record(matched, guess == token);
            guess == token
        });
        if is_known || is_guessed {
            outcome.accepted_guesses += usize::from(is_guessed);
            position += 1;
            continue;
        }
        outcome.rejected_guesses += left;
        slots.keep(tokens.len() - 1)?;

        let room = (*max_tokens - outcome.completion_tokens).min(slots.pass_tokens()) - 1;
        let mut draft = drafter.as_ref().map(|drafter| drafter.draft(room)).unwrap_or_default();
        draft.truncate(odds.best_length(&draft, costs));
        let pass: Vec<_> = [token].into_iter().chain(draft.iter().map(|guess| guess.0)).collect();
        let (began, paused) = (Instant::now(), slots.paused());
        slots.extend(&pass)?;
        // On a GPU, the pass has ended only once its logits can be read.
        let _ = slots.context().get_logits_ith(0);
        costs.record(draft.len(), began.elapsed().saturating_sub(slots.paused() - paused));
        (unjudged, position) = (draft.into_iter(), 0);
    }
    outcome.rejected_guesses += unjudged.len();
    Ok(())
}
