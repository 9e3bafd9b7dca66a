//! `timeframe.*`.

use crate::base::market::Timeframe;
use crate::base::value::Str;
use crate::script::context::Context;

/// The timeframe that a script's string names. The empty one is that of the bars being run over.
pub fn named(name: Str, cx: &Context) -> Timeframe {
    if name.is_na() {
        return cx.frame.feed.timeframe;
    }
    cx.heap.text(name).parse().unwrap_or_else(|error| fail!("{error}"))
}

/// `timeframe.period`. Before v6 it is `short`.
pub fn name(timeframe: Timeframe, short: bool, cx: &mut Context) -> Str {
    cx.heap.intern(&if short { timeframe.short_name() } else { timeframe.to_string() })
}

/// `timeframe.from_seconds`.
pub fn lasting(seconds: f64, cx: &mut Context) -> Str {
    if seconds.is_finite() { name(Timeframe::from_seconds(seconds as i64), false, cx) } else { Str::NA }
}
