//! Shared servers, as a company runs them.

mod accounts;
mod compartments;
mod dashboard;
mod events;
mod operations;
mod outages;
mod quiet;
mod replicas;
mod rules;
mod walls;

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use ibeam_testkit::{Bucket, Gate, Postgres, Service, lasting_address};
use rustix::process::Signal;

use crate::*;

const CHAT: &str = "/v1/chat/completions";

/// The replicas' common home, and their model.
struct Site {
    host: Sandbox,
    model: ScriptedModel,
    stores: Option<(Postgres, Bucket)>,
}

struct Answer {
    status: u16,
    /// With the headers.
    text: String,
}

/// It writes `note.txt` when it is told to take a note. A reply that isn't streamed costs a dollar.
fn obliging(body: &Value) -> Step {
    let last = body["messages"].as_array().and_then(|messages| messages.last());
    match last {
        None => say("return 42"),
        _ if body["stream"] != true => {
            let choice = json!({ "index": 0, "message": { "role": "assistant", "content": "Hi" } });
            let usage = json!({ "prompt_tokens": 7, "completion_tokens": 1000 });
            Step::raw(
                "application/json",
                json!({ "choices": [choice], "usage": usage }).to_string(),
            )
        }
        Some(last) if last["role"] == "user" && last.to_string().contains("take a note") => {
            write("note.txt", "noted\n")
        }
        Some(_) => say("Finished."),
    }
}

impl Site {
    /// On SQLite and a folder.
    fn new() -> Self {
        Self::with(None, obliging)
    }

    fn on_postgres_and_s3() -> Self {
        Self::with(Some((Postgres::start(), Bucket::start())), obliging)
    }

    fn with(
        stores: Option<(Postgres, Bucket)>,
        script: impl Fn(&Value) -> Step + Send + Sync + 'static,
    ) -> Self {
        let mut host = Sandbox::new(PROGRAM);
        for (name, value) in stores.iter().flat_map(|(_, bucket)| bucket.variables()) {
            host.set(name, value);
        }
        let site = Self { host, model: ScriptedModel::with(script), stores };
        site.configure("");
        site
    }

    /// `more` continues the table of the agent's deployment, `east`.
    fn configure(&self, more: &str) {
        let storage = self.stores.iter().map(|(postgres, _)| {
            format!("[storage]\nurl = 's3://ibeam/site'\ndatabase = '{}'\n", postgres.url("ibeam"))
        });
        let deployment = |name: &str| {
            let url = self.model.base_url();
            format!(
                "[[deployment]]\nname = '{name}'\napi = 'openai'\nbase_url = '{url}'\nmodel = '{name}-1'\n"
            )
        };
        self.host.configure(&format!(
            "{}{}roles = ['tab']\nfim = 'qwen'\n{}price = {{ input = 0, output = 1000 }}\n{more}\n",
            storage.collect::<String>(),
            deployment("typist"),
            deployment("east"),
        ));
    }

    fn replica(&self, options: &[&str]) -> Service {
        let address = lasting_address();
        let mut command = self.host.command(&["serve", "--listen", &address.to_string()]);
        command.args(options);
        Service::start(address, command, Signal::KILL)
    }

    fn token(&self, arguments: &[&str]) -> String {
        let created = self.host.ibeam(&[&["token", "create"], arguments].concat());
        created.succeeded().stdout.trim().to_owned()
    }

    fn admin(&self, arguments: &[&str]) -> Value {
        self.host.ibeam(&[&["admin", "--json"], arguments].concat()).succeeded().json()
    }
}

fn client_of(replica: &Service, token: &str) -> Sandbox {
    let mut client = sandbox();
    client.connect(replica.address, token);
    client
}

fn curl(address: SocketAddr, path: &str, token: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--include", "--max-time", "120", &format!("http://{address}{path}")]);
    if !token.is_empty() {
        curl.args(["--oauth2-bearer", token]);
    }
    curl.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    curl
}

fn get(replica: &Service, path: &str, token: &str) -> Answer {
    Answer::of(curl(replica.address, path, token).spawn().unwrap())
}

fn begin_chat(replica: &Service, token: &str, priority: &str, words: &str) -> Child {
    let body = json!({ "model": "agent", "messages": [{ "role": "user", "content": words }] });
    let mut curl = curl(replica.address, CHAT, token);
    curl.args(["--header", &format!("x-ibeam-priority: {priority}")]);
    curl.args(["--data", &body.to_string()]).spawn().unwrap()
}

fn chat(replica: &Service, token: &str) -> Answer {
    Answer::of(begin_chat(replica, token, "interactive", "Hello"))
}

fn metric(replica: &Service, token: &str, name: &str) -> f64 {
    let page = get(replica, "/metrics", token).text;
    page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
}

#[track_caller]
fn check_tab(client: &Sandbox) {
    let completed = client.ibeam(&["complete", "src/net.py", "--line", "4", "--column", "1"]);
    assert_has(&completed.succeeded().stdout, "return 42");
}

fn files_sent(client: &Sandbox) -> Value {
    client.ibeam(&["index", "--json"]).succeeded().json()["files_sent"].clone()
}

/// For `localhost`, and its own authority. Returns the certificate's file and the key's.
fn certify(folder: &Path) -> [String; 2] {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    [("certificate.pem", made.cert.pem()), ("key.pem", made.signing_key.serialize_pem())].map(
        |(name, text)| {
            std::fs::write(folder.join(name), text).unwrap();
            folder.join(name).display().to_string()
        },
    )
}

impl Answer {
    fn of(curl: Child) -> Self {
        let text = Outcome::of(curl).stdout;
        Self { status: text.split(' ').nth(1).and_then(|it| it.parse().ok()).unwrap_or(0), text }
    }

    #[track_caller]
    fn is(self, status: u16, part: &str) {
        assert!(
            self.status == status && self.text.contains(part),
            "no {status} {part:?}: {}",
            self.text
        );
    }
}
