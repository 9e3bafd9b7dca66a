//! Reads JSON-RPC messages from lines of bytes, and makes the reply to a line that holds none.
//!
//! rmcp drops such a line, or answers it without its id. The client would then wait until its own time-out.

use std::io::{self, BufRead, Read};

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId};
use serde_json::Value;

const MAX_ID_BYTES: usize = 1024;
/// How much of an oversized line is held at a time while it is skipped.
const CHUNK_BYTES: u64 = 1 << 16;

pub enum Incoming {
    Message(Box<ClientJsonRpcMessage>),
    /// The error to reply with, and the id of the request if it can be known.
    Refused(ErrorData, Option<RequestId>),
}

/// Reads one line, and returns what it holds. Returns `None` at the end of the input.
pub fn read_line(input: &mut dyn BufRead, max_bytes: usize) -> io::Result<Option<Vec<Incoming>>> {
    let mut line = Vec::new();
    if input.take(max_bytes as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() <= max_bytes || line.ends_with(b"\n") {
        return Ok(Some(parse(&mut line)));
    }
    // Some clients write the id last, so the whole line is searched.
    let mut scanner = IdScanner::default();
    while !line.is_empty() {
        scanner.scan(&line);
        let has_ended = line.ends_with(b"\n");
        line.clear();
        if !has_ended {
            input.take(CHUNK_BYTES).read_until(b'\n', &mut line)?;
        }
    }
    let message =
        format!("the message is longer than {max_bytes} bytes; put long data in a file, and give its path");
    Ok(Some(vec![Incoming::Refused(ErrorData::invalid_request(message, None), scanner.id)]))
}

fn parse(line: &mut [u8]) -> Vec<Incoming> {
    let start = if line.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let line = &mut line[start..];
    let parsed = serde_json::from_slice(line).or_else(|_| {
        replace_lone_surrogates(line);
        serde_json::from_slice(line)
    });
    match parsed {
        Ok(message @ (JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_))) => {
            vec![Incoming::Message(Box::new(message))]
        }
        // This server sends no requests, and before its first one rmcp would stop at a response.
        Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) => Vec::new(),
        Err(_) if line.trim_ascii().is_empty() => Vec::new(),
        Err(_) => refuse(line),
    }
}

fn refuse(line: &[u8]) -> Vec<Incoming> {
    let invalid = |message: &Value, why: &'static str| {
        // JSON-RPC forbids a reply to a notification or a response, even a faulty one.
        let has = |field| message.get(field).is_some();
        let is_notification = message["method"].is_string() && !has("id");
        let is_response = !has("method") && (has("result") || has("error"));
        let id = serde_json::from_value(message["id"].clone()).ok();
        (!is_notification && !is_response)
            .then(|| Incoming::Refused(ErrorData::invalid_request(why, None), id))
    };
    match serde_json::from_slice(line) {
        Ok(Value::Array(batch)) if !batch.is_empty() => batch
            .iter()
            .filter_map(|message| invalid(message, "send each message on a line of its own"))
            .collect(),
        Ok(message) => invalid(&message, "the message is not a JSON-RPC 2.0 request").into_iter().collect(),
        Err(error) => {
            let mut scanner = IdScanner::default();
            scanner.scan(line);
            let message = format!("the message is not JSON in UTF-8: {error}");
            vec![Incoming::Refused(ErrorData::parse_error(message, None), scanner.id)]
        }
    }
}

/// Turns each escaped half of a surrogate pair into U+FFFD. JavaScript writes one when it cuts a string in an emoji.
fn replace_lone_surrogates(json: &mut [u8]) {
    let code_unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while at < json.len() {
        at += match code_unit(json, at) {
            Some(0xD800..=0xDBFF) if matches!(code_unit(json, at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                json[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ if json[at] == b'\\' => 2,
            _ => 1,
        };
    }
}

/// Finds the `id` of the outermost object in text that need not be valid JSON, nor arrive all at once.
#[derive(Default)]
struct IdScanner {
    id: Option<RequestId>,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// The start of the outermost object's current field, from its name on.
    field: Vec<u8>,
}

impl IdScanner {
    fn scan(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                // An id counts only once its field has ended, since a line cut after `12` may have held 123.
                b',' | b'}' if self.depth == 1 => {
                    self.end_field();
                    continue;
                }
                b'{' | b'[' => {
                    self.depth += 1;
                    self.field.clear();
                    continue;
                }
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.depth == 1 && self.field.len() < MAX_ID_BYTES {
                self.field.push(byte);
            }
        }
    }

    fn end_field(&mut self) {
        let after_name = self.field.trim_ascii().strip_prefix(br#""id""#);
        if let Some(value) = after_name.and_then(|rest| rest.trim_ascii().strip_prefix(b":")) {
            self.id = self.id.take().or_else(|| serde_json::from_slice(value).ok());
        }
        self.field.clear();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Describes a message by itself, and a refusal by its code and id.
    fn read_all(mut input: &[u8]) -> Value {
        let lines = std::iter::from_fn(|| read_line(&mut input, 200).unwrap());
        let describe = |incoming| match incoming {
            Incoming::Message(message) => json!(message),
            Incoming::Refused(error, id) => json!([error.code, id]),
        };
        lines.flatten().map(describe).collect()
    }

    #[test]
    fn a_line_that_holds_no_request_is_refused_with_its_id() {
        let cases: [(&[u8], Value); 10] = [
            (b"hello", json!([[-32700, null]])),
            (br#"{"id": 12"#, json!([[-32700, null]])),
            (br#"{"id" : "a,\"}", "params": {"id": 2, "#, json!([[-32700, "a,\"}"]])),
            (b"{\"params\": {\"id\": 2, \"text\": \"\xe9\"}, \"id\": 3}", json!([[-32700, 3]])),
            (br#"{"params": [NaN], "id": 4}"#, json!([[-32700, 4]])),
            (br#"{"id": 5, "method": "ping"}"#, json!([[-32600, 5]])),
            (br#"{"jsonrpc": "2.0", "id": 6}"#, json!([[-32600, 6]])),
            (b"7\n[]", json!([[-32600, null], [-32600, null]])),
            (br#"[{"id": 8, "method": "a"}, {"method": "b"}, {"id": 9}]"#, json!([[-32600, 8], [-32600, 9]])),
            (b"\r\n{\"method\": \"a\"}\n{\"jsonrpc\": \"2.0\", \"id\": 1, \"result\": {}}", json!([])),
        ];
        for (input, expected) in cases {
            assert_eq!(read_all(input), expected, "{}", input.escape_ascii());
        }
    }

    #[test]
    fn an_oversized_line_is_refused_with_its_id_and_the_next_is_read() {
        let ping = json!({"jsonrpc": "2.0", "id": 2, "method": "ping"});
        let long = json!({"method": "a", "params": {"id": 0, "text": "\"}".repeat(50_000)}, "id": 1});
        assert_eq!(read_all(format!("{long}\n\u{feff}{ping}\r\n").as_bytes()), json!([[-32600, 1], ping]));
    }

    #[test]
    fn half_an_emoji_is_replaced() {
        let line = br#"{"jsonrpc": "2.0", "id": "\ud83d\ud83d\ude80\\ud83d\ude80", "method": "ping"}"#;
        assert_eq!(read_all(line)[0]["id"], "\u{fffd}🚀\\ud83d\u{fffd}");
    }

    #[test]
    fn a_request_that_is_damaged_after_its_id_gets_one_reply_with_that_id() {
        let request =
            br#"{"id":7,"jsonrpc":"2.0","method":"tools/call","params":{"name":"\ud83d\ude80","a":[1]}}"#;
        for seed in 0..2000 {
            let (mut rng, mut line) = (fastrand::Rng::with_seed(seed), request.to_vec());
            line[rng.usize(8..request.len())] = rng.choice(*b"\"\\{}[],:u0\xff\0").unwrap();
            line.truncate(rng.usize(8..2 * request.len()));
            let replies = read_all(&line);
            assert!(replies[1].is_null() && (replies[0]["id"] == 7 || replies[0][1] == 7), "seed {seed}");
        }
    }
}
