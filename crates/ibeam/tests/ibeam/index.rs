use crate::*;

fn index(sandbox: &Sandbox) -> Value {
    sandbox.ibeam(&["index", "--wait", "--json"]).succeeded().json()
}

fn search(sandbox: &Sandbox, query: &str) -> Vec<Value> {
    let found = sandbox.ibeam(&["search", "--json", "--limit", "200", query]).succeeded().json();
    found.as_array().unwrap().clone()
}

fn paths(sandbox: &Sandbox, query: &str) -> Vec<String> {
    let hits =
        search(sandbox, query).into_iter().filter(|it| it["text"].to_string().contains(query));
    hits.map(|hit| hit["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn work_follows_the_change() {
    let sandbox = sandbox();
    sandbox.write("logo.bin", b"\0\x01");
    let first = index(&sandbox);
    let counts =
        |report: &Value| json!([report["files"], report["files_sent"], report["chunks_embedded"]]);
    assert_eq!(counts(&first), json!([2, 2, 2]));
    assert_eq!(first["skipped"][0]["path"], "logo.bin");
    assert_eq!(counts(&index(&sandbox)), json!([2, 0, 0]));

    sandbox.write("src/net.py", "def other():\n    pass\n");
    assert_eq!(paths(&sandbox, "other"), ["src/net.py"]);
    sandbox.ibeam(&["stop"]).succeeded();
    assert_eq!(index(&sandbox)["files_sent"], 1);

    std::fs::rename(sandbox.workspace().join("src"), sandbox.workspace().join("lib")).unwrap();
    assert_eq!(counts(&index(&sandbox)), json!([2, 0, 0]));
}

#[test]
fn a_hit_has_its_place_and_text() {
    let hit = search(&sandbox(), "fetch_with_retries").remove(0);
    assert_eq!(
        json!([hit["path"], hit["start_line"], hit["end_line"]]),
        json!(["src/net.py", 1, 3])
    );
    assert_eq!(hit["text"], RETRY_PY);
    assert!(hit["score"].as_f64().unwrap() > 0.0);
}

#[test]
fn vectors_find_what_shares_no_word_with_the_query() {
    let sandbox = sandbox();
    sandbox.write("a.py", "def brew():\n    \"\"\"Make a cup of espresso with milk.\"\"\"\n");
    index(&sandbox);
    assert_eq!(search(&sandbox, "coffee")[0]["path"], "a.py");
}

#[test]
fn a_file_is_found_by_its_name_alone() {
    assert_eq!(search(&sandbox(), "add a joke to the readme")[0]["path"], "README.md");
}

#[test]
fn an_ignore_line_takes_effect_at_once_and_can_be_taken_back() {
    let sandbox = sandbox();
    for (ignored, expected) in [("", 1), ("src/\n", 0), ("", 1)] {
        sandbox.write(".ibeamignore", ignored);
        assert_eq!(paths(&sandbox, "backoff").len(), expected);
    }
}

#[test]
fn after_any_changes_a_search_sees_exactly_the_files_that_are_there() {
    let (sandbox, mut random) = (sandbox(), fastrand::Rng::with_seed(3));
    let root = sandbox.workspace();
    for round in 0..25 {
        for _ in 0..random.usize(1..4) {
            let mut folder = || random.choice(["a", "b", "a/c", "b/d/e"]).unwrap();
            let (here, there) = (folder(), folder());
            let file = format!("{here}/{}.txt", random.usize(..3));
            // Some of these fail, for want of anything to move or remove.
            let _ = match random.usize(..6) {
                0 => std::fs::remove_file(root.join(file)),
                1 => std::fs::remove_dir_all(root.join(here)),
                2 => std::fs::rename(root.join(here), root.join(there)),
                _ => {
                    sandbox.write(&file, format!("needle {}\n", round % 7));
                    Ok(())
                }
            };
        }
        let present = files_below(&root).into_iter().filter(|it| it.extension().unwrap() == "txt");
        let mut present: Vec<_> = present
            .map(|it| it.strip_prefix(&root).unwrap().to_str().unwrap().to_owned())
            .collect();
        let mut found = paths(&sandbox, "needle");
        present.sort();
        found.sort();
        assert_eq!(found, present, "in round {round}");
    }
}

#[test]
fn a_second_worktree_sends_nothing_and_keeps_its_edits_to_itself() {
    let sandbox = sandbox();
    git(&sandbox, &["init", "-q"]);
    git(&sandbox, &["add", "."]);
    git(&sandbox, &["commit", "-qm", "first"]);
    git(&sandbox, &["worktree", "add", "-q", "../second"]);
    index(&sandbox);
    let second =
        sandbox.ibeam(&["-C", "../second/src", "index", "--wait", "--json"]).succeeded().json();
    assert_eq!(
        json!([second["files"], second["files_sent"], second["chunks_embedded"]]),
        json!([2, 0, 0])
    );
    sandbox.write("../second/new.py", "def unicorn(): pass\n");
    assert_has(
        &sandbox.ibeam(&["-C", "../second", "search", "unicorn"]).succeeded().stdout,
        "new.py",
    );
    assert!(paths(&sandbox, "unicorn").is_empty());
}

#[test]
fn an_index_that_the_server_lost_is_sent_again() {
    let sandbox = sandbox();
    index(&sandbox);
    signal(server_pid(&sandbox), rustix::process::Signal::KILL);
    std::fs::remove_dir_all(sandbox.home().join("server/objects")).unwrap();
    eventually(|| sandbox.ibeam(&["status"]).stdout.contains("private, not running"));
    assert_eq!(paths(&sandbox, "backoff"), ["src/net.py"]);
}

#[test]
fn a_very_large_folder_outside_git_is_not_indexed_unasked() {
    let sandbox = sandbox();
    (0..20_001).for_each(|number| sandbox.write(&format!("many/{number}"), ""));
    sandbox.answering(&["search", "x"], "n\n").failed_with("was not indexed");
    assert!(!sandbox.home().join("server").exists());
}
