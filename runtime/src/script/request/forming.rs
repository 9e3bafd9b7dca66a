//! Rebuilds the part of a requested bar that had traded by a given time, so that a request cannot see the
//! future.

use super::feeds::RequestedBars;
use crate::base::market::{Bar, Frame, HEIKIN_ASHI, Ticker};
use crate::script::context::Context;

/// Builds an unfinished requested bar from its parts, which are bars on the caller's timeframe.
pub struct FormingBar {
    /// The requested symbol's bars on the caller's timeframe. Without them, only the open is known.
    pub parts: Option<Frame>,
    /// Whether `parts` are the caller's own bars. If so, the caller's unfinished bar is a part too.
    is_callers_symbol: bool,
    is_heikin_ashi: bool,
    /// The index of the requested bar that `merged_parts` belongs to.
    index: Option<usize>,
    /// The index of the first part that has not been merged yet.
    next_part: usize,
    merged_parts: Option<Bar>,
}

impl FormingBar {
    pub fn new(requested: &Frame, cx: &mut Context) -> Self {
        let (instrument, caller) = (&requested.feed.instrument, &cx.frame.feed);
        let ticker = Ticker::parse(&instrument.tickerid);
        let is_heikin_ashi = ticker.chart() == HEIKIN_ASHI;
        let (ticker, currency) = (ticker.with("chart", "").to_string(), instrument.currency.clone());
        let is_callers_symbol =
            ticker == caller.instrument.tickerid && currency == caller.instrument.currency;
        let requested_bars = RequestedBars { ticker, timeframe: caller.timeframe, currency, count: 0 };
        let chart = cx.requests.chart.as_ref().unwrap_or(caller);
        let parts =
            cx.requests.feed_cache.get_or_build(requested_bars, chart, &mut Vec::new()).ok().map(Frame::new);
        Self { parts, is_callers_symbol, is_heikin_ashi, index: None, next_part: 0, merged_parts: None }
    }

    /// Returns the bar of `requested` at `index`, as it stands at the `caller`'s present time.
    pub fn so_far(&mut self, requested: &Frame, index: usize, caller: &Frame) -> Bar {
        let (final_bar, feed) = (requested.feed.bars[index], &requested.feed);
        if (feed.timeframe, &feed.instrument) == (caller.feed.timeframe, &caller.feed.instrument) {
            return caller.bar;
        }
        self.merge_closed_parts(requested, index, caller.now());
        let mut traded = self.merged_parts;
        if caller.is_forming && self.is_callers_symbol {
            merge_into(&mut traded, &caller.bar);
        }
        let mut bar = Bar::flat(final_bar.time, final_bar.open);
        match traded {
            Some(traded) if self.is_heikin_ashi => bar.extend(&traded.to_heikin_ashi(final_bar.open)),
            Some(traded) => bar.extend(&traded),
            None => {}
        }
        bar
    }

    fn merge_closed_parts(&mut self, requested: &Frame, index: usize, now: i64) {
        let Some(parts) = &self.parts else { return };
        let Frame { feed, calendar, .. } = parts;
        if self.index.replace(index) != Some(index) {
            let open = requested.open_of(index);
            self.next_part =
                feed.bars.partition_point(|bar| calendar.bar_open(bar.time, feed.timeframe) < open);
            self.merged_parts = None;
        }
        while let Some(part) = feed.bars.get(self.next_part)
            && parts.close_of(self.next_part) <= now
        {
            if requested.feed.timeframe.is_intraday() || !feed.is_extended(part, calendar) {
                merge_into(&mut self.merged_parts, part);
            }
            self.next_part += 1;
        }
    }
}

fn merge_into(merged_parts: &mut Option<Bar>, part: &Bar) {
    match merged_parts {
        Some(bar) => bar.extend(part),
        None => *merged_parts = Some(*part),
    }
}
