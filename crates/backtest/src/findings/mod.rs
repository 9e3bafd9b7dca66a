//! Collects the findings of one backtest: the notes and warnings that come with its result.
//!
//! Most functions here test for one finding, and return it only if it affects this run.

mod account;
mod legs;

use pineforge_base::findings::{Code, Finding, Findings, Weight};
use pineforge_base::format::{count, significant};
use pineforge_data::instrument::ValueOrigin;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::{AccountNotes, AccountReport, Departures, QtyType, Refusal};
use pineforge_runtime::time::civil::DAY;

use crate::{Backtest, CheckedScript};
use account::{
    assumed_path, deeper_drawdown, fills_on_close, idle_bars, missing_funding, no_costs, weight_of_gap,
};

/// The longest gap between exchange rates that a holiday could explain.
const MAX_RATE_GAP: i64 = 10 * DAY;

/// Returns the findings from loading the bars, except those that matter only to some scripts.
pub fn of_bars(data: &LoadedMarket) -> impl Iterator<Item = Finding> {
    let script_dependent =
        [Code::AssumedTick, Code::AssumedLotStep, Code::AssumedCurrency, Code::MissingVolume];
    data.findings.iter().filter(move |finding| !script_dependent.contains(&finding.code)).cloned()
}

/// Returns all the findings of `run`: about its options, its bars, its script and its trades.
pub fn of_run(run: &Backtest) -> Findings {
    let mut findings = run.spec.findings.clone();
    if run.spec.shares_capital() {
        findings.extend(of_bars(&run.data).chain(legs::summarise(&run.legs)).chain(legs::idle_weights(run)));
    } else {
        findings = findings.join(&of_symbol(run));
    }
    findings.extend([lookahead(run), nothing_tradable(run)].into_iter().flatten());
    if let Some((account, notes)) = account_with_notes(run) {
        findings.extend(refused_orders(run, account, notes));
        if account.score.trades > 0 {
            let trade_findings = [
                account_ruined(run, account),
                assumed_path(run, account),
                margin_calls(run, notes),
                legs::reduced_orders(notes),
                fills_on_close(run, account),
                deeper_drawdown(run, account),
                idle_bars(run, account),
                no_costs(run, account),
            ];
            findings.extend(trade_findings.into_iter().flatten());
        }
        findings.extend(unknown_benchmark(run, account));
    }
    findings
}

/// Returns the findings that concern one script on one symbol, which each leg of a portfolio has too.
pub(crate) fn of_symbol(run: &Backtest) -> Findings {
    let mut findings: Findings =
        of_bars(&run.data).chain(missing_volume(run)).chain(script_warnings(run)).collect();
    findings.extend(
        run.outcome.results.notes.request_warnings.iter().map(|text| Code::RequestData.warning(text)),
    );
    if let Some((account, notes)) = account_with_notes(run) {
        findings.extend(assumed_instrument_values(run, account, notes));
        if account.score.trades > 0 {
            let trade_findings = [
                beyond_volume(run, notes),
                missing_rates(run),
                missing_funding(run, notes),
                legs::sold_at_end(run, notes),
                assumed_point_value(run),
                no_finer_bars(run),
            ];
            findings.extend(trade_findings.into_iter().flatten());
        }
    }
    findings
}

fn account_with_notes(run: &Backtest) -> Option<(&AccountReport, &AccountNotes)> {
    run.account().and_then(|account| Some((account, account.notes.as_deref()?)))
}

/// Describes how the script saw prices before they could be known, or returns `None` if it did not.
pub fn lookahead_cause(script: &CheckedScript, departures: &Departures) -> Option<String> {
    let requests = script
        .describe_lines(&departures.sites_ahead)
        .map(|lines| format!("a request at {lines} reads a bar's final values before it has closed"));
    let fills = departures
        .final_prices
        .then(|| "`calc_on_order_fills` shows it each bar's close before that has come".into());
    requests.into_iter().chain(fills).reduce(|first, second| format!("{first}, and {second}"))
}

/// Reports look-ahead, unless a run that prevented it gave the same summary.
fn lookahead(run: &Backtest) -> Option<Finding> {
    let cause_in =
        |run: &Backtest| lookahead_cause(&run.spec.script, &run.outcome.account.as_ref()?.departures);
    let cause = run.legs.iter().map(|leg| &leg.run).chain([run]).find_map(cause_in)?;
    let Some(without_future) = &run.without_future else {
        return Some(
            Code::Lookahead.with_weight(Weight::Critical, format!("the script looks ahead: {cause}")),
        );
    };
    let shown = &run.outcome.results.score.summary;
    let is_critical = weight_of_gap(shown.net_pnl, without_future.net_pnl) == Weight::Critical;
    let weight = if is_critical { Weight::Critical } else { Weight::Warning };
    let message = format!(
        "TradingView's trades for this script rest on look-ahead, which the account leaves out: {cause}"
    );
    (without_future != shown).then(|| Code::Lookahead.with_weight(weight, message))
}

/// Reports the checker's first warning, apart from those that the run itself or another finding answers.
fn script_warnings(run: &Backtest) -> Option<Finding> {
    let answered_codes = ["lookahead", "no_commission", "heikin_ashi", "index_out_of_range", "live_differs"];
    let mut warnings =
        run.spec.script.warnings().iter().filter(|warning| !answered_codes.contains(&warning.code));
    let first = warnings.next()?;
    let more = match warnings.count() {
        0 => String::new(),
        others => format!(" (`pineforge check` shows {})", count(others as u64, "other warning")),
    };
    Some(Code::ScriptWarning.note(format!("line {}: {}{more}", first.place.line, first.message)))
}

fn nothing_tradable(run: &Backtest) -> Option<Finding> {
    let last = run.bars().last()?.time;
    let from = run.spec.job.options.trade_from.filter(|&from| from > last)?;
    let (from, last) = (run.clock().zoned(from), run.clock().zoned(last));
    Some(
        Code::NothingTradable
            .warning(format!("trading starts at {from}, which is after the last bar ({last})")),
    )
}

/// Reports each cause for which the broker refused orders.
///
/// Entries beyond `pyramiding` are left out, since scripts repeat an entry on every bar and rely on the refusal.
fn refused_orders(
    run: &Backtest,
    account: &AccountReport,
    notes: &AccountNotes,
) -> impl Iterator<Item = Finding> {
    // More capital does not help an order that grows with it.
    let is_share_of_equity = run.spec.job.settings.default_qty_type == QtyType::PercentOfEquity;
    notes.refused_orders.causes().filter_map(move |(cause, orders)| {
        let (weight, advice) = match cause {
            Refusal::Pyramiding => return None,
            Refusal::MarginAtPlacement | Refusal::MarginAtFill if is_share_of_equity => {
                (Weight::Warning, "; lower `default_qty_value`")
            }
            Refusal::MarginAtPlacement | Refusal::MarginAtFill => {
                (Weight::Warning, "; lower `default_qty_value` or raise `initial_capital`")
            }
            Refusal::Size if run.spec.shares_capital() => {
                (Weight::Warning, "; a leg's share of the equity may be too small, so raise `initial_capital` or set --max-positions")
            }
            Refusal::Size => (Weight::Warning, "; check the order's size and the instrument's `mincontract`"),
            Refusal::Capital => (Weight::Warning, "; make the orders smaller, or allow more with --leverage"),
            Refusal::Direction | Refusal::PositionSize | Refusal::Halted | Refusal::MaxPositions => {
                (Weight::Note, "")
            }
        };
        let (orders, trades) = (count(orders, "order"), count(account.score.trades, "trade"));
        let message = format!("beside {trades}, the broker refused {orders}{} that {}{advice}", legs::refused_in(run, cause), cause.reason());
        Some(Code::RefusedOrders.with_weight(weight, message))
    })
}

/// Reports an assumed tick size, lot step or currency, if the orders depended on it.
fn assumed_instrument_values(
    run: &Backtest,
    account: &AccountReport,
    notes: &AccountNotes,
) -> impl Iterator<Item = Finding> {
    let has_trades = account.score.trades > 0;
    let is_rounded = run.spec.job.settings.default_qty_type != QtyType::Fixed;
    let uses_lots = notes.has_fractions || (has_trades && is_rounded) || notes.refused_orders.size > 0;
    let names_currency = !run.spec.job.settings.account_currency("").is_empty();
    let matters = move |finding: &&Finding| match finding.code {
        Code::AssumedTick => has_trades,
        Code::AssumedLotStep => uses_lots,
        Code::AssumedCurrency => has_trades && names_currency,
        _ => false,
    };
    run.data.findings.iter().filter(matters).cloned()
}

fn account_ruined(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let time = run.clock().zoned(run.bars()[account.ruined_at?].time);
    let message = format!("the account's equity fell to zero on the bar of {time}, so no later trade counts");
    Some(Code::AccountRuined.with_weight(Weight::Critical, message))
}

/// Reports fills larger than their bar's volume. It is critical if there is at least one for every five trades.
fn beyond_volume(run: &Backtest, notes: &AccountNotes) -> Option<Finding> {
    // For these kinds of instrument, volume counts price changes or something else that is not the traded quantity.
    let has_real_volume = !["forex", "cfd", "index"].contains(&run.instrument().kind.as_str());
    let excess = notes.beyond_volume.as_ref().filter(|_| has_real_volume)?;
    let is_frequent = excess.fills * 5 >= run.account()?.score.trades;
    let message = format!(
        "{} exceeded the whole volume of the bar, such as {} against {} at {}, so the real prices would be worse",
        count(excess.fills, "fill"),
        significant(excess.qty, 6),
        significant(excess.volume, 6),
        run.clock().zoned(excess.time),
    );
    Some(
        Code::BeyondVolume.with_weight(if is_frequent { Weight::Critical } else { Weight::Warning }, message),
    )
}

/// Reports exchange rates that are absent, unused, or have a gap longer than [`MAX_RATE_GAP`].
///
/// A run with no rates gets this far only if the symbol's currency is pegged or assumed. Any other is refused.
fn missing_rates(run: &Backtest) -> Option<Finding> {
    let (account, instrument) = (run.currency(), run.instrument());
    let (symbol, peg) = (instrument.currency.as_str(), instrument.pegged_rate(account));
    let Some(rates) = &run.data.market.fx else {
        let message = format!(
            "the account is in {account} and the symbol {} {symbol}, but no exchange rates were given, so the rate is \
             {}; give them with --fx",
            if run.data.description.origin("currency") == ValueOrigin::Default {
                "is taken to be in"
            } else {
                "in"
            },
            peg.unwrap_or(1.0),
        );
        let weight = if peg.is_some() { Weight::Note } else { Weight::Critical };
        let may_vary = account != symbol && !symbol.is_empty() && peg.is_none_or(|peg| peg == 1.0);
        return may_vary.then(|| Code::MissingRates.with_weight(weight, message));
    };
    if account == symbol {
        return Some(Code::UnusedOption.warning(format!(
            "the exchange rates are not used, since the account and the symbol are both in {account}; set the \
             symbol's `currency` with --syminfo, or the account's with --set"
        )));
    }
    let bars = &run.bars()[run.account()?.bars.clone()];
    let (start, end) = (bars.first()?.time, bars.last()?.time);
    let (from, to) = longest_gap(&rates.points, start, end).filter(|(from, to)| to - from > MAX_RATE_GAP)?;
    let substitute = match peg {
        _ if rates.points[0].0 <= from => "the last one before".into(),
        Some(peg) => format!("a rate of {peg}"),
        None => "the first one after".into(),
    };
    let (from, to) = (run.clock().zoned(from), run.clock().zoned(to));
    let message = format!(
        "there are no exchange rates from {from} to {to}, so {substitute} is used; give --fx a fuller file"
    );
    Some(Code::MissingRates.with_weight(if peg.is_some() { Weight::Note } else { Weight::Warning }, message))
}

/// Returns the longest stretch from `start` to `end` without one of the dated `points`.
fn longest_gap(points: &[(i64, f64)], start: i64, end: i64) -> Option<(i64, i64)> {
    let times = points.iter().map(|&(time, _)| time.clamp(start, end));
    [start].into_iter().chain(times.clone()).zip(times.chain([end])).max_by_key(|(from, to)| to - from)
}

/// Reports a default point value for bars that were inferred to be futures from their trading hours.
///
/// Stated futures without a point value are refused. Inferred ones are not, since CFDs keep the same hours.
fn assumed_point_value(run: &Backtest) -> Option<Finding> {
    let message = "the bars keep the hours of futures, but a point is taken to be worth 1; set `pointvalue` with \
        --syminfo, or a `tickerid` that is known, such as CME_MINI:ES1!";
    (run.instrument().kind == "futures" && run.data.description.origin("pointvalue") == ValueOrigin::Default)
        .then(|| Code::AssumedPointValue.with_weight(Weight::Critical, message))
}

/// Reports missing volume if the script reads it. With no trades it is critical, since it may be the reason.
fn missing_volume(run: &Backtest) -> impl Iterator<Item = Finding> {
    let has_no_trades = run.account().is_some_and(|account| account.score.trades == 0);
    let findings = run
        .data
        .findings
        .iter()
        .filter(|finding| finding.code == Code::MissingVolume && run.spec.script.reads_volume());
    findings.map(move |finding| Finding {
        weight: if has_no_trades { Weight::Critical } else { finding.weight },
        ..finding.clone()
    })
}

fn margin_calls(run: &Backtest, notes: &AccountNotes) -> Option<Finding> {
    let what = match run.spec.shares_capital() {
        true => {
            "cut the positions, which had outgrown the equity, as a losing short does; make the orders smaller, or allow more with --leverage"
        }
        false => "closed part or all of a position",
    };
    let message = format!("{} {what}", count(notes.margin_calls, "margin call"));
    (notes.margin_calls > 0).then(|| Code::MarginCalls.warning(message))
}

fn no_finer_bars(run: &Backtest) -> Option<Finding> {
    let (bars, unmagnified) = (run.bars().len() as u64, run.outcome.results.notes.bars_not_magnified);
    let message = match unmagnified {
        0 => return None,
        _ if unmagnified < bars => format!("the bar magnifier had no finer bars for {unmagnified} of {bars} bars"),
        _ => "the bar magnifier is on, but there are no finer bars, so orders filled along each bar's assumed path; \
              give finer bars and name the chart's timeframe"
            .into(),
    };
    Some(Code::NoFinerBars.warning(message))
}

fn unknown_benchmark(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let name = &run.data.market.benchmark.as_ref()?.name;
    let message = format!("{name} does not cover all the bars that were traded, so there is no benchmark");
    (account.risk.as_ref()?.benchmark_return_pct.is_none() && !account.bars.is_empty())
        .then(|| Code::BenchmarkUnknown.warning(message))
}
