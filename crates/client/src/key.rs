use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Context;
use ibeam_host::files::{Staged, create_private_folder, write_error, write_private};
use ibeam_host::home::{Home, variable};
use ibeam_protocol::keys::RootKey;

pub const KEY_VARIABLE: &str = "IBEAM_KEY";

/// The key from the environment, or else this home's own, which is made on first use.
pub fn root_key(home: &Home) -> anyhow::Result<RootKey> {
    if let Some(exported) = variable(KEY_VARIABLE) {
        return exported.parse().context(KEY_VARIABLE);
    }
    let path = home.client().join("key");
    if !path.exists() {
        let line = RootKey::generate()?.export() + "\n";
        let made = create_private_folder(&home.client())
            .and_then(|()| Staged::new(&path, line.as_bytes(), 0o600)?.create());
        // Another command may have made one just now, and then both must use that.
        if let Some(error) = made.err().filter(|error| error.kind() != ErrorKind::AlreadyExists) {
            return Err(write_error(&path, &error));
        }
    }
    let unusable =
        || format!("cannot use the key in {} (delete it to get a new one)", path.display());
    std::fs::read_to_string(&path).with_context(unusable)?.parse().with_context(unusable)
}

/// Makes this the home's key. Returns the file in which any other that it had is kept.
pub fn replace_key(home: &Home, key: &RootKey) -> anyhow::Result<Option<PathBuf>> {
    let save = |path: PathBuf, key: &RootKey| {
        let written = write_private(&path, (key.export() + "\n").as_bytes());
        written.map_err(|error| write_error(&path, &error)).map(|()| path)
    };
    let path = home.client().join("key");
    let old = std::fs::read_to_string(&path).ok().and_then(|text| text.parse::<RootKey>().ok());
    let old = old.filter(|old| old.id() != key.id());
    let kept = old.map(|old| save(home.client().join(format!("key-{}", old.id())), &old));
    let kept = kept.transpose()?;
    save(path, key).map(|_| kept)
}
