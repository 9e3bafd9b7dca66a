//! Bar replay: a clock that hides the later bars, and moves only forwards.

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::json::Object;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::LocalChart;
use super::account::{AccountStatement, ReplayAccount, ReplayAction, ReplayOrder};
use super::symbol::finest_feed;
use super::view::{close_time, count_closed_by};
use crate::reply::time;

/// The number of bars hidden if no date is given, up to half of the chart.
const DEFAULT_HIDDEN_BARS: usize = 100;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    #[serde(deserialize_with = "deserialize_time")]
    pub start: i64,
    /// The close time of the last bar that was shown.
    #[serde(deserialize_with = "deserialize_time")]
    pub clock: i64,
    /// `None` in the temporary copy of the chart that `visit` makes.
    pub account: Option<ReplayAccount>,
}

/// Reads Unix milliseconds, and rejects a value outside the calendar's range.
fn deserialize_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let ms = i64::deserialize(deserializer)?;
    Timestamp::from_millisecond(ms).map(|_| ms).map_err(|_| de::Error::custom(format!("{ms} is not a time")))
}

impl LocalChart {
    pub fn clock(&self) -> Option<i64> {
        self.layout.replay.as_ref().map(|replay| replay.clock)
    }

    /// Starts a replay, which hides the bars that had not closed by `date`.
    pub fn start_replay(&mut self, call: &Call, date: Option<i64>, overrides: Object) -> Result<()> {
        self.refuse_during_replay("no other can start")?;
        self.try_change(call, |chart| {
            let data = chart.data(call)?;
            let feed = &data.loaded.market.chart;
            let default_index = feed.bars.len() - 1 - DEFAULT_HIDDEN_BARS.min(feed.bars.len() / 2);
            let date = date.unwrap_or_else(|| close_time(feed, default_index));
            let timeframe = finest_feed(&data.loaded).timeframe.to_string();
            let account = Some(ReplayAccount { timeframe, overrides, orders: Vec::new() });
            chart.set_replay(Some(Replay { start: date, clock: date, account: account.clone() }));

            let shown = chart.view(call)?.data.market.chart.bars.len();
            let feed = chart.data(call)?.loaded.market.chart.clone();
            let clock = close_time(&feed, shown - 1);
            if shown == feed.bars.len() {
                return Err(refused(format!("the bars end at {}, so none is left to replay", time(clock)))
                    .hint("choose an earlier date"));
            }
            chart.set_replay(Some(Replay { start: clock, clock, account }));
            chart.statement(call).map(drop)
        })
    }

    /// Shows up to `count` more of the chart's bars, and returns how many it showed.
    pub fn step(&mut self, call: &Call, count: usize) -> Result<usize> {
        self.try_change(call, |chart| {
            let mut stepped = 0;
            while stepped < count
                && let Some(clock) = chart.next_close(call)?
            {
                chart.replay_mut()?.clock = clock;
                stepped += 1;
            }
            chart.layout.visible_range = None;
            chart.clear_view_cache();
            Ok(stepped)
        })
    }

    pub fn is_at_end(&mut self, call: &Call) -> Result<bool> {
        Ok(self.next_close(call)?.is_none())
    }

    /// Places an order in the replay. An order that the broker refuses is an error, and is not kept.
    pub fn place_order(&mut self, call: &Call, order: ReplayOrder) -> Result<()> {
        let before = self.statement(call)?;
        order.check(self.view(call)?.last_bars(1).feed.bars[0].close, before.coming_position())?;
        if order.action == ReplayAction::Close && before.position == 0.0 {
            return Err(refused("there is no position to close").hint("`cancel` removes orders that wait"));
        }
        self.try_change(call, |chart| {
            let Replay { clock, account, .. } = chart.replay_mut()?;
            account.iter_mut().for_each(|account| account.orders.push((*clock, order.clone())));
            let earlier: Vec<_> = before.results.notes.refused_orders.causes().collect();
            match chart
                .statement(call)?
                .results
                .notes
                .refused_orders
                .causes()
                .find(|refusal| !earlier.contains(refusal))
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

    pub fn statement(&mut self, call: &Call) -> Result<AccountStatement> {
        let Replay { start, clock, account } = self.replay_mut()?.clone();
        account.ok_or_else(not_replaying)?.statement(&self.data(call)?.loaded, start, clock)
    }

    pub(super) fn has_account(&self) -> bool {
        self.layout.replay.as_ref().is_some_and(|replay| replay.account.is_some())
    }

    pub(super) fn refuse_during_replay(&self, consequence: &str) -> Result<()> {
        match self.layout.replay {
            Some(_) => Err(during_replay(consequence)),
            None => Ok(()),
        }
    }

    /// Returns the close time of the first hidden bar, or `None` at the end of the bars.
    fn next_close(&mut self, call: &Call) -> Result<Option<i64>> {
        let (clock, mut data) = (self.replay_mut()?.clock, self.data(call)?);
        let feed = &data.loaded.market.chart;
        // A download ends a limited way past the clock, and its last bar may be cut short. So fetch more near its
        // end.
        if data.is_download() && count_closed_by(feed, clock) + 1 >= feed.bars.len() {
            self.clear_data_cache();
            data = self.data(call)?;
        }
        let feed = &data.loaded.market.chart;
        let next = count_closed_by(feed, clock);
        Ok((next < feed.bars.len()).then(|| close_time(feed, next)))
    }

    fn set_replay(&mut self, replay: Option<Replay>) {
        (self.layout.replay, self.layout.visible_range) = (replay, None);
        // A download is dropped, since its range of bars depends on the replay.
        self.data.take_if(|data| data.is_download());
        self.clear_view_cache();
    }

    fn replay_mut(&mut self) -> Result<&mut Replay> {
        self.layout.replay.as_mut().ok_or_else(not_replaying)
    }
}

/// The error for something that a running replay forbids.
pub fn during_replay(consequence: &str) -> Error {
    refused(format!("a replay is running, so {consequence}")).hint("end it with replay_stop")
}

fn not_replaying() -> Error {
    refused("no replay is running").hint("begin one with replay_start")
}

fn refused(message: impl Into<String>) -> Error {
    Error::input("replay_refused", message)
}
