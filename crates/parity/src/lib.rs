//! Compares a run with TradingView's export, and explains any difference.
//!
//! `export` reads the file and `stated` applies what it says. `reading` puts its times on the bars'
//! time line. `search` runs the script under guesses at all that is left unsaid, guided by `exact`,
//! the trade-by-trade comparison. `verdict` adds the `tiers` and the `symptoms`, and `text` words it.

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

use pineforge_backtest::build::Program;
use pineforge_backtest::{Overrides, RunOptions, Script, Setup, findings};
use pineforge_base::error::{Error, Result};
use pineforge_base::format::{timeframe, utc};
use pineforge_base::task::Task;
use pineforge_data::bars::Times;
use pineforge_data::bars::cells::DAY;
use pineforge_data::market::{self, Loaded, MarketRequest};
use pineforge_runtime::market::{Market, heikin_ashi};
use pineforge_transpiler::interface::ScriptKind;

pub use export::Export;
pub use result::Parity;

use resolved_request::Stated;
use search::{Attempt, Bench, Scenario, Start};
use zoned_export::Reader;

pub struct Request<'a> {
    pub script: &'a Script,
    /// The script, compiled.
    pub program: &'a Program,
    pub export: &'a Export,
    /// `from` is taken as the start of TradingView's history, and `to` as its end.
    pub market: MarketRequest,
    pub overrides: Overrides,
    /// The zone of the export's times. Worked out if absent.
    pub chart_timezone: Option<String>,
    pub options: RunOptions,
    /// How many of the tiers' mismatches to list.
    pub max_mismatches: usize,
}

/// `task` hears of downloads and of the stages of the search, and can cancel both.
pub fn check(request: &Request, task: &Task) -> Result<Parity> {
    if request.script.interface().kind != ScriptKind::Strategy {
        return Err(Error::input(
            "bad_request",
            format!("{} is not a strategy, so it has no trades", request.script.source.name),
        ));
    }
    let stated = Stated::new(request)?;
    let setup = setup(request, &stated)?;
    let data = market::load(&stated.market, task)?;
    // The assumptions say more about the tick and the lot step than the loader does.
    let findings = findings::of_bars(&data).collect();
    let Loaded { market, description, .. } = data;
    let market = search::stated_market(market, &description, request.export);
    let fills_on_averages = market.heikin_ashi && !setup.settings.fill_orders_on_standard_ohlc;
    let averaged = fills_on_averages.then(|| heikin_ashi(&market.chart));
    let chart = averaged.as_ref().unwrap_or(&market.chart);
    let reader = Reader { export: request.export, stated: &stated, chart };
    let mut bench = Bench::new(request, &stated, &description, market.clone(), task)?;

    bench.announce(0.1, "Working out what the export leaves unsaid");
    let first = first_attempt(&mut bench, reader, &market, setup)?;
    let mut attempt = search::settle(&mut bench, first)?;
    bench.announce(0.4, "Looking for the cause of the difference");
    let (causes, mended) = search::diagnose(&mut bench, reader, &attempt)?;
    // Guesses that were made around a wrong setting are worth less than those made without it.
    if !causes.is_empty() && causes.iter().all(|cause| cause.kind != "timezone") {
        attempt = bench.guess(attempt.scenario.with_guesses_of(&mended.scenario))?.unwrap_or(attempt);
    }
    verdict::write(&mut bench, reader, &attempt, (causes, mended), findings)
}

/// The account's currency is the one that the export counts its profits in, unless the user says otherwise.
fn setup(request: &Request, stated: &Stated) -> Result<Setup> {
    let (export, mut overrides) = (request.export, stated.overrides.clone());
    if let Some(account) = &export.account_currency {
        let is_symbol_s = export.price_currency.as_ref() == Some(account);
        overrides
            .settings
            .insert(0, ("currency".into(), if is_symbol_s { "NONE".into() } else { account.clone() }));
    }
    Setup::resolve(request.script.interface(), &overrides)
}

/// Runs the script as it was given, and keeps the reading of the export that it fits best.
fn first_attempt(bench: &mut Bench, reader: Reader, market: &Arc<Market>, setup: Setup) -> Result<Attempt> {
    let (request, stated) = (bench.request, bench.stated);
    let has_start = request.market.from.or(stated.start).or(request.options.trade_from).is_some();
    let mut scenarios = reader.readings()?.into_iter().map(|reading| Scenario {
        reading: Rc::new(reading),
        market: market.clone(),
        setup: setup.clone(),
        start: if has_start { Start::Known } else { Start::HeldBack },
        has_end: request.market.to.or(stated.end).is_some(),
        has_older_defaults: false,
        has_fitted_rates: false,
    });
    let likeliest =
        scenarios.next().ok_or_else(|| Error::input("bad_timezone", "no time zone fits the export"))?;
    check_range(request, &likeliest)?;
    let first = bench.attempt(likeliest)?;
    // Where no reading fits, a wrong input is likelier than a zone that chance favours.
    let best = bench.improve(first.clone(), scenarios)?;
    Ok(if best.entered_alike() > 0.5 { best } else { first })
}

fn check_range(request: &Request, scenario: &Scenario) -> Result<()> {
    let (reading, bars, own) = (&scenario.reading, scenario.bars(), scenario.market.chart.timeframe);
    if let Some((from, start)) = request.market.from.zip(reading.start)
        && (from - start).abs() > own.millis().max(DAY)
    {
        return Err(resolved_request::conflict("from", &utc(from), &utc(start)));
    }
    let (entry, first, last) = (reading.first_entry(), bars[0].time, bars[bars.len() - 1].time);
    let range = format!(
        "the export's first trade is at {}, and the bars run from {} to {}",
        utc(entry),
        utc(first),
        utc(last)
    );
    // A day's grace leaves room for a wrong time zone, which the search will name.
    if entry < first - DAY {
        return Err(Error::input("trades_before_range_start", range)
            .hint("give bars that begin before the first trade"));
    }
    if entry > last + DAY {
        return Err(Error::input("no_bars", range).hint("give bars that cover the trades"));
    }
    if request.export.times == Times::Dates && own.is_intraday() && reading.trades.len() > 3 {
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
