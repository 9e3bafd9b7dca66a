//! The records in a frame. Each is a byte for its kind, its length in four little-endian bytes, and its content.

use pineforge_runtime::engine::live::Fingerprint;
use serde::{Deserialize, Serialize};

/// Records borrow their content, since a restart reads millions and parses few.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    /// Packed bars of a leg's history. Feed 0 is the chart, and the others follow.
    HistoryBars {
        leg: u32,
        feed: u32,
        bars: &'a [u8],
    },
    /// The history's dated values, as packed updates. Those of each further leg follow its `Update::Leg`.
    HistoryPoints(&'a [u8]),
    /// The JSON of a [`RunRecord`](super::RunRecord). It ends the history.
    Run(&'a [u8]),
    Updates(&'a [u8]),
    Event {
        fingerprint: Fingerprint,
        json: &'a [u8],
    },
    /// A step in the delivery of an event. Events are numbered from 0, in the journal's order.
    Delivery {
        event: u64,
        receiver: u64,
        state: DeliveryState,
        reason: &'a [u8],
    },
    /// The front end has shown every event so far.
    Shown,
    /// The JSON of a leg's paper account, each time that it changes.
    Account {
        leg: u64,
        json: &'a [u8],
    },
    /// The JSON of a warning.
    Notice(&'a [u8]),
    /// The JSON of a leg's [`Closures`](super::Closures) from a restart on.
    Closures {
        leg: u64,
        json: &'a [u8],
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    /// No attempt can have arrived, and another is due.
    Queued,
    /// An attempt has begun.
    Attempted,
    Delivered,
    Late,
    NotSent,
    Unknown,
}

impl DeliveryState {
    /// In the order of their stored numbers.
    const ALL: [Self; 6] =
        [Self::Queued, Self::Attempted, Self::Delivered, Self::Late, Self::NotSent, Self::Unknown];
}

impl<'a> Record<'a> {
    pub fn write(self, frame: &mut Vec<u8>) {
        let mut put = |kind: u8, numbers: &[u64], rest: &[u8]| {
            frame.push(kind);
            frame.extend_from_slice(&((8 * numbers.len() + rest.len()) as u32).to_le_bytes());
            numbers.iter().for_each(|number| frame.extend_from_slice(&number.to_le_bytes()));
            frame.extend_from_slice(rest);
        };
        match self {
            Self::HistoryBars { leg, feed, bars } => put(0, &[u64::from(leg) << 32 | u64::from(feed)], bars),
            Self::HistoryPoints(points) => put(1, &[], points),
            Self::Run(json) => put(2, &[], json),
            Self::Updates(updates) => put(3, &[], updates),
            Self::Event { fingerprint, json } => put(4, &[fingerprint.time as u64, fingerprint.hash], json),
            Self::Delivery { event, receiver, state, reason } => {
                put(5, &[event, receiver, state as u64], reason)
            }
            Self::Shown => put(6, &[], &[]),
            Self::Account { leg: 0, json } => put(7, &[], json),
            Self::Notice(json) => put(8, &[], json),
            Self::Closures { leg: 0, json } => put(9, &[], json),
            Self::Account { leg, json } => put(10, &[leg], json),
            Self::Closures { leg, json } => put(11, &[leg], json),
        }
    }

    /// Takes the first record from `frame`. Returns `None` if it does not start with one.
    pub fn read(frame: &mut &'a [u8]) -> Option<Self> {
        let (&[kind, length @ ..], rest) = frame.split_first_chunk::<5>()?;
        let (content, later) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
        let number = |index: usize| Some(u64::from_le_bytes(*content.get(8 * index..)?.first_chunk()?));
        *frame = later;
        Some(match kind {
            0 => Self::HistoryBars {
                leg: (number(0)? >> 32) as u32,
                feed: number(0)? as u32,
                bars: &content[8..],
            },
            1 => Self::HistoryPoints(content),
            2 => Self::Run(content),
            3 => Self::Updates(content),
            4 => Self::Event {
                fingerprint: Fingerprint { time: number(0)? as i64, hash: number(1)? },
                json: &content[16..],
            },
            5 => {
                let state = *DeliveryState::ALL.get(number(2)? as usize)?;
                Self::Delivery { event: number(0)?, receiver: number(1)?, state, reason: &content[24..] }
            }
            6 => Self::Shown,
            7 => Self::Account { leg: 0, json: content },
            8 => Self::Notice(content),
            9 => Self::Closures { leg: 0, json: content },
            10 => Self::Account { leg: number(0)?, json: &content[8..] },
            11 => Self::Closures { leg: number(0)?, json: &content[8..] },
            _ => return None,
        })
    }
}
