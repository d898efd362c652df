//! One address, read for a model that asked for it.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use url::Url;

use crate::fetch::{Failure, Fetched, Fetcher};
use crate::{Destination, Format, MAX_PAGE_BYTES, Validators, client_for, html, text};

const TIMEOUT: Duration = Duration::from_secs(30);
const TEXT_TYPES: [&str; 7] = ["json", "xml", "javascript", "yaml", "toml", "x-sh", "octet-stream"];

pub enum Visit {
    /// A redirect, which is the caller's to follow or not.
    Moved(Url),
    /// HTML becomes Markdown, followed by its links.
    Text(String),
}

pub async fn visit(Destination { url, addresses }: &Destination) -> anyhow::Result<Visit> {
    let is_text = |content_type: &str| {
        let content_type = content_type.to_ascii_lowercase();
        let (family, kind) = content_type
            .split(';')
            .next()
            .and_then(|it| it.split_once('/'))
            .unwrap_or(("text", ""));
        family == "text" || TEXT_TYPES.iter().any(|ending| kind.trim().ends_with(ending))
    };
    let checked = addresses.as_deref().unwrap_or_default();
    let client = client_for(url).resolve_to_addrs(url.host_str().unwrap_or_default(), checked);
    let (fetcher, nothing_known) = (Fetcher::with(client)?, Validators::default());
    let fetched =
        tokio::time::timeout(TIMEOUT, fetcher.get(url, &nothing_known, MAX_PAGE_BYTES, &is_text))
            .await;
    let fetched = fetched.ok().context("it took over 30 seconds")?;
    if let (Err(Failure::Broken(_)), Err(unknown)) = (&fetched, addresses) {
        bail!("{unknown}");
    }
    let (bytes, content_type) = match fetched? {
        Fetched::Moved(target) => return Ok(Visit::Moved(target)),
        Fetched::Body { bytes, content_type, .. } => (bytes, content_type),
        Fetched::Unchanged | Fetched::Unwanted => bail!("it is not text"),
    };
    let is_html = content_type.to_ascii_lowercase().contains("html");
    let decoded = if is_html { Format::Html } else { Format::Text }.decode(&bytes, &content_type);
    ensure!(!decoded.contains('\0'), "it is not text");
    Ok(Visit::Text(if is_html {
        html::read_with_links(url, &decoded)
    } else {
        text::printable(&decoded)
    }))
}
