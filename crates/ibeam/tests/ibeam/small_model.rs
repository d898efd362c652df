use crate::*;

fn small(steps: Vec<Step>) -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = scripted(steps);
    sandbox.use_model(&model, "openai", "profile = \"small\"");
    (sandbox, model)
}

fn choose(path: &str) -> Step {
    say(&json!({ "path": path }).to_string())
}

fn long_file(limit: u32) -> String {
    let filler: String =
        (0..40).map(|it| format!("def helper_{it}():\r\n    pass\r\n\r\n")).collect();
    format!("{filler}def page_limit():\r\n    return {limit}\r\n\r\n{filler}")
}

#[test]
fn in_a_long_file_only_the_region_is_rewritten() {
    let (sandbox, model) = small(vec![choose("long.py"), say(" page_limit():\n    return 20")]);
    sandbox.write("long.py", long_file(10));
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "make page_limit return 20"]).succeeded();
    assert_eq!(sandbox.read("long.py").unwrap(), long_file(20));
    assert_eq!(model.requests().len(), 2);
    assert!(!json!(messages(&model, 1)).to_string().contains("helper_"));
    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("long.py").unwrap(), long_file(10));
}

#[test]
fn a_rewrite_that_is_cut_short_is_never_written() {
    let (sandbox, _model) = small(vec![choose("src/net.py"), say(" fetch(url").cut_by_limit()]);
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "rename fetch_with_retries"]).failed_with("only small edits");
    assert_eq!(sandbox.read("src/net.py").unwrap(), RETRY_PY);
}

#[test]
fn a_new_function_goes_beside_the_one_shown_in_either_of_two_named_files() {
    let (sandbox, _model) = small(vec![choose("b.py"), say(" stop(pump):\n    pump.off()")]);
    let start = "def start(pump):\n    pump.on()\n";
    sandbox.write("a.py", "def drain(pump):\n    pump.wait()\n");
    sandbox.write("b.py", start);
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "a.py needs a stop(pump) in b.py"]).succeeded();
    assert_eq!(
        sandbox.read("b.py").unwrap(),
        format!("{start}\ndef stop(pump):\n    pump.off()\n")
    );
}

#[test]
fn a_follow_up_that_names_nothing_is_about_what_was_just_written() {
    let written = ["pump.off()", "pump.off(2)"].map(|it| format!(" stop(pump):\n    {it}"));
    let (sandbox, _model) =
        small(written.iter().flat_map(|it| [choose("b.py"), say(it)]).collect());
    let start = "def start(pump):\n    pump.on()\n";
    sandbox.write("b.py", start);
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "b.py needs a stop(pump)"]).succeeded();
    sandbox.ibeam(&["resume", "--yes", "-m", "Allow two seconds"]).succeeded();
    assert_eq!(sandbox.read("b.py").unwrap(), format!("{start}\ndef{}\n", written[1]));
}

#[test]
fn a_file_that_was_made_and_undone_is_not_made_again_by_a_follow_up() {
    let (sandbox, model) = small(vec![choose("hi.py"), say("print('hi')")]);
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "Create hi.py"]).succeeded();
    sandbox.ibeam(&["undo"]).succeeded();
    sandbox.ibeam(&["resume", "--yes", "-m", "Louder"]);
    assert!(model.requests()[2..].iter().all(|it| !it.body.to_string().contains("hi.py")));
    assert_eq!(sandbox.read("hi.py"), None);
}

#[test]
fn a_named_file_is_the_only_one_offered_though_its_name_has_spaces() {
    let (sandbox, model) = small(vec![choose("my lib/a (2).py"), say(" = 2")]);
    sandbox.write("my lib/a (2).py", "LIMIT = 1\n");
    sandbox.write("main.py", "LIMIT = load('my lib/a (2).py').LIMIT\n");
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "Raise LIMIT in a (2).py to 2"]).succeeded();
    assert!(!json!(messages(&model, 0)).to_string().contains("main.py"));
}

#[test]
fn a_file_that_the_task_names_can_be_created() {
    let (sandbox, _model) = small(vec![choose("bin/hi.py"), say("print('hi')")]);
    sandbox.ibeam(&["run", "--yes", "Create a script bin/hi.py that prints hi"]).succeeded();
    assert_eq!(sandbox.read("bin/hi.py").unwrap(), "print('hi')\n");
}

/// Needs `ibeam-engine`, which `cargo test --workspace` builds beside `ibeam`.
#[test]
fn the_real_engine_answers_with_citations_and_is_restarted_when_it_dies() {
    let sandbox = sandbox();
    sandbox.configure(
        "[[deployment]]\nname = \"local\"\napi = \"engine\"\n\
         model = \"HuggingFaceTB/SmolLM2-135M-Instruct\"\n",
    );
    sandbox.ibeam(&["index", "--wait"]).succeeded();
    for _ in 0..2 {
        let ask = sandbox.ibeam(&["ask", "--json", "where are retries handled?"]).succeeded();
        assert!(ask.events("model")[0]["code_goes_to"] == json!([]));
        assert!(ask.events("text").len() > 3, "not streamed: {ask:?}");
        assert_has(&ask.stdout, "src/net.py:1");

        let mut children = sandbox.command_for(Path::new("pgrep"));
        children.args(["-P", &server_pid(&sandbox).to_string()]);
        let engine = Outcome::of(children.spawn().unwrap()).succeeded().stdout;
        signal(engine.trim().parse().unwrap(), rustix::process::Signal::KILL);
    }
}

#[test]
fn an_addition_to_prose_goes_at_its_end() {
    let (sandbox, _model) = small(vec![choose("README.md"), say("Knock, knock.\n")]);
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "add a joke to the README"]).succeeded();
    assert_eq!(sandbox.read("README.md").unwrap(), "# Demo\n\nA small project.\n\nKnock, knock.\n");
}

#[test]
fn a_dotted_name_is_not_taken_for_a_new_file() {
    let (sandbox, model) = small(vec![]);
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "Add self.timeout to fetch_with_retries in net.py"]);
    let choices = &model.requests()[0].body["response_format"]["json_schema"]["schema"]["enum"];
    assert_eq!(choices.as_array().unwrap().len(), 1);
    assert_eq!(choices[0]["path"], "src/net.py");
}

#[test]
fn a_region_that_comes_back_unchanged_gives_way_to_the_next() {
    let (sandbox, _model) = small(vec![choose("a.py"), say(" = 1"), say(" = 3")]);
    sandbox.write("a.py", "page_size = 1\n");
    sandbox.write("b.py", "page_size = 2\n");
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "make page_size 3"]).succeeded();
    assert_eq!(sandbox.read("a.py").unwrap(), "page_size = 1\n");
    assert_eq!(sandbox.read("b.py").unwrap(), "page_size = 3\n");
}

#[test]
fn a_rewrite_is_predicted_to_go_on_as_the_region_does() {
    let (sandbox, model) = small(vec![choose("a.py"), say(" = 3")]);
    let settings = sandbox.read("../home/config.toml").unwrap();
    sandbox.configure(&settings.replace("model = \"scripted", "model = \"accounts/a/models/b"));
    sandbox.write("a.py", "page_size = 1\n");
    sandbox.ibeam(&["index"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "make page_size 3"]).succeeded();
    assert_eq!(model.requests()[1].body["prediction"]["content"], " = 1\n");
}
