//! Going through history bar by bar, and trading it by hand.

use pineforge_base::call::Call;
use pineforge_base::error::{Result, bounded};
use pineforge_base::json::Object;
use pineforge_chart::Source;
use pineforge_chart::local::{ACCOUNT, Local, Order, Statement, broker_warnings};
use pineforge_chart::reply::time;
use pineforge_data::market::parse_instant;
use pineforge_runtime::broker::{FillAlert, Side, TracedOrder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{merged, object_or_text, prices, strategy, with_list};
use crate::mcp::NoArguments;
use crate::mcp::chart::tool::{Context, Row};

const MOST_STEPS: usize = 1000;

pub fn tools() -> Vec<Row> {
    vec![
        Row::changes("replay_start", "Start a replay", start),
        Row::changes("replay_step", "Show the next bar", step),
        Row::changes("replay_trade", "Trade in the replay", trade),
        Row::reads("replay_status", "Get the replay's position", status).described(
            "Gives the replay's time and last bar, the position, the profit and the orders that wait.",
        ),
        Row::changes("replay_stop", "End the replay", stop).described(
            "Ends the replay and shows every bar again. Returns its results and last 20 trades, and discards \
             the account: read any earlier trades first, with data_get_trades.",
        ),
    ]
}

/// Turns the local chart back to a date. Until replay_stop, no tool can see a later bar.
#[derive(Deserialize, JsonSchema)]
struct StartArgs {
    /// Show the bars that had closed by this ISO date or time, in UTC by default. If absent, all but the last 100.
    date: Option<String>,
    /// The account, as arguments of strategy(): initial_capital (100000), commission_value, slippage, margin_long
    /// and so on. With process_orders_on_close, market orders fill at once.
    #[serde(default, deserialize_with = "object_or_text")]
    overrides: Object,
}

fn start(cx: &mut Context, args: StartArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.only::<Local>()?);
    chart.start_replay(call, args.date.as_deref().map(parse_instant).transpose()?, args.overrides)?;
    report(call, chart, None)
}

/// Shows the next bar of the replay, and reports the orders that filled on it.
#[derive(Deserialize, JsonSchema)]
struct StepArgs {
    /// How many bars. 1 by default.
    #[schemars(range(min = 1, max = MOST_STEPS))]
    count: Option<usize>,
}

fn step(cx: &mut Context, args: StepArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.only::<Local>()?);
    let (count, before) = (bounded("count", args.count, 1, MOST_STEPS)?, chart.statement(call)?);
    let stepped = chart.step(call, count)?;
    Ok(merged(json!({"stepped": stepped}), report(call, chart, Some(&before))?))
}

fn trade(cx: &mut Context, order: Order) -> Result<Value> {
    let (call, chart) = (cx.call, cx.only::<Local>()?);
    let before = chart.statement(call)?;
    chart.trade(call, order)?;
    report(call, chart, Some(&before))
}

fn status(cx: &mut Context, _: NoArguments) -> Result<Value> {
    let (call, chart) = (cx.call, cx.only::<Local>()?);
    if chart.clock().is_some() { report(call, chart, None) } else { Ok(json!({"active": false})) }
}

fn stop(cx: &mut Context, _: NoArguments) -> Result<Value> {
    let (call, chart) = (cx.call, cx.only::<Local>()?);
    let (clock, results) = (chart.clock(), chart.results(call, ACCOUNT));
    call.check_wanted()?;
    chart.stop_replay()?;
    // A replay must be able to end even if its bars are gone.
    let said = match results {
        Ok(found) => {
            let trades = strategy::numbered(&found.trades, 20);
            let said = json!({"currency": found.currency, "metrics": found.metrics, "trades": trades});
            with_list(said, "warnings", &found.warnings)
        }
        Err(error) => json!({"warnings": [error.message]}),
    };
    Ok(merged(json!({"active": false, "replay_time": clock.map(time)}), said))
}

/// The replay as it stands, with the fills since `before`.
fn report(call: &Call, chart: &mut Local, before: Option<&Statement>) -> Result<Value> {
    let (bars, now) = (chart.bars(call, 1)?, chart.statement(call)?);
    let (results, tester) = (&now.results, &now.results.score.tradingview);
    let said = json!({
        "active": true,
        "replay_time": chart.clock().map(time),
        "at_end": chart.is_at_end(call)?,
        "bar": prices::bar(&bars.feed.bars[0]),
        "forming": bars.forming,
        "position": now.position,
        "avg_price": now.average_price,
        "open_pnl": tester.open_pl,
        "realized_pnl": tester.all.net_profit,
        "equity": now.equity,
        "currency": now.currency,
    });
    let known = before.map_or(results.alerts.len(), |before| before.results.alerts.len());
    let fills: Vec<_> = results.alerts.iter().skip(known).map(fill).collect();
    let orders: Vec<_> = now.waiting.iter().map(order).collect();
    let reply = with_list(merged(prices::heading(&bars), said), "fills", &fills);
    Ok(with_list(with_list(reply, "orders", &orders), "warnings", &broker_warnings(results)))
}

fn fill(fill: &FillAlert) -> Value {
    let FillAlert { signal, qty, price, .. } = fill;
    json!({"time": time(fill.time), "signal": signal, "action": verb(fill.side), "qty": qty, "price": price})
}

fn order((order, asked): &(TracedOrder, Option<Order>)) -> Value {
    let id = if order.id.is_empty() { "Close" } else { &order.id };
    let mut said = json!({"id": id, "action": verb(order.side), "qty": order.qty});
    let (stop_loss, take_profit) = asked.as_ref().map_or((None, None), |it| (it.stop_loss, it.take_profit));
    let levels = [
        ("limit", order.limit),
        ("stop", order.stop),
        ("stop_loss", stop_loss),
        ("take_profit", take_profit),
    ];
    for (name, price) in levels {
        price.into_iter().for_each(|price| said[name] = json!(price));
    }
    said
}

fn verb(side: Side) -> &'static str {
    if side == Side::Long { "buy" } else { "sell" }
}
