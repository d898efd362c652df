use ibeam_workspace::Workspace;

use crate::fixture::{Fixture, key};

#[test]
fn the_root_is_the_enclosing_work_tree_or_else_the_folder() {
    let fixture = Fixture::new(&[("a/b/c.txt", "c")]);
    let inner = fixture.root.join("a/b");
    assert_eq!(Workspace::find_root(&inner).unwrap(), inner);
    assert!(!fixture.workspace().is_git());
    fixture.git("init");
    assert_eq!(Workspace::find_root(&inner).unwrap(), fixture.root);
    assert!(fixture.workspace().is_git());

    let error = |path| Workspace::find_root(&inner.join(path)).unwrap_err().to_string();
    assert!(error("c.txt").contains("is not a folder"));
    assert!(error("gone").contains("cannot open the folder"));
}

#[test]
fn clones_and_worktrees_share_keys_across_unrelated_merges() {
    let fixture = Fixture::new(&[("a.txt", "a")]).committed();
    let location = |path: &str| {
        let workspace = Workspace::open(&fixture.root.join(path), &key(), Vec::new()).unwrap();
        workspace.keys().index.location()
    };
    let first = location(".");
    fixture.git("clone . ../clone");
    fixture.git("worktree add --detach ../worktree");
    assert_eq!([location("../clone"), location("../worktree")], [first.clone(), first.clone()]);

    fixture.git("-C ../worktree switch --orphan unrelated");
    fixture.git("-C ../worktree commit --allow-empty -m other");
    fixture.git("merge --allow-unrelated-histories -m merge unrelated");
    assert_eq!(location("."), first);
    assert_ne!(location("../worktree"), first);
}

#[test]
fn without_a_commit_the_location_is_the_identity() {
    let (one, other) = (Fixture::new(&[]), Fixture::new(&[]));
    let before = Workspace::identity(&one.root);
    one.git("init");
    assert_eq!(Workspace::identity(&one.root), before);
    assert_ne!(Workspace::identity(&other.root), before);
}
