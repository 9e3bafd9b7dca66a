//! Follows one leg of a portfolio, and holds its updates until their instant.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, Result, invalid};
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::market::{Market, MarketUpdater, Update};

use super::merge::MAX_BATCH;
use super::{Arrival, BarSchedule, FollowRequest, Follower, MarketTail, is_aggregated};

/// What a portfolio's run already has.
pub struct PortfolioTail {
    pub(super) legs: Vec<(MarketTail, ChartProgress)>,
    /// The legs that have been named for the next instant.
    due: Vec<usize>,
}

pub struct LegSource {
    pub name: String,
    /// The leg's request, and what loading it gave just now. Without them, the leg gets no bars.
    pub bars: Option<(FollowRequest, LoadedMarket)>,
}

/// Tells which updates close a bar of a leg's chart, which may be aggregated from them.
pub struct ChartProgress {
    updater: MarketUpdater,
    /// It stays empty, since only the chart's times matter here.
    market: Market,
    pub schedule: BarSchedule,
    /// The open of the last bar that has run.
    pub last_open: i64,
}

impl ChartProgress {
    fn add(&mut self, update: &Update) {
        self.updater.apply_and_hold(update, &mut self.market);
    }

    fn run_bar(&mut self) {
        self.last_open = self.updater.held.pop_front().map_or(self.last_open, |bar| bar.time);
    }
}

impl PortfolioTail {
    pub fn new(histories: &[LoadedMarket]) -> Result<Self> {
        let leg = |history: &LoadedMarket| {
            let (market, chart) = (&history.market, &history.market.chart);
            let progress = ChartProgress {
                updater: MarketUpdater::new(market, is_aggregated(history))
                    .map_err(|why| invalid("syminfo", why))?,
                market: Market::of(Arc::default()),
                schedule: BarSchedule::new(chart)?,
                last_open: chart.bars.last().map_or(0, |bar| bar.time),
            };
            Ok((MarketTail::new(history), progress))
        };
        Ok(Self { legs: histories.iter().map(leg).collect::<Result<_>>()?, due: Vec::new() })
    }

    pub fn add(&mut self, update: &Update) {
        match (*update, self.due.last()) {
            (Update::Leg(index), _) => {
                self.due.extend(Some(usize::from(index)).filter(|&at| at < self.legs.len()))
            }
            (Update::Instant(_), _) => self.due.drain(..).for_each(|index| self.legs[index].1.run_bar()),
            (_, Some(&index)) => {
                let (tail, progress) = &mut self.legs[index];
                tail.add(update);
                progress.add(update);
            }
            (_, None) => {}
        }
    }
}

pub struct FollowedLeg {
    pub name: String,
    pub follower: Option<Follower>,
    pub chart: ChartProgress,
    /// The updates up to the chart's next bar, or as far as they have come.
    next: Vec<Update>,
    /// The later updates, each with the moment at which it came.
    later: VecDeque<(Instant, Update)>,
    /// The moment at which the last of `next` came.
    pub arrived_at: Instant,
    /// The close of the chart's next bar, if that has come.
    pub arrived_close: Option<i64>,
    /// The close of the chart's next bar by its calendar.
    pub due_close: i64,
    pub is_caught_up: bool,
    /// How the leg's source ended, once it has.
    pub end: Option<Result<()>>,
    /// Whether the user has been told that the leg is missing, and that it is late, since it last ran in time.
    pub is_reported_missing: bool,
    pub is_reported_late: bool,
}

impl FollowedLeg {
    pub fn start(
        LegSource { name, bars }: LegSource,
        (tail, chart): (MarketTail, ChartProgress),
    ) -> Result<Self> {
        let follower = bars.map(|(request, loaded)| Follower::start(request, loaded, tail)).transpose();
        let mut follower = follower.map_err(|error| with_name(error, &name))?;
        follower.iter_mut().for_each(|follower| follower.ignores_ticks = true);
        Ok(Self {
            name,
            next: Vec::new(),
            later: VecDeque::new(),
            arrived_at: Instant::now(),
            arrived_close: None,
            due_close: chart.schedule.next_close(chart.last_open),
            is_caught_up: follower.is_none(),
            end: follower.is_none().then_some(Ok(())),
            is_reported_missing: false,
            is_reported_late: false,
            follower,
            chart,
        })
    }

    /// Takes in what has arrived, without waiting. A fault is returned once the bars before it have run.
    pub fn poll(&mut self, notices: &mut Vec<String>) -> Result<()> {
        loop {
            while self.chart.updater.held.is_empty()
                && let Some((came, update)) = self.later.pop_front()
            {
                self.chart.add(&update);
                self.next.push(update);
                self.arrived_at = came;
            }
            if self.later.len() >= MAX_BATCH || !self.receive(notices) {
                break;
            }
        }
        if self.arrived_close.is_none() {
            self.arrived_close = self.next_open().map(|time| self.chart.schedule.close(time));
        }
        self.end.clone().filter(|_| self.arrived_close.is_none()).unwrap_or(Ok(()))
    }

    /// Returns whether anything came.
    fn receive(&mut self, notices: &mut Vec<String>) -> bool {
        let Some(follower) = self.follower.as_mut().filter(|_| self.end.is_none()) else { return false };
        match follower.next(Duration::ZERO) {
            Ok(None) => return false,
            Ok(Some(Arrival::Updates(updates))) => {
                self.later.extend(std::iter::repeat(Instant::now()).zip(updates))
            }
            Ok(Some(Arrival::Notice(text))) if text.contains(&follower.merger.main.name) => {
                notices.push(text)
            }
            Ok(Some(Arrival::Notice(text))) => notices.push(format!("{}: {text}", self.name)),
            Ok(Some(Arrival::CaughtUp)) => self.is_caught_up = true,
            Ok(Some(Arrival::End)) => self.end = Some(Ok(())),
            Err(error) => self.end = Some(Err(with_name(error, &self.name))),
        }
        true
    }

    /// The open of the chart's next bar, if that has come.
    pub fn next_open(&self) -> Option<i64> {
        self.chart.updater.held.front().map(|bar| bar.time)
    }

    /// Whether the leg lacks a bar that should have closed by `time`, inside its range.
    pub fn is_missing(&self, time: i64) -> bool {
        let is_complete = |follower: &Follower| self.end.is_some() && follower.merger.has_reached_end();
        self.arrived_close.is_none()
            && self.due_close <= time
            && !self.follower.as_ref().is_some_and(is_complete)
    }

    /// Whether the leg is still reading what it has. That ends by itself, unlike an exchange's outage.
    pub fn is_reading(&self) -> bool {
        self.follower.as_ref().filter(|_| self.end.is_none()).is_some_and(|follower| {
            follower.request.once
                || follower.merger.next_bar().is_some()
                || (!self.is_caught_up && follower.stream.is_none())
        })
    }

    /// Releases the updates up to the chart's next bar, which must have come.
    pub fn release(&mut self, updates: &mut Vec<Update>) {
        updates.append(&mut self.next);
        self.chart.run_bar();
        (self.arrived_close, self.due_close) = (None, self.chart.schedule.next_close(self.chart.last_open));
    }
}

fn with_name(error: Error, name: &str) -> Error {
    error.during(format_args!("the leg {name}")).arg("leg", name)
}
