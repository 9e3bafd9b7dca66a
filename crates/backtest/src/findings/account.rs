//! Makes the findings about assumptions behind the account's figures, and about costs and risks that they leave out.

use pineforge_base::findings::{Code, Finding, Weight};
use pineforge_base::format::{grouped, percent};
use pineforge_runtime::broker::{AccountNotes, AccountReport};
use pineforge_runtime::market::Ticker;
use pineforge_runtime::time::civil::DAY;

use crate::Backtest;

/// No exchange lets a day pass without funding.
const MAX_FUNDING_GAP: i64 = DAY;

/// Returns the weight of a finding that a profit of `shown` might be only `actual`.
///
/// Losing half of a positive profit is critical. Any other shortfall of a tenth or more is a warning.
pub fn weight_of_gap(shown: f64, actual: f64) -> Weight {
    match (shown - actual) / shown.abs() {
        0.5.. if shown > 0.0 => Weight::Critical,
        0.1.. => Weight::Warning,
        _ => Weight::Note,
    }
}

/// Reports that the worst path inside the bars gives less profit than the assumed path.
pub fn assumed_path(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let worst = run.worst_path.as_ref().filter(|worst| worst.profit < account.score.profit)?;
    let message = format!(
        "the result rests on the path that price is assumed to take inside each bar, and the worst path that the \
         bars allow returns {}; finer bars would narrow it down",
        percent(worst.return_pct),
    );
    Some(Code::AssumedPath.with_weight(weight_of_gap(account.score.profit, worst.profit), message))
}

/// Reports that much of the profit depends on `process_orders_on_close`.
pub fn fills_on_close(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let at_next_open = run.at_next_open.as_ref()?;
    let message = format!(
        "the result rests on filling at the very close that gives the signal, and filling at the next open returns {}",
        percent(at_next_open.return_pct),
    );
    let weight = weight_of_gap(account.score.profit, at_next_open.profit);
    (weight != Weight::Note).then(|| Code::FillsOnClose.with_weight(weight, message))
}

/// Reports a drawdown inside bars that is much deeper than the one at closes.
///
/// Each threshold adds a few percentage points to its ratio, so that small drawdowns are not reported.
pub fn deeper_drawdown(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let risk = account.risk.as_ref()?;
    let (at_closes, inside) = (risk.max_drawdown_pct, risk.max_drawdown_inside_bars_pct);
    let weight = if inside > 2.0 * at_closes + 5.0 { Weight::Critical } else { Weight::Warning };
    let fell = if run.legs.len() > 1 { "fell, if the legs were at their worst together," } else { "fell" };
    let message =
        format!("the drawdown is taken at closes, and between them the account {fell} {}", percent(inside));
    (inside > 1.25 * at_closes + 2.0).then(|| Code::DeeperDrawdown.with_weight(weight, message))
}

/// Reports that there is no commission. The weight grows as the break-even cost falls below a typical cost.
pub fn no_costs(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let pays = |run: &Backtest| {
        run.spec.job.settings.commission_value > 0.0 || run.spec.job.options.costs.spread.is_some()
    };
    let all_pay = if run.legs.is_empty() { pays(run) } else { run.legs.iter().all(|leg| pays(&leg.run)) };
    if all_pay {
        return None;
    }
    if let Some(free) =
        run.legs.iter().find(|leg| !pays(&leg.run)).filter(|_| run.legs.iter().any(|leg| pays(&leg.run)))
    {
        return Some(Code::NoCosts.note(format!(
            "some legs, such as {}, pay no commission, and real results would be worse",
            free.name
        )));
    }
    let Some(cost) = account.risk.as_ref()?.break_even_cost_pct else {
        return Some(Code::NoCosts.note("the strategy pays no commission, and real results would be worse"));
    };
    // This is the typical cost of one fill, in percent of its value.
    let typical_cost = match run.instrument().kind.as_str() {
        "futures" | "forex" | "index" | "cfd" => 0.005,
        "stock" | "fund" | "dr" => 0.02,
        _ => 0.1,
    };
    let weight = match cost / typical_cost {
        ..0.25 => Weight::Critical,
        ..1.0 => Weight::Warning,
        _ => Weight::Note,
    };
    let cost = grouped(cost, 3);
    let message = format!(
        "the strategy pays no commission, and a cost of about {cost}% on each fill would take all its profit"
    );
    Some(Code::NoCosts.with_weight(weight, message))
}

/// Reports a long stretch of bars before the first fill or after the last.
///
/// Many scripts limit their own dates, and a run cannot tell that from a long wait for a signal. So the stretch must
/// be at least 20 bars, over a quarter of all bars, and over three times the average number of bars per trade.
pub fn idle_bars(run: &Backtest, account: &AccountReport) -> Option<Finding> {
    let ((first, last), all) = (account.notes.as_ref()?.active_bars?, &account.bars);
    let idle = (first - all.start).max(all.end - 1 - last);
    let is_long = idle * 4 > all.len() && idle as u64 * account.score.trades > 3 * (last - first) as u64;
    let (first, last) = (&run.bars()[first], &run.bars()[last]);
    let message = format!(
        "all the trades lie between {} and {}, when {} moved {}, but the figures cover all the bars; if the \
         script chooses its own dates, give them as --trade-from and --to",
        run.clock().local(first.time),
        run.clock().zoned(last.time),
        if run.legs.len() > 1 { "the legs" } else { "the symbol" },
        percent((last.close / first.open - 1.0) * 100.0),
    );
    (is_long && idle >= 20).then(|| Code::IdleBars.warning(message))
}

/// Reports a perpetual that has no funding rates, or rates that leave out part of the time from the first fill to the last.
pub fn missing_funding(run: &Backtest, notes: &AccountNotes) -> Option<Finding> {
    let (rates, symbol) = (&run.data.market.funding, &run.instrument().tickerid);
    if rates.is_empty() {
        let message = format!(
            "{symbol} is a perpetual, but there are no funding rates, so the account pays none; give them with --funding, \
             or fetch the bars again"
        );
        return Ticker::parse(symbol)
            .name()
            .to_uppercase()
            .ends_with(".P")
            .then(|| Code::MissingFunding.warning(message));
    }
    let (first, last) = notes.active_bars?;
    let (from, to) = super::longest_gap(rates, run.bars()[first].time, run.bars()[last].time)
        .filter(|(from, to)| to - from > MAX_FUNDING_GAP)?;
    let (from, to) = (run.clock().zoned(from), run.clock().zoned(to));
    Some(
        Code::MissingFunding.warning(format!(
            "there are no funding rates from {from} to {to}, so the account pays none then"
        )),
    )
}
