//! The data beside the chart: other symbols and timeframes, dated values and exchange rates.

use std::sync::Arc;

use pineforge_runtime::market::{Feed, Series, Ticker, Timeframe};

use super::input::{Input, Window, calendar};
use super::{BarSource, FeedDescription, FeedRequest, Loader};
use crate::bars::cells::format_time;
use crate::error::{Error, Result};
use crate::instrument::{InstrumentSpec, Origin};

pub enum Supply {
    Bars(Arc<Feed>),
    Values(Series),
}

impl Supply {
    pub fn describe(&self, source: &BarSource) -> FeedDescription {
        match self {
            Self::Bars(feed) => FeedDescription::of_feed(feed, source),
            Self::Values(series) => FeedDescription::of_series(series, source),
        }
    }
}

impl Loader<'_> {
    pub(super) fn supply(&mut self, wanted: &FeedRequest, chart: &Feed) -> Result<Supply> {
        self.read_supply(wanted, chart).map_err(|error| Error { code: "symbol_feeds_refused", ..error })
    }

    fn read_supply(&mut self, wanted: &FeedRequest, chart: &Feed) -> Result<Supply> {
        let mut input =
            self.read(&wanted.source, span_of(chart, wanted.timeframe.unwrap_or(chart.timeframe)))?;
        let own = &chart.instrument.tickerid;
        let symbol = wanted.symbol.as_ref().unwrap_or(own);
        if input.table.single_value {
            return Ok(Supply::Values(closes(symbol, &input)));
        }
        let timeframe = input.timeframe(wanted.timeframe, None)?;
        let ticker = Ticker::parse(symbol);
        let instrument = if ticker.modifiers.is_empty() && ticker.is_same_symbol(&Ticker::parse(own)) {
            chart.instrument.clone()
        } else {
            if input.layers.origin("session") == Origin::Default
                && wanted.syminfo.session.is_none()
                && keeps_hours_of(chart, &input, timeframe)?
            {
                let InstrumentSpec { timezone, session, holidays, half_days, .. } =
                    (&chart.instrument).into();
                let hours = InstrumentSpec { timezone, session, holidays, half_days, ..Default::default() };
                input.layers.add(Origin::Chart, &hours);
            }
            input.layers.add(
                Origin::User,
                &InstrumentSpec { tickerid: Some(symbol.clone()), ..wanted.syminfo.clone() },
            );
            input.settle_tick(timeframe);
            input.layers.resolve()
        };
        input.open_on_trading_days(&calendar(&instrument)?, timeframe);
        Ok(Supply::Bars(Arc::new(Feed { instrument, timeframe, bars: input.table.bars })))
    }

    pub(super) fn rates(&mut self, source: &BarSource, chart: &Feed) -> Result<Series> {
        let refuse = |error| Error { code: "fx_unreadable", ..error };
        let rates = closes("fx", &self.read(source, span_of(chart, Timeframe::Days(1))).map_err(refuse)?);
        match rates.points.iter().find(|&&(_, rate)| rate <= 0.0) {
            Some(&(time, rate)) => Err(Error::input(
                "fx_unreadable",
                format!(
                    "cannot load {source}: the rate of {} is {rate}, but must be above 0",
                    format_time(time)
                ),
            )),
            None => Ok(rates),
        }
    }
}

/// From the bar of `timeframe` before the chart's first bar to the end of its last.
pub(super) fn span_of(chart: &Feed, timeframe: Timeframe) -> Window {
    let from = chart.bars.first().map(|bar| bar.time - timeframe.millis());
    let to = chart.bars.last().map(|bar| bar.time + chart.timeframe.millis());
    Window { timeframe: Some(timeframe), from, to }
}

fn closes(name: &str, input: &Input) -> Series {
    Series { name: name.into(), points: input.table.bars.iter().map(|bar| (bar.time, bar.close)).collect() }
}

/// Whether nearly all the bars open while the chart's market does.
fn keeps_hours_of(chart: &Feed, input: &Input, timeframe: Timeframe) -> Result<bool> {
    let (calendar, bars) = (calendar(&chart.instrument)?, &input.table.bars);
    let inside = match input.days(&calendar, timeframe) {
        Some(days) => days.into_iter().filter(|&day| calendar.is_trading_day(day)).count(),
        None => bars.iter().filter(|bar| calendar.is_open(bar.time)).count(),
    };
    Ok(inside * 20 >= bars.len() * 19)
}
