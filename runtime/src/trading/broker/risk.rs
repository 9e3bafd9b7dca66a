//! The `strategy.risk.*` rules.

use super::book::FillPhase;
use super::order::{Order, OrderKind, OrderLabel};
use super::terms::TradingTerms;
use super::units::{PriceSpan, Qty, Side};
use super::{Account, Broker, Refusal};
use crate::base::heap::Tracer;
use crate::base::value::Str;

/// The rules that stop trading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Rule {
    FilledOrders,
    IntradayLoss,
    Drawdown,
    LossDays,
}

impl Rule {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::FilledOrders => "strategy.risk.max_intraday_filled_orders",
            Self::IntradayLoss => "strategy.risk.max_intraday_loss",
            Self::Drawdown => "strategy.risk.max_drawdown",
            Self::LossDays => "strategy.risk.max_cons_loss_days",
        }
    }

    pub(super) fn signal(self) -> &'static str {
        match self {
            Self::FilledOrders => "Close Position (Max number of filled orders in one day)",
            Self::IntradayLoss => "Close Position (Max intraday Loss)",
            Self::Drawdown => "Close Position (Max Drawdown)",
            Self::LossDays => "Close Position (Max consecutive loss days)",
        }
    }
}

/// The limit that a script sets for a [`Rule`]: a count or a loss.
#[derive(Clone, Copy, Debug)]
pub struct RiskLimit {
    pub value: f64,
    /// Whether a loss is in percent of equity, rather than in cash.
    pub percent: bool,
    pub alert_message: Str,
}

impl RiskLimit {
    /// Returns the equity at which the loss from `reference` reaches this limit.
    fn equity_floor(self, reference: f64) -> f64 {
        reference - if self.percent { reference * self.value / 100.0 } else { self.value }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Halt {
    #[default]
    No,
    ForTheDay,
    Permanent,
}

#[derive(Debug, Default)]
pub struct RiskState {
    /// Whether the script has any rule.
    pub is_in_force: bool,
    only_side: Option<Side>,
    max_contracts: Option<f64>,
    /// Indexed by [`Rule`].
    limits: [Option<RiskLimit>; 4],
    /// Whether the script has set any rule that can stop trading.
    pub can_halt: bool,
    /// The bar that starts the next trading day. It is kept up to date only if `can_halt`.
    pub next_day: usize,
    halt: Halt,
    fills_today: f64,
    opening_equity: f64,
    loss_days: f64,
}

impl RiskState {
    #[inline]
    fn is_halted(&self) -> bool {
        self.halt != Halt::No
    }

    /// Returns how much of an order for `qty` the rules allow, when `projected` is already held on its `side`.
    #[inline(never)]
    pub fn allowed_qty(
        &self,
        kind: OrderKind,
        side: Side,
        qty: Qty,
        projected: Qty,
        terms: &TradingTerms,
    ) -> Result<Qty, Refusal> {
        match self
            .max_contracts
            .filter(|contracts| contracts.is_finite())
            .map(|contracts| terms.qty(contracts))
        {
            _ if self.is_halted() => Err(Refusal::Halted),
            _ if kind != OrderKind::Entry => Ok(qty),
            _ if self.only_side == Some(side.opposite()) => Err(Refusal::Direction),
            Some(max_position) if max_position <= projected => Err(Refusal::PositionSize),
            Some(max_position) => Ok(qty.min(max_position - projected)),
            None => Ok(qty),
        }
    }

    fn limit(&self, rule: Rule) -> Option<RiskLimit> {
        self.limits[rule as usize]
    }

    /// The equity at which the day's trading stops.
    #[inline]
    fn daily_floor(&self) -> Option<f64> {
        let loss = self.limit(Rule::IntradayLoss).filter(|_| !self.is_halted());
        loss.map(|loss| loss.equity_floor(self.opening_equity))
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.limits.iter().flatten().for_each(|limit| tracer.mark(limit.alert_message.into()));
    }
}

impl Broker {
    /// `strategy.risk.allow_entry_in`. `None` allows both sides.
    #[inline]
    pub fn allow_entry_in(&mut self, side: Option<Side>) {
        self.risk.is_in_force = true;
        self.risk.only_side = side;
    }

    /// `strategy.risk.max_position_size`.
    #[inline]
    pub fn max_position_size(&mut self, contracts: f64) {
        self.risk.is_in_force = true;
        self.risk.max_contracts = Some(contracts);
    }

    /// Puts one of the rules that stop trading in force.
    #[inline]
    pub fn set_risk_limit(&mut self, rule: Rule, limit: RiskLimit, account: &Account) {
        self.risk.limits[rule as usize] = limit.value.is_finite().then_some(limit);
        if !self.risk.can_halt {
            self.start_counting_days(account);
        }
    }

    #[cold]
    fn start_counting_days(&mut self, account: &Account) {
        (self.risk.is_in_force, self.risk.can_halt) = (true, true);
        self.risk.opening_equity = account.equity(self.price());
        self.risk.next_day = self.data.next_day(self.bar_index);
        self.schedule_next_event();
    }

    pub(super) fn adopt_risk_rules(&mut self, other: &RiskState, account: &Account) {
        self.risk.is_in_force |= other.is_in_force;
        (self.risk.only_side, self.risk.max_contracts) = (other.only_side, other.max_contracts);
        self.risk.limits = [None; 4];
        for rule in [Rule::FilledOrders, Rule::IntradayLoss, Rule::Drawdown, Rule::LossDays] {
            other.limit(rule).into_iter().for_each(|limit| self.set_risk_limit(rule, limit, account));
        }
    }

    /// Counts a losing day and resets the daily limits. The current price must still be the previous day's close.
    pub(super) fn start_day(&mut self, account: &Account) {
        let equity = account.equity(self.price());
        let risk = &mut self.risk;
        risk.loss_days = if equity < risk.opening_equity { risk.loss_days + 1.0 } else { 0.0 };
        (risk.opening_equity, risk.fills_today) = (equity, 0.0);
        risk.next_day = self.data.next_day(self.bar_index);
        if risk.halt == Halt::ForTheDay {
            risk.halt = Halt::No;
        }
        if risk.limit(Rule::LossDays).is_some_and(|days| risk.loss_days >= days.value.max(1.0)) {
            self.halt(Rule::LossDays, Halt::Permanent);
        }
    }

    pub(super) fn check_risk_after_fill(&mut self, closed_some: bool, account: &Account) {
        self.risk.fills_today += 1.0;
        if let Some(loss) = self.risk.limit(Rule::Drawdown)
            && closed_some
            && account.equity(self.price()) <= loss.equity_floor(account.extremes.peak)
        {
            self.halt(Rule::Drawdown, Halt::Permanent);
        }
    }

    /// Halts if the day's fills have reached their limit, and returns whether it did. It is called only after all
    /// the orders that are due together have filled.
    pub(super) fn check_filled_orders(&mut self) -> bool {
        let allowed = self.risk.limit(Rule::FilledOrders).filter(|_| !self.risk.is_halted());
        let is_reached = allowed.is_some_and(|fills| self.risk.fills_today >= fills.value.max(1.0));
        if is_reached {
            self.halt(Rule::FilledOrders, Halt::ForTheDay);
        }
        is_reached
    }

    /// Halts and closes the position if the day's loss has reached its limit. Runs at each point of the path.
    pub(super) fn check_daily_loss(&mut self, account: &mut Account) {
        let equity = account.equity(self.price());
        if self.risk.daily_floor().is_some_and(|floor| equity <= floor) {
            let ruined =
                equity <= 0.0 && self.risk.limit(Rule::IntradayLoss).is_some_and(|loss| loss.percent);
            self.halt(Rule::IntradayLoss, if ruined { Halt::Permanent } else { Halt::ForTheDay });
            self.fill_due_orders(FillPhase::AtPoint, account);
        }
    }

    /// Prices between which the day's loss stays within its limit.
    pub(super) fn prices_within_daily_loss(&self, account: &Account) -> PriceSpan {
        self.risk
            .daily_floor()
            .map_or(PriceSpan::ALL, |floor| self.prices_with_equity_above(floor, 0.0, account))
    }

    /// Cancels every order, and closes the position at the next point of the path.
    fn halt(&mut self, rule: Rule, halt: Halt) {
        let trading = !self.risk.is_halted();
        self.risk.halt = self.risk.halt.max(halt);
        if trading {
            self.cancel_all();
        }
        if trading && self.ledger.position != 0 {
            let alert = self.risk.limit(rule).map_or(Str::NA, |limit| limit.alert_message);
            let (label, side) = (OrderLabel::forced(OrderKind::Halt(rule)), self.ledger.side().opposite());
            let order = Order::closing(label, side, self.ledger.position.abs(), Some(alert));
            let sequence = self.book.next_sequence();
            self.add_order(Order { sequence, ..order }, None);
        }
        self.log_halt(rule);
    }
}
