//! Asks for completions as a user of its own, and times each to its last piece.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use ibeam_protocol::tab::CompleteRequest;
use ibeam_protocol::tab::tab_client::TabClient;
use ibeam_testkit::Service;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tonic::transport::Channel;

use super::Site;
use crate::bench::percentile;

const GAP: Duration = Duration::from_millis(20);

pub(super) struct Prober {
    is_over: Arc<AtomicBool>,
    task: JoinHandle<Probes>,
    runtime: Handle,
}

#[derive(Default)]
pub(super) struct Probes {
    times: Vec<Duration>,
    pub failures: usize,
}

impl Prober {
    pub fn start(site: &Site, server: &Service) -> Self {
        let (url, token) = (format!("http://{}", server.address), site.token("typist", "default"));
        let (is_over, runtime) = (Arc::new(AtomicBool::new(false)), site.runtime.handle().clone());
        let watched = is_over.clone();
        let task = runtime.spawn(async move {
            let (mut probes, channel) = (Probes::default(), Channel::from_shared(url));
            let Ok(channel) = channel.map(|it| it.connect_lazy()) else { return probes };
            while !watched.load(Ordering::Relaxed) {
                let began = Instant::now();
                probes.failures +=
                    usize::from(!complete(&channel, &token).await.is_ok_and(|it| !it.is_empty()));
                probes.times.push(began.elapsed());
                tokio::time::sleep(GAP).await;
            }
            probes
        });
        Self { is_over, task, runtime }
    }

    pub fn stop(self) -> Probes {
        self.is_over.store(true, Ordering::Relaxed);
        self.runtime.block_on(self.task).unwrap_or(Probes { times: Vec::new(), failures: 1 })
    }
}

async fn complete(channel: &Channel, token: &str) -> anyhow::Result<String> {
    let (path, prefix) = ("app.py".to_owned(), "total = price * count\n".repeat(200));
    let mut request =
        tonic::Request::new(CompleteRequest { path, prefix, max_tokens: 32, ..Default::default() });
    request.metadata_mut().insert("authorization", format!("Bearer {token}").parse()?);
    let pieces = TabClient::new(channel.clone()).complete(request).await?.into_inner();
    Ok(pieces.map_ok(|piece| piece.text).try_collect().await?)
}

impl Probes {
    pub fn p95(&self) -> Duration {
        percentile(self.times.clone(), 95)
    }
}

impl fmt::Display for Probes {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, median) = (self.times.len(), percentile(self.times.clone(), 50));
        let answered = count - self.failures;
        write!(
            to,
            "Tab answered {answered} of {count}: median {median:.2?}, p95 {:.2?}",
            self.p95()
        )
    }
}
