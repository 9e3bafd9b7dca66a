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
use super::{PortfolioJob, Priority};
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

pub struct PortfolioRun {
    /// A leg is absent if it has no bars in the job's range.
    pub(super) legs: Vec<Option<Leg>>,
    pub(super) history: PortfolioHistory,
    /// The bars of the timeline that are run.
    pub(super) bars: Range<usize>,
    options: Options,
    capital: SharedCapital,
    is_shared: bool,
    priority: Option<Priority>,
    /// The next step of each leg.
    agenda: BTreeMap<(i64, Step), Vec<usize>>,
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
        Self {
            legs: Vec::with_capacity(portfolio.legs.len()),
            history,
            bars: timeline.bars.clone(),
            options,
            capital: SharedCapital::new(job.settings.initial_capital, portfolio),
            is_shared: portfolio.is_shared(),
            priority: portfolio.allocation.priority.clone(),
            agenda: BTreeMap::new(),
            current: 0,
            leg_scripts: portfolio.legs.iter().map(|leg| leg.script).collect(),
        }
    }

    /// Ends the run, and returns the leg that was acting, with its context if it had started.
    pub fn into_current_leg(mut self) -> (FailedLeg, Option<Context>) {
        let cx = self.legs.get_mut(self.current).and_then(Option::take).map(|leg| leg.run.cx);
        (FailedLeg { index: self.current, script: self.leg_scripts[self.current] }, cx)
    }

    pub fn run_to_end(
        &mut self,
        job: &Job,
        portfolio: &PortfolioJob,
        charts: &ChartCache,
        scripts: &[CompiledScript],
        watchdog: &dyn Fn() -> Watchdog,
    ) {
        for (index, leg_job) in portfolio.legs.iter().enumerate() {
            self.current = index;
            let setup = LegSetup::new((job, portfolio, index), self.options, (charts, &self.bars), scripts);
            self.legs.push(setup.map(|setup| Leg::start(setup, leg_job.weight, self.is_shared, watchdog())));
            self.schedule_open(index);
        }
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
                    self.close(&due);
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
        self.record_closes_before((i64::MAX, Step::Open));
    }

    fn leg(&mut self, index: usize) -> &mut Leg {
        self.current = index;
        self.legs[index].as_mut().expect("only a leg that has bars is scheduled")
    }

    fn schedule(&mut self, index: usize, time: i64, step: Step) {
        self.agenda.entry((time, step)).or_default().push(index);
    }

    fn schedule_open(&mut self, index: usize) {
        let Some(leg) = &self.legs[index] else { return };
        let next =
            leg.next_open().map(|time| (time, Step::Open)).or_else(|| Some((leg.end_time()?, Step::End)));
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
        entering.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        entering.into_iter().for_each(|(.., index)| self.act(index, &mut act));
    }

    fn open(&mut self, due: &[usize]) {
        // Every open is known before any entry fills.
        due.iter().for_each(|&index| self.act(index, |leg, _| leg.reach_open()));
        self.in_turn(due, |_| {}, Leg::fill_open);
    }

    fn close(&mut self, due: &[usize]) {
        let mut before = self.capital;
        self.in_turn(due, |_| {}, |leg, _| leg.walk(&mut before));
        let equity = self.capital.equity();
        self.in_turn(due, |leg| leg.run_script(equity), Leg::finish_bar);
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
