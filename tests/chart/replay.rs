//! The replay: what it hides, and how it trades.

use std::fs;

use serde_json::json;

use crate::{BARS, TestChart, highest, sample};

#[test]
fn no_reply_in_a_replay_depends_on_a_later_bar() {
    const SHOWN: usize = 250;
    let replies_with = |later: &[[f64; 6]]| {
        let (chart, bars) = (TestChart::blank(), [&sample()[..SHOWN], later].concat());
        chart.write("bars.csv", &bars);
        chart.write("late.csv", &bars[SHOWN + 5..]);
        let days = bars
            .chunks(24)
            .map(|day| [day[0][0], day[0][1], highest(day), 1.0, day[day.len() - 1][4], day.len() as f64]);
        chart.write("days.csv", &days.collect::<Vec<_>>());
        let feeds = json!([{"symbol": "TEST:OTHER", "path": "days.csv"}, {"symbol": "TEST:LATE", "path": "late.csv"}]);
        chart.tool(&format!("chart_set_symbol bars.csv --feeds '{feeds}'"));
        chart.tool("replay_start --date 2024-01-11T07:30");
        let commands = [
            "chart_manage_indicator add --indicator peek.pine",
            "replay_trade buy --stop-loss 1 --take-profit 1000000",
            "replay_step --count 3",
            "chart_get_state",
            "data_get_ohlcv",
            "data_get_pine_labels",
            "data_get_trades --study-filter peek",
            "data_get_strategy_results --study-filter replay",
            "data_get_equity --study-filter peek",
            "pine_get_console",
            "quote_get --symbol days.csv",
            "batch_run get_ohlcv --symbols bars.csv,days.csv,late.csv --timeframes 1D,1W",
            "batch_run get_study_values --timeframes 1h,4h,1D",
            "morning_brief bars.csv,days.csv,late.csv",
            "market_compare_timeframes --symbol bars.csv",
            "chart_set_timeframe 4h",
            "market_get_context",
            "market_get_smart_volume --include-multi-timeframe",
            "chart_get_multi_timeframe --symbol days.csv --timeframes 1D,1W",
            "watchlist_add_bulk bars.csv,days.csv,late.csv",
            "watchlist_get",
            "chart_scroll_to_date 2024-01-20",
            "quote_get",
            "capture_screenshot --filename shot.png --width 400 --height 400",
        ];
        let replies = commands.map(|command| (command, chart.tool(command)));
        (replies, fs::read(chart.path("shot.png")).unwrap())
    };
    let bars = sample();
    let doubled = |bar: &[f64; 6]| std::array::from_fn(|at| bar[at] * if at == 0 { 1.0 } else { 2.0 });
    let (ours, picture) = replies_with(&bars[SHOWN..BARS]);
    let (theirs, other_picture) =
        replies_with(&bars[SHOWN..BARS - 100].iter().map(doubled).collect::<Vec<_>>());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert!(picture == other_picture);

    let (_, forming) = ours.iter().find(|(command, _)| *command == "quote_get").unwrap();
    assert_eq!((&forming["forming"], forming["last"].as_f64()), (&json!(true), Some(bars[SHOWN - 1][4])));
    assert_eq!(forming["high"], highest(&bars[SHOWN - 2..SHOWN]));
}

#[test]
fn a_replay_trades_as_a_strategy_with_the_same_orders_does() {
    let (chart, price) = (TestChart::open(), sample()[99][4]);
    let (loss, profit, limit) = ((price * 0.99).round(), (price * 1.01).round(), (price * 1.003).round());
    let script = format!(
        "//@version=6\nstrategy('Same', initial_capital = 100000, margin_long = 0, margin_short = 0, slippage = 2, \
         commission_value = 0.1, close_entries_rule = 'ANY')\n\
         if bar_index == 99\n    strategy.order('A', strategy.long, 2)\n    \
         strategy.exit('X', 'A', stop = {loss}, limit = {profit})\n    \
         strategy.order('B', strategy.short, 0.5, limit = {limit})\n\
         if bar_index == 199\n    strategy.order('C', strategy.short, 3)\n\
         if bar_index == 209\n    strategy.close_all()\n"
    );
    fs::write(chart.path("same.pine"), script).unwrap();
    let report = chart.command(0, "run same.pine bars.csv --json --to 2024-01-09T19:00");

    chart
        .tool("replay_start --date 2024-01-05T04:00 --overrides slippage=2 --overrides commission_value=0.1");
    let placed = chart.tool(&format!("replay_trade buy --qty 2 --stop-loss {loss} --take-profit {profit}"));
    assert_eq!((&placed["position"], placed["orders"][0]["stop_loss"].as_f64()), (&json!(0), Some(loss)));
    chart.tool(&format!("replay_trade sell --qty 0.5 --limit {limit}"));
    assert_eq!(chart.tool("replay_step")["fills"][0]["signal"], "Buy 1");
    for line in [
        "replay_step --count 99",
        "replay_trade sell --qty 3",
        "replay_step --count 10",
        "replay_trade close",
    ] {
        chart.tool(line);
    }
    assert_eq!(chart.tool("replay_step")["position"], 0);

    let (ours, theirs) = (chart.tool("replay_stop")["trades"].take(), report["trades"].as_array().unwrap());
    assert!(theirs.len() >= 2 && ours.as_array().unwrap().len() == theirs.len(), "{ours}");
    for (ours, theirs) in ours.as_array().unwrap().iter().zip(theirs) {
        assert_eq!(ours["exit"]["price"].as_f64(), theirs["exit_price"].as_f64());
        assert!((ours["profit"].as_f64().unwrap() - theirs["pnl"].as_f64().unwrap()).abs() < 1e-6, "{ours}");
    }
    assert_eq!(chart.tool("chart_get_state")["bars"], BARS);
}

#[test]
fn a_replay_says_why_it_refuses() {
    let chart = TestChart::open();
    for line in
        ["replay_step", "replay_stop", "replay_start --date 2023-01-01", "replay_start --date 2025-01-01"]
    {
        chart.assert_refuses(line, "replay_refused");
    }
    chart.tool("session_save");
    chart.tool("replay_start --overrides margin_long=100 --overrides process_orders_on_close=true");
    for line in ["replay_start", "chart_set_symbol bars.csv", "session_get", "replay_trade close"] {
        chart.assert_refuses(line, "replay_refused");
    }
    assert!(chart.assert_refuses("replay_trade buy --qty 1000", "order_refused").contains("margin"));
    assert!(
        chart
            .assert_refuses("replay_trade sell --stop-loss 1", "run_request_invalid")
            .contains("above the entry")
    );
    assert_eq!(chart.tool("replay_trade buy")["position"], 1);
    chart.tool("session_save");
    chart.tool("session_get");
    chart.assert_refuses("session_get --restore", "replay_refused");
    chart.tool("replay_trade buy --limit 1");
    assert_eq!(chart.tool("replay_trade cancel").get("orders"), None);
    let end = chart.tool("replay_step --count 500");
    assert_eq!((&end["stepped"], &end["at_end"]), (&json!(100), &json!(true)));

    fs::remove_file(chart.path("bars.csv")).unwrap();
    assert_eq!(chart.tool("replay_stop")["active"], false);
}

#[test]
fn a_replay_withholds_a_session_whose_last_bar_reached_past_it() {
    let chart = TestChart::open();
    for line in ["chart_set_timeframe 1W", "session_save", "chart_set_timeframe 1h"] {
        chart.tool(line);
    }
    assert_eq!(chart.tool("replay_start --date 2024-01-23T05:00")["forming"], false);
    chart.assert_refuses("session_get", "replay_refused");
    chart.tool("chart_set_timeframe 1W");
    assert_eq!(chart.tool("replay_status")["forming"], true);
    chart.tool("session_save");
    chart.tool("session_get");
}

#[test]
fn a_stop_loss_covers_the_open_quantity_or_is_refused() {
    let chart = TestChart::open();
    chart.tool("replay_start --overrides process_orders_on_close=true");
    chart.tool("replay_trade buy --qty 3 --stop-loss 1");
    assert!(
        chart
            .assert_refuses("replay_trade sell --stop-loss 9000", "run_request_invalid")
            .contains("no trade")
    );
    assert_eq!(chart.tool("replay_trade sell")["orders"][0]["qty"], 2);
    let orders = chart.tool("replay_trade sell --qty 3 --stop-loss 9000")["orders"].take();
    assert_eq!(orders, json!([{"id": "Exit 3", "action": "buy", "qty": 1, "stop": 9000}]));
}

#[test]
fn an_order_that_waits_and_only_reduces_takes_no_stop_loss() {
    let chart = TestChart::open();
    chart.tool("replay_start");
    chart.tool("replay_trade buy --qty 2");
    for _ in 0..2 {
        for level in ["--limit 8000", "--stop 1"] {
            let line = format!("replay_trade sell --qty 2 {level} --stop-loss 9000");
            assert!(chart.assert_refuses(&line, "run_request_invalid").contains("no trade"));
        }
        chart.tool("replay_step");
    }
    chart.tool("replay_trade close");
    chart.tool("replay_trade sell --limit 8000 --stop-loss 9000");
}

#[test]
fn a_stop_loss_that_lost_its_purpose_while_it_waited_is_reported() {
    let (chart, bars) = (TestChart::open(), sample());
    let limit = (highest(&bars[BARS - 100..BARS - 98]) + highest(&bars[BARS - 100..BARS])) / 2.0;
    chart.tool("replay_start");
    chart.tool(&format!("replay_trade sell --limit {limit} --stop-loss 9000"));
    chart.tool("replay_trade buy");
    let end = chart.tool("replay_step --count 100");
    assert_eq!(end["position"], 0);
    assert!(end["warnings"][0].as_str().unwrap().starts_with("Sell 1 only reduced"), "{end}");
}

#[test]
fn a_replay_hides_the_drawings_that_were_made_with_later_bars_in_view() {
    let chart = TestChart::open();
    chart.tool("draw_shape horizontal_line --point price=2500");
    chart.tool("chart_scroll_to_date 2024-01-25");
    let start = chart.tool("replay_start");
    assert_eq!(chart.tool("chart_get_visible_range")["bars_range"]["to"], start["bar"]["time"]);
    chart.assert_refuses("draw_get_properties dr1", "drawing_unknown");
    chart.tool("draw_shape horizontal_line --point price=2000");
    assert_eq!(chart.tool("draw_clear --allow loss")["removed_count"], 1);
    chart.tool("replay_stop");
    assert_eq!(chart.tool("draw_list")["shapes"], json!([{"id": "dr1", "name": "horizontal_line"}]));
}
