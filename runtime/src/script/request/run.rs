//! Runs a request's slice over the requested bars, in step with the caller's bars.
//!
//! Each requested bar becomes visible at some time, and each of the caller's bars can see up to some time, its
//! horizon. [`Visibility`] decides both. A run executes a bar once the caller's horizon has reached it.

use std::mem;

use super::feeds::RequestedBars;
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
pub enum Visibility {
    /// `lookahead_off`: the latest bar that has closed by the close of the caller's bar.
    Closed,
    /// `lookahead_on`: the bar in progress when the caller's bar opens or, on a lower timeframe, its first
    /// intrabar.
    Ahead,
    /// `request.security_lower_tf`: every bar that closes during the caller's bar.
    Intrabars,
}

/// Identifies a request. Call sites with equal keys would compute the same values, so they share a run.
#[derive(PartialEq, Eq, Hash)]
pub struct RequestKey {
    /// The address of the slice's constructor.
    slice: usize,
    /// The position of the run that makes this request, or `None` for the main script.
    caller: Option<usize>,
    /// The symbol, the timeframe and the currency.
    names: [Str; 3],
    visibility: Visibility,
    /// `calc_bars_count`, or 0 for all bars.
    count: usize,
    /// `ignore_invalid_symbol` and `ignore_invalid_timeframe`.
    ignore_invalid: [bool; 2],
}

/// The values of a slice's expression: on its latest bar or, with `keeps_every_bar`, on each bar since `values`
/// was cleared.
#[derive(Default)]
pub struct SliceResults {
    pub values: Vec<Value>,
    keeps_every_bar: bool,
}

impl SliceResults {
    #[inline]
    pub fn store(&mut self, values: &[Value], heap: &mut Heap) {
        if self.keeps_every_bar || self.values.len() != values.len() {
            self.append(values, heap);
        } else {
            self.values.copy_from_slice(values);
        }
    }

    /// Appends copies of `values`, because the slice may change a collection on its next bar.
    fn append(&mut self, values: &[Value], heap: &mut Heap) {
        self.values.extend(values.iter().map(|&value| heap.deep_copy(value)));
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.values.iter().for_each(|&value| tracer.mark(value));
    }
}

/// A slice, and its progress through the bars of one symbol and timeframe.
pub struct RequestRun {
    /// The position of this run in `Requests::runs`.
    position: usize,
    slice: Box<dyn Script>,
    frame: Frame,
    visibility: Visibility,
    is_lower_timeframe: bool,
    /// The number of bars that have run, which is also the index of the next.
    bars_run: usize,
    /// The time at which the bar behind `results` became visible.
    last_visible_at: i64,
    /// The time at which the next bar becomes visible, or `i64::MAX` if there is none.
    next_visible_at: i64,
    /// The caller's bar that `results` is for.
    caller_bar: Option<usize>,
    pub results: SliceResults,
    lookahead_policy: LookaheadPolicy,
    forming: Option<FormingBar>,
}

/// How a run with [`Visibility::Ahead`] treats a requested bar that has not closed yet.
#[derive(Clone, Copy, PartialEq)]
enum LookaheadPolicy {
    /// Nothing needs checking: the request cannot see the future, or has been reported already.
    Unchecked,
    /// The request sees the bar's final values, as on TradingView. This site is reported when it first does.
    Report(SiteId),
    /// The request sees only the part of the bar that has traded so far.
    Hide,
}

/// Returns the position in `Requests::runs` of the run that answers `query`, starting one if there is none.
pub fn find_or_start(query: &Query, visibility: Visibility, slice: NewScript, cx: &mut Context) -> usize {
    let (names, count) = (query.names(), query.calc_bars_count as usize);
    let ignore_invalid = [query.ignore_invalid_symbol, query.ignore_invalid_timeframe];
    let key = RequestKey {
        slice: slice as usize,
        caller: cx.requests.current_run,
        names,
        visibility,
        count,
        ignore_invalid,
    };
    if let Some(&position) = cx.requests.positions.get(&key) {
        return position;
    }
    names.into_iter().for_each(|name| cx.heap.pin(name));
    let position = cx.requests.runs.len();
    let lookahead_policy = match visibility {
        Visibility::Ahead if query.needs_final_bar && cx.requests.hides_future => LookaheadPolicy::Hide,
        Visibility::Ahead if query.needs_final_bar => LookaheadPolicy::Report(cx.site),
        Visibility::Ahead | Visibility::Closed | Visibility::Intrabars => LookaheadPolicy::Unchecked,
    };
    let run = requested_frame(query, visibility, cx).map(|frame| {
        Box::new(RequestRun {
            lookahead_policy,
            ..RequestRun::new(position, slice(cx), frame, visibility, &cx.frame)
        })
    });
    cx.requests.runs.push(run);
    cx.requests.positions.insert(key, position);
    position
}

/// Returns the bars that `query` asks for, or `None` if they are missing or an invalid timeframe is ignored.
fn requested_frame(query: &Query, visibility: Visibility, cx: &mut Context) -> Option<Frame> {
    let (timeframe, caller_timeframe) = (timeframe::parse(query.timeframe, cx), cx.frame.feed.timeframe);
    if visibility == Visibility::Intrabars && timeframe.seconds() > caller_timeframe.seconds() {
        if query.ignore_invalid_timeframe {
            return None;
        }
        fail!(
            "request.security_lower_tf: the timeframe {timeframe} is higher than the chart's, {caller_timeframe}"
        );
    }
    let ticker =
        if query.symbol.is_na() { &cx.frame.feed.instrument.tickerid } else { cx.heap.text(query.symbol) };
    let currency = cx.heap.text(query.currency).to_owned();
    let requested_bars = RequestedBars {
        ticker: ticker.to_owned(),
        timeframe,
        currency,
        count: query.calc_bars_count as usize,
    };
    let chart = cx.requests.chart.get_or_insert_with(|| cx.frame.feed.clone());
    let mut warnings = Vec::new();
    let feed = cx.requests.feed_cache.get_or_build(requested_bars, chart, &mut warnings);
    warnings.into_iter().for_each(|warning| cx.requests.warn(warning));
    feed.inspect_err(|missing| note_missing_data(missing, query.ignore_invalid_symbol, cx))
        .ok()
        .map(Frame::new)
}

impl RequestRun {
    fn new(
        position: usize,
        slice: Box<dyn Script>,
        frame: Frame,
        visibility: Visibility,
        caller: &Frame,
    ) -> Self {
        let is_lower_timeframe = frame.feed.timeframe.seconds() < caller.feed.timeframe.seconds();
        let (results, last_visible_at) = (SliceResults::default(), i64::MIN);
        let mut run = Self {
            position,
            slice,
            frame,
            visibility,
            is_lower_timeframe,
            bars_run: 0,
            last_visible_at,
            next_visible_at: 0,
            caller_bar: None,
            results,
            lookahead_policy: LookaheadPolicy::Unchecked,
            forming: None,
        };
        run.next_visible_at = run.visible_at(0);
        run
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.slice.trace(tracer);
        self.results.trace(tracer);
    }

    /// Runs the bars that the caller's current bar can see. Calling it again changes nothing.
    pub fn catch_up(&mut self, cx: &mut Context) {
        let index = cx.frame.index;
        if self.lookahead_policy == LookaheadPolicy::Hide
            || (cx.frame.is_forming && self.visibility != Visibility::Ahead)
        {
            return self.catch_up_to_now(cx);
        }
        if self.caller_bar.replace(index) == Some(index) {
            return;
        }
        if self.visibility == Visibility::Intrabars {
            // Bars that closed before the caller's opened still run, for their state.
            self.advance(cx.frame.open_of(index), false, cx);
            self.results.values.clear();
            self.advance(cx.frame.close_of(index), true, cx);
        } else {
            self.advance(self.horizon(index, &cx.frame), false, cx);
        }
        if let LookaheadPolicy::Report(site) = self.lookahead_policy {
            self.report_lookahead(site, cx);
        }
    }

    /// Runs only the bars that have closed by now, and previews the one in progress if it is visible.
    #[inline(never)]
    fn catch_up_to_now(&mut self, cx: &mut Context) {
        let (first, now, horizon) = (self.bars_run, cx.frame.now(), self.horizon(cx.frame.index, &cx.frame));
        while self.next_visible_at <= horizon && self.frame.close_of(self.bars_run) <= now {
            self.count_next_bar();
        }
        self.run_from(first, false, cx);
        if self.visibility == Visibility::Intrabars {
            self.results.values.clear();
        } else if self.next_visible_at <= horizon && self.frame.open_of(self.bars_run) <= now {
            let forming = self.forming.get_or_insert_with(|| FormingBar::new(&self.frame, cx));
            let partial_bar = forming.so_far(&self.frame, self.bars_run, &cx.frame);
            self.last_visible_at = self.next_visible_at;
            self.while_current(false, cx, |run, cx| {
                cx.preview_slice(&*run.slice, &mut run.frame, run.bars_run, partial_bar)
            });
        }
    }

    /// Reports `site` if the last bar run closes later than the caller's present time.
    #[inline(never)]
    fn report_lookahead(&mut self, site: SiteId, cx: &mut Context) {
        if self.bars_run > 0 && self.frame.close_of(self.bars_run - 1) > cx.frame.now() {
            self.lookahead_policy = LookaheadPolicy::Unchecked;
            if !cx.requests.sites_ahead.contains(&site) {
                cx.requests.sites_ahead.push(site);
            }
        }
    }

    /// Whether the value is one that the caller's previous bar could not see.
    pub fn is_new(&self, caller: &Frame) -> bool {
        caller.index == 0 || self.last_visible_at > self.horizon(caller.index - 1, caller)
    }

    /// Returns a time such that the caller's bars that open before it see no new value, and so can skip this
    /// run. It is `i64::MIN` if every bar must check.
    pub fn unchanged_until(&self, caller: &Frame) -> i64 {
        match (caller.feed.timeframe, self.visibility) {
            (timeframe, _) if !timeframe.is_intraday() || self.is_lower_timeframe => i64::MIN,
            _ if self.lookahead_policy == LookaheadPolicy::Hide => i64::MIN,
            (_, Visibility::Ahead) => self.next_visible_at,
            (timeframe, _) => self.next_visible_at - timeframe.millis(),
        }
    }

    /// The time at which the requested bar at `index` becomes visible.
    #[inline(always)]
    fn visible_at(&self, index: usize) -> i64 {
        match self.visibility {
            _ if index >= self.frame.feed.bars.len() => i64::MAX,
            Visibility::Ahead => self.frame.open_of(index),
            Visibility::Closed | Visibility::Intrabars => self.frame.close_of(index),
        }
    }

    /// The latest time that the caller's bar at `index` can see.
    #[inline(always)]
    fn horizon(&self, index: usize, caller: &Frame) -> i64 {
        match self.visibility {
            Visibility::Ahead if self.is_lower_timeframe => self.first_intrabar_open(index, caller),
            Visibility::Ahead => caller.open_of(index),
            Visibility::Closed | Visibility::Intrabars => caller.close_of(index),
        }
    }

    /// The open of the first requested bar inside the caller's bar or, if there is none, of the caller's bar.
    #[inline(never)]
    fn first_intrabar_open(&self, index: usize, caller: &Frame) -> i64 {
        let (open, Frame { feed, calendar, .. }) = (caller.open_of(index), &self.frame);
        let first = feed.bars.partition_point(|bar| calendar.bar_open(bar.time, feed.timeframe) < open);
        Some(self.visible_at(first)).filter(|&time| time < caller.close_of(index)).unwrap_or(open)
    }

    /// Runs every bar that is visible by `horizon`.
    fn advance(&mut self, horizon: i64, keeps_every_bar: bool, cx: &mut Context) {
        let first = self.bars_run;
        while self.next_visible_at <= horizon {
            self.count_next_bar();
        }
        self.run_from(first, keeps_every_bar, cx);
    }

    /// Counts the next bar as run. [`Self::run_from`] then runs all the counted bars in one go.
    #[inline(always)]
    fn count_next_bar(&mut self) {
        self.bars_run += 1;
        (self.last_visible_at, self.next_visible_at) = (self.next_visible_at, self.visible_at(self.bars_run));
    }

    /// Runs the slice on the bars from `first` up to `bars_run`.
    #[inline(always)]
    fn run_from(&mut self, first: usize, keeps_every_bar: bool, cx: &mut Context) {
        if self.bars_run > first {
            self.while_current(keeps_every_bar, cx, |run, cx| {
                cx.run_slice(&mut *run.slice, &mut run.frame, first..run.bars_run)
            });
        }
    }

    /// Calls `work` with this as the current run, which receives the slice's results.
    #[inline(always)]
    fn while_current(
        &mut self,
        keeps_every_bar: bool,
        cx: &mut Context,
        work: impl FnOnce(&mut Self, &mut Context),
    ) {
        self.results.keeps_every_bar = keeps_every_bar;
        let caller = cx.requests.current_run.replace(self.position);
        mem::swap(&mut self.results, &mut cx.requests.results);
        work(self, cx);
        mem::swap(&mut self.results, &mut cx.requests.results);
        cx.requests.current_run = caller;
        if !cx.requests.missing.is_empty() {
            // A nested request found data missing, but paused only the slice. Pause the caller too.
            cx.pause_at_bar = 0;
        }
    }
}
