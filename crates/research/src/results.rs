//! What the research commands find. The field names are those of their JSON.
//!
//! Times are Unix milliseconds, a `_pct` is out of 100, and a probability or share is out of 1.

use pineforge_base::findings::Findings;
use pineforge_data::market::Description;
use pineforge_transpiler::diagnostic::Place;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::sweep::{Criteria, Figures, Point, Space};

/// An input or a setting that was searched.
#[derive(Clone, Debug, Serialize)]
pub struct Parameter {
    pub name: String,
    /// Whether its values are numbers, as opposed to choices in no order.
    pub numeric: bool,
    /// How many values it has.
    pub count: u64,
    pub first: Value,
    pub last: Value,
    /// Whether the values came from the script's `minval`, `maxval`, `step` and `options`.
    pub from_script: bool,
}

/// One value for each parameter, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Choice {
    pub inputs: Map<String, Value>,
    /// Arguments of `strategy()`.
    pub overrides: Map<String, Value>,
}

impl Choice {
    pub fn of(space: &Space, point: &[u64]) -> Self {
        let mut choice = Self::default();
        for (axis, &position) in space.axes.iter().zip(point) {
            let values = if axis.slot.is_some() { &mut choice.inputs } else { &mut choice.overrides };
            values.insert(axis.name.clone(), axis.json(position));
        }
        choice
    }
}

/// The main figures of one run: the account's, and then those of TradingView's Strategy Tester.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyFigures {
    /// What the runs are ranked by.
    pub rank_value: Option<f64>,
    /// Absent from the trials in a journal of version 1.
    #[serde(default)]
    pub account: AccountFigures,
    pub net_profit: Option<f64>,
    pub num_trades: u64,
    pub percent_profitable: Option<f64>,
    pub profit_factor: Option<f64>,
    pub max_equity_drawdown_pct: Option<f64>,
    pub sharpe_ratio: Option<f64>,
}

/// The last two are worked out only for the runs that are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountFigures {
    pub return_pct: Option<f64>,
    pub profit: Option<f64>,
    pub trades: Option<u64>,
    pub max_drawdown_pct: Option<f64>,
    pub sharpe: Option<f64>,
}

impl KeyFigures {
    pub fn of(space: &Space, criteria: &Criteria, point: &[u64], figures: &Figures) -> Self {
        Self {
            rank_value: criteria.objective.value(space, point, figures),
            account: AccountFigures {
                return_pct: figures.named("account.return_pct"),
                profit: figures.named("account.profit"),
                trades: figures.named("account.trades").map(|trades| trades as u64),
                max_drawdown_pct: figures.named("account.max_drawdown_pct"),
                sharpe: figures.named("account.sharpe"),
            },
            net_profit: figures.named("net_profit"),
            num_trades: figures.named("num_trades").unwrap_or(0.0) as u64,
            percent_profitable: figures.named("percent_profitable"),
            profit_factor: figures.named("profit_factor"),
            max_equity_drawdown_pct: figures.named("max_equity_drawdown_pct"),
            sharpe_ratio: figures.named("sharpe_ratio"),
        }
    }
}

/// What was searched, how, and for what.
#[derive(Clone, Debug, Serialize)]
pub struct Terms {
    pub title: String,
    pub currency: String,
    pub method: &'static str,
    pub seed: u64,
    /// Such as `account.return_pct:desc`.
    pub rank: String,
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    pub parameters: Vec<Parameter>,
    #[serde(skip)]
    pub space: Space,
    #[serde(skip)]
    pub market: Description,
}

#[derive(Clone, Debug, Serialize)]
pub struct Optimization {
    /// Of the best trial, as are `account` and most of the findings.
    pub headline: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    pub account: Option<Value>,
    #[serde(flatten)]
    pub terms: Terms,
    pub total_combinations: f64,
    pub trials: usize,
    /// How many of the trials were read from the journal.
    pub resumed: usize,
    pub failed: usize,
    /// How many met the conditions.
    pub matched: usize,
    pub best: Option<Leader>,
    /// What runs the best one, if the search came from the command line.
    pub command: Option<String>,
    /// The best first.
    pub top: Vec<Leader>,
    pub overfitting: Option<Overfitting>,
    /// Every trial, in order.
    pub history: Vec<Step>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Leader {
    /// From 1.
    pub trial: usize,
    #[serde(flatten)]
    pub choice: Choice,
    #[serde(flatten)]
    pub figures: KeyFigures,
    /// The options that make `pineforge run` take these values.
    pub options: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// In the order of `parameters`.
    pub values: Vec<Value>,
    #[serde(skip)]
    pub point: Point,
    /// Absent if the run failed or broke a condition.
    pub rank_value: Option<f64>,
}

/// Whether the best of many combinations is more than luck. A figure is absent without enough data.
#[derive(Clone, Debug, Serialize)]
pub struct Overfitting {
    #[serde(flatten)]
    pub judgement: Judgement,
    pub backtest_overfitting: Option<BacktestOverfitting>,
    pub neighbours: Option<Neighbours>,
}

/// Whether one run's profit can be believed.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub meaning: String,
    pub deflated_sharpe: Option<DeflatedSharpe>,
    pub stress: Stress,
    pub monte_carlo: Option<MonteCarlo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Lookahead,
    Unprofitable,
    /// The profit is no more than luck and the market's own move would give.
    Overfitted,
    Inconclusive,
    /// The profit depends on fills that nobody can count on.
    Fragile,
    /// The profit is more than luck, with a reservation.
    Mixed,
    Passed,
}

/// The same run under harsher assumptions.
#[derive(Clone, Debug, Serialize)]
pub struct Stress {
    /// With at least one tick of slippage, and limits that price must pass by a tick.
    pub one_tick: Option<StressedRun>,
    pub worst_path: Option<StressedRun>,
    /// With each fill a bar later, if the closes bounce as they do between a bid and an ask.
    pub delayed_return_pct: Option<f64>,
    /// The first order that depends on later bars.
    pub lookahead: Option<Change>,
    pub meaning: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct StressedRun {
    pub return_pct: f64,
    /// As in [`DeflatedSharpe`].
    pub sharpe: Option<f64>,
    pub probability: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeflatedSharpe {
    pub probability: f64,
    /// Yearly, of the returns less those of the same exposure to the market.
    pub sharpe: f64,
    /// What the best of as many trials would reach by luck.
    pub sharpe_by_luck: f64,
    pub trials: u64,
    pub periods: usize,
    pub skewness: f64,
    pub kurtosis: f64,
    pub meaning: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct BacktestOverfitting {
    pub probability: f64,
    /// How often the winner of one half lost money on the other.
    pub probability_of_loss: f64,
    pub combinations: usize,
    pub splits: usize,
    /// How often the winner came in each tenth of the field on the other half, the worst tenth first.
    pub rank_shares: [f64; 10],
    pub meaning: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Neighbours {
    pub profitable_share: f64,
    /// This and the next are the account's profit, open trades included.
    pub median_net_profit: f64,
    pub best_net_profit: f64,
    pub runs: Vec<Neighbour>,
    pub meaning: String,
}

/// The best combination with one parameter moved.
#[derive(Clone, Debug, Serialize)]
pub struct Neighbour {
    pub parameter: String,
    pub value: Value,
    #[serde(flatten)]
    pub figures: KeyFigures,
}

#[derive(Clone, Debug, Serialize)]
pub struct MonteCarlo {
    pub paths: usize,
    pub return_pct: Spread,
    pub max_drawdown_pct: Spread,
    pub probability_of_loss: f64,
    pub meaning: String,
}

/// Percentiles of the simulated paths, beside the real one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub p5: f64,
    pub median: f64,
    pub p95: f64,
    pub actual: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct WalkForward {
    /// Of the account over all the bars out of sample, as are `account` and the judgement.
    pub headline: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    pub account: Value,
    #[serde(flatten)]
    pub judgement: Judgement,
    #[serde(flatten)]
    pub terms: Terms,
    pub anchored: bool,
    pub windows: Vec<Window>,
    pub out_of_sample: OutOfSample,
    pub stability: Vec<Stability>,
    /// The account at the close of every out-of-sample bar.
    pub equity: Vec<EquityAt>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Window {
    pub in_sample: Stretch,
    pub out_of_sample: Stretch,
    pub trials: usize,
    /// Absent if no combination met the conditions, in which case nothing was traded.
    pub choice: Option<Choice>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stretch {
    /// When its first and its last bar open.
    pub first_time: i64,
    pub last_time: i64,
    pub bars: usize,
    /// The account's, from the close before its first bar to its last.
    pub return_pct: f64,
    #[serde(flatten)]
    pub figures: KeyFigures,
}

#[derive(Clone, Debug, Serialize)]
pub struct OutOfSample {
    pub initial_capital: f64,
    pub profit: f64,
    pub return_pct: f64,
    pub max_drawdown_pct: f64,
    pub benchmark_return_pct: Option<f64>,
    /// The closed ones.
    pub num_trades: u64,
    pub profitable_windows: usize,
    /// The growth for each bar out of sample, as a share of that in sample, if that was a gain.
    pub efficiency: Option<f64>,
    pub meaning: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stability {
    pub parameter: String,
    /// One for each window, null where it had no choice.
    pub values: Vec<Value>,
    /// How far it moved between windows: 0 is not at all, and 1 is as far as random picks would.
    pub drift: Option<f64>,
    pub meaning: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct EquityAt {
    pub time_ms: i64,
    pub equity: f64,
    /// What the benchmark made of the same capital.
    pub benchmark: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lookahead {
    pub title: String,
    pub passed: bool,
    /// How many shortened histories were compared with the whole.
    pub cuts: usize,
    pub first_change: Option<Change>,
    /// The requests that read a bar before it had closed.
    pub requests_ahead: Vec<Place>,
    pub meaning: String,
    #[serde(flatten)]
    pub findings: Findings,
    #[serde(skip)]
    pub timezone: String,
}

/// A signal that depends on bars that came after it.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `order`, `fill`, `plot`, `shape`, `candle`, `color` or `alert`.
    pub kind: &'static str,
    /// The order's id, or the output's title.
    pub name: String,
    pub bar_index: usize,
    pub time: i64,
    /// When the last bar of the shortened history opens.
    pub cut_time: i64,
    pub with_later_bars: String,
    pub without_later_bars: String,
}
