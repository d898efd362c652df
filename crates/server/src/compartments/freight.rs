//! The bytes that a call has brought, which count against its lane until its answer ends.

use std::sync::Arc;

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use futures::StreamExt;
use ibeam_protocol::MAX_MESSAGE_BYTES;
use parking_lot::Mutex;
use tonic::Status;

use super::lanes::Lane;
use super::occupancy::Excess;
use super::shedding;
use crate::caller::Member;

pub(crate) struct Freight {
    member: Arc<Member>,
    lane: Lane,
    bytes: Mutex<usize>,
}

impl Freight {
    pub(super) fn new(member: Arc<Member>, lane: Lane) -> Arc<Self> {
        Arc::new(Self { member, lane, bytes: Mutex::default() })
    }

    /// `None` on a private server.
    pub(crate) fn of<T>(request: &tonic::Request<T>) -> Option<Arc<Self>> {
        request.extensions().get().cloned()
    }

    /// Counts a length that is declared at once, and any other body as it arrives.
    pub(super) fn count(self: &Arc<Self>, request: &mut Request) -> Result<(), Excess> {
        request.extensions_mut().insert(self.clone());
        if let Some(declared) = request.body().size_hint().exact() {
            return self.grow_to(declared as usize);
        }
        let (freight, mut arrived) = (self.clone(), 0);
        let pieces = std::mem::take(request.body_mut()).into_data_stream().map(move |piece| {
            arrived += piece.as_ref().map_or(0, |piece| piece.len());
            freight.reach(arrived)?;
            piece.map_err(BoxError::from)
        });
        *request.body_mut() = Body::from_stream(pieces);
        Ok(())
    }

    /// The call has brought this many so far. Unpacked, its messages may be larger than its body.
    pub(crate) fn reach(&self, bytes: usize) -> Result<(), Status> {
        self.grow_to(bytes).map_err(|excess| shedding(self.lane, excess).into_status())
    }

    fn grow_to(&self, bytes: usize) -> Result<(), Excess> {
        let mut held = self.bytes.lock();
        // A conversation lets go of old messages, and a larger request is refused for its size.
        let more = bytes.min(MAX_MESSAGE_BYTES).saturating_sub(*held);
        let mut lane = self.member.company.compartments.occupancy(self.lane);
        if !lane.bytes.take(self.member.number(), more, self.lane.bounds().bytes) {
            lane.shed += 1;
            return Err(Excess::Bytes);
        }
        *held += more;
        Ok(())
    }
}

impl Drop for Freight {
    fn drop(&mut self) {
        let mut lane = self.member.company.compartments.occupancy(self.lane);
        lane.bytes.give_back(self.member.number(), *self.bytes.get_mut());
    }
}
