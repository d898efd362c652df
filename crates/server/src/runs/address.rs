//! Checks ids and names, once, and turns them into paths that stay inside the caller's run.

use ibeam_protocol::background as wire;
use object_store::path::Path;
use tonic::Status;

const KEY_ID_DIGITS: usize = 32;
const MAX_PART_BYTES: usize = 80;
const MAX_NAME_BYTES: usize = 240;

/// One key's runs, within one team.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) team: String,
    pub(crate) id: String,
}

pub(crate) struct Run {
    pub(crate) key: Key,
    pub(crate) id: String,
}

impl Key {
    pub(crate) fn new(team: String, id: String) -> Result<Self, Status> {
        if id.len() != KEY_ID_DIGITS || !is_hex(&id) {
            return Err(malformed("a key's id must be 32 lower-case hexadecimal digits"));
        }
        Ok(Self { team, id })
    }

    pub(super) fn runs(&self) -> Path {
        [self.team.as_str(), self.id.as_str(), "runs"].into_iter().collect()
    }
}

impl Run {
    pub(crate) fn new(team: String, run: Option<wire::Run>) -> Result<Self, Status> {
        let wire::Run { key_id, id } = run.ok_or_else(|| malformed("it names no run"))?;
        if !is_run_id(&id) {
            return Err(malformed("a run's id must be 8 to 64 lower-case hexadecimal digits"));
        }
        Ok(Self { key: Key::new(team, key_id)?, id })
    }

    pub(super) fn object(&self, name: &str) -> Result<Path, Status> {
        if name.len() > MAX_NAME_BYTES {
            return Err(malformed(&format!("a name may have {MAX_NAME_BYTES} bytes")));
        }
        name.split('/').try_fold(self.top(), |path, name| Ok(path.join(part(name)?)))
    }

    pub(super) fn folder(&self, name: &str) -> Result<Path, Status> {
        if name.is_empty() { Ok(self.top()) } else { self.object(name) }
    }

    pub(super) fn top(&self) -> Path {
        self.key.runs().join(self.id.as_str())
    }
}

pub(super) fn is_run_id(id: &str) -> bool {
    (8..=64).contains(&id.len()) && is_hex(id)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub(super) fn part(name: &str) -> Result<&str, Status> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if !(1..=MAX_PART_BYTES).contains(&name.len()) || !name.bytes().all(is_plain) {
        return Err(malformed(&format!(
            "each part of a name must be 1 to {MAX_PART_BYTES} lower-case letters, digits and hyphens"
        )));
    }
    Ok(name)
}

/// For what no correct client sends.
pub(super) fn malformed(cause: &str) -> Status {
    Status::invalid_argument(format!(
        "the server refused the request and changed nothing: {cause}; check that client and server \
         are the same version"
    ))
}
