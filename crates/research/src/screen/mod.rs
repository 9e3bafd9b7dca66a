//! Runs one script on many symbols, and filters and ranks what it shows on the last bar of each.
//!
//! `row` takes a symbol's state from its run, `staleness` compares the last bars, and `selection` applies the
//! formulas. Each thread has one process of the script, and loads one symbol at a time into it.

mod row;
mod selection;
mod staleness;

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{panic, thread};

use pineforge_backtest::build::CompiledProgram;
use pineforge_backtest::{BacktestDetail, Evaluator, RunSpec};
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::findings::{Code, Findings, Weight};
use pineforge_base::format::count;
use pineforge_base::task::Task;
use pineforge_data::market::universe::SymbolSource;
use pineforge_data::market::{self, BarSource, MarketRequest};
use pineforge_runtime::output::Level;
use pineforge_runtime::sort::CompactSort;
use serde::Serialize;

pub use row::{ScreenAlert, ScreenRow};
use selection::Selection;

/// More processes than this would add memory, and wait for the disk.
const MAX_DEFAULT_THREADS: usize = 8;

pub struct ScreenRequest<'a> {
    pub spec: &'a RunSpec,
    pub program: CompiledProgram,
    /// The options with which each symbol is loaded. Its own `bars` are not read.
    pub market: MarketRequest,
    pub symbols: Vec<SymbolSource>,
    pub conditions: &'a [String],
    pub rank: Option<&'a str>,
    pub threads: Option<usize>,
}

#[derive(Serialize)]
pub struct Screen {
    pub title: String,
    pub headline: String,
    #[serde(flatten)]
    pub findings: Findings,
    pub is_strategy: bool,
    pub rank: Option<String>,
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    pub symbols: usize,
    pub matched: usize,
    /// The name of each plot and shape, in the order of each row's values.
    pub plots: Vec<String>,
    pub failures: Vec<ScreenFailure>,
    /// The symbols that meet the conditions, by rank or else in the order given.
    pub rows: Vec<ScreenRow>,
}

#[derive(Serialize)]
pub struct ScreenFailure {
    pub symbol: String,
    pub code: &'static str,
    pub message: String,
    pub hint: Option<String>,
}

/// Screens the symbols. One that fails is listed, unless all do: then the first one's error is returned.
pub fn screen(request: &ScreenRequest, task: &Task) -> Result<Screen> {
    request.check()?;
    let runner = ScreenRunner {
        request,
        task,
        next: AtomicUsize::new(0),
        is_stopped: AtomicBool::new(false),
        selection: OnceLock::new(),
    };
    let (mut rows, mut errors) = (Vec::new(), Vec::new());
    for (position, outcome) in runner.run_all()? {
        match outcome {
            Ok(row) => rows.push(row),
            Err(error) => errors.push((request.symbols[position].name.clone(), error)),
        }
    }
    let Some(selection) = runner.selection.into_inner().transpose()? else {
        let first = errors.into_iter().next().map(|(symbol, error)| error.during(symbol));
        return Err(first.unwrap_or_else(|| invalid("bars", "no bars are given")));
    };
    staleness::mark(&mut rows);
    let mut findings = request.spec.findings.clone();
    findings.extend(staleness::findings(&rows));
    findings.extend((!errors.is_empty()).then(|| {
        Code::FailedRuns.warning(format!("{} could not be screened", count(errors.len() as u64, "symbol")))
    }));
    let (screened, plots) = (rows.len(), rows[0].plots.keys().cloned().collect());
    let rows = selection.apply(rows);
    findings.extend(findings_of_rows(&rows).iter().cloned());
    let failure = |(symbol, Error { code, message, hint, .. })| ScreenFailure { symbol, code, message, hint };
    Ok(Screen {
        title: request.spec.script.interface().title.clone(),
        headline: findings.qualify(&headline(&rows, screened, !request.conditions.is_empty())),
        findings,
        is_strategy: request.spec.is_strategy(),
        rank: selection.rank(),
        conditions: request.conditions.to_vec(),
        symbols: request.symbols.len(),
        matched: rows.len(),
        plots,
        failures: errors.into_iter().map(failure).collect(),
        rows,
    })
}

impl ScreenRequest<'_> {
    /// Refuses options that describe one symbol, and so would be wrong for the others.
    fn check(&self) -> Result<()> {
        let MarketRequest { funding, feeds, fx, benchmark, .. } = &self.market;
        let mut shared = feeds.iter().map(|feed| &feed.source).chain(fx).chain(benchmark);
        match self.symbols.len() {
            0 | 1 => Ok(()),
            _ if funding.is_some() => {
                Err(invalid("funding", "one symbol's funding rates cannot serve several"))
            }
            _ if feeds.iter().any(|feed| feed.symbol.is_none()) => {
                Err(invalid("feed", "a feed of the chart's own symbol cannot serve several symbols")
                    .hint("name the symbol that it holds"))
            }
            _ if shared.any(|source| matches!(source, BarSource::Stdin)) => {
                Err(invalid("feed", "standard input cannot be read again for each symbol"))
            }
            _ => Ok(()),
        }
    }

    fn thread_count(&self) -> usize {
        let mut sources = self.market.sources().chain(self.symbols.iter().map(|symbol| &symbol.bars));
        // Downloads that overlap would together exceed the exchange's rate limit.
        if sources.any(|source| matches!(source, BarSource::Exchange(_))) {
            return 1;
        }
        let cores = || thread::available_parallelism().map_or(1, NonZero::get).min(MAX_DEFAULT_THREADS);
        self.threads.unwrap_or_else(cores).min(self.symbols.len()).max(1)
    }

    fn detail(&self) -> BacktestDetail {
        // Alerts are recorded only along with every other output, which costs more.
        let script = &self.spec.script;
        let may_alert =
            script.imports.values().chain([&script.source]).any(|file| file.text.contains("alert"));
        let outputs = if may_alert { Level::Everything } else { Level::LastValues };
        BacktestDetail { outputs, ..BacktestDetail::FIGURES }
    }
}

/// The state that the threads of one screen share.
struct ScreenRunner<'a> {
    request: &'a ScreenRequest<'a>,
    task: &'a Task,
    /// The position of the next symbol to run.
    next: AtomicUsize,
    is_stopped: AtomicBool,
    /// Only a run shows the plots' titles, so the formulas are read after the first one.
    selection: OnceLock<Result<Selection>>,
}

impl ScreenRunner<'_> {
    /// Returns each symbol's position and outcome, in order.
    fn run_all(&self) -> Result<Vec<(usize, Result<ScreenRow>)>> {
        let mut outcomes = thread::scope(|scope| {
            // If the system refuses a thread, the others do its share.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || self.run_share()).ok();
            let others: Vec<_> = (1..self.request.thread_count()).filter_map(spawn).collect();
            let mut outcomes = self.run_share();
            for other in others {
                outcomes.extend(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
            }
            outcomes
        });
        self.task.check_cancelled()?;
        outcomes.compact_sort_by_key(|&(position, _)| position);
        Ok(outcomes)
    }

    fn run_share(&self) -> Vec<(usize, Result<ScreenRow>)> {
        let (request, mut evaluator, mut outcomes) = (self.request, None, Vec::new());
        let (total, detail) = (request.symbols.len() as f64, request.detail());
        while !self.task.is_cancelled() && !self.is_stopped.load(Ordering::Relaxed) {
            let position = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(symbol) = request.symbols.get(position) else { break };
            self.task.count(position as u64, total as u64, "symbols");
            let task = self.task.part(position as f64 / total..(position + 1) as f64 / total);
            let outcome = self.run_symbol(symbol, detail, &mut evaluator, &task);
            if let Ok(row) = &outcome
                && self.selection.get_or_init(|| Selection::parse(request, row)).is_err()
            {
                self.is_stopped.store(true, Ordering::Relaxed);
            }
            outcomes.push((position, outcome));
        }
        outcomes
    }

    fn run_symbol(
        &self,
        symbol: &SymbolSource,
        detail: BacktestDetail,
        evaluator: &mut Option<Evaluator>,
        task: &Task,
    ) -> Result<ScreenRow> {
        let ScreenRequest { spec, program, market, .. } = self.request;
        let data =
            Arc::new(market::load(&MarketRequest { bars: symbol.bars.clone(), ..market.clone() }, task)?);
        let evaluator = evaluator.get_or_insert_with(|| {
            Evaluator::new(spec.script.clone(), program.clone(), data.clone(), Some(1))
        });
        evaluator.load(data);
        Ok(ScreenRow::of(&symbol.name, evaluator.backtest(spec, detail, task)?))
    }
}

fn headline(rows: &[ScreenRow], screened: usize, has_conditions: bool) -> String {
    let symbols = count(screened as u64, "symbol");
    let subject = if has_conditions {
        format!("{} of {symbols} matched", rows.len())
    } else {
        format!("{symbols} screened")
    };
    let tally = |test: fn(&ScreenRow) -> bool, what: &str| {
        Some(rows.iter().filter(|row| test(row)).count())
            .filter(|&rows| rows > 0)
            .map(|rows| format!("{rows} {what}"))
    };
    let tallies = [
        tally(|row| !row.alerts.is_empty(), "with alerts"),
        tally(|row| row.position.is_some_and(|position| position != 0.0), "in a position"),
        tally(|row| !row.waiting_orders.is_empty(), "with waiting orders"),
        tally(|row| row.stale, "stale"),
    ];
    match tallies.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        details if details.is_empty() => format!("{subject}."),
        details => format!("{subject}: {details}."),
    }
}

/// Returns one finding for each kind of warning that the rows have, so that many symbols do not bury the table.
fn findings_of_rows(rows: &[ScreenRow]) -> Findings {
    let mut findings = Findings::default();
    for row in rows {
        for finding in row.findings.iter().filter(|finding| finding.weight != Weight::Note) {
            let kind = (finding.code, finding.weight);
            if findings.iter().all(|earlier| (earlier.code, earlier.weight) != kind) {
                let is_alike = |row: &&ScreenRow| row.findings.iter().any(|it| (it.code, it.weight) == kind);
                let symbols = match rows.iter().filter(is_alike).count() - 1 {
                    0 => row.symbol.clone(),
                    others => format!("{}, like {}", row.symbol, count(others as u64, "other symbol")),
                };
                findings.push(
                    finding.code.with_weight(finding.weight, format!("{symbols}: {}", finding.message)),
                );
            }
        }
    }
    findings
}
