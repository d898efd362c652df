//! The calls that only a shared server has, and its way of shedding load.

use std::time::{Duration, Instant};

use ibeam_protocol::accounts::accounts_client::AccountsClient;
use ibeam_protocol::accounts::{IdentifyRequest, Identity, Order, Records, ReportRequest};
use ibeam_protocol::keys::random;
use tonic::{Code, Status};

use super::{Connection, MAX_MESSAGE_BYTES, Transport};

const PATIENCE: Duration = Duration::from_mins(10);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

impl Connection {
    pub async fn identify(&self) -> anyhow::Result<Identity> {
        let answer = self.accounts().identify(IdentifyRequest {}).await;
        Ok(answer.map_err(|status| self.explain(&status))?.into_inner())
    }

    pub async fn administer(&self, order: Order) -> anyhow::Result<Records> {
        let answer = self.accounts().administer(order).await;
        Ok(answer.map_err(|status| self.explain(&status))?.into_inner())
    }

    /// Returns at once. A report that fails is lost, and a private server gets none.
    pub fn report(&self, report: ReportRequest) {
        if self.remote.is_some() {
            let mut accounts = self.accounts();
            tokio::spawn(async move { accounts.report(report).await });
        }
    }

    /// Repeats a call for as long as the server sheds it. The pauses are random, so that clients
    /// which were turned away together don't come back together.
    pub(crate) async fn patiently<Request: Clone, T, Call: Future<Output = Result<T, Status>>>(
        &self,
        request: Request,
        call: impl Fn(Request) -> Call,
    ) -> Result<T, Status> {
        let (began, mut longest) = (Instant::now(), FIRST_PAUSE);
        while self.remote.is_some() && began.elapsed() < PATIENCE {
            match call(request.clone()).await {
                Err(status) if status.code() == Code::ResourceExhausted => {}
                answer => return answer,
            }
            let [chance] = random().unwrap_or([u8::MAX]);
            tokio::time::sleep(longest * u32::from(chance) / u32::from(u8::MAX)).await;
            longest = LONGEST_PAUSE.min(longest * 2);
        }
        call(request).await
    }

    fn accounts(&self) -> AccountsClient<Transport> {
        AccountsClient::new(self.transport.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}
