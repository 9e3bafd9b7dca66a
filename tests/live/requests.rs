//! Requests must give a live bar what they give it in a backtest.

use common::list;
use common::live::run_live;
use pineforge_runtime::market::{Calendar, Feed, Instrument, Timeframe, aggregate};

use super::*;

pub const SCRIPT: &str = "tests/live/requests.pine";

/// Compares the live `alerts` with the backtest's last ones.
#[track_caller]
pub fn assert_same_alerts(alerts: &[Value], backtest: &Value, at_least: usize) {
    let (alerts, expected) =
        (digest(alerts, &["time", "message"]), digest(list(&backtest["alerts"]), &["time", "message"]));
    assert!(alerts.len() >= at_least, "{}", alerts.len());
    alerts
        .iter()
        .zip(&expected[expected.len() - alerts.len()..])
        .for_each(|(live, backtest)| assert_eq!(live, backtest));
}

#[test]
fn closed_bars_see_what_they_do_in_a_backtest() {
    let stock = Instrument { session: "0930-1600:23456".into(), ..Instrument::default() };
    for (seed, instrument) in [(1, Instrument::default()), (2, stock)] {
        let (folder, calendar) = (Folder::new(), Calendar::new(&instrument).unwrap());
        let feed = |seed| {
            let mut bars = synthetic_bars(seed, 2 * 24 * 40, HOUR / 2);
            bars.retain(|bar| calendar.is_open(bar.time));
            Feed { instrument: instrument.clone(), timeframe: Timeframe::Minutes(30), bars }
        };
        let file = |name, feed: &Feed, timeframe| {
            write_bars(&folder, name, &aggregate(feed, timeframe).unwrap().bars)
        };
        let (fine, hour, day) = (feed(seed), Timeframe::Minutes(60), Timeframe::Days(1));
        let (halves, hours) = (write_bars(&folder, "halves.csv", &fine.bars), file("hours.csv", &fine, hour));
        let (days, other) =
            (file("days.csv", &fine, day), format!("X:OTHER={}", file("other.csv", &feed(9), day)));
        let syminfo =
            serde_json::json!({"session": instrument.session, "timezone": "Etc/UTC", "mintick": 0.01});
        let syminfo = folder.write("given.json", &syminfo.to_string());
        let shared = [
            "--input",
            "Other=X:OTHER",
            "--input",
            "Lower=30",
            "--feed",
            &other,
            "--syminfo",
            &syminfo,
            "--as-given",
        ];
        let layouts: [(&str, &[&str]); 3] = [
            (&hours, &["--feed", &halves]),
            (&halves, &["--timeframe", "1h", "--feed", &days]),
            (&halves, &["--timeframe", "1h", "--chart-type", "heikin-ashi"]),
        ];
        for (bars, options) in layouts {
            let options = [&shared, options].concat();
            let backtest = report(0, &["run", SCRIPT, bars, "--all-outputs"], &options);
            assert_same_alerts(&run_live(SCRIPT, bars, 57, &options, &backtest).0, &backtest, 100);
        }
    }
}

#[test]
fn a_feed_that_grows_on_disk_is_waited_for() {
    let (folder, [chart, other]) = (Folder::new(), [1, 2].map(|seed| synthetic_bars(seed, 12, HOUR)));
    let script = script(
        &folder,
        "indicator('t')\nalert(str.tostring(request.security('X:B', '', close)), alert.freq_once_per_bar_close)",
    );
    let [history, feed] =
        [("a.csv", &chart), ("b.csv", &other)].map(|(name, bars)| write_bars(&folder, name, &bars[..10]));
    let mut command = pineforge(&[
        "live",
        &script,
        &history,
        "--follow",
        &history,
        "--json",
        "--feed",
        &format!("X:B={feed}"),
    ]);
    let mut child = spawn(command.args(["--to", "2024-01-01T12:00"]), &folder);
    wait_until(|| folder.read("stderr").contains("The warm-up ends"));
    write_bars(&folder, "b.csv", &other);
    write_bars(&folder, "a.csv", &chart);
    assert!(child.wait().unwrap().success());
    let expected: Vec<_> = other[10..].iter().map(|bar| bar.close.to_string()).collect();
    assert_eq!(digest(&common::live::events(&folder.read("stdout")), &["message"]), expected);
}
