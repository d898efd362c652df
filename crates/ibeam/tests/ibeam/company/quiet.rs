//! A team's events teach Tab when to stay quiet.

use ibeam_testkit::Editor;

use super::*;

const TRIES: usize = 40;
/// Where the team takes suggestions, and where it never does.
const PLACES: [&str; 2] = ["def f():\n    ▮\n", "def f():\n    some_long_name = another_one; ▮\n"];

/// Accepts at the first place, and types something else at the second. Counts what was shown.
fn work(client: &Sandbox, tries: usize) -> [usize; 2] {
    let (mut editor, mut shown) = (Editor::ready(client), [0; 2]);
    for number in 0..2 * tries {
        let (path, place) = (format!("{number}.py"), number % 2);
        editor.open(&path, "python", PLACES[place]);
        let is_shown =
            if place == 0 { editor.accept(&path) } else { editor.complete(&path).is_some() };
        shown[place] += usize::from(is_shown);
        editor.type_keys(&path, "#");
        editor.close(&path);
        // An editor holds only so many reports, and sends them every three seconds.
        if number % 200 == 199 {
            std::thread::sleep(Duration::from_secs(4));
        }
    }
    shown
}

#[test]
fn a_filter_is_learned_from_a_teams_events_and_hides_only_that_teams_useless_suggestions() {
    let site = Site::new();
    let mut replica = site.replica(&[]);
    let [red, blue] =
        ["red", "blue"].map(|team| client_of(&replica, &site.token(&["ada", "--team", team])));
    assert_eq!(work(&red, 300), [300; 2]);
    replica.signal(Signal::TERM);
    assert!(replica.wait());
    replica.restart();
    let filters = || files_below(&site.host.home().join("server/objects/filters.v1"));
    eventually(|| filters().iter().any(|it| it.ends_with("red/1.json")));

    eventually(|| work(&red, TRIES)[1] < TRIES / 2);
    // A filter may give up a few.
    assert!(work(&red, TRIES)[0] >= TRIES * 9 / 10);
    assert_eq!(work(&blue, TRIES), [TRIES; 2]);
    let mut editor = Editor::ready(&red);
    for number in 0..TRIES {
        let path = format!("asked{number}.py");
        editor.open(&path, "python", PLACES[1]);
        editor.complete(&path);
        let mut params = editor.at_cursor(&path);
        params["context"] = json!({ "triggerKind": 1 });
        assert_has(
            &editor.request("textDocument/inlineCompletion", params).to_string(),
            "return 42",
        );
    }
    for off in ["filter_tab", "record"] {
        site.configure(&format!("[events]\n{off} = false"));
        assert_eq!(work(&red, TRIES), [TRIES; 2]);
    }
}
