//! The `syminfo.*` variables that take more than reading a field.
//!
//! If the instrument lacks a fact that TradingView would know, reading it stops the run. A fact that does not
//! apply to this kind of instrument is na, as on TradingView.

use crate::base::market::{Feed, Instrument, Ticker, futures_root};
use crate::base::time::parse_timestamp;
use crate::base::value::{NA, Str};
use crate::script::context::Context;
use crate::script::request;

/// The instruments that a fact applies to.
#[derive(Clone, Copy)]
pub enum AppliesTo {
    Companies,
    /// Companies and funds.
    Securities,
    Futures,
    ContinuousFutures,
    DatedFutures,
}

impl AppliesTo {
    fn applies_to(self, instrument: &Instrument) -> bool {
        let kind = instrument.kind.as_str();
        let is_continuous = Ticker::parse(&instrument.tickerid).name().ends_with('!');
        match self {
            Self::Companies => matches!(kind, "stock" | "dr"),
            Self::Securities => matches!(kind, "stock" | "dr" | "fund"),
            Self::Futures => kind == "futures",
            Self::ContinuousFutures => kind == "futures" && is_continuous,
            Self::DatedFutures => kind == "futures" && !is_continuous,
        }
    }
}

/// Returns the fact called `name`. If it is missing, this fails where the fact applies and returns `""`
/// elsewhere.
fn required_fact<'a>(name: &str, of: AppliesTo, instrument: &'a Instrument) -> &'a str {
    match instrument.fact(name) {
        Some(value) => value,
        None if of.applies_to(instrument) => fail_missing_fact(name, instrument),
        None => "",
    }
}

fn fail_missing_fact(name: &str, instrument: &Instrument) -> ! {
    let variable = if name.contains('.') { name.to_owned() } else { format!("syminfo.{name}") };
    let symbol = Ticker::parse(&instrument.tickerid).symbol;
    let place = if name == "basecurrency" { "" } else { " under \"facts\"" };
    fail!(
        "`{variable}` is not known for {symbol}: add \"{name}\"{place} in the instrument's file (--syminfo FILE)"
    )
}

/// Returns a fact that is a string.
pub fn text(name: &str, of: AppliesTo, cx: &mut Context) -> Str {
    cx.heap.intern(required_fact(name, of, &cx.frame.feed.instrument))
}

/// Returns a fact that is a number, or a date as Unix milliseconds. An empty fact is na.
pub fn number(name: &str, of: AppliesTo, cx: &Context) -> f64 {
    match required_fact(name, of, &cx.frame.feed.instrument) {
        "" => NA,
        value => (value.parse().ok().or_else(|| Some(parse_timestamp(value)? as f64))).unwrap_or_else(|| {
            fail!("the instrument's \"{name}\" is \"{value}\", which is not a number or a date")
        }),
    }
}

pub fn tickerid(cx: &mut Context) -> Str {
    cx.heap.intern(&cx.frame.feed.instrument.tickerid)
}

pub fn main_tickerid(cx: &mut Context) -> Str {
    let id = request::chart(cx).instrument.tickerid.clone();
    cx.heap.intern(&id)
}

pub fn currency(cx: &mut Context) -> Str {
    cx.heap.intern(&cx.frame.feed.instrument.currency)
}

pub fn kind(cx: &mut Context) -> Str {
    cx.heap.intern(&cx.frame.feed.instrument.kind)
}

pub fn timezone(cx: &mut Context) -> Str {
    cx.heap.intern(&cx.frame.feed.instrument.timezone)
}

pub fn base_currency(cx: &mut Context) -> Str {
    let instrument = &cx.frame.feed.instrument;
    if instrument.base_currency.is_empty() && matches!(instrument.kind.as_str(), "crypto" | "forex") {
        fail_missing_fact("basecurrency", instrument);
    }
    cx.heap.intern(&instrument.base_currency)
}

/// `syminfo.description`. It is only ever displayed, so a missing one gives the ticker and a warning.
pub fn description(cx: &mut Context) -> Str {
    let instrument = &cx.frame.feed.instrument;
    if !instrument.description.is_empty() {
        return cx.heap.intern(&instrument.description);
    }
    let name = Ticker::parse(&instrument.tickerid).name();
    cx.requests.warn(format!("{name} has no \"description\", so `syminfo.description` gives its ticker"));
    cx.heap.intern(name)
}

pub fn root(cx: &mut Context) -> Str {
    let instrument = &cx.frame.feed.instrument;
    let name = Ticker::parse(&instrument.tickerid).name();
    let derived = if AppliesTo::Futures.applies_to(instrument) { futures_root(name) } else { name };
    cx.heap.intern(instrument.fact("root").unwrap_or(derived))
}

pub fn volume_type(cx: &mut Context) -> Str {
    let instrument = &cx.frame.feed.instrument;
    let default = match instrument.kind.as_str() {
        "forex" | "cfd" => "tick",
        "index" | "economic" => "n/a",
        _ => "base",
    };
    cx.heap.intern(instrument.fact("volumetype").unwrap_or(default))
}

/// `syminfo.session`: `extended` if any bar lies outside the instrument's hours, and otherwise `regular`.
pub fn session(cx: &mut Context) -> Str {
    let feed: &Feed = &cx.frame.feed;
    let is_extended = feed.bars.iter().any(|bar| feed.is_extended(bar, &cx.frame.calendar));
    cx.heap.intern(if is_extended { "extended" } else { "regular" })
}

/// Whether the chart type is `kind`, such as `heikinashi`. Standard bars are `""`.
pub fn chart_is(kind: &str, cx: &Context) -> bool {
    Ticker::parse(&request::chart(cx).instrument.tickerid).chart() == kind
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::failure::catch;
    use crate::base::market::Timeframe;
    use crate::base::time::testing::{at, feed, forex, stock};
    use crate::script::testing::context;

    #[test]
    fn a_missing_fact_stops_the_run_only_where_it_applies() {
        let read = |name, instrument| {
            let cx = context(feed(instrument, Timeframe::Days(1), "2024-01-02", 1));
            catch(|| number(name, AppliesTo::Companies, &cx))
        };
        assert!(read("employees", forex()).unwrap().is_nan());
        assert!(
            read("employees", stock())
                .unwrap_err()
                .contains("`syminfo.employees` is not known for TEST:STOCK")
        );
        let facts = vec![("earnings.future_time".into(), "2024-04-30".into())];
        assert_eq!(
            read("earnings.future_time", Instrument { facts, ..stock() }),
            Ok(at("2024-04-30") as f64)
        );
    }

    #[test]
    fn a_tick_is_a_whole_number_over_a_power_of_ten() {
        for (mintick, parts) in [(0.025, (25.0, 1000.0)), (0.00001, (1.0, 100_000.0)), (5.0, (5.0, 1.0))] {
            let instrument = Instrument { mintick, ..stock() };
            assert_eq!((instrument.minmove(), instrument.pricescale()), parts);
        }
    }
}
