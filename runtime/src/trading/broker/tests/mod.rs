//! Helpers that drive the broker without a script, on an instrument whose tick and lot step are both 1.

mod entries;
mod exits;
mod fast_paths;
mod many_lots;
mod margin;
mod modes;
mod money;
mod properties;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Side::{Long, Short};
use super::*;
use crate::base::heap::Heap;
use crate::base::market::{Feed, Instrument, Market, Timeframe};
use crate::base::site::SiteId;
use crate::base::value::Str;

const NAMES: [&str; 5] = ["A", "B", "C", "X", "Y"];
const A: Str = Str::literal(0);
const B: Str = Str::literal(1);
const C: Str = Str::literal(2);
const X: Str = Str::literal(3);
const Y: Str = Str::literal(4);

const HOUR: i64 = 3_600_000;
const FLAT: [i32; 4] = [100; 4];

fn feed(timeframe: Timeframe, prices: &[[i32; 4]]) -> Arc<Feed> {
    let bar = |(index, prices): (usize, &[i32; 4])| {
        let [open, high, low, close] = prices.map(f64::from);
        Bar { time: index as i64 * timeframe.millis(), open, high, low, close, volume: 8.0 }
    };
    let instrument = Instrument { mintick: 1.0, mincontract: 1.0, ..Instrument::default() };
    Arc::new(Feed { instrument, timeframe, bars: prices.iter().enumerate().map(bar).collect() })
}

/// One backtest. It starts with v6's rules, but a fixed size of 1, a capital of 1000 and no margin.
struct BrokerTest {
    settings: Settings,
    options: Options,
    market: Market,
}

impl BrokerTest {
    /// Creates a test on hourly bars, each given as its open, high, low and close.
    fn on(prices: &[[i32; 4]]) -> Self {
        Self::every(Timeframe::Minutes(60), prices)
    }

    fn every(timeframe: Timeframe, prices: &[[i32; 4]]) -> Self {
        Self {
            settings: Settings { version: 6, initial_capital: 1000.0, ..Settings::new(5) },
            options: Options::default(),
            market: Market::of(feed(timeframe, prices)),
        }
    }

    /// Applies settings such as `slippage=2 pyramiding=3`.
    fn with(mut self, settings: &str) -> Self {
        for (name, value) in settings.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            self.settings.set(name, value).unwrap();
        }
        self
    }

    fn start(&self) -> Trader {
        let Trader { mut broker, mut account } = Trader::default();
        account.reset(&self.settings, &self.market.chart.instrument.currency);
        broker.reset(&self.settings, &self.options, &Arc::new(FillData::new(&self.market)), &mut account);
        Trader { broker, account }
    }

    /// Runs `script`, which is told the bar's index.
    fn run(&self, script: impl FnMut(&mut Trader, usize)) -> Results {
        self.trade(script).view().results(ResultParts::ALL, &heap())
    }

    /// Like `run`, but returns the broker and its account.
    fn trade(&self, mut script: impl FnMut(&mut Trader, usize)) -> Trader {
        let mut trader = self.start();
        let data = trader.data.clone();
        for (index, bar) in data.shown().bars.iter().enumerate() {
            if self.settings.recalculates() {
                trader.broker.begin_bar(index, bar, &mut trader.account);
                while trader.broker.step_to_next_run(bar, &mut trader.account).is_some() {
                    script(&mut trader, index);
                }
            } else {
                trader.broker.walk_bar(index, bar, &mut trader.account);
            }
            script(&mut trader, index);
            trader.broker.finish_bar(&mut trader.account);
        }
        trader
    }

    /// Runs the first of `steps` on the first bar, the second on the second, and so on.
    fn steps(&self, steps: &[fn(&mut Trader)]) -> Results {
        self.run(|broker, index| steps.get(index).into_iter().for_each(|step| step(broker)))
    }
}

/// Each trade as its signed size, then the signal, bar and price of either end.
fn list(results: &Results) -> Vec<String> {
    let line = |trade: &Trade| {
        let entry = format!("{} {}@{}", trade.entry_signal, trade.entry_bar_index, trade.entry_price);
        let exit = format!("{} {}@{}", trade.exit_signal, trade.exit_bar_index, trade.exit_price);
        format!(
            "{:+} {entry} > {}",
            trade.side.mirror(trade.qty),
            if trade.open_at_end { "open" } else { &exit }
        )
    };
    results.trades.iter().map(line).collect()
}

fn heap() -> Heap {
    Heap::new(&NAMES)
}

fn order(id: Str) -> Entry {
    Entry { id, ..Entry::default() }
}

fn exit(id: Str) -> Exit {
    Exit { id, ..Exit::default() }
}

fn close(id: Str) -> Close {
    Close { id, ..Close::default() }
}

/// A broker and its account, which a test calls as a script would.
#[derive(Default)]
struct Trader {
    broker: Broker,
    account: Account,
}

impl Trader {
    fn entry(&mut self, call: &Entry, side: Side, oca_type: OcaType) {
        self.broker.entry(call, side, oca_type, &heap(), &self.account);
    }

    fn order(&mut self, call: &Entry, side: Side, oca_type: OcaType) {
        self.broker.order(call, side, oca_type, &heap(), &self.account);
    }

    fn buy(&mut self, call: Entry) {
        self.entry(&call, Long, OcaType::None);
    }

    fn sell(&mut self, call: Entry) {
        self.entry(&call, Short, OcaType::None);
    }

    fn set_risk_limit(&mut self, rule: Rule, limit: RiskLimit) {
        self.broker.set_risk_limit(rule, limit, &self.account);
    }

    fn view(&self) -> StrategyView<'_> {
        StrategyView { broker: &self.broker, account: &self.account }
    }
}

impl Deref for Trader {
    type Target = Broker;

    fn deref(&self) -> &Broker {
        &self.broker
    }
}

impl DerefMut for Trader {
    fn deref_mut(&mut self) -> &mut Broker {
        &mut self.broker
    }
}

fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{actual} is not {expected}");
}
