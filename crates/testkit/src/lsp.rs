//! An editor that drives `ibeam lsp`.
//!
//! Paths are relative to the workspace. Offsets are bytes of a document's text, and travel as UTF-16
//! positions. A message is written as it is sent, and a reply is timed as it is read.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::Sandbox;

/// Long enough for a model to load on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// Kills the language server when it is dropped.
pub struct Editor {
    /// The result of `initialize`.
    pub initialized: Value,
    process: Child,
    shared: Arc<Shared>,
    workspace: PathBuf,
    documents: HashMap<String, Document>,
    requests: u64,
}

/// A request that has been sent.
#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub id: u64,
    pub sent: Instant,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub result: Value,
    pub error: Option<Value>,
    pub arrived: Instant,
}

struct Document {
    text: String,
    version: u64,
    cursor: usize,
}

struct Shared {
    input: Mutex<Option<ChildStdin>>,
    inbox: Mutex<Inbox>,
    arrival: Condvar,
}

#[derive(Default)]
struct Inbox {
    replies: HashMap<u64, Reply>,
    notifications: Vec<Value>,
    is_closed: bool,
}

impl Editor {
    /// An editor that shows progress and `ibeam/status`.
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::start_with(sandbox, json!({}))
    }

    /// Each of `params` replaces that parameter of `initialize`.
    pub fn start_with(sandbox: &Sandbox, params: Value) -> Self {
        let mut command = sandbox.command(&["lsp"]);
        let mut process = command.stderr(Stdio::inherit()).spawn().expect("ibeam to start");
        let input = Mutex::new(process.stdin.take());
        let shared = Arc::new(Shared { input, inbox: Mutex::default(), arrival: Condvar::new() });
        let (reader, output) = (shared.clone(), process.stdout.take().expect("the output"));
        std::thread::spawn(move || reader.read(output));
        let (workspace, documents) = (sandbox.workspace(), HashMap::new());
        let mut editor =
            Self { initialized: Value::Null, process, shared, workspace, documents, requests: 0 };
        let mut all = json!({
            "processId": null,
            "rootUri": editor.uri(""),
            "capabilities": { "window": { "workDoneProgress": true } },
            "initializationOptions": { "ibeam": { "status": true } },
        });
        for (name, value) in params.as_object().expect("an object") {
            all[name] = value.clone();
        }
        editor.initialized = editor.request("initialize", all);
        editor.notify("initialized", json!({}));
        editor
    }

    /// Starts, and waits until Tab is ready.
    #[track_caller]
    pub fn ready(sandbox: &Sandbox) -> Self {
        let editor = Self::start(sandbox);
        editor.wait_for_status("tab", "ready");
        editor
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn uri(&self, path: &str) -> String {
        url::Url::from_file_path(self.workspace.join(path)).expect("an absolute path").into()
    }

    /// The cursor goes where `▮` is, or else to the end. Nothing is written to disk.
    pub fn open(&mut self, path: &str, language: &str, text: &str) {
        let (cursor, text) = (text.find('▮').unwrap_or(text.len()), text.replacen('▮', "", 1));
        let item =
            json!({ "uri": self.uri(path), "languageId": language, "version": 1, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": item }));
        self.documents.insert(path.to_owned(), Document { text, version: 1, cursor });
    }

    pub fn close(&mut self, path: &str) {
        self.documents.remove(path);
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": self.uri(path) } }));
    }

    pub fn text(&self, path: &str) -> &str {
        &self.documents[path].text
    }

    pub fn cursor(&self, path: &str) -> usize {
        self.documents[path].cursor
    }

    /// Tells the server nothing: see [`Self::focus`].
    pub fn move_to(&mut self, path: &str, cursor: usize) {
        self.documents.get_mut(path).expect("an open document").cursor = cursor;
    }

    /// Tells the server that the cursor has come to rest.
    pub fn focus(&self, path: &str) {
        self.notify("ibeam/didFocus", self.at_cursor(path));
    }

    /// One change, which leaves the cursor after `text`.
    pub fn replace(&mut self, path: &str, range: Range<usize>, text: &str) {
        let place = json!({ "start": self.position(path, range.start), "end": self.position(path, range.end) });
        let uri = self.uri(path);
        let document = self.documents.get_mut(path).expect("an open document");
        document.cursor = range.start + text.len();
        document.text.replace_range(range, text);
        document.version += 1;
        let params = json!({
            "textDocument": { "uri": uri, "version": document.version },
            "contentChanges": [{ "range": place, "text": text }],
        });
        self.notify("textDocument/didChange", params);
    }

    /// A change for each key, at the cursor. `⌫` deletes the character before it.
    pub fn type_keys(&mut self, path: &str, keys: &str) {
        for key in keys.chars() {
            let cursor = self.cursor(path);
            match key {
                '⌫' => {
                    let start = self.text(path).floor_char_boundary(cursor.saturating_sub(1));
                    self.replace(path, start..cursor, "");
                }
                key => self.replace(path, cursor..cursor, key.encode_utf8(&mut [0; 4])),
            }
        }
    }

    /// Applies the protocol's `TextEdit`s, last first, as editors do.
    pub fn apply(&mut self, path: &str, edits: &Value) {
        for edit in edits.as_array().expect("a list of edits").iter().rev() {
            let text = edit["newText"].as_str().expect("an edit's text");
            self.replace(path, self.offsets(path, &edit["range"]), text);
        }
    }

    /// Asks for a completion at the cursor, as typing does, and does not wait.
    pub fn ask(&mut self, path: &str) -> Pending {
        let mut params = self.at_cursor(path);
        params["context"] = json!({ "triggerKind": 2 });
        self.send("textDocument/inlineCompletion", params)
    }

    /// What the completion at the cursor would replace, and with what.
    #[track_caller]
    pub fn complete(&mut self, path: &str) -> Option<(Range<usize>, String)> {
        let pending = self.ask(path);
        self.suggestion(path, &self.wait(pending))
    }

    /// The completion in a reply, read against the document as it is now.
    pub fn suggestion(&self, path: &str, reply: &Reply) -> Option<(Range<usize>, String)> {
        let item = reply.result["items"].get(0)?;
        Some((self.offsets(path, &item["range"]), item["insertText"].as_str()?.to_owned()))
    }

    /// Asks for a completion and takes it. Returns whether there was one.
    #[track_caller]
    pub fn accept(&mut self, path: &str) -> bool {
        self.complete(path).map(|(range, text)| self.replace(path, range, &text)).is_some()
    }

    /// The parameters that name a document and its cursor.
    pub fn at_cursor(&self, path: &str) -> Value {
        let position = self.position(path, self.cursor(path));
        json!({ "textDocument": { "uri": self.uri(path) }, "position": position })
    }

    pub fn position(&self, path: &str, offset: usize) -> Value {
        let before = &self.text(path)[..offset];
        let line = &before[before.rfind('\n').map_or(0, |end| end + 1)..];
        json!({ "line": before.matches('\n').count(), "character": line.encode_utf16().count() })
    }

    /// Panics unless both ends of the protocol's `range` are in the document.
    pub fn offsets(&self, path: &str, range: &Value) -> Range<usize> {
        let offset = |position: &Value| {
            let number = |name: &str| position[name].as_u64().expect("a position") as usize;
            let lines = self.text(path).split_inclusive('\n');
            let start: usize = lines.take(number("line")).map(str::len).sum();
            let units: Vec<u16> =
                self.text(path)[start..].encode_utf16().take(number("character")).collect();
            let before = String::from_utf16(&units).expect("a position between characters");
            assert!(units.len() == number("character") && !before.contains('\n'), "{position}");
            start + before.len()
        };
        offset(&range["start"])..offset(&range["end"])
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.shared.write(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Sends a message's body as it is.
    pub fn send_bytes(&self, body: &[u8]) {
        self.shared.write_bytes(body);
    }

    /// Sends a request, and does not wait. Null `params` are left out.
    pub fn send(&mut self, method: &str, params: Value) -> Pending {
        self.requests += 1;
        let mut message = json!({ "jsonrpc": "2.0", "id": self.requests, "method": method });
        if !params.is_null() {
            message["params"] = params;
        }
        let sent = Instant::now();
        self.shared.write(&message);
        Pending { id: self.requests, sent }
    }

    pub fn cancel(&self, pending: Pending) {
        self.notify("$/cancelRequest", json!({ "id": pending.id }));
    }

    #[track_caller]
    pub fn wait(&self, pending: Pending) -> Reply {
        self.wait_until(pending, Instant::now() + PATIENCE).expect("a reply")
    }

    /// `None` if no reply has come by then.
    pub fn wait_until(&self, pending: Pending, deadline: Instant) -> Option<Reply> {
        self.shared.wait(deadline, |inbox| inbox.replies.get(&pending.id).cloned())
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let pending = self.send(method, params);
        let reply = self.wait(pending);
        assert_eq!(reply.error, None, "{method} failed");
        reply.result
    }

    /// The parameters of each such notification so far.
    pub fn notifications(&self, method: &str) -> Vec<Value> {
        self.shared.inbox.lock().of(method).cloned().collect()
    }

    /// The parameters of the first such notification, past or future, that `is_wanted`.
    #[track_caller]
    pub fn wait_for(&self, method: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.expect(method, |inbox| inbox.of(method).find(|it| is_wanted(it)).cloned())
    }

    /// Waits until the latest status has `part`, which is "tab" or "index", in this state.
    #[track_caller]
    pub fn wait_for_status(&self, part: &str, state: &str) -> Value {
        self.expect("ibeam/status", |inbox| {
            let latest = inbox.of("ibeam/status").last()?;
            (latest[part]["state"] == state).then(|| latest[part].clone())
        })
    }

    /// Closes the server's input, and returns its exit status.
    pub fn hang_up(mut self) -> Option<i32> {
        self.shared.input.lock().take();
        self.exit_code()
    }

    /// Waits for the server to end by itself.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.shared.wait(Instant::now() + PATIENCE, |_| None::<()>);
        assert!(self.shared.inbox.lock().is_closed, "the language server is still running");
        self.process.wait().expect("the language server to end").code()
    }

    #[track_caller]
    fn expect(&self, method: &str, find: impl Fn(&Inbox) -> Option<Value>) -> Value {
        let found = self.shared.wait(Instant::now() + PATIENCE, find);
        assert!(found.is_some(), "it never came: {:#?}", self.notifications(method));
        found.unwrap_or_default()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Inbox {
    fn of<'a>(&'a self, method: &'a str) -> impl Iterator<Item = &'a Value> {
        self.notifications.iter().filter(move |it| it["method"] == method).map(|it| &it["params"])
    }
}

impl Shared {
    fn write(&self, message: &Value) {
        self.write_bytes(message.to_string().as_bytes());
    }

    /// A server that has ended shows as a reply that never comes.
    fn write_bytes(&self, body: &[u8]) {
        let message = [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat();
        let _ = self.input.lock().as_mut().map(|input| input.write_all(&message));
    }

    fn read(self: Arc<Self>, output: ChildStdout) {
        let mut output = BufReader::new(output);
        while let Some(body) = read_message(&mut output) {
            let arrived = Instant::now();
            let mut message: Value = serde_json::from_slice(&body).expect("JSON from the server");
            match (message["method"].is_string(), message["id"].as_u64()) {
                (true, Some(id)) => {
                    // Aside, since the input may be full until more of the output has been read.
                    let (shared, reply) =
                        (self.clone(), json!({ "jsonrpc": "2.0", "id": id, "result": null }));
                    std::thread::spawn(move || shared.write(&reply));
                }
                (false, Some(id)) => {
                    let (error, result) = (message.get("error").cloned(), message["result"].take());
                    self.inbox.lock().replies.insert(id, Reply { result, error, arrived });
                }
                (_, None) => self.inbox.lock().notifications.push(message),
            }
            self.arrival.notify_all();
        }
        self.inbox.lock().is_closed = true;
        self.arrival.notify_all();
    }

    fn wait<T>(&self, deadline: Instant, find: impl Fn(&Inbox) -> Option<T>) -> Option<T> {
        let mut inbox = self.inbox.lock();
        loop {
            let found = find(&inbox);
            if found.is_some() || inbox.is_closed || Instant::now() >= deadline {
                return found;
            }
            self.arrival.wait_until(&mut inbox, deadline);
        }
    }
}

fn read_message(output: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut headers = String::new();
    while !headers.ends_with("\r\n\r\n") {
        output.read_line(&mut headers).ok().filter(|&bytes| bytes > 0)?;
    }
    let length = headers.lines().next().and_then(|it| it.strip_prefix("Content-Length: "));
    let length = length.and_then(|it| it.parse().ok()).expect("only the protocol on the output");
    let mut body = Vec::new();
    output.take(length).read_to_end(&mut body).ok()?;
    Some(body)
}
