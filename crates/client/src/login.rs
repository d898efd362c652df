//! A shared server and the token for it: from the environment, or as `ibeam login` saved them.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use ibeam_host::files::{write_error, write_private};
use ibeam_host::home::{Home, variable};
use serde::{Deserialize, Serialize};
use tonic::metadata::AsciiMetadataValue;
use url::{Host, Url};

pub const SERVER_VARIABLE: &str = "IBEAM_SERVER";
pub const TOKEN_VARIABLE: &str = "IBEAM_TOKEN";

/// Begins a shared server's fingerprint.
pub(crate) const SHARED: &str = "shared-";
const VERSION: u32 = 1;

/// It has no `Debug`, so it is never logged.
#[derive(Clone)]
pub struct Login {
    pub url: Url,
    token: Option<String>,
    pub(crate) fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    server: Url,
    token: Option<String>,
}

impl Login {
    pub fn new(url: Url, token: Option<String>) -> Self {
        let hash = blake3::hash(format!("{url} {token:?}").as_bytes());
        Self { fingerprint: format!("{SHARED}{:.16}", hash.to_hex()), url, token }
    }

    /// `source` says where the text came from.
    pub fn parse_url(text: &str, source: &str) -> anyhow::Result<Url> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| {
            format!("{source} is {text:?}; it must be a URL such as http://127.0.0.1:7800")
        })?;
        ensure!(
            url.scheme() == "https" || is_loopback(&url),
            "{source} would send your code to another machine unencrypted; use https://"
        );
        Ok(url)
    }

    /// The environment comes first. A saved token goes only to the server that it was saved for.
    pub(crate) fn find(home: &Home) -> anyhow::Result<Option<Self>> {
        let Some(text) = variable(SERVER_VARIABLE) else {
            let saved = Self::saved(home)?;
            return Ok(saved.map(|it| Self::new(it.url, variable(TOKEN_VARIABLE).or(it.token))));
        };
        let url = Self::parse_url(&text, SERVER_VARIABLE)?;
        let token = match variable(TOKEN_VARIABLE) {
            Some(token) => Some(token),
            None => Self::saved(home)?.filter(|it| it.url == url).and_then(|it| it.token),
        };
        Ok(Some(Self::new(url, token)))
    }

    fn saved(home: &Home) -> anyhow::Result<Option<Self>> {
        let path = file(home);
        let unusable = || format!("cannot use {}; run `ibeam login` again", path.display());
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(unusable)?,
        };
        let saved: Saved = serde_json::from_slice(&bytes).ok().with_context(unusable)?;
        ensure!(saved.version == VERSION, "{} is from a newer ibeam; upgrade", path.display());
        Ok(Some(Self::new(
            Self::parse_url(saved.server.as_str(), "the saved server")?,
            saved.token,
        )))
    }

    pub fn save(&self, home: &Home) -> anyhow::Result<()> {
        let saved = Saved { version: VERSION, server: self.url.clone(), token: self.token.clone() };
        let path = file(home);
        write_private(&path, &serde_json::to_vec(&saved)?).map_err(|it| write_error(&path, &it))
    }

    /// Returns whether there was one.
    pub fn forget(home: &Home) -> anyhow::Result<bool> {
        match std::fs::remove_file(file(home)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| write_error(&file(home), &error)),
        }
    }

    pub(crate) fn bearer(&self) -> anyhow::Result<Option<AsciiMetadataValue>> {
        let bearer = self.token.as_ref().map(|token| format!("Bearer {}", token.trim()).parse());
        bearer.transpose().ok().with_context(|| {
            format!("{TOKEN_VARIABLE} is not a token; use one that `ibeam token create` printed")
        })
    }
}

fn file(home: &Home) -> PathBuf {
    home.client().join("login.json")
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
