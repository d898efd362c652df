use std::os::unix::fs::MetadataExt;

use anyhow::Context;

/// A hash of this program's file, of the named environment variables and of `facts`.
pub fn fingerprint<'a>(
    variables: impl IntoIterator<Item = &'a str>,
    facts: &[&str],
) -> anyhow::Result<String> {
    let program = std::env::current_exe()
        .and_then(std::fs::metadata)
        .context("ibeam's program file has changed; run the command again")?;
    let build = (program.ino(), program.size(), program.mtime(), program.mtime_nsec());
    let values: Vec<_> =
        variables.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect();
    Ok(blake3::hash(format!("{build:?}{values:?}{facts:?}").as_bytes()).to_hex()[..16].to_owned())
}
