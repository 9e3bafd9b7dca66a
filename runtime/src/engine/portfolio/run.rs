//! Moves the legs of a portfolio through time together.
//!
//! At each instant:
//!
//! 1. The bars that close walk their paths. A leg sees the others as they were before this step, apart from what they
//!    have entered, since the bars do not tell which of two fills came first.
//! 2. Their scripts run, all on the same equity.
//! 3. Their new market entries are admitted or refused, and what is due at the close fills.
//! 4. The bars that open fill what their open triggers.
//!
//! In each step the legs that cannot enter go first, so that their exits free capital. Then come the legs that leave a
//! position, and then the rest by priority.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use super::capital::SharedCapital;
use super::leg::{Leg, LegSetup};
use super::{LivePortfolio, PortfolioJob, Priority};
use crate::base::site::SiteId;
use crate::engine::charts::ChartCache;
use crate::engine::{CompiledScript, FailedLeg, Job};
use crate::script::context::Context;
use crate::script::watchdog::Watchdog;
use crate::trading::broker::{Options, PortfolioHistory};

const BARS_PER_WATCHDOG_CHECK: usize = 1024;

/// What can happen to a leg, in the order in which it does at one instant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Close,
    /// The leg's next bar has failed to come, since its bars have ended.
    End,
    Open,
}

/// What a portfolio's legs are started from.
pub struct RunSetup<'a> {
    pub job: &'a Job,
    pub portfolio: &'a PortfolioJob,
    pub scripts: &'a [CompiledScript],
    pub watchdog: &'a dyn Fn() -> Watchdog,
}

pub struct PortfolioRun {
    /// A leg is absent if it has no bars in the job's range.
    pub(super) legs: Vec<Option<Leg>>,
    pub(super) history: PortfolioHistory,
    /// The bars of the timeline that are run.
    pub(super) bars: Range<usize>,
    options: Options,
    capital: SharedCapital,
    is_shared: bool,
    /// Whether legs act while the bars of others are under way, so that entries inside bars need reservations.
    has_mixed_hours: bool,
    priority: Option<Priority>,
    /// The next step of each leg.
    agenda: BTreeMap<(i64, Step), Vec<usize>>,
    /// A leg whose bars end later than this is not sold, since more may come.
    last_end: i64,
    /// The leg that is acting, to which any failure belongs.
    current: usize,
    leg_scripts: Vec<usize>,
}

impl PortfolioRun {
    pub fn new(job: &Job, portfolio: &PortfolioJob, options: Options, charts: &ChartCache) -> Self {
        let Some(market) =
            charts.market.portfolio.as_ref().filter(|market| market.legs.len() == portfolio.legs.len())
        else {
            fail!("the market does not have the portfolio's legs");
        };
        let timeline = charts.for_job(job);
        let closes = &market.closes[timeline.bars.clone()];
        let mut history = PortfolioHistory::new(&job.settings, &options, &timeline.fill_data, closes);
        if portfolio.describes_legs {
            history.keep_daily_profits();
        }
        let has_mixed_hours = market.legs.windows(2).any(|pair| {
            let [a, b] = [0, 1].map(|index| &pair[index].chart);
            let (one, other) = (&a.instrument, &b.instrument);
            (a.timeframe, &one.timezone, &one.session) != (b.timeframe, &other.timezone, &other.session)
        });
        Self {
            legs: Vec::with_capacity(portfolio.legs.len()),
            history,
            bars: timeline.bars.clone(),
            options,
            capital: SharedCapital::new(job.settings.initial_capital, portfolio),
            is_shared: portfolio.is_shared(),
            has_mixed_hours,
            priority: portfolio.allocation.priority.clone(),
            agenda: BTreeMap::new(),
            last_end: i64::MAX,
            current: 0,
            leg_scripts: portfolio.legs.iter().map(|leg| leg.script).collect(),
        }
    }

    /// Ends the run, and returns the leg that was acting, with its context if it had started.
    pub fn into_current_leg(mut self) -> (FailedLeg, Option<Context>) {
        let cx = self.legs.get_mut(self.current).and_then(Option::take).map(|leg| leg.run.cx);
        (FailedLeg { index: self.current, script: self.leg_scripts[self.current] }, cx)
    }

    pub fn run_to_end(&mut self, setup: &RunSetup, charts: &ChartCache) {
        if let Some(replay) = &setup.job.replay {
            let history = ChartCache::new(replay.history.clone());
            let mut live = LivePortfolio::warm_up(self, setup, &history, &replay.options, false);
            live.advance(self, &replay.updates.0, true);
            self.legs.iter_mut().flatten().for_each(|leg| leg.end_live(&charts.legs[leg.setup.index]));
        } else {
            self.start_legs(setup, charts, i64::MAX);
            self.run_agenda();
        }
        self.record_closes_before((i64::MAX, Step::Open));
    }

    /// Sets the legs up on the bars of `charts`, which may be only the start of the timeline.
    pub(super) fn start_legs(&mut self, setup: &RunSetup, charts: &ChartCache, last_end: i64) {
        let &RunSetup { job, portfolio, scripts, watchdog } = setup;
        let bars = self.bars.start..self.bars.end.min(charts.market.chart.bars.len());
        self.last_end = last_end;
        for (index, leg_job) in portfolio.legs.iter().enumerate() {
            self.current = index;
            let setup = LegSetup::new((job, portfolio, index), self.options, (charts, &bars), scripts);
            self.legs.push(setup.map(|setup| Leg::start(setup, leg_job.weight, self.is_shared, watchdog())));
            self.schedule_open(index);
        }
    }

    /// Runs all the bars that the legs were set up with.
    pub(super) fn run_agenda(&mut self) {
        let mut bars_until_check = 0;
        while let Some(((time, step), mut due)) = self.agenda.pop_first() {
            self.record_closes_before((time, step));
            if step == Step::End && self.history.next_close().is_none() {
                continue;
            }
            due.sort_unstable();
            if bars_until_check < due.len() {
                let (bars_done, cx) = (self.history.bars_recorded(), &mut self.leg(due[0]).run.cx);
                cx.site = SiteId::NONE;
                cx.watchdog.check(bars_done);
                bars_until_check = BARS_PER_WATCHDOG_CHECK;
            }
            bars_until_check = bars_until_check.saturating_sub(due.len());
            match step {
                Step::Close => {
                    self.walk(&due, |_| {});
                    self.decide(&due, |_| {});
                    due.into_iter().for_each(|index| self.schedule_open(index));
                }
                Step::End => due.into_iter().for_each(|index| self.end(index)),
                Step::Open => {
                    self.open(&due);
                    for index in due {
                        let close = self.leg(index).close_time();
                        self.schedule(index, close, Step::Close);
                    }
                }
            }
        }
    }

    /// Opens the bars of the `due` legs, which came only as they closed at `time`.
    pub(super) fn open_closed_bars(&mut self, time: i64, due: &[usize]) {
        self.record_closes_before((time, Step::Close));
        self.open(due);
    }

    pub(super) fn leg(&mut self, index: usize) -> &mut Leg {
        self.current = index;
        self.legs[index].as_mut().expect("only a leg that has bars is scheduled")
    }

    fn schedule(&mut self, index: usize, time: i64, step: Step) {
        self.agenda.entry((time, step)).or_default().push(index);
    }

    fn schedule_open(&mut self, index: usize) {
        let Some(leg) = &self.legs[index] else { return };
        let end = || Some((leg.end_time().filter(|&time| time <= self.last_end)?, Step::End));
        let next = leg.next_open().map(|time| (time, Step::Open)).or_else(end);
        next.into_iter().for_each(|(time, step)| self.schedule(index, time, step));
    }

    fn record_closes_before(&mut self, next: (i64, Step)) {
        while self.history.next_close().is_some_and(|close| (close, Step::End) < next) {
            let profits = self.legs.iter().map(|leg| leg.as_ref().map_or(0.0, |leg| leg.value.profit));
            self.history.record_close(self.capital.total, profits);
        }
    }

    /// Lets a leg act, and then takes in what it has made, holds and closed.
    #[inline(always)]
    fn act(&mut self, index: usize, action: impl FnOnce(&mut Leg, &SharedCapital)) {
        self.current = index;
        let Some(leg) = &mut self.legs[index] else { return };
        action(leg, &self.capital);
        leg.revalue(&mut self.capital);
        let closed = leg.run.cx.broker.closed_trades();
        (mem::replace(&mut leg.recorded_trades, closed)..closed)
            .for_each(|_| self.history.record_closed_trade(index));
    }

    /// Has each of the `due` legs `prepare`, and then `act`. A leg that might enter acts only once all have prepared.
    #[inline(always)]
    fn in_turn(
        &mut self,
        due: &[usize],
        mut prepare: impl FnMut(&mut Leg),
        mut act: impl FnMut(&mut Leg, &SharedCapital),
    ) {
        let mut entering = Vec::new();
        for &index in due {
            self.current = index;
            let Some(leg) = &mut self.legs[index] else { continue };
            prepare(leg);
            if leg.run.cx.broker.may_enter() {
                entering.push((
                    !leg.run.cx.broker.is_leaving_position(),
                    leg.rank(self.priority.as_ref()),
                    index,
                ));
            } else {
                self.act(index, &mut act);
            }
        }
        sort_into_turns(&mut entering);
        entering.into_iter().for_each(|(.., index)| self.act(index, &mut act));
    }

    fn open(&mut self, due: &[usize]) {
        // Every open is known before any entry fills.
        due.iter().for_each(|&index| self.act(index, |leg, _| leg.reach_open()));
        self.in_turn(due, |_| {}, Leg::fill_open);
        if self.has_mixed_hours {
            self.in_turn(due, |_| {}, Leg::reserve);
        }
    }

    /// Walks the bars that close. `observe` sees each leg after its turn.
    pub(super) fn walk(&mut self, due: &[usize], mut observe: impl FnMut(&mut Leg)) {
        let (mut before, has_reserved, mut dip) = (self.capital, self.has_mixed_hours, 0.0);
        let walk = |leg: &mut Leg, _: &SharedCapital| {
            leg.walk(&mut before, has_reserved);
            dip += leg.run.cx.strategy().dip_in_bar();
            observe(leg);
        };
        self.in_turn(due, |_| {}, walk);
        self.history.record_dip(dip);
    }

    /// Runs the scripts, admits their entries and calls margin. `observe` sees each leg once its orders are settled.
    pub(super) fn decide(&mut self, due: &[usize], mut observe: impl FnMut(&mut Leg)) {
        let equity = self.capital.equity();
        let finish = |leg: &mut Leg, capital: &SharedCapital| {
            leg.finish_bar(capital);
            observe(leg);
        };
        self.in_turn(due, |leg| leg.run_script(equity), finish);
        if let Some(share) = self.capital.margin_call().filter(|_| self.is_shared) {
            for index in 0..self.legs.len() {
                if self.legs[index].as_ref().is_some_and(|leg| leg.value.margin > 0.0) {
                    self.act(index, |leg, _| leg.call_margin(share));
                }
            }
        }
    }

    fn end(&mut self, index: usize) {
        self.act(index, |leg, _| leg.run.cx.broker.close_at_end_of_bars(&mut leg.run.cx.account));
    }
}

/// Sorts legs, each given as whether it stays in its position, its rank and its index. Those that leave one go first.
fn sort_into_turns(entering: &mut [(bool, f64, usize)]) {
    entering.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
}
