//! The `strategy.*` calls that generated code makes. They pass the broker the parts of the context that it
//! needs, since the broker does not know `Context`.

use crate::base::site::SiteId;
use crate::base::value::Str;
use crate::script::context::Context;
pub use crate::trading::broker::{Close, Entry, Exit, Rule};
use crate::trading::broker::{OcaType, RiskLimit, Side, StrategyView};

#[inline]
pub fn entry(call: Entry, side: Side, oca_type: OcaType, cx: &mut Context) {
    let oca_type = if call.oca_name.is_na() { OcaType::None } else { oca_type };
    cx.broker.entry(&call, side, oca_type, &cx.heap, &cx.account);
}

#[inline]
pub fn order(call: Entry, side: Side, oca_type: OcaType, cx: &mut Context) {
    let oca_type = if call.oca_name.is_na() { OcaType::None } else { oca_type };
    cx.broker.order(&call, side, oca_type, &cx.heap, &cx.account);
}

/// Whether `entry` or `order` might do anything before the script next pauses. They do nothing while it only warms up.
#[inline]
pub fn may_trade(cx: &Context) -> bool {
    cx.broker.takes_orders_before(cx.pause_at_bar)
}

/// The side that `strategy.long` or `strategy.short` stands for.
#[inline]
pub fn side(is_long: bool) -> Side {
    if is_long { Side::Long } else { Side::Short }
}

/// The type that a `strategy.oca.*` constant stands for.
pub fn oca_type(name: Str, cx: &Context) -> OcaType {
    match cx.heap.text(name) {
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

/// Whether `exit` might change anything if it were issued now.
#[inline]
pub fn is_new_exit(call: Exit, cx: &Context) -> bool {
    cx.broker.has_entry(call.from_entry) && cx.broker.is_changed_by(&call)
}

#[inline]
pub fn close(call: Close, site: SiteId, cx: &mut Context) {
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

/// Sets a `strategy.risk.*` rule that limits a number of orders or days.
pub fn limit_count(rule: Rule, value: f64, alert_message: Str, cx: &mut Context) {
    cx.broker.set_risk_limit(rule, RiskLimit { value, percent: false, alert_message }, &cx.account);
}

/// Sets a `strategy.risk.*` rule that limits a loss, in cash or in percent of equity as `unit` says.
pub fn limit_loss(rule: Rule, value: f64, unit: Str, alert_message: Str, cx: &mut Context) {
    let percent = match cx.heap.text(unit) {
        "percent_of_equity" => true,
        "cash" => false,
        other => fail!("a loss limit is in `strategy.percent_of_equity` or `strategy.cash`, not \"{other}\""),
    };
    cx.broker.set_risk_limit(rule, RiskLimit { value, percent, alert_message }, &cx.account);
}

pub fn account_currency(cx: &mut Context) -> Str {
    cx.heap.intern(cx.account.currency())
}

pub fn exit_id(trade_num: f64, cx: &mut Context) -> Str {
    let strategy = StrategyView { broker: &cx.broker, account: &cx.account };
    strategy.closed_trade(trade_num).exit_id(&mut cx.heap)
}
