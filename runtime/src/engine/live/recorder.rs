//! Collects a live run's events and notices.

use std::mem;

use super::{LiveEvent, LiveEventKind, LiveNotice, LiveStep, WarmUpFacts};
use crate::script::context::Context;
use crate::trading::broker::{Announcement, Announcer};

/// A point in the handling of an update, at which there may be events.
#[derive(Clone, Copy)]
pub struct Stage {
    pub is_after_the_fact: bool,
    /// Whether the script has just run, and so may have changed orders or raised alerts.
    pub has_run: bool,
    pub is_closed: bool,
}

impl Stage {
    /// The path of a bar that came closed.
    pub const WALK: Self = Self { is_after_the_fact: true, has_run: false, is_closed: false };
    /// The script's run at a close, with what that has filled.
    pub const CLOSE: Self = Self { is_after_the_fact: false, has_run: true, is_closed: true };
}

pub struct EventRecorder {
    leg: usize,
    announcer: Announcer,
    /// The time of the latest event's bar, and the number of events on it.
    latest: (i64, u32),
    request_warnings: usize,
    /// Whether events are only fingerprinted, since they happened before a restart.
    pub is_replaying: bool,
    pub step: LiveStep,
}

impl EventRecorder {
    /// `cut` is the share of the position on which the warm-up has left a portfolio's margin call.
    pub fn new(cx: &Context, leg: usize, cut: f64) -> Self {
        let facts = WarmUpFacts {
            condition_titles: cx.outputs.condition_titles(),
            refused_at_fill: cx.strategy().refused_at_fill(),
        };
        let (mut announcer, step) = (
            Announcer::new(cx.strategy(), &cx.heap),
            LiveStep { warm_up: Some(facts), ..LiveStep::default() },
        );
        announcer.announce_cut(cx.strategy(), cut, &cx.heap);
        Self { leg, announcer, latest: (i64::MIN, 0), request_warnings: 0, is_replaying: false, step }
    }

    pub fn record(&mut self, stage: Stage, streams: bool, cx: &mut Context) {
        let (leg, time, mut kinds) = (self.leg, cx.frame.bar.time, Vec::new());
        let (notices, is_replaying) = (&mut self.step.notices, self.is_replaying);
        let trading = (&mut cx.broker, &cx.account, &cx.heap);
        self.announcer.announce(trading, streams, stage.has_run, &mut |announcement| match announcement {
            Announcement::Placed(order) => kinds.push(LiveEventKind::Order(order)),
            Announcement::Filled(fill) => kinds.push(LiveEventKind::Fill(fill)),
            Announcement::Cancelled { .. } if is_replaying => {}
            Announcement::Cancelled { order, was_signal } => {
                notices.push((leg, LiveNotice::Cancelled { time, order, was_signal }))
            }
        });
        if stage.has_run
            && let Some((alerts, logs)) = cx.outputs.take_events(stage.is_closed)
        {
            let alerts = alerts.into_iter();
            kinds.extend(
                alerts
                    .map(|alert| LiveEventKind::Alert { message: alert.message, condition: alert.condition }),
            );
            notices.extend(logs.into_iter().filter(|_| !is_replaying).map(|log| (leg, LiveNotice::Log(log))));
        }
        for kind in kinds {
            self.add(kind, stage, cx);
        }
    }

    /// Records a portfolio's margin call on `share` of the position, which will fill at the next open.
    pub fn record_cut(&mut self, share: f64, cx: &Context) {
        if let Some(order) = self.announcer.announce_cut(cx.strategy(), share, &cx.heap) {
            self.add(LiveEventKind::Order(order), Stage::CLOSE, cx);
        }
    }

    fn add(&mut self, kind: LiveEventKind, Stage { is_after_the_fact, .. }: Stage, cx: &Context) {
        let bar = cx.frame.bar;
        let ordinal = if self.latest.0 == bar.time { self.latest.1 } else { 0 };
        self.latest = (bar.time, ordinal + 1);
        let plots = if self.is_replaying { Vec::new() } else { cx.outputs.last_values() };
        let event = LiveEvent { leg: self.leg, bar, ordinal, now: cx.now, plots, is_after_the_fact, kind };
        if self.is_replaying {
            self.step.fingerprints.push(event.fingerprint())
        } else {
            self.step.events.push(event)
        }
    }

    /// Takes what has been recorded since the last call.
    pub fn take_step(&mut self, cx: Option<&Context>) -> LiveStep {
        if let Some(warnings) = cx.map(|cx| cx.requests.warnings()) {
            let new = &warnings[mem::replace(&mut self.request_warnings, warnings.len())..];
            self.step.notices.extend(new.iter().cloned().map(|text| (self.leg, LiveNotice::Request(text))));
        }
        mem::take(&mut self.step)
    }
}
