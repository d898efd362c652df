//! Which model is chosen, and what the user is told about it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::routing::{get, post};
use ibeam_host::settings::{Profile, Role};
use ibeam_models::{ModelError, Router, Wishes};
use ibeam_testkit::{ClosedPort, ScriptedModel, Step};
use serde_json::{Value, json};

use crate::support::{KEY, agent_route, ask, assert_says, entry, environment, router, say};

fn unconfigured(variables: &[(&str, &str)]) -> Router {
    Router::new(environment(variables)).unwrap()
}

/// Serves these models, as name and size, with a window of 8,192 tokens. Returns `OLLAMA_HOST`.
async fn ollama(models: &[(&str, &str)]) -> String {
    let listed = models.iter().map(|(name, size)| {
        let remote_host = name.starts_with("forwarded").then_some("https://cloud.invalid");
        json!({"name": name, "remote_host": remote_host, "details": {"parameter_size": size}})
    });
    let tags = json!({"models": listed.collect::<Vec<_>>()}).to_string();
    let running = models.iter().map(|(name, _)| json!({"name": name, "context_length": 8192}));
    let running = json!({"models": running.collect::<Vec<_>>()}).to_string();
    let loaded = Arc::new(AtomicBool::new(false));
    let is_loaded = loaded.clone();
    let show = async |body: String| {
        let model = serde_json::from_str::<Value>(&body).unwrap()["model"].to_string();
        json!({"capabilities": [if model.contains("plain") { "completion" } else { "tools" }]})
            .to_string()
    };
    let ps =
        move || async move { if is_loaded.load(Ordering::SeqCst) { running } else { "{}".into() } };
    let chat = async || ([("content-type", "text/event-stream")], "data: [DONE]\n\n");
    let app = axum::Router::new()
        .route("/api/tags", get(tags))
        .route("/api/show", post(show))
        .route("/api/ps", get(ps))
        .route("/api/generate", post(move || async move { loaded.store(true, Ordering::SeqCst) }))
        .route("/v1/chat/completions", post(chat));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, app).into_future());
    host
}

#[tokio::test]
async fn the_first_provider_key_that_is_set_decides() {
    let model = ScriptedModel::with(|_| Step::new().text("ok"));
    let base = model.base_url();
    for (anthropic_key, name, reason, header) in [
        (KEY, "anthropic", "ANTHROPIC_API_KEY is set", "x-api-key"),
        (" ", "openai", "OPENAI_API_KEY is set", "authorization"),
    ] {
        let router = unconfigured(&[
            ("ANTHROPIC_API_KEY", anthropic_key),
            ("ANTHROPIC_BASE_URL", &base),
            ("OPENAI_API_KEY", &format!("{KEY}\r\n")),
            ("OPENAI_BASE_URL", &base),
        ]);
        let route = agent_route(&router).await.unwrap();
        let choice = route.choice();
        assert_eq!(
            (&*choice.deployment, &*choice.reason, &*choice.remote_host),
            (name, reason, "")
        );
        assert_eq!(ask(&route, say("hi")).await.text, "ok");
        assert!(model.requests().pop().unwrap().headers[header].to_str().unwrap().ends_with(KEY));
    }
}

#[tokio::test]
async fn a_hosted_choice_names_the_host_that_would_get_code() {
    for (variable, host) in [
        ("ANTHROPIC_API_KEY", "api.anthropic.com"),
        ("OPENAI_API_KEY", "api.openai.com"),
        ("GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    ] {
        // Describing a hosted deployment sends nothing.
        assert_eq!(
            unconfigured(&[(variable, KEY)]).describe(Role::Agent).await[0].remote_host,
            host
        );
    }
}

#[tokio::test]
async fn a_bad_base_url_is_an_error_and_not_the_vendors_address() {
    let router = unconfigured(&[("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", "localhost:8000")]);
    assert_says(agent_route(&router).await.err().unwrap(), &["OPENAI_BASE_URL", "http://"]);
}

#[tokio::test]
async fn ollamas_best_local_model_with_tools_is_chosen() {
    let passed_over = [("plain", "70B"), ("coder:480b-cloud", "480B"), ("forwarded-coder", "1T")];
    for (models, name, profile) in [
        (
            &[("general", "32.8B"), ("coder", "7.6B"), ("coder:tiny", "1.5B")][..],
            "coder",
            Profile::Standard,
        ),
        (&[("small", "1.7B"), ("smaller", "494.03M")], "small", Profile::Small),
    ] {
        let host = ollama(&[&passed_over, models].concat()).await;
        let route = agent_route(&unconfigured(&[("OLLAMA_HOST", &host)])).await.unwrap();
        assert_eq!((&*route.choice().model, route.profile()), (name, profile));
        assert_eq!(route.choice().remote_host, "");
    }
}

#[tokio::test]
async fn what_ollama_would_silently_truncate_is_refused() {
    let host = format!("http://{}/", ollama(&[("coder", "7B")]).await);
    let route = agent_route(&unconfigured(&[("OLLAMA_HOST", &host)])).await.unwrap();
    assert_eq!(ask(&route, say(&"four".repeat(6000))).await.error, None);
    let error = ask(&route, say(&"four".repeat(8000))).await.error.unwrap();
    assert_says(error, &["only 8192", "OLLAMA_CONTEXT_LENGTH="]);
}

#[tokio::test]
async fn the_engine_is_the_last_resort_and_the_reason_says_why() {
    let port = ClosedPort::new();
    for (host, why) in
        [(port.url(), "not running"), (ollama(&[("plain", "7B")]).await, "call tools")]
    {
        let router = unconfigured(&[("OLLAMA_HOST", &host)]);
        let choice = router.describe(Role::Agent).await.remove(0);
        assert_eq!((&*choice.deployment, &*choice.remote_host), ("engine", ""));
        assert_says(choice.reason, &["no provider key", why]);
        assert!(matches!(agent_route(&router).await, Err(ModelError::EngineMissing { .. })));
    }
}

#[tokio::test]
async fn pools_follow_roles_and_a_conversation_keeps_its_deployment() {
    let port = ClosedPort::new();
    let entry = |name| entry(name, "openai", &port.url());
    let router = router(&(entry("east") + &entry("west") + &entry("fast") + "roles = ['apply']"));
    for (role, prefer, wanted) in [
        (Role::Agent, None, "east"),
        (Role::Agent, Some("west"), "west"),
        (Role::Agent, Some("fast"), "east"),
        (Role::Apply, None, "fast"),
        (Role::Summary, None, "east"),
    ] {
        assert_eq!(
            router
                .route(role, Wishes { warm: prefer, ..Wishes::default() }, &|_| {})
                .await
                .unwrap()
                .choice()
                .deployment,
            wanted
        );
    }
    assert_says(
        router.route(Role::Embed, Wishes::default(), &|_| {}).await.err().unwrap(),
        &["role \"embed\""],
    );
}

#[tokio::test]
async fn a_deployment_that_cannot_work_is_passed_over_with_a_notice() {
    let port = ClosedPort::new();
    let broken = entry("east", "openai", &port.url()).replace("TEST_KEY", "NONE");
    let router = router(&(broken + &entry("west", "openai", &port.url()) + "profile = 'small'"));
    let reports = parking_lot::Mutex::new(Vec::new());
    let route = router
        .route(Role::Agent, Wishes::default(), &|report| reports.lock().push(report))
        .await
        .unwrap();
    assert_eq!((&*route.choice().deployment, route.profile()), ("west", Profile::Small));
    assert_says(format!("{:?}", reports.lock()), &["switching", "NONE"]);
}

#[tokio::test]
async fn a_named_model_is_sought_only_in_the_roles_own_pool() {
    let port = ClosedPort::new();
    let hosted = entry("hosted", "openai", &port.url()) + "roles = ['tab']\n";
    let router = router(&(hosted + &entry("own", "openai", &port.url())));
    let named = |model| {
        router.route(Role::Agent, Wishes { model: Some(model), ..Wishes::default() }, &|_| {})
    };
    assert_eq!(named("m").await.unwrap().choice().deployment, "own");
    assert_says(named("hosted").await.err().unwrap(), &["choose from own"]);
}
