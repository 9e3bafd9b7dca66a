//! Snapshot tests. Each snapshot shows a script above its Rust, or above its diagnostics.

use pineforge_transpiler::diagnostic::Diagnostic;
use pineforge_transpiler::{CheckError, Passes, SourceFile, check};

fn transpile(pine: &str) -> String {
    let source = SourceFile { name: "script.pine".into(), text: pine.trim_start().into() };
    let rendered = |diagnostics: &[Diagnostic]| {
        diagnostics.iter().map(|diagnostic| diagnostic.render(false) + "\n\n").collect::<String>()
    };
    let outcome = match check(source, &|_, _, _| Err("no library folder was given".into()), Passes::All) {
        Ok(checked) if checked.warnings.is_empty() => checked.formatted_rust().unwrap().to_owned(),
        Ok(checked) => rendered(&checked.warnings),
        Err(CheckError::Rejected(diagnostics)) => rendered(&diagnostics),
        Err(CheckError::NoThread(error)) => panic!("{error}"),
    };
    format!("{}\n----------\n\n{outcome}", pine.trim_start())
}

macro_rules! snapshots {
    ($($name:ident: $pine:expr;)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(transpile($pine)) });
        }
    )*};
}

snapshots! {
    unknown_settings_take_their_defaults: r#"
//@version=5
strategy("Typos", commission_type = strategy.cash, commission_value = 1, default_qty_type = "all")
"#;
    sma_cross: r#"
//@version=6
strategy("SMA cross", commission_value = 0.05)
fastLength = input.int(9, "Fast", minval = 1)
slowLength = input.int(21, "Slow", minval = 1)
fast = ta.sma(close, fastLength)
slow = ta.sma(close, slowLength)
if ta.crossover(fast, slow)
    strategy.entry("Long", strategy.long)
if ta.crossunder(fast, slow)
    strategy.close("Long")
"#;

    each_call_site_owns_its_state: r#"
//@version=6
strategy("Streaks", commission_value = 0.05)
streak(condition) =>
    var count = 0
    count := condition ? count + 1 : 0
if streak(strategy.openprofit > 0) > streak(strategy.openprofit < 0)[1]
    strategy.close_all()
"#;

    a_signal_without_a_kernel_is_a_loop: r#"
//@version=6
indicator("Streak")
var count = 0
count := close > open ? count + 1 : 0
plot(ta.sma(count, 5))
"#;

    a_request_is_a_slice: r#"
//@version=6
strategy("Daily trend", commission_value = 0.05)
trend = ta.ema(close, 20)
unrelated = ta.rsi(close, 14)
if request.security(syminfo.tickerid, "1D", close > trend) and unrelated < 30
    strategy.entry("Dip", strategy.long)
"#;

    script_text_stays_text: r#"
//@version=6
strategy("Quotes", commission_value = 0.05)
fn = input.string("x", "*/ }")
strategy.entry("\"); std::process::exit(1); //", strategy.long, comment = fn)
"#;

    several_mistakes_in_one_run: r#"
//@version=6
strategy("Mistakes")
average = ta.smaa(close, 10)
x = 1 + clsoe
length = bar_index % 5 + 1
fast = ta.ema(close, length)
if close
    strategy.entry("L", strategy.long, quantity = 1, when = true)
count = 0
count := 1.5
total := 1
label.new(bar_index, high, "High " + high)
"#;

    names_of_other_versions: r#"
//@version=5
study("Old")
plot(sma(close, 10))
plot(ta.sma)
loop(x) => loop(x)
plot(loop(1))
"#;

    misused_objects_and_functions: r#"
//@version=6
indicator("Objects")
type Pivot
    float price
pivot = Pivot.new(high)
pivot.prise := low
limit = 1
raise() =>
    limit := 2
raise()
[a, b] = ta.macd(close, 12, 26, 9)
x = na
strategy.entry("L", strategy.long)
array.from(1).psuh(2)
"#;

    requests_that_cannot_run_elsewhere: r#"
//@version=6
strategy("Requests", commission_value = 0.05)
equity = request.security(syminfo.tickerid, "1D", strategy.equity)
for i = 1 to 3
    request.security(syminfo.tickerid, "1D", close[i])
back = 0
while back < 3
    request.security(syminfo.tickerid, "1D", close[back])
    back += 1
"#;

    a_newer_script_without_its_version: r#"
strategy("Lost its first line")
var level = 0.0
plot(ta.sma(close, 9), color = color.red)
"#;

    v2_looks_ahead: r#"
//@version=2
study("Tomorrow's news")
plot(security(tickerid, "D", close))
plot(security(tickerid, "D", close[1]))
"#;

    what_v2_cannot_read_early: r#"
//@version=2
study("Too soon")
now = later + 1
later = close
"#;

    a_request_for_a_later_variable: r#"
//@version=2
study("Too soon")
plot(security(tickerid, "D", later[1]))
later = close * 2
"#;

    v3_reads_nothing_early: r#"
//@version=3
study("Not v2")
total = nz(total[1]) + 1
plot((close > open) * 2)
"#;

    a_missing_library_and_version: r#"
//@version=7
indicator("Imports")
import someone/tools/2
"#;

    what_makes_a_backtest_lie: r#"
//@version=6
strategy("Too good")
leak = request.security(syminfo.tickerid, "1D", high, lookahead = barmerge.lookahead_on)
honest = request.security(syminfo.tickerid, "1D", high[1], lookahead = barmerge.lookahead_on)
smooth = request.security(ticker.heikinashi(syminfo.tickerid), "", close)
var levels = array.new<float>(3)
if close > open and ta.rsi(close, 14) < 30
    strategy.entry("L", strategy.long, limit = levels.get(3))
"#;
}
