//! Git records no stand-in, whatever attributes the repository gives a hidden file.

use super::*;

/// Makes the present folder a repository whose `.env` is scrambled in history, as by git-crypt.
const SCRAMBLED: &str = r"git init -q; git config user.name Ada; git config user.email a@b.invalid
    git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
    printf '.env filter=rot\n*.txt filter=rot\n' > .gitattributes
    echo jam > .env; echo one > open.txt; git add -A; git commit -qm first";

/// The user has changed `.env` in `folder`, and a command commits all that it can there.
#[track_caller]
fn check_commits(sandbox: &Sandbox, folder: &str) {
    sandbox.write(&format!("{folder}/.env"), "marmalade\n");
    let command = format!(
        "cd {folder} && echo two > open.txt && git commit -qam second && git add -A && \
         git add --renormalize . && git add -f .env && git commit -q --allow-empty -m third && echo done"
    );
    let [output] = outputs(sandbox, [&command]);
    assert!(output.starts_with("done"), "{output}");
    let state = "git show HEAD:.env HEAD:open.txt; git status --short .env; cat .env";
    assert_eq!(
        outside(sandbox, &format!("cd {folder}; {state}")),
        "wnz\ngjb\n M .env\nmarmalade\n"
    );
}

#[test]
fn a_hidden_file_with_its_own_filter_keeps_its_history() {
    let sandbox = sandbox();
    outside(&sandbox, &format!("{SCRAMBLED}; rm -rf .git/info"));
    check_commits(&sandbox, ".");
    assert_eq!(sandbox.read(".git/info/attributes").unwrap(), "");
}

#[test]
fn the_users_foremost_attributes_still_hold_for_other_files() {
    let sandbox = sandbox();
    let moved = "mv .gitattributes .git/info/attributes; printf '.env working-tree-encoding=UTF-16' > .gitattributes";
    outside(&sandbox, &format!("{SCRAMBLED}; {moved}"));
    let before = sandbox.read(".git/info/attributes");
    sandbox.write(".env", "marmalade\n");
    outputs(&sandbox, ["echo two > open.txt; git commit -qam second"]);
    assert_eq!(outside(&sandbox, "git show HEAD:.env HEAD:open.txt"), "wnz\ngjb\n");
    assert_eq!(sandbox.read(".git/info/attributes"), before);
}

#[test]
fn so_it_does_in_linked_worktrees_and_submodules() {
    let sandbox = sandbox();
    let inner = format!("(mkdir inner; cd inner; {SCRAMBLED}); git submodule -q add ./inner inner");
    let rest =
        "git submodule -q absorbgitdirs; git worktree add -q linked; echo /linked > .gitignore";
    outside(&sandbox, &format!("{SCRAMBLED}; {inner}; {rest}"));
    ["inner", "linked", "."].iter().for_each(|folder| check_commits(&sandbox, folder));
}

#[test]
fn and_when_the_workspace_is_itself_a_linked_worktree() {
    let sandbox = sandbox();
    let linked = "mv \"$here\" ../earlier; git worktree add -q \"$here\"";
    outside(&sandbox, &format!("here=$PWD; mkdir ../main; cd ../main; {SCRAMBLED}; {linked}"));
    check_commits(&sandbox, ".");
}

#[test]
fn a_link_in_place_of_the_attributes_shows_nothing_hidden() {
    let sandbox = sandbox();
    outside(&sandbox, &format!("{SCRAMBLED}; ln -s ../../.env .git/info/attributes"));
    let [found] = outputs(&sandbox, ["cat .git/info/attributes /run/ibeam/* | grep -c ^jam"]);
    assert!(found.starts_with("0\n"), "{found}");
}

#[test]
fn an_untracked_one_is_never_added_and_a_refusal_gives_a_command_that_works() {
    let sandbox = sandbox();
    sandbox.write(".env", "marmalade\n");
    let advice = "git add -A -- . ':(top,exclude).env'";
    let [fresh, refused, added] = outputs(
        &sandbox,
        [
            "git init -q && git add -A && git ls-files .env README.md",
            "echo '!.env' > .gitignore; git add -A",
            &format!("{advice} && git ls-files .env .gitignore"),
        ],
    );
    assert!(fresh.starts_with("README.md"), "{fresh}");
    assert_has(&refused, advice);
    assert!(added.starts_with(".gitignore"), "{added}");
}
