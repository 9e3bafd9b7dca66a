//! What a script shows to the outside: its declaration, its inputs and the data it asks for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interface {
    pub kind: ScriptKind,
    pub version: u32,
    pub title: String,
    /// The arguments that `strategy()` or `indicator()` was given, by name. No defaults.
    pub settings: Vec<(String, Constant)>,
    /// In the order of the compiled program's input slots.
    pub inputs: Vec<Input>,
    pub requests: Vec<Request>,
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
    /// The variable in whose declaration it stands.
    pub variable: Option<String>,
    pub group: Option<String>,
    pub tooltip: Option<String>,
    pub kind: InputKind,
    pub default: Constant,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub step: Option<f64>,
    /// The values allowed, or empty if any is.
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
    /// Its value is a position in the runtime's `Source::ALL`.
    Source,
    /// Its value is a position in this list of names and titles.
    Enum(Vec<(String, String)>),
}

/// What an input can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRole {
    Trading,
    /// Only the dates between which the strategy trades.
    Dates,
    /// No order.
    Display,
}

/// A `request.*` call, as far as it is known before the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// Such as `request.security`.
    pub function: String,
    pub symbol: Known,
    pub timeframe: Known,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Known {
    /// The chart's own.
    Chart,
    Fixed(String),
    /// The value of the input at this position.
    Input(usize),
    /// Worked out while the script runs.
    Computed,
}
