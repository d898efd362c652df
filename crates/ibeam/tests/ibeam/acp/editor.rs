//! An editor with buffers and a user, on the official SDK's client.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use ibeam_testkit::tools::node_modules_with;

use crate::*;

pub struct Editor {
    relay: Child,
    incoming: Receiver<Value>,
    requests: u64,
    answers: HashMap<u64, Result<Value, Value>>,
    pub cwd: PathBuf,
    pub session: String,
    /// Every request and notification from ibeam. An update's method is its kind.
    pub heard: Vec<(String, Value)>,
    /// The options that the user picks, in turn. With none left, a question stays open.
    pub choices: VecDeque<&'static str>,
    open_question: Option<Value>,
    /// Unsaved text, by path in the workspace.
    pub buffers: BTreeMap<String, String>,
    /// What the user adds to a buffer just before ibeam's write reaches it.
    pub last_keystrokes: Option<&'static str>,
    /// If not, a write changes the buffer and then fails.
    pub can_save: bool,
    pub on_save: fn(&str) -> String,
}

impl Editor {
    /// As Zed is: it has the standard protocol alone.
    pub fn standard(sandbox: &Sandbox) -> Self {
        let can = json!({ "fs": { "readTextFile": true, "writeTextFile": true } });
        Self::start(sandbox, can).with_session(json!([]))
    }

    pub fn extended(sandbox: &Sandbox) -> Self {
        let can = json!({
            "fs": { "readTextFile": true, "writeTextFile": true },
            "session": { "notices": {} },
            "_meta": { "ibeam": { "version": 1 } },
        });
        Self::start(sandbox, can).with_session(json!([]))
    }

    pub fn start(sandbox: &Sandbox, capabilities: Value) -> Self {
        let mut node = sandbox.command_for(Path::new("node"));
        node.current_dir(node_modules_with(&["@agentclientprotocol/sdk@2.12.1"]));
        node.args(["--input-type=module", "--eval", include_str!("relay.mjs"), PROGRAM]);
        let mut relay = node.stderr(Stdio::inherit()).spawn().unwrap();
        let (lines, (sender, incoming)) =
            (BufReader::new(relay.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|it| sender.send(serde_json::from_str(&it).unwrap()))
        });
        let mut editor = Self {
            relay,
            incoming,
            requests: 0,
            answers: HashMap::new(),
            cwd: sandbox.workspace(),
            session: String::new(),
            heard: Vec::new(),
            choices: VecDeque::new(),
            open_question: None,
            buffers: BTreeMap::new(),
            last_keystrokes: None,
            can_save: true,
            on_save: str::to_owned,
        };
        let hello = json!({ "protocolVersion": 1, "clientCapabilities": capabilities });
        assert_eq!(editor.ask("initialize", hello)["protocolVersion"], 1);
        editor
    }

    pub fn with_session(mut self, servers: Value) -> Self {
        let opened = self.ask("session/new", json!({ "cwd": self.cwd, "mcpServers": servers }));
        self.session = opened["sessionId"].as_str().unwrap().to_owned();
        self
    }

    pub fn accepting_edits(mut self) -> Self {
        self.ask("session/set_config_option", json!({ "configId": "edits", "value": "accept" }));
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.cwd.join(name).to_str().unwrap().to_owned()
    }

    pub fn uri(&self, name: &str) -> String {
        url::Url::from_file_path(self.path(name)).unwrap().into()
    }

    /// The open session's id is added.
    pub fn begin(&mut self, method: &str, mut parameters: Value) -> u64 {
        if parameters["sessionId"].is_null() {
            parameters["sessionId"] = json!(self.session);
        }
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": parameters }));
        self.requests
    }

    #[track_caller]
    pub fn finish(&mut self, request: u64) -> Result<Value, Value> {
        self.until(|editor| editor.answers.contains_key(&request));
        self.answers.remove(&request).unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str, parameters: Value) -> Value {
        let request = self.begin(method, parameters);
        self.finish(request).unwrap()
    }

    /// The error's code and message.
    #[track_caller]
    pub fn refusal(&mut self, method: &str, parameters: Value) -> String {
        let request = self.begin(method, parameters);
        let error = self.finish(request).unwrap_err();
        format!("{} {}", error["code"], error["message"].as_str().unwrap())
    }

    pub fn begin_prompt(&mut self, text: &str) -> u64 {
        self.begin("session/prompt", json!({ "prompt": [{ "type": "text", "text": text }] }))
    }

    #[track_caller]
    pub fn prompt(&mut self, text: &str) -> Value {
        let request = self.begin_prompt(text);
        let response = self.finish(request).unwrap();
        assert_eq!(response["stopReason"], "end_turn");
        response
    }

    pub fn notify(&mut self, method: &str, parameters: Value) {
        self.send(json!({ "method": method, "params": parameters }));
    }

    pub fn cancel_request(&mut self, request: u64) {
        self.send(json!({ "cancel": request }));
    }

    #[track_caller]
    pub fn wait_for_question(&mut self) {
        self.until(|editor| editor.open_question.is_some());
    }

    pub fn choose(&mut self, option: &str) {
        let result = json!({ "outcome": { "outcome": "selected", "optionId": option } });
        let question = self.open_question.take().unwrap();
        self.send(json!({ "question": question, "result": result }));
    }

    pub fn all(&self, method: &str) -> Vec<&Value> {
        self.heard.iter().filter(|it| it.0 == method).map(|it| &it.1).collect()
    }

    pub fn said(&self) -> String {
        let chunks = self.all("agent_message_chunk").into_iter();
        chunks.map(|it| it["content"]["text"].as_str().unwrap()).collect()
    }

    /// Each as its updates have left it.
    pub fn calls(&self) -> Vec<Value> {
        let mut calls: Vec<_> = self.all("tool_call").into_iter().cloned().collect();
        for update in self.all("tool_call_update") {
            let call = calls.iter_mut().find(|it| it["toolCallId"] == update["toolCallId"]);
            call.unwrap().as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
        }
        calls
    }

    #[track_caller]
    pub fn until(&mut self, condition: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !condition(self) {
            assert!(Instant::now() < deadline, "it never happened: {:#?}", self.heard);
            if let Ok(message) = self.incoming.recv_timeout(Duration::from_millis(20)) {
                self.take(message);
            }
        }
    }

    /// Closes ibeam's input, and gives its exit status.
    pub fn quit(&mut self) -> Option<i32> {
        self.relay.stdin.take();
        self.relay.wait().unwrap().code()
    }

    fn send(&mut self, message: Value) {
        writeln!(self.relay.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn take(&mut self, message: Value) {
        if let Some(id) = message["id"].as_u64() {
            let answer = message.get("error").cloned().map_or(Ok(message["result"].clone()), Err);
            self.answers.insert(id, answer);
            return;
        }
        let (method, parameters) = (message["method"].as_str().unwrap(), &message["params"]);
        self.heard.push((method.to_owned(), parameters.clone()));
        let answer = match method {
            "session/request_permission" => {
                self.open_question = Some(message["question"].clone());
                return self.choices.pop_front().into_iter().for_each(|it| self.choose(it));
            }
            "_ibeam/unsavedFiles" => {
                Ok(json!({ "paths": Vec::from_iter(self.buffers.keys().map(|it| self.path(it))) }))
            }
            "fs/read_text_file" => self.read(parameters),
            "fs/write_text_file" => self.save(parameters),
            _ => return,
        };
        self.send(match answer {
            Ok(result) => json!({ "question": message["question"], "result": result }),
            Err(error) => json!({ "question": message["question"], "error": error }),
        });
    }

    fn name_in(&self, parameters: &Value) -> String {
        let path = Path::new(parameters["path"].as_str().unwrap());
        path.strip_prefix(&self.cwd).unwrap().to_str().unwrap().to_owned()
    }

    /// As Zed does, it gives plain newlines and no BOM.
    fn read(&self, parameters: &Value) -> Result<Value, String> {
        let name = self.name_in(parameters);
        let saved = || std::fs::read_to_string(self.path(&name)).map_err(|it| it.to_string());
        let text = self.buffers.get(&name).cloned().map_or_else(saved, Ok)?;
        Ok(json!({ "content": text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }))
    }

    fn save(&mut self, parameters: &Value) -> Result<Value, String> {
        let name = self.name_in(parameters);
        let buffer = self.buffers.get_mut(&name).unwrap();
        buffer.extend(self.last_keystrokes.take());
        if parameters["_meta"]["ibeam"]["expected"].as_str().is_some_and(|it| it != buffer) {
            return Err("the buffer has changed".to_owned());
        }
        let text = (self.on_save)(parameters["content"].as_str().unwrap());
        if !self.can_save {
            *buffer = text;
            return Err("the disk is full".to_owned());
        }
        std::fs::write(self.path(&name), text).unwrap();
        self.buffers.remove(&name);
        Ok(json!({}))
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.quit();
    }
}
