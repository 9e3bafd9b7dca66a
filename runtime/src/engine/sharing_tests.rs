//! Series that jobs share, through a batch or from a longer market, equal those that a job computes alone.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use fastrand::Rng;

use super::charts::ChartCache;
use super::driver::Driver;
use super::{InputValue, Job};
use crate::base::heap::Tracer;
use crate::base::market::{Bar, Feed, Instrument, Market, Source, Timeframe};
use crate::script::columns::{Columns, ColumnsMut};
use crate::script::context::{Context, NewScript, Script};
use crate::script::series_cache::SeriesCache;
use crate::script::signals::{self, Graph, Signal};
use crate::script::watchdog::{CancellationToken, JobHandle};
use crate::trading::ta::Fixed;

const BARS: usize = 700;

/// The bits of a bar's number, and its flags.
type SignalRow = (u64, [bool; 3]);

thread_local! {
    static ROWS: RefCell<Vec<SignalRow>> = const { RefCell::new(Vec::new()) };
    static COMPUTED: Cell<usize> = const { Cell::new(0) };
}

/// Writes each bar's signals to `ROWS`.
#[derive(Clone, Default)]
struct SignalLogger(Columns<1, 3, 0>);

impl Script for SignalLogger {
    fn run(&mut self, cx: &mut Context) {
        let row = self.0.row(&cx.frame);
        let (number, flags) =
            (self.0.series[0].numbers[row], [0, 1, 2].map(|column| self.0.flag(column, row)));
        ROWS.with_borrow_mut(|rows| rows.push((number.to_bits(), flags)));
    }

    fn trace(&self, _: &mut Tracer) {}

    fn snapshot(&self) -> Box<dyn Script> {
        Box::new(self.clone())
    }

    fn columns(&mut self) -> Option<ColumnsMut<'_>> {
        Some(self.0.as_mut())
    }
}

/// The first input seeds the graph's shape, and the others are lengths. A length of 0 fails.
fn describe_random(graph: &mut Graph, cx: &mut Context) {
    let mut rng = Rng::with_seed(cx.input(0).get::<f64>() as u64);
    let mut numbers = vec![graph.current(Source::Close), graph.current(Source::High)];
    let mut flags = vec![graph.is_last_bar(), graph.is_first_bar()];
    for _ in 0..14 {
        let length = Fixed(cx.input(rng.usize(1..3)).get());
        let [a, b] = [(); 2].map(|()| numbers[rng.usize(..numbers.len())]);
        let [p, q] = [(); 2].map(|()| flags[rng.usize(..flags.len())]);
        match rng.u8(..12) {
            0 | 1 => numbers.push(graph.sma(a, length)),
            2 => numbers.push(graph.ema(a, length)),
            3 => numbers.push(graph.highest(a, length)),
            4 => numbers.push(graph.select(p, a, b)),
            5 => numbers.push(graph.pivothigh(a, length, length)),
            6 => flags.push(graph.gt(a, b)),
            7 => flags.push(graph.or(p, q)),
            _ => flags.push(graph.crossover(a, b)),
        }
    }
    graph.export_series(0.0, numbers[rng.usize(..numbers.len())]);
    (0..3)
        .for_each(|position| graph.export_flags(position.into(), flags.pop().unwrap_or(Signal::Flag(true))));
}

/// Whole prices, so that averages often tie.
fn random_bars(rng: &mut Rng) -> Vec<Bar> {
    let bar = |index| {
        let flat = Bar::flat(index as i64 * 60_000, rng.u8(100..104).into());
        Bar { high: flat.close + f64::from(rng.u8(..2)), volume: f64::NAN, ..flat }
    };
    (0..BARS).map(bar).collect()
}

fn market(bars: &[Bar]) -> Arc<Market> {
    let chart =
        Feed { instrument: Instrument::default(), timeframe: Timeframe::Minutes(1), bars: bars.to_vec() };
    Arc::new(Market::of(Arc::new(chart)))
}

fn job(inputs: [u64; 3]) -> (u64, Job) {
    let inputs = inputs.map(|input| InputValue::Number(input as f64)).to_vec();
    (0, Job { inputs, shares_series: true, ..Job::default() })
}

fn handle() -> JobHandle {
    JobHandle { id: 0, cancellation: CancellationToken::new(&Arc::default()), report_progress: |_, _, _| {} }
}

/// Returns the signals of a run, and its error if it has one.
fn run(driver: &mut Driver, job: &Job, charts: &ChartCache) -> (Vec<SignalRow>, Option<String>) {
    let error = driver.run(job, charts, &handle()).err().map(|failure| failure.message);
    (ROWS.take(), error)
}

#[test]
fn sharing_changes_no_signal() {
    let script: NewScript =
        |cx| signals::with_signals(Box::<SignalLogger>::default(), &mut describe_random, cx);
    let mut driver = Driver::of_script(script);
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let mut bars = random_bars(&mut rng);
        let mut charts = ChartCache::new(market(&bars));
        for round in 0..6 {
            let job = |_| {
                let (id, job) = job([seed, rng.u64(..5), rng.u64(3..7)]);
                let range = rng.usize(..2)..bars.len() - rng.usize(..2);
                (id, Job { bars: (rng.u8(..5) == 0).then_some(range), ..job })
            };
            let (jobs, mut batch): (Vec<_>, _) =
                ((0..if round == seed % 12 { 100 } else { 6 }).map(job).collect(), charts.for_batch());
            // With little room, only some of the flags can be kept.
            if seed % 2 == 0 {
                [batch.series, batch.batch_flags] =
                    [(); 2].map(|()| Arc::new(SeriesCache::new(rng.usize(..4000))));
            }
            driver.prepare(&jobs, &batch, &handle());
            for (_, job) in &jobs {
                let alone = run(&mut driver, &Job { shares_series: false, ..job.clone() }, &charts);
                assert!(run(&mut driver, job, &batch) == alone, "seed {seed}, round {round}");
            }
            match rng.u8(..4) {
                0 => bars = random_bars(&mut rng),
                _ => bars.truncate(bars.len() - rng.usize(..100)),
            }
            charts = charts.followed_by(market(&bars));
        }
    }
}

#[test]
fn a_batch_computes_a_series_once_and_a_shorter_market_keeps_it() {
    fn counted(number: f64) -> f64 {
        COMPUTED.set(COMPUTED.get() + 1);
        number
    }
    fn describe(graph: &mut Graph, cx: &mut Context) {
        let close = graph.current(Source::Close);
        let [fast, slow] = [1, 2].map(|slot| {
            let average = graph.sma(close, Fixed(cx.input(slot).get()));
            graph.apply("counted", counted, average)
        });
        let crosses = graph.crossover(fast, slow);
        graph.export_flags(0.0, crosses);
    }
    let script: NewScript = |cx| signals::with_signals(Box::<SignalLogger>::default(), &mut describe, cx);
    let (mut driver, bars) = (Driver::of_script(script), random_bars(&mut Rng::with_seed(1)));
    // Returns the passes over the bars that preparing takes. The jobs themselves must make none.
    let mut passes = |count: u64, charts: &ChartCache| {
        let (jobs, batch): (Vec<_>, _) =
            ((0..count).map(|at| job([0, 1 + at / 10, 20 + at % 10])).collect(), charts.for_batch());
        driver.prepare(&jobs, &batch, &handle());
        let computed = COMPUTED.take();
        jobs.iter().for_each(|(_, job)| assert_eq!(run(&mut driver, job, &batch).1, None));
        assert_eq!(COMPUTED.take(), 0);
        computed / charts.market.chart.bars.len()
    };
    assert_eq!(passes(100, &ChartCache::new(market(&bars))), 20);
    let whole = ChartCache::new(market(&bars));
    assert_eq!(passes(20, &whole), 12);
    assert_eq!(passes(30, &whole.followed_by(market(&bars[..600]))), 1);
    assert_eq!(passes(30, &whole.followed_by(market(&bars[1..]))), 13);
}
