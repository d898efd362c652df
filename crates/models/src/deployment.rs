//! A deployment as the router holds it: settings resolved against the environment.

use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use ibeam_host::engine::EngineInfo;
use ibeam_host::settings::{self, Api, Profile};
use ibeam_protocol::agent::ModelChoice;
use url::Url;

use crate::engine::{Engine, Lease, Startup};
use crate::failure::{Failure, Kind};
use crate::ollama::LocalModel;
use crate::target::Target;
use crate::transport::{Transport, is_this_machine};
use crate::{Environment, ModelError, Report};

/// Models with fewer parameters get the small profile.
pub const SMALL_PARAMETERS: u64 = 3_000_000_000;

pub struct Deployment {
    pub settings: settings::Deployment,
    reason: String,
    /// An error is kept until the deployment is used, so that it never disturbs the others.
    backend: Result<Backend, ModelError>,
}

enum Backend {
    Server(Arc<Target>),
    Ollama(Arc<Target>, LocalModel),
    Engine(Arc<Engine>),
}

pub struct Ready {
    pub target: Arc<Target>,
    pub profile: Profile,
    /// In tokens, if it is known.
    pub window: Option<u32>,
    /// Keeps the engine from stopping as idle.
    lease: Option<Lease>,
}

impl Ready {
    /// What the engine has said of its model, if this is the engine.
    pub fn engine(&self) -> Option<&EngineInfo> {
        self.lease.as_ref().map(|lease| &lease.info)
    }
}

impl Deployment {
    /// A model that something other than ibeam serves.
    pub fn server(
        settings: settings::Deployment,
        reason: String,
        environment: &Environment,
    ) -> Self {
        let backend = Target::of_server(&settings, environment).map(Arc::new).map(Backend::Server);
        Self { settings, reason, backend }
    }

    pub fn ollama(model: LocalModel, reason: String, environment: &Environment) -> Self {
        let settings = settings::Deployment {
            base_url: Some(model.base_url()),
            model: Some(model.name.clone()),
            profile: Some(profile_for(model.parameters)),
            ..implied("ollama", Api::Openai)
        };
        let backend = Target::of_server(&settings, environment)
            .map(Arc::new)
            .map(|target| Backend::Ollama(target, model));
        Self { settings, reason, backend }
    }

    pub fn engine(settings: settings::Deployment, reason: String, engine: Arc<Engine>) -> Self {
        Self { settings, reason, backend: Ok(Backend::Engine(engine)) }
    }

    pub fn unusable(settings: settings::Deployment, reason: String, cause: String) -> Self {
        let error = ModelError::Misconfigured { deployment: settings.name.clone(), cause };
        Self { settings, reason, backend: Err(error) }
    }

    /// Starts nothing, so an engine that has not yet run may not know its model.
    pub fn choice(&self) -> ModelChoice {
        let mut model = self.settings.model.clone();
        let mut reason = self.reason.clone();
        let mut remote_host = None;
        match &self.backend {
            Ok(Backend::Server(target) | Backend::Ollama(target, _)) => {
                remote_host = target.remote_host();
            }
            Ok(Backend::Engine(engine)) => model = engine.model().or(model),
            Err(error) => {
                // An empty host would claim that code stays on this machine.
                let host = self.settings.base_url.as_ref().and_then(Url::host_str);
                remote_host = host.or(Some("its provider")).filter(|host| !is_this_machine(host));
                reason = format!("{reason}, but {error}");
            }
        }
        ModelChoice {
            deployment: self.settings.name.clone(),
            model: model.unwrap_or_else(|| "default".to_owned()),
            reason,
            remote_host: remote_host.unwrap_or_default().to_owned(),
        }
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.settings.name == name || self.choice().model == name
    }

    /// `None` for the engine, which has no address until it runs.
    pub fn server_target(&self) -> Result<Option<&Arc<Target>>, &ModelError> {
        Ok(match self.backend.as_ref()? {
            Backend::Server(target) | Backend::Ollama(target, _) => Some(target),
            Backend::Engine(_) => None,
        })
    }

    /// Starts the engine if need be.
    pub async fn prepare(&self, report: impl Fn(Report)) -> Result<Ready, ModelError> {
        match self.backend.as_ref().map_err(Clone::clone)? {
            Backend::Server(target) | Backend::Ollama(target, _) => {
                Ok(self.ready(target.clone(), None))
            }
            // Boxed, because every request's future would otherwise have room for it.
            Backend::Engine(engine) => Box::pin(self.start(engine, report)).await,
        }
    }

    async fn start(&self, engine: &Engine, report: impl Fn(Report)) -> Result<Ready, ModelError> {
        let mut steps = pin!(engine.start(&self.settings.name));
        while let Some(step) = steps.next().await {
            match step? {
                Startup::Report(news) => report(news),
                Startup::Ready(lease) => {
                    let target = Target::of_engine(&self.settings, &lease)?;
                    return Ok(self.ready(Arc::new(target), Some(lease)));
                }
            }
        }
        unreachable!("a start ends with a lease or an error")
    }

    fn ready(&self, target: Arc<Target>, lease: Option<Lease>) -> Ready {
        let by_size = lease.as_ref().map(|lease| profile_for(lease.info.parameters));
        let profile = self.settings.profile.or(by_size).unwrap_or(Profile::Standard);
        let window = lease.as_ref().map(|lease| lease.info.context_tokens);
        let window = window.or(self.settings.context_tokens.map(|it| it.get()));
        Ready { target, profile, window, lease }
    }

    /// Refuses a prompt that is too long, where the server might silently drop its start.
    pub async fn check_fit(&self, transport: &Transport, tokens: usize) -> Result<(), Failure> {
        match (&self.backend, self.settings.context_tokens) {
            (Ok(Backend::Ollama(_, model)), _) => model.check_fit(transport, tokens).await,
            (Ok(Backend::Server(_)), Some(window)) if tokens > window.get() as usize => {
                let detail = format!("about {tokens} tokens, and `context_tokens` is {window}");
                Err(Failure::new(Kind::Overflow, detail))
            }
            _ => Ok(()),
        }
    }
}

/// The settings of an agent deployment that nobody wrote down.
pub fn implied(name: &str, api: Api) -> settings::Deployment {
    settings::Deployment {
        name: name.to_owned(),
        api,
        roles: vec![settings::Role::Agent],
        ..Default::default()
    }
}

fn profile_for(parameters: u64) -> Profile {
    // Zero means that the size is not known.
    if (1..SMALL_PARAMETERS).contains(&parameters) { Profile::Small } else { Profile::Standard }
}
