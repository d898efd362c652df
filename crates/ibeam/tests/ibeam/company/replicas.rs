//! What must hold across replicas, on both kinds of storage.

use std::time::SystemTime;

use super::*;

#[test]
fn on_sqlite_and_a_folder() {
    check(&Site::new());
}

#[test]
fn on_postgres_and_s3() {
    check(&Site::on_postgres_and_s3());
}

fn check(site: &Site) {
    let mut replicas = [(); 2].map(|()| site.replica(&[]));
    both_write_one_index(site, &mut replicas);
    a_budget_holds(site, &mut replicas);
    a_rate_limit_holds(site, &replicas);
    a_providers_limit_holds(site, &replicas);

    site.admin(&["token", "revoke", "--user", "spender"]);
    let audit = site.admin(&["audit", "--limit", "1"])["audit"].clone();
    assert_eq!(audit[0]["detail"], "spender of default");
    assert_eq!(site.admin(&["teams"])["teams"][0]["name"], "default");
}

fn model_calls(replica: &Service, token: &str) -> Value {
    let identity = client_of(replica, token).ibeam(&["whoami", "--json"]).succeeded().json();
    identity["user"]["usage"]["model_calls"].clone()
}

fn both_write_one_index(site: &Site, replicas: &mut [Service; 2]) {
    let (token, first) = (site.token(&["writer"]), sandbox());
    first.commit_all();
    let key = first.ibeam(&["key", "export"]).succeeded().stdout;
    let mut clients =
        [("quince", &replicas[0]), ("medlar", &replicas[1])].map(|(word, replica)| {
            let mut client = Sandbox::new(PROGRAM);
            client.git(&["clone", "-q", first.workspace().to_str().unwrap(), "."]);
            client.write("own.py", format!("def {word}():\n    pass\n"));
            client.connect(replica.address, &token);
            client.set("IBEAM_KEY", &key);
            (word, client)
        });
    for indexing in clients.each_ref().map(|(_, client)| client.spawn(&["index"])) {
        Outcome::of(indexing).succeeded();
    }
    replicas.iter_mut().for_each(Service::restart);
    for ((word, client), other) in clients.iter_mut().zip(replicas.iter().rev()) {
        client.connect(other.address, &token);
        assert_eq!(files_sent(client), 0);
        assert_has(&client.ibeam(&["search", word]).succeeded().stdout, "own.py");
        let hits = client.ibeam(&["search", "quince medlar"]).succeeded().stdout;
        assert_eq!(["quince", "medlar"].iter().filter(|it| hits.contains(**it)).count(), 1);
    }
}

fn a_budget_holds(site: &Site, replicas: &mut [Service; 2]) {
    site.token(&["spender"]);
    site.admin(&["user", "spender", "--dollars-per-month", "2"]);
    // A new token makes each replica look at the accounts.
    let token = site.token(&["spender"]);
    replicas.iter().for_each(|replica| chat(replica, &token).is(200, "Hi"));
    eventually(|| replicas.iter().all(|replica| model_calls(replica, &token) == 2));
    replicas[0].restart();
    replicas.iter().for_each(|replica| chat(replica, &token).is(429, "budget of $2.00"));
    client_of(&replicas[1], &token).ibeam(&["ask", "what?"]).failed_with("budget of $2.00");
    chat(&replicas[0], &site.token(&["other"])).is(200, "Hi");

    let users = site.admin(&["users"])["users"].clone();
    let spender = users.as_array().unwrap().iter().find(|it| it["name"] == "spender").unwrap();
    let usage =
        json!({ "model_calls": 2, "input_tokens": 14, "output_tokens": 2000, "dollars": 2.0 });
    assert_eq!(spender["usage"], usage);
    site.admin(&["user", "spender", "--dollars-per-month", "none"]);
    eventually(|| chat(&replicas[1], &token).status == 200);
}

fn a_rate_limit_holds(site: &Site, [first, second]: &[Service; 2]) {
    site.admin(&["team", "hasty", "--requests-per-minute", "2"]);
    let minute = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60;
    // Again, if the minute ends meanwhile.
    let third = (0..5).find_map(|number| {
        let (began, token) = (minute(), site.token(&[&format!("user{number}"), "--team", "hasty"]));
        (0..2).for_each(|_| chat(first, &token).is(200, "Hi"));
        eventually(|| model_calls(second, &token) == 2);
        Some(chat(second, &token)).filter(|_| minute() == began)
    });
    third.unwrap().is(429, "limit of 2 requests a minute");
}

fn a_providers_limit_holds(site: &Site, replicas: &[Service; 2]) {
    let before = site.model.requests().len();
    site.configure("requests_per_minute = 6");
    let (token, fresh) = (site.token(&["crowd"]), [(); 2].map(|()| site.replica(&[])));
    replicas.iter().for_each(|replica| replica.signal(Signal::KILL));
    let send = || {
        let chats = Vec::from_iter(
            fresh.iter().cycle().take(12).map(|it| begin_chat(it, &token, "tab", "Hello")),
        );
        chats.into_iter().map(Answer::of).for_each(|it| assert!([200, 429].contains(&it.status)));
        site.model.requests().len() - before
    };
    eventually(|| send() >= 6);
    assert_eq!(send(), 6);
    site.configure("");
    eventually(|| {
        fresh.iter().all(|it| Answer::of(begin_chat(it, &token, "tab", "Hello")).status == 200)
    });
}
