//! Where a live run stands, from the run itself or from its journal.

use std::path::Path;

use pineforge_backtest::RunSpec;
use pineforge_base::error::{Result, invalid};
use pineforge_runtime::broker::{PaperAccount, TracedOrder};
use pineforge_runtime::engine::live::LiveState;
use pineforge_runtime::market::{Bar, Calendar, Feed, MarketUpdater, Update};
use serde::Serialize;

use crate::journal::{self, DeliveryState, JournalReader, JournalSummary, Record, from_json};
use crate::{Event, Notice};

const MAX_LISTED_DELIVERIES: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    pub script: String,
    pub symbol: String,
    pub timeframe: String,
    pub timezone: String,
    /// The open of the last bar, whether that has closed, and its latest price.
    pub bar_time: i64,
    pub bar_is_closed: bool,
    pub price: f64,
    /// How long after its close the latest closed bar came.
    pub delay_ms: Option<i64>,
    /// An indicator has none.
    pub account: Option<AccountStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AccountStatus {
    pub position: f64,
    pub average_price: Option<f64>,
    pub waiting_orders: Vec<TracedOrder>,
    pub currency: String,
    pub initial_capital: f64,
    pub equity: f64,
    pub net_profit: f64,
    pub open_profit: f64,
    pub closed_trades: u64,
}

impl Status {
    pub(crate) fn new(
        spec: &RunSpec,
        chart: &Feed,
        LiveState { bar, is_closed, account }: &LiveState,
    ) -> Self {
        let account = spec.is_strategy().then(|| AccountStatus {
            position: account.position,
            average_price: account.average_price,
            waiting_orders: account.waiting_orders.clone(),
            currency: spec.job.settings.account_currency(&chart.instrument.currency).into(),
            initial_capital: account.initial_capital,
            equity: account.equity(bar.close),
            net_profit: account.net_profit,
            open_profit: account.open_profit(bar.close),
            closed_trades: account.closed_trades,
        });
        Self {
            script: spec.script.interface().title.clone(),
            symbol: chart.instrument.tickerid.clone(),
            timeframe: chart.timeframe.to_string(),
            timezone: chart.instrument.timezone.clone(),
            bar_time: bar.time,
            bar_is_closed: *is_closed,
            price: bar.close,
            delay_ms: None,
            account,
        }
    }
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
        let (mut reader, history) = JournalReader::open_started(path)?;
        let (spec, mut market) = (reader.run.spec()?, history.market);
        let mut updater = MarketUpdater::new(&market, reader.run.live_options(&spec).is_aggregated)
            .map_err(|message| invalid("syminfo", message))?;
        let (history_bars, mut summary) = (market.chart.bars.len(), JournalSummary::default());
        let (mut now, mut closed) = (None, (market.chart.bars[history_bars - 1].time, None));
        reader.read_to_end(&mut |record| {
            summary.add(record);
            let Record::Updates(mut packed) = record else { return Ok(()) };
            while let Some(update) = Update::unpack(&mut packed) {
                now = if let Update::Clock(time) = update { Some(time) } else { now };
                let last_closed = updater.apply_with_chart(&update, &mut market);
                closed = last_closed.map_or(closed, |time| (time, now));
            }
            Ok(())
        })?;
        let (chart, clock) = (&market.chart, reader.run.description.clock());
        let bar = chart.bars[chart.bars.len() - 1];
        let account: PaperAccount = if summary.account.is_empty() {
            PaperAccount::default()
        } else {
            from_json(path, &summary.account)?
        };
        let close = bar_close(chart, closed.0);
        let state = LiveState { bar, is_closed: bar.time == closed.0, account };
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
            updated_at: now,
            status: Status {
                delay_ms: closed.1.zip(close).map(|(came, close)| came - close),
                ..Status::new(&spec, chart, &state)
            },
            warmed_up_to: chart.bars[history_bars - 1].time,
            live_bars: chart.bars.len() - history_bars,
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

/// The scheduled close of the chart's bar that opens at `time`.
pub fn bar_close(chart: &Feed, time: i64) -> Option<i64> {
    let calendar = Calendar::new(&chart.instrument).ok()?;
    Some(calendar.bar_close(&[Bar { time, ..Bar::default() }], 0, chart.timeframe))
}
