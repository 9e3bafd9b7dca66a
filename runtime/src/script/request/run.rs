//! A slice running over requested bars, in step with the bars that ask for it.

use std::mem;

use super::feeds::Wanted;
use super::forming::FormingBar;
use super::{Query, note_missing_data};
use crate::base::heap::{Heap, Tracer};
use crate::base::market::Frame;
use crate::base::site::SiteId;
use crate::base::value::{Str, Value};
use crate::script::context::{Context, NewScript, Script};
use crate::script::timeframe;

/// Which of the requested bars a bar of the caller sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum View {
    /// The latest that has closed by the time the caller's does.
    Closed,
    /// The one in progress when the caller's opens or, on a lower timeframe, its first intrabar.
    Ahead,
    /// All that close during the caller's.
    Intrabars,
}

/// Call sites with equal keys would compute the same, so they share a run.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    slice: usize,
    caller: Option<usize>,
    names: [Str; 3],
    view: View,
    count: usize,
    ignores: [bool; 2],
}

/// What a slice has given: on its latest bar, or on each bar since this was cleared.
#[derive(Default)]
pub struct Given {
    pub values: Vec<Value>,
    keeps_each: bool,
}

impl Given {
    #[inline]
    pub fn take(&mut self, values: &[Value], heap: &mut Heap) {
        if self.keeps_each || self.values.len() != values.len() {
            self.append(values, heap);
        } else {
            self.values.copy_from_slice(values);
        }
    }

    /// The slice may change a collection on its next bar, so what is kept is a copy.
    fn append(&mut self, values: &[Value], heap: &mut Heap) {
        self.values.extend(values.iter().map(|&value| heap.deep_copy(value)));
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.values.iter().for_each(|&value| tracer.mark(value));
    }
}

pub struct Run {
    position: usize,
    slice: Box<dyn Script>,
    frame: Frame,
    view: View,
    is_lower: bool,
    /// How many bars have run.
    done: usize,
    /// When the last of them became visible, and when the next will.
    shown_at: i64,
    next_at: i64,
    /// The caller's bar that `given` is for.
    caller_bar: Option<usize>,
    pub given: Given,
    /// What a run with `View::Ahead` does about bars that have yet to close.
    future: Future,
    forming: Option<FormingBar>,
}

#[derive(Clone, Copy, PartialEq)]
enum Future {
    /// It cannot see any, or has been reported already.
    Ignored,
    /// It sees them whole, as on TradingView, and is reported at this site when it first does.
    Shown(SiteId),
    Hidden,
}

/// The position among the runs of the one that answers `query`. It is started if it is new.
pub fn position(query: &Query, view: View, slice: NewScript, cx: &mut Context) -> usize {
    let (names, count) = (query.names(), query.calc_bars_count as usize);
    let ignores = [query.ignore_invalid_symbol, query.ignore_invalid_timeframe];
    let key = Key { slice: slice as usize, caller: cx.requests.current, names, view, count, ignores };
    if let Some(&position) = cx.requests.positions.get(&key) {
        return position;
    }
    names.into_iter().for_each(|name| cx.heap.pin(name));
    let position = cx.requests.runs.len();
    let future = match view {
        View::Ahead if query.needs_final_bar && cx.requests.hides_future => Future::Hidden,
        View::Ahead if query.needs_final_bar => Future::Shown(cx.site),
        View::Ahead | View::Closed | View::Intrabars => Future::Ignored,
    };
    let run = requested_frame(query, view, cx)
        .map(|frame| Box::new(Run { future, ..Run::new(position, slice(cx), frame, view, &cx.frame) }));
    cx.requests.runs.push(run);
    cx.requests.positions.insert(key, position);
    position
}

fn requested_frame(query: &Query, view: View, cx: &mut Context) -> Option<Frame> {
    let (timeframe, own) = (timeframe::parse(query.timeframe, cx), cx.frame.feed.timeframe);
    if view == View::Intrabars && timeframe.seconds() > own.seconds() {
        if query.ignore_invalid_timeframe {
            return None;
        }
        fail!("request.security_lower_tf: the timeframe {timeframe} is higher than the chart's, {own}");
    }
    let ticker =
        if query.symbol.is_na() { &cx.frame.feed.instrument.tickerid } else { cx.heap.text(query.symbol) };
    let currency = cx.heap.text(query.currency).to_owned();
    let wanted =
        Wanted { ticker: ticker.to_owned(), timeframe, currency, count: query.calc_bars_count as usize };
    let chart = cx.requests.chart.get_or_insert_with(|| cx.frame.feed.clone());
    let mut warnings = Vec::new();
    let feed = cx.requests.library.get(wanted, chart, &mut warnings);
    warnings.into_iter().for_each(|warning| cx.requests.warn(warning));
    feed.inspect_err(|missing| note_missing_data(missing, query.ignore_invalid_symbol, cx))
        .ok()
        .map(Frame::new)
}

impl Run {
    fn new(position: usize, slice: Box<dyn Script>, frame: Frame, view: View, caller: &Frame) -> Self {
        let is_lower = frame.feed.timeframe.seconds() < caller.feed.timeframe.seconds();
        let (given, shown_at) = (Given::default(), i64::MIN);
        let mut run = Self {
            position,
            slice,
            frame,
            view,
            is_lower,
            done: 0,
            shown_at,
            next_at: 0,
            caller_bar: None,
            given,
            future: Future::Ignored,
            forming: None,
        };
        run.next_at = run.visible_at(0);
        run
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.slice.trace(tracer);
        self.given.trace(tracer);
    }

    /// Runs the bars that the caller's current bar can see. Calling it again changes nothing.
    pub fn catch_up(&mut self, cx: &mut Context) {
        let index = cx.frame.index;
        if self.future == Future::Hidden || (cx.frame.is_forming && self.view != View::Ahead) {
            return self.catch_up_to_now(cx);
        }
        if self.caller_bar.replace(index) == Some(index) {
            return;
        }
        if self.view == View::Intrabars {
            // Bars that closed before the caller's opened still run, for their state.
            self.advance(cx.frame.open_of(index), false, cx);
            self.given.values.clear();
            self.advance(cx.frame.close_of(index), true, cx);
        } else {
            self.advance(self.horizon(index, &cx.frame), false, cx);
        }
        if let Future::Shown(site) = self.future {
            self.report_future(site, cx);
        }
    }

    /// Runs only the bars that have closed by now, and previews the one in progress if it is visible.
    #[inline(never)]
    fn catch_up_to_now(&mut self, cx: &mut Context) {
        let (first, now, horizon) = (self.done, cx.frame.now(), self.horizon(cx.frame.index, &cx.frame));
        while self.next_at <= horizon && self.frame.close_of(self.done) <= now {
            self.pass_bar();
        }
        self.run_from(first, false, cx);
        if self.view == View::Intrabars {
            self.given.values.clear();
        } else if self.next_at <= horizon && self.frame.open_of(self.done) <= now {
            let forming = self.forming.get_or_insert_with(|| FormingBar::new(&self.frame, cx));
            let so_far = forming.so_far(&self.frame, self.done, &cx.frame);
            self.shown_at = self.next_at;
            self.as_current(false, cx, |run, cx| {
                cx.preview_slice(&*run.slice, &mut run.frame, run.done, so_far)
            });
        }
    }

    #[inline(never)]
    fn report_future(&mut self, site: SiteId, cx: &mut Context) {
        if self.done > 0 && self.frame.close_of(self.done - 1) > cx.frame.now() {
            self.future = Future::Ignored;
            if !cx.requests.sites_ahead.contains(&site) {
                cx.requests.sites_ahead.push(site);
            }
        }
    }

    /// Whether the value is one that the caller's previous bar could not see.
    pub fn is_new(&self, caller: &Frame) -> bool {
        caller.index == 0 || self.shown_at > self.horizon(caller.index - 1, caller)
    }

    /// The caller's bars that open before this time see nothing new.
    pub fn quiet_until(&self, caller: &Frame) -> i64 {
        match (caller.feed.timeframe, self.view) {
            (timeframe, _) if !timeframe.is_intraday() || self.is_lower => i64::MIN,
            _ if self.future == Future::Hidden => i64::MIN,
            (_, View::Ahead) => self.next_at,
            (timeframe, _) => self.next_at - timeframe.millis(),
        }
    }

    /// A requested bar is seen by the caller's bars whose horizon has reached this time.
    #[inline(always)]
    fn visible_at(&self, index: usize) -> i64 {
        match self.view {
            _ if index >= self.frame.feed.bars.len() => i64::MAX,
            View::Ahead => self.frame.open_of(index),
            View::Closed | View::Intrabars => self.frame.close_of(index),
        }
    }

    #[inline(always)]
    fn horizon(&self, index: usize, caller: &Frame) -> i64 {
        match self.view {
            View::Ahead if self.is_lower => self.first_intrabar(index, caller),
            View::Ahead => caller.open_of(index),
            View::Closed | View::Intrabars => caller.close_of(index),
        }
    }

    /// When the first requested bar inside the caller's opens. With none, when the caller's does.
    #[inline(never)]
    fn first_intrabar(&self, index: usize, caller: &Frame) -> i64 {
        let (open, Frame { feed, calendar, .. }) = (caller.open_of(index), &self.frame);
        let first = feed.bars.partition_point(|bar| calendar.bar_open(bar.time, feed.timeframe) < open);
        Some(self.visible_at(first)).filter(|&time| time < caller.close_of(index)).unwrap_or(open)
    }

    fn advance(&mut self, horizon: i64, keeps_each: bool, cx: &mut Context) {
        let first = self.done;
        while self.next_at <= horizon {
            self.pass_bar();
        }
        self.run_from(first, keeps_each, cx);
    }

    #[inline(always)]
    fn pass_bar(&mut self) {
        self.done += 1;
        (self.shown_at, self.next_at) = (self.next_at, self.visible_at(self.done));
    }

    /// Runs the slice on the bars that were passed, from `first` on.
    #[inline(always)]
    fn run_from(&mut self, first: usize, keeps_each: bool, cx: &mut Context) {
        if self.done > first {
            self.as_current(keeps_each, cx, |run, cx| {
                cx.run_slice(&mut *run.slice, &mut run.frame, first..run.done)
            });
        }
    }

    /// Does `work` with this as the run that receives what a slice gives.
    #[inline(always)]
    fn as_current(&mut self, keeps_each: bool, cx: &mut Context, work: impl FnOnce(&mut Self, &mut Context)) {
        self.given.keeps_each = keeps_each;
        let caller = cx.requests.current.replace(self.position);
        mem::swap(&mut self.given, &mut cx.requests.given);
        work(self, cx);
        mem::swap(&mut self.given, &mut cx.requests.given);
        cx.requests.current = caller;
        if !cx.requests.missing.is_empty() {
            // A nested request paused only the slice.
            cx.pause = 0;
        }
    }
}
