use ibeam_workspace::{GUARDED_ENDINGS, Guard};

use crate::fixture::Fixture;

#[track_caller]
fn check(fixture: &Fixture, want: Guard, paths: &[&str]) {
    let policy = fixture.workspace().policy();
    for path in paths {
        assert_eq!(policy.locate(path).unwrap().guard(), want, "{path}");
    }
}

#[test]
fn ignore_files_and_tool_settings_need_a_person() {
    let fixture = Fixture::new(&[]);
    check(&fixture, Guard::NeedsPerson, GUARDED_ENDINGS);
    check(&fixture, Guard::NeedsPerson, &["a/.CursorIgnore", ".cursor/./x/../mcp.json"]);
    check(&fixture, Guard::None, &["README.md", ".cursor/rules/a.mdc", "my.mcp.json"]);
}

#[test]
fn so_does_whatever_they_are_links_to() {
    let fixture = Fixture::new(&[("shared/ignore", ""), ("shared/other", "")]);
    fixture.link("far/away/.cursorignore", "../../shared/ignore");
    fixture.link(".claude", "config/claude");
    fixture.link("sub/.cursor/mcp.json", "../../servers.json");
    fixture.link("alias", ".ibeamignore");
    let targets = ["shared/ignore", "config/claude/settings.json", "servers.json", "alias"];
    check(&fixture, Guard::NeedsPerson, &targets);
    check(&fixture, Guard::None, &["shared/other", "config/claude/notes.md"]);
}

#[test]
fn gits_settings_and_hooks_are_forbidden_wherever_they_are() {
    let fixture = Fixture::new(&[("team.inc", "[include]\n\tpath = nested.inc\n")]).committed();
    fixture.git("config core.hooksPath tools/hooks");
    fixture.git("config include.path ../team.inc");
    fixture.git("config includeIf.onbranch:other.path ../later.inc");
    fixture.link("tools/hooks/pre-push", "../../scripts/check");
    fixture.git("init sub");
    fixture.git("-C sub config core.hooksPath .husky/_");
    check(
        &fixture,
        Guard::Forbidden,
        &["tools/hooks/pre-commit", "Tools/Hooks/x", "scripts/check"],
    );
    check(&fixture, Guard::Forbidden, &["team.inc", "nested.inc", "later.inc"]);
    check(
        &fixture,
        Guard::Forbidden,
        &[".gitconfig", ".config/git/config", "sub/.husky/pre-commit"],
    );
    check(&fixture, Guard::None, &["tools/hooks.md", "scripts/other", "sub/a", ".gitignore"]);
}
