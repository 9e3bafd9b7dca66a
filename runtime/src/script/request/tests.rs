//! Tests of the values that requests give on each bar, and of their warnings and errors.

use std::sync::Arc;

use super::*;
use crate::base::failure::catch;
use crate::base::market::DatedSeries;
use crate::base::market::Timeframe::*;
use crate::base::market::{Instrument, Timeframe};
use crate::base::time::testing::{at, feed, stock};
use crate::base::value::{Array, Str};
use crate::script::context::{NewScript, Script};
use crate::script::testing::each_bar;

/// A slice whose expression is a function. The function gets one `Security`, to make a nested request with.
#[derive(Clone)]
struct TestSlice(Security, fn(&mut Security, &mut Context) -> Value);

impl Script for TestSlice {
    fn run(&mut self, cx: &mut Context) {
        loop {
            set_result(&[self.1(&mut self.0, cx)], cx);
            if !cx.next_requested_bar() {
                break;
            }
        }
    }

    fn trace(&self, tracer: &mut Tracer) {
        self.0.trace(tracer);
    }

    fn snapshot(&self) -> Box<dyn Script> {
        Box::new(self.clone())
    }
}

const CLOSE: NewScript = |_| Box::new(TestSlice(Security::default(), |_, cx| cx.bar().close.into()));
const BAR_INDEX: NewScript = |_| Box::new(TestSlice(Security::default(), |_, cx| cx.bar_index().into()));

fn crypto(timeframe: Timeframe, first: &str, count: usize) -> Feed {
    feed(Instrument::default(), timeframe, first, count)
}

fn context_with(chart: Feed, feeds: Vec<Feed>, series: Vec<DatedSeries>) -> Context {
    let (chart, feeds) = (Arc::new(chart), feeds.into_iter().map(Arc::new).collect());
    let mut cx = Context::standalone(chart.clone());
    cx.requests = Requests::new(Arc::new(Market { feeds, series, ..Market::of(chart) }), false);
    cx
}

fn query(symbol: &str, timeframe: &str, cx: &mut Context) -> Query {
    Query { symbol: cx.heap.intern(symbol), timeframe: cx.heap.intern(timeframe), ..Query::default() }
}

/// Joins the values with spaces, and writes na as `-`.
fn format_values(values: impl IntoIterator<Item = f64>) -> String {
    let words = values.into_iter().map(|value| if value.is_nan() { "-".into() } else { value.to_string() });
    words.collect::<Vec<_>>().join(" ")
}

fn fetch_on_each_bar(query: Query, slice: NewScript, cx: &mut Context) -> String {
    let mut site = Security::default();
    format_values(each_bar(cx, |cx| site.fetch(query, slice, 1, cx)[0].into()))
}

/// The closes that each bar of `chart` sees.
fn closes(chart: Feed, feeds: Vec<Feed>, timeframe: &str, (gaps, lookahead): (bool, bool)) -> String {
    let cx = &mut context_with(chart, feeds, vec![]);
    fetch_on_each_bar(Query { gaps, lookahead, ..query("", timeframe, cx) }, CLOSE, cx)
}

#[test]
fn a_higher_bar_appears_on_its_last_chart_bar_or_with_lookahead_its_first() {
    let hourly = |merge| closes(crypto(Minutes(20), "2024-01-01", 8), vec![], "60", merge);
    assert_eq!(hourly((false, false)), "- - 2 2 2 5 5 5");
    assert_eq!(hourly((true, false)), "- - 2 - - 5 - -");
    assert_eq!(hourly((false, true)), "2 2 2 5 5 5 7 7");
    assert_eq!(hourly((true, true)), "2 - - 5 - - 7 -");
}

#[test]
fn a_value_whose_last_chart_bar_is_missing_arrives_on_the_next() {
    let mut chart = crypto(Minutes(20), "2024-01-01", 6);
    chart.bars.remove(2);
    assert_eq!(closes(chart, vec![], "60", (false, false)), "- - 1 1 5");
}

#[test]
fn a_bar_that_runs_through_midnight_is_not_seen_before_its_end() {
    let (chart, feed) =
        (crypto(Minutes(60), "2024-01-01 22:00", 5), crypto(Minutes(240), "2024-01-01 18:00", 3));
    assert_eq!(closes(chart.clone(), vec![feed.clone()], "240", (false, false)), "0 0 0 1 1");
    let error = catch(|| closes(chart, vec![feed.clone()], "D", (false, false))).unwrap_err();
    assert!(error.contains("the one of 2024-01-01 22:00 UTC runs past 2024-01-02 00:00 UTC"), "{error}");
    // A chart on the same bars learns of the day only with that bar.
    assert_eq!(closes(feed.clone(), vec![feed], "D", (false, false)), "- 1 1");
}

#[test]
fn a_half_day_closes_early() {
    let chart = feed(stock(), Minutes(60), "2024-07-03 09:30 -0400", 4);
    assert_eq!(closes(chart, vec![], "D", (false, false)), "- - - 3");
}

#[test]
fn a_lower_timeframe_gives_the_last_intrabar_or_with_lookahead_the_first() {
    let lower = |merge| {
        closes(crypto(Minutes(60), "2024-01-01", 3), vec![crypto(Minutes(20), "2024-01-01", 9)], "20", merge)
    };
    assert_eq!(lower((false, false)), "2 5 8");
    assert_eq!(lower((true, true)), "0 3 6");
}

#[test]
fn intrabars_are_those_inside_the_bar() {
    let finer = crypto(Minutes(30), "2023-12-31 23:00", 5);
    let cx = &mut context_with(crypto(Minutes(60), "2024-01-01", 3), vec![finer], vec![]);
    let (mut site, lower, higher) = (Intrabars::default(), query("", "30", cx), query("", "D", cx));
    let arrays = each_bar(cx, |cx| {
        site.fetch(lower, BAR_INDEX, 1, cx);
        let array: Array = site.fetch(lower, BAR_INDEX, 1, cx)[0].into();
        format_values(cx.heap.items(array, "").iter().map(|&item| item.into()))
    });
    assert_eq!(arrays, ["2 3", "4", ""]);
    assert!(cx.requests.warnings()[0].contains("end on 2024-01-01 01:30 UTC"));
    assert!(site.fetch(Query { ignore_invalid_timeframe: true, ..higher }, CLOSE, 1, cx)[0].is_na());
    let error = catch(|| Intrabars::default().fetch(higher, CLOSE, 1, cx).len()).unwrap_err();
    assert!(error.contains("1D is higher than the chart's"));
}

#[test]
fn a_feed_has_its_own_past_and_the_chart_continues_it() {
    let cx = &mut context_with(
        crypto(Minutes(30), "2024-01-01", 6),
        vec![crypto(Minutes(60), "2023-12-31 20:00", 5)],
        vec![],
    );
    assert_eq!(fetch_on_each_bar(query("", "60", cx), CLOSE, cx), "3 4 4 3 3 5");
    assert_eq!(fetch_on_each_bar(query("", "60", cx), BAR_INDEX, cx), "3 4 4 5 5 6");
    assert_eq!(
        fetch_on_each_bar(Query { calc_bars_count: 2.0, ..query("", "60", cx) }, BAR_INDEX, cx),
        "- - - 0 0 1"
    );
    assert!(cx.requests.warnings().is_empty());
}

#[test]
fn calc_bars_count_counts_back_from_the_end_of_the_chart() {
    let longer = crypto(Minutes(60), "2024-01-01", 100);
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 6), vec![longer], vec![]);
    assert_eq!(
        fetch_on_each_bar(Query { calc_bars_count: 2.0, ..query("", "60", cx) }, CLOSE, cx),
        "- - - 1 1 2"
    );
}

#[test]
fn a_feed_that_misses_part_of_the_chart_is_reported() {
    let other = Instrument { tickerid: "X:LATE".into(), ..Instrument::default() };
    let feeds = vec![crypto(Minutes(60), "2023-12-30", 2), feed(other, Minutes(30), "2024-01-01 01:00", 2)];
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 4), feeds, vec![]);
    assert_eq!(fetch_on_each_bar(query("", "60", cx), BAR_INDEX, cx), "1 2 2 3");
    assert_eq!(fetch_on_each_bar(query("late", "30", cx), CLOSE, cx), "- - 0 1");
    let [gap, late] = cx.requests.warnings() else { panic!("{:?}", cx.requests.warnings()) };
    assert!(gap.contains("gap from 2023-12-30 02:00 UTC to 2024-01-01 00:00 UTC"));
    assert!(late.contains("X:LATE on timeframe 30 start on 2024-01-01 01:00 UTC"));
}

#[test]
fn a_site_keeps_a_run_for_each_timeframe_whenever_it_is_called() {
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 8), vec![], vec![]);
    let (mut site, queries) = (Security::default(), [query("", "30", cx), query("", "60", cx)]);
    let indexes = each_bar(cx, |cx| site.fetch(queries[cx.frame.index / 3 % 2], BAR_INDEX, 1, cx)[0].into());
    assert_eq!(format_values(indexes), "0 1 2 1 1 2 6 7");
}

#[test]
fn a_nested_request_runs_against_the_outer_bars() {
    let nested: NewScript = |_| {
        Box::new(TestSlice(Security::default(), |site, cx| {
            site.fetch(Query { lookahead: true, ..query("", "30", cx) }, CLOSE, 1, cx)[0]
        }))
    };
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 4), vec![], vec![]);
    assert_eq!(fetch_on_each_bar(query("", "60", cx), nested, cx), "- 0 0 2");
}

#[test]
fn each_call_gets_its_own_copy_of_a_collection() {
    let array: NewScript =
        |_| Box::new(TestSlice(Security::default(), |_, cx| cx.heap.new_array(&[Value::NA]).into()));
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 1), vec![], vec![]);
    let (mut site, own) = (Security::default(), query("", "", cx));
    let [first, second] = [(); 2].map(|()| Array::from(site.fetch(own, array, 1, cx)[0]));
    assert!(first != second && !first.is_na());
}

#[test]
fn heikin_ashi_follows_aggregation_and_other_charts_are_refused() {
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 2), vec![], vec![]);
    assert_eq!(fetch_on_each_bar(query("symbol;chart=heikinashi", "60", cx), CLOSE, cx), "- 0.375");
    let error = catch(|| fetch_on_each_bar(query("symbol;chart=renko", "60", cx), CLOSE, cx)).unwrap_err();
    assert!(error.contains("`ticker.renko`"));
}

#[test]
fn a_modifier_picks_its_own_feed_or_is_applied_or_warned_about() {
    let adjusted = Instrument { tickerid: "TEST:STOCK;adjustment=dividends".into(), ..stock() };
    let feeds = vec![feed(adjusted, Minutes(30), "2024-07-02 08:00 -0400", 5)];
    let cx = &mut context_with(feed(stock(), Minutes(30), "2024-07-02 09:00 -0400", 3), feeds, vec![]);
    assert_eq!(fetch_on_each_bar(query("STOCK", "", cx), BAR_INDEX, cx), "0 1 2");
    assert_eq!(fetch_on_each_bar(query("STOCK;adjustment=dividends", "", cx), BAR_INDEX, cx), "2 3 4");
    assert_eq!(fetch_on_each_bar(query("STOCK;session=regular", "", cx), BAR_INDEX, cx), "- 0 1");
    assert!(cx.requests.warnings().is_empty());
    assert_eq!(fetch_on_each_bar(query("STOCK;adjustment=none", "", cx), BAR_INDEX, cx), "0 1 2");
    assert!(cx.requests.warnings()[0].contains("used as they were given"));
}

#[test]
fn missing_feeds_are_listed_together_unless_ignored() {
    let cx = &mut context_with(crypto(Minutes(30), "2024-01-01", 1), vec![], vec![]);
    assert_eq!(
        fetch_on_each_bar(Query { ignore_invalid_symbol: true, ..query("X:A", "D", cx) }, CLOSE, cx),
        "-"
    );
    assert!(cx.requests.missing().is_none() && cx.requests.warnings()[0].contains("--feed X:A=FILE"));
    fetch_on_each_bar(query("X:B", "D", cx), CLOSE, cx);
    fetch_on_each_bar(query("", "45", cx), CLOSE, cx);
    let message = cx.requests.missing().unwrap();
    assert!(
        message.contains("--feed X:B=FILE with bars of 1D")
            && message.contains("CHART:SYMBOL on timeframe 45")
    );
}

#[test]
fn prices_convert_at_the_previous_days_rate() {
    let points = vec![(at("2024-01-01"), 2.0), (at("2024-01-02"), 4.0)];
    let cx = &mut context_with(
        crypto(Days(1), "2024-01-01", 3),
        vec![],
        vec![DatedSeries { name: "currency/EURUSD".into(), points }],
    );
    let [euro, yen] = ["EUR", "JPY"].map(|name| cx.heap.intern(name));
    assert_eq!(fetch_on_each_bar(Query { currency: euro, ..Query::default() }, CLOSE, cx), "- 0.5 0.5");
    let mut rate = Rate::default();
    assert_eq!(format_values(each_bar(cx, |cx| rate.between(euro, Str::NA, false, cx))), "- 2 4");
    assert!(rate.between(yen, euro, false, cx).is_nan());
    assert!(cx.requests.missing().unwrap().contains("--feed currency/JPYEUR=FILE"));
}

#[test]
fn a_dated_value_appears_on_the_bar_that_holds_its_time() {
    let series =
        DatedSeries { name: "symbol/earnings.actual".into(), points: vec![(at("2024-01-02 21:00"), 1.5)] };
    let cx = &mut context_with(crypto(Days(1), "2024-01-01", 3), vec![], vec![series]);
    let mut read = |field, gaps| {
        let (mut site, parts) = (DatedValueRequest::default(), [Str::NA, cx.heap.intern(field), Str::NA]);
        format_values(each_bar(cx, |cx| {
            site.of_symbol("earnings", parts, DatedValueOptions { gaps, ..DatedValueOptions::default() }, cx)
        }))
    };
    assert_eq!(
        [read("actual", false), read("actual", true), read("estimate", false)],
        ["- 1.5 1.5", "- 1.5 -", "- - -"]
    );
    assert!(cx.requests.missing().unwrap().contains("--feed CHART:SYMBOL/earnings.estimate=FILE"));
}

#[test]
fn without_lookahead_later_bars_never_change_a_value() {
    let mut random = fastrand::Rng::with_seed(4);
    for timeframe in ["30", "90", "240", "D", "2D", "W"] {
        let mut chart = feed(stock(), Minutes(30), "2024-06-24", 1000);
        chart.bars.retain(|_| random.u8(..10) > 0);
        let whole = closes(chart.clone(), vec![], timeframe, (false, false));
        chart.bars.truncate(random.usize(300..800));
        assert!(whole.starts_with(&closes(chart, vec![], timeframe, (false, false))), "{timeframe}");
    }
}
