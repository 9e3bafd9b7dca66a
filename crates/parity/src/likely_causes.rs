//! Names the likely cause of differences that no change of setting removes.

use pineforge_base::format::{count, timeframe, utc};
use pineforge_runtime::broker::OrderTrace;
use pineforge_runtime::market::Timeframe;

use super::exact::{self, Agreement, Pair};
use super::result::Remark;
use super::search::{Attempt, Scenario};
use super::trade::Trade;
use super::zoned_export::{bar_at, lies_on_bar};

/// `trace` is of the bar on which the attempt first differs.
pub fn causes(attempt: &Attempt, trace: Option<&OrderTrace>) -> Vec<Remark> {
    let scenario = &attempt.scenario;
    let pairs = attempt.pairs();
    let differences = exact::differences(&pairs);
    let rate = missing_rate(scenario, &differences);
    let needs_more = rate.is_none() || !only_in_money(&differences);
    let cause = differences.first().filter(|_| needs_more).and_then(|first| {
        other_bars(scenario)
            .or_else(|| other_timeframe(attempt))
            .or_else(|| early_trades(scenario, first))
            .or_else(|| warm_up(scenario, &differences))
            .or_else(|| other_bar(scenario, first))
            .or_else(|| magnifier(attempt))
            .or_else(|| refusal(first, trace?))
            .or_else(|| money(scenario, &differences))
            .or_else(|| path(first))
    });
    [short_bars(scenario), cause, rate].into_iter().flatten().collect()
}

fn last_bar(scenario: &Scenario) -> i64 {
    scenario.bars()[scenario.range().end - 1].time
}

fn short_bars(scenario: &Scenario) -> Option<Remark> {
    let last = last_bar(scenario);
    let later =
        scenario.reading.trades.iter().filter(|trade| trade.fills().any(|(time, _)| time > last)).count();
    let message =
        format!("the bars end at {}, before the end of {}", utc(last), count(later as u64, "exported trade"));
    (later > 0).then(|| Remark::new("range", message))
}

fn slack(scenario: &Scenario) -> f64 {
    (f64::from(scenario.setup.settings.slippage) + 1.0) * scenario.instrument().mintick
}

/// The exported fills that the bars should hold. Those of a Heikin Ashi chart may lie anywhere.
fn fills(scenario: &Scenario) -> impl Iterator<Item = (i64, f64)> {
    let last = if scenario.market.heikin_ashi { i64::MIN } else { last_bar(scenario) };
    scenario.reading.trades.iter().flat_map(Trade::fills).filter(move |&(time, _)| time <= last)
}

fn other_bars(scenario: &Scenario) -> Option<Remark> {
    let chart = &scenario.market.chart;
    let all = fills(scenario).count();
    let between = fills(scenario).filter(|&(time, _)| bar_at(chart, time).is_none()).count();
    let outside =
        fills(scenario).filter(|&(time, price)| !lies_on_bar(chart, time, price, slack(scenario))).count();
    if between * 5 > all {
        let message = format!(
            "{between} of {all} exported fills are at times when no bar opens; check the timeframe and the trading hours"
        );
        return Some(Remark::new("timeframe", message));
    }
    let message = format!(
        "{outside} of {all} exported fills are at prices outside their bar; check the symbol, the exchange, the \
         timeframe, the time zone and the chart type"
    );
    (outside * 5 > all).then(|| Remark::new("bars", message))
}

/// The longest time of which the gap between any two fills is a multiple.
fn common_step(trades: &[Trade]) -> i64 {
    fn gcd(a: i64, b: i64) -> i64 {
        if b == 0 { a.abs() } else { gcd(b, a % b) }
    }
    trades.iter().flat_map(Trade::fills).fold(0, |step, (time, _)| gcd(step, time - trades[0].entry_time))
}

/// Fills that keep to a coarser grid of times than ours come from a coarser chart.
fn other_timeframe(attempt: &Attempt) -> Option<Remark> {
    let (trades, own) = (&attempt.scenario.reading.trades, attempt.scenario.market.chart.timeframe);
    let step = common_step(trades);
    let is_coarser = step > own.millis() && step > common_step(&attempt.trades) && trades.len() >= 8;
    (is_coarser && attempt.entered_alike() < 0.5).then(|| {
        let seen = Timeframe::from_seconds(step / 1000);
        let message = format!(
            "every exported fill fits a chart of {}, but this one is of {}",
            timeframe(seen),
            timeframe(own)
        );
        Remark::new("timeframe", message).options(["--timeframe".into(), seen.to_string()])
    })
}

fn early_trades(scenario: &Scenario, first: &Pair) -> Option<Remark> {
    let message = "the script trades before the export's first trade, so TradingView's history began later, or \
                   the export lacks its first trades";
    let is_early = first.ours?.entry_time < scenario.first_order();
    is_early.then(|| Remark::new("history_start", message))
}

fn only_in_money(differences: &[Pair]) -> bool {
    differences.iter().all(|pair| pair.agreement >= Agreement::Prices)
}

fn missing_rate(scenario: &Scenario, differences: &[Pair]) -> Option<Remark> {
    let lacks_rates = scenario.has_fitted_rates || scenario.market.fx.is_none() && !differences.is_empty();
    let (symbol, account) = (&scenario.instrument().currency, &scenario.setup.settings.currency);
    let message = format!(
        "sizes and profits cannot be confirmed without the daily rates of {symbol} in {account}; give them with --fx"
    );
    (scenario.converts_currency() && lacks_rates).then(|| Remark::new("missing_rate", message))
}

fn warm_up(scenario: &Scenario, differences: &[Pair]) -> Option<Remark> {
    let trades = &scenario.reading.trades;
    let last = differences.iter().rfind(|pair| pair.agreement < Agreement::Prices)?.parting_time();
    let message = format!(
        "only the first trades differ, up to {}: TradingView's indicators had warmed up on other bars; give bars \
         from where its history began",
        utc(last)
    );
    (trades.len() >= 10 && last <= trades[trades.len() / 5].exit_time)
        .then(|| Remark::new("warm_up", message))
}

fn other_bar(scenario: &Scenario, first: &Pair) -> Option<Remark> {
    let (chart, moment) = (&scenario.market.chart, first.parting_time());
    let (time, price) = first.exported?.fills().find(|&(time, _)| time == moment)?;
    let message =
        format!("TradingView filled at {price} at {}, where these bars have no such price", utc(time));
    let is_comparable = time <= last_bar(scenario) && !scenario.market.heikin_ashi;
    (is_comparable && !lies_on_bar(chart, time, price, slack(scenario))).then(|| Remark::new("bars", message))
}

fn magnifier(attempt: &Attempt) -> Option<Remark> {
    let scenario = &attempt.scenario;
    let has_finer = attempt.notes.magnifier_sub_bars_total > scenario.range().len() as u64;
    let message = "TradingView's bar magnifier filled orders on finer bars; give finer bars, and the chart's --timeframe";
    (scenario.setup.settings.use_bar_magnifier && !has_finer).then(|| Remark::new("magnifier", message))
}

fn refusal(first: &Pair, trace: &OrderTrace) -> Option<Remark> {
    let refused = trace.refused.last().filter(|_| first.ours.is_none())?;
    let message = format!("pineforge refused the order `{}`, which {}", refused.id, refused.cause.reason());
    Some(Remark::new("refused_order", message))
}

fn money(scenario: &Scenario, differences: &[Pair]) -> Option<Remark> {
    let rates = if scenario.converts_currency() { ", and the exchange rates" } else { "" };
    match differences[0].agreement {
        Agreement::Prices => Some(Remark::new(
            "size",
            format!("the sizes differ first; check the order size, the capital, the lot step{rates}"),
        )),
        Agreement::Size if only_in_money(differences) => Some(Remark::new(
            "profit",
            format!("the fills agree but not the profits; check the commission, the point value{rates}"),
        )),
        _ => None,
    }
}

fn path(first: &Pair) -> Option<Remark> {
    let message = "the trade ends on the same bar at another price: TradingView may have taken another path \
                   through the bar, as it does with the bar magnifier";
    (first.difference() == "exit price").then(|| Remark::new("path", message))
}
