//! Everything that a script can reach while it runs.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::base::cold_path;
use crate::base::heap::{Heap, Tracer};
use crate::base::history::bars_back;
use crate::base::market::{Bar, Feed, Frame, Series, Source};
use crate::base::math::Generator;
use crate::base::site::SiteId;
use crate::base::value::{NA, Str, Value};
use crate::script::drawing::Drawings;
use crate::script::output::Outputs;
use crate::script::request::Requests;
use crate::script::shared::Sharing;
use crate::script::watchdog::Watchdog;
use crate::trading::broker::{Account, Broker, StrategyView};

/// A compiled Pine program: the main script, or the slice of it that a request evaluates.
pub trait Script {
    /// Runs the current bar, and then each further one for as long as [`Context::next_bar`] says, or
    /// in a slice [`Context::next_requested_bar`].
    fn run(&mut self, cx: &mut Context);

    /// Marks every string, collection and object that the state holds between bars.
    fn trace(&self, tracer: &mut Tracer);

    /// A copy of the state, to roll back to.
    fn snapshot(&self) -> Box<dyn Script>;
}

/// Makes a script's initial state. It may read the inputs, and nothing else.
pub type NewScript = fn(&Context) -> Box<dyn Script>;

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
    /// What `math.random` draws from when it is given no seed.
    pub random: Generator,
    pub(crate) inputs: Vec<Value>,
    /// The value of `timenow`.
    pub now: i64,
    /// The call site that a failure is reported at.
    pub(crate) site: SiteId,
    /// The first bar that [`Self::next_bar`] does not move to.
    pub(crate) pause: usize,
    /// While a request's slice runs, the index and time of the chart's bar.
    pub(crate) waiting_bar: Option<(usize, i64)>,
    pub(crate) watchdog: Watchdog,
    /// Present in a sweep.
    pub(crate) sharing: Option<Box<Sharing>>,
    /// The broker of the real trades, while a script that will take it over warms up with another.
    pub(crate) waiting_broker: Option<Box<Broker>>,
}

impl Context {
    /// Notes the site of a call that can fail.
    #[inline]
    pub fn at(&mut self, site: SiteId) -> &mut Self {
        self.site = site;
        self
    }

    /// Called on every pass of a loop, so that an endless one ends with its line.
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

    /// Ends the script's run on this bar, and says whether it should go straight on to the next.
    #[inline(always)]
    pub fn next_bar(&mut self) -> bool {
        let next = self.frame.index + 1;
        if next >= self.pause || self.heap.needs_maintenance() {
            cold_path();
            return false;
        }
        self.broker.finish(&mut self.account);
        self.frame.move_to(next);
        self.broker.walk(next, &self.frame.bar, &mut self.account);
        true
    }

    /// The same for a request's slice, which has no broker.
    #[inline(always)]
    pub fn next_requested_bar(&mut self) -> bool {
        let next = self.frame.index + 1;
        let goes_on = next < self.pause && !self.heap.needs_maintenance();
        if goes_on {
            self.frame.move_to(next);
        }
        goes_on
    }

    /// Runs a request's `slice` over the `bars` of `frame`, with no broker, and comes back to the
    /// present frame. `frame` is left on the last bar run. Slices may nest.
    ///
    /// Garbage may be collected meanwhile, but only among what the slice makes in this call, and
    /// not what `slice` or `self.requests` holds.
    pub fn run_slice(&mut self, slice: &mut dyn Script, frame: &mut Frame, bars: Range<usize>) {
        self.on_other_bars(frame, bars.end, |cx| {
            let mut index = bars.start;
            while index < bars.end {
                cx.frame.move_to(index);
                slice.run(cx);
                cx.maintain_heap(slice);
                index = cx.frame.index + 1;
            }
        });
    }

    /// Runs a copy of `slice` on the bar of `frame` at `index`, showing it only `so_far`. Nothing
    /// of the run is kept but the values that it gives.
    pub fn preview_slice(&mut self, slice: &dyn Script, frame: &mut Frame, index: usize, so_far: Bar) {
        (frame.index, frame.bar, frame.is_forming) = (index, so_far, true);
        self.on_other_bars(frame, index + 1, |cx| {
            let outer = cx.heap.begin_preview();
            slice.snapshot().run(cx);
            cx.requests.detach_given(&mut cx.heap);
            cx.heap.end_preview(outer);
        });
        frame.is_forming = false;
    }

    #[inline(always)]
    fn on_other_bars(&mut self, frame: &mut Frame, pause: usize, work: impl FnOnce(&mut Self)) {
        let outer = (self.pause, self.waiting_bar, self.site, self.sharing.take());
        let outer_heap = self.heap.enter_nested();
        (self.pause, self.waiting_bar) = (pause, Some(self.chart_bar()));
        self.publish_waiting_bar();
        mem::swap(&mut self.frame, frame);
        work(self);
        mem::swap(&mut self.frame, frame);
        self.heap.leave_nested(outer_heap);
        (self.pause, self.waiting_bar, self.site, self.sharing) = outer;
        self.publish_waiting_bar();
    }

    #[inline(always)]
    fn publish_waiting_bar(&self) {
        self.watchdog.slow_call.set_waiting_bar(self.waiting_bar.map(|(index, _)| index));
    }

    /// What the heap needs done between two of `script`'s bars.
    #[inline]
    pub(crate) fn maintain_heap(&mut self, script: &dyn Script) {
        if self.heap.needs_maintenance() {
            self.end_bar_and_collect(script);
        }
    }

    fn end_bar_and_collect(&mut self, script: &dyn Script) {
        self.heap.end_bar();
        if self.heap.collection_due() {
            self.heap.collect(|tracer| {
                script.trace(tracer);
                self.inputs.iter().for_each(|&input| tracer.mark(input));
                self.broker.trace(tracer);
                self.waiting_broker.iter().for_each(|broker| broker.trace(tracer));
                self.drawings.trace(tracer);
                self.requests.trace(tracer);
            });
        }
    }

    /// The index and time of the chart's bar, even while a request's slice runs.
    pub(crate) fn chart_bar(&self) -> (usize, i64) {
        self.waiting_bar.unwrap_or((self.frame.index, self.frame.bar.time))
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
        let Series { name, points } = &self.requests.market().columns[column];
        if self.waiting_bar.is_some() {
            fail!("a request cannot read the column `{name}`, which has values only for the chart's bars");
        }
        // A bar's value is not known until its close, so the previous bar's stands until then.
        let index = self.frame.index.wrapping_sub(offset.max(self.frame.is_forming.into()));
        let Some(bar) = self.frame.feed.bars.get(index) else { return NA };
        // The positions agree unless the run starts after the chart's first bar.
        match points.get(index) {
            Some(&(time, value)) if time == bar.time => value,
            _ => points.binary_search_by_key(&bar.time, |&(time, _)| time).map_or(NA, |at| points[at].1),
        }
    }

    /// A context on the first of `feed`'s bars with every default, for running built-ins alone.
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
            random: Generator::default(),
            inputs: Vec::new(),
            now: 0,
            site: SiteId::NONE,
            pause: 0,
            waiting_bar: None,
            watchdog: Watchdog::default(),
            sharing: None,
            waiting_broker: None,
        }
    }
}

/// Notes the site on the way into a call that can fail but takes no context.
#[inline]
pub fn at_site<T>(argument: T, site: SiteId, cx: &mut Context) -> T {
    cx.at(site);
    argument
}

/// `close[offset]` and its kin, with a computed offset.
#[inline]
pub fn past_price(source: Source, offset: f64, cx: &Context) -> f64 {
    cx.past(source, bars_back(offset))
}

/// `runtime.error`
pub fn runtime_error(message: Str, cx: &Context) {
    fail!("{}", cx.heap.text(message));
}
