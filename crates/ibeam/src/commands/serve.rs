//! The shared server, the private one, and their prompt templates.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ibeam_host::files::{write_error, write_private};
use ibeam_server::{Part, Prompts, Server, Serving, TlsFiles};

use super::{Invocation, interruption, start_log};

#[derive(Args)]
pub struct ServeOptions {
    /// Off loopback, it needs TLS. Port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", value_parser = socket_address)]
    listen: SocketAddr,
    /// A PEM file with the certificate and its chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// A PEM file with its private key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Listen without TLS, because a proxy in front has it
    #[arg(long, conflicts_with = "tls_certificate")]
    behind_tls_proxy: bool,
    /// Serve only these parts
    #[arg(long, value_name = "PART", value_delimiter = ',', value_parser = part())]
    only: Vec<Part>,
    /// How long the index or the agent may take to begin an answer
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    deadline_seconds: u32,
    /// How long calls may go on after SIGTERM or Ctrl-C
    #[arg(long, value_name = "N", default_value_t = 20)]
    drain_seconds: u32,
}

impl Invocation {
    pub(super) async fn serve(&self, options: ServeOptions) -> anyhow::Result<()> {
        start_log();
        let files = options.tls_certificate.zip(options.tls_key);
        let scheme = if files.is_some() { "https" } else { "http" };
        let serving = Serving {
            address: options.listen,
            tls: files.map(|(certificate, key)| TlsFiles { certificate, key }),
            is_behind_tls_proxy: options.behind_tls_proxy,
            parts: if options.only.is_empty() { Part::ALL.into() } else { options.only },
            deadline: Duration::from_secs(options.deadline_seconds.into()),
            drain: Duration::from_secs(options.drain_seconds.into()),
        };
        let listening =
            |address| self.terminal.print(&format!("Listening on {scheme}://{address}"));
        Server::open(&self.home)?.serve_shared(serving, listening, interruption()?).await
    }

    pub(super) async fn private_server(&self, fingerprint: String) -> anyhow::Result<()> {
        let daemon = ibeam_client::private_server(&self.home, fingerprint);
        Server::open(&self.home)?.serve_privately(&daemon).await
    }

    pub(super) fn copy_prompts(&self) -> anyhow::Result<()> {
        for (name, text) in Prompts::built_in() {
            let path = self.home.prompts().join(name);
            if !path.exists() {
                write_private(&path, text.as_bytes())
                    .map_err(|error| write_error(&path, &error))?;
            }
            self.terminal.print(&path.display().to_string());
        }
        Ok(())
    }
}

fn part() -> impl TypedValueParser<Value = Part> {
    let named =
        |name: String| Part::ALL.into_iter().find(|it| it.name() == name).ok_or("no such part");
    PossibleValuesParser::new(Part::ALL.map(Part::name)).try_map(named)
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or("give a host and a port, such as 127.0.0.1:7800")
}
