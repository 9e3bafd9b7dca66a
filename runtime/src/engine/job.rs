//! A job for a compiled script, and its output or failure.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::live::LiveReplay;
use super::portfolio::{LegJob, PortfolioJob, PortfolioOutput};
use crate::base::site::SiteId;
use crate::script::input::InputValue;
use crate::script::output::{Level, Recorded};
use crate::script::watchdog::{FailureCause, Limits};
use crate::trading::broker::{AccountDetail, AccountReport, Options, ResultParts, Results, Settings};

/// One run of the script over the loaded market.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// One value for each input slot.
    pub inputs: Vec<InputValue>,
    pub settings: Settings,
    pub options: Options,
    /// The declared `max_*_count` of lines, labels, boxes and polylines.
    pub drawing_caps: [Option<f64>; 4],
    /// The value of `timenow`. The default is the closing time of the last bar.
    pub now: Option<i64>,
    /// The chart's bars to run on, if not all. `calc_bars_count` keeps the last of them.
    pub bars: Option<Range<usize>>,
    /// The points at which the script restarts with other inputs on the same account, in bar order.
    pub handovers: Vec<Handover>,
    /// The legs to run, if the market is a portfolio. Of the job's own inputs and settings, only the capital and its
    /// currency then count.
    pub portfolio: Option<PortfolioJob>,
    /// The live run to repeat, in place of a backtest.
    pub replay: Option<Arc<LiveReplay>>,
    /// Asks an instrumented script for the log of its orders, and names the bars to watch, by their `bar_index`.
    pub order_log: Option<Vec<usize>>,
    pub parts: ResultParts,
    pub account: AccountDetail,
    /// The chart's bars at whose closes the account's equity is wanted.
    pub equity_at: Vec<usize>,
    pub outputs: Level,
    /// How many more times to run the job from scratch, for timing.
    pub extra_runs: u32,
    /// Whether to reuse the series that other jobs cached, and to cache this job's for them.
    pub shares_series: bool,
    pub reports_progress: bool,
    pub limits: Limits,
}

impl Job {
    /// The settings of the job, of its legs and of its handovers.
    pub fn all_settings(&mut self) -> impl Iterator<Item = &mut Settings> {
        let later = self.handovers.iter_mut().flat_map(|Handover { to, legs, .. }| {
            to.iter_mut().map(|(_, settings)| settings).chain(legs.iter_mut().map(|leg| &mut leg.settings))
        });
        let legs = self.portfolio.iter_mut().flat_map(|portfolio| &mut portfolio.legs);
        later.chain(legs.map(|leg| &mut leg.settings)).chain([&mut self.settings])
    }
}

/// A new instance of the script, warmed up on the earlier bars, takes over the account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    /// The first of the chart's bars on which the new instance may trade. It waits until the open position
    /// has closed.
    pub bar: usize,
    /// The new instance's inputs and settings. With `None`, nothing trades.
    pub to: Option<(Vec<InputValue>, Settings)>,
    /// In a portfolio, the same for each leg.
    pub legs: Vec<LegJob>,
}

impl Handover {
    /// Makes the handover to the values of `job` at `bar`.
    pub fn new(bar: usize, job: Option<Job>) -> Self {
        let (to, portfolio) = job.map(|job| ((job.inputs, job.settings), job.portfolio)).unzip();
        Self { bar, to, legs: portfolio.flatten().map(|portfolio| portfolio.legs).unwrap_or_default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobOutput {
    /// The chart's bars that were run on. The script's bar 0 is the first of them.
    pub bars: Range<usize>,
    /// The value that `timenow` had.
    pub now: i64,
    /// The results by TradingView's rules.
    pub results: Results,
    pub account: Option<AccountReport>,
    pub outputs: Recorded,
    /// How long each run took, in nanoseconds.
    pub samples_ns: Vec<u64>,
    /// Present if the job was a portfolio's, and asked for it.
    pub portfolio: Option<Box<PortfolioOutput>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobFailure {
    pub cause: FailureCause,
    pub message: String,
    pub site: SiteId,
    /// The `bar_index` and the time of the chart's bar.
    pub bar: Option<(usize, i64)>,
    /// The leg of a portfolio that failed, if that is known.
    pub leg: Option<FailedLeg>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FailedLeg {
    pub index: usize,
    /// The position of the leg's script among the program's.
    pub script: usize,
}
