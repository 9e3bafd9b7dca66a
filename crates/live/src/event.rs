//! An order, a fill or an alert, as users and receivers see it.

use pineforge_base::format::{Clock, plain};
use pineforge_runtime::broker::{OrderEvent, Side, TracedOrder};
use pineforge_runtime::engine::live::{LiveEvent, LiveEventKind};
use serde::{Deserialize, Serialize};

use crate::delivery::fill_template;
use crate::leg::LiveLeg;
use crate::placeholders::placeholder;

/// Its JSON is what `--json` prints, receivers get, and journals store. `docs/live.md` describes the fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: String,
    pub kind: EventKind,
    pub time: i64,
    #[serde(flatten)]
    pub order: Option<OrderFields>,
    /// The title of an `alertcondition`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    pub message: String,
    pub signal: bool,
    pub after_the_fact: bool,
    pub late: bool,
    pub symbol: String,
    /// In a portfolio, `symbol` is the leg's name, and these are its position and its instrument.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leg: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tickerid: Option<String>,
    pub timeframe: String,
    pub timenow: i64,
    pub bar: BarFields,
    pub plots: Vec<PlotValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Order,
    Fill,
    Alert,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OrderFields {
    /// `buy` or `sell`.
    pub side: String,
    pub qty: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<f64>,
    /// A fill has none.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub order_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trail_activation: Option<f64>,
    /// The call or the rule that placed the order.
    pub source: String,
    pub order_id: String,
    pub comment: String,
    pub alert_message: String,
    pub previous_position: f64,
    pub position: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BarFields {
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    pub volume: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlotValue {
    pub title: String,
    pub value: Option<f64>,
}

impl Event {
    pub(crate) fn new(event: LiveEvent, run_id: &str, leg: &LiveLeg) -> Self {
        let LiveEvent { leg: position, bar, ordinal, now, plots, is_after_the_fact, kind } = event;
        let (chart, position) = (&leg.chart, leg.name.as_ref().map(|_| position));
        let leg_id = position.map(|position| format!("-{position}")).unwrap_or_default();
        let (kind, signal, order, condition, message) = match kind {
            LiveEventKind::Alert { message, condition } => (EventKind::Alert, true, None, condition, message),
            LiveEventKind::Order(order) => (
                EventKind::Order,
                order.is_signal,
                Some(OrderFields::new(&order, true)),
                None,
                order.alert_message,
            ),
            LiveEventKind::Fill(fill) => (
                EventKind::Fill,
                fill.is_signal,
                Some(OrderFields::new(&fill, false)),
                None,
                fill.alert_message,
            ),
        };
        let volume = Some(bar.volume).filter(|volume| !volume.is_nan());
        let mut event = Self {
            id: format!("{run_id}{leg_id}-{}-{ordinal}", bar.time),
            kind,
            time: bar.time,
            order,
            condition,
            message,
            signal,
            after_the_fact: is_after_the_fact,
            late: false,
            symbol: leg.symbol().into(),
            leg: position,
            tickerid: position.map(|_| chart.instrument.tickerid.clone()),
            timeframe: chart.timeframe.to_string(),
            timenow: now,
            bar: BarFields { open: bar.open, high: bar.high, low: bar.low, close: bar.close, volume },
            plots: plots.into_iter().map(|(title, value)| PlotValue { title, value }).collect(),
        };
        // As on TradingView, the text of `alert()` and of `alert_message` is not searched for placeholders.
        let template = if event.condition.is_some() {
            Some(&*event.message)
        } else {
            event.order.as_ref().and_then(|_| leg.script.alert_template())
        };
        if let Some(template) = template {
            event.message = fill_template(template, &|name| placeholder(name, &event, chart));
        }
        event
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("plain data always encodes")
    }

    /// Describes the event in one line, without its time.
    pub fn describe(&self) -> String {
        let text = match (&self.order, &self.condition) {
            (Some(order), _) if self.kind == EventKind::Fill => format!("filled: {}", order.describe()),
            (Some(order), _) => format!("order: {}", order.describe()),
            (None, Some(title)) => format!("alert {title}: {}", self.message),
            (None, None) => format!("alert: {}", self.message),
        };
        let remarks = [
            (self.signal && self.after_the_fact, "learnt afterwards"),
            (self.signal && self.late, "late, so not sent"),
        ];
        let remarks = remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| format!("; {remark}"));
        plain(&remarks.fold(text, |text, remark| text + &remark))
    }

    /// Describes the event in one line, for a reader who does not know the run.
    pub fn summary(&self, clock: &Clock) -> String {
        format!("{}, bar of {}, {}", plain(&self.symbol), clock.zoned(self.time), self.describe())
    }
}

impl OrderFields {
    fn new(event: &OrderEvent, is_waiting: bool) -> Self {
        let TracedOrder { ref kind, side, qty, limit, stop, trail_activation, .. } = event.order;
        let order_type = match (limit, stop) {
            _ if kind.starts_with("exit") => "exit",
            (None, None) => "market",
            (Some(_), None) => "limit",
            (None, Some(_)) => "stop",
            (Some(_), Some(_)) => "stop_limit",
        };
        Self {
            side: if side == Side::Long { "buy" } else { "sell" }.into(),
            qty,
            price: event.price,
            order_type: is_waiting.then(|| order_type.into()),
            limit,
            stop,
            trail_activation,
            source: kind.clone(),
            order_id: event.shown_id.clone(),
            comment: event.comment.clone(),
            alert_message: event.alert_message.clone(),
            previous_position: event.positions[0],
            position: event.positions[1],
        }
    }

    fn describe(&self) -> String {
        let Self { side, qty, limit, stop, trail_activation, comment, position, .. } = self;
        match (self.order_type.as_deref(), self.price) {
            (None, Some(price)) => format!("{side} {qty} at {price} ({comment}), position {position}"),
            (Some("market"), _) => {
                format!("{side} {qty} at market ({comment}), for a position of {position}")
            }
            _ => {
                let order = TracedOrder {
                    kind: self.source.clone(),
                    id: String::new(),
                    side: if side == "buy" { Side::Long } else { Side::Short },
                    qty: *qty,
                    limit: *limit,
                    stop: *stop,
                    trail_activation: *trail_activation,
                };
                let when = if self.source == "exit after entry" { ", once its entry has filled" } else { "" };
                format!("{} ({comment}){when}", pineforge_backtest::describe_order(&order))
            }
        }
    }
}
