//! The account and its benchmark at each close.

use super::dividends::Dividends;
use crate::base::market::DatedSeries;
use crate::trading::broker::StrategyView;

pub struct AccountCurves {
    pub equity: Vec<f64>,
    /// The value of the same capital invested in the benchmark, or NaN where that is unknown.
    pub benchmark: Vec<f64>,
    /// The bars that close with a position, or that hold a whole trade.
    pub bars_in_market: usize,
    /// The sums over all closes of the position's value as a share of equity, without and with its sign.
    pub exposure: f64,
    pub net_exposure: f64,
}

impl StrategyView<'_> {
    pub(super) fn curves(&self, ruined_at: Option<usize>, dividends: &Dividends) -> AccountCurves {
        let (tradable, tick) = (self.tradable_bars(), self.terms.tick);
        let (equity, benchmark) = (Vec::with_capacity(tradable.len()), self.benchmark());
        let mut curves =
            AccountCurves { equity, benchmark, bars_in_market: 0, exposure: 0.0, net_exposure: 0.0 };
        let mut earlier = self.equity_state_at(0);
        for (range, state) in self.equity_segments() {
            let range = range.start.max(tradable.start)..range.end.min(ruined_at.unwrap_or(usize::MAX));
            let bars = self.bars().get(range).unwrap_or_default();
            if state.position == 0.0 {
                curves.bars_in_market +=
                    usize::from(earlier.position == 0.0 && earlier.balance != state.balance);
                curves.equity.extend(bars.iter().map(|_| state.balance));
            } else {
                let mut exposure = 0.0;
                curves.equity.extend(bars.iter().map(|bar| {
                    let price = tick.nearest(bar.close);
                    exposure += price / state.equity(price);
                    state.equity(price)
                }));
                curves.bars_in_market += bars.len();
                curves.exposure += (exposure * state.position * state.tick_value).abs();
                curves.net_exposure += exposure * state.position * state.tick_value;
            }
            earlier = state;
        }
        if !dividends.is_empty() {
            curves
                .equity
                .iter_mut()
                .zip(tradable.clone())
                .for_each(|(equity, bar)| *equity += dividends.total_at(bar));
        }
        curves.equity.resize(tradable.len(), 0.0);
        curves
    }

    fn benchmark(&self) -> Vec<f64> {
        let (start, mut levels) = match &self.data.benchmark {
            Some(series) => self.levels_of(series),
            None => self.levels_of_symbol(),
        };
        let units = if start > 0.0 { self.initial_capital() / start } else { f64::NAN };
        levels.iter_mut().for_each(|level| *level *= units);
        levels
    }

    /// Returns the series' level before the first tradable bar, and its level at each close from there on.
    fn levels_of(&self, DatedSeries { points, .. }: &DatedSeries) -> (f64, Vec<f64>) {
        let (mut points, mut level) = (points.iter().peekable(), f64::NAN);
        let mut level_by = |time: i64| {
            while let Some(point) = points.next_if(|point| point.0 <= time) {
                level = point.1;
            }
            level
        };
        let bars = &self.data.chart.bars[self.tradable_bars()];
        let start = bars.first().map_or(f64::NAN, |first| level_by(first.time - 1));
        (start, bars.iter().map(|bar| level_by(bar.time)).collect())
    }

    /// Like `levels_of`, for the chart's real prices, in the account's currency and with dividends reinvested.
    fn levels_of_symbol(&self) -> (f64, Vec<f64>) {
        let mut rates = self.rates().iter().peekable();
        let mut rate = self.opening_rate(self.account);
        let mut rate_on = |index: usize| {
            while let Some(next) = rates.next_if(|next| next.0 <= index) {
                rate = next.1;
            }
            rate
        };
        let bars = &self.data.chart.bars;
        let start = self.tradable_bars().next().map_or(f64::NAN, |first| bars[first].open * rate_on(first));
        let mut levels: Vec<f64> =
            self.tradable_bars().map(|index| bars[index].close * rate_on(index)).collect();
        let (first, mut shares) = (self.tradable_bars().start, 1.0);
        let ex_dates = self.data.ex_dates().iter();
        let mut ex_dates =
            ex_dates.filter(|ex_date| ex_date.bar + usize::from(ex_date.is_inside_bar) > first).peekable();
        if ex_dates.peek().is_some() {
            for (level, bar) in levels.iter_mut().zip(first..) {
                while let Some(ex_date) = ex_dates.next_if(|ex_date| ex_date.bar <= bar) {
                    shares *= 1.0 + ex_date.amount / bars[bar].close;
                }
                *level *= shares;
            }
        }
        (start, levels)
    }
}
