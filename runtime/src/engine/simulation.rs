//! Takes a script and the broker over the bars.
//!
//! The script's own loop does the ordinary bars, through [`Context::next_bar`]. It pauses now and
//! then, and whatever is not ordinary happens here.

use std::mem;
use std::ops::Range;

use super::Job;
use super::charts::{Chart, Charts};
use crate::base::heap::{Heap, Tracer};
use crate::base::market::Frame;
use crate::base::value::NA;
use crate::script::context::{Context, NewScript, Script};
use crate::script::drawing::{Caps, Drawings};
use crate::script::input::{InputValue, input_values};
use crate::script::output::{Level, Outputs};
use crate::script::request::Requests;
use crate::script::shared::Sharing;
use crate::script::watchdog::Watchdog;
use crate::trading::broker::{Account, Broker, Close, Options, Settings};

const BARS_PER_CHECK: usize = 1024;

/// The memory of an earlier run.
pub type Spare = (Heap, Broker, Account);

pub struct Simulation<'a> {
    pub job: &'a Job,
    pub charts: &'a Charts,
    pub chart: &'a Chart,
    pub new_script: NewScript,
}

impl Simulation<'_> {
    pub fn prepare(
        &self,
        options: Options,
        outputs: Level,
        (mut heap, mut broker, mut account): Spare,
        watchdog: Watchdog,
    ) -> Context {
        let Self { job, charts, chart, .. } = self;
        heap.reset();
        heap.set_memory_cap(job.limits.memory_bytes);
        account.reset(&job.settings, &chart.feed.instrument.currency);
        broker.reset(&job.settings, &options, &chart.fill_data, &mut account);
        let frame = Frame::new(chart.feed.clone());
        let now = job.now.unwrap_or_else(|| frame.close_of(chart.bars.len() - 1));
        // A bar that runs several times has no one value to share.
        let can_share = !job.settings.recalculates() && job.handovers.is_empty();
        let sharing = (job.shares_series && can_share).then(|| {
            let bars = (chart.bars.start, chart.bars.end);
            Box::new(Sharing { cache: charts.series.clone(), inputs: job.inputs.clone(), bars, now })
        });
        Context {
            inputs: input_values(&job.inputs, &charts.market, &mut heap),
            drawings: self.no_drawings(),
            outputs: Outputs::new(outputs),
            requests: Requests::new(charts.market.clone(), options.hides_future),
            now,
            sharing,
            watchdog,
            ..Context::new(frame, heap, broker, account)
        }
    }

    /// `cx` was prepared with the same `options`.
    pub fn run(&self, options: Options, cx: &mut Context) {
        let (bars, mut from) = (&self.chart.bars, 0);
        let (mut script, mut recalculates) = ((self.new_script)(cx), self.job.settings.recalculates());
        let handovers = self.job.handovers.iter().filter(|handover| bars.contains(&handover.bar));
        let ends = handovers.clone().skip(1).map(|next| next.bar).chain([bars.end]);
        for (handover, end) in handovers.zip(ends) {
            let (due, end) = (handover.bar - bars.start, end - bars.start);
            run_bars(&mut *script, from..due, recalculates, cx);
            let Some(free) = run_out_position(&mut *script, due..end, recalculates, cx) else {
                from = end;
                continue;
            };
            (script, recalculates) = match &handover.to {
                Some((inputs, settings)) => {
                    (self.warm_up(inputs, settings, options, free, cx), settings.recalculates())
                }
                None => (Box::new(Idle) as Box<dyn Script>, false),
            };
            from = free;
        }
        run_bars(&mut *script, from..bars.len(), recalculates, cx);
    }

    /// Runs a new instance of the script over the first `bars`, with a broker that ignores its orders.
    fn warm_up(
        &self,
        inputs: &[InputValue],
        settings: &Settings,
        options: Options,
        bars: usize,
        cx: &mut Context,
    ) -> Box<dyn Script> {
        let (mut idle, mut account) = (Broker::default(), mem::take(&mut cx.account));
        cx.account.reset(settings, &self.chart.feed.instrument.currency);
        idle.reset(
            settings,
            &Options { trade_from: Some(i64::MAX), ..options },
            &self.chart.fill_data,
            &mut cx.account,
        );
        cx.waiting_broker = Some(Box::new(mem::replace(&mut cx.broker, idle)));
        (cx.inputs, cx.drawings) =
            (input_values(inputs, &self.charts.market, &mut cx.heap), self.no_drawings());
        cx.requests.restart();
        let mut script = (self.new_script)(cx);
        run_bars(&mut *script, 0..bars, settings.recalculates(), cx);
        if let Some(mut broker) = cx.waiting_broker.take() {
            broker.adopt_terms(&cx.broker, &mut account);
            (cx.broker, cx.account) = (*broker, account);
        }
        script
    }

    fn no_drawings(&self) -> Drawings {
        let [lines, labels, boxes, polylines] = self.job.drawing_caps.map(|cap| cap.unwrap_or(NA));
        Drawings::new(Caps::new(lines, labels, boxes, polylines))
    }
}

/// Only the instance that opened a position knows its stops and targets. So it runs until it leaves that
/// position, and the next starts flat on the bar that this returns. `None` if the position outlasts `bars`.
fn run_out_position(
    script: &mut dyn Script,
    bars: Range<usize>,
    recalculates: bool,
    cx: &mut Context,
) -> Option<usize> {
    let ([_, side], mut next) = (cx.broker.sides(), bars.start);
    while side != 0 && (next == bars.start || cx.broker.sides() == [side; 2]) {
        if next == bars.end {
            return None;
        }
        run_bars(script, next..next + 1, recalculates, cx);
        next += 1;
    }
    // A reversal keeps only its closing part.
    cx.broker.cancel_all();
    cx.broker.close_all(&Close::default());
    Some(next)
}

fn run_bars(script: &mut dyn Script, bars: Range<usize>, recalculates: bool, cx: &mut Context) {
    let (mut index, mut next_check) = (bars.start, bars.start);
    while index < bars.end {
        cx.frame.move_to(index);
        if index == next_check {
            cx.line = 0;
            cx.watchdog.check(index);
            next_check = bars.end.min(index + BARS_PER_CHECK);
        }
        if recalculates {
            cx.pause = index + 1;
            run_inside_bar(script, cx);
        } else {
            cx.pause = next_check;
            cx.broker.walk(index, &cx.frame.bar, &mut cx.account);
        }
        script.run(cx);
        if let Some(missing) = cx.requests.missing() {
            fail!("{missing}");
        }
        cx.broker.finish(&mut cx.account);
        cx.maintain_heap(script);
        index = cx.frame.index + 1;
    }
}

/// Walks the broker through the bar. Each run that it calls for is made by a copy of the script,
/// and undone but for its orders and its `varip` variables.
fn run_inside_bar(script: &dyn Script, cx: &mut Context) {
    let whole = cx.frame.bar;
    cx.broker.begin(cx.frame.index, &whole, &mut cx.account);
    while let Some(seen) = cx.broker.step(&whole, &mut cx.account) {
        let drawings = cx.drawings.clone();
        cx.heap.checkpoint();
        (cx.frame.bar, cx.frame.is_forming) = (seen, cx.broker.shows_forming_bars());
        script.snapshot().run(cx);
        cx.heap.rollback();
        cx.drawings = drawings;
        cx.outputs.rollback(cx.frame.index);
    }
    (cx.frame.bar, cx.frame.is_forming) = (whole, false);
}

/// Stands in for a script that is not to trade.
struct Idle;

impl Script for Idle {
    fn run(&mut self, _: &mut Context) {}

    fn trace(&self, _: &mut Tracer) {}

    fn snapshot(&self) -> Box<dyn Script> {
        Box::new(Self)
    }
}
