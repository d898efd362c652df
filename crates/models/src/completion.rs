//! Text that continues a prompt, from a pool whose deployments may each want it in another form.
//!
//! Invariant: nothing is returned before the first token, so until then any failure can be failed
//! over. Dropping the stream cancels the request upstream.

mod bounds;
mod wire;

use std::sync::Arc;

use async_stream::try_stream;
use futures::Stream;
use ibeam_host::settings;
use ibeam_protocol::chat::Usage;
use ibeam_protocol::tab::Score;
use serde::Serialize;

pub use self::bounds::Bounds;
use self::bounds::Cutter;
use crate::failure::{Failure, Kind};
use crate::reply::{Reply, estimated_usage};
use crate::{ChatEvent, ChatRequest, Demand, Finish, ModelError, Pool, Turn, Work};

/// What one deployment is asked.
pub struct Completion<'a> {
    pub form: Form<'a>,
    pub bounds: Bounds<'a>,
    /// 0 only has the model read the prompt.
    pub max_tokens: u32,
    /// Text that the reply will mostly repeat. It is left out for models that don't take it.
    pub prediction: Option<&'a str>,
    /// Whether the engine should put it aside for a completion that someone is waiting for.
    pub gives_way: bool,
    /// Whether the engine should say how likely it thought each token.
    pub is_scored: bool,
}

pub enum Form<'a> {
    /// For `/completions`. A server that takes a `suffix` lays out the model's markers itself.
    Text {
        prompt: String,
        suffix: Option<String>,
    },
    /// For `/fim/completions`.
    Fim {
        prompt: String,
        suffix: Option<String>,
    },
    Chat {
        system: String,
        prompt: String,
    },
    /// For the engine, which lays out the model's markers itself.
    Middle {
        files: Vec<File<'a>>,
        path: &'a str,
        prefix: &'a str,
        suffix: &'a str,
        typed: &'a str,
    },
    /// For the engine, with markers of our choosing.
    Parts(Vec<Part>),
}

#[derive(Serialize)]
pub struct File<'a> {
    pub filename: &'a str,
    pub text: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Marker(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Written {
    pub text: String,
    /// Present on the last.
    pub finish: Option<Finish>,
    pub scores: Vec<Score>,
}

impl Pool {
    /// `ask` gives a deployment's request, or says why it has none.
    pub fn complete<'a>(
        mut self,
        demand: Demand,
        ask: impl Fn(&settings::Deployment) -> Result<Completion<'a>, String> + 'a,
    ) -> impl Stream<Item = Result<Written, ModelError>> + 'a {
        self.work = Work::Completion;
        try_stream! {
            let ask = &ask;
            let attempt = |turn: Arc<Turn>| async move {
                let completion = ask(turn.settings()).map_err(|it| Failure::new(Kind::Rejected, it))?;
                let mut writer = Writer::open(&turn, completion).await?;
                let first = writer.read().await?;
                Ok((writer, first))
            };
            let answer = self.begin(&demand, drop, attempt).await.map_err(reworded)?;
            let ((mut writer, mut written), turn) = answer;
            let mut redial = Redial(Some(turn.clone()));
            while written.finish.is_none() {
                if !written.text.is_empty() {
                    yield written;
                }
                let more = turn.watch(writer.read()).await;
                written = more.map_err(|failure| reworded(turn.fail(&failure)))?;
            }
            // Callers hang up on reading the last piece, so the place is freed before it goes.
            redial.0.take_if(|_| writer.end.is_some());
            writer.settle(&turn, &demand);
            drop((redial, turn));
            yield written;
        }
    }
}

/// The advice of these errors is meant for a conversation.
fn reworded(error: ModelError) -> ModelError {
    let (deployment, cause) = match error {
        ModelError::Rejected { deployment, detail } => {
            (deployment, format!("it rejected the request ({detail}); check its `model` and `fim`"))
        }
        ModelError::Overflow { deployment, detail } => (
            deployment,
            format!("the prompt is too long for it ({detail}); give it `context_tokens`"),
        ),
        other => return other,
    };
    ModelError::Misconfigured { deployment, cause }
}

/// Hanging up on a reply closes an HTTP/1.1 connection, and the next should not wait for a new one.
struct Redial(Option<Arc<Turn>>);

impl Drop for Redial {
    fn drop(&mut self) {
        if let Some(turn) = &self.0 {
            turn.transport().warm(turn.target().uri());
        }
    }
}

/// One attempt's reply.
struct Writer<'a> {
    source: Source,
    cutter: Cutter<'a>,
    /// Present once the model has ended its reply.
    end: Option<(Finish, Option<Usage>)>,
}

enum Source {
    Text(Box<wire::Events>),
    Chat(Box<Reply>),
}

/// What one piece of a reply's body held.
#[derive(Default)]
struct Arrival {
    text: String,
    has_begun: bool,
    end: Option<(Finish, Option<Usage>)>,
}

impl<'a> Writer<'a> {
    async fn open(turn: &Turn, completion: Completion<'a>) -> Result<Self, Failure> {
        let Completion { form, bounds, max_tokens, prediction, .. } = &completion;
        let mut cutter = Cutter::new(*bounds);
        let source = if let Form::Chat { system, prompt } = form {
            // A token limit would cut a model's reasoning short, and OpenAI takes none with a prediction.
            cutter.allow(*max_tokens);
            let request = ChatRequest {
                system: system.clone(),
                messages: vec![crate::Message::User(prompt.clone())],
                temperature: Some(0.0),
                stop: bounds.stop.to_vec(),
                prediction: prediction.map(str::to_owned),
                ..ChatRequest::default()
            };
            let reply = Box::pin(Reply::open(turn.target(), turn.transport(), &request)).await?;
            turn.note_limits(&reply.headers);
            Source::Chat(Box::new(reply))
        } else {
            Source::Text(Box::new(wire::Events::open(turn, &completion).await?))
        };
        Ok(Self { source, cutter, end: None })
    }

    /// Waits for the next token, which may add no text yet.
    async fn read(&mut self) -> Result<Written, Failure> {
        loop {
            let Arrival { text, has_begun, end } = match &mut self.source {
                Source::Text(events) => events.read().await?,
                Source::Chat(reply) => Arrival::of_chat(reply.read().await?),
            };
            if has_begun {
                self.end = end;
                let mut written = self.cutter.push(&text, end.map(|(finish, _)| finish));
                if let Source::Text(events) = &mut self.source
                    && !written.text.is_empty()
                {
                    written.scores = std::mem::take(&mut events.scores);
                }
                return Ok(written);
            }
        }
    }

    /// Hangs up on a model that is still writing.
    fn settle(self, turn: &Turn, demand: &Demand) {
        let estimate = estimated_usage(demand.input_tokens, self.cutter.bytes_seen());
        turn.finish(&self.end.and_then(|(_, usage)| usage).unwrap_or(estimate));
        match (self.source, self.end) {
            (Source::Text(events), Some(_)) => events.release(),
            (Source::Chat(reply), Some(_)) => reply.release(),
            (_, None) => {}
        }
    }
}

impl Arrival {
    fn of_chat(events: Vec<ChatEvent>) -> Self {
        let mut arrival = Self { has_begun: !events.is_empty(), ..Self::default() };
        for event in events {
            match event {
                ChatEvent::Text(text) => arrival.text.push_str(&text),
                ChatEvent::Finished { reason, usage } => arrival.end = Some((reason, Some(usage))),
                _ => {}
            }
        }
        arrival
    }
}
