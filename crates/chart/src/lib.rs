//! A chart that assistants and programs can read and change.
//!
//! A [`ChartDataSource`] is either the [`local`] chart, which runs Pine itself, or the chart in TradingView
//! [`desktop`]. [`analysis`] describes a chart's bars, `picture` draws the local chart, [`session`] stores a chart,
//! and [`reply`] formats values for tool replies.

pub mod analysis;
pub mod desktop;
pub mod local;
mod picture;
pub mod reply;
pub mod session;
pub mod source;

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};

pub use local::{LocalChart, during_replay, ends_early};
pub use session::ChartSession;
pub use source::ChartDataSource;

/// How often a call that is waiting for the chart checks whether it has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A [`ChartDataSource`] behind a lock. Unlike with a plain mutex, the wait can time out or be cancelled.
pub struct SharedChart {
    /// `None` while a [`ChartGuard`] holds the source.
    source: Mutex<Option<Box<dyn ChartDataSource>>>,
    source_returned: Condvar,
    max_wait: Duration,
    /// Updated as each guard is dropped, so that it can be read without waiting for the source.
    is_replaying: AtomicBool,
}

impl SharedChart {
    /// A call that waits longer than `max_wait` for the chart fails with `chart_busy`.
    pub fn new(source: impl ChartDataSource, max_wait: Duration) -> Arc<Self> {
        let source: Mutex<Option<Box<dyn ChartDataSource>>> = Mutex::new(Some(Box::new(source)));
        Arc::new(Self { source, source_returned: Condvar::new(), max_wait, is_replaying: false.into() })
    }

    /// Whether the last call left the chart in a replay.
    pub fn is_replaying(&self) -> bool {
        self.is_replaying.load(Ordering::SeqCst)
    }

    /// Returns a copy of the local chart's layout, or `None` for another source.
    pub fn layout(&self, call: &Call) -> Result<Option<local::ChartLayout>> {
        Ok(self.lock(call)?.as_local().map(|chart| chart.layout().clone()))
    }

    /// Waits until no other call holds the source, and takes it.
    pub fn lock(&self, call: &Call) -> Result<ChartGuard<'_>> {
        let (started, mut slot) = (Instant::now(), self.lock_slot());
        while slot.is_none() {
            call.check_cancelled()?;
            if started.elapsed() > self.max_wait {
                let message = format!("other calls kept the chart for {} seconds", self.max_wait.as_secs());
                return Err(Error::input("chart_busy", message).hint("try again when they have ended"));
            }
            slot = self
                .source_returned
                .wait_timeout(slot, POLL_INTERVAL)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        Ok(ChartGuard { chart: self, source: slot.take() })
    }

    fn lock_slot(&self) -> MutexGuard<'_, Option<Box<dyn ChartDataSource>>> {
        self.source.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Exclusive access to the source of a [`SharedChart`]. Dropping the guard puts the source back.
pub struct ChartGuard<'a> {
    chart: &'a SharedChart,
    source: Option<Box<dyn ChartDataSource>>,
}

impl ChartGuard<'_> {
    pub fn source(&mut self) -> &mut dyn ChartDataSource {
        self.source.as_deref_mut().expect("a turn has the source until it is dropped")
    }

    fn as_local(&mut self) -> Option<&mut LocalChart> {
        (self.source() as &mut dyn Any).downcast_mut()
    }
}

impl Drop for ChartGuard<'_> {
    fn drop(&mut self) {
        let is_replaying = self.as_local().is_some_and(|chart| chart.clock().is_some());
        self.chart.is_replaying.store(is_replaying, Ordering::SeqCst);
        *self.chart.lock_slot() = self.source.take();
        self.chart.source_returned.notify_one();
    }
}

/// The error for a `feature` that the source lacks: a tool, or an argument of one.
pub fn unsupported(feature: &str) -> Error {
    Error::input("unsupported_by_source", format!("{feature} is not available on this chart's source"))
        .hint("docs/chart.md lists what the local chart and TradingView Desktop each offer")
}
