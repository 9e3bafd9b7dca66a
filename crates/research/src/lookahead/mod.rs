//! Tests for look-ahead by rerunning a script on shortened histories. A signal on one bar must not depend on later
//! bars.

mod signals;

use std::collections::BTreeSet;
use std::sync::Arc;

use pineforge_backtest::{Evaluator, ProgramSession, RunSpec, findings};
use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Findings};
use pineforge_base::format::{Clock, count};
use pineforge_base::task::Task;
use pineforge_data::market::cut;
use pineforge_runtime::broker::{AccountDetail, Options};
use pineforge_runtime::engine::{Job, JobOutput};
use pineforge_runtime::market::Bar;
use pineforge_runtime::output::Level;

use super::results::{Lookahead, SignalChange};
use signals::SignalDifference;

pub const DEFAULT_CUTS: u32 = 40;
pub const MAX_CUTS: u32 = 100_000;

/// A run on the whole history, and the means to compare shortened runs with it.
struct LookaheadTest<'a> {
    evaluator: &'a mut Evaluator,
    /// The process that runs each shortened market in turn.
    short_session: ProgramSession,
    job: Job,
    full_run: JobOutput,
    /// Whether to allow signals that depend on where the bars end, since that reveals no price.
    may_know_end: bool,
}

/// Compares the full run with up to `cuts` shortened histories, and then with a run that hides unfinished bars.
pub fn check(evaluator: &mut Evaluator, spec: &RunSpec, cuts: usize, task: &Task) -> Result<Lookahead> {
    let (data, script) = (evaluator.data.clone(), &spec.script);
    let mut test = LookaheadTest::start(evaluator, spec, Level::Everything, task)?;
    if test.full_run.bars.len() < 2 {
        return Err(invalid("bars", "there are too few bars to shorten the history"));
    }
    let (compared, first_change) = test.find_first_change(cuts, task)?;
    let departures = test.full_run.account.take().unwrap_or_default().departures;
    let timezone = data.market.chart.instrument.timezone.clone();
    let meaning = match (&first_change, findings::lookahead_cause(script, &departures)) {
        (None, _) => format!(
            "No signal changed when the history was cut short at {}.",
            count(compared as u64, "place")
        ),
        (Some(change), cause) => {
            let cause = cause.map(|cause| format!(" The cause: {cause}.")).unwrap_or_default();
            explain_change(change, &Clock::new(&timezone)) + &cause
        }
    };
    let mut findings: Findings =
        findings::of_bars(&data).chain(signals::blind_spot_warnings(&test.full_run)).collect();
    findings.extend(
        test.full_run.results.notes.request_warnings.iter().map(|text| Code::RequestData.warning(text)),
    );
    Ok(Lookahead {
        title: script.interface().title.clone(),
        passed: first_change.is_none(),
        cuts: compared,
        first_change,
        requests_ahead: script.distinct_lines(&departures.sites_ahead),
        meaning,
        findings,
        timezone,
    })
}

/// Returns the first change in the orders or fills that depends on later prices. Unlike [`check`], it records no
/// plots, and lets the script know where the bars end.
pub(super) fn first_changed_order(
    evaluator: &mut Evaluator,
    spec: &RunSpec,
    task: &Task,
) -> Result<Option<SignalChange>> {
    let mut test =
        LookaheadTest { may_know_end: true, ..LookaheadTest::start(evaluator, spec, Level::Nothing, task)? };
    Ok(test.find_first_change(DEFAULT_CUTS as usize, task)?.1)
}

impl<'a> LookaheadTest<'a> {
    fn start(evaluator: &'a mut Evaluator, spec: &RunSpec, outputs: Level, task: &Task) -> Result<Self> {
        let mut job = Job { outputs, shares_series: false, ..spec.job.clone() };
        job.options.alerts = true;
        let full_run = evaluator.run_one(job.clone(), &task.part(0.0..0.0))?;
        // Every run starts on the same bar, and at the same `timenow`.
        (job.now, job.bars, job.settings.calc_bars_count) =
            (Some(full_run.now), Some(full_run.bars.clone()), 0);
        job.account = AccountDetail::Nothing;
        let short_session = ProgramSession::start(
            &evaluator.program,
            Arc::new(cut::market_as_of(&evaluator.data.market, 1)),
            1,
        )?;
        Ok(Self { evaluator, short_session, job, full_run, may_know_end: false })
    }

    /// Compares the shortened histories, shortest first. Returns how many were compared, and the first change.
    fn find_first_change(&mut self, cuts: usize, task: &Task) -> Result<(usize, Option<SignalChange>)> {
        let ends = self.choose_cut_bars(cuts);
        for (done, &end) in ends.iter().enumerate() {
            task.count(done as u64, ends.len() as u64, "shortened histories");
            let share = done as f64 / ends.len() as f64;
            let (task, bars_left) = (&task.part(share..share), self.full_run.bars.len() - 1 - end);
            let mut change = self.compare_cut_after(end, 1, task)?;
            // Repeat with a blank for every later bar, so that the history keeps its length and only the prices are
            // hidden.
            if change.is_some() && self.may_know_end {
                change = self.compare_cut_after(end, bars_left, task).unwrap_or(change);
            }
            if let Some(change) = change {
                return Ok((done + 1, Some(change)));
            }
        }
        Ok((ends.len(), self.compare_without_unfinished_bars(task)?))
    }

    /// Compares the full run with one that hides the end of each unfinished bar. A cut falls between bars, so it
    /// cannot reveal a script that runs inside a bar and sees how that bar ends.
    fn compare_without_unfinished_bars(&mut self, task: &Task) -> Result<Option<SignalChange>> {
        if !self.full_run.account.as_ref().is_some_and(|account| account.departures.saw_future()) {
            return Ok(None);
        }
        let job = Job { options: Options { hides_future: true, ..self.job.options }, ..self.job.clone() };
        let hidden = self.evaluator.run_one(job, &task.part(1.0..1.0))?;
        self.full_run.results.trace = None;
        let difference = signals::first_difference(&self.full_run, &hidden, self.full_run.bars.len() - 1);
        Ok(difference.map(|difference| self.to_signal_change(difference.bar, difference)))
    }

    fn to_signal_change(&self, end: usize, difference: SignalDifference) -> SignalChange {
        let bars = &self.evaluator.data.market.chart.bars[self.full_run.bars.clone()];
        SignalChange {
            kind: difference.kind,
            name: difference.name,
            bar_index: difference.bar,
            time: bars[difference.bar].time,
            cut_time: bars[end].time,
            with_later_bars: difference.whole,
            without_later_bars: difference.short,
        }
    }

    /// Chooses the last bar of each shortened history. Up to a quarter are the first bars with signals, up to a
    /// quarter are spread over all such bars, and the rest are random, since even steps could all fall on a day's
    /// close.
    fn choose_cut_bars(&self, cuts: usize) -> Vec<usize> {
        let last = self.full_run.bars.len() - 1;
        if last <= cuts {
            return (0..last).collect();
        }
        let with_signals: Vec<_> =
            signals::signal_bars(&self.full_run).into_iter().filter(|&bar| bar < last).collect();
        let (first, quarter) = (with_signals.iter().take(cuts / 4), cuts / 4);
        let later =
            (1..=quarter).filter_map(|step| with_signals.get(with_signals.len() * step / (quarter + 1)));
        let mut ends: BTreeSet<_> = first.chain(later).copied().collect();
        let mut rng = fastrand::Rng::with_seed(0);
        while ends.len() < cuts {
            ends.insert(rng.u64(..last as u64) as usize);
        }
        ends.into_iter().collect()
    }

    /// Compares the full run with one whose history is cut after the bar `end`.
    ///
    /// `blanks` flat bars follow `end`. They keep `barstate.islast` away from the compared bars, and the order
    /// trace of the first blank shows the orders that were placed on `end`.
    fn compare_cut_after(&mut self, end: usize, blanks: usize, task: &Task) -> Result<Option<SignalChange>> {
        let (start, data) = (self.full_run.bars.start, self.evaluator.data.clone());
        let (bars, mut market) =
            (&data.market.chart.bars[start..], cut::market_as_of(&data.market, start + end + 1));
        let blank = |bar: &Bar| Bar::flat(bar.time, bars[end].close);
        Arc::make_mut(&mut market.chart).bars.extend(bars[end + 1..][..blanks].iter().map(blank));
        let mut job = self.job.clone();
        job.options.trace_at = Some(bars[end + 1].time);

        // The whole history is run again only for its trace, which no later handover can change.
        let mut tracing = Job { outputs: Level::Nothing, shares_series: true, ..job.clone() };
        tracing.options.alerts = false;
        tracing.handovers.retain(|handover| handover.bar <= start + end + 1);
        let traced = self.evaluator.run_one(tracing, task)?;
        self.short_session.load(Arc::new(market))?;
        let outcome = self.short_session.run(
            &self.evaluator.script,
            Job { bars: Some(start..start + end + 1 + blanks), ..job },
            task,
        );
        let outcome = outcome.map_err(|error| {
            let time = Clock::new(&data.market.chart.instrument.timezone).zoned(bars[end].time);
            error.during(format!("with the history cut after {time}"))
        })?;
        self.full_run.results.trace = traced.results.trace;
        Ok(signals::first_difference(&self.full_run, &outcome, end)
            .map(|difference| self.to_signal_change(end, difference)))
    }
}

pub(super) fn explain_change(change: &SignalChange, clock: &Clock) -> String {
    let SignalChange { kind, name, bar_index, with_later_bars, without_later_bars, .. } = change;
    let name = if name.is_empty() { String::new() } else { format!(" \"{name}\"") };
    format!(
        "The script sees the future: on bar {bar_index} ({}), the {kind}{name} is {with_later_bars} with the \
         whole history, but {without_later_bars} with only what was known during the bar of {}.",
        clock.zoned(change.time),
        clock.zoned(change.cut_time),
    )
}
