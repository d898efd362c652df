//! The `shell` tool, with real commands in the real sandbox.

mod filters;
mod guard;
mod hidden;
mod killed;
mod leave;
mod processes;
mod work;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::*;

pub fn shell(command: &str) -> Step {
    call("shell", json!({ "command": command }))
}

/// A command with more arguments.
pub fn shell_with(command: &str, mut arguments: Value) -> Step {
    arguments["command"] = command.into();
    call("shell", arguments)
}

fn outputs<const N: usize>(sandbox: &Sandbox, commands: [&str; N]) -> [String; N] {
    results_of(sandbox, commands.map(shell).into()).try_into().unwrap()
}

/// Gives the sandbox's programs a home folder of their own, and returns it.
pub fn own_home(sandbox: &mut Sandbox, files: &[(&str, &str)]) -> PathBuf {
    let home = sandbox.home().with_file_name("person");
    std::fs::create_dir(&home).unwrap();
    files.iter().for_each(|(path, text)| sandbox.write(&format!("../person/{path}"), text));
    sandbox.set("HOME", home.to_str().unwrap());
    let cache = std::env::home_dir().unwrap().join(".cache/huggingface");
    sandbox.set("HF_HOME", std::env::var("HF_HOME").unwrap_or(cache.to_str().unwrap().into()));
    home
}

/// What a script prints when the user runs it.
pub fn outside(sandbox: &Sandbox, script: &str) -> String {
    let mut shell = sandbox.command_for(Path::new("/bin/sh"));
    Outcome::of(shell.args(["-ec", script]).spawn().unwrap()).succeeded().stdout
}

/// Starts a run that takes these steps, and then ends.
fn start(sandbox: &Sandbox, mut steps: Vec<Step>) -> (std::process::Child, ScriptedModel) {
    steps.push(say("Finished."));
    let model = ScriptedModel::start(steps);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    (sandbox.spawn(&["run", "--yes", "--json", "do it"]), model)
}

/// A number of seconds that tells this test's `sleep` from all others.
pub fn long_time() -> String {
    format!("600.{}", fastrand::u32(100_000_000..1_000_000_000))
}

pub fn sleepers(time: &str) -> usize {
    let wanted = format!("sleep\0{time}\0").into_bytes();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|it| std::fs::read(it.path().join("cmdline")).is_ok_and(|it| it == wanted))
        .count()
}

/// Hides bubblewrap from ibeam, as on a system that lacks it.
fn remove_sandbox(sandbox: &mut Sandbox) {
    let programs = "bash cat cut git grep mkdir setsid sleep touch";
    outside(
        sandbox,
        &format!("mkdir ../bin; for p in {programs}; do ln -s $(command -v $p) ../bin; done"),
    );
    sandbox.set("PATH", sandbox.home().with_file_name("bin").to_str().unwrap());
}

#[test]
fn a_command_gives_its_output_and_status() {
    let sandbox = sandbox();
    let commands =
        ["echo out; echo err >&2; echo made > new.txt", "printf 'é \"$x\"'; exit 3", ":"];
    let expected = ["out\nerr", "é \"$x\"\n[Exit status 3.]", "[Exit status 0.]"];
    assert_eq!(outputs(&sandbox, commands), expected);
    assert_eq!(sandbox.read("new.txt").unwrap(), "made\n");
}

#[test]
fn writes_stay_in_the_workspace_and_a_private_tmp_lasts() {
    let (sandbox, name) = (sandbox(), format!("/tmp/ibeam-test-{}", fastrand::u64(..)));
    let [_, kept, refused] = outputs(
        &sandbox,
        [
            &format!("echo kept > {name}; echo x > ../beside"),
            &format!("cat {name}"),
            "touch /usr/ibeam-test",
        ],
    );
    assert_eq!(kept, "kept");
    assert!(!Path::new(&name).exists() && sandbox.read("../beside").is_none());
    assert_has(&refused, "Read-only file system");
    assert_has(&refused, "unsandboxed: true");
}

#[test]
fn the_network_is_off_until_it_is_asked_for() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!("cat < /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"from outside"));
    let steps = vec![shell(&command), shell_with(&command, json!({ "network": true }))];
    let results = results_of(&sandbox(), steps);
    assert_has(&results[0], "run it again with network: true");
    assert_eq!(results[1], "from outside");
}

#[test]
fn output_keeps_its_start_and_end_and_loses_its_escapes() {
    let [long, coloured] =
        outputs(&sandbox(), ["seq 300000", r"printf '\e[31mred\e[0m \e]0;title\a\xff\r\n'"]);
    assert!(long.starts_with("1\n2\n") && long.ends_with("299999\n300000") && long.len() < 17_000);
    assert_has(&long, "bytes are left out here");
    assert_eq!(coloured, "red \u{fffd}");
}

#[test]
fn output_is_shown_while_the_command_runs_without_its_secrets() {
    let sandbox = sandbox();
    sandbox.write("say.sh", "printf api_key=q8Zr3Lw0; sleep 0.1; echo Xv7Tb2Nm5Kd9");
    let command = "sh say.sh; until [ -e seen ]; do sleep 0.02; done";
    let (mut ibeam, _model) = start(&sandbox, vec![shell(command)]);
    let mut events = BufReader::new(ibeam.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_has(
        &events.find(|event| event.contains("\"tool_output\"")).unwrap(),
        "api_key=<secret:",
    );
    sandbox.write("seen", "");
    assert!(!events.any(|event| event.contains("ran past its limit")));
    Outcome::of(ibeam).succeeded();
}

#[test]
fn bad_calls_are_refused_with_a_next_step() {
    let steps = vec![
        shell(" "),
        shell("echo \0"),
        shell(&format!("touch ran # {}", "long words ".repeat(10_000))),
        shell_with("touch ran", json!({ "timeout_s": -1 })),
        shell("echo '<secret:0123456789ab>' > ran"),
        call("shell_output", json!({ "id": 7 })),
    ];
    let (sandbox, errors) = (
        sandbox(),
        ["is empty", "a NUL", "write it to a file", "from 0 to", "placeholder", "no command 7"],
    );
    results_of(&sandbox, steps)
        .iter()
        .zip(errors)
        .for_each(|(result, error)| assert_has(result, error));
    assert_eq!(sandbox.read("ran"), None);
}
