//! The scripts and charts that are ready to run, within a cap on their memory.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use pineforge_backtest::{CheckedScript, Evaluator};
use pineforge_base::error::Result;
use pineforge_data::market::LoadedMarket;
use serde::Deserialize;

use super::chart;
use super::script::CompiledScript;

/// Each loaded strategy is a process with three pipes, and macOS allows 256 open files.
const MAX_STRATEGIES: usize = 64;
const MAX_BYTES: usize = 512 << 20;

#[derive(Deserialize, PartialEq)]
pub struct StrategyKey {
    script: String,
    chart: String,
    /// Set only for sweeps and searches. 0 means one for each core.
    threads: Option<usize>,
}

/// A compiled script with one chart, ready to run.
pub struct LoadedStrategy {
    key: StrategyKey,
    bytes: usize,
    compiled: CompiledScript,
    data: Arc<LoadedMarket>,
    evaluator: Option<Evaluator>,
}

/// A least-recently-used cache, with the most recent first.
#[derive(Default)]
pub struct LoadedStrategies(VecDeque<LoadedStrategy>);

impl LoadedStrategies {
    /// The strategy for `key`. One that is not loaded yet is made from the packed script and chart in
    /// `parts`, and is `None` if they were not sent.
    pub fn get_or_load(&mut self, key: StrategyKey, parts: &[Bytes]) -> Result<Option<&mut LoadedStrategy>> {
        let cached = self.0.iter().position(|strategy| strategy.key == key).and_then(|at| self.0.remove(at));
        let strategy = match (cached, parts) {
            (Some(strategy), _) => strategy,
            (None, [script, chart]) => {
                // A sweep's shared series are large, and a sweep never returns to a chart.
                self.0.retain(|strategy| strategy.key.threads.is_none());
                let (compiled, data) = (CompiledScript::unpack(script)?, Arc::new(chart::unpack(chart)?));
                // This process and the compiled script each hold a copy of the bars.
                LoadedStrategy { key, bytes: script.len() + 2 * chart.len(), compiled, data, evaluator: None }
            }
            (None, _) => return Ok(None),
        };
        self.0.push_front(strategy);
        while self.0.len() > MAX_STRATEGIES || (self.0.len() > 1 && self.bytes() > MAX_BYTES) {
            self.0.pop_back();
        }
        Ok(self.0.front_mut())
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|strategy| strategy.bytes).sum()
    }
}

impl LoadedStrategy {
    pub fn script(&self) -> Arc<CheckedScript> {
        self.compiled.script.clone()
    }

    /// The strategy's evaluator. Its program is installed again if the cache has lost it.
    pub fn evaluator(&mut self) -> Result<&mut Evaluator> {
        let threads = Some(self.key.threads.unwrap_or(1)).filter(|&threads| threads > 0);
        let evaluator = match self.evaluator.take().filter(|evaluator| evaluator.program.path.exists()) {
            Some(evaluator) => evaluator,
            None => Evaluator::new(self.script(), self.compiled.install()?, self.data.clone(), threads),
        };
        Ok(self.evaluator.insert(evaluator))
    }
}
