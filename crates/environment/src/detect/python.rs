//! A folder with a Python package, a list of requirements, or only tests.

use std::collections::BTreeSet;
use std::path::Path;

use super::Part;
use super::pyproject::{self, Pyproject};
use crate::outfit::TOOLS;
use crate::project::{Project, name_of};
use crate::recipe::quoted;

pub(super) const SIGNS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
];

/// Names of extras, groups and lists. Those for development are used only if none is for tests.
const FOR_TESTS: &[&str] = &["test", "tests", "testing"];
const FOR_DEVELOPMENT: &[&str] = &["dev", "develop", "development"];
const FORMS_OF_LIST: &[&str] = &[
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "{}_requirements.txt",
    "requirements/{}.txt",
    "{}/requirements.txt",
];
/// Enough to tell how a project writes its tests.
const MAX_TESTS_READ: usize = 200;
const PIP: &str = "python3 -m pip install";

pub(super) fn has_loose_tests(project: &Project) -> bool {
    let is_near =
        |file: &Path| ["", "test", "tests"].iter().any(|it| file.parent() == Some(Path::new(it)));
    project.files.iter().any(|file| is_test(file) && is_near(file))
}

pub(super) fn detect(project: &Project, mut part: Part) -> anyhow::Result<Part> {
    let folder = part.folder.clone();
    let has = |name: &str| project.has(folder.join(name));
    let text = |name: &str| project.text(folder.join(name));
    let pyproject = Pyproject::parse(&folder.join("pyproject.toml"), &text("pyproject.toml")?)?;
    let setup = text("setup.py")? + "\n" + &text("setup.cfg")?;
    part.is_certain &= SIGNS.iter().any(|sign| has(sign));

    let wanted = |names: &[&'static str]| {
        let lists =
            names.iter().flat_map(|name| FORMS_OF_LIST.iter().map(|it| it.replace("{}", name)));
        let extras = names.iter().filter(|it| pyproject.has_extra(it) || names_extra(&setup, it));
        let groups = names.iter().flat_map(|name| pyproject.group(name));
        (
            Vec::from_iter(lists.filter(|it| has(it))),
            Vec::from_iter(extras.copied()),
            Vec::from_iter(groups),
        )
    };
    let (lists, extras, mut packages) = match wanted(FOR_TESTS) {
        (lists, extras, groups) if lists.len() + extras.len() + groups.len() == 0 => {
            wanted(FOR_DEVELOPMENT)
        }
        found => found,
    };
    // Each on its own, as pip takes nothing else along with a list that has hashes.
    let usual = ["requirements.txt", "requirements/base.txt"].into_iter().filter(|it| has(it));
    for list in usual.map(str::to_owned).chain(lists) {
        if text(&list)?.lines().any(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))
        {
            part.install.push(format!("{PIP} -r {list}"));
        }
    }

    let settings = ["pyproject.toml", "tox.ini"].map(|name| text(name).unwrap_or_default());
    let asks_for_pytest =
        has("pytest.ini") || settings.iter().chain([&setup]).any(|it| it.contains("pytest"));
    part.check = check(project, &folder, asks_for_pytest);
    if part.check.as_ref().is_some_and(|check| check.contains("pytest")) {
        packages.push("pytest".into());
    }

    let mut ways = Vec::new();
    if has("setup.py") || pyproject.is_package() {
        let itself =
            if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) };
        ways.push([vec!["-e".into(), itself], packages.clone()].concat());
    }
    // An application may list its dependencies there, and be nothing that can be installed.
    if !has("setup.py") && !pyproject.is_surely_package() {
        ways.push([pyproject.dependencies(&extras), packages].concat());
    }
    let ways = ways.iter().filter(|words| !words.is_empty());
    let mut ways: Vec<_> =
        ways.map(|it| Vec::from_iter(it.iter().map(|it| quoted(it))).join(" ")).collect();
    let pins = pyproject::pins(&text("uv.lock")?) + &pyproject::pins(&text("poetry.lock")?);
    if !pins.is_empty() && !ways.is_empty() {
        let name = format!("pins-{:.8}.txt", blake3::hash(pins.as_bytes()).to_hex());
        // A lock file may be out of date, or for another Python.
        let pinned: Vec<_> = ways.iter().map(|way| format!("-c {TOOLS}/{name} {way}")).collect();
        ways.splice(..0, pinned);
        part.tools.insert(name, pins);
    }
    let ways: Vec<_> = ways.iter().map(|way| format!("{PIP} {way}")).collect();
    match &ways[..] {
        [] => {}
        [only] => part.install.push(only.clone()),
        several => part.install.push(format!("{{ {}; }}", several.join(" || "))),
    }
    Ok(part)
}

/// Whether `setup.py` or `setup.cfg` seems to define it. Pip only warns of one that isn't there.
fn names_extra(setup: &str, name: &str) -> bool {
    let is_key = |(at, _): (usize, &str)| {
        let after = setup[at + name.len()..].trim_start_matches(['"', '\'', ']', ' ']);
        setup[..at].ends_with(['"', '\'', ' ', '\n', '(']) && after.starts_with([':', '='])
    };
    setup.contains("extras_require") && setup.match_indices(name).any(is_key)
}

fn is_test(file: &Path) -> bool {
    let name = name_of(file);
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
}

/// Python's own runner where it would find every test, since that needs nothing installed.
fn check(project: &Project, folder: &Path, asks_for_pytest: bool) -> Option<String> {
    let files = project.files.iter().filter_map(|file| file.strip_prefix(folder).ok());
    let has_conftest = files.clone().any(|file| file.ends_with("conftest.py"));
    let tests = files.filter(|file| is_test(file)).take(MAX_TESTS_READ);
    let tests = tests.map(|file| (file, project.text(folder.join(file)).unwrap_or_default()));
    let tests: Vec<_> = tests.filter(|(_, text)| text.contains("def test")).collect();
    if tests.is_empty() {
        return None;
    }
    let is_unittest = |(file, text): &(&Path, String)| {
        name_of(file).starts_with("test") && text.contains("TestCase")
    };
    let places: BTreeSet<_> = tests.iter().filter_map(|(file, _)| file.parent()).collect();
    let is_package = |place: &Path| project.has(folder.join(place).join("__init__.py"));
    let is_found =
        |place: &&Path| place.ancestors().all(|up| up == Path::new("") || is_package(up));
    let only = places.first().filter(|place| places.len() == 1 && !is_package(place));
    // Unasked, pytest collects no `tests.py`, and fails if it has collected nothing.
    let is_collected = |name: &str| name.starts_with("test_") || name.ends_with("_test.py");
    let mut pytest = "python3 -m pytest -q".to_owned();
    if !tests.iter().any(|(file, _)| is_collected(name_of(file))) {
        let files = tests.iter().filter_map(|(file, _)| file.to_str());
        pytest.extend(files.map(|file| format!(" {}", quoted(&format!("./{file}")))));
    }
    let needs_pytest = |(_, text): &(&Path, String)| {
        text.contains("pytest") || text.lines().any(|line| line.starts_with("def test"))
    };
    Some(match only.and_then(|place| place.to_str()) {
        _ if asks_for_pytest || has_conftest || tests.iter().any(needs_pytest) => pytest,
        _ if project.has(folder.join("manage.py")) => "python3 manage.py test".into(),
        _ if !tests.iter().all(is_unittest) => pytest,
        _ if places.iter().all(is_found) => "python3 -m unittest discover".into(),
        Some(place) => format!("python3 -m unittest discover -s {}", quoted(place)),
        None => pytest,
    })
}
