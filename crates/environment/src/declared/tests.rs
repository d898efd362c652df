use super::*;

const DEVCONTAINER: &str = ".devcontainer.json";

fn parse(file: &str, text: &str) -> anyhow::Result<Declared> {
    let known = [("PATH", "/bin"), ("ODD", "${localEnv:PATH}")];
    Declared::parse(file, text, &known.map(|(name, value)| (name.into(), value.into())).into())
}

fn texts(steps: &[Vec<Command>]) -> Vec<Vec<&str>> {
    steps.iter().map(|step| step.iter().map(|command| &*command.text).collect()).collect()
}

#[test]
fn commands_run_in_the_specifications_order_whatever_the_files() {
    let text = r#"{
        "postAttachCommand": "e", "postStartCommand": "d", "initializeCommand": "never",
        "postCreateCommand": { "one": "c", "two": ["c", "two words"], "none": "" },
        "updateContentCommand": ["b"], "onCreateCommand": "replaced", "onCreateCommand": "a",
    }"#;
    let declared = parse(DEVCONTAINER, text).unwrap();
    assert_eq!(texts(&declared.install), [vec!["a"], vec!["b"], vec!["c", "c 'two words'"]]);
    assert_eq!(texts(&declared.start), [["d"], ["e"]]);
}

#[test]
fn variables_are_filled_in_once_and_the_shells_are_left() {
    let text = r#"{
        "workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}/api",
        "remoteEnv": { "PATH": "${containerEnv:PATH}:${containerEnv:A}", "GONE": null, "a.b": "" },
        "containerEnv": { "A": "${localEnv:NONE:x:y}", "GONE": 1, "B": "${localEnv:ODD}${env:TOKEN}" },
        "postCreateCommand": "echo ${HOME} ${X:-${containerWorkspaceFolder}} ${",
    }"#;
    let declared = parse(DEVCONTAINER, text).unwrap();
    let variables: Vec<_> =
        declared.variables.iter().map(|(it, to)| format!("{it}={to}")).collect();
    assert_eq!(variables, ["A=x:y", "B=${localEnv:PATH}", "PATH=/bin:x:y"]);
    let command = format!("cd ./api || exit; echo ${{HOME}} ${{X:-{PROJECT}/api}} ${{");
    assert_eq!(texts(&declared.install), [[command]]);
    assert_eq!(declared.aliases, ["/workspaces/project"]);
    assert_eq!(Vec::from_iter(declared.unset), ["TOKEN"]);
    assert!(declared.notices[0].contains("`a.b`"));
}

#[test]
fn any_words_survive_any_layout_and_reach_the_program_as_they_are() {
    let mut random = fastrand::Rng::with_seed(8);
    let pieces =
        ["a", " ", "'", "\"", "\\", "$X", "//", "/*", "*", ";", "é", "\n", "~", "=", "#", "!"];
    for _ in 0..100 {
        let mut word = || (0..random.usize(0..5)).map(|_| random.choice(pieces).unwrap()).collect();
        let words: Vec<String> = (0..4).map(|_| word()).collect();
        let mut gap = || random.choice(["", " ", "\n", "\t", " // \"a\": [\n", "/* , */"]).unwrap();
        let items = words.iter().map(|it| format!("{}{}{},", gap(), serde_json::json!(it), gap()));
        let items: String = items.collect();
        let text =
            format!(r#"{}{{"onCreateCommand":{}["printf", "%s\\0", {items}],}}"#, gap(), gap());
        let command = &parse(DEVCONTAINER, &text).unwrap().install[0][0].text;
        let output = std::process::Command::new("bash").args(["-c", command]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0", "{text}");
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_with_a_line() {
    let samples = [
        (
            CURSOR,
            r#"{"install": "é", "terminals": [{"name": "a", "command": "b"}], "ports": [{"port": 1}]}"#,
        ),
        (
            DEVCONTAINER,
            r#"{"workspaceFolder": "/workspaces/a/é", "remoteEnv": {"A": "${env:B:é}"}, "postStartCommand": {"a": ["b"]}}"#,
        ),
    ];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..4000 {
        let (file, sample) = random.choice(samples).unwrap();
        let mut text: Vec<_> = sample.chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len());
            let other = "{}[]\",:/$\\1.\n".chars().nth(random.usize(..16));
            text.splice(at..at + random.usize(..2), other);
        }
        if let Err(error) = parse(file, &String::from_iter(text)) {
            assert!(error.to_string().starts_with(&format!("{file}, line ")), "{error}");
            refused += 1;
        }
    }
    assert!((1000..3900).contains(&refused), "{refused}");
}
