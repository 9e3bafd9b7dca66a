//! Grades the run that the search chose, and builds the result.

use pineforge_base::digest::sha256;
use pineforge_base::error::Result;
use pineforge_base::findings::{Code, Findings};
use pineforge_base::format::{count, date_time};

use super::exact::{self, TradePair};
use super::likely_causes;
use super::result::{
    ComparedRange, Explanation, ExportSummary, FirstDifferenceTrace, NamedValue, Parity, TradeCounts,
    TradeDifference, Versions,
};
use super::search::{self, Scenario, ScenarioRun, ScenarioRunner};
use super::tiers::{self, HintContext, Pairing, TierMetrics, ToleranceProfile, ZoneCheck};
use super::trade::ComparedTrade;
use super::zoned_export::ZoneResolver;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_DIFFERENCES_SHOWN: usize = 3;

/// The causes that the search confirmed by running them, and the run with all of them applied.
pub type Diagnosis = (Vec<Explanation>, ScenarioRun);

pub fn build_result(
    runner: &mut ScenarioRunner,
    zone_resolver: ZoneResolver,
    run: &ScenarioRun,
    diagnosis: Diagnosis,
    findings: Findings,
) -> Result<Parity> {
    let (request, scenario, pairs) = (runner.request, &run.scenario, run.pairs());
    let (zoned_export, differences) = (&*scenario.zoned_export, exact::differences(&pairs));
    let moment = trace_first_difference(runner, scenario, &differences)?;

    let (mut causes, corrected) = diagnosis;
    let corrected_pairs = corrected.pairs();
    let trades_after_causes = (!causes.is_empty()).then(|| TradeCounts::new(&corrected_pairs));
    let trace = moment.as_ref().filter(|_| causes.is_empty()).map(|moment| &moment.trace);
    causes.extend(likely_causes::causes(&corrected, trace));

    let graded = graded_trades(runner, run)?;
    let (pairing, profile) =
        (Pairing::new(&zoned_export.trades, &graded), ToleranceProfile::of(&request.script.source.text));
    let metrics = TierMetrics::new(&pairing, profile);
    let checks = metrics.checks(profile);
    let tier = metrics.tier(&checks);
    let timezone = ZoneCheck::new(&pairing, zoned_export, zone_resolver, &graded);
    let bars = &scenario.bars()[scenario.range()];
    let hint_context = HintContext {
        warmed_up: bars[3.min(bars.len() - 1)].time,
        last_bar: bars[bars.len() - 1].time,
        zone: &timezone,
    };
    let mut mismatches = tiers::mismatches(&pairing, profile, zoned_export, &hint_context);
    let [unmatched_tradingview, unmatched_pineforge] = pairing.unmatched().map(|trades| trades.len());
    let deviating_pairs = mismatches.len() - unmatched_tradingview - unmatched_pineforge;
    mismatches.truncate(request.max_mismatches);

    Ok(Parity {
        ok: true,
        exact: run.distance == 0 && !scenario.has_fitted_rates,
        trades: TradeCounts::new(&pairs),
        assumptions: zone_assumption(zone_resolver, scenario)
            .into_iter()
            .chain(search::assumptions(runner, run))
            .collect(),
        causes,
        trades_after_causes,
        first_differences: differences
            .iter()
            .take(MAX_DIFFERENCES_SHOWN)
            .map(|pair| TradeDifference::new(pair, zoned_export))
            .collect(),
        moment,
        tier,
        tier_meaning: tier.meaning(),
        profile,
        matched: metrics.matched,
        unmatched_tradingview,
        unmatched_pineforge,
        deviating_pairs,
        checks,
        metrics,
        mismatches,
        timezone,
        window: window(runner, scenario),
        applied_instrument: scenario.instrument().into(),
        findings: all_findings(runner, run, findings),
        bars_source: runner.description.source.clone(),
        magnifier_bars_source: magnifier_source(runner, run),
        versions: versions(),
        export: export_summary(runner),
    })
}

fn trace_first_difference(
    runner: &mut ScenarioRunner,
    scenario: &Scenario,
    differences: &[TradePair],
) -> Result<Option<FirstDifferenceTrace>> {
    let Some(first) = differences.first() else { return Ok(None) };
    let trace = runner.trace(scenario, first.first_difference_time())?;
    Ok(trace.map(|trace| FirstDifferenceTrace {
        chart_time: scenario.zoned_export.format_time(trace.time),
        trace,
    }))
}

/// Returns the first and the last entry time that the tiers grade.
fn graded_times(scenario: &Scenario) -> [i64; 2] {
    [scenario.zoned_export.first_entry() - scenario.spacing(), scenario.zoned_export.last_entry()]
}

/// Returns our trades for the tiers, which need the script to be flat before the export's first trade. A run that
/// traded earlier is repeated with its early orders blocked.
fn graded_trades(runner: &mut ScenarioRunner, run: &ScenarioRun) -> Result<Vec<ComparedTrade>> {
    let [first, last] = graded_times(&run.scenario);
    let is_early =
        run.trades.first().is_some_and(|trade| trade.entry_time < run.scenario.zoned_export.first_entry());
    let mut trades = if is_early {
        runner.run_with_warm_up_only(run.scenario.clone())?.trades
    } else {
        run.trades.clone()
    };
    trades.retain(|trade| (first..=last).contains(&trade.entry_time));
    Ok(trades)
}

fn zone_assumption(zone_resolver: ZoneResolver, scenario: &Scenario) -> Option<Explanation> {
    let zone = &scenario.zoned_export.zone;
    let explanation = Explanation::new("timezone", format!("the chart's time zone is {zone}"));
    (zone_resolver.needs_zone() && zone_resolver.resolved.zone.is_none())
        .then(|| explanation.options(["--timezone".into(), zone.clone()]))
}

fn window(runner: &ScenarioRunner, scenario: &Scenario) -> ComparedRange {
    let iso = |time| date_time(time).replace(' ', "T") + "Z";
    let range = scenario.range();
    ComparedRange {
        range_start: iso(scenario.bars()[range.start].time),
        range_end: iso(scenario.bars()[range.end - 1].time),
        range_end_source: match scenario.zoned_export.end {
            Some(_) => "workbook",
            None if scenario.has_end => "argument",
            None => "last_trade",
        },
        report_window: graded_times(scenario).map(iso),
        timezone_of_times: "UTC",
        harness_log: vec![format!("{} of the script", count(runner.runs as u64, "run"))],
    }
}

fn all_findings(runner: &ScenarioRunner, run: &ScenarioRun, mut findings: Findings) -> Findings {
    let of_export = runner.request.export.warnings.iter().chain(&runner.resolved.warnings);
    findings.extend(of_export.map(|text| Code::NotCompared.warning(text)));
    findings.extend(run.notes.request_warnings.iter().map(|text| Code::RequestData.warning(text)));
    for warning in runner.request.script.warnings().iter().filter(|warning| warning.code == "lookahead") {
        findings.push(
            Code::Lookahead
                .warning(format!("line {}: {}, in both lists", warning.place.line, warning.message)),
        );
    }
    let plain_bars = run.notes.bars_not_magnified;
    if plain_bars > 0 {
        findings.push(
            Code::NoFinerBars
                .warning(format!("the bar magnifier had no finer bars for {plain_bars} of the bars")),
        );
    }
    if runner.ran_out_of_time {
        let message = "the search for assumptions and causes stopped after a minute; pass --from and --timezone to shorten it";
        findings.push(Code::Incomplete.warning(message));
    }
    findings
}

fn magnifier_source(runner: &ScenarioRunner, run: &ScenarioRun) -> Option<String> {
    let description = runner.description;
    let own_feed = description.feeds.iter().find(|feed| feed.symbol == run.scenario.instrument().tickerid);
    let is_magnified = run.notes.magnifier_sub_bars_total > run.scenario.range().len() as u64;
    is_magnified.then(|| own_feed.map_or(&description.source, |feed| &feed.source).clone())
}

fn versions() -> Versions {
    // The hash covers the source text of the grading rules, so any edit to these files changes it.
    let rules = [
        include_str!("exact.rs"),
        include_str!("tiers/mod.rs"),
        include_str!("tiers/pairing.rs"),
        include_str!("tiers/fifo.rs"),
    ];
    Versions { engine: VERSION, codegen: VERSION, grader: VERSION, grader_sha256: sha256(rules.concat()) }
}

fn export_summary(runner: &ScenarioRunner) -> ExportSummary {
    let export = runner.request.export;
    let properties = export
        .properties
        .iter()
        .map(|property| NamedValue { name: property.name.clone(), value: property.value.clone() });
    ExportSummary {
        format: export.format,
        rows: export.rows,
        closed_trades: export.trades.iter().filter(|trade| !trade.is_open).count(),
        settings_from_export: runner
            .resolved
            .applied
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().into()))
            .collect(),
        properties: properties.collect(),
    }
}
