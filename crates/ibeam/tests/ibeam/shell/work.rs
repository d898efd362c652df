//! Ordinary work, with the real tools and their caches, and no network.

use ibeam_testkit::tools::python_with;

use super::*;

#[test]
fn cargo_builds_from_the_users_cache_and_cannot_poison_it() {
    let sandbox = sandbox();
    // ibeam itself depends on this crate, so the cache has it.
    sandbox.write(
        "Cargo.toml",
        "[package]\nname = 'demo'\nedition = '2021'\n[dependencies]\nhex = '0.4'\n",
    );
    sandbox.write("src/lib.rs", "#[test] fn encodes() { assert_eq!(hex::encode([1]), \"01\"); }");
    let mut sandbox = sandbox;
    for name in ["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
        std::env::var(name).into_iter().for_each(|value| sandbox.set(name, value));
    }
    let mark =
        format!("\"${{CARGO_HOME:-$HOME/.cargo}}\"/registry/ibeam-test-{}", fastrand::u64(..));
    let [tested, _, kept] = outputs(
        &sandbox,
        ["cargo test --offline --lib", &format!("echo kept > {mark}"), &format!("cat {mark}")],
    );
    assert_has(&tested, "1 passed");
    assert!(kept.starts_with("kept"), "{kept}");
    outside(&sandbox, &format!("test ! -e {mark}"));
}

#[test]
fn npm_installs_from_the_users_cache_and_runs_tests() {
    let mut sandbox = sandbox();
    own_home(
        &mut sandbox,
        &[
            ("greet/package.json", r#"{"name":"greet","version":"1.0.0"}"#),
            ("greet/index.js", "module.exports = 'hello'"),
        ],
    );
    sandbox.set("npm_config_update_notifier", "false");
    let pack = "cd ~/greet; npm pack --silent >/dev/null; npm cache add --offline ./greet-1.0.0.tgz
        node -p \"'sha512-' + crypto.createHash('sha512').update(fs.readFileSync('greet-1.0.0.tgz')).digest('base64')\"";
    let integrity = outside(&sandbox, pack);
    let project = json!({ "dependencies": { "greet": "1.0.0" }, "scripts": { "test": "node -p \"require('greet')\"" } });
    let greet = json!({ "version": "1.0.0", "resolved": "https://registry.invalid/greet-1.0.0.tgz", "integrity": integrity.trim() });
    let lock =
        json!({ "lockfileVersion": 3, "packages": { "": project, "node_modules/greet": greet } });
    sandbox.write("package.json", project.to_string());
    sandbox.write("package-lock.json", lock.to_string());
    sandbox.write(".npmrc", "//registry.invalid/:_authToken=marmalade\n");
    let [installed, tested] =
        outputs(&sandbox, ["npm ci --offline --no-audit", "npm test --silent"]);
    assert_has(&installed, "added 1 package");
    assert_eq!(tested, "hello");
}

#[test]
fn pytest_runs_from_the_active_environment_and_keeps_its_cache() {
    let (mut sandbox, python) = (sandbox(), python_with(&["pytest==8.3.5"]));
    let path = std::env::var("PATH").unwrap();
    sandbox.set("PATH", format!("{}:{path}", python.parent().unwrap().display()));
    sandbox.write(
        "test_it.py",
        "import multiprocessing\n\ndef test_good(tmp_path):\n    with multiprocessing.Lock():\n        \
         (tmp_path / 'a').write_text('a')\n\ndef test_bad():\n    assert False\n",
    );
    sandbox.write(".venv/lib/site-packages/certifi/cacert.pem", "certificates");
    let [all, again, bundle] =
        outputs(&sandbox, ["pytest -q", "pytest -q --last-failed", "cat .venv/lib/*/*/*.pem"]);
    assert_has(&all, "1 failed, 1 passed");
    assert!(again.contains("1 failed") && !again.contains("passed"), "{again}");
    assert_eq!(bundle, "certificates");
}

#[test]
fn git_commits_as_the_user_without_their_credentials_and_runs_their_hooks() {
    let mut sandbox = sandbox();
    let settings = "[includeIf \"gitdir:workspace/\"]\npath = work\n[commit]\ngpgsign = true\n[github]\ntoken = marmalade\n";
    own_home(
        &mut sandbox,
        &[
            (".gitconfig", settings),
            ("work", "[user]\nname = Ada \\\"L\\\" é\nemail = ada@work.invalid\n"),
            (".config/git/ignore", "*.swp\n"),
        ],
    );
    outside(
        &sandbox,
        "git init -q; git config commit.gpgsign true; touch a.swp; cd .git/hooks; echo 'echo checked' > pre-commit; chmod +x pre-commit",
    );
    let [committed, settings] =
        outputs(&sandbox, ["git add -A && git commit -qm first", "git config --list"]);
    assert_eq!(committed, "checked");
    assert!(!settings.contains("marmalade"), "{settings}");
    let expected = "Ada \"L\" é ada@work.invalid\n\nREADME.md\nsrc/net.py\n";
    assert_eq!(outside(&sandbox, "git show --format='%an %ae' --name-only"), expected);
}

#[test]
fn undo_brings_back_what_git_reset_and_clean_destroyed() {
    let sandbox = sandbox();
    sandbox.commit_all();
    sandbox.write("README.md", "uncommitted\n");
    sandbox.write("notes/untracked.txt", "untracked\n");
    outputs(&sandbox, ["git reset --hard && git clean -fd"]);
    assert_eq!(sandbox.read("notes/untracked.txt"), None);
    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("README.md").unwrap(), "uncommitted\n");
    assert_eq!(sandbox.read("notes/untracked.txt").unwrap(), "untracked\n");
}

#[test]
fn an_older_bubblewrap_still_confines_and_shows_stores_read_only() {
    let mut sandbox = sandbox();
    let real = outside(&sandbox, "command -v bwrap");
    let older = format!(
        "#!/bin/sh\ncase \"$*\" in --help) exit;; *--tmp-overlay*|*--disable-userns*) exit 1;; esac\nexec {} \"$@\"\n",
        real.trim()
    );
    let home =
        own_home(&mut sandbox, &[("bin/bwrap", &older), (".cargo/registry/crate", "stored")]);
    outside(&sandbox, "chmod +x ~/bin/bwrap");
    sandbox.set("PATH", format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap()));
    let [store] = outputs(&sandbox, ["cd; cd .cargo/registry; cat crate; echo > crate"]);
    assert!(store.starts_with("stored") && store.contains("Read-only file system"), "{store}");
    assert_has(&sandbox.ibeam(&["doctor"]).stdout, "use bubblewrap 0.11 or later");
}

#[test]
fn a_hidden_build_folder_keeps_what_commands_put_there_for_the_session() {
    let sandbox = sandbox();
    sandbox.write(".cursorignore", "target/\n");
    sandbox.write("target/old", "");
    let [_, listing] = outputs(&sandbox, ["touch target/built new.key", "ls target"]);
    assert!(listing.starts_with("built\n[target is withheld"), "{listing}");
    assert_eq!(sandbox.read("target/built"), None);
}

#[test]
fn pruning_spares_a_worktree_that_the_sandbox_cannot_see() {
    let sandbox = sandbox();
    sandbox.commit_all();
    outside(
        &sandbox,
        "git worktree add -q ../feature; cd ../feature; touch staged; git add staged",
    );
    let [collected] = outputs(&sandbox, ["git worktree prune; git gc -q && echo collected"]);
    assert_has(&collected, "collected");
    assert_eq!(outside(&sandbox, "git -C ../feature status --short"), "A  staged\n");
}
