//! Follows the candles of one listing, with none lost, repeated or out of order.
//!
//! One thread reads the `socket`, and another asks over REST (`poll`), so that a slow reply never delays a streamed
//! close. Both give what they get to one `sequence`, which decides what has closed.

mod poll;
mod sequence;
mod socket;

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pineforge_base::error::{Error, Result};
use pineforge_base::task::{Task, lock};
use pineforge_data::exchange::Listing;
use pineforge_runtime::market::{Bar, Timeframe};

use sequence::CandleSequence;

/// The longest that a thread waits before it checks whether it is still wanted.
const CANCEL_INTERVAL: Duration = Duration::from_millis(200);

pub enum CandleEvent {
    /// The next closed candles, oldest first.
    Closed(Vec<Bar>),
    /// The candle after the last closed one, as far as it has traded.
    Forming(Bar),
    /// Every candle that had closed when REST was asked, at this moment, has been sent.
    Current(Instant),
    Notice(String),
    /// REST has failed, and `once` forbids waiting for it.
    Failed(Error),
}

pub struct CandleRequest {
    pub listing: Listing,
    pub timeframe: Timeframe,
    /// The open of the first candle that is wanted.
    pub from: i64,
    /// Whether the run only catches up, and so needs no stream and cannot wait out an outage.
    pub once: bool,
}

/// A handle to the threads that follow a listing. Dropping it stops them.
pub struct CandleStream(Arc<SharedState>);

struct SharedState {
    request: CandleRequest,
    sequence: Mutex<CandleSequence>,
    /// Wakes the polling thread when its next poll has moved forward.
    poll_moved: Condvar,
    /// The listener is called with `sequence` locked wherever the order of events matters.
    listener: Box<dyn Fn(CandleEvent) + Send + Sync>,
    task: Task,
}

impl CandleStream {
    pub fn start(
        request: CandleRequest,
        listener: impl Fn(CandleEvent) + Send + Sync + 'static,
    ) -> Result<Self> {
        let url = request.listing.stream_url().filter(|_| !request.once);
        let sequence = Mutex::new(CandleSequence::new(&request, url.is_some()));
        let (listener, poll_moved, task) = (Box::new(listener), Condvar::new(), Task::default());
        let stream = Self(Arc::new(SharedState { request, sequence, poll_moved, listener, task }));
        let shared = stream.0.clone();
        thread::Builder::new().spawn(move || poll::run(&shared)).map_err(Error::out_of_resources)?;
        if let Some(url) = url {
            let shared = stream.0.clone();
            thread::Builder::new()
                .spawn(move || socket::run(&shared, &url))
                .map_err(Error::out_of_resources)?;
        }
        Ok(stream)
    }

    /// Has REST asked at `time`, or as soon after it as the rate limit allows.
    pub fn poll_at(&self, time: Instant) {
        lock(&self.0.sequence).wanted_poll = Some(time);
        self.0.poll_moved.notify_one();
    }
}

impl Drop for CandleStream {
    fn drop(&mut self) {
        self.0.task.cancel();
    }
}

impl SharedState {
    fn notice(&self, text: impl std::fmt::Display) {
        (self.listener)(CandleEvent::Notice(format!("{}: {text}", self.request.listing)));
    }

    fn poll_now(&self) {
        lock(&self.sequence).is_poll_due = true;
        self.poll_moved.notify_one();
    }

    fn sleep(&self, duration: Duration) {
        let until = Instant::now() + duration;
        while !self.task.is_cancelled() && Instant::now() < until {
            thread::sleep(until.saturating_duration_since(Instant::now()).min(CANCEL_INTERVAL));
        }
    }
}
