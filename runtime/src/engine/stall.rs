//! Finds a worker that is stuck in a slow call, and so cannot check its own limits.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::JobFailure;
use crate::base::market::Feed;
use crate::script::slow_call::{SlowCall, SlowCallBar};
use crate::script::watchdog::{FailureCause, Limits, MAX_TIME_PER_BAR, deadline_message};

/// How long a job has to notice its own deadline. Reporting a stall instead ends the process, and its other
/// jobs with it.
const DEADLINE_GRACE: Duration = Duration::from_secs(1);

/// Holds the run that one worker is on, for another thread to poll.
#[derive(Default)]
pub struct StallDetector(Mutex<Option<WatchedRun>>);

struct WatchedRun {
    job: u64,
    limits: Limits,
    job_started: Instant,
    chart: Arc<Feed>,
    slow_call: Arc<SlowCall>,
    /// The last bar on which a poll found a slow call, and the time of the first such poll on that bar.
    first_seen: Option<(SlowCallBar, Instant)>,
}

impl StallDetector {
    pub fn watch(
        &self,
        job: u64,
        limits: Limits,
        job_started: Instant,
        chart: Arc<Feed>,
        slow_call: Arc<SlowCall>,
    ) {
        *self.lock() = Some(WatchedRun { job, limits, job_started, chart, slow_call, first_seen: None });
    }

    pub fn end_watch(&self) {
        *self.lock() = None;
    }

    /// The id and the failure of the job, if it has stalled. Each stall is reported once.
    ///
    /// Two polls that find the same bar prove that it has lasted from one to the other, whether in one
    /// call or in many. So a run that is merely slow is never reported.
    pub fn poll(&self, now: Instant) -> Option<(u64, JobFailure)> {
        let mut watched = self.lock();
        let run = watched.as_mut()?;
        let (site, bar) = run.slow_call.current()?;
        run.first_seen.take_if(|(earlier, _)| *earlier != bar);
        let (_, since) = *run.first_seen.get_or_insert((bar, now));
        let (cause, message) = match run.limits.time {
            Some(limit) if now - run.job_started >= limit.saturating_add(DEADLINE_GRACE) => {
                (FailureCause::Deadline, deadline_message(limit))
            }
            _ if run.limits.loops && now - since >= MAX_TIME_PER_BAR => (
                FailureCause::Loop,
                format!("one bar has not ended after {} seconds", MAX_TIME_PER_BAR.as_secs()),
            ),
            _ => return None,
        };
        let bar = run.chart.bars.get(bar.chart_index).map(|chart_bar| (bar.chart_index, chart_bar.time));
        Some((watched.take()?.job, JobFailure { cause, message, site, bar, leg: None }))
    }

    fn lock(&self) -> MutexGuard<'_, Option<WatchedRun>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::site::SiteId;
    use crate::script::output::testing::context;

    /// Polls inside a slow call on each of `bars`, 20 seconds apart. Returns the first failure.
    fn poll_on(bars: &[usize], limits: Limits) -> Option<(FailureCause, SiteId, (usize, i64))> {
        let (mut cx, detector, mut now) = (context(5), StallDetector::default(), Instant::now());
        detector.watch(7, limits, now, cx.frame.feed.clone(), cx.watchdog.slow_call.clone());
        bars.iter().find_map(|&bar| {
            now += Duration::from_secs(20);
            cx.frame.move_to(bar);
            assert!(detector.poll(now).is_none(), "no call is in progress");
            let (_, failure) = cx.at(SiteId(3)).slow_function(|cx| {
                cx.at(SiteId(4)).slow_function(|cx| cx.at(SiteId(5)).slow_call(|_| {}));
                detector.poll(now)
            })?;
            Some((failure.cause, failure.site, failure.bar?))
        })
    }

    #[test]
    fn only_a_bar_that_outlasts_the_limit_is_a_stall() {
        let limits = Limits::default();
        assert_eq!(poll_on(&[0, 0, 1, 1, 2, 2, 3], limits), None);
        assert_eq!(poll_on(&[0, 1, 1, 1], limits), Some((FailureCause::Loop, SiteId(3), (1, 2000))));
    }

    #[test]
    fn a_timeout_takes_the_place_of_the_limit() {
        let limits = Limits { time: Some(Duration::from_secs(90)), loops: false, ..Limits::default() };
        assert_eq!(poll_on(&[1; 4], limits), None);
        assert_eq!(poll_on(&[1; 5], limits), Some((FailureCause::Deadline, SiteId(3), (1, 2000))));
    }
}
