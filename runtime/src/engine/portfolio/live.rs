//! Runs a portfolio on bars as they close.
//!
//! The host decides which legs take part in each instant. A bar's open is learnt only with its close, so it is run just
//! before the bar's walk. The other steps are those of a backtest.

use std::mem;

use super::leg::Leg;
use super::{PortfolioRun, RunSetup};
use crate::base::market::Update;
use crate::engine::JobFailure;
use crate::engine::charts::ChartCache;
use crate::engine::live::{LiveOptions, LiveRun, LiveStep, MAX_LEG_SILENCE, Stage};
use crate::script::watchdog::Watchdog;

pub struct LivePortfolio {
    legs: Vec<LiveRun>,
    /// The legs that have been named for the next instant.
    due: Vec<usize>,
    now: Option<i64>,
    is_replaying: bool,
    step: LiveStep,
    /// The number of events that came before the instant being run.
    sure_events: usize,
}

impl LivePortfolio {
    /// Starts the legs of `run`, and runs them together over their `history`.
    pub fn warm_up(
        run: &mut PortfolioRun,
        setup: &RunSetup,
        history: &ChartCache,
        options: &[LiveOptions],
        records_events: bool,
    ) -> Self {
        let closes = history.market.portfolio.iter().flat_map(|portfolio| portfolio.closes.last());
        run.start_legs(setup, history, closes.max().map_or(i64::MIN, |last| last - MAX_LEG_SILENCE));
        let start = |(index, &options)| {
            let leg = run.leg(index);
            LiveRun::new(&mut leg.run.cx, &leg.setup.job, options)
        };
        let mut legs: Vec<_> = options.iter().enumerate().map(start).collect();
        run.run_agenda();

        let mut step = LiveStep::default();
        for (index, live) in legs.iter_mut().enumerate() {
            let leg = run.leg(index);
            live.go_live(&mut leg.run.cx, records_events.then_some((index, leg.cut)));
            live.recorder.iter_mut().for_each(|recorder| step.append(recorder.take_step(Some(&leg.run.cx))));
        }
        Self { legs, due: Vec::new(), now: None, is_replaying: false, step, sure_events: 0 }
    }

    /// Applies the packed `updates`. With `is_replay`, their events are only fingerprinted.
    pub fn advance(&mut self, run: &mut PortfolioRun, updates: &[u8], is_replay: bool) {
        let mut rest = updates;
        (self.is_replaying, self.sure_events) = (is_replay, 0);
        while let Some(update) = Update::unpack(&mut rest) {
            match (update, self.due.last()) {
                (Update::Clock(now), _) => self.now = Some(now),
                (Update::Leg(index), _) if usize::from(index) < self.legs.len() => {
                    self.due.push(index.into())
                }
                (Update::Leg(index), _) => fail!("the portfolio has no leg {index}"),
                (Update::Instant(time), _) => self.run_instant(time, run),
                (_, Some(&index)) => self.legs[index].hold(&update, &mut run.leg(index).run.cx),
                (_, None) => {}
            }
            // An instant counts whole or not at all, with the arrivals that led to it.
            if self.due.is_empty() {
                (self.step.had_effect, self.step.applied_bytes) = (true, updates.len() - rest.len());
                self.sure_events = self.step.events.len();
            }
        }
    }

    /// Returns what has happened since the last call. After a failure, that leaves out the instant that failed.
    pub fn take_step(&mut self, outcome: Result<&PortfolioRun, JobFailure>) -> LiveStep {
        let mut step = mem::take(&mut self.step);
        step.events.truncate(self.sure_events);
        let state = |(leg, live): (&Leg, &LiveRun)| {
            let (cx, mut state) = (&leg.run.cx, live.state(&leg.run.cx));
            state.account.waiting_orders.extend(cx.strategy().cut_order(leg.cut, &cx.heap));
            state
        };
        let legs = outcome.iter().flat_map(|run| run.legs.iter().flatten());
        LiveStep { states: legs.zip(&self.legs).map(state).collect(), failure: outcome.err(), ..step }
    }

    fn run_instant(&mut self, time: i64, run: &mut PortfolioRun) {
        let due = mem::take(&mut self.due);
        for &index in &due {
            let (live, cx) = (&mut self.legs[index], &mut run.leg(index).run.cx);
            self.now.into_iter().for_each(|now| live.set_clock(now, cx));
            live.put_held_bar(cx);
        }
        run.open_closed_bars(time, &due);
        run.walk(&due, |leg| self.record(leg, Some(Stage::WALK)));
        // Orders are announced only once they are admitted, and in the legs' turns, so that exits come before entries.
        run.decide(&due, |leg| self.record(leg, Some(Stage::CLOSE)));
        run.legs.iter_mut().flatten().filter(|leg| leg.cut > 0.0).for_each(|leg| self.record(leg, None));
    }

    /// Records the events of a leg's `stage`, or else its margin call.
    fn record(&mut self, leg: &mut Leg, stage: Option<Stage>) {
        let (live, cx) = (&mut self.legs[leg.setup.index], &mut leg.run.cx);
        self.now.into_iter().for_each(|now| live.set_clock(now, cx));
        let Some(recorder) = &mut live.recorder else { return };
        recorder.is_replaying = self.is_replaying;
        match stage {
            Some(stage) => recorder.record(stage, false, cx),
            None => recorder.record_cut(leg.cut, cx),
        }
        self.step.append(recorder.take_step(Some(cx)));
    }
}

impl PortfolioRun {
    /// Starts the legs' limits afresh, since they hold for each step of a live run.
    pub fn renew_watchdogs(&mut self, watchdog: &dyn Fn() -> Watchdog) {
        self.legs.iter_mut().flatten().for_each(|leg| leg.run.cx.watchdog = watchdog());
    }
}
