//! Reads the bars and the instrument of Desktop's chart.

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_data::bars::infer_timeframe;
use pineforge_data::instrument::{InstrumentLayers, InstrumentSpec, ValueOrigin};
use pineforge_data::market::parse_timeframe;
use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Timeframe};
use serde::Deserialize;
use serde_json::json;

use super::Desktop;
use super::page::{AppPage, page_changed};
use crate::source::ChartBars;
use crate::style::ChartStyle;

/// The app's data may be delayed, so its last bar can keep changing for this long after its close.
const MAX_DATA_DELAY_MS: i64 = 30 * 60_000;

/// The symbol, resolution and style that the chart is set to.
#[derive(Deserialize, PartialEq)]
pub struct ChartSetting {
    pub symbol: String,
    pub resolution: String,
    pub style: ChartStyle,
}

impl ChartSetting {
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
        if !self.style.is_real() {
            return Err(refuse(format!("type is {}", self.style.name())));
        }
        parse_timeframe(&self.resolution).map_err(|_| refuse(format!("resolution is {}", self.resolution)))
    }
}

#[derive(Deserialize)]
struct PageBars {
    #[serde(flatten)]
    setting: ChartSetting,
    instrument: InstrumentSpec,
    rows: Vec<PageBar>,
}

/// A bar's time, open, high, low, close and volume.
#[derive(Deserialize)]
pub struct PageBar(i64, f64, f64, f64, f64, Option<f64>);

impl PageBar {
    pub fn to_bar(&self) -> Bar {
        let Self(time, open, high, low, close, volume) = *self;
        Bar { time, open, high, low, close, volume: volume.unwrap_or(f64::NAN) }
    }
}

/// The chart's last bar, which may be forming.
pub struct LastBar {
    pub symbol: String,
    pub resolution: String,
    pub bar: Bar,
    /// The app's own index, which counts from the first bar that it loaded.
    pub index: i64,
}

impl Desktop {
    pub fn last_bar(&mut self, call: &Call) -> Result<LastBar> {
        let (setting, bar, index): (ChartSetting, PageBar, _) =
            self.connect(call)?.evaluate("lastBar", json!([]))?;
        setting.timeframe()?;
        Ok(LastBar { symbol: setting.symbol, resolution: setting.resolution, bar: bar.to_bar(), index })
    }
}

/// Reads the last `count` bars. The lot step is NaN, since the page does not state it.
pub fn read(page: &mut AppPage, count: usize) -> Result<ChartBars> {
    page.evaluate::<ChartSetting>("settled", json!([]))?.timeframe()?;
    page.evaluate::<()>("loadBars", json!([count]))?;
    let PageBars { setting, instrument, rows } = page.evaluate("bars", json!([count.max(1)]))?;
    let (timeframe, instrument) = (setting.timeframe()?, resolve_instrument(instrument)?);
    let bars: Vec<Bar> = rows.iter().map(PageBar::to_bar).collect();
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
