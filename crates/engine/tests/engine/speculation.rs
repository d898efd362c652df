//! Drafting changes how fast a reply comes, and never what it says.

use serde_json::{Value, json};

use crate::harness::{Engine, Reply, ask, with};

fn guesses(reply: &Reply, fate: &str) -> u64 {
    reply.usage["completion_tokens_details"][format!("{fate}_prediction_tokens")].as_u64().unwrap()
}

fn predicting(request: &Value, text: &str) -> Value {
    with(request, json!({ "prediction": { "type": "content", "content": text } }))
}

#[tokio::test]
async fn a_reply_is_the_same_with_a_good_a_partly_wrong_or_a_useless_prediction() {
    let engine = Engine::start().await;
    let request = ask("List the twelve months of the year in order, one on each line.", 48);
    let plain = engine.chat(&with(&request, json!({ "speculate": false }))).await;
    assert_eq!((guesses(&plain, "accepted"), guesses(&plain, "rejected")), (0, 0));
    let tokens = plain.usage["completion_tokens"].as_u64().unwrap();

    let good = engine.chat(&predicting(&request, &plain.text)).await;
    assert_eq!(good.text, plain.text);
    assert!(guesses(&good, "accepted") * 10 >= tokens * 6, "{}", good.usage);

    // Wrong early on, so that most of what is accepted comes after the place is found again.
    let (start, rest) = plain.text.split_at(plain.text.len() / 8);
    let partly =
        engine.stream(&predicting(&request, &format!("{start} zebra crossing{rest}"))).await;
    assert_eq!(partly.text, plain.text);
    assert!(guesses(&partly, "accepted") * 10 >= tokens * 3, "{}", partly.usage);

    // Wrong after several long matches, since a busy machine finds only those worth guessing from.
    let pieces = plain.text.as_bytes().chunks(30).map(String::from_utf8_lossy);
    let often = engine.chat(&predicting(&request, &Vec::from_iter(pieces).join(" zebra"))).await;
    assert_eq!(often.text, plain.text);
    assert!(guesses(&often, "rejected") > 0, "{}", often.usage);

    let useless = engine.chat(&predicting(&request, "fn main() { é(); }\n")).await;
    assert_eq!((useless.text, useless.finish), (plain.text, plain.finish));
}

/// In a context this short, llama.cpp's x86 kernels add in one order whatever a pass's length. So
/// any difference would be the drafting's own, such as a rejected token left in the cache.
#[cfg(all(target_arch = "x86_64", not(any(feature = "cuda", feature = "vulkan"))))]
#[tokio::test]
async fn drafting_changes_no_probability_by_a_single_bit() {
    let question = ask("List the twelve months of the year in order, one on each line.", 48);
    let request = with(&question, json!({ "logprobs": true, "top_logprobs": 2 }));
    let engine = Engine::with_options(&["--context-tokens", "1024", "--stock-kernels"]).await;
    let plain = engine.chat(&with(&request, json!({ "speculate": false }))).await;
    assert_eq!(plain.logprobs.len() as u64, plain.usage["completion_tokens"]);
    for token in &plain.logprobs {
        let logprob = |entry: &Value| entry["logprob"].as_f64().unwrap();
        let [first, second] = [0, 1].map(|rank| logprob(&token["top_logprobs"][rank]));
        assert!(logprob(token) == first && first >= second && first.exp() + second.exp() < 1.001);
    }

    let drafted = engine.stream(&predicting(&request, &plain.text.replace('r', "x"))).await;
    assert!(guesses(&drafted, "accepted") > 0 && guesses(&drafted, "rejected") > 0);
    assert_eq!(drafted.logprobs, plain.logprobs);
}

#[cfg(all(
    target_arch = "x86_64",
    target_os = "linux",
    not(any(feature = "cuda", feature = "vulkan"))
))]
#[tokio::test]
async fn our_kernel_reads_a_prompt_as_llama_cpps_does_but_for_rounding() {
    let request = with(&ask("What is the capital of France?", 1), json!({ "logprobs": true }));
    let stock = Engine::with_options(&["--context-tokens", "1024", "--stock-kernels"]).await;
    let (stock, ours) = (stock.chat(&request).await, Engine::start().await.chat(&request).await);
    let logprob = |reply: &Reply| reply.logprobs[0]["logprob"].as_f64().unwrap();
    let difference = (logprob(&stock) - logprob(&ours)).abs();
    assert_eq!(ours.text, stock.text);
    // No difference at all would mean that the linker had not put ours in.
    assert!(difference > 0.0 && difference < 0.1, "{difference}");
}

#[tokio::test]
async fn a_reply_that_copies_the_prompt_is_drafted_from_it() {
    let engine = Engine::start().await;
    let code = "def area(width, height):\n    if width < 0 or height < 0:\n        raise ValueError(width)\n";
    let messages = json!([
        { "role": "user", "content": format!("Repeat this exactly:\n```\n{code}```") },
        { "role": "assistant", "content": "```\ndef area(width," },
    ]);
    let reply =
        engine.chat(&json!({ "messages": messages, "stop": "```", "max_tokens": 20 })).await;
    assert!(code.contains(&reply.text), "{}", reply.text);
    assert!(guesses(&reply, "accepted") >= 8, "{}", reply.usage);
}
