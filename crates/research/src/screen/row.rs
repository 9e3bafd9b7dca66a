//! One symbol's state after its last bar.

use pineforge_backtest::Backtest;
use pineforge_base::findings::Finding;
use pineforge_data::market::universe::unique_names;
use pineforge_runtime::broker::TracedOrder;
use pineforge_runtime::market::Bar;
use pineforge_runtime::output::Recorded;
use serde::Serialize;
use serde_json::{Map, Value};

use super::staleness::LastBarTimes;
use crate::sweep::MetricValues;

#[derive(Serialize)]
pub struct ScreenRow {
    pub symbol: String,
    /// The open of the last bar, in Unix milliseconds.
    pub time: i64,
    pub timezone: String,
    /// Whether another symbol has a later bar, which this one should have too.
    pub stale: bool,
    pub bars: usize,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    pub volume: Option<f64>,
    /// The change from the previous close.
    pub change_pct: Option<f64>,
    /// The last value of each plot and shape, by its title.
    pub plots: Map<String, Value>,
    pub alerts: Vec<ScreenAlert>,
    /// The account's position, negative for a short. An indicator has none.
    pub position: Option<f64>,
    pub open_profit: Option<f64>,
    pub waiting_orders: Vec<TracedOrder>,
    /// The value of the formula that ranks the rows.
    pub rank_value: Option<f64>,
    pub findings: Vec<Finding>,
    /// The title of each `alertcondition`, and whether it held.
    #[serde(skip)]
    pub(super) conditions: Vec<(String, bool)>,
    #[serde(skip)]
    pub(super) metrics: MetricValues,
    #[serde(skip)]
    pub(super) times: LastBarTimes,
}

#[derive(Serialize)]
pub struct ScreenAlert {
    /// The title of the `alertcondition`, or `None` for a call of `alert`.
    pub condition: Option<String>,
    pub message: String,
}

impl ScreenRow {
    pub(super) fn of(symbol: &str, run: Backtest) -> Self {
        let (bars, outputs) = (run.bars(), &run.outcome.outputs);
        let last = bars.len() - 1;
        let Bar { time, open, high, low, close, volume } = bars[last];
        let finite = |number: f64| number.is_finite().then_some(number);
        let plots = outputs.plots.iter().map(|plot| (plot.title.clone(), plot.last));
        let (titles, values): (_, Vec<_>) =
            plots.chain(outputs.shapes.iter().map(|shapes| (shapes.title.clone(), shapes.last))).unzip();
        let conditions = outputs.alert_conditions.iter().map(|condition| {
            (condition.title.clone(), condition.bars.last().is_some_and(|bar| bar.bar_index == last))
        });
        let notes = run.account().and_then(|account| account.notes.as_deref());
        Self {
            symbol: symbol.into(),
            time,
            timezone: run.instrument().timezone.clone(),
            stale: false,
            bars: bars.len(),
            open,
            high,
            low,
            close,
            volume: finite(volume),
            change_pct: bars[..last].last().and_then(|before| finite((close / before.close - 1.0) * 100.0)),
            plots: unique_names(titles).into_iter().zip(values.into_iter().map(Value::from)).collect(),
            alerts: alerts_on(last, outputs),
            position: notes.map(|notes| notes.position),
            open_profit: notes.map(|notes| notes.open_profit),
            waiting_orders: notes.map(|notes| notes.waiting_orders.clone()).unwrap_or_default(),
            rank_value: None,
            findings: run.findings.iter().cloned().collect(),
            conditions: conditions.collect(),
            metrics: MetricValues::of(&run.outcome),
            times: LastBarTimes::of(&run),
        }
    }
}

fn alerts_on(bar_index: usize, outputs: &Recorded) -> Vec<ScreenAlert> {
    let calls = outputs.alerts.iter().filter(|alert| alert.bar_index == bar_index);
    let conditions = outputs.alert_conditions.iter().filter_map(|condition| {
        let bar = condition.bars.last().filter(|bar| bar.bar_index == bar_index)?;
        let message = bar.message.as_ref().unwrap_or(&condition.message).clone();
        Some(ScreenAlert { condition: Some(condition.title.clone()), message })
    });
    calls
        .map(|alert| ScreenAlert { condition: None, message: alert.message.clone() })
        .chain(conditions)
        .collect()
}
