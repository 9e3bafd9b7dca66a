//! The chart's bars and instrument.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pineforge_base::error::{Error, Result};
use pineforge_data::bars::infer_timeframe;
use pineforge_data::instrument::{InstrumentSpec, Layers, Origin};
use pineforge_data::market::parse_timeframe;
use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Timeframe};
use serde::Deserialize;
use serde_json::json;

use super::page::{POLL, Page, changed};
use crate::source::Bars;

/// The app's data may be delayed, so its last bar can go on changing this long after its close.
const MOST_DELAY_MS: i64 = 30 * 60_000;
/// The app briefly denies having older bars while it loads some.
const DENIAL: Duration = Duration::from_secs(1);

/// What `chartType()` means, and whether the bars are then the real ones.
const STYLES: [(i64, &str, bool); 17] = [
    (0, "bars", true),
    (1, "candles", true),
    (2, "line", true),
    (3, "area", true),
    (4, "renko", false),
    (5, "kagi", false),
    (6, "point-and-figure", false),
    (7, "line-break", false),
    (8, "heikin-ashi", false),
    (9, "hollow-candles", true),
    (10, "baseline", true),
    (12, "high-low", true),
    (13, "columns", true),
    (14, "line-with-markers", true),
    (15, "step-line", true),
    (16, "hlc-area", true),
    (19, "volume-candles", true),
];

/// What the chart is set to.
#[derive(Deserialize, PartialEq)]
pub struct Setting {
    pub symbol: String,
    pub resolution: String,
    style: i64,
}

impl Setting {
    pub fn chart_type(&self) -> String {
        let known = STYLES.iter().find(|&&(code, ..)| code == self.style);
        known.map_or_else(|| format!("style {}", self.style), |&(_, name, _)| name.into())
    }

    /// As Pine writes it, if it is a length of time.
    pub fn timeframe_name(&self) -> String {
        parse_timeframe(&self.resolution)
            .map_or_else(|_| self.resolution.clone(), |timeframe| timeframe.to_string())
    }

    /// Refuses a chart whose bars are not the market's.
    fn timeframe(&self) -> Result<Timeframe> {
        let refuse = |what: String| {
            Error::input(
                "unsupported_by_source",
                format!("the chart's {what}, so its bars are not the market's"),
            )
            .hint("switch the chart to candles of a length of time")
        };
        if !STYLES.iter().any(|&(code, _, is_real)| code == self.style && is_real) {
            return Err(refuse(format!("type is {}", self.chart_type())));
        }
        parse_timeframe(&self.resolution).map_err(|_| refuse(format!("resolution is {}", self.resolution)))
    }
}

#[derive(Deserialize)]
struct Shown {
    #[serde(flatten)]
    setting: Setting,
    instrument: InstrumentSpec,
    rows: Vec<(i64, f64, f64, f64, f64, Option<f64>)>,
}

/// The last `count` bars. The lot step is NaN, since the page does not state it.
pub fn read(page: &mut Page, count: usize) -> Result<Bars> {
    page.ask::<Setting>("settled", json!([]))?.timeframe()?;
    load_history(page, count)?;
    let Shown { setting, instrument, rows } = page.ask("bars", json!([count.max(1)]))?;
    let (timeframe, instrument) = (setting.timeframe()?, resolve(instrument)?);
    let bar = |(time, open, high, low, close, volume): (_, _, _, _, _, Option<f64>)| Bar {
        time,
        open,
        high,
        low,
        close,
        volume: volume.unwrap_or(f64::NAN),
    };
    let bars: Vec<Bar> = rows.into_iter().map(bar).collect();
    let last = bars.len().checked_sub(1).ok_or_else(|| changed("bars() has a size, but no bar"))?;
    // Among a few bars, one that the session cuts short would mislead.
    if let Some(seen) =
        infer_timeframe(&bars).filter(|seen| last >= 20 && seen.seconds() < timeframe.seconds())
    {
        let message = format!("the chart is set to {timeframe}, but its bars are {seen} apart");
        return Err(Error::input("STALE_CHART_STATE", message).hint("try again when it has loaded"));
    }
    let close = Calendar::new(&instrument).map_err(changed)?.bar_close(&bars, last, timeframe);
    let forming = Timestamp::now().as_millisecond() < close + MOST_DELAY_MS;
    Ok(Bars { symbol: setting.symbol, feed: Feed { instrument, timeframe, bars }, forming })
}

fn resolve(mut spec: InstrumentSpec) -> Result<Instrument> {
    // With no list of days, a symbol's session is Monday to Friday, and Pine's is all week.
    if let Some(session) =
        spec.session.as_mut().filter(|session| *session != "24x7" && !session.contains(':'))
    {
        session.push_str(":23456");
    }
    spec.check()
        .map_err(|error| Error { hint: None, ..error.during("cannot use the app's symbolInfo()") })?;
    let mut layers = Layers::default();
    layers.add(Origin::Exchange, &spec);
    Ok(Instrument { mincontract: f64::NAN, currency: spec.currency.unwrap_or_default(), ..layers.resolve() })
}

/// Has the app load older bars until it holds `count` or has no more.
fn load_history(page: &mut Page, count: usize) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct History {
        count: usize,
        has_more: bool,
    }
    // How many bars there were at the last request, when that was, and when the app last offered more.
    let (mut asked_with, mut asked, mut offered) = (None, Instant::now(), Instant::now());
    loop {
        let held: History = page.ask("history", json!([]))?;
        if held.count >= count || !held.has_more && offered.elapsed() > DENIAL {
            return Ok(());
        }
        if held.has_more {
            offered = Instant::now();
            if asked_with != Some(held.count) {
                page.ask::<()>("requestOlderBars", json!([]))?;
                (asked_with, asked) = (Some(held.count), offered);
            } else if asked.elapsed() > page.timeout {
                return Err(page.late("the older bars have not come"));
            }
        }
        thread::sleep(POLL);
    }
}
