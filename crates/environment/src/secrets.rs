//! Finds credentials' values, as they are and as programs commonly encode them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::ensure;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use ibeam_host::passwords_in;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::recipe::quoted;

/// A shorter value would be found in any text.
const SHORTEST_VALUE: usize = 4;
/// The same, for one line of a value or an encoding of it.
const SHORTEST_PART: usize = 8;
const BLOCK_BYTES: u64 = 1 << 20;
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// It has no `Debug`, so it is never logged.
#[derive(Clone)]
pub struct Secrets {
    /// Each with its credential's name, longest first.
    spellings: Vec<(String, String)>,
}

impl Secrets {
    pub fn new(credentials: &BTreeMap<String, String>) -> Self {
        let named = credentials.iter().flat_map(|(name, value)| {
            let values = passwords_in(value.trim()).chain([value.trim().to_owned()]);
            values.flat_map(|it| spellings(&it)).map(move |spelling| (spelling, name.clone()))
        });
        let mut spellings: Vec<_> = named.collect();
        spellings.sort_by(|(left, _), (right, _)| (right.len(), right).cmp(&(left.len(), left)));
        spellings.dedup();
        Self { spellings }
    }

    /// Puts `<hidden:NAME>` in the place of each.
    pub fn conceal(&self, text: &str) -> String {
        self.replacements()
            .fold(text.to_owned(), |text, (value, label)| text.replace(&value, &label))
    }

    pub(crate) fn replacements(&self) -> impl Iterator<Item = (String, String)> {
        self.spellings.iter().map(|(value, name)| (value.clone(), format!("<hidden:{name}>")))
    }

    /// The name of a credential that these bytes hold.
    pub(crate) fn find(&self, bytes: &[u8]) -> Option<&str> {
        let is_there = |value: &str| memchr::memmem::find(bytes, value.as_bytes()).is_some();
        self.spellings.iter().find(|(value, _)| is_there(value)).map(|(_, name)| &**name)
    }

    pub(crate) fn find_in_file(&self, path: &Path) -> io::Result<Option<&str>> {
        let Some((longest, _)) = self.spellings.first() else { return Ok(None) };
        let (file, mut block) = (File::open(path)?, Vec::new());
        while (&file).take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            if let Some(name) = self.find(&block) {
                return Ok(Some(name));
            }
            block.drain(..block.len().saturating_sub(longest.len()));
        }
        Ok(None)
    }
}

fn spellings(value: &str) -> Vec<String> {
    if value.len() < SHORTEST_VALUE {
        return Vec::new();
    }
    // The first and last lines of a key are those of every key.
    let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
    let in_json = serde_json::Value::from(value).to_string();
    let in_url = utf8_percent_encode(value, IN_URLS).collect();
    let in_shell = Some(quoted(value)).filter(|word| !word.contains(value)).unwrap_or_default();
    let escaped = [in_json[1..in_json.len() - 1].to_owned(), in_url, in_shell];
    // Where it begins in a longer text, as in `user:password`, decides how base64 spells it.
    let in_base64 = (0..3_usize).map(|before| {
        let encoded = STANDARD_NO_PAD.encode(" ".repeat(before) + value);
        encoded[(before * 4).div_ceil(3)..(before + value.len()) * 4 / 3].to_owned()
    });
    let parts = lines.map(str::to_owned).chain(escaped).chain(in_base64);
    parts.filter(|part| part.len() >= SHORTEST_PART).chain([value.to_owned()]).collect()
}

pub(crate) fn validate(credentials: &BTreeMap<String, String>) -> anyhow::Result<()> {
    for (name, value) in credentials {
        ensure!(
            is_variable_name(name) && !value.contains('\0'),
            "the credential {name:?} can't be a variable; give it a name of letters, digits and _, \
             and a value without NUL"
        );
    }
    Ok(())
}

pub(crate) fn notices(credentials: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    let short = credentials.iter().filter(|(_, it)| (1..SHORTEST_VALUE).contains(&it.trim().len()));
    short.map(|(name, _)| format!("The credential {name} is too short to be removed from output."))
}

/// One that bash lets a command set.
pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
        && !["UID", "EUID", "PPID", "SHELLOPTS", "BASHOPTS", "BASH_VERSINFO"].contains(&name)
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    #[test]
    fn a_value_is_found_wherever_it_lies_in_an_encoded_text() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut text = |lengths: std::ops::Range<usize>| -> String {
            let letters = ['a', 'Z', '7', '"', '\\', '/', '+', 'é', '@', '-', '%'];
            (0..random.usize(lengths)).map(|_| random.choice(letters).unwrap()).collect()
        };
        for _ in 0..500 {
            let value = text(8..40);
            let whole = format!("{}{value}{}", text(0..9), text(0..9));
            let secrets = Secrets::new(&[("TOKEN".to_owned(), value.clone())].into());
            let in_url = utf8_percent_encode(&whole, IN_URLS).to_string();
            let in_json = serde_json::to_string(&whole).unwrap();
            for spelled in [STANDARD.encode(&whole), in_url, in_json, whole] {
                assert_eq!(secrets.find(spelled.as_bytes()), Some("TOKEN"), "{value} in {spelled}");
                assert_eq!(secrets.find(secrets.conceal(&spelled).as_bytes()), None);
            }
        }
    }

    #[test]
    fn a_urls_password_is_found_by_itself_and_a_value_as_a_shell_spells_it() {
        let conceal = |value: &str, text: &str| {
            Secrets::new(&[("DB".to_owned(), value.to_owned())].into()).conceal(text)
        };
        let url = "postgres://shop:quince%20jelly@db/shop";
        assert_eq!(conceal(url, "password=quince jelly"), "password=<hidden:DB>");
        assert_eq!(conceal("postgres://a:postgres@db", "postgres is down"), "postgres is down");
        assert_eq!(conceal("it's $5 a jar", &quoted("it's $5 a jar")), "<hidden:DB>");
    }

    #[test]
    fn a_value_is_found_across_the_blocks_of_a_file() {
        let secrets = Secrets::new(&[("TOKEN".to_owned(), "plain words".to_owned())].into());
        let file = tempfile::NamedTempFile::new().unwrap();
        for (end, found) in [("plain words", Some("TOKEN")), ("plain birds", None)] {
            std::fs::write(&file, " ".repeat(BLOCK_BYTES as usize - 5) + end).unwrap();
            assert_eq!(secrets.find_in_file(file.path()).unwrap(), found);
        }
    }
}
