//! What a run takes from the user's repository, and what it gives back.

use std::collections::BTreeMap;

use super::*;

const COMMITTED: &str = r"
    printf 'old\n' | tee changed.txt staged.txt deleted.txt renamed.txt tracked.pem
    printf 'one\r\ntwo\r\n' > dos.txt
    printf 'older than its attribute\r\n' > old.crlf; touch -t 202001010000 old.crlf; git add old.crlf
    printf '*.crlf text\n' > .gitattributes
    printf 'build/\n' > .gitignore
    printf 'vault/\ntracked.pem\n' > .ibeamignore";

const UNCOMMITTED: &str = r#"
    echo new | tee changed.txt staged.txt; git add staged.txt; echo newer >> staged.txt
    rm deleted.txt; git mv renamed.txt moved.txt
    printf '\357\273\277marked\r\n' > bom.txt; printf 'caf\351\n\0\377' > latin.bin
    mkdir build vault 'a folder'
    echo odd | tee 'a folder/é "q" *.txt' ./-n ':(top)x' "$(printf 'line\nbreak')" "$(printf 'not\377utf8')"
    printf '#!/bin/sh\necho ran\n' > run.sh; chmod +x run.sh; ln -s changed.txt link
    echo unseen | tee .env vault/plan.txt tracked.pem build/out.txt"#;

/// Every file with its bytes, less what git needs for a new branch.
fn state_of(user: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let for_branch = [".git/objects", ".git/refs/heads/ibeam", ".git/logs/refs/heads/ibeam"];
    let mut files = files_below(&user.workspace());
    files.retain(|file| !for_branch.iter().any(|it| file.starts_with(user.workspace().join(it))));
    files.into_iter().map(|file| (file.clone(), std::fs::read(file).unwrap())).collect()
}

#[test]
fn uncommitted_work_is_carried_exactly_and_the_users_own_files_are_left_alone() {
    let plan = "## Part 1: look\nAt the files.\n\n## Part 2: change\nTwo of them.";
    let model = ScriptedModel::for_runs(move |turn| match (turn.duty, turn.part()) {
        (Duty::Plan, _) => say(plan),
        (Duty::Execute, "## Part 1: look") => turn.play(
            [shell("./run.sh | tee first.txt; cat link; grep -r unseen . | wc -l"), read(".env")],
            "I looked.",
        ),
        (Duty::Execute, "## Part 2: change") => turn.play(
            [replace("dos.txt", "two", "three"), shell("cp first.txt second.txt; rm moved.txt")],
            "I changed them.",
        ),
        _ => turn.as_usual(),
    });
    let team = team(&model.deployment("scripted"));
    let user = &team.user;
    outside(user, COMMITTED);
    user.commit_all();
    outside(user, UNCOMMITTED);
    let before = state_of(user);
    let started = user.ibeam(&["bg", "start", "--yes", "Tidy up"]).succeeded();
    assert_has(&started.stderr, "stays here: tracked.pem and 2 more");
    assert_eq!(state_of(user), before);

    // The run has its own copy, which no later change reaches.
    user.write("changed.txt", "later\n");
    let (before, id, _worker) = (state_of(user), started.stdout.trim(), team.worker());
    let summary = wait(user, id).succeeded().stdout;
    assert_eq!(state_of(user), before);
    assert_has(&summary, "> I looked.\n>\n> I changed them.");
    assert_has(&summary, "None was run");
    let looked = model.turns("Tidy up", Duty::Execute).into_iter().find(|it| it.results.len() == 2);
    assert_has(&looked.unwrap().results[0], "ran\nnew\n0");
    assert_eq!(changes(user, id), "M\tdos.txt\nA\tfirst.txt\nD\tmoved.txt\nA\tsecond.txt\n");
    assert_eq!(user.delivered(id, "dos.txt"), "one\r\nthree\r\n");

    // Git itself says what the commit of uncommitted work should have been.
    let base = format!("ibeam/{id}^");
    assert_eq!(user.git(&["rev-parse", &format!("{base}^")]), user.git(&["rev-parse", "HEAD"]));
    outside(user, "echo new > changed.txt; echo old > tracked.pem; rm -r .env vault; git add -A");
    assert_eq!(user.git(&["diff", "--cached", "--raw", &base]), "");
    assert_eq!(user.delivered(id, "staged.txt"), "new\nnewer\n");
}

#[test]
fn what_the_agent_comes_to_ignore_stays_out_and_a_credential_that_was_there_is_no_leak() {
    let model = author(vec![
        shell("mkdir dist; echo built > dist/out; echo more >> notes.txt"),
        shell("printf 'dist/\\nnotes.txt\\n' > .gitignore"),
    ]);
    let mut team = team(&model.deployment("scripted"));
    team.user.set("DESSERT", "tamarind sherbet");
    team.user.write("notes.txt", "tamarind sherbet\n");
    team.user.commit_all();
    let (user, _worker) = (&team.user, team.worker());
    let id = user.start_run(&["--yes", "--credential", "DESSERT", "Build"]);
    wait(user, &id).succeeded();
    assert_eq!(changes(user, &id).trim(), "A\t.gitignore\nM\tnotes.txt");
}
