//! The calls that only an instrumented script makes: its probes, and its orders, which it reports to the order log.
//!
//! A probe's number is an `f64`, like every number in generated code.

use crate::base::site::SiteId;
use crate::base::value::{NaBool, Str, Value, ValueKind};
use crate::script::context::Context;
use crate::script::strategy;
use crate::trading::broker::{Close, Entry, Exit, OcaType, OrderCall, ProbeValue, Side};

/// Records `value` if the bar is watched, and returns it.
#[inline]
pub fn probe<T: Copy + Into<Value>>(value: T, probe: f64, cx: &mut Context) -> T {
    record(value.into(), probe, cx);
    value
}

/// Records that the script has come this far.
#[inline]
pub fn mark(probe: f64, cx: &mut Context) {
    record(Value::NA, probe, cx);
}

/// Like [`mark`], once a value of any type has been worked out.
#[inline]
pub fn mark_after<T>(value: T, probe: f64, cx: &mut Context) -> T {
    mark(probe, cx);
    value
}

/// Records the number that the order log has given to the call that was just made.
pub fn mark_call(probe: f64, cx: &mut Context) {
    record((cx.broker.logged_calls() as f64).into(), probe, cx);
}

#[inline(never)]
fn record(value: Value, probe: f64, cx: &mut Context) {
    // A request shares the script's functions, but runs them on other bars.
    if !cx.broker.is_watching() || cx.chart_bar_in_slice.is_some() {
        return;
    }
    let value = match value.kind() {
        ValueKind::Str => ProbeValue::Text(cx.heap.text(value.into()).into()),
        ValueKind::Bool if !value.is_na() => ProbeValue::Bool(NaBool::from(value).is_true()),
        ValueKind::Number if !value.is_na() => ProbeValue::Number(value.into()),
        _ => ProbeValue::Na,
    };
    cx.broker.log_probe(probe as u32, value);
}

pub fn entry(call: Entry, side: Side, oca_type: OcaType, site: SiteId, cx: &mut Context) {
    logged(OrderCall::Entry(&call, side), site, cx, &|cx| strategy::entry(call, side, oca_type, cx));
}

pub fn order(call: Entry, side: Side, oca_type: OcaType, site: SiteId, cx: &mut Context) {
    logged(OrderCall::Order(&call, side), site, cx, &|cx| strategy::order(call, side, oca_type, cx));
}

pub fn exit(call: Exit, site: SiteId, cx: &mut Context) {
    logged(OrderCall::Exit(&call), site, cx, &|cx| strategy::exit(call, cx));
}

pub fn close(call: Close, site: SiteId, cx: &mut Context) {
    logged(OrderCall::Close(&call), site, cx, &|cx| strategy::close(call, site, cx));
}

pub fn close_all(call: Close, site: SiteId, cx: &mut Context) {
    logged(OrderCall::CloseAll, site, cx, &|cx| strategy::close_all(call, cx));
}

pub fn cancel(id: Str, site: SiteId, cx: &mut Context) {
    logged(OrderCall::Cancel(id), site, cx, &|cx| cx.broker.cancel(id));
}

pub fn cancel_all(site: SiteId, cx: &mut Context) {
    logged(OrderCall::CancelAll, site, cx, &|cx| cx.broker.cancel_all());
}

fn logged(call: OrderCall, site: SiteId, cx: &mut Context, make_call: &dyn Fn(&mut Context)) {
    let started = cx.broker.start_call(call, site, &cx.heap, &cx.account);
    make_call(cx);
    cx.broker.log_call(&started);
}
