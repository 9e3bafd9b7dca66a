//! Requests for dated values that are not bars: financials, earnings, exchange rates and the like.

use std::rc::Rc;

use super::feeds::MissingData;
use super::note_missing_data;
use super::rates::Rates;
use crate::base::market::{Market, Ticker};
use crate::base::value::{NA, Str};
use crate::script::context::Context;

/// The position of the series named `OWNER/FIELD`, where the owner is matched as a symbol is.
pub(super) fn find_series(market: &Market, name: &str) -> Option<usize> {
    let (owner, field) = name.rsplit_once('/')?;
    market.series.iter().position(|series| {
        series.name.rsplit_once('/').is_some_and(|(series_owner, series_field)| {
            series_field.eq_ignore_ascii_case(field)
                && Ticker::parse(series_owner).is_same_symbol(&Ticker::parse(owner))
        })
    })
}

/// The optional arguments of a request for a dated value.
#[derive(Clone, Copy, Default)]
pub struct DatedValueOptions {
    pub gaps: bool,
    /// This has no effect: a value is visible from the time that its file gives.
    pub lookahead: bool,
    pub ignore_invalid_symbol: bool,
    pub currency: Str,
}

/// The state of a call of `request.financial`, `earnings`, `dividends`, `splits`, `economic` or `quandl`.
#[derive(Clone, Default)]
pub struct DatedValueRequest {
    /// The parts of the name last requested, and the position of that series in the market if it has one.
    last_lookup: Option<([Str; 3], Option<usize>)>,
    rate: Rate,
}

impl DatedValueRequest {
    /// Reads `SYMBOL/KIND.FIELD`, or `SYMBOL/KIND.FIELD.PERIOD`.
    pub fn of_symbol(
        &mut self,
        kind: &str,
        parts: [Str; 3],
        reading: DatedValueOptions,
        cx: &mut Context,
    ) -> f64 {
        let value = self.read(parts, reading, cx, |[symbol, field, period], cx| {
            let symbol = if symbol.is_empty() { &cx.frame.feed.instrument.tickerid } else { symbol };
            let dot = if period.is_empty() { "" } else { "." };
            format!("{}/{kind}.{field}{dot}{period}", Ticker::parse(symbol).symbol)
        });
        value * self.rate.between(Str::NA, reading.currency, reading.ignore_invalid_symbol, cx)
    }

    pub fn economic(
        &mut self,
        country: Str,
        field: Str,
        reading: DatedValueOptions,
        cx: &mut Context,
    ) -> f64 {
        self.read([country, field, Str::NA], reading, cx, |[country, field, _], _| {
            format!("economic/{country}.{field}")
        })
    }

    pub fn quandl(&mut self, ticker: Str, column: f64, reading: DatedValueOptions, cx: &mut Context) -> f64 {
        let column = cx.heap.intern(&(column as u32).to_string());
        self.read([ticker, column, Str::NA], reading, cx, |[ticker, column, _], _| {
            format!("quandl/{ticker}.{column}")
        })
    }

    /// Returns the latest value dated before this bar's close or, while the bar is forming, by its open. `name`
    /// builds the series' name from `parts`.
    fn read(
        &mut self,
        parts: [Str; 3],
        reading: DatedValueOptions,
        cx: &mut Context,
        name: impl FnOnce([&str; 3], &Context) -> String,
    ) -> f64 {
        if self.last_lookup.is_none_or(|(last_parts, _)| last_parts != parts) {
            parts.into_iter().for_each(|part| cx.heap.pin(part));
            let name = name(parts.map(|part| cx.heap.text(part)), cx);
            let position = find_series(&cx.requests.feed_cache.market, &name);
            if position.is_none() {
                note_missing_data(&MissingData::Series { name }, reading.ignore_invalid_symbol, cx);
            }
            self.last_lookup = Some((parts, position));
        }
        let Some((_, Some(position))) = self.last_lookup else { return NA };
        let (points, frame) = (&cx.requests.feed_cache.market.series[position].points, &cx.frame);
        let close = if frame.is_forming { frame.now() + 1 } else { frame.close_of(frame.index) };
        let bar_start =
            || frame.index.checked_sub(1).map_or(frame.open_of(0), |previous| frame.close_of(previous));
        match points[..points.partition_point(|&(time, _)| time < close)].last() {
            Some(&(time, value)) if !reading.gaps || time >= bar_start() => value,
            _ => NA,
        }
    }
}

/// The state of a call of `request.currency_rate`.
#[derive(Clone, Default)]
pub struct Rate {
    pair: [Str; 2],
    conversion: CurrencyConversion,
}

#[derive(Clone, Default)]
enum CurrencyConversion {
    #[default]
    NotNeeded,
    Daily(Rc<Rates>),
    Missing,
}

impl Rate {
    /// Returns the price of `from` in `to`. An empty currency, or `currency.NONE`, means the instrument's.
    pub fn between(&mut self, from: Str, to: Str, ignore_invalid: bool, cx: &mut Context) -> f64 {
        let is_stale = cx.bar_state.is_realtime
            && matches!(&self.conversion, CurrencyConversion::Daily(rates) if rates.may_lack(cx.frame.bar.time));
        if self.pair != [from, to] || is_stale {
            self.pair = [from, to];
            self.pair.into_iter().for_each(|name| cx.heap.pin(name));
            self.conversion = self.look_up(cx).unwrap_or_else(|missing| {
                note_missing_data(&missing, ignore_invalid, cx);
                CurrencyConversion::Missing
            });
        }
        match &self.conversion {
            CurrencyConversion::NotNeeded => 1.0,
            CurrencyConversion::Daily(rates) => rates.at(cx.frame.bar.time).unwrap_or(NA),
            CurrencyConversion::Missing => NA,
        }
    }

    fn look_up(&self, cx: &Context) -> Result<CurrencyConversion, MissingData> {
        let [from, to] = self.pair.map(|name| match cx.heap.text(name) {
            "" | "NONE" => &cx.frame.feed.instrument.currency,
            named => named,
        });
        let rates = Rates::find(&cx.requests.feed_cache.market, from, to)?;
        Ok(rates.map_or(CurrencyConversion::NotNeeded, |rates| CurrencyConversion::Daily(Rc::new(rates))))
    }
}
