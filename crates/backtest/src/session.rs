//! Submits jobs to a running script, enforces deadlines and cancellation, and turns failures into errors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::format::Clock;
use pineforge_base::task::Task;
use pineforge_runtime::engine::live::LiveStep;
use pineforge_runtime::engine::protocol::{EngineReply, EngineRequest, LiveRequest};
use pineforge_runtime::engine::{FailureCause, Job, JobFailure, JobOutput};
use pineforge_runtime::market::{Market, PortfolioMarket};
use pineforge_runtime::site::SiteId;
use pineforge_transpiler::diagnostic::{Diagnostic, DiagnosticSeverity};

use super::CheckedScript;
use super::process::ScriptProcess;
use crate::build::CompiledProgram;

/// The longest wait for a reply, after which the caller can check for cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The time that a late or cancelled job has to stop and report its line and bar, before the process is killed.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// A running script with a market loaded. Unlike an [`Evaluator`](crate::Evaluator), it can change markets, and it
/// does not restart after a crash.
pub struct ProgramSession {
    process: ScriptProcess,
    next_id: u64,
    /// The loaded market's time zone, in which errors show times.
    timezone: String,
    /// The name and the time zone of each leg, if the market is a portfolio.
    legs: Vec<(String, String)>,
}

impl ProgramSession {
    pub fn start(program: &CompiledProgram, market: Arc<Market>, threads: usize) -> Result<Self> {
        let mut session = Self::without_market(program, threads, "")?;
        session.load(market)?;
        Ok(session)
    }

    /// Starts a program for a live run that warms up on `history`.
    pub fn start_live(program: &CompiledProgram, history: &Market) -> Result<Self> {
        let legs = history.portfolio.iter().flat_map(|portfolio| portfolio.names.iter().zip(&portfolio.legs));
        let legs = legs.map(|(name, leg)| (name.clone(), leg.chart.instrument.timezone.clone())).collect();
        Ok(Self { legs, ..Self::without_market(program, 1, &history.chart.instrument.timezone)? })
    }

    fn without_market(program: &CompiledProgram, threads: usize, timezone: &str) -> Result<Self> {
        Ok(Self {
            process: ScriptProcess::start(program, threads)?,
            next_id: 0,
            timezone: timezone.into(),
            legs: Vec::new(),
        })
    }

    /// Queues a request of a live run. [`Self::receive_live`] gives the answers, in order.
    pub fn send_live(&mut self, request: LiveRequest) -> Result<()> {
        self.process.send(&EngineRequest::Live(request))
    }

    pub fn receive_live(&mut self, task: &Task) -> Result<LiveStep> {
        loop {
            match self.poll()? {
                Some(EngineReply::Live(step)) => return Ok(*step),
                Some(EngineReply::Done { outcome, .. }) => {
                    return Ok(LiveStep { failure: outcome.err(), ..LiveStep::default() });
                }
                _ => task.check_cancelled()?,
            }
        }
    }

    /// Sets the market of the jobs submitted from now on.
    pub fn load(&mut self, mut market: Arc<Market>) -> Result<()> {
        self.timezone.clone_from(&market.chart.instrument.timezone);
        self.legs.clear();
        if let Some(PortfolioMarket { legs, names, .. }) =
            Arc::make_mut(&mut market).portfolio.as_mut().map(Arc::make_mut)
        {
            for (leg, name) in legs.drain(..).zip(names) {
                self.legs.push((name.clone(), leg.chart.instrument.timezone.clone()));
                self.process.send(&EngineRequest::LoadLeg(leg))?;
            }
        }
        self.process.send(&EngineRequest::Load(market))
    }

    /// Queues jobs for the program's threads, and returns the id of the first. The ids are consecutive.
    pub fn submit(&mut self, jobs: impl IntoIterator<Item = Job>) -> Result<u64> {
        let first = self.next_id;
        let jobs: Vec<_> = (first..).zip(jobs).collect();
        self.next_id += jobs.len() as u64;
        self.process.send(&EngineRequest::Run(jobs)).map(|()| first)
    }

    pub fn is_alive(&mut self) -> bool {
        self.process.is_alive()
    }

    /// Returns the next reply about any submitted job, or `None` if none comes within `POLL_INTERVAL`.
    ///
    /// A stalled job cannot be interrupted, so the process is killed and the job is reported as failed.
    pub fn poll(&mut self) -> Result<Option<EngineReply>> {
        Ok(match self.process.receive(POLL_INTERVAL)? {
            Some(EngineReply::Stalled { job, failure }) => {
                self.process.kill();
                Some(EngineReply::Done { job, outcome: Err(failure) })
            }
            reply => reply,
        })
    }

    /// Runs one job to its end, and reports its progress to `task`.
    pub fn run(&mut self, script: &CheckedScript, job: Job, task: &Task) -> Result<JobOutput> {
        task.check_cancelled()?;
        let deadline = job.limits.time.and_then(|limit| Instant::now().checked_add(limit));
        // This holds the time at which the job should stop, and the failure to report if it has to be killed.
        let mut stopping = deadline.map(|at| (at, FailureCause::Deadline, "the run took too long"));
        let id = self.submit([Job { reports_progress: true, ..job }])?;
        let mut cancelled = false;
        loop {
            match self.poll()? {
                Some(EngineReply::Done { job, outcome }) if job == id => {
                    return outcome
                        .map(|outcome| *outcome)
                        .map_err(|failure| self.failure_to_error(script, failure));
                }
                Some(EngineReply::Progress { job, bars_done, bars }) if job == id => {
                    task.count(bars_done as u64, bars as u64, "bars");
                }
                _ => {}
            }
            if !cancelled && task.is_cancelled() {
                self.process.send(&EngineRequest::Cancel)?;
                (cancelled, stopping) =
                    (true, Some((Instant::now(), FailureCause::Cancelled, "the run was cancelled")));
            }
            if let Some((since, cause, message)) = stopping
                && since.elapsed() > GRACE_PERIOD
            {
                self.process.kill();
                return Err(self.failure_to_error(
                    script,
                    JobFailure { cause, message: message.into(), site: SiteId::NONE, bar: None, leg: None },
                ));
            }
        }
    }

    /// Converts a job's failure to an error that shows the Pine line and names the bar.
    pub fn failure_to_error(&self, script: &CheckedScript, failure: JobFailure) -> Error {
        match failure.leg.and_then(|leg| Some((leg.script, self.legs.get(leg.index)?))) {
            Some((position, (name, timezone))) => {
                let script = script.linked_scripts().get(position).map_or(script, |script| script);
                describe_failure(script, failure, timezone).during(name).arg("leg", name)
            }
            // A site means nothing without its script.
            None if script.linked_scripts().len() > 1 => {
                describe_failure(script, JobFailure { site: SiteId::NONE, ..failure }, &self.timezone)
            }
            None => describe_failure(script, failure, &self.timezone),
        }
    }
}

fn describe_failure(script: &CheckedScript, failure: JobFailure, timezone: &str) -> Error {
    let (code, hint) = match failure.cause {
        FailureCause::Script => ("strategy_runtime_error", None),
        FailureCause::MissingData => return Error::input("feed_missing", failure.message),
        FailureCause::Loop => ("loop_limit", Some("if it does end, allow it more with --timeout")),
        FailureCause::Deadline => ("timeout", None),
        FailureCause::Cancelled => ("cancelled", None),
        FailureCause::Bug => {
            let hint = "this is a bug in pineforge, not in your script; please report it with the script";
            ("harness_internal_error", Some(hint))
        }
    };
    let mut error =
        Error { hint: hint.map(Into::into), ..Error::new(ErrorKind::Run, code, &failure.message) };
    let bar =
        failure.bar.map(|(index, time)| format!("on bar {index} ({})", Clock::new(timezone).zoned(time)));
    if let Some((index, time)) = failure.bar {
        error = error.arg("bar_index", index.to_string()).arg("time", time.to_string());
    }
    let place = script.locate(failure.site);
    let line = script.describe_lines(&[failure.site]).map(|line| format!("at {line}"));
    if let Some(place) = place {
        error = error.arg("line", place.line.to_string());
        let (severity, message, label) = (DiagnosticSeverity::Error, failure.message, bar.clone());
        error.diagnostics.push(Diagnostic { severity, code, message, label, hint: None, place });
    }
    let context: Vec<_> = [Some("the script stopped".into()), line, bar].into_iter().flatten().collect();
    error.during(context.join(" "))
}
