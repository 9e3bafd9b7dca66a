//! Portfolios: several legs, each one script on one market, that trade one account. `docs/portfolios.md` has the rules.
//!
//! A `Leg` has a run and a broker of its own. `PortfolioRun` moves the legs through time together, and `SharedCapital`
//! keeps their totals and tells each what it may hold. `LivePortfolio` takes the same steps as bars arrive.

#[cfg(any(test, feature = "scripts"))]
mod capital;
#[cfg(any(test, feature = "scripts"))]
mod leg;
#[cfg(any(test, feature = "scripts"))]
mod live;
#[cfg(any(test, feature = "scripts"))]
mod output;
#[cfg(any(test, feature = "scripts"))]
mod run;

use serde::{Deserialize, Serialize};
#[cfg(any(test, feature = "scripts"))]
pub(super) use {
    live::LivePortfolio,
    run::{PortfolioRun, RunSetup},
};

use super::{InputValue, JobOutput};
use crate::trading::broker::{Correlations, DayExposure, HoldingCosts, Settings};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PortfolioJob {
    /// One for each of the market's legs.
    pub legs: Vec<LegJob>,
    pub allocation: Allocation,
    /// Whether to work out the [`PortfolioOutput`].
    pub describes_legs: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LegJob {
    /// The position of the leg's script among the program's.
    pub script: usize,
    pub inputs: Vec<InputValue>,
    /// The capital and its currency are not used, since they are the portfolio's.
    pub settings: Settings,
    pub drawing_caps: [Option<f64>; 4],
    /// The share of the equity that the leg's script sees.
    pub weight: f64,
    pub costs: HoldingCosts,
}

/// The rules by which legs share the capital.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    /// The most that the legs may hold together, as a multiple of the equity. The default is 1.
    pub leverage: Option<f64>,
    /// The most legs that may have a position at once.
    pub max_positions: Option<u32>,
    /// Decides which entry goes first. The default is the order of the legs.
    pub priority: Option<Priority>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Priority {
    /// The title of a plot.
    pub plot: String,
    /// Whether the lowest value goes first.
    pub is_ascending: bool,
}

impl LegJob {
    /// Returns `own` with the leg's share of the `portfolio`'s capital. `currency` is that of the timeline.
    pub fn settings_in(&self, portfolio: &Settings, own: &Settings, currency: &str) -> Settings {
        let initial_capital = portfolio.initial_capital * self.weight;
        Settings { initial_capital, currency: portfolio.account_currency(currency).into(), ..own.clone() }
    }
}

impl PortfolioJob {
    /// Whether the portfolio's rules apply. One leg with all the capital follows its script's own, as in a plain run.
    pub fn is_shared(&self) -> bool {
        !matches!(&self.legs[..], [only] if only.weight == 1.0 && self.allocation.leverage.is_none())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PortfolioOutput {
    /// Each leg's own score, notes and outputs, and its part of the account. A leg with no bars in the job's range has none.
    pub legs: Vec<Option<JobOutput>>,
    /// The leg of each of the portfolio's trades, if those were asked for.
    pub trade_legs: Vec<u32>,
    pub exposure: Vec<DayExposure>,
    pub correlations: Correlations,
}
