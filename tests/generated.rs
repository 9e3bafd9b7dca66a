//! Random well-typed programs must build, compute the expected values, and give the same results with and without
//! optimisation. `PINEFORGE_SEEDS=200` tries more of them.

mod common;

use std::path::Path;
use std::{env, fs, iter, mem};

use common::{SAMPLE_BARS, exits, pineforge};
use fastrand::Rng;
use serde_json::{Value, json};

#[test]
fn optimisation_and_outputs_change_no_result() {
    let seeds = env::var("PINEFORGE_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let mut trades = 0;
    for seed in 0..seeds {
        let script = folder.path().join(format!("seed-{seed}.pine"));
        fs::write(&script, ProgramGenerator::program(seed)).unwrap();
        for options in VARIATIONS {
            let options: Vec<_> = options.split_whitespace().collect();
            let with_outputs = [&options[..], &["--all-outputs"]].concat();
            let expected =
                results(&script, SAMPLE_BARS.as_ref(), &with_outputs, ("PINEFORGE_UNOPTIMISED", "1"));
            let odd_length = (1 + seed * 37 % 255).to_string();
            for (options, block_length) in
                [(&options, "256"), (&options, &odd_length), (&with_outputs, "256")]
            {
                let actual =
                    results(&script, SAMPLE_BARS.as_ref(), options, ("PINEFORGE_BLOCK_LENGTH", block_length));
                for (field, value) in actual.as_object().unwrap() {
                    let how = format!("with {options:?} in blocks of {block_length}");
                    assert!(*value == expected[field], "seed {seed} differs in `{field}` {how}");
                }
            }
            trades += expected["trades"].as_array().map_or(0, Vec::len) as u64;
        }
    }
    assert!(trades > 60 * seeds, "the programs hardly trade");
}

#[test]
fn optimisation_falls_into_no_known_trap() {
    let folder = tempfile::tempdir().unwrap();
    let bars = folder.path().join("bars.csv");
    // There are more bars than a variable's history can hold.
    let (mut rng, mut text) = (Rng::with_seed(1), "timestamp,open,high,low,close,volume\n".to_owned());
    for hour in 450_000..467_000_u64 {
        text += &format!("{},{},110,90,{},1\n", hour * 3_600_000, rng.u8(90..=110), rng.u8(90..=110));
    }
    fs::write(&bars, text).unwrap();
    for script in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/optimisation")).unwrap() {
        let script = script.unwrap().path();
        let [expected, actual] =
            ["1", ""].map(|off| results(&script, &bars, &["--all-outputs"], ("PINEFORGE_UNOPTIMISED", off)));
        assert!(actual == expected, "{script:?}");
    }
}

/// The options that each program runs with. From the bar `trouble` on, some of its calls fail.
const VARIATIONS: [&str; 5] = [
    "",
    "--input size=9 --input enabled=false --input source=hlc3",
    "--input size=2 --set calc_on_order_fills=true",
    "--input trouble=700",
    "--trade-from 2024-03-01",
];

/// Runs `script`, and returns its error, or its report without the fields that describe the build or the time that it
/// took.
fn results(script: &Path, bars: &Path, options: &[&str], (variable, value): (&str, &str)) -> Value {
    let mut command = pineforge(&["run", script.to_str().unwrap(), bars.to_str().unwrap(), "--json"]);
    let output = command.args(options).env(variable, value).output().unwrap();
    if !output.status.success() {
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.contains("on bar"), "{script:?} {options:?}: {error}");
        return json!({ "error": error[error.find("error").unwrap()..] });
    }
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap();
    for field in ["elapsed_seconds", "diagnostics", "fingerprint"] {
        report[field].take();
    }
    report
}

#[test]
fn operators_keep_their_grouping() {
    let mut rng = Rng::with_seed(7);
    let folder = tempfile::tempdir().unwrap();
    let (script, plots) = (folder.path().join("grouping.pine"), folder.path().join("plots.csv"));
    for version in [5, 6] {
        let (lines, expected): (String, Vec<_>) = (0..150)
            .map(|_| random_number(&mut rng, 4))
            .map(|(text, value)| (format!("plot({text})\n"), value))
            .unzip();
        let inputs: String =
            PRIMES.iter().map(|prime| format!("p{prime} = input.float({prime}.1)\n")).collect();
        fs::write(&script, format!("//@version={version}\nindicator(\"Grouping\")\n{inputs}{lines}"))
            .unwrap();
        exits(0, pineforge(&["run", script.to_str().unwrap(), SAMPLE_BARS, "--plots"]).arg(&plots));
        let plotted = fs::read_to_string(&plots).unwrap();
        let cells: Vec<_> = plotted.lines().last().unwrap().split(',').skip(1).collect();
        assert_eq!(cells.len(), expected.len());
        for ((cell, expected), line) in cells.into_iter().zip(expected).zip(lines.lines()) {
            assert_eq!(cell.parse::<f64>().unwrap(), expected, "v{version}: {line}");
        }
    }
}

const PRIMES: [u8; 6] = [2, 3, 5, 7, 11, 13];

/// Returns a random, fully parenthesised Pine expression, and its value.
fn random_number(rng: &mut Rng, depth: usize) -> (String, f64) {
    if depth == 0 || rng.u8(..8) == 0 {
        let prime = rng.choice(PRIMES).unwrap();
        return (format!("p{prime}"), format!("{prime}.1").parse().unwrap());
    }
    let ((left, a), (right, b)) = (random_number(rng, depth - 1), random_number(rng, depth - 1));
    match rng.u8(..9) {
        0 | 1 => (format!("({left} - {right})"), a - b),
        2 | 3 => (format!("({left} * {right})"), a * b),
        4 if b != 0.0 => (format!("({left} / {right})"), a / b),
        5 => (format!("(-{left})"), -a),
        6 => {
            let (test, is_true) = random_condition(rng, depth - 1);
            (format!("({test} ? {left} : {right})"), if is_true { a } else { b })
        }
        _ => (format!("({left} + {right})"), a + b),
    }
}

fn random_condition(rng: &mut Rng, depth: usize) -> (String, bool) {
    if depth == 0 {
        let ((left, a), (right, b)) = (random_number(rng, 0), random_number(rng, 0));
        return (format!("({left} > {right})"), a > b);
    }
    let ((left, a), (right, b)) = (random_condition(rng, depth - 1), random_condition(rng, depth - 1));
    match rng.u8(..5) {
        0 => (format!("({left} and {right})"), a && b),
        1 => (format!("({left} or {right})"), a || b),
        2 => (format!("({left} == {right})"), a == b),
        3 => (format!("({left} != {right})"), a != b),
        _ => (format!("(not {left})"), !a),
    }
}

const TYPES: [&str; 7] = ["float", "int", "bool", "string", "color", "array<float>", "Pair"];

/// The ways to make a value of each type. `$n` stands for a value of `TYPES[n]`. Only those with `trouble` can fail.
const TEMPLATES: [&[&str]; 7] = [
    &[
        "($0 + $0)",
        "($0 * $1 / $0)",
        "-($0)",
        "ta.sma($0, 3)",
        "ta.ema($0, size)",
        "ta.highest($0, bar_index % 4 + 1)",
        "nz(($0)[1])",
        "($0)[bar_index % 3]",
        "math.max($0, $1, $0)",
        "array.avg($5)",
        "Pair.copy($6).price",
        "fixnan($0)",
        "ta.valuewhen($2, $0, 1)",
        "color.r($4)",
        "($0 - ($0 - $0))",
        "ta.wma($0, size)",
        "ta.lowest($0, size * 3)",
        "ta.rsi($0, size)",
        "ta.median($0, size)",
        "ta.cum(nz($0))",
        "ta.rma($0, size)",
        "($0)[size]",
        "(enabled ? $0 : $0)",
        "($0)[bar_index >= trouble and $2 ? -1 : 0]",
        "ta.sma($0, bar_index >= trouble + 9 ? 0 : 3)",
    ],
    &[
        "($1 % 7)",
        "int($0)",
        "str.length($3)",
        "array.size($5)",
        "ta.barssince($2)",
        "math.round($0)",
        "($1)[2]",
    ],
    &[
        "($0 > $0)",
        "($2 and $2)",
        "($2 or $2)",
        "(not $2)",
        "ta.crossover($0, $0)",
        "($3 == $3)",
        "na($0)",
        "($2 != $2)",
        "($2)[1]",
        "($1 <= $1)",
        "($4 == $4)",
        "(close > $0)",
        "ta.cross($0, $0)",
        "(strategy.position_size > 0)",
    ],
    &[
        "str.tostring($0)",
        "(str.tostring($1) + \"\\\"{}\\\\\")",
        "str.upper($3)",
        "($3)[1]",
        "Pair.copy($6).name",
    ],
    &["color.new($4, $1)", "color.from_gradient($0, 0, 1, $4, $4)", "nz(($4)[1])"],
    &["array.from($0, 1.5)", "array.copy($5)", "array.new<float>(2, $0)"],
    &["Pair.new($0, $3)", "Pair.new(name = $3)", "Pair.copy($6)"],
];

/// The expressions of each type that have no `$n` to fill in.
const LEAVES: [&[&str]; 7] = [
    &[
        "close",
        "hl2[1]",
        "1.5",
        "-0.25",
        "source",
        "ta.tr",
        "syminfo.mintick",
        "math.exp(size)",
        "high",
        "low",
        "strategy.position_avg_price",
        "state.price",
    ],
    &["bar_index", "3", "size", "hour", "hour[1]", "dayofweek", "strategy.closedtrades"],
    &["true", "enabled", "barstate.isfirst", "(close > open)", "timeframe.change(\"D\")", "(low < low[1])"],
    &["\"\"", "\"text\"", "syminfo.ticker", "timeframe.period"],
    &["color.red", "#11223344"],
    &["array.new<float>()"],
    &["Pair.new()"],
];

/// The conditions under which an order is placed. `#` stands for a small number.
const ORDER_CONDITIONS: [&str; 11] = [
    "$2",
    "true",
    "$2 and $2 and ta.crossunder(close, ta.ema(close, #))",
    "strategy.position_size != strategy.position_size[1]",
    "close > strategy.position_avg_price * 1.00#",
    "strategy.openprofit < -# and $2",
    "bar_index % # == 0",
    "ta.crossover(close, ta.sma(close, #))",
    "strategy.position_size == 0 and close < ta.lowest(low, #)[1]",
    "strategy.position_size > 0 and ta.rising(close, 2)",
    "close > request.security(syminfo.tickerid, \"240\", ta.highest(close, #))",
];

const ORDERS: [&str; 12] = [
    "strategy.entry(\"E\", $2 ? strategy.long : strategy.short, comment = $3)",
    "strategy.entry(\"L\", strategy.long)",
    "strategy.entry(\"S\", strategy.short, stop = low)",
    "strategy.order(\"O\", strategy.long, limit = close - ta.atr(5), oca_name = \"g\", oca_type = strategy.oca.cancel)",
    "strategy.exit(\"X\", profit = 300, loss = 200)",
    "strategy.exit(\"Y\", \"L\", qty_percent = 50, stop = low[2], limit = strategy.position_avg_price * 1.02)",
    "strategy.exit(\"T\", trail_points = 100, trail_offset = 50)",
    "strategy.exit(\"Z\", \"S\", stop = $0)",
    "strategy.cancel(\"O\")",
    "strategy.close(\"L\")",
    "strategy.close_all()",
    "strategy.cancel_all()",
];

/// Names that mean something in Rust or in generated code.
const NAMES: [&str; 12] =
    ["self", "fn", "cx", "gt", "loop", "Main", "inputs", "fastMA", "fast_ma", "ref", "NA", "x"];

struct PineVariable {
    name: String,
    /// An index into `TYPES`.
    ty: usize,
    is_assignable: bool,
}

/// Writes a random Pine strategy, and tracks the variables and functions that are in scope.
struct ProgramGenerator {
    rng: Rng,
    text: String,
    variables: Vec<PineVariable>,
    /// Each function's name, the type of its parameter and that of its result.
    functions: Vec<(String, usize, usize)>,
    name_count: usize,
    /// How many of `TYPES` the program uses. With numbers and bools alone, most of it becomes signals.
    types: usize,
}

impl ProgramGenerator {
    fn program(seed: u64) -> String {
        let text = format!(
            "//@version={}\nstrategy(\"Seed {seed}\", default_qty_type = strategy.fixed, default_qty_value = 2, \
             pyramiding = {}, process_orders_on_close = {}, calc_on_order_fills = {})\n\
             size = input.int(4, minval = 1)\nenabled = input.bool(true)\nsource = input.source(open)\ntrouble = input.int(1000000)\n\
             type Pair\n    float price = 1\n    string name\nvar state = Pair.new(close)\n",
            6 - seed % 2,
            seed / 3 % 3 + 1,
            seed % 5 == 3,
            seed % 11 == 6,
        );
        let mut generator = Self {
            rng: Rng::with_seed(seed),
            text,
            variables: Vec::new(),
            functions: Vec::new(),
            name_count: 0,
            types: if seed.is_multiple_of(3) { TYPES.len() } else { 3 },
        };
        // A long program acts on nearly every bar, so only a short one has bars to skip.
        (0..if seed % 3 == 2 { 12 } else { 40 }).for_each(|_| generator.top_level());
        generator.line(
            0,
            "if ta.crossover(close, ta.sma(close, size * 5))\n    strategy.entry(\"L\", strategy.long)",
        );
        generator.line(0, "if ta.crossunder(close, ta.sma(close, size * 7))\n    strategy.close_all()");
        generator.text
    }

    fn top_level(&mut self) {
        match self.rng.u8(..12) {
            0 | 1 => self.function(),
            2 => {
                let (ty, timeframe) =
                    (self.rng.usize(..self.types.min(4)), self.rng.choice(["240", "1D"]).unwrap());
                // A request cannot depend on the account, as a variable or a function might.
                let outer = (mem::take(&mut self.variables), mem::take(&mut self.functions));
                let value = iter::repeat_with(|| self.expr(ty, 3))
                    .find(|value| !value.contains("strategy.") && !value.contains("state."))
                    .unwrap();
                (self.variables, self.functions) = outer;
                self.declare(
                    0,
                    "",
                    ty,
                    &format!("request.security(syminfo.tickerid, \"{timeframe}\", {value})"),
                );
            }
            3 => self.line(0, "plot($0, color = $4)"),
            4..=6 => {
                let (period, order) = (self.rng.u8(2..12), self.rng.choice(ORDERS).unwrap());
                let condition = self.rng.choice(ORDER_CONDITIONS).unwrap().replace('#', &period.to_string());
                self.line(0, &format!("if {condition}\n    {order}"));
            }
            7 => {
                let change = self.rng.choice(["state.price := $0", "if $2\n    state.price += $0"]).unwrap();
                self.line(0, change);
            }
            _ => self.statement(0, false),
        }
    }

    fn function(&mut self) {
        let (name, parameter, parameter_type, result_type) = (
            self.fresh_name(),
            self.fresh_name(),
            self.rng.usize(..self.types),
            self.rng.usize(..self.types),
        );
        let annotation = if self.rng.bool() { TYPES[parameter_type] } else { "" };
        self.line(0, &format!("{name}({}) =>", format!("{annotation} {parameter}").trim()));
        // A Pine function cannot assign to a global, so globals are read-only while its body is written.
        let globals: Vec<_> =
            self.variables.iter_mut().map(|global| mem::take(&mut global.is_assignable)).collect();
        self.variables.push(PineVariable { name: parameter, ty: parameter_type, is_assignable: false });
        self.block(1, false, Some(result_type));
        self.variables.truncate(globals.len());
        self.variables
            .iter_mut()
            .zip(globals)
            .for_each(|(global, is_assignable)| global.is_assignable = is_assignable);
        self.functions.push((name, parameter_type, result_type));
    }

    fn block(&mut self, indent: usize, in_loop: bool, result_type: Option<usize>) {
        let visible = self.variables.len();
        (0..self.rng.u8(1..4)).for_each(|_| self.statement(indent, in_loop));
        result_type.into_iter().for_each(|ty| self.line(indent, &format!("${ty}")));
        self.variables.truncate(visible);
    }

    fn statement(&mut self, indent: usize, in_loop: bool) {
        let ty = self.rng.usize(..self.types);
        let targets: Vec<_> = self.variables.iter().filter(|variable| variable.is_assignable).collect();
        let assignment = self.rng.choice(targets).map(|target| format!("{} := ${}", target.name, target.ty));
        match (self.rng.u8(..if indent < 3 { 12 } else { 7 }), assignment) {
            (0 | 1, Some(assignment)) => self.line(indent, &assignment),
            (2, _) if in_loop => {
                self.line(indent, "if $2");
                let jump = self.rng.choice(["break", "continue"]).unwrap();
                self.line(indent + 1, jump);
            }
            (3, _) if self.types == TYPES.len() => self.line(indent, "array.clear($5)"),
            (3 | 4, Some(assignment)) => {
                self.line(indent, "if $2");
                self.line(indent + 1, &assignment);
            }
            (7 | 8, _) => {
                self.line(indent, "if $2");
                self.block(indent + 1, in_loop, None);
                self.line(indent, "else");
                self.block(indent + 1, in_loop, None);
            }
            (9, _) => {
                let (counter, header) = (
                    self.fresh_name(),
                    self.rng.choice(["= 0 to bar_index % 3", "in array.from(1, 2)"]).unwrap(),
                );
                self.line(indent, &format!("for {counter} {header}"));
                self.block(indent + 1, true, None);
            }
            (10 | 11, _) => {
                let name = self.fresh_name();
                self.line(indent, &format!("{name} = switch"));
                for arm in ["$2 =>", "=>"] {
                    self.line(indent + 1, arm);
                    self.block(indent + 2, in_loop, Some(ty));
                }
                self.variables.push(PineVariable { name, ty, is_assignable: false });
            }
            _ => {
                let (persistence, value) =
                    (self.rng.choice(["", "", "var ", "varip "]).unwrap(), self.expr(ty, 3));
                self.declare(indent, persistence, ty, &value);
            }
        }
    }

    fn declare(&mut self, indent: usize, persistence: &str, ty: usize, value: &str) {
        let name = self.fresh_name();
        self.line(indent, &format!("{persistence}{} {name} = {value}", TYPES[ty]));
        self.variables.push(PineVariable { name, ty, is_assignable: true });
    }

    fn fresh_name(&mut self) -> String {
        self.name_count += 1;
        NAMES.get(self.name_count - 1).map_or(format!("v{}", self.name_count), |name| name.to_string())
    }

    fn line(&mut self, indent: usize, template: &str) {
        let line = self.fill(template, 2);
        self.text += &format!("{}{line}\n", "    ".repeat(indent));
    }

    /// Replaces each `$n` in `template` with a random expression of type `TYPES[n]`.
    fn fill(&mut self, template: &str, depth: usize) -> String {
        let mut pieces = template.split('$');
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| text + &self.expr(piece[..1].parse().unwrap(), depth) + &piece[1..])
    }

    fn expr(&mut self, ty: usize, depth: usize) -> String {
        let variables: Vec<_> = self.variables.iter().filter(|variable| variable.ty == ty).collect();
        let history = if ty < 3 && self.rng.u8(..5) == 0 { "[1]" } else { "" };
        let variable = self.rng.choice(variables).map(|variable| format!("{}{history}", variable.name));
        let functions: Vec<_> =
            self.functions.iter().filter(|(.., result_type)| *result_type == ty).collect();
        let call =
            self.rng.choice(functions).map(|(name, parameter_type, _)| format!("{name}(${parameter_type})"));
        let template = match (self.rng.u8(..if depth == 0 { 3 } else { 10 }), variable, call) {
            (0 | 1, Some(variable), _) => variable,
            (0..=2, ..) => self.rng.choice(LEAVES[ty]).unwrap().to_string(),
            (3, _, Some(call)) => call,
            (4, ..) => format!("($2 ? ${ty} : ${ty})"),
            _ => {
                let is_allowed = |template: &&&str| {
                    ty >= self.types
                        || (self.types..TYPES.len()).all(|other| !template.contains(&format!("${other}")))
                };
                let allowed: Vec<_> = TEMPLATES[ty].iter().filter(is_allowed).collect();
                self.rng.choice(allowed).unwrap().to_string()
            }
        };
        self.fill(&template, depth.saturating_sub(1))
    }
}
