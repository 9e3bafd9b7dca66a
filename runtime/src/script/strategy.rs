//! The `strategy.*` calls that generated code makes. Only here does the broker meet a script's context.

use crate::base::value::Str;
use crate::script::context::Context;
use crate::trading::broker::{Allowance, Close, Entry, Exit, OcaType, Rule, Side, StrategyView};

#[inline]
pub fn entry(call: Entry, long: bool, oca_type: Str, cx: &mut Context) {
    let oca_type = group_type(call.oca_name, oca_type, cx);
    cx.broker.entry(&call, if long { Side::Long } else { Side::Short }, oca_type, &cx.heap, &cx.account);
}

#[inline]
pub fn order(call: Entry, long: bool, oca_type: Str, cx: &mut Context) {
    let oca_type = group_type(call.oca_name, oca_type, cx);
    cx.broker.order(&call, if long { Side::Long } else { Side::Short }, oca_type, &cx.heap, &cx.account);
}

#[inline]
fn group_type(name: Str, oca_type: Str, cx: &Context) -> OcaType {
    if name.is_na() {
        return OcaType::None;
    }
    match cx.heap.text(oca_type) {
        "cancel" => OcaType::Cancel,
        "reduce" => OcaType::Reduce,
        _ => OcaType::None,
    }
}

#[inline]
pub fn exit(call: Exit, cx: &mut Context) {
    if cx.broker.has_position() || cx.broker.has_orders() {
        cx.broker.exit(&call);
    }
}

#[inline]
pub fn close(call: Close, site: u32, cx: &mut Context) {
    if cx.broker.has_position() {
        cx.broker.close(&call, site);
    }
}

#[inline]
pub fn close_all(call: Close, cx: &mut Context) {
    cx.broker.close_all(&call);
}

pub fn allow_entry_in(direction: Str, cx: &mut Context) {
    cx.broker.allow_entry_in(match cx.heap.text(direction) {
        "long" => Some(Side::Long),
        "short" => Some(Side::Short),
        "all" => None,
        other => {
            fail!("`strategy.risk.allow_entry_in` takes a `strategy.direction` constant, not \"{other}\"")
        }
    });
}

/// A rule that counts orders or days.
pub fn limit_count(rule: Rule, value: f64, alert_message: Str, cx: &mut Context) {
    cx.broker.allow(rule, Allowance { value, percent: false, alert_message }, &cx.account);
}

/// A rule that limits a loss, in the given `unit`.
pub fn limit_loss(rule: Rule, value: f64, unit: Str, alert_message: Str, cx: &mut Context) {
    let percent = match cx.heap.text(unit) {
        "percent_of_equity" => true,
        "cash" => false,
        other => fail!("a loss limit is in `strategy.percent_of_equity` or `strategy.cash`, not \"{other}\""),
    };
    cx.broker.allow(rule, Allowance { value, percent, alert_message }, &cx.account);
}

pub fn account_currency(cx: &mut Context) -> Str {
    cx.heap.intern(cx.account.currency())
}

pub fn exit_id(trade_num: f64, cx: &mut Context) -> Str {
    let strategy = StrategyView { broker: &cx.broker, account: &cx.account };
    strategy.closed_trade(trade_num).exit_id(&mut cx.heap)
}
