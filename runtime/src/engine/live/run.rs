//! Runs a script and the broker on one update after another.

use std::sync::Arc;

use super::recorder::{EventRecorder, Stage};
use super::{LiveOptions, LiveState, LiveStep};
use crate::base::market::{Bar, ChartUpdate, Feed, FeedId, MarketUpdater, Update};
use crate::engine::run::ScriptRun;
use crate::engine::{Job, JobFailure};
use crate::script::context::Context;
use crate::script::output::Frequency;
use crate::script::request::LiveMoment;

/// A bar's first tick that comes later than this after its open tells of fills that are long past.
const MAX_PROMPT_MILLIS: i64 = 60_000;

pub struct LiveRun {
    updater: MarketUpdater,
    /// Absent if only the results are wanted.
    pub recorder: Option<EventRecorder>,
    condition_frequency: Option<Frequency>,
    runs_on_ticks: bool,
    runs_on_fills: bool,
    /// Whether `timenow` is a setting, and so does not follow the clock.
    has_fixed_clock: bool,
    is_forming: bool,
    /// The price of the latest tick, if that tick changed nothing.
    idle_price: Option<f64>,
    /// The number of events that came before the update being applied.
    sure_events: usize,
    no_bars: Arc<Feed>,
}

impl LiveRun {
    /// Runs the script over the history. Nothing but `run` may hold its market, or the first update copies it.
    pub fn warm_up(run: &mut ScriptRun, job: &Job, options: LiveOptions, records_events: bool) -> Self {
        let mut live = Self::new(&mut run.cx, job, options);
        run.advance(run.cx.frame.feed.bars.len());
        live.go_live(&mut run.cx, records_events.then_some((0, 0.0)));
        live
    }

    /// Prepares a run that has yet to warm up.
    pub fn new(cx: &mut Context, job: &Job, options: LiveOptions) -> Self {
        let updater = MarketUpdater::new(cx.requests.market(), options.is_aggregated)
            .unwrap_or_else(|error| fail!("{error}"));
        let bars = cx.frame.feed.bars.len();
        let (open, close) = (cx.frame.open_of(bars - 1), cx.frame.close_of(bars - 1));
        cx.requests.go_live(LiveMoment { forming: updater.forming.clone(), open, close, is_closed: true });
        cx.bar_state.starts_open = cx.frame.calendar.is_open(close);
        Self {
            updater,
            recorder: None,
            condition_frequency: options.condition_frequency,
            runs_on_ticks: options.runs_on_ticks,
            runs_on_fills: job.settings.calc_on_order_fills,
            has_fixed_clock: job.now.is_some(),
            is_forming: false,
            idle_price: None,
            sure_events: 0,
            no_bars: Arc::default(),
        }
    }

    /// Ends the warm-up. If events are wanted, `recorded` holds the arguments of [`EventRecorder::new`].
    pub fn go_live(&mut self, cx: &mut Context, recorded: Option<(usize, f64)>) {
        cx.bar_state.is_realtime = true;
        cx.broker.go_live(recorded.is_some());
        if let Some((leg, cut)) = recorded {
            cx.outputs.listen(self.condition_frequency);
            self.recorder = Some(EventRecorder::new(cx, leg, cut));
        }
    }

    /// Applies the packed `updates`. With `is_replay`, their events are only fingerprinted.
    pub fn advance(&mut self, run: &mut ScriptRun, updates: &[u8], is_replay: bool) {
        let mut rest = updates;
        self.sure_events = 0;
        self.recorder.iter_mut().for_each(|recorder| recorder.is_replaying = is_replay);
        while let Some(update) = Update::unpack(&mut rest) {
            let had_effect = self.apply(&update, run);
            if let Some(EventRecorder { step, .. }) = &mut self.recorder {
                (step.had_effect, step.applied_bytes) =
                    (step.had_effect | had_effect, updates.len() - rest.len());
                self.sure_events = step.events.len();
            }
        }
    }

    /// Returns what has happened since the last call. After a failure, that leaves out the update that failed.
    pub fn take_step(&mut self, outcome: Result<&Context, JobFailure>) -> LiveStep {
        let cx = outcome.as_ref().ok().copied();
        let mut step = self.recorder.as_mut().map(|recorder| recorder.take_step(cx)).unwrap_or_default();
        step.events.truncate(self.sure_events);
        LiveStep { states: Vec::from_iter(cx.map(|cx| self.state(cx))), failure: outcome.err(), ..step }
    }

    pub fn state(&self, cx: &Context) -> LiveState {
        let bar = cx.broker.current_bar();
        let bar = Bar { close: self.idle_price.unwrap_or(bar.close), ..bar };
        LiveState { bar, is_closed: !self.is_forming, account: cx.strategy().paper_account(&cx.heap) }
    }

    pub fn set_clock(&self, now: i64, cx: &mut Context) {
        cx.now = if self.has_fixed_clock { cx.now } else { now };
    }

    /// Applies an update of a portfolio's leg, and holds any bar that it closes.
    pub fn hold(&mut self, update: &Update, cx: &mut Context) {
        self.updater.apply_and_hold(update, cx.requests.market_mut());
    }

    /// Puts the oldest held bar on the chart, for the portfolio to run.
    pub fn put_held_bar(&mut self, cx: &mut Context) {
        let Some(bar) = self.updater.held.pop_front() else { fail!("the leg has no bar for this instant") };
        self.put_bar(ChartUpdate { bar, is_closed: true }, cx);
        cx.bar_state.has_run = false;
    }

    /// Returns whether the update changed the run.
    fn apply(&mut self, update: &Update, run: &mut ScriptRun) -> bool {
        match *update {
            Update::Clock(now) => {
                self.set_clock(now, &mut run.cx);
                return false;
            }
            Update::Bar { feed, bar, is_closed: false } if self.is_idle_tick(feed, &bar, &run.cx) => {
                self.idle_price = if feed == FeedId::Main { Some(bar.close) } else { self.idle_price };
                return false;
            }
            _ => {}
        }
        for chart_update in self.updater.apply(update, run.cx.requests.market_mut()).into_iter().flatten() {
            self.run_update(chart_update, run);
        }
        true
    }

    /// Whether a tick can be left out, as most can unless the script runs on them. Journals then stay small.
    fn is_idle_tick(&self, feed: FeedId, bar: &Bar, cx: &Context) -> bool {
        !self.runs_on_ticks
            && match feed {
                FeedId::Main => {
                    self.is_forming
                        && self.updater.preview(bar).is_some_and(|bar| cx.broker.is_idle_tick(&bar))
                }
                FeedId::Other(position) => {
                    let forming = self.updater.forming.get(usize::from(position)).copied().flatten();
                    !self.runs_on_fills && forming.is_some_and(|forming| forming.time == bar.time)
                }
            }
    }

    fn run_update(&mut self, update @ ChartUpdate { bar, is_closed }: ChartUpdate, run: &mut ScriptRun) {
        // A bar that a stream began, and never ended, closes as it was last seen.
        if let Some(&last) = run.cx.requests.market().chart.bars.last().filter(|_| self.is_forming)
            && last.time != bar.time
        {
            self.run_update(ChartUpdate { bar: last, is_closed: true }, run);
        }
        let before = self.is_forming.then(|| run.cx.broker.current_bar());
        (self.is_forming, self.idle_price) = (!is_closed, None);
        let index = self.put_bar(update, &mut run.cx);
        run.cx.bar_state.has_run &= before.is_some();

        let (streams, recorder) = (self.updater.streams, &mut self.recorder);
        let mut record = |is_after_the_fact: bool, has_run: bool, cx: &mut Context| {
            let stage = Stage { is_after_the_fact, has_run, is_closed: is_closed && !is_after_the_fact };
            recorder.iter_mut().for_each(|recorder| recorder.record(stage, streams, cx));
        };
        let mut has_filled = false;
        if is_closed && before.is_none() {
            run.walk_bar(&mut |has_run, cx| record(true, has_run, cx));
        } else {
            let cx = &mut run.cx;
            has_filled = cx.broker.walk_tick(index, before, is_closed, &mut cx.account);
            record(before.is_none() && cx.now - bar.time > MAX_PROMPT_MILLIS, false, cx);
        }
        if is_closed {
            run.run_close(&mut |cx| record(false, true, cx));
        } else if self.runs_on_ticks || (self.runs_on_fills && has_filled) {
            run.run_tick(&mut |cx| record(false, true, cx));
        }
    }

    /// Extends the chart and the requested feeds, moves to the chart's last bar, and returns its index.
    fn put_bar(&mut self, update: ChartUpdate, cx: &mut Context) -> usize {
        cx.frame.feed = self.no_bars.clone();
        cx.frame.feed =
            cx.broker.put_bar(update, cx.requests.market_mut(), &cx.frame.calendar, &self.no_bars);
        let index = cx.frame.feed.bars.len() - 1;
        cx.frame.move_to(index);
        cx.requests.grow(&cx.frame.feed, &self.no_bars, |moment| {
            (moment.open, moment.close) = (cx.frame.open_of(index), cx.frame.close_of(index));
            moment.is_closed = update.is_closed;
            moment.forming.copy_from_slice(&self.updater.forming);
        });
        cx.watchdog.restart_bar();
        index
    }
}
