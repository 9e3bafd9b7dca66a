//! The scripts and charts that are ready to run, within a cap on their memory.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use pineforge_backtest::{Evaluator, Script};
use pineforge_base::error::Result;
use pineforge_data::market::LoadedMarket;
use serde::Deserialize;

use super::chart;
use super::script::Compiled;

/// Each is a process with three pipes, and macOS allows 256 open files.
const MOST: usize = 64;
const MOST_BYTES: usize = 512 << 20;

#[derive(Deserialize, PartialEq)]
pub struct Keys {
    script: String,
    chart: String,
    /// Only a sweep has any. 0 means one for each core.
    threads: Option<usize>,
}

/// A script's live program, with one chart loaded.
pub struct Bench {
    keys: Keys,
    bytes: usize,
    compiled: Compiled,
    data: Arc<LoadedMarket>,
    live: Option<Evaluator>,
}

/// The one used last comes first.
#[derive(Default)]
pub struct Benches(VecDeque<Bench>);

impl Benches {
    /// The bench for `keys`. If there is none, it is made from the packed script and chart in `parts`.
    pub fn take_up(&mut self, keys: Keys, parts: &[Bytes]) -> Result<Option<&mut Bench>> {
        let known = self.0.iter().position(|bench| bench.keys == keys).and_then(|at| self.0.remove(at));
        let bench = match (known, parts) {
            (Some(bench), _) => bench,
            (None, [script, chart]) => {
                // A sweep's shared series are large, and it never returns to a chart.
                self.0.retain(|bench| bench.keys.threads.is_none());
                let (compiled, data) = (Compiled::unpack(script)?, Arc::new(chart::unpack(chart)?));
                // Both processes hold the bars.
                Bench { keys, bytes: script.len() + 2 * chart.len(), compiled, data, live: None }
            }
            (None, _) => return Ok(None),
        };
        self.0.push_front(bench);
        while self.0.len() > MOST || (self.0.len() > 1 && self.bytes() > MOST_BYTES) {
            self.0.pop_back();
        }
        Ok(self.0.front_mut())
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|bench| bench.bytes).sum()
    }
}

impl Bench {
    pub fn script(&self) -> Arc<Script> {
        self.compiled.script.clone()
    }

    /// The program is installed again if the cache has lost it.
    pub fn evaluator(&mut self) -> Result<&mut Evaluator> {
        let threads = Some(self.keys.threads.unwrap_or(1)).filter(|&threads| threads > 0);
        let evaluator = match self.live.take().filter(|live| live.program.path.exists()) {
            Some(evaluator) => evaluator,
            None => Evaluator::new(self.script(), self.compiled.install()?, self.data.clone(), threads),
        };
        Ok(self.live.insert(evaluator))
    }
}
