//! Standard input, mended so that the library can read it.
//!
//! The library stops at the first message that isn't strict JSON, and drops one whose URI isn't
//! strict either. Editors send both: Neovim passes on bytes that aren't UTF-8, VS Code half of a
//! surrogate pair, and others leave the brackets in `[id].tsx` as they are.

use std::io::{BufRead, Read};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::sync::oneshot;

const MAX_MESSAGE_BYTES: u64 = 256 << 20;
const MAX_HEADER_BYTES: u64 = 1024;
/// How long replies that are under way may take, once the editor has gone.
const PARTING: Duration = Duration::from_millis(500);

/// The messages, and a future that completes a moment after the last of them.
pub(super) fn mended() -> (DuplexStream, impl Future<Output = anyhow::Result<()>>) {
    let (mut writer, reader) = tokio::io::duplex(1 << 16);
    let (report, outcome) = oneshot::channel();
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        let mut pass_on = || {
            while let Some(body) = read_message(&mut input)? {
                let Some(body) = mend(&body) else {
                    eprintln!("ibeam: ignored a message that is not JSON-RPC");
                    continue;
                };
                let message = format!("Content-Length: {}\r\n\r\n{body}", body.len());
                if futures::executor::block_on(writer.write_all(message.as_bytes())).is_err() {
                    break;
                }
            }
            anyhow::Ok(())
        };
        let result = pass_on();
        // The library takes any end of its input for a good one, so a bad one leaves it open.
        _ = report.send(result.map_err(|error| (error, writer)));
    });
    let ended = async move {
        outcome.await?.map_err(|(error, _)| error)?;
        tokio::time::sleep(PARTING).await;
        Ok(())
    };
    (reader, ended)
}

fn read_message(input: &mut impl BufRead) -> anyhow::Result<Option<Vec<u8>>> {
    const NOT_LSP: &str = "the input is not the Language Server Protocol: a message must start \
                           with a Content-Length header. Have an editor start this command";
    let mut length = None;
    let length = loop {
        let mut header = String::new();
        if input.take(MAX_HEADER_BYTES).read_line(&mut header).context(NOT_LSP)? == 0 {
            return Ok(None);
        }
        if header.trim().is_empty() {
            match length {
                Some(length) => break length,
                None => continue,
            }
        }
        match header.split_once(':').context(NOT_LSP)? {
            (name, value) if name.eq_ignore_ascii_case("content-length") => {
                length = Some(value.trim().parse::<u64>().context(NOT_LSP)?);
            }
            (name, _) => ensure!(name.eq_ignore_ascii_case("content-type"), NOT_LSP),
        }
    };
    ensure!(length <= MAX_MESSAGE_BYTES, "the editor sent a message of over 256 MB");
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok((body.len() as u64 == length).then_some(body))
}

/// What stands in for a bad character is as long as it was, so that positions still hold.
fn mend(body: &[u8]) -> Option<String> {
    let parts =
        body.utf8_chunks().map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len()));
    let text: String = parts.collect();
    let mut message: Value = serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&text)))
        .ok()?;
    for place in ["/params/textDocument/uri", "/params/rootUri"] {
        message.pointer_mut(place).into_iter().for_each(escape_uri);
    }
    let folders = message.pointer_mut("/params/workspaceFolders").and_then(Value::as_array_mut);
    folders.into_iter().flatten().filter_map(|it| it.get_mut("uri")).for_each(escape_uri);
    let is_readable = match message.get("method") {
        Some(_) => is::<tower_lsp_server::jsonrpc::Request>(&message),
        None => is::<tower_lsp_server::jsonrpc::Response>(&message),
    };
    is_readable.then(|| message.to_string())
}

fn is<'a, T: serde::Deserialize<'a>>(message: &'a Value) -> bool {
    T::deserialize(message).is_ok()
}

fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let length = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 12,
            (Some(0xD800..=0xDFFF), _) => {
                mended.push(char::REPLACEMENT_CHARACTER);
                rest = &rest[6..];
                continue;
            }
            _ => rest.ceil_char_boundary(2),
        };
        mended += &rest[..length];
        rest = &rest[length..];
    }
    mended + rest
}

fn escape_uri(uri: &mut Value) {
    let Value::String(uri) = uri else { return };
    let bytes = uri.as_bytes();
    let is_escape = |at: usize| {
        bytes.get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    let mut escaped = String::with_capacity(uri.len());
    for (at, &byte) in bytes.iter().enumerate() {
        let is_plain = byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/?#".contains(&byte);
        match is_plain || (byte == b'%' && is_escape(at)) {
            true => escaped.push(byte.into()),
            false => escaped += &format!("%{byte:02X}"),
        }
    }
    *uri = escaped;
}
