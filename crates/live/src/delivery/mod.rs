//! Posts events to webhooks, and never doubles one.
//!
//! Most receivers act on every request that they get. So a message is sent again only if it surely did not
//! arrive, or if its receiver is declared to drop repeats. `post` decides what an attempt proves, and `worker`
//! what follows from it.
//!
//! URLs, keys and filled templates are secrets, and a reply may echo them. Errors and reasons are therefore built
//! from fixed words, error kinds and status codes only.

mod chat;
mod environment;
mod post;
mod receiver;
mod signing;
mod template;
#[cfg(test)]
mod tests;
mod url;
mod worker;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pineforge_base::error::Result;

pub use environment::{check_template, env_placeholder};
pub use receiver::{Receiver, WebhookOptions};
pub use template::fill_template;
use worker::WorkerHandle;

/// One event, in each of the forms that a receiver may want.
#[derive(Clone)]
pub struct Message {
    /// The caller's handle for the event.
    pub event: u64,
    /// The id by which a receiver can drop repeats. It must be printable ASCII, without a dot.
    pub id: String,
    /// The event as JSON.
    pub object: String,
    /// The whole body, as TradingView would send it.
    pub text: Option<String>,
    /// One line for a chat service, used when there is no text.
    pub summary: String,
    /// The Unix time in milliseconds after which no attempt starts.
    pub expires: Option<i64>,
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Message").field("event", &self.event).field("id", &self.id).finish_non_exhaustive()
    }
}

/// The final result of one message for one receiver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Delivered,
    /// The message expired before its first attempt.
    Late,
    /// The receiver surely did not take the message, for this reason.
    NotSent(String),
    /// The message may have arrived.
    Unknown(String),
}

/// Records what happens to messages. Every call comes from the receiver's own thread.
pub trait DeliveryLog: Send + Sync {
    /// Records an attempt durably before it starts. If this fails, nothing is sent.
    fn attempt(&self, receiver: &Receiver, message: &Message) -> Result<()>;
    /// Records that no attempt so far has arrived, and that the message is still queued.
    fn retry(&self, receiver: &Receiver, message: &Message, reason: &str);
    /// Records the outcome, once for each queued message.
    fn outcome(&self, receiver: &Receiver, message: &Message, outcome: &Outcome);
}

/// A thread and an ordered queue for each receiver. Once this is dropped, no further attempt starts.
pub struct Deliveries {
    receivers: Vec<Receiver>,
    workers: Vec<WorkerHandle>,
}

impl Deliveries {
    pub fn start(receivers: Vec<Receiver>, log: Arc<dyn DeliveryLog>) -> Result<Self> {
        let workers = receivers.iter().map(|receiver| WorkerHandle::spawn(receiver.clone(), log.clone()));
        Ok(Self { workers: workers.collect::<Result<_>>()?, receivers })
    }

    pub fn receivers(&self) -> &[Receiver] {
        &self.receivers
    }

    /// Queues a message for the receiver at this index of [`Self::receivers`]. It never blocks or calls the log.
    pub fn send(&self, receiver: usize, message: Arc<Message>) {
        self.workers[receiver].send(message);
    }

    /// Goes on delivering, and gives up on a receiver once it has delivered nothing for `patience`. An attempt in
    /// flight runs to its end.
    ///
    /// Returns how many messages stay queued. They surely did not arrive, and they get no outcome.
    pub fn finish(self, patience: Duration) -> usize {
        for worker in &self.workers {
            worker.finish(patience);
        }
        self.workers.into_iter().map(WorkerHandle::join).sum()
    }
}
