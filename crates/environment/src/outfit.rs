//! Where things are in an environment's sandbox, and the variables that say so.
//!
//! Virtual environments and editable installs record absolute paths. So an install always finds
//! the project at [`PROJECT`], and afterwards that is a link to whichever checkout the sandbox has.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ibeam_shell::{Machine, Outfit, Source};

use crate::{Build, trees};

pub(crate) const PROJECT: &str = "/run/environment/project";
pub(crate) const HOME: &str = "/run/environment/home";
pub(crate) const VENV: &str = "/run/environment/home/.venv";
/// Only an install has this.
pub(crate) const TOOLS: &str = "/run/environment/tools";

/// All but the project and the home folder. `venv` is the virtual environment to be in.
pub(crate) fn common(build: &Build<'_>, venv: Option<&str>) -> anyhow::Result<Outfit> {
    let Build { site, recipe, .. } = build;
    let mut places = Vec::new();
    // On disk, where they take nothing from the limit on memory.
    for path in ["/tmp", "/var/tmp"] {
        places.push((path.into(), Source::Folder(trees::new_folder(&build.folder, "tmp-")?)));
    }
    places.extend(recipe.aliases.iter().map(|path| (path.into(), Source::Link(PROJECT.into()))));
    Ok(Outfit {
        places,
        variables: variables(build, venv),
        replacements: build.secrets.replacements().collect(),
        private: [site.cache, site.scratch, site.state].map(Path::to_owned).into(),
        installed: Vec::new(),
        limits: site.limits,
        lease: None,
    })
}

fn variables(build: &Build<'_>, venv: Option<&str>) -> BTreeMap<String, String> {
    let mut variables = build.recipe.variables.clone();
    let own = [format!("{HOME}/.local/bin"), format!("{HOME}/.cargo/bin")];
    let own: Vec<_> = venv.map(|venv| format!("{venv}/bin")).into_iter().chain(own).collect();
    // One that a file declares may name only the folders of an image.
    let others = [&variables, &build.machine.variables].into_iter().filter_map(|it| it.get("PATH"));
    let mut folders = Vec::new();
    for folder in own.iter().chain(others).flat_map(|path| path.split(':')) {
        folders.extend((!folders.contains(&folder)).then_some(folder));
    }
    let path = folders.join(":");
    let fixed = [
        ("PATH", &*path),
        ("HOME", HOME),
        // Python takes a file that was changed within the second, and kept its size, for unchanged.
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ];
    let fixed = fixed.into_iter().chain(venv.map(|venv| ("VIRTUAL_ENV", venv)));
    variables.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables.extend(build.site.credentials.clone());
    variables
}

/// Makes a home folder that has this machine's mirrors, certificates and version managers.
pub(crate) fn furnish(home: &Path, machine: &Machine) -> std::io::Result<()> {
    let place_for = |name: &PathBuf| {
        let path = home.join(name);
        fs::create_dir_all(path.parent().unwrap_or(home)).map(|()| path)
    };
    for (name, text) in &machine.settings {
        fs::write(place_for(name)?, text)?;
    }
    for (name, real) in &machine.managers {
        std::os::unix::fs::symlink(real, place_for(name)?)?;
    }
    Ok(())
}
