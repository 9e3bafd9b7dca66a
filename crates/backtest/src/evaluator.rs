//! Runs jobs on the threads of a compiled script, returns their outcomes in order, and restarts it after a crash.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::engine::protocol::EngineReply;
use pineforge_runtime::engine::{Job, JobOutput};
use pineforge_transpiler::interface::ScriptKind;

use super::{CheckedScript, ProgramSession, check_profit_conversion, inputs, portfolio};
use crate::build::CompiledProgram;

/// The most pending jobs for each thread: enough that batches are full and no thread waits for work, and few enough
/// to bound memory use.
const MAX_PENDING_PER_THREAD: usize = 512;

/// Runs any number of jobs of one compiled script on one market.
///
/// The child process stays alive between calls, so later jobs can reuse the series that earlier ones computed.
pub struct Evaluator {
    pub script: Arc<CheckedScript>,
    pub program: CompiledProgram,
    pub data: Arc<LoadedMarket>,
    pub threads: usize,
    /// The idle child process. It is `None` before the first job, and whenever the process may be dead or busy.
    session: Option<ProgramSession>,
}

/// The items whose jobs were submitted, in order, each with its outcome once that has arrived.
type PendingJobs<T> = VecDeque<(T, Option<Result<Box<JobOutput>>>)>;

type OnDone<'a, T> = &'a mut dyn FnMut(T, Result<Box<JobOutput>>) -> Result<()>;

impl Evaluator {
    /// Makes an evaluator, which starts no process until its first job. `threads` defaults to one for each core.
    pub fn new(
        script: Arc<CheckedScript>,
        program: CompiledProgram,
        data: Arc<LoadedMarket>,
        threads: Option<usize>,
    ) -> Self {
        let threads = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
        Self { script, program, data, threads: threads.max(1), session: None }
    }

    /// Compiles `script`, and makes an evaluator for it as [`Self::new`] does.
    pub fn compile(
        script: &Arc<CheckedScript>,
        data: LoadedMarket,
        threads: Option<usize>,
        task: &Task,
    ) -> Result<Self> {
        Ok(Self::new(script.clone(), script.compile(task)?, Arc::new(data), threads))
    }

    /// Switches to `data`, and keeps the process. If the new chart is the start of the old one, the series that depend
    /// only on its prices are kept too.
    pub fn load(&mut self, data: Arc<LoadedMarket>) {
        // A process that has died is replaced at the next job.
        self.session.take_if(|session| session.load(Arc::new(data.market.clone())).is_err());
        self.data = data;
    }

    /// Runs one job, and reports how many of its bars are done.
    pub fn run_one(&mut self, job: Job, task: &Task) -> Result<JobOutput> {
        self.check_job(&job)?;
        // An idle process may have been killed since its last job, so its failure is retried once in a new one.
        let was_idle = self.session.is_some();
        let mut session = self.take_session()?;
        match session.run(&self.script, job.clone(), task) {
            Err(error) if was_idle && error.code == "harness_internal_error" => self.run_one(job, task),
            mut outcome => {
                self.session = session.is_alive().then_some(session);
                outcome.iter_mut().for_each(|outcome| self.set_bars_processed(outcome));
                outcome
            }
        }
    }

    /// Runs the job of each item, and passes the outcomes to `on_done` in the order of the items.
    ///
    /// Items are taken only as they are needed. A job that fails, even by crashing the process, does not affect the
    /// others.
    pub fn run_many<T>(
        &mut self,
        mut items: impl Iterator<Item = T>,
        job: impl Fn(&T) -> Result<Job>,
        task: &Task,
        mut on_done: impl FnMut(T, Result<Box<JobOutput>>) -> Result<()>,
    ) -> Result<()> {
        let (mut pending, max_pending) = (PendingJobs::new(), self.threads * MAX_PENDING_PER_THREAD);
        while self.run_until_crash(&mut items, max_pending, &mut pending, &job, task, &mut on_done)?.is_some()
        {
            // The process crashed. Any unanswered job may be the cause, so each one runs again by itself.
            for (item, outcome) in pending.drain(..) {
                if let Some(outcome) = outcome {
                    on_done(item, outcome)?;
                    continue;
                }
                let mut alone = PendingJobs::new();
                let crash =
                    self.run_until_crash(&mut [item].into_iter(), 1, &mut alone, &job, task, &mut on_done)?;
                if let Some((crash, (item, _))) = crash.zip(alone.pop_front()) {
                    // Ctrl-C reaches the program too, and is not the job's fault.
                    task.check_cancelled()?;
                    on_done(item, Err(crash))?;
                }
            }
        }
        task.check_cancelled()
    }

    /// Refuses a job that needs a column, a point value or exchange rates that the market lacks.
    pub fn check_job(&self, job: &Job) -> Result<()> {
        if let Some(portfolio) = &job.portfolio {
            return self
                .data
                .legs()
                .zip(&portfolio.legs)
                .filter(|((_, data), _)| !data.market.chart.bars.is_empty())
                .try_for_each(|((name, data), leg)| {
                    let settings = portfolio::leg_settings(job, leg, &self.data);
                    inputs::check_columns(&leg.inputs, &data.market)
                        .and_then(|()| check_profit_conversion(&data, &settings))
                        .map_err(|error| error.during(name))
                });
        }
        inputs::check_columns(&job.inputs, &self.data.market)?;
        let is_strategy = self.script.interface().kind == ScriptKind::Strategy;
        if is_strategy { check_profit_conversion(&self.data, &job.settings) } else { Ok(()) }
    }

    fn take_session(&mut self) -> Result<ProgramSession> {
        let start = || ProgramSession::start(&self.program, Arc::new(self.data.market.clone()), self.threads);
        self.session.take().map_or_else(start, Ok)
    }

    /// Submits jobs and delivers their outcomes until `items` run out or the process crashes.
    ///
    /// Returns the error of a crash, and then leaves the undelivered items in `pending`.
    fn run_until_crash<T>(
        &mut self,
        items: &mut dyn Iterator<Item = T>,
        max_pending: usize,
        pending: &mut PendingJobs<T>,
        job: &dyn Fn(&T) -> Result<Job>,
        task: &Task,
        on_done: OnDone<T>,
    ) -> Result<Option<Error>> {
        task.check_cancelled()?;
        // The session is put back only once it is idle, so an early return drops it and ends its remaining jobs.
        // Job ids are consecutive, and `first_id` is that of the front of `pending`.
        let (mut session, mut first_id) = (self.take_session()?, 0);
        loop {
            let sent = pending.len();
            // Refilling only a half-empty queue sends the jobs in batches.
            if sent <= max_pending / 2 {
                pending.extend(items.take(max_pending - sent).map(|item| (item, None)));
            }
            if pending.is_empty() {
                self.session = session.is_alive().then_some(session);
                return Ok(None);
            }
            if pending.len() > sent {
                let jobs = pending.range(sent..).map(|(item, _)| job(item)).collect::<Result<Vec<_>>>()?;
                jobs.iter().try_for_each(|job| self.check_job(job))?;
                match session.submit(jobs) {
                    Ok(id) => first_id = id - sent as u64,
                    Err(crash) => return Ok(Some(crash)),
                }
            }
            match session.poll() {
                Ok(Some(EngineReply::Done { job, outcome })) => {
                    let mut outcome =
                        outcome.map_err(|failure| session.failure_to_error(&self.script, failure));
                    outcome.iter_mut().for_each(|outcome| self.set_bars_processed(outcome));
                    pending[(job - first_id) as usize].1 = Some(outcome);
                }
                Ok(_) => {}
                Err(crash) => return Ok(Some(crash)),
            }
            while let Some(outcome) = pending.front_mut().and_then(|(_, outcome)| outcome.take())
                && let Some((item, _)) = pending.pop_front()
            {
                first_id += 1;
                on_done(item, outcome)?;
            }
            task.check_cancelled()?;
        }
    }

    /// Makes `bars_processed` count the input bars, before any aggregation, if the job ran on the whole chart.
    fn set_bars_processed(&self, outcome: &mut JobOutput) {
        if outcome.bars.len() == self.data.market.chart.bars.len() {
            outcome.results.score.summary.bars_processed = self.data.description.input_bars as u64;
        }
    }
}
