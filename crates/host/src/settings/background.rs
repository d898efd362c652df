//! `[background]`: how Temporal is reached, and what a worker allows a run.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Background {
    /// `HOST:PORT`. With none, ibeam runs a Temporal of its own.
    pub temporal: Option<String>,
    pub namespace: String,
    /// By team, for those that have another.
    pub namespaces: BTreeMap<String, String>,
    pub api_key_env: Option<String>,
    /// Unless set, it is used off loopback, and wherever a certificate is named.
    pub tls: Option<bool>,
    pub tls_ca: Option<PathBuf>,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    /// How long the server keeps a run that has ended.
    pub retention_days: NonZeroU32,
    /// Variables of a worker that the commands of all its runs are given.
    pub credentials: Vec<String>,
    /// How many jobs a worker does at once.
    pub jobs: NonZeroU32,
    /// These three are for one attempt.
    pub max_minutes: NonZeroU32,
    pub max_memory_mb: NonZeroU32,
    pub max_processes: NonZeroU32,
}

impl Default for Background {
    fn default() -> Self {
        Self {
            temporal: None,
            namespace: "default".to_owned(),
            namespaces: BTreeMap::new(),
            api_key_env: None,
            tls: None,
            tls_ca: None,
            tls_certificate: None,
            tls_key: None,
            tls_server_name: None,
            retention_days: const { NonZeroU32::new(30).unwrap() },
            credentials: Vec::new(),
            jobs: const { NonZeroU32::new(4).unwrap() },
            max_minutes: const { NonZeroU32::new(240).unwrap() },
            max_memory_mb: const { NonZeroU32::new(8192).unwrap() },
            max_processes: const { NonZeroU32::new(1024).unwrap() },
        }
    }
}
