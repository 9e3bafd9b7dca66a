//! A replay's account: the orders placed by hand, run through the broker that backtests use.

use std::sync::Arc;

use pineforge_backtest::check_profit_conversion;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::json::{Object, pairs};
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::{
    Account, Broker, Close, CloseRule, Entry, EquityPoint, Exit, FillData, OcaType, Options, ResultParts,
    Results, Settings, Side, StrategyView, TracedOrder, Trade,
};
use pineforge_runtime::failure;
use pineforge_runtime::heap::Heap;
use pineforge_runtime::market::{Bar, Market};
use pineforge_runtime::value::NA;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::symbol::finest_feed;
use super::view::{count_closed_by, with_bars};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplayAccount {
    /// The timeframe on which orders fill: the finest that the chart had when the replay started.
    pub timeframe: String,
    /// Values for the arguments of `strategy()`.
    pub overrides: Object,
    /// Each order, after the replay's clock at which it was placed.
    pub orders: Vec<(i64, ReplayOrder)>,
}

/// Places an order in a replay. As in a backtest, a market order fills at the next bar's open, so call
/// replay_step after it. A sale against a long position reduces it, and the reverse.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplayOrder {
    /// buy, sell, close (the whole position) or cancel (every order that waits).
    pub action: ReplayAction,
    /// In contracts. 1 by default.
    qty: Option<f64>,
    /// Fill only at this price or better.
    limit: Option<f64>,
    /// Wait until the price reaches this.
    stop: Option<f64>,
    /// Once filled, exit at a loss at this price.
    pub stop_loss: Option<f64>,
    /// Once filled, exit at a profit at this price.
    pub take_profit: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReplayAction {
    Buy,
    Sell,
    Close,
    Cancel,
}

/// The state of a replay's account at one time.
pub struct AccountStatement {
    pub results: Results,
    pub equity_curve: Vec<EquityPoint>,
    pub currency: String,
    /// The position's size, which is negative if it is short.
    pub position: f64,
    pub average_price: f64,
    pub equity: f64,
    /// Each order in the broker's book, with the user's request if the order is a buy or a sell.
    pub pending_orders: Vec<(TracedOrder, Option<ReplayOrder>)>,
    /// The orders that the broker refused, and the exits that had no trade to protect.
    pub warnings: Vec<String>,
}

impl AccountStatement {
    /// Returns the position once the market orders that wait have filled.
    pub(super) fn coming_position(&self) -> f64 {
        let at_market = self.pending_orders.iter().filter(|(order, _)| order.limit.or(order.stop).is_none());
        at_market.fold(self.position, |position, (order, requested)| match (requested, order.side) {
            // Only a close has no request.
            (None, _) => 0.0,
            (Some(_), Side::Long) => position + order.qty,
            (Some(_), Side::Short) => position - order.qty,
        })
    }
}

impl ReplayAccount {
    /// Runs every order through a new broker, over the bars from `start` to `clock`.
    pub fn statement(&self, loaded: &LoadedMarket, start: i64, clock: i64) -> Result<AccountStatement> {
        // The broker reports an impossible order as it does to a script, by unwinding.
        failure::catch(|| self.simulate(loaded, start, clock))
            .map_err(|cause| Error::input("order_refused", cause))?
    }

    fn simulate(&self, loaded: &LoadedMarket, start: i64, clock: i64) -> Result<AccountStatement> {
        let (feed, settings) = (finest_feed(loaded), self.settings()?);
        if !self.orders.is_empty() {
            check_profit_conversion(loaded, &settings)?;
        }
        let first = count_closed_by(feed, start).saturating_sub(1);
        let mut bars = feed.bars[first..count_closed_by(feed, clock).max(first)].to_vec();
        let Some(&last) = bars.last().filter(|_| count_closed_by(feed, start) > 0) else {
            return Err(Error::input("replay_refused", "the bars that the replay began on are gone")
                .hint("end it with replay_stop"));
        };
        // The broker lists its orders as a bar opens, so a flat bar is appended, which reveals no later price.
        let (blank_index, blank) = (bars.len(), Bar::flat(clock, last.close));
        bars.push(blank);
        let (chart, fx) = (Arc::new(with_bars(feed, bars)), loaded.market.fx.clone());
        let market = Market { fx, ..Market::of(chart) };

        let (mut broker, mut account, mut heap) = (Broker::default(), Account::default(), Heap::new(&[]));
        let options = Options { trace_at: Some(blank.time), alerts: true, ..Options::default() };
        account.reset(&settings, &market.chart.instrument.currency);
        broker.reset(&settings, &options, &Arc::new(FillData::new(&market)), &mut account);
        let mut orders = self.orders.iter().zip(1..).peekable();
        for (index, pair) in market.chart.bars.windows(2).enumerate() {
            broker.walk_bar(index, &pair[0], &mut account);
            while let Some(((_, order), number)) = orders.next_if(|((placed, _), _)| *placed <= pair[1].time)
            {
                order.place(number, &mut broker, &account, &mut heap);
            }
            broker.finish_bar(&mut account);
        }
        let strategy = StrategyView { broker: &broker, account: &account };
        let results = strategy.results(ResultParts::ALL, &heap);
        let mut statement = AccountStatement {
            equity_curve: results
                .equity_curve
                .iter()
                .flat_map(|curve| curve.points(&market.chart.bars))
                .collect(),
            warnings: self.warnings(&results),
            results,
            currency: account.currency().into(),
            position: strategy.position_size(),
            average_price: strategy.position_avg_price(),
            equity: strategy.equity(),
            pending_orders: Vec::new(),
        };
        broker.walk_bar(blank_index, &blank, &mut account);
        let strategy = StrategyView { broker: &broker, account: &account };
        let book =
            strategy.results(ResultParts::SCORE, &heap).trace.into_iter().flat_map(|trace| trace.orders);
        statement.pending_orders.extend(book.map(|mut order| {
            // An exit keeps the size that it was placed with, but closes only what is left of its trade.
            if let Some(number) = order.id.strip_prefix("Exit ") {
                let is_remainder = |trade: &&Trade| {
                    trade.open_at_end && trade.entry_signal.rsplit(' ').next() == Some(number)
                };
                let remainder = statement.results.trades.iter().find(is_remainder);
                order.qty = remainder.map_or(order.qty, |trade| trade.qty);
            }
            let mut requested = self
                .orders
                .iter()
                .zip(1..)
                .filter(|((_, requested), number)| requested.id(*number) == order.id);
            let requested = requested.next().map(|((_, requested), _)| requested.clone());
            (order, requested)
        }));
        Ok(statement)
    }

    fn warnings(&self, results: &Results) -> Vec<String> {
        let refusals = results.notes.refused_orders.causes();
        let refusals = refusals.map(|(cause, count)| format!("{count} of the orders {}", cause.reason()));
        // An order can wait until the position has changed, and then only reduce it.
        let with_exits = self
            .orders
            .iter()
            .zip(1..)
            .filter(|((_, order), _)| order.stop_loss.or(order.take_profit).is_some());
        let opened_nothing = |id: &String| {
            results.alerts.iter().any(|fill| *fill.signal == **id)
                && results.trades.iter().all(|trade| *trade.entry_signal != **id)
        };
        let unprotected = with_exits.map(|((_, order), number)| order.id(number)).filter(opened_nothing);
        let unprotected = unprotected.map(|id| {
            format!("{id} only reduced the position, so its stop_loss and take_profit were not placed")
        });
        refusals.chain(unprotected).collect()
    }

    /// Returns the broker's settings: one contract an order and no margin, unless the overrides say otherwise.
    fn settings(&self) -> Result<Settings> {
        let mut settings = Settings {
            version: 6,
            initial_capital: 100_000.0,
            // With this rule, a stop loss closes the entry that it was placed with.
            close_entries_rule: CloseRule::Any,
            ..Settings::new(5)
        };
        for (name, text) in pairs("overrides", &self.overrides)? {
            if name.starts_with("calc_") || !Settings::NAMES.contains(&name.as_str()) {
                return Err(invalid("overrides", format!("a replay has no setting called `{name}`")));
            }
            settings.set(&name, &text).map_err(|message| invalid("overrides", message))?;
        }
        Ok(settings)
    }
}

impl ReplayOrder {
    /// Rejects arguments that contradict each other or the position. `price` is the last close.
    pub(super) fn check(&self, price: f64, position: f64) -> Result<()> {
        let Self { qty, limit, stop, stop_loss, take_profit, .. } = *self;
        let Some(side) = self.side() else {
            return match [qty, limit, stop, stop_loss, take_profit] {
                [None, None, None, None, None] => Ok(()),
                _ => Err(invalid("action", "close and cancel take no other argument")
                    .hint("to close part of a position, or at a price, buy or sell against it")),
            };
        };
        if qty.is_some_and(|qty| qty <= 0.0) {
            return Err(invalid("qty", "`qty` must be above 0"));
        }
        // Negates the values for a sell, so that the checks below can be written for a buy.
        let mirror = |price: f64| if side == Side::Long { price } else { -price };
        let only_reduces = qty.unwrap_or(1.0) <= -mirror(position);
        if only_reduces && stop_loss.or(take_profit).is_some() {
            let name = if stop_loss.is_some() { "stop_loss" } else { "take_profit" };
            return Err(invalid(
                name,
                format!("the order opens no trade, so `{name}` would protect nothing"),
            )
            .hint("to protect the position, place an order against it with `stop` or `limit`"));
        }
        // A limit beyond the market, or a stop short of it, fills at the market.
        let entry = stop.map_or(mirror(price), |stop| mirror(stop).max(mirror(price)));
        let entry = mirror(limit.map_or(entry, |limit| mirror(limit).min(entry)));
        for (name, level, direction) in [("stop_loss", stop_loss, -1.0), ("take_profit", take_profit, 1.0)] {
            if level.is_some_and(|level| mirror(level - entry) * direction <= 0.0) {
                let place = if mirror(direction) > 0.0 { "above" } else { "below" };
                return Err(invalid(name, format!("`{name}` must be {place} the entry, at about {entry}")));
            }
        }
        Ok(())
    }

    fn id(&self, number: usize) -> String {
        format!("{:?} {number}", self.action)
    }

    fn side(&self) -> Option<Side> {
        match self.action {
            ReplayAction::Buy => Some(Side::Long),
            ReplayAction::Sell => Some(Side::Short),
            ReplayAction::Close | ReplayAction::Cancel => None,
        }
    }

    fn place(&self, number: usize, broker: &mut Broker, account: &Account, heap: &mut Heap) {
        let id = heap.intern(&self.id(number));
        let mut name = |word: &str| heap.intern(&format!("{word} {number}"));
        let Some(side) = self.side() else {
            return match self.action {
                ReplayAction::Close => broker.close_all(&Close { comment: id, ..Close::default() }),
                _ => broker.cancel_all(),
            };
        };

        let [qty, limit, stop] = [self.qty, self.limit, self.stop].map(|supplied| supplied.unwrap_or(NA));
        let exit = Exit {
            id: name("Exit"),
            from_entry: id,
            stop: self.stop_loss.unwrap_or(NA),
            limit: self.take_profit.unwrap_or(NA),
            comment_loss: name("Stop loss"),
            comment_profit: name("Take profit"),
            ..Exit::default()
        };
        broker.order(&Entry { id, qty, limit, stop, ..Entry::default() }, side, OcaType::None, heap, account);
        if self.stop_loss.or(self.take_profit).is_some() {
            broker.exit(&exit);
        }
    }
}
