//! Fills orders the slow way, which records alerts and tells the logger.

use std::mem::take;

use super::states::OrderKey;
use super::{
    EventReason, FillDetail, FillMoment, FillRule, LoggedEvent, LoggedOrder, Occasion, OrderAction,
    OrderLogger, OrderTerms, Sizing,
};
use crate::trading::broker::book::FillPhase;
use crate::trading::broker::bracket::ExitReason;
use crate::trading::broker::fills::OrderFill;
use crate::trading::broker::margin::MarginCall;
use crate::trading::broker::order::{OrderKind, Trigger};
use crate::trading::broker::units::{Qty, Ticks};
use crate::trading::broker::{Account, Broker};

/// What came of an order that price has reached.
struct MatchOutcome {
    /// It is `None` for a margin call, which is never in the book.
    key: Option<OrderKey>,
    terms: OrderTerms,
    action: OrderAction,
    reason: EventReason,
    sizing: Option<Sizing>,
}

impl Broker {
    /// Like `fill_order`, in a run that records its fills.
    #[cold]
    pub(in crate::trading::broker) fn fill_and_record_order(
        &mut self,
        index: usize,
        price: Ticks,
        phase: FillPhase,
        account: &mut Account,
    ) {
        let order = self.book.orders[index];
        self.start_logged_fill();
        let fill = self.execute_order(index, price, account);
        fill.iter().for_each(|fill| self.journal.note_fill(fill, self.bar_index, self.ledger.contracts));
        self.with_logger(|logger, broker| {
            let rule = match order.trigger {
                _ if order.label.kind.is_forced() => FillRule::RiskRule,
                Trigger::Market => FillRule::Market,
                Trigger::Immediate => FillRule::Immediate,
                Trigger::Stop(_) => FillRule::Stop,
                Trigger::Limit(_) => FillRule::Limit,
                Trigger::StopLimit { .. } | Trigger::Triggered { .. } => FillRule::StopLimit,
            };
            let (action, reason, sizing) = match (&fill, take(&mut logger.refusals).pop()) {
                (Some(fill), _) => {
                    (OrderAction::Filled, logger.fill_reason(broker, fill, rule, phase, false), None)
                }
                (None, Some(cause)) => {
                    let margin = broker.terms.required_margin(order.side, order.funding.qty, price);
                    let (equity, price) = (order.funding.equity, broker.terms.tick.value(price));
                    (
                        OrderAction::Refused,
                        EventReason::Refusal(cause),
                        Some(Sizing::Margin { equity, margin, price }),
                    )
                }
                (None, None) => (OrderAction::Cancelled, EventReason::PositionClosed, None),
            };
            let qty = broker.terms.contracts(fill.map_or(order.qty, |fill| fill.qty));
            let (key, terms) =
                (Some(OrderKey::of(&order)), broker.order_terms(order.side, qty, order.trigger));
            logger.log_match(broker, MatchOutcome { key, terms, action, reason, sizing });
        });
    }

    /// Like the end of `fill_bracket`, in a run that records its fills.
    #[cold]
    pub(in crate::trading::broker) fn fill_and_record_bracket(
        &mut self,
        index: usize,
        reason: ExitReason,
        price: Ticks,
        phase: FillPhase,
        account: &mut Account,
    ) {
        let (bracket, mut sizing) = (self.book.brackets[index], None);
        self.start_logged_fill();
        self.with_logger(|_, broker| {
            let template = broker.book.find_template(bracket.id, bracket.from_entry);
            sizing = template.zip(broker.ledger.lots.find(bracket.lot)).map(|(template, lot)| {
                let exit = &broker.book.templates[template].exit;
                Sizing::portion(broker.terms.contracts(lot.original_qty), exit.qty, exit.qty_percent)
            });
        });
        let fill = self.execute_bracket(index, reason, price, account);
        self.journal.note_fill(&fill, self.bar_index, self.ledger.contracts);
        self.with_logger(|logger, broker| {
            let rule = match reason {
                ExitReason::Profit => FillRule::Limit,
                ExitReason::Loss => FillRule::Stop,
                ExitReason::Trailing => {
                    let best_price = broker.terms.tick.value(bracket.side.mirror(bracket.best_price));
                    FillRule::TrailingStop { best_price }
                }
            };
            let is_ambiguous = phase == FillPhase::BetweenPoints && broker.bar_reaches_both(&bracket);
            let outcome = MatchOutcome {
                key: Some(OrderKey::Exit(bracket.id.0, bracket.from_entry.0)),
                terms: OrderTerms {
                    qty: Some(broker.terms.contracts(fill.qty)),
                    ..broker.bracket_terms(&bracket)
                },
                action: OrderAction::Filled,
                reason: logger.fill_reason(broker, &fill, rule, phase, is_ambiguous),
                sizing,
            };
            logger.log_match(broker, outcome);
        });
    }

    /// Call it before an order or a margin call fills or is refused.
    pub(in crate::trading::broker) fn start_logged_fill(&mut self) {
        self.with_logger(|logger, broker| {
            logger.follow_price(broker);
            logger.before_fill = Some((broker.ledger.contracts, broker.ledger.closed.len()));
        });
    }

    /// Logs a margin call of `qty`, which was refused if it has no `fill`.
    pub(in crate::trading::broker) fn log_margin_call(
        &mut self,
        call: &MarginCall,
        qty: Qty,
        fill: Option<&OrderFill>,
    ) {
        self.with_logger(|logger, broker| {
            let filled =
                |fill| logger.fill_reason(broker, fill, FillRule::MarginCall, FillPhase::AtPoint, false);
            let price = broker.terms.tick.value(call.tested_at);
            let outcome = MatchOutcome {
                key: None,
                terms: broker.order_terms(call.side.opposite(), broker.terms.contracts(qty), Trigger::Market),
                action: if fill.is_some() { OrderAction::Filled } else { OrderAction::Refused },
                reason: fill.map_or(EventReason::MarginCallRefused, filled),
                sizing: Some(Sizing::Margin { equity: call.equity, margin: call.margin, price }),
            };
            logger.log_match(broker, outcome);
        });
    }

    fn fill_moment(&self, phase: FillPhase) -> FillMoment {
        let is_at_open = self.price() == self.terms.tick.nearest(self.bars()[self.bar_index].open)
            && (!self.terms.settings.recalculates() || self.next_point <= 1);
        match phase {
            FillPhase::AtPoint if is_at_open => FillMoment::Open,
            FillPhase::AtPoint | FillPhase::BetweenPoints => FillMoment::InsideBar,
            FillPhase::AfterScript | FillPhase::OnClose => FillMoment::Close,
        }
    }
}

impl OrderLogger {
    /// Describes `fill`, which has just been booked.
    fn fill_reason(
        &self,
        broker: &Broker,
        fill: &OrderFill,
        rule: FillRule,
        phase: FillPhase,
        is_ambiguous: bool,
    ) -> EventReason {
        let ((position, closed), ledger) = (self.before_fill.unwrap_or_default(), &broker.ledger);
        let slips = !matches!(rule, FillRule::Limit | FillRule::StopLimit);
        let has_opened = ledger.held(fill.side) > 0;
        EventReason::Fill(Box::new(FillDetail {
            rule,
            moment: broker.fill_moment(phase),
            price: broker.terms.tick.value(fill.price),
            price_before_slippage: broker.terms.tick.value(if slips { broker.price() } else { fill.price }),
            is_ambiguous,
            positions: [position, ledger.contracts],
            closed_trades: closed..ledger.closed.len(),
            opened_lot: ledger.lots.rows().last().filter(|_| has_opened).map(|lot| lot.serial),
        }))
    }

    /// Logs the outcome, and then its effects on the other orders.
    fn log_match(
        &mut self,
        broker: &Broker,
        MatchOutcome { key, terms, action, reason, sizing }: MatchOutcome,
    ) {
        let known = key.and_then(|key| self.known.remove_entry(&key));
        let order = match &known {
            Some((_, known)) => LoggedOrder { terms, ..known.order.clone() },
            None => {
                let (number, kind) = (self.next_order_number(), OrderKind::MarginCall.name().into());
                LoggedOrder { number, origin: None, kind, id: "".into(), terms }
            }
        };
        // An exit stays for its other lots. Its fill says all there is to say about the change.
        if let Some((key, mut known)) = known
            && let Some(state) = broker.order_state(key)
        {
            (known.order.terms, known.has_filled) = (state.terms, true);
            self.known.insert(key, known);
        }
        let opened_lot = matches!(&reason, EventReason::Fill(fill) if fill.opened_lot.is_some());
        let (bar_index, sizing) = (broker.bar_index, sizing.map(Box::new));
        self.log.events.push(LoggedEvent { bar_index, action, reason, order, call: None, sizing });
        self.before_fill = None;
        self.follow_book(broker, Occasion::Fill { opened_lot });
    }
}
