//! Records `alert`, `alertcondition` and `log.*`.

use std::collections::VecDeque;
use std::mem;

use super::{
    Alert, AlertCondition, AlertConditionBar, Frequency, Log, LogLevel, Recorded, Recorder, text_or,
};
use crate::base::failure;
use crate::base::site::SiteId;
use crate::base::value::{Str, Value};
use crate::script::context::Context;
use crate::script::text;

pub const MAX_ALERTS: usize = 100_000;
pub const MAX_LOGS: usize = 10_000;
/// The limit on the text kept. Alerts, logs and the messages of alert conditions each get this much.
pub(super) const MAX_TEXT_BYTES: usize = 64 << 20;

/// The newest entries, each with the size of its text, and a count of those dropped.
struct BoundedQueue<T> {
    entries: VecDeque<(T, usize)>,
    bytes: usize,
    dropped: u64,
}

impl<T> Default for BoundedQueue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), bytes: 0, dropped: 0 }
    }
}

impl<T> BoundedQueue<T> {
    fn push(&mut self, bytes: usize, entry: T, max_entries: usize) {
        self.entries.push_back((entry, bytes));
        self.bytes += bytes;
        while self.entries.len() > max_entries || self.bytes > MAX_TEXT_BYTES {
            self.bytes -= self.entries.pop_front().map_or(0, |(_, bytes)| bytes);
            self.dropped += 1;
        }
    }

    fn finish(self) -> (Vec<T>, u64) {
        (self.entries.into_iter().map(|(entry, _)| entry).collect(), self.dropped)
    }
}

#[derive(Default)]
pub(super) struct AlertsAndLogs {
    alerts: BoundedQueue<Alert>,
    logs: BoundedQueue<Log>,
    /// The bar of the latest alert.
    bar_index: usize,
    /// The once-per-bar calls that have already sent an alert on that bar.
    alerted_sites: Vec<SiteId>,
    /// The calls whose alerts wait for that bar to close.
    pending_until_close: Vec<(SiteId, Alert)>,
}

impl AlertsAndLogs {
    fn send(&mut self, alert: Alert) {
        self.alerts.push(alert.message.len(), alert, MAX_ALERTS);
    }

    fn close_bar(&mut self) {
        self.alerted_sites.clear();
        for (_, alert) in mem::take(&mut self.pending_until_close) {
            self.send(alert);
        }
    }

    /// Drops the alerts that wait for the close of `bar_index`, since the run that made them is undone.
    pub fn rollback(&mut self, bar_index: usize) {
        if bar_index == self.bar_index {
            self.pending_until_close.clear();
        }
    }

    #[inline]
    pub fn take(&mut self, is_closed: bool) -> Option<(Vec<Alert>, Vec<Log>)> {
        if is_closed && !self.pending_until_close.is_empty() {
            self.close_bar();
        }
        let has_any = !(self.alerts.entries.is_empty() && self.logs.entries.is_empty());
        has_any.then(|| (mem::take(&mut self.alerts).finish().0, mem::take(&mut self.logs).finish().0))
    }

    pub fn move_into(mut self, recorded: &mut Recorded) {
        self.close_bar();
        (recorded.alerts, recorded.alerts_dropped) = self.alerts.finish();
        (recorded.logs, recorded.logs_dropped) = self.logs.finish();
    }
}

pub fn alert(message: Str, frequency: Str, site: SiteId, cx: &mut Context) {
    if !cx.outputs.keeps_events() {
        return;
    }
    let frequency = match cx.heap.text(frequency) {
        "all" => Frequency::All,
        "once_per_bar_close" => Frequency::OncePerBarClose,
        _ => Frequency::OncePerBar,
    };
    raise(message, None, frequency, site, cx);
}

fn raise(message: Str, condition: Option<String>, frequency: Frequency, site: SiteId, cx: &mut Context) {
    let (bar_index, message) = (cx.frame.index, cx.heap.text(message).into());
    let alert = Alert { bar_index, time: cx.bar().time, frequency, message, condition };
    let events = &mut cx.outputs.events;
    if mem::replace(&mut events.bar_index, bar_index) != bar_index {
        events.close_bar();
    }
    match frequency {
        Frequency::All => events.send(alert),
        Frequency::OncePerBar if !events.alerted_sites.contains(&site) => {
            events.alerted_sites.push(site);
            events.send(alert);
        }
        Frequency::OncePerBarClose if events.pending_until_close.iter().all(|waiting| waiting.0 != site) => {
            events.pending_until_close.push((site, alert));
        }
        Frequency::OncePerBar | Frequency::OncePerBarClose => {}
    }
}

/// `log.*`. With arguments, `message` is a format. A bad format is logged as an error: stopping the run would
/// make its result depend on whether logs were asked for.
pub fn log(level: LogLevel, message: Str, arguments: &[Value], cx: &mut Context) {
    if !cx.outputs.keeps_events() {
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
    let (level, message) = formatted.map_or_else(|problem| (LogLevel::Error, problem), |text| (level, text));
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
        if let Some(frequency) = cx.outputs.condition_frequency.filter(|_| condition) {
            raise(message, Some(text_or(title, "Alert", cx)), frequency, site, cx);
        }
        let keeps_bars = cx.outputs.keeps_everything();
        let describe = |cx: &Context| AlertCondition {
            title: text_or(title, "Alert", cx),
            message: cx.heap.text(message).into(),
            bars: Vec::new(),
        };
        let this_bar = AlertConditionBar { bar_index: cx.frame.index, time: cx.bar().time, message: None };
        let (_, entry) = self.entry(site, |recorded| &mut recorded.alert_conditions, describe, cx);
        entry.bars.pop_if(|last| *last == this_bar);
        entry.bars.extend((condition && keeps_bars).then_some(this_bar));
    }
}
