//! A live program with a market loaded, which runs any number of jobs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::format::Clock;
use pineforge_base::task::Task;
use pineforge_runtime::engine::protocol::{Reply, Request};
use pineforge_runtime::engine::{Cause, Failure, Job, Outcome};
use pineforge_runtime::market::Market;
use pineforge_runtime::site::SiteId;
use pineforge_transpiler::diagnostic::{Diagnostic, Severity};

use super::Script;
use super::process::Process;
use crate::build::Program;

/// How often the caller is asked whether to go on while the program is silent.
const POLL: Duration = Duration::from_millis(100);
/// How long the program has to stop by itself, with a line and a bar, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Session {
    process: Process,
    next_id: u64,
    /// Of the loaded market, for the times in errors.
    timezone: String,
}

impl Session {
    pub fn start(program: &Program, market: Arc<Market>, threads: usize) -> Result<Self> {
        let mut session =
            Self { process: Process::start(program, threads)?, next_id: 0, timezone: String::new() };
        session.load(market)?;
        Ok(session)
    }

    /// Sets the market of the jobs submitted from now on.
    pub fn load(&mut self, market: Arc<Market>) -> Result<()> {
        self.timezone.clone_from(&market.chart.instrument.timezone);
        self.process.send(&Request::Load(market))
    }

    /// Queues jobs for the program's threads, and returns the id of the first. The others follow it.
    pub fn submit(&mut self, jobs: impl IntoIterator<Item = Job>) -> Result<u64> {
        let first = self.next_id;
        let jobs: Vec<_> = (first..).zip(jobs).collect();
        self.next_id += jobs.len() as u64;
        self.process.send(&Request::Run(jobs)).map(|()| first)
    }

    pub fn is_alive(&mut self) -> bool {
        self.process.is_alive()
    }

    /// The next word on any submitted job, unless none comes within a moment. A job that has
    /// stalled fails, and takes the program with it.
    pub fn poll(&mut self) -> Result<Option<Reply>> {
        Ok(match self.process.receive(POLL)? {
            Some(Reply::Stalled { job, failure }) => {
                self.process.kill();
                Some(Reply::Done { job, outcome: Err(failure) })
            }
            reply => reply,
        })
    }

    pub fn run(&mut self, script: &Script, job: Job, task: &Task) -> Result<Outcome> {
        task.check_cancelled()?;
        let deadline = job.limits.time.and_then(|limit| Instant::now().checked_add(limit));
        let mut stopping = deadline.map(|at| (at, Cause::Deadline, "the run took too long"));
        let id = self.submit([Job { reports_progress: true, ..job }])?;
        let mut cancelled = false;
        loop {
            match self.poll()? {
                Some(Reply::Done { job, outcome }) if job == id => {
                    return outcome.map(|outcome| *outcome).map_err(|failure| self.explain(script, failure));
                }
                Some(Reply::Progress { job, bars_done, bars }) if job == id => {
                    task.count(bars_done as u64, bars as u64, "bars");
                }
                _ => {}
            }
            if !cancelled && task.is_cancelled() {
                self.process.send(&Request::Cancel)?;
                (cancelled, stopping) =
                    (true, Some((Instant::now(), Cause::Cancelled, "the run was cancelled")));
            }
            if let Some((since, cause, message)) = stopping
                && since.elapsed() > GRACE
            {
                self.process.kill();
                return Err(self.explain(
                    script,
                    Failure { cause, message: message.into(), site: SiteId::NONE, bar: None },
                ));
            }
        }
    }

    /// A job's failure as an error that shows the Pine line and names the bar.
    pub fn explain(&self, script: &Script, failure: Failure) -> Error {
        let (code, hint) = match failure.cause {
            Cause::Script => ("strategy_runtime_error", None),
            Cause::MissingData => return Error::input("feed_missing", failure.message),
            Cause::Loop => ("loop_limit", Some("if it does end, allow it more with --timeout")),
            Cause::Deadline => ("timeout", None),
            Cause::Cancelled => ("cancelled", None),
            Cause::Bug => {
                let hint = "this is a bug in pineforge, not in your script; please report it with the script";
                ("harness_internal_error", Some(hint))
            }
        };
        let mut error =
            Error { hint: hint.map(Into::into), ..Error::new(ErrorKind::Run, code, &failure.message) };
        let bar = failure
            .bar
            .map(|(index, time)| format!("on bar {index} ({})", Clock::new(&self.timezone).zoned(time)));
        if let Some((index, time)) = failure.bar {
            error = error.arg("bar_index", index.to_string()).arg("time", time.to_string());
        }
        let place = script.locate(failure.site);
        let line = place.as_ref().map(|place| format!("at line {}", place.line));
        if let Some(place) = place {
            error = error.arg("line", place.line.to_string());
            let (severity, message, label) = (Severity::Error, failure.message, bar.clone());
            error.diagnostics.push(Diagnostic { severity, code, message, label, hint: None, place });
        }
        let words: Vec<_> = [Some("the script stopped".into()), line, bar].into_iter().flatten().collect();
        error.during(words.join(" "))
    }
}
