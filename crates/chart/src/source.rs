//! The interface that every chart offers, and the plain data that it returns.

use std::any::Any;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::json::Object;
use pineforge_runtime::broker::Side;
use pineforge_runtime::market::{Feed, Timeframe};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reply::{optional_time_as_text, time_as_text};
use super::shape::{ListedShape, Shape};
use super::style::ChartStyle;

/// A chart, which serves one call at a time. Times are Unix milliseconds, and `study` is a [`StudyInfo::id`].
pub trait ChartDataSource: Any + Send {
    fn state(&mut self, call: &Call) -> Result<ChartState>;

    /// Returns the last `count` bars, or as many as there are, but at least one. No script is run.
    fn bars(&mut self, call: &Call, count: usize) -> Result<ChartBars>;

    /// Changes the symbol, and returns once the new bars are on the chart.
    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()>;

    /// Changes the timeframe, and returns once the new bars are on the chart.
    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()>;

    /// Calls `visitor` with the chart on another symbol or timeframe, and then leaves the chart as it was.
    fn visit(&mut self, call: &Call, target: SymbolTimeframe, visitor: VisitCallback) -> Result<()>;

    /// Finds symbols for [`Self::set_symbol`], the likeliest first. `kind` is such as `crypto`.
    fn search_symbols(&mut self, call: &Call, query: &str, kind: Option<&str>) -> Result<SymbolSearch>;

    fn set_style(&mut self, call: &Call, style: ChartStyle) -> Result<()>;

    fn visible_range(&mut self, call: &Call) -> Result<VisibleRange>;

    /// Shows the bars that open in `range`, or as many of them as fit.
    fn show_range(&mut self, call: &Call, range: TimeRange) -> Result<()>;

    /// Shows the bar at `time`, and `margin` bars on each side.
    fn show_around(&mut self, call: &Call, time: i64, margin: usize) -> Result<()>;

    fn set_study_visible(&mut self, call: &Call, study: &str, is_visible: bool) -> Result<()>;

    /// Returns the study's plot values on the last bar, by title.
    fn values(&mut self, call: &Call, study: &str) -> Result<StudyValues>;

    fn drawings(&mut self, call: &Call, study: &str) -> Result<StudyDrawings>;

    /// Returns the Strategy Tester's results. `study` must be a strategy.
    fn results(&mut self, call: &Call, study: &str) -> Result<TesterResults>;

    /// Returns the text in the Pine editor.
    fn editor_text(&mut self, call: &Call) -> Result<String>;

    /// Returns the errors and warnings of the text in the Pine editor.
    fn editor_problems(&mut self, call: &Call) -> Result<Vec<EditorProblem>>;

    /// Returns the lines that the scripts have logged, each script's oldest first.
    fn console(&mut self, call: &Call) -> Result<Vec<LogLine>>;

    /// Lists the user's drawings on the chart's symbol.
    fn shapes(&mut self, call: &Call) -> Result<Vec<ListedShape>>;

    fn shape(&mut self, call: &Call, id: &str) -> Result<Shape>;

    /// Returns the new drawing's id.
    fn add_shape(&mut self, call: &Call, shape: Shape) -> Result<String>;

    fn remove_shape(&mut self, call: &Call, id: &str) -> Result<()>;

    fn clear_shapes(&mut self, call: &Call) -> Result<()>;

    fn watchlist(&mut self, call: &Call) -> Result<Watchlist>;

    /// Adds a symbol to the watchlist, unless it is there.
    fn watch(&mut self, call: &Call, symbol: &str) -> Result<WatchedSymbol>;

    /// Removes all of `symbols` from the watchlist or none, and returns them as it had them.
    fn unwatch(&mut self, call: &Call, symbols: &[String]) -> Result<Vec<String>>;

    /// Returns a PNG of the chart.
    fn screenshot(&mut self, call: &Call, options: ScreenshotOptions) -> Result<Vec<u8>>;
}

/// Whether `symbol` goes by this name, with or without its exchange or its folder.
pub fn goes_by(symbol: &str, name: &str) -> bool {
    let ticker = symbol.rsplit_once([':', '/', '\\']).map(|(_, ticker)| ticker);
    ticker.into_iter().chain([symbol]).any(|own| own.eq_ignore_ascii_case(name))
}

/// The symbol and timeframe for [`ChartDataSource::visit`]. A field that is `None` keeps the chart's own value.
#[derive(Clone, Copy, Default)]
pub struct SymbolTimeframe<'a> {
    pub symbol: Option<&'a str>,
    pub timeframe: Option<Timeframe>,
}

pub type VisitCallback<'a> = &'a mut dyn FnMut(&mut dyn ChartDataSource) -> Result<()>;

pub struct ChartState {
    /// The symbol in the form that [`ChartDataSource::set_symbol`] takes.
    pub symbol: String,
    /// The timeframe as Pine writes it, such as `15` or `1D`.
    pub timeframe: String,
    /// The style of the bars, such as `candles` or `heikin-ashi`.
    pub chart_type: String,
    pub studies: Vec<StudyInfo>,
}

/// An indicator or a strategy on the chart.
#[derive(Clone, Serialize, Deserialize)]
pub struct StudyInfo {
    #[serde(rename = "entity_id")]
    pub id: String,
    pub name: String,
    pub is_strategy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// Each input's value, by its key.
    #[serde(skip_serializing)]
    pub inputs: Object,
}

pub struct ChartBars {
    /// The symbol, as in [`ChartState::symbol`].
    pub symbol: String,
    pub feed: Feed,
    /// Whether the last bar has yet to close.
    pub is_forming: bool,
}

impl ChartBars {
    /// Returns the change from one price to another, and the same in percent.
    pub fn change(&self, from: f64, to: f64) -> (f64, f64) {
        // Rounding to four decimals finer than the tick keeps adjusted prices, and removes float error.
        let scale = self.feed.instrument.pricescale() * 1e4;
        let percent = (to - from) / from.abs() * 100.0;
        (((to - from) * scale).round() / scale, (percent * 1e4).round() / 1e4)
    }

    /// Returns the last bar's change from the close before, which is na if there is one bar.
    pub fn last_change(&self) -> (f64, f64) {
        match self.feed.bars[..] {
            [.., before, last] => self.change(before.close, last.close),
            _ => (f64::NAN, f64::NAN),
        }
    }

    /// Drops the last bar if it is still forming, which may leave no bars.
    pub fn without_forming_bar(mut self) -> Self {
        self.feed.bars.truncate(self.feed.bars.len() - usize::from(self.is_forming));
        Self { is_forming: false, ..self }
    }
}

#[derive(Deserialize)]
pub struct StudyValues {
    /// The open time of the bar that the values belong to, if known.
    pub time: Option<i64>,
    /// Each plot's title and value: a number, or null for na.
    pub plots: Vec<(String, serde_json::Value)>,
    pub warnings: Vec<String>,
}

/// The drawings of one study. Each list is oldest first.
#[derive(Default)]
pub struct StudyDrawings {
    pub lines: Vec<LineDrawing>,
    pub labels: Vec<LabelDrawing>,
    pub boxes: Vec<BoxDrawing>,
    /// Each table's rows, and each row's cells.
    pub tables: Vec<Vec<Vec<String>>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DrawingPoint {
    pub price: Option<f64>,
    #[serde(serialize_with = "optional_time_as_text", skip_serializing_if = "Option::is_none")]
    pub time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bar_index: Option<i64>,
}

#[derive(Serialize)]
pub struct LineDrawing {
    pub from: DrawingPoint,
    pub to: DrawingPoint,
    /// Every drawing's colour is written as `#RRGGBBAA`.
    pub color: Option<String>,
}

#[derive(Serialize)]
pub struct LabelDrawing {
    pub text: String,
    #[serde(flatten)]
    pub point: DrawingPoint,
    pub color: Option<String>,
}

/// A box, given by two opposite corners.
#[derive(Serialize)]
pub struct BoxDrawing {
    pub from: DrawingPoint,
    pub to: DrawingPoint,
    pub text: String,
    pub color: Option<String>,
}

/// A strategy's results, as the Strategy Tester shows them.
pub struct TesterResults {
    pub currency: String,
    /// The Strategy Tester's figures, under the names in `docs/chart.md`. An unknown one is left out.
    pub metrics: Object,
    /// Closed trades in closing order, then the open ones.
    pub trades: Vec<ChartTrade>,
    pub warnings: Vec<String>,
    /// The `headline`, `findings` and `account` of a script that ran on the local chart. Otherwise null.
    pub run_summary: serde_json::Value,
}

#[derive(Serialize)]
pub struct ChartTrade {
    pub side: Side,
    pub qty: f64,
    pub entry: ChartFill,
    /// `None` while the trade is open.
    pub exit: Option<ChartFill>,
    pub profit: Option<f64>,
}

#[derive(Serialize)]
pub struct ChartFill {
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    pub price: f64,
    pub signal: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EditorProblem {
    pub is_error: bool,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct LogLine {
    /// The script's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub study: Option<String>,
    #[serde(serialize_with = "optional_time_as_text")]
    pub time: Option<i64>,
    /// `info`, `warning` or `error`.
    pub level: String,
    pub message: String,
}

/// The times from `from` to `to`, both included. Session files store it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TimeRange {
    pub from: i64,
    pub to: i64,
}

#[derive(Deserialize)]
pub struct VisibleRange {
    /// The ends of the time axis, which may lie beyond the bars.
    pub axis: TimeRange,
    /// The open times of the first and the last bar in view.
    pub bars: Option<TimeRange>,
}

pub struct SymbolSearch {
    pub results: Vec<FoundSymbol>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct FoundSymbol {
    pub symbol: String,
    pub description: String,
    pub exchange: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// The symbol as [`ChartDataSource::set_symbol`] takes it.
    pub full_name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Watchlist {
    pub list_name: Option<String>,
    /// Each `symbol` with its `last`, `change` and `change_percent`, or with an `error`.
    pub symbols: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
pub struct WatchedSymbol {
    pub added_as: String,
    pub is_new: bool,
}

/// The size and extent of a screenshot. Only Desktop has regions, and only the local chart the rest.
#[derive(Clone, Copy)]
pub struct ScreenshotOptions {
    pub region: ScreenRegion,
    pub width: Option<u32>,
    pub height: Option<u32>,
    /// How many bars to show, up to the last one in view.
    pub bars: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScreenRegion {
    #[default]
    Full,
    Chart,
    StrategyTester,
}
