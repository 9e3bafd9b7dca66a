mod bodies;
mod options;
mod receiver;
mod retries;
mod templates;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pineforge_base::error::{Error, Result};

use super::{Deliveries, DeliveryLog, Message, Outcome, Receiver, WebhookOptions};

/// A time that no test should have to wait out.
const LONG: Duration = Duration::from_secs(30);
/// The key 0, 1, ... 31.
const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

#[derive(Clone, Debug, PartialEq)]
enum Entry {
    Attempt,
    Retry(String),
    Ended(Outcome),
}

#[derive(Default)]
struct MemoryLog {
    entries: Mutex<Vec<(u64, Entry)>>,
    is_full: bool,
}

impl MemoryLog {
    fn push(&self, message: &Message, entry: Entry) {
        self.entries.lock().unwrap().push((message.event, entry));
    }

    fn of(&self, event: u64) -> Vec<Entry> {
        let entries = self.entries.lock().unwrap();
        entries.iter().filter(|entry| entry.0 == event).map(|entry| entry.1.clone()).collect()
    }

    fn outcome_of(&self, event: u64) -> Option<Outcome> {
        match self.of(event).pop()? {
            Entry::Ended(outcome) => Some(outcome),
            Entry::Attempt | Entry::Retry(_) => None,
        }
    }
}

impl DeliveryLog for MemoryLog {
    fn attempt(&self, _: &Receiver, message: &Message) -> Result<()> {
        if self.is_full {
            return Err(Error::input("file_unwritable", "the disk is full"));
        }
        self.push(message, Entry::Attempt);
        Ok(())
    }

    fn retry(&self, _: &Receiver, message: &Message, reason: &str) {
        self.push(message, Entry::Retry(reason.into()));
    }

    fn outcome(&self, _: &Receiver, message: &Message, outcome: &Outcome) {
        self.push(message, Entry::Ended(outcome.clone()));
    }
}

fn message(event: u64) -> Message {
    let (id, object) = (format!("e{event}"), format!(r#"{{"event":{event}}}"#));
    Message { event, id, object, text: None, summary: "buy 1".into(), expires: None }
}

fn with_text(event: u64, text: &str) -> Message {
    Message { text: Some(text.into()), ..message(event) }
}

fn webhook(url: impl Into<String>) -> WebhookOptions {
    WebhookOptions { urls: vec![url.into()], ..WebhookOptions::default() }
}

fn start(options: &WebhookOptions) -> (Deliveries, Arc<MemoryLog>) {
    let log = Arc::new(MemoryLog::default());
    (Deliveries::start(Receiver::all(options).unwrap(), log.clone()).unwrap(), log)
}

/// Sends the messages to the first receiver, and waits for their outcomes.
fn deliver(options: &WebhookOptions, messages: impl IntoIterator<Item = Message>) -> Arc<MemoryLog> {
    let (deliveries, log) = start(options);
    for message in messages {
        deliveries.send(0, Arc::new(message));
    }
    assert_eq!(deliveries.finish(LONG), 0);
    log
}
