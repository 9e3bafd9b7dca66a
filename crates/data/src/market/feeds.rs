//! The data beside the chart: other symbols and timeframes, dated values and exchange rates.

use std::sync::Arc;

use pineforge_base::error::{Error, Result};
use pineforge_base::findings::Code;
use pineforge_runtime::market::{Feed, Instrument, Series, Ticker, Timeframe};

use super::input::{Input, Window, calendar};
use super::recognise::Role;
use super::{BarSource, FeedDescription, FeedRequest, Loader, anomalies};
use crate::bars::cells::{DAY, format_time};
use crate::instrument::{InstrumentSpec, Layers, Origin};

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
    /// `known` is what the chart's instrument was put together from.
    pub(super) fn supply(
        &mut self,
        wanted: &FeedRequest,
        chart: &Arc<Feed>,
        known: &Layers,
    ) -> Result<Supply> {
        self.read_supply(wanted, chart, known)
            .map_err(|error| Error { code: "symbol_feeds_refused", ..error })
    }

    fn read_supply(&mut self, wanted: &FeedRequest, chart: &Arc<Feed>, known: &Layers) -> Result<Supply> {
        let mut input =
            self.read(&wanted.source, span_of(chart, wanted.timeframe.unwrap_or(chart.timeframe)))?;
        let own = &chart.instrument.tickerid;
        let symbol = wanted.symbol.as_ref().unwrap_or(own);
        if input.table.single_value {
            return self.dated_values(symbol, input, chart).map(Supply::Values);
        }
        let timeframe = input.timeframe(wanted.timeframe, None)?;
        let ticker = Ticker::parse(symbol);
        let is_own = ticker.modifiers.is_empty() && ticker.is_same_symbol(&Ticker::parse(own));
        let of_chart = InstrumentSpec::from(&chart.instrument);
        if is_own {
            // Its bars may show the holidays of other years.
            let holidays = of_chart.holidays.clone().filter(|_| known.is_stated("holidays"));
            let half_days = of_chart.half_days.clone().filter(|_| known.is_stated("half_days"));
            input.layers = Layers::default();
            input.layers.add(Origin::User, &InstrumentSpec { holidays, half_days, ..of_chart });
        } else {
            let has_hours = input.layers.is_stated("session") || wanted.syminfo.session.is_some();
            if self.request.as_given && !has_hours && keeps_hours_of(chart, &input, timeframe)? {
                let InstrumentSpec { timezone, session, holidays, half_days, .. } = of_chart;
                let hours = InstrumentSpec { timezone, session, holidays, half_days, ..Default::default() };
                input.layers.add(Origin::Chart, &hours);
            }
            input.layers.add(
                Origin::User,
                &InstrumentSpec { tickerid: Some(symbol.clone()), ..wanted.syminfo.clone() },
            );
        }
        // A feed that is named as adjusted for dividends is meant to stay so.
        if !ticker.modifier("adjustment").is_empty() {
            input.table.adjustments.clear();
        }
        let actions = self.prepare(&mut input, timeframe, Role::Beside(chart))?;
        self.series.extend(actions.series(symbol));
        let instrument = with_closures_of(chart, &input, timeframe);
        let (feed, findings) = input.finish(instrument, timeframe)?;
        // No order fills on a feed's ticks or in its currency.
        let of_orders = [Code::AssumedTick, Code::AssumedCurrency];
        self.findings.extend(findings.into_iter().filter(|finding| !of_orders.contains(&finding.code)));
        let feed = Arc::new(feed);
        if is_own {
            self.findings.extend(anomalies::of_pair(chart, &feed, &input.name));
        }
        Ok(Supply::Bars(feed))
    }

    /// A figure with only a date may have come out at any time of that day, so it counts from the close.
    fn dated_values(&self, name: &str, input: Input, chart: &Feed) -> Result<Series> {
        let mut series = closes(name, &input);
        let field = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
        let is_rate = name.to_ascii_lowercase().starts_with("currency/");
        let are_dates = series.points.iter().all(|(time, _)| time % DAY == 0);
        if are_dates && !is_rate && chart.timeframe.is_intraday() && !self.request.as_given {
            let calendar = calendar(&chart.instrument)?;
            // Ex-dates are announced well ahead.
            let is_announced = field.starts_with("dividends.") || field.starts_with("splits.");
            for (time, _) in &mut series.points {
                *time = if is_announced {
                    calendar.day_open(*time / DAY)
                } else {
                    calendar.day_close(*time / DAY) - 1
                };
            }
        }
        Ok(series)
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
    let (bars, days) = (&input.table.bars, input.written_days());
    let time = |at: usize| days.as_ref().map_or(bars[at].time, |days| days[at] * DAY);
    Series { name: name.into(), points: (0..bars.len()).map(|at| (time(at), bars[at].close)).collect() }
}

/// The feed's instrument, with the holidays and half days of a chart that keeps the same hours. Long
/// bars cannot show them, and would close later than the chart's.
fn with_closures_of(chart: &Feed, input: &Input, timeframe: Timeframe) -> Instrument {
    let (mut own, theirs) = (input.layers.resolve(), &chart.instrument);
    if timeframe.is_intraday() || (&own.timezone, &own.session) != (&theirs.timezone, &theirs.session) {
        return own;
    }
    if !input.layers.is_stated("holidays") && timeframe != Timeframe::Days(1) {
        own.holidays.clone_from(&theirs.holidays);
    }
    if !input.layers.is_stated("half_days") {
        own.half_days.clone_from(&theirs.half_days);
    }
    own
}

/// Whether nearly all the bars open while the chart's market does. With `--as-given` nothing is recognised,
/// so this looser rule decides, as it did for the sweeps that the option resumes.
fn keeps_hours_of(chart: &Feed, input: &Input, timeframe: Timeframe) -> Result<bool> {
    let (calendar, bars) = (calendar(&chart.instrument)?, &input.table.bars);
    let inside = match input.days(&calendar, timeframe) {
        Some(days) => days.into_iter().filter(|&day| calendar.is_trading_day(day)).count(),
        None => bars.iter().filter(|bar| calendar.is_open(bar.time)).count(),
    };
    Ok(inside * 20 >= bars.len() * 19)
}
