//! What Tab has been doing: figures for `/metrics`, and whether it needs this machine's processor.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ibeam_host::activity::{Activity, Busy};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// Someone who asked this recently is still typing, and will ask again.
const PAUSE: Duration = Duration::from_secs(2);

type Label = (&'static str, &'static str);

pub(crate) struct Typing {
    requests: Family<[Label; 2], Counter>,
    first_piece: Family<[Label; 1], Histogram>,
    local: Activity,
    last_local: Mutex<Option<Instant>>,
}

/// One request, which is counted when this is dropped.
pub(crate) struct Call {
    typing: Arc<Typing>,
    kind: Label,
    /// Taken by the first piece.
    began: Option<Instant>,
    pub(crate) outcome: &'static str,
    local: Option<Busy>,
    _keeps_server: Busy,
}

impl Default for Typing {
    fn default() -> Self {
        let first_piece: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 2.0, 12)));
        let (requests, local, last_local) = Default::default();
        Self { requests, first_piece, local, last_local }
    }
}

impl Typing {
    pub(crate) fn begin(self: &Arc<Self>, kind: &'static str, calls: &Activity) -> Call {
        Call {
            typing: self.clone(),
            kind: ("kind", kind),
            began: Some(Instant::now()),
            outcome: "cancelled",
            local: None,
            _keeps_server: calls.begin(),
        }
    }

    pub(crate) fn uses_this_machine(&self) -> bool {
        self.local.is_busy() || self.last_local.lock().is_some_and(|at| at.elapsed() < PAUSE)
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        let help = "Tab's requests, by their kind and how they ended";
        registry.register("ibeam_tab_requests", help, self.requests.clone());
        let help = "From a request's arrival to its first text";
        registry.register("ibeam_tab_first_text_seconds", help, self.first_piece.clone());
    }
}

impl Call {
    pub(crate) fn note_local_model(&mut self) {
        self.local = Some(self.typing.local.begin());
    }

    pub(crate) fn note_piece(&mut self) {
        if let Some(began) = self.began.take() {
            let seconds = began.elapsed().as_secs_f64();
            self.typing.first_piece.get_or_create(&[self.kind]).observe(seconds);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.typing.requests.get_or_create(&[self.kind, ("outcome", self.outcome)]).inc();
        if self.local.is_some() {
            *self.typing.last_local.lock() = Some(Instant::now());
        }
    }
}
