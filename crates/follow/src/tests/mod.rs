//! Tests of following files. `tests/exchanges` has those of following exchanges.

mod feeds;
mod files;
mod layouts;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use pineforge_data::exchange::now_millis;
use pineforge_data::market::{self, FeedRequest};
use pineforge_runtime::market::{FeedId, SeriesId};
use pineforge_runtime::time::civil::{DAY, HOUR};

use super::*;

/// The start of 2024, which is a Monday.
const START: i64 = 1_704_067_200_000;
const HEADER: &str = "time,open,high,low,close,volume\n";

/// Returns a row for each of `indices`, of bars that are `step` apart from `start`.
fn rows_from(start: i64, step: i64, indices: impl IntoIterator<Item = i64>) -> String {
    let row =
        |at: i64| format!("{},{},{},{},{}.5,7\n", start + at * step, 100 + at, 102 + at, 99 + at, 100 + at);
    indices.into_iter().map(row).collect()
}

fn hourly(indices: impl IntoIterator<Item = i64>) -> String {
    rows_from(START, HOUR, indices)
}

fn bytes(text: &str) -> BarSource {
    BarSource::Bytes("rows".into(), text.to_owned().into())
}

fn load(request: &MarketRequest) -> LoadedMarket {
    market::load(request, &Task::default()).unwrap()
}

/// A folder with `bars.csv`, and a request to follow `new.csv`.
struct Fixture {
    folder: tempfile::TempDir,
    request: FollowRequest,
}

impl Fixture {
    fn new(bars: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [history, follow] = ["bars.csv", "new.csv"].map(|name| BarSource::File(folder.path().join(name)));
        let market = MarketRequest { bars: history, ..MarketRequest::default() };
        let request =
            FollowRequest { market, follow: Some(follow), once: false, feed_wait: Duration::from_secs(20) };
        let fixture = Self { folder, request };
        fixture.replace("bars.csv", bars);
        fixture
    }

    fn hourly(bars: i64) -> Self {
        Self::new(&format!("{HEADER}{}", hourly(0..bars)))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn replace(&self, name: &str, text: &str) -> BarSource {
        fs::write(self.path("next"), text).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
        BarSource::File(self.path(name))
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn add_feed(&mut self, symbol: &str, name: &str, text: &str) {
        let source = self.replace(name, text);
        self.request.market.feeds.push(FeedRequest {
            symbol: Some(symbol.into()),
            source,
            ..FeedRequest::default()
        });
    }

    fn history(&self) -> LoadedMarket {
        history(&load(&self.request.market), now_millis()).unwrap()
    }

    fn restart(&self, tail: MarketTail) -> Result<Follower> {
        Follower::start(self.request.clone(), load(&self.request.market), tail)
    }

    fn start(&self) -> Follower {
        self.restart(MarketTail::new(&self.history())).unwrap()
    }
}

/// Describes an arrival in short, with times as hours from `START`.
fn describe(arrival: &Arrival) -> Vec<String> {
    let describe = |update: &Update| match *update {
        Update::Bar { feed, bar, is_closed } => {
            let feed =
                if let FeedId::Other(position) = feed { format!("feed{position}@") } else { String::new() };
            format!("{feed}{}{}", (bar.time - START) / HOUR, if is_closed { "" } else { "~" })
        }
        Update::Point { series, time, value } => format!("{series:?}@{}={value}", (time - START) / HOUR),
        other => panic!("{other:?}"),
    };
    match arrival {
        Arrival::Updates(updates) => updates.iter().map(describe).collect(),
        Arrival::Notice(text) => vec![format!("notice: {text}")],
        other => vec![format!("{other:?}")],
    }
}

/// Checks the next arrivals. An expected notice or error need only be part of the text.
#[track_caller]
fn expect(follower: &mut Follower, expected: &[&str]) {
    let mut seen = Vec::new();
    while seen.len() < expected.len() {
        match follower.next(Duration::from_secs(10)) {
            Ok(Some(arrival)) => seen.extend(describe(&arrival)),
            Ok(None) => seen.push("nothing".into()),
            Err(error) => seen.push(format!("error: {}; {}", error.message, error.hint.unwrap_or_default())),
        }
    }
    let is_like = |(seen, expected): (&String, &&str)| match expected.split_once(": ") {
        Some((kind, part)) => seen.starts_with(kind) && seen.contains(part),
        None => seen == expected,
    };
    assert!(seen.len() == expected.len() && seen.iter().zip(expected).all(is_like), "{seen:#?}");
}

#[track_caller]
fn expect_nothing(follower: &mut Follower) {
    assert_eq!(follower.next(Duration::from_millis(60)).unwrap(), None);
}

/// Returns the updates up to `End`, and the notices among them.
fn read_to_end(follower: &mut Follower) -> (Vec<Update>, Vec<String>) {
    let (mut updates, mut notices) = (Vec::new(), Vec::new());
    loop {
        match follower.next(Duration::from_secs(10)).unwrap().unwrap() {
            Arrival::Updates(batch) => updates.extend(batch),
            Arrival::Notice(text) => notices.push(text),
            Arrival::CaughtUp => {}
            Arrival::End => return (updates, notices),
        }
    }
}

fn closed_bars(updates: &[Update], wanted: FeedId) -> impl Iterator<Item = Bar> {
    updates.iter().filter_map(move |update| match *update {
        Update::Bar { feed, bar, is_closed: true } if feed == wanted => Some(bar),
        _ => None,
    })
}

fn points(updates: &[Update], wanted: SeriesId) -> impl Iterator<Item = (i64, f64)> {
    updates.iter().filter_map(move |update| match *update {
        Update::Point { series, time, value } if series == wanted => Some((time, value)),
        _ => None,
    })
}
