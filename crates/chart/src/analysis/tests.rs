//! Tests of the analysis on synthetic bars.

use std::ops::Range;

use pineforge_runtime::market::{Bar, Instrument, Timeframe};
use pineforge_runtime::time::civil::HOUR;
use serde_json::{Value, json};

use super::changes::recent_changes;
use super::closed_bars::ClosedBars;
use super::context::{ContextParts, context};
use super::regime::{Regime, RegimeMetrics};
use super::smart_volume::smart_volume;
use super::structure::{Trend, detect_structure, scan};
use super::timeframes::compare_timeframes;
use super::zones::{Clustering, detect_zones};
use super::{divergence, indicators};

/// Monday, 1 January 2024.
const START: i64 = 1_704_067_200_000;

fn with_chart<T>(bars: &[Bar], analysis: impl FnOnce(&ClosedBars) -> T) -> T {
    analysis(&ClosedBars::new(&Instrument::default(), Timeframe::Minutes(60), bars, false).unwrap())
}

fn full_context(chart: &ClosedBars) -> Value {
    json!(context(chart, 100, ContextParts::ALL).unwrap())
}

/// Makes hourly bars from rows of open, high, low, close and volume.
fn hourly(rows: impl IntoIterator<Item = [f64; 5]>) -> Vec<Bar> {
    let bar = |(hour, [open, high, low, close, volume]): (i64, [f64; 5])| Bar {
        time: START + hour * HOUR,
        open,
        high,
        low,
        close,
        volume,
    };
    (0..).zip(rows).map(bar).collect()
}

/// Makes rows that move by 1 a bar from each price in `turns` to the next, with wicks of 0.25.
fn zigzag(turns: &[i32]) -> Vec<[f64; 5]> {
    let legs = turns
        .windows(2)
        .flat_map(|leg| (0..(leg[1] - leg[0]).abs()).map(|step| leg[0] + step * (leg[1] - leg[0]).signum()));
    legs.chain(turns.last().copied())
        .map(f64::from)
        .map(|close| [close, close + 0.25, close - 0.25, close, 100.0])
        .collect()
}

/// Makes bars in whole ticks, with equal prices, and with flat spells that can outlast `MEMORY_BARS`.
fn random_walk(seed: u64, count: usize) -> Vec<Bar> {
    let (mut random, mut close, mut flat) = (fastrand::Rng::with_seed(seed), 1000.0, 0);
    hourly((0..count).map(|_| {
        flat = if flat == 0 && random.u32(..900) == 0 { random.usize(400..700) } else { flat.max(1) - 1 };
        let mut step = |range| if flat > 0 { 0.0 } else { f64::from(random.i32(range)) / 4.0 };
        let open: f64 = close;
        close += step(-6..7);
        [open, open.max(close) + step(0..4), open.min(close) - step(0..4), close, 100.0 + step(0..900)]
    }))
}

/// Returns the events confirmed on the bars `confirmed_on`, from a chart of only the bars `shown`.
fn events(bars: &[Bar], shown: Range<usize>, from: usize, confirmed_on: Range<usize>) -> Value {
    with_chart(&bars[shown.clone()], |chart| {
        let is_wanted = |known_at: i64| confirmed_on.contains(&(((known_at - START) / HOUR) as usize - 1));
        let (mut structure, mut divergences) =
            (scan(chart, from - shown.start), divergence::most_recent(chart, from - shown.start, usize::MAX));
        structure.swings.retain(|swing| is_wanted(swing.known_at));
        structure.breaks.retain(|event| is_wanted(event.known_at));
        divergences.retain(|divergence| is_wanted(divergence.known_at));
        json!([structure.swings, structure.breaks, divergences])
    })
}

#[test]
fn appending_bars_never_changes_an_event() {
    let mut compared = 0;
    for seed in 0..12 {
        let (bars, mut random) = (random_walk(seed, 4000), fastrand::Rng::with_seed(seed));
        for round in 0..25 {
            // Some charts are too short for the indicators to have warmed up.
            let end = random.usize(1..if round < 5 { 80 } else { 3700 });
            let from = end.saturating_sub(100);
            let reported = events(&bars, 0..end, from, from..end);
            let later = end + random.usize(1..300);
            // The later analysis has another window, and is given only the bars that the tools read.
            let later_from = from.saturating_sub(random.usize(..200));
            let oldest = later_from.saturating_sub(indicators::WARM_UP);
            assert_eq!(
                events(&bars, oldest..later, later_from, from..end),
                reported,
                "seed {seed}, {end} bars"
            );
            compared +=
                reported.as_array().unwrap().iter().map(|list| list.as_array().unwrap().len()).sum::<usize>();
        }
    }
    assert!(compared > 3000, "{compared}");
}

#[test]
fn a_short_warm_up_gives_the_structure_of_the_whole_chart() {
    let mut compared = 0;
    for seed in 0..20 {
        let bars = random_walk(seed, 5000);
        let whole = with_chart(&bars, |chart| scan(chart, 0));
        // A break that follows a long spell without one depends on the oldest bars.
        for event in whole
            .breaks
            .windows(2)
            .filter(|pair| pair[1].time - pair[0].time > 300 * HOUR)
            .map(|pair| pair[1])
        {
            let index = ((event.time - START) / HOUR) as usize;
            assert_eq!(with_chart(&bars[..=index], |chart| scan(chart, index)).breaks.last(), Some(&event));
            compared += 1;
        }
    }
    assert!(compared > 20, "{compared}");
}

#[test]
fn polling_sees_each_event_once() {
    let (bars, mut random) = (random_walk(1, 480), fastrand::Rng::with_seed(1));
    let (mut end, mut since, mut polled) = (0, 0, [const { Vec::new() }; 3]);
    let lists = |changes: Value| {
        ["swings", "events", "divergences"].map(|name| changes[name].as_array().unwrap().clone())
    };
    while end < bars.len() {
        end = (end + random.usize(1..6)).min(bars.len());
        let changes = with_chart(&bars[..end], |chart| recent_changes(chart, Some(since)));
        since = changes.market.as_of;
        polled.iter_mut().zip(lists(json!(changes))).for_each(|(all, new)| all.extend(new));
    }
    assert!(polled.iter().all(|list| list.len() > 5));
    assert_eq!(polled, lists(json!(with_chart(&bars, |chart| recent_changes(chart, Some(0))))));
    assert!(with_chart(&random_walk(1, 501), |chart| recent_changes(chart, Some(0))).result.truncated);
}

#[test]
fn a_forming_bar_changes_nothing() {
    let mut bars = random_walk(2, 300);
    let closed = with_chart(&bars, full_context);
    bars.push(Bar {
        time: START + 300 * HOUR,
        open: 1000.0,
        high: 5000.0,
        low: 1.0,
        close: 4000.0,
        volume: 1e9,
    });
    let mut forming =
        full_context(&ClosedBars::new(&Instrument::default(), Timeframe::Minutes(60), &bars, true).unwrap());
    assert_eq!(forming["market"].as_object_mut().unwrap().remove("formingBar").unwrap()["close"], 4000.0);
    assert_eq!(forming, closed);
    assert!(ClosedBars::new(&Instrument::default(), Timeframe::Minutes(60), &bars[..1], true).is_err());
}

#[test]
fn swings_are_labelled_broken_and_dated() {
    let bars = hourly(zigzag(&[100, 110, 104, 114, 108, 118, 102, 107, 99]));
    let structure = with_chart(&bars, |chart| detect_structure(chart, 100).unwrap().result);
    let swings: Vec<_> = structure.swings.iter().map(|swing| json!([swing.label, swing.price])).collect();
    assert_eq!(
        json!(swings),
        json!([
            [null, 103.75],
            ["HH", 114.25],
            ["HL", 107.75],
            ["HH", 118.25],
            ["LL", 101.75],
            ["LH", 107.25]
        ])
    );
    assert!(structure.swings.iter().all(|swing| swing.known_at == swing.time + 4 * HOUR));
    let events: Vec<_> =
        structure.events.iter().map(|event| json!([event.kind, event.direction, event.close])).collect();
    let expected = json!([
        ["CHoCH", "bullish", 111.0],
        ["BOS", "bullish", 115.0],
        ["CHoCH", "bearish", 107.0],
        ["BOS", "bearish", 101.0]
    ]);
    assert_eq!(json!(events), expected);
    assert_eq!((structure.trend, structure.range.position), (Some(Trend::Bearish), "discount"));
}

#[test]
fn zones_join_near_swings() {
    let zones = |last| {
        let bars = hourly(zigzag(&[990, 1000, 980, 1003, 960, 1020, last]));
        with_chart(&bars, |chart| detect_zones(chart, 200, Clustering::default()).unwrap().result.zones)
    };
    let [zone] = zones(1010)[..] else { panic!("there is one zone") };
    assert_eq!(
        (zone.kind, zone.low, zone.mid, zone.high, zone.touches),
        ("resistance", 1000.25, 1001.75, 1003.25, 2)
    );
    assert_eq!([1010, 1002, 995].map(|close| zones(close)[0].status), ["broken", "testing", "active"]);
}

#[test]
fn a_higher_high_on_weaker_momentum_diverges() {
    let bars = hourly(zigzag(&[100, 150, 140, 151, 148]));
    let divergences = with_chart(&bars, |chart| divergence::most_recent(chart, 0, 10));
    let described: Vec<_> = divergences
        .iter()
        .map(|entry| json!([entry.kind, entry.direction, entry.indicator, entry.to.price]))
        .collect();
    assert_eq!(
        json!(described),
        json!([["regular", "bearish", "RSI", 151.25], ["regular", "bearish", "MACD", 151.25]])
    );
    assert_eq!(divergences[0].known_at, divergences[0].to.time + 3 * HOUR);
}

#[test]
fn regimes_are_tried_in_order() {
    for (efficiency, atr_percentile, adx, range_in_atr, regime) in [
        (0.7, 99.0, 30.0, 2.1, Regime::Breakout),
        (0.7, 85.0, 30.0, 2.0, Regime::HighVolatility),
        (0.7, 15.0, 30.0, 1.0, Regime::LowVolatility),
        (0.5, 50.0, 25.0, 1.0, Regime::Trending),
        (0.3, 50.0, 19.0, 1.0, Regime::Ranging),
        (0.4, 50.0, 19.0, 1.0, Regime::Transition),
    ] {
        assert_eq!(RegimeMetrics { efficiency, atr_percentile, adx, range_in_atr }.regime(), regime);
    }
    // Neither a range nor a volume that never changes is at an extreme.
    let steady = with_chart(&hourly(zigzag(&[100, 900])), full_context);
    assert_eq!((&steady["regime"], &steady["volume"]["level"]), (&json!("TRENDING"), &json!("NORMAL")));
}

#[test]
fn each_pattern_has_a_mirror_image() {
    let after = |turns: &[i32], last: &[[f64; 5]]| [&zigzag(turns), last].concat();
    let twice = [990, 1000, 990, 1001, 990, 999];
    let buried = [990, 1000, 990, 1001, 970, 980, 970, 986, 970, 992, 970, 999];
    for (rows, name, mirrored_name, direction) in [
        (
            after(&twice, &[[999.0, 1002.0, 998.0, 999.0, 100.0]]),
            "liquidity_sweep",
            "liquidity_sweep",
            "bearish",
        ),
        (
            after(&twice, &[[999.0, 1003.0, 999.0, 1003.0, 100.0], [1003.0, 1004.0, 1002.0, 1004.0, 100.0]]),
            "breakout",
            "breakout",
            "bullish",
        ),
        (
            after(&buried, &[[999.0, 1002.0, 998.0, 999.0, 100.0]]),
            "failed_breakout",
            "failed_breakout",
            "bearish",
        ),
        (
            after(&[950, 1000], &[[1000.0, 1000.2, 999.0, 1000.1, 300.0]]),
            "absorption",
            "absorption",
            "bullish",
        ),
        (
            after(&[950, 1000], &[[1000.0, 1003.0, 1000.0, 1003.0, 300.0]]),
            "initiative",
            "initiative",
            "bullish",
        ),
        (
            after(&[950, 1000], &[[1000.0, 1010.0, 1000.0, 1004.0, 220.0]]),
            "exhaustion",
            "exhaustion",
            "bearish",
        ),
        (vec![[1000.0, 1000.6, 999.0, 1000.5, 100.0]; 40], "accumulation", "distribution", "bullish"),
    ] {
        let judge =
            |rows: Vec<[f64; 5]>| with_chart(&hourly(rows), |chart| smart_volume(chart, 300).unwrap().result);
        let mirrored = judge(
            rows.iter().map(|&[o, h, l, c, v]| [2000.0 - o, 2000.0 - l, 2000.0 - h, 2000.0 - c, v]).collect(),
        );
        let original = judge(rows);
        let (pattern, mirrored_pattern) = (original.pattern.expect(name), mirrored.pattern.expect(name));
        assert_eq!((pattern.name, json!(pattern.direction)), (name, json!(direction)));
        assert_eq!(
            (mirrored_pattern.name, mirrored_pattern.direction),
            (mirrored_name, pattern.direction.opposite())
        );
        assert!(
            (original.score.unwrap() - original.score_parts.iter().map(|part| part.points).sum::<f64>())
                .abs()
                < 1e-9
        );
    }
    // Closes that have long been above a zone are no breakout.
    let above = hourly(zigzag(&[990, 1000, 990, 1001, 990, 1010]));
    assert_eq!(with_chart(&above, |chart| smart_volume(chart, 100).unwrap().result.pattern), None);
}

#[test]
fn tiny_prices_give_the_same_analysis_as_large_ones() {
    let bars = random_walk(5, 300);
    let shrink = |bar: &Bar| Bar {
        open: bar.open * 1e-10,
        high: bar.high * 1e-10,
        low: bar.low * 1e-10,
        close: bar.close * 1e-10,
        ..*bar
    };
    let (tiny, instrument) =
        (bars.iter().map(shrink).collect::<Vec<_>>(), Instrument { mintick: 1e-12, ..Instrument::default() });
    let (large, tiny) = (
        with_chart(&bars, full_context),
        full_context(&ClosedBars::new(&instrument, Timeframe::Minutes(60), &tiny, false).unwrap()),
    );
    assert_eq!(tiny["indicators"]["rsi"], large["indicators"]["rsi"]);
    assert_eq!(tiny["regimeMetrics"], large["regimeMetrics"]);
    for path in ["/indicators/ema50", "/indicators/atr", "/indicators/bollingerUpper", "/structure/range/mid"]
    {
        let [tiny, large] = [&tiny, &large].map(|reply| reply.pointer(path).unwrap().as_f64().unwrap());
        assert!((tiny * 1e10 - large).abs() < 2e-4, "{path}: {tiny} and {large}");
    }
}

#[test]
fn a_figure_that_cannot_be_computed_is_null_with_a_warning() {
    let few = with_chart(&random_walk(3, 5), full_context);
    assert!(
        ["/regime", "/trend", "/volume", "/indicators/rsi"]
            .iter()
            .all(|path| few.pointer(path).unwrap().is_null())
    );
    assert!(
        few["warnings"]
            .to_string()
            .contains("too few bars for the regime: 30 closed bars are needed, and there are 5")
    );
    for volume in [0.0, f64::NAN] {
        let bars: Vec<_> = random_walk(3, 250).into_iter().map(|bar| Bar { volume, ..bar }).collect();
        let reply = with_chart(&bars, full_context);
        assert_eq!(
            reply["warnings"],
            json!(["the last 20 bars have no volume", "no VWAP: the bars have no volume"])
        );
        assert!(
            reply["volume"].is_null()
                && with_chart(&bars, |chart| smart_volume(chart, 100).unwrap().result.score).is_none()
        );
    }
}

#[test]
fn only_whole_bars_of_coarser_timeframes_count() {
    let bars = random_walk(4, 803);
    let wanted = [15, 60, 90, 240].map(Timeframe::Minutes);
    let compare = |bars| with_chart(bars, |chart| compare_timeframes(chart, &wanted).unwrap());
    let (whole, with_partial_bars) = (compare(&bars[4..800]), compare(&bars[1..803]));
    assert_eq!(json!(with_partial_bars.result.timeframes[1]), json!(whole.result.timeframes[1]));
    assert_eq!(
        (whole.result.timeframes[1].as_of, whole.result.timeframes[1].close),
        (START + 800 * HOUR, bars[799].close)
    );
    assert!(
        whole.warnings[0].contains("15 is left out: it is finer")
            && whole.warnings[1].contains("cannot be joined")
    );
    let alignment = whole.result.alignment.unwrap();
    assert_eq!(alignment.bullish + alignment.bearish + alignment.neutral, 2);
}
