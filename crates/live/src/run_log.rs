//! Tells the front end and the journal of warnings, and of each step of a delivery.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pineforge_base::error::Result;

use crate::delivery::{DeliveryLog, Message, Outcome, Receiver};
use crate::journal::{DeliveryState, Journal, Record, to_json};
use crate::post_marks::PostMarks;
use crate::{Listener, Notice};

pub struct RunLog {
    pub journal: Journal,
    pub listener: Arc<dyn Listener>,
    /// Present if there is no journal to remember the posts.
    pub marks: Option<PostMarks>,
    failures: AtomicUsize,
}

impl RunLog {
    pub fn new(journal: Journal, listener: Arc<dyn Listener>) -> Self {
        Self {
            marks: (!journal.is_kept()).then(PostMarks::open).flatten(),
            journal,
            listener,
            failures: AtomicUsize::new(0),
        }
    }

    /// Shows a notice, and keeps it if it is a warning. A journal that has failed ends the run at its next bar.
    pub fn tell(&self, notice: &Notice) {
        self.listener.notice(notice);
        if notice.is_warning {
            self.journal.append(&[Record::Notice(&to_json(notice))]).ok();
        }
    }

    pub fn record(&self, event: u64, receiver: u64, state: DeliveryState, reason: &[u8]) -> Result<()> {
        self.journal.append(&[Record::Delivery { event, receiver, state, reason }])
    }

    pub fn has_failures(&self) -> bool {
        self.failures.load(Ordering::Relaxed) > 0
    }

    /// The warning comes first, so that a crash may repeat it but cannot lose it.
    pub fn fail(&self, (event, receiver): (u64, u64), state: DeliveryState, reason: &str, warning: String) {
        self.failures.fetch_add(1, Ordering::Relaxed);
        self.tell(&Notice::warning(warning));
        self.record(event, receiver, state, reason.as_bytes()).ok();
    }
}

impl DeliveryLog for RunLog {
    fn attempt(&self, receiver: &Receiver, message: &Message) -> Result<()> {
        self.record(message.event, receiver.key(), DeliveryState::Attempted, &[])?;
        self.marks.iter().for_each(|marks| marks.add(receiver, message));
        self.journal.sync()
    }

    fn retry(&self, receiver: &Receiver, message: &Message, reason: &str) {
        self.record(message.event, receiver.key(), DeliveryState::Queued, &[]).ok();
        self.marks.iter().for_each(|marks| marks.remove(receiver, message));
        self.listener.notice(&Notice::note(format!(
            "{} did not take {}, which will be tried again: {reason}",
            receiver.name(),
            message.id
        )));
    }

    fn outcome(&self, receiver: &Receiver, message: &Message, outcome: &Outcome) {
        if matches!(outcome, Outcome::NotSent(_)) {
            self.marks.iter().for_each(|marks| marks.remove(receiver, message));
        }
        let (state, what, reason) = match outcome {
            Outcome::Delivered => {
                return drop(self.record(message.event, receiver.key(), DeliveryState::Delivered, &[]));
            }
            Outcome::Late => (DeliveryState::Late, "was not sent to", "it became older than --max-age"),
            Outcome::NotSent(reason) => (DeliveryState::NotSent, "did not reach", &**reason),
            Outcome::Unknown(reason) => (DeliveryState::Unknown, "may or may not have reached", &**reason),
        };
        let warning = format!("{} ({}) {what} {}: {reason}", message.id, message.summary, receiver.name());
        self.fail((message.event, receiver.key()), state, &format!("{}: {reason}", receiver.name()), warning);
    }
}
