//! What an environment's commands can reach.

use std::net::TcpListener;

use serde_json::json;

use crate::fixture::*;

#[test]
fn only_an_install_has_the_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let reach = format!("(: < /dev/tcp/127.0.0.1/{})", listener.local_addr().unwrap().port());
    let settings = json!({ "install": reach, "start": reach }).to_string();
    let built = Worker::new().build(&[(CURSOR, &settings)]);
    has(built.notices(), "Connection refused");
    has(built.complaint(&reach), "Connection refused");
    has(built.call("shell", json!({ "command": "true", "unsandboxed": true })), "nothing was run");
}

#[test]
fn the_workers_folder_is_unreadable_even_inside_one_that_commands_see() {
    let Some(folder) = twins_folder() else {
        let worker = Worker::new();
        return succeeds(
            twin(&this_program(), &worker.folder)
                .env("PATH", path_with(&worker.folder))
                .env("SHOWN", &worker.folder),
        );
    };
    for file in ["visible", "worker/other", "client/key"] {
        write(&folder.join(file), "mark");
    }
    let worker = Worker::at(&folder);
    let _neighbour = worker.install("echo mark | tee ~/file > made", &[("theirs", "mark")]);
    let search = "cd \"$SHOWN\"; grep -rlx mark .";
    let built = worker.install(&format!("({search}) > found"), &[]);
    assert_eq!([built.output("cat found"), built.agent(search)], ["./visible"; 2]);
}

#[test]
fn an_install_has_the_machines_mirrors_and_certificates_but_not_its_tokens() {
    let Some(folder) = twins_folder() else {
        let worker = Worker::new();
        let mut twin = twin(&this_program(), &worker.folder);
        twin.env("HOME", worker.folder.join("person")).env_remove("XDG_CONFIG_HOME");
        twin.env("PIP_CONFIG_FILE", worker.folder.join("pip.conf"))
            .env_remove("NPM_CONFIG_USERCONFIG");
        return succeeds(twin.env("OTHER_TOKEN", "of the worker").env("UV_INDEX", "mirror"));
    };
    write(&folder.join("person/company.crt"), "certificate\n");
    write(&folder.join("pip.conf"), "index-url = mirror\n");
    let certificate = folder.join("person/company.crt");
    write(
        &folder.join("person/.npmrc"),
        format!("cafile={}\n_authToken=abc\n", certificate.display()),
    );
    let install =
        "{ cat \"$(cut -d= -f2 ~/.npmrc)\" ~/.pip/pip.conf; echo $UV_INDEX $OTHER_TOKEN; } > seen";
    let built = Worker::at(&folder).install(install, &[]);
    assert_eq!(built.output("cat seen"), "certificate\nindex-url = mirror\nmirror");
}
