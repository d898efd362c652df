//! Published packages that benchmarks run on. They are downloaded once, and kept with the build.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::build::{output_of, target_folder};

pub const CACHETOOLS: SourcePackage = SourcePackage { name: "cachetools", version: "5.5.2" };
pub const FLASK: SourcePackage = SourcePackage { name: "flask", version: "3.1.0" };
pub const SYMPY: Wheel = Wheel { name: "sympy", version: "1.13.3" };
/// What models learn from, and what they are then tested on.
pub const TRAINED_ON: [Wheel; 5] = [
    SYMPY,
    Wheel { name: "networkx", version: "3.4.2" },
    Wheel { name: "pygments", version: "2.19.1" },
    Wheel { name: "rich", version: "13.9.4" },
    Wheel { name: "werkzeug", version: "3.1.3" },
];
pub const HELD_OUT: [Wheel; 3] = [
    Wheel { name: "botocore", version: "1.35.99" },
    Wheel { name: "docutils", version: "0.21.2" },
    Wheel { name: "paramiko", version: "3.5.0" },
];
const LINUX: &str = "linux-source-6.1";

/// A source distribution on PyPI.
pub struct SourcePackage {
    pub name: &'static str,
    pub version: &'static str,
}

impl SourcePackage {
    pub fn unpack_into(&self, folder: &Path) -> anyhow::Result<()> {
        let Self { name, version } = self;
        let downloads = downloads()?;
        let archive = downloads.join(format!("{name}-{version}.tar.gz"));
        if !archive.exists() {
            let download = ["-m", "pip", "download", "--no-deps", "--no-binary", name, "--dest"];
            let wanted = format!("{name}=={version}");
            output_of(Command::new("python3").args(download).arg(&downloads).arg(wanted))?;
        }
        std::fs::create_dir_all(folder)?;
        let unpack = ["--strip-components=1", "--no-same-owner", "-xzf"];
        output_of(Command::new("tar").current_dir(folder).args(unpack).arg(archive)).map(drop)
    }
}

/// A pure Python wheel on PyPI.
pub struct Wheel {
    pub name: &'static str,
    pub version: &'static str,
}

impl Wheel {
    /// Each one's path and text, in order.
    pub fn python_files(&self) -> anyhow::Result<Vec<(String, String)>> {
        let folder = tempfile::tempdir()?;
        self.unpack_into(folder.path())?;
        python_files(folder.path())
    }

    pub fn unpack_into(&self, folder: &Path) -> anyhow::Result<()> {
        let Self { name, version } = self;
        let downloads = downloads()?;
        let archive = downloads.join(format!("{name}-{version}-py3-none-any.whl"));
        if !archive.exists() {
            let download = ["-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest"];
            let wanted = format!("{name}=={version}");
            output_of(Command::new("python3").args(download).arg(&downloads).arg(wanted))?;
        }
        let unpack = ["-m", "zipfile", "--extract"];
        output_of(Command::new("python3").args(unpack).arg(archive).arg(folder)).map(drop)
    }
}

pub fn python_files(folder: &Path) -> anyhow::Result<Vec<(String, String)>> {
    let listing = output_of(Command::new("find").current_dir(folder).args(["-name", "*.py"]))?;
    let mut files = Vec::from_iter(listing.lines().filter_map(|path| {
        Some((
            path.strip_prefix("./")?.to_owned(),
            std::fs::read_to_string(folder.join(path)).ok()?,
        ))
    }));
    files.sort();
    Ok(files)
}

/// Debian 12's package of Linux 6.1, at whichever patch level it has. With no `parts`, all of it.
pub fn unpack_linux<'a>(folder: &Path, parts: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
    let downloads = downloads()?;
    let downloaded = || {
        let mut files = downloads.read_dir().ok()?.flatten();
        files.find(|file| file.file_name().to_string_lossy().starts_with(&format!("{LINUX}_")))
    };
    if downloaded().is_none() {
        output_of(Command::new("apt-get").current_dir(&downloads).args(["download", LINUX]))?;
    }
    let package = downloaded().context("apt downloaded no package")?.path();
    let contents = tempfile::tempdir()?;
    output_of(Command::new("dpkg-deb").arg("--extract").arg(package).arg(contents.path()))?;
    // Debian's own top `.gitignore` ignores everything.
    let left_out = format!("--exclude={LINUX}/.gitignore");
    let mut tar = Command::new("tar");
    tar.current_dir(folder).args(["--strip-components=1", "--no-same-owner", &left_out, "-xf"]);
    tar.arg(contents.path().join(format!("usr/src/{LINUX}.tar.xz")));
    output_of(tar.args(parts.map(|part| format!("{LINUX}/{part}")))).map(drop)
}

fn downloads() -> anyhow::Result<PathBuf> {
    let folder = target_folder()?.join("corpora");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}
