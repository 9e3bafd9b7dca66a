//! Reads the description of a backtest from the environment.

use std::path::PathBuf;

use pineforge_backtest::{Overrides, RunOptions, RunSpec};
use pineforge_base::error::Result;
use pineforge_base::findings::Code;
use pineforge_data::market::{LoadedMarket, MarketRequest};
use pineforge_runtime::broker::Distribution;
use serde_json::{Value, json};

use super::market;
use super::timing::TimingOptions;
use super::variables::EnvVar;
use crate::compat::params::Runtime;

/// The magnifier's distributions. `PINEFORGE_MAGNIFIER_DIST` may give one by its index here.
const DISTRIBUTIONS: [&str; 6] =
    ["uniform", "cosine", "triangle", "endpoints", "front_loaded", "back_loaded"];
const VOLUME_WEIGHTED: EnvVar = EnvVar("MAGNIFIER_VOLUME_WEIGHTED");
const REPORT_POLICY: EnvVar = EnvVar("REPORT_POLICY");

pub struct ContainerRequest {
    pub overrides: Overrides,
    pub market: MarketRequest,
    pub chart_zone: Option<String>,
    pub timing: Option<TimingOptions>,
    runtime: Runtime,
    trade_start: Option<i64>,
    is_volume_weighted: bool,
}

impl ContainerRequest {
    pub fn from_environment(bars: PathBuf) -> Result<Self> {
        if REPORT_POLICY.text().is_some() {
            return Err(REPORT_POLICY
                .unsupported("is not supported: a report always covers all the bars")
                .hint("cut the bars at the window's end, and set PINEFORGE_TRADE_START_MS to its start"));
        }
        let runtime = read_runtime()?;
        let mut market = market::request(bars)?;
        runtime.apply_to_market(&mut market)?;
        Ok(Self {
            overrides: Overrides {
                inputs: EnvVar("INPUTS").pairs()?,
                settings: EnvVar("OVERRIDES").pairs()?,
            },
            market,
            chart_zone: market::CHART_TZ.text(),
            timing: TimingOptions::from_environment()?,
            runtime,
            trade_start: EnvVar("TRADE_START_MS").integer()?,
            is_volume_weighted: VOLUME_WEIGHTED.flag()? == Some(true),
        })
    }

    pub fn options(&self) -> Result<RunOptions> {
        Ok(RunOptions { magnifier: self.runtime.magnifier()?, ..RunOptions::default() })
    }

    /// Applies the options that depend on the script's settings or on the loaded bars.
    pub fn complete(&self, RunSpec { job, findings, .. }: &mut RunSpec, data: &LoadedMarket) -> Result<()> {
        if self.is_volume_weighted {
            if job.options.sampling.is_some() || job.settings.use_bar_magnifier {
                return Err(VOLUME_WEIGHTED
                    .unsupported("is not supported: every bar gets the same number of samples")
                    .hint(
                        "unset it; finer bars with PINEFORGE_SCRIPT_TF give the real path inside each bar",
                    ));
            }
            findings.push(
                Code::UnusedOption.note(format!("{VOLUME_WEIGHTED} has no effect without the magnifier")),
            );
        }
        // Trading begins one bar early, because an order placed on that bar fills at the start time.
        let one_bar = data.market.chart.timeframe.millis();
        job.options.trade_from = self.trade_start.map(|start| start.saturating_sub(one_bar));
        Ok(())
    }

    /// Echoes the settings in a report's `applied_runtime`, as they were sent.
    pub fn record(&self, data: &LoadedMarket, applied: &mut Value) {
        self.runtime.record(applied);
        applied["trade_start_ms"] = json!(self.trade_start);
        applied["chart_tz"] = json!(self.chart_zone.as_deref().unwrap_or_default());
        if !data.description.feeds.is_empty() {
            applied["symbol_feeds"] = json!(data.description.feeds);
        }
    }
}

fn read_runtime() -> Result<Runtime> {
    let samples = EnvVar("MAGNIFIER_SAMPLES").integer::<i32>()?;
    let distributions = format!("0 to 5, or one of {}", DISTRIBUTIONS.join(", "));
    Ok(Runtime {
        input_tf: EnvVar("INPUT_TF").text(),
        script_tf: EnvVar("SCRIPT_TF").text(),
        bar_magnifier: EnvVar("BAR_MAGNIFIER").flag()?,
        magnifier_samples: samples.map(|samples| samples.max(2).unsigned_abs()),
        magnifier_dist: EnvVar("MAGNIFIER_DIST").read(&distributions, parse_distribution)?,
    })
}

fn parse_distribution(text: &str) -> Option<Distribution> {
    let numbered = text.parse().ok().and_then(|index: usize| DISTRIBUTIONS.get(index).copied());
    numbered.unwrap_or(text).parse().ok()
}
