//! One call's place in its lane, from its arrival to the end of its answer.

use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use http_body_util::BodyExt;

use super::freight::Freight;
use super::lanes::Lane;
use super::occupancy::Excess;
use crate::caller::Member;
use crate::events::Fact;

/// The call is recorded when this is dropped.
pub(super) struct Place {
    member: Arc<Member>,
    lane: Lane,
    route: &'static str,
    began: Instant,
    /// `None` for a call that never had a place.
    freight: Option<Arc<Freight>>,
    outcome: &'static str,
}

impl Place {
    pub fn take(
        member: Arc<Member>,
        (lane, route): (Lane, &'static str),
        request: &mut Request,
    ) -> Result<Self, Excess> {
        let began = Instant::now();
        let mut place = Self { member, lane, route, began, freight: None, outcome: "shed" };
        let mut all = place.member.company.compartments.occupancy(lane);
        let entered = all.enter(place.member.number(), &lane.bounds(), began);
        all.shed += u64::from(entered.is_err());
        drop(all);
        entered?;
        place.freight.insert(Freight::new(place.member.clone(), lane)).count(request)?;
        place.outcome = "cancelled";
        Ok(place)
    }

    /// Has a stream keep the place until it ends.
    pub fn lasting_for(mut self, response: Response, is_grpc: bool) -> Response {
        match response.status().is_success() {
            true if is_grpc => self.note_status(response.headers()),
            true => self.outcome = "ok",
            false => self.outcome = "error",
        }
        if let Some(action) = self.lane.action(self.route) {
            let detail = if self.outcome == "error" { "refused" } else { "" };
            self.member.note(action, detail);
        }
        if response.body().size_hint().exact().is_some() {
            return response;
        }
        response.map(|body| {
            Body::new(body.map_frame(move |frame| {
                frame.trailers_ref().into_iter().for_each(|trailers| self.note_status(trailers));
                frame
            }))
        })
    }

    fn note_status(&mut self, headers: &HeaderMap) {
        if let Some(code) = headers.get("grpc-status") {
            self.outcome = if code == "0" { "ok" } else { "error" };
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if self.freight.is_some() {
            let mut all = self.member.company.compartments.occupancy(self.lane);
            all.calls.give_back(self.member.number(), 1);
        }
        let (lane, micros) = (self.lane.bounds().name, self.began.elapsed().as_micros() as u64);
        self.member.record(Fact::Request {
            lane,
            route: self.route,
            outcome: self.outcome,
            micros,
        });
    }
}
