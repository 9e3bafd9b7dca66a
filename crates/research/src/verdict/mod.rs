//! Judges whether one run's profit can be believed. `docs/research.md` lists the rules.

mod monte_carlo;
mod periods;
mod sharpe;
mod stress;
#[cfg(test)]
mod tests;

use pineforge_backtest::{Backtest, Evaluator};
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::{Code, Finding, Findings, Weight};
use pineforge_base::format::{count, percent};
use pineforge_base::task::Task;
use pineforge_runtime::broker::AccountReport;

pub use periods::{BLOCKS, ReturnPeriods};
pub use sharpe::SelectionBias;

use super::results::{DeflatedSharpe, Judgement, StressTests, StressedRun, Verdict};
use monte_carlo::{PeriodEquity, monte_carlo};
#[cfg(test)]
pub use sharpe::Moments;

/// The deflated Sharpe ratio that a result must reach.
const MIN_CONFIDENCE: f64 = 0.95;
const MIN_TRADES: u64 = 30;

/// Judges a strategy's backtest, which must include its curves.
pub fn judge(
    evaluator: &mut Evaluator,
    run: &Backtest,
    selection_bias: SelectionBias,
    seed: u64,
    task: &Task,
) -> Result<Judgement> {
    if run.spec.job.settings.initial_capital == 0.0 {
        let message = "the strategy has no capital, so it has no returns to judge";
        return Err(
            Error::input("setting_rejected", message).hint("give it some, as in --set initial_capital=10000")
        );
    }
    let (periods, none) = (ReturnPeriods::of(run), AccountReport::default());
    let account = run.account().unwrap_or(&none);
    let deflate = |account: &AccountReport, equity: &[f64]| {
        let periods = periods.as_ref()?;
        sharpe::deflate(&periods.active_returns(account, equity), selection_bias, periods.per_year)
    };
    let closes: Vec<_> = periods.iter().flat_map(|periods| periods.split(&account.equity)).collect();
    let ends: Vec<_> = closes.iter().filter_map(|closes| closes.last().copied()).collect();
    let starts = [run.spec.job.settings.initial_capital].into_iter().chain(ends.iter().copied());
    let period_equities: Vec<_> =
        starts.zip(&closes).map(|(start, closes)| PeriodEquity::new(start, closes)).collect();

    let deflated_sharpe = deflate(account, &ends);
    let equity_at = periods.as_ref().map(|periods| periods.ends.clone()).unwrap_or_default();
    let stress = stress::run_stress_tests(
        evaluator,
        run,
        equity_at,
        &|account| deflate(account, &account.equity_at),
        task,
    )?;
    let (verdict, meaning) = choose_verdict(run, account, deflated_sharpe.as_ref(), &stress);
    Ok(Judgement {
        verdict,
        meaning,
        deflated_sharpe,
        stress,
        monte_carlo: monte_carlo(&period_equities, seed),
    })
}

impl Judgement {
    /// Puts the verdict at the start of the headline, and adds a finding for look-ahead that only the stress tests
    /// found.
    pub fn apply_to_headline(&self, headline: &mut Option<String>, findings: &mut Findings) {
        if self.verdict == Verdict::Lookahead && !findings.has(Code::Lookahead) {
            let message = "the script's orders depend on later bars, which `pineforge lookahead` shows";
            findings.push(Code::Lookahead.with_weight(Weight::Critical, message));
        }
        let title = match self.verdict {
            Verdict::Lookahead => "Looks ahead",
            Verdict::Unprofitable => "Unprofitable",
            Verdict::Overfitted => "No better than luck",
            Verdict::Inconclusive => "Inconclusive",
            Verdict::Fragile => "Fragile",
            Verdict::Mixed => "Mixed",
            Verdict::Passed => "Passed",
        };
        *headline = headline.as_ref().map(|text| findings.qualify(&format!("{title}. {text}")));
    }
}

/// Returns the verdict of the first rule that applies, with its explanation.
fn choose_verdict(
    run: &Backtest,
    account: &AccountReport,
    sharpe: Option<&DeflatedSharpe>,
    stress: &StressTests,
) -> (Verdict, String) {
    let score = &account.score;
    if stress.lookahead.is_some() || run.findings.has(Code::Lookahead) {
        return (Verdict::Lookahead, "The script's orders depend on prices that were not known yet.".into());
    }
    let statistical_verdict = match sharpe {
        _ if score.profit <= 0.0 => Some((Verdict::Unprofitable, "The account made no profit.".into())),
        None => Some((Verdict::Inconclusive, "There are too few bars to tell an edge from luck.".into())),
        Some(sharpe) if sharpe.probability < MIN_CONFIDENCE => Some((
            Verdict::Overfitted,
            "The profit is within what luck and the market's own move would give, so do not expect it to last.".into(),
        )),
        Some(_) if score.trades < MIN_TRADES => Some((
            Verdict::Inconclusive,
            format!("With {}, there are too few to tell an edge from luck.", count(score.trades, "trade")),
        )),
        Some(_) => None,
    };
    let passed = "The profit is more than luck and the market's own move would give, and it survives harsher \
        fills. That is evidence and not a promise, and it counts none of your earlier searches.";
    statistical_verdict
        .or_else(|| judge_fills(run, account, stress))
        .unwrap_or((Verdict::Passed, passed.into()))
}

/// Returns the worst reason, if any, to doubt the fills of a run whose profit is more than luck.
fn judge_fills(run: &Backtest, account: &AccountReport, stress: &StressTests) -> Option<(Verdict, String)> {
    let stress_runs = [
        (stress.one_tick, "with at least one tick of slippage"),
        (stress.worst_path, "on the worst path that the bars allow, which finer bars would narrow down"),
    ];
    let first_failure = |fails: fn(StressedRun) -> bool| {
        stress_runs.iter().find(|(stressed, _)| stressed.is_none_or(fails)).map(|failed| failed.1)
    };
    if let Some(how) = first_failure(|stressed| {
        stressed.return_pct <= 0.0 || stressed.sharpe.is_none_or(|sharpe| sharpe <= 0.0)
    }) {
        return Some((Verdict::Fragile, format!("The edge is gone {how}.")));
    }
    // These findings leave a profit possible, though not the one shown, so they do not make it fragile.
    let reservations = [Code::AssumedPath, Code::FillsOnClose, Code::DeeperDrawdown, Code::NoCosts];
    if let Some(finding) = run.findings.critical().find(|finding| !reservations.contains(&finding.code)) {
        return Some((Verdict::Fragile, format!("The profit cannot be counted on: {}.", finding.message)));
    }
    if let Some(how) =
        first_failure(|stressed| stressed.probability.is_none_or(|probability| probability < MIN_CONFIDENCE))
    {
        return Some((Verdict::Mixed, format!("The profit is more than luck would give, but not {how}.")));
    }
    let is_thin = |finding: &&Finding| finding.code == Code::NoCosts && finding.weight != Weight::Note;
    if let Some(finding) = run.findings.critical().chain(run.findings.iter().filter(is_thin)).next() {
        return Some((
            Verdict::Mixed,
            format!("The profit is more than luck would give, but {}.", finding.message),
        ));
    }
    let delayed = stress.delayed_return_pct.filter(|&delayed| delayed < account.score.return_pct / 2.0)?;
    let meaning = format!(
        "The profit is more than luck would give, but it may be only the bounce between bid and ask: with each \
         fill a bar later, the return is {}.",
        percent(delayed)
    );
    Some((Verdict::Mixed, meaning))
}
