//! Secrets that a run's commands are given, and nothing else is.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use ibeam_host::home::variable;
use ibeam_host::passwords_in;
use serde::{Deserialize, Serialize};

/// By name. It has no `Debug`, so it is never logged.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credentials(pub BTreeMap<String, String>);

impl Credentials {
    /// A shorter value could not be told from ordinary output, and so not be removed from it.
    const MIN_BYTES: usize = 8;

    /// These variables of this process.
    pub fn from_env(names: &[String]) -> anyhow::Result<Self> {
        let read = |name: &String| {
            let value = variable(name).with_context(|| {
                format!("the credential {name:?} is not set; export it, and give only its name")
            })?;
            ensure!(
                value.len() >= Self::MIN_BYTES,
                "the credential {name} is under {} bytes, too short to be kept out of a command's \
                 output; if it is no secret, set it in the project's own settings",
                Self::MIN_BYTES
            );
            Ok((name.clone(), value))
        };
        names.iter().map(read).collect::<anyhow::Result<_>>().map(Self)
    }

    /// The values, and the passwords of those that are URLs.
    pub fn secrets(&self) -> Vec<String> {
        self.0.values().flat_map(|value| passwords_in(value).chain([value.clone()])).collect()
    }

    pub fn scrub(&self, text: &mut String) {
        let mut longest_first = Vec::from_iter(&self.0);
        longest_first.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        for (name, value) in longest_first {
            // A file is shown with a number before each line, which parts a key's lines.
            let lines = value.lines().filter(|line| line.len() >= Self::MIN_BYTES);
            let pieces = [value.as_str()].into_iter().chain(lines).map(str::to_owned);
            for piece in pieces.chain(passwords_in(value)) {
                if text.contains(&piece) {
                    *text = text.replace(&piece, &format!("[the value of {name}]"));
                }
            }
        }
    }
}
