//! Keeps one kind of work, or one user's, from taking all of a shared server.
//!
//! Each lane has its own bounds, and a call past one is shed. The index and the agent also have
//! their own threads. Tab and the gateway only pass text on, and stay on the connections' threads,
//! which spares them two wake-ups a request.

mod freight;
mod lanes;
mod occupancy;
mod place;
mod threads;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

pub(crate) use self::freight::Freight;
pub use self::lanes::Part;
use self::lanes::{Bounds, Lane};
use self::occupancy::{Excess, Occupancy};
use self::place::Place;
use self::threads::{Awaited, Threads};
use crate::caller::Member;
use crate::refusal::{Refusal, is_grpc};

pub(crate) struct Compartments {
    parts: Vec<Part>,
    deadline: Duration,
    index: Threads,
    agent: Threads,
    lanes: [Mutex<Occupancy>; Lane::ALL.len()],
}

/// How full a lane is.
#[derive(serde::Serialize)]
pub(crate) struct Fullness {
    pub(crate) lane: &'static str,
    pub(crate) calls: usize,
    pub(crate) limit: usize,
    pub(crate) shed: u64,
}

impl Compartments {
    pub(crate) fn new(parts: Vec<Part>, deadline: Duration) -> std::io::Result<Self> {
        let (index, agent) = (Threads::new("ibeam-index")?, Threads::new("ibeam-agent")?);
        Ok(Self { parts, deadline, index, agent, lanes: Default::default() })
    }

    /// `None` if this process doesn't serve the index.
    pub(crate) fn index_threads(&self) -> Option<&Handle> {
        self.parts.contains(&Part::Index).then_some(&self.index.handle)
    }

    pub(crate) fn fullness(&self) -> Vec<Fullness> {
        let of = |lane: Lane| {
            let (bounds, now) = (lane.bounds(), self.occupancy(lane));
            let (calls, limit) = (now.calls.total, bounds.calls.in_all);
            Fullness { lane: bounds.name, calls, limit, shed: now.shed }
        };
        Lane::ALL.into_iter().map(of).collect()
    }

    pub(crate) fn gateway_calls_of(&self, member: &Member) -> usize {
        self.occupancy(Lane::Gateway).calls.of(member.number())
    }

    pub(crate) fn troubles(&self) -> impl Iterator<Item = String> {
        [("index", &self.index), ("agent", &self.agent)].into_iter().filter_map(
            |(part, threads)| {
                let (route, age) = threads.oldest().filter(|(_, age)| *age > self.deadline)?;
                Some(format!("{part}: a call to {route} has been stuck for {} s", age.as_secs()))
            },
        )
    }

    fn occupancy(&self, lane: Lane) -> MutexGuard<'_, Occupancy> {
        self.lanes[lane as usize].lock()
    }
}

pub(crate) async fn admit(member: Arc<Member>, mut request: Request, next: Next) -> Response {
    let (company, (lane, route)) = (member.company.clone(), Lane::of(request.uri().path()));
    let (Compartments { parts, deadline, index, agent, .. }, part) =
        (&company.compartments, lane.bounds().part);
    if let Some(part) = part.filter(|part| !parts.contains(part)) {
        return elsewhere(part).of(request);
    }
    let place = match Place::take(member.clone(), (lane, route), &mut request) {
        Ok(place) => place,
        Err(excess) => return shedding(lane, excess).of(request),
    };
    let is_grpc = is_grpc(&request);
    let answered = match part {
        Some(Part::Agent) => {
            timeout(*deadline, AbortOnDropHandle::new(agent.spawn(route, next.run(request)))).await
        }
        Some(Part::Index) => {
            let limited = |body: Body| body.into_data_stream().take_until(sleep(*deadline));
            let request = request.map(|body| Body::from_stream(limited(body)));
            let (job, team) = (index.spawn(route, next.run(request)), &member.account.team);
            let _awaited = Awaited { threads: index, team, job: job.abort_handle() };
            timeout(*deadline, job).await
        }
        _ => Ok(Ok(next.run(request).await)),
    };
    let response = match answered {
        Ok(Ok(response)) => response,
        Ok(Err(_)) => Status::internal("the call crashed; see the server's log").into_http(),
        Err(_) => Status::deadline_exceeded(format!(
            "the server had no answer after {} s; try again, and have an admin look at /healthz",
            deadline.as_secs()
        ))
        .into_http(),
    };
    place.lasting_for(response, is_grpc)
}

fn elsewhere(part: Part) -> Refusal {
    let message = format!(
        "this server was started without the part `{}`; have the proxy send those calls to one \
         that has it",
        part.name()
    );
    Refusal { status: StatusCode::NOT_FOUND, grpc: Code::Aborted, code: "unknown_url", message }
}

fn shedding(lane: Lane, excess: Excess) -> Refusal {
    let Bounds { name, calls, bytes, per_minute, .. } = lane.bounds();
    let bound = match excess {
        Excess::Calls => {
            format!("{} {name} calls at once, and {}", calls.in_all, calls.for_one_user)
        }
        Excess::Bytes => {
            let (in_all, own) = (bytes.in_all >> 20, bytes.for_one_user >> 20);
            format!("{in_all} MiB of {name} calls at once, and {own} MiB")
        }
        Excess::Rate => format!("{per_minute} {name} calls a minute"),
    };
    let message = format!("the server takes {bound} from one user; try again in a moment");
    let (status, grpc) = (StatusCode::TOO_MANY_REQUESTS, lane.shedding_code());
    Refusal { status, grpc, code: "rate_limit_exceeded", message }
}
