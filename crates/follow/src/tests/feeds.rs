//! The order in which other feeds and series are released, and the wait for them.

use super::*;

#[test]
fn what_a_bar_knows_comes_before_it() {
    let with_signal = |indices| hourly(indices).replace('\n', ",3\n");
    let mut fixture = Fixture::new(&format!("time,open,high,low,close,volume,signal\n{}", with_signal(0..6)));
    fixture.request.market.columns = vec!["signal".into()];
    fixture.add_feed("A:FINE", "fine.csv", &rows_from(START, HOUR, 0..20));
    fixture.add_feed("A:COARSE", "coarse.csv", &rows_from(START, 4 * HOUR, 0..5));
    fixture.add_feed(
        "A:B/earnings.actual",
        "values.csv",
        &format!("time,value\n{},1\n{},2\n", START + HOUR, START + 7 * HOUR),
    );
    let market = fixture.history().market;
    assert_eq!(
        [market.feeds[0].bars.len(), market.feeds[1].bars.len(), market.series[0].points.len()],
        [6, 1, 1]
    );
    fixture.append("new.csv", &with_signal(6..9));
    #[rustfmt::skip]
    expect(&mut fixture.start(), &[
        "feed0@6", "feed1@4~", "Column(0)@6=3", "6",
        "feed0@7", "feed1@4", "Requested(0)@7=2", "Column(0)@7=3", "7",
        "feed0@8", "feed1@8~", "Column(0)@8=3", "8",
        "CaughtUp",
    ]);
}

#[test]
fn history_and_updates_add_up_to_the_whole_market() {
    for timeframe in [None, Some("240".parse().unwrap())] {
        let mut fixture = Fixture::hourly(200);
        fixture.add_feed("A:DAILY", "daily.csv", &rows_from(START, DAY, 0..8));
        let rates: String = (0..8).map(|day| format!("2024-01-0{},1.{day}\n", day + 1)).collect();
        let benchmark: String = (0..9)
            .map(|day| format!("2024-01-0{},50,60,40,5{day},5{day},1,{}\n", day + 1, day % 2))
            .collect();
        let benchmark = format!("date,open,high,low,close,adj close,volume,dividends\n{benchmark}");
        fixture.request.market.fx = Some(fixture.replace("fx.csv", &rates));
        fixture.request.market.benchmark = Some(fixture.replace("index.csv", &benchmark));
        (fixture.request.market.timeframe, fixture.request.once) = (timeframe, true);
        fixture.replace("bars.csv", &hourly(0..192));
        let whole = load(&fixture.request.market);

        fixture.replace("bars.csv", &hourly(0..if timeframe.is_some() { 50 } else { 48 }));
        fixture.append("new.csv", &hourly(40..192));
        let (history, (updates, notices)) = (fixture.history(), read_to_end(&mut fixture.start()));
        assert_eq!(notices, [""; 0]);
        let daily = usize::from(timeframe.is_some());
        let bars =
            |feed: &Feed, id| feed.bars.iter().copied().chain(closed_bars(&updates, id)).collect::<Vec<_>>();
        assert_eq!(bars(input_feed(&history), FeedId::Main), input_feed(&whole).bars);
        assert_eq!(
            bars(&history.market.feeds[daily], FeedId::Other(daily as u16)),
            whole.market.feeds[daily].bars
        );
        let (had, all) = (history.market, whole.market);
        for (had, all, id) in
            [(had.fx, all.fx, SeriesId::Fx), (had.benchmark, all.benchmark, SeriesId::Benchmark)]
        {
            assert_eq!([had.unwrap().points, points(&updates, id).collect()].concat(), all.unwrap().points);
        }
    }
}

#[test]
fn a_fresh_bar_waits_for_a_feed_but_not_again_for_a_quiet_one() {
    // The followed bars close in the coming hours, so none is old.
    let hour = (now_millis() - START) / HOUR;
    let mut fixture = Fixture::new(&hourly(hour - 5..hour));
    fixture.add_feed("A:OTHER", "other.csv", &hourly(hour - 5..hour));
    fixture.request.feed_wait = Duration::from_millis(500);
    fixture.append("new.csv", "");
    let mut follower = fixture.start();
    let [main, other] = ["", "feed0@"].map(|feed| move |offset: i64| format!("{feed}{}", hour + offset));
    expect(&mut follower, &["CaughtUp"]);

    let early = "notice: before its close";
    fixture.append("new.csv", &hourly([hour, hour + 1]));
    expect(&mut follower, &[early]);
    expect_nothing(&mut follower);
    fixture.append("other.csv", &hourly([hour, hour + 1]));
    expect(&mut follower, &[&other(0), &main(0), &other(1), &main(1)]);

    fixture.append("new.csv", &hourly(hour + 2..hour + 5));
    expect(&mut follower, &[early, "notice: other.csv has not caught up", &main(2), &main(3), &main(4)]);
    fixture.replace("other.csv", &hourly([hour + 1, hour + 2, hour + 5]));
    fixture.append("new.csv", &hourly([hour + 5]));
    expect(&mut follower, &[early, "notice: gives bars again", &other(2), &other(5), &main(5)]);
}

#[test]
fn an_old_bar_does_not_wait_for_a_file() {
    let mut fixture = Fixture::hourly(5);
    fixture.add_feed("A:OTHER", "other.csv", &hourly(0..6));
    fixture.append("new.csv", &hourly(5..8));
    expect(&mut fixture.start(), &["notice: has not caught up", "feed0@5", "5", "6", "7", "CaughtUp"]);
}

#[test]
fn pushed_bars_of_a_feed_come_with_the_main_bar_that_knows_them() {
    let mut fixture = Fixture::hourly(5);
    fixture.request.follow = None;
    fixture.add_feed("A:OTHER", "other.csv", &hourly(0..5));
    let mut follower = fixture.start();
    let mut push = |symbol, text: &str| {
        follower
            .push(symbol, &bytes(text))
            .map(|arrivals| arrivals.iter().flat_map(describe).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(push(Some("A:OTHER"), &hourly(5..8)).unwrap(), "");
    assert_eq!(push(None, &hourly(4..7)).unwrap(), "feed0@5 5 feed0@6 6");
    assert!(push(None, &(hourly([7]) + "oops")).is_err() && push(Some("A:NONE"), "").is_err());
    assert_eq!(push(None, &hourly([7])).unwrap(), "feed0@7 7");
}
