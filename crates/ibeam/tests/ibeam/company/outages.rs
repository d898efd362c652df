//! Three replicas behind nginx, as `deploy/nginx.conf` has it, on PostgreSQL and S3.

use std::sync::atomic::{AtomicBool, Ordering};

use ibeam_testkit::tools::conda_with;

use super::*;
use crate::privacy::with_messages_unpacked;

const PLANTED: [&str; 5] = ["wombat", "quokka", "narwhal", "pangolin", "fetch_with"];
const STEPS: usize = 12;

fn nginx(folder: &Path, replicas: &[Service]) -> Service {
    let (address, mut site) =
        (lasting_address(), include_str!("../../../../../deploy/nginx.conf").to_owned());
    for (replica, number) in replicas.iter().zip(1..) {
        site = site.replace(&format!("ibeam-{number}:7800"), &replica.address.to_string());
    }
    let site = site
        .replace("443", &address.to_string())
        .replace("/etc/ibeam/tls", folder.to_str().unwrap());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"));
    let settings = format!(
        "user root; daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
         http {{ access_log off; {} {site} }}",
        temporary.concat()
    );
    std::fs::write(folder.join("nginx.conf"), settings).unwrap();
    let mut command = Command::new(conda_with("nginx=1.31.1").join("sbin/nginx"));
    command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    Service::start(address, command, Signal::KILL)
}

/// A conversation is slow, and appends a line with each of its steps.
fn counting(body: &Value) -> Step {
    let Some(messages) = body["messages"].as_array() else { return obliging(body) };
    match messages.iter().filter(|message| message["role"] == "tool").count() {
        STEPS => say("Finished."),
        done => replace("log.txt", "end", &format!("{done} end")).pause(Duration::from_millis(150)),
    }
}

#[test]
fn work_goes_on_through_every_outage_and_nothing_is_lost_or_left_readable() {
    let mut site = Site::with(Some((Postgres::start(), Bucket::start())), counting);
    let mut replicas =
        [(); 3].map(|()| site.replica(&["--behind-tls-proxy", "--drain-seconds", "1"]));
    let (folder, token) = (tempfile::tempdir().unwrap(), site.token(&["ada"]));
    let [certificate, _] = certify(folder.path());
    let proxy = nginx(folder.path(), &replicas);
    let [talker, typist, writer] = [(); 3].map(|()| {
        let mut client = sandbox();
        client.set("IBEAM_SERVER", format!("https://localhost:{}", proxy.address.port()));
        client.set("IBEAM_TOKEN", &token);
        client.set("SSL_CERT_FILE", &certificate);
        client
    });
    replicas
        .iter()
        .for_each(|replica| get(replica, "/metrics", &token).is(200, "ibeam_lane_calls"));

    // A conversation that is under way when the fault begins, with Tab asked throughout the rest.
    let through = |fault: &mut dyn FnMut()| {
        talker.write("log.txt", "end");
        let before = site.model.requests().len();
        let talking = talker.spawn(&["run", "--yes", "count the wombats"]);
        site.model.wait_for_requests(before + 2);
        fault();
        (0..3).for_each(|_| check_tab(&typist));
        Outcome::of(talking).succeeded();
        let counted: String = (0..STEPS).map(|number| format!("{number} ")).collect();
        assert_eq!(talker.read("log.txt").unwrap(), counted + "end");
    };
    let talkers_replica = |replicas: &[Service]| {
        replicas
            .iter()
            .position(|it| metric(it, &token, "ibeam_lane_calls{lane=\"agent\"}") > 0.0)
            .unwrap_or(0)
    };
    let is_health =
        |replica: &Service, part: &str| get(replica, "/healthz", "").text.contains(part);

    let is_over = AtomicBool::new(false);
    let acknowledged = std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            let mut acknowledged = 0;
            // Ends on a write that was acknowledged, which vouches for all the files before it.
            for number in 0..300 {
                writer
                    .write(&format!("quokka/narwhal{number}.py"), format!("pangolin = {number}\n"));
                if writer.ibeam(&["index"]).code == Some(0) {
                    acknowledged += 1;
                    if is_over.load(Ordering::SeqCst) {
                        break;
                    }
                }
                std::thread::sleep(Duration::from_millis(500));
            }
            acknowledged
        });
        let mut at = 0;
        through(&mut || {
            at = talkers_replica(&replicas);
            replicas[at].kill();
        });
        replicas[at].restart();
        through(&mut || {
            let drained = &mut replicas[talkers_replica(&replicas)];
            drained.signal(Signal::TERM);
            assert!(drained.wait());
            drained.restart();
        });

        let (postgres, bucket) = site.stores.as_mut().unwrap();
        through(&mut || {
            postgres.service.kill();
            eventually(|| replicas.iter().all(|it| is_health(it, "database: unreachable")));
        });
        get(&replicas[0], "/metrics", "unheard-of").is(503, "can't reach its database");
        postgres.service.restart();
        eventually(|| replicas.iter().all(|it| is_health(it, "\nok\n")));
        through(&mut || bucket.service.signal(Signal::STOP));
        bucket.service.signal(Signal::CONT);
        is_over.store(true, Ordering::SeqCst);
        writing.join().unwrap()
    });

    let mut seen = Vec::from_iter(replicas.iter().map(|it| get(it, "/metrics", &token).text));
    for replica in &mut replicas {
        replica.signal(Signal::TERM);
        assert!(replica.wait());
        replica.restart();
    }
    writer.ibeam(&["stop"]).succeeded();
    assert!(acknowledged > 1);
    eventually(|| writer.ibeam(&["whoami"]).code == Some(0));
    assert_eq!(files_sent(&writer), 0);

    let (postgres, bucket) = site.stores.as_ref().unwrap();
    let dump = postgres.client("pg_dump", "ibeam", "").succeeded().stdout;
    assert!(dump.contains("converse") && !dump.contains(&token));
    seen.extend([dump, proxy.said(), get(&replicas[0], "/", &token).text]);
    seen.extend(replicas.iter().chain([&postgres.service, &bucket.service]).map(Service::said));
    for path in
        [bucket.folder(), &site.host.home().join("server")].into_iter().flat_map(files_below)
    {
        let bytes = with_messages_unpacked(&std::fs::read(&path).unwrap_or_default());
        seen.push(format!("{} {}", path.display(), String::from_utf8_lossy(&bytes)));
    }
    let is_seen = |word: &&str| seen.iter().any(|text| text.contains(word));
    assert!(["segments", "\"ttlt_micros\""].iter().all(is_seen), "the scan reads the bucket");
    assert_eq!(PLANTED.iter().find(|word| is_seen(word)), None);
}
