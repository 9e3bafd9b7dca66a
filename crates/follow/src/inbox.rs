//! Carries events from the sources' threads to the follower.
//!
//! The main feed's thread blocks once it is far enough ahead. The other feeds' threads never do, since the follower
//! may be waiting for one of them while the main feed's bars pile up.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::time::Duration;

use pineforge_base::error::Result;

use super::queue::Rows;
use super::stream::CandleEvent;

/// The number of events by which the main feed's thread may be ahead.
const MAX_EVENTS_AHEAD: usize = 16;

pub enum Event {
    Rows(Box<Rows>),
    Candle(CandleEvent),
    /// Everything that the source held at the start has been sent.
    CaughtUp,
    End(Result<()>),
}

/// An event, with the position of its source among the other feeds, or `None` for the main feed.
type Envelope = (Option<usize>, Event);

#[derive(Clone)]
pub struct Outbox {
    source: Option<usize>,
    events: Sender<Envelope>,
    tickets: SyncSender<()>,
}

impl Outbox {
    /// Sends an event, unless the follower has been dropped.
    pub fn send(&self, event: Event) {
        if self.source.is_some() || self.tickets.send(()).is_ok() {
            self.events.send((self.source, event)).ok();
        }
    }
}

pub struct Inbox {
    events: Receiver<Envelope>,
    /// One ticket for each event of the main feed that has not been acknowledged.
    tickets: Receiver<()>,
    unacknowledged: usize,
    outbox: Outbox,
}

impl Inbox {
    pub fn new() -> Self {
        let ((sender, events), (ticket_sender, tickets)) =
            (mpsc::channel(), mpsc::sync_channel(MAX_EVENTS_AHEAD));
        let outbox = Outbox { source: None, events: sender, tickets: ticket_sender };
        Self { events, tickets, unacknowledged: 0, outbox }
    }

    pub fn outbox(&self, source: Option<usize>) -> Outbox {
        Outbox { source, ..self.outbox.clone() }
    }

    pub fn receive(&mut self, timeout: Duration) -> Option<Envelope> {
        let envelope = self.events.recv_timeout(timeout).ok()?;
        self.unacknowledged += usize::from(envelope.0.is_none());
        Some(envelope)
    }

    /// Lets the main feed's thread send as many more events as have been received.
    pub fn acknowledge(&mut self) {
        self.tickets.try_iter().take(std::mem::take(&mut self.unacknowledged)).for_each(drop);
    }
}
