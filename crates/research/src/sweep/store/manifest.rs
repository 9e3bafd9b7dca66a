//! The manifest, which records the sweep that a file of rows belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_base::files;
use pineforge_base::findings::{Finding, Findings};
use pineforge_data::market::digest::AS_GIVEN_HINT;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{mixed_releases, refused};
use crate::sweep::{Conclusion, Metric, Plan, Shard, Standings};

/// Version 1 has no `findings`, `conclusion`, `shown` or `plan.has_account`.
const VERSION: u64 = 2;
pub const SUFFIX: &str = ".manifest.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    version: u64,
    /// Whether the file has all its rows.
    pub complete: bool,
    pub shard: Shard,
    engine: String,
    script_sha256: String,
    #[serde(default)]
    libraries_sha256: String,
    options_sha256: String,
    /// The hash of each of the shard's charts, by index in the plan.
    pub market_sha256: BTreeMap<usize, String>,
    pub arguments: Vec<String>,
    pub rank: String,
    pub conditions: Vec<String>,
    #[serde(flatten)]
    pub findings: Findings,
    pub plan: Plan,
    /// The best row's headline and findings. They are stored because a merge cannot run the script.
    #[serde(default)]
    pub conclusion: Option<Conclusion>,
    /// For each of the best rows, its index and the metrics that the file's columns lack.
    #[serde(default)]
    pub shown: Vec<(u64, BTreeMap<String, Option<f64>>)>,
}

impl Manifest {
    pub fn new(
        spec: &RunSpec,
        market_sha256: BTreeMap<usize, String>,
        standings: &Standings,
    ) -> Result<Self> {
        let [script_sha256, libraries_sha256] = spec.script.digests();
        Ok(Self {
            version: VERSION,
            complete: false,
            shard: standings.shard,
            engine: spec.script.engine_version()?,
            script_sha256,
            libraries_sha256,
            options_sha256: spec.digest(spec.job.limits),
            market_sha256,
            arguments: standings.arguments.clone(),
            rank: standings.criteria.rank(),
            conditions: standings.criteria.condition_texts(),
            findings: standings.sweep_findings.clone(),
            plan: standings.plan.clone(),
            conclusion: None,
            shown: Vec::new(),
        })
    }

    /// Records whether the sweep finished, and the details of its best rows.
    pub fn record_outcome(&mut self, standings: &Standings) {
        (self.version, self.complete) = (VERSION, standings.is_complete());
        (self.findings, self.conclusion) = (standings.sweep_findings.clone(), standings.conclusion.clone());
        let examined =
            standings.leaders.iter().filter(|leader| leader.figures.0.len() == Metric::all().count());
        let shown = examined.map(|leader| {
            let lacking = Metric::all().filter(|&metric| !self.plan.has_column(metric));
            (
                leader.combination.index,
                lacking.map(|metric| (metric.name().into(), leader.figures.get(metric))).collect(),
            )
        });
        self.shown = shown.collect();
    }

    pub fn path(rows: &Path) -> PathBuf {
        let mut path = rows.as_os_str().to_owned();
        path.push(SUFFIX);
        path.into()
    }

    /// Reads the manifest that lies beside the file `rows`.
    pub fn read(rows: &Path) -> Result<Self> {
        let path = Self::path(rows);
        let text = files::read_text(&path).map_err(|error| {
            error.hint(format!("a sweep writes it beside {}; keep the two together", rows.display()))
        })?;
        let damaged = |why: &dyn std::fmt::Display| refused(format!("{} is damaged: {why}", path.display()));
        let value: Value = serde_json::from_str(&text).map_err(|error| damaged(&error))?;
        if let Some(version) = value["version"].as_u64().filter(|&version| version > VERSION) {
            let message =
                format!("{} is of version {version}, which needs a newer pineforge", path.display());
            return Err(refused(message));
        }
        let manifest: Self = serde_json::from_value(value).map_err(|error| damaged(&error))?;
        manifest.plan.check_size(manifest.shard, u64::MAX).map_err(|error| damaged(&error.message))?;
        Ok(manifest)
    }

    pub fn write(&self, rows: &Path) -> Result<()> {
        files::write_atomically(&Self::path(rows), |file| writeln!(file, "{:#}", json!(self)))
    }

    /// Returns a warning if the two manifests were written by different releases.
    pub fn release_warning(&self, other: &Self) -> Option<Finding> {
        (self.engine != other.engine).then(|| mixed_releases(&self.engine, &other.engine))
    }

    /// Describes the first difference that keeps the two files from being parts of one sweep.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (&self.plan, &other.plan);
        // The rows of a sweep with one chart do not name it, so its bar file may move.
        let are_same_charts =
            ours.charts == theirs.charts || ours.charts.len() == 1 && theirs.charts.len() == 1;
        let differences = [
            (self.script_sha256 != other.script_sha256, "script"),
            (self.libraries_sha256 != other.libraries_sha256, "library that the script imports"),
            (!are_same_charts, "list of bar files and timeframes"),
            (ours.space != theirs.space, "grid of inputs and settings"),
            (ours.conditions != theirs.conditions, "--where on the parameters"),
            (
                self.options_sha256 != other.options_sha256,
                "--trade-from, --timenow, --timeout or --max-memory",
            ),
        ];
        if let Some((_, what)) = differences.into_iter().find(|&(differs, _)| differs) {
            return Some(format!("a different {what}"));
        }
        let differs = |(chart, sha256): &(&usize, &String)| {
            other.market_sha256.get(chart).is_some_and(|theirs| theirs != *sha256)
        };
        let chart = ours.charts.get(*self.market_sha256.iter().find(differs)?.0)?;
        let advice = if self.version.min(other.version) == 1 { AS_GIVEN_HINT } else { "" };
        Some(format!("different bars, or a different instrument or feed, for {}{advice}", chart.bars))
    }
}
