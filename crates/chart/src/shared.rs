//! One chart that many calls share, by taking turns.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::task::lock;

use crate::desktop::Desktop;
use crate::local::{ChartLayout, LocalChart};
use crate::source::ChartDataSource;

/// How often a call that is waiting for the chart checks whether it has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A [`ChartDataSource`] behind a lock. Unlike with a plain mutex, calls get it in the order of their arrival, and
/// the wait can time out or be cancelled.
pub struct SharedChart {
    turns: Mutex<Turns>,
    turn_ended: Condvar,
    max_wait: Duration,
}

struct Turns {
    /// `None` while a [`ChartGuard`] holds the source.
    source: Option<Box<dyn ChartDataSource>>,
    /// The number of each call that waits. The lowest came first.
    waiting: BTreeSet<u64>,
    /// Updated as each guard is dropped, so that it can be read without waiting for the source.
    is_replaying: bool,
}

impl SharedChart {
    /// A call that waits longer than `max_wait` for the chart fails with `chart_busy`.
    pub fn new(source: impl ChartDataSource, max_wait: Duration) -> Arc<Self> {
        let turns = Turns { source: Some(Box::new(source)), waiting: BTreeSet::new(), is_replaying: false };
        Arc::new(Self { turns: Mutex::new(turns), turn_ended: Condvar::new(), max_wait })
    }

    /// Whether the last call left the local chart in a replay.
    pub fn is_replaying(&self) -> bool {
        lock(&self.turns).is_replaying
    }

    /// How many calls are waiting for the source.
    pub fn queue_depth(&self) -> usize {
        lock(&self.turns).waiting.len()
    }

    /// Returns a copy of the local chart's layout, or `None` for another source.
    pub fn layout(&self, call: &Call) -> Result<Option<ChartLayout>> {
        Ok(self.lock(call)?.as_source::<LocalChart>().map(|chart| chart.layout().clone()))
    }

    /// Waits until the calls that came earlier are done with the source, and takes it.
    pub fn lock(&self, call: &Call) -> Result<ChartGuard<'_>> {
        let (started, mut turns) = (Instant::now(), lock(&self.turns));
        let number = turns.waiting.last().map_or(0, |last| last + 1);
        turns.waiting.insert(number);
        let mut outcome = Ok(());
        while outcome.is_ok() && (turns.source.is_none() || turns.waiting.first() != Some(&number)) {
            turns =
                self.turn_ended.wait_timeout(turns, POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
            outcome = call.check_cancelled().and_then(|()| self.check_wait(started));
        }
        turns.waiting.remove(&number);
        outcome.map(|()| ChartGuard { chart: self, source: turns.source.take() })
    }

    fn check_wait(&self, started: Instant) -> Result<()> {
        if started.elapsed() <= self.max_wait {
            return Ok(());
        }
        let message = format!("other calls kept the chart for {} seconds", self.max_wait.as_secs());
        Err(Error::input("chart_busy", message).hint("try again when they have ended"))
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

    fn as_source<S: ChartDataSource>(&mut self) -> Option<&mut S> {
        (self.source() as &mut dyn Any).downcast_mut()
    }
}

impl Drop for ChartGuard<'_> {
    fn drop(&mut self) {
        let is_replaying = self.as_source::<LocalChart>().is_some_and(|chart| chart.clock().is_some());
        self.as_source::<Desktop>().and_then(Desktop::release_tab);
        let mut turns = lock(&self.chart.turns);
        (turns.source, turns.is_replaying) = (self.source.take(), is_replaying);
        self.chart.turn_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn calls_get_the_chart_in_the_order_of_their_arrival() {
        let (chart, call) =
            (SharedChart::new(LocalChart::default(), Duration::MAX), Call::for_command().unwrap());
        let (first, order) = (chart.lock(&call).unwrap(), Mutex::new(Vec::new()));
        thread::scope(|scope| {
            for number in 0..8 {
                let (chart, call, order) = (&chart, &call, &order);
                scope.spawn(move || chart.lock(call).map(|_turn| lock(order).push(number)));
                while chart.queue_depth() <= number {
                    thread::yield_now();
                }
            }
            drop(first);
        });
        assert_eq!(*lock(&order), Vec::from_iter(0..8));
    }
}
