//! Runs any number of jobs on all threads, and hands back their outcomes in order.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::engine::protocol::Reply;
use pineforge_runtime::engine::{Job, Outcome};
use pineforge_transpiler::interface::ScriptKind;

use super::{Script, Session, check_money, inputs};
use crate::build::Program;

/// Enough that no thread waits for work, and few enough that memory stays flat.
const JOBS_AHEAD_PER_THREAD: usize = 256;

/// A live program with one market. The series that its jobs share last from one call to the next.
pub struct Evaluator {
    pub script: Arc<Script>,
    pub program: Program,
    pub data: Arc<LoadedMarket>,
    pub threads: usize,
    /// Absent until it is needed, and whenever it may have died or be busy.
    session: Option<Session>,
}

/// Items whose jobs were sent, each with its outcome once that has come.
type Pending<T> = VecDeque<(T, Option<Result<Box<Outcome>>>)>;

type OnDone<'a, T> = &'a mut dyn FnMut(T, Result<Box<Outcome>>) -> Result<()>;

impl Evaluator {
    /// Without `threads`, there is one for each core.
    pub fn new(
        script: Arc<Script>,
        program: Program,
        data: Arc<LoadedMarket>,
        threads: Option<usize>,
    ) -> Self {
        let threads = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
        Self { script, program, data, threads: threads.max(1), session: None }
    }

    /// The same, with the script compiled first.
    pub fn compile(
        script: &Arc<Script>,
        data: LoadedMarket,
        threads: Option<usize>,
        task: &Task,
    ) -> Result<Self> {
        Ok(Self::new(script.clone(), script.compile(task)?, Arc::new(data), threads))
    }

    /// Another of the same program, on other bars.
    pub fn on(&self, data: Arc<LoadedMarket>) -> Self {
        Self::new(self.script.clone(), self.program.clone(), data, Some(self.threads))
    }

    /// Runs one job, and reports how many of its bars are done.
    pub fn run_one(&mut self, job: Job, task: &Task) -> Result<Outcome> {
        self.check(&job)?;
        // A program that was idle may have been killed meanwhile.
        let was_idle = self.session.is_some();
        let mut session = self.take_session()?;
        match session.run(&self.script, job.clone(), task) {
            Err(error) if was_idle && error.code == "harness_internal_error" => self.run_one(job, task),
            mut outcome => {
                self.session = session.is_alive().then_some(session);
                outcome.iter_mut().for_each(|outcome| self.count_bars(outcome));
                outcome
            }
        }
    }

    /// Runs the job of each item, drawing items only as they are needed. A job that fails, even by
    /// taking the program down, fails alone.
    pub fn run<T>(
        &mut self,
        mut items: impl Iterator<Item = T>,
        job: impl Fn(&T) -> Result<Job>,
        task: &Task,
        mut on_done: impl FnMut(T, Result<Box<Outcome>>) -> Result<()>,
    ) -> Result<()> {
        let (mut pending, ahead) = (Pending::new(), self.threads * JOBS_AHEAD_PER_THREAD);
        while self.pump(&mut items, ahead, &mut pending, &job, task, &mut on_done)?.is_some() {
            // The program died, and any of the unanswered jobs may have killed it.
            for (item, outcome) in pending.drain(..) {
                if let Some(outcome) = outcome {
                    on_done(item, outcome)?;
                    continue;
                }
                let mut alone = Pending::new();
                let death = self.pump(&mut [item].into_iter(), 1, &mut alone, &job, task, &mut on_done)?;
                if let Some((death, (item, _))) = death.zip(alone.pop_front()) {
                    // Ctrl-C reaches the program too, and is not the job's fault.
                    task.check_cancelled()?;
                    on_done(item, Err(death))?;
                }
            }
        }
        task.check_cancelled()
    }

    fn check(&self, job: &Job) -> Result<()> {
        inputs::check_columns(&job.inputs, &self.data.market)?;
        let is_strategy = self.script.interface().kind == ScriptKind::Strategy;
        if is_strategy { check_money(&self.data, &job.settings) } else { Ok(()) }
    }

    fn take_session(&mut self) -> Result<Session> {
        let start = || Session::start(&self.program, Arc::new(self.data.market.clone()), self.threads);
        self.session.take().map_or_else(start, Ok)
    }

    /// Goes on until the items are done or the program dies. Returns the cause of death, if it did.
    fn pump<T>(
        &mut self,
        items: &mut dyn Iterator<Item = T>,
        ahead: usize,
        pending: &mut Pending<T>,
        job: &dyn Fn(&T) -> Result<Job>,
        task: &Task,
        on_done: OnDone<T>,
    ) -> Result<Option<Error>> {
        task.check_cancelled()?;
        // Put back only when it is idle, so an early return ends the jobs that it still has.
        let (mut session, mut first_id) = (self.take_session()?, 0);
        loop {
            let sent = pending.len();
            if sent <= ahead / 2 {
                pending.extend(items.take(ahead - sent).map(|item| (item, None)));
            }
            if pending.is_empty() {
                self.session = session.is_alive().then_some(session);
                return Ok(None);
            }
            if pending.len() > sent {
                let jobs = pending.range(sent..).map(|(item, _)| job(item)).collect::<Result<Vec<_>>>()?;
                jobs.iter().try_for_each(|job| self.check(job))?;
                match session.submit(jobs) {
                    Ok(id) => first_id = id - sent as u64,
                    Err(death) => return Ok(Some(death)),
                }
            }
            match session.poll() {
                Ok(Some(Reply::Done { job, outcome })) => {
                    let mut outcome = outcome.map_err(|failure| session.explain(&self.script, failure));
                    outcome.iter_mut().for_each(|outcome| self.count_bars(outcome));
                    pending[(job - first_id) as usize].1 = Some(outcome);
                }
                Ok(_) => {}
                Err(death) => return Ok(Some(death)),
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

    /// A report counts the bars as they were given, before any aggregation, unless it ran on only some.
    fn count_bars(&self, outcome: &mut Outcome) {
        if outcome.bars.len() == self.data.market.chart.bars.len() {
            outcome.results.score.summary.bars_processed = self.data.description.input_bars as u64;
        }
    }
}
