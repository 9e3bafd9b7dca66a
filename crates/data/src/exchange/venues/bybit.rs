use std::ops::Range;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use pineforge_runtime::market::Timeframe::{self, Days, Minutes, Months, Weeks};
use serde_json::Value;

use super::{
    Api, Candle, Category, Client, Paging, Refusal, Result, Symbol, bar, failed, list, number, text,
};

pub struct Bybit;

const MAX_SYMBOL_PAGES: usize = 100;

fn category(client: &Client) -> (&'static str, &'static str) {
    ("category", if client.category == Category::Spot { "spot" } else { "linear" })
}

impl Api for Bybit {
    fn base_url(&self, _: Category) -> (&'static str, &'static str) {
        ("PINEFORGE_BYBIT_URL", "https://api.bybit.com")
    }

    fn pace(&self, _: Category) -> Duration {
        Duration::from_millis(50)
    }

    fn intervals(&self, _: Category) -> &'static [(Timeframe, &'static str)] {
        &[
            (Minutes(1), "1"),
            (Minutes(3), "3"),
            (Minutes(5), "5"),
            (Minutes(15), "15"),
            (Minutes(30), "30"),
            (Minutes(60), "60"),
            (Minutes(120), "120"),
            (Minutes(240), "240"),
            (Minutes(360), "360"),
            (Minutes(720), "720"),
            (Days(1), "D"),
            (Weeks(1), "W"),
            (Months(1), "M"),
        ]
    }

    fn paging(&self) -> Paging {
        Paging::Backward
    }

    fn refusal(&self, reply: &Value) -> Option<Refusal> {
        let code = reply["retCode"].as_i64()?;
        let message = format!("{} ({code})", text(&reply["retMsg"]));
        match code {
            0 => None,
            429 | 10006 | 10429 => Some(Refusal::Throttled),
            10000 | 10016 => Some(Refusal::Fault(message)),
            _ => Some(Refusal::Other(message)),
        }
    }

    fn page(
        &self,
        client: &mut Client,
        symbol: &str,
        interval: &str,
        times: &Range<i64>,
    ) -> Result<Vec<Candle>> {
        let (start, end) = (times.start.to_string(), (times.end - 1).to_string());
        let range = [("start", &*start), ("end", &end), ("limit", "1000")];
        let query = [[category(client), ("symbol", symbol), ("interval", interval)], range].concat();
        let reply = client.get("/v5/market/kline", &query)?;
        let candle = |row| Ok(Candle { bar: bar(row, 1.0, [1, 2, 3, 4, 5])?, forming: false });
        list(&reply["result"]["list"])?.iter().map(candle).collect()
    }

    fn symbols(&self, client: &mut Client, only: Option<&str>) -> Result<Vec<Symbol>> {
        let (mut symbols, mut cursor) = (Vec::new(), String::new());
        for _ in 0..MAX_SYMBOL_PAGES {
            let mut query = vec![category(client), ("limit", "1000")];
            query.extend(only.map(|symbol| ("symbol", symbol)));
            query.extend((!cursor.is_empty()).then_some(("cursor", &*cursor)));
            let reply = client.get("/v5/market/instruments-info", &query)?;
            symbols.extend(list(&reply["result"]["list"])?.iter().map(symbol));
            // It comes encoded for a URL, and must not be encoded twice.
            cursor = percent_decode_str(&text(&reply["result"]["nextPageCursor"])).decode_utf8_lossy().into();
            if cursor.is_empty() {
                return Ok(symbols);
            }
        }
        Err(failed("Bybit's list of symbols does not end"))
    }
}

fn symbol(entry: &Value) -> Symbol {
    let lots = &entry["lotSizeFilter"];
    Symbol {
        symbol: text(&entry["symbol"]),
        base: text(&entry["baseCoin"]),
        quote: text(&entry["quoteCoin"]),
        status: text(&entry["status"]),
        contract_type: entry.get("contractType").map(text),
        mintick: number(&entry["priceFilter"]["tickSize"]),
        qty_step: number(&lots["qtyStep"]).or_else(|| number(&lots["basePrecision"])),
    }
}
