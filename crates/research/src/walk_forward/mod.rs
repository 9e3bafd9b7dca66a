//! Walk-forward testing: optimises on one stretch of bars, trades the next, and repeats.
//!
//! Each search runs on a market that is cut at its end, so nothing later can reach it. The chosen values
//! then trade one account in turn, and a position stays with the values that opened it until it closes.

mod summary;
mod windows;

use std::ops::Range;
use std::sync::Arc;

use pineforge_backtest::json::account_json;
use pineforge_backtest::{BacktestDetail, Evaluator, RunSpec};
use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Findings};
use pineforge_base::task::Task;
use pineforge_data::market::{LoadedMarket, cut};
use pineforge_runtime::broker::{AccountDetail, ResultParts};
use pineforge_runtime::engine::{Handover, Job};
use pineforge_runtime::market::Bar;

pub use windows::{Schedule, WindowLength};

use super::ranges::searched_axes;
use super::results::{EquityAt, KeyFigures, ParameterChoice, WalkForward, WalkForwardWindow};
use super::verdict::{self, SelectionBias};
use super::{ParameterStudy, SearchOptions};
use crate::sweep::GridPoint;
use windows::TrainTestSplit;

/// The share of the progress bar that the searches take.
const SEARCH_PROGRESS_SHARE: f64 = 0.9;

/// The result of one window's search.
struct WindowChoice {
    trials: usize,
    best: Option<GridPoint>,
    figures: KeyFigures,
    findings: Findings,
}

/// Runs `search` on each window's in-sample bars, then trades all the out-of-sample bars in one run.
pub fn walk_forward(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    search: &SearchOptions,
    schedule: &Schedule,
    task: &Task,
) -> Result<WalkForward> {
    if study.space.axes.iter().any(|axis| axis.slot.is_none() && axis.name == "calc_bars_count") {
        return Err(invalid(
            "set",
            "`calc_bars_count` cannot be set here, since the windows choose the bars",
        ));
    }
    let (data, warmup) = (evaluator.data.clone(), schedule.warmup.unwrap_or(usize::MAX));
    let (bars, from) = (&data.market.chart.bars, study.spec.job.options.trade_from.unwrap_or(i64::MIN));
    let splits = schedule.splits(bars, bars.partition_point(|bar| bar.time < from))?;
    let choices =
        search_windows(study, evaluator, search, &splits, warmup, &task.part(0.0..SEARCH_PROGRESS_SHARE));
    evaluator.load(data.clone());
    let choices = choices?;

    let points: Vec<_> = choices.iter().map(|choice| choice.best.clone()).collect();
    let (task, first) = (&task.part(SEARCH_PROGRESS_SHARE..1.0), splits[0].test.start);
    let spec = spec_with_handovers(
        study,
        spec_for_range(&study.spec, bars, &(first..bars.len()), warmup),
        &splits,
        &points,
    )?;
    let run = evaluator.backtest(&spec, BacktestDetail::CURVES, task)?;
    let (options, parts) = (spec.job.options.for_account(), ResultParts::TRADES);
    let trades = evaluator
        .run_one(Job { options, parts, account: AccountDetail::Nothing, ..spec.job }, task)?
        .results
        .trades;
    let account = run.account().cloned().unwrap_or_default();
    let out_of_sample_account =
        summary::OutOfSampleAccount { account: &account, trades: &trades, bars: &bars[first..] };

    let (mut findings, mut windows) = (run.findings.join(&study.findings), Vec::new());
    for (TrainTestSplit { train, test }, choice) in splits.iter().zip(choices) {
        findings = findings.join(&choice.findings);
        if choice.best.is_none() {
            let start = run.clock().zoned(bars[test.start].time);
            findings.push(Code::Incomplete.warning(format!(
                "the window from {start} was not traded: no combination met the conditions"
            )));
        }
        windows.push(WalkForwardWindow {
            in_sample: summary::stretch(&bars[train.clone()], choice.figures),
            out_of_sample: out_of_sample_account.stretch(test.start - first..test.end - first),
            trials: choice.trials,
            choice: choice.best.map(|point| ParameterChoice::of(&study.space, &point)),
        });
    }
    let closes = bars[first..].iter().zip(account.equity.iter().zip(&account.benchmark));
    // The values were chosen on other bars, so the out-of-sample run counts as a single trial.
    let judgement =
        verdict::judge(evaluator, &run, SelectionBias { trials: 1, sample: &[] }, search.seed, task)?;
    let mut headline = run.headline();
    judgement.apply_to_headline(&mut headline, &mut findings);
    Ok(WalkForward {
        headline,
        findings,
        account: account_json(&run),
        judgement,
        terms: study.search_setup(search, &data)?,
        anchored: schedule.anchored,
        out_of_sample: summary::out_of_sample(&account, &windows),
        stability: searched_axes(&study.space)
            .map(|(index, axis)| summary::stability(axis, index, &points))
            .collect(),
        windows,
        equity: closes
            .map(|(bar, (&equity, &benchmark))| EquityAt { time_ms: bar.time, equity, benchmark })
            .collect(),
    })
}

/// Returns a copy of `spec` that trades only the bars in `traded`, after up to `warmup` earlier bars.
fn spec_for_range(spec: &RunSpec, bars: &[Bar], traded: &Range<usize>, warmup: usize) -> RunSpec {
    let mut spec = spec.clone();
    spec.job.bars = Some(traded.start.saturating_sub(warmup)..traded.end);
    (spec.job.options.trade_from, spec.job.settings.calc_bars_count) = (Some(bars[traded.start].time), 0);
    spec
}

/// Searches each window, on a market that is cut at the end of its in-sample bars. The evaluator is left with one
/// of those markets.
fn search_windows(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    search: &SearchOptions,
    splits: &[TrainTestSplit],
    warmup: usize,
    task: &Task,
) -> Result<Vec<WindowChoice>> {
    let (whole, count) = (evaluator.data.clone(), splits.len());
    let LoadedMarket { market, description, .. } = &*whole;
    let mut search_at = |index: usize, done: usize| {
        let train = &splits[index].train;
        let study = ParameterStudy {
            spec: spec_for_range(&study.spec, &market.chart.bars, train, warmup),
            ..study.clone()
        };
        let (market, description) = (cut::market_as_of(market, train.end), description.clone());
        evaluator.load(Arc::new(LoadedMarket { market, description, findings: Findings::default() }));
        let task = task.part(done as f64 / count as f64..(done + 1) as f64 / count as f64);
        search_window(&study, evaluator, search, &task)
            .map_err(|error| error.during(format!("window {} of {count}", index + 1)))
    };
    // The last window goes first, since its series hold those of the earlier ones.
    let later: Vec<_> = (0..count).map_while(|done| search_at(count - 1 - done, done).ok()).collect();
    task.check_cancelled()?;
    // If one failed, the rest go in order, so that the error is that of the first window to have one.
    let earlier = (0..count - later.len()).map(|index| search_at(index, later.len() + index));
    let mut choices = earlier.collect::<Result<Vec<_>>>()?;
    choices.extend(later.into_iter().rev());
    Ok(choices)
}

fn search_window(
    study: &ParameterStudy,
    evaluator: &mut Evaluator,
    search: &SearchOptions,
    task: &Task,
) -> Result<WindowChoice> {
    let search_results = search.run(study, evaluator, None, task)?;
    let best = search_results.best().map(|best| best.point.clone());
    let figures = match &best {
        Some(point) => {
            study.key_figures(point, &evaluator.run_one(study.full_job(point)?, &task.part(1.0..1.0))?)
        }
        None => KeyFigures::default(),
    };
    Ok(WindowChoice { trials: search_results.trials.len(), best, figures, findings: search_results.findings })
}

/// Returns the single run in which each window's point trades that window's bars. There is a handover only where
/// the point changes.
fn spec_with_handovers(
    study: &ParameterStudy,
    base: RunSpec,
    splits: &[TrainTestSplit],
    points: &[Option<GridPoint>],
) -> Result<RunSpec> {
    let first = points.iter().flatten().next().cloned().unwrap_or_else(|| study.space.point(0));
    let (mut spec, mut current) = (study.space.spec(&base, &first)?, Some(&first));
    for (split, point) in splits.iter().zip(points) {
        if std::mem::replace(&mut current, point.as_ref()) != point.as_ref() {
            let job = point.as_ref().map(|point| study.space.job(&base, point, false)).transpose()?;
            spec.job.handovers.push(Handover::new(split.test.start, job));
        }
    }
    Ok(spec)
}
