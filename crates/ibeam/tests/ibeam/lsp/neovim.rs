//! Real Neovim, with the configuration that docs/lsp.md gives.

use ibeam_testkit::tools::conda_with;

use super::*;

fn before_cursor(prompt: &str) -> String {
    let (prefix, rest) = prompt.split_once("<|fim_suffix|>").unwrap_or_default();
    [prefix, rest.split_once("<|fim_middle|>").unwrap_or_default().1].concat()
}

#[test]
fn neovim_shows_progress_and_accepts_a_completion_and_next_edits() {
    let (mut sandbox, _model) =
        tab_model("", |prompt| match before_cursor(prompt).ends_with(':') {
            true => say("\n        return name"),
            false => Step::new(),
        });
    git(&sandbox, &["init", "--quiet"]);
    sandbox.write(
        "hello.py",
        "def hello(name):\r\n    log(name, name=name)\r\n    if '😀' in name\r\n",
    );
    sandbox.write("show.py", "print(first)\nprint(second)\n");

    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_to_string(package.join("../../docs/lsp.md")).unwrap();
    let blocks = manual.split("```lua\n").skip(1).map(|it| it.split("```").next().unwrap());
    let (init, user) =
        (sandbox.home().join("init.lua"), package.join("tests/ibeam/lsp/neovim.lua"));
    std::fs::write(&init, blocks.collect::<String>()).unwrap();
    let programs = Path::new(PROGRAM).parent().unwrap().display();
    sandbox.set("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    for variable in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
        sandbox.set(variable, sandbox.home().join("neovim").display().to_string());
    }

    let mut neovim = sandbox.command_for(&conda_with("nvim=0.12.2").join("bin/nvim"));
    neovim.args(["--headless", "-n", "-u"]).arg(init).arg("-S").arg(user).arg("hello.py");
    Outcome::of(neovim.spawn().unwrap()).succeeded();
    assert_eq!(
        sandbox.read("hello.py").unwrap(),
        "def hello(who):\r\n    log(who, name=who)\r\n    if '😀' in who:\r\n        return who\r\n"
    );
    assert_eq!(sandbox.read("show.py").unwrap(), "log.info(first)\nlog.info(second)\n");
}
