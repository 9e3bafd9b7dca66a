//! What the user does to the chart by hand: its type and range, drawings, hidden scripts and the watchlist.

use serde_json::json;

use crate::{BARS, TestChart, count_color, sample};

const MAGENTA: [u8; 3] = [0xFF, 0, 0xFF];

#[test]
fn each_type_has_its_own_picture_and_outlasts_the_symbol() {
    let (chart, mut pictures) = (TestChart::open(), Vec::new());
    for name in ["Bars", "1", "line", "Area", "HollowCandles", "heikin-ashi"] {
        let set = chart.tool(&format!("chart_set_type {name}"));
        assert_eq!(chart.tool("chart_set_symbol bars.csv")["chart_type"], set["chart_type"]);
        let picture = chart.picture();
        assert!(!pictures.contains(&picture), "{name}");
        pictures.push(picture);
    }
    assert_eq!(chart.tool("quote_get")["last"], sample()[BARS - 1][4]);
    chart.assert_refuses("chart_set_type Renko", "unsupported_by_source");
    chart.tool("chart_set_symbol bars.csv --chart-type candles");
    assert!(chart.picture() == pictures[1]);
}

#[test]
fn a_picture_of_earlier_bars_shows_nothing_of_later_ones() {
    let picture_with = |bars: &[[f64; 6]]| {
        let chart = TestChart::open();
        chart.write("bars.csv", bars);
        chart.tool("chart_manage_indicator add --indicator RSI");
        let shown = chart.tool("chart_set_visible_range 2024-01-04T23:30 --to 1704585600");
        assert_eq!(shown["actual"], json!({"from": "2024-01-05T00:00:00Z", "to": "2024-01-07T00:00:00Z"}));
        chart.picture()
    };
    assert!(picture_with(&sample()[..BARS]) == picture_with(&sample()[..BARS - 50]));
}

#[test]
fn the_range_in_view_always_has_a_bar() {
    let chart = TestChart::open();
    let range = || chart.tool("chart_get_visible_range")["bars_range"].take();
    assert_eq!(range(), json!({"from": "2024-01-21T00:00:00Z", "to": "2024-01-25T23:00:00Z"}));
    let window = chart.tool("chart_scroll_to_date 20240102")["window"].take();
    assert_eq!(window, json!({"from": "2024-01-01T00:00:00Z", "to": "2024-01-03T01:00:00Z"}));
    for line in ["chart_scroll_to_date 2023-01-01", "chart_set_visible_range 2025-01-01 --to 2025-02-01"] {
        assert!(chart.assert_refuses(line, "run_request_invalid").contains("run from 2024-01-01"));
    }
    chart.assert_refuses("chart_set_visible_range 2024 --to 2024-01-10", "run_request_invalid");
    chart.tool("chart_set_visible_range 2024-01-10T05:00 --to 2024-01-10T07:00");
    chart.write("bars.csv", &sample()[300..BARS]);
    assert_eq!(range(), json!({"from": "2024-01-13T12:00:00Z", "to": "2024-01-13T12:00:00Z"}));
    chart.picture();
    chart.tool("chart_set_timeframe 1D");
    assert_eq!(range(), json!({"from": "2024-01-13T00:00:00Z", "to": "2024-01-25T00:00:00Z"}));
}

#[test]
fn each_drawing_is_in_the_picture_until_it_is_removed() {
    let (chart, bars) = (TestChart::open(), sample());
    let point =
        |name, index: usize| format!("--{name} time={} --{name} price={}", bars[index][0], bars[index][4]);
    let (one, two) =
        (point("point", BARS - 80), format!("{} {}", point("point", BARS - 80), point("point2", BARS - 20)));
    let shapes = ["horizontal_line", "horizontal_ray", "vertical_line", "text"].map(|name| (name, &one));
    for (name, points) in
        shapes.into_iter().chain(["trend_line", "ray", "extended", "rectangle"].map(|name| (name, &two)))
    {
        let style = "--overrides color=#FF00FF --overrides linewidth=3 --overrides fontsize=40";
        let text = if name == "text" { "--text Here" } else { "" };
        let id = chart.tool(&format!("draw_shape {name} {points} {style} {text}"))["entity_id"].take();
        assert!(count_color(&chart.picture(), MAGENTA) > 100, "{name}");
        let remove = format!("draw_remove_one {id}");
        chart.assert_refuses(&remove, "risk_not_allowed");
        assert_eq!(chart.tool(&format!("{remove} --allow loss"))["remaining_shapes"], 0);
    }
    assert_eq!(count_color(&chart.picture(), MAGENTA), 0);
    chart.assert_refuses(&format!("draw_shape fib_retracement {two}"), "unsupported_by_source");
    for line in
        [format!("ray {one}"), format!("text {one} --overrides color=pink"), "text --point price=1".into()]
    {
        chart.assert_refuses(&format!("draw_shape {line}"), "run_request_invalid");
    }
}

#[test]
fn a_drawing_belongs_to_its_symbol() {
    let chart = TestChart::open();
    chart.write("other.csv", &sample()[..BARS]);
    chart.tool("draw_shape text --point time=2024-01-20 --point price=2000 --text Low");
    chart.tool("chart_set_symbol other.csv");
    assert_eq!(chart.tool("draw_clear --allow loss")["removed_count"], 0);
    chart.assert_refuses("draw_clear --allow loss --desktop-chart Main", "run_request_invalid");
    chart.tool("chart_set_symbol ./bars.csv");
    let drawn = chart.tool("draw_get_properties dr1");
    assert_eq!(drawn["points"], json!([{"time": "2024-01-20T00:00:00Z", "price": 2000}]));
    assert_eq!(drawn["properties"], json!({"text": "Low"}));
}

#[test]
fn a_hidden_script_keeps_its_inputs_and_leaves_the_picture() {
    let chart = TestChart::open();
    let bare = chart.picture();
    chart.tool("chart_manage_indicator add --indicator levels.pine --inputs Length=30");
    chart.tool("indicator_toggle_visibility st1 --visible false");
    let study = chart.tool("data_get_indicator st1");
    assert_eq!(
        (&study["visible"], &study["inputs"][0]),
        (&json!(false), &json!({"id": "Length", "value": 30}))
    );
    assert!(chart.picture() == bare);
    chart.tool("indicator_toggle_visibility st1 --visible");
    assert!(count_color(&chart.picture(), MAGENTA) > 300);
}

#[test]
fn several_timeframes_are_read_and_a_finer_one_says_why_not() {
    let chart = TestChart::open();
    let data = chart.tool("chart_get_multi_timeframe --count 2")["data"].take();
    assert_eq!((&data[0]["bars"][1][0], &data[1]["bar_count"]), (&json!("2024-01-25T00:00:00Z"), &json!(2)));
    assert_eq!((&data[3]["timeframe"], &data[3]["error"]), (&json!("15"), &json!("run_request_invalid")));
    assert_eq!(chart.tool("chart_get_state")["timeframe"], "60");
}

#[test]
fn the_watchlist_quotes_what_is_on_it() {
    let (chart, bars) = (TestChart::blank(), sample());
    chart.write("other.csv", &bars[..10]);
    let added = chart.tool("watchlist_add_bulk bars.csv,other.csv,none.csv,bars.csv");
    assert_eq!((&added["added"], &added["failed"]), (&json!(2), &json!(1)));
    let (listed, quote) = (chart.tool("watchlist_get"), chart.tool("quote_get --symbol other.csv"));
    assert_eq!(
        (&listed["symbols"][1]["last"], &listed["symbols"][1]["change"]),
        (&json!(bars[9][4]), &quote["change"])
    );
    chart.assert_refuses("watchlist_remove bars.csv,none.csv --allow loss", "run_request_invalid");
    chart.tool("watchlist_remove bars.csv --allow loss");
    assert_eq!(chart.tool("watchlist_get")["count"], 1);
}

#[test]
fn restoring_a_session_loses_no_drawing_and_no_watched_symbol() {
    let chart = TestChart::open();
    let draw = |price: u32| chart.tool(&format!("draw_shape horizontal_line --point price={price}"));
    draw(1);
    draw(2);
    chart.tool("session_save");
    chart.tool("draw_remove_one dr1 --allow loss");
    draw(3);
    chart.tool("watchlist_add bars.csv");
    chart.tool("session_get --restore");
    let price = |id| chart.tool(&format!("draw_get_properties {id}"))["points"][0]["price"].take();
    assert_eq!(["dr1", "dr2", "dr3"].map(price), [1, 2, 3]);
    assert_eq!(
        (&chart.tool("draw_list")["count"], &chart.tool("watchlist_get")["count"]),
        (&json!(3), &json!(1))
    );
}
