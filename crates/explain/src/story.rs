//! An explanation, as `--json` prints it. `docs/explain.md` describes the fields.

use std::sync::Arc;

use pineforge_runtime::broker::{OrderAction, Trade};
use pineforge_transpiler::diagnostic::SourcePlace;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
pub struct Explanation {
    pub script: String,
    pub timezone: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trades: Vec<TradeStory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bar: Option<BarStory>,
}

#[derive(Serialize)]
pub struct TradeStory {
    pub trade: Trade,
    pub entry: FillStory,
    /// A trade that is still open has none.
    pub exit: Option<FillStory>,
}

#[derive(Clone, Serialize)]
pub struct FillStory {
    pub fill: OrderRow,
    /// How the quantity was worked out.
    pub size: String,
    /// The call that last placed or changed the order. The broker's own orders have none.
    pub call: Option<CallStory>,
    /// What happened to the order before it filled. A long history keeps its first event and its latest ones.
    pub history: Vec<OrderRow>,
    pub history_left_out: usize,
    pub bar: BarFacts,
}

#[derive(Serialize)]
pub struct BarStory {
    #[serde(flatten)]
    pub facts: BarFacts,
    /// What the broker did on the bar.
    pub events: Vec<OrderRow>,
    /// Each of the script's order calls, made or not.
    pub calls: Vec<CallStory>,
    /// Whether the script did too much on the bar for all its calls to be listed.
    pub is_cut_short: bool,
    pub previous_time: Option<i64>,
}

/// The state of the broker as a bar opens.
#[derive(Clone, Serialize)]
pub struct BarFacts {
    pub bar_index: usize,
    pub time: i64,
    pub path: Vec<f64>,
    pub position_size: f64,
    pub equity: f64,
    pub waiting: Vec<WaitingOrder>,
    pub waiting_left_out: usize,
}

#[derive(Clone, Serialize)]
pub struct WaitingOrder {
    #[serde(flatten)]
    pub order: OrderFacts,
    /// What became of it on the bar, or why it did not fill.
    pub outcome: String,
}

#[derive(Clone, Serialize)]
pub struct OrderFacts {
    /// Counts the run's orders, from 1.
    pub order: Option<u64>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub id: Arc<str>,
    pub kind: Arc<str>,
    pub side: Option<&'static str>,
    pub qty: Option<f64>,
    pub limit: Option<f64>,
    pub stop: Option<f64>,
    pub trail_activation: Option<f64>,
}

/// One event in the life of an order.
#[derive(Clone, Serialize)]
pub struct OrderRow {
    pub time: i64,
    pub bar_index: usize,
    pub event: OrderAction,
    #[serde(flatten)]
    pub order: OrderFacts,
    pub price: Option<f64>,
    /// The reason as a code, and in words.
    pub rule: &'static str,
    pub reason: String,
}

/// One of the script's order calls in one of its runs.
#[derive(Clone, Serialize)]
pub struct CallStory {
    #[serde(flatten)]
    pub place: SourceLine,
    /// The calls of functions that lead to it, outermost first.
    pub callers: Vec<SourceLine>,
    pub time: i64,
    /// The price at which the script ran, if that was inside the bar.
    pub inside_bar_at: Option<f64>,
    pub reached: bool,
    /// The conditions around the call, outermost first, as far as they were evaluated.
    pub conditions: Vec<Condition>,
    /// Why the call was not reached.
    pub causes: Vec<String>,
    pub arguments: Vec<ValuePart>,
    /// What the call did, and how each order that it placed ended.
    pub events: Vec<OrderRow>,
}

#[derive(Clone, Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub source: String,
}

impl SourceLine {
    pub(super) fn new(place: &SourcePlace, source: &str) -> Self {
        Self { file: place.file.clone(), line: place.line, source: source.into() }
    }
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Condition {
    pub file: String,
    pub line: u32,
    /// The value that leads to the call, which is false for an `else`.
    pub needs: bool,
    #[serde(flatten)]
    pub part: ValuePart,
}

/// An expression with its value, and the parts that it is made of.
#[derive(Clone, PartialEq, Serialize)]
pub struct ValuePart {
    pub text: String,
    pub evaluated: bool,
    /// It is null for na, and for a part that was not evaluated.
    pub value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<ValuePart>,
}

impl ValuePart {
    /// The value as Pine would write it, or `-` if there is none.
    pub fn value_text(&self) -> String {
        if self.evaluated { super::conditions::value_text(&self.value) } else { "-".into() }
    }
}
