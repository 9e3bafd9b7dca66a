//! What a journal's records add up to, apart from the bars. Its size does not grow with a healthy run.

use std::collections::{BTreeMap, VecDeque};

use super::{DeliveryState, Record};

const MAX_RECENT: usize = 10;

/// A delivery that has not succeeded.
pub struct OpenDelivery {
    pub state: DeliveryState,
    pub reason: String,
    /// Whether an earlier attempt may have arrived.
    is_in_doubt: bool,
    /// The event's JSON.
    pub event: Vec<u8>,
}

/// The JSON in it is parsed only when it is needed.
#[derive(Default)]
pub struct JournalSummary {
    pub events: u64,
    /// The number of events that were surely shown.
    pub shown: u64,
    /// The latest events: a few, and at least those that may not have been shown.
    pub recent_events: VecDeque<Vec<u8>>,
    /// By the event's number and the receiver's key.
    pub open_deliveries: BTreeMap<(u64, u64), OpenDelivery>,
    pub recent_notices: VecDeque<Vec<u8>>,
    /// These two go by the leg's position.
    pub accounts: BTreeMap<u64, Vec<u8>>,
    pub closures: BTreeMap<u64, Vec<u8>>,
}

impl JournalSummary {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Event { json, .. } => {
                self.events += 1;
                self.recent_events.push_back(json.into());
            }
            Record::Shown => {
                self.shown = self.events;
                self.recent_events.drain(..self.recent_events.len().saturating_sub(MAX_RECENT));
            }
            Record::Delivery { event, receiver, state: DeliveryState::Delivered, .. } => {
                self.open_deliveries.remove(&(event, receiver));
            }
            Record::Delivery { event, receiver, state, reason } => {
                // The first record of a delivery shares its event's frame, unless the event is sent again on request.
                // Then it holds the event's JSON in place of a reason.
                let recent = (self.recent_events.len() as u64 + event).checked_sub(self.events);
                let (json, reason) = match state {
                    DeliveryState::Queued if !reason.is_empty() => (reason, &[][..]),
                    _ => (
                        recent
                            .and_then(|at| self.recent_events.get(at as usize))
                            .map_or(&[][..], |json| json),
                        reason,
                    ),
                };
                let new =
                    || OpenDelivery { state, reason: String::new(), is_in_doubt: false, event: json.into() };
                let delivery = self.open_deliveries.entry((event, receiver)).or_insert_with(new);
                delivery.is_in_doubt |= state == DeliveryState::Unknown;
                let has_failed = matches!(state, DeliveryState::Late | DeliveryState::NotSent);
                delivery.state =
                    if has_failed && delivery.is_in_doubt { DeliveryState::Unknown } else { state };
                delivery.reason = String::from_utf8_lossy(reason).into();
            }
            Record::Notice(json) => {
                self.recent_notices.push_back(json.into());
                self.recent_notices.drain(..self.recent_notices.len().saturating_sub(MAX_RECENT));
            }
            Record::Account { leg, json } => json.clone_into(self.accounts.entry(leg).or_default()),
            Record::Closures { leg, json } => json.clone_into(self.closures.entry(leg).or_default()),
            Record::HistoryBars { .. } | Record::HistoryPoints(_) | Record::Run(_) | Record::Updates(_) => {}
        }
    }

    pub fn unshown_events(&self) -> impl Iterator<Item = &[u8]> {
        self.recent_events
            .iter()
            .skip(self.recent_events.len() - (self.events - self.shown) as usize)
            .map(|json| &json[..])
    }
}
