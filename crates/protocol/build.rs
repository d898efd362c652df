const FILES: [&str; 8] = [
    "accounts.proto",
    "chat.proto",
    "agent.proto",
    "background.proto",
    "index.proto",
    "system.proto",
    "tab.proto",
    "watcher.proto",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    let mut builder =
        tonic_prost_build::configure().build_transport(false).boxed(".ibeam.agent.v1.Task.duty");
    // Transcripts store these messages as JSON, so their field names are a stored format too.
    for package in [".ibeam.accounts.v1", ".ibeam.chat.v1", ".ibeam.agent.v1"] {
        builder = builder
            .type_attribute(package, "#[derive(serde::Serialize, serde::Deserialize)]")
            .message_attribute(package, "#[serde(default)]")
            .enum_attribute(package, "#[serde(rename_all = \"snake_case\")]");
    }
    builder.compile_fds(protox::compile(FILES, ["proto"])?)?;
    Ok(())
}
