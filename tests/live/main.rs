//! Tests `pineforge live` and `pineforge journal` on synthetic bars, with stand-in exchanges and receivers on loopback.

#[path = "../common/mod.rs"]
mod common;
#[path = "../exchanges/streaming.rs"]
mod exchange;
mod journal;
mod kills;
mod portfolio;
#[path = "../../crates/live/src/delivery/tests/receiver.rs"]
mod receiver;
mod requests;
mod signals;
mod stream;

use std::fmt::Write;
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use common::folder::{Folder, HOUR, START, closes};
use common::{pineforge, report};
use exchange::StreamingExchange;
use pineforge_runtime::market::Bar;
use serde_json::Value;

const SMA_CROSS: &str = "corpus/examples/sma_cross.pine";
const QUICK_CROSS: [&str; 4] = ["--input", "Fast=2", "--input", "Slow=5"];

/// Returns synthetic bars of `length` from the start of 2024. Each has a high and a low of its own.
fn synthetic_bars(seed: u64, count: usize, length: i64) -> Vec<Bar> {
    let cents = |price: f64| (price * 100.0).round() / 100.0;
    let bar = |(index, prices): (usize, &[f64])| {
        let (open, close) = (cents(prices[0]), cents(prices[1]));
        let (high, low) = (cents(open.max(close) + 0.3), cents(open.min(close) - 0.2));
        Bar { time: START + index as i64 * length, open, high, low, close, volume: 1000.0 + index as f64 }
    };
    closes(seed, count + 1, 0.0).windows(2).enumerate().map(bar).collect()
}

fn write_bars(folder: &Folder, name: &str, bars: &[Bar]) -> String {
    let mut text = "time,open,high,low,close,volume\n".to_owned();
    for Bar { time, open, high, low, close, volume } in bars {
        writeln!(text, "{time},{open},{high},{low},{close},{volume}").unwrap();
    }
    folder.write(name, &text)
}

/// Writes a v6 script whose declaration is the first of its `lines`.
fn script(folder: &Folder, lines: &str) -> String {
    folder.write("script.pine", &format!("//@version=6\n{lines}\n"))
}

/// The command of a run on the stand-in's hourly bars, which ends after the first `bars` of them.
fn streaming(
    script: &str,
    symbol: &str,
    exchange: &StreamingExchange,
    bars: usize,
    folder: &Folder,
) -> Command {
    let end = jiff::Timestamp::from_millisecond(START + bars as i64 * HOUR).unwrap().to_string();
    let mut command =
        pineforge(&["live", script, symbol, "--timeframe", "1h", "--from", "2024-01-01", "--to", &end]);
    command.args(["--json", "--max-age", "none", "--journal", &folder.path("journal")]).envs(exchange.env());
    // The downloads must not reach the user's cache, whose compiled scripts the tests share.
    command.env("PINEFORGE_BARS_DIR", folder.path("downloads"));
    command
}

/// Starts `command`, and appends its output to the files `stdout` and `stderr`.
fn spawn(command: &mut Command, folder: &Folder) -> Child {
    let log = |name| File::options().create(true).append(true).open(folder.path(name)).unwrap();
    command.stdin(Stdio::piped()).stdout(log("stdout")).stderr(log("stderr")).spawn().unwrap()
}

/// Kills a run. That can cut its write at the end of a page, so any torn last line of `stdout` is dropped.
fn kill(mut child: Child, folder: &Folder) {
    child.kill().and_then(|()| child.wait()).unwrap();
    let printed = folder.read("stdout");
    folder.write("stdout", &printed[..printed.rfind('\n').map_or(0, |newline| newline + 1)]);
}

fn status(folder: &Folder) -> Value {
    report(0, &["journal", &folder.path("journal"), "--status"], &[])
}

#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(600), "it did not happen");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Lists some `fields` of each event, with spaces between.
fn digest<'a>(events: impl IntoIterator<Item = &'a Value>, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |event: &Value| fields.iter().map(|&field| text(&event[field])).collect::<Vec<_>>().join(" ");
    events.into_iter().map(line).collect()
}
