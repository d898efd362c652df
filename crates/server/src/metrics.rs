//! `/metrics`: the router's standings, for Prometheus. A scrape sends nothing to any provider.

mod saturation;

use std::fmt;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use ibeam_models::{PoolStanding, Priority, Standing, Standings, Zone};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use self::saturation::saturation;
use crate::Server;
use crate::caller::Caller;
use crate::company::Company;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const ZONES: [Zone; 5] =
    [Zone::Underloaded, Zone::SweetSpot, Zone::Overloaded, Zone::Limited, Zone::Down];

pub(crate) fn routes(server: &Arc<Server>) -> axum::Router {
    axum::Router::new().route("/metrics", axum::routing::get(scrape)).with_state(server.clone())
}

async fn scrape(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, StatusCode> {
    server.reconfigure();
    let standings = server.router.standings().await;
    let mut registry = Registry::default();
    let own = caller.member().map(|it| of_replica(&server, &it.company)).unwrap_or_default();
    for metric in
        [of_deployments(&standings.deployments), of_pools(&standings), own].into_iter().flatten()
    {
        registry.register_collector(Box::new(metric));
    }
    server.typing.register(&mut registry);
    let mut page = String::new();
    text::encode(&mut page, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], page))
}

fn of_deployments(deployments: &[Standing]) -> Vec<Metric> {
    let named = |it: &Standing| vec![("deployment", it.name.clone())];
    let each = |value: fn(&Standing) -> Option<f64>| {
        deployments.iter().filter_map(move |it| Some((named(it), value(it)?)))
    };
    let info = deployments.iter().map(|it| {
        let roles = Vec::from_iter(it.roles.iter().map(|role| role.name())).join(",");
        let region = it.region.clone().unwrap_or_default();
        let facts = vec![("model", it.model.clone()), ("region", region), ("roles", roles)];
        ([named(it), facts].concat(), 1.0)
    });
    let zones = deployments.iter().flat_map(|it| {
        ZONES.map(|zone| (with(named(it), "zone", zone.name()), f64::from(it.zone == zone)))
    });
    vec![
        gauge("deployment_info", "Always 1; its labels describe the deployment.", info),
        gauge("deployment_zone", "1 for the zone that the deployment is in, else 0.", zones),
        gauge(
            "deployment_in_flight",
            "Requests that it is serving.",
            each(|it| Some(it.in_flight.into())),
        ),
        gauge(
            "deployment_limit",
            "The most requests that it is sent at once. Absent until a limit is known.",
            each(|it| it.limit.map(f64::from)),
        ),
        gauge(
            "deployment_first_token_seconds",
            "Its recent time to first token.",
            each(|it| it.first_token.map(|time| time.as_secs_f64())),
        ),
        gauge(
            "deployment_tokens_per_second",
            "The recent speed of one reply.",
            each(|it| it.tokens_per_second),
        ),
        counter(
            "deployment_requests",
            "Attempts that were sent to it.",
            each(|it| Some(it.totals.requests as f64)),
        ),
        counter(
            "deployment_failures",
            "Attempts that failed.",
            each(|it| Some(it.totals.failures as f64)),
        ),
        counter(
            "deployment_input_tokens",
            "Tokens that it read, cached ones included.",
            each(|it| Some(it.totals.input_tokens as f64)),
        ),
        counter(
            "deployment_cached_tokens",
            "Tokens that it read from its cache.",
            each(|it| Some(it.totals.cached_tokens as f64)),
        ),
        counter(
            "deployment_output_tokens",
            "Tokens that it wrote.",
            each(|it| Some(it.totals.output_tokens as f64)),
        ),
        counter(
            "deployment_spent_dollars",
            "What those tokens cost at its configured price.",
            each(|it| Some(it.totals.dollars)),
        ),
    ]
}

fn of_pools(Standings { deployments, pools }: &Standings) -> Vec<Metric> {
    let named = |it: &PoolStanding| vec![("pool", it.role.name().to_owned())];
    let each = |value: fn(&PoolStanding) -> Option<f64>| {
        pools.iter().filter_map(move |it| Some((named(it), value(it)?)))
    };
    let queued = pools.iter().flat_map(|it| {
        let lengths = Priority::ALL.into_iter().zip(it.queued);
        lengths
            .map(|(priority, length)| (with(named(it), "priority", priority.name()), length.into()))
    });
    vec![
        gauge("pool_in_flight", "Requests being served.", each(|it| Some(it.in_flight.into()))),
        gauge("pool_queued", "Requests that wait for a place.", queued),
        counter(
            "pool_refused",
            "Requests that were refused for want of a place.",
            each(|it| Some(it.refused as f64)),
        ),
        gauge(
            "pool_demand",
            "Requests wanted at once, smoothed, with those that wait or were refused.",
            each(|it| Some(it.demand)),
        ),
        gauge(
            "pool_capacity",
            "The sum of the limits of the deployments that are up. Absent until they are known.",
            each(|it| it.capacity.map(f64::from)),
        ),
        gauge(
            "pool_saturation",
            "Demand over capacity, for an autoscaler. Above 1, the pool is too small.",
            pools.iter().map(|it| (named(it), saturation(it, deployments))),
        ),
    ]
}

fn of_replica(server: &Server, company: &Company) -> Vec<Metric> {
    let lanes = company.compartments.fullness();
    let named = |lane: &str| vec![("lane", lane.to_owned())];
    let only = |value: f64| std::iter::once((Vec::new(), value));
    vec![
        gauge(
            "lane_calls",
            "Calls under way.",
            lanes.iter().map(|it| (named(it.lane), it.calls as f64)),
        ),
        counter(
            "lane_shed",
            "Calls that found their lane full.",
            lanes.iter().map(|it| (named(it.lane), it.shed as f64)),
        ),
        counter(
            "events_dropped",
            "Events that could not be kept.",
            only(company.events.dropped() as f64),
        ),
        gauge("troubles", "How many /healthz lists.", only(server.troubles(company).len() as f64)),
    ]
}

type Labels = Vec<(&'static str, String)>;

fn with(mut labels: Labels, name: &'static str, value: &str) -> Labels {
    labels.push((name, value.to_owned()));
    labels
}

#[derive(Debug)]
struct Metric {
    name: String,
    help: &'static str,
    kind: MetricType,
    samples: Vec<(Labels, f64)>,
}

fn gauge(name: &str, help: &'static str, samples: impl Iterator<Item = (Labels, f64)>) -> Metric {
    let name = format!("ibeam_{name}");
    Metric { name, help, kind: MetricType::Gauge, samples: samples.collect() }
}

fn counter(name: &str, help: &'static str, samples: impl Iterator<Item = (Labels, f64)>) -> Metric {
    Metric { kind: MetricType::Counter, ..gauge(name, help, samples) }
}

impl Collector for Metric {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut family = encoder.encode_descriptor(&self.name, self.help, None, self.kind)?;
        self.samples.iter().try_for_each(|(labels, value)| {
            let mut sample = family.encode_family(labels)?;
            match self.kind {
                MetricType::Counter => sample.encode_counter::<NoLabelSet, _, f64>(value, None),
                _ => sample.encode_gauge(value),
            }
        })
    }
}
