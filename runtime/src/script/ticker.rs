//! `ticker.*`, which builds and takes apart ticker ids such as `NYSE:IBM;chart=heikinashi`.

use crate::base::heap::Heap;
use crate::base::market::Ticker;
use crate::base::value::Str;
use crate::script::context::Context;

fn map_ticker(id: Str, cx: &mut Context, change: impl FnOnce(Ticker, &Heap) -> String) -> Str {
    let text = change(Ticker::parse(cx.heap.text(id)), &cx.heap);
    cx.heap.intern(&text)
}

/// Returns `PREFIX:TICKER`. This is `ticker.new` before its modifiers are applied.
pub fn join(prefix: Str, ticker: Str, cx: &mut Context) -> Str {
    if prefix.is_na() {
        ticker
    } else {
        map_ticker(ticker, cx, |ticker, heap| format!("{}:{ticker}", heap.text(prefix)))
    }
}

/// `ticker.modify`. `values` are the session, adjustment, backadjustment and settlement_as_close. A value that
/// is na or `inherit` leaves that modifier unchanged.
pub fn modify(id: Str, values: [Str; 4], cx: &mut Context) -> Str {
    map_ticker(id, cx, |ticker, heap| {
        let names = ["session", "adjustment", "backadjustment", "settlement_as_close"];
        let changes = names.into_iter().zip(values.map(|value| heap.text(value)));
        let changes = changes.filter(|(_, value)| !matches!(*value, "" | "inherit"));
        changes.fold(ticker, |ticker, (name, value)| ticker.with(name, value)).to_string()
    })
}

/// Returns the id of the same symbol on another chart type, such as Heikin Ashi.
pub fn on_chart(id: Str, chart: &str, cx: &mut Context) -> Str {
    map_ticker(id, cx, |ticker, _| ticker.with("chart", chart).to_string())
}

/// `ticker.inherit`: `symbol` with the modifiers of `from`.
pub fn inherit(from: Str, symbol: Str, cx: &mut Context) -> Str {
    map_ticker(from, cx, |from, heap| {
        Ticker { symbol: Ticker::parse(heap.text(symbol)).symbol, ..from }.to_string()
    })
}

/// `ticker.standard`: the id without its modifiers.
pub fn standard(id: Str, cx: &mut Context) -> Str {
    map_ticker(id, cx, |ticker, _| ticker.symbol.to_owned())
}

pub fn prefix(id: Str, cx: &mut Context) -> Str {
    map_ticker(id, cx, |ticker, _| ticker.prefix().to_owned())
}

pub fn name(id: Str, cx: &mut Context) -> Str {
    map_ticker(id, cx, |ticker, _| ticker.name().to_owned())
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
