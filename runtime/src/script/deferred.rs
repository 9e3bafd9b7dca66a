//! Holds back what goes wrong in signals, which run ahead of the script, until the script reaches that point.

use std::mem;

use super::context::Context;
use super::watchdog::FailureCause;
use crate::base::site::SiteId;

/// The problems that the script has not reached yet.
pub struct DeferredProblems {
    /// The number of the call that is running. The calls that can fail are numbered in the script's order.
    pub(crate) call: u32,
    /// The call that failed as the signals were first described, or `u32::MAX`.
    pub(crate) failed_call: u32,
    /// The first bar with a problem, or `usize::MAX`.
    pub(crate) first_bar: usize,
    /// Each problem after its bar and call, in that order.
    pending: Vec<((usize, u32), Problem)>,
}

pub(crate) enum Problem {
    Failure { message: String, site: SiteId, cause: FailureCause },
    MissingData(String),
    Warning(String),
}

impl Default for DeferredProblems {
    fn default() -> Self {
        Self { call: 0, failed_call: u32::MAX, first_bar: usize::MAX, pending: Vec::new() }
    }
}

impl DeferredProblems {
    pub(crate) fn add(&mut self, bar: usize, problem: Problem) {
        let position = self.pending.partition_point(|(earlier, _)| *earlier <= (bar, self.call));
        self.pending.insert(position, ((bar, self.call), problem));
        self.first_bar = self.first_bar.min(bar);
    }

    /// The first bar on which a signal fails.
    pub(crate) fn failing_bar(&self) -> Option<usize> {
        let failure = self.pending.iter().find(|(_, problem)| matches!(problem, Problem::Failure { .. }));
        failure.map(|&((bar, _), _)| bar)
    }
}

impl Context {
    /// Notes the number of the signal's call that comes next.
    #[inline]
    pub fn begin_call(&mut self, call: f64) {
        self.deferred.call = call as u32;
    }

    /// Like [`Self::begin_call`], and returns whether to make the call.
    #[inline(never)]
    pub fn try_call(&mut self, call: f64) -> bool {
        self.begin_call(call);
        self.deferred.call < self.deferred.failed_call
    }

    /// Holds back the failure that was just caught, until the script reaches `bar`.
    pub(crate) fn defer_failure(&mut self, bar: usize, message: String) {
        let (site, cause) = (self.site, mem::take(&mut self.watchdog.cause));
        self.deferred.add(bar, Problem::Failure { message, site, cause });
    }

    /// Reports this bar's problems of the calls up to `call`, which the script would have made by now.
    #[inline]
    pub fn reach_call(&mut self, call: f64) {
        if self.frame.index == self.deferred.first_bar {
            self.report_problems(call as u32);
        }
    }

    #[cold]
    fn report_problems(&mut self, call: u32) {
        let mut due = mem::take(&mut self.deferred.pending);
        self.deferred.pending = due.split_off(due.partition_point(|(at, _)| *at <= (self.frame.index, call)));
        self.deferred.first_bar = self.deferred.pending.first().map_or(usize::MAX, |&((bar, _), _)| bar);
        for (_, problem) in due {
            match problem {
                Problem::Failure { message, site, cause } => {
                    (self.site, self.watchdog.cause) = (site, cause);
                    fail!("{message}")
                }
                Problem::MissingData(description) => self.requests.note_missing(description),
                Problem::Warning(warning) => self.requests.warn(warning),
            }
        }
    }
}
