//! Grades the run that the search settled on, and puts the result together.

use pineforge_base::digest::sha256;
use pineforge_base::error::Result;
use pineforge_base::findings::{Code, Findings};
use pineforge_base::format::{count, date_time};

use super::exact::{self, Pair};
use super::likely_causes;
use super::result::{
    Difference, ExportSummary, Moment, NamedValue, Parity, Remark, TradeCounts, Versions, Window,
};
use super::search::{self, Attempt, Bench, Scenario};
use super::tiers::{self, Edges, Metrics, Pairing, Profile, ZoneCheck};
use super::trade::Trade;
use super::zoned_export::Reader;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DIFFERENCES_SHOWN: usize = 3;

/// The causes that were found by trying, and the run with all of them applied.
pub type Diagnosis = (Vec<Remark>, Attempt);

pub fn write(
    bench: &mut Bench,
    reader: Reader,
    attempt: &Attempt,
    diagnosis: Diagnosis,
    findings: Findings,
) -> Result<Parity> {
    let (request, scenario, pairs) = (bench.request, &attempt.scenario, attempt.pairs());
    let (reading, differences) = (&*scenario.reading, exact::differences(&pairs));
    let moment = moment(bench, scenario, &differences)?;

    let (mut causes, mended) = diagnosis;
    let mended_pairs = mended.pairs();
    let trades_after_causes = (!causes.is_empty()).then(|| TradeCounts::new(&mended_pairs));
    let trace = moment.as_ref().filter(|_| causes.is_empty()).map(|moment| &moment.trace);
    causes.extend(likely_causes::causes(&mended, trace));

    let graded = graded_trades(bench, attempt)?;
    let (pairing, profile) =
        (Pairing::new(&reading.trades, &graded), Profile::of(&request.script.source.text));
    let metrics = Metrics::new(&pairing, profile);
    let checks = metrics.checks(profile);
    let tier = metrics.tier(&checks);
    let timezone = ZoneCheck::new(&pairing, reading, reader, &graded);
    let bars = &scenario.bars()[scenario.range()];
    let edges = Edges {
        warmed_up: bars[3.min(bars.len() - 1)].time,
        last_bar: bars[bars.len() - 1].time,
        zone: &timezone,
    };
    let mut mismatches = tiers::mismatches(&pairing, profile, reading, &edges);
    let [unmatched_tradingview, unmatched_pineforge] = pairing.unmatched().map(|trades| trades.len());
    let deviating_pairs = mismatches.len() - unmatched_tradingview - unmatched_pineforge;
    mismatches.truncate(request.max_mismatches);

    Ok(Parity {
        ok: true,
        exact: attempt.distance == 0 && !scenario.has_fitted_rates,
        trades: TradeCounts::new(&pairs),
        assumptions: zone_assumption(reader, scenario)
            .into_iter()
            .chain(search::assumptions(bench, attempt))
            .collect(),
        causes,
        trades_after_causes,
        first_differences: differences
            .iter()
            .take(DIFFERENCES_SHOWN)
            .map(|pair| Difference::new(pair, reading))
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
        window: window(bench, scenario),
        applied_instrument: scenario.instrument().into(),
        findings: all_findings(bench, attempt, findings),
        bars_source: bench.description.source.clone(),
        magnifier_bars_source: magnifier_source(bench, attempt),
        versions: versions(),
        export: export_summary(bench),
    })
}

fn moment(bench: &mut Bench, scenario: &Scenario, differences: &[Pair]) -> Result<Option<Moment>> {
    let Some(first) = differences.first() else { return Ok(None) };
    let trace = bench.trace(scenario, first.parting_time())?;
    Ok(trace.map(|trace| Moment { chart_time: scenario.reading.show(trace.time), trace }))
}

/// The entry times that the tiers look at.
fn graded_times(scenario: &Scenario) -> [i64; 2] {
    [scenario.reading.first_entry() - scenario.spacing(), scenario.reading.last_entry()]
}

/// For the tiers, the script arrives flat at the export's first trade.
fn graded_trades(bench: &mut Bench, attempt: &Attempt) -> Result<Vec<Trade>> {
    let [first, last] = graded_times(&attempt.scenario);
    let is_early =
        attempt.trades.first().is_some_and(|trade| trade.entry_time < attempt.scenario.reading.first_entry());
    let mut trades = if is_early {
        bench.attempt_held_back(attempt.scenario.clone())?.trades
    } else {
        attempt.trades.clone()
    };
    trades.retain(|trade| (first..=last).contains(&trade.entry_time));
    Ok(trades)
}

fn zone_assumption(reader: Reader, scenario: &Scenario) -> Option<Remark> {
    let zone = &scenario.reading.zone;
    let remark = Remark::new("timezone", format!("the chart's time zone is {zone}"));
    (reader.needs_zone() && reader.stated.zone.is_none())
        .then(|| remark.options(["--timezone".into(), zone.clone()]))
}

fn window(bench: &Bench, scenario: &Scenario) -> Window {
    let iso = |time| date_time(time).replace(' ', "T") + "Z";
    let range = scenario.range();
    Window {
        range_start: iso(scenario.bars()[range.start].time),
        range_end: iso(scenario.bars()[range.end - 1].time),
        range_end_source: match scenario.reading.end {
            Some(_) => "workbook",
            None if scenario.has_end => "argument",
            None => "last_trade",
        },
        report_window: graded_times(scenario).map(iso),
        timezone_of_times: "UTC",
        harness_log: vec![format!("{} of the script", count(bench.runs as u64, "run"))],
    }
}

fn all_findings(bench: &Bench, attempt: &Attempt, mut findings: Findings) -> Findings {
    let of_export = bench.request.export.warnings.iter().chain(&bench.stated.warnings);
    findings.extend(of_export.map(|text| Code::NotCompared.warning(text)));
    findings.extend(attempt.notes.request_warnings.iter().map(|text| Code::RequestData.warning(text)));
    for found in bench.request.script.warnings().iter().filter(|found| found.code == "lookahead") {
        findings.push(
            Code::Lookahead.warning(format!("line {}: {}, in both lists", found.place.line, found.message)),
        );
    }
    let plain_bars = attempt.notes.bars_not_magnified;
    if plain_bars > 0 {
        findings.push(
            Code::NoFinerBars
                .warning(format!("the bar magnifier had no finer bars for {plain_bars} of the bars")),
        );
    }
    if bench.ran_out_of_time {
        let message = "the search for assumptions and causes stopped after a minute; pass --from and --timezone to shorten it";
        findings.push(Code::Incomplete.warning(message));
    }
    findings
}

fn magnifier_source(bench: &Bench, attempt: &Attempt) -> Option<String> {
    let description = bench.description;
    let own_feed =
        description.feeds.iter().find(|feed| feed.symbol == attempt.scenario.instrument().tickerid);
    let is_magnified = attempt.notes.magnifier_sub_bars_total > attempt.scenario.range().len() as u64;
    is_magnified.then(|| own_feed.map_or(&description.source, |feed| &feed.source).clone())
}

fn versions() -> Versions {
    let rules = [
        include_str!("exact.rs"),
        include_str!("tiers/mod.rs"),
        include_str!("tiers/pairing.rs"),
        include_str!("tiers/fifo.rs"),
    ];
    Versions { engine: VERSION, codegen: VERSION, grader: VERSION, grader_sha256: sha256(rules.concat()) }
}

fn export_summary(bench: &Bench) -> ExportSummary {
    let export = bench.request.export;
    let properties = export
        .properties
        .iter()
        .map(|found| NamedValue { name: found.name.clone(), value: found.value.clone() });
    ExportSummary {
        format: export.format,
        rows: export.rows,
        closed_trades: export.trades.iter().filter(|trade| !trade.is_open).count(),
        settings_from_export: bench
            .stated
            .taken
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().into()))
            .collect(),
        properties: properties.collect(),
    }
}
