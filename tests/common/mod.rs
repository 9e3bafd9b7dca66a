//! Runs the `pineforge` binary as a user would.

#![allow(dead_code, reason = "each test program uses only a part")]

pub mod folder;
pub mod live;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

/// Synthetic hourly bars, as a path from the project's root.
pub const SAMPLE_BARS: &str = "corpus/bars/sample.csv";

/// Returns a command that runs the binary in the project's root. Tests share the user's build cache.
pub fn pineforge(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pineforge"));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env("NO_COLOR", "1");
    command
}

/// Points every variable by which `command` could find Rust at `folder`.
pub fn hide_rust<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    command.envs(["PATH", "HOME", "USERPROFILE", "CARGO_HOME", "HOMEBREW_PREFIX"].map(|name| (name, folder)))
}

/// Runs `command`, checks its exit code, and returns its stdout and stderr.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().expect("the binary starts");
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).expect("output is UTF-8"));
    assert_eq!(status.code(), Some(code), "{command:?}\n{stderr}");
    (stdout, stderr)
}

/// Runs `command` with `options` and `--json`, checks its exit code, and returns the parsed output.
#[track_caller]
pub fn report(code: i32, command: &[&str], options: &[&str]) -> Value {
    serde_json::from_str(&exits(code, pineforge(command).args(options).arg("--json")).0).unwrap()
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Returns the weight of a result's first finding with this code.
pub fn weight<'a>(result: &'a Value, code: &str) -> Option<&'a str> {
    list(&result["findings"]).iter().find(|finding| finding["code"] == code)?["weight"].as_str()
}
