//! `ticker.*`.

use crate::base::heap::Heap;
use crate::base::market::Ticker;
use crate::base::value::Str;
use crate::script::context::Context;

fn rewrite(id: Str, cx: &mut Context, change: impl FnOnce(Ticker, &Heap) -> String) -> Str {
    let text = change(Ticker::parse(cx.heap.text(id)), &cx.heap);
    cx.heap.intern(&text)
}

/// `ticker.new`, before its modifiers.
pub fn join(prefix: Str, ticker: Str, cx: &mut Context) -> Str {
    if prefix.is_na() {
        ticker
    } else {
        rewrite(ticker, cx, |ticker, heap| format!("{}:{ticker}", heap.text(prefix)))
    }
}

/// `ticker.modify`, with its four modifiers in order. One that is na or `inherit` stays as it is.
pub fn modify(id: Str, values: [Str; 4], cx: &mut Context) -> Str {
    rewrite(id, cx, |ticker, heap| {
        let names = ["session", "adjustment", "backadjustment", "settlement_as_close"];
        let changes = names.into_iter().zip(values.map(|value| heap.text(value)));
        let changes = changes.filter(|(_, value)| !matches!(*value, "" | "inherit"));
        changes.fold(ticker, |ticker, (name, value)| ticker.with(name, value)).to_string()
    })
}

/// The id of the same symbol on another kind of bars.
pub fn on_chart(id: Str, chart: &str, cx: &mut Context) -> Str {
    rewrite(id, cx, |ticker, _| ticker.with("chart", chart).to_string())
}

pub fn inherit(from: Str, symbol: Str, cx: &mut Context) -> Str {
    rewrite(from, cx, |from, heap| {
        Ticker { symbol: Ticker::parse(heap.text(symbol)).symbol, ..from }.to_string()
    })
}

pub fn standard(id: Str, cx: &mut Context) -> Str {
    rewrite(id, cx, |ticker, _| ticker.symbol.to_owned())
}

pub fn prefix(id: Str, cx: &mut Context) -> Str {
    rewrite(id, cx, |ticker, _| ticker.prefix().to_owned())
}

pub fn name(id: Str, cx: &mut Context) -> Str {
    rewrite(id, cx, |ticker, _| ticker.name().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::market::{HEIKIN_ASHI, Timeframe};
    use crate::base::time::testing::{feed, stock};
    use crate::script::testing::context;

    #[test]
    fn modifiers_are_set_inherited_and_stripped() {
        let cx = &mut context(feed(stock(), Timeframe::Days(1), "2024-01-02", 1));
        let [ibm, other, extended, keep] =
            ["NYSE:IBM", "X:Y", "extended", "inherit"].map(|text| cx.heap.intern(text));
        let id = on_chart(modify(ibm, [extended, Str::NA, keep, keep], cx), HEIKIN_ASHI, cx);
        let results = [inherit(id, other, cx), standard(id, cx), prefix(id, cx), name(id, cx)];
        let expected = ["X:Y;chart=heikinashi;session=extended", "NYSE:IBM", "NYSE", "IBM"];
        assert_eq!(results.map(|result| cx.heap.text(result)), expected);
    }
}
