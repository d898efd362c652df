//! `environment.json` and `devcontainer.json`.

use ibeam_environment::{BuildError, preview};
use serde_json::json;

use crate::fixture::*;

fn previewed(files: &[(&str, &[u8])]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(path, bytes)| write(&folder.path().join(path), bytes));
    preview(folder.path()).map(|notices| notices.join("\n")).map_err(|error| format!("{error:#}"))
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let cursor =
        json!({ "snapshot": "s", "build": { "dockerfile": "D" }, "user": "u", "Install": "a" });
    let notices =
        previewed(&[(CURSOR, cursor.to_string().as_bytes()), (".devcontainer.json", b"{")]);
    let notices = notices.unwrap();
    for part in [
        "`snapshot`, `build` can't",
        "`user` can't",
        "`Install`: not known",
        ".devcontainer.json is not used",
    ] {
        has(&notices, part);
    }
    let container = json!({
        "image": "i", "features": { "f": {} }, "dockerComposeFile": "c", "initializeCommand": "a",
        "remoteUser": "u", "mounts": ["m"], "runArgs": [], "customizations": { "vscode": {} },
        "postCreateCommand": "bash ./setup.sh",
    });
    let (container, script) = (container.to_string(), b"sudo apt-get install jq");
    for place in [
        ".devcontainer/devcontainer.json",
        ".devcontainer.json",
        ".devcontainer/é/devcontainer.json",
    ] {
        let notices = previewed(&[(place, container.as_bytes()), ("setup.sh", script)]).unwrap();
        let named: Vec<_> = notices.split('`').skip(1).step_by(2).collect();
        assert_eq!(
            named.join(" "),
            "image features dockerComposeFile initializeCommand remoteUser mounts apt-get"
        );
        assert!(notices.lines().all(|line| line.starts_with(place)), "{notices}");
    }
    assert_eq!(previewed(&[]), Ok(String::new()));

    let checkout = Worker::new().check_out(&[(".gitignore", ".cursor/")]);
    write(&checkout.root.join(CURSOR), "{}");
    has(&preview(&checkout.root).unwrap()[0], "Git ignores .cursor/environment.json");
}

#[test]
fn a_file_is_read_however_it_was_saved_and_a_mistake_has_its_line() {
    let text = "// é\n{\n  \"user\": \"u\", /* more */\n  \"install\": 3,\n}\n";
    let in_utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved =
        [format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), in_utf16, text.into()];
    for bytes in saved {
        let expected = ".cursor/environment.json, line 4: `install` must be a string";
        assert_eq!(previewed(&[(CURSOR, &bytes)]), Err(expected.into()));
    }
    has(previewed(&[(CURSOR, b"{\n\"install\": \"caf\xe9\"}")]).unwrap_err(), "saved as UTF-8");
    has(previewed(&[(CURSOR, &vec![b' '; 17 << 20])]).unwrap_err(), "over 16 MiB");
    let refusal = Worker::new().check_out(&[(CURSOR, "{\n\"install\": ")]).refusal();
    assert!(matches!(&refusal, BuildError::Invalid(it) if it.contains("line 2")), "{refusal}");
}

#[test]
fn a_devcontainers_commands_run_in_order_with_its_variables_and_never_on_the_host() {
    let worker = Worker::new();
    let on_host = worker.folder.join("initialized");
    let settings = json!({
        "initializeCommand": ["touch", on_host],
        "workspaceFolder": "/workspaces/shop/api",
        "containerEnv": { "GREETING": "it's $HOME", "PATH": "/only/in/the/image" },
        "remoteEnv": { "DATA": "${containerWorkspaceFolder}/data", "KEY": "${localEnv:IBEAM_KEY}" },
        "postStartCommand": "echo started >> /workspaces/shop/api/log",
        // Each waits for the other, so they end only if they run at once.
        "postCreateCommand": {
            "a": "touch /tmp/a; until [ -e /tmp/b ]; do sleep 0.1; done; echo last >> log",
            "b": "touch /tmp/b; until [ -e /tmp/a ]; do sleep 0.1; done",
        },
        "updateContentCommand": ["sh", "-c", "echo \"$0\" >> log", "$GREETING; *"],
        "onCreateCommand": "sudo -E apt-get install -y jq && cat $DATA > log && echo $GREETING >> log",
    });
    let built =
        worker.build(&[(".devcontainer.json", &settings.to_string()), ("api/data", "data\n")]);
    assert_eq!(
        built.agent("cat api/log $DATA"),
        "data\nit's $HOME\n$GREETING; *\nlast\nstarted\ndata"
    );
    has(built.notices(), "uses IBEAM_KEY, which this run lacks");
    assert!(!on_host.exists());
    assert_eq!(built.changes(), "");
}

#[test]
fn a_failed_install_says_why_skips_the_rest_and_is_not_kept() {
    let worker = Worker::new();
    let settings =
        json!({ "onCreateCommand": "echo no such thing; exit 3", "postCreateCommand": "true" });
    let checkout = worker.check_out(&[(".devcontainer.json", &settings.to_string())]);
    let BuildError::Failed { command, output } = checkout.refusal() else { panic!() };
    assert_eq!(
        [command, output],
        ["echo no such thing; exit 3", "no such thing\n[Exit status 3.]"]
    );
    assert_eq!((checkout.told.borrow().len(), worker.entries().len()), (1, 0));
}

#[test]
fn an_install_adds_to_the_checkout_and_changes_nothing_there() {
    let install = "cd /workspace; git log --format=%s > subject; cp .env.example .env; cat old.key > seen; \
                   echo 2 > tracked; rm other; git config a.b c; echo 'exit 1' > .git/hooks/pre-commit; \
                   echo '!*.key' > .cursorignore";
    let files = [(".env.example", "A=1"), ("tracked", "1"), ("other", "1"), ("old.key", "private")];
    let built = Worker::new().install(install, &files);
    assert_eq!(built.output("cat subject .env seen tracked other"), "First\nA=111");
    has(built.notices(), "were dropped: other, tracked.");
    built.complaint(
        "git config a.b || ls .git/hooks/pre-commit || ls .cursorignore || grep private old.key",
    );
    assert_eq!(built.changes(), "");
}

#[test]
fn a_declared_pip_install_works_and_leaves_no_stale_copy_to_import() {
    let setup = "from setuptools import setup\nsetup(name='sums', py_modules=['sums'], package_dir={'': 'src'})";
    let test = "import sums, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert sums.N == 2";
    let files = [("setup.py", setup), ("src/sums.py", "N = 1"), ("tests/test_sums.py", test)];
    let built = Worker::new().install("pip3 install --user .", &files);
    has(built.complaint(&built.environment.checks[0]), "AssertionError");
    built.write("src/sums.py", "N = 2");
    built.passes_its_checks();
    assert_eq!(built.changes(), " M src/sums.py\n");
}

#[test]
fn a_declared_npm_install_works_for_global_packages_too() {
    let package = r#"{"scripts": {"test": "semver 1.2.3 && node -e \"require('is-number')\""},
                      "dependencies": {"is-number": "7.0.0"}}"#;
    let built = Worker::new().install("npm install -g semver@7.6.0", &[("package.json", package)]);
    built.passes_its_checks();
    has(built.output("command -v semver"), "/run/environment/home/");
    assert_eq!((built.changes(), built.notices()), Default::default());
}

#[test]
fn a_script_finds_the_project_in_its_usual_place_and_a_tool_does_not_displace_its_requirements() {
    let built = Worker::new().build(&[
        (".devcontainer.json", r#"{"postCreateCommand": "bash setup.sh"}"#),
        ("setup.sh", "set -e; cd /workspaces/shop; pip install idna"),
        ("requirements.txt", "six"),
        ("test_it.py", "def test_it():\n    import idna, six\n"),
    ]);
    built.passes_its_checks();
}

#[test]
fn a_failed_install_comes_with_what_could_not_be_honoured() {
    let settings =
        r#"{"workspaceFolder": "/usr/src/app", "postCreateCommand": "test ${localEnv:NPM_TOKEN}"}"#;
    let refusal =
        Worker::new().check_out(&[(".devcontainer.json", settings)]).refusal().to_string();
    has(&refusal, "--credential NPM_TOKEN");
    has(&refusal, "can't be put at /usr/src/app");
}
