//! What to run, as every front end says it.

use std::sync::Arc;

use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::{Code, Findings};
use pineforge_runtime::broker::{AccountDetail, Sampling};
use pineforge_runtime::engine::{Job, Limits};
use pineforge_transpiler::interface::ScriptKind;
use serde_json::json;

use super::{Overrides, Script, Setup};

/// A script with its overrides and limits, all validated. It can run on any market.
#[derive(Clone)]
pub struct RunSpec {
    pub script: Arc<Script>,
    pub overrides: Overrides,
    /// Asks for the scores alone.
    pub job: Job,
    pub magnifier: Magnifier,
    /// About the options themselves.
    pub findings: Findings,
}

/// How a script is run, apart from its own inputs and settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// Earlier bars only warm the script up.
    pub trade_from: Option<i64>,
    /// The value of `timenow`.
    pub now: Option<i64>,
    pub limits: Limits,
    pub magnifier: Magnifier,
}

/// The magnifier that samples each bar's path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Magnifier {
    /// If absent, the script's `use_bar_magnifier` decides.
    pub is_on: Option<bool>,
    pub sampling: Sampling,
}

impl Magnifier {
    /// Call it whenever the job's settings have changed.
    pub fn apply(self, job: &mut Job) {
        let by_script = job.settings.use_bar_magnifier && self.sampling != Sampling::default();
        job.options.sampling = self.is_on.unwrap_or(by_script).then_some(self.sampling);
        job.settings.use_bar_magnifier &= self.is_on != Some(false);
    }
}

impl RunSpec {
    pub fn new(script: impl Into<Arc<Script>>, overrides: Overrides, options: RunOptions) -> Result<Self> {
        let (script, RunOptions { trade_from, now, limits, magnifier }) = (script.into(), options);
        let setup = Setup::resolve(script.interface(), &overrides)?;
        let mut job = Job { now, limits, account: AccountDetail::Score, ..setup.job() };
        job.options.trade_from = trade_from;
        magnifier.apply(&mut job);
        script.rust()?;
        let is_unused = job.options.sampling.is_none() && magnifier.sampling != Sampling::default();
        let unused = "the magnifier's samples and distribution have no effect without `bar_magnifier`";
        let findings = is_unused.then(|| Code::UnusedOption.note(unused)).into_iter().collect();
        Ok(Self { script, overrides, job, magnifier, findings })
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

    /// Names the inputs, settings and options, with `limits` for its own. Sweeps and journals store it,
    /// so the text that it hashes must not change from release to release.
    pub fn digest(&self, limits: Limits) -> String {
        let Job { inputs, settings, options, drawing_caps, now, .. } = &self.job;
        let fields = json!({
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
        sha256(fields.to_string())
    }
}
