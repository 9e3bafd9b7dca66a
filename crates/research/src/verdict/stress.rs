//! Runs a strategy again under harsher assumptions.

use std::collections::HashSet;

use pineforge_backtest::{Backtest, Evaluator};
use pineforge_base::error::Result;
use pineforge_base::format::percent;
use pineforge_base::task::Task;
use pineforge_runtime::broker::{AccountDetail, AccountReport, Options, PricePath, ResultParts};
use pineforge_runtime::engine::Job;
use pineforge_runtime::market::{Bar, Market};

use crate::lookahead;
use crate::results::{DeflatedSharpe, SignalChange, StressTests, StressedRun};

/// A bid-ask bounce is assumed once the lag-1 autocorrelation of returns is this many standard errors below zero.
const BOUNCE_THRESHOLD: f64 = 3.0;

/// Reruns the strategy with slippage, on the worst path and on shortened histories. Each stressed account records
/// its equity at the bars `equity_at`, and `deflate` computes its deflated Sharpe ratio from that.
pub fn run_stress_tests(
    evaluator: &mut Evaluator,
    run: &Backtest,
    equity_at: Vec<usize>,
    deflate: &dyn Fn(&AccountReport) -> Option<DeflatedSharpe>,
    task: &Task,
) -> Result<StressTests> {
    task.progress(1.0, "testing the result under harsher assumptions");
    let account_job = Job {
        options: run.spec.job.options.for_account(),
        account: AccountDetail::Risk,
        equity_at,
        ..run.spec.job.clone()
    };
    let mut with_slippage = account_job.clone();
    for settings in with_slippage.all_settings() {
        settings.slippage = settings.slippage.max(1);
        settings.backtest_fill_limits_assumption = settings.backtest_fill_limits_assumption.max(1);
    }
    let on_worst_path =
        Job { options: Options { path: PricePath::Worst, ..account_job.options }, ..account_job.clone() };
    let mut measure = |job| {
        let account = evaluator.run_variation(job, task)?.and_then(|outcome| outcome.account);
        Result::<_>::Ok(account.map(|account| {
            let (sharpe, probability) =
                deflate(&account).map(|deflated| (deflated.sharpe, deflated.probability)).unzip();
            StressedRun { return_pct: account.score.return_pct, sharpe, probability }
        }))
    };
    let (one_tick, worst_path) = (measure(with_slippage)?, measure(on_worst_path)?);
    let delayed_return_pct = if symbols(run).any(|symbol| has_bid_ask_bounce(symbol.bars())) {
        delayed_return(evaluator, run, account_job, task)?
    } else {
        None
    };
    let could_see_future = symbols(run).any(could_see_future);
    let lookahead = match could_see_future {
        true if run.legs.is_empty() => {
            lookahead::first_changed_order(evaluator, &run.spec, &task.part(1.0..1.0))?
        }
        true => first_changed_order_of_legs(run, &task.part(1.0..1.0))?,
        false => None,
    };
    let [slipped, worst] =
        [one_tick, worst_path].map(|stressed| percent(stressed.map(|stressed| stressed.return_pct)));
    let meaning = format!(
        "The account returns {slipped} with at least one tick of slippage, and {worst} on the worst path that the bars allow. {}",
        match &lookahead {
            Some(change) => lookahead::explain_change(change, &run.clock()),
            None if could_see_future => "No order changed when the history was cut short.".into(),
            None => "The script requests no other data, so it cannot see later prices.".into(),
        }
    );
    Ok(StressTests { one_tick, worst_path, delayed_return_pct, lookahead, meaning })
}

/// Returns the run on each symbol: a portfolio's legs, or else `run` itself.
fn symbols(run: &Backtest) -> impl Iterator<Item = &Backtest> {
    run.legs.iter().map(|leg| &leg.run).chain(run.legs.is_empty().then_some(run))
}

/// Tests each of a portfolio's scripts alone, on its first leg that could see the future.
fn first_changed_order_of_legs(run: &Backtest, task: &Task) -> Result<Option<SignalChange>> {
    let mut tested = HashSet::new();
    for Backtest { spec, data, .. } in
        symbols(run).filter(|leg| could_see_future(leg) && tested.insert(&leg.spec.script.source.name))
    {
        let mut evaluator =
            Evaluator::new(spec.script.clone(), spec.script.compile(task)?, data.clone(), Some(1));
        if let Some(change) = lookahead::first_changed_order(&mut evaluator, spec, task)? {
            return Ok(Some(change));
        }
    }
    Ok(None)
}

/// Whether a later price has any way to reach the script: a request for bars, other data that a request could read,
/// or a run inside a bar. Without one, shortening the history could find nothing.
fn could_see_future(run: &Backtest) -> bool {
    let Market { feeds, series, fx, .. } = &run.data.market;
    let has_other_data = !feeds.is_empty() || !series.is_empty() || fx.is_some();
    has_other_data
        || !run.spec.script.interface().requests.is_empty()
        || run.account().is_some_and(|account| account.departures.saw_future())
}

/// Whether a change of the close tends to be undone by the next, as when trades print at the bid or the ask.
pub fn has_bid_ask_bounce(bars: &[Bar]) -> bool {
    let change = |from: &Bar, to: &Bar| (to.close - from.close) / (to.close.abs() + from.close.abs());
    let products = bars.windows(3).map(|three| change(&three[0], &three[1]) * change(&three[1], &three[2]));
    let (sum, squares) = products
        .filter(|product| product.is_finite())
        .fold((0.0, 0.0), |(sum, squares), product| (sum + product, squares + product * product));
    sum < -BOUNCE_THRESHOLD * f64::sqrt(squares)
}

/// Returns the percentage that the account's trades would have made had each fill come one bar later.
fn delayed_return(
    evaluator: &mut Evaluator,
    run: &Backtest,
    account_job: Job,
    task: &Task,
) -> Result<Option<f64>> {
    let later = |symbol: &Backtest, bar: u64, price: f64| match symbol.bars().get(bar as usize + 1) {
        Some(next) if symbol.spec.job.settings.process_orders_on_close => next.close - price,
        Some(next) => next.open - price,
        None => 0.0,
    };
    let mut job = Job { parts: ResultParts::TRADES, account: AccountDetail::Nothing, ..account_job };
    job.portfolio.iter_mut().for_each(|portfolio| portfolio.describes_legs = true);
    Ok(evaluator.run_variation(job, task)?.map(|outcome| {
        let profits = outcome.results.trades.iter().enumerate().map(|(index, trade)| {
            let leg = outcome
                .portfolio
                .as_ref()
                .and_then(|portfolio| run.leg(portfolio.trade_legs[index] as usize));
            let symbol = leg.map_or(run, |leg| &leg.run);
            let shift = later(symbol, trade.exit_bar_index, trade.exit_price)
                - later(symbol, trade.entry_bar_index, trade.entry_price);
            trade.pnl + shift * f64::from(trade.side as i8) * (trade.entry_value / trade.entry_price)
        });
        profits.filter(|profit| profit.is_finite()).sum::<f64>() / run.spec.job.settings.initial_capital
            * 100.0
    }))
}
