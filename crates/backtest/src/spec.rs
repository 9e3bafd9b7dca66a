//! Defines [`RunSpec`], the description of a run that every front end builds from its arguments.

use std::sync::Arc;

use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::{Code, Findings};
use pineforge_runtime::broker::{AccountDetail, HoldingCosts, Sampling};
use pineforge_runtime::engine::portfolio::PortfolioJob;
use pineforge_runtime::engine::{Job, Limits};
use pineforge_transpiler::interface::ScriptKind;
use serde_json::json;

use super::portfolio::PortfolioSpec;
use super::{CheckedScript, Overrides, ScriptSetup};

/// A script with its overrides and limits, all validated. It can run on any market.
#[derive(Clone)]
pub struct RunSpec {
    pub script: Arc<CheckedScript>,
    pub overrides: Overrides,
    /// The job for this run. It asks only for scores, so callers that need more detail change a copy.
    pub job: Job,
    pub magnifier: MagnifierOptions,
    /// Findings about the options, such as one that has no effect.
    pub findings: Findings,
    pub portfolio: Option<Arc<PortfolioSpec>>,
}

/// The options of a run, apart from the script's own inputs and settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// The time at which trading starts, in Unix milliseconds. Earlier bars only warm the script up.
    pub trade_from: Option<i64>,
    /// The value of `timenow`.
    pub now: Option<i64>,
    pub limits: Limits,
    pub costs: HoldingCosts,
    pub magnifier: MagnifierOptions,
}

/// The options of the synthetic magnifier, which samples the assumed path of price inside each bar.
#[derive(Clone, Copy, Debug, Default)]
pub struct MagnifierOptions {
    /// The user's choice. If `None`, it is on when the script sets `use_bar_magnifier` and `sampling` is not
    /// the default. `Some(false)` also turns `use_bar_magnifier` off.
    pub is_on: Option<bool>,
    pub sampling: Sampling,
}

impl MagnifierOptions {
    /// Sets the job's magnifier. The result depends on the job's settings, so call this again after they change.
    pub fn apply(self, job: &mut Job) {
        let is_on_by_default = job.settings.use_bar_magnifier && self.sampling != Sampling::default();
        job.options.sampling = self.is_on.unwrap_or(is_on_by_default).then_some(self.sampling);
        job.settings.use_bar_magnifier &= self.is_on != Some(false);
    }
}

impl RunSpec {
    pub fn new(
        script: impl Into<Arc<CheckedScript>>,
        overrides: Overrides,
        options: RunOptions,
    ) -> Result<Self> {
        let (script, RunOptions { trade_from, now, limits, costs, magnifier }) = (script.into(), options);
        let setup = ScriptSetup::resolve(script.interface(), &overrides)?;
        let mut job = Job { now, limits, account: AccountDetail::Score, ..setup.job() };
        (job.options.trade_from, job.options.costs) = (trade_from, costs);
        job.options.walks_every_bar = crate::is_unoptimised();
        magnifier.apply(&mut job);
        // This refuses a library, which cannot run.
        script.rust()?;
        let is_unused = job.options.sampling.is_none() && magnifier.sampling != Sampling::default();
        let unused = "the magnifier's samples and distribution have no effect without `bar_magnifier`";
        let findings = is_unused.then(|| Code::UnusedOption.note(unused)).into_iter().collect();
        Ok(Self { script, overrides, job, magnifier, findings, portfolio: None })
    }

    /// Returns the same run, with a program that takes one bar at a time. A portfolio's run stays as it is, and must
    /// come from `PortfolioRequest::for_live`.
    pub fn for_live(self) -> Result<Self> {
        if self.portfolio.is_some() {
            return Ok(self);
        }
        let script = CheckedScript::for_live(self.script.source.clone(), &self.script.imports)?;
        Ok(Self { script: Arc::new(script), ..self })
    }

    /// The distinct scripts of a portfolio's legs, or else the one script.
    pub fn scripts(&self) -> &[Arc<CheckedScript>] {
        match self.script.linked_scripts() {
            [] => std::slice::from_ref(&self.script),
            linked => linked,
        }
    }

    /// The script of the leg at `index`, or else the one script.
    pub fn leg_script(&self, index: usize) -> &Arc<CheckedScript> {
        &self.scripts()[self.job.portfolio.as_ref().map_or(0, |portfolio| portfolio.legs[index].script)]
    }

    /// Whether this is a portfolio with rules of its own, and not one leg that has all the capital.
    pub fn shares_capital(&self) -> bool {
        self.job.portfolio.as_ref().is_some_and(PortfolioJob::is_shared)
    }

    pub fn is_strategy(&self) -> bool {
        self.script.interface().kind == ScriptKind::Strategy
    }

    pub fn require_strategy(&self) -> Result<()> {
        if self.is_strategy() {
            return Ok(());
        }
        let message =
            format!("{} is not a strategy, so it has no trades to compare", self.script.source.name);
        Err(Error::input("run_request_invalid", message).arg("option", "script"))
    }

    /// Returns a SHA-256 of the inputs, settings and options, with `limits` in place of the job's own.
    ///
    /// Sweeps and journals store the digest, so the hashed text, constant fields included, must not change
    /// from release to release.
    pub fn digest(&self, limits: Limits) -> String {
        let Job { inputs, settings, options, drawing_caps, now, portfolio, .. } = &self.job;
        let mut fields = json!({
            "inputs": inputs,
            "settings": settings,
            "options": {"trade_from": options.trade_from, "sampling": options.sampling, "trace_at": null, "alerts": false},
            "drawing_caps": drawing_caps,
            "now": now,
            "bars": null,
            "detail": "Score",
            "outputs": "Nothing",
            "extra_runs": 0,
            "shares_series": false,
            "reports_progress": false,
            "limits": limits,
        });
        // Later options count only when they are set, so that earlier digests still hold.
        if options.costs != HoldingCosts::default() {
            fields["costs"] = json!(options.costs);
        }
        if let Some(portfolio) = portfolio {
            fields["portfolio"] = json!({"legs": portfolio.legs, "allocation": portfolio.allocation});
        }
        sha256(fields.to_string())
    }
}
