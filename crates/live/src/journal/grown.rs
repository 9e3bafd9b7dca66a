//! Extends the legs' histories by a journal's updates, without running a script.

use std::sync::Arc;

use pineforge_base::error::{Result, invalid};
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::engine::live::LiveOptions;
use pineforge_runtime::market::{MarketUpdater, Update};

pub struct GrownMarkets {
    pub legs: Vec<GrownLeg>,
    /// The latest reading of the clock.
    pub now: Option<i64>,
    /// Whether any bar was seen while it formed.
    pub has_ticks: bool,
    /// The legs of a portfolio that have been named for the next instant.
    due: Vec<usize>,
}

pub struct GrownLeg {
    pub data: LoadedMarket,
    updater: MarketUpdater,
    pub history_bars: usize,
    /// The open of the last closed bar, and when that came if it is no part of the history.
    pub closed: (i64, Option<i64>),
}

impl GrownMarkets {
    pub fn new(histories: Vec<LoadedMarket>, options: &[LiveOptions]) -> Result<Self> {
        let leg = |(data, options): (LoadedMarket, &LiveOptions)| {
            let updater = MarketUpdater::new(&data.market, options.is_aggregated)
                .map_err(|why| invalid("syminfo", why))?;
            let bars = &data.market.chart.bars;
            Ok(GrownLeg {
                updater,
                history_bars: bars.len(),
                closed: (bars[bars.len() - 1].time, None),
                data,
            })
        };
        let legs = histories.into_iter().zip(options).map(leg).collect::<Result<_>>()?;
        Ok(Self { legs, now: None, has_ticks: false, due: Vec::new() })
    }

    pub fn apply(&mut self, mut packed: &[u8]) {
        while let Some(update) = Update::unpack(&mut packed) {
            match (update, self.due.last()) {
                (Update::Clock(now), _) => self.now = Some(now),
                (Update::Leg(index), _) => {
                    self.due.extend(Some(usize::from(index)).filter(|&at| at < self.legs.len()))
                }
                (Update::Instant(_), _) => {
                    self.due.drain(..).for_each(|index| self.legs[index].put_held_bar(self.now))
                }
                (_, Some(&index)) => {
                    let leg = &mut self.legs[index];
                    leg.updater.apply_and_hold(&update, &mut leg.data.market);
                }
                (_, None) => {
                    let leg = &mut self.legs[0];
                    self.has_ticks |=
                        leg.updater.streams && matches!(update, Update::Bar { is_closed: false, .. });
                    let closed = leg.updater.apply_with_chart(&update, &mut leg.data.market);
                    leg.closed = closed.map_or(leg.closed, |time| (time, self.now));
                }
            }
        }
    }
}

impl GrownLeg {
    fn put_held_bar(&mut self, now: Option<i64>) {
        if let Some(bar) = self.updater.held.pop_front() {
            Arc::make_mut(&mut self.data.market.chart).put(bar);
            self.closed = (bar.time, now);
        }
    }

    /// The open of the last bar of the warm-up.
    pub fn warmed_up_to(&self) -> i64 {
        self.data.market.chart.bars[self.history_bars - 1].time
    }

    pub fn live_bars(&self) -> usize {
        self.data.market.chart.bars.len() - self.history_bars
    }

    /// Returns the market, with its description up to date.
    pub fn into_market(mut self) -> LoadedMarket {
        let LoadedMarket { market, description, .. } = &mut self.data;
        let is_aggregated = description.input_timeframe != description.timeframe;
        let input = market.feeds.first().filter(|_| is_aggregated).unwrap_or(&market.chart);
        (description.bars, description.input_bars) = (market.chart.bars.len(), input.bars.len());
        description.last_time = input.bars.last().map_or(description.last_time, |bar| bar.time);
        self.data
    }
}
