//! Works through one receiver's queue in order, and decides when a message is tried again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pineforge_base::error::{Error, Result};

use super::post::{Client, Failure, FailureKind};
use super::{DeliveryLog, Message, Outcome, Receiver};

pub(super) const MAX_QUEUED: usize = 10_000;
/// The most attempts that follow one of unknown outcome, so that later messages get their turn.
pub(super) const MAX_REPEATS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(10);

enum Command {
    Send(Arc<Message>),
    Finish(Patience),
}

/// The time for which a finishing worker may go without a delivery.
struct Patience {
    since: Instant,
    limit: Duration,
}

pub(super) struct WorkerHandle {
    commands: mpsc::Sender<Command>,
    thread: JoinHandle<usize>,
}

impl WorkerHandle {
    pub fn spawn(receiver: Receiver, log: Arc<dyn DeliveryLog>) -> Result<Self> {
        let (sender, commands) = mpsc::channel();
        let thread = thread::Builder::new().name(receiver.name().into());
        let worker = Worker {
            client: Client::new(&receiver),
            receiver,
            log,
            commands,
            queue: VecDeque::new(),
            next_request: Instant::now(),
            patience: None,
            is_gone: false,
        };
        let thread = thread.spawn(|| worker.run()).map_err(Error::out_of_resources)?;
        Ok(Self { commands: sender, thread })
    }

    pub fn send(&self, message: Arc<Message>) {
        // Sending fails only if the worker has panicked, which `join` passes on.
        let _ = self.commands.send(Command::Send(message));
    }

    pub fn finish(&self, patience: Duration) {
        let _ = self.commands.send(Command::Finish(Patience { since: Instant::now(), limit: patience }));
    }

    /// Waits for a finishing worker, and returns how many messages it left queued.
    pub fn join(self) -> usize {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct Worker {
    receiver: Receiver,
    client: Client,
    log: Arc<dyn DeliveryLog>,
    commands: mpsc::Receiver<Command>,
    /// The messages without an outcome. The first is the one being delivered.
    queue: VecDeque<Arc<Message>>,
    /// The earliest time that the receiver's pace and its `Retry-After` allow.
    next_request: Instant,
    patience: Option<Patience>,
    /// Whether the receiver has answered 410.
    is_gone: bool,
}

impl Worker {
    fn run(mut self) -> usize {
        while let Some(message) = self.next_message()
            && let Some(outcome) = self.deliver(&message)
        {
            self.queue.pop_front();
            self.log.outcome(&self.receiver, &message, &outcome);
            if let (Outcome::Delivered, Some(patience)) = (outcome, &mut self.patience) {
                patience.since = Instant::now();
            }
        }
        self.queue.len()
    }

    fn next_message(&mut self) -> Option<Arc<Message>> {
        while self.queue.is_empty() && self.patience.is_none() {
            self.obey(self.commands.recv().ok()?);
        }
        self.queue.front().cloned()
    }

    /// Tries a message until it has an outcome. Returns `None` if the worker must stop, and the message surely
    /// has not arrived.
    fn deliver(&mut self, message: &Message) -> Option<Outcome> {
        if self.is_gone {
            return Some(Outcome::NotSent("it has answered before that it is gone (HTTP status 410)".into()));
        }
        let body = self.receiver.body(message);
        if body.text.is_empty() {
            return Some(Outcome::NotSent("the message is empty".into()));
        }
        let (mut retry_at, mut backoff, mut repeats) = (Instant::now(), FIRST_BACKOFF, 0);
        let mut last_reason = None;
        // Once one attempt may have arrived, no later failure can prove that the message did not.
        let mut doubt: Option<String> = None;
        let outcome = loop {
            if !self.wait_for_turn(retry_at, message) {
                break None;
            }
            if time_left(message).is_zero() {
                let expired =
                    |reason| Outcome::NotSent(format!("{reason}, and then the message was too old"));
                break Some(last_reason.map_or(Outcome::Late, expired));
            }
            if let Err(error) = self.log.attempt(&self.receiver, message) {
                break Some(Outcome::NotSent(format!("the attempt was not recorded: {}", error.message)));
            }
            let result = self.client.post(&message.id, &body);
            self.next_request = Instant::now() + self.receiver.request_spacing();
            let Err(Failure { kind, reason, retry_after }) = result else {
                return Some(Outcome::Delivered);
            };
            self.next_request = self.next_request.max(Instant::now() + retry_after);
            match kind {
                FailureKind::Refused | FailureKind::Gone => {
                    self.is_gone = kind == FailureKind::Gone;
                    break Some(Outcome::NotSent(reason));
                }
                FailureKind::Uncertain if !self.receiver.drops_repeats() => {
                    break Some(Outcome::Unknown(reason));
                }
                FailureKind::Uncertain => doubt = Some(reason),
                FailureKind::Transient if doubt.is_some() => {}
                FailureKind::Transient => {
                    self.log.retry(&self.receiver, message, &reason);
                    last_reason = Some(reason);
                }
            }
            repeats += u32::from(doubt.is_some());
            if repeats > MAX_REPEATS {
                break None;
            }
            retry_at = Instant::now() + backoff;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        };
        doubt.map(Outcome::Unknown).or(outcome)
    }

    /// Takes commands until the next attempt is due or the message expires. Returns false if the worker must stop.
    fn wait_for_turn(&mut self, retry_at: Instant, message: &Message) -> bool {
        let due = retry_at.max(self.next_request);
        loop {
            let wait = due.saturating_duration_since(Instant::now()).min(time_left(message));
            if self
                .patience
                .as_ref()
                .is_some_and(|patience| patience.since.elapsed() + wait >= patience.limit)
            {
                return false;
            }
            match self.commands.recv_timeout(wait) {
                Ok(command) => self.obey(command),
                Err(RecvTimeoutError::Timeout) if wait.is_zero() => return true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return false,
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Send(message) if self.queue.len() < MAX_QUEUED => self.queue.push_back(message),
            Command::Send(message) => {
                self.log.outcome(&self.receiver, &message, &Outcome::NotSent("its queue is full".into()));
            }
            Command::Finish(patience) => self.patience = Some(patience),
        }
    }
}

/// Returns the time until the message expires, which is zero once it has.
fn time_left(message: &Message) -> Duration {
    message.expires.map_or(Duration::MAX, |expires| {
        let millis = expires.saturating_sub(Timestamp::now().as_millisecond());
        Duration::from_millis(millis.try_into().unwrap_or(0))
    })
}
