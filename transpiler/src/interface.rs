//! The parts of a script that callers see: its declaration, its inputs and the data that it requests.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    pub kind: ScriptKind,
    pub version: u32,
    pub title: String,
    /// The arguments that `strategy()` or `indicator()` was given, by name. Omitted arguments are not listed.
    pub settings: Vec<(String, Constant)>,
    /// The inputs, in the order of the compiled program's input slots.
    pub inputs: Vec<Input>,
    pub requests: Vec<DataRequest>,
}

impl Interface {
    /// Whether the script declares that it also runs before a bar has closed.
    pub(crate) fn runs_inside_bars(&self) -> bool {
        let names = ["calc_on_order_fills", "calc_on_every_history_tick"];
        self.settings
            .iter()
            .any(|(name, value)| names.contains(&name.as_str()) && *value == Constant::Bool(true))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScriptKind {
    Strategy,
    Indicator,
    Library,
}

/// A value known before the script runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    Na,
    Bool(bool),
    Number(f64),
    Text(String),
    /// `0xRRGGBBAA`
    Color(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// The title, or else the variable's name. Titles may be empty and may repeat.
    pub title: String,
    /// The variable whose declaration contains the `input` call.
    pub variable: Option<String>,
    pub group: Option<String>,
    pub tooltip: Option<String>,
    pub kind: InputKind,
    pub default: Constant,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
    /// The allowed values. An empty list allows any value.
    pub options: Vec<Constant>,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Int,
    Float,
    Price,
    /// Unix milliseconds.
    Time,
    Bool,
    Color,
    String,
    TextArea,
    Symbol,
    Timeframe,
    Session,
    /// The input's value is an index into the runtime's `Source::ALL`.
    Source,
    /// The input's value is an index into this list of member names and titles.
    Enum(Vec<(String, String)>),
}

/// Whether a script's orders or alerts depend on a request that reads a bar's final values before it closes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookahead {
    #[default]
    None,
    /// Only a run can tell.
    Possible,
    /// It does, if the requested bars are longer than the chart's.
    Certain,
}

/// The part of a strategy's behaviour that an input can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRole {
    /// The input can change orders.
    Trading,
    /// The input changes only the dates between which the strategy trades.
    Dates,
    /// The input changes no order.
    Display,
}

/// A `request.*` call, as far as it is known before the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataRequest {
    /// The function's name, such as `request.security`.
    pub function: String,
    pub symbol: RequestArgument,
    pub timeframe: RequestArgument,
    pub line: u32,
}

/// A request's symbol or timeframe, as far as it is known before the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestArgument {
    /// The chart's own symbol or timeframe.
    Chart,
    Fixed(String),
    /// The value of the input at this position.
    Input(usize),
    /// The value is computed while the script runs.
    Computed,
}
