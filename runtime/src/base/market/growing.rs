//! Applies a live run's [`Update`]s to its market.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Bar, BarJoiner, Calendar, FeedId, Market, SeriesId, Update};

/// A new state of the chart's last bar, or a new last bar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChartUpdate {
    pub bar: Bar,
    pub is_closed: bool,
}

/// Keeps what a market cannot hold yet: the bars that are forming, and the values that wait for their bar.
pub struct MarketUpdater {
    /// The forming bar of each of `Market::feeds`, which hold only closed bars.
    pub forming: Vec<Option<Bar>>,
    pub streams: bool,
    /// The closed bars of a portfolio's leg that wait for their instant.
    pub held: VecDeque<Bar>,
    /// Present if the chart is aggregated from the first of `Market::feeds`.
    joiner: Option<BarJoiner>,
    /// The aggregated bar that has not closed, without any forming part.
    unfinished: Option<Bar>,
    last_closed: i64,
    column_values: Vec<f64>,
}

impl MarketUpdater {
    /// Starts after the last bar of the chart, which must be closed. Finer bars may reach beyond it.
    pub fn new(market: &Market, is_aggregated: bool) -> Result<Self, String> {
        let last_closed = market.chart.bars.last().map_or(i64::MIN, |bar| bar.time);
        let (mut joiner, mut unfinished) = (None, None);
        if let Some(parts) = market.feeds.first().filter(|_| is_aggregated) {
            let calendar = Calendar::new(&parts.instrument)?;
            let joiner = joiner.insert(BarJoiner::new(calendar, parts.timeframe, market.chart.timeframe));
            for part in &parts.bars[joiner.first_part_from(last_closed, &parts.bars)..] {
                unfinished = joiner.add(part).or(unfinished).filter(|bar| bar.time > last_closed);
            }
        }
        let (forming, column_values) = (vec![None; market.feeds.len()], vec![f64::NAN; market.columns.len()]);
        Ok(Self {
            forming,
            streams: false,
            held: VecDeque::new(),
            joiner,
            unfinished,
            last_closed,
            column_values,
        })
    }

    /// Applies `update` to all but the chart's bars, and returns the changes that are due there, in order.
    pub fn apply(&mut self, update: &Update, market: &mut Market) -> [Option<ChartUpdate>; 2] {
        match *update {
            Update::Clock(_) | Update::Leg(_) | Update::Instant(_) => {}
            Update::Streams(streams) => self.streams = streams,
            Update::Point { series, time, value } => self.add_point(series, (time, value), market),
            Update::Bar { feed: FeedId::Other(position), bar, is_closed } => {
                self.add_to_feed(position.into(), bar, is_closed, market)
            }
            Update::Bar { feed: FeedId::Main, bar, is_closed } if self.joiner.is_some() => {
                self.add_to_feed(0, bar, is_closed, market);
                return self.add_part(&bar, is_closed, market);
            }
            Update::Bar { feed: FeedId::Main, bar, is_closed } => {
                if is_closed {
                    self.put_columns(bar.time, market);
                }
                return [self.chart_update(bar, is_closed), None];
            }
        }
        [None, None]
    }

    /// Applies `update` to the whole market, whose chart may then end in a forming bar. Returns the time of the
    /// chart's bar that it closed, if any.
    pub fn apply_with_chart(&mut self, update: &Update, market: &mut Market) -> Option<i64> {
        let before = self.last_closed;
        for ChartUpdate { bar, .. } in self.apply(update, market).into_iter().flatten() {
            Arc::make_mut(&mut market.chart).put(bar);
        }
        Some(self.last_closed).filter(|&time| time != before)
    }

    /// Like [`Self::apply`], for a leg of a portfolio. The chart's bars that close join `held`.
    pub fn apply_and_hold(&mut self, update: &Update, market: &mut Market) {
        let changes = self.apply(update, market).into_iter().flatten();
        self.held.extend(changes.filter(|change| change.is_closed).map(|change| change.bar));
    }

    /// Returns the chart's bar as it would be with the `forming` bar of the main feed.
    pub fn preview(&self, forming: &Bar) -> Option<Bar> {
        self.joiner.as_ref().map_or(Some(*forming), |joiner| joiner.preview(forming))
    }

    /// A closed bar is never changed, even if a later part belongs to it.
    fn chart_update(&mut self, bar: Bar, is_closed: bool) -> Option<ChartUpdate> {
        let is_new = bar.time > self.last_closed;
        if is_new && is_closed {
            self.last_closed = bar.time;
        }
        is_new.then_some(ChartUpdate { bar, is_closed })
    }

    fn add_part(&mut self, part: &Bar, is_closed: bool, market: &mut Market) -> [Option<ChartUpdate>; 2] {
        let Some(joiner) = &mut self.joiner else { return [None, None] };
        let joined = if is_closed { joiner.add(part) } else { joiner.preview(part) };
        // A bar whose last parts are missing closes once a later part comes.
        let overdue = self
            .unfinished
            .take_if(|bar| joiner.close(bar) <= part.time || joined.is_some_and(|next| next.time > bar.time));
        let is_whole = is_closed && joined.is_some_and(|bar| joiner.close(&bar) <= joiner.part_close(part));
        let overdue = overdue.and_then(|bar| self.chart_update(bar, true));
        let Some(bar) = joined.filter(|bar| bar.time > self.last_closed) else { return [overdue, None] };
        if is_closed {
            self.unfinished = (!is_whole).then_some(bar);
            self.put_columns(bar.time, market);
        }
        // Without a stream, orders wait for the whole bar, as they do in a backtest.
        [overdue, self.chart_update(bar, is_whole).filter(|_| is_whole || self.streams)]
    }

    fn add_to_feed(&mut self, position: usize, bar: Bar, is_closed: bool, market: &mut Market) {
        let Some((feed, forming)) = market.feeds.get_mut(position).zip(self.forming.get_mut(position)) else {
            return;
        };
        if feed.bars.last().is_none_or(|last| last.time < bar.time) {
            *forming = if is_closed { forming.filter(|forming| forming.time > bar.time) } else { Some(bar) };
            if is_closed {
                Arc::make_mut(feed).bars.push(bar);
            }
        }
    }

    fn add_point(&mut self, series: SeriesId, point: (i64, f64), market: &mut Market) {
        match series {
            SeriesId::Column(position) => self
                .column_values
                .get_mut(usize::from(position))
                .into_iter()
                .for_each(|value| *value = point.1),
            _ => market.points_mut(series).into_iter().for_each(|points| put_point(points, point)),
        }
    }

    fn put_columns(&mut self, time: i64, market: &mut Market) {
        for (column, value) in market.columns.iter_mut().zip(&mut self.column_values) {
            put_point(&mut column.points, (time, std::mem::replace(value, f64::NAN)));
        }
    }
}

impl Market {
    pub fn points_mut(&mut self, series: SeriesId) -> Option<&mut Vec<(i64, f64)>> {
        let series = match series {
            SeriesId::Requested(position) => self.series.get_mut(usize::from(position)),
            SeriesId::Column(position) => self.columns.get_mut(usize::from(position)),
            SeriesId::Fx => self.fx.as_mut(),
            SeriesId::Benchmark => self.benchmark.as_mut(),
            SeriesId::Dividends => return Some(&mut self.dividends),
            SeriesId::Funding => return Some(&mut self.funding),
        };
        series.map(|series| &mut series.points)
    }
}

fn put_point(points: &mut Vec<(i64, f64)>, point: (i64, f64)) {
    points.pop_if(|last| last.0 == point.0);
    if points.last().is_none_or(|last| last.0 < point.0) {
        points.push(point);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::market::{Feed, Timeframe, aggregate};
    use crate::base::time::testing::{feed, stock};

    #[test]
    fn an_aggregated_chart_grows_into_the_whole_one() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut parts = feed(stock(), Timeframe::Minutes(30), "2024-07-01", 600);
        parts.bars.retain(|_| random.u8(..6) > 0);
        for timeframe in [Timeframe::Minutes(120), Timeframe::Days(1)] {
            let first = Feed { bars: parts.bars[..100].to_vec(), ..parts.clone() };
            let mut chart = aggregate(&first, timeframe).unwrap();
            chart.bars.pop();
            let mut market = Market { feeds: vec![first.into()], ..Market::of(chart.into()) };
            let mut updater = MarketUpdater::new(&market, true).unwrap();
            for &bar in &parts.bars[100..] {
                updater
                    .apply_with_chart(&Update::Bar { feed: FeedId::Main, bar, is_closed: true }, &mut market);
            }
            let (grown, whole) = (&market.chart.bars, aggregate(&parts, timeframe).unwrap().bars);
            assert!(grown.len() + 1 >= whole.len());
            assert_eq!(grown[..], whole[..grown.len()]);
        }
    }
}
