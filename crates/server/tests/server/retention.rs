//! What a server deletes by itself.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::support::Host;

fn age(path: &Path, days: u64) {
    let time = SystemTime::now() - Duration::from_hours(24 * days + 1);
    File::open(path).unwrap().set_modified(time).unwrap();
}

#[tokio::test]
async fn runs_go_when_they_are_old_unfinished_or_abandoned() {
    let host = Host::start("").await;
    host.configure("[background]\nretention_days = 7");
    let red = host.member("red").await;
    // Each run's objects with their ages in days, and whether it stays.
    let runs: [(&[(&str, u64)], bool); 7] = [
        (&[("brief", 400), ("outcome", 6), ("result/0", 6), ("work/credentials", 400)], true),
        (&[("brief", 8), ("outcome", 7), ("log/1", 0)], false),
        (&[("work/source/0", 2), ("work/source/1", 0)], true),
        (&[("work/source/0", 1)], false),
        (&[("brief", 179), ("work/source/0", 179)], true),
        (&[("brief", 400), ("decisions/1", 3)], true),
        (&[("brief", 180), ("plans/1", 180)], false),
    ];
    let id = |number: usize| format!("{number:012}");
    for (number, (objects, _)) in runs.iter().enumerate() {
        for (name, days) in *objects {
            red.fill(&id(number), &[name]).await;
            age(&host.runs().join(id(number)).join(name), *days);
        }
    }
    let (being_made, empty, foreign) = (id(7), id(8), "not-a-run".to_owned());
    for (folder, days) in [(&being_made, 0), (&empty, 1), (&foreign, 400)] {
        std::fs::create_dir(host.runs().join(folder)).unwrap();
        age(&host.runs().join(folder), days);
    }

    host.server.expire_runs().await;
    let staying = (0..runs.len()).filter(|&number| runs[number].1).map(id).chain([being_made]);
    assert_eq!(red.ids().await, staying.collect::<Vec<_>>());
    let exists = |number, name| host.runs().join(id(number)).join(name).exists();
    assert_eq!([exists(0, "work"), exists(0, "result"), exists(4, "work")], [false, true, true]);
    assert!(host.runs().join(foreign).exists());
}
