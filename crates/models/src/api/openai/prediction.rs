//! Who takes `prediction`, and on what terms.
//!
//! Unlike a quirk, this goes by a list: few take the field, and some of those bill for it.

use serde_json::{Value, json};

use crate::ChatRequest;
use crate::api::Model;

const OPENAI_FAMILIES: [&str; 2] = ["gpt-4o", "gpt-4.1"];
/// Models that bear a family's name, but do another job.
const OPENAI_OFFSHOOTS: [&str; 5] = ["audio", "realtime", "search", "transcribe", "tts"];
/// Every Fireworks model is named `accounts/ACCOUNT/…`.
const FIREWORKS_PREFIX: &str = "accounts/";
/// Fireworks's default limit, which it holds the prediction to as well.
const FIREWORKS_TOKENS: usize = 2048;

pub(super) fn add(body: &mut Value, model: &Model, request: &ChatRequest) {
    let Some(content) = request.prediction.as_ref().filter(|text| !text.is_empty()) else { return };
    let limit = model.max_tokens(request);
    let is_taken = if model.is_our_engine {
        true
    } else if !request.tools.is_empty() {
        false
    } else if is_on_fireworks(&model.name) {
        // No token is shorter than a byte.
        if limit.is_none() {
            body["max_tokens"] = json!(content.len() + FIREWORKS_TOKENS);
        }
        limit.is_none_or(|limit| limit as usize >= content.len())
    } else {
        // OpenAI takes a limit or a prediction, and only the limit changes the reply.
        is_of_openai_family(&model.name) && limit.is_none()
    };
    if is_taken {
        body["prediction"] = json!({"type": "content", "content": content});
    }
}

pub fn is_on_fireworks(model: &str) -> bool {
    model.starts_with(FIREWORKS_PREFIX)
}

fn is_of_openai_family(name: &str) -> bool {
    let base = name.strip_prefix("ft:").unwrap_or(name).split(':').next().unwrap_or(name);
    OPENAI_FAMILIES.iter().any(|family| base.starts_with(family))
        && !OPENAI_OFFSHOOTS.iter().any(|offshoot| base.contains(offshoot))
}
