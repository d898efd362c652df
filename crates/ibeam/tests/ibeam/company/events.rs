//! What is recorded, as DuckDB reads it.

use ibeam_testkit::Editor;
use ibeam_testkit::tools::python_with;

use super::*;

fn folder(site: &Site) -> PathBuf {
    site.host.home().join("server/objects/events.v1")
}

fn query(site: &Site, sql: &str) -> Value {
    let script = "import duckdb, json, sys
duckdb.sql('SET autoinstall_known_extensions = false')
print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
    let mut python = site.host.command_for(&python_with(&["duckdb==2.0.1"]));
    python.current_dir(folder(site).parent().unwrap()).args(["-c", script, sql]);
    Outcome::of(python.spawn().unwrap()).succeeded().json()
}

#[test]
fn duckdb_answers_the_query_in_the_docs_and_finds_what_became_of_suggestions_and_edits() {
    let site = Site::new();
    let (mut replica, token) = (site.replica(&[]), site.token(&["ada"]));
    let client = client_of(&replica, &token);
    (0..2).for_each(|_| chat(&replica, &site.token(&["bob", "--team", "red"])).is(200, "Hi"));
    client.answering(&["run", "take a note"], "n\n").succeeded();
    client.answering(&["run", "take a note"], "y\n").succeeded();
    let mut editor = Editor::ready(&client);
    for (path, language, keys) in
        [("a.py", "python", "r"), ("b.py", "wombat", "x"), ("c.py", "python", "")]
    {
        editor.open(path, language, "def f():\n    ▮\n");
        match keys {
            "" => assert!(editor.accept(path)),
            _ => {
                assert!(editor.complete(path).is_some());
                editor.type_keys(path, keys);
            }
        }
    }
    let of_kind = |kind: &str, columns: &str| {
        query(
            &site,
            &format!("SELECT {columns} FROM read_json('events.v1/{kind}/*/*.zst') ORDER BY ALL"),
        )
    };
    eventually(|| {
        !files_below(&folder(&site).join("suggestion")).is_empty()
            && of_kind("suggestion", "count(*)") == json!([[3]])
    });
    replica.signal(Signal::TERM);
    assert!(replica.wait());

    let suggestions =
        json!([["accepted", "python", 9], ["dismissed", "other", 0], ["typed", "python", 0]]);
    assert_eq!(of_kind("suggestion", "outcome, language, accepted_characters"), suggestions);
    assert_eq!(
        of_kind("edit", "outcome, was_asked"),
        json!([["applied", true], ["declined", true]])
    );
    assert_eq!(
        of_kind("run", "finished, ttlt_micros >= user_micros, len(spans) > 2"),
        json!([[true, true, true], [true, true, true]])
    );
    assert_has(
        &of_kind("request", "DISTINCT lane, route, outcome").to_string(),
        r#"["agent","Converse","ok"]"#,
    );
    let manual = include_str!("../../../../../docs/events.md");
    let documented = manual.split("```sql").nth(1).unwrap().split("```").next().unwrap();
    let rows = query(&site, documented);
    let row = rows.as_array().unwrap().iter().find(|row| row[0] == "red").unwrap();
    assert_eq!([&row[1], &row[2], &row[3]], [&json!("east"), &json!(2), &json!(2.0)]);
}

#[test]
fn old_days_are_deleted_and_the_switch_stops_new_ones() {
    let site = Site::new();
    site.configure("[events]\nrecord = false\nretention_days = 3");
    let [old, kept] = [4, 2].map(|days| {
        let day = jiff::Timestamp::now().checked_sub(Duration::from_hours(24 * days)).unwrap();
        let day = day.strftime("%Y-%m-%d");
        let path = folder(&site).join(format!("request/day={day}/batch.jsonl.zst"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, "").unwrap();
        path
    });
    let mut replica = site.replica(&[]);
    chat(&replica, &site.token(&["ada"])).is(200, "Hi");
    eventually(|| !old.exists());
    replica.signal(Signal::TERM);
    assert!(replica.wait());
    assert_eq!(files_below(&folder(&site)), [kept]);
}
