//! What every chart can be asked, and the plain data that it answers with.

use std::any::Any;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::json::Object;
use pineforge_runtime::broker::Side;
use pineforge_runtime::market::{Feed, Timeframe};
use serde::Serialize;

use super::reply::{optional_time, time_as_text};

/// A chart. It serves one call at a time. Times are Unix milliseconds, and `study` is a [`Study::id`].
pub trait Source: Any + Send {
    fn state(&mut self, call: &Call) -> Result<State>;

    /// The last `count` bars, or as many as there are, but at least one. It runs no script.
    fn bars(&mut self, call: &Call, count: usize) -> Result<Bars>;

    /// Returns once the new bars are on the chart.
    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()>;

    /// Returns once the new bars are on the chart.
    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()>;

    /// Shows `look` the chart on another symbol or timeframe, and then leaves it as it was.
    fn visit(&mut self, call: &Call, place: Place, look: Look) -> Result<()>;

    /// The study's plots on the last bar, by title.
    fn values(&mut self, call: &Call, study: &str) -> Result<Values>;

    fn drawings(&mut self, call: &Call, study: &str) -> Result<Drawings>;

    /// `study` is a strategy.
    fn results(&mut self, call: &Call, study: &str) -> Result<Results>;

    /// The strategy's equity at each bar's close.
    fn equity(&mut self, call: &Call, study: &str) -> Result<Vec<(i64, f64)>>;

    /// The text in the Pine editor.
    fn editor_text(&mut self, call: &Call) -> Result<String>;

    /// What is wrong with that text.
    fn editor_problems(&mut self, call: &Call) -> Result<Vec<Problem>>;

    /// What the scripts have logged, oldest first.
    fn console(&mut self, call: &Call) -> Result<Vec<LogLine>>;

    /// A PNG.
    fn screenshot(&mut self, call: &Call, framing: Framing) -> Result<Vec<u8>>;
}

/// What is absent stays as it is on the chart.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub symbol: Option<&'a str>,
    pub timeframe: Option<Timeframe>,
}

pub type Look<'a> = &'a mut dyn FnMut(&mut dyn Source) -> Result<()>;

pub struct State {
    /// As [`Source::set_symbol`] takes it.
    pub symbol: String,
    /// As Pine writes it, such as `15` or `1D`.
    pub timeframe: String,
    /// Such as `candles` or `heikin-ashi`.
    pub chart_type: String,
    pub studies: Vec<Study>,
}

#[derive(Clone, Serialize)]
pub struct Study {
    #[serde(rename = "entity_id")]
    pub id: String,
    pub name: String,
    pub is_strategy: bool,
    /// Each input's value, by its key.
    #[serde(skip)]
    pub inputs: Object,
}

pub struct Bars {
    /// As in [`State`].
    pub symbol: String,
    pub feed: Feed,
    /// Whether the last bar has yet to close.
    pub forming: bool,
}

impl Bars {
    /// Without a bar that is still forming. None may be left.
    pub fn closed(mut self) -> Self {
        self.feed.bars.truncate(self.feed.bars.len() - usize::from(self.forming));
        Self { forming: false, ..self }
    }
}

pub struct Values {
    /// The open of the bar that they belong to, if it is known.
    pub time: Option<i64>,
    /// A number, null for na, or the text that the chart shows.
    pub plots: Vec<(String, serde_json::Value)>,
    pub warnings: Vec<String>,
}

/// Each list is oldest first.
#[derive(Default)]
pub struct Drawings {
    pub lines: Vec<Line>,
    pub labels: Vec<Label>,
    pub boxes: Vec<Zone>,
    /// Each table's rows, and each row's cells.
    pub tables: Vec<Vec<Vec<String>>>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Point {
    pub price: Option<f64>,
    #[serde(serialize_with = "optional_time", skip_serializing_if = "Option::is_none")]
    pub time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bar_index: Option<i64>,
}

#[derive(Serialize)]
pub struct Line {
    pub from: Point,
    pub to: Point,
    /// `#RRGGBBAA`, as for the other drawings.
    pub color: Option<String>,
}

#[derive(Serialize)]
pub struct Label {
    pub text: String,
    #[serde(flatten)]
    pub point: Point,
    pub color: Option<String>,
}

/// A box, by two opposite corners.
#[derive(Serialize)]
pub struct Zone {
    pub from: Point,
    pub to: Point,
    pub text: String,
    pub color: Option<String>,
}

pub struct Results {
    pub currency: String,
    /// The Strategy Tester's figures, under the names in `docs/chart.md`. An unknown one is left out.
    pub metrics: Object,
    /// Closed trades in closing order, then the open ones.
    pub trades: Vec<Trade>,
    pub warnings: Vec<String>,
    /// The `headline`, `findings` and `account` of a script that ran here, or else null.
    pub lead: serde_json::Value,
}

#[derive(Serialize)]
pub struct Trade {
    pub side: Side,
    pub qty: f64,
    pub entry: Fill,
    /// Absent while the trade is open.
    pub exit: Option<Fill>,
    pub profit: Option<f64>,
}

#[derive(Serialize)]
pub struct Fill {
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    pub price: f64,
    pub signal: String,
}

#[derive(Clone, Serialize)]
pub struct Problem {
    pub is_error: bool,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Serialize)]
pub struct LogLine {
    /// The script's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub study: Option<String>,
    #[serde(serialize_with = "optional_time")]
    pub time: Option<i64>,
    /// `info`, `warning` or `error`.
    pub level: String,
    pub message: String,
}

/// What a screenshot should show. A source refuses what it cannot choose.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Framing {
    pub width: Option<u32>,
    pub height: Option<u32>,
    /// How many of the last bars.
    pub bars: Option<usize>,
}
