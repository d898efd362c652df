//! The dashboard, in Chromium. Its picture is left in Cargo's `tmp` folder, as `dashboard.png`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::*;

fn open_in_chromium(replica: &Service, token: &str, picture: &str) -> String {
    let is_here = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let named = std::env::var("CHROMIUM").ok();
    let program =
        named.as_deref().or_else(|| ["chromium", "chromium-browser"].into_iter().find(is_here));
    let (mut chromium, profile) = (Command::new(program.unwrap()), tempfile::tempdir().unwrap());
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
    ]);
    chromium.args([
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]);
    chromium.args([
        "--no-proxy-server",
        "--hide-scrollbars",
        "--window-size=1280,1300",
        "--dump-dom",
    ]);
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.arg(format!("--screenshot={}/{picture}", env!("CARGO_TARGET_TMPDIR")));
    let output = chromium.arg(format!("http://any:{token}@{}/", replica.address)).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_admin_sees_every_team_and_a_member_only_their_own() {
    let crowd = Arc::new(AtomicU64::new(1));
    let at_once = crowd.clone();
    let site = Site::with(None, move |body| {
        let slowness = Duration::from_millis(8 + at_once.load(Ordering::SeqCst).pow(2));
        match body.to_string().contains("Tell a story") {
            true => (0..8).fold(Step::new(), |step, _| step.pause(slowness).text("and so on ")),
            false => obliging(body).pause(slowness * 5),
        }
    });
    site.configure("max_concurrent = 6");
    let replica = site.replica(&[]);
    let (admin, blue) =
        (site.token(&["grace", "--admin"]), site.token(&["<b>bob</b>", "--team", "blue"]));
    site.admin(&["team", "red", "--dollars-per-month", "50"]);
    let red = site.token(&["ada", "--team", "red"]);
    let story = json!({ "model": "agent", "stream": true, "messages": [{ "role": "user", "content": "Tell a story" }] });
    for load in 1..=6 {
        crowd.store(load, Ordering::SeqCst);
        let tell = |_| {
            curl(replica.address, CHAT, &red).args(["--data", &story.to_string()]).spawn().unwrap()
        };
        Vec::from_iter((0..load).map(tell))
            .into_iter()
            .for_each(|it| Answer::of(it).is(200, "[DONE]"));
    }
    let client = client_of(&replica, &red);
    client.ibeam(&["run", "--yes", "take a note"]).succeeded();
    let run =
        site.host.home().join(format!("server/objects/red/{}/runs/0123456789ab", "0".repeat(32)));
    std::fs::create_dir_all(&run).unwrap();
    std::fs::write(run.join("brief"), "sealed").unwrap();
    eventually(|| get(&replica, "/", &admin).text.contains("<details"));

    let page = open_in_chromium(&replica, &admin, "dashboard.png");
    let parts =
        ["Healthy", "class=\"band\"", "<circle", "Agent runs", "of $50.00", "Step 2", "Indexes: 1"];
    parts.iter().for_each(|part| assert_has(&page, part));
    assert!(
        page.contains("0123456789ab") && page.contains("&lt;b&gt;bob") && !page.contains("<b>")
    );

    let page = open_in_chromium(&replica, &blue, "dashboard-of-a-member.png");
    assert_has(&page, "Indexes: 0");
    for others in [">ada", " ada ", "grace", ">red", "<details", "0123456789ab"] {
        assert!(!page.contains(others), "{others} in {page}");
    }
}

#[test]
fn a_month_that_cost_less_than_a_cent_does_not_read_as_free() {
    let site = Site::with(None, |_| Step::new().text("Yes."));
    let (replica, token) = (site.replica(&[]), site.token(&["ada"]));
    let question = json!({ "model": "agent", "stream": true, "messages": [{ "role": "user", "content": "Well?" }] });
    let asking =
        curl(replica.address, CHAT, &token).args(["--data", &question.to_string()]).spawn();
    Answer::of(asking.unwrap()).is(200, "Yes.");
    eventually(|| get(&replica, "/", &token).text.contains("Usage this month: $0.0010<"));
}
