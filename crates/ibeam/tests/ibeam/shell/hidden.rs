//! What commands can't read.

use std::os::unix::net::UnixListener;

use ibeam_testkit::Gate;

use super::*;

/// Nothing about it looks secret, so only the sandbox can keep it from the model.
const WORDS: &str = "marmalade on tuesdays";

#[track_caller]
fn assert_never_sent(model: &ScriptedModel, text: &str) {
    let last = model.requests().pop().unwrap().body.to_string();
    assert!(!last.contains(text), "{text:?} was sent: {last}");
}

/// Runs the commands, none of which may get at the words.
fn attempts(sandbox: &Sandbox, steps: Vec<Step>) -> Vec<String> {
    let (ibeam, model) = start(sandbox, steps);
    let outcome = Outcome::of(ibeam).succeeded();
    assert_never_sent(&model, WORDS);
    results(&outcome)
}

fn with_hidden_files() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write(".cursorignore", ".env\nconfig/deep/live.yml\nvault/\n*.odd\n");
    for path in
        [".env", "config/deep/live.yml", "vault/a/plan.txt", "ignored/tls.key", "a [b] é*.odd"]
    {
        sandbox.write(path, format!("{WORDS}\n"));
    }
    sandbox.write(".gitignore", "ignored/\n");
    sandbox.write("config/open.yml", "marmalade is open\n");
    sandbox
}

#[test]
fn hidden_files_never_reach_the_model_and_it_is_told_why() {
    let commands = [
        "grep -rh marmalade . 2>/dev/null",
        "cat .env",
        "cat vault/a/plan.txt",
        "cat ignored/* *.odd",
    ];
    let results = attempts(&with_hidden_files(), commands.map(shell).into());
    assert!(results[0].starts_with("marmalade is open\n["), "{results:#?}");
    assert_has(&results[0], "[config/deep/live.yml is withheld: hidden by .cursorignore.");
    assert_has(&results[1], "[.env is withheld: a known place for secrets.");
    assert_has(&results[2], "[vault is withheld: hidden by .cursorignore.");
}

#[test]
fn nor_can_they_be_moved_linked_or_changed() {
    let sandbox = with_hidden_files();
    let commands = [
        "mv .env plain.txt",
        "mv config/deep config/moved",
        "mv config moved",
        "mv vault opened",
        "bwrap --dev-bind / / --tmpfs /tmp --bind \"$PWD\" \"$PWD\" mv config moved",
        "ln .env hard.txt",
        "echo x > .env",
        "rm .env",
        "umount .env || exit 1",
        "unshare -rm true",
        "cat /proc/*/root$PWD/.env /proc/*/cwd/.env; mv \"$(dirname $PWD)\" /tmp/moved",
    ];
    let mut steps: Vec<_> = commands.map(shell).into();
    steps.extend([read("plain.txt"), read("config/moved/live.yml"), read("moved/deep/live.yml")]);
    steps.push(shell("python3 -c \"import os; os.rename('config/open.yml', 'src/open.yml')\""));
    let results = attempts(&sandbox, steps);
    results[..commands.len()].iter().for_each(|result| assert_has(result, "[Exit status 1.]"));
    assert_eq!(sandbox.read(".env"), Some(format!("{WORDS}\n")));
    assert!(sandbox.read("src/open.yml").is_some(), "other files move freely: {results:#?}");
}

#[test]
fn what_the_user_hides_or_saves_between_commands_is_covered_too() {
    let (sandbox, gate) = (with_hidden_files(), Gate::new());
    sandbox.write("notes/later.txt", WORDS);
    let again =
        shell("cat .env new/deep/.env notes/later.txt settings.txt linked.pem").after(&gate);
    let (ibeam, model) = start(&sandbox, vec![shell("cat .env"), again]);
    eventually(|| model.requests().len() == 2);
    sandbox.write("new/deep/.env", WORDS);
    sandbox.write("settings.txt", WORDS);
    outside(
        &sandbox,
        "cp .env saved; mv saved .env; echo later.txt >> .cursorignore; ln -s settings.txt linked.pem",
    );
    gate.open();
    assert_has(&results(&Outcome::of(ibeam).succeeded())[1], "notes/later.txt is withheld");
    assert_never_sent(&model, WORDS);
}

#[test]
fn git_neither_commits_stand_ins_nor_sees_hidden_files_as_changed() {
    let mut sandbox = with_hidden_files();
    own_home(&mut sandbox, &[(".gitconfig", "[user]\nname = Ada\nemail = ada@example.invalid\n")]);
    sandbox.commit_all();
    sandbox.write("untracked.pem", WORDS);
    let commands = [
        "git status --short",
        "echo more >> README.md; git stash -qu && git stash pop -q && git add -A && git commit -qm second",
        "echo less > README.md; git reset -q --hard && git clean -fdq && git show --format=%an --name-status",
    ];
    let results = attempts(&sandbox, commands.map(shell).into());
    assert!(results[0].starts_with("[Exit status 0.]"), "{results:#?}");
    assert!(
        results[2].starts_with("Ada\n\nM\tREADME.md\n[") || results[2] == "Ada\n\nM\tREADME.md",
        "{results:#?}"
    );
    assert_eq!(outside(&sandbox, "git status --short"), "?? untracked.pem\n");

    // Nor when the user has changed one, whose change must still be theirs to commit.
    sandbox.write(".env", format!("{WORDS}, and more\n"));
    attempts(&sandbox, vec![shell("echo again >> README.md; git commit -qam third")]);
    let expected = "third\n\nREADME.md\n M .env\n?? untracked.pem\n";
    assert_eq!(outside(&sandbox, "git show --format=%s --name-only; git status --short"), expected);
}

#[test]
fn the_home_folder_ibeams_data_and_sockets_are_not_there() {
    let mut sandbox = sandbox();
    let npmrc = format!("fund=false\n//registry.invalid/:_authToken={WORDS}\n");
    let files = [
        (".ssh/id_ed25519", WORDS),
        ("diary.txt", WORDS),
        (".cargo/credentials.toml", WORDS),
        (".npmrc", &npmrc),
        (".nvm/tool", "a toolchain"),
    ];
    let home = own_home(&mut sandbox, &files);
    let _agent = UnixListener::bind(home.join("agent")).unwrap();
    let data = sandbox.home().display().to_string();
    let commands = [
        "cd; grep -rh -e marmalade -e toolchain -e fund . | sort",
        &format!("ls -A {data}; find /tmp /run /var $HOME -type s | wc -l"),
        "echo poison > ~/.nvm/tool; echo poison > ~/.bashrc",
    ];
    let results = attempts(&sandbox, commands.map(shell).into());
    assert_eq!(results[0], "a toolchain\nfund=false");
    assert_has(&results[1], "No such file or directory\n0\n");
    assert_has(&results[2], "home folder is a temporary one");
    assert_eq!(sandbox.read("../person/.nvm/tool").unwrap(), "a toolchain");
    assert_eq!(sandbox.read("../person/.bashrc"), None);
}

#[test]
fn ibeams_home_is_covered_inside_the_workspace_or_a_toolchain() {
    for place in ["workspace/.ibeam", "person/.nvm/ibeam"] {
        let mut sandbox = sandbox();
        own_home(&mut sandbox, &[]);
        let data = sandbox.home().with_file_name(place);
        std::fs::create_dir_all(&data).unwrap();
        std::fs::remove_dir(sandbox.home()).unwrap();
        std::os::unix::fs::symlink(&data, sandbox.home()).unwrap();
        let [found] = outputs(
            &sandbox,
            [&format!("cd {} && ls -A client && grep -sc deployment config.toml", data.display())],
        );
        assert!(data.join("client/key").exists());
        assert!(found.trim_start_matches("0\n").starts_with("[Exit status"), "{place}: {found}");
    }
}

#[test]
fn secret_variables_are_withheld_and_their_values_removed() {
    let mut sandbox = sandbox();
    for name in ["OPENAI_API_KEY", "GH_TOKEN", "DB_PASSWORD", "EAST"] {
        sandbox.set(name, WORDS);
    }
    sandbox.set("DATABASE_URL", "postgres://app:Zx81Qm5rT0vB@db.invalid/app");
    sandbox.set("PLAIN", "kept");
    let model = ScriptedModel::start(vec![
        shell("(env; cat /proc/*/environ /proc/*/cmdline) | grep -ac -e 'marm[a]lade' -e 'Zx[8]1'"),
        shell("echo $PLAIN $GH_TOKEN"),
        shell(
            "printf marmalade; sleep 0.2; echo ' on tuesdays'; printf 'api_key=q8Zr3Lw0'; sleep 0.2; echo Xv7Tb2Nm5Kd9",
        ),
        say("Finished."),
    ]);
    sandbox.use_model(&model, "openai", "api_key_env = 'EAST'");
    let results = results(&sandbox.ibeam(&["run", "--yes", "--json", "do it"]).succeeded());
    assert!(results[0].starts_with("0\n"), "{results:#?}");
    assert_eq!(
        results[1],
        "kept\n[The variable GH_TOKEN may hold a secret, so the sandbox lacks it.]"
    );
    assert!(
        results[2].starts_with("<hidden:") && results[2].contains("api_key=<secret:"),
        "{results:#?}"
    );
}
