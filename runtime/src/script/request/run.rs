//! Runs a request's slice over the requested bars, in step with the caller's bars.

use std::{iter, mem};

use super::feeds::RequestedBars;
use super::forming::FormingBar;
use super::visible::{Visibility, VisibleBars};
use super::{Query, note_missing_data};
use crate::base::heap::{Heap, Tracer};
use crate::base::market::{Bar, Frame};
use crate::base::site::SiteId;
use crate::base::value::{Str, Value};
use crate::script::context::{Context, NewScript, Script};
use crate::script::timeframe;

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
    pub keeps_every_bar: bool,
    /// Whether the expression has asked if its bar is live.
    pub reads_bar_state: bool,
}

impl SliceResults {
    #[inline]
    pub fn store(&mut self, values: &[Value], heap: &mut Heap) {
        if self.keeps_every_bar || self.values.len() != values.len() {
            // The slice may change a collection on its next bar, so copies are kept.
            values.iter().for_each(|&value| self.values.push(heap.deep_copy(value)));
        } else {
            self.values.copy_from_slice(values);
        }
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
    /// The bars that are counted as visible have run.
    bars: VisibleBars,
    /// The caller's bar that `results` is for.
    caller_bar: Option<usize>,
    pub results: SliceResults,
    lookahead_policy: LookaheadPolicy,
    forming: Option<FormingBar>,
    /// In a live run, the number of requested bars that can no longer change.
    finished: Option<usize>,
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
        let feeds = &cx.requests.feed_cache;
        let finished = feeds.position_of(&frame.feed).map(|position| feeds.growing_feed(position).1);
        let (slice, bars) = (slice(cx), VisibleBars::new(frame, visibility, &cx.frame));
        let results = SliceResults::default();
        Box::new(RequestRun {
            position,
            slice,
            bars,
            caller_bar: None,
            results,
            lookahead_policy,
            forming: None,
            finished,
        })
    });
    cx.requests.runs.push(run);
    cx.requests.positions.insert(key, position);
    position
}

/// Returns the bars that `query` asks for, or `None` if they are missing or an invalid timeframe is ignored.
pub(super) fn requested_frame(query: &Query, visibility: Visibility, cx: &mut Context) -> Option<Frame> {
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

/// Whether the caller is running on a live tick, where the feeds hold all that has traded and nothing more.
fn is_on_tick(cx: &Context) -> bool {
    cx.bar_state.is_tick && cx.frame.is_preview
}

impl RequestRun {
    pub fn trace(&self, tracer: &mut Tracer) {
        self.slice.trace(tracer);
        self.results.trace(tracer);
    }

    /// Runs the bars that the caller's current bar can see. Calling it again changes nothing.
    pub fn catch_up(&mut self, cx: &mut Context) {
        let index = cx.frame.index;
        let hides_future = self.lookahead_policy == LookaheadPolicy::Hide
            || (cx.frame.is_forming && self.bars.visibility != Visibility::Ahead);
        if hides_future && !is_on_tick(cx) {
            return self.catch_up_to_now(cx);
        }
        if let Some(finished) = self.finished {
            return self.catch_up_live(finished, cx);
        }
        if self.caller_bar.replace(index) == Some(index) {
            return;
        }
        if self.bars.visibility == Visibility::Intrabars {
            // Bars that closed before the caller's opened still run, for their state.
            self.advance(cx.frame.open_of(index), false, cx);
            self.results.values.clear();
            self.advance(cx.frame.close_of(index), true, cx);
        } else {
            self.advance(self.bars.horizon(index, &cx.frame), false, cx);
        }
        if let LookaheadPolicy::Report(site) = self.lookahead_policy {
            self.report_lookahead(site, cx);
        }
    }

    /// Runs only the bars that have closed by now, and previews the one in progress if it is visible.
    #[inline(never)]
    fn catch_up_to_now(&mut self, cx: &mut Context) {
        let (first, now, horizon) =
            (self.bars.count, cx.frame.now(), self.bars.horizon(cx.frame.index, &cx.frame));
        while self.bars.next_visible_at <= horizon
            && self.bars.frame.close_of(self.bars.count) <= now
            && self.finished.is_none_or(|finished| self.bars.count < finished)
        {
            self.bars.count_next_bar();
        }
        self.run_from(first, false, cx);
        if self.bars.visibility == Visibility::Intrabars {
            self.results.values.clear();
        } else if self.bars.next_visible_at <= horizon && self.bars.frame.open_of(self.bars.count) <= now {
            let forming = self.forming.get_or_insert_with(|| FormingBar::new(&self.bars.frame, cx));
            let partial_bar = forming.so_far(&self.bars.frame, self.bars.count, &cx.frame);
            self.bars.last_visible_at = self.bars.next_visible_at;
            self.preview(partial_bar, cx);
        }
    }

    /// Runs the visible bars among the first `finished`, and previews the next one where that is visible.
    #[inline(never)]
    fn catch_up_live(&mut self, finished: usize, cx: &mut Context) {
        let (index, visibility) = (cx.frame.index, self.bars.visibility);
        let advance = |run: &mut Self, horizon: i64, keeps_every_bar: bool, cx: &mut Context| {
            let first = run.bars.count;
            while run.bars.next_visible_at <= horizon && run.bars.count < finished {
                run.bars.count_next_bar();
            }
            run.run_from(first, keeps_every_bar, cx);
        };
        if self.caller_bar.replace(index) != Some(index) && visibility == Visibility::Intrabars {
            advance(self, cx.frame.open_of(index), false, cx);
            self.results.values.clear();
        }
        let horizon = self.bars.horizon(index, &cx.frame);
        advance(self, horizon, visibility == Visibility::Intrabars, cx);
        let Some(&next) = self.bars.frame.feed.bars.get(self.bars.count) else { return };
        let is_visible = self.bars.next_visible_at <= horizon;
        let is_shown = match visibility {
            Visibility::Intrabars => false,
            Visibility::Ahead => is_visible,
            // An expression that asks whether its bar is live is written for TradingView, which shows the forming one.
            Visibility::Closed if self.results.reads_bar_state && cx.bar_state.is_realtime => {
                self.bars.frame.open_of(self.bars.count) < horizon
            }
            Visibility::Closed => is_visible && is_on_tick(cx),
        };
        if is_shown {
            if is_visible {
                self.bars.last_visible_at = self.bars.next_visible_at;
            }
            self.preview(next, cx);
        }
    }

    fn preview(&mut self, partial_bar: Bar, cx: &mut Context) {
        self.while_current(false, cx, |run, cx| {
            cx.preview_slice(&*run.slice, &mut run.bars.frame, run.bars.count, partial_bar)
        });
    }

    /// The frames on requested feeds. The run's own comes first.
    pub fn frames(&mut self) -> impl Iterator<Item = &mut Frame> {
        iter::once(&mut self.bars.frame).chain(self.forming.iter_mut().flat_map(|forming| &mut forming.parts))
    }

    /// Follows a change of the run's feed, of whose bars the first `finished` can no longer change.
    pub fn refresh(&mut self, finished: usize) {
        self.finished = Some(finished);
        self.bars.refresh();
    }

    /// Reports `site` if the last bar run closes later than the caller's present time.
    #[inline(never)]
    fn report_lookahead(&mut self, site: SiteId, cx: &mut Context) {
        if self.bars.count > 0 && self.bars.frame.close_of(self.bars.count - 1) > cx.frame.now() {
            self.lookahead_policy = LookaheadPolicy::Unchecked;
            if !cx.requests.sites_ahead.contains(&site) {
                cx.requests.sites_ahead.push(site);
            }
        }
    }

    /// Whether the value is one that the caller's previous bar could not see.
    pub fn is_new(&self, caller: &Frame) -> bool {
        caller.index == 0 || self.bars.last_visible_at > self.bars.horizon(caller.index - 1, caller)
    }

    /// Returns a time such that the caller's bars that open before it see no new value, and so can skip this
    /// run. It is `i64::MIN` if every bar must check.
    pub fn unchanged_until(&self, caller: &Frame) -> i64 {
        let may_change = |finished| self.bars.count >= finished || self.results.reads_bar_state;
        if self.lookahead_policy == LookaheadPolicy::Hide || self.finished.is_some_and(may_change) {
            i64::MIN
        } else {
            self.bars.unchanged_until(caller)
        }
    }

    /// Runs every bar that is visible by `horizon`.
    fn advance(&mut self, horizon: i64, keeps_every_bar: bool, cx: &mut Context) {
        let first = self.bars.count;
        self.bars.advance(horizon);
        self.run_from(first, keeps_every_bar, cx);
    }

    /// Runs the slice on the bars from `first` that have become visible.
    #[inline(always)]
    fn run_from(&mut self, first: usize, keeps_every_bar: bool, cx: &mut Context) {
        if self.bars.count > first {
            self.while_current(keeps_every_bar, cx, |run, cx| {
                cx.run_slice(&mut *run.slice, &mut run.bars.frame, first..run.bars.count)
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
