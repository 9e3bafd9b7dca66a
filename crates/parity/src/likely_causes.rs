//! Names the likely cause of differences that no change of setting removes.

use pineforge_base::format::{count, timeframe, utc};
use pineforge_runtime::broker::OrderTrace;
use pineforge_runtime::market::Timeframe;

use super::exact::{self, Agreement, TradePair};
use super::result::Explanation;
use super::search::{Scenario, ScenarioRun};
use super::trade::ComparedTrade;
use super::zoned_export::{bar_at, is_price_in_bar};

/// Returns the likely causes of the run's differences. `trace` is of the bar on which the run first differs.
pub fn causes(run: &ScenarioRun, trace: Option<&OrderTrace>) -> Vec<Explanation> {
    let scenario = &run.scenario;
    let pairs = run.pairs();
    let differences = exact::differences(&pairs);
    let rate = missing_rate(scenario, &differences);
    let needs_more = rate.is_none() || !is_only_size_or_profit(&differences);
    let cause = differences.first().filter(|_| needs_more).and_then(|first| {
        fills_outside_bars(scenario)
            .or_else(|| coarser_timeframe(run))
            .or_else(|| early_trades(scenario, first))
            .or_else(|| warm_up_difference(scenario, &differences))
            .or_else(|| first_fill_outside_bar(scenario, first))
            .or_else(|| missing_magnifier_bars(run))
            .or_else(|| refused_order(first, trace?))
            .or_else(|| size_or_profit_difference(scenario, &differences))
            .or_else(|| different_price_path(first))
    });
    [bars_end_early(scenario), cause, rate].into_iter().flatten().collect()
}

fn last_bar_time(scenario: &Scenario) -> i64 {
    scenario.bars()[scenario.range().end - 1].time
}

fn bars_end_early(scenario: &Scenario) -> Option<Explanation> {
    let last = last_bar_time(scenario);
    let later = scenario
        .zoned_export
        .trades
        .iter()
        .filter(|trade| trade.fills().any(|(time, _)| time > last))
        .count();
    let message =
        format!("the bars end at {}, before the end of {}", utc(last), count(later as u64, "exported trade"));
    (later > 0).then(|| Explanation::new("range", message))
}

fn price_tolerance(scenario: &Scenario) -> f64 {
    (f64::from(scenario.setup.settings.slippage) + 1.0) * scenario.instrument().mintick
}

/// Returns the exported fills that should lie inside the bars. A Heikin Ashi chart has none, since its fills may
/// lie anywhere.
fn fills(scenario: &Scenario) -> impl Iterator<Item = (i64, f64)> {
    let last = if scenario.market.heikin_ashi { i64::MIN } else { last_bar_time(scenario) };
    scenario.zoned_export.trades.iter().flat_map(ComparedTrade::fills).filter(move |&(time, _)| time <= last)
}

/// Reports the wrong bars if more than a fifth of the exported fills miss them, in time or in price.
fn fills_outside_bars(scenario: &Scenario) -> Option<Explanation> {
    let chart = &scenario.market.chart;
    let all = fills(scenario).count();
    let between = fills(scenario).filter(|&(time, _)| bar_at(chart, time).is_none()).count();
    let outside = fills(scenario)
        .filter(|&(time, price)| !is_price_in_bar(chart, time, price, price_tolerance(scenario)))
        .count();
    if between * 5 > all {
        let message = format!(
            "{between} of {all} exported fills are at times when no bar opens; check the timeframe and the trading hours"
        );
        return Some(Explanation::new("timeframe", message));
    }
    let message = format!(
        "{outside} of {all} exported fills are at prices outside their bar; check the symbol, the exchange, the \
         timeframe, the time zone and the chart type"
    );
    (outside * 5 > all).then(|| Explanation::new("bars", message))
}

/// Returns the greatest common divisor of the times between fills.
fn common_step(trades: &[ComparedTrade]) -> i64 {
    fn gcd(a: i64, b: i64) -> i64 {
        if b == 0 { a.abs() } else { gcd(b, a % b) }
    }
    trades
        .iter()
        .flat_map(ComparedTrade::fills)
        .fold(0, |step, (time, _)| gcd(step, time - trades[0].entry_time))
}

/// Reports a coarser chart if the exported fills keep to a coarser grid of times than ours.
fn coarser_timeframe(run: &ScenarioRun) -> Option<Explanation> {
    let (trades, own) = (&run.scenario.zoned_export.trades, run.scenario.market.chart.timeframe);
    let step = common_step(trades);
    let is_coarser = step > own.millis() && step > common_step(&run.trades) && trades.len() >= 8;
    (is_coarser && run.matched_entry_share() < 0.5).then(|| {
        let implied = Timeframe::from_seconds(step / 1000);
        let message = format!(
            "every exported fill fits a chart of {}, but this one is of {}",
            timeframe(implied),
            timeframe(own)
        );
        Explanation::new("timeframe", message).options(["--timeframe".into(), implied.to_string()])
    })
}

fn early_trades(scenario: &Scenario, first: &TradePair) -> Option<Explanation> {
    let message = "the script trades before the export's first trade, so TradingView's history began later, or \
                   the export lacks its first trades";
    let is_early = first.ours?.entry_time < scenario.first_order_time();
    is_early.then(|| Explanation::new("history_start", message))
}

fn is_only_size_or_profit(differences: &[TradePair]) -> bool {
    differences.iter().all(|pair| pair.agreement >= Agreement::Prices)
}

fn missing_rate(scenario: &Scenario, differences: &[TradePair]) -> Option<Explanation> {
    let lacks_rates = scenario.has_fitted_rates || scenario.market.fx.is_none() && !differences.is_empty();
    let (symbol, account) = (&scenario.instrument().currency, &scenario.setup.settings.currency);
    let message = format!(
        "sizes and profits cannot be confirmed without the daily rates of {symbol} in {account}; give them with --fx"
    );
    (scenario.converts_currency() && lacks_rates).then(|| Explanation::new("missing_rate", message))
}

/// Reports warm-up if fills differ only within the first fifth of the trades.
fn warm_up_difference(scenario: &Scenario, differences: &[TradePair]) -> Option<Explanation> {
    let trades = &scenario.zoned_export.trades;
    let last = differences.iter().rfind(|pair| pair.agreement < Agreement::Prices)?.first_difference_time();
    let message = format!(
        "only the first trades differ, up to {}: TradingView's indicators had warmed up on other bars; give bars \
         from where its history began",
        utc(last)
    );
    (trades.len() >= 10 && last <= trades[trades.len() / 5].exit_time)
        .then(|| Explanation::new("warm_up", message))
}

fn first_fill_outside_bar(scenario: &Scenario, first: &TradePair) -> Option<Explanation> {
    let (chart, moment) = (&scenario.market.chart, first.first_difference_time());
    let (time, price) = first.exported?.fills().find(|&(time, _)| time == moment)?;
    let message =
        format!("TradingView filled at {price} at {}, where these bars have no such price", utc(time));
    let is_comparable = time <= last_bar_time(scenario) && !scenario.market.heikin_ashi;
    (is_comparable && !is_price_in_bar(chart, time, price, price_tolerance(scenario)))
        .then(|| Explanation::new("bars", message))
}

fn missing_magnifier_bars(run: &ScenarioRun) -> Option<Explanation> {
    let scenario = &run.scenario;
    let has_finer = run.notes.magnifier_sub_bars_total > scenario.range().len() as u64;
    let message = "TradingView's bar magnifier filled orders on finer bars; give finer bars, and the chart's --timeframe";
    (scenario.setup.settings.use_bar_magnifier && !has_finer).then(|| Explanation::new("magnifier", message))
}

fn refused_order(first: &TradePair, trace: &OrderTrace) -> Option<Explanation> {
    let refused = trace.refused.last().filter(|_| first.ours.is_none())?;
    let message = format!("pineforge refused the order `{}`, which {}", refused.id, refused.cause.reason());
    Some(Explanation::new("refused_order", message))
}

fn size_or_profit_difference(scenario: &Scenario, differences: &[TradePair]) -> Option<Explanation> {
    let rates = if scenario.converts_currency() { ", and the exchange rates" } else { "" };
    match differences[0].agreement {
        Agreement::Prices => Some(Explanation::new(
            "size",
            format!("the sizes differ first; check the order size, the capital, the lot step{rates}"),
        )),
        Agreement::Size if is_only_size_or_profit(differences) => Some(Explanation::new(
            "profit",
            format!("the fills agree but not the profits; check the commission, the point value{rates}"),
        )),
        _ => None,
    }
}

fn different_price_path(first: &TradePair) -> Option<Explanation> {
    let message = "the trade ends on the same bar at another price: TradingView may have taken another path \
                   through the bar, as it does with the bar magnifier";
    (first.difference() == "exit price").then(|| Explanation::new("path", message))
}
