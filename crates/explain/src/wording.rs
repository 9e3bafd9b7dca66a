//! Puts the events of an order log into words.

use pineforge_base::format::{Money, count, significant};
use pineforge_runtime::broker::{
    EntrySizing, EventReason, FillDetail, FillMoment, FillRule, LoggedEvent, OrderAction, OrderStage,
    OrderTerms, QtyType, Refusal, Settings, Side, Sizing,
};

use super::OrderFacts;

/// Formats a price, a quantity or a script's value. Whole numbers, such as times, keep all their digits.
pub fn number(value: f64) -> String {
    match value {
        _ if !value.is_finite() => "na".into(),
        _ if value.fract() == 0.0 => (value + 0.0).to_string(),
        _ => significant(value, 10),
    }
}

/// Describes an order's side, size and levels, as in "sell 10, limit 105, stop 98".
pub fn describe_terms(order: &OrderFacts) -> String {
    let amount: Vec<_> = order.side.map(String::from).into_iter().chain(order.qty.map(number)).collect();
    let levels = [("limit", order.limit), ("stop", order.stop), ("trailing from", order.trail_activation)];
    let levels = levels.into_iter().filter_map(|(name, price)| Some(format!("{name} {}", number(price?))));
    [amount.join(" ")]
        .into_iter()
        .filter(|amount| !amount.is_empty())
        .chain(levels)
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn past_tense(action: OrderAction) -> &'static str {
    match action {
        OrderAction::Placed => "placed",
        OrderAction::Changed => "changed",
        OrderAction::Filled => "filled",
        OrderAction::Cancelled => "cancelled",
        OrderAction::Refused => "refused",
        OrderAction::Ignored => "ignored",
    }
}

pub struct Wording<'a> {
    pub settings: &'a Settings,
}

impl Wording<'_> {
    /// Returns the code of an event's reason, and the reason in words.
    pub fn reason(&self, event: &LoggedEvent) -> (&'static str, String) {
        let (code, words) = match &event.reason {
            EventReason::Fill(fill) => return self.fill(fill, event),
            EventReason::Refusal(cause) => return self.refusal(*cause, event),
            EventReason::Halt(rule) => return ("risk_rule", format!("{rule} stopped trading")),
            EventReason::Call if event.action == OrderAction::Cancelled => {
                ("call", "the script cancelled it")
            }
            EventReason::Call => {
                let size = event.sizing.as_deref().map(|sizing| self.size(sizing));
                return ("call", size.unwrap_or_else(|| coverage(event.order.terms)));
            }
            EventReason::LotOpened => {
                return ("entry_filled", format!("an entry filled, and {}", coverage(event.order.terms)));
            }
            EventReason::Resized => return ("resized", format!("now {}", coverage(event.order.terms))),
            EventReason::MarginCallRefused => (
                "margin_call",
                "the rest of the position would still have lacked margin at the slipped price",
            ),
            EventReason::Replaced => ("replaced", "a later call took its place"),
            EventReason::Oca => ("oca", "another order of its OCA group filled"),
            EventReason::PositionClosed => ("position_closed", "what it was to close has been closed"),
            EventReason::StopReached => {
                ("stop_reached", "price reached its stop, so it is now a limit order")
            }
            EventReason::Trailed => ("trailed", "the trailing stop followed the best price"),
            EventReason::Suspended => ("suspended", SUSPENDED),
            EventReason::Released => {
                ("released", "it triggered together with a reversal, too late to be cancelled")
            }
            EventReason::BeforeTradeFrom => ("trade_from", "trading has not started yet"),
            EventReason::NoEntry => ("no_entry", "there is no entry for it to close"),
            EventReason::AlreadyClosing => ("already_closing", "earlier orders already close the position"),
            EventReason::Unchanged => ("unchanged", "the same order is already waiting"),
            EventReason::NothingToCancel => ("nothing_to_cancel", "no such order is waiting"),
        };
        (code, words.into())
    }

    fn fill(&self, fill: &FillDetail, event: &LoggedEvent) -> (&'static str, String) {
        let (terms, price) = (event.order.terms, number(fill.price_before_slippage));
        let at_level = |name: &str, level: Option<f64>, [code, gap_code]: [&'static str; 2]| {
            let shown = number(level.unwrap_or(f64::NAN));
            match fill.moment {
                _ if level == Some(fill.price_before_slippage) => {
                    (code, format!("price reached its {name} of {shown}"))
                }
                FillMoment::Open => {
                    (gap_code, format!("the bar opened at {price}, beyond its {name} of {shown}"))
                }
                FillMoment::InsideBar | FillMoment::Close => {
                    (gap_code, format!("price was at {price}, already beyond its {name} of {shown}"))
                }
            }
        };
        let (code, mut words) = match (fill.rule, fill.moment) {
            (FillRule::Market, FillMoment::Open) => {
                ("market_open", "a market order fills at the open".into())
            }
            (FillRule::Market, FillMoment::InsideBar) => (
                "market_inside_bar",
                "a market order placed inside a bar fills at a point of its path".into(),
            ),
            (FillRule::Market, FillMoment::Close) => {
                ("market_close", "with process_orders_on_close, a market order fills at the close".into())
            }
            (FillRule::Immediate, _) => {
                ("immediate", "with `immediately`, a close does not wait for the next bar".into())
            }
            (FillRule::Stop, _) => at_level("stop", terms.stop, ["stop", "stop_gap"]),
            (FillRule::Limit, _) => at_level("limit", terms.limit, ["limit", "limit_gap"]),
            (FillRule::StopLimit, _) => {
                let (code, words) = at_level("limit", terms.limit, ["stop_limit", "stop_limit_gap"]);
                (code, format!("after its stop, {words}"))
            }
            (FillRule::TrailingStop { best_price }, _) => {
                let (code, words) =
                    at_level("trailing stop", terms.stop, ["trailing_stop", "trailing_stop_gap"]);
                (code, format!("{words}, which followed a best price of {}", number(best_price)))
            }
            (FillRule::MarginCall, _) => ("margin_call", format!("a margin call: {}", self.shortfall(event))),
            (FillRule::RiskRule, _) => {
                ("risk_rule", "a risk rule stopped trading, and closed the position".into())
            }
        };
        if fill.price != fill.price_before_slippage {
            words += &format!(
                "; slippage of {} moved it from {price}",
                count(self.settings.slippage.into(), "tick")
            );
        }
        if fill.is_ambiguous {
            words += "; the bar reached both the stop and the target, so the assumed path decided";
        }
        (code, words)
    }

    fn refusal(&self, cause: Refusal, event: &LoggedEvent) -> (&'static str, String) {
        let (code, detail) = match cause {
            Refusal::Pyramiding => (
                "pyramiding",
                format!("pyramiding allows {} in one direction", self.settings.pyramiding.max(1)),
            ),
            Refusal::MarginAtPlacement => ("margin_at_placement", self.shortfall(event)),
            Refusal::MarginAtFill => ("margin_at_fill", self.shortfall(event)),
            Refusal::Size => {
                ("size", event.sizing.as_deref().map(|sizing| self.size(sizing)).unwrap_or_default())
            }
            Refusal::Direction => ("direction", String::new()),
            Refusal::PositionSize => ("position_size", String::new()),
            Refusal::Halted => ("halted", String::new()),
            Refusal::Capital => ("capital", String::new()),
            Refusal::MaxPositions => ("max_positions", String::new()),
        };
        (code, format!("it {}{}{detail}", cause.reason(), if detail.is_empty() { "" } else { ": " }))
    }

    fn shortfall(&self, event: &LoggedEvent) -> String {
        let (equity, margin, place) = match event.sizing.as_deref() {
            Some(&Sizing::Margin { equity, margin, price }) => {
                (equity, margin, format!("at {} ", number(price)))
            }
            Some(&Sizing::Entry(EntrySizing { equity, margin, .. })) => (equity, margin, String::new()),
            Some(Sizing::Portion { .. }) | None => return String::new(),
        };
        // An all-in order can miss by less than a cent.
        let is_near = self.money(equity) == self.money(margin);
        let [equity, margin] =
            [equity, margin].map(|sum| if is_near { significant(sum, 15) } else { self.money(sum) });
        format!("{place}the margin needed was {margin}, and equity was {equity}")
    }

    /// Says how a quantity was worked out.
    pub fn size(&self, sizing: &Sizing) -> String {
        match *sizing {
            Sizing::Entry(entry) => self.entry_size(entry),
            Sizing::Portion { whole, qty: Some(qty), .. } => {
                format!("`qty` is {}, of an entry of {}", number(qty), number(whole))
            }
            Sizing::Portion { whole, percent: Some(percent), .. } => {
                format!("`qty_percent` is {}% of {}", number(percent), number(whole))
            }
            Sizing::Portion { whole, .. } => format!("all of {}", number(whole)),
            Sizing::Margin { .. } => {
                "four times what would cover the shortfall, but at most the position, or one contract if the \
                 shortfall is below a lot step"
                    .into()
            }
        }
    }

    fn entry_size(&self, sizing: EntrySizing) -> String {
        let EntrySizing { is_given, asked, rounded, reversed, price, contract_value, equity, .. } = sizing;
        let (value, shown) = (self.settings.default_qty_value, number(asked));
        let mut each = format!("at {}", number(price));
        if number(contract_value) != number(price) {
            each += &format!(" ({} a contract)", number(contract_value));
        }
        let mut words = match self.settings.default_qty_type {
            _ if is_given => format!("`qty` is {shown}"),
            QtyType::Fixed => format!("`default_qty_value` is {shown}"),
            QtyType::Cash => format!("cash of {} {each} is {shown}", self.money(value)),
            QtyType::PercentOfEquity => {
                let fees = if self.settings.commission_value == 0.0 { "" } else { " plus commission" };
                format!("{}% of equity of {} {each}{fees} is {shown}", number(value), self.money(equity))
            }
        };
        if asked >= 0.0 && number(rounded) != shown {
            words += &format!(", rounded down to {}", number(rounded));
        }
        if reversed > 0.0 {
            words += &format!(", plus {} to close the opposite position", number(reversed));
        }
        words
    }

    /// Says why an order that waited throughout a bar with this `path` did not fill.
    pub fn why_not_filled(&self, terms: OrderTerms, path: &[f64]) -> String {
        let [low, high] = [f64::min, f64::max].map(|extreme| path.iter().copied().fold(f64::NAN, extreme));
        let is_buy = terms.side == Some(Side::Long);
        let missed = |name: &str, level: Option<f64>, is_above: bool| {
            let (level, extreme) = (level?, if is_above { high } else { low });
            let side = if is_above { "high" } else { "low" };
            let is_missed = if is_above { extreme < level } else { extreme > level };
            is_missed.then(|| format!("the {side} of {} did not reach its {name}", number(extreme)))
        };
        let limit = terms.limit.filter(|_| terms.stage != OrderStage::StopLimit);
        let levels = [
            ("limit", limit, !is_buy),
            ("stop", terms.stop, is_buy),
            ("trailing level", terms.trail_activation, !is_buy),
        ];
        let mut misses: Vec<_> =
            levels.iter().filter_map(|&(name, level, is_above)| missed(name, level, is_above)).collect();
        let excess = self.settings.backtest_fill_limits_assumption;
        if excess > 0 && limit.is_some() && missed("limit", limit, !is_buy).is_none() {
            misses.push(format!("price must pass its limit by {}", count(excess.into(), "tick")));
        }
        match terms.stage {
            OrderStage::AwaitingEntry | OrderStage::Suspended | OrderStage::OnLots(0) => coverage(terms),
            OrderStage::OnLots(_) if has_no_level(terms) => coverage(terms),
            _ if misses.is_empty() => "price did not reach its level while it was in force".into(),
            _ => misses.join(", and "),
        }
    }

    fn money(&self, sum: f64) -> String {
        Money::new(self.settings.initial_capital).of(sum)
    }
}

const SUSPENDED: &str = "it is suspended, since a reversal or a margin call was refused";

fn has_no_level(terms: OrderTerms) -> bool {
    terms.qty.is_some() && terms.limit.or(terms.stop).or(terms.trail_activation).is_none()
}

/// Says what an exit applies to.
fn coverage(terms: OrderTerms) -> String {
    match terms.stage {
        OrderStage::AwaitingEntry => "it waits for its entry to fill".into(),
        OrderStage::Suspended => SUSPENDED.into(),
        OrderStage::OnLots(0) => {
            "it covers nothing, since it has filled or earlier exits claim the position".into()
        }
        OrderStage::OnLots(_) if has_no_level(terms) => "it has no level, so it cannot fill".into(),
        OrderStage::OnLots(1) => "it covers 1 entry".into(),
        OrderStage::OnLots(lots) => format!("it covers {lots} entries; the levels are those of the newest"),
        OrderStage::Market | OrderStage::Resting | OrderStage::StopLimit => String::new(),
    }
}
