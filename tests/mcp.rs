//! Tests of `pineforge mcp` with raw JSON-RPC. `tests/mcp_client` covers every tool with the official client.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use common::{SAMPLE_BARS, exits, hide_rust, list, pineforge};
use serde_json::{Value, json};

const SCRIPT: &str = "corpus/examples/sma_cross.pine";

struct ServerProcess {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl ServerProcess {
    fn start(options: &[&str]) -> Self {
        Self::spawn(pineforge(&["mcp", "--build-wait-ms", "600000"]).args(options))
    }

    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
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
        self.receive()["result"].take()
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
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
    let result = ServerProcess::start(&["--max-inline-bytes", "200000"]).call("backtest_pine", arguments);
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
    for tool in ServerProcess::start(&["--tools", "chart"]).request("tools/list", json!({}))["tools"]
        .as_array()
        .unwrap()
    {
        let schema = &tool["inputSchema"];
        assert_eq!(schema["type"], "object");
        for word in ["$ref", "anyOf", "oneOf", "allOf", "\"null\"", "additionalProperties"] {
            assert!(!schema.to_string().contains(word), "{} has {word}", tool["name"]);
        }
    }
}

#[test]
fn the_tool_list_is_short_and_says_where_shared_arguments_are_described() {
    let result = ServerProcess::start(&[]).request("tools/list", json!({}));
    assert!(result.to_string().len() <= 25_000, "{} bytes", result.to_string().len());
    let tool = |name: &str| list(&result["tools"]).iter().find(|tool| tool["name"] == name).unwrap();
    let arguments = |name| tool(name)["inputSchema"]["properties"].as_object().unwrap();
    assert!(arguments("backtest_pine")["interval"]["description"].is_string());
    for name in ["backtest_pine_grid", "optimize_pine", "walk_forward_pine"] {
        assert!(tool(name)["description"].as_str().unwrap().contains("see backtest_pine"), "{name}");
        for (argument, schema) in arguments("backtest_pine") {
            assert_eq!(arguments(name)[argument]["type"], schema["type"], "{name} {argument}");
        }
    }
}

#[test]
fn a_faulty_line_gets_a_reply_and_the_server_goes_on() {
    let mut server = ServerProcess::start(&[]);
    let check = br#"{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"pine_check","arguments":{"source":"\ud83d"}}}"#;
    let cases: [(&[u8], Value); 4] = [
        (b"hello", json!([null, -32700])),
        (b"{\"method\":\"caf\xe9\",\"id\":2}", json!([2, -32700])),
        (br#"{"id":"three"}"#, json!(["three", -32600])),
        (check, json!([4, null])),
    ];
    for (line, expected) in cases {
        server.child.stdin.as_ref().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let reply = server.receive();
        assert_eq!(json!([reply["id"], reply["error"]["code"]]), expected);
    }
}

#[test]
fn without_rust_only_the_calls_that_compile_fail() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = pineforge(&["mcp"]);
    hide_rust(&mut command, folder.path()).env("PINEFORGE_CACHE_DIR", folder.path());
    assert_eq!(exits(0, &mut command), Default::default());
    let mut server = ServerProcess::spawn(&mut command);
    assert_eq!(server.call("pine_check", json!({"source_path": SCRIPT}))["isError"], false);
    let result = server.call("backtest_pine", json!({"source_path": SCRIPT, "ohlcv_csv_path": SAMPLE_BARS}));
    assert_eq!(result["structuredContent"]["error"], "toolchain_missing");
}

#[cfg(unix)]
mod first_build {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::{Path, PathBuf};
    use std::time::Duration;
    use std::{fs, thread};

    use tempfile::TempDir;

    use super::*;

    fn write_program(path: &Path, script: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A server with an empty cache, whose cargo only pretends to build the runtime, until the test ends that build.
    struct SlowBuild {
        server: ServerProcess,
        folder: TempDir,
        user_cache: PathBuf,
    }

    impl SlowBuild {
        /// Returns once the server has begun to build, which it must do unasked.
        fn start() -> Self {
            let program = PathBuf::from(exits(0, &mut pineforge(&["build", SCRIPT])).0.trim());
            let (user_cache, folder) =
                (program.ancestors().nth(2).unwrap().to_owned(), tempfile::tempdir().unwrap());
            let path = |name| folder.path().join(name);
            let mut toolchain: Value =
                serde_json::from_slice(&fs::read(user_cache.join("toolchain.json")).unwrap()).unwrap();
            let script = format!(
                "[ $1 = build ] || exec {} \"$@\"\ncd {:?}\necho >> builds\nuntil [ -s status ]; do sleep 0.05; done\nexit $(cat status)",
                toolchain["cargo"],
                folder.path()
            );
            write_program(&path("v1/cargo"), &script);
            toolchain["cargo"] = json!(path("v1/cargo"));
            fs::write(path("v1/toolchain.json"), toolchain.to_string()).unwrap();

            let mut command = pineforge(&["mcp", "--build-wait-ms", "0", "--max-inline-bytes", "1000000"]);
            command.env("PINEFORGE_CACHE_DIR", folder.path()).env("PINEFORGE_PREFIX", path("prefix"));
            let server = ServerProcess::spawn(&mut command);
            let mut waits = (0..6000).map(|_| thread::sleep(Duration::from_millis(10)));
            assert!(waits.any(|()| path("builds").exists()), "no build began");
            Self { server, folder, user_cache }
        }

        fn backtest(&mut self) -> Value {
            self.server.call(
                "backtest_pine",
                json!({"source_path": SCRIPT, "ohlcv_csv_path": SAMPLE_BARS, "to": "2024-01-09"}),
            )
        }

        /// Ends the build with cargo's exit `status`, and asks until the answer is no longer to ask again.
        fn finish(&mut self, status: &str) -> Value {
            let path = |name| self.folder.path().join(name);
            // The user's runtime stands in for the one that was not built.
            if status == "0" {
                symlink(&self.user_cache, path("prefix")).unwrap();
            }
            fs::write(path("status"), status).unwrap();
            let is_final = |result: &Value| result["structuredContent"]["error"] != "build_in_progress";
            let result = std::iter::repeat_with(|| self.backtest()).find(is_final).unwrap();
            assert_eq!(
                fs::read(self.folder.path().join("builds")).unwrap(),
                b"\n",
                "there was a second build"
            );
            result
        }
    }

    #[test]
    fn a_call_is_told_to_ask_again_while_the_build_goes_on() {
        let mut build = SlowBuild::start();
        let error = build.backtest()["structuredContent"].take();
        assert!(
            error["error"] == "build_in_progress" && error["hint"].as_str().unwrap().contains("ask again")
        );
        let parity =
            json!({"pine_path": SCRIPT, "ohlcv_csv_path": SAMPLE_BARS, "tradingview_trades": EXPORT});
        let result = build.server.call("check_tradingview_parity", parity);
        assert_eq!(result["structuredContent"]["error"], "build_in_progress", "{result}");
        assert_eq!(build.finish("0")["isError"], false);
    }

    const EXPORT: &str = "Trade #,Type,Date and time,Signal,Price,Contracts,Profit\n\
        1,Entry long,2024-01-04 10:00,L,100,1,1\n1,Exit long,2024-01-05 10:00,L,101,1,1\n";

    #[test]
    fn a_call_that_asks_again_hears_why_the_build_failed() {
        let mut build = SlowBuild::start();
        assert_eq!(build.backtest()["structuredContent"]["error"], "build_in_progress");
        assert_eq!(build.finish("1")["structuredContent"]["error"], "build_failed");
    }

    #[test]
    fn rust_is_found_in_its_usual_folders_when_the_path_has_none_or_an_old_one() {
        for (variable, bin) in [
            ("CARGO_HOME", "bin"),
            ("HOME", ".cargo/bin"),
            ("HOMEBREW_PREFIX", "bin"),
            ("HOMEBREW_PREFIX", "opt/rustup/bin"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let (old, root) = (folder.path().join("old"), folder.path().join("root"));
            for (bin, release) in [(old.clone(), "1.63.0"), (root.join(bin), "1.999.0")] {
                write_program(&bin.join("rustc"), &format!("echo 'release: {release}'"));
                write_program(&bin.join("cargo"), "[ $1 = --version ] || { \"$RUSTC\" >&2; exit 1; }");
            }
            for path in [folder.path(), &old] {
                let mut command = pineforge(&["build", SCRIPT]);
                hide_rust(&mut command, path)
                    .env(variable, &root)
                    .env("PINEFORGE_CACHE_DIR", path.join("cache"));
                let (_, stderr) = exits(3, &mut command);
                assert!(stderr.contains("release: 1.999.0"), "{variable}: {stderr}");
            }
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
