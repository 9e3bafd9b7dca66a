//! The metrics that a sweep keeps for each run, and their names.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use pineforge_runtime::broker::{AccountRisk, AccountScore, EquityMetrics, Figures as FigureList, Score};
use pineforge_runtime::engine::JobOutput;
use serde_json::{Value, json};

const ACCOUNT_PREFIX: &str = "account.";

/// Each metric's name and group, in the order of the groups.
static METRICS: LazyLock<Vec<(String, MetricGroup)>> = LazyLock::new(|| {
    let groups = [
        (MetricGroup::Score, "", Score::names()),
        (MetricGroup::AccountScore, ACCOUNT_PREFIX, AccountScore::names()),
        (MetricGroup::Equity, "equity.", EquityMetrics::names()),
        (MetricGroup::AccountRisk, ACCOUNT_PREFIX, AccountRisk::names()),
    ];
    let named = |(group, prefix, names): (MetricGroup, &'static str, Vec<String>)| {
        names.into_iter().map(move |name| (format!("{prefix}{name}"), group))
    };
    groups.into_iter().flat_map(named).collect()
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MetricGroup {
    Score,
    AccountScore,
    Equity,
    AccountRisk,
}

static SHORT_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut taken = HashSet::new();
    let shortest = |metric: Metric| metric.spellings().filter(|&name| taken.insert(name)).last();
    Metric::all().map(shortest).map(Option::unwrap_or_default).collect()
});

/// The name prefixes of the metrics for which lower is better.
const COST_PREFIXES: [&str; 14] = [
    "losses",
    "num_losses",
    "gross_loss",
    "avg_loss",
    "largest_loss",
    "max_consecutive_losses",
    "max_equity_drawdown",
    "commission_paid",
    "margin_calls",
    "account.max_drawdown",
    "account.volatility",
    "account.longest_underwater",
    "account.time_underwater",
    "account.ruined",
];

/// One figure of a run, as an index into `METRICS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metric(usize);

impl Metric {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..METRICS.len()).map(Self)
    }

    pub fn find(name: &str) -> Option<Self> {
        static BY_SPELLING: LazyLock<HashMap<&str, Metric>> = LazyLock::new(|| {
            let last_first = (0..METRICS.len()).rev().map(Metric);
            last_first.flat_map(|metric| metric.spellings().map(move |name| (name, metric))).collect()
        });
        BY_SPELLING.get(name).copied()
    }

    /// Returns the full name, such as `summary.net_pnl` or `tradingview.all.net_profit`.
    pub fn name(self) -> &'static str {
        &METRICS[self.0].0
    }

    /// Returns the full name, then the name with each leading group dropped in turn. A short spelling means the
    /// first metric that has it. The account's metrics have only their full names, so that they are never mistaken
    /// for TradingView's or for an input.
    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        let shorter = move |name: &&'static str| {
            name.split_once('.').filter(|_| !self.is_of_account()).map(|(_, rest)| rest)
        };
        std::iter::successors(Some(self.name()), shorter)
    }

    /// Returns the shortest spelling that means this metric.
    pub fn short_name(self) -> &'static str {
        SHORT_NAMES[self.0]
    }

    pub fn needs_equity_curve(self) -> bool {
        METRICS[self.0].1 >= MetricGroup::Equity
    }

    pub fn is_of_account(self) -> bool {
        matches!(METRICS[self.0].1, MetricGroup::AccountScore | MetricGroup::AccountRisk)
    }

    /// Whether a run's JSON report has this metric under its `metrics` key.
    pub fn is_under_metrics_key(self) -> bool {
        !self.is_of_account() && !self.name().starts_with("summary.")
    }

    pub fn is_cost(self) -> bool {
        self.spellings().any(|name| COST_PREFIXES.iter().any(|cost| name.starts_with(cost)))
    }
}

/// One run's value of each [`Metric`], in the order of `METRICS`. The metrics of the equity curve may be absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetricValues(pub Vec<Option<f64>>);

impl MetricValues {
    pub fn of(JobOutput { results, account, .. }: &JobOutput) -> Self {
        let mut figures = Self(Vec::with_capacity(METRICS.len()));
        results.score.list_values(&mut figures.0);
        figures.append(MetricGroup::AccountScore, account.as_ref().map(|account| &account.score));
        figures.append(MetricGroup::Equity, results.metrics.as_ref().map(|metrics| &metrics.equity));
        figures
            .append(MetricGroup::AccountRisk, account.as_ref().and_then(|account| account.risk.as_deref()));
        figures
    }

    fn append(&mut self, group: MetricGroup, values: Option<&impl FigureList>) {
        if let Some(values) = values {
            self.0.resize(METRICS.partition_point(|metric| metric.1 < group), None);
            values.list_values(&mut self.0);
        }
    }

    pub fn set(&mut self, metric: Metric, value: Option<f64>) {
        self.0.resize(self.0.len().max(metric.0 + 1), None);
        self.0[metric.0] = value;
    }

    pub fn get_by_name(&self, name: &str) -> Option<f64> {
        self.get(Metric::find(name)?)
    }

    /// Returns the account's figures, which rows of version 1 lack.
    pub fn account_score(&self) -> Option<AccountScore> {
        serde_json::from_value(self.to_json().get_mut("account")?.take()).ok()
    }

    /// Returns the metric's value, or `None` if it is absent or not finite.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(metric.0).copied().flatten().filter(|value| value.is_finite())
    }

    /// Returns the kept values in the layout of a run's report, under `summary`, `account` and `metrics`.
    pub fn to_json(&self) -> Value {
        let mut report = json!({});
        for metric in Metric::all().take(self.0.len()) {
            let root = if metric.is_under_metrics_key() { &mut report["metrics"] } else { &mut report };
            let field = metric.name().split('.').fold(root, |group, name| &mut group[name]);
            *field = self.get(metric).map_or(Value::Null, json_number);
        }
        report
    }
}

/// Returns the number as an integer if that loses nothing, not even the sign of a zero.
pub fn as_integer(number: f64) -> Option<i64> {
    let whole = number as i64;
    (number.abs() < 1e15 && (whole as f64).to_bits() == number.to_bits()).then_some(whole)
}

pub fn json_number(number: f64) -> Value {
    as_integer(number).map_or_else(|| number.into(), Value::from)
}
