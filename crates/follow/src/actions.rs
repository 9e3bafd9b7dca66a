//! Holds the dividends and splits that bar files give, until the main feed reaches them.

use std::collections::VecDeque;

use pineforge_runtime::market::{DatedSeries, SeriesId, Ticker, Update};

use super::tail::MarketTail;

pub struct PointQueue {
    series: SeriesId,
    name: String,
    /// The time of the latest point, whether or not it has been released.
    pub last_time: Option<i64>,
    points: VecDeque<(i64, f64)>,
}

impl PointQueue {
    pub fn new(series: SeriesId, name: &str, last: Option<(i64, f64)>) -> Self {
        Self { series, name: name.into(), last_time: last.map(|(time, _)| time), points: VecDeque::new() }
    }

    pub fn extend(&mut self, points: &[(i64, f64)]) {
        for &(time, value) in points {
            if Some(time) > self.last_time {
                self.points.push_back((time, value));
                self.last_time = Some(time);
            }
        }
    }

    /// Releases the points before `until`.
    pub fn release(&mut self, until: i64, updates: &mut Vec<Update>) {
        while let Some(&(time, value)) = self.points.front().filter(|&&(time, _)| time < until) {
            updates.push(Update::Point { series: self.series, time, value });
            self.points.pop_front();
        }
    }
}

pub struct ActionQueues {
    /// The account's dividends, and then each series that requests read.
    queues: Vec<PointQueue>,
    /// The names of the series that the run lacks, once they have been reported.
    missing: Vec<String>,
}

impl ActionQueues {
    /// The run's series from position `first` on are those that came from bar files.
    pub fn new(tail: &MarketTail, first: usize) -> Self {
        let requested = (0..).zip(&tail.series).skip(first);
        let requested =
            requested.map(|(at, (name, last))| PointQueue::new(SeriesId::Requested(at), name, *last));
        let queues =
            [PointQueue::new(SeriesId::Dividends, "", tail.dividend)].into_iter().chain(requested).collect();
        Self { queues, missing: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.queues.iter().all(|queue| queue.points.is_empty())
    }

    pub fn add_account_dividends(&mut self, dividends: &[(i64, f64)]) {
        self.queues[0].extend(dividends);
    }

    /// Queues the dividends that requests for `symbol` read.
    pub fn add_dividends(&mut self, symbol: &str, dividends: &[(i64, f64)], notices: &mut Vec<String>) {
        if !dividends.is_empty() {
            let name = format!("{}/dividends.gross", Ticker::parse(symbol).symbol);
            self.add_series(&DatedSeries { name, points: dividends.to_vec() }, notices);
        }
    }

    pub fn add_series(&mut self, DatedSeries { name, points }: &DatedSeries, notices: &mut Vec<String>) {
        let mut queues = self.queues.iter_mut().filter(|queue| queue.name == *name).peekable();
        if queues.peek().is_none() && !self.missing.contains(name) {
            notices.push(format!("the run began without the series {name}, so requests will not see it until a new journal is started"));
            self.missing.push(name.clone());
        }
        queues.for_each(|queue| queue.extend(points));
    }

    /// Releases the points before `until`.
    pub fn release(&mut self, until: i64, updates: &mut Vec<Update>) {
        self.queues.iter_mut().for_each(|queue| queue.release(until, updates));
    }
}
