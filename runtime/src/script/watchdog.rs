//! Keeps an eye on a running job: its progress, its deadline, its loops, and whether it is still wanted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// How many passes of loops go by between two looks.
const PASSES_PER_LOOK: u32 = 4096;
const MAX_PASSES_PER_BAR: u64 = 200_000_000;
const MAX_LOOPING_PER_BAR: Duration = Duration::from_secs(30);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// For the whole job.
    pub time: Option<Duration>,
    /// Whether to stop loops that run for very long on one bar.
    pub loops: bool,
    /// For strings, collections and objects.
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: None, loops: true, memory_bytes: 2 << 30 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// An error of Pine's.
    #[default]
    Script,
    /// The script asked for data that the market lacks.
    MissingData,
    Loop,
    Deadline,
    Cancelled,
    /// A fault of ours.
    Bug,
}

/// Tells the sender of the job `id` how many of its bars are done.
pub type ReportProgress = fn(id: u64, bars_done: usize, bars: usize);

/// A job's line to the process that sent it.
#[derive(Clone)]
pub struct Errand {
    pub id: u64,
    /// How often the sender has cancelled, and how often it had when it sent this job.
    cancellations: (Arc<AtomicU64>, u64),
    report_progress: ReportProgress,
}

impl Errand {
    pub fn new(id: u64, cancellations: &Arc<AtomicU64>, report_progress: ReportProgress) -> Self {
        Self {
            id,
            cancellations: (cancellations.clone(), cancellations.load(Ordering::Relaxed)),
            report_progress,
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancellations.0.load(Ordering::Relaxed) != self.cancellations.1
    }
}

pub struct Watch {
    pub passes_until_look: u32,
    /// Why the run failed, if it has.
    pub cause: Cause,
    errand: Option<Errand>,
    bars: usize,
    deadline: Option<(Instant, Duration)>,
    next_progress: Option<Instant>,
    limits_loops: bool,
    looping: Option<Looping>,
}

/// The loops of one bar, since they were first looked at.
struct Looping {
    bar: usize,
    since: Instant,
    passes: u64,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            passes_until_look: PASSES_PER_LOOK,
            cause: Cause::Script,
            errand: None,
            bars: 0,
            deadline: None,
            next_progress: None,
            limits_loops: true,
            looping: None,
        }
    }
}

impl Watch {
    pub fn new(
        limits: Limits,
        reports_progress: bool,
        errand: &Errand,
        started: Instant,
        bars: usize,
    ) -> Self {
        Self {
            errand: Some(errand.clone()),
            bars,
            deadline: limits.time.and_then(|limit| Some((started.checked_add(limit)?, limit))),
            next_progress: reports_progress.then(|| Instant::now() + PROGRESS_INTERVAL),
            limits_loops: limits.loops,
            ..Self::default()
        }
    }

    /// Reports that the chart's `bar` has been reached, and ends a run that must not go on.
    pub fn look(&mut self, bar: usize) {
        let Some(errand) = &self.errand else { return };
        if errand.is_cancelled() {
            self.stop(Cause::Cancelled, "the run was cancelled");
        }
        if let Some(due) = &mut self.next_progress
            && Instant::now() >= *due
        {
            *due = Instant::now() + PROGRESS_INTERVAL;
            (errand.report_progress)(errand.id, bar, self.bars);
        }
        if let Some((deadline, limit)) = self.deadline
            && Instant::now() >= deadline
        {
            self.stop(Cause::Deadline, &format!("the run took longer than {} s", limit.as_secs_f64()));
        }
    }

    /// Ends the run if loops have gone on for too long on `bar`, which may be a request's.
    pub fn look_at_loops(&mut self, bar: usize) {
        self.passes_until_look = PASSES_PER_LOOK;
        match &mut self.looping {
            Some(looping) if looping.bar == bar && self.limits_loops => {
                looping.passes += u64::from(PASSES_PER_LOOK);
                let spent = if looping.passes >= MAX_PASSES_PER_BAR {
                    format!("{} million passes", MAX_PASSES_PER_BAR / 1_000_000)
                } else if looping.since.elapsed() >= MAX_LOOPING_PER_BAR {
                    format!("{} seconds", MAX_LOOPING_PER_BAR.as_secs())
                } else {
                    return;
                };
                self.stop(Cause::Loop, &format!("this loop has not ended after {spent} on one bar"));
            }
            other => *other = Some(Looping { bar, since: Instant::now(), passes: 0 }),
        }
    }

    fn stop(&mut self, cause: Cause, message: &str) -> ! {
        self.cause = cause;
        fail!("{message}")
    }
}
