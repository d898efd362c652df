//! The waterfall, and the export to OpenTelemetry.

use std::sync::mpsc;

use ibeam_testkit::{ClosedPort, Gate};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use crate::*;

/// A read, a write that fails, a write that succeeds, and an answer that was mostly cached.
fn task() -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = (sandbox(), ScriptedModel::with(next_step));
    sandbox.use_model(&model, "openai", "price = { input = 1, output = 2 }");
    (sandbox, model)
}

fn next_step(request: &Value) -> Step {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 900}});
    let choice = json!({"delta": {"content": "Sesame seeds."}, "finish_reason": "stop"});
    let answer = format!("data: {}\n\n", json!({"choices": [choice], "usage": usage}));
    match request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool").count() {
        0 => read("src/net.py"),
        1 => replace("src/net.py", "no such sesame", "x"),
        2 => replace("src/net.py", "attempts=3", "attempts=5"),
        _ => Step::raw("text/event-stream", answer),
    }
}

#[test]
fn the_waterfall_shows_each_call_with_speculation_and_cache_hits() {
    let (sandbox, _model) = task();
    sandbox.ibeam(&["run", "--yes", "open sesame"]).succeeded();
    let text = sandbox.ibeam(&["trace"]).succeeded().stdout;
    let rows: Vec<_> = text.lines().filter(|line| line.contains('│')).collect();
    let has = |parts: &[&str]| rows.iter().any(|row| parts.iter().all(|part| row.contains(part)));
    assert!(rows[0].contains("context") && has(&["1  read_file", "▒"]), "{text}");
    assert!(has(&["2  replace_text", "failed"]) && has(&["3  model", "discarded"]), "{text}");
    assert!(has(&["4  model", "1000 in (90% cached), 9 out, speculated"]), "{text}");
    let steps = rows[1..].iter().map(|row| row.split_whitespace().next().unwrap());
    assert!(steps.is_sorted(), "{text}");

    let trace = sandbox.ibeam(&["trace", "--json"]).succeeded().json();
    assert_has(&text, trace["prompt_version"].as_str().unwrap());
    let last = trace["model_calls"].as_array().unwrap().last().unwrap();
    assert_eq!(
        [&last["cached_tokens"], &trace["tool_calls"][0]["name"]],
        [&json!(900), &json!("read_file")]
    );
    assert!(last["start_ms"].as_f64() < trace["ttlt_ms"].as_f64());
    assert!(!format!("{text}{trace}").contains("esame") && !trace.to_string().contains("net.py"));
}

#[test]
fn an_interrupted_run_has_a_trace_of_what_it_did() {
    let (sandbox, model) = scripted(vec![read("src/net.py"), say("Half").wait(&Gate::new())]);
    let run = sandbox.command(&["run", "go"]).spawn().unwrap();
    model.wait_for_requests(2);
    signal(run.id(), rustix::process::Signal::INT);
    Outcome::of(run).failed_with("interrupted");
    let trace = sandbox.ibeam(&["trace", "--json"]).succeeded().json();
    assert_eq!(trace["finished"], false);
    assert_eq!(trace["tool_calls"][0]["name"], "read_file");
    assert_eq!(trace["attempts"][0]["outcome"], "answered");
    assert_has(&sandbox.ibeam(&["trace"]).succeeded().stdout, "unfinished");
}

struct Collector(mpsc::Sender<ExportTraceServiceRequest>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        self.0.send(request.into_inner()).unwrap();
        Ok(tonic::Response::new(ExportTraceServiceResponse::default()))
    }
}

/// Takes both of OTLP's transports.
fn collector(
    runtime: &tokio::runtime::Runtime,
) -> (String, mpsc::Receiver<ExportTraceServiceRequest>) {
    let (sender, received) = mpsc::channel();
    let grpc = tonic::service::Routes::new(TraceServiceServer::new(Collector(sender.clone())));
    let http =
        async move |body: axum::body::Bytes| sender.send(Message::decode(body).unwrap()).unwrap();
    let routes = grpc.into_axum_router().route("/v1/traces", axum::routing::post(http));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, routes).into_future());
    (url, received)
}

fn attribute(span: &Span, name: &str) -> Option<any_value::Value> {
    span.attributes.iter().find(|it| it.key == name)?.value.clone()?.value
}

#[test]
fn a_collector_gets_genai_spans_with_no_content() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for protocol in ["", "grpc"] {
        let ((mut sandbox, _model), (url, received)) = (task(), collector(&runtime));
        sandbox.set("OTEL_EXPORTER_OTLP_ENDPOINT", url);
        sandbox.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        sandbox.ibeam(&["run", "--yes", "open sesame"]).succeeded();
        let request = received.try_recv().unwrap();
        let all = format!("{request:?}");
        assert!(["esame", "net.py", "attempts="].iter().all(|it| !all.contains(it)), "{all}");

        let spans = &request.resource_spans[0].scope_spans[0].spans;
        let named = |name| spans.iter().filter(move |span| span.name == name);
        let (root, last) = (&spans[0], named("chat scripted").next_back().unwrap());
        assert_eq!(root.name, "invoke_agent ibeam");
        for span in &spans[1..] {
            assert_eq!((&span.trace_id, &span.parent_span_id), (&root.trace_id, &root.span_id));
            assert!(
                (root.start_time_unix_nano..root.end_time_unix_nano)
                    .contains(&span.start_time_unix_nano)
            );
        }
        let failures =
            named("execute_tool replace_text").map(|it| attribute(it, "error.type").is_some());
        assert_eq!(failures.collect::<Vec<_>>(), [true, false]);
        assert_eq!(
            attribute(last, "gen_ai.usage.cache_read.input_tokens"),
            Some(any_value::Value::IntValue(900))
        );
        let version = sandbox.ibeam(&["trace", "--json"]).json()["prompt_version"].take();
        let version = any_value::Value::StringValue(version.as_str().unwrap().to_owned());
        assert_eq!(attribute(last, "ibeam.prompt.version"), Some(version));

        sandbox.set("OTEL_SDK_DISABLED", "true");
        sandbox.ibeam(&["resume", "-m", "again"]).succeeded();
        assert!(received.try_recv().is_err());
    }
}

#[test]
fn a_collector_that_is_down_costs_only_a_notice() {
    let ((mut sandbox, _model), port) = (task(), ClosedPort::new());
    sandbox.set("OTEL_EXPORTER_OTLP_ENDPOINT", port.url());
    let run = sandbox.ibeam(&["run", "--yes", "--json", "go"]).succeeded();
    assert_has(&run.stdout, "did not reach the OpenTelemetry collector");
    assert_has(run.stdout.lines().last().unwrap(), "\"done\"");
}
