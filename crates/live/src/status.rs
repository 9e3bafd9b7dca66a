//! Where a live run stands, from the run itself or from its journal.

use std::path::Path;

use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_base::format::Clock;
use pineforge_runtime::broker::TracedOrder;
use pineforge_runtime::engine::live::LiveState;
use serde::Serialize;

use crate::journal::{self, DeliveryState, GrownMarkets, JournalReader, JournalSummary, Record, from_json};
use crate::leg::LiveLeg;
use crate::{Event, Notice};

const MAX_LISTED_DELIVERIES: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    pub script: String,
    pub symbol: String,
    pub timeframe: String,
    pub timezone: String,
    /// The open of the last bar, whether that has closed, and its latest price. A portfolio has no price, and its
    /// last bar is the one that closed last.
    pub bar_time: i64,
    pub bar_is_closed: bool,
    pub price: Option<f64>,
    /// How long after its close the latest closed bar came.
    pub delay_ms: Option<i64>,
    /// An indicator has none.
    pub account: Option<AccountStatus>,
    /// The legs of a portfolio. Each one's account holds its share of the capital, and its own profit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub legs: Vec<Self>,
    /// Whether a portfolio's leg lacks a bar that was due when the others last ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_behind: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Holding {
    pub position: f64,
    pub average_price: Option<f64>,
    pub waiting_orders: Vec<TracedOrder>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AccountStatus {
    /// In a portfolio, only the legs have one.
    #[serde(flatten)]
    pub holding: Option<Holding>,
    pub currency: String,
    pub initial_capital: f64,
    pub equity: f64,
    pub net_profit: f64,
    pub open_profit: f64,
    pub closed_trades: u64,
}

impl Status {
    pub(crate) fn new(spec: &RunSpec, legs: &[LiveLeg], states: &[LiveState]) -> Self {
        let currency = spec.job.settings.account_currency(&legs[0].chart.instrument.currency);
        let currency = spec.is_strategy().then_some(currency);
        if spec.portfolio.is_none() {
            return Self::of_leg(&legs[0], &states[0], currency);
        }
        let (last, close) = latest_close(legs, states);
        let leg = |(leg, state): (&LiveLeg, &LiveState)| Self {
            is_behind: Some(leg.schedule.next_close(state.bar.time) <= close),
            ..Self::of_leg(leg, state, currency)
        };
        let legs: Vec<_> = legs.iter().zip(states).map(leg).collect();
        let accounts = || legs.iter().filter_map(|leg| leg.account.as_ref());
        let total = |figure: fn(&AccountStatus) -> f64| accounts().map(figure).sum::<f64>() + 0.0;
        let (net_profit, open_profit) = (total(|leg| leg.net_profit), total(|leg| leg.open_profit));
        let initial_capital = spec.job.settings.initial_capital;
        let account = AccountStatus {
            holding: None,
            currency: currency.unwrap_or_default().into(),
            initial_capital,
            equity: initial_capital + net_profit + open_profit,
            net_profit,
            open_profit,
            closed_trades: accounts().map(|leg| leg.closed_trades).sum(),
        };
        let has_one_zone = legs.iter().all(|leg| leg.timezone == legs[0].timezone);
        Self {
            script: spec.script.interface().title.clone(),
            symbol: "PORTFOLIO".into(),
            timeframe: legs[last].timeframe.clone(),
            timezone: if has_one_zone { legs[0].timezone.clone() } else { "UTC".into() },
            bar_time: legs[last].bar_time,
            bar_is_closed: true,
            price: None,
            delay_ms: None,
            account: Some(account),
            legs,
            is_behind: None,
        }
    }

    /// Only a strategy has an account, and so a `currency`.
    fn of_leg(
        leg: &LiveLeg,
        LiveState { bar, is_closed, account }: &LiveState,
        currency: Option<&str>,
    ) -> Self {
        let account = currency.map(|currency| AccountStatus {
            holding: Some(Holding {
                position: account.position,
                average_price: account.average_price,
                waiting_orders: account.waiting_orders.clone(),
            }),
            currency: currency.into(),
            initial_capital: account.initial_capital,
            equity: account.equity(bar.close),
            net_profit: account.net_profit,
            open_profit: account.open_profit(bar.close),
            closed_trades: account.closed_trades,
        });
        Self {
            script: leg.script.interface().title.clone(),
            symbol: leg.symbol().into(),
            timeframe: leg.chart.timeframe.to_string(),
            timezone: leg.chart.instrument.timezone.clone(),
            bar_time: bar.time,
            bar_is_closed: *is_closed,
            price: Some(bar.close),
            delay_ms: None,
            account,
            legs: Vec::new(),
            is_behind: None,
        }
    }

    /// The position and the waiting orders of a strategy, or of one leg.
    pub fn holding(&self) -> Option<&Holding> {
        self.account.as_ref()?.holding.as_ref()
    }

    /// The legs of a portfolio, or else the run itself.
    pub fn legs_or_self(&self) -> &[Self] {
        if self.legs.is_empty() { std::slice::from_ref(self) } else { &self.legs }
    }
}

/// Returns the leg whose last bar closes latest, and that close.
pub fn latest_close(legs: &[LiveLeg], states: &[LiveState]) -> (usize, i64) {
    let closes = legs.iter().zip(states).map(|(leg, state)| leg.schedule.close(state.bar.time));
    closes.enumerate().max_by_key(|&(_, close)| close).unwrap_or_default()
}

/// What a journal says, without running its script.
#[derive(Serialize)]
pub struct JournalStatus {
    /// Whether a run has the journal open now.
    pub is_running: bool,
    /// When the run last recorded an update.
    pub updated_at: Option<i64>,
    #[serde(flatten)]
    pub status: Status,
    /// The open of the last bar of the warm-up.
    pub warmed_up_to: i64,
    /// In a portfolio, the most that any leg has had.
    pub live_bars: usize,
    pub events: u64,
    pub recent_events: Vec<Event>,
    pub undelivered_count: usize,
    /// The latest of the posts that are not known to have arrived.
    pub undelivered: Vec<Undelivered>,
    pub recent_warnings: Vec<Notice>,
}

#[derive(Serialize)]
pub struct Undelivered {
    pub id: String,
    pub event: String,
    pub state: DeliveryState,
    pub reason: String,
}

impl JournalStatus {
    pub fn read(path: &Path) -> Result<Self> {
        let is_running = journal::is_in_use(path);
        let (mut reader, histories) = JournalReader::open_started(path)?;
        let (spec, mut summary) = (reader.run.spec()?, JournalSummary::default());
        let legs = reader.run.live_legs(&spec, &histories)?;
        let mut grown = GrownMarkets::new(histories, &reader.run.live_options(&spec))?;
        reader.read_to_end(&mut |record| {
            summary.add(record);
            if let Record::Updates(packed) = record {
                grown.apply(packed);
            }
            Ok(())
        })?;
        let mut states = Vec::new();
        for (index, leg) in (0..).zip(&grown.legs) {
            let account = summary.accounts.get(&index).map(|json| from_json(path, json)).transpose()?;
            let bar = leg.data.market.chart.bars.last().copied().unwrap_or_default();
            states.push(LiveState {
                bar,
                is_closed: bar.time == leg.closed.0,
                account: account.unwrap_or_default(),
            });
        }
        let (status, (last, _)) = (Status::new(&spec, &legs, &states), latest_close(&legs, &states));
        let (clock, (closed, came)) = (Clock::new(&status.timezone), grown.legs[last].closed);
        let undelivered =
            summary.open_deliveries.values().rev().take(MAX_LISTED_DELIVERIES).rev().map(|delivery| {
                let event: Event = from_json(path, &delivery.event)?;
                // An attempt that no run is waiting for has no outcome, and will get none.
                let is_abandoned = delivery.state == DeliveryState::Attempted && !is_running;
                let state = if is_abandoned { DeliveryState::Unknown } else { delivery.state };
                Ok(Undelivered {
                    event: event.summary(&clock),
                    id: event.id,
                    state,
                    reason: delivery.reason.clone(),
                })
            });
        Ok(Self {
            is_running,
            updated_at: grown.now,
            status: Status { delay_ms: came.map(|came| came - legs[last].schedule.close(closed)), ..status },
            warmed_up_to: grown.legs.iter().map(|leg| leg.warmed_up_to()).max().unwrap_or_default(),
            live_bars: grown.legs.iter().map(|leg| leg.live_bars()).max().unwrap_or_default(),
            events: summary.events,
            recent_events: summary
                .recent_events
                .iter()
                .rev()
                .take(10)
                .rev()
                .map(|json| from_json(path, json))
                .collect::<Result<_>>()?,
            undelivered_count: summary.open_deliveries.len(),
            undelivered: undelivered.collect::<Result<_>>()?,
            recent_warnings: summary
                .recent_notices
                .iter()
                .map(|json| from_json(path, json))
                .collect::<Result<_>>()?,
        })
    }
}
