//! Loads the markets of a sweep. Each is read before the first run, so that a bad file stops the sweep at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use pineforge_backtest::findings;
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::{Code, Finding, Findings, Weight};
use pineforge_base::task::Task;
use pineforge_data::market::digest::hash_market;
use pineforge_data::market::{self, LoadedMarket, MarketRequest};

/// Once the charts hold more bars than this, later ones are dropped and read again when needed.
const MAX_CACHED_BARS: usize = 2_000_000;

pub enum ChartSource {
    Request(Box<MarketRequest>),
    Loaded(Arc<LoadedMarket>),
}

pub struct SweepCharts {
    sources: Vec<ChartSource>,
    /// The hash of each market that was read, by chart index.
    pub digests: BTreeMap<usize, String>,
    pub findings: Findings,
}

impl SweepCharts {
    /// Reads the charts whose indices are in `wanted`.
    pub fn read(sources: Vec<ChartSource>, wanted: Range<usize>, task: &Task) -> Result<Self> {
        let mut charts = Self { sources, digests: BTreeMap::new(), findings: Findings::default() };
        let (mut bars, mut years) = (0, Vec::new());
        for chart in wanted {
            let data = charts.get(chart, task)?;
            let LoadedMarket { market, description, .. } = &*data;
            charts.findings.extend(findings::of_bars(&data));
            years.push(description.years());
            bars += market.feeds.iter().chain([&market.chart]).map(|feed| feed.bars.len()).sum::<usize>();
            charts.digests.insert(chart, hash_market(market));
            if charts.digests.len() == 1 || bars <= MAX_CACHED_BARS {
                charts.sources[chart] = ChartSource::Loaded(data);
            }
        }
        charts.findings.extend(unequal_histories(&years));
        Ok(charts)
    }

    pub fn get(&self, chart: usize, task: &Task) -> Result<Arc<LoadedMarket>> {
        let request = match &self.sources[chart] {
            ChartSource::Loaded(data) => return Ok(data.clone()),
            ChartSource::Request(request) => request,
        };
        let data = market::load(request, task)?;
        if self.digests.get(&chart).is_some_and(|earlier| *earlier != hash_market(&data.market)) {
            let message = format!("the bars of {} changed while the sweep ran", request.bars);
            return Err(
                Error::input("chart_bars_unreadable", message).hint("give their range an end with --to")
            );
        }
        Ok(Arc::new(data))
    }
}

/// Warns if the longest history is more than 10% longer than the shortest.
pub fn unequal_histories(years: &[f64]) -> Option<Finding> {
    let (shortest, longest) =
        (years.iter().copied().reduce(f64::min)?, years.iter().copied().reduce(f64::max)?);
    (longest > 1.1 * shortest).then(|| {
        // A yearly figure made from a few months is mostly luck.
        let weight = if shortest < 1.0 && longest > 2.0 * shortest { Weight::Critical } else { Weight::Warning };
        Code::UnequalHistories.with_weight(weight, format!(
            "the histories last from {shortest:.2} to {longest:.2} years, so only yearly figures compare them, \
             and a short one is more likely to be lucky"
        ))
    })
}
