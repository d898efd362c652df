//! One part's trouble, or one user's, stays theirs.

use std::io::Write;
use std::net::TcpStream;

use super::walls::grpc_status;
use super::*;

/// It says how much it will send, and sends none of it.
fn unfinished(replica: &Service, path: &str, token: &str, bytes: usize) -> TcpStream {
    let mut connection = TcpStream::connect(replica.address).unwrap();
    let head = format!("Authorization: Bearer {token}\r\nContent-Type: application/grpc");
    write!(
        connection,
        "POST {path} HTTP/1.1\r\nHost: x\r\n{head}\r\nContent-Length: {bytes}\r\n\r\n"
    )
    .unwrap();
    connection
}

#[test]
fn a_stuck_index_job_ends_at_its_deadline_and_health_names_it() {
    let site = Site::new();
    let mut replica = site.replica(&["--deadline-seconds", "3"]);
    let [stuck, other] =
        ["red", "blue"].map(|team| client_of(&replica, &site.token(&["ada", "--team", team])));
    files_sent(&stuck);
    stuck.ibeam(&["stop"]).succeeded();
    let objects = files_below(&site.host.home().join("server/objects/red"));
    for segment in objects.iter().filter(|path| path.parent().unwrap().ends_with("segments")) {
        // Opening it never returns.
        std::fs::remove_file(segment).unwrap();
        assert!(Command::new("mkfifo").arg(segment).status().unwrap().success());
    }
    replica.restart();
    get(&replica, "/healthz", "").is(200, "\nok\n");

    for _ in 0..2 {
        stuck.ibeam(&["index"]).failed_with("no answer after 3 s");
    }
    get(&replica, "/healthz", "").is(200, "degraded\nindex: a call to Lacking has been stuck for");
    check_tab(&stuck);
    stuck.ibeam(&["ask", "what?"]).succeeded();
    assert_eq!(files_sent(&other), 2);
    for client in [stuck, other] {
        client.ibeam(&["stop"]).succeeded();
    }
    let reader = site.token(&["reader"]);
    eventually(|| metric(&replica, &reader, "ibeam_lane_calls{lane=\"sync\"}") == 0.0);
}

#[test]
fn a_runaway_template_is_stopped_and_health_names_it() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let client = client_of(&replica, &site.token(&["ada"]));
    let spin = "{% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}\
                {% endfor %}{% endfor %}{% endfor %}";
    let template = site.host.home().join("prompts/task.j2");
    std::fs::create_dir(template.parent().unwrap()).unwrap();
    std::fs::write(&template, format!("{{% if instruction == 'spin' %}}{spin}{{% endif %}}Hello"))
        .unwrap();
    client.ibeam(&["ask", "spin"]).failed_with("task.j2, line 1: it ran too long");
    get(&replica, "/healthz", "").is(200, "prompts: task.j2 ran too long");

    std::fs::write(&template, spin).unwrap();
    assert_has(&client.ibeam(&["ask", "what?"]).succeeded().stderr, "The last good version");
    get(&replica, "/healthz", "").is(200, "settings: a mistake");
    site.token(&["bob"]);
    check_tab(&client);
}

#[test]
fn a_users_syncs_past_their_bound_are_shed_and_finish_later() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let [ada, bob] = ["ada", "bob"].map(|name| site.token(&[name]));
    let unfinished =
        [(); 12].map(|()| unfinished(&replica, "/ibeam.index.v1.Index/Upload", &ada, 9));
    eventually(|| metric(&replica, &bob, "ibeam_lane_calls{lane=\"sync\"}") == 12.0);
    let (adas, bobs) = (client_of(&replica, &ada), client_of(&replica, &bob));
    let indexing = adas.spawn(&["index", "--json"]);
    eventually(|| metric(&replica, &bob, "ibeam_lane_shed_total{lane=\"sync\"}") > 1.0);
    assert_eq!(files_sent(&bobs), 2);
    check_tab(&adas);
    drop(unfinished);
    assert_eq!(Outcome::of(indexing).succeeded().json()["files_sent"], 2);
}

#[test]
fn a_users_bytes_are_bounded_whether_declared_streamed_or_packed() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let [ada, bob] = ["ada", "bob"].map(|name| site.token(&[name]));
    let (lacking, large) = ("/ibeam.index.v1.Index/Lacking", vec![b' '; 4 << 20]);
    let calls = |lane| metric(&replica, &bob, &format!("ibeam_lane_calls{{lane=\"{lane}\"}}"));
    let held = (
        [(); 4].map(|()| unfinished(&replica, lacking, &ada, (64 << 20) - 4096)),
        [(); 32].map(|()| unfinished(&replica, CHAT, &ada, 32 << 20)),
    );
    eventually(|| (calls("sync"), calls("gateway")) == (4.0, 32.0));

    let request = ibeam_protocol::index::LackingRequest { key: large, ids: None };
    let packed = zstd::encode_all(&prost::Message::encode_to_vec(&request)[..], 1).unwrap();
    let packed = [&[1][..], &(packed.len() as u32).to_be_bytes(), &packed].concat();
    let streamed = |token| {
        let mut curl = curl(replica.address, CHAT, token);
        Answer::of(
            curl.args(["--header", "transfer-encoding: chunked", "--data", "{"]).spawn().unwrap(),
        )
    };
    assert_eq!([&ada, &bob].map(|token| grpc_status(&replica, lacking, token, &packed)), [8, 3]);
    chat(&replica, &ada).is(429, "1024 MiB from one user");
    streamed(&ada).is(429, "1024 MiB from one user");
    streamed(&bob).is(400, "JSON");

    drop(held);
    eventually(|| chat(&replica, &ada).status == 200);
}

#[test]
fn a_users_calls_in_a_minute_are_bounded() {
    let site = Site::new();
    let replica = site.replica(&[]);
    let [ada, bob] = ["ada", "bob"].map(|name| site.token(&[name]));
    let many = curl(replica.address, "/none?[0-12001]", &ada).output().unwrap().stdout;
    assert_has(&String::from_utf8_lossy(&many), "6000 other calls a minute from one user");
    get(&replica, "/metrics", &bob).is(200, "ibeam_lane_calls");
}

#[test]
fn users_take_turns_at_a_full_deployment() {
    let gate = Gate::new();
    let held = gate.clone();
    let site = Site::with(None, move |body| obliging(body).after(&held));
    site.configure("max_concurrent = 1");
    let replica = site.replica(&[]);
    let [greedy, modest] = ["ada", "bob"].map(|name| site.token(&[name]));
    let queued =
        || metric(&replica, &modest, "ibeam_pool_queued{pool=\"agent\",priority=\"background\"}");
    let mut chats =
        Vec::from_iter((0..8).map(|_| begin_chat(&replica, &greedy, "background", "Mine")));
    eventually(|| queued() == 7.0);
    chats.push(begin_chat(&replica, &modest, "background", "Please"));
    eventually(|| queued() == 8.0);
    gate.open();
    chats.into_iter().for_each(|chat| Answer::of(chat).is(200, "Hi"));
    assert_eq!(
        site.model.requests().iter().position(|it| it.body.to_string().contains("Please")),
        Some(2)
    );
}

#[test]
fn a_process_serves_only_its_parts() {
    let site = Site::new();
    let (replica, token) = (site.replica(&["--only", "tab,index"]), site.token(&["ada"]));
    let client = client_of(&replica, &token);
    check_tab(&client);
    assert_eq!(files_sent(&client), 2);
    client.ibeam(&["ask", "what?"]).failed_with("without the part `agent`");
    chat(&replica, &token).is(404, "without the part `gateway`");
}

#[test]
#[cfg(target_os = "linux")]
fn oversized_input_is_refused_within_a_gigabyte_of_memory() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let site = Site::new();
    let (replica, token) = (site.replica(&[]), site.token(&["ada"]));
    let cap = Rlimit { current: Some(1 << 30), maximum: Some(1 << 30) };
    prlimit(Pid::from_raw(replica.pid() as i32), Resource::Data, cap).unwrap();
    let unpacks_to_four_gigabytes = zstd::encode_all(&vec![0; 64 << 20][..], 1).unwrap().repeat(64);
    let length = (unpacks_to_four_gigabytes.len() as u32).to_be_bytes();
    let bomb = [&[1][..], &length, &unpacks_to_four_gigabytes].concat();
    for call in ["tab.v1.Tab/Complete", "index.v1.Index/Upload", "agent.v1.Agent/Converse"] {
        assert_eq!(grpc_status(&replica, &format!("/ibeam.{call}"), &token, &bomb), 8, "{call}");
    }
    chat(&replica, &token).is(200, "Hi");
    for call in ["tab.v1.Tab/Complete", "index.v1.Index/Upload", "accounts.v1.Accounts/Report"] {
        let claims_a_gigabyte = [0, 0x40, 0, 0, 0];
        assert_eq!(
            grpc_status(&replica, &format!("/ibeam.{call}"), &token, &claims_a_gigabyte),
            11
        );
    }
}

#[test]
fn a_server_that_is_told_to_stop_finishes_its_calls_and_stores_their_cost() {
    let gate = Gate::new();
    let held = gate.clone();
    let site = Site::with(None, move |body| obliging(body).after(&held));
    let mut replica = site.replica(&["--drain-seconds", "120"]);
    let chatting = begin_chat(&replica, &site.token(&["ada"]), "interactive", "Hello");
    site.model.wait_for_requests(1);
    replica.signal(Signal::TERM);
    eventually(|| TcpStream::connect(replica.address).is_err());
    gate.open();
    Answer::of(chatting).is(200, "Hi");
    assert!(replica.wait());
    assert_eq!(site.admin(&["users"])["users"][0]["usage"]["dollars"], 1.0);
}

#[test]
fn a_call_that_outlasts_the_drain_is_billed_and_the_successor_has_the_whole_limit() {
    let site = Site::with(None, |body| match body.to_string().contains("Forever") {
        true => obliging(body).after(&Gate::new()),
        false => obliging(body),
    });
    site.configure("max_concurrent = 1");
    let (mut replica, token) = (site.replica(&["--drain-seconds", "0"]), site.token(&["ada"]));
    let chatting = begin_chat(&replica, &token, "interactive", "Forever");
    site.model.wait_for_requests(1);
    replica.signal(Signal::TERM);
    assert!(replica.wait() && Answer::of(chatting).status == 0);
    assert_eq!(site.admin(&["users"])["users"][0]["usage"]["model_calls"], 1);
    replica.restart();
    Answer::of(begin_chat(&replica, &token, "tab", "Hello")).is(200, "Hi");
}
