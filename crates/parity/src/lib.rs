//! Compares a run with TradingView's export, and explains any difference.
//!
//! `export` reads the file, and `resolved_request` applies the settings that it states. `zoned_export` converts its
//! times to UTC. `search` runs the script under guesses at the settings that it omits, guided by `exact`, the
//! trade-by-trade comparison. `verdict` adds the grade from `tiers` and the `likely_causes`, and builds the
//! [`result`].

mod exact;
mod export;
mod likely_causes;
mod resolved_request;
pub mod result;
mod search;
mod tiers;
mod trade;
mod verdict;
mod zoned_export;

use std::rc::Rc;
use std::sync::Arc;

use pineforge_backtest::build::CompiledProgram;
use pineforge_backtest::{CheckedScript, Overrides, RunOptions, ScriptSetup, findings};
use pineforge_base::error::{Error, Result};
use pineforge_base::format::{timeframe, utc};
use pineforge_base::task::Task;
use pineforge_data::bars::TimeBasis;
use pineforge_data::market::{self, LoadedMarket, MarketRequest};
use pineforge_runtime::market::{Market, heikin_ashi};
use pineforge_runtime::time::civil::DAY;
use pineforge_transpiler::interface::ScriptKind;

pub use export::Export;
pub use result::Parity;

use resolved_request::ResolvedRequest;
use search::{HistoryStart, Scenario, ScenarioRun, ScenarioRunner};
use zoned_export::ZoneResolver;

pub struct ParityRequest<'a> {
    pub script: &'a CheckedScript,
    /// The compiled script.
    pub program: &'a CompiledProgram,
    pub export: &'a Export,
    /// The bars. `from` is taken as the start of TradingView's history, and `to` as its end.
    pub market: MarketRequest,
    pub overrides: Overrides,
    /// The time zone of the export's times. It is inferred if absent.
    pub chart_timezone: Option<String>,
    pub options: RunOptions,
    /// How many of the tiers' mismatches to list.
    pub max_mismatches: usize,
}

/// Compares the script's trades with the export. `task` receives the progress of downloads and of the search, and
/// can cancel both.
pub fn check(request: &ParityRequest, task: &Task) -> Result<Parity> {
    if request.script.interface().kind != ScriptKind::Strategy {
        return Err(Error::input(
            "bad_request",
            format!("{} is not a strategy, so it has no trades", request.script.source.name),
        ));
    }
    let resolved = ResolvedRequest::new(request)?;
    let setup = setup(request, &resolved)?;
    let data = market::load(&resolved.market, task)?;
    // The assumptions say more about the tick and the lot step than the loader does.
    let findings = findings::of_bars(&data).collect();
    let LoadedMarket { market, description, .. } = data;
    let market = search::complete_instrument(market, &description, request.export);
    let fills_on_averages = market.heikin_ashi && !setup.settings.fill_orders_on_standard_ohlc;
    let averaged = fills_on_averages.then(|| heikin_ashi(&market.chart));
    let chart = averaged.as_ref().unwrap_or(&market.chart);
    let zone_resolver = ZoneResolver { export: request.export, resolved: &resolved, chart };
    let mut runner = ScenarioRunner::new(request, &resolved, &description, market.clone(), task)?;

    runner.report_progress(0.1, "Working out what the export leaves unsaid");
    let first = first_run(&mut runner, zone_resolver, &market, setup)?;
    let mut run = search::refine_assumptions(&mut runner, first)?;
    runner.report_progress(0.4, "Looking for the cause of the difference");
    let (causes, corrected) = search::find_causes(&mut runner, zone_resolver, &run)?;
    // The first guesses were fitted around a wrong setting, so prefer those made with it corrected.
    if !causes.is_empty() && causes.iter().all(|cause| cause.kind != "timezone") {
        run = runner.try_scenario(run.scenario.with_guesses_of(&corrected.scenario))?.unwrap_or(run);
    }
    verdict::build_result(&mut runner, zone_resolver, &run, (causes, corrected), findings)
}

/// Resolves the inputs and settings. The account's currency defaults to that of the export's profits.
fn setup(request: &ParityRequest, resolved: &ResolvedRequest) -> Result<ScriptSetup> {
    let (export, mut overrides) = (request.export, resolved.overrides.clone());
    if let Some(account) = &export.account_currency {
        let is_symbol_currency = export.price_currency.as_ref() == Some(account);
        overrides
            .settings
            .insert(0, ("currency".into(), if is_symbol_currency { "NONE".into() } else { account.clone() }));
    }
    ScriptSetup::resolve(request.script.interface(), &overrides)
}

/// Runs the script as it was given, and keeps the time zone in which the export fits the run best.
fn first_run(
    runner: &mut ScenarioRunner,
    zone_resolver: ZoneResolver,
    market: &Arc<Market>,
    setup: ScriptSetup,
) -> Result<ScenarioRun> {
    let (request, resolved) = (runner.request, runner.resolved);
    let has_start = request.market.from.or(resolved.start).or(request.options.trade_from).is_some();
    let mut scenarios = zone_resolver.candidates()?.into_iter().map(|zoned_export| Scenario {
        zoned_export: Rc::new(zoned_export),
        market: market.clone(),
        setup: setup.clone(),
        start: if has_start { HistoryStart::Known } else { HistoryStart::WarmUpOnly },
        has_end: request.market.to.or(resolved.end).is_some(),
        has_older_defaults: false,
        has_fitted_rates: false,
    });
    let likeliest =
        scenarios.next().ok_or_else(|| Error::input("bad_timezone", "no time zone fits the export"))?;
    check_range(request, &likeliest)?;
    let first = runner.run_scenario(likeliest)?;
    // If no zone matches most entries, a wrong input is likelier than a zone that fits by chance.
    let best = runner.keep_closest(first.clone(), scenarios)?;
    Ok(if best.matched_entry_share() > 0.5 { best } else { first })
}

/// Refuses bars whose range or timeframe cannot be those of the export.
fn check_range(request: &ParityRequest, scenario: &Scenario) -> Result<()> {
    let (zoned_export, bars, own) =
        (&scenario.zoned_export, scenario.bars(), scenario.market.chart.timeframe);
    if let Some((from, start)) = request.market.from.zip(zoned_export.start)
        && (from - start).abs() > own.millis().max(DAY)
    {
        return Err(resolved_request::conflict("from", &utc(from), &utc(start)));
    }
    let (entry, first, last) = (zoned_export.first_entry(), bars[0].time, bars[bars.len() - 1].time);
    let range = format!(
        "the export's first trade is at {}, and the bars run from {} to {}",
        utc(entry),
        utc(first),
        utc(last)
    );
    // Allow a day either way for a wrong time zone, which the search will name.
    if entry < first - DAY {
        return Err(Error::input("trades_before_range_start", range)
            .hint("give bars that begin before the first trade"));
    }
    if entry > last + DAY {
        return Err(Error::input("no_bars", range).hint("give bars that cover the trades"));
    }
    if request.export.times == TimeBasis::Dates && own.is_intraday() && zoned_export.trades.len() > 3 {
        let message = format!(
            "the export has dates without times, as from a daily chart, but the bars are of {}",
            timeframe(own)
        );
        return Err(
            Error::input("bad_timeframe", message).hint("name the chart's timeframe, as in `--timeframe 1D`")
        );
    }
    Ok(())
}
