//! Finds the settings and inputs that differed on TradingView, by trying one change after another.

use std::rc::Rc;

use pineforge_backtest::{ScriptSetup, inputs};
use pineforge_base::error::Result;
use pineforge_base::format::plain;
use pineforge_runtime::broker::Settings;
use pineforge_runtime::market::heikin_ashi;
use serde_json::json;

use super::assume::{refine_assumptions, roundings};
use super::inputs::alternatives;
use super::{Scenario, ScenarioRun, ScenarioRunner};
use crate::exact::{Agreement, TradePair};
use crate::result::Explanation;
use crate::trade::{ComparedTrade, median};
use crate::zoned_export::ZoneResolver;

/// The most changes that are combined to explain a difference.
const MAX_CHANGES: usize = 3;
const MAX_INPUT_TRIALS: usize = 1500;

struct CandidateChange {
    explanation: Explanation,
    scenario: Scenario,
}

/// Returns the changes that bring the run much closer to the export, and the run with all of them made.
pub fn find_causes(
    runner: &mut ScenarioRunner,
    zone_resolver: ZoneResolver,
    start: &ScenarioRun,
) -> Result<(Vec<Explanation>, ScenarioRun)> {
    let (mut explanations, mut current) = (Vec::new(), start.clone());
    while current.distance > 0 && explanations.len() < MAX_CHANGES {
        let changes = setting_changes(runner, &current)
            .into_iter()
            .chain(chart_change(zone_resolver, &current.scenario));
        let mut best = best_change(runner, &current, changes.collect())?;
        if best.as_ref().is_none_or(|(_, run)| run.distance > 0) {
            let zone = zone_change(runner, zone_resolver, &current)?;
            best = best.into_iter().chain(zone).min_by_key(|(_, run)| run.distance);
        }
        if best.as_ref().is_none_or(|(_, run)| run.distance > 0) {
            let input = best_change(runner, &current, input_changes(runner, &current.scenario))?;
            best = best.into_iter().chain(input).min_by_key(|(_, run)| run.distance);
        }
        let Some((explanation, run)) = best else { break };
        explanations.push(explanation);
        current = run;
    }
    Ok((explanations, current))
}

fn best_change(
    runner: &mut ScenarioRunner,
    current: &ScenarioRun,
    changes: Vec<CandidateChange>,
) -> Result<Option<(Explanation, ScenarioRun)>> {
    let best = runner.best_of(current, changes.iter().map(|change| change.scenario.clone()))?;
    let Some((position, run)) = best.filter(|(_, run)| run.distance < current.distance) else {
        return Ok(None);
    };
    Ok(accept_if_convincing(runner, current, run)?.map(|run| (changes[position].explanation.clone(), run)))
}

/// Accepts a change only if it matches 80% of the entries and removes a third of the distance. Chance, or just
/// trading less, can bring a run a little closer, but a real cause does far more.
fn accept_if_convincing(
    runner: &mut ScenarioRunner,
    current: &ScenarioRun,
    changed: ScenarioRun,
) -> Result<Option<ScenarioRun>> {
    let changed = refine_assumptions(runner, changed)?;
    Ok((changed.matched_entry_share() >= 0.8 && changed.distance * 3 <= current.distance * 2)
        .then_some(changed))
}

/// Tries other time zones if one was given, since it may be wrong. An inferred zone is already the best.
fn zone_change(
    runner: &mut ScenarioRunner,
    zone_resolver: ZoneResolver,
    current: &ScenarioRun,
) -> Result<Option<(Explanation, ScenarioRun)>> {
    if zone_resolver.resolved.zone.is_none() || !zone_resolver.needs_zone() {
        return Ok(None);
    }
    let scenario = &current.scenario;
    let others = zone_resolver
        .best_fitting()
        .into_iter()
        .filter(|zoned_export| zoned_export.trades != scenario.zoned_export.trades);
    let best = runner.keep_closest(
        current.clone(),
        others.map(|zoned_export| scenario.with_zoned_export(Rc::new(zoned_export))),
    )?;
    if best.distance == current.distance {
        return Ok(None);
    }
    let (zone, given) = (best.scenario.zoned_export.zone.clone(), &scenario.zoned_export.zone);
    let explanation =
        Explanation::new("timezone", format!("the export's times are in {zone}, not {}", plain(given)));
    Ok(accept_if_convincing(runner, current, best)?
        .map(|run| (explanation.options(["--timezone".into(), zone]), run)))
}

/// Returns changes of one input each, ordered so that every input's likeliest value comes before any input's
/// second.
fn input_changes(runner: &ScenarioRunner, scenario: &Scenario) -> Vec<CandidateChange> {
    let declared = &runner.interface().inputs;
    let values = declared.iter().zip(&scenario.setup.inputs).map(|(input, value)| alternatives(input, value));
    let ranked = values.enumerate().flat_map(|(slot, values)| {
        values.into_iter().enumerate().map(move |(rank, value)| (rank, slot, value))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|&(rank, slot, _)| (rank, slot));
    let keys: Vec<String> = (0..declared.len()).map(|slot| inputs::unique_key(declared, slot)).collect();
    let change = |(_, slot, value)| {
        let (input, key): (_, &String) = (&declared[slot], &keys[slot]);
        let [theirs, ours] =
            [&value, &scenario.setup.inputs[slot]].map(|value| inputs::to_text(input, value));
        let message = format!("the input `{key}` was `{theirs}` on TradingView, not `{ours}`");
        let mut scenario = scenario.clone();
        scenario.setup.inputs[slot] = value;
        CandidateChange {
            explanation: Explanation::new("input", message)
                .options(["--input".into(), format!("{key}={theirs}")]),
            scenario,
        }
    };
    ranked.into_iter().take(MAX_INPUT_TRIALS).map(change).collect()
}

/// Arguments of `strategy()` and their values as text.
type Assignments = Vec<(&'static str, String)>;

fn setting_changes(runner: &ScenarioRunner, current: &ScenarioRun) -> Vec<CandidateChange> {
    let (scenario, pairs) = (&current.scenario, current.pairs());
    let guesses = [
        as_declared(runner, scenario),
        commissions(&pairs, scenario),
        slippages(&pairs, scenario),
        sizes(&pairs, scenario),
        other_settings(scenario),
    ];
    guesses.concat().iter().filter_map(|guess| setting_change(scenario, guess)).collect()
}

/// Switches between candles and Heikin Ashi. The zone is inferred again, since fills at Heikin Ashi prices lag the
/// real bars and may have misled the first inference.
fn chart_change(zone_resolver: ZoneResolver, current: &Scenario) -> Option<CandidateChange> {
    let was_plain = !current.market.heikin_ashi;
    let (name, words) = if was_plain { ("heikin-ashi", "Heikin Ashi bars") } else { ("candles", "candles") };
    let averaged = was_plain.then(|| heikin_ashi(&current.market.chart));
    let chart = averaged.as_ref().unwrap_or(&current.market.chart);
    let zoned_export = ZoneResolver { chart, ..zone_resolver }.candidates().ok()?.into_iter().next()?;
    let explanation = Explanation::new("chart_type", format!("the chart on TradingView had {words}"));
    Some(CandidateChange {
        explanation: explanation.options(["--chart-type".into(), name.into()]),
        scenario: current
            .with_zoned_export(Rc::new(zoned_export))
            .with_market(|market| market.heikin_ashi = was_plain),
    })
}

fn value_of(settings: &Settings, name: &str) -> String {
    let value = &json!(settings)[name];
    let number = value.as_f64().map(|number| number.to_string());
    number.or(value.as_str().map(String::from)).unwrap_or_else(|| value.to_string())
}

/// Applies the assignments to a scenario. Returns `None` if they are invalid or change nothing.
fn setting_change(current: &Scenario, assignments: &Assignments) -> Option<CandidateChange> {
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
    (!phrases.is_empty()).then(|| CandidateChange {
        explanation: Explanation::new(kind, phrases.join(", and ")).options(options),
        scenario,
    })
}

/// Proposes undoing each override, alone and together with the setting that gives its unit.
fn as_declared(runner: &ScenarioRunner, scenario: &Scenario) -> Vec<Assignments> {
    let Ok(declared) = ScriptSetup::declared(runner.interface()) else { return Vec::new() };
    let is_overridden = |name: &&str| runner.resolved.overrides.settings.iter().any(|(set, _)| set == name);
    let alone = Settings::NAMES.into_iter().filter(is_overridden).map(|name| vec![name]);
    let together =
        [vec!["commission_type", "commission_value"], vec!["default_qty_type", "default_qty_value"]];
    let groups = alone.chain(together.into_iter().filter(|_| !scenario.has_older_defaults));
    groups
        .map(|names| names.into_iter().map(|name| (name, value_of(&declared.settings, name))).collect())
        .collect()
}

/// Returns the median of `measure` over the closed pairs that reach at least `agreement`.
fn median_over_pairs(
    pairs: &[TradePair],
    agreement: Agreement,
    measure: impl Fn(&ComparedTrade, &ComparedTrade) -> f64,
) -> f64 {
    let alike = pairs.iter().filter(|pair| pair.agreement >= agreement).filter_map(TradePair::both);
    median(alike.filter(|(exported, _)| !exported.is_open).map(|(exported, ours)| measure(exported, ours)))
}

/// Turns each estimate into assignments of its unit and of each rounding of its value. `names` are those two
/// settings.
fn in_units(
    names: [&'static str; 2],
    estimates: impl IntoIterator<Item = (&'static str, f64)>,
) -> Vec<Assignments> {
    let values = estimates
        .into_iter()
        .flat_map(|(unit, value)| roundings(value).into_iter().map(move |value| (unit, value)));
    values.map(|(unit, value)| vec![(names[0], unit.into()), (names[1], value.to_string())]).collect()
}

/// Proposes the commission that would turn our gross profits into the exported ones, in each of its units.
fn commissions(pairs: &[TradePair], scenario: &Scenario) -> Vec<Assignments> {
    let fee_per = |base: &dyn Fn(&ComparedTrade) -> f64| {
        let fee = |exported: &ComparedTrade, ours: &ComparedTrade| {
            (ours.pnl + ours.commission) * exported.qty / ours.qty - exported.pnl
        };
        median_over_pairs(pairs, Agreement::Prices, |exported, ours| fee(exported, ours) / base(exported))
    };
    let rate = median_over_pairs(pairs, Agreement::Prices, |_, ours| {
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

/// Proposes values of slippage. Limit orders do not slip, so entries and exits each give an estimate.
fn slippages(pairs: &[TradePair], scenario: &Scenario) -> Vec<Assignments> {
    let entries = median_over_pairs(pairs, Agreement::Entry, |exported, ours| {
        ours.direction() * (exported.entry_price - ours.entry_price)
    });
    let exits = median_over_pairs(pairs, Agreement::Times, |exported, ours| {
        ours.direction() * (ours.exit_price - exported.exit_price)
    });
    let ticks = |gap: f64| {
        f64::from(scenario.setup.settings.slippage) + (gap / scenario.instrument().mintick).round()
    };
    [ticks(entries), ticks(exits), 0.0, 1.0, 2.0].map(|ticks| vec![("slippage", ticks.to_string())]).into()
}

/// Proposes order sizes and capitals. Those that depend on equity use the first trades, before profits have moved
/// it.
fn sizes(pairs: &[TradePair], scenario: &Scenario) -> Vec<Assignments> {
    let (settings, exported) = (&scenario.setup.settings, &scenario.zoned_export.trades);
    let value = |trade: &ComparedTrade| trade.qty * trade.entry_price * scenario.instrument().pointvalue;
    let first_parts = exported.iter().take_while(|trade| trade.entry_time == exported[0].entry_time);
    let estimates = [
        ("fixed", median(exported.iter().map(|trade| trade.qty))),
        ("cash", median(exported.iter().map(value))),
        ("percent_of_equity", 100.0 * first_parts.map(value).sum::<f64>() / settings.initial_capital),
    ];
    let first_pair = pairs.iter().find_map(TradePair::both);
    let capital =
        first_pair.map_or(0.0, |(exported, ours)| settings.initial_capital * exported.qty / ours.qty);
    let capitals =
        roundings(capital).into_iter().map(|capital| vec![("initial_capital", capital.to_string())]);
    in_units(["default_qty_type", "default_qty_value"], estimates).into_iter().chain(capitals).collect()
}

fn other_settings(scenario: &Scenario) -> Vec<Assignments> {
    let flags = [
        "process_orders_on_close",
        "calc_on_order_fills",
        "use_bar_magnifier",
        "fill_orders_on_standard_ohlc",
    ];
    let flags = flags.into_iter().flat_map(|name| [(name, "true".into()), (name, "false".into())]);
    let rules = ["FIFO", "ANY"].map(|rule| ("close_entries_rule", rule.into()));
    let ticks = (0..4).map(|ticks| ("backtest_fill_limits_assumption", ticks.to_string()));
    let lots =
        [1, max_open_trades(&scenario.zoned_export.trades)].map(|lots| ("pyramiding", lots.to_string()));
    let margins = ["0", "100", "50", "20", "10"]
        .map(|margin| vec![("margin_long", margin.into()), ("margin_short", margin.into())]);
    flags.chain(rules).chain(ticks).chain(lots).map(|assignment| vec![assignment]).chain(margins).collect()
}

fn max_open_trades(trades: &[ComparedTrade]) -> i32 {
    let mut events: Vec<(i64, i32)> =
        trades.iter().flat_map(|trade| [(trade.entry_time, 1), (trade.exit_time, -1)]).collect();
    events.sort_unstable();
    let open = events.into_iter().scan(0, |open, (_, change)| {
        *open += change;
        Some(*open)
    });
    open.max().unwrap_or(1)
}
