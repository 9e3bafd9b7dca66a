//! Tests of the engine, with Rust closures in place of generated scripts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::charts::ChartCache;
use super::driver::Driver;
use super::protocol::EngineRequest;
use super::simulation::Simulation;
use super::*;
use crate::base::heap::Heap;
use crate::base::heap::Tracer;
use crate::base::market::{Bar, Feed, Frame, Instrument, Market, Source, Timeframe};
use crate::base::site::SiteId;
use crate::base::value::Str;
use crate::script::columns::{Columns, ColumnsMut};
use crate::script::context::{Context, NewScript, Script};
use crate::script::output::Level;
use crate::script::signals::{self, Graph};
use crate::script::strategy;
use crate::script::watchdog::{CancellationToken, JobHandle, Watchdog};
use crate::trading::broker::{Account, Broker, Entry, Exit, OcaType, ResultParts};

const BARS: usize = 3000;
const MINUTE: i64 = 60_000;

fn market() -> Arc<Market> {
    let bar = |index: usize| {
        let price = 100.0 + index as f64;
        Bar { time: index as i64 * MINUTE, open: price, high: price, low: price, close: price, volume: 1.0 }
    };
    let bars = (0..BARS).map(bar).collect();
    let chart = Arc::new(Feed { instrument: Instrument::default(), timeframe: Timeframe::Minutes(1), bars });
    Arc::new(Market::of(chart))
}

#[derive(Clone, Default)]
struct TestScriptState {
    count: f64,
    text: Str,
    columns: Columns<1, 0, 0>,
}

/// A script shaped like a generated one, with a function as the body of its bar loop.
#[derive(Clone)]
struct TestScript(TestScriptState, fn(&mut TestScriptState, &mut Context));

impl Script for TestScript {
    fn run(&mut self, cx: &mut Context) {
        loop {
            self.1(&mut self.0, cx);
            if !cx.next_bar() {
                break;
            }
        }
    }

    fn trace(&self, tracer: &mut Tracer) {
        tracer.mark(self.0.text.into());
    }

    fn snapshot(&self) -> Box<dyn Script> {
        Box::new(self.clone())
    }

    fn columns(&mut self) -> Option<ColumnsMut<'_>> {
        Some(self.0.columns.as_mut())
    }
}

macro_rules! script {
    ($bar:expr) => {
        |_| Box::new(TestScript(TestScriptState::default(), $bar))
    };
}

fn handle(cancellations: &Arc<AtomicU64>) -> JobHandle {
    JobHandle { id: 0, cancellation: CancellationToken::new(cancellations), report_progress: |_, _, _| {} }
}

fn run_on(charts: &ChartCache, script: NewScript, job: &Job) -> Result<Box<JobOutput>, JobFailure> {
    Driver::of_script(script).run(job, charts, &handle(&Arc::default()))
}

fn run(script: NewScript, job: &Job) -> Result<Box<JobOutput>, JobFailure> {
    run_on(&ChartCache::new(market()), script, job)
}

#[test]
fn each_bar_of_the_range_runs_once_and_each_repeat_starts_afresh() {
    let mut job = Job { bars: Some(100..2900), extra_runs: 2, ..Job::default() };
    job.settings.calc_bars_count = 2500;
    let script: NewScript = script!(|state, cx| {
        assert_eq!((cx.bar_index(), cx.bar().close), (state.count, 500.0 + state.count));
        state.count += 1.0;
    });
    let output = run(script, &job).unwrap();
    assert_eq!((output.bars, output.samples_ns.len(), output.now), (400..2900, 3, 2900 * MINUTE));
}

#[test]
fn advancing_in_any_steps_equals_one_run() {
    const ID: Str = Str::literal(0);
    let new_script: NewScript = script!(|state, cx| {
        state.count += 1.0;
        // This makes garbage, so that collections fall between and within the steps.
        state.text = cx.heap.intern(&format!("{:>2000}", state.count));
        if state.count % 7.0 == 0.0 {
            let entry = Entry { id: ID, qty: 1.0 + cx.strategy().equity() % 3.0, ..Entry::default() };
            strategy::entry(entry, strategy::side(state.count % 3.0 == 0.0), OcaType::None, cx);
            strategy::exit(Exit { id: ID, profit: 300.0, loss: 400.0, ..Exit::default() }, cx);
        }
    });
    let charts = ChartCache::new(market());
    for seed in 0..12 {
        let (mut job, mut random) = (Job::default(), fastrand::Rng::with_seed(seed));
        job.settings.calc_on_order_fills = seed % 2 == 1;
        job.settings.process_orders_on_close = seed % 3 == 1;
        let simulation = Simulation { job: &job, charts: &charts, chart: &charts.for_job(&job), new_script };
        let [mut whole, mut stepped] = [(); 2].map(|()| {
            let spare = (Heap::new(&["id"]), Broker::default(), Account::default());
            simulation.start(job.options, Level::Nothing, spare, Watchdog::default())
        });
        whole.advance(BARS);
        while stepped.next_bar() < BARS {
            stepped.advance(BARS.min(stepped.next_bar() + random.usize(..=1 << seed)));
            stepped.results(ResultParts::SCORE);
        }
        let expected = whole.results(ResultParts::ALL);
        assert!(expected.trades.len() > 100, "seed {seed}");
        assert_eq!(
            format!("{:?}", stepped.results(ResultParts::ALL)),
            format!("{expected:?}"),
            "seed {seed}"
        );
    }
}

#[test]
fn a_failure_in_a_slice_names_its_site_and_the_charts_bar() {
    let script: NewScript = script!(|_, cx| {
        let mut slice = TestScript(TestScriptState::default(), |_, cx| {
            if cx.at(SiteId(7)).frame.index == 20 {
                fail!("too far");
            }
        });
        let (mut frame, here) = (Frame::new(cx.frame.feed.clone()), cx.frame.index);
        cx.run_slice(&mut slice, &mut frame, 0..here * 10 + 1);
        assert_eq!((cx.frame.index, frame.index), (here, here * 10));
    });
    let JobFailure { cause, message, site, bar, .. } = run(script, &Job::default()).unwrap_err();
    assert_eq!(
        (cause, message.as_str(), site, bar),
        (FailureCause::Script, "too far", SiteId(7), Some((2, 2 * MINUTE)))
    );
}

#[test]
fn an_endless_loop_ends_with_its_site() {
    let script: NewScript = script!(|_, cx| loop {
        cx.check_loop(SiteId(12));
    });
    let limits = Limits { time: Some(Duration::from_millis(50)), ..Limits::default() };
    let failure = run(script, &Job { limits, ..Job::default() }).unwrap_err();
    assert_eq!((failure.cause, failure.site), (FailureCause::Deadline, SiteId(12)));

    let mut watchdog = Watchdog::default();
    let message =
        crate::base::failure::catch(|| (0..100_000).for_each(|_| watchdog.check_loops(5))).unwrap_err();
    assert!(message.contains("has not ended"), "{message}");
    (0..100_000).for_each(|check| watchdog.check_loops(10 + check / 1000));
}

#[test]
fn a_cancellation_does_not_affect_later_jobs() {
    let (cancellations, charts) = (Arc::new(AtomicU64::new(0)), ChartCache::new(market()));
    let earlier = handle(&cancellations);
    cancellations.fetch_add(1, Ordering::Relaxed);
    let later = handle(&cancellations);
    let mut driver = Driver::of_script(script!(|_, _| {}));
    assert_eq!(driver.run(&Job::default(), &charts, &earlier).unwrap_err().cause, FailureCause::Cancelled);
    assert!(driver.run(&Job::default(), &charts, &later).is_ok());
}

#[test]
fn garbage_is_collected_and_what_is_held_survives() {
    let script: NewScript = script!(|state, cx| {
        let text = |bar: usize| format!("{bar:>10000}");
        if let Some(previous) = cx.frame.index.checked_sub(1) {
            assert_eq!(cx.heap.text(state.text), text(previous));
        }
        assert_eq!(cx.heap.text(cx.input(0).get()), "kept");
        state.text = cx.heap.intern(&text(cx.frame.index));
    });
    let limits = Limits { memory_bytes: 8 << 20, ..Limits::default() };
    run(script, &Job { inputs: vec![InputValue::Text("kept".into())], limits, ..Job::default() }).unwrap();
}

#[test]
fn extra_runs_leave_no_trace() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let script: NewScript = script!(|state, cx| {
        assert_eq!(state.count, cx.bar_index());
        state.count += 1.0;
        RUNS.fetch_add(1, Ordering::Relaxed);
    });
    let mut job = Job::default();
    job.settings.calc_on_every_history_tick = true;
    run(script, &job).unwrap();
    assert_eq!(RUNS.load(Ordering::Relaxed), 4 * BARS as u64);
}

#[test]
fn a_series_is_shared_only_between_jobs_that_agree_on_it() {
    static COMPUTED: AtomicU64 = AtomicU64::new(0);
    fn counted(number: f64) -> f64 {
        COMPUTED.fetch_add(1, Ordering::Relaxed);
        number
    }
    let script: NewScript = |cx| {
        let decisions = TestScript(TestScriptState::default(), |TestScriptState { columns, .. }, cx| {
            let signal = columns.series[0].numbers[columns.row(&cx.frame)];
            assert_eq!(signal, cx.bar().close * cx.input(0).get::<f64>());
        });
        let mut describe = |graph: &mut Graph, cx: &mut Context| {
            let close = graph.current(Source::Close);
            let product = graph.multiply(close, signals::Signal::number(cx.input(0).get()));
            let signal = graph.apply("counted", counted, product);
            graph.export_series(0.0, signal);
        };
        signals::with_signals(Box::new(decisions), &mut describe, cx)
    };
    let charts = ChartCache::new(market());
    let computed = |inputs: [f64; 2], first: usize, shares_series| {
        let inputs = inputs.map(InputValue::Number).to_vec();
        run_on(&charts, script, &Job { inputs, bars: Some(first..BARS), shares_series, ..Job::default() })
            .unwrap();
        COMPUTED.swap(0, Ordering::Relaxed) as usize
    };
    assert_eq!(computed([2.0, 1.0], 0, true), BARS);
    assert_eq!(computed([2.0, 9.0], 0, true), 0);
    assert_eq!(computed([3.0, 1.0], 0, true), BARS);
    assert_eq!(computed([2.0, 1.0], 10, true), BARS - 10);
    assert_eq!(computed([2.0, 1.0], 0, false), BARS);
}

#[test]
fn a_message_that_is_cut_short_is_an_error() {
    let mut bytes = Vec::new();
    EngineRequest::Load(market()).write(&mut bytes).unwrap();
    let Ok(EngineRequest::Load(loaded)) = EngineRequest::read(&mut bytes.as_slice()) else {
        panic!("not a market")
    };
    assert_eq!(loaded.chart.bars, market().chart.bars);
    assert!(EngineRequest::read(&mut &bytes[..bytes.len() - 1]).is_err());
}
