//! Tests of what `pineforge lsp` does with messages that an editor should not send. `tests/neovim` has the rest.

mod common;

use std::fs::File;

use common::folder::Folder;
use common::{exits, hide_rust, pineforge};
use lsp_server::Message;
use serde_json::{Value, json};

const URI: &str = "untitled:script";

/// Sends the messages to a server that can find no Rust, and returns its responses.
#[track_caller]
fn responses(exit_code: i32, messages: &[Value]) -> Vec<Value> {
    let frame = |message: &Value| format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len());
    let folder = Folder::new();
    let input = File::open(folder.write("input", &messages.iter().map(frame).collect::<String>())).unwrap();
    let (output, _) =
        exits(exit_code, hide_rust(&mut pineforge(&["lsp"]), folder.path("").as_ref()).stdin(input));
    let mut output = output.as_bytes();
    let received = std::iter::from_fn(|| Message::read(&mut output).unwrap());
    received
        .filter(|message| matches!(message, Message::Response(_)))
        .map(|response| json!(response))
        .collect()
}

fn request(method: &str, params: Value) -> Value {
    json!({"id": 1, "method": method, "params": params})
}

fn hover(uri: &str, line: u32, character: u32) -> Value {
    request(
        "textDocument/hover",
        json!({"textDocument": {"uri": uri}, "position": {"line": line, "character": character}}),
    )
}

fn open(text: &str) -> Value {
    json!({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": URI, "version": 1, "text": text}}})
}

#[test]
fn each_bad_request_gets_its_error() {
    let messages = [
        hover(URI, 0, 0),
        request("initialize", json!({})),
        request("no/such", json!({})),
        request("textDocument/hover", json!([3])),
        hover("untitled:closed", 0, 0),
        json!({"method": "textDocument/didChange", "params": 3}),
        request("shutdown", Value::Null),
        hover(URI, 0, 0),
        json!({"method": "exit"}),
    ];
    let codes: Value =
        responses(0, &messages).iter().map(|response| response["error"]["code"].clone()).collect();
    assert_eq!(codes, json!([-32002, null, -32601, -32602, -32602, null, -32600]));
}

#[test]
fn positions_out_of_range_mean_the_nearest_place() {
    let range = json!({"start": {"line": 7, "character": 0}, "end": {"line": 0, "character": 0}});
    let change = json!({"textDocument": {"uri": URI}, "contentChanges": [{"range": range, "text": "ose"}]});
    let messages = [
        request("initialize", json!({})),
        open("x = '🙂' + cl"),
        json!({"method": "textDocument/didChange", "params": change}),
        hover(URI, 0, 999),
    ];
    assert_eq!(responses(1, &messages)[1]["result"]["range"]["start"], json!({"line": 0, "character": 11}));
}

#[test]
fn the_deepest_and_the_longest_scripts_are_answered() {
    for text in [format!("x = {}close", "-".repeat(990)), "f(".repeat(20_000), "/".repeat(5 << 20)] {
        let replies = responses(1, &[request("initialize", json!({})), open(&text), hover(URI, 0, 0)]);
        assert!(replies[1].get("result").is_some(), "{}", replies[1]);
    }
}

#[test]
fn input_that_is_not_the_protocol_ends_the_server() {
    let folder = Folder::new();
    let input = File::open(folder.write("input", "hello\n")).unwrap();
    assert!(exits(2, pineforge(&["lsp"]).stdin(input)).1.contains("the connection to the editor failed"));
}
