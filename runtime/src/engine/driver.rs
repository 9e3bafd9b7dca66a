//! Runs a job: one simulation by TradingView's rules and, if the account needs it, a second. It also holds a live run.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use super::charts::{ChartCache, JobChart};
use super::live::{LiveOptions, LiveRun, LiveStep};
use super::portfolio::{LivePortfolio, PortfolioJob, PortfolioRun, RunSetup};
use super::run::ScriptRun;
use super::simulation::{RunBuffers, Simulation};
use super::stall::StallDetector;
use super::{Job, JobFailure, JobOutput};
use crate::base::failure;
use crate::base::heap::Heap;
use crate::base::market::Market;
use crate::base::site::SiteId;
use crate::script::context::NewScript;
use crate::script::output::{self, Level};
use crate::script::signals;
use crate::script::slow_call::SlowCall;
use crate::script::watchdog::{FailureCause, JobHandle, Limits, Watchdog};
use crate::trading::broker::{Account, AccountDetail, AccountReport, Broker, Departures, Options};

thread_local! {
    static PANIC_MESSAGE: Cell<String> = const { Cell::new(String::new()) };
}

/// Makes a panic's message part of its job's failure, instead of printing it.
pub fn capture_panic_messages() {
    panic::set_hook(Box::new(|info| PANIC_MESSAGE.set(info.to_string())));
}

/// The parts of a script's generated code that the engine uses.
#[derive(Clone, Copy)]
pub struct CompiledScript {
    pub texts: &'static [&'static str],
    /// The size of each struct of the script's state.
    pub state_sizes: &'static [usize],
    pub new_script: NewScript,
}

/// Runs one job after another on one thread.
pub struct Driver {
    scripts: Vec<CompiledScript>,
    /// The current run of a portfolio, in place of `run`.
    portfolio: Option<PortfolioRun>,
    /// The current run, or the last one, whose buffers the next run reuses.
    run: Option<ScriptRun>,
    /// Whether `run` is the second simulation, which is made for the account report.
    is_second_run: bool,
    stall_detector: Arc<StallDetector>,
    /// Present while `run` or `portfolio` is a live run. The limits hold for each of its steps.
    live: Option<(Live, Limits)>,
}

enum Live {
    Script(Box<LiveRun>),
    Portfolio(Box<LivePortfolio>),
}

impl Driver {
    pub fn new(scripts: Vec<CompiledScript>, stall_detector: Arc<StallDetector>) -> Self {
        Self { scripts, portfolio: None, run: None, is_second_run: false, stall_detector, live: None }
    }

    #[cfg(test)]
    pub fn of_script(new_script: NewScript) -> Self {
        Self::new(vec![CompiledScript { texts: &[], state_sizes: &[], new_script }], Arc::default())
    }

    pub fn run(
        &mut self,
        job: &Job,
        charts: &ChartCache,
        handle: &JobHandle,
    ) -> Result<Box<JobOutput>, JobFailure> {
        // An earlier job's site and bar must not be blamed for a failure before this one's first bar.
        let spare = self.take_buffers();
        self.attempt(|driver| match &job.portfolio {
            Some(portfolio) => driver.run_portfolio(job, portfolio, charts, handle),
            None => driver.run_simulations(job, charts, handle, spare),
        })
    }

    /// Warms a live run up on `history`.
    pub fn start_live(
        &mut self,
        job: Job,
        options: &[LiveOptions],
        history: Arc<Market>,
        handle: &JobHandle,
    ) -> LiveStep {
        (self.run, self.portfolio, self.live, self.is_second_run) = (None, None, None, false);
        let job = &Job { outputs: Level::LastValues, ..job };
        let outcome = self.attempt(|driver| {
            let (watchdog, charts) = (&driver.watch_live(job.limits, handle), ChartCache::new(history));
            let live =
                if let Some(portfolio) = &job.portfolio {
                    let run =
                        driver.portfolio.insert(PortfolioRun::new(job, portfolio, job.options, &charts));
                    let setup = RunSetup { job, portfolio, scripts: &driver.scripts, watchdog };
                    Live::Portfolio(LivePortfolio::warm_up(run, &setup, &charts, options, true).into())
                } else {
                    let (buffers, new_script) = (driver.new_buffers(), driver.scripts[0].new_script);
                    let run = Simulation { job, charts: &charts, chart: &charts.for_job(job), new_script }
                        .start(job.options, job.outputs, buffers, watchdog());
                    drop(charts);
                    Live::Script(LiveRun::warm_up(driver.run.insert(run), job, options[0], true).into())
                };
            driver.live = Some((live, job.limits));
        });
        self.live_step(outcome)
    }

    pub fn advance_live(&mut self, updates: &[u8], is_replay: bool, handle: &JobHandle) -> LiveStep {
        let outcome = self.attempt(|driver| {
            let limits = driver.live.as_ref().map(|&(_, limits)| limits).unwrap_or_default();
            let watchdog = driver.watch_live(limits, handle);
            match (&mut driver.live, &mut driver.run, &mut driver.portfolio) {
                (Some((Live::Script(live), _)), Some(run), _) => {
                    run.cx.watchdog = watchdog();
                    live.advance(run, updates, is_replay);
                }
                (Some((Live::Portfolio(live), _)), _, Some(run)) => {
                    run.renew_watchdogs(&watchdog);
                    live.advance(run, updates, is_replay);
                }
                _ => fail!("the live run has ended"),
            }
        });
        self.live_step(outcome)
    }

    /// Starts to watch one step of a live run, and returns the maker of its scripts' watchdogs.
    fn watch_live<'a>(&self, limits: Limits, handle: &'a JobHandle) -> impl Fn() -> Watchdog + use<'a> {
        let (started, slow_call) = (Instant::now(), Arc::<SlowCall>::default());
        // Holding the chart's bars would make each update copy them.
        self.stall_detector.watch(handle.id, limits, started, Arc::default(), slow_call.clone());
        move || {
            let mut watchdog = Watchdog::new(limits, false, handle, started, 0);
            watchdog.slow_call = slow_call.clone();
            watchdog
        }
    }

    fn live_step(&mut self, outcome: Result<(), JobFailure>) -> LiveStep {
        match (self.live.as_mut().map(|(live, _)| live), &self.run, &self.portfolio, outcome) {
            (Some(Live::Script(live)), Some(run), _, Ok(())) => live.take_step(Ok(&run.cx)),
            (Some(Live::Script(live)), .., Err(failure)) => live.take_step(Err(failure)),
            (Some(Live::Portfolio(live)), _, Some(run), Ok(())) => live.take_step(Ok(run)),
            (Some(Live::Portfolio(live)), .., Err(failure)) => live.take_step(Err(failure)),
            (.., outcome) => LiveStep { failure: outcome.err(), ..LiveStep::default() },
        }
    }

    /// Does `work`. If that fails, it ends the current run, whose site and bar the failure names.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Result<T, JobFailure> {
        let attempt = panic::catch_unwind(AssertUnwindSafe(|| failure::catch(|| work(self))));
        self.stall_detector.end_watch();
        match attempt {
            Ok(Ok(output)) => Ok(output),
            Ok(Err(message)) => Err(self.take_failure(message, false)),
            Err(_) => Err(self.take_failure(PANIC_MESSAGE.take(), true)),
        }
    }

    fn take_failure(&mut self, message: String, is_bug: bool) -> JobFailure {
        let (leg, leg_cx) = self.portfolio.take().map(PortfolioRun::into_current_leg).unzip();
        let cx = leg_cx.flatten().or_else(|| self.run.take().map(|run| run.cx));
        // A request whose data is missing gives na for one bar, which may be what made the script fail.
        if let Some(message) = cx.as_ref().and_then(|cx| cx.requests.missing()) {
            return JobFailure {
                cause: FailureCause::MissingData,
                message,
                site: SiteId::NONE,
                bar: None,
                leg,
            };
        }
        let cause = if is_bug {
            FailureCause::Bug
        } else {
            cx.as_ref().map_or(FailureCause::Script, |cx| cx.watchdog.cause)
        };
        let note =
            if self.is_second_run { " (only at real prices, or with no view of the future)" } else { "" };
        let message = if cause == FailureCause::Script { message + note } else { message };
        let site = cx.as_ref().map_or(SiteId::NONE, |cx| cx.site);
        JobFailure { cause, message, site, bar: cx.map(|cx| cx.chart_bar()), leg }
    }

    /// Computes the flags that `jobs` are about to need. If that fails, each job computes its own, and reports any
    /// failure that is its own.
    pub fn prepare(&mut self, jobs: &[(u64, Job)], charts: &ChartCache, handle: &JobHandle) {
        let sharing = || {
            jobs.iter().map(|(_, job)| job).filter(|job| job.shares_series && !job.settings.recalculates())
        };
        let Some(job) = sharing().next() else { return };
        let range = |job: &Job| (job.bars.clone(), job.settings.calc_bars_count);
        let inputs: Vec<_> =
            sharing().filter(|other| range(other) == range(job)).map(|job| &job.inputs[..]).collect();
        let prepare = || {
            let chart = charts.for_job(job);
            let simulation =
                Simulation { job, charts, chart: &chart, new_script: self.scripts[0].new_script };
            let watchdog = Watchdog::new(job.limits, false, handle, Instant::now(), chart.bars.len());
            let mut cx = simulation.new_context(job.options, job.outputs, self.new_buffers(), watchdog);
            signals::prepare_flags(self.scripts[0].new_script, &inputs, &charts.market, &mut cx);
        };
        _ = panic::catch_unwind(AssertUnwindSafe(|| failure::catch(prepare)));
    }

    fn run_simulations(
        &mut self,
        job: &Job,
        charts: &ChartCache,
        handle: &JobHandle,
        mut spare: Option<RunBuffers>,
    ) -> Box<JobOutput> {
        self.is_second_run = false;
        let (chart, job_started) = (charts.for_job(job), Instant::now());
        let simulation = Simulation { job, charts, chart: &chart, new_script: self.scripts[0].new_script };
        let stall_detector = self.stall_detector.clone();
        let watchdog = || {
            let watchdog =
                Watchdog::new(job.limits, job.reports_progress, handle, job_started, chart.bars.len());
            stall_detector.watch(
                handle.id,
                job.limits,
                job_started,
                chart.feed.clone(),
                watchdog.slow_call.clone(),
            );
            watchdog
        };
        let mut samples_ns = Vec::new();
        loop {
            let started = Instant::now();
            let buffers = spare.take().or_else(|| self.take_buffers()).unwrap_or_else(|| self.new_buffers());
            let run = self.run.insert(simulation.start(job.options, job.outputs, buffers, watchdog()));
            simulation.finish(job.options, run);
            let (mut results, outputs) = (run.results(job.parts), output::finish(&mut run.cx));
            samples_ns.push(started.elapsed().as_nanos() as u64);
            if samples_ns.len() > job.extra_runs as usize {
                results.notes.request_warnings = run.cx.requests.warnings().to_vec();
                let (bars, now) = (chart.bars.clone(), run.cx.now);
                let account = self.account_report(&simulation, watchdog());
                return Box::new(JobOutput {
                    bars,
                    now,
                    results,
                    account,
                    outputs,
                    samples_ns,
                    portfolio: None,
                });
            }
        }
    }

    /// The account report of the run that has just ended. If no trader could have made that run's trades, the
    /// report comes from a second simulation.
    fn account_report(&mut self, simulation: &Simulation, watchdog: Watchdog) -> Option<AccountReport> {
        let Simulation { job, chart: JobChart { bars, .. }, .. } = simulation;
        let first = &self.run.as_ref().filter(|_| job.account != AccountDetail::Nothing)?.cx;
        let departures = first.strategy().departures(first.requests.sites_ahead());
        if departures.any() {
            let (options, buffers) = (Options::for_account(job.options), self.take_buffers()?);
            self.is_second_run = true;
            simulation.finish(
                options,
                self.run.insert(simulation.start(options, Level::Nothing, buffers, watchdog)),
            );
        }
        let equity_bars: Vec<_> = job.equity_at.iter().map(|bar| bar.saturating_sub(bars.start)).collect();
        let cx = &self.run.as_ref()?.cx;
        Some(AccountReport {
            departures,
            ..cx.strategy().account_report(job.account, &equity_bars, &cx.heap)
        })
    }

    /// Like [`Self::run_simulations`]. If no trader could have made one leg's trades, all the legs run again.
    fn run_portfolio(
        &mut self,
        job: &Job,
        portfolio: &PortfolioJob,
        charts: &ChartCache,
        handle: &JobHandle,
    ) -> Box<JobOutput> {
        let (job_started, slow_call) = (Instant::now(), Arc::<SlowCall>::default());
        self.stall_detector.watch(handle.id, job.limits, job_started, Arc::default(), slow_call.clone());
        let bars = charts.for_job(job).bars.len();
        let watchdog = || {
            let mut watchdog = Watchdog::new(job.limits, job.reports_progress, handle, job_started, bars);
            watchdog.slow_call = slow_call.clone();
            watchdog
        };
        let Self { portfolio: current, scripts, is_second_run, .. } = self;
        let setup = RunSetup { job, portfolio, scripts, watchdog: &watchdog };
        let (mut samples_ns, mut output) = (Vec::new(), None);
        *is_second_run = false;
        for _ in 0..=job.extra_runs {
            let started = Instant::now();
            *current = None;
            let run = current.insert(PortfolioRun::new(job, portfolio, job.options, charts));
            run.run_to_end(&setup, charts);
            output = Some(run.results(job, portfolio));
            samples_ns.push(started.elapsed().as_nanos() as u64);
        }
        let mut output = Box::new(JobOutput { samples_ns, ..output.expect("there is at least one run") });
        if let Some(first) = current.as_ref().filter(|_| job.account != AccountDetail::Nothing) {
            let departures = first.departures();
            if departures.iter().any(Departures::any) {
                (*current, *is_second_run) = (None, true);
                let run =
                    current.insert(PortfolioRun::new(job, portfolio, job.options.for_account(), charts));
                run.run_to_end(&setup, charts);
            }
            current.iter_mut().for_each(|run| run.add_account_reports(job, &departures, &mut output));
        }
        *current = None;
        output
    }

    fn new_buffers(&self) -> RunBuffers {
        (Heap::new(self.scripts[0].texts), Broker::default(), Account::default())
    }

    fn take_buffers(&mut self) -> Option<RunBuffers> {
        self.run.take().map(|ScriptRun { cx, .. }| (cx.heap, cx.broker, cx.account))
    }
}
