//! One backtest, with all that is said about it. Every front end gets its runs from here.

use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_base::format::Clock;
use pineforge_base::task::Task;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::{
    AccountDetail, AccountReport, AccountScore, Options, PricePath, ResultParts, Summary,
};
use pineforge_runtime::engine::{Job, Outcome};
use pineforge_runtime::market::{Bar, Instrument};
use pineforge_runtime::output::Level;

use super::{Evaluator, RunSpec};
use crate::findings;

/// What to work out besides the scores, the account's figures and the findings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub parts: ResultParts,
    /// The account's equity on every bar and day.
    pub curves: bool,
    pub outputs: Level,
    pub order_alerts: bool,
    /// How many more times to run it from scratch, for timing.
    pub extra_runs: u32,
}

impl Wanted {
    pub const FIGURES: Self = Self {
        parts: ResultParts::METRICS,
        curves: false,
        outputs: Level::Nothing,
        order_alerts: false,
        extra_runs: 0,
    };
    /// What the JSON report holds.
    pub const REPORT: Self = Self { parts: ResultParts::ALL, curves: true, ..Self::FIGURES };
    /// What a page or a chart shows.
    pub const PAGE: Self = Self { outputs: Level::Everything, ..Self::REPORT };
}

pub struct Backtest {
    pub spec: RunSpec,
    pub data: Arc<LoadedMarket>,
    pub outcome: Outcome,
    /// The account on the worst path that the bars allow, if the path mattered.
    pub worst_path: Option<AccountScore>,
    /// The account without `process_orders_on_close`, if that is on.
    pub at_next_open: Option<AccountScore>,
    /// TradingView's trades with the future hidden, if a strategy saw any of it.
    pub without_future: Option<Summary>,
    pub findings: Findings,
}

impl Evaluator {
    pub fn backtest(&mut self, spec: &RunSpec, wanted: Wanted, task: &Task) -> Result<Backtest> {
        // A series taken from another job would come without its request's warnings.
        let plain = Job { shares_series: false, ..spec.job.clone() };
        let Wanted { parts, outputs, extra_runs, .. } = wanted;
        let account = match (spec.is_strategy(), wanted.curves) {
            (false, _) => AccountDetail::Score,
            (true, false) => AccountDetail::Risk,
            (true, true) => AccountDetail::Curves,
        };
        let options = Options { alerts: wanted.order_alerts, ..plain.options };
        let outcome =
            self.run_one(Job { parts, outputs, extra_runs, account, options, ..plain.clone() }, task)?;
        let (spec, data, findings) = (spec.clone(), self.data.clone(), Findings::default());
        let mut run = Backtest {
            spec,
            data,
            outcome,
            worst_path: None,
            at_next_open: None,
            without_future: None,
            findings,
        };

        let (path_mattered, saw_future) = run.account().map_or((false, false), |account| {
            (account.notes.as_ref().is_some_and(|notes| notes.path_mattered), account.departures.saw_future())
        });
        if path_mattered {
            let options = Options { path: PricePath::Worst, ..plain.options }.of_account();
            run.worst_path =
                self.probe(Job { options, ..plain.clone() }, task)?.and_then(|it| Some(it.account?.score));
        }
        if plain.settings.process_orders_on_close && run.account().is_some_and(|it| it.score.profit > 0.0) {
            let mut job = Job { options: plain.options.of_account(), ..plain.clone() };
            job.all_settings().for_each(|settings| settings.process_orders_on_close = false);
            run.at_next_open = self.probe(job, task)?.and_then(|it| Some(it.account?.score));
        }
        if saw_future {
            let options = Options { hides_future: true, ..plain.options };
            let job = Job { options, account: AccountDetail::Nothing, ..plain };
            run.without_future = self.probe(job, task)?.map(|outcome| outcome.results.score.summary);
        }
        Ok(Backtest { findings: findings::of_run(&run), ..run })
    }

    /// Runs a variation of a backtest. A script that stops on it has no result, and the backtest stands.
    pub fn probe(&mut self, job: Job, task: &Task) -> Result<Option<Outcome>> {
        match self.run_one(job, task) {
            Err(error) if error.code == "strategy_runtime_error" => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

impl Backtest {
    /// An indicator has none.
    pub fn account(&self) -> Option<&AccountReport> {
        self.outcome.account.as_ref().filter(|_| self.spec.is_strategy())
    }

    /// The chart's bars that the script ran on. There is at least one.
    pub fn bars(&self) -> &[Bar] {
        &self.data.market.chart.bars[self.outcome.bars.clone()]
    }

    pub fn instrument(&self) -> &Instrument {
        &self.data.market.chart.instrument
    }

    pub fn clock(&self) -> Clock {
        Clock::new(&self.instrument().timezone)
    }

    /// The currency of all money.
    pub fn currency(&self) -> &str {
        self.spec.job.settings.account_currency(&self.instrument().currency)
    }
}
