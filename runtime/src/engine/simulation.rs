//! Sets up a job's run, and carries out the job's handovers.

use std::mem;

use super::charts::{ChartCache, JobChart};
use super::live::LiveRun;
use super::run::ScriptRun;
use super::{Handover, Job};
use crate::base::heap::{Heap, Tracer};
use crate::base::market::Frame;
use crate::base::value::NA;
use crate::script::context::{Context, NewScript, Script};
use crate::script::drawing::{DrawingCaps, Drawings};
use crate::script::input::{InputValue, input_values};
use crate::script::output::{Level, Outputs};
use crate::script::request::Requests;
use crate::script::series_cache::SeriesSharing;
use crate::script::watchdog::Watchdog;
use crate::trading::broker::{Account, Broker, Close, Options, Settings};

/// The allocations of an earlier run, for the next run to reuse.
pub type RunBuffers = (Heap, Broker, Account);

pub struct Simulation<'a> {
    pub job: &'a Job,
    pub charts: &'a ChartCache,
    pub chart: &'a JobChart,
    pub new_script: NewScript,
}

impl Simulation<'_> {
    pub fn start(
        &self,
        options: Options,
        outputs: Level,
        buffers: RunBuffers,
        watchdog: Watchdog,
    ) -> ScriptRun {
        if let Some(replay) = &self.job.replay {
            let job = Job {
                bars: Some(self.chart.bars.start..replay.history.chart.bars.len()),
                replay: None,
                ..self.job.clone()
            };
            let charts = ChartCache::new(replay.history.clone());
            let history = Simulation { job: &job, charts: &charts, chart: &charts.for_job(&job), ..*self };
            return history.start(options, outputs, buffers, watchdog);
        }
        let cx = self.new_context(options, outputs, buffers, watchdog);
        ScriptRun::new(self.new_script, self.job.settings.recalculates(), cx)
    }

    pub fn new_context(
        &self,
        options: Options,
        outputs: Level,
        (mut heap, mut broker, mut account): RunBuffers,
        watchdog: Watchdog,
    ) -> Context {
        let Self { job, charts, chart, .. } = self;
        heap.reset();
        heap.set_memory_cap(job.limits.memory_bytes);
        account.reset(&job.settings, &chart.feed.instrument.currency);
        broker.reset(&job.settings, &options, &chart.fill_data, &mut account);
        if let Some(watched_bars) = &job.order_log {
            broker.start_order_log(watched_bars);
        }
        let frame = Frame::new(chart.feed.clone());
        let now = job.now.unwrap_or_else(|| frame.close_of(chart.bars.len() - 1));
        let sharing = job.shares_series.then(|| SeriesSharing {
            cache: charts.series.clone(),
            batch_flags: charts.batch_flags.clone(),
            market_serial: charts.market_serial,
            bars: chart.bars.clone(),
            now,
        });
        let mut requests = Requests::new(charts.market.clone(), options.hides_future);
        if job.shares_series {
            requests.share_feeds(chart.requested_feeds.clone());
            broker.use_range_table();
        }
        Context {
            inputs: input_values(&job.inputs, &charts.market, &mut heap),
            drawings: self.empty_drawings(),
            outputs: Outputs::new(outputs),
            requests,
            now,
            sharing,
            watchdog,
            ..Context::new(frame, heap, broker, account)
        }
    }

    /// Advances `run`, which was started with the same `options`, through the last bar.
    pub fn finish(&self, options: Options, run: &mut ScriptRun) {
        if let Some(replay) = &self.job.replay {
            LiveRun::warm_up(run, self.job, replay.options[0], false).advance(run, &replay.updates.0, true);
            return run.cx.broker.end_live(&self.chart.fill_data);
        }
        let bars = &self.chart.bars;
        let handovers = self.job.handovers.iter().filter(|handover| bars.contains(&handover.bar));
        let ends = handovers.clone().skip(1).map(|next| next.bar).chain([bars.end]);
        for (handover, end) in handovers.zip(ends) {
            run.advance(handover.bar - bars.start);
            // Only the current instance knows its position's stops and targets, so it runs until that position ends.
            let wait = PositionWait::new(run);
            while !wait.is_over(run) && run.next_bar() < end - bars.start {
                run.advance(run.next_bar() + 1);
            }
            if wait.is_over(run) {
                self.hand_over(run, handover, options);
            }
        }
        run.advance(bars.len());
    }

    /// Carries out a handover, once its [`PositionWait`] is over. The next instance starts flat.
    pub fn hand_over(&self, run: &mut ScriptRun, handover: &Handover, options: Options) {
        // If the instance reversed its position, only the closing part of the reversal is kept.
        run.cx.broker.cancel_all();
        run.cx.broker.close_all(&Close::default());
        match &handover.to {
            Some((inputs, settings)) => self.switch_instance(run, inputs, settings, options),
            None => run.replace_script(|_| Box::new(IdleScript), false),
        }
    }

    /// Switches to a new instance of the script. The instance first warms up on the bars so far, with a
    /// broker that ignores its orders.
    fn switch_instance(
        &self,
        run: &mut ScriptRun,
        inputs: &[InputValue],
        settings: &Settings,
        options: Options,
    ) {
        let cx = &mut run.cx;
        let mut account = mem::take(&mut cx.account);
        cx.suspended_broker = Some(Box::new(mem::take(&mut cx.broker)));
        let idle = Options { trade_from: Some(i64::MAX), ..options };
        cx.account.reset(settings, &self.chart.feed.instrument.currency);
        cx.broker.reset(settings, &idle, &self.chart.fill_data, &mut cx.account);
        (cx.inputs, cx.drawings) =
            (input_values(inputs, &self.charts.market, &mut cx.heap), self.empty_drawings());
        cx.requests.restart();
        run.replace_script(self.new_script, settings.recalculates());
        run.replay();
        if let Some(mut broker) = run.cx.suspended_broker.take() {
            broker.adopt_terms(&run.cx.broker, &mut account);
            (run.cx.broker, run.cx.account) = (*broker, account);
        }
    }

    fn empty_drawings(&self) -> Drawings {
        let [lines, labels, boxes, polylines] = self.job.drawing_caps.map(|cap| cap.unwrap_or(NA));
        Drawings::new(DrawingCaps::new(lines, labels, boxes, polylines))
    }
}

/// The wait for a script to leave the position that it has, or is about to have.
#[derive(Clone, Copy)]
pub struct PositionWait {
    side: i8,
    first_bar: usize,
}

impl PositionWait {
    pub fn new(run: &ScriptRun) -> Self {
        Self { side: run.cx.broker.current_and_projected_sides()[1], first_bar: run.next_bar() }
    }

    pub fn is_over(self, run: &ScriptRun) -> bool {
        let has_left = || run.cx.broker.current_and_projected_sides() != [self.side; 2];
        self.side == 0 || (run.next_bar() > self.first_bar && has_left())
    }
}

/// A script that does nothing, for a period in which nothing may trade.
struct IdleScript;

impl Script for IdleScript {
    fn run(&mut self, _: &mut Context) {}

    fn trace(&self, _: &mut Tracer) {}

    fn snapshot(&self) -> Box<dyn Script> {
        Box::new(Self)
    }
}
