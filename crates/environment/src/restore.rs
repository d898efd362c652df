//! Gives a checkout what an install made, in a way that can't change the original.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ibeam_shell::{Shell, Source};

use crate::cache::Entry;
use crate::outfit::{self, HOME, PROJECT, VENV};
use crate::recipe::OWN_VENVS;
use crate::{Build, checkout, trees};

/// A product with more files is laid under the checkout and not copied, so only commands see it.
const MOST_COPIED: u64 = 1000;

pub(crate) fn open_shell(build: &Build<'_>, entry: Option<&Entry>) -> anyhow::Result<Shell> {
    let products = entry.iter().flat_map(|entry| entry.record.products());
    let patterns = products.map(checkout::pattern_for).chain(build.recipe.leftovers.clone());
    checkout::exclude(&build.project.root, patterns)?;
    // Bubblewrap may be too old for overlays, and some file systems can't hold one.
    open(build, entry, true).or_else(|_| open(build, entry, false))
}

fn open(build: &Build<'_>, entry: Option<&Entry>, overlays: bool) -> anyhow::Result<Shell> {
    let (site, root) = (build.site, &build.project.root);
    let mut outfit = outfit::common(build, venv_of(build, entry).as_deref())?;
    outfit.places.push((PROJECT.into(), Source::Link(root.clone())));
    // So that a path in a traceback is one that the other tools take.
    outfit.replacements.push((PROJECT.to_owned(), root.to_string_lossy().into_owned()));

    let home = trees::new_folder(&build.folder, "home-")?.join("home");
    let home = match entry {
        Some(entry) if overlays => layers(build, entry.home())?,
        Some(entry) => {
            trees::copy_tree(&entry.home(), &home).context("cannot copy what was installed")?;
            Source::Folder(home)
        }
        None => {
            outfit::furnish(&home, &build.machine).context("cannot make a home folder")?;
            Source::Folder(home)
        }
    };
    outfit.places.push((HOME.into(), home));

    if let Some(entry) = entry {
        for product in &entry.record.products {
            let (kept, path) = (entry.product(product.path()), root.join(product.path()));
            let is_laid = overlays && product.files > MOST_COPIED;
            trees::remove_tree(&path)
                .and_then(|()| {
                    if is_laid { fs::create_dir(&path) } else { trees::copy_tree(&kept, &path) }
                })
                .with_context(|| format!("cannot restore {}", product.path().display()))?;
            if is_laid {
                outfit.places.push((path.clone(), layers(build, kept)?));
            }
            outfit.installed.push(path);
        }
        outfit.lease = Some(entry.lease.try_clone()?);
    }

    let kernels = outfit.places.iter().filter_map(|(_, source)| match source {
        Source::Layers { work, .. } => Some(work.join("work")),
        _ => None,
    });
    let kernels: Vec<_> = kernels.collect();
    let shell = Shell::outfitted(site.workspace, site.home, site.state, outfit);
    // The kernel leaves these so that even their owner's `rm -r` could stumble on them.
    kernels.iter().for_each(|folder| _ = trees::open_to_owner(folder));
    shell
}

/// One that the install made in the project, or else ibeam's.
fn venv_of(build: &Build<'_>, entry: Option<&Entry>) -> Option<String> {
    let is_venv = |name: &&&str| {
        entry.is_some_and(|entry| entry.product(Path::new(name)).join("pyvenv.cfg").is_file())
    };
    let own = OWN_VENVS.iter().find(is_venv).map(|name| format!("{PROJECT}/{name}"));
    own.or(build.recipe.has_venv.then(|| VENV.to_owned()))
}

fn layers(build: &Build<'_>, lower: PathBuf) -> anyhow::Result<Source> {
    let [upper, work] = ["upper-", "work-"].map(|prefix| trees::new_folder(&build.folder, prefix));
    Ok(Source::Layers { lower, upper: upper?, work: work? })
}
