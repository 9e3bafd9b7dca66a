//! The counts and the best results of a sweep so far, in memory that does not grow with the sweep.

use std::time::Duration;

use pineforge_base::findings::{Code, Finding, Findings};
use pineforge_base::format::count;
use pineforge_runtime::broker::Trade;
use serde::{Deserialize, Serialize};

use super::{Combination, Criteria, MetricValues, Plan, Shard, SweepResult};

pub struct Standings {
    pub plan: Plan,
    pub shard: Shard,
    pub criteria: Criteria,
    /// The words after `pineforge run` that all combinations have in common, the script first.
    /// There are none if the sweep did not come from the command line.
    pub arguments: Vec<String>,
    /// How many rows there will be in the end.
    pub rows: u64,
    pub succeeded: u64,
    pub failed: u64,
    /// How many of the successes meet the conditions.
    pub matched: u64,
    /// The best rows, which [`Standings::rank`] sorts best first. The earlier row wins a tie.
    pub leaders: Vec<RankedResult>,
    /// The first `top` failures, with their error messages.
    pub failures: Vec<(Combination, String)>,
    /// The findings that apply to the sweep as a whole.
    pub sweep_findings: Findings,
    /// The best row's headline and findings, once it has been run in full.
    pub conclusion: Option<Conclusion>,
    top: usize,
    /// The merit that a row must beat, once there are enough leaders.
    threshold: Option<f64>,
}

pub struct RankedResult {
    pub combination: Combination,
    pub figures: MetricValues,
    pub merit: f64,
    pub elapsed: Duration,
    /// The run's trades, which are empty unless they were asked for.
    pub trades: Vec<Trade>,
}

/// The headline and findings of a full backtest of one combination.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conclusion {
    pub index: u64,
    pub headline: Option<String>,
    #[serde(flatten)]
    pub findings: Findings,
}

impl Standings {
    /// Starts standings that will keep the `top` best of the shard's `rows`.
    pub fn new(plan: Plan, shard: Shard, rows: u64, criteria: Criteria, top: usize) -> Self {
        Self {
            plan,
            shard,
            criteria,
            arguments: Vec::new(),
            rows,
            succeeded: 0,
            failed: 0,
            matched: 0,
            leaders: Vec::new(),
            failures: Vec::new(),
            sweep_findings: Findings::default(),
            conclusion: None,
            top,
            threshold: None,
        }
    }

    /// Counts a row, and keeps it if it may be among the best. Rows must come in order, so that the earlier wins a
    /// tie.
    pub fn add(&mut self, SweepResult { combination, figures, elapsed }: SweepResult) {
        let figures = match figures {
            Ok(figures) => figures,
            Err(message) => {
                self.failed += 1;
                return self
                    .failures
                    .extend((self.failures.len() < self.top).then_some((combination, message)));
            }
        };
        self.succeeded += 1;
        let Some(merit) = self.criteria.merit(&self.plan.space, &combination.point, &figures) else { return };
        self.matched += 1;
        if self.threshold.is_none_or(|threshold| merit > threshold) {
            self.leaders.push(RankedResult { combination, figures, merit, elapsed, trades: Vec::new() });
            if self.leaders.len() >= 2 * self.top {
                self.rank();
            }
        }
    }

    /// Sorts the leaders, and keeps the `top` best.
    pub fn rank(&mut self) {
        // Adding zero turns -0.0 into 0.0, which `total_cmp` would otherwise tell apart.
        self.leaders.sort_by(|a, b| (b.merit + 0.0).total_cmp(&(a.merit + 0.0)));
        self.leaders.truncate(self.top);
        self.threshold = self.leaders.get(self.top - 1).map(|last| last.merit);
    }

    /// Returns the best row's headline, followed by any critical findings.
    pub fn headline(&self) -> Option<String> {
        let headline = match &self.conclusion {
            Some(conclusion) => conclusion.headline.clone()?,
            None => pineforge_backtest::score_headline(&self.leaders.first()?.figures.account_score()?),
        };
        Some(self.findings().qualify(&headline))
    }

    /// Returns the findings of the best row and of the whole sweep.
    pub fn findings(&self) -> Findings {
        let mut findings = self.conclusion.as_ref().map(|best| best.findings.clone()).unwrap_or_default();
        findings.extend(self.sweep_findings.iter().cloned());
        findings.extend(self.failures.first().map(|(_, first)| failed_runs(self.failed, first)));
        let unchecked = match self.plan.has_account {
            true => "the best row was not run in full, so its findings are unknown; run it by itself",
            false => "these rows were stored without the account's figures, so they leave out open losses",
        };
        let gaps = [
            (!self.is_complete()).then(|| "the sweep was interrupted, so this is only a part of it".into()),
            (self.shard.count > 1).then(|| format!("this is only shard {} of the sweep", self.shard)),
            (self.conclusion.is_none() && !self.leaders.is_empty()).then(|| unchecked.into()),
        ];
        findings.extend(gaps.into_iter().flatten().map(|gap| Code::Incomplete.warning(gap)));
        findings
    }

    pub fn done(&self) -> u64 {
        self.succeeded + self.failed
    }

    pub fn is_complete(&self) -> bool {
        self.done() == self.rows
    }

    /// Returns the number of combinations in the shard, including those that a condition skips.
    pub fn size(&self) -> u64 {
        self.shard.size(self.plan.size())
    }
}

pub fn failed_runs(failed: u64, first: &str) -> Finding {
    Code::FailedRuns.warning(format!("{} failed; the first: {first}", count(failed, "combination")))
}
