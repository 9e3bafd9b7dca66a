//! TradingView's realtime model, on a stand-in exchange.

use common::list;
use common::live::events;
use exchange::{Faults, TICKS_PER_BAR};
use receiver::StandInReceiver;

use super::*;

const SYMBOL: &str = "BINANCE:ABCUSDT";

/// Runs a script that logs on every tick, and gives it each tick only once it has logged the one before.
fn tick_by_tick(script: &str, bars: &[Bar], history: usize, options: &[&str], folder: &Folder) -> Vec<Value> {
    let exchange = StreamingExchange::start(bars.to_vec(), history, Faults::NONE, 0);
    let mut child = spawn(streaming(script, SYMBOL, &exchange, bars.len(), folder).args(options), folder);
    wait_until(|| folder.read("stderr").contains("timeframe 60") || child.try_wait().unwrap().is_some());
    exchange.wait_for_subscriber();
    for tick in 1..=(bars.len() - history) * TICKS_PER_BAR {
        exchange.tick();
        wait_until(|| {
            folder.read("stderr").matches("the script logs").count() >= tick
                || child.try_wait().unwrap().is_some()
        });
    }
    assert!(child.wait().unwrap().success(), "{}", folder.read("stderr"));
    events(&folder.read("stdout"))
}

#[test]
fn each_tick_is_rolled_back_but_for_varip() {
    let folder = Folder::new();
    let pine = r#"indicator("t")
var int bars = 0
varip int runs = 0
var list = array.new<int>()
bars += 1
runs += 1
list.push(1)
log.info("tick")
flags = (barstate.ishistory ? "h" : "") + (barstate.isrealtime ? "r" : "") + (barstate.islast ? "l" : "") + (barstate.isnew ? "n" : "") + (barstate.isconfirmed ? "c" : "")
alert(str.format("{0} {1} {2} {3} {4}", flags, bars, list.size(), runs, ta.barssince(barstate.islastconfirmedhistory)), alert.freq_all)
alert("once")
alert("close", alert.freq_once_per_bar_close)
alertcondition(true, "Always", "condition")"#;
    let alerts = tick_by_tick(&script(&folder, pine), &synthetic_bars(1, 12, HOUR), 10, &[], &folder);
    let expected = "rln 11 11 11 1, once, rl 11 11 12 1, rl 11 11 13 1, rlc 11 11 14 1, close, condition, \
        rln 12 12 15 2, once, rl 12 12 16 2, rl 12 12 17 2, rlc 12 12 18 2, close, condition";
    assert_eq!(digest(&alerts, &["message"]).join(", "), expected);
}

#[test]
fn ticks_leave_no_trace_in_requests_or_indicators() {
    let (folder, bars) = (Folder::new(), synthetic_bars(2, 200, HOUR));
    let pine = folder
        .write("script.pine", &(std::fs::read_to_string(requests::SCRIPT).unwrap() + "log.info('tick')\n"));
    let backtest = report(0, &["run", &pine, &write_bars(&folder, "bars.csv", &bars), "--all-outputs"], &[]);
    requests::assert_same_alerts(&tick_by_tick(&pine, &bars, 110, &[], &folder), &backtest, 90);
}

#[test]
fn an_order_on_a_tick_fills_on_the_next_and_the_fill_is_the_signal() {
    let (folder, receiver, mut bars) = (Folder::new(), StandInReceiver::start(), synthetic_bars(1, 12, HOUR));
    // The stand-in's ticks are the open, the low, the high and the close.
    bars[10] = Bar { open: 100.0, high: 110.0, low: 95.0, close: 105.0, ..bars[10] };
    bars[11] = Bar { open: 106.0, high: 107.0, low: 90.0, close: 99.0, ..bars[11] };
    let pine = r#"strategy("t", calc_on_every_tick = true)
log.info("tick")
if barstate.isrealtime and barstate.isnew and strategy.position_size == 0 and strategy.closedtrades == 0
    strategy.entry("L", strategy.long, 1)
    strategy.exit("X", "L", limit = 108)
if bar_index == 10 and barstate.isconfirmed
    strategy.entry("S", strategy.short, 2)
if bar_index == 11 and close == 107
    strategy.close_all(immediately = true)"#;
    let printed =
        tick_by_tick(&script(&folder, pine), &bars, 10, &["--webhook", &receiver.url("/")], &folder);
    let (signals, others): (Vec<_>, Vec<_>) = printed.iter().partition(|event| event["signal"] == true);
    let expected = ["fill buy 1.0 95.0", "fill sell 1.0 108.0", "fill sell 2.0 106.0", "fill buy 2.0 107.0"];
    assert_eq!(digest(signals.clone(), &["kind", "side", "qty", "price"]), expected);
    assert!(others.iter().all(|event| event["kind"] == "order"));
    assert_eq!(
        receiver.requests().iter().map(|request| request.id()).collect::<Vec<_>>(),
        digest(signals, &["id"])
    );

    let differences = &report(0, &["journal", &folder.path("journal")], &[])["live"]["differences"];
    assert_eq!(
        digest(list(differences).iter().map(|pair| &pair["paper"]), &["entry_price", "exit_price"]),
        ["95.0 108.0", "106.0 107.0"]
    );
    assert!(differences[0]["backtest"].is_null());
}
