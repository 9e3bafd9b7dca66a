//! A chart that assistants and programs can read and change.
//!
//! A [`Source`] is either the `local` chart, which runs Pine itself, or TradingView `desktop`.
//! `analysis` describes a chart's bars, and `picture` draws it.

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

pub use local::{Local, during_replay, ends_early};
pub use session::Session;
pub use source::Source;

/// How often a call that waits for the chart asks whether it is still wanted.
const POLL: Duration = Duration::from_millis(100);

/// A source that calls take turns with.
pub struct Chart {
    /// Empty while a call has it.
    source: Mutex<Option<Box<dyn Source>>>,
    returned: Condvar,
    patience: Duration,
    /// As the last call left it.
    is_replaying: AtomicBool,
}

impl Chart {
    /// A call that has waited for longer than `patience` fails with `chart_busy`.
    pub fn new(source: impl Source, patience: Duration) -> Arc<Self> {
        let source: Mutex<Option<Box<dyn Source>>> = Mutex::new(Some(Box::new(source)));
        Arc::new(Self { source, returned: Condvar::new(), patience, is_replaying: false.into() })
    }

    /// Whether the last call left the chart in a replay.
    pub fn is_replaying(&self) -> bool {
        self.is_replaying.load(Ordering::SeqCst)
    }

    /// All that is on the chart, if it is the local one.
    pub fn layout(&self, call: &Call) -> Result<Option<local::Layout>> {
        Ok(self.turn(call)?.local().map(|chart| chart.layout().clone()))
    }

    /// Waits until no other call has the source.
    pub fn turn(&self, call: &Call) -> Result<Turn<'_>> {
        let (since, mut slot) = (Instant::now(), self.slot());
        while slot.is_none() {
            call.check_wanted()?;
            if since.elapsed() > self.patience {
                let message = format!("other calls kept the chart for {} seconds", self.patience.as_secs());
                return Err(Error::input("chart_busy", message).hint("try again when they have ended"));
            }
            slot = self.returned.wait_timeout(slot, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        Ok(Turn { chart: self, source: slot.take() })
    }

    fn slot(&self) -> MutexGuard<'_, Option<Box<dyn Source>>> {
        self.source.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Hands the source back when dropped.
pub struct Turn<'a> {
    chart: &'a Chart,
    source: Option<Box<dyn Source>>,
}

impl Turn<'_> {
    pub fn source(&mut self) -> &mut dyn Source {
        self.source.as_deref_mut().expect("a turn has the source until it is dropped")
    }

    fn local(&mut self) -> Option<&mut Local> {
        (self.source() as &mut dyn Any).downcast_mut()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let is_replaying = self.local().is_some_and(|chart| chart.clock().is_some());
        self.chart.is_replaying.store(is_replaying, Ordering::SeqCst);
        *self.chart.slot() = self.source.take();
        self.chart.returned.notify_one();
    }
}

/// `what` is a tool, or an argument of one.
pub fn unsupported(what: &str) -> Error {
    Error::input("unsupported_by_source", format!("{what} is not available on this chart's source"))
        .hint("docs/chart.md lists what the local chart and TradingView Desktop each offer")
}
