//! Tests the follower of a live run against the streaming exchange.

use std::process::Command;
use std::time::Duration;

use pineforge_base::task::Task;
use pineforge_data::bars::write_csv;
use pineforge_data::exchange::{Addresses, Listing};
use pineforge_data::market::{self, BarSource, FeedRequest, MarketRequest};
use pineforge_follow::{Arrival, FollowRequest, Follower, MarketTail, history};
use pineforge_runtime::market::{Bar, FeedId, Update};

use crate::server::HOUR;
use crate::streaming::{Faults, StreamingExchange, TICKS_PER_BAR, bar_at_tick};
use crate::{LISTINGS, START};

const HISTORY: usize = 10;

fn bars(count: usize) -> Vec<Bar> {
    let bar = |at: usize| {
        let open = 100.0 + at as f64;
        Bar {
            time: START + at as i64 * HOUR,
            open,
            high: open + 2.0,
            low: open - 1.0,
            close: open + 0.5,
            volume: 8.0,
        }
    };
    (0..count).map(bar).collect()
}

fn exchange(count: usize, faults: Faults, seed: u64) -> StreamingExchange {
    StreamingExchange::start(bars(count), HISTORY, faults, seed)
}

fn source(listing: &str, addresses: Addresses) -> BarSource {
    BarSource::Exchange(Listing::parse(listing).unwrap().at(addresses))
}

/// Follows `main` and `feed`. History comes from memory, so that the user's cache is not touched.
fn follow(main: BarSource, feed: Option<BarSource>, once: bool) -> Follower {
    let mut csv = Vec::new();
    write_csv(&bars(HISTORY), &[], &mut csv).unwrap();
    let stored = BarSource::Bytes("history".into(), csv.into());
    let request = |bars, feed: Option<BarSource>| {
        let feed = feed.map(|source| FeedRequest {
            symbol: Some("A:OTHER".into()),
            source,
            ..FeedRequest::default()
        });
        MarketRequest { bars, feeds: Vec::from_iter(feed), ..MarketRequest::default() }
    };
    let loaded =
        market::load(&request(stored.clone(), feed.as_ref().map(|_| stored)), &Task::default()).unwrap();
    let tail = MarketTail::new(&history(&loaded, i64::MAX).unwrap());
    let request =
        FollowRequest { market: request(main, feed), follow: None, once, feed_wait: Duration::from_secs(30) };
    Follower::start(request, loaded, tail).unwrap()
}

fn next(follower: &mut Follower) -> Arrival {
    follower.next(Duration::from_secs(30)).unwrap().expect("nothing came")
}

/// Reads until `count` main bars have closed, and checks the order of every feed on the way.
#[track_caller]
fn expect_bars(follower: &mut Follower, count: usize, has_feed: bool) -> Vec<String> {
    let (all, mut closed, mut volumes, mut notices) = (bars(count + 1), [HISTORY; 2], [0.0; 2], Vec::new());
    while closed[0] < count {
        match next(follower) {
            Arrival::Updates(updates) => {
                for update in updates {
                    let Update::Bar { feed, bar, is_closed } = update else { panic!("{update:?}") };
                    let at = usize::from(feed != FeedId::Main);
                    let expected = all[closed[at]];
                    if is_closed {
                        assert_eq!(bar, expected);
                        (closed[at], volumes[at]) = (closed[at] + 1, -1.0);
                        assert!(!has_feed || at == 1 || closed[1] == closed[0], "the feed is at {closed:?}");
                    } else {
                        assert!(bar.time == expected.time && bar.volume >= volumes[at], "{bar:?}");
                        volumes[at] = bar.volume;
                    }
                }
            }
            Arrival::Notice(text) => notices.push(text),
            Arrival::CaughtUp => {}
            Arrival::End => panic!("it ended at {closed:?}"),
        }
    }
    notices
}

/// Runs `check` for each listing at the same time, since each mostly waits.
fn for_each(listings: &[&str], check: impl Fn(&str, u64) + Sync) {
    std::thread::scope(|scope| {
        for (listing, seed) in listings.iter().zip(1..) {
            let check = &check;
            scope.spawn(move || check(listing, seed));
        }
    });
}

#[test]
fn every_stream_gives_each_tick_and_then_the_closed_bar() {
    for_each(&LISTINGS[..6], |listing, _| {
        let exchange = exchange(12, Faults::NONE, 0);
        let mut follower = follow(source(listing, exchange.addresses()), None, false);
        assert_eq!(next(&mut follower), Arrival::CaughtUp);
        exchange.wait_for_subscriber();
        for tick in 0..2 * TICKS_PER_BAR {
            exchange.tick();
            let bar = bar_at_tick(bars(12)[HISTORY + tick / TICKS_PER_BAR], tick % TICKS_PER_BAR);
            let update = Update::Bar { feed: FeedId::Main, bar, is_closed: (tick + 1) % TICKS_PER_BAR == 0 };
            assert_eq!(next(&mut follower), Arrival::Updates(vec![update]), "{listing}");
        }
    });
}

#[test]
fn no_bar_is_lost_repeated_or_changed_whatever_the_exchanges_do() {
    for_each(&[LISTINGS, LISTINGS].concat(), |listing, seed| {
        let [main, other] = [seed, seed + 100].map(|seed| exchange(150, Faults::ALL, seed));
        let mut follower = follow(source(listing, main.addresses()), None, false);
        let mut with_feed =
            follow(source(listing, main.addresses()), Some(source("OKX:ABCUSDT", other.addresses())), false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while other.tick() && main.tick() {
                    std::thread::sleep(Duration::from_millis(2));
                }
            });
            scope.spawn(|| expect_bars(&mut follower, 150, false));
            expect_bars(&mut with_feed, 150, true);
        });
    });
}

#[test]
fn a_silent_or_absent_stream_still_gives_bars() {
    for_each(&["BINANCE:ABCUSDT.P", "OKX:ABCUSDT"], |listing, seed| {
        let exchange = exchange(14, Faults::NONE, 0);
        exchange.set_muted(true);
        let addresses =
            Addresses { stream: exchange.addresses().stream.filter(|_| seed == 1), ..exchange.addresses() };
        let mut follower = follow(source(listing, addresses), None, false);
        assert_eq!(next(&mut follower), Arrival::CaughtUp);
        exchange.run(Duration::from_millis(20));
        assert_eq!(expect_bars(&mut follower, 14, false), [""; 0]);
    });
}

#[test]
fn an_outage_is_reported_once_and_so_is_its_end() {
    let exchange = exchange(12, Faults::NONE, 0);
    let mut follower = follow(source("BYBIT:ABCUSDT", exchange.addresses()), None, false);
    assert_eq!(next(&mut follower), Arrival::CaughtUp);
    for _ in 0..2 {
        exchange.wait_for_subscriber();
        exchange.disconnect();
    }
    exchange.wait_for_subscriber();
    exchange.run(Duration::from_millis(5));
    let notices = expect_bars(&mut follower, 12, false);
    assert!(
        matches!(&notices[..], [down, back] if down.contains("is down") && back.contains("is back")),
        "{notices:?}"
    );
}

#[test]
fn a_real_gap_is_reported_and_passed() {
    let mut with_gap = bars(14);
    with_gap.remove(HISTORY);
    let exchange = StreamingExchange::start(with_gap.clone(), 13, Faults::NONE, 0);
    let mut follower = follow(source("BINANCE:ABCUSDT", exchange.addresses()), None, true);
    assert!(
        matches!(next(&mut follower), Arrival::Notice(text) if text.contains("no bars from 2024-01-01 10:00"))
    );
    let closed =
        with_gap[HISTORY..].iter().map(|&bar| Update::Bar { feed: FeedId::Main, bar, is_closed: true });
    assert_eq!(next(&mut follower), Arrival::Updates(closed.collect()));
}

#[test]
fn once_catches_up_every_feed_over_many_pages_and_ends() {
    for_each(&LISTINGS, |listing, _| {
        let exchange = StreamingExchange::start(bars(1300), 1200, Faults::NONE, 0);
        let feed = source("COINBASE:ABCUSDT", exchange.addresses());
        let mut follower = follow(source(listing, exchange.addresses()), Some(feed), true);
        assert_eq!(expect_bars(&mut follower, 1200, true), [""; 0]);
        assert_eq!([next(&mut follower), next(&mut follower)], [Arrival::CaughtUp, Arrival::End]);
    });
}

#[test]
fn the_variables_of_the_streaming_exchange_serve_the_binary() {
    for_each(&LISTINGS, |listing, _| {
        let (exchange, folder) = (exchange(12, Faults::NONE, 0), tempfile::tempdir().unwrap());
        let output = Command::new(env!("CARGO_BIN_EXE_pineforge"))
            .current_dir(&folder)
            .envs(exchange.env())
            .args([
                "fetch",
                listing,
                "--timeframe",
                "1h",
                "--from",
                "2024-01-01",
                "--to",
                "2024-01-02",
                "-o",
                "bars.csv",
            ])
            .output()
            .unwrap();
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap_or_default();
        assert_eq!(
            read("bars.csv").lines().count(),
            HISTORY + 1,
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        assert!(read("bars.csv.instrument.json").contains("\"mintick\": 0.01"));
    });
}
