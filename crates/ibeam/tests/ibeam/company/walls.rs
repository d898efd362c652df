//! Every route and call, with a bad token and with another team's.

use ibeam_protocol::keys::RootKey;
use ibeam_protocol::{background, index};
use prost::Message;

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

/// In HTTP/1.1, since curl can lose an HTTP/2 answer that comes before it has sent its request.
fn grpc_answer(replica: &Service, call: &str, token: &str, body: &[u8]) -> String {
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
    text.lines()
        .filter(|line| !line.starts_with("date: "))
        .map(|line| format!("{line}\n"))
        .collect()
}

/// The status of a call that fails at once, or else 0.
pub(super) fn grpc_status(replica: &Service, call: &str, token: &str, body: &[u8]) -> u32 {
    let text = grpc_answer(replica, call, token, body);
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

enum Effect {
    Reads,
    Writes,
}

/// A request that names the one index or the one run. `None` for a call that can name neither.
fn request_for(call: &str, key: &[u8], object: &str) -> Option<(Effect, Vec<u8>)> {
    use Effect::{Reads, Writes};
    use background::*;
    use index::*;

    let (key, [file, snapshot, digest_id]) = (key.to_vec(), [1, 2, 3].map(|byte| vec![byte; 16]));
    let (key_id, name) = ("0".repeat(32), object.to_owned());
    let run = Some(Run { key_id: key_id.clone(), id: "0".repeat(12) });
    let (effect, message) = match call.rsplit('/').next().unwrap() {
        "Lacking" => {
            let ids = Some(Ids { nodes: vec![snapshot], files: vec![file] });
            (Reads, LackingRequest { key, ids }.encode_to_vec())
        }
        "Coverage" => {
            (Reads, CoverageRequest { key, snapshot, counts_only: false }.encode_to_vec())
        }
        "Search" => {
            let (query, rest) = ("brief outcome".into(), SearchRequest::default());
            (Reads, SearchRequest { key, snapshot, query, limit: 9, ..rest }.encode_to_vec())
        }
        "Lease" => (Reads, LeaseRequest { key, holder: file, snapshot }.encode_to_vec()),
        "Upload" => {
            let chunk = Chunk { start_line: 1, end_line: 1, text: name, digest_id, names: vec![] };
            let nodes = vec![Node { id: snapshot, nodes: vec![], files: vec![file.clone()] }];
            let files = vec![File { id: file, chunks: vec![chunk] }];
            (Writes, UploadRequest { key, files, nodes }.encode_to_vec())
        }
        "Embed" => {
            let digests = vec![Digest { id: digest_id, text: name }];
            (Writes, EmbedRequest { key, digests, background: false }.encode_to_vec())
        }
        "Forget" => (Writes, ForgetRequest { key }.encode_to_vec()),
        "Read" => (Reads, ReadRequest { run, name: "brief".into() }.encode_to_vec()),
        "List" => (Reads, ListRequest { run, ..ListRequest::default() }.encode_to_vec()),
        "ListRuns" => (Reads, ListRunsRequest { key_id }.encode_to_vec()),
        "Describe" => (Reads, DescribeRequest { run }.encode_to_vec()),
        "Start" => (Reads, StartRequest { run, attempts: 1, max_repairs: 0 }.encode_to_vec()),
        "Create" => (Writes, CreateRequest { run, name, sealed: vec![7] }.encode_to_vec()),
        "Remove" => (Writes, RemoveRequest { run, folder: String::new() }.encode_to_vec()),
        "Wake" => (Writes, WakeRequest { run }.encode_to_vec()),
        "Cancel" => (Writes, CancelRequest { run }.encode_to_vec()),
        "Locate" | "Converse" | "Merge" | "Rewrite" | "Prepare" | "Complete" | "NextEdit"
        | "Status" | "Embedder" | "Models" | "Probe" | "Identify" | "Administer" | "Report" => {
            return None;
        }
        new => panic!("say here what {new} can name"),
    };
    Some((effect, [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()))
}

#[test]
fn no_route_or_call_tells_another_team_anything_or_changes_what_this_one_has() {
    let (site, temporal) = (Site::new(), ibeam_testkit::Temporal::start());
    site.configure(&format!("[background]\ntemporal = '{}'", temporal.address()));
    let [owner, outsider] = ["crimson", "blue"].map(|team| site.token(&["ada", "--team", team]));
    let (replica, calls) = (site.replica(&[]), every_call());
    let key = RootKey::generate().unwrap().repository(b"shop").index.to_wire();
    let make = |call: &str, token: &str, object: &str| {
        let body = request_for(call, &key, object).map_or(vec![0; 5], |(_, body)| body);
        grpc_answer(&replica, call, token, &body)
    };
    let is_read = |call: &&String| matches!(request_for(call, &key, ""), Some((Effect::Reads, _)));
    let seen_by =
        |token| Vec::from_iter(calls.iter().filter(is_read).map(|it| make(it, token, "")));

    let nothing = seen_by(&outsider);
    make("/ibeam.index.v1.Index/Upload", &owner, "brief");
    for call in ["Create", "Start"] {
        make(&format!("/ibeam.background.v1.Background/{call}"), &owner, "brief");
    }
    let owned = seen_by(&owner);
    assert!(owned.iter().zip(&nothing).all(|(owned, nothing)| owned != nothing), "{owned:#?}");
    assert_eq!(seen_by(&outsider), nothing);

    chat(&replica, &owner).is(200, "Hi");
    for call in &calls {
        assert!(!make(call, &outsider, "outcome").contains("crimson"), "{call}");
        assert_eq!(seen_by(&owner), owned, "after {call}");
    }
    for route in ROUTES {
        assert!(!get(&replica, route, &outsider).text.contains("crimson"), "{route}");
    }
}
