//! Reads the bars and the instrument of Desktop's chart.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pineforge_base::error::{Error, Result};
use pineforge_data::bars::infer_timeframe;
use pineforge_data::instrument::{InstrumentLayers, InstrumentSpec, ValueOrigin};
use pineforge_data::market::parse_timeframe;
use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Timeframe};
use serde::Deserialize;
use serde_json::json;

use super::page::{ChartPage, POLL_INTERVAL, page_changed};
use crate::source::ChartBars;

/// The app's data may be delayed, so its last bar can keep changing for this long after its close.
const MAX_DATA_DELAY_MS: i64 = 30 * 60_000;
/// While it loads older bars, the app briefly reports having no more. The report is believed after this long.
const NO_MORE_BARS_GRACE: Duration = Duration::from_secs(1);

/// Each code that `chartType()` returns, its name, and whether that style shows the market's real bars.
const CHART_STYLES: [(i64, &str, bool); 17] = [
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

/// The symbol, resolution and style that the chart is set to.
#[derive(Deserialize, PartialEq)]
pub struct ChartSetting {
    pub symbol: String,
    pub resolution: String,
    style: i64,
}

impl ChartSetting {
    pub fn chart_type(&self) -> String {
        let style = CHART_STYLES.iter().find(|&&(code, ..)| code == self.style);
        style.map_or_else(|| format!("style {}", self.style), |&(_, name, _)| name.into())
    }

    /// Returns the timeframe as Pine writes it, or the app's own text if that is not a length of time.
    pub fn timeframe_name(&self) -> String {
        parse_timeframe(&self.resolution)
            .map_or_else(|_| self.resolution.clone(), |timeframe| timeframe.to_string())
    }

    /// Returns the timeframe. Fails if the chart's style or resolution does not give the market's real bars.
    fn timeframe(&self) -> Result<Timeframe> {
        let refuse = |what: String| {
            Error::input(
                "unsupported_by_source",
                format!("the chart's {what}, so its bars are not the market's"),
            )
            .hint("switch the chart to candles of a length of time")
        };
        if !CHART_STYLES.iter().any(|&(code, _, is_real)| code == self.style && is_real) {
            return Err(refuse(format!("type is {}", self.chart_type())));
        }
        parse_timeframe(&self.resolution).map_err(|_| refuse(format!("resolution is {}", self.resolution)))
    }
}

#[derive(Deserialize)]
struct PageBars {
    #[serde(flatten)]
    setting: ChartSetting,
    instrument: InstrumentSpec,
    rows: Vec<(i64, f64, f64, f64, f64, Option<f64>)>,
}

/// Reads the last `count` bars. The lot step is NaN, since the page does not state it.
pub fn read(page: &mut ChartPage, count: usize) -> Result<ChartBars> {
    page.evaluate::<ChartSetting>("settled", json!([]))?.timeframe()?;
    load_history(page, count)?;
    let PageBars { setting, instrument, rows } = page.evaluate("bars", json!([count.max(1)]))?;
    let (timeframe, instrument) = (setting.timeframe()?, resolve_instrument(instrument)?);
    let bar = |(time, open, high, low, close, volume): (_, _, _, _, _, Option<f64>)| Bar {
        time,
        open,
        high,
        low,
        close,
        volume: volume.unwrap_or(f64::NAN),
    };
    let bars: Vec<Bar> = rows.into_iter().map(bar).collect();
    let last = bars.len().checked_sub(1).ok_or_else(|| page_changed("bars() has a size, but no bar"))?;
    // The spacing is checked only above 20 bars: among fewer, a bar that the session cuts short would mislead.
    if let Some(inferred) =
        infer_timeframe(&bars).filter(|inferred| last >= 20 && inferred.seconds() < timeframe.seconds())
    {
        let message = format!("the chart is set to {timeframe}, but its bars are {inferred} apart");
        return Err(Error::input("STALE_CHART_STATE", message).hint("try again when it has loaded"));
    }
    let close = Calendar::new(&instrument).map_err(page_changed)?.bar_close(&bars, last, timeframe);
    let is_forming = Timestamp::now().as_millisecond() < close + MAX_DATA_DELAY_MS;
    Ok(ChartBars { symbol: setting.symbol, feed: Feed { instrument, timeframe, bars }, is_forming })
}

fn resolve_instrument(mut spec: InstrumentSpec) -> Result<Instrument> {
    // A session with no list of days means Monday to Friday in the app, but all week in Pine.
    if let Some(session) =
        spec.session.as_mut().filter(|session| *session != "24x7" && !session.contains(':'))
    {
        session.push_str(":23456");
    }
    spec.check()
        .map_err(|error| Error { hint: None, ..error.during("cannot use the app's symbolInfo()") })?;
    let mut layers = InstrumentLayers::default();
    layers.add(ValueOrigin::Exchange, &spec);
    Ok(Instrument { mincontract: f64::NAN, currency: spec.currency.unwrap_or_default(), ..layers.resolve() })
}

/// Asks the app for older bars until it holds `count` or has no more.
fn load_history(page: &mut ChartPage, count: usize) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct HistoryStatus {
        count: usize,
        has_more: bool,
    }
    let (mut count_at_request, mut requested_at, mut more_offered_at) =
        (None, Instant::now(), Instant::now());
    loop {
        let history: HistoryStatus = page.evaluate("history", json!([]))?;
        if history.count >= count || !history.has_more && more_offered_at.elapsed() > NO_MORE_BARS_GRACE {
            return Ok(());
        }
        if history.has_more {
            more_offered_at = Instant::now();
            if count_at_request != Some(history.count) {
                page.evaluate::<()>("requestOlderBars", json!([]))?;
                (count_at_request, requested_at) = (Some(history.count), more_offered_at);
            } else if requested_at.elapsed() > page.timeout {
                return Err(page.timeout_error("the older bars have not come"));
            }
        }
        thread::sleep(POLL_INTERVAL);
    }
}
