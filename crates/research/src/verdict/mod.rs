//! Whether a careful quant would believe one run's profit. `docs/research.md` lists the rules.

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

pub use periods::{BLOCKS, Periods};
pub use sharpe::Luck;

use super::results::{DeflatedSharpe, Judgement, Stress, StressedRun, Verdict};
use monte_carlo::{Period, monte_carlo};
#[cfg(test)]
pub use sharpe::Moments;

/// The deflated Sharpe ratio that a result must reach.
const CONFIDENCE: f64 = 0.95;
const FEWEST_TRADES: u64 = 30;

/// `run` is a strategy's, with its curves.
pub fn judge(
    evaluator: &mut Evaluator,
    run: &Backtest,
    luck: Luck,
    seed: u64,
    task: &Task,
) -> Result<Judgement> {
    if run.spec.job.settings.initial_capital == 0.0 {
        let message = "the strategy has no capital, so it has no returns to judge";
        return Err(
            Error::input("setting_rejected", message).hint("give it some, as in --set initial_capital=10000")
        );
    }
    let (periods, none) = (Periods::of(run), AccountReport::default());
    let account = run.account().unwrap_or(&none);
    let deflate = |account: &AccountReport, equity: &[f64]| {
        let periods = periods.as_ref()?;
        sharpe::deflate(&periods.active_returns(account, equity), luck, periods.per_year)
    };
    let closes: Vec<_> = periods.iter().flat_map(|periods| periods.split(&account.equity)).collect();
    let ends: Vec<_> = closes.iter().filter_map(|closes| closes.last().copied()).collect();
    let starts = [run.spec.job.settings.initial_capital].into_iter().chain(ends.iter().copied());
    let drawn: Vec<_> = starts.zip(&closes).map(|(start, closes)| Period::new(start, closes)).collect();

    let deflated_sharpe = deflate(account, &ends);
    let equity_at = periods.as_ref().map(|periods| periods.ends.clone()).unwrap_or_default();
    let stress =
        stress::test(evaluator, run, equity_at, &|account| deflate(account, &account.equity_at), task)?;
    let (verdict, meaning) = verdict(run, account, deflated_sharpe.as_ref(), &stress);
    Ok(Judgement { verdict, meaning, deflated_sharpe, stress, monte_carlo: monte_carlo(&drawn, seed) })
}

impl Judgement {
    /// Opens the headline of the run with the verdict, and adds a look-ahead that only this test found.
    pub fn lead(&self, headline: &mut Option<String>, findings: &mut Findings) {
        if self.verdict == Verdict::Lookahead && !findings.has(Code::Lookahead) {
            let message = "the script's orders depend on later bars, which `pineforge lookahead` shows";
            findings.push(Code::Lookahead.weighing(Weight::Critical, message));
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

/// The first rule that applies.
fn verdict(
    run: &Backtest,
    account: &AccountReport,
    sharpe: Option<&DeflatedSharpe>,
    stress: &Stress,
) -> (Verdict, String) {
    let score = &account.score;
    if stress.lookahead.is_some() || run.findings.has(Code::Lookahead) {
        return (Verdict::Lookahead, "The script's orders depend on prices that were not known yet.".into());
    }
    let luck = match sharpe {
        _ if score.profit <= 0.0 => Some((Verdict::Unprofitable, "The account made no profit.".into())),
        None => Some((Verdict::Inconclusive, "There are too few bars to tell an edge from luck.".into())),
        Some(sharpe) if sharpe.probability < CONFIDENCE => Some((
            Verdict::Overfitted,
            "The profit is within what luck and the market's own move would give, so do not expect it to last.".into(),
        )),
        Some(_) if score.trades < FEWEST_TRADES => Some((
            Verdict::Inconclusive,
            format!("With {}, there are too few to tell an edge from luck.", count(score.trades, "trade")),
        )),
        Some(_) => None,
    };
    let passed = "The profit is more than luck and the market's own move would give, and it survives harsher \
        fills. That is evidence and not a promise, and it counts none of your earlier searches.";
    luck.or_else(|| doubt(run, account, stress)).unwrap_or((Verdict::Passed, passed.into()))
}

/// The worst reason to doubt the fills of a run whose profit is more than luck.
fn doubt(run: &Backtest, account: &AccountReport, stress: &Stress) -> Option<(Verdict, String)> {
    let trials = [
        (stress.one_tick, "with one tick of slippage"),
        (stress.worst_path, "on the worst path that the bars allow, which finer bars would narrow down"),
    ];
    let first = |fails: fn(StressedRun) -> bool| {
        trials.iter().find(|(trial, _)| trial.is_none_or(fails)).map(|it| it.1)
    };
    if let Some(how) =
        first(|trial| trial.return_pct <= 0.0 || trial.sharpe.is_none_or(|sharpe| sharpe <= 0.0))
    {
        return Some((Verdict::Fragile, format!("The edge is gone {how}.")));
    }
    // These leave the profit possible, though not as it is shown.
    let reservations = [Code::AssumedPath, Code::FillsOnClose, Code::DeeperDrawdown, Code::NoCosts];
    if let Some(finding) = run.findings.critical().find(|finding| !reservations.contains(&finding.code)) {
        return Some((Verdict::Fragile, format!("The profit cannot be counted on: {}.", finding.message)));
    }
    if let Some(how) = first(|trial| trial.probability.is_none_or(|probability| probability < CONFIDENCE)) {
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
