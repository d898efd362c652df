//! ibeam's server: gRPC and HTTP on one port. Internal to ibeam.
//!
//! Invariant: it writes no source, path or prompt anywhere, logs included. Errors that may quote
//! one go only to the client that sent it.

mod accounts;
mod auth;
mod caller;
mod company;
mod compartments;
mod configuration;
mod dashboard;
mod embedder;
mod events;
mod gateway;
mod metrics;
mod objects;
mod quiet;
mod refusal;
mod runs;
mod services;
mod serving;
mod temporal;
mod tls;
mod typing;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use ibeam_host::activity::Activity;
use ibeam_host::daemon::Daemon;
use ibeam_host::files::{create_private_folder, write_error};
use ibeam_host::home::Home;
use ibeam_index::Indexes;
use ibeam_models::{Environment, Router};
use object_store::ObjectStore;

pub use self::accounts::DEFAULT_TEAM;
pub use self::company::Serving;
pub use self::compartments::Part;
pub use self::services::administer;
pub use self::tls::TlsFiles;
pub use ibeam_agent::Prompts;

use self::caller::Caller;
use self::configuration::Configuration;
use self::runs::Runs;
use self::temporal::Temporal;
use self::typing::Typing;

/// The folder of the store, unless the settings name another.
const OBJECTS: &str = "objects";
const PRIVATE_IDLE_LIMIT: Duration = Duration::from_secs(15 * 60);
/// Longer than a watcher's three minutes between comparisons, so a key stays while it has a client.
const KEY_IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const MERGE_INTERVAL: Duration = Duration::from_secs(10);
/// Soon, because a private server seldom lives for an hour.
const FIRST_COLLECTION: Duration = Duration::from_secs(60);
const COLLECTION_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// The environment variables that a server's behaviour depends on, besides those that its settings
/// name.
pub fn environment() -> Vec<&'static str> {
    let storage = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_ENDPOINT",
        "AWS_REGION",
        "AWS_ALLOW_HTTP",
    ];
    [ibeam_models::ENVIRONMENT, ibeam_host::hub::ENVIRONMENT, &storage].concat()
}

/// With the home's own templates in place of the built-in ones.
pub fn prompts(home: &Home) -> anyhow::Result<Arc<Prompts>> {
    Ok(Configuration::load(home)?.prompts())
}

pub struct Server {
    home: Home,
    store: Arc<dyn ObjectStore>,
    configuration: Arc<Configuration>,
    indexes: Indexes,
    runs: Runs,
    temporal: Temporal,
    router: Arc<Router>,
    calls: Activity,
    /// Conversations whose model shares this machine's processor.
    local_conversations: Activity,
    typing: Arc<Typing>,
}

impl Server {
    pub fn open(home: &Home) -> anyhow::Result<Arc<Self>> {
        let folder = home.server();
        create_private_folder(&folder).map_err(|error| write_error(&folder, &error))?;
        ibeam_host::priority::heed_tab(home);
        let configuration = Arc::new(Configuration::load(home)?);
        let settings = configuration.current().settings;
        let (url, objects) = (settings.storage.url.as_ref(), folder.join(OBJECTS));
        let store = ibeam_index::open_store(url, &objects)?;
        let router = Arc::new(Router::new(Environment::of_process(home.engine_log()))?);
        let embedder = embedder::open(&configuration, &router)?;
        Ok(Arc::new(Self {
            home: home.clone(),
            store: store.clone(),
            configuration,
            runs: Runs::new(store.clone(), ibeam_index::store_folder(url, &objects)),
            temporal: Temporal::new(home),
            indexes: Indexes::new(store, embedder),
            router,
            calls: Activity::default(),
            local_conversations: Activity::default(),
            typing: Arc::default(),
        }))
    }

    /// Serves the home's owner, whom the socket's permissions vouch for, until idle.
    pub async fn serve_privately(self: Arc<Self>, daemon: &Daemon) -> anyhow::Result<()> {
        let result = daemon
            .serve(self.calls.clone(), PRIVATE_IDLE_LIMIT, |listener, retirement| {
                let routes = self.routes().layer(axum::Extension(Caller::Owner));
                let upkeep = self.clone().keep_up();
                async move {
                    tokio::select! {
                        () = serving::serve(listener, None, routes, retirement) => Ok(()),
                        never = upkeep => match never {},
                    }
                }
            })
            .await;
        self.router.shutdown().await;
        result
    }

    /// Each needs a [`Caller`].
    fn routes(self: &Arc<Self>) -> axum::Router {
        services::routes(self).merge(gateway::routes(self)).merge(metrics::routes(self))
    }

    /// Looks after the store.
    async fn keep_up(self: Arc<Self>) -> Infallible {
        let forgetting = async {
            loop {
                tokio::time::sleep(KEY_IDLE_LIMIT / 10).await;
                self.indexes.forget_idle(KEY_IDLE_LIMIT);
            }
        };
        tokio::select! {
            never = forgetting => never,
            never = self.keep_merging() => never,
            never = self.keep_collecting() => never,
        }
    }

    async fn keep_merging(&self) -> Infallible {
        loop {
            tokio::time::sleep(MERGE_INTERVAL).await;
            if let Err(error) = self.indexes.merge().await {
                tracing::warn!(%error, "an index was not merged");
            }
        }
    }

    async fn keep_collecting(&self) -> Infallible {
        tokio::time::sleep(FIRST_COLLECTION).await;
        loop {
            if let Err(error) = self.indexes.collect().await {
                tracing::warn!(%error, "an index's garbage was not collected");
            }
            self.expire_runs().await;
            tokio::time::sleep(COLLECTION_INTERVAL).await;
        }
    }

    /// Deletes the background runs that have had their time. A server does this every hour.
    pub async fn expire_runs(&self) {
        let days = self.configuration.current().settings.background.retention_days;
        if let Err(error) = self.runs.expire(days.get()).await {
            tracing::warn!(error = error.message(), "an old run was not deleted");
        }
    }
}
