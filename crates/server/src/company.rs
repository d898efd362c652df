//! A shared server: what it has that a private one lacks, and its life from start to drain.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::routing::get;
use axum::serve::ListenerExt;
use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::accounts::Accounts;
use crate::compartments::{Compartments, Part};
use crate::dashboard::{self, Speeds};
use crate::events::Events;
use crate::quiet::Filters;
use crate::tls::{Tls, TlsFiles};
use crate::{Server, auth, serving};

/// For calls that were cut off to settle their bills.
const UNWINDING: Duration = Duration::from_millis(100);
/// For the last usage and events, once the calls have ended.
const LAST_WRITES: Duration = Duration::from_secs(10);
/// How long `/healthz` mentions a template that was stopped.
const RUNAWAY_IS_NEWS: Duration = Duration::from_mins(5);

pub struct Serving {
    pub address: SocketAddr,
    pub tls: Option<TlsFiles>,
    pub is_behind_tls_proxy: bool,
    pub parts: Vec<Part>,
    /// Until a call to the index or the agent has begun its answer.
    pub deadline: Duration,
    /// How long calls may go on once the server is told to stop.
    pub drain: Duration,
}

pub(crate) struct Company {
    pub(crate) accounts: Accounts,
    pub(crate) compartments: Compartments,
    pub(crate) events: Events,
    pub(crate) filters: Filters,
    pub(crate) speeds: Speeds,
}

impl Server {
    /// Serves holders of a token until `stop`, then drains. `listening` is told the address.
    pub async fn serve_shared(
        self: Arc<Self>,
        serving: Serving,
        listening: impl FnOnce(SocketAddr),
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let Serving { address, tls, is_behind_tls_proxy, parts, deadline, drain } = serving;
        ensure!(
            address.ip().is_loopback() || tls.is_some() || is_behind_tls_proxy,
            "{address} is not a loopback address, so code would cross the network unencrypted; give \
             --tls-certificate and --tls-key, or --behind-tls-proxy if a proxy in front has TLS"
        );
        let (tls, serves_tab) = (tls.map(Tls::new).transpose()?, parts.contains(&Part::Tab));
        let company = Arc::new(Company {
            accounts: Accounts::open(&self.home).await?,
            compartments: Compartments::new(parts, deadline)?,
            events: Events::new(self.store.clone(), self.configuration.clone())?,
            filters: Filters::default(),
            speeds: Speeds::default(),
        });
        // Before the first request, which must find this replica's share of each limit.
        self.reconfigure();
        company.accounts.exchange(&self.router).await;
        let listener = serving::listen(address)
            .with_context(|| format!("cannot listen on {address}; choose another port"))?;
        listening(listener.local_addr()?);
        let listener = listener.tap_io(|connection| {
            ibeam_host::socket::tune(&*connection);
        });

        let (server, threads) = (self.clone(), company.compartments.index_threads());
        let _upkeep = threads.map(|it| AbortOnDropHandle::new(it.spawn(server.keep_up())));
        let (stop, drained) = (stop.shared(), CancellationToken::new());
        let calls = async {
            tokio::select! {
                () = serving::serve(listener, tls, self.shared_routes(&company), stop.clone()) => {}
                () = stop.then(|()| tokio::time::sleep(drain)) => {
                    tracing::warn!("the calls that outlasted the drain were cut off");
                }
            }
            tokio::time::sleep(UNWINDING).await;
            drained.cancel();
            tokio::time::sleep(LAST_WRITES).await;
            tracing::warn!("the last usage or events were not stored");
        };
        let books = futures::future::join(
            company.accounts.keep_exchanging(&self.router, drained.cancelled()),
            company.events.keep_writing(drained.cancelled()),
        );
        tokio::select! {
            () = calls => {}
            _ = books => {}
            never = company.accounts.keep_pruning() => match never {},
            never = company.events.keep_expiring() => match never {},
            never = self.keep_learning(&company), if serves_tab => match never {},
        }
        self.router.shutdown().await;
        Ok(())
    }

    fn shared_routes(self: &Arc<Self>, company: &Arc<Company>) -> axum::Router {
        let (server, watched) = (self.clone(), company.clone());
        let health = async move || match &server.troubles(&watched)[..] {
            [] => "ok\n".to_owned(),
            troubles => format!("degraded\n{}\n", troubles.join("\n")),
        };
        self.routes()
            .merge(dashboard::routes(self))
            .layer(axum::middleware::from_fn_with_state(company.clone(), auth::authenticate))
            .route("/healthz", get(health))
    }

    /// Anyone may read these, so they name nobody. None is a reason to send requests elsewhere.
    pub(crate) fn troubles(&self, company: &Company) -> Vec<String> {
        self.keep_up_with_settings();
        let mut troubles = Vec::from_iter(company.compartments.troubles());
        let runaway = ibeam_agent::latest_runaway().filter(|(_, age)| *age < RUNAWAY_IS_NEWS);
        troubles.extend(
            runaway.map(|(name, _)| format!("prompts: {name} ran too long, and was stopped")),
        );
        if self.configuration.is_outdated() {
            troubles.push(
                "settings: a mistake keeps the last good ones in use; see `ibeam status`".into(),
            );
        }
        let outage = company.accounts.unreachable_for();
        troubles.extend(outage.map(|it| format!("database: unreachable for {} s", it.as_secs())));
        troubles
            .extend(company.events.is_failing().then(|| "storage: events can't be written".into()));
        troubles
    }
}
