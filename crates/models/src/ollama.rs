//! Ollama's own API, for what its OpenAI-compatible one cannot tell: which model is best for an
//! agent, and how large its window is.

use std::time::Duration;

use futures::future::join_all;
use http::{Method, Request};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::Url;

use crate::Environment;
use crate::deployment::SMALL_PARAMETERS;
use crate::failure::{Failure, Kind};
use crate::transport::Transport;

const DEFAULT_PORT: u16 = 11434;
const LIST_LIMIT: Duration = Duration::from_secs(1);
const SHOW_LIMIT: Duration = Duration::from_secs(3);
const MAX_RESPONSE_BYTES: usize = 8 << 20;

/// The window that Ollama gives a model on most machines.
const DEFAULT_WINDOW: usize = 4096;

pub struct LocalModel {
    server: Server,
    pub name: String,
    /// Zero when not known.
    pub parameters: u64,
}

/// The installed model that suits an agent best, or else a clause that says why there is none.
pub async fn best_model(
    environment: &Environment,
    transport: &Transport,
) -> Result<LocalModel, &'static str> {
    let host = environment.get("OLLAMA_HOST").unwrap_or_default();
    let server = Server::parse(host).ok_or("OLLAMA_HOST is not an address")?;
    let list = timeout(LIST_LIMIT, server.ask(transport, "tags", None)).await;
    let list = list.ok().flatten().ok_or("Ollama is not running")?;
    let candidates = models(&list).map(|entry| server.candidate(transport, entry));
    let for_code = |name: &str| name.contains("code") || name.contains("devstral");
    join_all(candidates)
        .await
        .into_iter()
        .flatten()
        .max_by_key(|model| {
            (model.parameters >= SMALL_PARAMETERS, for_code(&model.name), model.parameters)
        })
        .ok_or("Ollama has no local model that can call tools")
}

impl LocalModel {
    pub fn base_url(&self) -> Url {
        self.server.url("v1")
    }

    /// Ollama never reports an overflow: it drops the oldest messages, and the task with them.
    pub async fn check_fit(&self, transport: &Transport, tokens: usize) -> Result<(), Failure> {
        // The estimate runs low, and the reply needs room too.
        let needed = tokens + tokens / 4;
        if needed <= DEFAULT_WINDOW / 2 {
            return Ok(());
        }
        let mut window = self.loaded_window(transport).await;
        if window.is_none() {
            // A request with no prompt loads the model, as the chat itself would have to.
            self.server.ask(transport, "generate", Some(&self.name)).await;
            window = self.loaded_window(transport).await;
        }
        let window = window.unwrap_or(DEFAULT_WINDOW);
        if needed <= window {
            return Ok(());
        }
        let detail = format!(
            "it needs about {needed} tokens and Ollama gives {} only {window}; \
             to raise that, restart Ollama with OLLAMA_CONTEXT_LENGTH={}",
            self.name,
            (needed * 4).next_power_of_two(),
        );
        Err(Failure::new(Kind::Overflow, detail))
    }

    async fn loaded_window(&self, transport: &Transport) -> Option<usize> {
        let loaded = self.server.ask(transport, "ps", None).await?;
        let entry = models(&loaded).find(|entry| entry["name"] == *self.name)?;
        entry["context_length"].as_u64()?.try_into().ok()
    }
}

#[derive(Clone)]
struct Server(Url);

impl Server {
    /// Reads `OLLAMA_HOST` as Ollama's clients do: scheme, host and port are each optional.
    fn parse(host: &str) -> Option<Self> {
        if host.contains("://") {
            return host.parse().ok().map(Self);
        }
        let (authority, path) = host.split_once('/').unwrap_or((host, ""));
        let (name, port) = match authority.rsplit_once(':') {
            Some((name, port)) if !authority.ends_with(']') => (name, port.parse().ok()?),
            _ => (authority, DEFAULT_PORT),
        };
        let name = if name.is_empty() { "127.0.0.1" } else { name };
        format!("http://{name}:{port}/{path}").parse().ok().map(Self)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url
    }

    /// Gets `/api/ROUTE`, or posts a model's name to it.
    async fn ask(&self, transport: &Transport, route: &str, model: Option<&str>) -> Option<Value> {
        let (method, body) = match model {
            Some(model) => (Method::POST, json!({"model": model}).to_string()),
            None => (Method::GET, String::new()),
        };
        let url = self.url(&format!("api/{route}"));
        let request = Request::builder().method(method).uri(url.as_str()).body(body.into()).ok()?;
        let response = transport.send(request).await.ok().filter(|r| r.status().is_success())?;
        serde_json::from_str(&response.into_body().text(MAX_RESPONSE_BYTES).await).ok()
    }

    async fn candidate(&self, transport: &Transport, entry: &Value) -> Option<LocalModel> {
        let name = entry["name"].as_str()?;
        // A cloud model is listed like any other, but Ollama forwards its prompts.
        let is_remote =
            |model: &Value| model["remote_host"].as_str().is_some_and(|h| !h.is_empty());
        if is_remote(entry) || name.ends_with("-cloud") || name.ends_with(":cloud") {
            return None;
        }
        let shown = timeout(SHOW_LIMIT, self.ask(transport, "show", Some(name))).await.ok()??;
        let calls_tools = shown["capabilities"].as_array()?.contains(&json!("tools"));
        let parameters = entry["details"]["parameter_size"].as_str().and_then(parse_count);
        (calls_tools && !is_remote(&shown)).then(|| LocalModel {
            server: self.clone(),
            name: name.to_owned(),
            parameters: parameters.unwrap_or(0),
        })
    }
}

fn models(list: &Value) -> impl Iterator<Item = &Value> {
    list["models"].as_array().into_iter().flatten()
}

/// Reads a count such as `7.6B`.
fn parse_count(text: &str) -> Option<u64> {
    [('M', 1e6), ('B', 1e9), ('T', 1e12)].into_iter().find_map(|(suffix, scale)| {
        Some((text.strip_suffix(suffix)?.parse::<f64>().ok()? * scale) as u64)
    })
}
