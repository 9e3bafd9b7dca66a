//! The configuration of a run: the arguments of `strategy()`, and the options that no script can set.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The arguments of `strategy()` that bear on trades or metrics, under Pine's names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The Pine version, on which a few order rules depend.
    pub version: u32,
    pub initial_capital: f64,
    /// The account's currency, or `NONE` for the symbol's.
    pub currency: String,
    pub default_qty_type: QtyType,
    pub default_qty_value: f64,
    pub pyramiding: u32,
    pub commission_type: CommissionType,
    pub commission_value: f64,
    pub slippage: u32,
    pub backtest_fill_limits_assumption: u32,
    pub margin_long: f64,
    pub margin_short: f64,
    pub close_entries_rule: CloseRule,
    pub process_orders_on_close: bool,
    pub calc_on_order_fills: bool,
    /// Has no effect on historical bars.
    pub calc_on_every_tick: bool,
    pub calc_on_every_history_tick: bool,
    pub use_bar_magnifier: bool,
    pub fill_orders_on_standard_ohlc: bool,
    /// The number of latest bars to run on, or 0 for all. The caller applies it when it chooses the chart's bars.
    pub calc_bars_count: u32,
    pub risk_free_rate: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QtyType {
    Fixed,
    Cash,
    PercentOfEquity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommissionType {
    Percent,
    CashPerContract,
    CashPerOrder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CloseRule {
    Fifo,
    Any,
}

impl Default for Settings {
    fn default() -> Self {
        Self::new(6)
    }
}

impl Settings {
    /// Every name that [`Settings::set`] takes.
    pub const NAMES: [&str; 20] = [
        "initial_capital",
        "currency",
        "default_qty_type",
        "default_qty_value",
        "pyramiding",
        "commission_type",
        "commission_value",
        "slippage",
        "backtest_fill_limits_assumption",
        "margin_long",
        "margin_short",
        "close_entries_rule",
        "process_orders_on_close",
        "calc_on_order_fills",
        "calc_on_every_tick",
        "calc_on_every_history_tick",
        "use_bar_magnifier",
        "fill_orders_on_standard_ohlc",
        "calc_bars_count",
        "risk_free_rate",
    ];

    /// The defaults of a Pine version.
    pub fn new(version: u32) -> Self {
        let (initial_capital, default_qty_type, default_qty_value, margin) = match version {
            6.. => (100_000.0, QtyType::PercentOfEquity, 100.0, 100.0),
            _ => (1_000_000.0, QtyType::Fixed, 1.0, 0.0),
        };
        Self {
            version,
            initial_capital,
            currency: "NONE".into(),
            default_qty_type,
            default_qty_value,
            pyramiding: 0,
            commission_type: CommissionType::Percent,
            commission_value: 0.0,
            slippage: 0,
            backtest_fill_limits_assumption: 0,
            margin_long: margin,
            margin_short: margin,
            close_entries_rule: CloseRule::Fifo,
            process_orders_on_close: false,
            calc_on_order_fills: false,
            calc_on_every_tick: false,
            calc_on_every_history_tick: false,
            use_bar_magnifier: false,
            fill_orders_on_standard_ohlc: false,
            calc_bars_count: 0,
            risk_free_rate: 2.0,
        }
    }

    /// Sets an argument from its text. A constant may be written with or without its namespace:
    ///
    /// ```
    /// # use pineforge_runtime::broker::{QtyType, Settings};
    /// let mut settings = Settings::new(6);
    /// settings.set("default_qty_type", "strategy.cash").unwrap();
    /// assert_eq!(settings.default_qty_type, QtyType::Cash);
    /// settings.set("default_qty_type", "fixed").unwrap();
    /// // The size keeps v6's default, which now means 100 contracts.
    /// assert_eq!((settings.default_qty_type, settings.default_qty_value), (QtyType::Fixed, 100.0));
    /// ```
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let value = value.trim();
        match self.assign(name, value) {
            Ok(true) => Ok(()),
            Ok(false) => Err(format!("`{name}` is not a setting; they are {}", Self::NAMES.join(", "))),
            Err(expected) => Err(format!("`{name}` must be {expected}, not `{value}`")),
        }
    }

    /// Sets the argument, and returns whether `name` is a setting. The error describes the value that was expected.
    fn assign(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match name {
            "initial_capital" => self.initial_capital = amount(value)?,
            "currency" => self.currency = currency(value)?,
            "default_qty_type" => self.default_qty_type = choice(value, &QTY_TYPES)?,
            "default_qty_value" => self.default_qty_value = amount(value)?,
            "pyramiding" => self.pyramiding = count(value)?,
            "commission_type" => self.commission_type = choice(value, &COMMISSION_TYPES)?,
            "commission_value" => self.commission_value = amount(value)?,
            "slippage" => self.slippage = count(value)?,
            "backtest_fill_limits_assumption" => self.backtest_fill_limits_assumption = count(value)?,
            "margin_long" => self.margin_long = amount(value)?,
            "margin_short" => self.margin_short = amount(value)?,
            "close_entries_rule" => self.close_entries_rule = choice(value, &CLOSE_RULES)?,
            "process_orders_on_close" => self.process_orders_on_close = flag(value)?,
            "calc_on_order_fills" => self.calc_on_order_fills = flag(value)?,
            "calc_on_every_tick" => self.calc_on_every_tick = flag(value)?,
            "calc_on_every_history_tick" => self.calc_on_every_history_tick = flag(value)?,
            "use_bar_magnifier" => self.use_bar_magnifier = flag(value)?,
            "fill_orders_on_standard_ohlc" => self.fill_orders_on_standard_ohlc = flag(value)?,
            "calc_bars_count" => self.calc_bars_count = count(value)?,
            "risk_free_rate" => self.risk_free_rate = number(value, "a number", |_| true)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether the script may run more than once on a bar, so that its state must roll back.
    pub fn recalculates(&self) -> bool {
        self.calc_on_order_fills || self.calc_on_every_history_tick
    }

    /// The currency of all money in the report.
    pub fn account_currency<'a>(&'a self, symbol_currency: &'a str) -> &'a str {
        if self.currency == "NONE" { symbol_currency } else { &self.currency }
    }
}

/// The ways in which a run differs from a plain backtest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Orders are ignored on bars that open before this time.
    pub trade_from: Option<i64>,
    /// Turns the magnifier on, and replaces the four points of each bar by samples of its path.
    pub sampling: Option<Sampling>,
    /// Records the book and the path of the bar that holds this time.
    pub trace_at: Option<i64>,
    /// Records an alert for every fill.
    pub alerts: bool,
    pub path: PricePath,
    /// Shows the script only what had traded so far, where TradingView shows it a bar's final prices.
    pub hides_future: bool,
    /// Skips no idle bar. It changes no result, which is what tests use it to show.
    pub walks_every_bar: bool,
    pub costs: HoldingCosts,
}

/// The costs that the account pays and TradingView does not, apart from funding, which is part of the market.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HoldingCosts {
    /// The yearly fee for a short, as a share of its value.
    pub borrow_rate: f64,
    pub spread: Option<Spread>,
}

/// The distance from the bid to the ask. Each fill pays half of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spread {
    Price(f64),
    ShareOfPrice(f64),
}

impl Options {
    /// Returns the options that simulate a real account: real prices, the finest bars, and no sight of the future.
    pub fn for_account(self) -> Self {
        let path = if self.path == PricePath::Worst { PricePath::Worst } else { PricePath::Real };
        let Self { trade_from, walks_every_bar, costs, .. } = self;
        Self { trade_from, path, hides_future: true, walks_every_bar, costs, ..Self::default() }
    }
}

/// The prices that orders fill on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PricePath {
    /// The prices that the chart and the script's settings choose, as on TradingView.
    #[default]
    TradingView,
    /// Real prices, along the finest bars given.
    Real,
    /// Real prices along the finest bars, each bar taken in the order that is worst for the position.
    Worst,
}

/// The synthetic magnifier, which replaces a bar's four points by samples of the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sampling {
    /// From 2 to [`Sampling::MAX_SAMPLES`].
    pub samples: u32,
    pub distribution: Distribution,
}

impl Sampling {
    pub const MAX_SAMPLES: u32 = 10_000;
}

impl Default for Sampling {
    fn default() -> Self {
        Self { samples: 4, distribution: Distribution::Endpoints }
    }
}

/// The spacing of the samples along a bar's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    Uniform,
    Cosine,
    Triangle,
    Endpoints,
    FrontLoaded,
    BackLoaded,
}

impl FromStr for Distribution {
    type Err = String;

    fn from_str(value: &str) -> Result<Self, String> {
        choice(value.trim(), &DISTRIBUTIONS)
            .map_err(|expected| format!("the magnifier's distribution must be {expected}, not `{value}`"))
    }
}

const QTY_TYPES: [(&str, QtyType); 3] =
    [("fixed", QtyType::Fixed), ("cash", QtyType::Cash), ("percent_of_equity", QtyType::PercentOfEquity)];

const COMMISSION_TYPES: [(&str, CommissionType); 3] = [
    ("percent", CommissionType::Percent),
    ("cash_per_contract", CommissionType::CashPerContract),
    ("cash_per_order", CommissionType::CashPerOrder),
];

const CLOSE_RULES: [(&str, CloseRule); 2] = [("FIFO", CloseRule::Fifo), ("ANY", CloseRule::Any)];

const DISTRIBUTIONS: [(&str, Distribution); 6] = [
    ("uniform", Distribution::Uniform),
    ("cosine", Distribution::Cosine),
    ("triangle", Distribution::Triangle),
    ("endpoints", Distribution::Endpoints),
    ("front_loaded", Distribution::FrontLoaded),
    ("back_loaded", Distribution::BackLoaded),
];

fn without_namespace(constant: &str) -> &str {
    constant.rsplit_once('.').map_or(constant, |(_, name)| name)
}

fn choice<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(without_namespace(value)));
    chosen.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        format!("one of {}", names.join(", "))
    })
}

fn flag(value: &str) -> Result<bool, String> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err("true or false".into()),
    }
}

fn number(value: &str, expected: &str, fits: fn(f64) -> bool) -> Result<f64, String> {
    value.parse().ok().filter(|&number: &f64| number.is_finite() && fits(number)).ok_or(expected.into())
}

fn amount(value: &str) -> Result<f64, String> {
    number(value, "a number of 0 or more", |n| n >= 0.0)
}

fn count(value: &str) -> Result<u32, String> {
    number(value, "a whole number of 0 or more", |n| n >= 0.0 && n.fract() == 0.0).map(|n| n as u32)
}

fn currency(value: &str) -> Result<String, String> {
    let code = without_namespace(value);
    if code.is_empty() || !code.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err("a currency code such as USD, or NONE".into());
    }
    Ok(code.to_ascii_uppercase())
}
