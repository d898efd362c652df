//! Logging in, keys, TLS and admins.

use super::*;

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
