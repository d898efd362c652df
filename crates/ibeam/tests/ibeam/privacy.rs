use crate::*;

/// Put together here, so that this file holds nothing that looks like a credential.
fn token() -> String {
    ["ghp", "_", "Zq7Xk2Lm9Pw4Rt6Yv8Bn3Cd5Fg1Hj0Ks2Ae4"].concat()
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.to_ascii_lowercase().windows(text.len()).any(|window| window == text.as_bytes())
}

/// The bytes as they went, and then each compressed message among them in the clear.
pub fn with_messages_unpacked(sent: &[u8]) -> Vec<u8> {
    const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    let mut clear = sent.to_vec();
    for start in (0..sent.len()).filter(|&start| sent[start..].starts_with(&ZSTD_MAGIC)) {
        let mut message = zstd::Decoder::new(&sent[start..]).unwrap().single_frame();
        // Those four bytes can also stand in something else, such as a program.
        let _ = std::io::copy(&mut message, &mut clear);
    }
    clear
}

#[test]
fn the_server_stores_no_identifier_file_name_or_prompt() {
    let failure =
        Step::http_error(400, json!({ "error": { "message": "cannot take wombatprompt" } }));
    let edit = replace("quokkadir/narwhalfile.py", "1", "platypusedit");
    let (sandbox, _model) = scripted(vec![edit, say("axolotlreply"), failure]);
    sandbox.write("quokkadir/narwhalfile.py", "def pangolinname():\n    return 1\n");
    assert_eq!(
        sandbox.ibeam(&["index", "--wait", "--json"]).succeeded().json()["chunks_embedded"],
        3
    );
    assert_has(&sandbox.ibeam(&["search", "pangolinname"]).succeeded().stdout, "narwhalfile");
    sandbox.ibeam(&["run", "--yes", "wombatprompt pangolinname"]).succeeded();
    sandbox.ibeam(&["run", "wombatprompt"]).failed_with("cannot take wombatprompt");

    let stored = files_below(&sandbox.home().join("server"));
    assert!(stored.iter().any(|path| path.to_str().unwrap().contains("segments")));
    let planted = ["quokka", "narwhal", "pangolin", "wombat", "platypus", "axolotl", "workspace"];
    for path in stored {
        let bytes =
            [path.to_str().unwrap().as_bytes(), &std::fs::read(&path).unwrap_or_default()].concat();
        assert_eq!(planted.iter().find(|word| holds(&bytes, word)), None, "in {}", path.display());
    }
}

#[test]
fn ignored_files_and_secrets_reach_neither_server_nor_provider() {
    let (host, model) = scripted(vec![
        read(".env")
            .call("read_file", json!({ "path": "vault/plan.txt" }))
            .call("read_file", json!({ "path": "build/out.txt" }))
            .call("read_file", json!({ "path": "settings.py" }))
            .call("grep", json!({ "pattern": "." }))
            .call("list_files", json!({}))
            .call("search_code", json!({ "query": "marker settings token" })),
        say("Done"),
    ]);
    let (server, mut client) = (host.serve(), sandbox());
    let wire = ibeam_testkit::delay_proxy(server.address, Duration::ZERO);
    client.connect(wire.address(), &server.token);
    client.write(".env", "MARKER=envhidden\n");
    client.write(".ibeamignore", "vault/\n");
    client.write(".gitignore", "build/\n");
    client.write("vault/plan.txt", "marker vaulthidden\n");
    client.write("vault/namehidden.txt", "marker\n");
    client.write("build/out.txt", "marker buildhidden\n");
    client.write("settings.py", format!("# marker visibleword\nTOKEN = \"{}\"\n", token()));
    client.ibeam(&["index", "--wait"]).succeeded();
    client.answering(&["ask", &format!("is {} the marker?", token())], "n\n").succeeded();

    let to_provider = json!(messages(&model, 1)).to_string().into_bytes();
    for sent in [with_messages_unpacked(&wire.sent()), to_provider] {
        assert!(holds(&sent, "visibleword") && holds(&sent, "<secret:"));
        for hidden in
            ["envhidden", "vaulthidden", "namehidden", "buildhidden", &token().to_lowercase()]
        {
            assert!(!holds(&sent, hidden), "{hidden} was sent");
        }
    }
}

#[test]
fn a_file_that_git_ignores_is_read_with_permission() {
    let (sandbox, model) = scripted(vec![read("out.txt"), say("Thanks.")]);
    sandbox.write(".gitignore", "out.txt\n");
    sandbox.write("out.txt", "built\n");
    assert_has(
        &sandbox.answering(&["ask", "what?"], "y\n").succeeded().stderr,
        "which git ignores?",
    );
    assert_eq!(tool_messages(&model, 1), ["1\tbuilt\n"]);
}

#[test]
fn a_placeholder_is_restored_in_its_own_file_only_and_never_exposed() {
    let sandbox = sandbox();
    let password = ["k9Xq2Lm7", "Pw4Rt6Yv8Bn3"].concat();
    sandbox.write("a.py", format!("db_password = \"{password}\"\n"));
    let shown = results_of(&sandbox, vec![read("a.py")]).remove(0);
    let placeholder = shown.split('"').nth(1).unwrap();
    assert!(placeholder.starts_with("<secret:"), "{shown}");
    let results = results_of(
        &sandbox,
        vec![
            write("b.py", placeholder),
            replace("README.md", "small", placeholder),
            replace("a.py", "db_password", "x"),
            replace("a.py", "\"<", &format!("\"{}<", token())),
            replace("a.py", &password[..4], "x"),
            replace("a.py", &format!("\"{placeholder}\""), &format!("\"{placeholder}\"  # rotate")),
        ],
    );
    let expected = [
        "not in this file",
        "not in this file",
        "would expose",
        "would expose",
        "not in the file",
        "Done.",
    ];
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_eq!(sandbox.read("a.py").unwrap(), format!("db_password = \"{password}\"  # rotate\n"));
}
