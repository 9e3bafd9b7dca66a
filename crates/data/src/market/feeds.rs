//! Loads the data other than the chart's bars: other symbols and timeframes, dated values and exchange rates.

use std::sync::Arc;

use pineforge_base::error::{Error, Result};
use pineforge_base::findings::Code;
use pineforge_runtime::market::{DatedSeries, Feed, Instrument, Ticker, Timeframe};
use pineforge_runtime::time::civil::DAY;

use super::input::{BarInput, DownloadRange, calendar};
use super::recognise::BarRole;
use super::record::is_rate;
use super::treatment::KnownFrom;
use super::{BarSource, FeedDescription, FeedRequest, MarketLoader, anomalies};
use crate::bars::cells::format_time;
use crate::instrument::{InstrumentLayers, InstrumentSpec, ValueOrigin};

pub enum FeedData {
    Bars(Arc<Feed>),
    Values(DatedSeries),
}

impl FeedData {
    pub fn describe(&self, source: &BarSource) -> FeedDescription {
        match self {
            Self::Bars(feed) => FeedDescription::of_feed(feed, source),
            Self::Values(series) => FeedDescription::of_series(series, source),
        }
    }
}

impl MarketLoader<'_> {
    /// Loads one feed. `chart_layers` tells which of the chart's values were stated and which were recognised.
    pub(super) fn load_feed(
        &mut self,
        wanted: &FeedRequest,
        chart: &Arc<Feed>,
        chart_layers: &InstrumentLayers,
    ) -> Result<FeedData> {
        self.read_feed(wanted, chart, chart_layers)
            .map_err(|error| Error { code: "symbol_feeds_refused", ..error })
    }

    fn read_feed(
        &mut self,
        wanted: &FeedRequest,
        chart: &Arc<Feed>,
        chart_layers: &InstrumentLayers,
    ) -> Result<FeedData> {
        let mut input =
            self.read(&wanted.source, range_covering(chart, wanted.timeframe.unwrap_or(chart.timeframe)))?;
        let own = &chart.instrument.tickerid;
        let symbol = wanted.symbol.as_ref().unwrap_or(own);
        if input.table.single_value {
            let series = self.dated_values(symbol, &mut input, chart)?;
            self.record.feeds.push(input.record);
            return Ok(FeedData::Values(series));
        }
        let timeframe = input.timeframe(wanted.timeframe, None)?;
        let ticker = Ticker::parse(symbol);
        let is_own = ticker.modifiers.is_empty() && ticker.is_same_symbol(&Ticker::parse(own));
        let of_chart = InstrumentSpec::from(&chart.instrument);
        if is_own {
            // Holidays that were only recognised are not copied, since the feed may cover other years.
            let holidays = of_chart.holidays.clone().filter(|_| chart_layers.is_stated("holidays"));
            let half_days = of_chart.half_days.clone().filter(|_| chart_layers.is_stated("half_days"));
            input.layers = InstrumentLayers::default();
            input.layers.add(ValueOrigin::User, &InstrumentSpec { holidays, half_days, ..of_chart });
        } else {
            let has_hours = input.layers.is_stated("session") || wanted.syminfo.session.is_some();
            if self.request.as_given && !has_hours && is_within_chart_hours(chart, &input, timeframe)? {
                let InstrumentSpec { timezone, session, holidays, half_days, .. } = of_chart;
                let hours = InstrumentSpec { timezone, session, holidays, half_days, ..Default::default() };
                input.layers.add(ValueOrigin::Chart, &hours);
            }
            input.layers.add(
                ValueOrigin::User,
                &InstrumentSpec { tickerid: Some(symbol.clone()), ..wanted.syminfo.clone() },
            );
        }
        // A feed that is named as adjusted for dividends is meant to stay so.
        if !ticker.modifier("adjustment").is_empty() {
            input.table.adjustments.clear();
            input.record.treatment.ignores_actions = true;
        }
        let actions = self.prepare(&mut input, timeframe, BarRole::Secondary(chart))?;
        self.series.extend(actions.series(symbol));
        let instrument = with_chart_closures(chart, &input, timeframe);
        let (feed, findings) = input.finish(instrument, timeframe)?;
        // No order fills on a feed's ticks or in its currency.
        let order_codes = [Code::AssumedTick, Code::AssumedCurrency];
        self.findings.extend(findings.into_iter().filter(|finding| !order_codes.contains(&finding.code)));
        let feed = Arc::new(feed);
        if is_own {
            self.findings.extend(anomalies::check_against_chart(chart, &feed, &input.name));
        }
        self.record.feeds.push(input.record);
        Ok(FeedData::Bars(feed))
    }

    /// Makes a series from a file of single values. On an intraday chart, a figure with only a date counts from
    /// that day's close, since it may have come out at any time of the day.
    fn dated_values(&self, name: &str, input: &mut BarInput, chart: &Feed) -> Result<DatedSeries> {
        let mut series = close_series(name, input);
        let field = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
        let are_dates = series.points.iter().all(|(time, _)| time % DAY == 0);
        if are_dates && !is_rate(name) && chart.timeframe.is_intraday() && !self.request.as_given {
            let calendar = calendar(&chart.instrument)?;
            // Ex-dates are announced well ahead.
            let is_announced = field.starts_with("dividends.") || field.starts_with("splits.");
            let known = if is_announced { KnownFrom::Open } else { KnownFrom::Close };
            input.record.treatment.known_from = Some(known);
            series.points.iter_mut().for_each(|(time, _)| *time = known.time(*time / DAY, &calendar));
        }
        Ok(series)
    }

    pub(super) fn load_fx_rates(&mut self, source: &BarSource, chart: &Feed) -> Result<DatedSeries> {
        let refuse = |error| Error { code: "fx_unreadable", ..error };
        let mut input = self.read(source, range_covering(chart, Timeframe::Days(1))).map_err(refuse)?;
        let rates = close_series("fx", &mut input);
        self.record.fx = Some(input.record);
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

/// Returns the range from one bar of `timeframe` before the chart's first bar to the end of its last.
pub(super) fn range_covering(chart: &Feed, timeframe: Timeframe) -> DownloadRange {
    let from = chart.bars.first().map(|bar| bar.time - timeframe.millis());
    let to = chart.bars.last().map(|bar| bar.time + chart.timeframe.millis());
    DownloadRange { timeframe: Some(timeframe), from, to }
}

fn close_series(name: &str, input: &mut BarInput) -> DatedSeries {
    let (bars, days) = (&input.table.bars, input.written_days());
    (input.record.treatment.is_values, input.record.treatment.has_dates) = (true, days.is_some());
    let time = |at: usize| days.as_ref().map_or(bars[at].time, |days| days[at] * DAY);
    DatedSeries { name: name.into(), points: (0..bars.len()).map(|at| (time(at), bars[at].close)).collect() }
}

/// Returns the feed's instrument, with the holidays and half days of a chart that keeps the same hours. Daily or
/// longer bars cannot show them all, and would otherwise close later than the chart's.
fn with_chart_closures(chart: &Feed, input: &BarInput, timeframe: Timeframe) -> Instrument {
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

/// Whether at least 95% of the bars open while the chart's market is open. This rule applies only with
/// `--as-given`, and must not change, since that option resumes stored sweeps. It is looser than
/// `MarketRecogniser::try_chart_hours`: a stock's bars pass it beside a chart that never closes.
fn is_within_chart_hours(chart: &Feed, input: &BarInput, timeframe: Timeframe) -> Result<bool> {
    let (calendar, bars) = (calendar(&chart.instrument)?, &input.table.bars);
    let inside = match input.trading_days(&calendar, timeframe) {
        Some(days) => days.into_iter().filter(|&day| calendar.is_trading_day(day)).count(),
        None => bars.iter().filter(|bar| calendar.is_open(bar.time)).count(),
    };
    Ok(inside * 20 >= bars.len() * 19)
}
