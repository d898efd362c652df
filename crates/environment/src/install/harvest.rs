//! Turns what an install has left into an entry for the cache.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ibeam_workspace::GUARDED_ENDINGS;

use super::copy::Replica;
use crate::cache::{self, Product, Record};
use crate::inputs::{Sources, is_manifest};
use crate::project::{Project, name_of};
use crate::{Build, trees};

/// Beginnings of the names of files that packaging reads only to describe the package.
const DESCRIPTIONS: &[&str] =
    &["README", "LICENSE", "LICENCE", "COPYING", "NOTICE", "AUTHORS", "CHANGE", "HISTORY", ".GIT"];
const MAX_NAMED: usize = 5;

/// Returns whether it is free of credentials.
pub(super) fn gather(
    build: &Build<'_>,
    mut replica: Replica,
    draft: &Path,
    mut notices: Vec<String>,
) -> io::Result<bool> {
    replica.note_opened();
    let project = &build.project;
    let changed: Vec<_> =
        replica.files.iter().filter(|it| has_changed(project, &replica, it)).collect();
    let named = changed.iter().filter(|file| !is_manifest(file)).take(MAX_NAMED);
    let named: Vec<_> = named.map(|file| file.to_string_lossy()).collect();
    if !named.is_empty() {
        let named = named.join(", ");
        notices.push(format!(
            "The install's changes to the project's own files were dropped: {named}."
        ));
    }

    let mut stock = Stock { build, bytes: 0, leak: None };
    stock.take(&draft.join(cache::HOME), Path::new("~"))?;
    let mut products = Vec::new();
    for path in new_in(project, &replica.root)? {
        let (made, kept) = (replica.root.join(&path), draft.join(cache::PRODUCTS).join(&path));
        let files = stock.take(&made, &path)?;
        fs::create_dir_all(kept.parent().unwrap_or(draft))?;
        fs::rename(made, kept)?;
        products.push(Product { path: path.into(), files });
    }
    notices.extend(stock.leak.clone());

    // An editable install runs a package's code to learn its version, and keeps nothing else of it.
    let keeps_no_python =
        build.recipe.file.is_none() && products.iter().all(|it| is_inert(it.path()));
    let opened = replica.opened.as_ref().unwrap_or(&replica.files).iter();
    // Following a link is not seen, and neither is moving a file.
    let links = replica.files.iter().filter(|file| project.root.join(file).is_symlink());
    let read: BTreeSet<_> = opened.chain(links).chain(changed).collect();
    let read = read.into_iter().filter(|file| {
        let name = name_of(file);
        let is_code = name.ends_with(".py")
            && !["setup", "build", "requir", "depend"].iter().any(|it| name.contains(it));
        !(is_manifest(file) || is_description(file) || (keeps_no_python && is_code))
    });
    let notices = notices.iter().map(|notice| build.secrets.conceal(notice)).collect();
    let record =
        Record { products, read: Sources::new(project, read), bytes: stock.bytes, notices };
    fs::write(draft.join(cache::RECORD), serde_json::to_vec(&record)?)?;
    Ok(stock.leak.is_none())
}

fn has_changed(project: &Project, replica: &Replica, file: &Path) -> bool {
    let stamp = |root: &Path| {
        let about = root.join(file).symlink_metadata().ok()?;
        Some((about.len(), about.modified().ok().filter(|_| about.is_file())))
    };
    stamp(&project.root) != stamp(&replica.root)
}

/// The files and folders that the project lacks, but not those inside them.
fn new_in(project: &Project, copy: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut new, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        trees::open_to_owner(&copy.join(&folder))?;
        for entry in copy.join(&folder).read_dir()? {
            let entry = entry?;
            let (path, kind) = (folder.join(entry.file_name()), entry.file_type()?);
            let folded = PathBuf::from(path.to_string_lossy().to_lowercase());
            let unwanted = GUARDED_ENDINGS.iter().chain(&[".git", "__pycache__"]);
            let is_wanted = !unwanted.into_iter().any(|ending| folded.ends_with(ending))
                && (kind.is_file() || kind.is_dir() || kind.is_symlink());
            if project.folders.contains(&path) {
                pending.extend(kind.is_dir().then_some(path));
            } else if is_wanted && !project.has(&path) {
                new.push(path);
            }
        }
    }
    new.sort();
    Ok(new)
}

/// Whether a product holds nothing that was made from the project's code.
fn is_inert(path: &Path) -> bool {
    let name = name_of(path);
    is_manifest(path)
        || name.ends_with(".egg-info")
        || ["node_modules", ".eggs", "_version.py"].contains(&name)
}

fn is_description(path: &Path) -> bool {
    let is_prose =
        path.extension().is_none_or(|it| ["md", "rst", "txt"].iter().any(|kind| it == *kind));
    is_prose && DESCRIPTIONS.iter().any(|start| name_of(path).to_uppercase().starts_with(start))
}

/// What has been found in the files so far.
struct Stock<'a> {
    build: &'a Build<'a>,
    bytes: u64,
    leak: Option<String>,
}

impl Stock<'_> {
    /// Returns how many files there are. `shown` is the user's name for `top`.
    fn take(&mut self, top: &Path, shown: &Path) -> io::Result<u64> {
        let (secrets, mut files) = (self.build.secrets, 0);
        trees::walk(top, |path, about| {
            // That of a submodule, whose repository is not kept.
            if path.ends_with(".git") && !about.is_dir() {
                return fs::remove_file(path);
            }
            (files, self.bytes) = (files + 1, self.bytes + about.len());
            if self.leak.is_some() {
                return Ok(());
            }
            let below = path.strip_prefix(top).into_iter().flat_map(Path::components);
            let shown: PathBuf = shown.components().chain(below).collect();
            let within = if about.is_symlink() {
                secrets.find(path.read_link()?.as_os_str().as_bytes())
            } else if about.is_file() {
                secrets.find_in_file(path)?
            } else {
                None
            };
            self.leak = within.or_else(|| secrets.find(shown.as_os_str().as_bytes())).map(|name| {
                format!(
                    "The install left the credential {name} in {}, so it is not kept for later runs. \
                     Have it use the variable, or remove the file when it is done.",
                    shown.display()
                )
            });
            Ok(())
        })?;
        Ok(files)
    }
}
