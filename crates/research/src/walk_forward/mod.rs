//! Optimises on one stretch of bars and trades the next, again and again.
//!
//! Each search runs on a market that is cut at its end, so nothing later can reach it. The chosen values
//! then trade one account in turn, and a position stays with the values that opened it until it closes.

mod summary;
mod windows;

use std::ops::Range;
use std::sync::Arc;

use pineforge_backtest::json::account_json;
use pineforge_backtest::{Evaluator, RunSpec, Wanted};
use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Findings};
use pineforge_base::task::Task;
use pineforge_data::market::{Loaded, cut};
use pineforge_runtime::broker::{AccountDetail, ResultParts};
use pineforge_runtime::engine::{Handover, Job};
use pineforge_runtime::market::Bar;

pub use windows::{Length, Schedule};

use super::ranges::searched;
use super::results::{Choice, EquityAt, KeyFigures, WalkForward, Window};
use super::verdict::{self, Luck};
use super::{Search, Study};
use crate::sweep::Point;
use windows::Split;

/// The share of the work that the searches take.
const SEARCHING: f64 = 0.9;

/// What the search of one window found.
struct Selection {
    trials: usize,
    best: Option<Point>,
    figures: KeyFigures,
    findings: Findings,
}

/// `search` is made once for each window.
pub fn walk_forward(
    study: &Study,
    evaluator: &mut Evaluator,
    search: &Search,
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
    let mut choices = Vec::new();
    for (done, Split { train, .. }) in splits.iter().enumerate() {
        let share = |windows: usize| SEARCHING * windows as f64 / splits.len() as f64;
        let study = Study { spec: trading(&study.spec, bars, train, warmup), ..study.clone() };
        let chosen = choose(&study, evaluator, search, train.end, &task.part(share(done)..share(done + 1)));
        choices
            .push(chosen.map_err(|error| error.during(format!("window {} of {}", done + 1, splits.len())))?);
    }

    let points: Vec<_> = choices.iter().map(|choice| choice.best.clone()).collect();
    let (task, first) = (&task.part(SEARCHING..1.0), splits[0].test.start);
    let spec = in_turn(study, trading(&study.spec, bars, &(first..bars.len()), warmup), &splits, &points)?;
    let run = evaluator.backtest(&spec, Wanted { curves: true, ..Wanted::FIGURES }, task)?;
    let (options, parts) = (spec.job.options.of_account(), ResultParts::TRADES);
    let trades = evaluator
        .run_one(Job { options, parts, account: AccountDetail::Nothing, ..spec.job }, task)?
        .results
        .trades;
    let account = run.account().cloned().unwrap_or_default();
    let record = summary::Record { account: &account, trades: &trades, bars: &bars[first..] };

    let (mut findings, mut windows) = (run.findings.join(&study.findings), Vec::new());
    for (Split { train, test }, choice) in splits.iter().zip(choices) {
        findings = findings.join(&choice.findings);
        if choice.best.is_none() {
            let start = run.clock().zoned(bars[test.start].time);
            findings.push(Code::Incomplete.warning(format!(
                "the window from {start} was not traded: no combination met the conditions"
            )));
        }
        windows.push(Window {
            in_sample: summary::stretch(&bars[train.clone()], choice.figures),
            out_of_sample: record.stretch(test.start - first..test.end - first),
            trials: choice.trials,
            choice: choice.best.map(|point| Choice::of(&study.space, &point)),
        });
    }
    let closes = bars[first..].iter().zip(account.equity.iter().zip(&account.benchmark));
    // The values were chosen on other bars, so these were tried only once.
    let judgement = verdict::judge(evaluator, &run, Luck { trials: 1, sample: &[] }, search.seed, task)?;
    let mut headline = run.headline();
    judgement.lead(&mut headline, &mut findings);
    Ok(WalkForward {
        headline,
        findings,
        account: account_json(&run),
        judgement,
        terms: study.terms(search, &data)?,
        anchored: schedule.anchored,
        out_of_sample: summary::out_of_sample(&account, &windows),
        stability: searched(&study.space)
            .map(|(place, axis)| summary::stability(axis, place, &points))
            .collect(),
        windows,
        equity: closes
            .map(|(bar, (&equity, &benchmark))| EquityAt { time_ms: bar.time, equity, benchmark })
            .collect(),
    })
}

/// `spec`, made to trade only the `traded` ones among the `bars`.
fn trading(spec: &RunSpec, bars: &[Bar], traded: &Range<usize>, warmup: usize) -> RunSpec {
    let mut spec = spec.clone();
    spec.job.bars = Some(traded.start.saturating_sub(warmup)..traded.end);
    (spec.job.options.trade_from, spec.job.settings.calc_bars_count) = (Some(bars[traded.start].time), 0);
    spec
}

/// Searches the market as it was after its first `known` bars.
fn choose(study: &Study, whole: &Evaluator, search: &Search, known: usize, task: &Task) -> Result<Selection> {
    let (market, description) = (cut::market(&whole.data.market, known), whole.data.description.clone());
    let mut evaluator = whole.on(Arc::new(Loaded { market, description, findings: Findings::default() }));
    let found = search.run(study, &mut evaluator, None, task)?;
    let best = found.best().map(|best| best.point.clone());
    let figures = match &best {
        Some(point) => {
            study.key_figures(point, &evaluator.run_one(study.full_job(point)?, &task.part(1.0..1.0))?)
        }
        None => KeyFigures::default(),
    };
    Ok(Selection { trials: found.trials.len(), best, figures, findings: found.findings })
}

/// The one run in which each window's point trades its own bars. Values that stay the same go on unbroken.
fn in_turn(study: &Study, base: RunSpec, splits: &[Split], points: &[Option<Point>]) -> Result<RunSpec> {
    let first = points.iter().flatten().next().cloned().unwrap_or_else(|| study.space.point(0));
    let (mut spec, mut current) = (study.space.spec(&base, &first)?, Some(&first));
    for (split, point) in splits.iter().zip(points) {
        if std::mem::replace(&mut current, point.as_ref()) != point.as_ref() {
            let job = point.as_ref().map(|point| study.space.job(&base, point, false)).transpose()?;
            spec.job
                .handovers
                .push(Handover { bar: split.test.start, to: job.map(|job| (job.inputs, job.settings)) });
        }
    }
    Ok(spec)
}
