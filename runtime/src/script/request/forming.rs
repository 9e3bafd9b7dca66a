//! A requested bar that is still in progress, as much of it as had traded at the time.

use super::feeds::Wanted;
use crate::base::market::{Bar, Frame, HEIKIN_ASHI, Ticker};
use crate::script::context::Context;

pub struct FormingBar {
    /// The requested symbol on the caller's timeframe. Without it only the open is known.
    parts: Option<Frame>,
    /// Whether those are the caller's own bars, whose current one has traded in part.
    is_callers_symbol: bool,
    is_heikin_ashi: bool,
    /// The requested bar that `joined` belongs to, and the first part that is not in it yet.
    index: Option<usize>,
    next_part: usize,
    joined: Option<Bar>,
}

impl FormingBar {
    pub fn new(requested: &Frame, cx: &mut Context) -> Self {
        let (instrument, caller) = (&requested.feed.instrument, &cx.frame.feed);
        let ticker = Ticker::parse(&instrument.tickerid);
        let is_heikin_ashi = ticker.chart() == HEIKIN_ASHI;
        let (ticker, currency) = (ticker.with("chart", "").to_string(), instrument.currency.clone());
        let is_callers_symbol =
            ticker == caller.instrument.tickerid && currency == caller.instrument.currency;
        let wanted = Wanted { ticker, timeframe: caller.timeframe, currency, count: 0 };
        let chart = cx.requests.chart.as_ref().unwrap_or(caller);
        let parts = cx.requests.library.get(wanted, chart, &mut Vec::new()).ok().map(Frame::new);
        Self { parts, is_callers_symbol, is_heikin_ashi, index: None, next_part: 0, joined: None }
    }

    /// The bar of `requested` at `index`, as it stands where the `caller` is.
    pub fn so_far(&mut self, requested: &Frame, index: usize, caller: &Frame) -> Bar {
        let (whole, feed) = (requested.feed.bars[index], &requested.feed);
        if (feed.timeframe, &feed.instrument) == (caller.feed.timeframe, &caller.feed.instrument) {
            return caller.bar;
        }
        self.join_closed_parts(requested, index, caller.now());
        let mut traded = self.joined;
        if caller.is_forming && self.is_callers_symbol {
            join(&mut traded, &caller.bar);
        }
        let mut bar = Bar::flat(whole.time, whole.open);
        match traded {
            Some(traded) if self.is_heikin_ashi => bar.extend(&traded.smoothed(whole.open)),
            Some(traded) => bar.extend(&traded),
            None => {}
        }
        bar
    }

    fn join_closed_parts(&mut self, requested: &Frame, index: usize, now: i64) {
        let Some(parts) = &self.parts else { return };
        let Frame { feed, calendar, .. } = parts;
        if self.index.replace(index) != Some(index) {
            let open = requested.open_of(index);
            self.next_part =
                feed.bars.partition_point(|bar| calendar.bar_open(bar.time, feed.timeframe) < open);
            self.joined = None;
        }
        while let Some(part) = feed.bars.get(self.next_part)
            && parts.close_of(self.next_part) <= now
        {
            if requested.feed.timeframe.is_intraday() || !feed.is_extended(part, calendar) {
                join(&mut self.joined, part);
            }
            self.next_part += 1;
        }
    }
}

fn join(joined: &mut Option<Bar>, part: &Bar) {
    match joined {
        Some(bar) => bar.extend(part),
        None => *joined = Some(*part),
    }
}
