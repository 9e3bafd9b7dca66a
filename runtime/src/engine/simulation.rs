//! Sets up the run of a job, and takes it through the job's handovers.

use std::mem;

use super::Job;
use super::charts::{Chart, Charts};
use super::run::Run;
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

/// The memory of an earlier run.
pub type Spare = (Heap, Broker, Account);

pub struct Simulation<'a> {
    pub job: &'a Job,
    pub charts: &'a Charts,
    pub chart: &'a Chart,
    pub new_script: NewScript,
}

impl Simulation<'_> {
    pub fn start(
        &self,
        options: Options,
        outputs: Level,
        (mut heap, mut broker, mut account): Spare,
        watchdog: Watchdog,
    ) -> Run {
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
        let cx = Context {
            inputs: input_values(&job.inputs, &charts.market, &mut heap),
            drawings: self.no_drawings(),
            outputs: Outputs::new(outputs),
            requests: Requests::new(charts.market.clone(), options.hides_future),
            now,
            sharing,
            watchdog,
            ..Context::new(frame, heap, broker, account)
        };
        Run::new(self.new_script, job.settings.recalculates(), cx)
    }

    /// Takes `run`, which was started with the same `options`, to the last bar.
    pub fn finish(&self, options: Options, run: &mut Run) {
        let bars = &self.chart.bars;
        let handovers = self.job.handovers.iter().filter(|handover| bars.contains(&handover.bar));
        let ends = handovers.clone().skip(1).map(|next| next.bar).chain([bars.end]);
        for (handover, end) in handovers.zip(ends) {
            run.advance(handover.bar - bars.start);
            if run_out_position(run, end - bars.start) {
                match &handover.to {
                    Some((inputs, settings)) => self.hand_over(run, inputs, settings, options),
                    None => run.replace_script(|_| Box::new(Idle), false),
                }
            }
        }
        run.advance(bars.len());
    }

    /// Puts in a new instance of the script, after running it over the bars so far with a broker that
    /// ignores its orders.
    fn hand_over(&self, run: &mut Run, inputs: &[InputValue], settings: &Settings, options: Options) {
        let cx = &mut run.cx;
        let mut account = mem::take(&mut cx.account);
        cx.waiting_broker = Some(Box::new(mem::take(&mut cx.broker)));
        let idle = Options { trade_from: Some(i64::MAX), ..options };
        cx.account.reset(settings, &self.chart.feed.instrument.currency);
        cx.broker.reset(settings, &idle, &self.chart.fill_data, &mut cx.account);
        (cx.inputs, cx.drawings) =
            (input_values(inputs, &self.charts.market, &mut cx.heap), self.no_drawings());
        cx.requests.restart();
        run.replace_script(self.new_script, settings.recalculates());
        run.replay();
        if let Some(mut broker) = run.cx.waiting_broker.take() {
            broker.adopt_terms(&run.cx.broker, &mut account);
            (run.cx.broker, run.cx.account) = (*broker, account);
        }
    }

    fn no_drawings(&self) -> Drawings {
        let [lines, labels, boxes, polylines] = self.job.drawing_caps.map(|cap| cap.unwrap_or(NA));
        Drawings::new(Caps::new(lines, labels, boxes, polylines))
    }
}

/// Only the instance that opened a position knows its stops and targets. So it runs until it leaves that
/// position, and the next starts flat. False if the position is still open at the bar `end`.
fn run_out_position(run: &mut Run, end: usize) -> bool {
    let ([_, side], start) = (run.cx.broker.sides(), run.next_bar());
    while side != 0 && (run.next_bar() == start || run.cx.broker.sides() == [side; 2]) {
        if run.next_bar() == end {
            return false;
        }
        run.advance(run.next_bar() + 1);
    }
    // A reversal keeps only its closing part.
    run.cx.broker.cancel_all();
    run.cx.broker.close_all(&Close::default());
    true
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
