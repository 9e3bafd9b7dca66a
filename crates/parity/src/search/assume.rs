//! Works out what an export leaves unsaid. A guess is kept only if it brings the run nearer.

use std::collections::BTreeSet;
use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_base::format::{date_time, significant, utc};
use pineforge_data::bars::cells::DAY;
use pineforge_data::instrument::Origin;
use pineforge_data::market::Description;
use pineforge_runtime::broker::Settings;
use pineforge_runtime::market::Market;

use super::{Attempt, Bench, Scenario, Start, rates};
use crate::Export;
use crate::result::Remark;
use crate::trade::{Trade, median};
use crate::zoned_export::wall_time;

/// How many days before the first trade are each tried as the start of history. Before them, only
/// every seventh day is, up to a year.
const EVERY_DAY: i64 = 120;

/// The market, with what the export shows of an instrument that the bars came without.
pub fn stated_market(mut market: Market, description: &Description, export: &Export) -> Arc<Market> {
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

/// The largest power of ten, up to 1, of which every size is a multiple.
fn lot_step(trades: &[Trade]) -> Option<f64> {
    let is_whole = |steps: f64| (steps - steps.round()).abs() <= 1e-12 * steps.max(1.0);
    let fits = |scale: &f64| trades.iter().all(|trade| is_whole(trade.qty * scale));
    let scale = (0..=9).map(|decimals| 10_f64.powi(decimals)).find(fits)?;
    trades.iter().any(|trade| trade.qty > 0.0).then_some(1.0 / scale)
}

/// Each guess can make way for another, so they are repeated while they help.
pub fn settle(bench: &mut Bench, mut best: Attempt) -> Result<Attempt> {
    for _ in 0..3 {
        let before = best.distance;
        let older = older_defaults(bench, &best.scenario);
        best = bench.improve(best, older)?;
        best = history(bench, best)?;
        for guesses in [point_values, rates::fitted, lot_steps] {
            if best.distance > 0 {
                let scenarios = guesses(bench, &best)?;
                best = bench.improve(best, scenarios)?;
            }
        }
        if best.distance == 0 || best.distance == before {
            break;
        }
    }
    Ok(best)
}

/// The settings whose defaults changed in Pine v6 and that nobody has set, with their older values.
fn unset_defaults(bench: &Bench) -> Vec<(&'static str, &'static str)> {
    let (interface, overrides) = (bench.interface(), &bench.stated.overrides);
    let is_set = |name: &str| {
        interface.settings.iter().any(|(set, _)| set == name)
            || overrides.settings.iter().any(|(set, _)| set == name)
    };
    let older = [("initial_capital", "1000000"), ("default_qty_type", "fixed"), ("default_qty_value", "1")];
    older.into_iter().filter(|(name, _)| interface.version >= 6 && !is_set(name)).collect()
}

fn older_defaults(bench: &Bench, scenario: &Scenario) -> Option<Scenario> {
    let mut settings: Settings = scenario.setup.settings.clone();
    unset_defaults(bench).into_iter().try_for_each(|(name, value)| settings.set(name, value)).ok()?;
    let mut older = Scenario { has_older_defaults: true, ..scenario.clone() };
    older.setup.settings = settings;
    (older.setup.settings != scenario.setup.settings).then_some(older)
}

/// Prefers a start from which the script trades freely to holding its orders back.
fn history(bench: &mut Bench, current: Attempt) -> Result<Attempt> {
    let scenario = &current.scenario;
    let is_held_back = scenario.start == Start::HeldBack;
    if scenario.start == Start::Known || current.distance == 0 && !is_held_back {
        return Ok(current);
    }
    let starts = [0].into_iter().chain(day_starts(scenario)).map(Start::Guessed).chain([Start::HeldBack]);
    let others =
        starts.filter(|&start| start != scenario.start).map(|start| Scenario { start, ..scenario.clone() });
    let found = bench.best_of(&current, others)?.map(|(_, attempt)| attempt);
    // A start that loses a trade may bring later sizes nearer by chance.
    let is_better = |found: &Attempt| {
        (found.misplaced(), found.distance)
            < (current.misplaced(), current.distance + usize::from(is_held_back))
    };
    Ok(found.filter(is_better).unwrap_or(current))
}

/// The bars that open a day before the first trade, the latest first. TradingView begins a history at
/// midnight, in UTC or on the exchange's or the chart's clock.
fn day_starts(scenario: &Scenario) -> Vec<usize> {
    let first_entry = scenario.reading.first_entry();
    let clocks = [
        "UTC".parse().ok(),
        scenario.instrument().timezone.parse().ok(),
        Some(scenario.reading.clock.clone()),
    ];
    let mut seen = BTreeSet::from([0]);
    let mut starts = Vec::new();
    for clock in clocks.into_iter().flatten() {
        let today = wall_time(&clock, first_entry).div_euclid(DAY);
        // 1970 began on a Thursday.
        let is_round = |day: i64| day.rem_euclid(7) == 4 || date_time(day * DAY).contains("-01 ");
        let days = (today - 366..=today).rev().filter(|&day| today - day <= EVERY_DAY || is_round(day));
        let bars = days.filter_map(|day| Some(scenario.opened_by(clock.instants(day * DAY)?.0 - 1)));
        starts.extend(bars.filter(|&bar| seen.insert(bar)));
    }
    starts
}

fn point_values(bench: &mut Bench, current: &Attempt) -> Result<Vec<Scenario>> {
    let scenario = &current.scenario;
    if is_known(bench.description, "pointvalue") || scenario.converts_currency() {
        return Ok(Vec::new());
    }
    let closed = scenario.reading.trades.iter().filter(|trade| !trade.is_open);
    let shown =
        median(closed.map(|trade| {
            trade.pnl / (trade.direction() * (trade.exit_price - trade.entry_price) * trade.qty)
        }));
    let values = roundings(shown).into_iter().filter(|&value| value > 0.0 && !(0.6..1.6).contains(&value));
    Ok(values.map(|value| scenario.with_instrument(|instrument| instrument.pointvalue = value)).collect())
}

/// Whole sizes do not show the step, and an exchange's own may not be TradingView's.
fn lot_steps(bench: &mut Bench, current: &Attempt) -> Result<Vec<Scenario>> {
    let scenario = &current.scenario;
    let is_given = bench.description.origins.get("mincontract") == Some(&Origin::User);
    let shown = lot_step(&scenario.reading.trades).filter(|_| !is_given);
    let steps = shown.into_iter().filter(|&step| step != scenario.instrument().mincontract);
    Ok(steps.map(|step| scenario.with_instrument(|instrument| instrument.mincontract = step)).collect())
}

/// `value` to one, two, three and four significant digits, without repeats.
pub fn roundings(value: f64) -> Vec<f64> {
    let mut values: Vec<f64> = (1..=4).filter_map(|digits| significant(value, digits).parse().ok()).collect();
    values.dedup();
    values
}

/// What the scenario takes for granted, in words.
pub fn assumptions(bench: &Bench, attempt: &Attempt) -> Vec<Remark> {
    let scenario = &attempt.scenario;
    let (instrument, loaded) = (scenario.instrument(), &bench.description.instrument);
    let mut found = vec![start_assumption(scenario)];
    if scenario.has_older_defaults {
        let options = unset_defaults(bench)
            .into_iter()
            .flat_map(|(name, value)| ["--set".into(), format!("{name}={value}")]);
        let message =
            "the export has the size and capital that Pine v6 defaulted to before 24 September 2026";
        found.push(Some(Remark::new("older_defaults", message).options(options)));
    }
    let changed = |value: f64, loaded: Option<f64>| (Some(value) != loaded).then_some(value);
    found.push(changed(instrument.mincontract, loaded.mincontract).map(|step| {
        Remark::new("lot_step", format!("the lot step is {step}, of which every exported size is a multiple"))
    }));
    found.push(changed(instrument.pointvalue, loaded.pointvalue).map(|value| {
        Remark::new("point_value", format!("one point is worth {value}, as the exported profits show"))
    }));
    if scenario.converts_currency() {
        let rates = match &scenario.market.fx {
            Some(_) if scenario.has_fitted_rates => "daily rates read off the exported profits",
            Some(_) => "the rates given",
            None => "a rate of 1",
        };
        let (symbol, account) = (&instrument.currency, &scenario.setup.settings.currency);
        found.push(Some(Remark::new("currency", format!("{symbol} is converted into {account} at {rates}"))));
    }
    if scenario.ignores_open_trades() && attempt.trades.iter().any(|trade| trade.is_open) {
        let message =
            "the export leaves out open trades, so the position after its last exit is not compared";
        found.push(Some(Remark::new("open_trades", message)));
    }
    found.into_iter().flatten().collect()
}

fn start_assumption(scenario: &Scenario) -> Option<Remark> {
    let (option, time, message) = match scenario.start {
        Start::Known => return None,
        Start::Guessed(bar) => ("--from", scenario.bars()[bar].time, "TradingView's history began at"),
        Start::HeldBack => {
            ("--trade-from", scenario.first_order(), "earlier bars only warm up, and orders start at")
        }
    };
    let remark = Remark::new("history_start", format!("{message} {}", utc(time)));
    Some(remark.options([option.into(), date_time(time).replace(' ', "T")]))
}
