//! Live runs: a script warms up on a market's history, and then runs on each [`Update`](crate::base::market::Update).
//!
//! The same updates always give the same events, so a run is restarted by giving it them again. Clocks, sockets and
//! files are the host's business.

#[cfg(any(test, feature = "scripts"))]
mod recorder;
#[cfg(any(test, feature = "scripts"))]
mod run;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
#[cfg(any(test, feature = "scripts"))]
pub(super) use {recorder::Stage, run::LiveRun};

use super::JobFailure;
use crate::base::market::{Bar, Market};
use crate::base::time::civil::DAY;
use crate::script::output::{Frequency, Log};
use crate::trading::broker::{OrderEvent, PaperAccount, Side, TracedOrder};

/// A leg that has lacked its bars for longer than this has ended. Any other may only be late, or on holiday.
pub const MAX_LEG_SILENCE: i64 = 30 * DAY;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LiveOptions {
    /// Whether the chart is aggregated from the first of the market's feeds.
    pub is_aggregated: bool,
    /// Whether the script runs on every tick, as an indicator does.
    pub runs_on_ticks: bool,
    /// How often a true `alertcondition` is an alert, if at all.
    pub condition_frequency: Option<Frequency>,
}

/// A live run to repeat as a job, for its results. The loaded market must be the one that the updates lead to.
#[derive(Debug, Serialize, Deserialize)]
pub struct LiveReplay {
    pub history: Arc<Market>,
    /// One for each leg of a portfolio, or else just one.
    pub options: Vec<LiveOptions>,
    pub updates: PackedUpdates,
}

/// Updates, one after another as `Update::pack` writes them.
#[derive(Debug, Default)]
pub struct PackedUpdates(pub Vec<u8>);

impl Serialize for PackedUpdates {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for PackedUpdates {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}

/// What some updates led to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LiveStep {
    /// The events. A replay gives only their `fingerprints`.
    pub events: Vec<LiveEvent>,
    pub fingerprints: Vec<Fingerprint>,
    /// Each comes with the position of its leg, which is 0 outside a portfolio.
    pub notices: Vec<(usize, LiveNotice)>,
    /// Whether the updates changed the run. If not, it is as if they had never come.
    pub had_effect: bool,
    /// The bytes of the updates that came before any `failure`.
    pub applied_bytes: usize,
    /// A failure ends the run, and leaves no `states`.
    pub failure: Option<JobFailure>,
    /// One for each leg of a portfolio, or else just one.
    pub states: Vec<LiveState>,
    /// Present in the first step.
    pub warm_up: Option<WarmUpFacts>,
}

impl LiveStep {
    /// Adds what happened in one leg of a portfolio.
    pub fn append(&mut self, leg: Self) {
        self.events.extend(leg.events);
        self.fingerprints.extend(leg.fingerprints);
        self.notices.extend(leg.notices);
        if let Some(facts) = leg.warm_up {
            self.warm_up.get_or_insert_default().refused_at_fill += facts.refused_at_fill;
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WarmUpFacts {
    pub condition_titles: Vec<String>,
    /// The number of orders that were placed, and then were refused at their fill.
    pub refused_at_fill: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LiveState {
    /// The chart's last bar, at the prices that orders fill on.
    pub bar: Bar,
    pub is_closed: bool,
    pub account: PaperAccount,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LiveEvent {
    /// The position of the event's leg, which is 0 outside a portfolio.
    pub leg: usize,
    /// The chart's bar, as the script saw it then.
    pub bar: Bar,
    /// The number of earlier events on that bar.
    pub ordinal: u32,
    pub now: i64,
    /// The title and the latest value of each plot.
    pub plots: Vec<(String, Option<f64>)>,
    /// Whether it happened inside the bar, some time before the run could learn of it.
    pub is_after_the_fact: bool,
    pub kind: LiveEventKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LiveEventKind {
    Order(OrderEvent),
    Fill(OrderEvent),
    /// `condition` is the title of an `alertcondition`, whose message still has its placeholders.
    Alert {
        message: String,
        condition: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LiveNotice {
    /// An order left the book without filling, on the bar that opens at `time`.
    Cancelled {
        time: i64,
        order: TracedOrder,
        was_signal: bool,
    },
    Log(Log),
    /// A warning about requested data.
    Request(String),
}

/// Tells one event from another. Journals store it, so what it covers must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The time of the event's bar.
    pub time: i64,
    pub hash: u64,
}

impl LiveEvent {
    pub fn fingerprint(&self) -> Fingerprint {
        // This is FNV-1a.
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        let mut add = |bytes: &[u8]| {
            bytes.iter().for_each(|&byte| hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
        };
        if self.leg > 0 {
            add(&(self.leg as u64).to_le_bytes());
        }
        match &self.kind {
            LiveEventKind::Alert { message, .. } => add(message.as_bytes()),
            LiveEventKind::Order(event) | LiveEventKind::Fill(event) => {
                let (order, is_fill) = (&event.order, matches!(self.kind, LiveEventKind::Fill(_)));
                add(&[is_fill.into(), (order.side == Side::Long).into(), event.is_signal.into()]);
                for number in [Some(order.qty), event.price, order.limit, order.stop] {
                    add(&number.unwrap_or(0.0).to_le_bytes());
                }
                add(order.id.as_bytes());
            }
        }
        Fingerprint { time: self.bar.time, hash }
    }
}
