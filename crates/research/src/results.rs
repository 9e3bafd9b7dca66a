//! The results of the research commands. Field names are the keys of their JSON.
//!
//! Times are Unix milliseconds, a `_pct` is out of 100, and a probability or share is out of 1.

use pineforge_base::findings::Findings;
use pineforge_data::market::Description;
use pineforge_transpiler::diagnostic::SourcePlace;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::sweep::{Criteria, GridPoint, MetricValues, Space};

/// An input or a setting that was searched.
#[derive(Clone, Debug, Serialize)]
pub struct SearchedParameter {
    pub name: String,
    /// Whether the values are numbers, as opposed to unordered choices.
    pub numeric: bool,
    /// The number of values.
    pub count: u64,
    pub first: Value,
    pub last: Value,
    /// Whether the values came from the script's `minval`, `maxval`, `step` and `options`.
    pub from_script: bool,
}

/// One value for each parameter, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ParameterChoice {
    pub inputs: Map<String, Value>,
    /// Arguments of `strategy()`.
    pub overrides: Map<String, Value>,
}

impl ParameterChoice {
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
    /// The value that runs are ranked by.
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

/// The account's main figures. The drawdown and the Sharpe ratio are computed only for the runs that are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountFigures {
    pub return_pct: Option<f64>,
    pub profit: Option<f64>,
    pub trades: Option<u64>,
    pub max_drawdown_pct: Option<f64>,
    pub sharpe: Option<f64>,
}

impl KeyFigures {
    pub fn of(space: &Space, criteria: &Criteria, point: &[u64], figures: &MetricValues) -> Self {
        Self {
            rank_value: criteria.objective.value(space, point, figures),
            account: AccountFigures {
                return_pct: figures.get_by_name("account.return_pct"),
                profit: figures.get_by_name("account.profit"),
                trades: figures.get_by_name("account.trades").map(|trades| trades as u64),
                max_drawdown_pct: figures.get_by_name("account.max_drawdown_pct"),
                sharpe: figures.get_by_name("account.sharpe"),
            },
            net_profit: figures.get_by_name("net_profit"),
            num_trades: figures.get_by_name("num_trades").unwrap_or(0.0) as u64,
            percent_profitable: figures.get_by_name("percent_profitable"),
            profit_factor: figures.get_by_name("profit_factor"),
            max_equity_drawdown_pct: figures.get_by_name("max_equity_drawdown_pct"),
            sharpe_ratio: figures.get_by_name("sharpe_ratio"),
        }
    }
}

/// The parameters, method and criteria of a search.
#[derive(Clone, Debug, Serialize)]
pub struct SearchSetup {
    pub title: String,
    pub currency: String,
    pub method: &'static str,
    pub seed: u64,
    /// The ranking, such as `account.return_pct:desc`.
    pub rank: String,
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    pub parameters: Vec<SearchedParameter>,
    #[serde(skip)]
    pub space: Space,
    #[serde(skip)]
    pub market: Description,
}

#[derive(Clone, Debug, Serialize)]
pub struct Optimization {
    /// The best trial's headline. `account` and most of the findings also describe that trial.
    pub headline: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    pub account: Option<Value>,
    #[serde(flatten)]
    pub terms: SearchSetup,
    pub total_combinations: f64,
    pub trials: usize,
    /// How many of the trials were read from the journal.
    pub resumed: usize,
    pub failed: usize,
    /// How many trials met the conditions.
    pub matched: usize,
    pub best: Option<RankedTrial>,
    /// The command that runs the best trial, if the search came from the command line.
    pub command: Option<String>,
    /// The best trials, best first.
    pub top: Vec<RankedTrial>,
    pub overfitting: Option<Overfitting>,
    /// Every trial, in order.
    pub history: Vec<TrialRecord>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RankedTrial {
    /// The trial's number, from 1.
    pub trial: usize,
    #[serde(flatten)]
    pub choice: ParameterChoice,
    #[serde(flatten)]
    pub figures: KeyFigures,
    /// The options that make `pineforge run` take these values.
    pub options: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TrialRecord {
    /// The trial's values, in the order of `parameters`.
    pub values: Vec<Value>,
    #[serde(skip)]
    pub point: GridPoint,
    /// Absent if the run failed or broke a condition.
    pub rank_value: Option<f64>,
    /// For the page's heat maps.
    #[serde(skip)]
    pub figures: KeyFigures,
}

/// The overfitting tests of the best combination. A test is absent if there was too little data for it.
#[derive(Clone, Debug, Serialize)]
pub struct Overfitting {
    #[serde(flatten)]
    pub judgement: Judgement,
    pub backtest_overfitting: Option<BacktestOverfitting>,
    pub neighbours: Option<Neighbours>,
}

/// The verdict on one run's profit, with the evidence for it.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub meaning: String,
    pub deflated_sharpe: Option<DeflatedSharpe>,
    pub stress: StressTests,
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

/// The results of repeating a run under harsher assumptions.
#[derive(Clone, Debug, Serialize)]
pub struct StressTests {
    /// The run with at least one tick of slippage, and with limit orders that fill only a tick past their price.
    pub one_tick: Option<StressedRun>,
    /// The run on the worst price path that the bars allow.
    pub worst_path: Option<StressedRun>,
    /// The return with each fill a bar later. It is computed only if the closes show a bid-ask bounce.
    pub delayed_return_pct: Option<f64>,
    /// The first order that depends on later bars.
    pub lookahead: Option<SignalChange>,
    pub meaning: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct StressedRun {
    pub return_pct: f64,
    /// `sharpe` and `probability` mean the same as in [`DeflatedSharpe`].
    pub sharpe: Option<f64>,
    pub probability: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeflatedSharpe {
    pub probability: f64,
    /// The yearly Sharpe ratio of the returns, less those of the same exposure to the market.
    pub sharpe: f64,
    /// The Sharpe ratio that the best of this many trials is expected to reach by luck.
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
    /// How often the winner ranked in each decile on the other half, from the worst decile to the best.
    pub rank_shares: [f64; 10],
    pub meaning: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Neighbours {
    pub profitable_share: f64,
    /// Despite their names, this and `best_net_profit` are the account's profit, open trades included.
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
    pub return_pct: PathPercentiles,
    pub max_drawdown_pct: PathPercentiles,
    pub probability_of_loss: f64,
    pub meaning: String,
}

/// Percentiles of a figure over the simulated paths, and its value on the real path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PathPercentiles {
    pub p5: f64,
    pub median: f64,
    pub p95: f64,
    pub actual: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct WalkForward {
    /// The headline of the account over all out-of-sample bars, which `account` and the judgement also describe.
    pub headline: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
    pub account: Value,
    #[serde(flatten)]
    pub judgement: Judgement,
    #[serde(flatten)]
    pub terms: SearchSetup,
    pub anchored: bool,
    pub windows: Vec<WalkForwardWindow>,
    pub out_of_sample: OutOfSample,
    pub stability: Vec<Stability>,
    /// The account at the close of every out-of-sample bar.
    pub equity: Vec<EquityAt>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WalkForwardWindow {
    pub in_sample: WindowStretch,
    pub out_of_sample: WindowStretch,
    pub trials: usize,
    /// Absent if no combination met the conditions, in which case nothing was traded.
    pub choice: Option<ParameterChoice>,
}

/// The in-sample or the out-of-sample part of a window.
#[derive(Clone, Debug, Serialize)]
pub struct WindowStretch {
    /// The opening time of the first bar. `last_time` is that of the last bar.
    pub first_time: i64,
    pub last_time: i64,
    pub bars: usize,
    /// The account's return, from the close before the first bar to the close of the last.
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
    /// The number of closed trades.
    pub num_trades: u64,
    pub profitable_windows: usize,
    /// The log return per bar out of sample, divided by that in sample. Absent unless there was a gain in sample.
    pub efficiency: Option<f64>,
    pub meaning: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stability {
    pub parameter: String,
    /// The value chosen in each window, or null where none was chosen.
    pub values: Vec<Value>,
    /// How far the value moved between windows: 0 is not at all, and 1 is as far as random picks would.
    pub drift: Option<f64>,
    pub meaning: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct EquityAt {
    pub time_ms: i64,
    pub equity: f64,
    /// The equity that the same capital would have reached in the benchmark.
    pub benchmark: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lookahead {
    pub title: String,
    pub passed: bool,
    /// How many shortened histories were compared with the whole.
    pub cuts: usize,
    pub first_change: Option<SignalChange>,
    /// The requests that read a bar before it had closed.
    pub requests_ahead: Vec<SourcePlace>,
    pub meaning: String,
    #[serde(flatten)]
    pub findings: Findings,
    #[serde(skip)]
    pub timezone: String,
}

/// A signal that depends on bars that came after it.
#[derive(Clone, Debug, Serialize)]
pub struct SignalChange {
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
