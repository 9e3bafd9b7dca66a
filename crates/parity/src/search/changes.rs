//! Looks for what was set differently on TradingView, by trying one change after another.

use std::rc::Rc;

use pineforge_backtest::{Setup, inputs};
use pineforge_base::error::Result;
use pineforge_base::format::plain;
use pineforge_runtime::broker::Settings;
use pineforge_runtime::market::heikin_ashi;
use serde_json::json;

use super::assume::{roundings, settle};
use super::inputs::alternatives;
use super::{Attempt, Bench, Scenario};
use crate::exact::{Agreement, Pair};
use crate::result::Remark;
use crate::trade::{Trade, median};
use crate::zoned_export::Reader;

/// How many things may be wrong at once.
const MOST_CHANGES: usize = 3;
const MOST_INPUT_TRIALS: usize = 1500;

struct Change {
    remark: Remark,
    scenario: Scenario,
}

/// The changes that bring the run much nearer to the export, and the run with all of them made.
pub fn diagnose(bench: &mut Bench, reader: Reader, start: &Attempt) -> Result<(Vec<Remark>, Attempt)> {
    let (mut remarks, mut current) = (Vec::new(), start.clone());
    while current.distance > 0 && remarks.len() < MOST_CHANGES {
        let changes =
            setting_changes(bench, &current).into_iter().chain(chart_change(reader, &current.scenario));
        let mut found = best_change(bench, &current, changes.collect())?;
        if found.as_ref().is_none_or(|(_, attempt)| attempt.distance > 0) {
            let zone = zone_change(bench, reader, &current)?;
            found = found.into_iter().chain(zone).min_by_key(|(_, attempt)| attempt.distance);
        }
        if found.as_ref().is_none_or(|(_, attempt)| attempt.distance > 0) {
            let input = best_change(bench, &current, input_changes(bench, &current.scenario))?;
            found = found.into_iter().chain(input).min_by_key(|(_, attempt)| attempt.distance);
        }
        let Some((remark, attempt)) = found else { break };
        remarks.push(remark);
        current = attempt;
    }
    Ok((remarks, current))
}

fn best_change(
    bench: &mut Bench,
    current: &Attempt,
    changes: Vec<Change>,
) -> Result<Option<(Remark, Attempt)>> {
    let best = bench.best_of(current, changes.iter().map(|change| change.scenario.clone()))?;
    let Some((position, attempt)) = best.filter(|(_, attempt)| attempt.distance < current.distance) else {
        return Ok(None);
    };
    Ok(convincing(bench, current, attempt)?.map(|attempt| (changes[position].remark.clone(), attempt)))
}

/// Chance can bring a run a little nearer, and so can trading less. A cause does far more.
fn convincing(bench: &mut Bench, current: &Attempt, changed: Attempt) -> Result<Option<Attempt>> {
    let changed = settle(bench, changed)?;
    Ok((changed.entered_alike() >= 0.8 && changed.distance * 3 <= current.distance * 2).then_some(changed))
}

/// A zone that was given may be wrong. One that was not is already the best.
fn zone_change(bench: &mut Bench, reader: Reader, current: &Attempt) -> Result<Option<(Remark, Attempt)>> {
    if reader.stated.zone.is_none() || !reader.needs_zone() {
        return Ok(None);
    }
    let scenario = &current.scenario;
    let others = reader.likely().into_iter().filter(|reading| reading.trades != scenario.reading.trades);
    let best = bench.improve(current.clone(), others.map(|reading| scenario.read_as(Rc::new(reading))))?;
    if best.distance == current.distance {
        return Ok(None);
    }
    let (zone, given) = (best.scenario.reading.zone.clone(), &scenario.reading.zone);
    let remark = Remark::new("timezone", format!("the export's times are in {zone}, not {}", plain(given)));
    Ok(convincing(bench, current, best)?
        .map(|attempt| (remark.options(["--timezone".into(), zone]), attempt)))
}

/// Every input's likeliest value comes before any input's second.
fn input_changes(bench: &Bench, scenario: &Scenario) -> Vec<Change> {
    let declared = &bench.interface().inputs;
    let values = declared.iter().zip(&scenario.setup.inputs).map(|(input, value)| alternatives(input, value));
    let ranked = values.enumerate().flat_map(|(slot, values)| {
        values.into_iter().enumerate().map(move |(rank, value)| (rank, slot, value))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|&(rank, slot, _)| (rank, slot));
    let keys: Vec<String> = (0..declared.len()).map(|slot| inputs::key(declared, slot)).collect();
    let change = |(_, slot, value)| {
        let (input, key): (_, &String) = (&declared[slot], &keys[slot]);
        let [theirs, ours] =
            [&value, &scenario.setup.inputs[slot]].map(|value| inputs::to_text(input, value));
        let message = format!("the input `{key}` was `{theirs}` on TradingView, not `{ours}`");
        let mut scenario = scenario.clone();
        scenario.setup.inputs[slot] = value;
        Change {
            remark: Remark::new("input", message).options(["--input".into(), format!("{key}={theirs}")]),
            scenario,
        }
    };
    ranked.into_iter().take(MOST_INPUT_TRIALS).map(change).collect()
}

/// Arguments of `strategy()` and their values as text.
type Assignments = Vec<(&'static str, String)>;

fn setting_changes(bench: &Bench, current: &Attempt) -> Vec<Change> {
    let (scenario, pairs) = (&current.scenario, current.pairs());
    let guesses = [
        as_declared(bench, scenario),
        commissions(&pairs, scenario),
        slippages(&pairs, scenario),
        sizes(&pairs, scenario),
        switches(scenario),
    ];
    guesses.concat().iter().filter_map(|guess| setting_change(scenario, guess)).collect()
}

/// Fills at Heikin Ashi prices lag the real bars, which may have misled the search for the zone.
fn chart_change(reader: Reader, current: &Scenario) -> Option<Change> {
    let was_plain = !current.market.heikin_ashi;
    let (name, words) = if was_plain { ("heikin-ashi", "Heikin Ashi bars") } else { ("candles", "candles") };
    let averaged = was_plain.then(|| heikin_ashi(&current.market.chart));
    let chart = averaged.as_ref().unwrap_or(&current.market.chart);
    let reading = Reader { chart, ..reader }.readings().ok()?.into_iter().next()?;
    let remark = Remark::new("chart_type", format!("the chart on TradingView had {words}"));
    Some(Change {
        remark: remark.options(["--chart-type".into(), name.into()]),
        scenario: current.read_as(Rc::new(reading)).with_market(|market| market.heikin_ashi = was_plain),
    })
}

fn value_of(settings: &Settings, name: &str) -> String {
    let value = &json!(settings)[name];
    let number = value.as_f64().map(|number| number.to_string());
    number.or(value.as_str().map(String::from)).unwrap_or_else(|| value.to_string())
}

/// `None` if the values are not valid, or are those in effect.
fn setting_change(current: &Scenario, assignments: &Assignments) -> Option<Change> {
    let (mut scenario, mut phrases, mut options) = (current.clone(), Vec::new(), Vec::new());
    for (name, theirs) in assignments {
        let ours = value_of(&current.setup.settings, name);
        if ours != *theirs {
            scenario.setup.settings.set(name, theirs).ok()?;
            phrases.push(format!("`{name}` was {theirs} on TradingView, not {ours}"));
            options.extend(["--set".into(), format!("{name}={theirs}")]);
        }
    }
    let kind = match assignments.first()?.0 {
        "commission_type" | "commission_value" => "commission",
        "default_qty_type" | "default_qty_value" => "size",
        "initial_capital" => "capital",
        "slippage" => "slippage",
        _ => "setting",
    };
    (!phrases.is_empty())
        .then(|| Change { remark: Remark::new(kind, phrases.join(", and ")).options(options), scenario })
}

/// Undoes each override, alone and with the one that gives it its unit.
fn as_declared(bench: &Bench, scenario: &Scenario) -> Vec<Assignments> {
    let Ok(declared) = Setup::declared(bench.interface()) else { return Vec::new() };
    let is_overridden = |name: &&str| bench.stated.overrides.settings.iter().any(|(set, _)| set == name);
    let alone = Settings::NAMES.into_iter().filter(is_overridden).map(|name| vec![name]);
    let together =
        [vec!["commission_type", "commission_value"], vec!["default_qty_type", "default_qty_value"]];
    let groups = alone.chain(together.into_iter().filter(|_| !scenario.has_older_defaults));
    groups
        .map(|names| names.into_iter().map(|name| (name, value_of(&declared.settings, name))).collect())
        .collect()
}

/// The median of `measure` over the closed pairs that agree at least so far.
fn typical(pairs: &[Pair], agreement: Agreement, measure: impl Fn(&Trade, &Trade) -> f64) -> f64 {
    let alike = pairs.iter().filter(|pair| pair.agreement >= agreement).filter_map(Pair::both);
    median(alike.filter(|(exported, _)| !exported.is_open).map(|(exported, ours)| measure(exported, ours)))
}

/// Each unit with each rounding of its value.
fn in_units(
    names: [&'static str; 2],
    estimates: impl IntoIterator<Item = (&'static str, f64)>,
) -> Vec<Assignments> {
    let values = estimates
        .into_iter()
        .flat_map(|(unit, value)| roundings(value).into_iter().map(move |value| (unit, value)));
    values.map(|(unit, value)| vec![(names[0], unit.into()), (names[1], value.to_string())]).collect()
}

/// The fee that would turn our gross profits into the exported ones, in each of its units.
fn commissions(pairs: &[Pair], scenario: &Scenario) -> Vec<Assignments> {
    let fee_per = |base: &dyn Fn(&Trade) -> f64| {
        let fee = |exported: &Trade, ours: &Trade| {
            (ours.pnl + ours.commission) * exported.qty / ours.qty - exported.pnl
        };
        typical(pairs, Agreement::Prices, |exported, ours| fee(exported, ours) / base(exported))
    };
    let rate = typical(pairs, Agreement::Prices, |_, ours| {
        (ours.pnl + ours.commission) / (ours.direction() * (ours.exit_price - ours.entry_price) * ours.qty)
    });
    let percent = fee_per(&|trade| (trade.entry_price + trade.exit_price) * trade.qty * rate / 100.0);
    // A reversal pays for one order, and shares it between two trades.
    let estimates = [
        ("percent", percent),
        ("cash_per_contract", fee_per(&|trade| 2.0 * trade.qty)),
        ("cash_per_order", fee_per(&|_| 2.0)),
        ("cash_per_order", fee_per(&|_| 1.0)),
    ];
    let mut guesses = in_units(
        ["commission_type", "commission_value"],
        estimates.into_iter().filter(|(_, fee)| *fee > 0.0),
    );
    if scenario.setup.settings.commission_value > 0.0 {
        guesses.insert(0, vec![("commission_value", "0".into())]);
    }
    guesses
}

/// Limit orders do not slip, so entries and exits each give an estimate.
fn slippages(pairs: &[Pair], scenario: &Scenario) -> Vec<Assignments> {
    let entries = typical(pairs, Agreement::Entry, |exported, ours| {
        ours.direction() * (exported.entry_price - ours.entry_price)
    });
    let exits = typical(pairs, Agreement::Times, |exported, ours| {
        ours.direction() * (ours.exit_price - exported.exit_price)
    });
    let ticks = |gap: f64| {
        f64::from(scenario.setup.settings.slippage) + (gap / scenario.instrument().mintick).round()
    };
    [ticks(entries), ticks(exits), 0.0, 1.0, 2.0].map(|ticks| vec![("slippage", ticks.to_string())]).into()
}

/// The first trades show the size before profits have moved the equity.
fn sizes(pairs: &[Pair], scenario: &Scenario) -> Vec<Assignments> {
    let (settings, exported) = (&scenario.setup.settings, &scenario.reading.trades);
    let value = |trade: &Trade| trade.qty * trade.entry_price * scenario.instrument().pointvalue;
    let first_parts = exported.iter().take_while(|trade| trade.entry_time == exported[0].entry_time);
    let estimates = [
        ("fixed", median(exported.iter().map(|trade| trade.qty))),
        ("cash", median(exported.iter().map(value))),
        ("percent_of_equity", 100.0 * first_parts.map(value).sum::<f64>() / settings.initial_capital),
    ];
    let first_pair = pairs.iter().find_map(Pair::both);
    let capital =
        first_pair.map_or(0.0, |(exported, ours)| settings.initial_capital * exported.qty / ours.qty);
    let capitals =
        roundings(capital).into_iter().map(|capital| vec![("initial_capital", capital.to_string())]);
    in_units(["default_qty_type", "default_qty_value"], estimates).into_iter().chain(capitals).collect()
}

fn switches(scenario: &Scenario) -> Vec<Assignments> {
    let flags = [
        "process_orders_on_close",
        "calc_on_order_fills",
        "use_bar_magnifier",
        "fill_orders_on_standard_ohlc",
    ];
    let flags = flags.into_iter().flat_map(|name| [(name, "true".into()), (name, "false".into())]);
    let rules = ["FIFO", "ANY"].map(|rule| ("close_entries_rule", rule.into()));
    let ticks = (0..4).map(|ticks| ("backtest_fill_limits_assumption", ticks.to_string()));
    let lots = [1, most_open_at_once(&scenario.reading.trades)].map(|lots| ("pyramiding", lots.to_string()));
    let margins = ["0", "100", "50", "20", "10"]
        .map(|margin| vec![("margin_long", margin.into()), ("margin_short", margin.into())]);
    flags.chain(rules).chain(ticks).chain(lots).map(|assignment| vec![assignment]).chain(margins).collect()
}

fn most_open_at_once(trades: &[Trade]) -> i32 {
    let mut events: Vec<(i64, i32)> =
        trades.iter().flat_map(|trade| [(trade.entry_time, 1), (trade.exit_time, -1)]).collect();
    events.sort_unstable();
    let open = events.into_iter().scan(0, |open, (_, change)| {
        *open += change;
        Some(*open)
    });
    open.max().unwrap_or(1)
}
