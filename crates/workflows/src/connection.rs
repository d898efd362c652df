//! Reaches Temporal as `[background]` says, and tells an outage from a mistake.

use std::error::Error;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use ibeam_host::home::variable;
use ibeam_host::settings::Background;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Status};
use temporalio_client::{
    Client, ClientKeepAliveOptions, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions,
    GrpcCompression, RetryOptions, TlsOptions,
};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use url::{Host, Url};

const CALL_LIMIT: Duration = Duration::from_secs(10);
/// A link that has died in silence, as after a laptop's sleep, is given up in twice this time.
const PING_INTERVAL: Duration = Duration::from_secs(15);

/// Where one key's runs are.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// `HOST:PORT`
    pub address: String,
    pub namespace: String,
    pub task_queue: String,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum Trouble {
    /// It may pass.
    #[error("{0}")]
    Unavailable(String),
    /// Someone has to change something.
    #[error("{0}")]
    Refused(String),
}

/// Only a worker that holds the key asks for this queue's work.
pub fn task_queue(team: &str, key_id: &str) -> String {
    format!("ibeam-{team}-{key_id}")
}

impl Place {
    pub(crate) async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, Trouble>>,
    ) -> Result<T, Trouble> {
        let late = |_| self.unreachable("it did not answer in time");
        tokio::time::timeout(CALL_LIMIT, call).await.map_err(late)?
    }

    /// Asks Temporal nothing about the namespace.
    pub(crate) async fn dial(
        &self,
        settings: &Background,
        retries: RetryOptions,
    ) -> Result<Client, Trouble> {
        let options = options(settings, &self.address, retries).map_err(Trouble::Refused)?;
        let connection = Connection::connect(options).await.map_err(|error| match error {
            ClientConnectError::SystemInfoCallError(status) => self.explain(&status),
            ClientConnectError::TonicTransportError(error) => self.explain_link(&error),
            error => self.refusal(&error.to_string(), "check [background]"),
        })?;
        Client::new(connection, ClientOptions::new(&self.namespace).build())
            .map_err(|error| self.refusal(&error.to_string(), "check [background]"))
    }

    pub(crate) async fn has_namespace(&self, client: &Client) -> Result<bool, Trouble> {
        let namespace = self.namespace.clone();
        let request = Request::new(DescribeNamespaceRequest { namespace, ..Default::default() });
        match client.clone().describe_namespace(request).await {
            Ok(_) => Ok(true),
            Err(status) if status.code() == Code::NotFound => Ok(false),
            Err(status) => Err(self.explain(&status)),
        }
    }

    pub(crate) async fn connect(
        &self,
        settings: &Background,
        retries: RetryOptions,
    ) -> Result<Client, Trouble> {
        let Self { address, namespace, .. } = self;
        self.in_time(async {
            let client = self.dial(settings, retries).await?;
            self.has_namespace(&client).await?.then_some(client).ok_or_else(|| {
                Trouble::Refused(format!(
                    "Temporal at {address} has no namespace {namespace:?}; make it with `temporal \
                     operator namespace create`, or name another under [background]"
                ))
            })
        })
        .await
    }

    pub(crate) fn explain(&self, status: &Status) -> Trouble {
        match (status.source(), status.code()) {
            (Some(source), _) => self.explain_link(source),
            (_, Code::Unauthenticated | Code::PermissionDenied) => self.refusal(
                status.message(),
                "check `api_key_env` or `tls_certificate` under [background], and that it may use \
                 the namespace",
            ),
            (_, Code::InvalidArgument | Code::FailedPrecondition | Code::Unimplemented) => self
                .refusal(status.message(), "check `temporal` and `namespace` under [background]"),
            _ => self.unreachable(status.message()),
        }
    }

    fn explain_link(&self, error: &(dyn Error + 'static)) -> Trouble {
        let causes = || std::iter::successors(Some(error), |&error| error.source());
        let root = causes().last().unwrap_or(error).to_string();
        // Once connected, rustls reports its errors as invalid data.
        let is_invalid = |error: &std::io::Error| error.kind() == ErrorKind::InvalidData;
        if causes().any(|it| it.is::<rustls::Error>() || it.downcast_ref().is_some_and(is_invalid))
        {
            return Trouble::Refused(format!(
                "TLS with Temporal at {} failed: {root}; check `tls` and the `tls_` settings \
                 under [background]",
                self.address
            ));
        }
        self.unreachable(&root)
    }

    pub(crate) fn unreachable(&self, cause: &str) -> Trouble {
        Trouble::Unavailable(format!(
            "cannot reach Temporal at {}: {cause}; runs go on once it is back, and if it is up, \
             check `temporal` and the TLS settings under [background]",
            self.address
        ))
    }

    fn refusal(&self, cause: &str, advice: &str) -> Trouble {
        let cause = cause.trim_end_matches('.');
        Trouble::Refused(format!("Temporal at {} refused: {cause}; {advice}", self.address))
    }
}

fn options(
    settings: &Background,
    address: &str,
    retries: RetryOptions,
) -> Result<ConnectionOptions, String> {
    let malformed = || {
        format!(
            "`temporal` under [background] is {address:?}; write it as HOST:PORT, with no scheme"
        )
    };
    let (host, port) = address.rsplit_once(':').ok_or_else(malformed)?;
    let (host, port) =
        Host::parse(host).ok().zip(port.parse::<u16>().ok()).ok_or_else(malformed)?;
    let is_loopback = match &host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    let (tls, api_key) = (tls(settings, is_loopback)?, api_key(settings)?);
    if api_key.is_some() && tls.is_none() && !is_loopback {
        let advice = "remove `tls = false` under [background]";
        return Err(format!("the API key would go to {address} unencrypted; {advice}"));
    }
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = Url::parse(&format!("{scheme}://{host}:{port}")).map_err(|_| malformed())?;
    let pings = ClientKeepAliveOptions::builder().interval(PING_INTERVAL).timeout(PING_INTERVAL);
    Ok(ConnectionOptions::new(url)
        // The SDK's own has the host's name.
        .identity(format!("ibeam-{:08x}", fastrand::u32(..)))
        .maybe_tls_options(tls)
        .maybe_api_key(api_key)
        .connect_timeout(CALL_LIMIT)
        .keep_alive(Some(pings.build()))
        .retry_options(retries)
        .dns_load_balancing(None)
        .grpc_compression(GrpcCompression::None)
        .build())
}

fn api_key(settings: &Background) -> Result<Option<String>, String> {
    let Some(name) = &settings.api_key_env else { return Ok(None) };
    let key = variable(name).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    // The SDK would leave out, without a word, a key that can't be a header.
    let key = key.filter(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
    key.map(Some).ok_or_else(|| {
        format!(
            "{name}, which `api_key_env` under [background] names, holds no API key; set it for \
             the server and for each worker"
        )
    })
}

fn tls(settings: &Background, is_loopback: bool) -> Result<Option<TlsOptions>, String> {
    let Background { tls, tls_ca, tls_certificate, tls_key, tls_server_name, .. } = settings;
    let has_details = tls_server_name.is_some()
        || [tls_ca, tls_certificate, tls_key].iter().any(|file| file.is_some());
    if !tls.unwrap_or(has_details || !is_loopback) {
        return Ok(None);
    }
    let identity = match (tls_certificate, tls_key) {
        (None, None) => None,
        (Some(certificate), Some(key)) => Some(
            ClientTlsOptions::builder()
                .client_cert(pem::<CertificateDer>("tls_certificate", certificate)?)
                .client_private_key(pem::<PrivateKeyDer>("tls_key", key)?)
                .build(),
        ),
        _ => return Err("set both `tls_certificate` and `tls_key` under [background]".to_owned()),
    };
    let authority = tls_ca.as_deref().map(|file| pem::<CertificateDer>("tls_ca", file));
    let options = TlsOptions::builder()
        .maybe_server_root_ca_cert(authority.transpose()?)
        .maybe_domain(tls_server_name.clone())
        .maybe_client_tls_options(identity);
    Ok(Some(options.build()))
}

fn pem<Content: PemObject>(setting: &str, file: &Path) -> Result<Vec<u8>, String> {
    let named = format!("`{setting}` under [background] names {}", file.display());
    // A private server and a command are in different folders.
    if file.is_relative() {
        return Err(format!("{named}; give its absolute path"));
    }
    let bytes = std::fs::read(file)
        .map_err(|error| format!("{named}, which can't be read: {error}; check the path"))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let wanted = if setting == "tls_key" { "an unencrypted private key" } else { "a certificate" };
    Content::from_pem_slice(bytes).map_err(|_| format!("{named}; it must hold {wanted} in PEM"))?;
    Ok(bytes.to_vec())
}
