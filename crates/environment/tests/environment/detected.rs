//! Projects with no settings file.

use crate::fixture::*;

const PYPROJECT: &str = r#"
[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"
[project]
name = "sums"
dynamic = ["version"]
readme = "README.md"
optional-dependencies.test = ["six==1.16.0"]
optional-dependencies.dev = ["six<0"]
[dependency-groups]
test = ["idna"]
[tool.setuptools.dynamic]
version.attr = "sums.VERSION"
"#;
const UNITTEST: &str =
    "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        import sums\n";

#[test]
fn a_python_package_is_installed_once_and_each_checkout_imports_its_own_code() {
    let code = |sign: &str| format!("VERSION = '1.0'\ndef add(a, b):\n    return a {sign} b\n");
    let worker = Worker::new();
    let build = |sign: &str| {
        let test = "import idna, six, sums\ndef test_add():\n    assert sums.add(2, 1) == 3\n";
        worker.build(&[
            ("pyproject.toml", PYPROJECT),
            ("README.md", sign),
            ("src/sums/__init__.py", &code(sign)),
            ("tests/test_sums.py", test),
        ])
    };
    let first = build("-");
    assert!(!first.environment.was_cached);
    assert_eq!(first.environment.checks, ["python3 -m pytest -q"]);
    has(first.complaint("pytest"), "assert 1 == 3");

    let second = build("+");
    assert!(second.environment.was_cached);
    second.passes_its_checks();
    let file = second.checkout.root.join("src/sums/__init__.py");
    assert_eq!(
        second.output("python -c 'import sums; print(sums.__file__)'"),
        file.to_str().unwrap()
    );

    // An edit that keeps the file's size and time must still be seen.
    let time = file.metadata().unwrap().modified().unwrap();
    second.write("src/sums/__init__.py", &code("*"));
    std::fs::File::open(&file).unwrap().set_modified(time).unwrap();
    has(second.agent("pytest"), "assert 2 == 3");

    has(first.agent("pip uninstall -y six"), "Successfully uninstalled");
    second.output("python -c 'import six'");
    assert_eq!(
        (first.changes(), second.changes()),
        (String::new(), " M src/sums/__init__.py\n".into())
    );
    drop((first, second));
    build("+").passes_its_checks();
}

#[test]
fn cargo_and_npm_in_one_repository_are_both_installed_and_checked() {
    let cargo =
        "[package]\nname = 'tiny'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nitoa = '1'";
    let rust = |number| {
        format!("#[test] fn it() {{ assert_eq!(itoa::Buffer::new().format({number}), \"7\") }}")
    };
    let package =
        r#"{"scripts": {"test": "node test.js"}, "devDependencies": {"is-number": "7.0.0"}}"#;
    let worker = Worker::new();
    let build = |number: u8| {
        worker.build(&[
            ("Cargo.toml", cargo),
            ("src/main.rs", &format!("fn main() {{}} {}", rust(number))),
            ("web app/package.json", &format!("\u{feff}{package}\r\n")),
            ("web app/test.js", "process.exit(require('is-number')(7) ? 0 : 1)"),
            ("examples/other/package.json", "not JSON"),
        ])
    };
    let first = build(7);
    let checks = ["cargo test --workspace --offline", "cd './web app' && npm test"];
    assert_eq!(first.environment.checks, checks);
    first.passes_its_checks();
    assert_eq!((first.changes(), first.notices()), Default::default());

    let second = build(8);
    assert!(second.environment.was_cached);
    has(second.agent("cargo test"), "left: \"8\"");
    second.output(checks[1]);
    assert_eq!(second.changes(), "");
}

#[test]
fn a_project_with_nothing_to_install_runs_no_install() {
    let worker = Worker::new();
    let package = r#"{"dependencies": {}, "scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let untested = worker.build(&[("package.json", package), ("pyproject.toml", "[tool.ruff]")]);
    assert!(untested.environment.checks.is_empty());
    assert_eq!(untested.agent("touch ~/a && echo fine"), "fine");

    let layouts: [(Files<'_>, _); 3] = [
        (&[("test_sums.py", UNITTEST)], ""),
        (&[("tests/test_sums.py", UNITTEST)], " -s tests"),
        (&[("tests/test_sums.py", UNITTEST), ("tests/__init__.py", "")], ""),
    ];
    for (files, options) in layouts {
        let built = worker.build(&[files, &[("sums.py", "")]].concat());
        assert_eq!(built.environment.checks, [format!("python3 -m unittest discover{options}")]);
        has(built.output(&built.environment.checks[0]), "Ran 1 test");
        assert!(built.checkout.told.borrow().is_empty());
    }
    assert!(!worker.cache().exists());
}

#[test]
fn a_broken_manifest_is_refused_with_its_line_unless_it_is_a_subprojects() {
    let worker = Worker::new();
    for (file, text) in [("package.json", "{\n\n  oops"), ("pyproject.toml", "[a]\n\noops")] {
        let refusal = worker.check_out(&[(file, text)]).refusal().to_string();
        has(&refusal, file);
        has(&refusal, "line 3");
        has(worker.build(&[(&format!("sub/{file}"), text)]).notices(), "A project is left out");
    }
}

#[test]
fn what_a_check_leaves_stays_out_of_the_branch_and_the_agents_work_stays_in() {
    let built = Worker::new().build(&[("kept", "1"), ("edited", "1"), ("lost", "1")]);
    built.write("edited", "2");
    built.write("new/file", "2");
    built.output("echo 3 > kept; rm lost; mkdir out; touch out/a 'new/[a] *'; sleep 600 &");
    assert_eq!(git(&built.checkout.root, &["status", "-suall"]), " M edited\n?? new/file\n");
    assert!(built.environment.shell.running().is_empty());
}

#[test]
fn a_poetry_application_with_its_tests_in_one_file_is_installed_and_checked() {
    let pyproject = r#"
        [tool.poetry]
        name = "shop"
        version = "1"
        [tool.poetry.dependencies]
        six = "^1.16"
        pywin32 = { version = "*", platform = "win32" }
        [build-system]
        requires = ["poetry-core"]
        build-backend = "poetry.core.masonry.api"
    "#;
    let tests = "def test_it():\n    import six\n";
    let built = Worker::new().build(&[("pyproject.toml", pyproject), ("tests.py", tests)]);
    assert_eq!(built.environment.checks, ["python3 -m pytest -q ./tests.py"]);
    built.passes_its_checks();
}

#[test]
fn a_check_that_fails_for_want_of_a_hidden_file_says_so() {
    let built = Worker::new().build(&[("tests/server.key", "fixture")]);
    has(built.complaint("grep -q fixture tests/*"), "tests/server.key is withheld");
}
