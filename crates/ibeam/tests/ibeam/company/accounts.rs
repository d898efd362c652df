//! Tokens, logging in, keys, TLS, and the walls between teams.

use super::*;

const ROUTES: [&str; 7] =
    ["/", "/metrics", "/v1/models", "/v1/models/agent", CHAT, "/v1/completions", "/v1/embeddings"];

/// From the protocol's own files, so that a new call can't be forgotten.
fn every_call() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../protocol/proto");
    let mut calls = Vec::new();
    for file in files_below(&folder).iter().filter(|file| !file.ends_with("watcher.proto")) {
        let (text, mut package, mut service) = (std::fs::read_to_string(file).unwrap(), "", "");
        for line in text.lines() {
            match Vec::from_iter(line.trim().split([' ', ';', '(']))[..] {
                ["package", name, ..] => package = name,
                ["service", name, ..] => service = name,
                ["rpc", name, ..] => calls.push(format!("/{package}.{service}/{name}")),
                _ => {}
            }
        }
    }
    calls
}

/// The status of a call that fails at once, or else 0. In HTTP/1.1, since curl can lose an HTTP/2
/// answer that comes before it has sent its request.
pub(super) fn grpc_status(replica: &Service, call: &str, token: &str, body: &[u8]) -> u32 {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, body).unwrap();
    let mut curl = curl(replica.address, call, token);
    curl.args(["--header", "content-type: application/grpc"]);
    if body[0] == 1 {
        curl.args(["--header", "grpc-encoding: zstd"]);
    }
    let text = Answer::of(
        curl.arg("--data-binary").arg(format!("@{}", file.path().display())).spawn().unwrap(),
    )
    .text;
    assert!(text.starts_with("HTTP/1.1 200"), "{call}: {text}");
    text.lines().find_map(|line| line.strip_prefix("grpc-status: ")?.parse().ok()).unwrap_or(0)
}

#[test]
fn every_route_and_call_refuses_a_token_that_is_absent_unknown_revoked_or_expired() {
    let site = Site::new();
    let [good, revoked] = ["ada", "bob"].map(|name| site.token(&[name]));
    let expired = site.token(&["cy", "--expires-in", "1s"]);
    let replica = site.replica(&[]);
    chat(&replica, &revoked).is(200, "Hi");
    let id = site.admin(&["token", "list"])["tokens"][1]["id"].as_str().unwrap().to_owned();
    site.host.ibeam(&["token", "revoke", &id]).succeeded();
    site.host.ibeam(&["token", "revoke", "%"]).failed_with("no token with that id");
    eventually(|| {
        [&revoked, &expired].iter().all(|it| get(&replica, "/metrics", it).status == 401)
    });

    let calls = every_call();
    assert!(calls.len() >= 30, "{calls:?}");
    let causes = ["needs a token", "does not know", "has been revoked", "has expired"];
    for (token, cause) in ["", "wrong", &revoked, &expired].into_iter().zip(causes) {
        ROUTES.iter().for_each(|route| get(&replica, route, token).is(401, cause));
        for call in &calls {
            assert_eq!(grpc_status(&replica, call, token, &[0; 5]), 16, "{call}");
        }
    }
    for call in &calls {
        let status = grpc_status(&replica, call, &good, &[0; 5]);
        assert!(
            ![12, 16].contains(&status) && (status == 7) == call.ends_with("Administer"),
            "{call}"
        );
    }
    let with_password = |path| {
        let mut curl = curl(replica.address, path, "");
        Answer::of(curl.args(["--user", &format!("any:{good}")]).spawn().unwrap()).status
    };
    assert_eq!(["/", "/metrics", "/v1/models"].map(with_password), [200, 401, 401]);
}

#[test]
fn another_team_reaches_nothing_even_with_the_same_key() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let [red, blue] = ["red", "blue"].map(|team| site.token(&["ada", "--team", team]));
    let mut client = client_of(&replica, &red);
    assert_eq!(files_sent(&client), 2);
    let stored = || files_below(&site.host.home().join("server/objects/red"));
    let before = stored();

    client.connect(replica.address, &blue);
    assert_eq!(files_sent(&client), 2);
    client.ibeam(&["index", "--forget"]).succeeded();
    client.ibeam(&["admin", "users"]).failed_with("only an admin");
    client
        .ibeam(&["admin", "drop-key", &"0".repeat(32), "--team", "red"])
        .failed_with("only an admin");
    assert!(before.iter().all(|path| stored().contains(path)) && !before.is_empty());
    client.connect(replica.address, &red);
    assert_eq!(files_sent(&client), 0);
}

#[test]
fn a_login_over_tls_lasts_and_its_token_goes_to_no_other_server() {
    let (site, mut client) = (Site::new(), sandbox());
    let [certificate, key] = certify(&site.host.home());
    let replica = site.replica(&["--tls-certificate", &certificate, "--tls-key", &key]);
    let (url, token) =
        (format!("https://localhost:{}", replica.address.port()), site.token(&["ada"]));
    client.answering(&["login", &url], &token).failed_with("certificate");
    client.set("SSL_CERT_FILE", &certificate);
    client.answering(&["login", &url], "wrong").failed_with("does not know this token");
    client.ibeam(&["whoami"]).failed_with("you use a private server");

    let logged_in = client.answering(&["login", &url], &format!("{token}\r\n")).succeeded();
    assert_has(&logged_in.stdout, "as ada of the team default");
    assert_has(&client.ibeam(&["ask", "what?"]).succeeded().stdout, "Finished.");
    assert!(!client.home().join("server").exists());
    let other = site.replica(&[]);
    let mut elsewhere = client.command(&["whoami"]);
    let elsewhere = elsewhere.env("IBEAM_SERVER", format!("http://{}", other.address)).spawn();
    Outcome::of(elsewhere.unwrap()).failed_with("needs a token");

    client.ibeam(&["logout"]).succeeded();
    client.ibeam(&["whoami"]).failed_with("you use a private server");
    let swapped =
        ["serve", "--listen", "127.0.0.1:0", "--tls-certificate", &key, "--tls-key", &key];
    site.host.ibeam(&swapped).failed_with("key.pem");
}

#[test]
fn a_teams_key_is_shared_and_replaced_and_what_the_old_one_sealed_is_deleted() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let [ada, bob] = ["ada", "bob"].map(|name| client_of(&replica, &site.token(&[name])));
    ada.commit_all();
    bob.git(&["clone", "-q", ada.workspace().to_str().unwrap(), "clone"]);
    let share = || {
        let key = ada.ibeam(&["key", "export"]).succeeded().stdout;
        let said = bob.answering(&["key", "import"], &key).succeeded().stdout;
        assert_eq!(files_sent(&ada), 2);
        let report = bob.ibeam(&["-C", "clone", "index", "--json"]).succeeded().json();
        assert_eq!(report["files_sent"], 0);
        said.trim_end_matches(['.', '\n']).rsplit(' ').next().unwrap().to_owned()
    };
    let old = share();
    bob.answering(&["key", "import"], "nonsense").failed_with("not an ibeam key");
    assert_has(&ada.ibeam(&["key", "replace"]).succeeded().stderr, &format!("key-{old}"));
    let new = share();

    assert_ne!(site.admin(&["drop-key", &old])["deleted_objects"], 0);
    let count =
        |id: &str| files_below(&site.host.home().join("server/objects/default").join(id)).len();
    assert!(count(&old) == 0 && count(&new) > 0);
}

#[test]
fn an_admin_works_from_afar_and_the_audit_log_has_who_did_what() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let admin = client_of(&replica, &site.token(&["root", "--admin"]));
    let token =
        admin.ibeam(&["admin", "token", "create", "ada", "--team", "red"]).succeeded().stdout;
    let ada = client_of(&replica, token.trim());
    ada.ibeam(&["ask", "wombat?"]).succeeded();
    ada.ibeam(&["admin", "user", "ada", "--team", "red", "--admin", "true"])
        .failed_with("only an admin");
    admin.ibeam(&["admin", "user", "eve"]).failed_with("has no user \"eve\"");
    admin.ibeam(&["admin", "team", "red", "--dollars-per-month", "nan"]).failed_with("from 0 to");
    admin.ibeam(&["admin", "token", "revoke", "--user", "ada", "--team", "red"]).succeeded();
    ada.ibeam(&["whoami"]).failed_with("has been revoked");

    let log = || admin.ibeam(&["admin", "audit", "--json"]).succeeded().json()["audit"].clone();
    eventually(|| log().as_array().unwrap().len() == 5);
    let done = Vec::from_iter(
        log().as_array().unwrap().iter().rev().map(|it| json!([it["user"], it["action"]])),
    );
    let expected = json!([
        ["", "create-token"],
        ["root", "create-token"],
        ["ada", "converse"],
        ["ada", "administer"],
        ["root", "revoke-user"]
    ]);
    assert_eq!(json!(done), expected);
    let table = admin.ibeam(&["admin", "audit", "--user", "ada"]).succeeded().stdout;
    assert_eq!(table.lines().count(), 3, "{table}");
}
