//! A replay: a clock that hides the later bars, and moves only forwards.

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::json::Object;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Local;
use super::account::{Account, Action, Order, Statement};
use super::symbol::finest;
use super::view::{close_of, closed_by};
use crate::reply::time;

/// How many bars are hidden if no date is given.
const USUAL_BARS: usize = 100;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    #[serde(deserialize_with = "instant")]
    pub start: i64,
    /// The close of the last bar that was shown.
    #[serde(deserialize_with = "instant")]
    pub clock: i64,
    /// Absent on a visit to other bars.
    pub account: Option<Account>,
}

/// Unix milliseconds that a calendar can count with.
fn instant<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let ms = i64::deserialize(deserializer)?;
    Timestamp::from_millisecond(ms).map(|_| ms).map_err(|_| de::Error::custom(format!("{ms} is not a time")))
}

impl Local {
    pub fn clock(&self) -> Option<i64> {
        self.layout.replay.as_ref().map(|replay| replay.clock)
    }

    /// Hides the bars that had not closed by `date`.
    pub fn start_replay(&mut self, call: &Call, date: Option<i64>, overrides: Object) -> Result<()> {
        self.refuse_during_replay("no other can start")?;
        self.change(call, |chart| {
            let data = chart.data(call)?;
            let feed = &data.loaded.market.chart;
            let usual = feed.bars.len() - 1 - USUAL_BARS.min(feed.bars.len() / 2);
            let date = date.unwrap_or_else(|| close_of(feed, usual));
            let timeframe = finest(&data.loaded).timeframe.to_string();
            let account = Some(Account { timeframe, overrides, orders: Vec::new() });
            chart.set_replay(Some(Replay { start: date, clock: date, account: account.clone() }));

            let shown = chart.view(call)?.data.market.chart.bars.len();
            let feed = chart.data(call)?.loaded.market.chart.clone();
            let clock = close_of(&feed, shown - 1);
            if shown == feed.bars.len() {
                return Err(refused(format!("the bars end at {}, so none is left to replay", time(clock)))
                    .hint("choose an earlier date"));
            }
            chart.set_replay(Some(Replay { start: clock, clock, account }));
            chart.statement(call).map(drop)
        })
    }

    /// Shows up to `count` more of the chart's bars, and says how many there were.
    pub fn step(&mut self, call: &Call, count: usize) -> Result<usize> {
        self.change(call, |chart| {
            let mut stepped = 0;
            while stepped < count
                && let Some(clock) = chart.next_close(call)?
            {
                chart.replay_mut()?.clock = clock;
                stepped += 1;
            }
            chart.forget_view();
            Ok(stepped)
        })
    }

    pub fn is_at_end(&mut self, call: &Call) -> Result<bool> {
        Ok(self.next_close(call)?.is_none())
    }

    /// An order that the broker refuses is an error, and is not kept.
    pub fn trade(&mut self, call: &Call, order: Order) -> Result<()> {
        let before = self.statement(call)?;
        order.check(self.view(call)?.last(1).feed.bars[0].close, before.position)?;
        if order.action == Action::Close && before.position == 0.0 {
            return Err(refused("there is no position to close").hint("`cancel` removes orders that wait"));
        }
        self.change(call, |chart| {
            let Replay { clock, account, .. } = chart.replay_mut()?;
            account.iter_mut().for_each(|account| account.orders.push((*clock, order.clone())));
            let earlier: Vec<_> = before.results.notes.refused_orders.causes().collect();
            match chart
                .statement(call)?
                .results
                .notes
                .refused_orders
                .causes()
                .find(|it| !earlier.contains(it))
            {
                Some((cause, _)) => {
                    Err(Error::input("order_refused", format!("the order {}", cause.reason())))
                }
                None => Ok(()),
            }
        })
    }

    pub fn stop_replay(&mut self) -> Result<()> {
        self.replay_mut()?;
        self.set_replay(None);
        Ok(())
    }

    pub fn statement(&mut self, call: &Call) -> Result<Statement> {
        let Replay { start, clock, account } = self.replay_mut()?.clone();
        account.ok_or_else(not_replaying)?.statement(&self.data(call)?.loaded, start, clock)
    }

    pub(super) fn has_account(&self) -> bool {
        self.layout.replay.as_ref().is_some_and(|replay| replay.account.is_some())
    }

    pub(super) fn refuse_during_replay(&self, what: &str) -> Result<()> {
        match self.layout.replay {
            Some(_) => Err(during_replay(what)),
            None => Ok(()),
        }
    }

    fn next_close(&mut self, call: &Call) -> Result<Option<i64>> {
        let (clock, mut data) = (self.replay_mut()?.clock, self.data(call)?);
        let feed = &data.loaded.market.chart;
        // A download reaches only so far past the clock, and its last bar may be cut short.
        if data.is_download() && closed_by(feed, clock) + 1 >= feed.bars.len() {
            self.forget_data();
            data = self.data(call)?;
        }
        let feed = &data.loaded.market.chart;
        let next = closed_by(feed, clock);
        Ok((next < feed.bars.len()).then(|| close_of(feed, next)))
    }

    fn set_replay(&mut self, replay: Option<Replay>) {
        self.layout.replay = replay;
        // Which bars are downloaded depends on the replay.
        self.data.take_if(|data| data.is_download());
        self.forget_view();
    }

    fn replay_mut(&mut self) -> Result<&mut Replay> {
        self.layout.replay.as_mut().ok_or_else(not_replaying)
    }
}

pub fn during_replay(what: &str) -> Error {
    refused(format!("a replay is running, so {what}")).hint("end it with replay_stop")
}

fn not_replaying() -> Error {
    refused("no replay is running").hint("begin one with replay_start")
}

fn refused(message: impl Into<String>) -> Error {
    Error::input("replay_refused", message)
}
