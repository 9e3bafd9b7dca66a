//! Every kernel must give the same bits as the built-in that it stands for, wherever the blocks of bars end.

mod common;

use std::fmt::Write;
use std::fs;

use common::{exits, pineforge};
use fastrand::Rng;

const KERNELS: &str = include_str!("../transpiler/src/builtins/table/kernels.txt");
const BARS: usize = 1_100;
const COLUMNS: [&str; 4] = ["a", "b", "c", "divisor"];

/// Uses the rows whose names start with `_`, which a script cannot call, and the graph's own operations.
const OPERATORS: &str = "a + b; a - b; a * b; a / b; a % b; -a; bar_index / n; a < b; a <= b; a > b; a >= b; a == b; \
    a != b; not p; p and q; p or q; p == q; p != q; p ? a : b; a[1]; a[n]; low[n]; p[1]; p[n]; math.pow(a, 2); \
    request.security(syminfo.tickerid, period, ta.sma(close, n)); \
    request.security(syminfo.tickerid, period, close > open, gaps = barmerge.gaps_on); \
    request.security(syminfo.tickerid, period, high[1], lookahead = barmerge.lookahead_on)";

const INPUTS: &str = r#"indicator("Kernels")
a = input.source(close, "a") / (input.bool(false, "divide") ? input.source(close, "divisor") : 1)
b = input.source(close, "b")
c = input.source(close, "c")
n = input.int(1, "n")
m = input.int(1, "m")
flag = input.bool(false, "flag")
zone = input.string("UTC", "zone")
period = input.timeframe("D", "period")
hours = input.session("0930-1600", "hours")
p = a > c
q = b >= c
"#;

#[test]
fn kernels_equal_the_builtins_of_v6() {
    compare_with_builtins(6);
}

#[test]
fn kernels_equal_the_builtins_of_v5() {
    compare_with_builtins(5);
}

fn compare_with_builtins(version: u8) {
    let folder = tempfile::tempdir().unwrap();
    let [script, bars, plots] =
        ["kernels.pine", "bars.csv", "plots.csv"].map(|name| folder.path().join(name));
    fs::write(&script, plot_every_kernel(version)).unwrap();
    let (rust, _) = exits(0, pineforge(&["transpile"]).arg(&script));
    let rust: String = rust.split_whitespace().collect();
    for call in public_rows().flat_map(|row| row.split("graph.").skip(1)) {
        let method = call.split('(').next().unwrap();
        let is_used =
            rust.contains(&format!("graph.{method}(")) || rust.contains(&format!("Graph::{method},"));
        assert!(is_used || method == "or_na", "nothing uses `{method}`");
    }

    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        fs::write(&bars, random_bars(&mut rng)).unwrap();
        let inputs = random_inputs(&mut rng, seed as usize);
        let plotted = |variable: &str, value: &str| {
            let mut command = pineforge(&["run", "--as-given"]);
            command.args(COLUMNS.into_iter().flat_map(|name| ["--column", name]));
            command.args([&script, &bars]).arg("--plots").arg(&plots).env(variable, value);
            exits(0, command.args(inputs.iter().flat_map(|input| ["--input", input])));
            fs::read_to_string(&plots).unwrap()
        };
        let expected = plotted("PINEFORGE_UNOPTIMISED", "1");
        let titles: Vec<_> = expected.lines().next().unwrap().split(',').collect();
        for block_length in [256, 1, rng.usize(2..256)] {
            let actual = plotted("PINEFORGE_BLOCK_LENGTH", &block_length.to_string());
            assert_eq!(actual.lines().count(), BARS + 1);
            for (row, (actual, expected)) in actual.lines().zip(expected.lines()).enumerate() {
                for ((actual, expected), title) in actual.split(',').zip(expected.split(',')).zip(&titles) {
                    assert_eq!(
                        actual, expected,
                        "{title} in row {row}, in blocks of {block_length}, seed {seed}: {inputs:?}"
                    );
                }
            }
        }
    }
}

fn public_rows() -> impl Iterator<Item = &'static str> {
    KERNELS.lines().filter(|row| row.starts_with(|first: char| first.is_ascii_lowercase()))
}

fn plot_every_kernel(version: u8) -> String {
    // `resolution` is a name of v4.
    let calls =
        public_rows().filter(|row| !row.contains("resolution") && (version < 6 || !row.contains("(nabool")));
    let is_test = |text: &str| {
        text.contains(['<', '>', '=']) && !text.contains("high")
            || text.contains(['p', 'q']) && text.len() < 8
    };
    let operators =
        OPERATORS.split("; ").map(|text| (text.to_owned(), if is_test(text) { "bool" } else { "float" }));
    let mut script = format!("//@version={version}\n{INPUTS}");
    for (number, (value, ty)) in calls.map(call_and_type).chain(operators).enumerate() {
        let names: Vec<_> = (0..ty.split(',').count()).map(|item| format!("v{number}_{item}")).collect();
        let target = if names.len() == 1 { names[0].clone() } else { format!("[{}]", names.join(", ")) };
        writeln!(script, "{target} = {value}").unwrap();
        for name in names {
            let shown = match (ty.ends_with("bool"), version) {
                (false, _) => name.clone(),
                (true, 6) => format!("{name} ? 1 : 0"),
                (true, _) => format!("na({name}) ? -1 : {name} ? 1 : 0"),
            };
            writeln!(script, "plot({shown}, \"{name} = {}\")", value.replace(',', "")).unwrap();
        }
    }
    script
}

/// Returns a call of a row of the table, and the type of its result.
fn call_and_type(row: &str) -> (String, &str) {
    let (signature, result) = row.split(" => ").next().unwrap().split_once(" -> ").unwrap();
    let Some((name, parameters)) = signature.trim_end_matches(')').split_once('(') else {
        return (signature.to_owned(), result);
    };
    let (mut series, mut lengths) = (["a", "b", "c"].into_iter(), ["n", "m", "n"].into_iter());
    let argument = |parameter: &str| match parameter.rsplit_once(' ').unwrap() {
        (_, "timezone") => "zone",
        (_, "timeframe") => "period",
        (_, "session") => "hours",
        (_, "time") => "time - int(b * 1e6)",
        (_, "bars_back" | "timeframe_bars_back") => "0",
        (_, "offset" | "occurrence") => "m % 4",
        (_, "leftbars" | "rightbars" | "sigma") | ("simple int", _) => lengths.next().unwrap(),
        ("simple bool", _) => "flag",
        ("bool" | "nabool", _) => "p",
        _ => series.next().unwrap(),
    };
    (format!("{name}({})", parameters.split(", ").map(argument).collect::<Vec<_>>().join(", ")), result)
}

fn random_inputs(rng: &mut Rng, seed: usize) -> Vec<String> {
    let mut inputs = COLUMNS.map(|name| format!("{name}=column:{name}")).to_vec();
    inputs.extend([
        format!("n={}", [2, 3, 14, 33, 64, 129, 200, 256, 257, 600][seed]),
        format!("m={}", rng.usize(1..20)),
        format!("flag={}", rng.bool()),
        format!("divide={}", seed % 3 == 2),
        format!(
            "zone={}",
            rng.choice(["UTC", "America/New_York", "Australia/Lord_Howe", "GMT+5:30"]).unwrap()
        ),
        format!("period={}", rng.choice(["60", "240", "D", "W", "M"]).unwrap()),
        format!("hours={}", rng.choice(["0930-1600", "2200-0400:23456", "0000-0000"]).unwrap()),
    ]);
    inputs
}

/// Returns synthetic hourly bars with gaps, around changes of the clocks. Their extra columns have stretches of ties,
/// of zeros and of na.
fn random_bars(rng: &mut Rng) -> String {
    let mut text = "timestamp,open,high,low,close,volume,a,b,c,divisor\n".to_owned();
    let (mut time, mut close, mut kinds) = (1_709_251_200_000_i64, 1_000, [0; 4]);
    for _ in 0..BARS {
        time += 3_600_000 * if rng.u8(..40) == 0 { rng.i64(2..60) } else { 1 };
        let open = close;
        close += rng.i32(-3..=3);
        let (high, low) = (open.max(close) + rng.i32(0..3), open.min(close) - rng.i32(0..3));
        write!(text, "{time},{open},{high},{low},{close},{}", rng.u8(..9)).unwrap();
        for kind in &mut kinds {
            if rng.u8(..if *kind > 5 { 10 } else { 200 }) == 0 {
                *kind = rng.u8(..9);
            }
            match *kind {
                0..4 => write!(text, ",{}", 100.0 * rng.f64()),
                4 | 5 => write!(text, ",{}", rng.i8(-2..3)),
                6 => write!(text, ",{}", rng.choice(["0", "-0", "1e-11", "1e15"]).unwrap()),
                7 => write!(text, ",{}", rng.choice(["", "1.5"]).unwrap()),
                _ => write!(text, ","),
            }
            .unwrap();
        }
        text.push('\n');
    }
    text
}
