//! Guesses the settings that an export omits. A guess is kept only if it brings the run closer to the export.

use std::collections::BTreeSet;
use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_base::format::{date_time, significant, utc};
use pineforge_data::instrument::ValueOrigin;
use pineforge_data::market::Description;
use pineforge_runtime::broker::Settings;
use pineforge_runtime::market::Market;
use pineforge_runtime::time::civil::DAY;

use super::{HistoryStart, Scenario, ScenarioRun, ScenarioRunner, rates};
use crate::Export;
use crate::result::Explanation;
use crate::trade::{ComparedTrade, median};
use crate::zoned_export::wall_time;

/// Each of this many days before the first trade is tried as the start of history. Further back, up to a year, only
/// Mondays and the first day of each month are tried.
const DAILY_SEARCH_DAYS: i64 = 120;

/// Takes the instrument's currency and lot step from the export, where the bars came without them.
pub fn complete_instrument(mut market: Market, description: &Description, export: &Export) -> Arc<Market> {
    let instrument = &mut Arc::make_mut(&mut market.chart).instrument;
    if let Some(currency) = export.price_currency.as_ref().filter(|_| !is_known(description, "currency")) {
        instrument.currency.clone_from(currency);
    }
    let shown_step = lot_step(&export.trades).filter(|&step| step < 1.0);
    if let Some(step) = shown_step.filter(|_| !is_known(description, "mincontract")) {
        instrument.mincontract = step;
    }
    Arc::new(market)
}

fn is_known(description: &Description, key: &str) -> bool {
    description.origin(key).is_stated()
}

/// Returns the largest power of ten, up to 1, of which every size is a multiple.
fn lot_step(trades: &[ComparedTrade]) -> Option<f64> {
    let is_whole = |steps: f64| (steps - steps.round()).abs() <= 1e-12 * steps.max(1.0);
    let fits = |scale: &f64| trades.iter().all(|trade| is_whole(trade.qty * scale));
    let scale = (0..=9).map(|decimals| 10_f64.powi(decimals)).find(fits)?;
    trades.iter().any(|trade| trade.qty > 0.0).then_some(1.0 / scale)
}

/// Tries each kind of guess in turn. One guess can make another succeed, so it repeats while the run improves, up
/// to three times.
pub fn refine_assumptions(runner: &mut ScenarioRunner, mut best: ScenarioRun) -> Result<ScenarioRun> {
    for _ in 0..3 {
        let before = best.distance;
        let older = older_defaults(runner, &best.scenario);
        best = runner.keep_closest(best, older)?;
        best = guess_history_start(runner, best)?;
        for guesses in [point_values, rates::fitted_rates, lot_steps] {
            if best.distance > 0 {
                let scenarios = guesses(runner, &best)?;
                best = runner.keep_closest(best, scenarios)?;
            }
        }
        if best.distance == 0 || best.distance == before {
            break;
        }
    }
    Ok(best)
}

/// Returns the settings whose defaults changed in Pine v6 and that nobody has set, with their older values.
fn unset_defaults(runner: &ScenarioRunner) -> Vec<(&'static str, &'static str)> {
    let (interface, overrides) = (runner.interface(), &runner.resolved.overrides);
    let is_set = |name: &str| {
        interface.settings.iter().any(|(set, _)| set == name)
            || overrides.settings.iter().any(|(set, _)| set == name)
    };
    let older = [("initial_capital", "1000000"), ("default_qty_type", "fixed"), ("default_qty_value", "1")];
    older.into_iter().filter(|(name, _)| interface.version >= 6 && !is_set(name)).collect()
}

fn older_defaults(runner: &ScenarioRunner, scenario: &Scenario) -> Option<Scenario> {
    let mut settings: Settings = scenario.setup.settings.clone();
    unset_defaults(runner).into_iter().try_for_each(|(name, value)| settings.set(name, value)).ok()?;
    let mut older = Scenario { has_older_defaults: true, ..scenario.clone() };
    older.setup.settings = settings;
    (older.setup.settings != scenario.setup.settings).then_some(older)
}

/// Searches for the bar on which TradingView's history began. On a tie, a start from which the script trades freely
/// beats one that blocks its early orders.
fn guess_history_start(runner: &mut ScenarioRunner, current: ScenarioRun) -> Result<ScenarioRun> {
    let scenario = &current.scenario;
    let is_warm_up_only = scenario.start == HistoryStart::WarmUpOnly;
    if scenario.start == HistoryStart::Known || current.distance == 0 && !is_warm_up_only {
        return Ok(current);
    }
    let starts = [0]
        .into_iter()
        .chain(day_starts(scenario))
        .map(HistoryStart::Guessed)
        .chain([HistoryStart::WarmUpOnly]);
    let others =
        starts.filter(|&start| start != scenario.start).map(|start| Scenario { start, ..scenario.clone() });
    let candidate = runner.best_of(&current, others)?.map(|(_, run)| run);
    // Compare fills first, since a start that loses a trade may bring later sizes closer by chance.
    let is_better = |candidate: &ScenarioRun| {
        (candidate.count_fill_mismatches(), candidate.distance)
            < (current.count_fill_mismatches(), current.distance + usize::from(is_warm_up_only))
    };
    Ok(candidate.filter(is_better).unwrap_or(current))
}

/// Returns the first bar of each day on which history may have begun, latest first for each clock. TradingView
/// begins a history at midnight, in UTC or on the exchange's or the chart's clock.
fn day_starts(scenario: &Scenario) -> Vec<usize> {
    let first_entry = scenario.zoned_export.first_entry();
    let clocks = [
        "UTC".parse().ok(),
        scenario.instrument().timezone.parse().ok(),
        Some(scenario.zoned_export.clock.clone()),
    ];
    let mut listed_bars = BTreeSet::from([0]);
    let mut starts = Vec::new();
    for clock in clocks.into_iter().flatten() {
        let today = wall_time(&clock, first_entry).div_euclid(DAY);
        // Day 0 was a Thursday, so day 4 was a Monday.
        let is_round = |day: i64| day.rem_euclid(7) == 4 || date_time(day * DAY).contains("-01 ");
        let days =
            (today - 366..=today).rev().filter(|&day| today - day <= DAILY_SEARCH_DAYS || is_round(day));
        let bars = days.filter_map(|day| Some(scenario.bars_opened_by(clock.instants(day * DAY)?.0 - 1)));
        starts.extend(bars.filter(|&bar| listed_bars.insert(bar)));
    }
    starts
}

/// Proposes the point value that the exported profits imply. One from 0.6 to 1.6 is too near 1 to propose.
fn point_values(runner: &mut ScenarioRunner, current: &ScenarioRun) -> Result<Vec<Scenario>> {
    let scenario = &current.scenario;
    if is_known(runner.description, "pointvalue") || scenario.converts_currency() {
        return Ok(Vec::new());
    }
    let closed = scenario.zoned_export.trades.iter().filter(|trade| !trade.is_open);
    let shown =
        median(closed.map(|trade| {
            trade.pnl / (trade.direction() * (trade.exit_price - trade.entry_price) * trade.qty)
        }));
    let values = roundings(shown).into_iter().filter(|&value| value > 0.0 && !(0.6..1.6).contains(&value));
    Ok(values.map(|value| scenario.with_instrument(|instrument| instrument.pointvalue = value)).collect())
}

/// Proposes the lot step that the exported sizes show, unless the user gave one. It is only a guess: whole sizes do
/// not prove a step of 1, and an exchange's own step may not be TradingView's.
fn lot_steps(runner: &mut ScenarioRunner, current: &ScenarioRun) -> Result<Vec<Scenario>> {
    let scenario = &current.scenario;
    let is_given = runner.description.origins.get("mincontract") == Some(&ValueOrigin::User);
    let shown = lot_step(&scenario.zoned_export.trades).filter(|_| !is_given);
    let steps = shown.into_iter().filter(|&step| step != scenario.instrument().mincontract);
    Ok(steps.map(|step| scenario.with_instrument(|instrument| instrument.mincontract = step)).collect())
}

/// Rounds `value` to one, two, three and four significant digits, without repeats.
pub fn roundings(value: f64) -> Vec<f64> {
    let mut values: Vec<f64> = (1..=4).filter_map(|digits| significant(value, digits).parse().ok()).collect();
    values.dedup();
    values
}

/// Describes the assumptions that the run's scenario makes.
pub fn assumptions(runner: &ScenarioRunner, run: &ScenarioRun) -> Vec<Explanation> {
    let scenario = &run.scenario;
    let (instrument, loaded) = (scenario.instrument(), &runner.description.instrument);
    let mut explanations = vec![start_assumption(scenario)];
    if scenario.has_older_defaults {
        let options = unset_defaults(runner)
            .into_iter()
            .flat_map(|(name, value)| ["--set".into(), format!("{name}={value}")]);
        let message =
            "the export has the size and capital that Pine v6 defaulted to before 24 September 2026";
        explanations.push(Some(Explanation::new("older_defaults", message).options(options)));
    }
    let changed = |value: f64, loaded: Option<f64>| (Some(value) != loaded).then_some(value);
    explanations.push(changed(instrument.mincontract, loaded.mincontract).map(|step| {
        Explanation::new(
            "lot_step",
            format!("the lot step is {step}, of which every exported size is a multiple"),
        )
    }));
    explanations.push(changed(instrument.pointvalue, loaded.pointvalue).map(|value| {
        Explanation::new("point_value", format!("one point is worth {value}, as the exported profits show"))
    }));
    if scenario.converts_currency() {
        let rates = match &scenario.market.fx {
            Some(_) if scenario.has_fitted_rates => "daily rates read off the exported profits",
            Some(_) => "the rates given",
            None => "a rate of 1",
        };
        let (symbol, account) = (&instrument.currency, &scenario.setup.settings.currency);
        explanations.push(Some(Explanation::new(
            "currency",
            format!("{symbol} is converted into {account} at {rates}"),
        )));
    }
    if scenario.ignores_open_trades() && run.trades.iter().any(|trade| trade.is_open) {
        let message =
            "the export leaves out open trades, so the position after its last exit is not compared";
        explanations.push(Some(Explanation::new("open_trades", message)));
    }
    explanations.into_iter().flatten().collect()
}

fn start_assumption(scenario: &Scenario) -> Option<Explanation> {
    let (option, time, message) = match scenario.start {
        HistoryStart::Known => return None,
        HistoryStart::Guessed(bar) => ("--from", scenario.bars()[bar].time, "TradingView's history began at"),
        HistoryStart::WarmUpOnly => {
            ("--trade-from", scenario.first_order_time(), "earlier bars only warm up, and orders start at")
        }
    };
    let explanation = Explanation::new("history_start", format!("{message} {}", utc(time)));
    Some(explanation.options([option.into(), date_time(time).replace(' ', "T")]))
}
