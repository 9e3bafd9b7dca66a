//! Runs one backtest, tests its assumptions with further jobs, and attaches its findings.

use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_base::format::Clock;
use pineforge_base::task::Task;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::{
    AccountDetail, AccountReport, AccountScore, EquityPoint, Options, PricePath, ResultParts, RunSummary,
};
use pineforge_runtime::engine::portfolio::PortfolioJob;
use pineforge_runtime::engine::{Job, JobOutput};
use pineforge_runtime::market::{Bar, Instrument};
use pineforge_runtime::output::Level;

use super::{Evaluator, RunSpec};
use crate::{findings, portfolio};

/// The details that a backtest computes besides its scores, the account's figures and the findings.
#[derive(Clone, Copy, Debug, Default)]
pub struct BacktestDetail {
    pub parts: ResultParts,
    pub account: AccountDetail,
    pub outputs: Level,
    pub order_alerts: bool,
    /// The number of times to repeat the run from scratch, for timing.
    pub extra_runs: u32,
}

impl BacktestDetail {
    /// The metrics alone, with no trades, curves or plots.
    pub const FIGURES: Self = Self {
        parts: ResultParts::METRICS,
        account: AccountDetail::Risk,
        outputs: Level::Nothing,
        order_alerts: false,
        extra_runs: 0,
    };
    /// The metrics, and the account at every close.
    pub const CURVES: Self = Self { account: AccountDetail::Curves, ..Self::FIGURES };
    /// The details of the JSON report.
    pub const REPORT: Self = Self { parts: ResultParts::ALL, account: AccountDetail::Days, ..Self::FIGURES };
    /// The details of an HTML page or a chart: those of the report, the account's curves, and all the script's outputs.
    pub const PAGE: Self =
        Self { account: AccountDetail::Curves, outputs: Level::Everything, ..Self::REPORT };

    /// The details of the page of `spec`. A portfolio's page has no price chart, and so no use for its legs' outputs.
    pub fn page(spec: &RunSpec) -> Self {
        if spec.shares_capital() { Self { outputs: Level::Nothing, ..Self::PAGE } } else { Self::PAGE }
    }
}

/// A finished run of one script on one market, or of a portfolio.
pub struct Backtest {
    pub spec: RunSpec,
    pub data: Arc<LoadedMarket>,
    pub outcome: JobOutput,
    /// The account on the worst path that the bars allow, if the path mattered.
    pub worst_path: Option<AccountScore>,
    /// The account without `process_orders_on_close`, if that setting is on and the run made a profit.
    pub at_next_open: Option<AccountScore>,
    /// The summary of TradingView's trades with look-ahead prevented, if the strategy looked ahead.
    pub without_future: Option<RunSummary>,
    pub findings: Findings,
    /// The legs of a portfolio.
    pub legs: Vec<LegBacktest>,
}

/// One leg's part of a portfolio's backtest.
pub struct LegBacktest {
    /// The leg's position among the portfolio's, some of which may have had no bars to run on.
    pub index: usize,
    pub name: String,
    pub weight: f64,
    /// The leg's own score, notes, outputs and findings. Its account has only what the leg added to the portfolio's.
    pub run: Backtest,
}

impl Evaluator {
    /// Runs `spec`, and then up to three variations of it, which the findings compare with the result.
    pub fn backtest(&mut self, spec: &RunSpec, detail: BacktestDetail, task: &Task) -> Result<Backtest> {
        // Series are not shared, since one reused from another job would lack its request's warnings.
        let base_job = Job { shares_series: false, ..spec.job.clone() };
        let BacktestDetail { parts, outputs, extra_runs, .. } = detail;
        let account = if spec.is_strategy() { detail.account } else { AccountDetail::Score };
        let options = Options { alerts: detail.order_alerts, ..base_job.options };
        let portfolio = base_job.portfolio.clone().map(|job| PortfolioJob { describes_legs: true, ..job });
        let job = Job { parts, outputs, extra_runs, account, options, portfolio, ..base_job.clone() };
        let mut run = Backtest::new(spec.clone(), self.data.clone(), self.run_one(job, task)?);
        run.legs = portfolio::split_legs(&mut run);

        let (path_mattered, saw_future) = run.account().map_or((false, false), |account| {
            (account.notes.as_ref().is_some_and(|notes| notes.path_mattered), account.departures.saw_future())
        });
        if path_mattered {
            let options = Options { path: PricePath::Worst, ..base_job.options }.for_account();
            run.worst_path = self
                .run_variation(Job { options, ..base_job.clone() }, task)?
                .and_then(|outcome| Some(outcome.account?.score));
        }
        if base_job.clone().all_settings().any(|settings| settings.process_orders_on_close)
            && run.account().is_some_and(|account| account.score.profit > 0.0)
        {
            let mut job = Job { options: base_job.options.for_account(), ..base_job.clone() };
            job.all_settings().for_each(|settings| settings.process_orders_on_close = false);
            run.at_next_open =
                self.run_variation(job, task)?.and_then(|outcome| Some(outcome.account?.score));
        }
        if saw_future {
            let options = Options { hides_future: true, ..base_job.options };
            let job = Job { options, account: AccountDetail::Nothing, ..base_job };
            run.without_future = self.run_variation(job, task)?.map(|outcome| outcome.results.score.summary);
        }
        Ok(Backtest { findings: findings::of_run(&run), ..run })
    }

    /// Runs a variation of a backtest. A runtime error in the script gives `None`, so that the backtest still succeeds.
    pub fn run_variation(&mut self, job: Job, task: &Task) -> Result<Option<JobOutput>> {
        match self.run_one(job, task) {
            Err(error) if error.code == "strategy_runtime_error" => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

impl Backtest {
    pub(crate) fn new(spec: RunSpec, data: Arc<LoadedMarket>, outcome: JobOutput) -> Self {
        let (worst_path, at_next_open, without_future, findings, legs) = Default::default();
        Self { spec, data, outcome, worst_path, at_next_open, without_future, findings, legs }
    }

    /// The leg of each trade of a portfolio.
    pub fn trade_legs(&self) -> impl Iterator<Item = &LegBacktest> + Clone {
        let legs = self.outcome.portfolio.iter().flat_map(|portfolio| &portfolio.trade_legs);
        legs.filter_map(|&leg| self.leg(leg as usize))
    }

    pub fn leg(&self, index: usize) -> Option<&LegBacktest> {
        self.legs.binary_search_by_key(&index, |leg| leg.index).ok().map(|position| &self.legs[position])
    }

    /// A leg's profit, in percent of the portfolio's initial capital.
    pub fn contribution_pct(&self, leg: &LegBacktest) -> Option<f64> {
        Some(leg.run.account()?.score.profit / self.spec.job.settings.initial_capital * 100.0)
    }

    pub fn correlation_with_rest(&self, leg: &LegBacktest) -> Option<f64> {
        *self.outcome.portfolio.as_ref()?.correlations.with_rest.get(leg.index)?
    }

    /// Returns the result that a trader would have had, or `None` for an indicator.
    pub fn account(&self) -> Option<&AccountReport> {
        self.outcome.account.as_ref().filter(|_| self.spec.is_strategy())
    }

    /// Returns the chart's bars that the script ran on. There is at least one.
    pub fn bars(&self) -> &[Bar] {
        &self.data.market.chart.bars[self.outcome.bars.clone()]
    }

    /// TradingView's equity at each bar's close, if the run was asked for it.
    pub fn equity_curve(&self) -> impl Iterator<Item = EquityPoint> + Clone {
        self.outcome.results.equity_curve.iter().flat_map(|curve| curve.points(self.bars()))
    }

    pub fn instrument(&self) -> &Instrument {
        &self.data.market.chart.instrument
    }

    pub fn clock(&self) -> Clock {
        Clock::new(&self.instrument().timezone)
    }

    /// Returns the account's currency, in which all amounts of money are reported.
    pub fn currency(&self) -> &str {
        self.spec.job.settings.account_currency(&self.instrument().currency)
    }
}
