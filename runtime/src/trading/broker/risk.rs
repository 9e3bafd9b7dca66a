//! The `strategy.risk.*` rules.

use super::book::Moment;
use super::order::{Kind, Label, Order};
use super::units::{Qty, Side, Span};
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
    pub(super) fn signal(self) -> &'static str {
        match self {
            Self::FilledOrders => "Close Position (Max number of filled orders in one day)",
            Self::IntradayLoss => "Close Position (Max intraday Loss)",
            Self::Drawdown => "Close Position (Max Drawdown)",
            Self::LossDays => "Close Position (Max consecutive loss days)",
        }
    }
}

/// How much of something a [`Rule`] allows.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub value: f64,
    /// Whether a loss is in percent of equity, rather than in cash.
    pub percent: bool,
    pub alert_message: Str,
}

impl Allowance {
    /// The equity at which a loss from `reference` uses it up.
    fn floor(self, reference: f64) -> f64 {
        reference - if self.percent { reference * self.value / 100.0 } else { self.value }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Halt {
    #[default]
    No,
    ForTheDay,
    ForGood,
}

#[derive(Debug, Default)]
pub struct Risk {
    /// Whether the script has any rule.
    pub is_in_force: bool,
    only_side: Option<Side>,
    most_position: Option<Qty>,
    /// By [`Rule`].
    allowances: [Option<Allowance>; 4],
    /// Whether any of them is set.
    pub can_halt: bool,
    /// The bar that starts the next trading day, once `can_halt`.
    pub next_day: usize,
    halt: Halt,
    fills_today: f64,
    opening_equity: f64,
    loss_days: f64,
}

impl Risk {
    #[inline]
    fn is_halted(&self) -> bool {
        self.halt != Halt::No
    }

    /// What is left of an order for `qty` on `side`, where `ahead` is already held.
    #[inline(never)]
    pub fn limit(&self, kind: Kind, side: Side, qty: Qty, ahead: Qty) -> Result<Qty, Refusal> {
        match self.most_position {
            _ if self.is_halted() => Err(Refusal::Halted),
            _ if kind != Kind::Entry => Ok(qty),
            _ if self.only_side == Some(side.opposite()) => Err(Refusal::Direction),
            Some(most) if most <= ahead => Err(Refusal::PositionSize),
            Some(most) => Ok(qty.min(most - ahead)),
            None => Ok(qty),
        }
    }

    fn allowance(&self, rule: Rule) -> Option<Allowance> {
        self.allowances[rule as usize]
    }

    /// The equity at which the day's trading stops.
    #[inline]
    fn daily_floor(&self) -> Option<f64> {
        let loss = self.allowance(Rule::IntradayLoss).filter(|_| !self.is_halted());
        loss.map(|loss| loss.floor(self.opening_equity))
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.allowances.iter().flatten().for_each(|allowance| tracer.mark(allowance.alert_message.into()));
    }
}

impl Broker {
    /// `strategy.risk.allow_entry_in`. `None` allows both sides.
    pub fn allow_entry_in(&mut self, side: Option<Side>) {
        self.risk.is_in_force = true;
        self.risk.only_side = side;
    }

    /// `strategy.risk.max_position_size`.
    pub fn max_position_size(&mut self, contracts: f64) {
        self.risk.is_in_force = true;
        self.risk.most_position = contracts.is_finite().then(|| self.terms.qty(contracts));
    }

    /// Puts one of the rules that stop trading in force.
    pub fn allow(&mut self, rule: Rule, allowance: Allowance, account: &Account) {
        self.risk.allowances[rule as usize] = allowance.value.is_finite().then_some(allowance);
        if !self.risk.can_halt {
            (self.risk.is_in_force, self.risk.can_halt) = (true, true);
            self.risk.opening_equity = account.equity(self.price());
            self.risk.next_day = self.data.next_day(self.index);
            self.schedule();
        }
    }

    pub(super) fn adopt_risk_rules(&mut self, other: &Risk, account: &Account) {
        self.risk.is_in_force |= other.is_in_force;
        (self.risk.only_side, self.risk.most_position) = (other.only_side, other.most_position);
        self.risk.allowances = [None; 4];
        for rule in [Rule::FilledOrders, Rule::IntradayLoss, Rule::Drawdown, Rule::LossDays] {
            other.allowance(rule).into_iter().for_each(|allowance| self.allow(rule, allowance, account));
        }
    }

    /// Called with the last day's closing price still standing.
    pub(super) fn start_day(&mut self, account: &Account) {
        let equity = account.equity(self.price());
        let risk = &mut self.risk;
        risk.loss_days = if equity < risk.opening_equity { risk.loss_days + 1.0 } else { 0.0 };
        (risk.opening_equity, risk.fills_today) = (equity, 0.0);
        risk.next_day = self.data.next_day(self.index);
        if risk.halt == Halt::ForTheDay {
            risk.halt = Halt::No;
        }
        if risk.allowance(Rule::LossDays).is_some_and(|days| risk.loss_days >= days.value.max(1.0)) {
            self.halt(Rule::LossDays, Halt::ForGood);
        }
    }

    pub(super) fn test_risk_after_fill(&mut self, closed_some: bool, account: &Account) {
        self.risk.fills_today += 1.0;
        if let Some(loss) = self.risk.allowance(Rule::Drawdown)
            && closed_some
            && account.equity(self.price()) <= loss.floor(account.extremes.peak)
        {
            self.halt(Rule::Drawdown, Halt::ForGood);
        }
    }

    /// Says whether the day's fills have just stopped trading. Orders that are due together all fill first.
    pub(super) fn test_filled_orders(&mut self) -> bool {
        let allowed = self.risk.allowance(Rule::FilledOrders).filter(|_| !self.risk.is_halted());
        let is_reached = allowed.is_some_and(|fills| self.risk.fills_today >= fills.value.max(1.0));
        if is_reached {
            self.halt(Rule::FilledOrders, Halt::ForTheDay);
        }
        is_reached
    }

    /// The test at each point of the path.
    pub(super) fn test_daily_loss(&mut self, account: &mut Account) {
        let equity = account.equity(self.price());
        if self.risk.daily_floor().is_some_and(|floor| equity <= floor) {
            let ruined =
                equity <= 0.0 && self.risk.allowance(Rule::IntradayLoss).is_some_and(|loss| loss.percent);
            self.halt(Rule::IntradayLoss, if ruined { Halt::ForGood } else { Halt::ForTheDay });
            self.settle(Moment::Point, account);
        }
    }

    /// Prices between which the day's loss stays within its limit.
    pub(super) fn tolerated_prices(&self, account: &Account) -> Span {
        self.risk.daily_floor().map_or(Span::ALL, |floor| self.prices_with_equity_above(floor, 0.0, account))
    }

    /// Cancels every order, and closes the position at the next point of the path.
    fn halt(&mut self, rule: Rule, halt: Halt) {
        let trading = !self.risk.is_halted();
        self.risk.halt = self.risk.halt.max(halt);
        if trading {
            self.cancel_all();
        }
        if trading && self.ledger.position != 0 {
            let alert = self.risk.allowance(rule).map_or(Str::NA, |allowance| allowance.alert_message);
            let (label, side) = (Label::forced(Kind::Halt(rule)), self.ledger.side().opposite());
            let order = Order::closing(label, side, self.ledger.position.abs(), Some(alert));
            let number = self.book.next_number();
            self.add(Order { number, ..order }, None);
        }
    }
}
