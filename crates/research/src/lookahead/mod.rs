//! Reruns a script on shortened histories. What it did on a bar must not depend on later ones.

mod signals;

use std::collections::BTreeSet;
use std::sync::Arc;

use pineforge_backtest::{Evaluator, RunSpec, Session, findings};
use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Findings};
use pineforge_base::format::{Clock, count};
use pineforge_base::task::Task;
use pineforge_data::market::cut;
use pineforge_runtime::broker::{AccountDetail, Options};
use pineforge_runtime::engine::{Job, Outcome};
use pineforge_runtime::market::Bar;
use pineforge_runtime::output::Level;

use super::results::{Change, Lookahead};
use signals::Difference;

pub const USUAL_CUTS: u32 = 40;
pub const MOST_CUTS: u32 = 100_000;

/// The whole history's run, which each shortened one is held against.
struct Test<'a> {
    evaluator: &'a mut Evaluator,
    /// Takes each shortened market in turn.
    short: Session,
    job: Job,
    whole: Outcome,
    /// Whether a script may know where the bars end, which tells it no price.
    may_know_end: bool,
}

/// Tries up to `cuts` shortened histories, and then the whole one with every unfinished bar hidden.
pub fn test(evaluator: &mut Evaluator, spec: &RunSpec, cuts: usize, task: &Task) -> Result<Lookahead> {
    let (data, script) = (evaluator.data.clone(), &spec.script);
    let mut test = Test::start(evaluator, spec, Level::Everything, task)?;
    if test.whole.bars.len() < 2 {
        return Err(invalid("bars", "there are too few bars to shorten the history"));
    }
    let (compared, first_change) = test.first_change(cuts, task)?;
    let departures = test.whole.account.take().unwrap_or_default().departures;
    let timezone = data.market.chart.instrument.timezone.clone();
    let meaning = match (&first_change, findings::lookahead_cause(script, &departures)) {
        (None, _) => format!(
            "No signal changed when the history was cut short at {}.",
            count(compared as u64, "place")
        ),
        (Some(change), cause) => {
            let cause = cause.map(|cause| format!(" The cause: {cause}.")).unwrap_or_default();
            explain(change, &Clock::new(&timezone)) + &cause
        }
    };
    let mut findings: Findings = findings::of_bars(&data).chain(signals::findings(&test.whole)).collect();
    findings
        .extend(test.whole.results.notes.request_warnings.iter().map(|text| Code::RequestData.warning(text)));
    Ok(Lookahead {
        title: script.interface().title.clone(),
        passed: first_change.is_none(),
        cuts: compared,
        first_change,
        requests_ahead: departures.lines_ahead.iter().filter_map(|&line| script.locate(line)).collect(),
        meaning,
        findings,
        timezone,
    })
}

/// The same test of orders and fills alone, and of prices alone.
pub(super) fn first_changed_order(
    evaluator: &mut Evaluator,
    spec: &RunSpec,
    task: &Task,
) -> Result<Option<Change>> {
    let mut test = Test { may_know_end: true, ..Test::start(evaluator, spec, Level::Nothing, task)? };
    Ok(test.first_change(USUAL_CUTS as usize, task)?.1)
}

impl<'a> Test<'a> {
    fn start(evaluator: &'a mut Evaluator, spec: &RunSpec, outputs: Level, task: &Task) -> Result<Self> {
        let mut job = Job { outputs, shares_series: false, ..spec.job.clone() };
        job.options.alerts = true;
        let whole = evaluator.run_one(job.clone(), &task.part(0.0..0.0))?;
        // Every run starts on the same bar, and at the same `timenow`.
        (job.now, job.bars, job.settings.calc_bars_count) = (Some(whole.now), Some(whole.bars.clone()), 0);
        job.account = AccountDetail::Nothing;
        let short = Session::start(&evaluator.program, Arc::new(cut::market(&evaluator.data.market, 1)), 1)?;
        Ok(Self { evaluator, short, job, whole, may_know_end: false })
    }

    /// How many shortened histories were compared, the shortest first, and the first difference.
    fn first_change(&mut self, cuts: usize, task: &Task) -> Result<(usize, Option<Change>)> {
        let ends = self.choose_ends(cuts);
        for (done, &end) in ends.iter().enumerate() {
            task.count(done as u64, ends.len() as u64, "shortened histories");
            let share = done as f64 / ends.len() as f64;
            let (task, left) = (&task.part(share..share), self.whole.bars.len() - 1 - end);
            let mut change = self.cut_after(end, 1, task)?;
            if change.is_some() && self.may_know_end {
                change = self.cut_after(end, left, task).unwrap_or(change);
            }
            if let Some(change) = change {
                return Ok((done + 1, Some(change)));
            }
        }
        Ok((ends.len(), self.hide_unfinished_bars(task)?))
    }

    /// A cut falls between bars, so it cannot show what a run inside a bar saw of that bar's end.
    fn hide_unfinished_bars(&mut self, task: &Task) -> Result<Option<Change>> {
        if !self.whole.account.as_ref().is_some_and(|account| account.departures.saw_future()) {
            return Ok(None);
        }
        let job = Job { options: Options { hides_future: true, ..self.job.options }, ..self.job.clone() };
        let hidden = self.evaluator.run_one(job, &task.part(1.0..1.0))?;
        self.whole.results.trace = None;
        let found = signals::first_difference(&self.whole, &hidden, self.whole.bars.len() - 1);
        Ok(found.map(|found| self.change(found.bar, found)))
    }

    fn change(&self, end: usize, found: Difference) -> Change {
        let bars = &self.evaluator.data.market.chart.bars[self.whole.bars.clone()];
        Change {
            kind: found.kind,
            name: found.name,
            bar_index: found.bar,
            time: bars[found.bar].time,
            cut_time: bars[end].time,
            with_later_bars: found.whole,
            without_later_bars: found.short,
        }
    }

    /// The last bars of the shortened histories: where the first signals arise, where later ones do,
    /// and anywhere. Those last are scattered, since even steps could all fall on a day's close.
    fn choose_ends(&self, cuts: usize) -> Vec<usize> {
        let last = self.whole.bars.len() - 1;
        if last <= cuts {
            return (0..last).collect();
        }
        let busy: Vec<_> = signals::bars(&self.whole).into_iter().filter(|&bar| bar < last).collect();
        let (first, quarter) = (busy.iter().take(cuts / 4), cuts / 4);
        let later = (1..=quarter).filter_map(|step| busy.get(busy.len() * step / (quarter + 1)));
        let mut ends: BTreeSet<_> = first.chain(later).copied().collect();
        let mut rng = fastrand::Rng::with_seed(0);
        while ends.len() < cuts {
            ends.insert(rng.u64(..last as u64) as usize);
        }
        ends.into_iter().collect()
    }

    /// Some `blanks` follow `end`. They keep `barstate.islast` away from the bars that are compared,
    /// and the open of the first shows the orders that were placed on `end`.
    fn cut_after(&mut self, end: usize, blanks: usize, task: &Task) -> Result<Option<Change>> {
        let (start, data) = (self.whole.bars.start, self.evaluator.data.clone());
        let (bars, mut market) =
            (&data.market.chart.bars[start..], cut::market(&data.market, start + end + 1));
        let blank = |bar: &Bar| Bar::flat(bar.time, bars[end].close);
        Arc::make_mut(&mut market.chart).bars.extend(bars[end + 1..][..blanks].iter().map(blank));
        let mut job = self.job.clone();
        job.options.trace_at = Some(bars[end + 1].time);

        let traced = self.evaluator.run_one(Job { outputs: Level::Nothing, ..job.clone() }, task)?;
        self.short.load(Arc::new(market))?;
        let outcome = self.short.run(
            &self.evaluator.script,
            Job { bars: Some(start..start + end + 1 + blanks), ..job },
            task,
        );
        let outcome = outcome.map_err(|error| {
            let time = Clock::new(&data.market.chart.instrument.timezone).zoned(bars[end].time);
            error.during(format!("with the history cut after {time}"))
        })?;
        self.whole.results.trace = traced.results.trace;
        Ok(signals::first_difference(&self.whole, &outcome, end).map(|found| self.change(end, found)))
    }
}

pub(super) fn explain(change: &Change, clock: &Clock) -> String {
    let Change { kind, name, bar_index, with_later_bars, without_later_bars, .. } = change;
    let name = if name.is_empty() { String::new() } else { format!(" \"{name}\"") };
    format!(
        "The script sees the future: on bar {bar_index} ({}), the {kind}{name} is {with_later_bars} with the \
         whole history, but {without_later_bars} with only what was known during the bar of {}.",
        clock.zoned(change.time),
        clock.zoned(change.cut_time),
    )
}
