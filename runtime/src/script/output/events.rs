//! `alert`, `alertcondition` and `log.*`.

use std::collections::VecDeque;

use super::{Alert, AlertCondition, Frequency, Log, Moment, Recorded, Recorder, Severity, text_or};
use crate::base::failure;
use crate::base::site::SiteId;
use crate::base::value::{Str, Value};
use crate::script::context::Context;
use crate::script::text;

pub const MAX_ALERTS: usize = 100_000;
pub const MAX_LOGS: usize = 10_000;
/// The most text kept of each of the two.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// The newest entries, each with the size of its text, and a count of those dropped.
struct Newest<T> {
    entries: VecDeque<(T, usize)>,
    bytes: usize,
    dropped: u64,
}

impl<T> Default for Newest<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), bytes: 0, dropped: 0 }
    }
}

impl<T> Newest<T> {
    fn push(&mut self, bytes: usize, entry: T, most: usize) {
        self.entries.push_back((entry, bytes));
        self.bytes += bytes;
        while self.entries.len() > most || self.bytes > MAX_BYTES {
            self.bytes -= self.entries.pop_front().map_or(0, |(_, bytes)| bytes);
            self.dropped += 1;
        }
    }

    fn finish(self) -> (Vec<T>, u64) {
        (self.entries.into_iter().map(|(entry, _)| entry).collect(), self.dropped)
    }
}

#[derive(Default)]
pub(super) struct Events {
    alerts: Newest<Alert>,
    logs: Newest<Log>,
    /// The bar of the latest alert.
    bar_index: usize,
    /// The calls that have used their one alert of that bar.
    spent: Vec<SiteId>,
    /// The calls whose alerts wait for that bar to close.
    at_close: Vec<(SiteId, Alert)>,
}

impl Events {
    fn send(&mut self, alert: Alert) {
        self.alerts.push(alert.message.len(), alert, MAX_ALERTS);
    }

    fn close_bar(&mut self) {
        self.spent.clear();
        for (_, alert) in std::mem::take(&mut self.at_close) {
            self.send(alert);
        }
    }

    pub fn rollback(&mut self, bar_index: usize) {
        if bar_index == self.bar_index {
            self.at_close.clear();
        }
    }

    pub fn move_into(mut self, recorded: &mut Recorded) {
        self.close_bar();
        (recorded.alerts, recorded.alerts_dropped) = self.alerts.finish();
        (recorded.logs, recorded.logs_dropped) = self.logs.finish();
    }
}

pub fn alert(message: Str, frequency: Str, site: SiteId, cx: &mut Context) {
    if !cx.outputs.keeps_everything() {
        return;
    }
    let frequency = match cx.heap.text(frequency) {
        "all" => Frequency::All,
        "once_per_bar_close" => Frequency::OncePerBarClose,
        _ => Frequency::OncePerBar,
    };
    let bar_index = cx.frame.index;
    let alert = Alert { bar_index, time: cx.bar().time, frequency, message: cx.heap.text(message).into() };
    let events = &mut cx.outputs.events;
    if std::mem::replace(&mut events.bar_index, bar_index) != bar_index {
        events.close_bar();
    }
    match frequency {
        Frequency::All => events.send(alert),
        Frequency::OncePerBar if !events.spent.contains(&site) => {
            events.spent.push(site);
            events.send(alert);
        }
        Frequency::OncePerBarClose if events.at_close.iter().all(|waiting| waiting.0 != site) => {
            events.at_close.push((site, alert));
        }
        Frequency::OncePerBar | Frequency::OncePerBarClose => {}
    }
}

/// With arguments, `message` is a format. A bad one is logged as an error: stopping the run would
/// make its result depend on whether logs were asked for.
pub fn log(level: Severity, message: Str, arguments: &[Value], cx: &mut Context) {
    if !cx.outputs.keeps_everything() {
        return;
    }
    let pattern = cx.heap.text(message);
    let formatted = failure::catch(|| {
        let mut message = String::new();
        match arguments {
            [] => message.push_str(pattern),
            _ => text::write_message(&mut message, pattern, arguments, cx),
        }
        message
    });
    let (level, message) = formatted.map_or_else(|problem| (Severity::Error, problem), |text| (level, text));
    let entry = Log { bar_index: cx.frame.index, time: cx.bar().time, level, message };
    cx.outputs.events.logs.push(entry.message.len(), entry, MAX_LOGS);
}

impl Recorder {
    pub fn alertcondition(
        &mut self,
        condition: bool,
        title: Str,
        message: Str,
        site: SiteId,
        cx: &mut Context,
    ) {
        if !cx.outputs.keeps_everything() {
            return;
        }
        let describe = |cx: &Context| AlertCondition {
            title: text_or(title, "Alert", cx),
            message: cx.heap.text(message).into(),
            bars: Vec::new(),
        };
        let now = Moment { bar_index: cx.frame.index, time: cx.bar().time, message: None };
        let (_, entry) = self.entry(site, |all| &mut all.alert_conditions, describe, cx);
        entry.bars.pop_if(|last| *last == now);
        entry.bars.extend(condition.then_some(now));
    }
}
