use std::sync::atomic::{AtomicUsize, Ordering};

use ibeam_testkit::Gate;
use ibeam_testkit::long_task::{LongTask, is_summary, overflow};

use super::*;

const WINDOW: usize = 16_000;
const KNOWN: &str = "context_tokens = 16000\n[agent]\nspeculate = false";
const RUN: [&str; 4] = ["run", "--yes", "--json", LongTask::INSTRUCTION];

fn summary() -> Step {
    say("GIST: counters are being raised.")
}

fn refusals(model: &ScriptedModel, window: usize) -> usize {
    model.requests().iter().filter(|it| overflow(&it.body, window).is_some()).count()
}

fn summary_pool(model: &ScriptedModel) -> String {
    format!(
        "context_tokens = 16000\n[[deployment]]\nname = 'brief'\napi = 'openai'\n\
         base_url = '{}'\nmodel = 'brief'\nroles = ['summary']",
        model.base_url()
    )
}

#[test]
fn five_hundred_steps_fit_in_sixteen_thousand_tokens() {
    let sandbox = sandbox();
    let task = LongTask::start(&sandbox, 500, WINDOW, summary());
    sandbox.use_model(&task.model, "openai", "context_tokens = 16000");
    let run = sandbox.ibeam(&RUN).succeeded();

    assert!(task.is_done(&sandbox));
    assert!(run.events("tool_result").iter().all(|it| it["is_error"] == false));
    assert_eq!((task.steps().len(), refusals(&task.model, WINDOW)), (500, 0));
    let compactions = records(&sandbox, "compaction").len();
    assert_eq!(task.broken_prefixes(), compactions);
    assert!((10..125).contains(&compactions), "{compactions}");
    let requests = task.model.requests();
    let first_summary = requests.iter().position(|it| is_summary(&it.body)).unwrap();
    assert_has(&requests[first_summary - 1].body.to_string(), "old output was removed");
    assert_has(&task.steps()[499].body.to_string(), "GIST");
    assert_has(&sandbox.ibeam(&["undo"]).succeeded().stdout, "src/part24.py");
    assert!(sandbox.read("src/part0.py").unwrap().starts_with("COUNTER = 0\n"));
}

/// The scripted model refuses a call without its result, and a result without its call.
#[test]
fn a_cut_never_parts_a_call_from_its_result_and_drops_reasoning() {
    for (api, thought) in [("anthropic", "\"thinking\""), ("openai-responses", "encrypted\"")] {
        let sandbox = sandbox();
        let task = LongTask::start(&sandbox, 90, WINDOW, summary());
        sandbox.use_model(&task.model, api, KNOWN);
        sandbox.ibeam(&RUN).succeeded();
        assert!(task.is_done(&sandbox));
        let steps = Vec::from_iter(task.steps().iter().map(|it| it.body.to_string()));
        let first = steps.iter().position(|body| body.contains("GIST")).unwrap();
        assert!(!steps[first].contains(thought) && steps[first + 1].contains(thought), "{api}");
    }
}

#[test]
fn a_resumed_conversation_goes_on_from_its_compaction() {
    let sandbox = sandbox();
    let task = LongTask::start(&sandbox, 60, WINDOW, summary());
    sandbox.use_model(&task.model, "openai", KNOWN);
    sandbox.ibeam(&RUN).succeeded();
    let model = ScriptedModel::start(vec![say("Fine.")]);
    sandbox.use_model(&model, "openai", "");
    sandbox.ibeam(&["resume", "-m", "more"]).succeeded();
    let without_reasoning = |body: &Value| {
        let messages = body["messages"].as_array().unwrap().iter();
        Vec::from_iter(messages.map(|it| (it["content"].clone(), it["tool_calls"].clone())))
    };
    let [last, resumed] =
        [&task.steps()[59], &model.requests()[0]].map(|it| without_reasoning(&it.body));
    assert!(resumed.starts_with(&last) && resumed.len() == last.len() + 2);
}

#[test]
fn the_agent_works_on_while_a_summary_is_written() {
    let (sandbox, gate) = (sandbox(), Gate::new());
    let task = LongTask::start(&sandbox, 120, WINDOW, summary().after(&gate));
    sandbox.use_model(&task.model, "openai", KNOWN);
    let mut run = sandbox.command(&RUN);
    let run = run.stdout(std::process::Stdio::null()).spawn().unwrap();
    task.model.wait_until(|requests| requests.iter().rev().skip(3).any(|it| is_summary(&it.body)));
    gate.open();
    Outcome::of(run).succeeded();
    assert!(task.is_done(&sandbox));
    assert_eq!(refusals(&task.model, WINDOW), 0);
}

#[test]
fn a_summary_request_that_is_too_large_goes_in_pieces() {
    let (sandbox, pieces) = (sandbox(), AtomicUsize::new(0));
    let brief = ScriptedModel::with(move |body| {
        let piece = || say(&format!("PIECE {}.", pieces.fetch_add(1, Ordering::SeqCst)));
        overflow(body, 1500).unwrap_or_else(piece)
    });
    let task = LongTask::start(&sandbox, 150, WINDOW, Step::new());
    sandbox.use_model(&task.model, "openai", &summary_pool(&brief));
    let run = sandbox.ibeam(&RUN).succeeded();

    assert!(task.is_done(&sandbox) && refusals(&brief, 1500) > 0);
    assert!(brief.requests().iter().any(|it| it.body.to_string().contains("PIECE 0.")));
    assert_has(&task.steps()[149].body.to_string(), "PIECE");
    assert!(run.events("model").iter().any(|it| it["deployment"] == "brief"));
    let calls = latest_trace(&sandbox)["model_calls"].clone();
    let summaries = calls.as_array().unwrap().iter().filter(|call| call["purpose"] == 1);
    assert!(summaries.count() > refusals(&brief, 1500));
}

#[test]
fn a_conversation_survives_a_summary_pool_that_fails() {
    let refusal = Step::http_error(400, json!({ "error": { "message": "not today" } }));
    let (sandbox, brief) = (sandbox(), ScriptedModel::with(move |_| refusal.clone()));
    let task = LongTask::start(&sandbox, 150, WINDOW, Step::new());
    sandbox.use_model(&task.model, "openai", &summary_pool(&brief));
    assert_has(&sandbox.ibeam(&RUN).succeeded().stdout, "not today");
    assert!(task.is_done(&sandbox));
    assert_has(&task.steps()[149].body.to_string(), "The last calls were");
}

#[test]
fn an_unknown_window_is_learned_from_one_refusal_and_remembered() {
    let sandbox = sandbox();
    let task = LongTask::start(&sandbox, 100, WINDOW, summary());
    sandbox.use_model(&task.model, "openai", "[agent]\nmax_steps = 70");
    sandbox.ibeam(&RUN).failed_with("limit of 70");
    sandbox.ibeam(&["resume", "--yes"]).succeeded();
    assert!(task.is_done(&sandbox));
    assert_eq!(refusals(&task.model, WINDOW), 1);
}

#[test]
fn one_huge_result_is_cut_to_fit_whatever_is_known_of_the_window() {
    let nameless = Step::http_error(413, json!({ "error": { "message": "too large" } }));
    for (settings, refusal) in
        [(KNOWN, None), ("", None), ("", Some(nameless)), ("context_tokens = 99000", None)]
    {
        let model = ScriptedModel::with(move |body| match overflow(body, WINDOW) {
            Some(stated) => refusal.clone().unwrap_or(stated),
            None if last_said(body).ends_with("go") => read("big.txt"),
            None if last_said(body).contains("línea") => write("big.txt", "gone"),
            None => say("End."),
        });
        let sandbox = sandbox();
        let lines = (1..=1500).map(|line| format!("línea {line} {}\n", "é".repeat(20)));
        sandbox.write("big.txt", String::from_iter(lines));
        sandbox.use_model(&model, "openai", settings);
        sandbox.ibeam(&["run", "--yes", "go"]).succeeded();
        let result = &tool_messages(&model, model.requests().len() - 1)[0];
        assert!(result.starts_with("1\tlínea 1 "), "{settings}: {result}");
        assert_has(result, "ask for less at a time");
        assert_has(&sandbox.read("big.txt").unwrap(), "línea 1500");
    }
}

#[test]
fn a_task_that_can_never_fit_is_refused_at_once() {
    let model = ScriptedModel::with(|body| overflow(body, WINDOW).unwrap_or_else(|| say("No.")));
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", "");
    sandbox.ibeam(&["run", &"word ".repeat(WINDOW)]).failed_with("does not fit the context window");
    assert!(model.requests().len() <= 2);
}

#[test]
fn a_plan_that_is_being_carried_out_survives_a_summary() {
    let (sandbox, _planner) = scripted(vec![say("1. THE PLAN")]);
    sandbox.ibeam(&["run", "--plan", "how?"]).succeeded();
    let task = LongTask::start(&sandbox, 120, WINDOW, summary());
    sandbox.use_model(&task.model, "openai", KNOWN);
    let instruction = format!("{} Counters only ever go up.", LongTask::INSTRUCTION);
    sandbox.ibeam(&["resume", "--yes", "-m", &instruction]).succeeded();
    let last = task.steps()[119].body.to_string();
    assert!(last.contains("GIST") && last.contains("1. THE PLAN"));
}

#[test]
fn the_user_is_told_when_the_files_that_they_sent_are_left_out() {
    let (sandbox, model) = (sandbox(), ScriptedModel::with(|_| say("Seen.")));
    sandbox.use_model(&model, "openai", KNOWN);
    for (request, (lines, fits)) in [(10, true), (4000, false)].into_iter().enumerate() {
        for name in ["a.lock", "b.lock"] {
            sandbox.write(name, "CONTENT\n".repeat(lines));
        }
        let run = sandbox.ibeam(&["run", "--open", "a.lock", "--open", "b.lock", "go"]).succeeded();
        assert_eq!(model.requests()[request].body.to_string().contains("CONTENT"), fits);
        assert_eq!(run.stderr.contains("were left out"), !fits, "{}", run.stderr);
    }
}
