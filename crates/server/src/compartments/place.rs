//! One call's place in its lane, from its arrival to the end of its answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::response::Response;
use http_body_util::BodyExt;

use super::lanes::Lane;
use crate::caller::Member;
use crate::events::Fact;

#[derive(Default)]
pub(super) struct Occupancy {
    pub total: usize,
    pub shed: u64,
    by_user: HashMap<u64, usize>,
}

/// The call is recorded when this is dropped.
pub(super) struct Place {
    member: Arc<Member>,
    lane: Lane,
    route: &'static str,
    began: Instant,
    is_held: bool,
    outcome: &'static str,
}

impl Occupancy {
    pub fn of(&self, member: &Member) -> usize {
        self.by_user.get(&member.account.meter.number).copied().unwrap_or_default()
    }
}

impl Place {
    /// `None` if the lane is full, or this user's part of it.
    pub fn take(member: Arc<Member>, lane: Lane, route: &'static str) -> Option<Self> {
        let (bounds, user) = (lane.bounds(), member.account.meter.number);
        let mut all = member.company.compartments.occupancy(lane);
        let own = all.of(&member);
        let is_held = all.total < bounds.at_once && own < bounds.for_one_user;
        if is_held {
            all.total += 1;
            all.by_user.insert(user, own + 1);
        } else {
            all.shed += 1;
        }
        drop(all);
        let outcome = if is_held { "cancelled" } else { "shed" };
        Some(Self { member, lane, route, began: Instant::now(), is_held, outcome })
            .filter(|place| place.is_held)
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
            self.member.company.accounts.note(&self.member.account, action, detail);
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
        if self.is_held {
            let user = self.member.account.meter.number;
            let mut all = self.member.company.compartments.occupancy(self.lane);
            all.total -= 1;
            match all.by_user.get_mut(&user) {
                Some(own) if *own > 1 => *own -= 1,
                _ => drop(all.by_user.remove(&user)),
            }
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
