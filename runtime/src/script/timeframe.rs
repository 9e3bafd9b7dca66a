//! `timeframe.*`, which converts between timeframes and their names.

use crate::base::market::Timeframe;
use crate::base::value::Str;
use crate::script::context::Context;

/// Returns the timeframe that `name` stands for. An empty name means the timeframe of the current frame.
pub fn parse(name: Str, cx: &Context) -> Timeframe {
    if name.is_na() {
        return cx.frame.feed.timeframe;
    }
    cx.heap.text(name).parse().unwrap_or_else(|error| fail!("{error}"))
}

/// `timeframe.period`.
pub fn name(timeframe: Timeframe, cx: &mut Context) -> Str {
    cx.heap.intern(&timeframe.to_string())
}

/// `timeframe.period` before v6.
pub fn short_name(timeframe: Timeframe, cx: &mut Context) -> Str {
    cx.heap.intern(&timeframe.short_name())
}

/// `timeframe.from_seconds`.
pub fn from_seconds(seconds: f64, cx: &mut Context) -> Str {
    if seconds.is_finite() { name(Timeframe::from_seconds(seconds as i64), cx) } else { Str::NA }
}
