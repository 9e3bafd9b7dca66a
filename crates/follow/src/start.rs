//! Sets up a follower: queues what the loaded market holds beyond the run's tail, and starts the sources.

use std::fs::File;
use std::path::Path;
use std::thread;
use std::time::Instant;

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::task::Task;
use pineforge_data::bars::{Dialect, unreadable};
use pineforge_data::exchange::{Listing, close_time, now_millis};
use pineforge_data::market::record::{SourceRecord, is_rate};
use pineforge_data::market::treatment::{TreatedRows, TreatmentSettings};
use pineforge_data::market::{BarSource, LoadedMarket, MarketRequest, calendar};
use pineforge_runtime::market::{Bar, DatedSeries, Feed, Instrument, SeriesId, Timeframe};

use super::actions::ActionQueues;
use super::benchmark::BenchmarkLevels;
use super::decoder::RowDecoder;
use super::file::{FileReader, FileRole};
use super::funding::FundingRates;
use super::inbox::{Event, Inbox, Outbox};
use super::merge::Merger;
use super::other::{FeedRole, OtherFeed, Supply};
use super::queue::{BarQueue, Content, Rows};
use super::reader::RowReader;
use super::restart::{is_stdin, other_feeds_error, with_hours_of_run};
use super::stream::{CandleRequest, CandleStream};
use super::{FollowRequest, Follower, MarketTail, Progress, input_feed, is_aggregated, load_record};

impl Follower {
    /// Starts to follow. `loaded` is what `market::load(&request.market)` gave just now, and whatever it holds beyond
    /// `tail` comes first.
    pub fn start(request: FollowRequest, loaded: LoadedMarket, tail: MarketTail) -> Result<Self> {
        if matches!(request.follow, Some(BarSource::Stdin)) && request.market.sources().any(is_stdin) {
            return Err(invalid("follow", "standard input can supply only one file"));
        }
        let loaded = with_hours_of_run(&request.market, loaded, &tail)?;
        let (record, input) = (load_record(&loaded)?, input_feed(&loaded));
        let name = request.follow.as_ref().unwrap_or(&request.market.bars).to_string();
        let names = &record.column_names;
        let position = |(at, name): (usize, &String)| {
            tail.columns
                .iter()
                .position(|column| column == name && !names[..at].contains(name))
                .map(|at| at as u16)
        };
        let value_feeds = loaded.description.feeds.iter().filter(|feed| feed.timeframe.is_none()).count();
        let task = Task::default();
        let merger = Merger {
            main: BarQueue::new(request.market.bars.to_string(), tail.main.feed.clone(), Content::Bars)?,
            symbol: input.instrument.tickerid.clone(),
            others: Vec::new(),
            actions: ActionQueues::new(&tail, value_feeds),
            funding: FundingRates::new(&request, &loaded.market, &tail, &task),
            columns: names.iter().enumerate().map(position).collect(),
            forming: None,
            shown: tail.main.forming,
            to: request.market.to,
            wait: None,
            notices: Vec::new(),
        };
        let decoder = decoder(&request.market, &record.main, input, names)?;
        let (inbox, progress) = (Inbox::new(), Progress::default());
        let mut follower =
            Self { request, merger, decoder, inbox, task, stream: None, ignores_ticks: false, progress };

        let merger = &mut follower.merger;
        merger.accept_main(&loaded_rows(&record.main, &input.bars, &record.column_values, &merger.main))?;
        merger.main.name = name;
        for series in &loaded.market.series[value_feeds..] {
            merger.actions.add_series(series, &mut merger.notices);
        }
        follower.start_others(&loaded, &tail)?;
        follower.start_main(&record.main, input)?;
        Ok(follower)
    }

    fn start_main(&mut self, record: &SourceRecord, input: &Feed) -> Result<()> {
        let FollowRequest { market, follow, once, .. } = &self.request;
        let (outbox, main) = (self.inbox.outbox(None), &mut self.merger.main);
        let Some(follow) = follow.clone() else {
            if let BarSource::Exchange(listing) = &market.bars {
                self.stream = Some(start_stream(listing, record, main, *once, outbox)?);
            } else {
                self.progress.caught_up_at = main.last().map(|bar| bar.time);
                self.progress.end = once.then_some(Ok(()));
            }
            return Ok(());
        };
        let decoder = decoder(market, record, input, &market.columns)?;
        let (name, task, step) = (follow.to_string(), self.task.clone(), input.timeframe.millis());
        let mut reader = RowReader { name, decoder, outbox: outbox.clone(), once: *once, task };
        let read: Box<dyn FnOnce() -> Result<()> + Send> = match follow {
            BarSource::File(path) if !is_pipe(&path) => {
                let is_history = matches!(&market.bars, BarSource::File(bars) if is_same_file(bars, &path));
                let file = if is_history {
                    FileReader::new(path, FileRole::FollowedHistory, *once, record.stamp)
                } else {
                    if !path.exists() {
                        self.merger.notices.push(format!("{} does not exist yet", path.display()));
                    }
                    reader.decoder.rewind();
                    FileReader::new(path, FileRole::Followed, *once, None)
                };
                Box::new(move || reader.follow_file(file, step))
            }
            BarSource::File(path) => {
                self.progress.pipe_active_at = Some(Instant::now());
                let refuse = move |name, error| unreadable("io", format!("cannot follow {name}: {error}"));
                Box::new(move || match File::open(path) {
                    Ok(mut pipe) => reader.follow_pipe(&mut pipe),
                    Err(error) => Err(refuse(reader.name, error)),
                })
            }
            BarSource::Stdin => {
                self.progress.pipe_active_at = Some(Instant::now());
                Box::new(move || reader.follow_pipe(&mut std::io::stdin()))
            }
            other => {
                return Err(invalid(
                    "follow",
                    format!("only a file or standard input can be followed, not {other}"),
                ));
            }
        };
        thread::Builder::new()
            .spawn(move || outbox.send(Event::End(read())))
            .map_err(Error::out_of_resources)?;
        Ok(())
    }

    fn start_others(&mut self, loaded: &LoadedMarket, tail: &MarketTail) -> Result<()> {
        let (record, market, request) = (load_record(loaded)?, &loaded.market, self.request.market.clone());
        let (mut feeds, mut series) = (usize::from(is_aggregated(loaded)), 0);
        // Values are placed by the chart's calendar, but are due every day.
        let values = |role,
                      name: &str,
                      values: &DatedSeries,
                      last: Option<(i64, f64)>,
                      source: &BarSource,
                      record| {
            let daily = |instrument, points: &[(i64, f64)]| {
                let bars = points.iter().map(|&(time, value)| Bar::flat(time, value)).collect();
                Feed { instrument, timeframe: Timeframe::Days(1), bars }
            };
            let content =
                if role == SeriesId::Fx || is_rate(name) { Content::Rates } else { Content::Figures };
            let queue =
                BarQueue::new(source.to_string(), daily(Instrument::default(), last.as_slice()), content)?;
            let feed = daily(market.chart.instrument.clone(), &values.points);
            let decoder = decoder(&request, record, &feed, &[])?;
            Ok::<_, Error>((OtherFeed::new(name.into(), FeedRole::Values(role), queue, decoder), feed.bars))
        };
        for ((wanted, record), described) in
            request.feeds.iter().zip(&record.feeds).zip(&loaded.description.feeds)
        {
            let (source, symbol) = (&wanted.source, &described.symbol);
            if described.timeframe.is_some() {
                let (feed, had) = (&market.feeds[feeds], &tail.feeds[feeds]);
                let queue = BarQueue::new(source.to_string(), had.feed.clone(), Content::Bars)?;
                let decoder = decoder(&request, record, feed, &[])?;
                let mut other = OtherFeed::new(symbol.clone(), FeedRole::Bars(feeds as u16), queue, decoder);
                other.shown = had.forming;
                self.start_other(other, &feed.bars, source, record)?;
                feeds += 1;
            } else {
                let last = tail.series.get(series).ok_or_else(other_feeds_error)?.1;
                let (other, bars) = values(
                    SeriesId::Requested(series as u16),
                    symbol,
                    &market.series[series],
                    last,
                    source,
                    record,
                )?;
                self.start_other(other, &bars, source, record)?;
                series += 1;
            }
        }
        if let (Some(source), Some(record), Some(fx)) = (&request.fx, &record.fx, &market.fx) {
            let (other, bars) = values(SeriesId::Fx, "fx", fx, tail.fx, source, record)?;
            self.start_other(other, &bars, source, record)?;
        }
        if let (Some(source), Some((record, feed))) = (&request.benchmark, &record.benchmark) {
            let empty =
                Feed { instrument: feed.instrument.clone(), timeframe: feed.timeframe, bars: Vec::new() };
            let role = FeedRole::Benchmark(BenchmarkLevels::new(market.chart.timeframe, tail.benchmark));
            let (queue, decoder) = (
                BarQueue::new(source.to_string(), empty, Content::Bars)?,
                decoder(&request, record, feed, &[])?,
            );
            self.start_other(
                OtherFeed::new("benchmark".into(), role, queue, decoder),
                &feed.bars,
                source,
                record,
            )?;
        }
        Ok(())
    }

    fn start_other(
        &mut self,
        mut other: OtherFeed,
        bars: &[Bar],
        source: &BarSource,
        record: &SourceRecord,
    ) -> Result<()> {
        let (merger, once) = (&mut self.merger, self.request.once);
        other.accept(
            &loaded_rows(record, bars, &[], &other.queue),
            &mut merger.actions,
            &mut merger.notices,
        )?;
        other.supply = match source {
            BarSource::File(path) if !is_pipe(path) => {
                Supply::File(FileReader::new(path.clone(), FileRole::Feed, once, record.stamp))
            }
            BarSource::Exchange(listing) => {
                let outbox = self.inbox.outbox(Some(merger.others.len()));
                Supply::Exchange(start_stream(listing, record, &mut other.queue, once, outbox)?)
            }
            _ => Supply::Pushed,
        };
        merger.others.push(other);
        Ok(())
    }
}

fn start_stream(
    listing: &Listing,
    record: &SourceRecord,
    queue: &mut BarQueue,
    once: bool,
    outbox: Outbox,
) -> Result<CandleStream> {
    let (last, timeframe) = (record.treatment.last_stamp, queue.timeframe);
    let from = if queue.drop_held().is_some() { last } else { close_time(last, timeframe) };
    let request = CandleRequest { listing: listing.clone(), timeframe, from, once };
    CandleStream::start(request, move |event| outbox.send(Event::Candle(event)))
}

pub(super) fn decoder(
    request: &MarketRequest,
    record: &SourceRecord,
    feed: &Feed,
    columns: &[String],
) -> Result<RowDecoder> {
    let (zone, as_given) = (request.dialect.zone.clone(), request.as_given);
    let settings = TreatmentSettings {
        calendar: calendar(&feed.instrument)?,
        timeframe: feed.timeframe,
        zone,
        as_given,
    };
    Ok(RowDecoder::new(
        record,
        Dialect { extra_columns: columns.to_vec(), ..request.dialect.clone() },
        settings,
    ))
}

/// Returns the loaded rows from just before the first bar that `queue` remembers.
fn loaded_rows(record: &SourceRecord, bars: &[Bar], columns: &[Vec<f64>], queue: &BarQueue) -> Rows {
    let start = bars.partition_point(|bar| Some(bar.time) < queue.first_time()).saturating_sub(1);
    let treated = TreatedRows {
        bars: bars[start..].to_vec(),
        columns: columns.iter().map(|values| values[start..].to_vec()).collect(),
        dividends: record.dividends.clone(),
        splits: record.splits.clone(),
        warnings: Vec::new(),
    };
    Rows {
        treated,
        is_adjusted: true,
        should_reach_back: true,
        are_candles: record.downloaded_at.is_some(),
        snapshot: Some(record.snapshot(now_millis())),
    }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir())
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
