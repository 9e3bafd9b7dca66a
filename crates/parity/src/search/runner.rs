//! Runs scenarios, and measures each against the export.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_backtest::{RunOptions, Session};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::task::Task;
use pineforge_data::bars::Times;
use pineforge_data::market::Description;
use pineforge_runtime::broker::{Notes, Options, OrderTrace, ResultParts, Results};
use pineforge_runtime::engine::Job;
use pineforge_runtime::market::{Feed, Market};
use pineforge_transpiler::interface::Interface;

use super::{Scenario, Start};
use crate::exact::{Agreement, Pair, Rounding};
use crate::resolved_request::Stated;
use crate::trade::{Trade, sort_by_entry};
use crate::{Request, exact};

/// How many trades past the first difference a trial run goes.
const TRIAL_TRADES: usize = 25;
/// How many of the best trials are run to the end.
const FINALISTS: usize = 4;
/// After this long, no new guess is tried.
const PATIENCE: Duration = Duration::from_secs(60);

/// A scenario that has been run to the end.
#[derive(Clone)]
pub struct Attempt {
    pub scenario: Scenario,
    /// By entry.
    pub trades: Vec<Trade>,
    pub notes: Notes,
    /// 0 if every trade agrees.
    pub distance: usize,
}

impl Attempt {
    pub fn pairs(&self) -> Vec<Pair<'_>> {
        let counts_open = !self.scenario.ignores_open_trades();
        compare(&self.scenario, &self.trades, |trade| counts_open || !trade.is_open)
    }

    /// The share of the exported trades that we enter too.
    pub fn entered_alike(&self) -> f64 {
        let alike = self.pairs().iter().filter(|pair| pair.both().is_some()).count();
        alike as f64 / self.scenario.reading.trades.len() as f64
    }

    /// How many trades differ in a time or a price.
    pub fn misplaced(&self) -> usize {
        self.pairs().iter().filter(|pair| pair.agreement < Agreement::Prices).count()
    }

    /// A time far enough past the first difference to tell scenarios apart.
    fn horizon(&self) -> i64 {
        let first = exact::differences(&self.pairs()).first().map_or(i64::MIN, Pair::parting_time);
        let later = self.scenario.reading.trades.iter().filter(|trade| trade.exit_time >= first);
        later.take(TRIAL_TRADES).map(|trade| trade.exit_time).fold(first, i64::max)
    }
}

fn compare<'a>(scenario: &'a Scenario, ours: &'a [Trade], counts: impl Fn(&&Trade) -> bool) -> Vec<Pair<'a>> {
    let rounding = Rounding::new(scenario.instrument().mincontract, scenario.converts_currency());
    exact::compare(scenario.reading.trades.iter().filter(&counts), ours.iter().filter(&counts), rounding)
}

pub struct Bench<'a> {
    pub request: &'a Request<'a>,
    pub stated: &'a Stated,
    pub description: &'a Description,
    task: &'a Task,
    session: Session,
    /// The market that the session holds, and the bars that it was cut to.
    loaded: (Arc<Market>, Option<Range<usize>>),
    /// The milliseconds to which the export gives its times.
    resolution: i64,
    started: Instant,
    pub runs: usize,
    pub ran_out_of_time: bool,
}

impl<'a> Bench<'a> {
    pub fn new(
        request: &'a Request<'a>,
        stated: &'a Stated,
        description: &'a Description,
        market: Arc<Market>,
        task: &'a Task,
    ) -> Result<Self> {
        let export = request.export;
        let has_seconds = export.trades.iter().flat_map(Trade::fills).any(|(time, _)| time % 60_000 != 0);
        Ok(Self {
            request,
            stated,
            description,
            task,
            session: Session::start(request.program, market.clone(), 1)?,
            loaded: (market, None),
            resolution: if has_seconds || export.times == Times::Dates { 1 } else { 60_000 },
            started: Instant::now(),
            runs: 0,
            ran_out_of_time: false,
        })
    }

    pub fn interface(&self) -> &'a Interface {
        self.request.script.interface()
    }

    pub fn announce(&self, done: f64, message: &str) {
        self.task.progress(done, message);
    }

    pub fn attempt(&mut self, scenario: Scenario) -> Result<Attempt> {
        self.attempt_with(scenario, self.options())
    }

    /// Runs the scenario with no orders until just before the export's first trade.
    pub fn attempt_held_back(&mut self, scenario: Scenario) -> Result<Attempt> {
        let trade_from = self.request.options.trade_from.max(Some(scenario.first_order()));
        self.attempt_with(scenario, Options { trade_from, ..Options::default() })
    }

    fn attempt_with(&mut self, scenario: Scenario, options: Options) -> Result<Attempt> {
        let Results { trades, notes, .. } = self.run(&scenario, scenario.range(), options)?;
        let mut attempt = Attempt { scenario, trades: self.listed(trades), notes, distance: 0 };
        attempt.distance = exact::distance(&attempt.pairs());
        Ok(attempt)
    }

    /// `None` if the script fails in this scenario, or if there is no time left for guesses.
    pub fn guess(&mut self, scenario: Scenario) -> Result<Option<Attempt>> {
        if self.is_late() { Ok(None) } else { forgiving(self.attempt(scenario)) }
    }

    /// The nearest to the export of `current` and `scenarios`, and the earliest of equals.
    pub fn improve(
        &mut self,
        mut current: Attempt,
        scenarios: impl IntoIterator<Item = Scenario>,
    ) -> Result<Attempt> {
        for scenario in scenarios {
            if current.distance == 0 {
                break;
            }
            if let Some(attempt) = self.guess(scenario)?.filter(|attempt| attempt.distance < current.distance)
            {
                current = attempt;
            }
        }
        Ok(current)
    }

    /// The best of many scenarios, with its position. Each gets a short trial that ends soon after
    /// `current` first differs, and only the most promising are run to the end.
    pub fn best_of(
        &mut self,
        current: &Attempt,
        scenarios: impl IntoIterator<Item = Scenario>,
    ) -> Result<Option<(usize, Attempt)>> {
        let horizon = current.horizon();
        let (mut waiting, mut finished) = (Vec::new(), Vec::new());
        for (position, scenario) in scenarios.into_iter().enumerate() {
            if self.is_late() {
                break;
            }
            match forgiving(self.trial(&scenario, horizon))? {
                Some(0) if finished.len() < FINALISTS => match self.guess(scenario)? {
                    Some(attempt) if attempt.distance == 0 => return Ok(Some((position, attempt))),
                    attempt => finished.extend(attempt.map(|attempt| (position, attempt))),
                },
                Some(distance) => waiting.push((distance, position, scenario)),
                None => {}
            }
        }
        waiting.sort_by_key(|&(distance, position, _)| (distance, position));
        for (_, position, scenario) in waiting.into_iter().take(FINALISTS) {
            finished.extend(forgiving(self.attempt(scenario))?.map(|attempt| (position, attempt)));
        }
        Ok(finished.into_iter().min_by_key(|(position, attempt)| (attempt.distance, *position)))
    }

    /// The distance over the trades that have ended by `horizon`.
    fn trial(&mut self, scenario: &Scenario, horizon: i64) -> Result<usize> {
        let Range { start, end } = scenario.range();
        let bars = start..scenario.opened_by(horizon).clamp(start + 1, end);
        let results = self.run(scenario, bars, self.options())?;
        let ours = self.listed(results.trades);
        Ok(exact::distance(&compare(scenario, &ours, |trade| !trade.is_open && trade.exit_time <= horizon)))
    }

    /// The orders and the path of the bar that holds `time`.
    pub fn trace(&mut self, scenario: &Scenario, time: i64) -> Result<Option<OrderTrace>> {
        let options = Options { trace_at: Some(time), ..self.options() };
        let results = self.run(scenario, scenario.range(), options)?;
        let last_close =
            scenario.bars()[scenario.range().end - 1].time + scenario.market.chart.timeframe.millis();
        Ok(results.trace.filter(|_| time < last_close))
    }

    fn is_late(&mut self) -> bool {
        self.ran_out_of_time |= self.started.elapsed() > PATIENCE;
        self.ran_out_of_time
    }

    fn listed(&self, trades: Vec<pineforge_runtime::broker::Trade>) -> Vec<Trade> {
        let mut trades: Vec<Trade> = trades.into_iter().map(Trade::from).collect();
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
        if scenario.start == Start::HeldBack {
            options.trade_from = Some(scenario.first_order());
        }
        // Requests read the whole market, so they would see bars from before the history begins.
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

    /// The market as it would have been loaded from these bars alone.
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

/// A guess may well make the script fail, which only shows that the guess was wrong.
fn forgiving<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code, "strategy_runtime_error" | "feed_missing" | "loop_limit") => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
