//! Runs scenarios, and measures each against the export.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_backtest::{ProgramSession, RunOptions};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::task::Task;
use pineforge_data::bars::TimeBasis;
use pineforge_data::market::Description;
use pineforge_runtime::broker::{Notes, Options, OrderTrace, ResultParts, Results};
use pineforge_runtime::engine::Job;
use pineforge_runtime::market::{Feed, Market};
use pineforge_transpiler::interface::Interface;

use super::{HistoryStart, Scenario};
use crate::exact::{Agreement, RoundingTolerance, TradePair};
use crate::resolved_request::ResolvedRequest;
use crate::trade::{ComparedTrade, sort_by_entry};
use crate::{ParityRequest, exact};

/// How many trades past the first difference a short run covers.
const SHORT_RUN_TRADES: usize = 25;
/// How many of the best short runs are repeated to the end. As many perfect ones may also be run as they are found.
const MAX_FULL_RUNS: usize = 4;
/// After this long, no new guess is tried.
const MAX_SEARCH_TIME: Duration = Duration::from_secs(60);

/// A scenario that has been run to the end.
#[derive(Clone)]
pub struct ScenarioRun {
    pub scenario: Scenario,
    /// Our trades, sorted by entry.
    pub trades: Vec<ComparedTrade>,
    pub notes: Notes,
    /// The distance from the export, which is 0 if every trade agrees.
    pub distance: usize,
}

impl ScenarioRun {
    pub fn pairs(&self) -> Vec<TradePair<'_>> {
        let counts_open = !self.scenario.ignores_open_trades();
        compare(&self.scenario, &self.trades, |trade| counts_open || !trade.is_open)
    }

    /// Returns the share of the exported trades that our run also enters.
    pub fn matched_entry_share(&self) -> f64 {
        let alike = self.pairs().iter().filter(|pair| pair.both().is_some()).count();
        alike as f64 / self.scenario.zoned_export.trades.len() as f64
    }

    /// Counts the trades that are unmatched, or that differ in a time or a price.
    pub fn count_fill_mismatches(&self) -> usize {
        self.pairs().iter().filter(|pair| pair.agreement < Agreement::Prices).count()
    }

    /// Returns a time far enough past the first difference to tell scenarios apart.
    fn horizon(&self) -> i64 {
        let first =
            exact::differences(&self.pairs()).first().map_or(i64::MIN, TradePair::first_difference_time);
        let later = self.scenario.zoned_export.trades.iter().filter(|trade| trade.exit_time >= first);
        later.take(SHORT_RUN_TRADES).map(|trade| trade.exit_time).fold(first, i64::max)
    }
}

fn compare<'a>(
    scenario: &'a Scenario,
    ours: &'a [ComparedTrade],
    counts: impl Fn(&&ComparedTrade) -> bool,
) -> Vec<TradePair<'a>> {
    let rounding = RoundingTolerance::new(scenario.instrument().mincontract, scenario.converts_currency());
    exact::compare(scenario.zoned_export.trades.iter().filter(&counts), ours.iter().filter(&counts), rounding)
}

pub struct ScenarioRunner<'a> {
    pub request: &'a ParityRequest<'a>,
    pub resolved: &'a ResolvedRequest,
    pub description: &'a Description,
    task: &'a Task,
    session: ProgramSession,
    /// The market that the session holds, and the bars that it was cut to.
    loaded: (Arc<Market>, Option<Range<usize>>),
    /// The precision of the export's times, in milliseconds.
    resolution: i64,
    started: Instant,
    pub runs: usize,
    pub ran_out_of_time: bool,
}

impl<'a> ScenarioRunner<'a> {
    pub fn new(
        request: &'a ParityRequest<'a>,
        resolved: &'a ResolvedRequest,
        description: &'a Description,
        market: Arc<Market>,
        task: &'a Task,
    ) -> Result<Self> {
        let export = request.export;
        let has_seconds =
            export.trades.iter().flat_map(ComparedTrade::fills).any(|(time, _)| time % 60_000 != 0);
        Ok(Self {
            request,
            resolved,
            description,
            task,
            session: ProgramSession::start(request.program, market.clone(), 1)?,
            loaded: (market, None),
            resolution: if has_seconds || export.times == TimeBasis::Dates { 1 } else { 60_000 },
            started: Instant::now(),
            runs: 0,
            ran_out_of_time: false,
        })
    }

    pub fn interface(&self) -> &'a Interface {
        self.request.script.interface()
    }

    pub fn report_progress(&self, done: f64, message: &str) {
        self.task.progress(done, message);
    }

    pub fn run_scenario(&mut self, scenario: Scenario) -> Result<ScenarioRun> {
        self.run_with_options(scenario, self.options())
    }

    /// Runs the scenario with no orders until just before the export's first trade.
    pub fn run_with_warm_up_only(&mut self, scenario: Scenario) -> Result<ScenarioRun> {
        let trade_from = self.request.options.trade_from.max(Some(scenario.first_order_time()));
        self.run_with_options(scenario, Options { trade_from, ..Options::default() })
    }

    fn run_with_options(&mut self, scenario: Scenario, options: Options) -> Result<ScenarioRun> {
        let Results { trades, notes, .. } = self.run(&scenario, scenario.range(), options)?;
        let mut run = ScenarioRun { scenario, trades: self.to_compared_trades(trades), notes, distance: 0 };
        run.distance = exact::distance(&run.pairs());
        Ok(run)
    }

    /// Runs a guess. Returns `None` if the script fails in it, or if the search is out of time.
    pub fn try_scenario(&mut self, scenario: Scenario) -> Result<Option<ScenarioRun>> {
        if self.is_out_of_time() { Ok(None) } else { ignore_script_failure(self.run_scenario(scenario)) }
    }

    /// Returns whichever of `current` and `scenarios` is closest to the export. The earliest wins a tie.
    pub fn keep_closest(
        &mut self,
        mut current: ScenarioRun,
        scenarios: impl IntoIterator<Item = Scenario>,
    ) -> Result<ScenarioRun> {
        for scenario in scenarios {
            if current.distance == 0 {
                break;
            }
            if let Some(run) = self.try_scenario(scenario)?.filter(|run| run.distance < current.distance) {
                current = run;
            }
        }
        Ok(current)
    }

    /// Returns the best of many scenarios, with its position. Each gets a short run that ends soon after the first
    /// difference of `current`, and only the most promising are run to the end.
    pub fn best_of(
        &mut self,
        current: &ScenarioRun,
        scenarios: impl IntoIterator<Item = Scenario>,
    ) -> Result<Option<(usize, ScenarioRun)>> {
        let horizon = current.horizon();
        let (mut waiting, mut finished) = (Vec::new(), Vec::new());
        for (position, scenario) in scenarios.into_iter().enumerate() {
            if self.is_out_of_time() {
                break;
            }
            match ignore_script_failure(self.short_run_distance(&scenario, horizon))? {
                Some(0) if finished.len() < MAX_FULL_RUNS => match self.try_scenario(scenario)? {
                    Some(run) if run.distance == 0 => return Ok(Some((position, run))),
                    run => finished.extend(run.map(|run| (position, run))),
                },
                Some(distance) => waiting.push((distance, position, scenario)),
                None => {}
            }
        }
        waiting.sort_by_key(|&(distance, position, _)| (distance, position));
        for (_, position, scenario) in waiting.into_iter().take(MAX_FULL_RUNS) {
            finished.extend(ignore_script_failure(self.run_scenario(scenario))?.map(|run| (position, run)));
        }
        Ok(finished.into_iter().min_by_key(|(position, run)| (run.distance, *position)))
    }

    /// Runs the scenario up to `horizon`, and returns the distance over the trades that have closed by then.
    fn short_run_distance(&mut self, scenario: &Scenario, horizon: i64) -> Result<usize> {
        let Range { start, end } = scenario.range();
        let bars = start..scenario.bars_opened_by(horizon).clamp(start + 1, end);
        let results = self.run(scenario, bars, self.options())?;
        let ours = self.to_compared_trades(results.trades);
        Ok(exact::distance(&compare(scenario, &ours, |trade| !trade.is_open && trade.exit_time <= horizon)))
    }

    /// Returns the orders and the price path of the bar that holds `time`.
    pub fn trace(&mut self, scenario: &Scenario, time: i64) -> Result<Option<OrderTrace>> {
        let options = Options { trace_at: Some(time), ..self.options() };
        let results = self.run(scenario, scenario.range(), options)?;
        let last_close =
            scenario.bars()[scenario.range().end - 1].time + scenario.market.chart.timeframe.millis();
        Ok(results.trace.filter(|_| time < last_close))
    }

    fn is_out_of_time(&mut self) -> bool {
        self.ran_out_of_time |= self.started.elapsed() > MAX_SEARCH_TIME;
        self.ran_out_of_time
    }

    /// Converts the broker's trades, with their times rounded down to the export's precision, and sorts them by
    /// entry.
    fn to_compared_trades(&self, trades: Vec<pineforge_runtime::broker::Trade>) -> Vec<ComparedTrade> {
        let mut trades: Vec<ComparedTrade> = trades.into_iter().map(ComparedTrade::from).collect();
        for trade in &mut trades {
            trade.entry_time -= trade.entry_time.rem_euclid(self.resolution);
            trade.exit_time -= trade.exit_time.rem_euclid(self.resolution);
        }
        sort_by_entry(&mut trades);
        trades
    }

    fn run(&mut self, scenario: &Scenario, bars: Range<usize>, mut options: Options) -> Result<Results> {
        if self.task.is_cancelled() {
            return Err(Error::new(ErrorKind::Run, "cancelled", "the comparison was cancelled"));
        }
        if scenario.start == HistoryStart::WarmUpOnly {
            options.trade_from = Some(scenario.first_order_time());
        }
        // Requests read the whole market, so cut it, or they would see bars from before the history begins.
        let cut = (bars.start > 0 && !self.interface().requests.is_empty()).then(|| bars.clone());
        if !Arc::ptr_eq(&self.loaded.0, &scenario.market) || self.loaded.1 != cut {
            let market = cut
                .clone()
                .map_or(scenario.market.clone(), |bars| Arc::new(self.cut(&scenario.market, bars)));
            self.session.load(market)?;
            self.loaded = (scenario.market.clone(), cut.clone());
        }
        let RunOptions { now, limits, magnifier, .. } = self.request.options;
        let bars = cut.is_none().then_some(bars);
        let mut job = Job { bars, options, now, limits, parts: ResultParts::TRADES, ..scenario.setup.job() };
        magnifier.apply(&mut job);
        self.runs += 1;
        Ok(self.session.run(self.request.script, job, &self.task.part(0.0..0.0))?.results)
    }

    fn options(&self) -> Options {
        Options { trade_from: self.request.options.trade_from, ..Options::default() }
    }

    /// Returns the market as it would have been loaded from these bars alone.
    fn cut(&self, market: &Market, bars: Range<usize>) -> Market {
        let part = |feed: &Feed, bars: Range<usize>| {
            Arc::new(Feed {
                instrument: feed.instrument.clone(),
                timeframe: feed.timeframe,
                bars: feed.bars[bars].to_vec(),
            })
        };
        let start = market.chart.bars[bars.start].time;
        let mut cut = Market { chart: part(&market.chart, bars), ..market.clone() };
        let is_aggregated = self.description.input_timeframe != self.description.timeframe;
        if let Some(finer) = cut.feeds.first_mut().filter(|_| is_aggregated) {
            *finer = part(finer, finer.bars.partition_point(|bar| bar.time < start)..finer.bars.len());
        }
        cut
    }
}

/// Turns a failure of the script into `None`, since it only shows that a guess was wrong.
fn ignore_script_failure<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code, "strategy_runtime_error" | "feed_missing" | "loop_limit") => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
