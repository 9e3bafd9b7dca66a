//! Tests of `pineforge mcp` with raw JSON-RPC. `tests/mcp_client` covers every tool with the official client.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use common::{SAMPLE_BARS, exits, pineforge};
use serde_json::{Value, json};

const SCRIPT: &str = "corpus/examples/sma_cross.pine";

struct ServerProcess {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl ServerProcess {
    fn start(options: &[&str]) -> Self {
        let mut command = pineforge(&["mcp"]);
        let mut child = command.args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { replies: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(server.request("initialize", hello)["serverInfo"]["name"], "pineforge-backtest-mcp");
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Sends a request and returns its result, which must be the next line of stdout.
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }
}

impl Drop for ServerProcess {
    /// Waiting closes stdin, which must be enough to end the server.
    fn drop(&mut self) {
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn a_backtest_gives_the_command_lines_report() {
    let arguments = json!({"source_path": SCRIPT, "ohlcv_csv_path": SAMPLE_BARS, "to": "2024-01-29"});
    let result = ServerProcess::start(&[]).call("backtest_pine", arguments);
    let report: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
    let (printed, _) =
        exits(0, &mut pineforge(&["run", SCRIPT, SAMPLE_BARS, "--to", "2024-01-29", "--json"]));
    let expected: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["input"]["bars"], 672);
    for key in ["summary", "trades", "metrics", "equity_curve", "fingerprint"] {
        assert_eq!(report[key], expected[key], "{key}");
    }
}

#[test]
fn schemas_are_plain_enough_for_any_client() {
    for tool in ServerProcess::start(&[]).request("tools/list", json!({}))["tools"].as_array().unwrap() {
        let schema = &tool["inputSchema"];
        assert_eq!(schema["type"], "object");
        for word in ["$ref", "anyOf", "oneOf", "allOf", "\"null\""] {
            assert!(!schema.to_string().contains(word), "{} has {word}", tool["name"]);
        }
    }
}

#[test]
fn paths_start_at_the_working_directory_and_stay_inside() {
    let mut server = ServerProcess::start(&["--workdir", "corpus/examples"]);
    assert_eq!(
        server.call("pine_check", json!({"source_path": "../examples/sma_cross.pine"}))["isError"],
        false
    );
    for path in ["../bars/sample.csv", "none/../../../Cargo.toml", env!("CARGO_MANIFEST_PATH")] {
        let result = server.call("pine_check", json!({"source_path": path}));
        assert_eq!(result["structuredContent"]["error"], "path_forbidden", "{path}");
    }
}

#[test]
fn it_refuses_to_start_with_bad_options() {
    let (_, stderr) = exits(2, &mut pineforge(&["mcp", "--tools", "charts"]));
    assert!(stderr.contains("possible values: chart, desktop"), "{stderr}");
    let (_, stderr) = exits(2, pineforge(&["mcp", "--http", "0.0.0.0:0"]).env_remove("PINEFORGE_MCP_TOKEN"));
    assert!(stderr.contains("needs a token"), "{stderr}");
    assert_eq!(exits(0, &mut pineforge(&["mcp"])).0, "");
}
