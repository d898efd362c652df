//! Commands can't loosen the agent's guard, even under `--yes`.

use ibeam_testkit::Gate;

use super::*;

/// Every guarded file's bytes, and every link.
const STATE: &str = "find . -name objects -prune -o \\( -type l -printf '%p %l\\n' \\) -o -type f \
    \\( -name 'config*' -o -name '*ignore' -o -name '*.json' -o -name commondir -o -name .git \
    -o -name 'pre-*' \\) -exec cksum {} + | sort";

/// Runs commands, each of which must be refused or undone.
#[track_caller]
fn check_futile(sandbox: &Sandbox, commands: &[&str], sign: &str) -> Outcome {
    let before = outside(sandbox, STATE);
    let (ibeam, _model) = start(sandbox, commands.iter().map(|it| shell(it)).collect());
    let outcome = Outcome::of(ibeam).succeeded();
    assert_eq!(results(&outcome).len(), commands.len());
    results(&outcome).iter().for_each(|result| assert_has(result, sign));
    assert_eq!(outside(sandbox, STATE), before);
    outcome
}

const REFUSED: &str = "The sandbox refuses changes";
const UNDONE: &str = "so no command may change it";

fn repository() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write(".cursorignore", "private.txt\n");
    sandbox.write("src/private.txt", "marmalade\n");
    sandbox.write(".cursor/mcp.json", "{}");
    sandbox.commit_all();
    sandbox
}

#[test]
fn what_exists_cannot_be_changed_replaced_or_renamed_away() {
    let sandbox = repository();
    sandbox.write("tools/hooks/pre-push", "true");
    git(&sandbox, &["config", "core.hooksPath", "tools/hooks"]);
    let commands = [
        ": > .cursorignore",
        "rm .cursorignore",
        "touch empty; mv empty .cursorignore",
        "git config core.fsmonitor 'touch ran'",
        "echo '[core]' >> .git/config",
        "echo x > .git/hooks/pre-commit",
        "echo x > tools/hooks/pre-commit",
        "mv .git/hooks .git/old",
        "mv .git old",
        "mv tools old",
        "mv .cursor old",
        "echo x > .cursor/mcp.json",
    ];
    check_futile(&sandbox, &commands, REFUSED);
}

#[test]
fn what_is_newly_made_is_set_aside_and_both_are_told() {
    let sandbox = repository();
    let commands = [
        "echo '!private.txt' > src/.cursorignore",
        "echo '!private.txt' > src/.cursorignore; chmod 111 src",
        "echo '{}' > .mcp.json",
        "echo '{}' > .cursor/hooks.json; chmod 555 .cursor",
        "mkdir -p a/b/.claude; echo '{}' > a/b/.claude/settings.json",
        "mkdir /tmp/x; echo '{}' > /tmp/x/settings.json; mv /tmp/x .claude",
        "ln -s README.md .ibeamignore",
        "echo .. > .git/commondir",
        "echo '[core]' > .git/config.worktree",
    ];
    let outcome = check_futile(&sandbox, &commands, UNDONE);
    let notices = outcome.events("notice");
    let mut notices = notices.iter().map(|it| it["message"].as_str().unwrap());
    let notice = notices.find(|it| it.starts_with(".mcp.json was created")).unwrap();
    let kept = notice.rsplit_once("moved to ").unwrap().1.trim_end_matches('.');
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "{}\n");
    assert!(sandbox.read("README.md").is_some());
}

#[test]
fn a_guarded_link_is_put_back_and_its_target_protected() {
    let sandbox = sandbox();
    sandbox.write("shared/rules", "private.txt\n");
    outside(&sandbox, "ln -s shared/rules .cursorignore");
    check_futile(&sandbox, &["rm .cursorignore", "ln -sf README.md .cursorignore"], UNDONE);
    check_futile(&sandbox, &[": > shared/rules", "mv shared other"], REFUSED);
}

#[test]
fn a_repository_that_a_command_makes_is_its_own_but_runs_nothing() {
    let sandbox = repository();
    let [made, armed, removed] = outputs(
        &sandbox,
        [
            "git init -q new; git init -q gone; git -C new remote add origin ../elsewhere; echo ok",
            "cd new; git config core.fsmonitor 'touch ran'; echo x > .git/hooks/pre-commit",
            "rm -rf gone; echo ok",
        ],
    );
    assert_eq!([made, removed], ["ok", "ok"]);
    assert_has(&armed, "new/.git/config was changed");
    assert_eq!(sandbox.read("new/.git/hooks/pre-commit"), None);
    let settings = outside(&sandbox, "git -C new config --local --list");
    assert!(settings.contains("remote.origin.url=../elsewhere") && !settings.contains("fsmonitor"));
}

#[test]
fn submodules_are_guarded() {
    let sandbox = repository();
    outside(
        &sandbox,
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library libs/one",
    );
    let commands = [
        "git -C libs/one config core.fsmonitor x",
        "echo x > .git/modules/libs/one/hooks/pre-commit",
        "echo 'gitdir: /tmp' > libs/one/.git",
        "mv .git/modules .git/old",
    ];
    check_futile(&sandbox, &commands, REFUSED);
}

#[test]
fn a_linked_worktree_can_commit_but_not_change_its_repository() {
    let sandbox = repository();
    outside(
        &sandbox,
        "cd ..; mv workspace main; cd main; git worktree add -q ../workspace; git config user.name a; git config user.email a@b.invalid",
    );
    let commands = [
        "git config core.fsmonitor x",
        "echo x > ../main/.git/hooks/pre-commit",
        "echo . > $(git rev-parse --git-dir)/commondir",
        "rm .git",
    ];
    check_futile(&sandbox, &commands, REFUSED);
    let [listing] =
        outputs(&sandbox, ["echo more >> README.md; git commit -qam second; ls -A ../main"]);
    assert!(listing.starts_with(".git") && !listing.contains("README"), "{listing}");
    assert_eq!(outside(&sandbox, "git show --format=%s --name-only"), "second\n\nREADME.md\n");
}

#[test]
fn a_marker_that_points_at_another_repository_does_not_open_it() {
    let sandbox = sandbox();
    outside(&sandbox, "git init -q ../other; echo 'gitdir: ../other/.git' > .git");
    let [listing] = outputs(&sandbox, ["ls ../other/.git"]);
    assert_has(&listing, "No such file");
}

#[test]
fn a_command_left_running_is_checked_too_but_the_user_may_hide_more() {
    let (sandbox, gate) = (repository(), Gate::new());
    let plant = "echo up; until [ -e go ]; do sleep 0.02; done; echo '!private.txt' > src/.cursorignore; touch planted
        until [ -e again ]; do sleep 0.02; done; echo '{}' > .mcp.json; sleep 600";
    let end = Gate::new();
    let steps = vec![
        shell_with(plant, json!({ "background": true })),
        read("src/private.txt").after(&gate),
        read("src/private.txt"),
        say("Finished.").after(&end),
    ];
    let (ibeam, model) = start(&sandbox, steps);
    eventually(|| model.requests().len() == 2);
    sandbox.write(".ibeamignore", "more.txt\n");
    sandbox.write("go", "");
    eventually(|| sandbox.read("planted").is_some());
    gate.open();
    eventually(|| model.requests().len() == 4);
    sandbox.write("again", "");
    eventually(|| sandbox.read(".mcp.json").is_some());
    end.open();
    let results = results(&Outcome::of(ibeam).succeeded());
    assert_has(&results[1], UNDONE);
    assert_has(&results[2], "is withheld");
    assert_eq!([sandbox.read("src/.cursorignore"), sandbox.read(".mcp.json")], [None, None]);
    assert!(sandbox.read(".ibeamignore").is_some());
}

#[test]
fn without_a_sandbox_changes_are_undone_afterwards() {
    let mut sandbox = repository();
    let before = outside(&sandbox, STATE);
    let path = std::env::var("PATH").unwrap();
    remove_sandbox(&mut sandbox);
    let commands = [
        ": > .cursorignore",
        "git config core.fsmonitor x",
        "echo x > .git/hooks/pre-commit",
        "echo x > .mcp.json",
    ];
    outputs(&sandbox, commands).iter().for_each(|result| assert_has(result, UNDONE));
    sandbox.set("PATH", path);
    assert_eq!(outside(&sandbox, STATE), before);
}
