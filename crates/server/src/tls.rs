//! The server's certificate. Its files are read again every minute, so renewing needs no restart.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const READING_LASTS: Duration = Duration::from_secs(60);

/// Both are PEM.
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub(crate) struct Tls {
    files: TlsFiles,
    latest: Mutex<(Instant, TlsAcceptor)>,
}

impl Tls {
    pub(crate) fn new(files: TlsFiles) -> anyhow::Result<Self> {
        Ok(Self { latest: Mutex::new((Instant::now(), files.read()?)), files })
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let (read_at, acceptor) = &mut *self.latest.lock();
        if read_at.elapsed() > READING_LASTS {
            *read_at = Instant::now();
            match self.files.read() {
                Ok(renewed) => *acceptor = renewed,
                Err(error) => tracing::warn!("the earlier certificate stays in use: {error:#}"),
            }
        }
        acceptor.clone()
    }
}

impl TlsFiles {
    fn read(&self) -> anyhow::Result<TlsAcceptor> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain: Vec<_> =
            chain.with_context(|| format!("cannot read certificates from {certificate}"))?;
        let secret = PrivateKeyDer::from_pem_file(&self.key)
            .with_context(|| format!("cannot read an unencrypted private key from {key}"))?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut settings = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .with_context(|| {
                format!("{certificate} must be PEM, and begin with {key}'s certificate")
            })?;
        settings.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(settings).into())
    }
}
