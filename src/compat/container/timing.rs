//! Times a backtest over many runs, as `PINEFORGE_BENCH` asks.

use pineforge_base::error::Result;
use pineforge_runtime::engine::JobOutput;
use serde_json::{Value, json};

use super::variables::EnvVar;

const MAX_RUNS: u32 = 1_000_000;

#[derive(Clone, Copy)]
pub struct TimingOptions {
    /// How many runs come first and are left out of the samples.
    warmup: u32,
    repeats: u32,
}

impl TimingOptions {
    pub fn from_environment() -> Result<Option<Self>> {
        if EnvVar("BENCH").flag()? != Some(true) {
            return Ok(None);
        }
        let count = |name, min: u32| {
            let parse = |text: &str| text.parse().ok().filter(|runs| (min..=MAX_RUNS).contains(runs));
            EnvVar(name).read(&format!("a whole number from {min} to {MAX_RUNS}"), parse)
        };
        Ok(Some(Self {
            warmup: count("WARMUP", 0)?.unwrap_or(3),
            repeats: count("REPEATS", 1)?.unwrap_or(20),
        }))
    }

    pub fn runs(self) -> u32 {
        self.warmup + self.repeats
    }

    /// Writes the `timing` and `throughput` fields of a report's `diagnostics`.
    pub fn record(self, outcome: &JobOutput, diagnostics: &mut Value) {
        let samples = outcome.samples_ns.get(self.warmup as usize..).unwrap_or_default();
        let is_magnified = outcome.results.notes.bar_magnifier_enabled;
        diagnostics["timing"] = json!({
            "mode": "backtest",
            "warmup": self.warmup,
            "repeats": self.repeats,
            "samples_ns": samples,
            "magnifier": is_magnified,
        });
        diagnostics["throughput"] = json!({
            "items_processed": diagnostics["input_bars_processed"],
            "samples_ns": samples,
            "magnifier_mode": if is_magnified { "on" } else { "off" },
        });
    }
}
