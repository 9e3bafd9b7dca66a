//! Reports a running job's progress, and stops the job if it is cancelled, passes its deadline or loops too
//! long.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::slow_call::SlowCall;

/// The number of loop passes between two checks of the limits.
const PASSES_PER_CHECK: u32 = 4096;
const MAX_PASSES_PER_BAR: u64 = 200_000_000;
pub const MAX_TIME_PER_BAR: Duration = Duration::from_secs(30);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The time limit of the whole job.
    pub time: Option<Duration>,
    /// Whether to stop loops and slow calls that run for very long on one bar.
    pub loops: bool,
    /// The memory limit for strings, collections and objects.
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: None, loops: true, memory_bytes: 2 << 30 }
    }
}

/// The reason that a job failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureCause {
    /// A Pine runtime error, such as an index out of bounds.
    #[default]
    Script,
    /// The script asked for data that the market lacks.
    MissingData,
    /// A loop or a slow call passed the limits on one bar.
    Loop,
    Deadline,
    Cancelled,
    /// A bug in pineforge.
    Bug,
}

/// Tells the sender of the job `id` how many of its bars are done.
pub type ReportProgress = fn(id: u64, bars_done: usize, bars: usize);

/// Tells whether the sender has cancelled since the token was made.
#[derive(Clone)]
pub struct CancellationToken {
    cancellations: Arc<AtomicU64>,
    count_at_start: u64,
}

impl CancellationToken {
    /// The sender adds one to `cancellations` each time that it cancels.
    pub fn new(cancellations: &Arc<AtomicU64>) -> Self {
        Self { cancellations: cancellations.clone(), count_at_start: cancellations.load(Ordering::Relaxed) }
    }

    fn is_cancelled(&self) -> bool {
        self.cancellations.load(Ordering::Relaxed) != self.count_at_start
    }
}

/// Connects a job to the process that sent it.
#[derive(Clone)]
pub struct JobHandle {
    pub id: u64,
    pub cancellation: CancellationToken,
    pub report_progress: ReportProgress,
}

/// Enforces a job's time and loop limits, from the thread that runs the script.
pub struct Watchdog {
    pub passes_until_check: u32,
    /// Why the run failed, if it has.
    pub cause: FailureCause,
    pub slow_call: Arc<SlowCall>,
    handle: Option<JobHandle>,
    bars: usize,
    /// The instant at which the job must stop, and the time limit that it came from.
    deadline: Option<(Instant, Duration)>,
    next_progress: Option<Instant>,
    limits_loops: bool,
    loop_usage: Option<LoopUsage>,
}

/// The time and passes that loops have used on one bar, counted from the first check on that bar.
struct LoopUsage {
    bar: usize,
    since: Instant,
    passes: u64,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self {
            passes_until_check: PASSES_PER_CHECK,
            cause: FailureCause::Script,
            slow_call: Arc::default(),
            handle: None,
            bars: 0,
            deadline: None,
            next_progress: None,
            limits_loops: true,
            loop_usage: None,
        }
    }
}

impl Watchdog {
    pub fn new(
        limits: Limits,
        reports_progress: bool,
        handle: &JobHandle,
        started: Instant,
        bars: usize,
    ) -> Self {
        Self {
            handle: Some(handle.clone()),
            bars,
            deadline: limits.time.and_then(|limit| Some((started.checked_add(limit)?, limit))),
            next_progress: reports_progress.then(|| Instant::now() + PROGRESS_INTERVAL),
            limits_loops: limits.loops,
            ..Self::default()
        }
    }

    /// Gives the next update of a live run the whole of the limits on one bar.
    pub fn restart_bar(&mut self) {
        self.loop_usage = None;
    }

    /// Reports progress up to the chart's `bar` if a report is due, and fails a run that is cancelled or late.
    pub fn check(&mut self, bar: usize) {
        let Some(handle) = &self.handle else { return };
        if handle.cancellation.is_cancelled() {
            self.stop(FailureCause::Cancelled, "the run was cancelled");
        }
        if let Some(due) = &mut self.next_progress
            && Instant::now() >= *due
        {
            *due = Instant::now() + PROGRESS_INTERVAL;
            (handle.report_progress)(handle.id, bar, self.bars);
        }
        if let Some((deadline, limit)) = self.deadline
            && Instant::now() >= deadline
        {
            self.stop(FailureCause::Deadline, &deadline_message(limit));
        }
    }

    /// Ends the run if loops have gone on for too long on `bar`, which may be a request's.
    pub fn check_loops(&mut self, bar: usize) {
        self.passes_until_check = PASSES_PER_CHECK;
        match &mut self.loop_usage {
            Some(loop_usage) if loop_usage.bar == bar && self.limits_loops => {
                loop_usage.passes += u64::from(PASSES_PER_CHECK);
                let spent = if loop_usage.passes >= MAX_PASSES_PER_BAR {
                    format!("{} million passes", MAX_PASSES_PER_BAR / 1_000_000)
                } else if loop_usage.since.elapsed() >= MAX_TIME_PER_BAR {
                    format!("{} seconds", MAX_TIME_PER_BAR.as_secs())
                } else {
                    return;
                };
                self.stop(FailureCause::Loop, &format!("this loop has not ended after {spent} on one bar"));
            }
            other => *other = Some(LoopUsage { bar, since: Instant::now(), passes: 0 }),
        }
    }

    fn stop(&mut self, cause: FailureCause, message: &str) -> ! {
        self.cause = cause;
        fail!("{message}")
    }
}

pub fn deadline_message(limit: Duration) -> String {
    format!("the run took longer than {} s", limit.as_secs_f64())
}
