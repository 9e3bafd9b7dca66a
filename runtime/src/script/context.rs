//! [`Context`], which holds everything that a script can reach while it runs.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::base::cold_path;
use crate::base::heap::{Heap, Tracer};
use crate::base::history::bars_back;
use crate::base::market::{Bar, DatedSeries, Feed, Frame, Source};
use crate::base::math::JavaRandom;
use crate::base::site::SiteId;
use crate::base::value::{NA, Str, Value};
use crate::script::barstate::BarState;
use crate::script::columns::{ColumnsMut, MAX_BLOCK_LENGTH};
use crate::script::deferred::DeferredProblems;
use crate::script::drawing::Drawings;
use crate::script::output::Outputs;
use crate::script::request::Requests;
use crate::script::series_cache::SeriesSharing;
use crate::script::skipping::Skipping;
use crate::script::watchdog::Watchdog;
use crate::trading::broker::{Account, Broker, StrategyView};

/// A compiled Pine program: the main script, or a slice of it that a request or a signal evaluates.
pub trait Script {
    /// Runs the current bar, and keeps running bars while [`Context::next_bar`] returns true. A slice calls
    /// [`Context::next_requested_bar`] instead.
    fn run(&mut self, cx: &mut Context);

    /// Marks every string, collection and object that the state holds between bars.
    fn trace(&self, tracer: &mut Tracer);

    /// Returns a copy of the state, to roll back to.
    fn snapshot(&self) -> Box<dyn Script>;

    /// The columns of the signals that the script reads, if it reads any.
    fn columns(&mut self) -> Option<ColumnsMut<'_>> {
        None
    }
}

/// Makes a script's initial state, which must not depend on the current bar.
pub type NewScript = fn(&mut Context) -> Box<dyn Script>;

/// The state of a run, apart from the script's own variables. Generated code passes it around as `cx`.
pub struct Context {
    /// The bars being run over: the chart's, or a request's while its slice runs.
    pub frame: Frame,
    pub heap: Heap,
    pub broker: Broker,
    /// The money that the broker trades with.
    pub account: Account,
    pub drawings: Drawings,
    pub outputs: Outputs,
    pub requests: Requests,
    /// The generator that `math.random` uses when it is given no seed.
    pub random: JavaRandom,
    pub(crate) inputs: Vec<Value>,
    /// The value of `timenow`.
    pub now: i64,
    pub(crate) bar_state: BarState,
    /// The call site that a failure is reported at.
    pub(crate) site: SiteId,
    /// The first bar that [`Self::next_bar`] does not move to: the script returns to its caller instead.
    /// Setting it to 0 makes the script return after the current bar.
    pub(crate) pause_at_bar: usize,
    /// While a request's slice runs, the index and time of the chart's bar.
    pub(crate) chart_bar_in_slice: Option<(usize, i64)>,
    pub(crate) watchdog: Watchdog,
    /// The bars that signals are computed for at once. It is 1 if the script also runs inside bars.
    pub(crate) block_length: usize,
    pub(crate) deferred: DeferredProblems,
    pub(crate) skipping: Skipping,
    /// The job's access to the series cache. It is present only in a sweep.
    pub(crate) sharing: Option<SeriesSharing>,
    /// While a batch of jobs is being prepared, the one graph that all their signals go into.
    #[cfg(any(test, feature = "scripts"))]
    pub(crate) batch_graph: Option<Box<super::signals::Graph>>,
    /// The broker of the real trades, set aside while the script that will take it over warms up on a temporary
    /// one.
    pub(crate) suspended_broker: Option<Box<Broker>>,
}

impl Context {
    /// Notes the site of a call that can fail.
    #[inline]
    pub fn at(&mut self, site: SiteId) -> &mut Self {
        self.site = site;
        self
    }

    /// Counts one pass of a loop. Every loop calls it, so that an endless one fails at its own `site`.
    #[inline]
    pub fn check_loop(&mut self, site: SiteId) {
        self.watchdog.passes_until_check -= 1;
        if self.watchdog.passes_until_check == 0 {
            self.check_loop_limits(site);
        }
    }

    #[cold]
    #[inline(never)]
    fn check_loop_limits(&mut self, site: SiteId) {
        let outer = mem::replace(&mut self.site, site);
        self.watchdog.check(self.chart_bar().0);
        self.watchdog.check_loops(self.frame.index);
        self.site = outer;
    }

    /// Finishes this bar, moves to the next and lets the broker fill orders on it. Returns false, having done
    /// none of that, if the script must return to the engine first.
    #[inline(always)]
    pub fn next_bar(&mut self) -> bool {
        let next = self.frame.index + 1;
        if next >= self.pause_at_bar || self.heap.needs_maintenance() {
            cold_path();
            return false;
        }
        self.broker.finish_bar(&mut self.account);
        self.frame.move_to(next);
        self.broker.walk_bar(next, &self.frame.bar, &mut self.account);
        true
    }

    /// Like [`Self::next_bar`], for a slice, which has no broker.
    #[inline(always)]
    pub fn next_requested_bar(&mut self) -> bool {
        let next = self.frame.index + 1;
        let should_continue = next < self.pause_at_bar && !self.heap.needs_maintenance();
        if should_continue {
            self.frame.move_to(next);
        }
        should_continue
    }

    /// Like [`Self::next_requested_bar`], for a slice that uses neither the bar's prices nor the heap.
    #[inline(always)]
    pub fn next_bar_index(&mut self) -> bool {
        let should_continue = self.frame.index + 1 < self.pause_at_bar;
        if should_continue {
            self.frame.index += 1;
        }
        should_continue
    }

    /// Runs a request's `slice` over the `bars` of `frame`, with no broker, and then restores the current
    /// frame. `frame` is left on the last bar run. Slices may nest.
    ///
    /// Garbage may be collected meanwhile, but only among the values that the slice creates in this call.
    /// Values that `slice` or `self.requests` holds are kept.
    pub fn run_slice(&mut self, slice: &mut dyn Script, frame: &mut Frame, bars: Range<usize>) {
        self.with_requested_frame(frame, bars.end, |cx| cx.run_until_pause(slice, bars.start));
    }

    /// Runs `slice` from the bar at `index` up to the one at which it is now due to pause.
    #[inline]
    pub(crate) fn run_until_pause(&mut self, slice: &mut dyn Script, mut index: usize) {
        let end = self.pause_at_bar;
        while index < end {
            self.frame.move_to(index);
            slice.run(self);
            self.maintain_heap(&|tracer| slice.trace(tracer));
            index = self.frame.index + 1;
        }
    }

    /// Runs a copy of `slice` on the unfinished bar of `frame` at `index`, whose prices so far are
    /// `partial_bar`. The slice's results are kept, and all its other changes are rolled back.
    pub fn preview_slice(&mut self, slice: &dyn Script, frame: &mut Frame, index: usize, partial_bar: Bar) {
        (frame.index, frame.bar, frame.is_forming, frame.is_preview) = (index, partial_bar, true, true);
        self.with_requested_frame(frame, index + 1, |cx| {
            let outer = cx.heap.begin_preview();
            slice.snapshot().run(cx);
            cx.requests.detach_results(&mut cx.heap);
            cx.heap.end_preview(outer);
        });
        (frame.is_forming, frame.is_preview) = (false, false);
    }

    /// Calls `work` with `frame` in place of the current frame, and restores the caller's state afterwards.
    #[inline(always)]
    pub(crate) fn with_requested_frame(
        &mut self,
        frame: &mut Frame,
        pause_at_bar: usize,
        work: impl FnOnce(&mut Self),
    ) {
        let outer = (self.pause_at_bar, self.chart_bar_in_slice, self.site);
        let outer_heap = self.heap.enter_nested();
        (self.pause_at_bar, self.chart_bar_in_slice) = (pause_at_bar, Some(self.chart_bar()));
        self.publish_chart_bar_in_slice();
        mem::swap(&mut self.frame, frame);
        work(self);
        mem::swap(&mut self.frame, frame);
        self.heap.leave_nested(outer_heap);
        (self.pause_at_bar, self.chart_bar_in_slice, self.site) = outer;
        self.publish_chart_bar_in_slice();
    }

    #[inline(always)]
    fn publish_chart_bar_in_slice(&self) {
        self.watchdog.slow_call.set_chart_bar_in_slice(self.chart_bar_in_slice.map(|(index, _)| index));
    }

    /// Ends the bar for the heap, and collects garbage if that is due. Call it between two of a script's bars.
    #[inline]
    pub(crate) fn maintain_heap(&mut self, trace_script: &dyn Fn(&mut Tracer)) {
        if self.heap.needs_maintenance() {
            self.end_bar_and_collect(trace_script);
        }
    }

    fn end_bar_and_collect(&mut self, trace_script: &dyn Fn(&mut Tracer)) {
        self.heap.end_bar();
        if self.heap.is_collection_due() {
            self.heap.collect(|tracer| {
                trace_script(tracer);
                self.inputs.iter().for_each(|&input| tracer.mark(input));
                self.broker.trace(tracer);
                self.suspended_broker.iter().for_each(|broker| broker.trace(tracer));
                self.drawings.trace(tracer);
                self.requests.trace(tracer);
            });
        }
    }

    /// The index and time of the chart's bar, even while a request's slice runs.
    pub(crate) fn chart_bar(&self) -> (usize, i64) {
        self.chart_bar_in_slice.unwrap_or((self.frame.index, self.frame.bar.time))
    }

    #[inline]
    pub fn input(&self, index: usize) -> Value {
        self.inputs[index]
    }

    /// The position, the trades and the money, as the `strategy.*` variables read them.
    #[inline]
    pub fn strategy(&self) -> StrategyView<'_> {
        StrategyView { broker: &self.broker, account: &self.account }
    }

    #[inline]
    pub fn bar(&self) -> &Bar {
        &self.frame.bar
    }

    #[inline]
    pub fn bar_index(&self) -> f64 {
        self.frame.index as i64 as f64
    }

    /// A price or a column of the bar `offset` bars ago.
    #[inline]
    pub fn past(&self, source: Source, offset: usize) -> f64 {
        match source {
            Source::Column(column) => self.past_column(column as usize, offset),
            price => self.frame.past(price, offset),
        }
    }

    /// The value of one of the market's columns, `offset` bars ago.
    #[inline(never)]
    fn past_column(&self, column: usize, offset: usize) -> f64 {
        let DatedSeries { name, points } = &self.requests.market().columns[column];
        if self.chart_bar_in_slice.is_some() {
            fail!("a request cannot read the column `{name}`, which has values only for the chart's bars");
        }
        // A column's value is not known until the bar closes, so a forming bar reads the previous bar's.
        let index = self.frame.index.wrapping_sub(offset.max(self.frame.is_forming.into()));
        let Some(bar) = self.frame.feed.bars.get(index) else { return NA };
        // A point has the same index as its bar, unless the run starts after the chart's first bar.
        match points.get(index) {
            Some(&(time, value)) if time == bar.time => value,
            _ => points.binary_search_by_key(&bar.time, |&(time, _)| time).map_or(NA, |at| points[at].1),
        }
    }

    /// Creates a context with default settings on the first of `feed`'s bars, to call built-ins without a job.
    pub fn standalone(feed: Arc<Feed>) -> Self {
        Self::new(Frame::new(feed), Heap::new(&[]), Broker::default(), Account::default())
    }

    pub(crate) fn new(frame: Frame, heap: Heap, broker: Broker, account: Account) -> Self {
        Self {
            frame,
            heap,
            broker,
            account,
            drawings: Drawings::default(),
            outputs: Outputs::default(),
            requests: Requests::default(),
            random: JavaRandom::default(),
            inputs: Vec::new(),
            now: 0,
            bar_state: BarState::default(),
            site: SiteId::NONE,
            pause_at_bar: 0,
            chart_bar_in_slice: None,
            watchdog: Watchdog::default(),
            block_length: MAX_BLOCK_LENGTH,
            deferred: DeferredProblems::default(),
            skipping: Skipping::default(),
            sharing: None,
            #[cfg(any(test, feature = "scripts"))]
            batch_graph: None,
            suspended_broker: None,
        }
    }
}

/// Notes `site` and returns `argument`. It wraps an argument of a call that can fail but takes no context.
#[inline]
pub fn at_site<T>(argument: T, site: SiteId, cx: &mut Context) -> T {
    cx.at(site);
    argument
}

/// `close[offset]`, `high[offset]` and the like, for an offset that is computed at run time.
#[inline]
pub fn past_price(source: Source, offset: f64, cx: &Context) -> f64 {
    cx.past(source, bars_back(offset))
}

/// `runtime.error`
pub fn runtime_error(message: Str, cx: &Context) {
    fail!("{}", cx.heap.text(message));
}
