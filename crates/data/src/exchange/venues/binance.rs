use std::ops::Range;
use std::time::Duration;

use pineforge_runtime::market::Timeframe::{self, Days, Minutes, Months, Seconds, Weeks};
use serde_json::Value;

use super::{Api, Candle, Category, Client, Paging, Refusal, Result, Symbol, bar, list, number, text};
use crate::exchange::now;

pub struct Binance;

const INTERVALS: &[(Timeframe, &str)] = &[
    (Seconds(1), "1s"),
    (Minutes(1), "1m"),
    (Minutes(3), "3m"),
    (Minutes(5), "5m"),
    (Minutes(15), "15m"),
    (Minutes(30), "30m"),
    (Minutes(60), "1h"),
    (Minutes(120), "2h"),
    (Minutes(240), "4h"),
    (Minutes(360), "6h"),
    (Minutes(480), "8h"),
    (Minutes(720), "12h"),
    (Days(1), "1d"),
    (Days(3), "3d"),
    (Weeks(1), "1w"),
    (Months(1), "1M"),
];

fn path(client: &Client, name: &str) -> String {
    format!("{}/{name}", if client.category == Category::Spot { "/api/v3" } else { "/fapi/v1" })
}

impl Api for Binance {
    fn base_url(&self, category: Category) -> (&'static str, &'static str) {
        match category {
            // Binance's host for public data also serves the regions that its main one bars.
            Category::Spot => ("PINEFORGE_BINANCE_SPOT_URL", "https://data-api.binance.vision"),
            Category::UsdtPerp => ("PINEFORGE_BINANCE_FAPI_URL", "https://fapi.binance.com"),
        }
    }

    fn pace(&self, category: Category) -> Duration {
        Duration::from_millis(if category == Category::Spot { 50 } else { 150 })
    }

    fn intervals(&self, category: Category) -> &'static [(Timeframe, &'static str)] {
        if category == Category::Spot { INTERVALS } else { &INTERVALS[1..] }
    }

    fn paging(&self) -> Paging {
        Paging::Forward
    }

    fn refusal(&self, reply: &Value) -> Option<Refusal> {
        let code = reply["code"].as_i64()?;
        let message = format!("{} ({code})", text(&reply["msg"]));
        match code {
            -1003 => Some(Refusal::Throttled),
            -1001 | -1007 | -1008 => Some(Refusal::Fault(message)),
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
        let query = [
            ("symbol", symbol),
            ("interval", interval),
            ("startTime", &start),
            ("endTime", &end),
            ("limit", "1000"),
        ];
        let reply = client.get(&path(client, "klines"), &query)?;
        let forming = |row: &Value| row[6].as_i64().is_some_and(|close_time| close_time >= now());
        let candle = |row| Ok(Candle { bar: bar(row, 1.0, [1, 2, 3, 4, 5])?, forming: forming(row) });
        list(&reply)?.iter().map(candle).collect()
    }

    fn symbols(&self, client: &mut Client, only: Option<&str>) -> Result<Vec<Symbol>> {
        let query = only.filter(|_| client.category == Category::Spot).map(|symbol| ("symbol", symbol));
        let reply = client.get(&path(client, "exchangeInfo"), query.as_slice())?;
        let symbol = |entry: &Value| {
            let filter = |kind: &str, key: &str| {
                number(&entry["filters"].as_array()?.iter().find(|filter| filter["filterType"] == kind)?[key])
            };
            Symbol {
                symbol: text(&entry["symbol"]),
                base: text(&entry["baseAsset"]),
                quote: text(&entry["quoteAsset"]),
                status: text(&entry["status"]),
                contract_type: entry.get("contractType").map(text),
                mintick: filter("PRICE_FILTER", "tickSize"),
                qty_step: filter("LOT_SIZE", "stepSize"),
            }
        };
        Ok(list(&reply["symbols"])?.iter().map(symbol).collect())
    }
}
