use super::*;

#[test]
fn a_conversation_is_listed_replayed_and_carried_on_by_another_process() {
    let steps = vec![replace("README.md", "small", "big"), say("Bigger."), say("Yes.")];
    let (sandbox, model) = scripted(steps);
    let mut first = Editor::standard(&sandbox).accepting_edits();
    first.prompt("Make it big");
    let id = first.session.clone();
    first.quit();

    let mut editor = Editor::standard(&sandbox);
    let listed = editor.ask("session/list", json!({ "cwd": editor.cwd }))["sessions"].clone();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!((&listed[0]["sessionId"], &listed[0]["title"]), (&json!(id), &json!("Make it big")));
    assert!(listed[0]["updatedAt"].as_str().unwrap().ends_with('Z'));

    editor.session = id;
    let opening = json!({ "cwd": editor.cwd, "mcpServers": [] });
    editor.ask("session/resume", opening.clone());
    assert_eq!(editor.said(), "");
    editor.ask("session/load", opening);
    assert_eq!(editor.all("user_message_chunk")[0]["content"]["text"], "Make it big");
    let edit = &editor.calls()[0];
    assert_eq!(
        (&edit["status"], &edit["content"][0]["newText"]),
        (&json!("completed"), &json!("big"))
    );
    assert_eq!(editor.said(), "Bigger.");
    editor.prompt("Is it?");
    assert_has(&sent(&model, 2), "Make it big");
    editor.ask("session/close", json!({}));
    assert_has(&editor.refusal("_ibeam/checkpoints", json!({})), "is not open");
}

#[test]
fn the_mode_and_the_model_are_the_users_to_choose() {
    let east = ScriptedModel::start(vec![]);
    let west = ScriptedModel::start(vec![write("a", "x\n"), say("I can't.")]);
    let sandbox = sandbox();
    let deployment = |name: &str, model: &ScriptedModel| {
        let url = model.base_url();
        format!(
            "[[deployment]]\nname = '{name}'\napi = 'openai'\nbase_url = '{url}'\nmodel = 'm'\n"
        )
    };
    sandbox.configure(&(deployment("east", &east) + &deployment("west", &west)));
    let mut editor = Editor::standard(&sandbox).accepting_edits();
    let set =
        editor.ask("session/set_config_option", json!({ "configId": "model", "value": "west" }));
    let models = &set["configOptions"][1];
    let names = models["options"].as_array().unwrap().iter().map(|it| it["value"].clone());
    assert_eq!(Value::from_iter(names), json!(["auto", "east", "west"]));
    assert_eq!(models["currentValue"], "west");

    editor.ask("session/set_mode", json!({ "modeId": "plan" }));
    assert_eq!(editor.all("config_option_update")[0]["configOptions"][0]["currentValue"], "plan");
    editor.prompt("Write it");
    assert_has(&tool_messages(&west, 1)[0], "can only read");
    assert_eq!((sandbox.read("a"), east.requests().len()), (None, 0));
}

#[test]
fn commands_undo_redo_rewind_and_run_skills() {
    let steps = vec![write("a_b.txt", "x\n"), say("Written."), say("Tidy."), say("A summary.")];
    let (sandbox, model) = scripted(steps);
    let skill = "---\nname: tidy\ndescription: Tidies up\n---\nSort the imports.\n";
    sandbox.write(".agents/skills/tidy/SKILL.md", skill);
    let mut editor = Editor::standard(&sandbox).accepting_edits();
    editor.until(|it| !it.all("available_commands_update").is_empty());
    let commands = editor.all("available_commands_update")[0]["availableCommands"].clone();
    let names = Value::from_iter(commands.as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(names, json!(["undo", "redo", "rewind", "compact", "tidy"]));

    editor.prompt("/undo");
    assert_has(&editor.said(), "There is nothing to undo");
    editor.prompt("Write it");
    editor.prompt("/undo");
    assert_has(&editor.said(), "- Removed a\\_b.txt");
    assert_eq!(sandbox.read("a_b.txt"), None);
    editor.prompt("/redo");
    assert!(sandbox.read("a_b.txt").is_some());
    editor.prompt("/tidy");
    assert_has(&sent(&model, 2), "Sort the imports.");
    editor.prompt("/rewind");
    assert_has(&editor.said(), "1. Write it\n2. /tidy");
    editor.prompt("/compact");
    assert_has(&editor.said(), "The conversation is summarised.");
    editor.prompt("/rewind 1");
    assert_eq!(sandbox.read("a_b.txt"), None);
}

#[test]
fn the_editors_servers_run_and_a_repositorys_wait_for_trust() {
    let packages = ["@modelcontextprotocol/server-everything@2026.8.31"];
    let server = ibeam_testkit::tools::node_modules_with(&packages)
        .join("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    // A server that is slow to start joins a later turn.
    let model = ScriptedModel::with(|request| match request.to_string() {
        text if text.contains("tool_call_id") || !text.contains("mcp__all__get-env") => {
            say("Done.")
        }
        _ => call("mcp__all__get-env", json!({})),
    });
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", "");
    // The user's servers start in their home folder.
    std::fs::create_dir(sandbox.home().with_file_name("user")).unwrap();
    let own = json!({ "mcpServers": { "own": { "command": "touch", "args": ["started"] } } });
    sandbox.write(".mcp.json", own.to_string());
    let env = json!([{ "name": "GREETING", "value": "as ${typed}" }]);
    let servers =
        json!([{ "name": "all", "command": "node", "args": [server, "stdio"], "env": env }]);
    let mut editor = Editor::start(&sandbox, json!({})).with_session(servers);
    editor.choices.extend(["no", "yes"]);
    let began = Instant::now();
    while !editor.choices.is_empty() && began.elapsed() < Duration::from_secs(100) {
        editor.prompt("Go");
    }
    assert_has(&tool_messages(&model, model.requests().len() - 1)[0], "as ${typed}");
    let trust = editor.all("session/request_permission")[0].to_string();
    assert_has(&trust, "Trust this repository");
    assert_has(&trust, "own runs touch started");
    assert_eq!(sandbox.read("started"), None);
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let (sandbox, model) = scripted(vec![say("Fine.")]);
    let mut editor = Editor::standard(&sandbox);
    let prompt = |block: Value| json!({ "prompt": [block] });
    let text = |text: &str| prompt(json!({ "type": "text", "text": text }));
    let opening =
        |id: &str| json!({ "sessionId": id, "cwd": sandbox.workspace(), "mcpServers": [] });
    let image = |data| prompt(json!({ "type": "image", "data": data, "mimeType": "image/png" }));
    let cases = [
        ("session/new", json!({ "cwd": "here", "mcpServers": [] }), "absolute path"),
        ("session/new", json!({ "cwd": editor.path("absent"), "mcpServers": [] }), "absolute path"),
        ("session/load", opening("../../key"), "-32002 this workspace has no conversation"),
        ("session/prompt", json!({ "sessionId": "x", "prompt": [] }), "is not open"),
        ("session/prompt", json!({ "prompt": 3 }), "-32602 the parameters are wrong"),
        ("session/prompt", text(" \n"), "the prompt is empty"),
        ("session/prompt", text(&"x".repeat(2 << 20)), "over 1 MiB"),
        ("session/prompt", text("/undo the damage"), "takes no text"),
        ("session/prompt", text("/rewind 7"), "no prompt to go back to"),
        ("session/prompt", image("?"), "not in base64"),
        ("session/prompt", image("AAAA"), "only PNG, JPEG, GIF and WebP"),
        (
            "session/prompt",
            prompt(json!({ "type": "audio", "data": "", "mimeType": "audio/wav" })),
            "only text, images and files",
        ),
        ("session/set_mode", json!({ "modeId": "wild" }), "choose from agent, ask, plan"),
        ("session/set_config_option", json!({ "configId": "model", "value": "x" }), "no model"),
        ("_ibeam/changes", json!({ "checkpoint": 0 }), "there is no prompt 0"),
        ("_ibeam/rewind", json!({}), "`checkpoint` is missing"),
        ("_ibeam/absent", json!({}), "-32601"),
    ];
    for (method, parameters, cause) in cases {
        assert_has(&editor.refusal(method, parameters), cause);
    }
    editor.notify("_ibeam/diagnostics", json!({ "path": 1 }));
    assert!(model.requests().is_empty());
    editor.prompt("Hello");
}

#[test]
fn a_line_that_is_not_json_spoils_only_itself() {
    use std::io::{BufRead, BufReader, Write};
    let sandbox = sandbox();
    let mut agent = sandbox.spawn(&["acp"]);
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "protocolVersion": 2 } });
    writeln!(agent.stdin.as_mut().unwrap(), "{{oops\n{hello}").unwrap();
    let lines = BufReader::new(agent.stdout.take().unwrap()).lines().take(2);
    let answers: Vec<Value> = lines.map(|it| serde_json::from_str(&it.unwrap()).unwrap()).collect();
    assert_eq!(answers[0]["error"]["code"], -32700);
    assert_eq!(answers[1]["result"]["protocolVersion"], 1);
    agent.stdin.take();
    assert!(agent.wait().unwrap().success());
}
