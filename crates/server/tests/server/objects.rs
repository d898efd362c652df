//! Runs' objects.

use ibeam_protocol::background::{ListRunsRequest, ReadRequest};
use tonic::Code::{InvalidArgument, Unavailable};

use crate::support::{Host, Member, RUN, check_error};

async fn check_objects(red: &Member, blue: &Member) {
    let rivals = (0..4).map(|number| async move { red.create(RUN, "outcome", &[number]).await });
    let taken = futures::future::try_join_all(rivals).await.unwrap();
    let winners: Vec<u8> = (0..4).filter(|&number| !taken[number as usize]).collect();
    assert_eq!(red.read("outcome").await.unwrap().unwrap(), winners);
    assert!(!red.create(RUN, "outcome", &winners).await.unwrap());

    red.fill(RUN, &["brief", "log/2", "log/10", "log/3", "log/4/deeper", "logs/1"]).await;
    assert_eq!(red.list("", "").await.unwrap(), ["brief", "outcome"]);
    assert_eq!(red.list("", "brief").await.unwrap(), ["outcome"]);
    assert_eq!(red.list("log", "").await.unwrap(), ["10", "2", "3"]);
    assert_eq!(red.list("log", "2").await.unwrap(), ["3"]);
    assert!(red.list("absent", "").await.unwrap().is_empty());
    assert_eq!(red.read("absent").await.unwrap(), None);

    assert_eq!((blue.read("brief").await.unwrap(), blue.ids().await), (None, vec![]));
    blue.remove("").await.unwrap();
    assert_eq!(red.ids().await, [RUN]);

    red.remove("log").await.unwrap();
    assert_eq!(red.read("log/4/deeper").await.unwrap(), None);
    assert_eq!(red.list("logs", "").await.unwrap(), ["1"]);
    for _ in 0..2 {
        red.remove("").await.unwrap();
    }
    assert_eq!(red.read("logs/1").await.unwrap(), None);
}

#[tokio::test]
async fn objects_are_made_once_kept_by_team_and_need_no_temporal() {
    let host = Host::start("").await;
    let red = host.member("red").await;
    check_objects(&red, &host.member("blue").await).await;
    assert!(red.ids().await.is_empty());
    assert!(!host.home.server().join("run").exists());
}

#[tokio::test]
#[ignore = "needs a bucket, in IBEAM_TEST_S3_URL"]
async fn a_bucket_keeps_objects_as_a_folder_does() {
    let url = std::env::var("IBEAM_TEST_S3_URL").unwrap();
    let host = Host::start(&format!("[storage]\nurl = \"{url}\"")).await;
    check_objects(&host.member("red").await, &host.member("blue").await).await;
}

#[tokio::test]
async fn removal_leaves_no_folder_and_no_half_written_file() {
    let host = Host::start("").await;
    let red = host.member("red").await;
    red.fill(RUN, &["brief", "work/steps/1/1"]).await;
    std::fs::write(host.runs().join(RUN).join("work/steps/1/2#1"), "from a crash").unwrap();
    red.remove("work/steps").await.unwrap();
    assert!(!host.runs().join(RUN).join("work").exists());
    red.remove("").await.unwrap();
    assert!(!host.runs().exists());
}

#[tokio::test]
async fn bad_ids_names_and_sizes_are_refused() {
    let host = Host::start("").await;
    let red = host.member("red").await;
    let (long, deep) = ("a".repeat(81), ["a"; 200].join("/"));
    for name in ["..", "../brief", "/brief", "a//b", "a/", "Brief", "a b", "é", "a#1", &long, &deep]
    {
        check_error(red.create(RUN, name, b"").await, InvalidArgument, "name");
        check_error(red.read(name).await, InvalidArgument, "name");
        check_error(red.list(name, "").await, InvalidArgument, "name");
        check_error(red.list("", name).await, InvalidArgument, "name");
        check_error(red.remove(name).await, InvalidArgument, "name");
    }
    check_error(red.create(RUN, "", b"").await, InvalidArgument, "name");
    for id in ["", "..", "0123", "0123456789AB", &long] {
        check_error(red.create(id, "brief", b"").await, InvalidArgument, "a run's id");
        let listed = red.client().list_runs(ListRunsRequest { key_id: id.into() }).await;
        check_error(listed, InvalidArgument, "a key's id");
    }
    check_error(red.client().read(ReadRequest::default()).await, InvalidArgument, "no run");
    let huge = vec![0; (32 << 20) + 1];
    check_error(red.create(RUN, "brief", &huge).await, InvalidArgument, "in parts");
    assert!(!host.runs().exists());

    red.fill(RUN, &["brief", "plans/1"]).await;
    for name in ["brief/1", "plans"] {
        check_error(red.create(RUN, name, b"").await, InvalidArgument, "an object and a folder");
    }
}

#[tokio::test]
async fn a_store_that_fails_is_an_outage_and_not_an_absence() {
    let host = Host::start("").await;
    let red = host.member("red").await;
    red.fill(RUN, &["brief"]).await;
    // A link to itself fails even for root.
    let (folder, aside) = (host.runs().join(RUN), host.runs().join("aside"));
    std::fs::rename(&folder, &aside).unwrap();
    std::os::unix::fs::symlink(&folder, &folder).unwrap();
    check_error(red.read("brief").await, Unavailable, "storage failed");
    check_error(red.list("", "").await, Unavailable, "storage failed");
    check_error(red.create(RUN, "outcome", b"").await, Unavailable, "storage failed");

    std::fs::remove_file(&folder).unwrap();
    std::fs::rename(&aside, &folder).unwrap();
    assert_eq!(red.list("", "").await.unwrap(), ["brief"]);
}
