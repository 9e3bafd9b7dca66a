//! The local chart's replay tools, which step through history bar by bar and trade it by hand.

use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded};
use pineforge_base::json::{Object, joined};
use pineforge_chart::ChartDataSource;
use pineforge_chart::local::{AccountStatement, LocalChart, REPLAY_ACCOUNT_ID, ReplayOrder};
use pineforge_chart::reply::time;
use pineforge_mcp::NoArguments;
use pineforge_runtime::broker::{FillAlert, Side, TracedOrder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::TimeArgument;
use super::context::ChartToolContext;
use super::{ChartKind, ChartTool, Risk, prices, strategy, with_list};

const MAX_STEPS: usize = 1000;

pub fn tools() -> Vec<ChartTool> {
    let rows = [
        ChartTool::new("replay_start", "Start a replay", Risk::View, start),
        ChartTool::new("replay_step", "Show the next bar", Risk::View, step),
        ChartTool::new("replay_trade", "Trade in the replay", Risk::View, trade),
        ChartTool::new("replay_status", "Get the replay's position", Risk::Read, status).described(
            "Gives the replay's time and last bar, the position, the profit and the orders that wait.",
        ),
        ChartTool::new("replay_stop", "End the replay", Risk::View, stop).described(
            "Ends the replay and shows every bar again. Returns its results and last 20 trades, and discards \
             the account: read any earlier trades first, with data_get_trades.",
        ),
    ];
    rows.map(|row| row.only_on(ChartKind::Local)).into()
}

/// Turns the local chart back to a date. Until replay_stop, no tool can see a later bar.
#[derive(Deserialize, JsonSchema)]
struct ReplayStartArgs {
    /// Show the bars that had closed by this ISO date or time, in UTC by default. If absent, all but the last 100.
    date: Option<TimeArgument>,
    /// The account, as arguments of strategy(): initial_capital (100000), commission_value, slippage, margin_long
    /// and so on. With process_orders_on_close, market orders fill at once.
    #[serde(default)]
    overrides: Object,
}

fn start(cx: &mut ChartToolContext, args: ReplayStartArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
    chart.start_replay(call, args.date.map(|date| date.0), args.overrides)?;
    status_json(call, chart, None)
}

/// Shows the next bar of the replay, and reports the orders that filled on it.
#[derive(Deserialize, JsonSchema)]
pub struct ReplayStepArgs {
    /// How many bars. 1 by default.
    #[schemars(range(min = 1, max = MAX_STEPS))]
    count: Option<usize>,
}

impl ReplayStepArgs {
    pub fn count(&self) -> Result<usize> {
        bounded("count", self.count, 1, MAX_STEPS)
    }
}

fn step(cx: &mut ChartToolContext, args: ReplayStepArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
    let (count, before) = (args.count()?, chart.statement(call)?);
    let stepped = chart.step(call, count)?;
    Ok(joined([json!({"stepped": stepped}), status_json(call, chart, Some(&before))?]))
}

fn trade(cx: &mut ChartToolContext, order: ReplayOrder) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
    let before = chart.statement(call)?;
    chart.place_order(call, order)?;
    status_json(call, chart, Some(&before))
}

fn status(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
    if chart.clock().is_some() { status_json(call, chart, None) } else { Ok(json!({"active": false})) }
}

fn stop(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
    let (clock, results) = (chart.clock(), chart.results(call, REPLAY_ACCOUNT_ID));
    call.check_cancelled()?;
    chart.stop_replay()?;
    // A replay must be able to end even if its bars are gone.
    let fields = match results {
        Ok(results) => {
            let trades = strategy::numbered(&results.trades, 20);
            let fields = json!({"currency": results.currency, "metrics": results.metrics, "trades": trades});
            with_list(fields, "warnings", &results.warnings)
        }
        Err(error) => json!({"warnings": [error.message]}),
    };
    Ok(joined([json!({"active": false, "replay_time": clock.map(time)}), fields]))
}

/// Describes the replay's current state, with the fills since the statement `before`.
fn status_json(call: &Call, chart: &mut LocalChart, before: Option<&AccountStatement>) -> Result<Value> {
    let (bars, now) = (chart.bars(call, 1)?, chart.statement(call)?);
    let (results, tester) = (&now.results, &now.results.score.tradingview);
    let fields = json!({
        "active": true,
        "replay_time": chart.clock().map(time),
        "at_end": chart.is_at_end(call)?,
        "bar": prices::bar_json(&bars.feed.bars[0]),
        "forming": bars.is_forming,
        "position": now.position,
        "avg_price": now.average_price,
        "open_pnl": tester.open_pl,
        "realized_pnl": tester.all.net_profit,
        "equity": now.equity,
        "currency": now.currency,
    });
    let earlier_fills = before.map_or(results.alerts.len(), |before| before.results.alerts.len());
    let fills: Vec<_> = results.alerts.iter().skip(earlier_fills).map(fill_json).collect();
    let orders: Vec<_> = now.pending_orders.iter().map(order_json).collect();
    let reply = with_list(joined([prices::heading(&bars), fields]), "fills", &fills);
    Ok(with_list(with_list(reply, "orders", &orders), "warnings", &now.warnings))
}

fn fill_json(fill: &FillAlert) -> Value {
    let FillAlert { signal, qty, price, .. } = fill;
    json!({"time": time(fill.time), "signal": signal, "action": verb(fill.side), "qty": qty, "price": price})
}

fn order_json((order, requested): &(TracedOrder, Option<ReplayOrder>)) -> Value {
    let id = if order.id.is_empty() { "Close" } else { &order.id };
    let mut fields = json!({"id": id, "action": verb(order.side), "qty": order.qty});
    let (stop_loss, take_profit) =
        requested.as_ref().map_or((None, None), |order| (order.stop_loss, order.take_profit));
    let levels = [
        ("limit", order.limit),
        ("stop", order.stop),
        ("stop_loss", stop_loss),
        ("take_profit", take_profit),
    ];
    for (name, price) in levels {
        price.into_iter().for_each(|price| fields[name] = json!(price));
    }
    fields
}

fn verb(side: Side) -> &'static str {
    if side == Side::Long { "buy" } else { "sell" }
}
