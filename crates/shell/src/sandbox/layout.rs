//! The file system that commands see. Whatever isn't named here is not there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ibeam_workspace::Policy;

use super::bubblewrap::{Arguments, Holder, Programs};
use super::git_settings::UserGit;
use super::machine::{self, path_in};
use super::places::{self, Movable};
use super::view::STAND_INS;
use crate::environment::search_path;
use crate::{Outfit, Source};

#[derive(Clone, PartialEq)]
enum Mount {
    /// Empty at first, and in memory.
    Private,
    ReadOnly,
    Store,
    Cache,
    Writable,
    Link(PathBuf),
    CoveredFile,
    Given(Source),
}

pub(super) struct Layout {
    home: PathBuf,
    /// Sorted, so each comes after those that it lies in.
    mounts: BTreeMap<PathBuf, Mount>,
    pub user_git: UserGit,
}

impl Layout {
    pub fn new(
        root: &Path,
        writable: &[PathBuf],
        private: &[PathBuf],
        programs: &Programs,
        outfit: Option<&Outfit>,
    ) -> anyhow::Result<Self> {
        ensure!(root.parent().is_some(), "the workspace is the whole system; pick one with -C DIR");
        let given_home = std::env::home_dir().filter(|home| home.is_absolute());
        let home = machine::home_folder();
        let mut this = Self { home, mounts: BTreeMap::new(), user_git: UserGit::read(root) };

        this.mounts.extend(writable.iter().map(|path| (path.clone(), Mount::Writable)));
        for path in places::SYSTEM.iter().map(Path::new) {
            match path.read_link() {
                Ok(target) => this.add(path, Mount::Link(target)),
                Err(_) => this.expose(path, Mount::ReadOnly),
            }
        }
        for path in [Path::new("/tmp"), Path::new("/var/tmp"), &this.home.clone()] {
            this.add(path, Mount::Private);
        }
        if let Some(given) = given_home.filter(|given| this.mount_over(given).is_none()) {
            this.add(&given, Mount::Link(this.home.clone()));
        }
        this.add_toolchains(programs);
        match outfit {
            Some(_) => machine::named_by_settings(&this.home)
                .iter()
                .for_each(|path| this.expose(path, Mount::ReadOnly)),
            None => this.add_caches(),
        }
        let secrets = places::SYSTEM_SECRETS.iter().map(PathBuf::from).chain(private.to_vec());
        for path in secrets.filter_map(|path| path.canonicalize().ok()) {
            if matches!(this.mount_over(&path), Some(Mount::ReadOnly | Mount::Store | Mount::Cache))
            {
                this.add(&path, if path.is_dir() { Mount::Private } else { Mount::CoveredFile });
            }
        }
        // A mount point can't be renamed, so no command can put something else in these places.
        let fixed = writable.iter().chain([&programs.bubblewrap]);
        for folder in fixed.flat_map(|path| path.ancestors().skip(1)) {
            if this.mount_over(folder) == Some(&Mount::Private) {
                this.add(folder, Mount::Private);
            }
        }
        for (path, source) in outfit.iter().flat_map(|outfit| &outfit.places) {
            this.give(path, source);
        }
        Ok(this)
    }

    fn give(&mut self, path: &Path, source: &Source) {
        let is_taken =
            self.mount_over(path).is_some() || self.mounts.keys().any(|it| it.starts_with(path));
        if !is_taken || !matches!(source, Source::Link(_)) {
            self.mounts.insert(path.to_owned(), Mount::Given(source.clone()));
        }
    }

    fn add_toolchains(&mut self, programs: &Programs) {
        let mut read_only: Vec<_> =
            places::TOOLCHAINS.iter().map(|it| self.home.join(it)).collect();
        read_only.extend(places::TOOLCHAIN_VARIABLES.iter().filter_map(|it| path_in(it)));
        for folder in search_path() {
            let has_sign =
                |up: &&Path| places::TOOLCHAIN_SIGNS.iter().any(|it| up.join(it).exists());
            let prefix = folder.parent().filter(|up| !up.ends_with(".local")).filter(has_sign);
            read_only.extend(prefix.map(Path::to_owned).into_iter().chain([folder.clone()]));
        }
        read_only.extend([&programs.bubblewrap, &programs.shell].map(Clone::clone));
        read_only.extend(Path::new("/etc/resolv.conf").canonicalize());
        read_only.extend(self.user_git.hooks.clone());
        read_only.sort();
        read_only.iter().for_each(|path| self.expose(path, Mount::ReadOnly));

        // Cargo keeps its locks there, beside credentials that must stay out.
        if let Some(cargo) = path_in("CARGO_HOME").filter(|it| it.is_dir()) {
            let cargo = self.respelled(&cargo);
            if self.mount_over(&cargo) != Some(&Mount::Private) {
                self.add(&cargo, Mount::Private);
                self.expose(&cargo.join("bin"), Mount::ReadOnly);
            }
        }
    }

    fn add_caches(&mut self) {
        for (table, mount) in [(places::STORES, Mount::Store), (places::CACHES, Mount::Cache)] {
            for path in self.locate(table).into_iter().filter(|path| path.is_dir()) {
                self.expose(&path, mount.clone());
            }
        }
    }

    fn locate(&self, table: &[Movable]) -> Vec<PathBuf> {
        let paths = table.iter().map(|(variable, usual, below)| {
            let folder = path_in(variable).map(|folder| self.respelled(&folder));
            folder.unwrap_or_else(|| self.home.join(usual)).join(below).components().collect()
        });
        paths.filter(|path| *path != self.home).collect()
    }

    /// The home folder may be reached through a link.
    fn respelled(&self, path: &Path) -> PathBuf {
        let below = std::env::home_dir().and_then(|home| path.strip_prefix(home).ok());
        let below = below.filter(|_| self.home.exists());
        below.map_or_else(|| path.to_owned(), |below| self.home.join(below)).components().collect()
    }

    /// Shows one of the system's own paths, unless that would show far more than a toolchain.
    fn expose(&mut self, path: &Path, mount: Mount) {
        let (path, Ok(real)) = (self.respelled(path), path.canonicalize()) else { return };
        let is_shown = matches!(self.mount_over(&path), Some(Mount::ReadOnly | Mount::Link(_)));
        let is_system = places::SYSTEM.iter().any(|system| path == Path::new(system));
        let is_wide = self.home.starts_with(&real)
            || ["/tmp", "/run", "/var/tmp"].iter().any(|it| Path::new(it).starts_with(&real));
        let mut writable = self.mounts.iter().filter(|(_, mount)| **mount == Mount::Writable);
        // Under a second name, the workspace's hidden files would not be covered.
        let is_alias = writable.any(|(place, _)| {
            real.starts_with(place) || (real != path && place.starts_with(&real))
        });
        let is_redundant = is_shown && mount == Mount::ReadOnly;
        if !is_redundant && !is_alias && (is_system || !is_wide) {
            self.add(&path, mount);
        }
    }

    fn add(&mut self, path: &Path, mount: Mount) {
        if self.mount_over(path) != Some(&Mount::Writable) {
            self.mounts.insert(path.to_owned(), mount);
        }
    }

    fn mount_over(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|above| self.mounts.get(above))
    }

    pub fn arguments(&self, overlays: bool) -> Arguments {
        let mut arguments = Arguments::default();
        // The inner layers need these two, and cover them with their own.
        arguments.words([
            "--unshare-net",
            "--bind",
            "/proc",
            "/proc",
            "--dev-bind",
            "/dev",
            "/dev",
        ]);
        arguments.words(["--tmpfs", STAND_INS]);
        for (path, mount) in &self.mounts {
            match mount {
                Mount::Store | Mount::Cache if overlays => {
                    arguments.option("--overlay-src", [path]);
                    arguments.option("--tmp-overlay", [path]);
                }
                Mount::Private | Mount::Cache => arguments.option("--tmpfs", [path]),
                Mount::ReadOnly | Mount::Store => arguments.option("--ro-bind", [path, path]),
                Mount::Writable => arguments.option("--bind", [path, path]),
                Mount::Link(target) | Mount::Given(Source::Link(target)) => {
                    arguments.option("--symlink", [target, path]);
                }
                Mount::Given(Source::Folder(real)) => arguments.option("--bind", [real, path]),
                Mount::Given(Source::ReadOnly(real)) => arguments.option("--ro-bind", [real, path]),
                Mount::Given(Source::Layers { lower, upper, work }) => {
                    arguments.option("--overlay-src", [lower]);
                    arguments.option("--overlay", [upper, work, path]);
                }
                Mount::CoveredFile => arguments.option("--ro-bind", [Path::new("/dev/null"), path]),
            }
        }
        arguments.words(["--remount-ro", "/"]);
        arguments
    }

    pub fn variables(&self) -> [(OsString, OsString); 1] {
        [("HOME".into(), self.home.clone().into())]
    }

    /// Gives the private home folder the user's settings, without their credentials.
    pub fn furnish(&self, base: &Holder, policy: &Policy) -> anyhow::Result<()> {
        let copies = self.locate(places::SETTINGS).into_iter().filter_map(|path| {
            let text = machine::without_credentials(&path, policy)?;
            Some((path, text))
        });
        for (path, text) in copies.chain(self.user_git.files(&self.home, policy)) {
            if self.mount_over(&path) == Some(&Mount::Private) {
                let copy = base.reach(&path);
                std::fs::create_dir_all(copy.parent().unwrap_or(&copy))
                    .and_then(|()| std::fs::write(&copy, text))
                    .with_context(|| format!("cannot copy {}", path.display()))?;
            }
        }
        Ok(())
    }
}
