//! The outputs that a run recorded. The field names are those of the JSON report.

use serde::{Deserialize, Serialize};

use crate::base::color::Color;
use crate::script::drawing::Drawn;

/// A run's outputs. Each list is in source order, except for alerts and logs, which are in time order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recorded {
    pub plots: Vec<Plot>,
    pub shapes: Vec<Shapes>,
    pub candles: Vec<Candles>,
    pub hlines: Vec<Hline>,
    pub fills: Vec<PlotFill>,
    pub backgrounds: Vec<Tint>,
    pub bar_colors: Vec<Tint>,
    pub drawings: Drawn,
    pub alert_conditions: Vec<AlertCondition>,
    pub alerts: Vec<Alert>,
    /// How many older alerts were dropped to keep the list within its limit.
    pub alerts_dropped: u64,
    pub logs: Vec<Log>,
    pub logs_dropped: u64,
}

/// Where an output is shown. It never changes what is recorded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Placement {
    /// Names from `display.*`, such as `pane` and `data_window`. Empty for `display.none`.
    pub display: Vec<String>,
    /// The number of bars by which each value is shifted to the right when it is drawn.
    pub offset: i64,
    pub show_last: Option<i64>,
    pub force_overlay: bool,
}

/// A colour that holds from this bar until the next change. Before the first there is none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColorChange {
    pub bar_index: usize,
    pub color: Color,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plot {
    pub title: String,
    /// The value on the last bar.
    pub last: Option<f64>,
    pub style: String,
    pub line_style: String,
    pub line_width: i64,
    pub histbase: f64,
    pub track_price: bool,
    pub join: bool,
    pub format: Option<String>,
    pub precision: Option<i64>,
    pub placement: Placement,
    /// The value on each bar, not shifted by the offset. NaN, which is null in JSON, stands for na.
    pub values: Vec<f64>,
    pub colors: Vec<ColorChange>,
}

/// A `plotshape`, `plotchar` or `plotarrow`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shapes {
    pub title: String,
    /// The value on the last bar, with true as 1 and false as 0.
    pub last: Option<f64>,
    /// A name from `shape.*`, or `char`, or `arrow`.
    pub style: String,
    pub char: String,
    pub text: String,
    pub location: String,
    pub size: String,
    pub placement: Placement,
    pub marks: Vec<Mark>,
}

/// A bar on which a shape is shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub bar_index: usize,
    pub time: i64,
    pub value: f64,
    pub color: Color,
    pub text_color: Color,
}

/// A `plotcandle` or `plotbar`, with one price of each kind for each bar.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Candles {
    pub title: String,
    /// `candle` or `bar`.
    pub style: String,
    pub placement: Placement,
    pub open: Vec<f64>,
    pub high: Vec<f64>,
    pub low: Vec<f64>,
    pub close: Vec<f64>,
    pub colors: Vec<ColorChange>,
    pub wick_colors: Vec<ColorChange>,
    pub border_colors: Vec<ColorChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hline {
    pub title: String,
    pub price: Option<f64>,
    pub color: Color,
    pub line_style: String,
    pub line_width: i64,
    pub placement: Placement,
}

/// The kind of output that a `fill` lies between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Between {
    Plots,
    Hlines,
}

/// A `fill` between two plots or two hlines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlotFill {
    pub title: String,
    /// The list in which `edges` are positions.
    pub between: Between,
    pub edges: [Option<usize>; 2],
    pub fill_gaps: bool,
    pub placement: Placement,
    /// The changes of colour, which are empty for a gradient.
    pub colors: Vec<ColorChange>,
    pub gradient: Option<Gradient>,
}

/// A vertical blend between two values, each of which is given for each bar.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gradient {
    pub top_values: Vec<f64>,
    pub bottom_values: Vec<f64>,
    pub top_colors: Vec<ColorChange>,
    pub bottom_colors: Vec<ColorChange>,
}

/// A `bgcolor` or `barcolor`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tint {
    pub title: String,
    pub placement: Placement,
    pub colors: Vec<ColorChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlertCondition {
    pub title: String,
    /// The message as written, with its `{{placeholders}}`.
    pub message: String,
    /// The bars on which the condition held.
    pub bars: Vec<AlertConditionBar>,
}

/// A bar on which an `alertcondition` was true.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlertConditionBar {
    pub bar_index: usize,
    pub time: i64,
    /// The message with its placeholders filled in. Past the limit on text, the oldest bars have none.
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frequency {
    All,
    OncePerBar,
    OncePerBarClose,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub bar_index: usize,
    pub time: i64,
    pub frequency: Frequency,
    pub message: String,
    /// The title of the `alertcondition` that raised it, which happens only in a live run.
    #[serde(skip)]
    pub condition: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Log {
    pub bar_index: usize,
    pub time: i64,
    pub level: LogLevel,
    pub message: String,
}
