//! The steps of docs/operations.md.

use ibeam_testkit::ClosedPort;

use super::*;

/// Leaves an index, a dollar of usage and a stopped server. Returns the client and its token.
fn use_and_stop(site: &Site) -> (Sandbox, String) {
    let (mut replica, token) = (site.replica(&[]), site.token(&["ada"]));
    let client = client_of(&replica, &token);
    chat(&replica, &token).is(200, "Hi");
    assert_eq!(files_sent(&client), 2);
    client.ibeam(&["stop"]).succeeded();
    replica.signal(Signal::TERM);
    assert!(replica.wait());
    (client, token)
}

fn check_restored(site: &Site, mut client: Sandbox, token: &str) {
    let replica = site.replica(&[]);
    client.connect(replica.address, token);
    assert_has(&client.ibeam(&["whoami"]).succeeded().stdout, "$1.00");
    assert_eq!(files_sent(&client), 0);
}

#[test]
fn a_copy_of_the_servers_folder_is_a_backup() {
    let (site, restored) = (Site::new(), Site::new());
    let (client, token) = use_and_stop(&site);
    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-a")
            .arg(site.host.home().join("server"))
            .arg(restored.host.home())
            .status()
            .unwrap()
            .success()
    );
    drop(site);
    check_restored(&restored, client, &token);
}

#[test]
fn a_dump_restores_postgres() {
    let site = Site::new();
    let postgres = Postgres::start();
    site.configure(&format!("[storage]\ndatabase = '{}'", postgres.url("ibeam")));
    let (client, token) = use_and_stop(&site);
    let dump = postgres.client("pg_dump", "ibeam", "").succeeded().stdout;
    postgres.client("psql", "postgres", "DROP DATABASE ibeam; CREATE DATABASE ibeam;").succeeded();
    assert_eq!(postgres.client("psql", "ibeam", &dump).succeeded().stderr, "");
    check_restored(&site, client, &token);
}

#[test]
fn tokens_from_before_there_were_users_still_work() {
    let site = Site::new();
    let token = site.token(&["ada", "--team", "red"]);
    let back_to_the_first_migration = "import sqlite3, sys
sqlite3.connect(sys.argv[1]).executescript('''
    DROP TABLE teams; DROP TABLE users; DROP TABLE revision; DROP TABLE usage; DROP TABLE shares;
    DROP TABLE audit; ALTER TABLE tokens DROP expires_at; ALTER TABLE tokens DROP revoked_at;
    DELETE FROM _sqlx_migrations WHERE version > 1''')";
    let mut python = site.host.command_for(Path::new("python3"));
    python
        .args(["-c", back_to_the_first_migration])
        .arg(site.host.home().join("server/accounts.sqlite"));
    Outcome::of(python.spawn().unwrap()).succeeded();
    let replica = site.replica(&[]);
    assert_has(
        &client_of(&replica, &token).ibeam(&["whoami"]).succeeded().stdout,
        "ada of the team red",
    );
}

#[test]
fn a_copied_folder_of_models_serves_with_no_hub() {
    sandbox().ibeam(&["index", "--wait"]).succeeded();
    let (mut site, no_hub) = (Site::new(), ClosedPort::new());
    let models = site.host.workspace().join("models");
    let hub = r#"${HF_HUB_CACHE:-${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}/hub}"#;
    let copy = format!("mkdir models && cp -RL \"{hub}/models--Xenova--all-MiniLM-L6-v2\" models");
    Outcome::of(site.host.command_for(Path::new("sh")).args(["-c", &copy]).spawn().unwrap())
        .succeeded();
    site.host.set("HF_HUB_CACHE", models.to_str().unwrap());
    site.host.set("HF_HUB_OFFLINE", "1");
    site.host.set("HF_ENDPOINT", no_hub.url());
    let replica = site.replica(&[]);
    let client = client_of(&replica, &site.token(&["ada"]));
    assert_eq!(
        client.ibeam(&["index", "--wait", "--json"]).succeeded().json()["chunks_embedded"],
        2
    );
}

#[test]
fn the_settings_for_compose_are_valid() {
    let settings = ibeam_host::settings::Settings::parse(
        include_str!("../../../../../deploy/config.toml"),
        "",
    );
    assert_eq!(settings.unwrap().storage.url.unwrap().scheme(), "s3");
}
